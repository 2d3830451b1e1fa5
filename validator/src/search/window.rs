//! A window that finds its own edges, and the sources of its repeated loads.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use pipeproof_checker::symbolic::{self, Event};
use pipeproof_checker::term::{Id, Term, Terms};
use pipeproof_checker::{Invariant, Position, Reloads, Visit};
use pipeproof_ir::Block;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::pair::Pair;
use crate::solver::Effort;

/// The checker's window, with an index of its accesses.
#[derive(Clone)]
pub(crate) struct Window<'p> {
    pub(crate) pair: &'p Pair<'p>,
    symbolic: symbolic::Window<'p>,
    addresses: Addresses,
    /// The nodes under the values of the visits, and how many visits those are of.
    mentioned: (Rc<FxHashSet<Id>>, usize),
}

/// The accesses to shared memory, chained by address.
#[derive(Clone, Default)]
struct Addresses {
    latest: FxHashMap<Term, Position>,
    /// For each event, the previous access to its address.
    previous: Vec<Option<Position>>,
    /// The events that have no address.
    calls: Vec<Position>,
}

impl Addresses {
    fn chain(&self, latest: Option<Position>) -> impl Iterator<Item = Position> {
        std::iter::successors(latest, |position| self.previous[position.0])
    }

    /// Adds the event after `earlier`. For a load, gives the latest access that it may repeat.
    fn add(&mut self, terms: &Terms, earlier: &[Rc<Event>], event: &Event) -> Option<Position> {
        let shared = event.action.location.filter(|_| event.hidden.is_none());
        let previous =
            shared.and_then(|it| self.latest.insert(it.address, Position(earlier.len())));
        self.previous.push(previous);
        self.calls.extend(event.action.location.is_none().then_some(Position(earlier.len())));
        let (location, guard) =
            shared.zip(event.action.guard()).filter(|_| !event.action.writes)?;
        self.chain(previous).find(|position| {
            let source = &earlier[position.0].action;
            !source.volatile
                && source.location.is_some_and(|theirs| theirs.bytes == location.bytes)
                && source.guard().is_some_and(|it| it == guard || it == terms.boolean(true))
        })
    }
}

impl<'p> Window<'p> {
    /// The window of any state that satisfies `invariant`, if that makes sense.
    pub(crate) fn new(pair: &'p Pair<'p>, invariant: &Invariant, label: u8) -> Option<Self> {
        let mut addresses = Addresses::default();
        let mut sources = |earlier: &[_], event: &_| addresses.add(pair.terms(), earlier, event);
        let symbolic =
            symbolic::Window::new(pair, invariant, pair.uses_solver(), label, &mut sources)?;
        Some(Self { pair, symbolic, addresses, mentioned: <_>::default() })
    }

    /// Adds the next visit, if the facts decide which it is.
    pub(crate) fn extend(&mut self) -> bool {
        let (pair, edges) = (self.pair, self.visits.edges());
        let taken = || edges.iter().find(|edge| pair.logic.shows_taken(&self.facts, edge.1));
        let effort = if pair.is_thorough() { Effort::Linear } else { Effort::Exact };
        let found = pair.solver.by_form(taken).or_else(|| pair.solver.at_most(effort, taken));
        let Some(&(block, _)) = found else { return false };
        self.enter(block);
        true
    }

    /// Whether the window has, or can be extended to have, `visit`.
    pub(crate) fn reaches(&mut self, visit: Visit) -> bool {
        while self.visits.end() <= visit && self.extend() {}
        visit < self.visits.end()
    }

    /// Adds a visit to a successor of the last, whether or not BEFORE takes that edge.
    pub(crate) fn enter(&mut self, block: Block) {
        let (terms, addresses) = (self.pair.terms(), &mut self.addresses);
        self.symbolic.enter(block, &mut |earlier, event| addresses.add(terms, earlier, event));
    }

    /// Forgets the visits from `end` on.
    pub(crate) fn truncate(&mut self, end: Visit) {
        let (first, Addresses { latest, previous, calls }) =
            (self.first_event(end).0, &mut self.addresses);
        calls.truncate(calls.partition_point(|call| call.0 < first));
        for (event, previous) in
            self.symbolic.events[first..].iter().zip(previous.drain(first..)).rev()
        {
            match (event.action.location.filter(|_| event.hidden.is_none()), previous) {
                (Some(location), Some(previous)) => latest.insert(location.address, previous),
                (Some(location), None) => latest.remove(&location.address),
                (None, _) => continue,
            };
        }
        self.mentioned.1 = self.mentioned.1.min(end.0);
        self.symbolic.truncate(end);
    }

    /// Whether BEFORE computes `term` too, by the end of the window.
    pub(super) fn mentions(&mut self, term: Term) -> bool {
        let (visits, (nodes, covered)) = (&self.symbolic.visits, &mut self.mentioned);
        let (function, terms) = (self.pair.before.function, self.pair.terms());
        for visit in Visit(std::mem::replace(covered, visits.end().0)).until(visits.end()) {
            let block = &function.blocks[visits.block(visit)];
            let used = block.insts.iter().flat_map(|inst| inst.args.iter().chain(&inst.results));
            let used = used.chain(block.terminator.args()).copied();
            let values = used.chain(block.phis.iter().map(|phi| phi.result));
            let roots: Vec<Id> = values.map(|value| visits.value(value, visit).normal).collect();
            let new = roots.into_iter().filter(|root| !nodes.contains(root));
            let found = terms.graph().reachable(new);
            Rc::make_mut(nodes).extend(found);
        }
        nodes.contains(&term.normal)
    }

    /// The position that the next event would have.
    pub(super) fn end(&self) -> Position {
        Position(self.events.len())
    }

    /// The accesses to `address`, from `first` on.
    pub(super) fn accesses_to(&self, address: Term, first: Position) -> Vec<Position> {
        let chain = self.addresses.chain(self.addresses.latest.get(&address).copied());
        let mut found: Vec<_> = chain.take_while(|&position| position >= first).collect();
        found.reverse();
        found
    }

    /// The first call or effect from `first` on.
    pub(super) fn next_call(&self, first: Position) -> Option<Position> {
        let calls = &self.addresses.calls;
        calls.get(calls.partition_point(|&call| call < first)).copied()
    }

    /// The repeated loads of the visits from `first`, short of `end`.
    pub(super) fn reloads(&self, first: Visit, end: Visit) -> Reloads {
        let positions = self.first_event(first).until(self.first_event(end));
        positions.filter_map(|load| Some((load, self.event(load).source?))).collect()
    }

    /// Whether `visit` is to the header of a straight loop, and the one before it is not in it.
    pub(crate) fn enters_ring(&self, visit: Visit) -> bool {
        let (before, header) = (self.pair.before, self.visits.block(visit));
        let is_inside = |earlier| before.loops.contains(header, self.visits.block(Visit(earlier)));
        before.ring(header).is_some() && !visit.0.checked_sub(1).is_some_and(is_inside)
    }

    /// The last visit of the stay in a straight loop that starts at `entry`.
    pub(crate) fn last_of_stay(&self, entry: Visit) -> Visit {
        entry + self.visits.stay(entry)
    }
}

impl<'p> Deref for Window<'p> {
    type Target = symbolic::Window<'p>;

    fn deref(&self) -> &Self::Target {
        &self.symbolic
    }
}

impl DerefMut for Window<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.symbolic
    }
}
