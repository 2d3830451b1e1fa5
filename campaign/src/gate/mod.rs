//! Checks what an llc does with given files, alone or against another llc.

mod subject;

use std::collections::HashMap;

use pipeproof_verdict::raw::{self, Found};
use pipeproof_verdict::{Format, Module, Verdict};
use serde::Serialize;

use subject::Language;
pub use subject::Subject;

use crate::check::{Bench, CSource, Checked, Outcome, Trial};
use crate::error::{Error, Result};
use crate::llc::{Compiled, Input, Pair};
use crate::preset::{Preset, Setup};
use crate::toolchain::Compiler;

/// The compilers to judge.
#[derive(Debug)]
pub struct Gate {
    /// The llc under test.
    pub candidate: Bench,
    /// The one that it must be no worse than.
    pub baseline: Option<Bench>,
    /// What compiles C, once for both.
    pub clang: Option<Compiler>,
    /// Further flags for clang.
    pub clang_flags: Vec<String>,
    /// Further flags for both llcs.
    pub flags: Vec<String>,
}

/// The result for one function, or for a file that could not be compiled.
#[derive(Debug, Serialize)]
pub struct Row {
    /// The function.
    pub function: Option<String>,
    /// What the candidate made of it.
    #[serde(flatten)]
    pub checked: Checked,
    /// What the baseline made of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Checked>,
    /// How the two compare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// What to look at, if the candidate is refuted, unknown or crashed.
    #[serde(skip)]
    pub evidence: Option<Evidence>,
    #[serde(skip)]
    witness: Option<Box<Found>>,
}

/// Files that hold one function alone.
#[derive(Debug)]
pub enum Evidence {
    /// What went into the pipeliner, and what came out.
    Pair(Pair),
    /// What went into llc, which crashed.
    Crash {
        /// The IR or MIR.
        input: String,
        /// `ll` or `mir`.
        extension: &'static str,
        /// What llc wrote.
        log: String,
    },
}

/// How the candidate compares with the baseline on one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// It is newly refuted, crashing or unknown.
    Regression,
    /// It was one of those, and is no longer.
    Fixed,
    /// It is one of those, and no worse than it was.
    Known,
    /// All is well with both, but the shape, II, stages or unroll differ.
    Rescheduled,
    /// All is well with both.
    Same,
}

impl Change {
    fn between(baseline: &Checked, candidate: &Checked) -> Option<Self> {
        use Outcome::{Crashed, Error, Refuted, Unknown};
        Some(match (baseline.outcome, candidate.outcome) {
            (Error, _) | (_, Error) => return None,
            (Refuted, Refuted) | (Crashed, Crashed) => Self::Known,
            (Refuted | Crashed | Unknown, Unknown) => Self::Known,
            (_, Refuted | Crashed | Unknown) => Self::Regression,
            (Refuted | Crashed | Unknown, _) => Self::Fixed,
            _ if baseline.pipelining != candidate.pipelining => Self::Rescheduled,
            _ => Self::Same,
        })
    }
}

impl Gate {
    /// A row for each function of `subject`, or else one that says why there are none.
    pub fn check(&self, subject: &Subject, preset: Preset) -> Vec<Row> {
        let setup = Setup { preset, flags: self.flags.clone(), has_hvx: false, vector_bits: None };
        self.rows(subject, &setup).unwrap_or_else(|error| {
            let reason = match error {
                Error::Content { path, cause } if path == subject.path => cause,
                error => error.to_string(),
            };
            let checked = Checked::new(Outcome::Error, reason);
            vec![Row {
                function: None,
                checked,
                baseline: None,
                change: None,
                evidence: None,
                witness: None,
            }]
        })
    }

    /// The verdict on a refuted row, in the lines of its [`Evidence`] and not of the whole module.
    pub fn refutation(&self, row: &Row) -> Option<Verdict> {
        let (Some(name), Outcome::Refuted, Some(Evidence::Pair(pair))) =
            (&row.function, row.checked.outcome, &row.evidence)
        else {
            return None;
        };
        let [before, after] = pair.files().map(|it| Module::parse(it, Format::Mir).ok());
        let (before, after) = before.zip(after)?;
        let replayed = row.witness.as_ref().and_then(|witness| {
            raw::relocated(witness, &before.function(name)?.ok()?, &after.function(name)?.ok()?)
        });
        match replayed {
            Some(refutation) => Some(Verdict::Refuted(Box::new(refutation))),
            // No run leads to the line at fault, as when AFTER is ill-formed.
            None => before.validate(&after, name, &self.candidate.options()),
        }
    }

    fn rows(&self, subject: &Subject, setup: &Setup) -> Result<Vec<Row>> {
        let input = self.input(subject, setup)?;
        let mut earlier = HashMap::new();
        if let Some(baseline) = &self.baseline {
            let trials = baseline.try_all(setup, &input)?;
            earlier.extend(trials.into_iter().map(|trial| (trial.name, trial.checked)));
        }
        let row = |trial: Trial| {
            let baseline = earlier.remove(&trial.name);
            Row {
                change: baseline.as_ref().and_then(|it| Change::between(it, &trial.checked)),
                evidence: Evidence::new(&trial, &input),
                witness: trial.counterexample.map(|it| it.witness),
                function: Some(trial.name),
                checked: trial.checked,
                baseline,
            }
        };
        Ok(self.candidate.try_all(setup, &input)?.into_iter().map(row).collect())
    }

    fn input(&self, subject: &Subject, setup: &Setup) -> Result<Input> {
        let input = match (subject.language, &self.clang) {
            (Language::Ir, _) => Input::ir(subject.read()?),
            (Language::Mir, _) => Input::mir(subject.read()?),
            (Language::C, None) => return Err(Error::content(&subject.path, "C needs a clang")),
            (Language::C, Some(clang)) => {
                let source =
                    subject.text.as_deref().map_or(CSource::File(&subject.path), CSource::Text);
                source.compile(clang, setup, &self.clang_flags)?
            }
        };
        let preset = setup.preset;
        let fits =
            |triple: &str| preset.target.architectures.iter().any(|it| triple.starts_with(it));
        match input.triple().filter(|triple| !fits(triple)) {
            None => Ok(input),
            Some(triple) => {
                let cause = format!("its target is {triple}, which is not that of {preset}");
                Err(Error::content(&subject.path, cause))
            }
        }
    }
}

impl Evidence {
    fn new(trial: &Trial, input: &Input) -> Option<Self> {
        match &trial.compiled {
            _ if trial.checked.outcome < Outcome::Refuted => None,
            Compiled::Done { pair, .. } => Some(Self::Pair(pair.only(&trial.name))),
            Compiled::Crashed(crash) => Some(Self::Crash {
                input: input.only(std::slice::from_ref(&trial.name)).text,
                extension: if input.is_mir { "mir" } else { "ll" },
                log: crash.log.clone(),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_got_worse_is_a_regression() {
        use Change::{Fixed, Known, Regression, Same};
        use Outcome::{Crashed, Error, NotPipelined, Proved, Refuted, Unknown};
        let outcomes = [Proved, NotPipelined, Unknown, Refuted, Crashed];
        // A row for each outcome of the baseline, and a column for each of the candidate.
        let table = [
            [Same, Same, Regression, Regression, Regression],
            [Same, Same, Regression, Regression, Regression],
            [Fixed, Fixed, Known, Regression, Regression],
            [Fixed, Fixed, Known, Known, Regression],
            [Fixed, Fixed, Known, Regression, Known],
        ];
        let change = |old, new| Change::between(&Checked::new(old, ""), &Checked::new(new, ""));
        for (old, row) in outcomes.into_iter().zip(table) {
            assert_eq!(outcomes.map(|new| change(old, new)), row.map(Some), "from {old:?}");
            assert_eq!([change(old, Error), change(Error, old)], [None, None]);
        }
    }
}
