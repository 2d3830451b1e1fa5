//! `check --report`: one HTML page that needs no other file, and no script to be read.
//!
//! The pictures come from runs of the two functions in the interpreter, not from the proof, and no
//! verdict depends on them. All text from the input goes through `maud`, which escapes it.

mod chart;
mod code;
mod figure;
mod findings;
mod graph;
mod listing;
mod page;
mod runs;
mod schedule;

use std::path::{Path, PathBuf};

use maud::{Markup, html};
use pipeproof::{Module, Verdict};

use crate::check::Sources;
use crate::files;
use crate::status::Failure;
use code::File;

/// What the page says of one function, or of a pair of files that could not be read.
pub(crate) struct Row {
    function: Option<String>,
    file: PathBuf,
    verdict: &'static str,
    summary: String,
    findings: Markup,
    figures: Markup,
}

impl Row {
    pub(crate) fn new(
        sources: &Sources,
        function: Option<&str>,
        verdict: &Verdict,
        hint: Option<&str>,
    ) -> Self {
        Self {
            function: function.map(String::from),
            file: sources.after.path.clone(),
            verdict: verdict.name(),
            summary: findings::summary(verdict),
            findings: findings::render(sources, verdict, hint),
            figures: html! {},
        }
    }

    pub(crate) fn unreadable(file: &Path, cause: &str) -> Self {
        Self {
            function: None,
            file: file.into(),
            verdict: "error",
            summary: cause.into(),
            findings: html! {},
            figures: html! {},
        }
    }
}

/// Draws the loops of one pair of files.
pub(crate) struct Illustrator<'s> {
    before: File<'s>,
    after: File<'s>,
}

impl<'s> Illustrator<'s> {
    pub(crate) fn new(sources: &Sources<'s>, before: &'s Module, after: &'s Module) -> Self {
        Self { before: File::new(sources.before, before), after: File::new(sources.after, after) }
    }

    pub(crate) fn draw(&self, row: &mut Row, name: &str, verdict: &Verdict) {
        if matches!(verdict, Verdict::Proved(_) | Verdict::Refuted(_) | Verdict::Unknown(_))
            && let Some((before, after)) = self.before.code(name).zip(self.after.code(name))
        {
            row.figures = figure::render_all(&before, &after, verdict);
        }
    }
}

/// Refuses, before a long run rather than after it, a place that the page should not be put in.
pub(crate) fn check_destination(path: &Path) -> Result<(), Failure> {
    let is_input =
        |it: &std::ffi::OsStr| ["mir", "loop"].iter().any(|e| it.eq_ignore_ascii_case(e));
    let cause = if path.extension().is_some_and(is_input) {
        "that is the name of an input, not of an HTML page"
    } else if path.is_dir() {
        "it is a folder"
    } else if path.parent().is_some_and(|folder| !Path::new(".").join(folder).is_dir()) {
        "there is no such folder"
    } else {
        return Ok(());
    };
    Err(Failure::new(format_args!("{}: cannot write the report: {cause}", path.display())))
}

pub(crate) fn write(path: &Path, rows: Vec<Row>) -> Result<(), Failure> {
    files::write(path, &page::render(rows).into_string())
}
