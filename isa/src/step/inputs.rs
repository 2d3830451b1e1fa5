//! The operands that an instruction reads.

use super::flag;
use crate::{Expr, Operand, Register, RegisterName, Step, Wide};

impl<'e> Step<'e> {
    /// How many inputs there are.
    pub fn inputs(&self) -> usize {
        self.inputs.len()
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

    /// Whether `operand` is the physical register `name`.
    pub(crate) fn is_named(&self, operand: &Operand, name: &str) -> bool {
        let physical = |it| self.reader.physical(it).0 == name;
        matches!(operand.register(), Some(&Register { name: RegisterName::Physical(it), .. }) if physical(it))
    }

    /// Whether the instruction has an operand that writes the physical register `name`.
    pub(crate) fn writes(&self, name: &str) -> bool {
        self.names(name, true)
    }

    fn names(&self, name: &str, is_def: bool) -> bool {
        let fits = |operand: &&Operand| operand.register().is_some_and(|it| it.is_def == is_def);
        self.inst.operands.iter().filter(fits).any(|operand| self.is_named(operand, name))
    }

    /// Declares that the result depends on the physical register `name`, which an operand should read.
    pub(crate) fn depends_on(&self, name: &str) {
        if !self.names(name, false) {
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
}
