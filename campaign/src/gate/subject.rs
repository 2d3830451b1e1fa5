//! What the gate compiles.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use pipeproof_mir::MAX_FILE_BYTES;
use walkdir::WalkDir;

use crate::campaign::BATCH;
use crate::error::{At, Error, Result};
use crate::kernel::{Generation, Kernel};
use crate::preset::Preset;

/// How many batches of generated kernels the built-in suite has.
const GENERATED_BATCHES: u64 = 4;

/// A file of the user's, or of the built-in suite.
#[derive(Debug)]
pub struct Subject {
    /// What reports call it.
    pub path: PathBuf,
    /// The text of one that is built in.
    pub(super) text: Option<String>,
    pub(super) language: Language,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    /// Or C++.
    C,
    Ir,
    Bitcode,
    Mir,
}

impl Language {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" | "cc" | "cpp" | "cxx" => Some(Self::C),
            "bc" => Some(Self::Bitcode),
            "ll" => Some(Self::Ir),
            "mir" => Some(Self::Mir),
            _ => None,
        }
    }
}

impl Subject {
    /// Well-known loops, and the generated kernels of the first seeds.
    pub fn built_in() -> Vec<Self> {
        let subject = |name: &str, text| Self {
            path: Path::new("built-in").join(name),
            text: Some(text),
            language: Language::C,
        };
        let generated = (0..GENERATED_BATCHES).map(|batch| {
            let seeds = batch * BATCH..(batch + 1) * BATCH;
            let name = format!("seeds-{}-{}.c", seeds.start, seeds.end);
            let source =
                |seed| Kernel::generate(Generation::First, seed).source(&format!("seed{seed}"));
            subject(&name, seeds.map(source).collect())
        });
        [subject("kernels.c", include_str!("kernels.c").into())]
            .into_iter()
            .chain(generated)
            .collect()
    }

    /// The files at `paths`, and those under the ones that are folders.
    pub fn find(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for path in paths {
            let known = found.len();
            if fs::metadata(path).at(path)?.is_dir() {
                for entry in WalkDir::new(path).sort_by_file_name() {
                    let file = entry.at(path)?.into_path();
                    found.extend(Self::at(&file).filter(|_| !file.is_dir() && is_source(&file)));
                }
            } else {
                found.extend(Self::at(path));
            }
            if found.len() == known {
                let cause = "expected a .c, .cpp, .ll, .bc or .mir file, or a folder with some";
                return Err(Error::content(path, cause));
            }
        }
        Ok(found)
    }

    fn at(path: &Path) -> Option<Self> {
        Some(Self { path: path.into(), text: None, language: Language::of(path)? })
    }

    /// Whether it needs a clang.
    pub fn is_c(&self) -> bool {
        self.language == Language::C
    }

    /// The preset that a folder of `--keep` is named after, if that is where the file is.
    pub(crate) fn kept_under(&self) -> Option<Preset> {
        self.path.canonicalize().ok()?.parent()?.file_name()?.to_str()?.parse().ok()
    }

    pub(super) fn read(&self) -> Result<String> {
        let path = &self.path;
        if fs::metadata(path).at(path)?.len() > MAX_FILE_BYTES as u64 {
            let cause = format!("the file is over {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Error::content(path, cause));
        }
        Ok(encoding_rs::UTF_8.decode(&fs::read(path).at(path)?).0.into_owned())
    }
}

/// Whether a file in a folder is input, and not what llc made of some: the AFTER of a pair, or the
/// BEFORE of one whose source is there too.
fn is_source(path: &Path) -> bool {
    let sided = path.with_extension("");
    let is_beside = |extension| sided.with_extension(extension).exists();
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden
        && match sided.extension().and_then(OsStr::to_str) {
            Some("after") => !is_beside("before.mir"),
            Some("before") => !["c", "ll", "mir"].into_iter().any(is_beside),
            _ => true,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_gives_its_sources_and_not_what_was_made_of_them() {
        let root = tempfile::tempdir().unwrap();
        for name in
            "a.c a.before.mir a.after.mir b.before.mir b.after.mir c.ll ._c.ll d.h".split(' ')
        {
            fs::write(root.path().join(name), "").unwrap();
        }
        let found = Subject::find(&[root.path().into()]).unwrap();
        let names: Vec<_> = found.iter().filter_map(|it| it.path.file_name()).collect();
        assert_eq!(names, ["a.c", "b.before.mir", "c.ll"]);
        assert!(Subject::find(&[root.path().join("d.h")]).is_err());
    }
}
