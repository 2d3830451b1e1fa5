//! Which bits of each value may be undefined.
//!
//! Undefined bits stay so through phis and pure operations, and are chosen anew at each use. A
//! store, a call or a return settles them. So a phi that may hold some cannot stand for one value.

use cranelift_entity::SecondaryMap;

use crate::{Cfg, Function, Inst, Op, Prim, Value, ValueKind, mask};

/// For each value, a mask that covers its undefined bits in every run.
pub fn undefined_bits(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, u128> {
    let mut masks = SecondaryMap::new();
    let mut changed = false;
    for (value, data) in
        function.values.iter().filter(|(_, data)| data.kind == ValueKind::Undefined)
    {
        (masks[value], changed) = (mask(data.ty.bits()), true);
    }
    while std::mem::take(&mut changed) {
        for data in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for phi in &data.phis {
                let inputs = phi.inputs.iter().fold(0, |all, &(_, input)| all | masks[input]);
                // Widening to the top bounds the number of rounds.
                let widened = upward(inputs) & mask(function.bits(phi.result));
                changed |= grows(&mut masks[phi.result], widened);
            }
            for inst in data.insts.iter().filter(|inst| inst.is_pure()) {
                if inst.args.iter().all(|&arg| masks[arg] == 0) {
                    continue;
                }
                let result = inst.results[0];
                let spread = spread(function, inst, &masks) & mask(function.bits(result));
                changed |= grows(&mut masks[result], spread);
            }
        }
    }
    masks
}

/// A mask never shrinks, so the rounds end even if a value is defined twice.
fn grows(mask: &mut u128, bits: u128) -> bool {
    let both = *mask | bits;
    std::mem::replace(mask, both) != both
}

/// The lowest set bit, and all above it.
fn upward(bits: u128) -> u128 {
    bits | bits.wrapping_neg()
}

/// The undefined bits of the result of `inst`, some of whose operands have some.
fn spread(function: &Function, inst: &Inst, masks: &SecondaryMap<Value, u128>) -> u128 {
    let any = inst.args.iter().fold(0, |all, &arg| all | masks[arg]);
    let Op::Prim(prim) = inst.op else { return u128::MAX };
    let operands = [0, 1, 2].map(|position| inst.args.get(position).map_or(0, |&arg| masks[arg]));
    let moved = |operands| {
        prim.evaluate(operands, function.bits(inst.args[0]), function.bits(inst.results[0]))
    };
    let constant = inst.args.get(1).and_then(|&second| function.constant(second));
    match (prim, constant) {
        (Prim::Copy | Prim::ZExt | Prim::SExt | Prim::Extract(_) | Prim::Concat, _) => {
            moved(operands)
        }
        (Prim::And | Prim::Shl | Prim::LShr | Prim::AShr, Some(second)) => {
            moved([operands[0], second, 0])
        }
        (Prim::And | Prim::Or | Prim::Xor, _) => any,
        (Prim::Select, _) if operands[0] == 0 => any,
        (Prim::Add | Prim::Sub | Prim::Mul, _) => upward(any),
        _ => u128::MAX,
    }
}
