//! What an instruction does, in terms that are the same for each machine.

use pipeproof_isa::Spec;
use pipeproof_isa::tables::{Description, SlotKind};

use crate::disassembly::{Field, Instruction};
use crate::image::{Address, Referent};

/// One step of an instruction. Most have only one.
#[derive(Debug)]
pub(crate) enum Action {
    /// It has a meaning in `isa`, and goes on to the next step.
    Compute(Operation),
    /// The same, but it may go to the label among its operands.
    Branch(Operation, Address),
    Jump(Address),
    /// It does nothing but read and write its operands and memory, in a way that is not modelled.
    Effect(Operation),
    /// Loads each register in turn from the file's own constants.
    Literal {
        registers: Vec<String>,
        from: Address,
        bytes: i64,
        is_signed: bool,
    },
    /// Calls a function of this file.
    Enter(Address),
    /// Calls another file's function, or the one in a register. A tail call then leaves.
    Call {
        callee: Callee,
        is_tail: bool,
    },
    /// Returns, to the address in this register.
    Leave(String),
    /// Raises an exception, and goes no further.
    Trap(String),
    /// Runs off the end of its section, as a fragment does.
    End,
}

#[derive(Debug)]
pub(crate) enum Callee {
    Named(String),
    In(String),
}

/// An opcode with all its operands, in MIR's order.
#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(crate) opcode: String,
    pub(crate) operands: Vec<Operand>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Read(String),
    Write(String),
    /// A register that has no place in the syntax, with whether it is written.
    Implicit(String, bool),
    Absent,
    Int(i64),
    /// Where the [`Action::Branch`] goes.
    Label,
    Symbol(Referent, Part),
}

/// What an operand takes of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    High,
    Low,
    /// Of the address of its slot in the global offset table.
    HighOfSlot,
    LowOfSlot,
}

impl Operand {
    pub(crate) fn read(name: &str) -> Self {
        Self::Read(name.into())
    }

    pub(crate) fn write(name: &str) -> Self {
        Self::Write(name.into())
    }

    pub(crate) fn register(&self) -> Option<&str> {
        match self {
            Self::Read(name) | Self::Write(name) | Self::Implicit(name, _) => Some(name),
            _ => None,
        }
    }

    pub(crate) fn is_written(&self) -> bool {
        matches!(self, Self::Write(_) | Self::Implicit(_, true))
    }

    pub(crate) fn int(&self) -> Option<i64> {
        if let &Self::Int(number) = self { Some(number) } else { None }
    }
}

impl Operation {
    pub(crate) fn new(opcode: &str, operands: impl Into<Vec<Operand>>) -> Self {
        Self { opcode: opcode.into(), operands: operands.into() }
    }

    /// The explicit operands of `instruction`, if they are as LLVM's table has them.
    pub(crate) fn of(instruction: &Instruction, description: &Description) -> Option<Self> {
        let (slots, fields) = (&description.operands, &instruction.fields);
        let is_list = |position: usize| description.is_variadic && position + 1 >= slots.len();
        if fields.len() != slots.len() && !(description.is_variadic && fields.len() > slots.len()) {
            return None;
        }
        let operand = |(position, field): (usize, &Field)| {
            let slot = &slots[position.min(slots.len().checked_sub(1)?)];
            Some(match (field, &slot.kind) {
                (Field::Register(name), _) if name.is_empty() => Operand::Absent,
                (Field::Register(name), _) if is_list(position) => Operand::read(name),
                (Field::Register(name), SlotKind::Flags) => Operand::write(name),
                (Field::Register(name), SlotKind::Register(_) | SlotKind::Predicate) => {
                    if slot.is_def { Operand::write(name) } else { Operand::read(name) }
                }
                (
                    &Field::Int(number),
                    SlotKind::Immediate(_) | SlotKind::Label | SlotKind::Condition,
                ) => Operand::Int(number),
                _ => return None,
            })
        };
        let operands: Option<Vec<_>> = fields.iter().enumerate().map(operand).collect();
        Some(Self::new(&instruction.opcode, operands?))
    }

    /// With the registers that LLVM says its opcode reads and writes unbidden.
    pub(crate) fn with_implicit(mut self, spec: &Spec) -> Self {
        let listed = spec.tables.opcode(&self.opcode).into_iter().flat_map(|it| &it.implicit);
        self.operands.extend(listed.map(|&(name, is_def)| Operand::Implicit(name.into(), is_def)));
        self
    }
}

impl Action {
    /// Whether the next step, or the next instruction, can follow it directly.
    pub(crate) fn goes_on(&self) -> bool {
        match self {
            Self::Compute(_) | Self::Branch(..) | Self::Effect(_) | Self::Literal { .. } => true,
            Self::Call { is_tail, .. } => !is_tail,
            Self::Jump(_) | Self::Enter(_) | Self::Leave(_) | Self::Trap(_) | Self::End => false,
        }
    }
}
