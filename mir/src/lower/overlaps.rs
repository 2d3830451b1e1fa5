//! The accesses whose overlap with another may break a rule of the IR that no run is held to.

use std::cell::LazyCell;

use pipeproof_ir::{Line, Pointer, Root, RootKind};
use rustc_hash::FxHashSet;

use super::described::{Described, Descriptions, pointee_of};
use super::merged::distance;
use crate::body::{MemoryOperand, Pointee};
use crate::llvm::Access;

/// Their lines, each after its rule.
pub(super) fn unevaluated<'e>(all: &Descriptions<'e>) -> Vec<(String, Line)> {
    let operands = all.accesses.iter().flat_map(|it| it.operands.iter());
    let alignments = operands.map(|it| (it.pointee, it.offset, it.alignment(all.pointer_bits())));
    let aligned = FxHashSet::from_iter(alignments.filter(|it| it.1 == 0).map(|it| (it.0, it.2)));
    // A run is held to the alignment of the bytes themselves, which is all that a first piece needs.
    let hides_alignment = |operand: &MemoryOperand| {
        let base = operand.base_alignment(all.pointer_bits());
        base > operand.alignment(all.pointer_bits()) && !aligned.contains(&(operand.pointee, base))
    };
    let is_incoming = |it: &MemoryOperand| matches!(it.pointee, Pointee::Pseudo(it) if it.starts_with("%fixed-stack"));
    let has_classes = LazyCell::new(|| all.ir.has_several_classes());
    let rule = |access: &Described<'e>| {
        let Described { operands, source, .. } = access;
        let rule = match () {
            _ if operands.iter().any(is_incoming) => "what may point to an argument on the stack",
            _ if operands.iter().any(hides_alignment) => "the alignment of its pointer",
            _ if all.sources(access).any(|it| may_overlap_in_part(all, it.0)) => {
                "that the two sides of a memcpy do not overlap"
            }
            _ if *has_classes && has_lost_class(all, access) => {
                "the metadata that selection has dropped"
            }
            _ => return None,
        };
        Some((rule.into(), source.line))
    };
    out_of_bounds(all).into_iter().chain(all.accesses.iter().filter_map(rule)).collect()
}

fn may_overlap_in_part<'e>(all: &Descriptions<'e>, copy: &Access<'e>) -> bool {
    copy.opposite.is_some_and(|opposite| {
        let [a, b] = [copy.pointer, opposite].map(|it| all.trace(pointee_of(it)));
        !a.pointer.has_other_regions(&b.pointer) && distance(&a.pointer, &b.pointer).is_none()
    })
}

fn has_lost_class<'e>(all: &Descriptions<'e>, access: &Described<'e>) -> bool {
    match &*access.operands {
        [] => true,
        [operand] if operand.tbaa.is_none() => {
            operand.pointee == Pointee::Unknown || all.parts(access).has_lost_type(operand)
        }
        _ => false,
    }
}

/// Those that a run may take out of their objects unseen, where LLVM may tell them from another by that.
fn out_of_bounds(all: &Descriptions) -> Vec<(String, Line)> {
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
