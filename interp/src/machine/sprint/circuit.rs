//! The steps of a loop of one block, on a few registers of 64 bits.

use std::ops::{Index, IndexMut};

use pipeproof_ir::{FloatOp, Prim, Relation, mask};
use rustc_hash::FxHashMap;

use super::stream::Stream;
use crate::machine::Machine;
use crate::program::{Label, Slot, Step};

#[derive(Clone, Copy)]
pub(super) struct Register(u8);

impl Register {
    /// Takes the result of an operation that has none.
    const SINK: Self = Self(0);
}

/// One for each number that a [`Register`] can have, so that no index needs a check.
pub(super) struct Registers([u64; 256]);

impl Registers {
    pub(super) fn new() -> Self {
        Self([0; 256])
    }
}

impl Index<Register> for Registers {
    type Output = u64;

    fn index(&self, register: Register) -> &u64 {
        &self.0[usize::from(register.0)]
    }
}

impl IndexMut<Register> for Registers {
    fn index_mut(&mut self, register: Register) -> &mut u64 {
        &mut self.0[usize::from(register.0)]
    }
}

/// The commonest primitives have a kind of their own. Those with a width in their name are on floats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    /// Widens with zeros, or truncates.
    Resize,
    Eq,
    Ne,
    Ult,
    Select,
    Add32,
    Mul32,
    Fma32,
    Add64,
    Mul64,
    Other,
    NoWrap,
    NoSignedWrap,
    Load,
    Store,
    /// The branch, which stays in the loop if its operand is [`Op::mask`].
    Stay,
}

impl Kind {
    fn of(prim: Prim, bits: u8) -> Self {
        match (prim, bits) {
            (Prim::Add, _) => Self::Add,
            (Prim::Sub, _) => Self::Sub,
            (Prim::Mul, _) => Self::Mul,
            (Prim::And, _) => Self::And,
            (Prim::Or, _) => Self::Or,
            (Prim::Xor, _) => Self::Xor,
            (Prim::Shl, _) => Self::Shl,
            (Prim::ZExt | Prim::Extract(0), _) => Self::Resize,
            (Prim::Compare(Relation::Eq), _) => Self::Eq,
            (Prim::Compare(Relation::Ne), _) => Self::Ne,
            (Prim::Compare(Relation::Ult), _) => Self::Ult,
            (Prim::Select, _) => Self::Select,
            (Prim::Float(FloatOp::Add), 32) => Self::Add32,
            (Prim::Float(FloatOp::Mul), 32) => Self::Mul32,
            (Prim::Float(FloatOp::Fma), 32) => Self::Fma32,
            (Prim::Float(FloatOp::Add), 64) => Self::Add64,
            (Prim::Float(FloatOp::Mul), 64) => Self::Mul64,
            _ => Self::Other,
        }
    }
}

pub(super) struct Op {
    pub(super) kind: Kind,
    /// The step that it stands for.
    pub(super) label: Label,
    pub(super) to: Register,
    pub(super) args: [Register; 3],
    /// The bits of the result, or of what is stored.
    pub(super) mask: u64,
    pub(super) prim: Prim,
    pub(super) first_bits: u8,
    pub(super) bits: u8,
    /// For an access, its position in [`Circuit::streams`].
    pub(super) stream: u8,
}

#[derive(Default)]
pub(super) struct Circuit<'a> {
    pub(super) ops: Vec<Op>,
    pub(super) streams: Vec<Stream<'a>>,
    /// The back edge's moves, each to one register from another.
    pub(super) moves: Vec<(Register, Register)>,
    registers: FxHashMap<Slot, Register>,
}

impl<'a> Circuit<'a> {
    /// The loop on whose back edge `machine` has paused, unless it has a step that cannot be hurried.
    pub(super) fn new(machine: &Machine<'a>) -> Option<Self> {
        let (steps, mut this) = (&machine.program.steps, Self::default());
        for label in machine.program.starts[machine.block].. {
            let Step::Branch { condition, then, otherwise } = steps[label as usize] else {
                this.add(machine, label)?;
                continue;
            };
            let is_move = |step: &Step| matches!(step, Step::Move { .. });
            let edge = |start| steps.get(start as usize..machine.next as usize);
            let back_edge = |start| edge(start).filter(|edge| edge.iter().all(is_move));
            let stays = back_edge(then).is_some();
            let op = this.op(Kind::Stay, label, &[condition])?;
            this.ops.push(Op { mask: stays.into(), ..op });
            for step in back_edge(then).or(back_edge(otherwise))? {
                if let &Step::Move { to, from } = step {
                    let registers = (this.register(to)?, this.register(from)?);
                    this.moves.push(registers);
                }
            }
            break;
        }
        Some(this)
    }

    fn add(&mut self, machine: &Machine<'a>, label: Label) -> Option<()> {
        let function = machine.program.function;
        let op = match &machine.program.steps[label as usize] {
            &Step::Prim { prim, to, args, first_bits, bits, .. } if bits <= 64 => {
                let op = self.op(Kind::of(prim, bits), label, &args)?;
                let mask = mask(bits.into()) as u64;
                Op { to: self.register(to)?, mask, prim, first_bits, bits, ..op }
            }
            Step::NoWrap { .. } if machine.referee.is_none() => return Some(()),
            &Step::NoWrap { site, args, is_signed } => {
                let inst = function.inst(site);
                let pipeproof_ir::Op::Prim(prim) = inst.op else { return None };
                let kind = if is_signed { Kind::NoSignedWrap } else { Kind::NoWrap };
                let first_bits = function.bits(inst.args[0]) as u8;
                Op { prim, first_bits, ..self.op(kind, label, &args)? }
            }
            Step::Access(step) => {
                let stream = self.streams.len().try_into().ok()?;
                self.streams.push(Stream::new(machine, label, step, &self.streams)?);
                let (kind, to) = match step.is_store {
                    true => (Kind::Store, Register::SINK),
                    false => (Kind::Load, self.register(step.value)?),
                };
                let op = self.op(kind, label, &[step.address, step.value])?;
                Op { to, stream, mask: mask(8 * step.size) as u64, ..op }
            }
            _ => return None,
        };
        self.ops.push(op);
        Some(())
    }

    /// An operation with no result.
    fn op(&mut self, kind: Kind, label: Label, slots: &[Slot]) -> Option<Op> {
        let (to, mut args, prim) = (Register::SINK, [Register::SINK; 3], Prim::Copy);
        for (arg, &slot) in args.iter_mut().zip(slots) {
            *arg = self.register(slot)?;
        }
        Some(Op { kind, label, to, args, mask: 0, prim, first_bits: 0, bits: 0, stream: 0 })
    }

    fn register(&mut self, slot: Slot) -> Option<Register> {
        self.find(slot).or_else(|| {
            let fresh = Register((self.registers.len() + 1).try_into().ok()?);
            self.registers.insert(slot, fresh);
            Some(fresh)
        })
    }

    pub(super) fn find(&self, slot: Slot) -> Option<Register> {
        self.registers.get(&slot).copied()
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = (Register, Slot)> {
        self.registers.iter().map(|(&slot, &register)| (register, slot))
    }
}
