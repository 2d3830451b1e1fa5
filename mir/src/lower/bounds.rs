//! The accesses that a run may take out of their objects unseen, since it does not know where those end.

use pipeproof_ir::{Line, Pointer, Root, RootKind};
use rustc_hash::FxHashSet;

use super::described::Descriptions;

/// Their lines, where LLVM may tell them from another access by those bounds.
pub(super) fn unknown(all: &Descriptions) -> Vec<(String, Line)> {
    let accesses = all.accesses.iter().flat_map(|access| {
        access.operands.iter().map(|operand| {
            let bytes = operand.size.map_or(0, |it| it.bytes(all.pointer_bits()));
            (all.trace(operand.pointee), bytes, access.source.line)
        })
    });
    let accesses = Vec::from_iter(accesses);
    let widest = accesses.iter().map(|it| it.1).max().unwrap_or(0);
    let choosers = accesses.iter().map(|it| &it.0.pointer).filter(|it| chooses_object(it));
    let starts: FxHashSet<_> = choosers.map(|it| it.sum.as_ref().map(|sum| &sum.base)).collect();
    let is_unmeasured = |it: &Root| it.kind == RootKind::Object { is_measured: false };
    let doubtful = accesses.iter().filter(|&&(ref traced, bytes, _)| {
        bytes < widest && traced.pointer.roots.iter().any(is_unmeasured)
            || starts.len() > 1 && chooses_object(&traced.pointer)
    });
    doubtful.map(|it| ("the bounds of its object".into(), it.2)).collect()
}

/// Whether it chooses among objects, not all of which have a size.
fn chooses_object(pointer: &Pointer) -> bool {
    pointer.roots.len() > 1
        && pointer.greatest_size.is_none()
        && pointer.roots.iter().any(|it| matches!(it.kind, RootKind::Object { .. }))
}
