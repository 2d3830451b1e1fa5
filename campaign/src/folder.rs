//! A campaign's results on disk.
//!
//! Each batch is one file, `results/PRESET-HASH/FIRST-END.json`, which appears whole or not at all
//! and never changes. The hash covers all that the results depend on. So nothing needs a lock, and
//! to merge two folders is to copy one into the other.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::check::Checked;
use crate::error::{At, Error, Result};
use crate::kernel::Generation;
use crate::native::{Judgement, Reproduced};

const FORMAT_VERSION: u32 = 1;

/// The folder of a campaign.
#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

/// All but the seed that a result depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) pipeproof: String,
    pub(crate) generator: Generation,
    pub(crate) preset: String,
    pub(crate) flags: Vec<String>,
    pub(crate) llc: String,
    pub(crate) llc_checksum: u32,
    pub(crate) clang: String,
    pub(crate) confirms: bool,
    /// Left out unless it is set, so that folders from before there were audits keep their hash.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) audits: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) seed: u64,
    #[serde(flatten)]
    pub(crate) checked: Checked,
    /// Whether a native run showed the witness, if one was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reproduced: Option<Reproduced>,
    /// What an audit found, if one was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) audit: Option<Judgement>,
    /// The name of an unknown's or an error's group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) obstacle: Option<String>,
}

impl Record {
    /// The name that it shares with others of its cause, if anything went wrong.
    pub(crate) fn group(&self) -> Option<String> {
        let Checked { outcome, reason, signature, .. } = &self.checked;
        // The first release kept only the reason, and its wording is as fixed as its folders.
        let of_first_release = || {
            let reason = reason.as_deref()?;
            Checked::about(*outcome, reason, reason.trim_start_matches("could not show that"))
                .obstacle
        };
        signature.clone().or_else(|| self.obstacle.clone()).or_else(of_first_release)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Batch {
    version: u32,
    pub(crate) settings: Settings,
    pub(crate) records: Vec<Record>,
}

impl Folder {
    /// Whether a campaign has written in it.
    pub fn has_results(&self) -> bool {
        self.0.join("results").is_dir()
    }

    fn results(&self) -> PathBuf {
        self.0.join("results")
    }

    fn results_for(&self, settings: &Settings) -> PathBuf {
        let hash = crc32fast::hash(&serde_json::to_vec(settings).expect("every key is a string"));
        self.results().join(format!("{}-{hash:08x}", settings.preset))
    }

    /// Makes the place for results, so that a folder that cannot be written is known at once.
    pub(crate) fn prepare(&self, settings: &Settings) -> Result<()> {
        let folder = self.results_for(settings);
        fs::create_dir_all(&folder).at(&self.0)
    }

    /// Stores one record for each of `seeds`.
    pub(crate) fn save(
        &self,
        settings: &Settings,
        seeds: &Range<u64>,
        records: Vec<Record>,
    ) -> Result<()> {
        let folder = self.results_for(settings);
        let path = folder.join(format!("{}-{}.json", seeds.start, seeds.end));
        let batch = Batch { version: FORMAT_VERSION, settings: settings.clone(), records };
        pipeproof_process::write_whole(&path, &serde_json::to_vec(&batch).at(&path)?).at(&path)
    }

    /// The stored records for `seeds`: one for each, however many batches hold it.
    pub(crate) fn records(
        &self,
        settings: &Settings,
        seeds: &Range<u64>,
    ) -> Result<BTreeMap<u64, Record>> {
        let mut found = BTreeMap::new();
        for path in entries(&self.results_for(settings))? {
            if seeds_of(&path).is_some_and(|it| it.start < seeds.end && seeds.start < it.end) {
                let records = read(&path)?.records.into_iter();
                found.extend(records.filter(|it| seeds.contains(&it.seed)).map(|it| (it.seed, it)));
            }
        }
        Ok(found)
    }

    /// The newest version of the generator that it has results of, or else the latest.
    pub fn generation(&self) -> Result<Generation> {
        let mut newest = None;
        for folder in entries(&self.results())?.into_iter().filter(|path| path.is_dir()) {
            // The batches of one hash agree. A damaged one is reported if its seeds are asked for.
            let first = entries(&folder)?.iter().find_map(|path| read(path).ok());
            newest = newest.max(first.map(|batch| batch.settings.generator));
        }
        Ok(newest.unwrap_or(Generation::LATEST))
    }

    /// Every batch, whatever its settings.
    pub(crate) fn batches(&self) -> Result<impl Iterator<Item = Result<Batch>>> {
        let mut paths = Vec::new();
        for folder in entries(&self.results())?.into_iter().filter(|path| path.is_dir()) {
            paths.extend(entries(&folder)?.into_iter().filter(|path| seeds_of(path).is_some()));
        }
        Ok(paths.into_iter().map(|path| read(&path)))
    }
}

/// What is in `folder`, sorted. One that is not there is empty.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.at(folder)?,
    };
    let paths = listing.map(|entry| entry.map(|entry| entry.path()).at(folder));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn seeds_of(path: &Path) -> Option<Range<u64>> {
    let (start, end) = path.file_name()?.to_str()?.strip_suffix(".json")?.split_once('-')?;
    Some(start.parse().ok()?..end.parse().ok()?)
}

fn read(path: &Path) -> Result<Batch> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let bytes = fs::read(path).at(path)?;
    let damaged = |error| {
        Error::content(path, format!("{error}; delete the file to have its seeds run again"))
    };
    match serde_json::from_slice::<Versioned>(&bytes).map_err(damaged)?.version {
        FORMAT_VERSION => serde_json::from_slice(&bytes).map_err(damaged),
        other => {
            let cause = format!("its format is version {other}, and this reads {FORMAT_VERSION}");
            Err(Error::content(path, cause))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Outcome;

    fn settings() -> Settings {
        let text = r#"{"pipeproof": "0", "generator": 1, "preset": "p", "flags": [], "llc": "22",
                       "llc_checksum": 7, "clang": "22", "confirms": false}"#;
        serde_json::from_str(text).unwrap()
    }

    fn folder_with(batches: &[Range<u64>]) -> (tempfile::TempDir, Folder) {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder(root.path().into());
        folder.prepare(&settings()).unwrap();
        let checked = Checked::new(Outcome::Proved, "");
        let record = |seed| Record {
            seed,
            checked: checked.clone(),
            reproduced: None,
            audit: None,
            obstacle: None,
        };
        for seeds in batches {
            folder.save(&settings(), seeds, seeds.clone().map(record).collect()).unwrap();
        }
        (root, folder)
    }

    #[test]
    fn a_seed_counts_once_and_only_for_its_own_compiler() {
        let (_root, folder) = folder_with(&[0..4, 2..6, 8..12]);
        fs::write(folder.results_for(&settings()).join(".6-8.json.tmp"), "{\"vers").unwrap();
        let seeds =
            |settings| Vec::from_iter(folder.records(&settings, &(1..9)).unwrap().into_keys());
        assert_eq!(seeds(settings()), [1, 2, 3, 4, 5, 8]);
        assert!(seeds(Settings { llc_checksum: 8, ..settings() }).is_empty());
    }

    #[test]
    fn a_damaged_or_newer_file_is_named() {
        let (_root, folder) = folder_with(&[]);
        for (text, cause) in [("{\"vers", "delete the file"), ("{\"version\": 2}", "version 2")] {
            fs::write(folder.results_for(&settings()).join("0-4.json"), text).unwrap();
            let error = folder.records(&settings(), &(0..4)).unwrap_err().to_string();
            assert!(error.contains("0-4.json") && error.contains(cause), "{error}");
        }
    }
}
