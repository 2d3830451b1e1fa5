//! BEFORE's future from an anchor, as far as it is certain.

use std::rc::Rc;

use pipeproof_ir::{Block, Line, Object, Prim, Relation, Value};

use super::events::{Action, Event, MemoryLocation, are_apart};
use super::pair::Pair;
use super::state::{AnchorState, COUNT_BITS};
use super::unmet::{Shown, Unmet};
use super::visits::{Results, Visits};
use crate::index::{Position, Visit};
use crate::invariant::{Cell, Invariant, Part};
use crate::logic::Facts;
use crate::rule::Rule;
use crate::term::{Symbol, Term};

/// Is shown each new event after the earlier ones, and may name one whose value it reads again.
pub type Sources<'s> = &'s mut dyn FnMut(&[Rc<Event>], &Event) -> Option<Position>;

/// The visits that BEFORE is sure to make if `facts` hold, and the events in them.
#[derive(Clone)]
pub struct Window<'p> {
    /// The functions.
    pub pair: &'p Pair<'p>,
    /// What is known on this path.
    pub facts: Facts,
    /// The visits.
    pub visits: Visits<'p>,
    /// The events, in order.
    pub events: Vec<Rc<Event>>,
    /// Those that AFTER has to do exactly once.
    pub(super) required: Vec<Position>,
    label: u8,
    anchor: Block,
}

impl<'p> Window<'p> {
    /// The window of any state that satisfies `invariant`, if that makes sense. `label` keeps its
    /// symbols apart from those of another window in the same query.
    pub fn new(
        pair: &'p Pair<'p>,
        invariant: &Invariant,
        background: bool,
        label: u8,
        sources: Sources,
    ) -> Option<Self> {
        let (anchor, terms) = (invariant.anchor, pair.terms());
        let state = AnchorState::new(pair, invariant)?;
        let (facts, events, required) = <_>::default();
        let visits = Visits::new(state.clone());
        let mut this = Self { pair, facts, visits, events, required, label, anchor };
        if background {
            // If this iteration and some more go on, then so did as many from the loop's start.
            let first = terms.constant(COUNT_BITS, 0);
            let mut conditions = Visits::stay_conditions(&state, anchor, first, invariant.known);
            conditions.extend(state.dominating_conditions(anchor));
            this.facts.set_background(terms, conditions);
        }
        let phis = pair.before.function.blocks[anchor].phis.iter();
        this.visit(anchor, phis.map(|phi| state.value(phi.result)).collect(), sources);
        for _ in 0..invariant.known {
            let (block, condition) = this.visits.edge_within(anchor)?;
            this.facts.assume(terms, condition);
            this.enter(block, sources);
        }
        Some(this)
    }

    /// Adds a visit to a successor of the last. The caller answers for BEFORE's taking that edge.
    pub fn enter(&mut self, block: Block, sources: Sources) {
        self.visit(block, self.visits.phis(block), sources);
    }

    /// Forgets the visits from `end` on.
    pub fn truncate(&mut self, end: Visit) {
        let first = self.first_event(end);
        self.events.truncate(first.0);
        self.required.retain(|&position| position < first);
        self.visits.truncate(end);
    }

    /// The event at `position`, which must exist.
    pub fn event(&self, position: Position) -> &Event {
        &self.events[position.0]
    }

    /// The position of the first event in or after `visit`.
    pub fn first_event(&self, visit: Visit) -> Position {
        Position(self.events.partition_point(|event| event.visit < visit))
    }

    fn visit(&mut self, block: Block, phis: Vec<Term>, sources: Sources) {
        let (function, terms) = (self.pair.before.function, self.pair.terms());
        let mut visits = Visits::new(self.visits.state.clone());
        std::mem::swap(&mut visits, &mut self.visits);
        visits.push(block, phis, |visits, site, inst, args| {
            let (position, hidden) =
                (Position(self.events.len()), self.pair.hidden.get(&site).copied());
            let (action, results) = (Action::new(terms, function, inst, args), Results::new());
            let mut event =
                Event { visit: visits.end(), site, action, results, hidden, source: None };
            let source = sources(&self.events, &event);
            let known = self.loaded(visits, &event, source);
            let result = |&value: &Value| {
                let own =
                    terms.symbol(function.bits(value), Symbol::Result(self.label, position, value));
                known.map_or(own, |known| Term { lineage: own.lineage, ..known })
            };
            inst.results.iter().for_each(|value| event.results.push(result(value)));
            event.source = known.and(source).filter(|_| hidden.is_none());
            self.required
                .extend((event.action.is_required() && hidden.is_none()).then_some(position));
            self.events.push(Rc::new(event));
            Results::from_slice(&self.event(position).results)
        });
        self.visits = visits;
    }

    /// What `load`, which comes next, is sure to read. It is what the access at `source` left at
    /// the same address, if no store since may have changed that.
    fn loaded(&self, visits: &Visits, load: &Event, source: Option<Position>) -> Option<Term> {
        let (terms, ours) = (self.pair.terms(), &load.action);
        let (location, guard) = ours.location.zip(ours.guard()).filter(|_| !ours.is_required())?;
        let zero = || terms.constant(8 * location.bytes, 0);
        let guarded = |value| terms.prim(Prim::Select, 8 * location.bytes, &[guard, value, zero()]);
        if let Some(object) = load.hidden {
            return self.contents(object, location, Position(self.events.len())).map(guarded);
        }
        let (position, source) = (source?, self.events.get(source?.0)?);
        let theirs = &source.action;
        let (their_location, their_guard) = theirs.location.zip(theirs.guard())?;
        let value = if theirs.writes { theirs.operands[0] } else { source.results[0] };
        let between = self.required[self.required.partition_point(|&at| at <= position)..].iter();
        let mut writes = between.map(|&at| self.event(at)).filter(|event| event.action.writes);
        let same = |rule, a, b| self.pair.logic.shows_identical(rule, &self.facts, a, b);
        // A store settles undefined bits in some way that no term names.
        let is_kept = !terms.is_indefinite(value)
            && !theirs.volatile
            && source.hidden.is_none()
            && their_location.bytes == location.bytes
            && same(Rule::Access, location.address, their_location.address)
            && [guard, terms.boolean(true)]
                .into_iter()
                .any(|it| same(Rule::Operand, it, their_guard))
            && writes.all(|write| are_apart(self.pair, &self.facts, visits, write, load));
        let is_masked = !theirs.writes && their_guard == guard;
        is_kept.then(|| if is_masked { value } else { guarded(value) })
    }

    /// What `location`, in the hidden `object`, holds after the events before `end`, if that is known.
    fn contents(&self, object: Object, location: MemoryLocation, end: Position) -> Option<Term> {
        let (logic, terms, facts) = (&self.pair.logic, self.pair.terms(), &self.facts);
        let (state, bytes) = (&self.visits.state, location.bytes);
        let start = state.address(object);
        let offset = location.offset_from(start)?;
        let is_cell =
            || terms.compare(Relation::Eq, location.address, terms.plus(start, offset.into()));
        logic.record_if(true, Rule::Access, facts, is_cell);
        let (mut guarded, mut held, earlier) = (Vec::new(), None, self.events[..end.0].iter());
        for store in earlier.rev().filter(|it| it.hidden == Some(object) && it.action.writes) {
            let (target, guard) = store.action.location.zip(store.action.guard())?;
            let value = store.action.operands[0];
            if target.is_plainly_clear_of(location, logic, facts) {
                continue;
            } else if target.bytes != bytes
                || !logic.shows_identical(Rule::Access, facts, target.address, location.address)
                || [value, guard].iter().any(|&it| terms.is_indefinite(it))
            {
                return None;
            } else if logic.shows_identical(Rule::Operand, facts, guard, terms.boolean(true)) {
                held = Some(value);
                break;
            }
            guarded.push((guard, value));
        }
        // What was never written is undefined, and BEFORE chooses it to be zero.
        let is_blank = self.anchor == self.pair.before.function.entry();
        let held = held.or_else(|| is_blank.then(|| terms.constant(8 * bytes, 0)));
        let held = held.unwrap_or_else(|| state.part(Part::Cell(Cell { object, offset, bytes })));
        let overwrite = |old, (guard, new)| terms.prim(Prim::Select, 8 * bytes, &[guard, new, old]);
        Some(guarded.into_iter().rfold(held, overwrite))
    }

    /// What `part` is on entry to `visit`, if it is a part of the state there and is known.
    pub fn part(&self, part: Part, visit: Visit) -> Option<Term> {
        let (state, terms) = (&self.visits.state, self.pair.terms());
        match part {
            _ if !self.pair.has_part(self.visits.block(visit), part) => None,
            Part::Value(value) => Some(self.visits.value(value, visit)),
            Part::Count(header) => self.visits.count(header, visit),
            Part::Cell(Cell { object, offset, bytes }) => {
                let address = terms.plus(state.address(object), offset.into());
                let location = MemoryLocation::new(terms, address, bytes);
                self.contents(object, location, self.first_event(visit))
            }
        }
    }

    /// Whether the events at these two positions can be shown not to overlap.
    pub(super) fn are_apart(&self, a: Position, b: Position) -> bool {
        are_apart(self.pair, &self.facts, &self.visits, self.event(a.min(b)), self.event(a.max(b)))
    }

    /// Shows that AFTER's term `actual` is `expected`, or a value that that may be chosen to have.
    pub fn same(&self, rule: Rule, line: Line, actual: Term, expected: Term) -> Shown {
        match self.pair.logic.shows_equal(rule, &self.facts, actual, expected) {
            true => Ok(()),
            false => Err(Unmet { mismatch: Some((actual, expected)), ..Unmet::new(rule, line) }),
        }
    }
}
