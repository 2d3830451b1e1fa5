//! `--emit-smt`.

use std::fs;
use std::path::Path;

use pipeproof::Verdict;

use crate::diagnostic::printable;
use crate::status::Failure;

/// Writes a verdict's obligations in a folder of their own under `parent`, in place of any that an
/// earlier run left there. `position` tells apart functions whose names come out the same.
pub(super) fn write(
    parent: &Path,
    position: usize,
    function: &str,
    verdict: &Verdict,
) -> Result<(), Failure> {
    let (obligations, assumptions, mark) = match verdict {
        Verdict::Proved(proof) => (&proof.obligations[..], &proof.assumptions[..], ""),
        Verdict::Refuted(refutation) => (refutation.unproved.as_slice(), &[][..], "unproved-"),
        _ => (&[][..], &[][..], ""),
    };
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let name: String =
        function.chars().take(100).map(|c| if is_safe(c) { c } else { '_' }).collect();
    let folder = parent.join(format!("{position}-{name}"));
    let attempt = || -> std::io::Result<()> {
        if obligations.is_empty() && !folder.exists() {
            return Ok(());
        }
        fs::create_dir_all(&folder)?;
        for stale in fs::read_dir(&folder)? {
            let stale = stale?.path();
            if stale.extension().is_some_and(|extension| extension == "smt2") {
                fs::remove_file(stale)?;
            }
        }
        let assumptions =
            assumptions.iter().map(|it| format!("; The proof assumes that {}.\n", printable(it)));
        let preface = format!(
            "; An obligation of {}.\n{}",
            printable(function),
            assumptions.collect::<String>()
        );
        obligations.iter().enumerate().try_for_each(|(number, obligation)| {
            let path = folder.join(format!("{mark}{number:04}-{}.smt2", obligation.rule));
            fs::write(path, format!("{preface}{}", obligation.script))
        })
    };
    attempt().map_err(|error| {
        Failure::new(format_args!("{}: cannot write there: {error}", folder.display()))
    })
}
