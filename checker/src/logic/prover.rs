//! Every logical question goes through here, so that each answer that is used can be recorded.

use std::cell::RefCell;

use pipeproof_ir::Relation;
use pipeproof_solver::{Budget, Question, Undefined};
use rustc_hash::FxHashSet;

use super::facts::Facts;
use crate::rule::Rule;
use crate::term::{Id, Term, Terms};

/// Decides what form alone does not. A guesser brings its own, and a check always uses Z3.
pub trait Solver {
    /// Whether `goal` can be shown to follow from `facts`.
    fn entails(&self, terms: &Terms, facts: &Facts, goal: Term) -> bool;
}

/// Asks Z3, and remembers which conditions it found impossible.
pub(crate) struct Z3<'c> {
    budget: Budget<'c>,
    impossible: RefCell<FxHashSet<Vec<Id>>>,
}

impl<'c> Z3<'c> {
    pub(crate) fn new(budget: Budget<'c>) -> Self {
        Self { budget, impossible: RefCell::default() }
    }
}

impl Solver for Z3<'_> {
    fn entails(&self, terms: &Terms, facts: &Facts, goal: Term) -> bool {
        let (denial, mut impossible) = (facts.denial(terms, goal), self.impossible.borrow_mut());
        impossible.contains(&denial)
            || is_unsat(terms, &denial, Undefined::Fresh, self.budget) && impossible.insert(denial)
    }
}

/// Whether Z3 finds that `conditions` cannot all hold.
fn is_unsat(terms: &Terms, conditions: &[Id], undefined: Undefined, budget: Budget) -> bool {
    Question { store: &*terms.graph(), conditions, undefined, budget }.is_unsat()
}

/// A claim that a proof rests on, in unsimplified terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Obligation {
    /// Its kind.
    pub rule: Rule,
    /// What is known on its path.
    pub assumptions: Vec<Id>,
    /// What has to follow.
    pub goal: Id,
    denied: Id,
}

impl Obligation {
    /// That `goal` holds wherever `facts` do.
    pub fn new(terms: &Terms, rule: Rule, facts: &Facts, goal: Term) -> Self {
        let assumptions = facts.conditions().map(|it| it.raw).collect();
        Self { rule, assumptions, goal: goal.raw, denied: terms.not(goal).raw }
    }

    /// Whether Z3 agrees, given nothing that the simplifier has touched.
    pub(crate) fn is_confirmed(&self, terms: &Terms, budget: Budget) -> bool {
        let all = [&self.assumptions[..], &[self.denied]].concat();
        is_unsat(terms, &all, Undefined::Shared, budget)
    }
}

/// The terms of one check, and what is shown of them.
pub struct Logic<'s> {
    /// Where terms are made.
    pub terms: Terms,
    solver: &'s dyn Solver,
    /// The obligations that have not been taken yet, and all that there have been.
    log: Option<RefCell<(Vec<Obligation>, FxHashSet<Obligation>)>>,
}

impl<'s> Logic<'s> {
    /// With `records`, each thing that is shown becomes an obligation.
    pub(crate) fn new(solver: &'s dyn Solver, records: bool) -> Self {
        Self { terms: Terms::new(records), solver, log: records.then(RefCell::default) }
    }

    /// One that records nothing. With `keeps_raw`, its terms can still make an [`Obligation`].
    pub fn for_guessing(solver: &'s dyn Solver, keeps_raw: bool) -> Self {
        Self { terms: Terms::new(keeps_raw), solver, log: None }
    }

    /// The new obligations since this was last called.
    pub(crate) fn take_obligations(&self) -> Vec<Obligation> {
        self.log.as_ref().map(|log| std::mem::take(&mut log.borrow_mut().0)).unwrap_or_default()
    }

    /// Whether `goal` can be shown to follow from `facts`.
    pub fn shows(&self, rule: Rule, facts: &Facts, goal: Term) -> bool {
        let by_solver = || self.solver.entails(&self.terms, facts, goal);
        let shown = facts.truth(&self.terms, goal).unwrap_or_else(by_solver);
        self.record_if(shown, rule, facts, || goal)
    }

    /// Whether `actual` can be shown to be `expected`, or a value that it may be chosen to have.
    pub fn shows_equal(&self, rule: Rule, facts: &Facts, actual: Term, expected: Term) -> bool {
        let terms = &self.terms;
        let goal = || terms.compare(Relation::Eq, actual, expected);
        if terms.is_indefinite(expected) {
            let refines = terms.refines(actual, expected);
            if refines {
                self.record_normal_forms(rule, &[actual, expected]);
            }
            refines
        } else if actual == expected {
            self.record_if(true, rule, facts, goal)
        } else {
            terms.bits(actual) == terms.bits(expected) && self.shows(rule, facts, goal())
        }
    }

    /// Whether the two have one normal form.
    pub(crate) fn shows_identical(&self, rule: Rule, facts: &Facts, a: Term, b: Term) -> bool {
        a == b && self.shows_equal(rule, facts, a, b)
    }

    /// Whether BEFORE takes an edge with this condition, or is free to.
    pub fn shows_taken(&self, facts: &Facts, condition: Term) -> bool {
        let chosen = facts.chosen(condition);
        chosen.is_some_and(|ours| self.shows_identical(Rule::Follows, facts, ours, condition))
            || self.shows(Rule::Follows, facts, condition)
    }

    /// Whether no run can satisfy `facts`.
    pub fn shows_impossible(&self, facts: &Facts) -> bool {
        let falsehood = self.terms.boolean(false);
        let shown = facts.is_contradictory() || self.solver.entails(&self.terms, facts, falsehood);
        self.record_if(shown, Rule::Infeasible, facts, || falsehood)
    }

    /// Passes on whether a goal was `shown`. It is only spelt out if someone will look at it.
    pub(crate) fn record_if(
        &self,
        shown: bool,
        rule: Rule,
        facts: &Facts,
        goal: impl FnOnce() -> Term,
    ) -> bool {
        if shown && let Some(log) = &self.log {
            let new = Obligation::new(&self.terms, rule, facts, goal());
            let (fresh, all) = &mut *log.borrow_mut();
            if new.goal != self.terms.boolean(true).raw && all.insert(new.clone()) {
                fresh.push(new);
            }
        }
        shown
    }

    /// For a step that is no formula, and reads the normal forms of `roots`: records that those of
    /// their largest definite parts are right.
    pub(crate) fn record_normal_forms(&self, rule: Rule, roots: &[Term]) {
        if self.log.is_none() {
            return;
        }
        for part in self.terms.definite_parts(roots).into_iter().filter(|it| it.raw != it.normal) {
            let goal = || self.terms.compare(Relation::Eq, part, part.normal.into());
            self.record_if(true, rule, &Facts::default(), goal);
        }
    }
}
