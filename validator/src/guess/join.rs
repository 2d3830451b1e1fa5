//! Cuts at which the two functions are in step: the joins and loop headers of unchanged code.
//! They keep the cost of a proof from growing with the number of paths.

use pipeproof_ir::{Block, Op, Prim};

use super::Guesser;
use super::bindings::{Binder, Index, Sample};
use crate::check::{Invariant, Walk};

/// A cut in the wrong place forgets what later blocks need, so a doubtful one is not made until
/// this many paths have piled up.
const CROWD: usize = 24;

impl<'p> Guesser<'p> {
    /// An invariant with nothing in flight, for the block that `walks` have entered.
    pub(super) fn at_join(&self, walks: &mut [Walk<'p>]) -> Option<Invariant> {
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
            if before.cfg.is_reentered(anchor) != is_header || anchors.contains(&(distance, anchor))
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
        let bound = Binder { guesser: self, index: &Index::new(&samples[0]), samples }.bind_all();
        (bound.unbound == 0)
            .then(|| Invariant { bindings: bound.bindings, ..Invariant::at(anchor) })
    }
}

/// The next visit to `anchor` at which AFTER has done just what BEFORE has, or else the first.
fn stop_at(walk: &mut Walk, anchor: Block) -> Option<usize> {
    let in_step = |walk: &Walk, visit| {
        walk.window.visits.block(visit) == anchor
            && walk.done_from(visit).is_some_and(|done| done.is_empty())
    };
    let mut visit = 1;
    while walk.can_stop_at(visit) {
        if in_step(walk, visit) {
            return Some(visit);
        }
        visit += 1;
    }
    in_step(walk, 0).then_some(0)
}
