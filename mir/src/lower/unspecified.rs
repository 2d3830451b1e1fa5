//! The lanes of a scalable vector that nothing has specified: those of an `IMPLICIT_DEF`, those that
//! an `_UNDEF` opcode leaves, and a tail or a masked-off element under an agnostic policy.
//!
//! Arithmetic on such a vector is opaque, so to call them undefined would make all of its result so.
//! A proof takes them to be the same whenever the operands are. That is one of the choices which
//! BEFORE has. It is wrong of AFTER only if AFTER counts on it, as by subtracting two copies of such
//! a lane. So AFTER may compute with them, or branch on them, only by opcodes with which BEFORE does.

use std::collections::BTreeMap;
use std::sync::Arc;

use cranelift_entity::EntitySet;
use pipeproof_ir::{Caveat, CaveatKind, Cfg, Function, Line, Op, Prim, Terminator, Value};
use pipeproof_isa::{Step, Wide, piece_widths};
use rustc_hash::FxHashMap;

use super::{Lowering, generic};
use crate::body::RegisterName;
use crate::pattern;

/// A register of `bits` bits in which no lane is specified.
pub(super) fn lanes<'e>(x: &Step<'e>, bits: u32) -> Wide<'e> {
    piece_widths(bits).map(|bits| x.constant(bits, 0).barrier("unspecified lanes")).collect()
}

pub(super) fn attach(lowering: &Lowering, function: &mut Function, cfg: &Cfg) {
    let Some(mut unspecified) = sources(lowering) else { return };
    let blocks = || cfg.order().iter().map(|&block| &function.blocks[block]);
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for block in blocks() {
            for phi in &block.phis {
                let inherits = phi.inputs.iter().any(|&(_, input)| unspecified.contains(input));
                has_grown |= inherits && unspecified.insert(phi.result);
            }
            for inst in block.insts.iter().filter(|inst| inst.is_pure()) {
                let inherits = inst.args.iter().any(|&arg| unspecified.contains(arg));
                has_grown |= inherits && unspecified.insert(inst.results[0]);
            }
        }
    }
    let uses = |args: &[Value]| args.iter().any(|&arg| unspecified.contains(arg));
    let computes =
        |op: &Op| matches!(op, Op::Prim(prim) if !matches!(prim, Prim::Copy | Prim::Barrier));
    let insts = blocks().flat_map(|block| &block.insts);
    let computing = insts.filter(|it| computes(&it.op) && uses(&it.args)).map(|it| it.line);
    let opcodes: FxHashMap<Line, &str> =
        lowering.body.insts().map(|it| (it.line, lowering.body.opcodes[it.opcode])).collect();
    let mut users: BTreeMap<&str, Line> = computing
        .filter_map(|line| Some((*opcodes.get(&line)?, line)))
        .filter(|(opcode, _)| generic::row(opcode).is_none())
        .collect();
    let branches = blocks().filter(|it| !matches!(it.terminator, Terminator::Return(_)));
    users.extend(
        branches.filter(|it| uses(it.terminator.args())).map(|it| ("a branch", it.terminator_line)),
    );
    let caveat = |(user, line)| {
        let cause = format!("{user} uses what may come from an unspecified lane");
        Caveat { kind: CaveatKind::Unchecked, key: cause.clone(), cause, line }
    };
    Arc::make_mut(&mut function.source).caveats.extend(users.into_iter().map(caveat));
}

/// The virtual registers that have such lanes of their own, if there are any.
fn sources(lowering: &Lowering) -> Option<EntitySet<Value>> {
    let patterns = lowering.spec.scalable.filter(|_| !lowering.is_for_runs)?.leaves_unspecified;
    let mut sources = None::<EntitySet<Value>>;
    for inst in lowering.body.insts() {
        let opcode = lowering.body.opcodes[inst.opcode];
        let leaves = || {
            matches!(opcode, "IMPLICIT_DEF" | "INIT_UNDEF") || pattern::matches(patterns, opcode)
        };
        for register in inst.registers().filter(|it| it.is_def) {
            if let RegisterName::Virtual(it) = register.name
                && lowering.classes[it].is_scalable
                && leaves()
            {
                sources.get_or_insert_default().extend(lowering.virtuals[it].iter().copied());
            }
        }
    }
    sources
}
