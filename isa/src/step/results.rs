//! The results of an instruction, and the physical registers that its meaning names.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::Destination;
use crate::memo::Memo;
use crate::{Expr, PhysicalRegister, Register, RegisterName, Step, Wide, join, total_bits};

impl<'e> Step<'e> {
    pub(crate) fn results(&self) -> usize {
        self.results.len()
    }

    /// Removes the last result if it is the physical register `name`.
    pub(crate) fn take_result(&mut self, name: &str) -> bool {
        let last = self.results.last().map(|&position| &self.inst.operands[position]);
        last.is_some_and(|operand| self.is_named(operand, name)) && self.results.pop().is_some()
    }

    /// What the physical register that is a result held before.
    pub(crate) fn old_result(&self, result: usize) -> Expr<'e> {
        let old = self.results.get(result).map(|&at| self.previous(&Destination::Operand(at)));
        self.single(&old.unwrap_or_default())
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

    pub(super) fn assign(&self, to: Destination, pieces: &[Expr<'e>]) {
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
}
