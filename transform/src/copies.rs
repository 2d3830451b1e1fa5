//! The register copies that a loop's phis cost, found from its live ranges.
//!
//! A phi shares a register with its back-edge value, and so costs nothing, when the loop computes
//! that value no earlier than the phi's last use, and no other phi has taken the register.

use std::hash::Hash;

use cranelift_entity::EntityRef;
use pipeproof_ir::{Block, Cfg, Function};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::used_outside;
use crate::{Merge, Part, Plan, Read, Step};

/// Later than every instruction of the loop.
const END: usize = usize::MAX;

/// For each phi of the header of `ring`, a straight loop: whether each trip has to copy into it.
pub(crate) fn copied(function: &Function, cfg: &Cfg, ring: &[Block]) -> Vec<bool> {
    let (phis, latch) = (&function.blocks[ring[0]].phis, ring[ring.len() - 1]);
    let next = phis.iter().map(|phi| (phi.result, phi.input(latch).expect("it is well-formed")));
    let (mut ranges, mut defined) = (Ranges::new(next.collect()), FxHashMap::default());
    let mut position = 0;
    for (at, data) in ring.iter().map(|&block| &function.blocks[block]).enumerate() {
        let passed_on = data.phis.iter().filter(|_| at > 0).flat_map(|phi| &phi.inputs);
        passed_on.for_each(|&(_, input)| ranges.hold(input, END));
        for inst in &data.insts {
            position += 1;
            inst.args.iter().for_each(|&arg| ranges.hold(arg, position));
            defined.extend(inst.results.iter().map(|&result| (result, position)));
        }
        data.terminator.args().iter().for_each(|&arg| ranges.hold(arg, position + 1));
    }
    used_outside(function, cfg, ring).for_each(|value| ranges.hold(value, END));
    ranges.copied(|value| defined.get(&value).copied())
}

/// The merges that each trip of `kernel` would have to copy into, if `plan` were carried out.
pub(crate) fn planned_copies(plan: &Plan, kernel: Part) -> Vec<Merge> {
    let merges = || plan.merges.iter().filter(|(_, data)| data.part == kernel);
    let next = merges().map(|(merge, data)| {
        let back = data.inputs.iter().find(|&&(from, _)| from == kernel);
        (Read::Merge(merge), back.expect("a kernel is a loop").1)
    });
    let mut ranges = Ranges::new(next.collect());
    let position = |step: Step| (plan.steps[step].part == kernel).then(|| step.index() + 1);
    for (step, data) in &plan.steps {
        let until = position(step).unwrap_or(END);
        data.reads.iter().flatten().for_each(|&read| ranges.hold(read, until));
    }
    for (part, &condition) in plan.conditions.iter() {
        let until = if part == kernel { END - 1 } else { END };
        condition.into_iter().for_each(|read| ranges.hold(read, until));
    }
    let others = plan.merges.values().filter(|data| data.part != kernel);
    let merged = others.flat_map(|data| &data.inputs).map(|(_, read)| read);
    merged.chain(&plan.restarts).chain(&plan.live_outs).for_each(|&read| ranges.hold(read, END));
    let copied = ranges.copied(|read| match read {
        Read::Step(step, _) => position(step),
        _ => None,
    });
    merges().zip(copied).filter_map(|((merge, _), is_copied)| is_copied.then_some(merge)).collect()
}

/// The live ranges of a loop's phis. `V` names a value.
struct Ranges<V> {
    /// Each phi, with its back-edge value.
    phis: Vec<(V, V)>,
    /// The position from which each phi's register is free. Instructions count from 1.
    free: FxHashMap<V, usize>,
}

impl<V: Copy + Eq + Hash> Ranges<V> {
    fn new(phis: Vec<(V, V)>) -> Self {
        Self { free: phis.iter().map(|&(phi, _)| (phi, 0)).collect(), phis }
    }

    fn hold(&mut self, value: V, until: usize) {
        if let Some(free) = self.free.get_mut(&value) {
            *free = until.max(*free);
        }
    }

    /// `defined` gives the position of a value that the loop computes.
    fn copied(self, defined: impl Fn(V) -> Option<usize>) -> Vec<bool> {
        let Self { phis, mut free } = self;
        // A phi that feeds another is copied there as soon as that one is free, and not before.
        let next: FxHashMap<V, V> = phis.iter().copied().collect();
        for &(phi, mut source) in &phis {
            let until = free[&phi];
            while let Some(free) = free.get_mut(&source).filter(|free| **free < until) {
                (*free, source) = (until, next[&source]);
            }
        }
        let mut taken = FxHashSet::default();
        let mut shares = |phi: V, next: V| {
            next == phi || defined(next).is_some_and(|at| free[&phi] <= at) && taken.insert(next)
        };
        phis.iter().map(|&(phi, next)| !shares(phi, next)).collect()
    }
}
