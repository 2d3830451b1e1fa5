//! The volatile and atomic accesses of the IR that selection has left with no memory operand.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::described::operand_of;
use crate::body::{Atomicity, Inst};

impl Lowering<'_> {
    /// Whether the IR has more such accesses through some pointer than the memory operands do.
    pub(super) fn has_lost_ordering(&self) -> bool {
        *self.has_lost_ordering.get_or_init(|| {
            let Some(pointers) = self.ir.body.ordered_pointers() else { return true };
            let mut lacking = FxHashMap::<_, i64>::default();
            pointers.into_iter().for_each(|pointer| *lacking.entry(pointer).or_default() += 1);
            let operands = self.body.insts().flat_map(Inst::memory_operands);
            let ordered =
                operands.filter(|it| it.is_volatile || it.atomicity >= Atomicity::Unordered);
            for pointer in ordered.filter_map(|it| operand_of(it.pointee)) {
                lacking.entry(pointer.name()).and_modify(|count| *count -= 1);
            }
            lacking.values().any(|&count| count > 0)
        })
    }
}
