//! Prints each result, and then the totals.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;

use pipeproof::Source;
use pipeproof::check::{Checked, Report};

use crate::status::{Failure, Status};

const VERDICTS: [&str; 5] = ["proved", "unchanged", "refuted", "unknown", "error"];

#[derive(Default)]
pub(super) struct Output<'a> {
    json: bool,
    report: Option<(&'a Path, Report)>,
    functions: HashSet<String>,
    counts: BTreeMap<&'static str, usize>,
    /// How many proofs are certified, if that was asked of any.
    certified: Option<usize>,
    status: Status,
}

impl<'a> Output<'a> {
    pub(super) fn new(json: bool, report: Option<&'a Path>) -> Self {
        Self { json, report: report.map(|path| (path, Report::default())), ..Self::default() }
    }

    pub(super) fn print(&mut self, checked: Checked) -> Result<(), Failure> {
        let status = Status::of(&checked.verdict);
        match status {
            _ if self.json => {
                let line = serde_json::to_string(&checked).expect("every key is a string");
                writeln!(anstream::stdout(), "{line}")
            }
            Status::BadInput => writeln!(anstream::stderr(), "{:#}", checked.diagnostic),
            _ => writeln!(anstream::stdout(), "{:#}", checked.diagnostic),
        }?;
        if let Some((_, report)) = &mut self.report {
            report.add(&checked);
        }
        *self.counts.entry(checked.verdict.name()).or_default() += 1;
        if let Some(certification) = checked.verdict.certification() {
            *self.certified.get_or_insert(0) += usize::from(certification.certified);
        }
        self.status = self.status.max(status);
        self.functions.extend(checked.function);
        Ok(())
    }

    /// Writes the report and prints the totals. Each of the functions `wanted` must have been seen.
    pub(super) fn finish(self, wanted: &[String]) -> Result<Status, Failure> {
        let page = self.report.map(|(path, report)| Source::new(path, report.into_html()));
        let unwritten = page.and_then(|page| page.write().err()).map(Failure::from);
        let count = |verdict| {
            let certified = self.certified.filter(|_| verdict == "proved");
            let certified = certified.map(|it| format!(" ({it} certified)")).unwrap_or_default();
            Some(format!("{} {verdict}{certified}", self.counts.get(verdict)?))
        };
        let total: usize = self.counts.values().sum();
        if !self.json && total > 1 {
            let counts: Vec<String> = VERDICTS.into_iter().filter_map(count).collect();
            writeln!(anstream::stdout(), "{}", counts.join(", "))?;
        }
        let absent = wanted.iter().filter(|&name| !self.functions.contains(name));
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
            .fold(self.status, Status::max))
    }
}
