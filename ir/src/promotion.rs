//! Private arrays of a pair's BEFORE that its AFTER has promoted to values.
//!
//! Such an array is no part of the memory that the two functions share. Nothing can observe it, so
//! AFTER need not match its accesses, and a load from it gives what was last stored there.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::{Aliasing, Analysis, Base, BlockData, Object, ObjectKind, Site, ValueKind};

/// BEFORE's accesses to hidden arrays, each with its array. An array is hidden if it is private,
/// AFTER never names it, its address does not escape, and each access is either sure to be to it,
/// and is not volatile, or is sure not to be.
pub fn hidden_accesses(
    before: &Analysis,
    after: &Analysis,
    aliasing: &Aliasing,
) -> FxHashMap<Site, Object> {
    let (function, theirs) = (before.function, after.function);
    let is_hidden = |&object: &Object| {
        let data = &function.objects[object];
        let names_it = |value: &_| matches!(theirs.values[*value].kind, ValueKind::Address(it) if theirs.objects[it].name == data.name);
        let mentions = |block: &BlockData| {
            let inputs =
                block.phis.iter().flat_map(|phi| phi.inputs.iter().map(|(_, value)| value));
            let operands =
                block.insts.iter().flat_map(|inst| &inst.args).chain(block.terminator.args());
            inputs.chain(operands).any(names_it)
        };
        data.kind == ObjectKind::Private
            && !aliasing.escapes(object)
            && !theirs.blocks.values().any(mentions)
    };
    let mut hidden: BTreeSet<Object> = function.objects.keys().filter(is_hidden).collect();
    let mut accesses = FxHashMap::default();
    for (site, inst) in before.cfg.order().iter().flat_map(|&block| function.insts(block)) {
        match inst
            .access()
            .filter(|_| !hidden.is_empty())
            .map(|access| (aliasing.bases(site), access.volatile))
        {
            None => {}
            Some((Some(&[Base::Object(object)]), false)) => drop(accesses.insert(site, object)),
            Some((Some(bases), _)) => {
                hidden.retain(|&object| !bases.contains(&Base::Object(object)))
            }
            Some((None, _)) => hidden.clear(),
        }
    }
    accesses.retain(|_, object| hidden.contains(object));
    accesses
}
