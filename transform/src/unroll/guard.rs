//! Asks whether a kernel's worth of iterations will run.
//!
//! Repeating the loop's own updates and tests is always exact, but costs more than a vector kernel
//! does. So a counter that is compared with a bound has its distance from the bound tested once.

use pipeproof_ir::{Block, Op, Prim, Relation, Terminator, Type, Value, mask, signed};

use super::strip::{State, Strip};
use crate::{Carried, Node, Source};

/// Each relation, then the one with its operands swapped, then its negation.
const RELATIONS: [[Relation; 3]; 10] = {
    use Relation::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    [
        [Eq, Eq, Ne],
        [Ne, Ne, Eq],
        [Ult, Ugt, Uge],
        [Ule, Uge, Ugt],
        [Ugt, Ult, Ule],
        [Uge, Ule, Ult],
        [Slt, Sgt, Sge],
        [Sle, Sge, Sgt],
        [Sgt, Slt, Sle],
        [Sge, Sle, Slt],
    ]
};

/// A loop that goes on while a counter, which moves toward `bound`, is in `relation` to it.
struct Counted {
    counter: Carried,
    step: i128,
    /// Whether the counter is tested after its update.
    is_updated: bool,
    relation: Relation,
    bound: Value,
    /// Whether the loop goes on at the bound itself.
    is_inclusive: bool,
}

impl Strip<'_> {
    /// Ends the current block with a branch that goes onward only if `factor` iterations from
    /// `start` will run. `pending` is the exit condition of the iteration before `start`, unless
    /// the first of them is sure to run.
    pub(super) fn guard(&mut self, start: &State, pending: Option<Value>, targets: [Block; 2]) {
        if let Some(counted) = self.counted() {
            let condition = self.is_far_enough(&counted, start, pending.is_some());
            let [then, otherwise] = targets;
            return self.out.terminate(Terminator::Branch { condition, then, otherwise });
        }
        let control: Vec<Node> = self.body.control().collect();
        let ahead = self.run(start, self.factor - 1, &control, "ahead");
        let tests: Vec<Value> = ahead.iter().map(|it| self.read(it, self.body.condition)).collect();
        let join = if self.body.continues_on { Prim::And } else { Prim::Or };
        let all = pending.into_iter().chain(tests).reduce(|a, b| self.out.binary(join, a, b));
        self.branch_as_loop(all.expect("a kernel has two iterations or more"), targets);
    }

    fn counted(&self) -> Option<Counted> {
        let body = self.body;
        let Source::Result(test, _) = body.condition else { return None };
        let test = &body.operations[test];
        let Op::Prim(Prim::Compare(written)) = self.original.inst(test.site).op else {
            return None;
        };
        let row = |relation| RELATIONS.into_iter().find(|row| row[0] == relation);
        let (subject, bound, relation) = match test.reads[..] {
            [subject, Source::Invariant(bound)] => (subject, bound, written),
            [Source::Invariant(bound), subject] => (subject, bound, row(written)?[1]),
            _ => return None,
        };
        let relation = if body.continues_on { relation } else { row(relation)?[2] };
        let (update, _, distance) = body.producer(subject)?;
        let (counter, step) = body.operations[update].counts?;
        let is_updated = distance == 0;
        if !is_updated && subject != Source::Carried(counter) {
            return None;
        }
        let bits = self.original.bits(bound);
        let step = signed(step, bits);
        let is_inclusive = match (relation, step.signum()) {
            (Relation::Ne, 1 | -1) => false,
            (Relation::Ult | Relation::Slt, 1) | (Relation::Ugt | Relation::Sgt, -1) => false,
            (Relation::Ule | Relation::Sle, 1) | (Relation::Uge | Relation::Sge, -1) => true,
            _ => return None,
        };
        let span = step.unsigned_abs().checked_mul(self.factor.into())?;
        let counted = Counted { counter, step, is_updated, relation, bound, is_inclusive };
        (span <= mask(bits)).then_some(counted)
    }

    /// If the first test passes and the bound is further off than the counter goes by the last,
    /// the counter does not wrap in between, and every test passes.
    fn is_far_enough(&mut self, counted: &Counted, start: &State, is_pending: bool) -> Value {
        let &Counted { counter, step, is_updated, relation, bound, is_inclusive } = counted;
        let tests = self.factor - 1 + u32::from(is_pending);
        let (mut tested, out) = (start[counter], &mut self.out);
        let number = Type::int(out.function.bits(tested));
        if is_updated != is_pending {
            let offset = if is_updated { step } else { step.wrapping_neg() } as u128;
            let known = out.function.constant(tested);
            let sum = out.constant(number, offset.wrapping_add(known.unwrap_or(0)));
            tested = if known.is_some() { sum } else { out.binary(Prim::Add, tested, sum) };
        }
        let gap = out.variable(number, Some("gap".into()));
        let operands = if step > 0 { [bound, tested] } else { [tested, bound] };
        out.define(&[gap], Op::Prim(Prim::Sub), &operands);
        let span = out.constant(number, step.unsigned_abs() * u128::from(tests - 1));
        let is_far =
            out.compare(if is_inclusive { Relation::Uge } else { Relation::Ugt }, gap, span);
        if relation == Relation::Ne {
            return is_far;
        }
        let passes = out.compare(relation, tested, bound);
        out.binary(Prim::And, passes, is_far)
    }
}
