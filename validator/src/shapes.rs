//! What a thorough search knows of AFTER's guards, divisions and staging buffers.

use std::cell::Cell;

use pipeproof_ir::{Analysis, Block, Inst, Op, Prim, Site, Value, staged_accesses};
use rustc_hash::FxHashSet;

pub(crate) struct Shapes {
    /// Whether the pair is the straightened one.
    pub(crate) is_straightened: bool,
    /// Whether it is likely to need this search.
    pub(crate) looks_foreign: bool,
    /// The pure values whose computation has a choice or a division in it, which a path may settle.
    pub(crate) unsettled: FxHashSet<Value>,
    /// The phis that stand for cells of staging buffers.
    pub(crate) cells: FxHashSet<Value>,
    /// The addresses of the accesses to those buffers, each with its block.
    pub(crate) slots: Vec<(Block, Value)>,
    /// Whether the search has taken a step that a plain one could not.
    pub(crate) has_helped: Cell<bool>,
}

impl Shapes {
    /// For the pair that is `searched`, which is the `originals` or their straightened form.
    pub(crate) fn new(originals: [&Analysis; 2], searched: [&Analysis; 2]) -> Self {
        let ([before, after], original) = (searched, originals[1].function);
        let function = after.function;
        let blocks = || after.cfg.order().iter().map(|&block| &function.blocks[block]);
        let mut unsettled = FxHashSet::default();
        for inst in blocks().flat_map(|block| &block.insts).filter(|inst| inst.is_pure()) {
            let is_source = matches!(inst.op, Op::Prim(prim) if prim == Prim::Select || is_extreme(prim) || divides(prim));
            if is_source || inst.args.iter().any(|arg| unsettled.contains(arg)) {
                unsettled.insert(inst.results[0]);
            }
        }
        let is_new = |&value: &Value| !original.values.is_valid(value);
        let cells = blocks().flat_map(|block| &block.phis).map(|phi| phi.result).filter(is_new);
        let slot = |site: Site| (site.block, function.inst(site).args[0]);
        Self {
            is_straightened: !std::ptr::eq(original, function),
            looks_foreign: is_foreign(originals, searched),
            unsettled,
            cells: cells.collect(),
            slots: staged_accesses(before, after).into_keys().map(slot).collect(),
            has_helped: false.into(),
        }
    }
}

/// Whether AFTER has a kind of thing that BEFORE has none of, and that only a thorough search sees
/// through; or has overlapped a loop that is straight only once it is straightened.
fn is_foreign(originals: [&Analysis; 2], straightened: [&Analysis; 2]) -> bool {
    let kinds = |side: &Analysis| {
        let insts = || side.cfg.order().iter().flat_map(|&it| &side.function.blocks[it].insts);
        // A guard on a fixed address belongs to no iteration, so it is no stage's.
        let is_fixed = |inst: &Inst| side.function.constant(inst.args[0]).is_some();
        let has_guard = insts().any(|inst| inst.guard().is_some() && !is_fixed(inst));
        [has_guard, insts().any(|inst| matches!(inst.op, Op::Prim(prim) if divides(prim)))]
    };
    let rings = |side: &Analysis| side.loops.all().iter().filter(|it| it.is_straight).count();
    let [theirs, ours] = straightened.map(kinds);
    ours.into_iter().zip(theirs).any(|(ours, theirs)| ours && !theirs)
        || (rings(originals[0]) + 1..=rings(straightened[1])).contains(&rings(straightened[0]))
}

pub(crate) fn is_extreme(prim: Prim) -> bool {
    matches!(prim, Prim::UMin | Prim::UMax | Prim::SMin | Prim::SMax)
}

pub(crate) fn divides(prim: Prim) -> bool {
    matches!(prim, Prim::UDiv | Prim::SDiv | Prim::URem | Prim::SRem)
}
