//! The rules for a function whose types say which values are pointers.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::Heirs;
use crate::{Base, Block, Cfg, Function, Inst, Kind, Op, Phi, Prim, Terminator, Value, ValueKind};

type Origins = SecondaryMap<Value, BTreeSet<Base>>;

fn is_pointer(function: &Function, value: Value) -> bool {
    function.ty(value).kind() == Kind::Pointer
}

/// The inputs of a phi of `block` that a run can take.
fn inputs(cfg: &Cfg, block: Block, phi: &Phi) -> impl Iterator<Item = Value> {
    cfg.predecessors(block).iter().filter_map(|&from| phi.input(from))
}

/// The operands whose bases the result of `inst` inherits, if it is pointer arithmetic.
fn inherits<'i>(function: &Function, inst: &'i Inst) -> Option<&'i [Value]> {
    // A literal offset takes the type of the operation, and is no pointer for all that.
    let based = |value| is_pointer(function, value) && function.constant(value).is_none();
    let operands = match (&inst.op, &inst.args[..]) {
        (Op::Prim(Prim::Copy), all) => all,
        (Op::Prim(Prim::Select), [_, arms @ ..]) => arms,
        (Op::Prim(Prim::Add | Prim::Sub), &[a, b]) if based(a) && !based(b) => &inst.args[..1],
        (Op::Prim(Prim::Add), &[a, b]) if !based(a) && based(b) => &inst.args[1..],
        _ => return None,
    };
    is_pointer(function, inst.results[0]).then_some(operands)
}

/// What each value may be based on. Whatever is not pointer arithmetic gives [`Base::Outside`].
pub(crate) fn trace(function: &Function, cfg: &Cfg) -> Origins {
    let mut origins = Origins::with_default(BTreeSet::from([Base::Outside]));
    let mut heirs = Heirs::new(function);
    for &block in cfg.order() {
        let data = &function.blocks[block];
        let mut derive = |result: Value, source: Value| {
            origins[result].clear();
            heirs.add(source, result);
        };
        for phi in data.phis.iter().filter(|phi| is_pointer(function, phi.result)) {
            inputs(cfg, block, phi).for_each(|input| derive(phi.result, input));
        }
        for inst in &data.insts {
            let sources = inherits(function, inst).unwrap_or_default();
            sources.iter().for_each(|&source| derive(inst.results[0], source));
        }
    }
    for param in function.params.iter().filter(|param| is_pointer(function, param.value)) {
        origins[param.value] = BTreeSet::from([Base::Param(param.value)]);
    }
    for (value, data) in &function.values {
        if let ValueKind::Address(object) = data.kind {
            origins[value] = BTreeSet::from([Base::Object(object)]);
        }
    }
    heirs.spread(&mut origins);
    origins
}

/// The bases of every value that is used as anything but an address, an operand of pointer
/// arithmetic or an operand of a comparison.
pub(crate) fn escaped(function: &Function, cfg: &Cfg, origins: &Origins) -> BTreeSet<Base> {
    let mut escaped = BTreeSet::new();
    let mut leak = |value: Value| escaped.extend(&origins[value]);
    for &block in cfg.order() {
        let data = &function.blocks[block];
        for phi in data.phis.iter().filter(|phi| !is_pointer(function, phi.result)) {
            inputs(cfg, block, phi).for_each(&mut leak);
        }
        for inst in &data.insts {
            let leaked = match inst.op {
                Op::Prim(Prim::Compare(_)) | Op::Load(_) => &[],
                Op::Store(_) => &inst.args[1..],
                _ if inherits(function, inst).is_some() => &[],
                _ => &inst.args[..],
            };
            leaked.iter().copied().for_each(&mut leak);
        }
        if let Terminator::Return(results) = &data.terminator {
            results.iter().copied().for_each(&mut leak);
        }
    }
    // A `noalias` parameter that is not typed as a pointer cannot be followed at all.
    let untyped = |param: &&crate::Param| param.noalias && !is_pointer(function, param.value);
    escaped.extend(function.params.iter().filter(untyped).map(|param| Base::Param(param.value)));
    escaped
}
