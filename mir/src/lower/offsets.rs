//! Makes tags for the accesses of a loop that offsets and sizes keep apart in any two iterations.
//!
//! Machine arithmetic wraps, and knows nothing of objects. These facts are what `inbounds`, `nuw`,
//! `dereferenceable` and the size of an object add to it.

use std::cell::OnceCell;

use pipeproof_ir::{Block, Cfg, Function, Index, Location, Loops, Pointer, Sum};
use rustc_hash::FxHashMap;

use super::described::{Described, Descriptions, operand_of};
use super::tags::classify;
use crate::llvm::value_behind;

pub(super) fn attach(all: &Descriptions, function: &mut Function, cfg: &Cfg, loops: &Loops) {
    let starts = OnceCell::new();
    for accesses in all.accesses.chunk_by(|a, b| a.site.block == b.site.block) {
        let ring = loops.innermost(accesses[0].site.block).filter(|it| it.is_straight);
        let Some(header) = ring.map(|it| it.header).filter(|_| accesses.iter().any(|it| it.stores))
        else {
            continue;
        };
        let starts = starts.get_or_init(|| starts_by_label(all));
        let ring = Ring { all, cfg, starts, header, label: accesses[0].label };
        let (mut names, mut members) = (FxHashMap::default(), Vec::new());
        for access in accesses {
            let Some((name, location)) = ring.in_any_iteration(access) else { continue };
            names.entry(location.clone()).or_insert(name);
            members.push((access.site, (location, access.stores)));
        }
        let name = |(location, stores): &(Location, bool)| {
            format!("the {} at {}", if *stores { "store" } else { "load" }, names[location])
        };
        // Values that the loop does not change may be others when it is next entered.
        let within = cfg.dominator(header).filter(|&it| it != function.entry());
        let apart = |(a, a_stores): &(Location, bool), (b, b_stores): &(Location, bool)| {
            let is_news = (*a_stores || *b_stores) && !is_plain(&a.pointer, &b.pointer);
            (is_news && a.is_surely_apart_from(b)).then_some(within)
        };
        classify(function, members.into_iter(), name, apart);
    }
}

/// Whether a proof needs no such fact to tell where the two are.
fn is_plain(a: &Pointer, b: &Pointer) -> bool {
    let is_fixed =
        |(a, b): (&Sum, &Sum)| a.base == b.base && a.indices.is_empty() && b.indices.is_empty();
    a.has_other_regions(b) || a.sum.as_ref().zip(b.sum.as_ref()).is_some_and(is_fixed)
}

/// The blocks that each block of the IR has become.
fn starts_by_label<'e>(all: &Descriptions<'e>) -> FxHashMap<&'e str, Vec<Block>> {
    let mut starts = FxHashMap::<_, Vec<_>>::default();
    for (block, &start) in all.lowering.body.blocks.iter().zip(&all.lowering.starts) {
        if let Some(label) = block.ir_block {
            starts.entry(label).or_default().push(start);
        }
    }
    starts
}

/// A straight loop, seen from one of its blocks.
struct Ring<'r, 'e> {
    all: &'r Descriptions<'e>,
    cfg: &'r Cfg,
    starts: &'r FxHashMap<&'e str, Vec<Block>>,
    header: Block,
    label: Option<&'e str>,
}

impl<'e> Ring<'_, 'e> {
    /// Whether the IR's `value` is the same in each iteration. The IR must have the loop too, since
    /// a pass may have made one by copying the value's block into it.
    fn is_fixed(&self, value: &str) -> bool {
        let (ir, is_above) =
            (&self.all.ir, |&it: &Block| it != self.header && self.cfg.dominates(it, self.header));
        ir.home(value).is_some_and(|home| {
            home == ir.entry()
                || self.starts.get(home).is_some_and(|blocks| blocks.iter().all(is_above))
                    && self.label.is_some_and(|label| ir.loops_without(label, home))
        })
    }

    fn is_fixed_pointer(&self, name: &str) -> bool {
        name.strip_prefix('%').is_none_or(|value| self.is_fixed(value))
    }

    /// The name of the pointer of `access`, and its bytes with no name that changes in the loop.
    fn in_any_iteration(&self, access: &Described<'e>) -> Option<(String, Location)> {
        // A negative offset would make the access that it is compared with seem longer.
        let operand = access.operand().filter(|it| it.offset >= 0)?;
        (!access.may_leave_its_object).then_some(())?;
        let (name, mut location) =
            (operand_of(operand.pointee)?.name(), self.all.location(operand));
        let mut pointer = Pointer { name: None, ..Pointer::clone(&location.pointer) };
        pointer.bounds.retain(|bound| self.is_fixed_pointer(&bound.from));
        // A proof follows an induction variable by itself.
        pointer.sum = pointer.sum.filter(|it| {
            self.is_fixed_pointer(&it.base) && !it.indices.iter().any(Index::is_count)
        });
        for index in pointer.sum.iter_mut().flat_map(|sum| &mut sum.indices) {
            index.name.take_if(|name| value_behind(name).is_some_and(|it| !self.is_fixed(it)));
        }
        location.pointer = pointer.into();
        location.is_masked = self.all.may_overhang(access);
        location.bytes = location.bytes.filter(|_| access.has_stated_size);
        Some((name, location))
    }
}
