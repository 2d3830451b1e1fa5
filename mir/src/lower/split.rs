//! The accesses that a pass has made of a piece of one of the IR's.
//!
//! AArch64's split of a store gives both halves the offset of the first. So an offset is believed
//! only where the pieces, by their own offsets, make up the whole.

use rustc_hash::{FxHashMap, FxHashSet};

use super::described::{Descriptions, operand_of};
use crate::body::{MemoryOperand, Pointee};

/// A pointer, and whether the accesses through it that are meant are its stores.
pub(super) type Through<'e> = (Pointee<'e>, bool);

impl<'e> Descriptions<'e> {
    /// The size of the IR's access, if `operand` may be of any piece of that.
    pub(super) fn whole_of(&self, operand: &MemoryOperand<'e>) -> Option<u64> {
        let bytes = operand.size.filter(|it| !it.is_scalable)?.bytes(self.pointer_bits());
        let through = (operand.pointee, operand.stores);
        let whole = self.widest(through).filter(|&whole| whole > bytes)?;
        (!self.tiled.get_or_init(|| self.find_tiled()).contains(&through)).then_some(whole)
    }

    /// The most bytes that such an access of the IR may have.
    fn widest(&self, (pointee, stores): Through<'e>) -> Option<u64> {
        let name = operand_of(pointee)?.name();
        let unread = self.ir.obstacle.as_ref().map(|_| u64::MAX);
        let own =
            self.ir.accesses().get(&name).into_iter().flatten().filter(|it| it.stores == stores);
        // A call of no known length stays a call.
        own.filter_map(|it| it.bytes.or((!it.is_call).then_some(u64::MAX))).max().or(unread)
    }

    /// Those whose pieces lie end to end over the whole, in each block that has any.
    fn find_tiled(&self) -> FxHashSet<Through<'e>> {
        let mut pieces = FxHashMap::<_, Vec<_>>::default();
        for (position, block) in self.lowering.body.blocks.iter().enumerate() {
            for operand in block.insts.iter().flat_map(|inst| inst.memory_operands()) {
                let size = operand.size.filter(|it| !it.is_scalable);
                let piece = (operand.offset, size.map(|it| it.bytes(self.pointer_bits())));
                pieces
                    .entry((position, (operand.pointee, operand.stores)))
                    .or_default()
                    .push(piece);
            }
        }
        let mut is_tiled = FxHashMap::default();
        for ((_, through), mut pieces) in pieces {
            pieces.sort_unstable();
            let follow = |end: u64, (offset, bytes): (i64, Option<u64>)| {
                end.checked_add(bytes?).filter(|_| u64::try_from(offset) == Ok(end))
            };
            let end = pieces.into_iter().try_fold(0, follow);
            *is_tiled.entry(through).or_insert(true) &=
                end.is_some() && end == self.widest(through);
        }
        is_tiled.into_iter().filter_map(|(through, is_tiled)| is_tiled.then_some(through)).collect()
    }
}
