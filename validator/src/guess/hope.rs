//! A cheap guess at a kernel's invariant, from the ways into its header alone.
//!
//! With so few samples, values may agree by chance. But a trip from the cut has to be walked for
//! the certificate anyway, and that shows whether the guess holds, and what the period is.

use pipeproof_checker::{Invariant, Position, Visit};
use pipeproof_ir::{Analysis, Block, Loop};
use tracing::debug;

use super::bindings::{Binder, Bound};
use super::guesser::Guesser;
use super::kernel::certain_visits;
use super::sample::{Index, Sample};
use crate::log::describe_invariant;
use crate::search::{Trodden, Walk};

/// One trip from a cut, which has led back to its invariant.
pub(super) struct Trip<'p> {
    /// How many visits BEFORE makes in it.
    pub(super) period: usize,
    /// The other paths from the cut, each of which has just left the loop.
    pub(super) exits: Vec<Walk<'p>>,
}

impl<'p> Guesser<'p> {
    /// An invariant for the block that `walks` have entered, if that heads a straight loop and a
    /// trip around it keeps the first guess.
    pub(super) fn hope(
        &self,
        walks: &mut [Walk<'p>],
        trodden: &mut Trodden<'p>,
    ) -> Option<(Invariant, Trip<'p>)> {
        let ring = self.pair.after.ring(walks[0].block).filter(|_| self.is_hopeful)?;
        if walks.iter().any(|walk| self.pair.shows_impossible(&walk.window.facts)) {
            return None;
        }
        let (mut invariant, needed) = self.entries(walks).into_iter().find_map(|entry| {
            let needed = self.needed_visits(ring, &walks[0], entry);
            Some((self.first_guess(walks, entry, needed.unwrap_or(0))?, needed))
        })?;
        // A guard may ask for more iterations than the kernel needs, or its exit test vouches for.
        let (certain, theirs) = (invariant.known, self.pair.before.ring(invariant.anchor)?);
        let needed = needed.filter(|&it| it < certain);
        let one_less = certain.checked_sub(theirs.blocks.len()).filter(|&it| Some(it) != needed);
        for known in [needed, Some(certain), one_less].into_iter().flatten() {
            invariant.known = known;
            if let Some(trip) = self.trip(ring, &invariant, known < certain, trodden) {
                return Some((invariant, trip));
            }
            debug!("no trip keeps {}", describe_invariant(self.pair, ring.header, &invariant));
        }
        None
    }

    /// The visits past `entry` that the prolog and one trip work on, to judge by their accesses.
    fn needed_visits(&self, ring: &Loop, walk: &Walk, entry: Visit) -> Option<usize> {
        let (before, after) = (self.pair.before, self.pair.after);
        let theirs = before.ring(walk.window.visits.block(entry))?;
        let started = (walk.frontier + 1).since(entry).div_ceil(theirs.blocks.len());
        let unroll = events(after, ring).checked_div(events(before, theirs))?;
        Some((started + unroll).checked_sub(1)? * theirs.blocks.len())
    }

    /// An invariant that holds on each way in, with the anchor of the first at `entry`. It has all
    /// the known visits that it can, or `enough` if the trip count is a constant.
    fn first_guess(
        &self,
        walks: &mut [Walk<'p>],
        entry: Visit,
        enough: usize,
    ) -> Option<Invariant> {
        let (leader, others) = walks.split_first_mut()?;
        let (anchor, done) = (leader.window.visits.block(entry), leader.done_from(entry)?);
        let mut known = certain_visits(leader, entry, enough);
        let first = Sample::new(leader, entry);
        let (index, mut samples) = (Index::new(&first), vec![first]);
        for walk in others {
            let visit = self.find_anchor(walk, &samples[0], &index, &done)?;
            walk.window.reaches(visit + known);
            known = known.min(walk.window.visits.stay(visit));
            samples.push(Sample::new(walk, visit));
        }
        let binder = Binder { guesser: self, index: &index, samples };
        // Every phi is at its start here, which says nothing of the later trips.
        let classes = binder.classes(false);
        let Bound { bindings, unbound, .. } = binder.bind_all(&classes);
        let invariant =
            Invariant { known, done, bindings, pins: classes.pins, ..Invariant::at(anchor) };
        (unbound == 0).then_some(invariant)
    }

    /// The earliest visit at which `walk` is like the `first` sample, with the same events `done`.
    fn find_anchor(
        &self,
        walk: &mut Walk<'p>,
        first: &Sample<'_, 'p>,
        index: &Index,
        done: &[Position],
    ) -> Option<Visit> {
        let mut visit = Visit(0);
        while walk.can_stop_at(visit) {
            if walk.is_in_step(visit, first.anchor(), done) {
                let samples = vec![Sample::new(first.walk, first.visit), Sample::new(walk, visit)];
                let binder = Binder { guesser: self, index, samples };
                if self.live_phis(walk.block).all(|phi| binder.has_meaning(phi)) {
                    return Some(visit);
                }
            }
            visit = visit + 1;
        }
        None
    }

    /// Walks once around `ring` from its cut, if that leads back to `invariant`. The known visits are
    /// reported as stages, so an invariant that `may_be_short` of them also fails if the trip has more.
    fn trip(
        &self,
        ring: &Loop,
        invariant: &Invariant,
        may_be_short: bool,
        trodden: &mut Trodden<'p>,
    ) -> Option<Trip<'p>> {
        let start = Walk::at_cut(self.pair, ring.header, invariant).ok()?;
        let (mut pending, mut exits, mut period) = (vec![trodden.start(start)], Vec::new(), None);
        while let Some(walk) = pending.pop() {
            for mut next in trodden.advance(walk).ok()? {
                if next.block == ring.header {
                    let shift = trodden.close(&mut next, invariant)?;
                    if may_be_short
                        && next.window.reaches(shift + invariant.known + 1)
                        && next.window.visits.stay(shift) > invariant.known
                    {
                        return None;
                    }
                    period = Some(shift.0);
                } else if self.pair.after.loops.contains(ring.header, next.block) {
                    pending.push(next);
                } else {
                    exits.push(next);
                }
            }
        }
        Some(Trip { period: period?, exits })
    }
}

/// How many loads, stores and calls one trip around `ring` has.
fn events(side: &Analysis, ring: &Loop) -> usize {
    let insts = |&block: &Block| &side.function.blocks[block].insts;
    ring.blocks.iter().flat_map(insts).filter(|inst| !inst.is_pure()).count()
}
