//! Prints results in the order of the input, whatever order they are found in.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;
use pipeproof::{JSON_VERSION, Side, Verdict};
use serde::Serialize;

use super::pairs::PairPaths;
use super::{Sources, text};
use crate::diagnostic::Diagnostic;
use crate::progress;
use crate::report::{self, Row};
use crate::status::{Failure, Status};

const VERDICTS: [&str; 5] = ["proved", "unchanged", "refuted", "unknown", "error"];

/// The result for one function, or for a pair that could not be read, ready to print.
pub(super) struct Entry {
    function: Option<String>,
    verdict: &'static str,
    status: Status,
    rendered: String,
    /// If there is to be a report.
    pub(super) row: Option<Row>,
}

#[derive(Serialize)]
struct Line<'a, V> {
    version: u32,
    before: &'a str,
    after: &'a str,
    function: Option<&'a str>,
    #[serde(flatten)]
    verdict: V,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a str>,
}

pub(super) struct Output {
    json: bool,
    report: Option<PathBuf>,
    progress: ProgressBar,
    printed: Mutex<Printed>,
}

#[derive(Default)]
struct Printed {
    pairs: usize,
    early: BTreeMap<usize, Vec<Entry>>,
    functions: HashSet<String>,
    counts: BTreeMap<&'static str, usize>,
    status: Status,
    rows: Vec<Row>,
}

impl Output {
    pub(super) fn new(pairs: usize, json: bool, report: Option<PathBuf>) -> Self {
        let progress = progress::bar(pairs as u64, "functions");
        Self { json, report, progress, printed: Mutex::default() }
    }

    /// Notes that a pair, which has counted as one function so far, has this many.
    pub(super) fn expect(&self, functions: usize) {
        self.progress.inc_length(functions as u64);
        self.progress.dec_length(1);
    }

    pub(super) fn entry(
        &self,
        sources: &Sources,
        function: Option<&str>,
        verdict: &Verdict,
        hint: Option<&str>,
    ) -> Entry {
        self.progress.inc(1);
        let located = locate(sources, verdict);
        let rendered = match self.json {
            true => json(
                [&sources.before.path, &sources.after.path],
                function,
                located.as_ref().unwrap_or(verdict),
                hint,
            ),
            false => text::render(sources, function.unwrap_or_default(), verdict, hint),
        };
        Entry {
            function: function.map(String::from),
            verdict: verdict.name(),
            status: Status::of(verdict),
            rendered,
            row: self.report.as_ref().map(|_| Row::new(sources, function, verdict, hint)),
        }
    }

    /// The entry for a pair of which one file is no use at all.
    pub(super) fn unreadable(&self, paths: &PairPaths, side: Side, cause: &str) -> Entry {
        self.progress.inc(1);
        let path = if side == Side::Before { &paths.before } else { &paths.after };
        let reason = format!("{}: {cause}", path.display());
        let verdict = serde_json::json!({ "verdict": "error", "side": side, "reason": reason });
        let rendered = match self.json {
            true => json([&paths.before, &paths.after], None, verdict, None),
            false => Diagnostic::error(reason).render(),
        };
        let row = self.report.as_ref().map(|_| Row::unreadable(path, cause));
        Entry { function: None, verdict: "error", status: Status::BadInput, rendered, row }
    }

    /// Takes the results of the pair at `position`, and prints all that are now next in line.
    pub(super) fn deliver(&self, position: usize, entries: Vec<Entry>) -> Result<(), Failure> {
        let printed = &mut *self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        printed.early.insert(position, entries);
        while let Some(entries) = printed.early.remove(&printed.pairs) {
            printed.pairs += 1;
            for entry in entries {
                self.progress.suspend(|| match entry.status {
                    Status::BadInput if !self.json => {
                        writeln!(anstream::stderr(), "{}", entry.rendered)
                    }
                    _ => writeln!(anstream::stdout(), "{}", entry.rendered),
                })?;
                *printed.counts.entry(entry.verdict).or_default() += 1;
                printed.status = printed.status.max(entry.status);
                printed.functions.extend(entry.function);
                printed.rows.extend(entry.row);
            }
        }
        Ok(())
    }

    /// Writes the report and prints the totals. Each of the functions `wanted` must have been seen.
    pub(super) fn finish(&self, wanted: &[String]) -> Result<Status, Failure> {
        self.progress.finish_and_clear();
        let mut printed = self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        let rows = std::mem::take(&mut printed.rows);
        let unwritten = self.report.as_ref().and_then(|path| report::write(path, rows).err());
        let count = |verdict| Some(format!("{} {verdict}", printed.counts.get(verdict)?));
        let total: usize = printed.counts.values().sum();
        if !self.json && total > 1 {
            let counts: Vec<String> = VERDICTS.into_iter().filter_map(count).collect();
            writeln!(anstream::stdout(), "{}", counts.join(", "))?;
        }
        let absent = wanted.iter().filter(|&name| !printed.functions.contains(name));
        let mut complaints: Vec<_> =
            absent.map(|name| format!("BEFORE has no function {name}")).collect();
        if total == 0 && complaints.is_empty() {
            complaints.push("BEFORE has no function to check".into());
        }
        Ok(complaints
            .into_iter()
            .map(Failure::new)
            .chain(unwritten)
            .map(Failure::report)
            .fold(printed.status, Status::max))
    }
}

/// An error whose reason starts with its file and line, for a reader who has only that.
fn locate(sources: &Sources, verdict: &Verdict) -> Option<Verdict> {
    let Verdict::Error { side, error } = verdict else { return None };
    let (path, mut error) = (sources.of(*side).path.display(), error.clone());
    let line = error.line.map_or(String::new(), |line| format!(":{line}"));
    error.reason = format!("{path}{line}: {}", error.reason);
    Some(Verdict::Error { side: *side, error })
}

fn json(
    paths: [&Path; 2],
    function: Option<&str>,
    verdict: impl Serialize,
    hint: Option<&str>,
) -> String {
    let [before, after] = paths.map(Path::to_string_lossy);
    let line =
        Line { version: JSON_VERSION, before: &before, after: &after, function, verdict, hint };
    serde_json::to_string(&line).expect("every key is a string")
}
