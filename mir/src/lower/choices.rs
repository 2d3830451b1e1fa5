//! Keeps each use of an undefined register to one choice of bits.
//!
//! Undefined bits are chosen anew at each use of a value, and the lowering of one instruction may use
//! its operand many times: the lanes of a `DUP` could then differ. So what such an instruction gives
//! goes behind a barrier, which only the same instruction in AFTER can match.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{
    Builder, Cfg, Function, Inst, Line, Op, Prim, Relation, Value, mask, undefined_bits,
};
use rustc_hash::FxHashMap;

/// `tag` gives a constant that stands for the instruction on a line.
pub(super) fn fix(builder: &mut Builder, cfg: &Cfg, tag: impl Fn(&mut Builder, Line) -> Value) {
    let undefined = undefined_bits(&builder.function, cfg);
    if undefined.is_empty() {
        return;
    }
    for &block in cfg.order() {
        let insts = &builder.function.blocks[block].insts;
        let same_source = |a: &Inst, b: &Inst| a.line == b.line;
        if !insts.chunk_by(same_source).any(|it| chooses_twice(&builder.function, it, &undefined)) {
            continue;
        }
        let insts = std::mem::take(&mut builder.function.blocks[block].insts);
        builder.current = block;
        for lowered in insts.chunk_by(same_source) {
            builder.line = lowered[0].line;
            if chooses_twice(&builder.function, lowered, &undefined) {
                let tag = tag(builder, builder.line);
                lowered.iter().for_each(|inst| {
                    append_behind_barriers(builder, inst.clone(), tag, &undefined)
                });
            } else {
                builder.function.blocks[block].insts.extend_from_slice(lowered);
            }
        }
    }
}

fn chooses_twice(
    function: &Function,
    lowered: &[Inst],
    undefined: &SecondaryMap<Value, u128>,
) -> bool {
    // A lone opaque operation uses each operand of the instruction once.
    let mut operations = lowered.iter().filter(|inst| !matches!(inst.op, Op::Prim(Prim::Copy)));
    if let (Some(Inst { op: Op::Opaque(_), .. }), None) = (operations.next(), operations.next()) {
        return false;
    }
    let mut chosen = FxHashMap::<Value, u128>::default();
    lowered.iter().any(|inst| {
        let read = match inst.op {
            Op::Prim(Prim::Extract(low)) => mask(function.bits(inst.results[0])) << low,
            _ => u128::MAX,
        };
        inst.args.iter().filter(|&&arg| undefined[arg] & read != 0).any(|&arg| {
            let (earlier, bits) = (chosen.entry(arg).or_default(), undefined[arg] & read);
            std::mem::replace(earlier, *earlier | bits) & bits != 0
        })
    })
}

/// Appends `inst`, with a barrier on each value that leaves the source instruction through it.
fn append_behind_barriers(
    builder: &mut Builder,
    mut inst: Inst,
    tag: Value,
    undefined: &SecondaryMap<Value, u128>,
) {
    if !inst.is_pure() {
        // An opaque address names its opcode already, and a barrier would hide its range.
        let opaque = usize::from(inst.access().is_some_and(|it| it.bounded));
        for arg in inst.args.iter_mut().skip(opaque).filter(|arg| undefined[**arg] != 0) {
            *arg = builder.binary(Prim::Barrier, *arg, tag);
        }
        return builder.define(&inst.results, inst.op, &inst.args);
    }
    let result = inst.results[0];
    if undefined[result] == 0 || builder.function.values[result].name.is_none() {
        return builder.define(&[result], inst.op, &inst.args);
    }
    // A counter of whole vectors has known low bits.
    let may_count =
        undefined[result] & 1 != 0 || matches!(inst.op, Op::Prim(Prim::Add | Prim::Sub));
    let inner = builder.compute(inst.op, builder.function.ty(result), &inst.args);
    if !may_count {
        return builder.define(&[result], Op::Prim(Prim::Barrier), &[inner, tag]);
    }
    // A counter may be undefined only on paths that are not taken. A proof finds it equal to itself
    // just where it is defined, and there it needs no barrier.
    let (is_defined, hidden) =
        (builder.compare(Relation::Eq, inner, inner), builder.binary(Prim::Barrier, inner, tag));
    builder.define(&[result], Op::Prim(Prim::Select), &[is_defined, inner, hidden]);
}
