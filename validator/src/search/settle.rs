//! Settles AFTER's guards, selects and divisions by what is known on the path.
//!
//! An expander that guards its stages computes `select(exists, new, old)` where BEFORE has only
//! `new`, and one that peels them may find an index by division. Once such a value is rewritten to
//! what it must be, the terms that are made from it are BEFORE's own, and match by form.

use pipeproof_checker::symbolic::{Ahead, COUNT_BITS};
use pipeproof_checker::term::Term;
use pipeproof_checker::{Formula, Rule, Step, Visit, with_stack};
use pipeproof_ir::{Inst, Op, Prim, Relation, Value};

use super::walk::Walk;
use crate::shapes::{divides, is_extreme};
use crate::solver::Effort;

/// The most iterations by which a quotient is looked for past the anchor's.
const MAX_QUOTIENT_LEAD: u128 = 24;

/// The error is a condition that has to be taken case by case.
type Settled = Result<(), Value>;

impl<'p> Walk<'p> {
    /// Runs pure instructions, and gives the block's next access or call if there is one. In a
    /// thorough search it settles the operands of that, or else all that leaves the block.
    pub(crate) fn run_to_access(&mut self) -> Result<Option<&'p Inst>, Value> {
        let (next, pair) = (self.after.run_pure(), self.pair);
        if pair.is_thorough() {
            pair.solver.at_most(Effort::Linear, || match next {
                Some(inst) => self.settle_operands(inst),
                None => self.settle_outputs(),
            })?;
        }
        Ok(next)
    }

    fn settle_operands(&mut self, inst: &Inst) -> Settled {
        if let Some(guard) = inst.guard() {
            self.look_ahead();
            let own = Some(self.value(guard));
            if self.window.events.iter().all(|event| event.action.guard() != own) {
                self.settle(guard, true)?;
            }
        }
        inst.args.iter().try_for_each(|&arg| self.settle(arg, false))
    }

    fn settle_outputs(&mut self) -> Settled {
        let (blocks, from) = (&self.pair.after.function.blocks, self.block);
        let terminator = &blocks[from].terminator;
        let phis = terminator.successors().into_iter().flat_map(|to| &blocks[to].phis);
        let mut outputs = phis.filter_map(|phi| phi.input(from)).chain(terminator.args().to_vec());
        outputs.try_for_each(|value| self.settle(value, false))
    }

    /// Rewrites `value` as far as the facts allow. A condition may also become a constant.
    fn settle(&mut self, value: Value, is_condition: bool) -> Settled {
        let (pair, term) = (self.pair, self.value(value));
        let is_unsettled = pair.shapes.as_ref().is_some_and(|it| it.unsettled.contains(&value));
        let state = |this: &Self| (this.value(value), this.window.facts.conditions().count());
        if !is_condition && (!is_unsettled || self.settled.get(&value) == Some(&state(self)))
            || pair.terms().as_constant(term).is_some()
        {
            return Ok(());
        }
        self.look_ahead();
        if !is_condition && self.window.mentions(term) {
            return Ok(());
        }
        let is_bound = self.origin.bindings.iter().any(|&(bound, _)| bound == value);
        if let Some(inst) = pair.after.pure_definition(value).filter(|_| !is_bound) {
            with_stack(|| self.settle_definition(inst, is_condition))?;
        }
        if is_condition {
            self.decide(value)?;
        }
        self.settled.insert(value, state(self));
        Ok(())
    }

    fn settle_definition(&mut self, inst: &Inst, is_condition: bool) -> Settled {
        let (value, terms) = (inst.results[0], self.pair.terms());
        let prim = if let Op::Prim(prim) = inst.op { prim } else { Prim::Barrier };
        let is_logic = matches!(prim, Prim::And | Prim::Or | Prim::Xor | Prim::Copy);
        let mut args = &inst.args[..];
        if prim == Prim::Select {
            self.settle(args[0], true)?;
            args = match terms.as_constant(self.value(args[0])) {
                Some(1) => &args[1..2],
                Some(_) => &args[2..],
                None => &args[1..],
            };
        }
        args.iter().try_for_each(|&arg| self.settle(arg, is_condition && is_logic))?;
        let earlier = self.value(value);
        let is_simplest = matches!(self.settled.get(&value), Some(&(term, _)) if term == earlier)
            && (is_extreme(prim) || divides(prim))
            && terms.graph().as_prim(earlier.normal).is_none_or(|(top, _)| top != prim);
        if !is_simplest && self.after.recompute(value).is_some() && self.value(value) != earlier {
            self.take(Step::Recompute(value));
        }
        let (term, is_open) = (self.value(value), |this: &Self| {
            terms.graph().as_prim(this.value(value).normal).is_some_and(|(top, _)| top == prim)
        });
        if is_open(self) && is_extreme(prim) && !self.window.mentions(term) {
            self.settle_extreme(value, prim, [args[0], args[1]]);
        } else if is_open(self) && divides(prim) && !self.window.mentions(term) {
            self.settle_division(value, prim, [args[0], args[1]]);
        }
        Ok(())
    }

    /// Makes `condition` a constant, if the facts decide it.
    fn decide(&mut self, condition: Value) -> Settled {
        let (terms, term) = (self.pair.terms(), self.value(condition));
        if terms.as_constant(term).is_some() || terms.is_indefinite(term) {
            return Ok(());
        }
        let cases = [(1, term), (0, terms.not(term))];
        let by_form = self.window.facts.truth(terms, term).map(u128::from);
        match by_form.or_else(|| cases.into_iter().find(|it| self.shows(it.1)).map(|it| it.0)) {
            Some(truth) => self.rewrite_to(condition, Formula::Constant(1, truth)),
            None if cases.into_iter().any(|(_, case)| self.steers(case)) => return Err(condition),
            None => {}
        }
        Ok(())
    }

    /// Whether `case` would decide the branch at which the window stops.
    fn steers(&self, case: Term) -> bool {
        let (terms, edges) = (self.pair.terms(), self.window.visits.edges());
        let follows = |edge| self.shows(terms.not(terms.binary(Prim::And, case, terms.not(edge))));
        edges.iter().all(|edge| !self.shows(edge.1)) && edges.iter().any(|edge| follows(edge.1))
    }

    fn settle_extreme(&mut self, value: Value, prim: Prim, [a, b]: [Value; 2]) {
        let relation = match prim {
            Prim::UMin => Relation::Ule,
            Prim::UMax => Relation::Uge,
            Prim::SMin => Relation::Sle,
            _ => Relation::Sge,
        };
        let wins = |&(x, y): &(Value, Value)| {
            self.shows(self.pair.terms().compare(relation, self.value(x), self.value(y)))
        };
        if let Some((winner, _)) = [(a, b), (b, a)].into_iter().find(wins) {
            self.rewrite_to(value, Formula::After(winner));
        }
    }

    /// Looks for the quotient among the counts of iterations near the anchor's.
    fn settle_division(&mut self, value: Value, prim: Prim, [a, b]: [Value; 2]) {
        let (terms, dividend, divisor) = (self.pair.terms(), self.value(a), self.value(b));
        let bits = terms.bits(dividend);
        let stride = u128::from(self.origin.stride.unwrap_or(1));
        let rest = |guess: &Formula| {
            let product = terms.binary(Prim::Mul, self.term(guess)?, divisor);
            Some(terms.binary(Prim::Sub, dividend, product))
        };
        let is_right = |guess: &Formula| {
            rest(guess).is_some_and(|rest| self.shows(terms.compare(Relation::Ult, rest, divisor)))
        };
        let leads = || 0..=MAX_QUOTIENT_LEAD.min(self.window.visits.end().0 as u128 + 1);
        let rates = (1..=stride).rev().filter(|&rate| stride.is_multiple_of(rate)).chain([0]);
        let mut guesses = rates.flat_map(|rate| leads().map(move |it| line(bits, rate, it)));
        let Some(guess) = guesses.find(is_right) else {
            // A negative range still has to be seen to give no iteration.
            return self.add_law(value, Formula::Constant(bits, 0));
        };
        self.add_law(value, guess.clone());
        let product = Formula::Apply(Prim::Mul, bits, vec![guess.clone(), Formula::After(b)]);
        let remainder = Formula::Apply(Prim::Sub, bits, vec![Formula::After(a), product]);
        self.rewrite_to(
            value,
            if matches!(prim, Prim::URem | Prim::SRem) { remainder } else { guess },
        );
    }

    fn add_law(&mut self, division: Value, guess: Formula) {
        // The solver knows what it is to divide by a constant.
        let divisor = self.pair.after.pure_definition(division).map(|it| self.value(it.args[1]));
        if divisor.is_none_or(|it| self.pair.terms().as_constant(it).is_some()) {
            return;
        }
        let law = self.term(&guess).and_then(|guess| self.law_of_division(division, guess));
        if let Some(law) = law.filter(|&law| self.window.facts.conditions().all(|it| it != law)) {
            self.window.facts.assume(self.pair.terms(), law);
            self.take(Step::Divide(division, guess));
        }
    }

    fn rewrite_to(&mut self, value: Value, simpler: Formula) {
        let Some(term) = self.term(&simpler) else { return };
        if self.after.rewrite(&self.window, value, term).is_ok() {
            self.take(Step::Rewrite(value, simpler));
        }
    }

    fn take(&mut self, step: Step) {
        self.pair.shapes.iter().for_each(|shapes| shapes.has_helped.set(true));
        self.record(step);
    }

    /// What `formula` is, with the trips and BEFORE's state of the path's own cut.
    pub(crate) fn term(&self, formula: &Formula) -> Option<Term> {
        let anchor = Ahead::new(&self.window.visits, Visit(0), self.origin.stride);
        self.formula(&self.window, formula, &anchor)
    }

    fn shows(&self, goal: Term) -> bool {
        self.pair.logic.shows(Rule::Binding, &self.window.facts, goal)
    }
}

/// `rate * trips + lead`.
fn line(bits: u32, rate: u128, lead: u128) -> Formula {
    if rate == 0 {
        return Formula::Constant(bits, lead);
    }
    let resize = if bits > COUNT_BITS { Prim::ZExt } else { Prim::Extract(0) };
    let trips = Formula::Apply(resize, bits, vec![Formula::Trips]);
    let scaled = Formula::Apply(Prim::Mul, bits, vec![trips, Formula::Constant(bits, rate)]);
    Formula::Apply(Prim::Add, bits, vec![scaled, Formula::Constant(bits, lead)])
}
