//! The accesses that a pass has made of a piece of one of the IR's.
//!
//! Some passes that split an access give both halves the offset of the first, and what they split
//! may itself have been merged. So an offset is believed only where nothing suggests that.

use rustc_hash::FxHashMap;

use super::described::{Descriptions, operand_of};
use crate::body::{MemoryOperand, Pointee};
use crate::llvm::Access;

/// As a size, any number of bytes.
const UNBOUNDED: u64 = u64::MAX;

/// A pointer, and whether the accesses through it that are meant are its stores.
pub(super) type Through<'e> = (Pointee<'e>, bool);

/// How the machine's accesses through a pointer lie in the worst of the blocks, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pieces {
    /// End to end, over the whole of the IR's access.
    Tiled,
    Scattered,
    /// More of them have one offset than their block of the IR has accesses.
    Repeated,
}

impl<'e> Descriptions<'e> {
    /// The size of the IR's access, if `operand` may be of any piece of that.
    pub(super) fn whole_of(&self, operand: &MemoryOperand<'e>) -> Option<u64> {
        let bytes = operand.size.filter(|it| !it.is_scalable)?.bytes(self.pointer_bits());
        let through = (operand.pointee, operand.stores);
        match self.pieces.get_or_init(|| self.find_pieces()).get(&through)? {
            Pieces::Tiled => None,
            Pieces::Scattered => self.widest(through).filter(|&whole| whole > bytes),
            Pieces::Repeated => Some(UNBOUNDED),
        }
    }

    /// The IR's loads, or its stores, through a pointer.
    pub(super) fn in_ir(
        &self,
        (pointee, stores): Through<'e>,
    ) -> impl Iterator<Item = &'e Access<'e>> + use<'e> {
        let all = operand_of(pointee).and_then(|it| self.ir.accesses().get(&it.name()));
        all.into_iter().flatten().filter(move |it| it.stores == stores)
    }

    /// The most bytes that such an access of the IR may have.
    fn widest(&self, through: Through<'e>) -> Option<u64> {
        // A `memcpy` of no known length stays a call.
        let sizes =
            self.in_ir(through).filter_map(|it| it.bytes.or((!it.is_call).then_some(UNBOUNDED)));
        sizes.max().or(self.ir.obstacle.as_ref().map(|_| UNBOUNDED))
    }

    fn find_pieces(&self) -> FxHashMap<Through<'e>, Pieces> {
        let mut extents = FxHashMap::<_, Vec<_>>::default();
        for (position, block) in self.lowering.body.blocks.iter().enumerate() {
            let operands = block.insts.iter().flat_map(|inst| inst.memory_operands());
            for operand in operands.filter(|it| operand_of(it.pointee).is_some()) {
                let size = operand.size.filter(|it| !it.is_scalable);
                let extent = (operand.offset, size.map(|it| it.bytes(self.pointer_bits())));
                extents
                    .entry((position, (operand.pointee, operand.stores)))
                    .or_default()
                    .push(extent);
            }
        }
        let mut worst = FxHashMap::default();
        for ((position, through), mut extents) in extents {
            let made_from = self.lowering.body.blocks[position].ir_block;
            let label = if position == 0 { Some(self.ir.entry()) } else { made_from };
            let own = || self.in_ir(through).filter(|it| Some(it.block) == label).count();
            extents.sort_unstable();
            let follow = |end: u64, &(offset, bytes): &(i64, Option<u64>)| {
                end.checked_add(bytes?).filter(|_| u64::try_from(offset) == Ok(end))
            };
            let repeats = |same: &[_]| same.len() > 1 && same.len() > own();
            let pieces = match extents.iter().try_fold(0, follow) {
                _ if extents.chunk_by(|a, b| a.0 == b.0).any(repeats) => Pieces::Repeated,
                Some(end) if extents.len() > 1 && self.is_only(through, end) => Pieces::Tiled,
                _ => Pieces::Scattered,
            };
            worst.entry(through).and_modify(|it| *it = pieces.max(*it)).or_insert(pieces);
        }
        worst
    }

    /// Whether the IR has one such access, of `bytes` bytes. The pieces of two could be mixed up.
    fn is_only(&self, through: Through<'e>, bytes: u64) -> bool {
        self.in_ir(through).map(|it| it.bytes).eq([Some(bytes)])
    }
}
