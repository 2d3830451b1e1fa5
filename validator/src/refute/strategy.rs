//! The order in which inputs are tried.

use pipeproof_interp::{Comparison, Doubt, DoubtReason};

use super::refuter::{LONG_STEPS, Refuter, SAMPLE_STEPS, SAMPLING_WORK, is_misleading};
use super::steer::Steering;
use crate::search::Failure;
use crate::verdict::Witness;

/// Before the solver is tried for a proof, every variant is sampled below the first size, and the
/// plainest and one other below the second. After, every variant is.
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

/// A size with the variant whose turn it is. The plainest runs no iteration of a loop that starts at
/// one argument and ends at another.
fn in_turn(size: u64) -> (u64, u64) {
    (size, size % VARIANTS)
}

impl<'p> Refuter<'p> {
    /// Tries small inputs and one long one, which finds most faults.
    pub(crate) fn quick_search(&mut self, failures: &[Failure<'p>]) -> Option<Witness> {
        self.aim_at(failures);
        if let Some(size) = self.sample(0..SIZES, 1) {
            self.sample(0..size + 1, VARIANTS);
        } else if self.sample(0..SMALL_SIZES, VARIANTS).is_none()
            && let Some(size) =
                self.first_witness((SMALL_SIZES..SIZES).map(in_turn), SAMPLING_WORK / 8)
        {
            self.sample(SMALL_SIZES..size + 1, VARIANTS);
        }
        if self.best.is_none() && self.differs_at(LONG_SIZE, 2 * SAMPLE_STEPS) == Some(true) {
            self.close_in(SIZES, LONG_SIZE);
        }
        self.is_satisfied().then(|| self.witness(&failures[0]))?
    }

    /// Tries each size in its plainest variant and in one other.
    pub(crate) fn brief_search(&mut self, failures: &[Failure<'p>]) -> Option<Witness> {
        self.aim_at(failures);
        let samples = (0..SIZES).flat_map(|size| [(size, 0), in_turn(size)]);
        self.first_witness(samples, SAMPLING_WORK / 4);
        self.is_satisfied().then(|| self.witness(&failures[0]))?
    }

    /// The size of the first of `samples`, each a size and a variant, that is a witness.
    fn first_witness(
        &mut self,
        samples: impl Iterator<Item = (u64, u64)>,
        allowance: u64,
    ) -> Option<u64> {
        let mut work = 0;
        for (size, variant) in samples {
            if work > allowance || !self.wants_more() {
                break;
            } else if self.is_witness(size, variant, &mut work) {
                return Some(size);
            }
        }
        None
    }

    fn aim_at(&mut self, failures: &[Failure<'p>]) {
        self.suspect = failures[0].suspect_loop();
        self.blames_claim = failures.iter().any(|failure| failure.unmet.claim.is_some());
        self.overruns = 0;
    }

    /// Tries everything. The error is the nearest thing to a witness that turned up.
    pub(crate) fn full_search(
        &mut self,
        failures: &[Failure<'p>],
    ) -> Result<Witness, Option<Doubt>> {
        self.aim_at(failures);
        self.try_everything(failures);
        self.witness(&failures[0]).ok_or_else(|| self.doubt.take())
    }

    fn try_everything(&mut self, failures: &[Failure<'p>]) {
        self.sample(SMALL_SIZES..SIZES, VARIANTS);
        self.run_longer();
        let steerings: Vec<_> =
            failures.iter().filter(|_| self.can_steer).filter_map(Steering::new).collect();
        // More inputs will not make an instruction of unknown meaning any better known.
        let is_lasting =
            |it: &Doubt| matches!(it.reason, DoubtReason::AtEffect | DoubtReason::OpaqueSteers);
        if self.best.is_none() && self.doubt.as_ref().is_some_and(is_lasting) {
            return;
        }
        tracing::debug!("asking the solver for an input that reaches the failed step");
        self.steer(&steerings, Steering::failed_step);
        if !self.is_satisfied() {
            tracing::debug!("doubling the size of a sample");
            self.sample_far();
        }
        tracing::debug!("asking the solver for short runs of the suspect loop");
        self.steer(&steerings, Steering::short_runs);
    }

    /// Gives the samples that ran out of steps more. If one still does not end, the next has likely
    /// taken a count from random memory too, and gets fewer.
    fn run_longer(&mut self) {
        let mut steps = LONG_STEPS;
        for inputs in std::mem::take(&mut self.unfinished) {
            if self.is_satisfied() {
                break;
            }
            tracing::debug!(steps, "running an unfinished sample for longer");
            if let Comparison::OutOfSteps(_) = self.replay(inputs, steps) {
                steps /= 8;
            }
        }
    }

    fn steer<'a>(
        &mut self,
        steerings: &[Steering<'a, 'p>],
        aim: impl Fn(&Steering<'a, 'p>, &mut Refuter),
    ) {
        for steering in steerings {
            self.overruns = 0;
            steering.start_afresh();
            aim(steering, self);
        }
    }

    /// Whether the plainest sample of this size is a witness, unless it runs out of steps.
    fn differs_at(&mut self, size: u64, steps: u64) -> Option<bool> {
        match self.replay(self.sampler.sample(size, 0), steps) {
            Comparison::Differs(found) => Some(!is_misleading(&found)),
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
}
