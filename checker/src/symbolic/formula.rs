//! What a certificate may say in its own words: facts at a cut, and simpler forms of AFTER's values.

use pipeproof_ir::{Definition, Op, Type, Value, law_of_division};

use super::unmet::{Shown, Unmet};
use super::visits::Ahead;
use super::walk::Walk;
use super::window::Window;
use crate::bounds::is_part;
use crate::invariant::Formula;
use crate::rule::Rule;
use crate::term::Term;

impl Walk<'_> {
    /// What `formula` comes to, if it is well-formed and definite, and names only what is in scope.
    pub fn formula(&self, window: &Window, formula: &Formula, ahead: &Ahead) -> Option<Term> {
        let (terms, fits) = (self.pair.terms(), |bits| (1..=Type::MAX_BITS).contains(&bits));
        let term = match *formula {
            Formula::Constant(bits, value) => fits(bits).then(|| terms.constant(bits, value)),
            Formula::Before(part) if is_part(self.pair.before, part) => {
                window.part(part, ahead.anchor)
            }
            Formula::After(value) if self.is_in_scope(value) => Some(self.value(value)),
            Formula::Trips => ahead.count_and_trips().map(|[_, trips]| trips),
            Formula::Apply(prim, bits, ref args) if fits(bits) => {
                let args = args.iter().map(|arg| self.formula(window, arg, ahead));
                let args: Vec<Term> = args.collect::<Option<_>>()?;
                let widths: Vec<u32> = args.iter().map(|&arg| terms.bits(arg)).collect();
                prim.accepts(&widths, bits).then(|| terms.prim(prim, bits, &args))
            }
            _ => None,
        };
        term.filter(|&term| !terms.is_indefinite(term))
    }

    fn is_in_scope(&self, value: Value) -> bool {
        match self.pair.after.definitions.of(value) {
            Some(Definition::Phi(home, _)) if home == self.block => true,
            Some(Definition::Inst(at)) if at.block == self.block => (at.index as usize) < self.ran,
            Some(_) => self.pair.after.is_defined_above(value, self.block),
            None => self.pair.after.function.values.is_valid(value),
        }
    }

    /// Shows that `value` is `simpler`, and goes on with that in its place.
    pub fn rewrite(&mut self, window: &Window, value: Value, simpler: Term) -> Shown {
        let line = self.pair.after.function.blocks[self.block].line;
        self.is_in_scope(value).then_some(()).ok_or(Unmet::new(Rule::Binding, line))?;
        window.same(Rule::Binding, line, self.value(value), simpler)?;
        self.rewritten.insert(value, simpler);
        Ok(())
    }

    /// Computes the pure `value` again, if it is in scope. Its operands have not changed since.
    pub fn recompute(&mut self, value: Value) -> Option<()> {
        let inst = self.pair.after.pure_definition(value).filter(|_| self.is_in_scope(value))?;
        let term = self.pair.terms().compute(self.pair.after, inst, |arg| self.value(arg));
        self.rewritten.insert(value, term);
        Some(())
    }

    /// What is true of the quotient or remainder `result`, for any `guess` at the quotient.
    pub fn law_of_division(&self, result: Value, guess: Term) -> Option<Term> {
        let (terms, inst) = (self.pair.terms(), self.pair.after.pure_definition(result)?);
        let (&Op::Prim(prim), &[a, b]) = (&inst.op, &inst.args[..]) else { return None };
        let (args, bits) = ([self.value(a), self.value(b), guess], terms.bits(guess));
        args.iter().all(|&it| terms.bits(it) == bits && !terms.is_indefinite(it)).then_some(())?;
        let apply = |prim, bits, args: &[Term]| terms.prim(prim, bits, args);
        law_of_division(prim, bits, args, &|number| terms.constant(bits, number), &apply)
    }
}
