//! BEFORE's future from an anchor, as far as it is certain.

use std::rc::Rc;

use pipeproof_ir::{Block, Phi, Value};
use rustc_hash::FxHashMap;

use super::events::{Action, Event, are_apart};
use super::visits::Results;
use super::{COUNT_BITS, Invariant, Rule, Visits};
use crate::logic::Facts;
use crate::pair::Pair;
use crate::term::{Symbol, Term};

/// The visits that BEFORE is sure to make if `facts` hold, and the events in them.
#[derive(Clone)]
pub(crate) struct Window<'p> {
    pub(crate) pair: &'p Pair<'p>,
    pub(crate) facts: Facts,
    pub(crate) visits: Visits<'p>,
    pub(crate) events: Vec<Rc<Event>>,
    /// For each address, the latest access to it.
    latest_at: FxHashMap<Term, usize>,
    /// For each event, the previous access to its address.
    previous: Vec<Option<usize>>,
    /// Keeps this window's symbols apart from those of another in the same query.
    label: u8,
}

impl<'p> Window<'p> {
    /// The window of any state that satisfies `invariant`, if that makes sense.
    pub(crate) fn new(pair: &'p Pair<'p>, invariant: &Invariant, label: u8) -> Option<Self> {
        let (anchor, terms) = (invariant.anchor, pair.terms());
        let (facts, events, latest_at, previous) = <_>::default();
        let mut this =
            Self { pair, facts, visits: Visits::new(pair), events, latest_at, previous, label };
        if pair.logic.uses_solver() {
            // If this iteration and some more go on, then so did as many from the loop's start.
            let first = terms.constant(COUNT_BITS, 0);
            let mut background = Visits::stay_conditions(pair, anchor, first, invariant.known);
            background.extend(pair.dominating_conditions(anchor));
            this.facts.set_background(terms, background);
        }
        let phis = &pair.before.function.blocks[anchor].phis;
        let start = |phi: &Phi| {
            let own = pair.ambient(phi.result);
            let Some(&(_, other)) = invariant.pins.iter().find(|pin| pin.0 == phi.result) else {
                return Some(own);
            };
            let is_sibling = phis.iter().any(|phi| phi.result == other);
            let term = pair.ambient(other);
            let is_defined = is_sibling || pair.before.is_defined_above(other, anchor);
            (is_defined && !terms.is_indefinite(term) && terms.bits(term) == terms.bits(own))
                .then_some(term)
        };
        this.visit(anchor, phis.iter().map(start).collect::<Option<_>>()?);
        for _ in 0..invariant.known {
            let (block, condition) = this.visits.edge_within(anchor)?;
            this.facts.assume(terms, condition);
            this.enter(block);
        }
        Some(this)
    }

    /// Adds the next visit, if the facts decide which it is.
    pub(crate) fn extend(&mut self) -> bool {
        let (logic, facts, edges) = (&self.pair.logic, &self.facts, self.visits.edges());
        let is_taken = |&&(_, condition): &&(Block, Term)| {
            facts.was_chosen(condition) || logic.shows(Rule::Follows, facts, condition)
        };
        let taken = || edges.iter().find(is_taken);
        let Some(&(block, _)) = logic.by_form(taken).or_else(taken) else { return false };
        self.enter(block);
        true
    }

    /// Whether the window has, or can be extended to have, the visit with this number.
    pub(crate) fn reaches(&mut self, visit: usize) -> bool {
        while self.visits.len() <= visit && self.extend() {}
        visit < self.visits.len()
    }

    /// Adds a visit to a successor of the last. The caller answers for BEFORE's taking that edge.
    pub(crate) fn enter(&mut self, block: Block) {
        self.visit(block, self.visits.phis(block));
    }

    /// Forgets all but the first `visits` visits.
    pub(crate) fn truncate(&mut self, visits: usize) {
        let kept = self.first_event(visits);
        for (event, previous) in self.events.drain(kept..).zip(self.previous.drain(kept..)).rev() {
            let Some(place) = event.action.place else { continue };
            match previous {
                Some(previous) => self.latest_at.insert(place.address, previous),
                None => self.latest_at.remove(&place.address),
            };
        }
        self.visits.truncate(visits);
    }

    fn visit(&mut self, block: Block, phis: Vec<Term>) {
        let Self { pair, facts, visits, events, latest_at, previous, label } = self;
        let (function, terms) = (pair.before.function, pair.terms());
        visits.push(block, phis, |visits, site, inst, args| {
            let position = events.len();
            let unknown = |&value: &Value| {
                let symbol = Symbol::Result { window: *label, event: position as u32, value };
                terms.symbol(function.bits(value), symbol)
            };
            let action = Action::new(terms, function, inst, args);
            let source = action.place.and_then(|place| latest_at.insert(place.address, position));
            let mut event = Event { visit: visits.len(), site, action, results: Results::new() };
            let repeated =
                source.and_then(|source| repeated(pair, facts, visits, &events[source..], &event));
            let results: Results = match repeated {
                Some(value) => Results::from_slice(&[value]),
                None => inst.results.iter().map(unknown).collect(),
            };
            event.results = results.clone();
            previous.push(source);
            events.push(Rc::new(event));
            results
        });
    }

    /// The positions of the accesses to `address`, from `first` on.
    pub(super) fn accesses_to(&self, address: Term, first: usize) -> Vec<usize> {
        let latest = self.latest_at.get(&address).copied();
        let chain = std::iter::successors(latest, |&position| self.previous[position]);
        let mut found: Vec<usize> = chain.take_while(|&position| position >= first).collect();
        found.reverse();
        found
    }

    /// Whether the events at these two positions can be shown not to overlap.
    pub(super) fn are_apart(&self, a: usize, b: usize) -> bool {
        let (earlier, later) = (&self.events[a.min(b)], &self.events[a.max(b)]);
        are_apart(self.pair, &self.facts, &self.visits, earlier, later)
    }

    /// The position of the first event in or after `visit`.
    pub(crate) fn first_event(&self, visit: usize) -> usize {
        self.events.partition_point(|event| event.visit < visit)
    }
}

/// If `load` is sure to read just what the first of the events `since` left at the same address,
/// that value. Two loads of one address are one value until a store may have changed it.
fn repeated(
    pair: &Pair,
    facts: &Facts,
    visits: &Visits,
    since: &[Rc<Event>],
    load: &Event,
) -> Option<Term> {
    let ((source, between), terms) = (since.split_first()?, pair.terms());
    let (ours, theirs) = (load.action.place?, source.action.place?);
    let value = *source
        .action
        .operands
        .first()
        .filter(|_| source.action.writes)
        .or(source.results.first())?;
    let comparable = !load.action.writes
        && ours.bytes == theirs.bytes
        && !terms.is_indefinite(ours.address)
        && !terms.is_indefinite(value)
        && load.action.is_plain(terms)
        && source.action.is_plain(terms);
    let mut writes = between.iter().filter(|event| event.action.writes);
    (comparable && writes.all(|write| are_apart(pair, facts, visits, write, load))).then_some(value)
}
