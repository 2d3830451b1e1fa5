//! Checks what an llc does with given files, alone or against another llc.

mod change;
mod respelling;
mod run_lines;
mod subject;

use std::collections::HashMap;
use std::path::Path;

use pipeproof_verdict::raw::{self, Found};
use pipeproof_verdict::{Format, Module, Verdict};
use serde::Serialize;

pub use change::Change;
pub(crate) use run_lines::without_directives;
use subject::Language;
pub use subject::Subject;

use crate::blame::Blame;
use crate::check::{Bench, CSource, Checked, Outcome, Trial};
use crate::error::{Error, Result};
use crate::evidence::Evidence;
use crate::llc::{Input, Recipe, options};
use crate::preset::{Preset, Setup, key};
use crate::toolchain::{Compiler, GENEROUS_LIMIT};
use crate::undef::Fixed;

/// What llc says of a test that is meant for another build of it.
const NOT_BUILT_IN: [&str; 4] = [
    "Unknown command line argument",
    "unable to get target for",
    "No available targets",
    "invalid target",
];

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
    /// Whether a loop that the baseline pipelined must be pipelined still.
    pub requires_pipelining: bool,
}

/// The results for one file with one set of flags.
#[derive(Debug)]
pub struct Suite {
    /// The preset's name, or `run-N` for the file's Nth llc command.
    pub label: String,
    /// What llc was given, if it ran.
    pub flags: Vec<String>,
    /// A row for each function, or else one that says why there are none.
    pub rows: Vec<Row>,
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
    /// The part of the pipeliner that is at fault, unless the fault is a known one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    /// What to look at, if the candidate is refuted, unknown or crashed.
    #[serde(skip)]
    pub evidence: Option<Evidence>,
    #[serde(skip)]
    witness: Option<Box<Found>>,
}

impl Row {
    fn about_file(checked: Checked) -> Self {
        let (baseline, change, blame) = (None, None, None);
        Self { function: None, checked, baseline, change, blame, evidence: None, witness: None }
    }
}

/// One way to compile a file, by its label; or why there is none.
pub(crate) type Plan = (String, Result<(Recipe, Input), Box<Checked>>);

impl Gate {
    /// Checks `subject` with the flags of `preset`, or else with those of each of its RUN lines.
    pub fn check(&self, subject: &Subject, preset: Option<Preset>) -> Vec<Suite> {
        let suite = |(label, plan): Plan| {
            let flags = plan.as_ref().map(|(recipe, _)| recipe.flags.clone()).unwrap_or_default();
            let rows = plan.and_then(|(recipe, input)| {
                let rows = self.rows(&recipe, &input, preset.is_none());
                rows.map_err(|error| failure(subject, error))
            });
            Suite { label, flags, rows: rows.unwrap_or_else(|why| vec![Row::about_file(*why)]) }
        };
        self.plans(subject, preset).into_iter().map(suite).collect()
    }

    /// The verdict on a refuted row, in the lines of its [`Evidence`] and not of the whole module.
    pub fn refutation(&self, row: &Row) -> Option<Verdict> {
        let name = row.function.as_ref().filter(|_| row.checked.outcome == Outcome::Refuted)?;
        let pair = row.evidence.as_ref()?.pair.as_ref()?;
        let fixed = row.checked.undef_is_one_value.then(|| Fixed::new(pair, name)).flatten();
        let [before, after] = if let Some(fixed) = &fixed {
            fixed.modules()?
        } else {
            let [before, after] = pair.files().map(|it| Module::parse(it, Format::Mir).ok());
            [before?, after?]
        };
        let replayed = row.witness.as_ref().and_then(|witness| {
            raw::relocated(witness, &before.function(name)?.ok()?, &after.function(name)?.ok()?)
        });
        match replayed {
            Some(refutation) => Some(Verdict::Refuted(Box::new(refutation))),
            // No run leads to the line at fault, as when AFTER is ill-formed.
            None => before.validate(&after, name, &self.candidate.options()),
        }
    }

    /// As [`Self::plans`], but a file with no RUN line gets the preset that it was kept under, or
    /// else just the user's flags.
    pub(crate) fn plans_by_any_means(
        &self,
        subject: &Subject,
        preset: Option<Preset>,
    ) -> Vec<Plan> {
        if preset.is_some() || subject.is_c() {
            return self.plans(subject, preset);
        }
        match (self.input(subject, None), subject.kept_under()) {
            (Ok(input), None) if !run_lines::has_any(&input) => {
                vec![(String::new(), Ok((Recipe::new(self.flags.clone()), input)))]
            }
            (Ok(input), kept) if !run_lines::has_any(&input) => self.plans(subject, kept),
            _ => self.plans(subject, None),
        }
    }

    fn plans(&self, subject: &Subject, preset: Option<Preset>) -> Vec<Plan> {
        if let Some(preset) = preset {
            let plan = self.with_preset(subject, &Setup::new(preset, self.flags.clone()));
            return vec![(preset.to_string(), plan.map_err(|error| failure(subject, error)))];
        }
        let label = |nth| format!("run-{nth}");
        let skipped = |reason| Box::new(Checked::new(Outcome::Skipped, reason));
        let input = match subject.language {
            Language::C | Language::Bitcode => Err(skipped(
                "only IR and MIR as text have RUN lines for llc: give a --preset".into(),
            )),
            _ => self.input(subject, None).map_err(|error| failure(subject, error)),
        };
        let input = match input {
            Ok(input) => input,
            Err(why) => return vec![(label(1), Err(why))],
        };
        let plan = |(nth, recipe): (usize, Result<Recipe, String>)| {
            (label(nth), recipe.map(|it| (self.overriding(it), input.clone())).map_err(skipped))
        };
        (1..).zip(run_lines::recipes(&input)).map(plan).collect()
    }

    /// `recipe`, with the user's flags in place of those of their names.
    fn overriding(&self, recipe: Recipe) -> Recipe {
        let is_kept = |option: &&[String]| self.flags.iter().all(|it| key(it) != key(&option[0]));
        let kept = options(&recipe.flags).filter(is_kept).flatten();
        Recipe { flags: kept.chain(&self.flags).cloned().collect(), ..recipe }
    }

    fn rows(&self, recipe: &Recipe, input: &Input, is_test: bool) -> Result<Vec<Row>> {
        // A test may be for a target that was not built, or use a flag that the patch adds.
        let lacks_something =
            |error: &Error| is_test && NOT_BUILT_IN.iter().any(|it| error.to_string().contains(it));
        let earlier = match self.baseline.as_ref().map(|it| it.try_all(recipe, input)) {
            Some(Err(error)) if lacks_something(&error) => None,
            earlier => earlier.transpose()?,
        };
        let trials = match self.candidate.try_all(recipe, input) {
            Err(error) if lacks_something(&error) && earlier.is_none() => {
                return Ok(vec![Row::about_file(Checked::new(Outcome::Skipped, error))]);
            }
            trials => trials?,
        };
        let mut earlier: HashMap<_, _> =
            earlier.into_iter().flatten().map(|trial| (trial.name.clone(), trial)).collect();
        let row = |trial: Trial| {
            let baseline = earlier.remove(&trial.name);
            let change = (baseline.as_ref())
                .and_then(|it| Change::between(it, &trial, self.requires_pipelining));
            let is_faulty = trial.checked.outcome >= Outcome::Refuted;
            let is_news = is_faulty && change != Some(Change::Known);
            Row {
                change,
                blame: is_news.then(|| self.candidate.blame(recipe, input, &trial)).flatten(),
                evidence: is_faulty
                    .then(|| Evidence::new(&trial.name, &trial.compiled, input, recipe)),
                witness: trial.counterexample.map(|it| it.witness),
                function: Some(trial.name),
                checked: trial.checked,
                baseline: baseline.map(|it| it.checked),
            }
        };
        Ok(trials.into_iter().map(row).collect())
    }

    fn with_preset(&self, subject: &Subject, setup: &Setup) -> Result<(Recipe, Input)> {
        let (input, preset) = (self.input(subject, Some(setup))?, setup.preset);
        match input.triple().filter(|triple| !preset.target.has(triple)) {
            None => Ok((setup.recipe(&input), input)),
            Some(triple) => {
                let cause = format!("its target is {triple}, which is not that of {preset}");
                Err(Error::content(&subject.path, cause))
            }
        }
    }

    fn input(&self, subject: &Subject, setup: Option<&Setup>) -> Result<Input> {
        match (subject.language, self.clang.as_ref().zip(setup)) {
            (Language::Ir, _) => subject.read().map(Input::ir),
            (Language::Mir, _) => subject.read().map(Input::mir),
            (Language::Bitcode, _) => {
                let benches = [&self.candidate].into_iter().chain(&self.baseline);
                let oldest = benches.min_by_key(|it| it.llc.major()).unwrap_or(&self.candidate);
                let (tool, file) =
                    (oldest.llc.companion("llvm-dis")?, Path::new(".").join(&subject.path));
                let arguments = [&file, Path::new("-o=-")];
                tool.output(tool.run(arguments, "", GENEROUS_LIMIT)?).map(Input::ir)
            }
            (Language::C, None) => Err(Error::content(&subject.path, "C needs a clang")),
            (Language::C, Some((clang, setup))) => {
                let source =
                    subject.text.as_deref().map_or(CSource::File(&subject.path), CSource::Text);
                source.compile(clang, setup, &self.clang_flags)
            }
        }
    }
}

fn failure(subject: &Subject, error: Error) -> Box<Checked> {
    let reason = match error {
        Error::Content { path, cause } if path == subject.path => cause,
        error => error.to_string(),
    };
    Box::new(Checked::new(Outcome::Error, reason))
}
