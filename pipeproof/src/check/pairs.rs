//! Finds the pairs of files to check.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pipeproof_verdict::raw::{EXTENSIONS, is_dump};
use walkdir::WalkDir;

use crate::{Diagnostic, Format, Source};

/// Where the two files of a pair are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Pair {
    /// The file from before pipelining.
    pub before: PathBuf,
    /// The file from after.
    pub after: PathBuf,
    /// A relative path that tells this pair from the others.
    pub(super) stem: PathBuf,
}

impl Pair {
    /// These two files.
    pub fn new(before: impl Into<PathBuf>, after: impl Into<PathBuf>) -> Self {
        Self { before: before.into(), after: after.into(), stem: PathBuf::new() }
    }

    /// Each `NAME.before.EXT` under `folder` with its `NAME.after.EXT`, sorted. A file that lacks
    /// its partner still makes a pair, so that checking it fails. To find none is an error.
    ///
    /// A log of MLIR's passes may stand for the folder. It is both files of its pair.
    pub fn find(folder: impl AsRef<Path>) -> Result<Vec<Self>, Diagnostic> {
        let folder = folder.as_ref();
        if folder.is_file() {
            return match Source::try_read(folder).is_ok_and(|it| is_dump(it.text())) {
                true => Ok(vec![Self::new(folder, folder)]),
                false => Err(Diagnostic::about(folder, "give the AFTER file too, or a folder")),
            };
        }
        let mut pairs = BTreeSet::new();
        for entry in WalkDir::new(folder).follow_links(true) {
            let path = match &entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.path(),
                // What lies behind a link back up the tree is found anyway.
                Err(error) if error.loop_ancestor().is_some() => continue,
                // So is a broken link, if its name is that of half a pair.
                Err(error)
                    if error.depth() > 0 && error.path().is_some_and(|path| !path.is_dir()) =>
                {
                    error.path().unwrap_or(folder)
                }
                Err(error) => return Err(Diagnostic::error(error)),
            };
            pairs.extend(pair_of(folder, path));
        }
        if pairs.is_empty() {
            let known: Vec<_> = EXTENSIONS.iter().map(|it| it.0).collect();
            let wanted =
                format!("NAME.before.EXT with NAME.after.EXT, for an EXT of {}", known.join(", "));
            let cause = format!("there is no pair here: expected {wanted}");
            return Err(Diagnostic::about(folder, cause));
        }
        Ok(pairs.into_iter().collect())
    }
}

fn pair_of(root: &Path, path: &Path) -> Option<Pair> {
    let extension =
        path.extension().filter(|it| it.to_str().and_then(Format::of_extension).is_some())?;
    let sided = path.with_extension("");
    sided.extension().filter(|&side| side == "before" || side == "after")?;
    // macOS keeps a file's attributes in a `._` twin when it is archived.
    if path.file_name()?.as_encoded_bytes().starts_with(b"._") {
        return None;
    }
    let of_side = |side: &str| {
        let mut name = sided.with_extension(side).into_os_string();
        name.extend([".".as_ref(), extension]);
        PathBuf::from(name)
    };
    let stem = sided.strip_prefix(root).ok()?.with_extension(extension);
    Some(Pair { before: of_side("before"), after: of_side("after"), stem })
}
