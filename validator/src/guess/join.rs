//! Cuts at which the two functions are in step: the joins and loop headers of unchanged code.
//! They keep the cost of a proof from growing with the number of paths.

use pipeproof_ir::{Block, Op, Prim};

use super::Guesser;
use super::bindings::{Binder, Bound, Index, Sample};
use super::pins::Classes;
use crate::check::{Invariant, Walk};

/// A cut in the wrong place forgets what later blocks need, so a doubtful one is not made until
/// this many paths have piled up.
const CROWD: usize = 24;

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
        let (mut anchors, mut visit) = (Vec::new(), 1);
        while walks[0].can_stop_at(visit) {
            let anchor = walks[0].window.visits.block(visit);
            let distance = self.likeness.block_distance(anchor, block);
            visit += 1;
            if before.cfg.is_reentered(anchor) != is_header
                || !is_wanted(anchor)
                || anchors.contains(&(distance, anchor))
            {
                continue;
            }
            anchors.push((distance, anchor));
            if distance == [false; 3]
                && let Some(invariant) = self.in_step_at(anchor, walks)
            {
                return Some(invariant);
            }
        }
        anchors.retain(|&(distance, _)| {
            distance == [false, false, true] || is_needed && distance != [false; 3]
        });
        anchors.sort_by_key(|&(distance, _)| distance);
        anchors.into_iter().find_map(|(_, anchor)| self.in_step_at(anchor, walks))
    }

    fn in_step_at(&self, anchor: Block, walks: &mut [Walk<'p>]) -> Option<Invariant> {
        let visits =
            walks.iter_mut().map(|walk| stop_at(walk, anchor)).collect::<Option<Vec<_>>>()?;
        let samples: Vec<_> =
            walks.iter().zip(visits).map(|(walk, at)| Sample::new(walk, at)).collect();
        let binder = Binder { guesser: self, index: &Index::new(&samples[0]), samples };
        // Where cells have become phis, the first pass runs the first iteration as it really is,
        // since a back edge is all that can tell one cell from another.
        let takes_phis = !self.pair.before.cfg.is_reentered(anchor) || !self.cells.is_empty();
        let classes = Classes::new(&binder, takes_phis);
        let Bound { bindings, unbound, .. } = binder.bind_all(&classes);
        (unbound == 0).then(|| Invariant { bindings, pins: classes.pins, ..Invariant::at(anchor) })
    }
}

/// The next visit to `anchor` at which AFTER has done just what BEFORE has, and BEFORE has taken
/// every branch that AFTER's path decides; or else the first.
fn stop_at(walk: &mut Walk, anchor: Block) -> Option<usize> {
    let in_step = |walk: &Walk, visit| {
        walk.window.visits.block(visit) == anchor
            && walk.done_from(visit).is_some_and(|done| done.is_empty())
    };
    let (mut visit, mut found) = (1, None);
    while walk.can_stop_at(visit) {
        let terms = walk.pair.terms();
        let mut edges = walk.window.visits.edges_of(visit - 1).into_iter();
        let was_branch = edges.any(|(_, condition)| terms.as_constant(condition).is_none());
        found = found.filter(|_| !was_branch).or(in_step(walk, visit).then_some(visit));
        // Only unrolling makes one visit hard to tell from the next.
        if found.is_some() && !walk.pair.may_be_unrolled() {
            break;
        }
        visit += 1;
    }
    found.or(in_step(walk, 0).then_some(0))
}
