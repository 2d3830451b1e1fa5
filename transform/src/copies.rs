//! The register copies that a loop's phis cost, found from its live ranges.
//!
//! A phi shares a register with its back-edge value, and so costs nothing, when the loop computes
//! that value no earlier than the phi's last use, and no other phi has taken the register.

use pipeproof_ir::{Block, Cfg, Function, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::used_outside;

/// Later than every instruction of the loop.
const END: usize = usize::MAX;

/// For each phi of the header of `ring`, a straight loop: whether each trip has to copy into it.
pub(crate) fn copied(function: &Function, cfg: &Cfg, ring: &[Block]) -> Vec<bool> {
    let (phis, latch) = (&function.blocks[ring[0]].phis, ring[ring.len() - 1]);
    // The position from which each phi's register is free. Instructions count from 1.
    let mut free: FxHashMap<Value, usize> = phis.iter().map(|phi| (phi.result, 0)).collect();
    let mut defined = FxHashMap::default();
    let mut hold = |value: Value, until: usize| {
        free.entry(value).and_modify(|free| *free = until.max(*free));
    };
    let mut position = 0;
    for (at, data) in ring.iter().map(|&block| &function.blocks[block]).enumerate() {
        let passed_on = data.phis.iter().filter(|_| at > 0).flat_map(|phi| &phi.inputs);
        passed_on.for_each(|&(_, input)| hold(input, END));
        for inst in &data.insts {
            position += 1;
            inst.args.iter().for_each(|&arg| hold(arg, position));
            defined.extend(inst.results.iter().map(|&result| (result, position)));
        }
        data.terminator.args().iter().for_each(|&arg| hold(arg, position + 1));
    }
    used_outside(function, cfg, ring).for_each(|value| hold(value, END));

    // A phi that feeds another is copied there as soon as that one is free, and not before.
    let next: FxHashMap<Value, Value> =
        phis.iter().filter_map(|phi| Some((phi.result, phi.input(latch)?))).collect();
    for phi in phis {
        let (until, mut source) = (free[&phi.result], next[&phi.result]);
        while let Some(free) = free.get_mut(&source).filter(|free| **free < until) {
            (*free, source) = (until, next[&source]);
        }
    }
    let mut taken = FxHashSet::default();
    let mut shares = |phi: Value, next: Value| {
        next == phi || defined.get(&next).is_some_and(|&at| free[&phi] <= at) && taken.insert(next)
    };
    phis.iter().map(|phi| !shares(phi.result, next[&phi.result])).collect()
}
