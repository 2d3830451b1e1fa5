//! Inputs from the solver, aimed at the place where a proof broke down.

use pipeproof_checker::symbolic::{COUNT_BITS, Visits};
use pipeproof_checker::term::{Id, Node, Store, Symbol, Term};
use pipeproof_checker::{Rule, Visit};
use pipeproof_interp::{Cell, Comparison, Inputs, object_address};
use pipeproof_ir::{Bound, Kind, Prim, Relation, Value, mask};

use super::refuter::Refuter;
use super::route;
use crate::model::{Answer, Model, evaluate};
use crate::pair::Pair;
use crate::search::{Failure, Window};

/// The longest run that is spelt out for the solver, in iterations.
const SHORT_RUN: usize = 40;

/// The most iterations that a replay can be expected to finish.
const FARTHEST: u128 = 1 << 26;

/// The steps allowed for a replay, apart from the suspect loop's own.
const SPARE_STEPS: u64 = 4_000_000;

/// How many of the choices inside a wrong value are each tried both ways.
const MAX_CHOICES: usize = 4;

/// How many of a window's accesses are held to the rules. The rest mostly follow suit.
const MAX_RULED_EVENTS: usize = 24;

/// No object lies below this address.
const PAGE: u128 = 4096;

pub(super) struct Steering<'a, 'p> {
    pair: &'p Pair<'p>,
    failure: &'a Failure<'p>,
    window: &'a Window<'p>,
    /// Once one question is too hard for the solver, the others about the same path will be.
    is_stuck: std::cell::Cell<bool>,
}

impl<'a, 'p> Steering<'a, 'p> {
    pub(super) fn new(failure: &'a Failure<'p>) -> Option<Self> {
        let window = failure.window.as_deref()?;
        Some(Self { pair: window.pair, failure, window, is_stuck: false.into() })
    }

    /// Gives the next aim its own allowance of work.
    pub(super) fn start_afresh(&self) {
        self.is_stuck.set(false);
        self.pair.solver.renew_allowance();
    }

    /// Runs the suspect loop once, twice and so on, with the overlap that the failure suggests.
    pub(super) fn short_runs(&self, refuter: &mut Refuter) {
        // The interpreter can only doubt the order of two effects, however it comes to them.
        let is_at_effect = self.failure.unmet.rule == Rule::Order
            && self.failure.unknown_opcode(self.pair).is_some();
        if is_at_effect || !refuter.wants_more() {
            return;
        }
        let target = self.window.visits.block(self.failure.suspect_entry().unwrap_or(Visit(0)));
        let Some(mut route) = route::to(self.pair, target) else { return };
        let entry = route.visits.last();
        let ring = self.pair.before.ring(target).map_or(1, |ring| ring.blocks.len());
        for _ in 0..SHORT_RUN * ring {
            let within = route.visits.edge_within(target);
            let known: Vec<Term> = route.facts.conditions().collect();
            // Any way out will do, and code that is in no straight loop just goes on.
            let leaves = within.map(|(_, stays)| self.pair.terms().not(stays));
            for overlap in self.overlaps(&route, entry) {
                let conditions = known.iter().copied().chain(leaves).chain(overlap).collect();
                self.try_out(refuter, conditions, &[&route], 0);
            }
            match within.filter(|edge| route::open_edges(&route).contains(edge)) {
                Some(edge) if refuter.wants_more() => route::take(&mut route, edge),
                _ => return,
            }
        }
    }

    /// Conditions for the two accesses in conflict to meet, as far apart as they were in the failed
    /// window: early in the run, and in the middle. Without a conflict, no condition.
    fn overlaps(&self, route: &Window, entry: Visit) -> Vec<Option<Term>> {
        let Some((a, b)) = self.failure.unmet.conflict.filter(|(a, b)| a != b) else {
            return vec![None];
        };
        let (earlier, later) = (self.window.event(a.min(b)), self.window.event(a.max(b)));
        let location = |site, visit| {
            route
                .events
                .iter()
                .find(|event| (event.site, event.visit) == (site, visit))?
                .action
                .location
        };
        let meet = |visit: Visit| {
            let (a, b) = (
                location(earlier.site, visit)?,
                location(later.site, visit + later.visit.since(earlier.visit))?,
            );
            Some(self.pair.terms().not(a.clear_of(b, self.pair.terms())))
        };
        let mut meetings: Vec<Term> = entry.until(route.visits.end()).filter_map(meet).collect();
        meetings.dedup();
        let picks = [0, meetings.len() / 2].map(|position| meetings.get(position).copied());
        if picks[0] == picks[1] { vec![picks[0]] } else { picks.to_vec() }
    }

    /// Finds a state in which the failed obligation is false, and an input that leads to it.
    pub(super) fn failed_step(&self, refuter: &mut Refuter) {
        let terms = self.pair.terms();
        let route =
            refuter.wants_more().then(|| route::to(self.pair, self.window.visits.block(Visit(0))));
        let Some(route) = route.flatten() else { return };
        let (trips, mut known) = self.trip_count();
        known.extend(self.window.facts.conditions().chain(route.facts.conditions()));
        for goal in self.goals() {
            // The state may be the loop's first, which settles its phis, or any other.
            for is_first in [true, false] {
                let mut conditions: Vec<Term> = known.iter().copied().chain(goal).collect();
                self.link(&route, is_first, &mut conditions);
                let Some(least) = self.least(trips, &conditions) else { continue };
                conditions.push(terms.compare(
                    Relation::Eq,
                    trips,
                    terms.constant(COUNT_BITS, least),
                ));
                self.try_out(refuter, conditions, &[self.window, &route], least as u64);
                if !refuter.wants_more() {
                    return;
                }
            }
        }
    }

    /// Ways for the obligation to be false, best first.
    fn goals(&self) -> Vec<Option<Term>> {
        let (terms, unmet) = (self.pair.terms(), &self.failure.unmet);
        let mut goals = vec![self.failure.goal().map(|goal| terms.not(goal))];
        // Opaque operations can differ in the solver where they would not on a machine.
        let parts = terms.graph().reachable(unmet.mismatch.map(|(actual, _)| actual.normal));
        let choices = parts.into_iter().rev().filter_map(|id| match terms.graph().as_prim(id)? {
            (Prim::Select, [condition, ..]) => Some(Term::from(condition)),
            _ => None,
        });
        let choices: Vec<Term> = choices.take(MAX_CHOICES).collect();
        goals
            .extend(choices.into_iter().flat_map(|choice| [Some(choice), Some(terms.not(choice))]));
        // BEFORE may have been about to leave, or to stay, where AFTER did the opposite.
        let edges = route::open_edges(self.window);
        if edges.len() > 1 {
            let first = goals[0].unwrap_or(terms.boolean(true));
            goals.extend(
                edges
                    .into_iter()
                    .take(2)
                    .map(|(_, taken)| Some(terms.binary(Prim::And, first, taken))),
            );
        }
        goals
    }

    /// The number of the suspect loop's last iteration, and what ties it to the failed window.
    fn trip_count(&self) -> (Term, Vec<Term>) {
        let (terms, visits) = (self.pair.terms(), &self.window.visits);
        let last = terms.fresh(COUNT_BITS);
        let Some(entry) = self.failure.suspect_entry() else { return (last, Vec::new()) };
        let header = visits.block(entry);
        let ring = self.pair.before.ring(header).map_or(1, |ring| ring.blocks.len());
        let stays_in = |iteration| {
            let all = Visits::stay_conditions(&visits.state, header, iteration, ring).into_iter();
            all.fold(terms.boolean(true), |all, one| terms.binary(Prim::And, all, one))
        };
        let (stays, one) = (stays_in(last), terms.constant(COUNT_BITS, 1));
        // A test such as `i < n` also fails in every iteration after the real last one.
        let is_first = terms.compare(Relation::Ult, last, one);
        let is_reached =
            terms.binary(Prim::Or, is_first, stays_in(terms.binary(Prim::Sub, last, one)));
        let mut conditions = vec![terms.not(stays), is_reached];
        if let Some(count) = visits.count(header, entry) {
            let reached = terms.plus(count, (visits.stay(entry) / ring) as u128);
            conditions.extend(
                [count, reached].map(|iteration| terms.compare(Relation::Ule, iteration, last)),
            );
        }
        // The exit test names values as they are in the loop, and the window may start before that.
        let symbols = terms.graph().symbols([stays.normal]);
        for (id, symbol) in symbols {
            if let Symbol::Before(value) = symbol {
                conditions.push(terms.compare(Relation::Eq, id.into(), visits.value(value, entry)));
            }
        }
        (last, conditions)
    }

    /// Says that what the conditions assume of the anchor's state is what `route` brings there.
    fn link(&self, route: &Window, is_first: bool, conditions: &mut Vec<Term>) {
        let (terms, anchor) = (self.pair.terms(), self.window.visits.block(Visit(0)));
        let last = route.visits.last();
        let symbols = terms.graph().symbols(conditions.iter().map(|term| term.normal));
        for (id, symbol) in symbols {
            let brought = match symbol {
                Symbol::Before(value)
                    if is_first || self.pair.before.is_defined_above(value, anchor) =>
                {
                    route.visits.value(value, last)
                }
                Symbol::Start(value) => route.visits.value(value, last),
                Symbol::Count(header) if is_first && header == anchor => {
                    terms.constant(COUNT_BITS, 0)
                }
                _ => continue,
            };
            conditions.push(terms.compare(Relation::Eq, id.into(), brought));
        }
    }

    /// The least value of `number` under `conditions`, if that is not too far.
    fn least(&self, number: Term, conditions: &[Term]) -> Option<u128> {
        let terms = self.pair.terms();
        let at_most = |bound| {
            let bounded = terms.compare(Relation::Ule, number, terms.constant(COUNT_BITS, bound));
            self.solve(&[conditions, &[bounded]].concat())?.get(&number.normal).copied()
        };
        let (mut low, mut high) = (0, at_most(FARTHEST)?);
        while low < high {
            // Most faults are near, so the bound doubles before it halves.
            let bound = (low + (high - low) / 2).min(16 * (low + 4));
            match at_most(bound) {
                Some(found) => high = found,
                None => low = bound + 1,
            }
        }
        Some(high)
    }

    fn solve(&self, conditions: &[Term]) -> Option<Model> {
        if self.is_stuck.get() {
            return None;
        }
        let ids: Vec<Id> = conditions.iter().map(|term| term.normal).collect();
        match self.pair.solver.solve(self.pair.terms(), &ids) {
            Answer::Possible(model) => Some(model),
            Answer::Impossible => None,
            Answer::Unknown => {
                self.is_stuck.set(true);
                None
            }
        }
    }

    /// Replays an input that meets `conditions` and is otherwise as ordinary as it can be.
    fn try_out(
        &self,
        refuter: &mut Refuter,
        mut conditions: Vec<Term>,
        windows: &[&Window],
        iterations: u64,
    ) {
        let (before, terms) = (self.pair.before.function, self.pair.terms());
        let mut inputs = refuter.sampler.sample(3, 0);
        let is = |term, value| {
            terms.compare(Relation::Eq, term, terms.constant(terms.bits(term), value))
        };
        conditions.extend(windows.iter().flat_map(|window| self.rules(window)));
        let symbols = terms.graph().symbols(conditions.iter().map(|term| term.normal));
        for &(id, symbol) in &symbols {
            if let Symbol::Address(object) = symbol {
                conditions.push(is(id.into(), object_address(before, object).into()));
            }
        }
        let Some(mut model) = self.solve(&conditions) else { return };
        let mut params: Vec<(usize, Value)> =
            before.params.iter().map(|param| param.value).enumerate().collect();
        params.retain(|&(_, value)| model.contains_key(&self.pair.any_state().value(value).normal));
        params.sort_by_key(|&(_, value)| before.ty(value).kind() != Kind::Pointer);
        for &(position, value) in &params {
            conditions.push(is(self.pair.any_state().value(value), inputs.params[position]));
            match self.solve(&conditions) {
                Some(plainer) => model = plainer,
                None => drop(conditions.pop()),
            }
        }
        for (position, value) in params {
            inputs.params[position] = model[&self.pair.any_state().value(value).normal];
        }
        windows.iter().for_each(|window| self.fill_memory(window, &model, &mut inputs));
        let size = self.pair.after.function.values.len() as u64;
        // Another seed may show what this one's data happened to hide.
        for seed in 0..if iterations * size > SPARE_STEPS { 1 } else { 2 } {
            let inputs = Inputs { seed: inputs.seed.wrapping_add(seed), ..inputs.clone() };
            if !matches!(
                refuter.replay(inputs, SPARE_STEPS + iterations * size),
                Comparison::Same(_)
            ) {
                return;
            }
        }
    }

    /// The rules of the source language that a solver would otherwise be sure to break.
    fn rules(&self, window: &Window) -> Vec<Term> {
        let (before, terms) = (self.pair.before.function, self.pair.terms());
        let Some(rules) = &before.rules else { return Vec::new() };
        let within = |term, mask, start: u128, span| {
            let constant = |number| terms.constant(terms.bits(term), number);
            let past =
                terms.binary(Prim::And, terms.plus(term, start.wrapping_neg()), constant(mask));
            terms.compare(Relation::Ule, past, constant(span))
        };
        let allowed = |value: Value, term| {
            let own = rules.constraints.iter().filter(move |it| it.value == value);
            own.map(move |it| within(term, it.mask, it.start, it.span))
        };
        let params = before.params.iter().map(|param| param.value);
        let mut all: Vec<Term> =
            params.flat_map(|it| allowed(it, self.pair.any_state().value(it))).collect();
        let top = mask(before.pointer_bits);
        for event in window.events.iter().take(MAX_RULED_EVENTS) {
            let inst = before.inst(event.site);
            let Some((access, at)) = inst.access().zip(event.action.location) else { continue };
            all.push(within(at.address, mask(access.alignment.into()), 0, 0));
            all.push(within(at.address, top, PAGE, top - 2 * PAGE));
            let locations = inst.claim().into_iter().flat_map(|claim| &claim.locations);
            for location in locations.filter(|it| it.is_exact) {
                for Bound { param, distance, .. } in &location.pointer.bounds {
                    let Some(param) = param.map(|at| before.params[at].value) else { continue };
                    let param = self.pair.any_state().value(param);
                    let start = (distance.least + i128::from(location.offset)).cast_unsigned();
                    let last = location.bytes.unwrap_or(1).saturating_sub(at.bytes.into());
                    let span = distance.greatest.abs_diff(distance.least) + u128::from(last);
                    let moved = || terms.binary(Prim::Sub, at.address, param);
                    let is_bounded = span < top && terms.bits(param) == before.pointer_bits;
                    all.extend(is_bounded.then(|| within(moved(), top, start, span)));
                }
            }
            all.extend(inst.results.iter().flat_map(|&it| allowed(it, event.results[0])));
        }
        all
    }

    /// Makes the loads and calls of `window` give what `model` says.
    fn fill_memory(&self, window: &Window, model: &Model, inputs: &mut Inputs) {
        let (before, graph) = (self.pair.before.function, self.pair.terms().graph());
        let unknown = |id| match *graph.node(id) {
            _ if model.contains_key(&id) => model[&id],
            Node::Symbol(Symbol::Address(object)) => object_address(before, object).into(),
            Node::Symbol(Symbol::Before(value)) => {
                let position = before.params.iter().position(|param| param.value == value);
                position.map_or(0, |position| inputs.params[position])
            }
            _ => 0,
        };
        let (mut cells, mut results, mut calls) = (Vec::new(), Vec::new(), 0);
        for event in &window.events {
            let values = event.results.iter().enumerate();
            for (position, &value) in
                values.filter_map(|(at, result)| Some((at, model.get(&result.normal)?)))
            {
                match event.action.location {
                    Some(location) => cells.push(Cell {
                        address: evaluate(&graph, [location.address.normal], unknown)
                            [&location.address.normal] as u64,
                        bytes: value.to_le_bytes()[..location.bytes as usize].to_vec(),
                    }),
                    None => results.push(((calls, position), value)),
                }
            }
            calls += usize::from(event.action.location.is_none());
        }
        inputs.memory.extend(cells);
        inputs.call_results.extend(results);
    }
}
