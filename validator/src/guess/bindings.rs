//! Finds, for each live value of AFTER, a value of BEFORE that it equals in every sample.

use std::cell::RefCell;

use pipeproof_ir::{Block, Definition, Prim, Value, signed};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Guesser;
use crate::check::{Ahead, Meaning, Rule, Walk};
use crate::pair::defined_in;
use crate::term::Term;

/// One arrival at a cut, with the visit of its window that is to be the anchor.
pub(super) struct Sample<'w, 'p> {
    pub(super) walk: &'w Walk<'p>,
    pub(super) visit: usize,
    ahead: RefCell<Ahead<'p>>,
}

impl<'w, 'p> Sample<'w, 'p> {
    pub(super) fn new(walk: &'w Walk<'p>, visit: usize) -> Self {
        Self { walk, visit, ahead: RefCell::new(Ahead::new(&walk.window.visits, visit)) }
    }

    pub(super) fn term(&self, meaning: Meaning) -> Option<Term> {
        self.walk.meaning(meaning, &mut self.ahead.borrow_mut())
    }

    fn shows(&self, value: Value, meaning: Meaning) -> bool {
        let (logic, facts) = (&self.walk.pair.logic, &self.walk.window.facts);
        let actual = self.walk.value(value);
        self.term(meaning).is_some_and(|term| logic.shows_equal(Rule::Binding, facts, actual, term))
    }

    fn matches(&self, value: Value, meaning: Meaning) -> bool {
        let (terms, actual) = (self.walk.pair.terms(), self.walk.value(value));
        self.term(meaning).is_some_and(|term| terms.refines(actual, term))
    }
}

/// BEFORE's values in one sample's window, by term.
pub(super) struct Index(FxHashMap<Term, SmallVec<[(Value, usize); 2]>>);

impl Index {
    pub(super) fn new(sample: &Sample) -> Self {
        let (visits, anchor) = (&sample.walk.window.visits, sample.visit);
        let mut index = FxHashMap::<Term, SmallVec<_>>::default();
        for visit in 0..=anchor + visits.stay(anchor) {
            for value in defined_in(sample.walk.pair.before.function, visits.block(visit)) {
                let entry = (value, visit.saturating_sub(anchor));
                index.entry(visits.value(value, visit)).or_default().push(entry);
            }
        }
        Self(index)
    }
}

/// The result of binding the live values at one cut.
#[derive(Default)]
pub(super) struct Bound {
    pub(super) bindings: Vec<(Value, Meaning)>,
    pub(super) unbound: usize,
}

/// Binds values against a fixed set of samples, of which the first is indexed.
pub(super) struct Binder<'a, 'p> {
    pub(super) guesser: &'a Guesser<'p>,
    pub(super) index: &'a Index,
    pub(super) samples: Vec<Sample<'a, 'p>>,
}

impl Binder<'_, '_> {
    fn block(&self) -> Block {
        self.samples[0].walk.block
    }

    pub(super) fn anchor(&self) -> Block {
        self.samples[0].walk.window.visits.block(self.samples[0].visit)
    }

    /// Binds every live value, or else the values that it is computed from.
    pub(super) fn bind_all(&self) -> Bound {
        let (mut bound, mut outcomes) = (Bound::default(), FxHashMap::default());
        for &value in self.guesser.liveness.at(self.block()) {
            bound.unbound += usize::from(!self.resolve(value, &mut outcomes, &mut bound.bindings));
        }
        bound
    }

    fn resolve(
        &self,
        value: Value,
        outcomes: &mut FxHashMap<Value, bool>,
        bindings: &mut Vec<(Value, Meaning)>,
    ) -> bool {
        let after = self.guesser.pair.after;
        if after.definitions.block(value).is_none() {
            return true;
        }
        if let Some(&outcome) = outcomes.get(&value) {
            return outcome;
        }
        let mut resolve = |value| crate::with_stack(|| self.resolve(value, outcomes, bindings));
        let was_bound = self.guesser.twins.contains_key(&value);
        let definition = after.pure_definition(value).filter(|_| !was_bound);
        let mut resolved = definition.is_some_and(|inst| inst.args.iter().all(|&arg| resolve(arg)));
        if !resolved && let Some(meaning) = self.meaning(value) {
            resolved = !matches!(meaning, Meaning::Counter { start, .. } if !resolve(start));
            bindings.push((value, meaning));
        }
        outcomes.insert(value, resolved);
        resolved
    }

    /// The best meaning for `value` that holds in every sample.
    pub(super) fn meaning(&self, value: Value) -> Option<Meaning> {
        let holds =
            |meaning: &Meaning| self.samples.iter().all(|sample| sample.matches(value, *meaning));
        let twin = self.guesser.twins.get(&value).map(|&value| Meaning::Before { value, visit: 0 });
        if let Some(twin) = twin.filter(holds) {
            return Some(twin);
        }
        let fitting = self.candidates(value).filter(holds);
        let best = fitting.min_by_key(|&meaning| self.rank(value, meaning));
        best.or_else(|| self.counter(value).filter(holds)).or_else(|| self.meaning_by_solver(value))
    }

    fn candidates(&self, value: Value) -> impl Iterator<Item = Meaning> {
        let term = self.samples[0].walk.value(value);
        let same_term = self.index.0.get(&term).into_iter().flatten().copied();
        // A phi that is undefined on the first way in is not in the index under this term.
        let phis = &self.guesser.pair.before.function.blocks[self.anchor()].phis;
        let phis = phis.iter().map(|phi| (phi.result, 0));
        same_term.chain(phis).map(|(value, visit)| Meaning::Before { value, visit })
    }

    /// The meaning that holds in the most samples from the first on, and how many those are.
    pub(super) fn nearest_meaning(&self, value: Value) -> Option<(Meaning, usize)> {
        let run = |meaning| {
            self.samples.iter().take_while(|sample| sample.matches(value, meaning)).count()
        };
        let scored = self.candidates(value).map(|meaning| (meaning, run(meaning)));
        let scored = scored.filter(|&(_, run)| run > 0);
        scored.min_by_key(|&(meaning, run)| (usize::MAX - run, self.rank(value, meaning)))
    }

    fn meaning_by_solver(&self, value: Value) -> Option<Meaning> {
        let (meaning, run) =
            self.guesser.pair.logic.uses_solver().then(|| self.nearest_meaning(value))??;
        self.samples[run..].iter().all(|sample| sample.shows(value, meaning)).then_some(meaning)
    }

    fn rank(&self, ours: Value, meaning: Meaning) -> impl Ord + use<> {
        let Meaning::Before { value, visit } = meaning else { return None };
        let (before, after) = (self.guesser.pair.before, self.guesser.pair.after);
        let is_above = before.is_defined_above(value, self.anchor());
        let same_side = is_above == after.is_defined_above(ours, self.block());
        Some((!same_side, self.guesser.likeness.distance(value, ours), visit))
    }

    /// `value` as a counter of AFTER's own, if it grows by a constant between the first samples.
    fn counter(&self, value: Value) -> Option<Meaning> {
        let (pair, block) = (self.guesser.pair, self.block());
        let Definition::Phi(home, position) = pair.after.definitions.of(value)? else {
            return None;
        };
        let [first, second, ..] = &self.samples[..] else { return None };
        let entry = *pair.after.cfg.predecessors(home).first()?;
        let start = pair.after.function.blocks[home].phis[position].input(entry)?;
        let ring = pair.before.ring(self.anchor()).filter(|_| home == block)?;
        let iterations = (second.visit.checked_sub(first.visit)? / ring.blocks.len()) as i128;
        let gap = pair.terms().binary(Prim::Sub, second.walk.value(value), first.walk.value(value));
        let gap = signed(pair.terms().as_constant(gap)?, pair.terms().bits(gap));
        Some(Meaning::Counter { start, step: gap.checked_div(iterations)? as u128 })
    }
}
