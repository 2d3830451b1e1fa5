//! The paths that a guess has followed. If it was right at once, they are the certificate's too.

use std::collections::BTreeMap;

use pipeproof_checker::{Invariant, Paths, Visit};
use pipeproof_ir::Block;
use rustc_hash::FxHashMap;

use super::failure::Attempt;
use super::trail::{Claims, Trail, advance};
use super::walk::Walk;

/// For each cut, the trail from it, and the walks on that which have just entered a cut.
#[derive(Default)]
pub(crate) struct Trodden<'p>(FxHashMap<Block, (Trail, Vec<Walk<'p>>)>);

impl<'p> Trodden<'p> {
    /// Keeps the paths from the cut that `walk` is at, unless the solver would be asked about them
    /// for the sake of a guess that may yet change.
    pub(crate) fn start(&mut self, mut walk: Walk<'p>) -> Walk<'p> {
        if !walk.pair.uses_solver() && !walk.pair.is_thorough() {
            self.0.insert(walk.source, (Trail::new(&mut walk, Claims::Hoped), Vec::new()));
        }
        walk
    }

    /// Runs one block of AFTER, and gives a walk for each way on from it.
    pub(crate) fn advance(&mut self, walk: Walk<'p>) -> Attempt<'p, Vec<Walk<'p>>> {
        match self.0.get_mut(&walk.source) {
            Some((trail, _)) => trail.advance(walk),
            None => advance(walk),
        }
    }

    /// Notes that `walk` has entered a cut.
    pub(crate) fn arrive(&mut self, walk: Walk<'p>) {
        if let Some((_, arrivals)) = self.0.get_mut(&walk.source) {
            arrivals.push(walk);
        }
    }

    /// Ends the path of `walk` at the cut that it has entered, if `invariant` holds at some shift.
    pub(crate) fn close(&mut self, walk: &mut Walk<'p>, invariant: &Invariant) -> Option<Visit> {
        let shift = walk.arrive(invariant).ok()?;
        self.0.get_mut(&walk.source)?.0.end(walk);
        Some(shift)
    }

    /// The paths from `source`, if each was followed to its end, and the invariant holds there.
    pub(super) fn take_paths(
        &mut self,
        source: Block,
        cuts: &BTreeMap<Block, Invariant>,
    ) -> Option<Paths> {
        let (mut trail, arrivals) =
            self.0.remove(&source).filter(|it| it.0.claims != Claims::None)?;
        for mut walk in arrivals {
            walk.arrive(&cuts[&walk.block]).ok()?;
            trail.end(&mut walk);
        }
        trail.is_whole().then(|| trail.into_paths())
    }
}
