//! What `cc` and `project` share: the verdicts on one source file of a build.

use std::path::{Path, PathBuf};

use pipeproof::Source;
use pipeproof::check::{Checked, Checker};
use pipeproof_campaign::{Location, Unit, command_line, with_suffix};
use pipeproof_verdict::raw::printable;

use crate::status::Status;

/// The verdict on a function that the pipeliner changed.
pub(crate) struct Judged {
    pub(crate) source: PathBuf,
    pub(crate) checked: Checked,
    pub(crate) location: Option<Location>,
    /// What to do with the files that were kept, or why they could not be.
    note: Option<String>,
}

/// Checks each function of `unit`. If any does not pass and it `keeps`, the files go to `stem`.
pub(crate) fn judge(checker: &Checker, unit: &Unit, stem: &Path, keeps: bool) -> Vec<Judged> {
    let source = |side, text: &str| Source::new(with_suffix(stem, side), text);
    let (before, after) =
        (source("before.mir", &unit.pair.before), source("after.mir", &unit.pair.after));
    let results = checker.check_sources(&before, &after).expect("no file is asked for");
    let faulty = results.iter().filter(|it| !it.verdict.passes());
    let names: Vec<_> =
        faulty.flat_map(|it| it.function.clone().map_or(unit.functions(), |it| vec![it])).collect();
    let note = (keeps && !names.is_empty()).then(|| match unit.keep(&names, stem) {
        Ok(()) => {
            let folder = stem.parent().unwrap_or(stem);
            // A build tool runs the compiler in another folder than the user's.
            let folder = std::path::absolute(folder).unwrap_or(folder.into());
            let [folder, llc] = [folder, unit.llc().unwrap_or("llc".into())]
                .map(|path| command_line(&[path.to_string_lossy()]));
            format!("for a bug report: pipeproof reduce {folder} --llc {llc} --out report")
        }
        Err(error) => format!("the files could not be kept: {error}"),
    });
    let judged = |checked: Checked| Judged {
        source: unit.source.clone(),
        location: checked.function.as_ref().and_then(|it| unit.location(it, &checked.verdict)),
        note: note.clone().filter(|_| !checked.verdict.passes()),
        checked,
    };
    results.into_iter().map(judged).collect()
}

impl Judged {
    pub(crate) fn status(&self) -> Status {
        Status::of(&self.checked.verdict)
    }

    /// What is wrong, in a few words.
    pub(crate) fn headline(&self) -> String {
        let function = self.checked.function.as_deref().unwrap_or("this file");
        match self.status() {
            Status::Refuted => format!("software pipelining miscompiles {function}"),
            _ => format!("software pipelining is not proved right for {function}"),
        }
    }

    /// A line in a compiler's form, which editors can follow, and then the diagnostic.
    pub(crate) fn render(&self, level: &str) -> String {
        let place =
            self.location.as_ref().map_or(self.source.display().to_string(), Location::to_string);
        let opening = printable(&format!("{place}: {level}: {}", self.headline()));
        let diagnostic = &self.checked.diagnostic;
        let mut lines = vec![opening, format!("{diagnostic:#}").trim_end().into()];
        lines.extend(self.note.as_ref().map(|note| format!("note: {}", printable(note))));
        lines.join("\n")
    }
}
