//! The accesses that a pass has made of several of the IR's.
//!
//! Hexagon's pass for this gives the wide access the memory operand of its first part, with another
//! size. The type and the scopes in it are then true of that part alone.

use pipeproof_ir::Sum;

use super::described::{Described, Descriptions, operand_of};
use crate::body::{MemoryOperand, Pointee};
use crate::llvm::{Access, Operand};

/// What the metadata of a memory operand is true of.
pub(super) enum Parts<'e> {
    /// All of the access, as far as the IR shows.
    Whole,
    /// The first of these, which between them have all its bytes.
    Merged(Vec<&'e Access<'e>>),
    /// Only some of it.
    Unclear,
}

impl<'e> Parts<'e> {
    /// The `!tbaa` of each part, unless one has none.
    pub(super) fn types(&self, operand: &MemoryOperand<'e>) -> Option<Vec<&'e str>> {
        let own = operand.tbaa?;
        match self {
            Self::Whole => Some(vec![own]),
            Self::Merged(parts) => {
                let mut types: Vec<_> = parts.iter().map(|it| it.tbaa).collect::<Option<_>>()?;
                types.sort_unstable();
                types.dedup();
                Some(types)
            }
            Self::Unclear => None,
        }
    }

    /// Whether all the parts have the same scopes, and are invariant if one is.
    pub(super) fn are_alike(&self) -> bool {
        let said = |it: &Access<'e>| (it.lists, it.is_invariant);
        match self {
            Self::Whole => true,
            Self::Merged(parts) => parts.iter().all(|it| said(it) == said(parts[0])),
            Self::Unclear => false,
        }
    }
}

impl<'e> Descriptions<'e> {
    pub(super) fn parts(&self, access: &Described<'e>) -> Parts<'e> {
        let Some(operand) = access.operand().filter(|_| !access.is_opaque) else {
            return Parts::Whole;
        };
        let size = operand.size.filter(|it| !it.is_scalable);
        let end =
            size.map(|it| i128::from(operand.offset) + i128::from(it.bytes(self.pointer_bits())));
        let through = operand_of(operand.pointee).and_then(|it| self.ir.accesses().get(&it.name()));
        let own = || through.into_iter().flatten().filter(|it| it.stores == access.stores);
        let (Some(end), Some(first)) = (end, own().next()) else { return Parts::Whole };
        if own().any(|it| it.bytes.is_none_or(|bytes| end <= bytes.into())) {
            return Parts::Whole;
        }
        // Metadata of its own has been worked out for all of it.
        if own().all(|it| (it.tbaa, it.lists) != (operand.tbaa, [operand.scopes, operand.noalias]))
        {
            return Parts::Whole;
        }
        let first = own().find(|it| Some(it.block) == access.label).unwrap_or(first);
        self.covering(first, operand.offset.into(), end).map_or(Parts::Unclear, Parts::Merged)
    }

    /// The accesses like `first` to the bytes from `start` to `end` past its pointer, if they leave none out.
    fn covering(&self, first: &Access<'e>, start: i128, end: i128) -> Option<Vec<&'e Access<'e>>> {
        let traced = |access: &Access<'e>| {
            self.trace(match access.pointer {
                Operand::Value(name) => Pointee::Value(name),
                Operand::Constant(text) => Pointee::Constant(text),
            })
        };
        let origin = traced(first);
        let origin = origin.pointer.sum.as_ref()?;
        let is_beside = |it: &&Sum| {
            (&it.base, &it.indices) == (&origin.base, &origin.indices)
                && it.indices.iter().all(|index| index.name.is_some())
        };
        let place = |access: &'e Access<'e>| {
            let from = traced(access).pointer.sum.as_ref().filter(is_beside)?.constant;
            let from = from.checked_sub(origin.constant)?;
            let to = from.checked_add(access.bytes?.into())?;
            (from < end && start < to).then_some((from, to, access))
        };
        let all = self.ir.accesses().values().flatten();
        let alike = all.filter(|it| (it.block, it.stores) == (first.block, first.stores));
        let mut parts = Vec::from_iter(alike.filter_map(place));
        parts.sort_by_key(|&(from, to, _)| (from, to));
        let reached =
            parts.iter().try_fold(start, |at, it| (it.0 <= at).then_some(at.max(it.1)))?;
        (reached >= end).then(|| parts.into_iter().map(|it| it.2).collect())
    }
}
