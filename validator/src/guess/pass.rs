//! One pass over AFTER, which places the cuts.

use std::collections::BTreeMap;

use pipeproof_checker::{Invariant, Meaning, Rule, Visit};
use pipeproof_ir::Block;
use rustc_hash::FxHashMap;
use tracing::debug;

use super::guesser::Guesser;
use super::hope::Trip;
use super::join::CROWD;
use super::rounds::cycle;
use crate::limit::{Limit, MAX_BLOCKS_FROM_A_CUT, MAX_LAPS};
use crate::log::describe_invariant;
use crate::search::{Attempt, Cuts, Laps, Trodden, Walk};

/// How often the guess at one outer header is revised. Each time may free one more cell.
const MAX_RETURNS: usize = 2;

/// A guess, which only the checker can vouch for.
#[derive(Default)]
pub(crate) struct Guess {
    pub(crate) cuts: Cuts,
    /// For each of AFTER's loops that runs one of BEFORE's straight loops, how many visits BEFORE
    /// makes in one trip around it.
    pub(crate) periods: BTreeMap<Block, usize>,
    pub(crate) laps: Laps,
    /// For the same loops, the latest visit that such a trip works on.
    pub(crate) reaches: BTreeMap<Block, Visit>,
}

/// The walks that have entered each block, by its position in reverse postorder.
type Waiting<'p> = BTreeMap<Option<u32>, Vec<Walk<'p>>>;

impl<'p> Guesser<'p> {
    /// Goes over AFTER until a pass learns nothing from the back edges of its outer loops.
    pub(crate) fn guess(&mut self) -> Attempt<'p, (Guess, Trodden<'p>)> {
        let learnt = |this: &Self| this.returns.values().map(Vec::len).sum::<usize>();
        loop {
            let (earlier, outcome) = (learnt(self), self.pass());
            if learnt(self) == earlier {
                return outcome;
            }
            debug!("a guess failed on the way back to an outer header, so the pass starts again");
            self.twins.clear();
            self.failures.clear();
        }
    }

    fn pass(&mut self) -> Attempt<'p, (Guess, Trodden<'p>)> {
        let cfg = &self.pair.after.cfg;
        let (mut guess, mut trodden) = (Guess::default(), Trodden::default());
        let start = trodden.start(Walk::at_entry(self.pair));
        let mut waiting = Waiting::from([(Some(0), vec![start])]);
        let mut passes = FxHashMap::<Block, usize>::default();
        let mut allowance = MAX_BLOCKS_FROM_A_CUT + cfg.order().len();
        while let Some((_, mut walks)) = waiting.pop_first() {
            let block = walks[0].block;
            let passes = passes.entry(block).or_default();
            *passes += 1;
            if *passes == 1
                && let Some((invariant, Trip { period, exits })) =
                    self.hope(&mut walks, &mut trodden)
            {
                self.has_hoped = true;
                guess.periods.insert(block, period);
                guess.reaches.insert(block, Visit(invariant.known));
                walks.into_iter().for_each(|walk| trodden.arrive(walk));
                self.keep_cut(block, invariant, &mut guess);
                self.sort_out(exits, &guess, &mut waiting, &mut trodden);
                continue;
            }
            let draining = if *passes == 1 { self.take_draining(&mut walks) } else { Vec::new() };
            if *passes == 1
                && let Some(invariant) = self.place_cut(&mut walks, &mut guess)
            {
                walks.drain(..).for_each(|walk| trodden.arrive(walk));
                walks.push(trodden.start(Walk::at_cut(self.pair, block, &invariant)?));
                self.keep_cut(block, invariant, &mut guess);
            }
            for walk in walks.into_iter().chain(draining) {
                if *passes > MAX_LAPS {
                    self.pair.solver.note(Limit::Laps);
                    return Err(walk.fail_here(Rule::Binding));
                } else if allowance == 0 {
                    self.pair.solver.note(Limit::Blocks);
                    return Err(walk.fail_here(Rule::Finite));
                }
                allowance -= 1;
                let entered = trodden.advance(walk)?;
                self.sort_out(entered, &guess, &mut waiting, &mut trodden);
            }
        }
        Ok((guess, trodden))
    }

    /// Ends each of these paths that has entered a cut, and has the others wait at their blocks.
    fn sort_out(
        &mut self,
        entered: Vec<Walk<'p>>,
        guess: &Guess,
        waiting: &mut Waiting<'p>,
        trodden: &mut Trodden<'p>,
    ) {
        let cfg = &self.pair.after.cfg;
        for mut next in entered {
            match guess.cuts.get(&next.block) {
                None => waiting.entry(cfg.position(next.block)).or_default().push(next),
                Some(it) if guess.periods.contains_key(&next.block) => {
                    if next.is_between_stops(&guess.laps)
                        || self.pair.is_thorough() && next.is_draining(it.anchor)
                    {
                        next.pass();
                        waiting.entry(cfg.position(next.block)).or_default().push(next);
                    } else {
                        trodden.arrive(next);
                    }
                }
                Some(invariant) => {
                    self.come_back(next.clone(), invariant);
                    trodden.arrive(next);
                }
            }
        }
    }

    /// Takes out the ways into an innermost loop on which BEFORE's has too few iterations to fill a
    /// kernel, if there are others. They go through it with no invariant.
    fn take_draining(&self, walks: &mut Vec<Walk<'p>>) -> Vec<Walk<'p>> {
        let is_kernel = self.pair.is_thorough() && cycle(self.pair.after, walks[0].block).is_some();
        if !is_kernel || !walks.iter_mut().any(Walk::is_steady) {
            return Vec::new();
        }
        walks.extract_if(.., |walk| !walk.is_steady()).collect()
    }

    /// Keeps a way back to a header for the next pass, if the header's invariant fails on it.
    fn come_back(&mut self, mut walk: Walk<'p>, invariant: &Invariant) {
        let returns = self.returns.entry(walk.block).or_default();
        if returns.len() < MAX_RETURNS + 2 * self.cells.len() && walk.arrive(invariant).is_err() {
            returns.push(walk);
        }
    }

    /// An invariant for the block that `walks` have all just entered, if it is to be a cut.
    fn place_cut(&mut self, walks: &mut Vec<Walk<'p>>, guess: &mut Guess) -> Option<Invariant> {
        let (logic, block) = (&self.pair.logic, walks[0].block);
        if !self.pair.after.cfg.is_reentered(block) {
            // A cut would forget which ways in leave a value undefined, and those may never use it.
            if self.pair.pins_defined.get() && self.disagree_on_undefined(walks) {
                walks.retain(|walk| !self.pair.shows_impossible(&walk.window.facts));
                if walks.len() <= CROWD && self.disagree_on_undefined(walks) {
                    return None;
                }
            }
            return if walks.len() > 1 { self.at_join(walks, |_| true) } else { None };
        }
        let failures = self.failures.len();
        walks.retain(|walk| !logic.shows_impossible(&walk.window.facts));
        if walks.is_empty() {
            return None;
        }
        // A loop that was around an unrolled one can pass for a kernel of that, until its first trip.
        let kernel = self.at_kernel(walks);
        if kernel.as_ref().is_none_or(|kernel| !kernel.is_confirmed && self.pair.may_be_unrolled)
            && let Some(invariant) = self.at_header(walks, kernel.is_some())
        {
            if self.pair.before.ring(invariant.anchor).is_none() {
                self.failures.truncate(failures);
            }
            return Some(invariant);
        }
        let kernel = kernel?;
        guess.periods.insert(block, kernel.period / kernel.laps);
        guess.laps.insert(block, kernel.laps);
        guess.reaches.insert(block, kernel.reach);
        Some(kernel.invariant)
    }

    /// Whether some live value has undefined bits on only some of the ways into a block.
    fn disagree_on_undefined(&self, walks: &[Walk<'p>]) -> bool {
        let live = walks.first().map_or(&[][..], |walk| self.after_liveness.at(walk.block));
        live.iter().any(|&value| {
            let is_indefinite = |walk: &Walk| self.pair.terms().is_indefinite(walk.value(value));
            walks.iter().any(is_indefinite) && !walks.iter().all(is_indefinite)
        })
    }

    fn keep_cut(&mut self, block: Block, invariant: Invariant, guess: &mut Guess) {
        debug!("cut at {}", describe_invariant(self.pair, block, &invariant));
        for &(ours, meaning) in &invariant.bindings {
            if let Meaning::Before { value, visit: Visit(0) } = meaning {
                self.twins.insert(ours, value);
            }
        }
        guess.cuts.insert(block, invariant);
    }
}
