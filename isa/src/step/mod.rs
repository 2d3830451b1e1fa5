//! One instruction in the course of being lowered: all that a row of an opcode table can see and do.

mod control;
mod exceptions;
mod extent;
mod inputs;
mod lanes;
mod memory;
mod opaque;
mod results;
mod symbols;

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::Rc;

use pipeproof_ir::{Block, Inst, Name, Op, Prim, Terminator};
use smallvec::SmallVec;

pub(crate) use self::extent::Range;
use crate::{
    Emitter, Expr, Instruction, Meaning, Operand, PhysicalRegister, Reader, Register, RegisterName,
    Role, Spec,
};

/// The name of an effect that the reader may drop if its two operands turn out to be one value.
pub const UNMET_EXPECTATION: &str = "a hardware loop that is not set up to come back here";

/// Something that an instruction writes.
pub enum Destination {
    /// The operand at this position.
    Operand(usize),
    /// A physical register that the meaning names, whether or not an operand does.
    Named(&'static str, Rc<PhysicalRegister>),
}

/// How an instruction leaves its block.
#[derive(Default)]
pub struct Exits {
    /// To the first of these blocks whose condition holds.
    pub branches: SmallVec<[(pipeproof_ir::Value, Block); 1]>,
    /// Otherwise by this, or else on to the next instruction.
    pub end: Option<Terminator>,
}

/// What an instruction does, held back until it is known to have been understood.
#[derive(Default)]
pub struct Outcome {
    /// In order, each with its pieces from the lowest up.
    pub writes: SmallVec<[(Destination, SmallVec<[pipeproof_ir::Value; 4]>); 2]>,
    /// Where control goes.
    pub exits: Exits,
    /// A result of a call, or of inline assembly, that stands for that itself.
    pub token: Option<pipeproof_ir::Value>,
    /// It accesses memory, and its opcode alone does not say how many bytes.
    pub is_masked: bool,
}

/// Inputs are the explicit operands that are not written, and results those that are. Each is
/// numbered from 0. A row that leaves an input unread has not understood the instruction.
pub struct Step<'e> {
    reader: &'e dyn Reader,
    spec: &'static Spec,
    emitter: &'e Emitter,
    inst: Instruction<'e>,
    parts: &'e [&'e str],
    /// How many instructions the current block had before this one.
    start: usize,
    /// Positions among all the operands.
    inputs: SmallVec<[usize; 8]>,
    results: SmallVec<[usize; 2]>,
    unread: Cell<u64>,
    guard: Option<Expr<'e>>,
    /// What the result is when the guard fails, if no tied operand says.
    otherwise: Option<Expr<'e>>,
    outcome: RefCell<Outcome>,
    is_approximate: Cell<bool>,
}

impl<'e> Step<'e> {
    /// Starts on `inst`, with the `parts` that [`Spec::meaning`] gave for its opcode.
    #[inline]
    pub fn new(reader: &'e dyn Reader, inst: Instruction<'e>, parts: &'e [&'e str]) -> Self {
        let emitter = reader.emitter();
        emitter.failed.set(false);
        let builder = emitter.builder.borrow();
        let (mut inputs, mut results) = (SmallVec::new(), SmallVec::new());
        for (position, operand) in inst.operands.iter().enumerate() {
            match operand {
                Operand::Register(register) if register.is_implicit => {}
                Operand::Register(register) if register.is_def => results.push(position),
                _ => inputs.push(position),
            }
        }
        let unread = Cell::new(inputs.iter().fold(0, |all, &position| all | flag(position)));
        Self {
            reader,
            spec: reader.spec(),
            emitter,
            inst,
            parts,
            start: builder.function.blocks[builder.current].insts.len(),
            inputs,
            results,
            unread,
            guard: None,
            otherwise: None,
            outcome: RefCell::default(),
            is_approximate: Cell::new(false),
        }
    }

    /// Lowers one of the target's own instructions.
    pub fn lower(&mut self, meaning: Meaning) {
        match meaning {
            Meaning::Call | Meaning::TailCall | Meaning::Unknown => self.apply(meaning),
            _ => (self.spec.around)(self, meaning),
        }
    }

    /// Lowers the instruction as `meaning` says, without what all the target's opcodes share.
    pub fn apply(&mut self, meaning: Meaning) {
        match meaning {
            Meaning::One(formula) => self.set(0, formula(self.arg(0))),
            Meaning::Two(formula) => self.set(0, formula(self.arg(0), self.arg(1))),
            Meaning::Three(formula) => self.set(0, formula(self.arg(0), self.arg(1), self.arg(2))),
            Meaning::Value(formula) => self.set(0, formula(self)),
            Meaning::Custom(lower) => lower(self),
            Meaning::Pure => self.opaque(),
            Meaning::Loads => self.load_somewhere(None, None),
            Meaning::Stores => self.store_somewhere(None, 0),
            Meaning::Jump => self.jump(0),
            Meaning::Return => self.reader.leave(self),
            Meaning::TailCall => {
                self.ordered(Op::Call);
                self.end(Terminator::Return(Vec::new()));
            }
            Meaning::Unknown if !self.inst.has_mask() => self.ordered(Op::Effect),
            Meaning::Call | Meaning::Unknown => self.ordered(Op::Call),
            Meaning::Pseudo => self.require(false),
            Meaning::Nothing | Meaning::Phi => {}
        }
    }

    /// Lowers the instruction as a call or an effect, which reads and writes all its operands.
    pub fn ordered(&self, op: fn(Name) -> Op) {
        self.unread.set(0);
        self.reader.ordered(self, op);
    }

    /// Makes opaque what the meaning left unwritten, and says whether the operands were as it
    /// expected. If not, the reader has to [`Self::discard`] this step, and lower the instruction
    /// anew as [`Meaning::Unknown`]. A call or an effect is right either way.
    #[must_use]
    pub fn complete(&self) -> bool {
        let has_read_all = self.unread.get() == 0;
        let accesses = self.has_emitted(|op| matches!(op, Op::Load(_) | Op::Store(_)));
        // What else it writes might depend on memory.
        self.require(!accesses || self.has_written_all());
        self.write_the_rest();
        // Instructions that round alike still differ in which NaN they give.
        let computes_float = self.has_emitted(|op| matches!(op, Op::Prim(Prim::Float(_))));
        if self.is_approximate.get() || computes_float && !accesses {
            self.hide_results(self.opcode());
        }
        has_read_all && !self.emitter.failed.get()
    }

    /// Whether this step has emitted an operation that is `wanted`.
    pub fn has_emitted(&self, wanted: fn(&Op) -> bool) -> bool {
        self.emitted().iter().any(|it| wanted(&it.op))
    }

    /// How many loads and stores this step has emitted.
    pub fn accesses(&self) -> usize {
        self.emitted().iter().filter(|it| it.access().is_some()).count()
    }

    fn emitted(&self) -> Ref<'_, [Inst]> {
        Ref::map(self.emitter.builder.borrow(), |it| {
            &it.function.blocks[it.current].insts[self.start..]
        })
    }

    /// Takes back all that this step has emitted.
    pub fn discard(&self) {
        let builder = &mut *self.emitter.builder.borrow_mut();
        builder.function.blocks[builder.current].insts.truncate(self.start);
    }

    /// What the instruction does so far, which [`Reader::ordered`] adds to.
    pub fn outcome(&self) -> RefMut<'_, Outcome> {
        self.outcome.borrow_mut()
    }

    /// What the reader is to carry out.
    pub fn into_outcome(self) -> Outcome {
        self.outcome.into_inner()
    }

    /// Declares that the instruction is not of a form that has a meaning here.
    pub fn fail(&self) -> Expr<'e> {
        self.emitter.fail()
    }

    /// Fails unless `condition` holds.
    pub fn require(&self, condition: bool) {
        if !condition {
            self.fail();
        }
    }

    /// Declares that the results are good enough for a run, and not for a proof.
    pub(crate) fn approximate(&self) {
        self.is_approximate.set(true);
    }

    /// Puts each result behind a barrier, which a proof gets past only with the same `name`.
    pub(crate) fn hide_results(&self, name: &str) {
        for value in self.outcome.borrow_mut().writes.iter_mut().flat_map(|(_, values)| values) {
            *value = self.emitter.expr(*value).barrier(name).value;
        }
    }

    pub(crate) fn is_big_endian(&self) -> bool {
        self.spec.is_big_endian
    }

    pub(crate) fn attributes(&self) -> &'e str {
        self.reader.attributes()
    }

    pub(crate) fn is_labelled(&self) -> bool {
        self.inst.is_labelled
    }

    /// The opcode in full.
    pub fn opcode(&self) -> &'e str {
        self.inst.opcode
    }

    /// What the choices and wildcards of the row's pattern matched. Missing ones are empty.
    pub(crate) fn parts<const N: usize>(&self) -> [&'e str; N] {
        std::array::from_fn(|index| self.parts.get(index).copied().unwrap_or_default())
    }

    fn role(&self, register: &Register) -> Role {
        match register.name {
            RegisterName::Physical(it) => self.reader.physical(it).1.role,
            RegisterName::Virtual(_) => Role::Ordinary,
        }
    }

    /// Whether `register` is an implicit operand that says nothing about what is computed.
    pub fn is_incidental(&self, register: &Register) -> bool {
        register.is_implicit
            && match self.role(register) {
                Role::Ordinary | Role::Zero => false,
                Role::Linkage => true,
                Role::Status => !self.reader.status_matters(),
            }
    }

    /// Notes that what follows is right only if two values are the same on every path here.
    /// Unless they are, an effect of unknown meaning stays in the way of any proof.
    pub(crate) fn expect_same(&self, actual: Expr<'e>, expected: Expr<'e>) {
        let op = Op::Effect(Name::from(UNMET_EXPECTATION));
        self.emitter.emit(op, &[actual, expected], &[]);
    }
}

/// The bit of `unread` for the operand at a position. Very late operands share one.
fn flag(position: usize) -> u64 {
    1 << position.min(63)
}
