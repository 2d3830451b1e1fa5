//! The lanes of a scalable vector that nothing has specified: those of an `IMPLICIT_DEF`, those that
//! an `_UNDEF` opcode leaves, and a tail or a masked-off element under an agnostic policy.
//!
//! Arithmetic on such a vector is opaque, so to call them undefined would make all of its result so.
//! A proof takes them to be the same whenever the operands are. That is wrong only if AFTER counts
//! on it, as by subtracting two copies of such a lane, or by branching on each. So a proof gets no
//! algebra on a scalar that may come from one, and each branch on it has to be one of BEFORE's.

use cranelift_entity::EntitySet;
use pipeproof_ir::{Builder, Cfg, Function, Inst, Line, Op, Prim, Terminator, Type, Value};
use pipeproof_isa::{Step, Wide, piece_widths};
use rustc_hash::FxHashSet;

use super::Lowering;
use crate::{body, pattern, text};

const TEST: &str = "a test of what may be an unspecified lane";

/// A register of `bits` bits in which no lane is specified.
pub(super) fn lanes<'e>(x: &Step<'e>, bits: u32) -> Wide<'e> {
    piece_widths(bits).map(|bits| x.constant(bits, 0).barrier("unspecified lanes")).collect()
}

pub(super) fn hide(lowering: &Lowering, builder: &mut Builder, cfg: &Cfg) {
    let sources = sources(lowering);
    if sources.is_empty() {
        return;
    }
    let unspecified = spread(&builder.function, cfg, &sources);
    let uses = |args: &[Value]| args.iter().any(|&arg| unspecified.contains(arg));
    for &block in cfg.order() {
        builder.current = block;
        for mut inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            builder.line = inst.line;
            if has_algebra(&inst.op) && uses(&inst.args) {
                // With a barrier of its own, no operand cancels another.
                for (position, arg) in inst.args.iter_mut().enumerate() {
                    let tag = builder.constant(Type::int(64), text::digest(position).into());
                    *arg = builder.binary(Prim::Barrier, *arg, tag);
                }
            }
            builder.function.blocks[block].insts.push(inst);
        }
        let data = &builder.function.blocks[block];
        if let Terminator::Branch { condition: value, .. } | Terminator::Switch { value, .. } =
            data.terminator
            && unspecified.contains(value)
        {
            builder.line = data.terminator_line;
            builder.define(&[], Op::Effect(TEST.into()), &[value]);
        }
    }
}

/// The others only move bits, or are opaque to a proof already.
fn has_algebra(op: &Op) -> bool {
    use Prim::{Barrier, Concat, Copy, Extract, Float, SExt, ZExt};
    matches!(op, Op::Prim(prim)
        if !matches!(prim, Copy | Barrier | Extract(_) | Concat | ZExt | SExt | Float(_)))
}

/// The lines of the instructions that leave such lanes.
fn sources(lowering: &Lowering) -> FxHashSet<Line> {
    let Some(scalable) = lowering.spec.scalable.filter(|_| lowering.has_scalable_registers())
    else {
        return FxHashSet::default();
    };
    let leaves = |inst: &&body::Inst| {
        let opcode = lowering.body.opcodes[inst.opcode];
        inst.registers().any(|it| it.is_def && lowering.is_scalable(it))
            && (matches!(opcode, "IMPLICIT_DEF" | "INIT_UNDEF")
                || pattern::matches(scalable.leaves_unspecified, opcode))
    };
    lowering.body.insts().filter(leaves).map(|inst| inst.line).collect()
}

/// The registers that are written on those lines, and all that is computed from them.
fn spread(function: &Function, cfg: &Cfg, sources: &FxHashSet<Line>) -> EntitySet<Value> {
    let is_source = |inst: &Inst| {
        sources.contains(&inst.line) && function.values[inst.results[0]].name.is_some()
    };
    let (mut unspecified, mut has_grown) = (EntitySet::new(), true);
    while std::mem::take(&mut has_grown) {
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for phi in &block.phis {
                let inherits = phi.inputs.iter().any(|&(_, input)| unspecified.contains(input));
                has_grown |= inherits && unspecified.insert(phi.result);
            }
            for inst in block.insts.iter().filter(|inst| inst.is_pure()) {
                let inherits = inst.args.iter().any(|&arg| unspecified.contains(arg));
                has_grown |= (inherits || is_source(inst)) && unspecified.insert(inst.results[0]);
            }
        }
    }
    unspecified
}
