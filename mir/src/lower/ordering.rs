//! Volatile and atomic accesses: those that are lowered in pieces, and those that selection has left
//! with no memory operand.

use rustc_hash::FxHashMap;

use super::described::operand_of;
use super::{Lowering, Step};
use crate::Target;
use crate::body::Inst;

impl Lowering<'_> {
    /// Whether several instructions could match the pieces of what has to be a single access.
    pub(super) fn may_be_torn(&self, inst: &Inst, step: &Step) -> bool {
        // No instruction of Hexagon has the width of the pieces of its vectors.
        let is_vector = |pieces| pieces > 2 && self.spec.target == Target::Hexagon;
        matches!(step.accesses(), pieces @ 2.. if !is_vector(pieces))
            && (inst.memory_operands().any(|it| it.is_indivisible())
                || self.may_hide_ordering(inst))
    }

    /// Whether `inst` may be such an access, with no memory operand to say so.
    pub(super) fn may_hide_ordering(&self, inst: &Inst) -> bool {
        inst.memory.is_empty() && self.has_lost_ordering()
    }

    /// Whether the IR has more such loads, or stores, through some pointer than the memory operands do.
    fn has_lost_ordering(&self) -> bool {
        *self.has_lost_ordering.get_or_init(|| {
            let Some(accesses) = self.ir.body.ordered_accesses() else { return true };
            let mut lacking = FxHashMap::<_, i64>::default();
            accesses.into_iter().for_each(|access| *lacking.entry(access).or_default() += 1);
            let operands = self.body.insts().flat_map(Inst::memory_operands);
            // An access that has been split counts once, by its first piece.
            for operand in operands.filter(|it| it.is_indivisible() && it.offset == 0) {
                let access = operand_of(operand.pointee).map(|it| (it.name(), operand.stores));
                access.and_then(|it| lacking.get_mut(&it)).into_iter().for_each(|it| *it -= 1);
            }
            lacking.values().any(|&count| count > 0)
        })
    }
}
