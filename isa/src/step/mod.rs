//! One instruction in the course of being lowered: all that a row of an opcode table can see and do.

mod control;
mod exceptions;
mod extent;
mod lanes;
mod memory;
mod opaque;
mod symbols;

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::Rc;

use pipeproof_ir::{Block, Inst, Name, Op, Prim, Terminator};
use smallvec::{SmallVec, smallvec};

pub(crate) use self::extent::Range;
use crate::memo::Memo;
use crate::{
    Emitter, Expr, Instruction, Meaning, Operand, PhysicalRegister, Reader, Register, RegisterName,
    Role, Spec, Wide, join, total_bits,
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

    /// How many inputs there are.
    pub fn inputs(&self) -> usize {
        self.inputs.len()
    }

    pub(crate) fn results(&self) -> usize {
        self.results.len()
    }

    /// An input as it is written, without counting it as read.
    pub fn peek(&self, input: usize) -> Option<&'e Operand<'e>> {
        self.inputs.get(input).map(|&position| &self.inst.operands[position])
    }

    /// An input as it is written, which then counts as read.
    pub fn operand(&self, input: usize) -> &'e Operand<'e> {
        let Some(&position) = self.inputs.get(input) else {
            self.fail();
            return &Operand::NoRegister;
        };
        self.unread.set(self.unread.get() & !flag(position));
        &self.inst.operands[position]
    }

    /// Removes an input, so that the later ones move down.
    pub fn take(&mut self, input: usize) -> &'e Operand<'e> {
        let operand = self.operand(input);
        if input < self.inputs.len() {
            self.inputs.remove(input);
        }
        operand
    }

    /// Removes the last result if it is the physical register `name`.
    pub(crate) fn take_result(&mut self, name: &str) -> bool {
        let last = self.results.last().map(|&position| &self.inst.operands[position]);
        last.is_some_and(|operand| self.is_named(operand, name)) && self.results.pop().is_some()
    }

    /// Whether `operand` is the physical register `name`.
    pub(crate) fn is_named(&self, operand: &Operand, name: &str) -> bool {
        let physical = |it| self.reader.physical(it).0 == name;
        matches!(operand.register(), Some(&Register { name: RegisterName::Physical(it), .. }) if physical(it))
    }

    /// Whether the instruction has an operand that writes the physical register `name`.
    pub(crate) fn writes(&self, name: &str) -> bool {
        let is_def = |operand: &&Operand| operand.register().is_some_and(|it| it.is_def);
        self.inst.operands.iter().filter(is_def).any(|operand| self.is_named(operand, name))
    }

    /// Declares that the result depends on the physical register `name`, which an operand should read.
    pub(crate) fn depends_on(&self, name: &str) {
        let is_use = |operand: &&Operand| operand.register().is_some_and(|it| !it.is_def);
        if !self.inst.operands.iter().filter(is_use).any(|operand| self.is_named(operand, name)) {
            self.reader.reads_unannounced();
        }
    }

    /// Whether two inputs name one register.
    pub(crate) fn is_same_register(&self, first: usize, second: usize) -> bool {
        let name = |input| match self.peek(input)?.register()?.name {
            RegisterName::Physical(it) => Some(self.reader.physical(it).0),
            RegisterName::Virtual(_) => None,
        };
        name(first).is_some() && name(first) == name(second)
    }

    /// What the physical register that is a result held before.
    pub(crate) fn old_result(&self, result: usize) -> Expr<'e> {
        let old = self.results.get(result).map(|&at| self.previous(&Destination::Operand(at)));
        self.single(&old.unwrap_or_default())
    }

    /// Whether coalescing may put the zero register at `input`, where it means something else.
    pub(crate) fn may_become_zero_register(&self, input: usize) -> bool {
        let register = self.peek(input).and_then(Operand::register);
        register.is_some_and(|it| self.reader.may_become_zero_register(it))
    }

    /// Whether the function may write the register at `input`, other than by a call.
    pub(crate) fn is_ever_set(&self, input: usize) -> bool {
        self.peek(input).and_then(Operand::register).is_none_or(|it| self.reader.is_ever_set(it))
    }

    /// An input that is an immediate.
    pub fn int(&self, input: usize) -> i64 {
        let &Operand::Int(number) = self.operand(input) else {
            self.fail();
            return 0;
        };
        number
    }

    /// A small immediate that is not negative: a position, a width or a lane.
    pub(crate) fn index(&self, input: usize) -> u32 {
        let index = u16::try_from(self.int(input));
        self.require(index.is_ok());
        index.unwrap_or_default().into()
    }

    pub(crate) fn is_symbol(&self, input: usize) -> bool {
        matches!(self.peek(input), Some(Operand::Symbol(_)))
    }

    /// `number`, at a width of `bits`.
    pub fn constant(&self, bits: u32, number: i64) -> Expr<'e> {
        self.emitter.constant(bits, i128::from(number).cast_unsigned())
    }

    /// An input's value. An immediate takes the width of the first result, or of an address.
    pub(crate) fn arg(&self, input: usize) -> Expr<'e> {
        match self.peek(input) {
            Some(Operand::Int(_)) if self.results() > 0 => self.sized(input, self.bits(0)),
            Some(Operand::Int(_)) => self.pointer(input),
            _ => self.single(&self.wide(input)),
        }
    }

    /// The first `N` inputs.
    pub(crate) fn args<const N: usize>(&self) -> [Expr<'e>; N] {
        std::array::from_fn(|input| self.arg(input))
    }

    /// An input that has `bits` bits, or an immediate at that width.
    pub(crate) fn sized(&self, input: usize, bits: u32) -> Expr<'e> {
        match self.peek(input) {
            Some(Operand::Int(_)) => self.constant(bits, self.int(input)),
            _ => {
                Some(self.arg(input)).filter(|it| it.bits() == bits).unwrap_or_else(|| self.fail())
            }
        }
    }

    pub(crate) fn pointer(&self, input: usize) -> Expr<'e> {
        self.sized(input, self.spec.pointer_bits)
    }

    /// An address relative to the instruction's own, which only a symbol makes known.
    pub(crate) fn pc_relative(&self, input: usize) -> Expr<'e> {
        self.require(self.is_symbol(input));
        self.pointer(input)
    }

    /// A register of any width, or a symbol.
    pub fn wide(&self, input: usize) -> Wide<'e> {
        match self.operand(input) {
            Operand::Register(register) => self.reader.read(register),
            Operand::Symbol(symbol) => [self.reader.symbol(symbol, None)].into_iter().collect(),
            _ => [self.fail()].into_iter().collect(),
        }
    }

    /// The only one of `pieces`. It fails if there are more.
    pub fn single(&self, pieces: &[Expr<'e>]) -> Expr<'e> {
        if let &[only] = pieces { only } else { self.fail() }
    }

    /// The width of a result.
    pub fn bits(&self, result: usize) -> u32 {
        let register = self.result_register(result);
        register.map_or_else(|| self.fail().bits(), |register| self.reader.bits(register))
    }

    /// The register that is a result.
    pub fn result_register(&self, result: usize) -> Option<&'e Register<'e>> {
        self.inst.operands[*self.results.get(result)?].register()
    }

    /// Gives a result its value, which must have its width.
    pub fn set(&self, result: usize, value: Expr<'e>) {
        self.set_wide(result, &[value]);
    }

    /// The same, in pieces.
    pub fn set_wide(&self, result: usize, pieces: &[Expr<'e>]) {
        match self.results.get(result) {
            Some(&position) if total_bits(pieces) == self.bits(result) => {
                self.assign(Destination::Operand(position), &join(pieces));
            }
            _ => self.require(false),
        }
    }

    /// What has been made a result so far.
    pub(crate) fn result(&self, result: usize) -> Expr<'e> {
        let outcome = self.outcome.borrow();
        let is_it = |to: &Destination| matches!(to, Destination::Operand(at) if Some(at) == self.results.get(result));
        match outcome.writes.iter().find(|(to, _)| is_it(to)).map(|(_, values)| &values[..]) {
            Some(&[value]) => self.emitter.expr(value),
            _ => self.fail(),
        }
    }

    /// The pieces of a physical register, one for each of its units, the lowest first.
    pub(crate) fn read(&self, name: &'static str) -> Wide<'e> {
        self.reader.read_fields(&self.described(name))
    }

    fn described(&self, name: &str) -> Rc<PhysicalRegister> {
        thread_local! {
            static REGISTERS: Memo<Option<Rc<PhysicalRegister>>> = Memo::new();
        }
        let find = || PhysicalRegister::described(name, self.spec).map(Rc::new);
        REGISTERS.with(|memo| memo.get(self.spec, name, find)).expect("a meaning names only these")
    }

    pub(crate) fn write(&self, name: &'static str, pieces: &[Expr<'e>]) {
        let register = self.described(name);
        self.require(register.bits() == total_bits(pieces));
        self.assign(Destination::Named(name, register), pieces);
    }

    /// Makes the whole instruction depend on `condition`.
    pub(crate) fn predicate(&mut self, condition: Expr<'e>) {
        self.guard = Some(condition);
    }

    /// Removes an input, which is to be the result if the instruction is not executed.
    pub(crate) fn otherwise(&mut self, input: usize) {
        self.otherwise = Some(self.arg(input));
        self.take(input);
    }

    fn assign(&self, to: Destination, pieces: &[Expr<'e>]) {
        let guarded = self.guard.map(|guard| {
            let previous = self.otherwise.map_or_else(|| self.previous(&to), |it| smallvec![it]);
            self.require(previous.len() == pieces.len());
            pieces.iter().zip(previous).map(|(&new, old)| guard.select(new, old)).collect::<Wide>()
        });
        let mut values = SmallVec::new();
        guarded.as_deref().unwrap_or(pieces).iter().for_each(|piece| values.push(piece.value));
        self.outcome.borrow_mut().writes.push((to, values));
    }

    /// What a predicated instruction leaves in a register when it is not executed.
    fn previous(&self, of: &Destination) -> Wide<'e> {
        let position = match of {
            Destination::Named(_, register) => return self.reader.read_fields(register),
            Destination::Operand(position) => *position,
        };
        let is_tied = |it: &&Register| !it.is_def && it.tied_to.map(usize::from) == Some(position);
        let is_physical = |it: &&Register| matches!(it.name, RegisterName::Physical(_));
        let own = || self.inst.operands[position].register().filter(is_physical);
        self.inst
            .registers()
            .find(is_tied)
            .or_else(own)
            .map(|it| self.reader.read(it))
            .unwrap_or_default()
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
