//! Finds the pairs of files to check.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::status::Failure;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PairPaths {
    pub(super) before: PathBuf,
    pub(super) after: PathBuf,
    /// A relative path that tells this pair from the others.
    pub(super) stem: PathBuf,
}

/// The two files, or else the pairs under the folder `first`, sorted. A file that lacks its partner
/// still makes a pair, so that reading it fails.
pub(super) fn find(first: &Path, second: Option<&Path>) -> Result<Vec<PairPaths>, Failure> {
    if let Some(after) = second {
        return Ok(vec![PairPaths {
            before: first.into(),
            after: after.into(),
            stem: PathBuf::new(),
        }]);
    }
    if first.is_file() {
        return Err(Failure::new(format_args!(
            "{}: give the AFTER file too, or a folder",
            first.display()
        )));
    }
    let mut pairs = BTreeSet::new();
    for entry in WalkDir::new(first).follow_links(true) {
        let path = match &entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.path(),
            // What lies behind a link back up the tree is found anyway.
            Err(error) if error.loop_ancestor().is_some() => continue,
            // So is a broken link, if its name is that of half a pair.
            Err(error) if error.depth() > 0 && error.path().is_some_and(|path| !path.is_dir()) => {
                error.path().unwrap_or(first)
            }
            Err(error) => return Err(Failure::new(error)),
        };
        pairs.extend(pair_of(first, path));
    }
    if pairs.is_empty() {
        let wanted = "NAME.before.mir with NAME.after.mir, or the same in .loop";
        return Err(Failure::new(format_args!(
            "{}: there is no pair here: expected {wanted}",
            first.display()
        )));
    }
    Ok(pairs.into_iter().collect())
}

fn pair_of(root: &Path, path: &Path) -> Option<PairPaths> {
    let extension = path
        .extension()
        .filter(|it| it.eq_ignore_ascii_case("mir") || it.eq_ignore_ascii_case("loop"))?;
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
    Some(PairPaths { before: of_side("before"), after: of_side("after"), stem })
}
