//! What is known on a path, and what follows from it without a solver.

use std::rc::Rc;

use pipeproof_ir::{Prim, Relation, mask};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::ranges::Ranges;
use crate::stack::with_stack;
use crate::term::{Id, Store, Term, Terms};

/// How many nodes of one condition are looked at before it is left to the solver.
const MAX_STEPS: u32 = 1024;

/// Conditions that are yet to be learnt, each with its outcome.
type Implied = SmallVec<[(Id, bool); 4]>;

/// A conjunction of conditions.
#[derive(Clone, Default)]
pub struct Facts {
    conditions: Vec<Term>,
    /// More conditions, which only the solver is told of.
    background: Rc<[Term]>,
    literals: FxHashMap<Id, bool>,
    /// For each sum that has been compared with a constant, the values that it may still have.
    ranges: FxHashMap<Id, Ranges>,
    /// Pairs of which the first is at most the second, by `Ult` or by `Slt`.
    orders: Vec<(Relation, Id, Id)>,
    /// Indefinite conditions that some occurrence has made true. Another may still make them false.
    chosen: Vec<Term>,
    contradictory: bool,
}

impl Facts {
    pub(crate) fn set_background(&mut self, terms: &Terms, mut conditions: Vec<Term>) {
        conditions.retain(|&condition| !terms.is_indefinite(condition));
        self.background = conditions.into();
    }

    /// All that is known, other than what is indefinite.
    pub fn conditions(&self) -> impl Iterator<Item = Term> {
        self.background.iter().chain(&self.conditions).copied()
    }

    /// The opposite of `goal`, and the facts that shared symbols link to it, or all if it has none.
    pub fn denial(&self, terms: &Terms, goal: Term) -> Vec<Id> {
        let (focus, graph) = (terms.not(goal).normal, terms.graph());
        let symbols =
            |id| -> Vec<Id> { graph.symbols([id]).into_iter().map(|(id, _)| id).collect() };
        let mut linked: FxHashSet<Id> = symbols(focus).into_iter().collect();
        let takes_all = linked.is_empty();
        let mut rest: Vec<_> = self.conditions().map(|c| (c.normal, symbols(c.normal))).collect();
        let mut chosen = vec![focus];
        while let Some(at) =
            rest.iter().position(|(_, own)| takes_all || own.iter().any(|id| linked.contains(id)))
        {
            let (condition, own) = rest.swap_remove(at);
            chosen.push(condition);
            linked.extend(own);
        }
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    }

    pub(super) fn is_contradictory(&self) -> bool {
        self.contradictory
    }

    /// AFTER's own form of the indefinite `condition`, if its latest branch on that found it true.
    /// BEFORE is then free to choose the same.
    pub(super) fn chosen(&self, condition: Term) -> Option<Term> {
        self.chosen.iter().copied().find(|&it| it == condition)
    }

    /// Adds `condition`.
    pub fn assume(&mut self, terms: &Terms, condition: Term) {
        if terms.is_indefinite(condition) {
            let opposite = terms.not(condition);
            self.chosen.retain(|&other| other != opposite);
            self.chosen.push(condition);
            return;
        }
        self.conditions.push(condition);
        let mut pending: Implied = smallvec![(condition.normal, true)];
        while let Some((id, outcome)) = pending.pop() {
            let (id, outcome) = terms.graph().as_not(id).map_or((id, outcome), |it| (it, !outcome));
            // A conjunction is evaluated part by part as it is learnt, and once is enough.
            let is_split = outcome && matches!(terms.graph().as_prim(id), Some((Prim::And, _)));
            let evaluate = || self.evaluate(terms, id, &mut { MAX_STEPS });
            match if is_split { self.literals.get(&id).copied() } else { evaluate() } {
                Some(known) => self.contradictory |= known != outcome,
                None => self.learn(terms, id, outcome, &mut pending),
            }
        }
    }

    /// Notes that the undecided `id` has `outcome`, and queues what that implies of its operands.
    fn learn(&mut self, terms: &Terms, id: Id, outcome: bool, implied: &mut Implied) {
        self.literals.insert(id, outcome);
        let shape = terms.graph().as_prim(id);
        if let Some((Prim::Compare(relation @ (Relation::Ult | Relation::Slt)), [a, b, _])) = shape
        {
            let (low, high) = if outcome { (a, b) } else { (b, a) };
            self.orders.push((relation, low, high));
        }
        if let Some((Prim::And, [a, b, _])) = shape {
            for (operand, other) in [(a, b), (b, a)] {
                if outcome || self.evaluate(terms, other, &mut { MAX_STEPS }) == Some(true) {
                    implied.push((operand, outcome));
                }
            }
        } else if let Some(test) = terms.as_range_test(id) {
            let allowed = Ranges::of(test, outcome);
            let earlier = self.ranges.entry(test.subject);
            earlier.and_modify(|it| *it = it.intersection(&allowed)).or_insert(allowed);
        }
    }

    /// The value that `condition` must have, if its form shows it.
    pub fn truth(&self, terms: &Terms, condition: Term) -> Option<bool> {
        self.evaluate(terms, condition.normal, &mut { MAX_STEPS })
    }

    fn evaluate(&self, terms: &Terms, id: Id, steps: &mut u32) -> Option<bool> {
        *steps = steps.checked_sub(1)?;
        if let Some(value) = terms.graph().as_constant(id) {
            return Some(value == 1);
        }
        if let Some(&known) = self.literals.get(&id) {
            return Some(known);
        }
        let (prim, [a, b, _]) = terms.graph().as_prim(id)?;
        let mut operand = |id| with_stack(|| self.evaluate(terms, id, steps));
        match prim {
            Prim::Xor => Some(operand(a)? != operand(b)?),
            Prim::And => match (operand(a), operand(b)) {
                (Some(false), _) | (_, Some(false)) => Some(false),
                (first, second) => first.and(second),
            },
            Prim::Compare(relation) => self.by_range(terms, id).or_else(|| {
                let is_less = self.is_between(terms, relation, a, b, 1);
                (is_less || self.is_between(terms, relation, b, a, 0)).then_some(is_less)
            }),
            _ => None,
        }
    }

    fn by_range(&self, terms: &Terms, comparison: Id) -> Option<bool> {
        let test = (!self.ranges.is_empty()).then(|| terms.as_range_test(comparison))??;
        let allowed = self.ranges.get(&test.subject)?;
        let never = |outcome: bool| !Ranges::of(test, outcome).meets(allowed);
        [true, false].into_iter().find(|&outcome| never(!outcome))
    }

    /// Whether `a` is at least `margin` below `b`, because they lie constant distances inside two
    /// values that are in order and are far enough apart. This is how a count of the iterations
    /// that are left vouches for each of their exit tests.
    fn is_between(&self, terms: &Terms, relation: Relation, a: Id, b: Id, margin: u128) -> bool {
        let lacks_room = |&(order, low, high): &(Relation, Id, Id)| {
            let gap = |from, to| terms.graph().constant_gap(to, from);
            let (above, below) = (order == relation).then(|| gap(low, a).zip(gap(b, high)))??;
            let bits = terms.graph().bits(a);
            let needed =
                above.checked_add(below)?.checked_add(margin).filter(|&it| it <= mask(bits))?;
            let room = terms.binary(Prim::Sub, high.into(), low.into());
            let is_short = terms.compare(Relation::Ult, room, terms.constant(bits, needed));
            let by_value = terms.as_constant(is_short).map(|it| it == 1);
            by_value.or_else(|| self.by_range(terms, is_short.normal))
        };
        self.orders.iter().any(|order| lacks_room(order) == Some(false))
    }
}
