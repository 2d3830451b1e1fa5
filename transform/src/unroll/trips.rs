//! Finds a constant trip count by running the loop's constants.

use pipeproof_ir::{Block, Cfg, Function, Loop, Loops};

use super::known::Knowns;

/// The most trips that are counted.
pub(super) const MAX_COUNTED: u32 = 1024;

/// How many iterations a loop has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trips {
    /// This many, or fewer if it has another exit that depends on data.
    Constant {
        /// The iterations that run to their end.
        count: u32,
        /// The visits to its header: one more, unless it is tested at its end.
        visits: u32,
    },
    /// More than are counted.
    Many,
    /// It depends on an input.
    Unknown,
}

impl Trips {
    /// The count, if it is known.
    pub fn constant(self) -> Option<u32> {
        match self {
            Self::Constant { count, .. } => Some(count),
            Self::Many | Self::Unknown => None,
        }
    }
}

/// The blocks of `ring` that are in none of its inner loops, in reverse postorder.
pub(super) fn own_blocks(loops: &Loops, ring: &Loop) -> impl Iterator<Item = Block> {
    let is_own = |&block: &Block| loops.innermost(block).is_some_and(|it| it.header == ring.header);
    ring.blocks.iter().copied().filter(is_own)
}

/// `knowns` holds what is constant throughout the function.
pub(super) fn count(
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    ring: &Loop,
    mut knowns: Knowns,
) -> Trips {
    let is_inside = |block: &Block| loops.contains(ring.header, *block);
    let (latches, entries): (Vec<Block>, Vec<Block>) =
        cfg.predecessors(ring.header).iter().copied().partition(is_inside);
    let own: Vec<Block> = own_blocks(loops, ring).collect();
    let is_always_tested = |&block: &Block| {
        !function.blocks[block].terminator.successors().iter().all(is_inside)
            && latches.iter().all(|&latch| cfg.dominates(block, latch))
    };
    let tests: Vec<Block> = own.iter().copied().filter(is_always_tested).collect();

    for visits in 1..=MAX_COUNTED + 1 {
        knowns.enter(function, ring.header, if visits == 1 { &entries } else { &latches });
        for &block in &own {
            if !cfg.is_reentered(block) {
                knowns.enter(function, block, cfg.predecessors(block));
            }
            function.blocks[block].insts.iter().for_each(|inst| knowns.learn(function, inst));
        }
        let target = |&test: &Block| {
            Some((test, knowns.target(function, &function.blocks[test].terminator)?))
        };
        let decided: Vec<(Block, Block)> = tests.iter().filter_map(target).collect();
        if let Some((test, _)) = decided.iter().find(|(_, target)| !is_inside(target)) {
            let count = visits - u32::from(!latches.contains(test));
            return if count > MAX_COUNTED {
                Trips::Many
            } else {
                Trips::Constant { count, visits }
            };
        } else if decided.is_empty() {
            return Trips::Unknown;
        }
    }
    Trips::Many
}
