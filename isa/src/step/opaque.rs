//! Results that are known only to be some function of the operands.

use super::Destination;
use crate::{Expr, Operand, Register, RegisterName, Step, Wide, piece_widths};

impl<'e> Step<'e> {
    /// Lowers the instruction as some function of its operands.
    pub fn opaque(&self) {
        let inputs: Vec<Expr> = (0..self.inputs()).flat_map(|input| self.any(input)).collect();
        self.opaque_of(inputs);
    }

    /// All that the instruction reads, as operands for an opaque operation.
    pub(crate) fn all_inputs(&self) -> Vec<Expr<'e>> {
        (0..self.inputs()).flat_map(|input| self.any(input)).chain(self.implicit_inputs()).collect()
    }

    /// Makes whatever else the instruction writes, such as flags, some function of its operands.
    pub(super) fn write_the_rest(&self) {
        if self.outcome.borrow().exits.end.is_none() && !self.unwritten().is_empty() {
            let is_data = |&input: &usize| !matches!(self.peek(input), Some(Operand::Block(_)));
            self.opaque_of(
                (0..self.inputs()).filter(is_data).flat_map(|it| self.any(it)).collect(),
            );
        }
    }

    /// An input of any kind, as operands for an opaque operation.
    pub(crate) fn any(&self, input: usize) -> Wide<'e> {
        match self.operand(input) {
            // It keeps its place, so that no other operand can be taken for it.
            Operand::NoRegister => [self.constant(1, 0)].into_iter().collect(),
            Operand::Int(_) => [self.sized(input, 64)].into_iter().collect(),
            _ => self.wide(input),
        }
    }

    pub(crate) fn implicit_inputs(&self) -> impl Iterator<Item = Expr<'e>> {
        let is_read = |it: &&Register| {
            // Under a guard, a tied operand is only what the result is when the guard fails.
            let is_fallback = it.tied_to.is_some() && self.guard.is_some();
            it.is_implicit && !it.is_def && !is_fallback && !self.is_incidental(it)
        };
        self.inst.registers().filter(is_read).flat_map(|it| self.reader.read(it))
    }

    /// Makes each result that has no value yet some function of `args` and the implicit operands.
    pub(crate) fn opaque_of(&self, mut args: Vec<Expr<'e>>) {
        args.extend(self.implicit_inputs());
        for (position, bits) in self.unwritten() {
            let piece = |(index, bits)| {
                let name = match (position, index) {
                    (0, 0) => self.opcode().to_owned(),
                    _ => format!("{}.{position}.{index}", self.opcode()),
                };
                self.unknown(&name, &args, bits)
            };
            let pieces: Wide = piece_widths(bits).enumerate().map(piece).collect();
            self.assign(Destination::Operand(position), &pieces);
        }
    }

    /// The position and the width of each operand that is to be written, and has not been.
    pub fn unwritten(&self) -> Vec<(usize, u32)> {
        let outcome = self.outcome.borrow();
        let is_written = |position: usize, operand: &Operand| {
            outcome.writes.iter().any(|(to, _)| match to {
                Destination::Operand(at) => *at == position,
                Destination::Named(_, written) => match operand.register().map(|it| it.name) {
                    Some(RegisterName::Physical(it)) => written.covers(self.reader.physical(it).1),
                    _ => false,
                },
            })
        };
        let unwritten = |(position, operand): (usize, &Operand)| {
            let register = operand.register().filter(|it| it.is_def && !self.is_incidental(it))?;
            (!is_written(position, operand)).then(|| (position, self.reader.bits(register)))
        };
        self.inst.operands.iter().enumerate().filter_map(unwritten).collect()
    }
}
