//! Cuts at which the two functions are in step: the joins and loop headers of unchanged code.
//! They keep the cost of a proof from growing with the number of paths.

use pipeproof_checker::term::Term;
use pipeproof_checker::{Invariant, Visit};
use pipeproof_ir::{Block, Op, Prim, Site};
use rustc_hash::FxHashSet;

use super::bindings::{Binder, Bound};
use super::guesser::Guesser;
use super::sample::{Index, Sample};
use crate::search::Walk;

/// A cut in the wrong place forgets what later blocks need, so a doubtful one is not made until
/// this many paths have piled up.
pub(super) const CROWD: usize = 24;

/// How many iterations of BEFORE one trip of an unrolled outer loop may stand for.
const MAX_COPIES: usize = 64;

impl<'p> Guesser<'p> {
    /// An invariant with nothing in flight, for a loop's header. With `is_outer`, BEFORE's loop may not be a straight one.
    pub(super) fn at_header(&self, walks: &mut [Walk<'p>], is_outer: bool) -> Option<Invariant> {
        let is_wanted = |anchor| !is_outer || self.pair.before.ring(anchor).is_none();
        let returns = self.returns.get(&walks[0].block).filter(|returns| !returns.is_empty());
        let revised = returns
            .and_then(|returns| self.at_join(&mut [walks, &returns[..]].concat(), is_wanted));
        revised.or_else(|| self.at_join(walks, is_wanted))
    }

    /// An invariant with nothing in flight, for the block that `walks` have entered.
    pub(super) fn at_join(
        &self,
        walks: &mut [Walk<'p>],
        is_wanted: impl Fn(Block) -> bool,
    ) -> Option<Invariant> {
        let (before, after, block) = (self.pair.before, self.pair.after, walks[0].block);
        let is_header = after.cfg.is_reentered(block);
        let is_needed = is_header || walks.len() > CROWD;
        let data = &after.function.blocks[block];
        // Nothing tells one empty block from another, and the next block will serve as well.
        let is_empty = data.insts.iter().all(|inst| inst.op == Op::Prim(Prim::Copy));
        if is_empty && data.terminator.successors().len() == 1 && !is_header {
            return None;
        }
        let may_be_unrolled = self.pair.may_be_unrolled;
        let (mut anchors, mut seen, mut visit) = (Vec::new(), FxHashSet::default(), Visit(1));
        while walks[0].can_stop_at(visit) {
            let anchor = walks[0].window.visits.block(visit);
            visit = visit + 1;
            // A straight loop has no join. A block of an epilog may look like its body, and a cut
            // there would forget the iterations that are still to finish.
            let is_in_ring = before.loops.innermost(anchor).is_some_and(|found| found.is_straight);
            if before.cfg.is_reentered(anchor) != is_header
                || is_in_ring && !is_header && !may_be_unrolled
                || !is_wanted(anchor)
                || !seen.insert(anchor)
            {
                continue;
            }
            let distance = self.likeness.block_distance(anchor, block);
            // Unrolling folds constants, so that a block's copy may look like any other block.
            let is_copy = may_be_unrolled && self.likeness.are_namesakes(anchor, block);
            if distance == [false; 3] && (is_copy || !may_be_unrolled) {
                if let Some(invariant) = self.in_step_at(anchor, walks) {
                    return Some(invariant);
                }
            } else if is_needed || is_copy || distance[..2] == [false; 2] {
                let is_other_loop =
                    is_header && self.likeness.loops_differ(self.pair, anchor, block);
                anchors.push(((is_other_loop, !is_copy, distance), anchor));
            }
        }
        anchors.sort_by_key(|&(rank, _)| rank);
        anchors.into_iter().find_map(|(_, anchor)| self.in_step_at(anchor, walks))
    }

    fn in_step_at(&self, anchor: Block, walks: &mut [Walk<'p>]) -> Option<Invariant> {
        let mut visits =
            walks.iter_mut().map(|walk| stop_at(walk, anchor)).collect::<Option<Vec<_>>>()?;
        let found = self.bind(anchor, walks.iter().zip(visits.iter().copied()));
        if found.is_some()
            || !self.pair.may_be_unrolled
            || !self.pair.before.cfg.is_reentered(anchor)
        {
            return found;
        }
        // Copies of a body that only read the same cells again do not show how far BEFORE has got.
        let (first, others) = walks.split_first_mut()?;
        for (position, walk) in (1..).zip(others) {
            let mut stops = [visits[position]].into_iter().chain(all_stops(walk, anchor));
            let fits = |&visit: &Visit| {
                self.bind(anchor, [(&*first, visits[0]), (&*walk, visit)].into_iter()).is_some()
            };
            visits[position] = stops.find(fits)?;
        }
        self.bind(anchor, walks.iter().zip(visits))
    }

    /// An invariant that holds of each walk at its visit, if every live value has a meaning there.
    fn bind<'w>(
        &self,
        anchor: Block,
        stops: impl Iterator<Item = (&'w Walk<'p>, Visit)>,
    ) -> Option<Invariant>
    where
        'p: 'w,
    {
        let samples: Vec<_> = stops.map(|(walk, at)| Sample::new(walk, at)).collect();
        let binder = Binder { guesser: self, index: &Index::new(&samples[0]), samples };
        // Where cells have become phis, the first pass runs the first iteration as it really is,
        // since a back edge is all that can tell one cell from another.
        let before = self.pair.before;
        let changes_a_cell = |site: &Site| {
            before.loops.contains(anchor, site.block)
                && matches!(before.function.inst(*site).op, Op::Store(_))
        };
        let takes_phis =
            !before.cfg.is_reentered(anchor) || self.pair.hidden.keys().any(changes_a_cell);
        let classes = binder.classes(takes_phis);
        let Bound { bindings, unbound, .. } = binder.bind_all(&classes);
        (unbound == 0).then(|| Invariant { bindings, pins: classes.pins, ..Invariant::at(anchor) })
    }
}

/// The visits to `anchor` by which BEFORE has done just what AFTER has.
fn all_stops(walk: &mut Walk, anchor: Block) -> Vec<Visit> {
    let (mut visit, mut stops) = (Visit(1), Vec::new());
    while stops.len() < MAX_COPIES && walk.can_stop_at(visit) {
        stops.extend(walk.is_in_step(visit, anchor, &[]).then_some(visit));
        visit = visit + 1;
    }
    stops
}

/// A visit to `anchor` that is in step. In an unrolled loop there are many, and the likeliest is
/// the first by which BEFORE has made AFTER's loads and choices.
fn stop_at(walk: &mut Walk, anchor: Block) -> Option<Visit> {
    let in_step = |walk: &Walk, visit| walk.is_in_step(visit, anchor, &[]);
    let wanted = if walk.pair.may_be_unrolled { walk.choices } else { 0 };
    let (mut visit, mut choices, mut first) = (Visit(1), 0, None);
    while walk.can_stop_at(visit) {
        let is_open =
            |(_, condition): &(Block, Term)| walk.pair.terms().as_constant(*condition).is_none();
        choices += usize::from(
            choices < wanted && walk.window.visits.edges_of(Visit(visit.0 - 1)).iter().any(is_open),
        );
        if in_step(walk, visit) {
            if choices == wanted && (visit > walk.frontier || !walk.pair.may_be_unrolled) {
                return Some(visit);
            }
            first = first.or(Some(visit));
        }
        visit = visit + 1;
    }
    first.or(in_step(walk, Visit(0)).then_some(Visit(0)))
}
