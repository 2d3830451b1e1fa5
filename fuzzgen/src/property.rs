//! The pipeliner's property: each result is well-formed, is proved, and runs as the original does.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt;
use std::time::Duration;

use arbitrary::Unstructured;
use pipeproof_interp::{Comparison, Limits, Pair, Sampler};
use pipeproof_ir::{Function, IllFormed, text, verify};
use pipeproof_transform::{
    Expander, Machine, Options, Pipelined, Refusal, Scheduler, Unroll, Violation, pipeline_with,
};
use pipeproof_validator::{Verdict, validate};

use crate::choose::Choose;
use crate::{function, loosen, sizes};

/// How many inputs are tried for each trip count. All but the first let pointers overlap.
const VARIANTS: u64 = 3;
const PATIENCE: Duration = Duration::from_secs(60);
const STEPS: u64 = 1 << 20;

/// A function, and what the pipeliner made of it.
#[derive(Clone, Debug)]
pub struct Case {
    /// The function.
    pub before: Function,
    /// The result.
    pub after: Pipelined,
    /// The machine and the options, in words.
    pub recipe: String,
}

/// What was done to show that a case holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passed {
    /// The runs on which the two functions agreed.
    pub agreed: u64,
    /// The runs that showed nothing, as when the input broke an alias fact.
    pub wasted: u64,
    /// The trip counts, from 1 to 3(S + U), that none of the runs that agreed had.
    pub missed: u64,
}

/// How a case fails.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    /// A scheduler's own schedule is illegal.
    #[error("an illegal schedule: {0}")]
    Illegal(Violation),
    /// The result is not a function.
    #[error("the result is ill-formed: {0}")]
    IllFormed(IllFormed),
    /// A run tells the two apart.
    #[error("the result {0}")]
    Differs(String),
    /// No run tells them apart, but there is no proof.
    #[error("the result is not proved: {0}")]
    Unproved(String),
}

/// A case that fails. It prints as its two `.loop` files.
#[derive(Clone, Debug)]
pub struct Failure<'c> {
    /// The case.
    pub case: &'c Case,
    /// How it fails.
    pub cause: Cause,
}

impl fmt::Display for Failure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Case { before, after, recipe } = self.case;
        let [before, after] =
            [before, &after.function].map(|it| text::print(std::slice::from_ref(it)));
        write!(f, "; {}\n; {recipe}\n; BEFORE\n{before}\n; AFTER\n{after}", self.cause)
    }
}

impl Case {
    /// Pipelines `before`. With `loosening`, each schedule is first made a random one.
    pub fn new(
        before: Function,
        machine: &Machine,
        options: Options,
        mut loosening: Option<&mut Unstructured>,
    ) -> Self {
        let random = if loosening.is_some() { ", random schedule" } else { "" };
        let recipe = format!("{}, {options:?}{random}", machine.name());
        let Ok(after) = pipeline_with(&before, machine, options, |_, graph| {
            let loosened = loosening.as_mut().and_then(|choices| {
                let (schedule, _) = options.scheduler.run(graph, &graph.bounds()).ok()?;
                Some(loosen(choices, graph, schedule))
            });
            Ok::<_, Infallible>(loosened)
        });
        Self { before, after, recipe }
    }

    /// A random function, on a random machine, with random options and perhaps random schedules.
    pub fn arbitrary(choices: &mut Unstructured) -> Self {
        let name = choices.pick(&Machine::built_in_names().collect::<Vec<_>>());
        let machine = Machine::built_in(name).expect("the name is listed");
        let forced = Unroll::Exactly(choices.between(sizes::FORCED_UNROLL));
        let options = Options {
            scheduler: choices.pick(&[Scheduler::Swing, Scheduler::Iterative]),
            expander: choices.pick(&[
                Expander::Mve,
                Expander::Mve,
                Expander::Classic,
                Expander::Auto,
            ]),
            unroll: choices.pick(&[Unroll::NoCopies, Unroll::Cheapest, forced]),
        };
        let loosens = choices.percent(50);
        Self::new(function(choices, "random"), &machine, options, loosens.then_some(choices))
    }

    /// Checks the whole property.
    pub fn check(&self) -> Result<Passed, Failure<'_>> {
        let checked = self.compare().and_then(|passed| self.prove(PATIENCE).map(|()| passed));
        checked.map_err(|cause| Failure { case: self, cause })
    }

    /// Runs both functions for each trip count from 0 to 3(S + U).
    pub fn compare(&self) -> Result<Passed, Cause> {
        let mut most = 0;
        for report in &self.after.loops {
            match &report.outcome {
                Ok(summary) => {
                    most = most.max(3 * u64::from(summary.schedule.stages() + summary.unroll))
                }
                Err(Refusal::Illegal(violation)) => return Err(Cause::Illegal(violation.clone())),
                Err(_) => {}
            }
        }
        verify(&self.after.function).map_err(Cause::IllFormed)?;
        let (pair, sampler) =
            (Pair::new(&self.before, &self.after.function), Sampler::new(&self.before));
        let (mut passed, mut seen) = (Passed::default(), BTreeSet::new());
        for (trips, variant) in
            (0..=most).flat_map(|n| (0..VARIANTS).map(move |k| (n, k * (n + k))))
        {
            match pair.compare(&sampler.sample(trips, variant), &Limits::steps(STEPS)) {
                Comparison::Same(trips) => {
                    passed.agreed += 1;
                    seen.extend(trips.0.iter().map(|trips| trips.count));
                }
                Comparison::Differs(divergence) => {
                    let headline = divergence.difference.headline();
                    return Err(Cause::Differs(format!("{headline} for n = {trips}")));
                }
                _ => passed.wasted += 1,
            }
        }
        passed.missed = (1..=most).filter(|trips| !seen.contains(trips)).count() as u64;
        Ok(passed)
    }

    /// Asks the validator for a proof.
    pub fn prove(&self, timeout: Duration) -> Result<(), Cause> {
        let is_changed = self.after.loops.iter().any(|report| report.outcome.is_ok());
        let options = pipeproof_validator::Options {
            skips_unchanged: !is_changed,
            timeout,
            ..Default::default()
        };
        match validate(&self.before, &self.after.function, &options) {
            Verdict::Proved(_) | Verdict::Unchanged => Ok(()),
            Verdict::Unknown(unknown) => Err(Cause::Unproved(unknown.to_string())),
            Verdict::Refuted(refutation) => {
                Err(Cause::Differs(format!("is refuted: {refutation:?}")))
            }
            Verdict::BeforeIllFormed(fault) => Err(Cause::IllFormed(fault)),
        }
    }
}
