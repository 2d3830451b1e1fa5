//! Replays inputs, and keeps the best witness.

use pipeproof_interp::{Comparison, Difference, Divergence, Doubt, Inputs, Limits, Sampler};
use pipeproof_ir::Block;

use super::runnable::Runnable;
use crate::pair::Pair;
use crate::search::Failure;
use crate::verdict::Witness;

/// The steps allowed for a sample, and for one that turns out to be long.
pub(super) const SAMPLE_STEPS: u64 = 200_000;
pub(super) const LONG_STEPS: u64 = 100_000_000;

/// How many of the solver's inputs may run out of steps before no more are tried.
const MAX_OVERRUNS: usize = 4;

/// About how many samples of one pass may run out of steps.
const MAX_UNFINISHED: u64 = 6;

/// About how many iterations one pass over the samples may run.
pub(super) const SAMPLING_WORK: u64 = 400_000;

/// The commonest width of an element.
const LANE_BITS: u32 = 32;

/// Sizes from this on count vectors, and not elements.
const PARTIAL_VECTORS: u64 = 8;

pub(crate) struct Refuter<'p> {
    pair: &'p Pair<'p>,
    runner: pipeproof_interp::Pair<'p>,
    pub(super) sampler: Sampler<'p>,
    /// About how many elements one scalable vector has, or 1 if there are none.
    pub(super) lanes: u64,
    /// The solver's inputs, which are for the functions of the proof, fit those that are run.
    pub(super) can_steer: bool,
    /// The header of the loop in which the proof broke down.
    pub(super) suspect: Option<Block>,
    pub(super) best: Option<(Inputs, Divergence)>,
    /// The best input on which AFTER runs right, but not as its memory operands say.
    misleading: Option<(Inputs, Divergence)>,
    /// The proof broke down at a memory operand, so that no plainer witness is to be expected.
    pub(super) blames_claim: bool,
    pub(super) doubt: Option<Doubt>,
    /// The first samples that needed more steps than they had.
    pub(super) unfinished: Vec<Inputs>,
    pub(super) overruns: usize,
    keeps_obligation: bool,
}

impl<'p> Refuter<'p> {
    pub(crate) fn new(pair: &'p Pair<'p>, runnable: Runnable<'p>, keeps_obligation: bool) -> Self {
        let Runnable { before, after, lowering } = runnable;
        Self {
            pair,
            runner: pipeproof_interp::Pair::new(before, after),
            sampler: Sampler::new(before).for_lowering(lowering),
            lanes: lowering.vector_bits.map_or(1, |bits| (bits / LANE_BITS).into()),
            can_steer: before.params.len() == pair.before.function.params.len(),
            suspect: None,
            best: None,
            misleading: None,
            blames_claim: false,
            doubt: None,
            unfinished: Vec::new(),
            overruns: 0,
            keeps_obligation,
        }
    }

    /// Whether there is a witness that more search is not likely to better.
    pub(super) fn is_satisfied(&self) -> bool {
        self.best.is_some() || self.blames_claim && self.misleading.is_some()
    }

    /// Whether there is any point in asking the solver for another input.
    pub(super) fn wants_more(&self) -> bool {
        !self.is_satisfied() && self.overruns < MAX_OVERRUNS && !self.pair.is_out_of_time()
    }

    /// The least of `sizes` at which some variant is a witness.
    pub(super) fn sample(&mut self, sizes: std::ops::Range<u64>, variants: u64) -> Option<u64> {
        let mut work = 0;
        for size in sizes {
            let mut found = false;
            for variant in 0..variants {
                if work > SAMPLING_WORK || self.pair.is_out_of_time() {
                    return found.then_some(size);
                }
                found |= self.is_witness(size, variant, &mut work);
            }
            if found {
                return Some(size);
            }
        }
        None
    }

    /// Whether one sample is a witness. About as many iterations as it takes are added to `work`.
    pub(super) fn is_witness(&mut self, size: u64, variant: u64, work: &mut u64) -> bool {
        let vectors = size.saturating_sub(PARTIAL_VECTORS);
        // The last vector is full for some sizes, and not for others.
        let elements = size - vectors + vectors * self.lanes + vectors % self.lanes;
        let inputs = self.sampler.sample(elements, variant);
        let comparison = self.replay(inputs.clone(), SAMPLE_STEPS * self.lanes);
        let counts = comparison.trips().0.iter().map(|trips| trips.count.max(1));
        *work += counts.fold(1, u64::saturating_mul).min(SAMPLE_STEPS / 16) * self.lanes;
        if matches!(comparison, Comparison::OutOfSteps(_)) {
            *work += SAMPLING_WORK / MAX_UNFINISHED;
            self.unfinished.extend((self.unfinished.len() < 2).then_some(inputs));
        }
        matches!(&comparison, Comparison::Differs(it) if !is_misleading(it))
    }

    /// Runs both functions, and keeps the witness with the fewest iterations.
    pub(super) fn replay(&mut self, mut inputs: Inputs, steps: u64) -> Comparison {
        let budget = self.pair.solver.budget();
        let limits = Limits { steps, stop: &|| budget.is_spent() };
        // Only the solver asks for so long a run, and it is seldom wrong.
        let comparison = match steps > LONG_STEPS {
            true => self.runner.confirm_witness(&mut inputs, &limits),
            false => self.runner.find_witness(&mut inputs, &limits),
        };
        match &comparison {
            Comparison::Differs(found) => {
                let is_better =
                    |(_, best): &(_, Divergence)| self.trip_count(found) < self.trip_count(best);
                let kept = || Some((inputs, (**found).clone()));
                if !is_misleading(found) && self.best.as_ref().is_none_or(is_better) {
                    self.best = kept();
                } else if is_misleading(found) && self.misleading.as_ref().is_none_or(is_better) {
                    self.misleading = kept();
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

    pub(super) fn witness(&mut self, failure: &Failure) -> Option<Witness> {
        let (inputs, divergence) = self.best.take().or(self.misleading.take())?;
        let explanation = self.runner.explain(&inputs, &Limits::steps(LONG_STEPS));
        let doubt = self.runner.doubt_about_overlap(explanation.as_ref());
        if doubt.is_some() && !is_misleading(&divergence) {
            self.doubt = doubt;
            return None;
        }
        let blamed = explanation.as_ref().and_then(|it| it.trips.as_ref());
        let trip_count = blamed.map_or_else(|| self.trip_count(&divergence), |trips| trips.count);
        Some(Witness {
            inputs,
            trip_count,
            divergence,
            explanation,
            unproved_line: failure.unmet.line,
            unproved: self.keeps_obligation.then(|| failure.script()).flatten(),
        })
    }
}

pub(super) fn is_misleading(divergence: &Divergence) -> bool {
    matches!(divergence.difference, Difference::Misleading { .. })
}
