//! The arrivals at a cut from which its invariant is guessed.

use std::cell::RefCell;

use pipeproof_checker::symbolic::Ahead;
use pipeproof_checker::term::Term;
use pipeproof_checker::{Formula, Meaning, Part, Rule, Visit};
use pipeproof_ir::{Block, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::search::Walk;
use crate::solver::Effort;

/// One arrival at a cut, with the visit of its window that is to be the anchor.
pub(super) struct Sample<'w, 'p> {
    pub(super) walk: &'w Walk<'p>,
    pub(super) visit: Visit,
    pub(super) stride: Option<u32>,
    ahead: RefCell<Ahead<'p>>,
}

impl<'w, 'p> Sample<'w, 'p> {
    pub(super) fn new(walk: &'w Walk<'p>, visit: Visit) -> Self {
        Self::with_stride(walk, visit, None)
    }

    pub(super) fn with_stride(walk: &'w Walk<'p>, visit: Visit, stride: Option<u32>) -> Self {
        let ahead = RefCell::new(Ahead::new(&walk.window.visits, visit, stride));
        Self { walk, visit, stride, ahead }
    }

    pub(super) fn shows_fact(&self, fact: &Formula) -> bool {
        let (pair, window) = (self.walk.pair, &self.walk.window);
        let shows = |term| pair.logic.shows(Rule::Binding, &window.facts, term);
        let term = self.walk.formula(window, fact, &self.ahead.borrow());
        pair.solver.at_most(Effort::Linear, || term.is_some_and(shows))
    }

    pub(super) fn part(&self, part: Part) -> Option<Term> {
        self.walk.window.part(part, self.visit)
    }

    pub(super) fn anchor(&self) -> Block {
        self.walk.window.visits.block(self.visit)
    }

    /// The two terms that a binding says are equal.
    pub(super) fn equation(&self, value: Value, meaning: Meaning) -> Option<(Term, Term)> {
        self.walk.equation(&self.walk.window, value, meaning, &mut self.ahead.borrow_mut())
    }

    pub(super) fn shows(&self, value: Value, meaning: Meaning) -> bool {
        let (logic, facts) = (&self.walk.pair.logic, &self.walk.window.facts);
        self.equation(value, meaning)
            .is_some_and(|(actual, term)| logic.shows_equal(Rule::Binding, facts, actual, term))
    }

    pub(super) fn matches(&self, value: Value, meaning: Meaning) -> bool {
        self.equation(value, meaning)
            .is_some_and(|(actual, term)| self.walk.pair.terms().refines(actual, term))
    }
}

/// BEFORE's values in one sample's window, by term.
pub(super) struct Index {
    by_term: FxHashMap<Term, SmallVec<[(Value, Visit); 2]>>,
    /// The anchor's phis that have undefined bits here, and so may be chosen to be another term.
    indefinite: Vec<Value>,
}

impl Index {
    pub(super) fn new(sample: &Sample) -> Self {
        let (visits, anchor) = (&sample.walk.window.visits, sample.visit);
        let (function, end) = (sample.walk.pair.before.function, anchor + visits.stay(anchor) + 1);
        let mut by_term = FxHashMap::<Term, SmallVec<_>>::default();
        by_term.reserve(end.since(anchor) * visits.values(anchor).len());
        for visit in visits.dominating(anchor).skip(1).chain(anchor.until(end)) {
            for (value, &term) in function.defined_in(visits.block(visit)).zip(visits.values(visit))
            {
                let entry = (value, Visit(visit.since(anchor)));
                by_term.entry(term).or_default().push(entry);
            }
        }
        let phis = function.blocks[visits.block(anchor)].phis.iter().map(|phi| phi.result);
        let is_indefinite =
            |&phi: &Value| sample.walk.pair.terms().is_indefinite(visits.value(phi, anchor));
        Self { by_term, indefinite: phis.filter(is_indefinite).collect() }
    }

    /// The values that may be `term`.
    pub(super) fn find(&self, term: Term) -> impl Iterator<Item = (Value, Visit)> + use<'_> {
        let same = self.by_term.get(&term).into_iter().flatten().copied();
        same.chain(self.indefinite.iter().map(|&phi| (phi, Visit(0))))
    }
}
