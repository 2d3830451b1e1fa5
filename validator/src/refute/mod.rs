//! The search for a witness. It is untrusted: whatever it proposes, the interpreter replays.
//!
//! It tries plausible inputs of growing size; then the failed obligation's own model, which can lie
//! millions of iterations out; then inputs that the solver has made to run the suspect loop a set
//! number of times.

mod route;
mod steer;

use pipeproof_interp::{Comparison, Divergence, Doubt, DoubtReason, Inputs, Limits, Sampler};
use pipeproof_ir::Block;

use crate::Certificate;
use crate::check::Failure;
use crate::pair::Pair;
use crate::verdict::Witness;
use steer::Steering;

/// Before the solver is tried for a proof, every variant is sampled below the first size, and the
/// plainest below the second. After, every variant is.
const SMALL_SIZES: u64 = 10;
const SIZES: u64 = 96;

/// One long run comes before the solver too, which takes seconds to fail on a fault so far out.
const LONG_SIZE: u64 = 2047;

/// Beyond those, the size doubles up to this.
const LARGEST_SIZE: u64 = 1 << 16;

/// How many neighbouring sizes are tried before one is taken to be too small.
const PHASES: u64 = 7;

/// How many ways of laying out memory and choosing the other inputs are tried at each size.
const VARIANTS: u64 = 32;

/// The steps allowed for a sample, and for one that turns out to be long.
const SAMPLE_STEPS: u64 = 200_000;
const LONG_STEPS: u64 = 100_000_000;

/// How many of the solver's inputs may run out of steps before no more are tried.
const MAX_OVERRUNS: usize = 4;

/// About how many iterations one pass over the samples may run.
const SAMPLING_WORK: u64 = 400_000;

pub(crate) struct Search<'p> {
    pair: &'p Pair<'p>,
    runner: pipeproof_interp::Pair<'p>,
    sampler: Sampler<'p>,
    /// The header of the loop in which the proof broke down.
    suspect: Option<Block>,
    best: Option<(Inputs, Divergence)>,
    doubt: Option<Doubt>,
    /// The first samples that needed more steps than they had.
    unfinished: Vec<Inputs>,
    overruns: usize,
    certifies: bool,
}

impl<'p> Search<'p> {
    pub(crate) fn new(pair: &'p Pair<'p>, certifies: bool) -> Self {
        let (before, after) = (pair.before.function, pair.after.function);
        let (runner, sampler) = (pipeproof_interp::Pair::new(before, after), Sampler::new(before));
        Self {
            pair,
            runner,
            sampler,
            suspect: None,
            best: None,
            doubt: None,
            unfinished: Vec::new(),
            overruns: 0,
            certifies,
        }
    }

    /// A quick look, which finds most faults.
    pub(crate) fn glance(&mut self, failures: &[Failure<'p>]) -> Option<Witness> {
        self.suspect = suspect_loop(&failures[0]);
        if let Some(size) = self.sample(0..SIZES, 1) {
            self.sample(0..size + 1, VARIANTS);
        } else {
            self.sample(0..SMALL_SIZES, VARIANTS);
        }
        if self.best.is_none() && self.differs_at(LONG_SIZE, 2 * SAMPLE_STEPS) == Some(true) {
            self.close_in(SIZES, LONG_SIZE);
        }
        self.witness(&failures[0])
    }

    /// Tries everything. The error is the nearest thing to a witness that turned up.
    pub(crate) fn hunt(&mut self, failures: &[Failure<'p>]) -> Result<Witness, Option<Doubt>> {
        self.suspect = suspect_loop(&failures[0]);
        self.sample(SMALL_SIZES..SIZES, VARIANTS);
        for inputs in std::mem::take(&mut self.unfinished) {
            if self.best.is_none() {
                self.replay(inputs, LONG_STEPS);
            }
        }
        let steerings: Vec<_> = failures.iter().filter_map(Steering::new).collect();
        // More inputs will not make an instruction of unknown meaning any better known.
        let is_lasting =
            |it: &Doubt| matches!(it.reason, DoubtReason::AtEffect | DoubtReason::OpaqueSteers);
        if self.best.is_none() && self.doubt.as_ref().is_some_and(is_lasting) {
            return Err(self.doubt.take());
        }
        self.steer(&steerings, Steering::failed_step);
        if self.best.is_none() {
            self.sample_far();
        }
        self.steer(&steerings, Steering::short_runs);
        self.witness(&failures[0]).ok_or_else(|| self.doubt.take())
    }

    fn steer<'a>(
        &mut self,
        steerings: &[Steering<'a, 'p>],
        aim: impl Fn(&Steering<'a, 'p>, &mut Search),
    ) {
        for steering in steerings {
            self.overruns = 0;
            aim(steering, self);
        }
    }

    /// Whether the plainest sample of this size is a witness, unless it runs out of steps.
    fn differs_at(&mut self, size: u64, steps: u64) -> Option<bool> {
        match self.replay(self.sampler.sample(size, 0), steps) {
            Comparison::Differs(_) => Some(true),
            Comparison::OutOfSteps(_) => None,
            _ => Some(false),
        }
    }

    /// Doubles the size until a sample is a witness.
    fn sample_far(&mut self) {
        let (mut low, mut high) = (SIZES, 2 * SIZES);
        loop {
            match self.differs_at(high, LONG_STEPS / 8) {
                Some(true) => return self.close_in(low, high),
                Some(false) if high < LARGEST_SIZE => (low, high) = (high, 2 * high + 1),
                _ => return,
            }
        }
    }

    /// Looks for the least size above `low` that is a witness, given that `high` is one.
    fn close_in(&mut self, mut low: u64, mut high: u64) {
        while low + 1 < high {
            let middle = low.midpoint(high);
            // A fault in one copy of a kernel shows only at some remainders, so try a few in a row.
            match (middle.saturating_sub(PHASES).max(low + 1)..=middle)
                .find(|&size| self.differs_at(size, LONG_STEPS / 8) == Some(true))
            {
                Some(size) => high = size,
                None => low = middle,
            }
        }
    }

    /// Whether there is any point in asking the solver for another input.
    fn wants_more(&self) -> bool {
        self.best.is_none() && self.overruns < MAX_OVERRUNS && !self.pair.logic.budget.is_spent()
    }

    /// The least of `sizes` at which some variant is a witness.
    fn sample(&mut self, sizes: std::ops::Range<u64>, variants: u64) -> Option<u64> {
        let mut work = 0;
        for size in sizes {
            let mut found = false;
            for variant in 0..variants {
                if work > SAMPLING_WORK || self.pair.logic.budget.is_spent() {
                    return found.then_some(size);
                }
                let inputs = self.sampler.sample(size, variant);
                let comparison = self.replay(inputs.clone(), SAMPLE_STEPS);
                let counts = comparison.trips().0.iter().map(|trips| trips.count.max(1));
                work += counts.fold(1, u64::saturating_mul).min(SAMPLE_STEPS / 16);
                found |= matches!(comparison, Comparison::Differs(_));
                if matches!(comparison, Comparison::OutOfSteps(_)) && self.unfinished.len() < 2 {
                    self.unfinished.push(inputs);
                }
            }
            if found {
                return Some(size);
            }
        }
        None
    }

    /// Runs both functions, and keeps the witness with the fewest iterations.
    fn replay(&mut self, inputs: Inputs, steps: u64) -> Comparison {
        let budget = self.pair.logic.budget;
        let comparison =
            self.runner.compare(&inputs, &Limits { steps, stop: &|| budget.is_spent() });
        match &comparison {
            Comparison::Differs(found) => {
                let is_better =
                    |(_, best): &(_, Divergence)| self.trip_count(found) < self.trip_count(best);
                if self.best.as_ref().is_none_or(is_better) {
                    self.best = Some((inputs, (**found).clone()));
                }
            }
            Comparison::Doubtful(doubt, _) if self.doubt.is_none() => {
                self.doubt = Some(doubt.clone())
            }
            Comparison::OutOfSteps(_) => self.overruns += 1,
            _ => {}
        }
        comparison
    }

    fn trip_count(&self, divergence: &Divergence) -> u64 {
        let of_suspect = self.suspect.map(|header| divergence.trips.of(header));
        of_suspect.filter(|&count| count > 0).unwrap_or_else(|| divergence.trips.longest())
    }

    fn witness(&mut self, failure: &Failure) -> Option<Witness> {
        let (inputs, divergence) = self.best.take()?;
        let explanation = self.runner.explain(&inputs, &Limits::steps(LONG_STEPS));
        let blamed = explanation.as_ref().and_then(|it| it.trips.as_ref());
        let trip_count = blamed.map_or_else(|| self.trip_count(&divergence), |trips| trips.count);
        Some(Witness {
            inputs,
            trip_count,
            divergence,
            explanation,
            unproved_line: failure.unmet.line,
            unproved: self.certifies.then(|| Certificate::of_failure(failure)).flatten(),
        })
    }
}

/// The visit at which the failed path's window last enters a straight loop.
fn suspect_entry(failure: &Failure) -> Option<usize> {
    let visits = &failure.window.as_ref()?.visits;
    (0..visits.len()).rev().find(|&visit| visits.enters_ring(visit))
}

fn suspect_loop(failure: &Failure) -> Option<Block> {
    Some(failure.window.as_ref()?.visits.block(suspect_entry(failure)?))
}
