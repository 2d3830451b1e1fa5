//! The gate's results for people to read. What fails comes last, where a CI log ends.

use std::collections::BTreeMap;
use std::io::{self, Write};

use pipeproof::Diagnostic;
use pipeproof_campaign::{Change, Checked, Gate, Outcome};
use pipeproof_verdict::raw::printable;
use rayon::prelude::*;

use super::{Entry, status};
use crate::compilers::{counted, diagnostic};
use crate::status::Status;

/// A run with more functions than this only counts those that pass.
const MAX_LISTED: usize = 40;

pub(super) fn print(gate: &Gate, entries: &[Entry]) -> io::Result<()> {
    let mut out = anstream::stdout();
    let (passed, failed): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| status(entry.row) == Status::Fine);
    let mut listed: Vec<_> =
        passed.into_iter().filter(|it| it.is_news() || entries.len() <= MAX_LISTED).collect();
    listed.sort_by_key(|entry| std::cmp::Reverse(entry.row.change));
    listed.iter().try_for_each(|entry| writeln!(out, "{}", entry.line()))?;

    let (errors, failed): (Vec<_>, Vec<_>) =
        failed.into_iter().partition(|entry| status(entry.row) == Status::BadInput);
    let details: Vec<_> = failed.par_iter().map(|entry| entry.details()).collect();
    for (entry, details) in failed.iter().zip(details) {
        writeln!(out, "\n{}\n{}", entry.line(), details.trim_end())?;
    }
    for entry in errors {
        let sides = [Some(&entry.row.checked), entry.row.baseline.as_ref()].into_iter().flatten();
        let reason =
            sides.filter(|it| it.outcome == Outcome::Error).find_map(|it| it.reason.as_deref());
        let message = format!("{}: {}", entry.title(), reason.unwrap_or_default());
        writeln!(anstream::stderr(), "{:#}", Diagnostic::error(message))?;
    }
    if entries.len() > 1 {
        writeln!(out, "\n{}", totals(gate, entries).join("\n"))?;
    }
    Ok(())
}

impl Entry<'_> {
    fn is_news(&self) -> bool {
        self.row.change.is_some_and(|change| change != Change::Same)
            || self.row.checked.undef_is_one_value
    }

    fn line(&self) -> String {
        let (now, title) = (&self.row.checked, self.title());
        let (Some(change), Some(then)) = (self.row.change, &self.row.baseline) else {
            return format!("{}: {title}: {}", now.outcome.name(), particulars(now));
        };
        let (name, particulars) = (now.outcome.name(), particulars(now));
        match change {
            Change::Same => format!("{name}: {title}: {particulars}"),
            Change::Known => format!("known fault: {title}: {name}: {particulars}"),
            Change::Rescheduled => {
                format!("rescheduled: {title}: {}; was {}", now.pipelining, then.pipelining)
            }
            Change::Lost => format!(
                "fewer loops are pipelined: {title}: {particulars}; was {}",
                then.pipelining
            ),
            Change::Fixed => format!("fixed: {title}: {name}; was {}", then.outcome.name()),
            Change::Regression if now.outcome == then.outcome => {
                format!(
                    "regression: {title}: {name}: {particulars}; was {name} too, with other code"
                )
            }
            Change::Regression => {
                format!("regression: {title}: {name}: {particulars}; was {}", then.outcome.name())
            }
        }
    }

    /// The diagnostic of a refutation, and the blame.
    pub(super) fn details(&self) -> String {
        let refutation = || {
            let pair = self.row.evidence.as_ref()?.pair.as_ref()?;
            let (function, verdict) =
                (self.row.function.as_ref()?, self.gate.refutation(self.row)?);
            Some(format!("{:#}", diagnostic(pair, self.stem.as_ref()?, function, &verdict)))
        };
        let blame = self.row.blame.as_ref().map(ToString::to_string);
        refutation().into_iter().chain(blame).collect()
    }
}

/// The reason, or else the schedule.
pub(super) fn particulars(checked: &Checked) -> String {
    let text = checked.reason.as_deref().map_or_else(|| checked.pipelining.to_string(), printable);
    let text = match checked.certified {
        Some(true) => text + "; certified",
        Some(false) => format!("not certified: {text}"),
        None => text,
    };
    text + if checked.undef_is_one_value {
        " (each undef is taken as one arbitrary value, undef and null as memory of their own, and unreachable as a return)"
    } else {
        ""
    }
}

fn totals(gate: &Gate, entries: &[Entry]) -> Vec<String> {
    let rows = || entries.iter().map(|entry| entry.row);
    let outcomes = tally(rows().map(|row| row.checked.outcome));
    let mut lines = vec![counted(outcomes.into_iter().map(|(it, count)| (it.name(), count)))];
    if entries.len() > MAX_LISTED {
        let reasons = rows().filter_map(|row| match (row.checked.outcome, &row.checked.reason) {
            // "Not a single basic block: 3"
            (it @ Outcome::NotPipelined, Some(reason)) => {
                Some((it, reason.split([':', ';']).next()?))
            }
            (it @ Outcome::Skipped, Some(reason)) => Some((it, reason)),
            _ => None,
        });
        lines.extend(tally(reasons).iter().map(|((outcome, reason), count)| {
            format!("  {count} {}: {}", outcome.name(), printable(reason))
        }));
    }
    if let Some(baseline) = &gate.baseline {
        let changes = tally(rows().filter_map(|row| row.change));
        let count = |change| changes.get(&change).copied().unwrap_or(0);
        lines.push(format!(
            "against {}: {} worse, {} fixed, {} known, {} rescheduled",
            printable(baseline.llc.name()),
            count(Change::Regression) + count(Change::Lost),
            count(Change::Fixed),
            count(Change::Known),
            count(Change::Rescheduled),
        ));
    }
    lines
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
