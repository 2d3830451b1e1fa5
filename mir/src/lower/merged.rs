//! The accesses that a pass has made of several of the IR's.
//!
//! Hexagon's pass for this gives the wide access the memory operand of its first part, with another
//! size. The type and the scopes in it are then true of that part alone.

use pipeproof_ir::Pointer;
use pipeproof_isa::Target;

use super::described::{Described, Descriptions, Traced, pointee_of};
use crate::body::MemoryOperand;
use crate::llvm::{Access, Origin};

/// What the metadata of a memory operand is true of.
pub(super) enum Parts<'e> {
    /// All of the access, as far as the IR shows.
    Whole,
    /// Some of these, which between them have all its bytes.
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
                types.push(own);
                types.sort_unstable();
                types.dedup();
                Some(types)
            }
            Self::Unclear => None,
        }
    }

    /// Whether the IR may have a type for it that `operand` has lost.
    pub(super) fn has_lost_type(&self, operand: &MemoryOperand) -> bool {
        operand.tbaa.is_none()
            && matches!(self, Self::Merged(parts) if parts.iter().any(|it| it.tbaa.is_some()))
    }
}

impl<'e> Descriptions<'e> {
    pub(super) fn parts(&self, access: &Described<'e>) -> Parts<'e> {
        if self.ir.obstacle.is_some() {
            return Parts::Unclear;
        }
        let Some(operand) = access.operand().filter(|_| !access.is_opaque) else {
            return Parts::Whole;
        };
        let Some(size) = operand.size.filter(|it| !it.is_scalable) else { return Parts::Whole };
        let start = i128::from(operand.offset);
        let end = start + i128::from(size.bytes(self.pointer_bits()));
        let own = self.in_ir((operand.pointee, access.stores));
        let (narrow, wide): (Vec<_>, Vec<_>) =
            own.partition(|it| i128::from(it.bytes.unwrap_or(0)) < end);
        // Where the IR shows nothing, nothing says that it is not merged.
        if narrow.is_empty() && wide.is_empty() && self.may_be_widened(operand) {
            return Parts::Unclear;
        }
        let may_be_source = |it: &&Access<'e>| {
            operand.tbaa.is_none_or(|_| it.tbaa == operand.tbaa) && self.has_scopes_of(it, operand)
        };
        if narrow.is_empty() || wide.iter().any(may_be_source) && !narrow.iter().any(may_be_source)
        {
            return Parts::Whole;
        }
        self.covering(narrow[0], start, end).map_or(Parts::Unclear, Parts::Merged)
    }

    /// The IR's accesses that `access` may have been made from, and the byte at which it ends if it says.
    pub(super) fn sources(
        &self,
        access: &Described<'e>,
    ) -> impl Iterator<Item = (&'e Access<'e>, Option<i128>)> {
        let of_operand = |operand: &MemoryOperand<'e>| {
            let bytes = operand.size.map(|it| i128::from(it.bytes(self.pointer_bits())));
            let end = bytes.map(|it| it + i128::from(operand.offset));
            self.in_ir((operand.pointee, access.stores)).map(move |it| (it, end))
        };
        access.operands.iter().flat_map(of_operand)
    }

    /// Whether it may reach further than a plain access of the IR through its pointer does.
    pub(super) fn may_exceed_source(&self, access: &Described<'e>) -> bool {
        self.sources(access).any(|(source, end)| {
            !source.is_call
                && source.bytes.is_some_and(|bytes| end.is_none_or(|end| i128::from(bytes) < end))
        })
    }

    /// Whether its object may be too small for it. Selection makes a whole vector of a short or a masked load.
    pub(super) fn may_overhang(&self, access: &Described<'e>) -> bool {
        access.is_opaque
            || !access.stores
                && (self.may_exceed_source(access) || self.sources(access).any(|it| it.0.is_call))
    }

    /// Whether an access of the size of `operand` may have been made of several.
    fn may_be_widened(&self, operand: &MemoryOperand<'e>) -> bool {
        let bytes = operand.size.map_or(0, |it| it.bytes(self.pointer_bits()));
        self.lowering.spec.target == Target::Hexagon && (2..=8).contains(&bytes)
    }

    /// Whether the scopes and the invariance of `operand` are true of each part.
    pub(super) fn has_true_scopes(&self, parts: &Parts<'e>, operand: &MemoryOperand<'e>) -> bool {
        let holds = |it: &&Access<'e>| {
            self.has_scopes_of(it, operand) && (it.is_invariant || !operand.is_invariant)
        };
        match parts {
            Parts::Whole => true,
            Parts::Merged(parts) => parts.iter().all(holds),
            Parts::Unclear => false,
        }
    }

    /// Whether the scopes of `operand` say no more than those of `part`.
    fn has_scopes_of(&self, part: &Access<'e>, operand: &MemoryOperand<'e>) -> bool {
        let read =
            |list: Option<&str>| list.map_or(Some(Vec::new()), |it| self.ir.metadata.scopes(it));
        let lists = [operand.scopes, operand.noalias, part.lists[0], part.lists[1]].map(read);
        let [Some(inside), Some(outside), Some(its_inside), Some(its_outside)] = lists else {
            return false;
        };
        let is_kept = |&(_, domain): &(&str, &str)| {
            let mut its = its_inside.iter().filter(|it| it.1 == domain).peekable();
            its.peek().is_some() && its.all(|it| inside.contains(it))
        };
        inside.iter().all(is_kept) && outside.iter().all(|it| its_outside.contains(it))
    }

    /// The accesses like `first` that may be to the bytes from `start` to `end` past its pointer, if
    /// they are enough for them all.
    fn covering(&self, first: &Access<'e>, start: i128, end: i128) -> Option<Vec<&'e Access<'e>>> {
        let traced = |access: &Access<'e>| self.trace(pointee_of(access.pointer));
        let ours = traced(first);
        let (mut placed, mut unplaced) = (Vec::new(), Vec::new());
        let all = self.ir.accesses().values().flatten();
        // They may be in any block, since passes join blocks and move accesses.
        for access in all.filter(|it| it.stores == first.stores) {
            let theirs = traced(access);
            match distance(&ours.pointer, &theirs.pointer) {
                Some(from) => {
                    let to = from.saturating_add(access.bytes.unwrap_or(0).into());
                    let may_overlap = from < end && (start < to || access.bytes.is_none());
                    placed.extend(may_overlap.then_some((from, to, access)));
                }
                None if !may_be_related([&ours, &theirs]) => {}
                None => unplaced.push(access),
            }
        }
        placed.sort_by_key(|&(from, to, _)| (from, to));
        let reached =
            placed.iter().fold(start, |at, it| if it.0 <= at { at.max(it.1) } else { at });
        // Selection sees that two pointers are side by side where the IR does not show it. So one
        // that is not placed may be a part, whatever else is to the same bytes.
        (reached >= end || !unplaced.is_empty())
            .then(|| placed.into_iter().map(|it| it.2).chain(unplaced).collect())
    }
}

/// Whether selection may find one pointer to be at an offset from the other. One that is made from
/// an integer may come from anything.
fn may_be_related<'e>(pointers: [&Traced<'e>; 2]) -> bool {
    match pointers.map(|it| it.origins.as_ref()) {
        [Some(a), Some(b)] => {
            !a.is_disjoint(b) || [a, b].iter().any(|it| it.contains(&Origin::Escaped))
        }
        _ => true,
    }
}

/// How far the second pointer is from the first, if that is a constant.
pub(super) fn distance(from: &Pointer, to: &Pointer) -> Option<i128> {
    let (from, to) = (from.sum.as_ref()?, to.sum.as_ref()?);
    let is_beside = (&from.base, &from.indices) == (&to.base, &to.indices)
        && from.indices.iter().all(|index| index.name.is_some());
    to.constant.checked_sub(from.constant).filter(|_| is_beside)
}
