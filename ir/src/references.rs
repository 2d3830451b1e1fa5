//! Whether a function that was read as plain data names only what it has.

use crate::{Base, Bases, BlockData, Function, Inst, Kind, Value, ValueData, ValueKind};

/// Whether each block, value, object and tag that `function` refers to exists.
pub(crate) fn all_resolve(function: &Function) -> bool {
    let Function { params, blocks, values, objects, tags, apart, .. } = function;
    let is_value = |value: &Value| values.is_valid(*value);
    let is_base = |base: &Base| !matches!(*base, Base::Object(it) if !objects.is_valid(it));
    let is_inst = |inst: &Inst| {
        let bases = inst.access().map(|access| &access.bases);
        inst.args.iter().all(is_value)
            && inst.results.iter().all(is_value)
            && !matches!(bases, Some(Bases::Listed(listed)) if !listed.iter().all(is_base))
            && inst.access().is_none_or(|access| access.tags.iter().all(|&it| tags.is_valid(it)))
    };
    let is_block = |data: &BlockData| {
        let inputs = data.phis.iter().flat_map(|phi| &phi.inputs).map(|(_, input)| input);
        let results = data.phis.iter().map(|phi| &phi.result);
        inputs.chain(results).chain(data.terminator.args()).all(is_value)
            && data.insts.iter().all(is_inst)
            && data.terminator.successors().into_iter().all(|it| blocks.is_valid(it))
    };
    let is_described = |data: &ValueData| {
        data.ty.kind() != Kind::Vector(0)
            && !matches!(data.kind, ValueKind::Address(it) if !objects.is_valid(it))
    };
    params.iter().all(|param| is_value(&param.value))
        && values.values().all(is_described)
        && blocks.values().all(is_block)
        && apart.iter().all(|promise| {
            promise.tags.iter().all(|&it| tags.is_valid(it))
                && promise.within.is_none_or(|it| blocks.is_valid(it))
        })
}
