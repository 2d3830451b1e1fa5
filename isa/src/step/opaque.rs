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
        if self.outcome.borrow().exits.end.is_none() && !self.has_written_all() {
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
        let positions = 0..self.inst.operands.len();
        positions.filter_map(|at| Some((at, self.reader.bits(self.unwritten_at(at)?)))).collect()
    }

    pub(super) fn has_written_all(&self) -> bool {
        (0..self.inst.operands.len()).all(|at| self.unwritten_at(at).is_none())
    }

    #[inline]
    fn unwritten_at(&self, position: usize) -> Option<&Register<'e>> {
        let register = self.inst.operands[position].register().filter(|it| it.is_def)?;
        let is_it = |(to, _): &(Destination, _)| match (to, register.name) {
            (Destination::Operand(at), _) => *at == position,
            (Destination::Named(_, written), RegisterName::Physical(it)) => {
                written.covers(self.reader.physical(it).1)
            }
            (Destination::Named(..), RegisterName::Virtual(_)) => false,
        };
        let is_written = self.outcome.borrow().writes.iter().any(is_it);
        (!is_written && !self.is_incidental(register)).then_some(register)
    }
}
