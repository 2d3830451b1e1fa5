//! Matches each load, store and call of AFTER with an event of BEFORE.
//!
//! AFTER's memory is always the anchor's memory with the done stores applied in BEFORE's order.
//! A store keeps that so if it overlaps no later store that is done. A load reads what BEFORE's
//! does if it overlaps no earlier store that is pending, and no later one that is done.

use pipeproof_ir::{Inst, Line, Value};

use super::events::{Action, Place};
use super::visits::Results;
use super::{Rule, Unmet, Walk};
use crate::term::Term;

/// How many visits past the latest match are searched for the next.
const SEARCH_DISTANCE: usize = 256;

/// How many differently written addresses the solver is asked about, for one access.
const MAX_ADDRESS_QUERIES: usize = 16;

impl Walk<'_> {
    fn is_done(&self, position: usize) -> bool {
        self.done.get(position) == Some(&true)
    }

    /// The positions, from `first` on, of the required events that AFTER has not done.
    pub(super) fn pending(&self, first: usize) -> impl Iterator<Item = usize> {
        let positions = first.max(self.settled)..self.window.events.len();
        positions.filter(|&at| !self.is_done(at) && self.window.events[at].action.is_required())
    }

    /// The positions, from `first` on, of the events that AFTER has done.
    pub(super) fn finished(&self, first: usize) -> impl Iterator<Item = usize> {
        (first..self.done.len()).filter(|&position| self.done[position])
    }

    /// Adds a visit to the window, if one more is certain and may hold a match.
    pub(super) fn look_further(&mut self) -> bool {
        self.window.visits.len() <= self.frontier + SEARCH_DISTANCE
            && !self.pair.logic.budget.is_spent()
            && self.window.extend()
    }

    /// The first required event that AFTER has not done, if BEFORE is sure to have one.
    pub(super) fn next_pending(&mut self) -> Option<usize> {
        while self.pending(0).next().is_none() && self.look_further() {}
        self.pending(0).next()
    }

    pub(super) fn same(
        &self,
        rule: Rule,
        line: Line,
        actual: Term,
        expected: Term,
    ) -> Result<(), Unmet> {
        match self.pair.logic.shows_equal(rule, &self.window.facts, actual, expected) {
            true => Ok(()),
            false => Err(Unmet { mismatch: Some((actual, expected)), ..Unmet::new(rule, line) }),
        }
    }

    /// Does what AFTER's `inst` does, and gives its results.
    pub(super) fn perform(&mut self, inst: &Inst, action: &Action) -> Result<Results, Unmet> {
        let found = match action.place {
            Some(place) => self.find_access(inst.line, action, place),
            None => self.find_call(inst, action),
        };
        let position = match found {
            Ok(position) => position,
            Err(_) if self.is_switched_off(action) => {
                let (terms, after) = (self.pair.terms(), self.pair.after.function);
                let zero = |&result: &Value| terms.constant(after.bits(result), 0);
                return Ok(inst.results.iter().map(zero).collect());
            }
            Err(unmet) => return Err(unmet),
        };
        let event = self.window.events[position].clone();
        self.frontier = self.frontier.max(event.visit);
        if event.action.is_required() {
            self.done.resize(self.done.len().max(position + 1), false);
            self.done[position] = true;
            let first_pending = self.pending(0).next();
            self.settled = first_pending.unwrap_or(usize::MAX).min(self.done.len());
        }
        Ok(event.results.clone())
    }

    fn is_switched_off(&self, action: &Action) -> bool {
        let (logic, facts) = (&self.pair.logic, &self.window.facts);
        let is_off = |&guard: &Term| logic.shows(Rule::Operand, facts, logic.terms.not(guard));
        action.place.is_some() && action.operands.last().is_some_and(is_off)
    }

    /// A call must be the first event that is still to do, with nothing done after it.
    fn find_call(&mut self, inst: &Inst, action: &Action) -> Result<usize, Unmet> {
        let out_of_order = Unmet::new(Rule::Order, inst.line);
        let Some(position) = self.next_pending() else { return Err(out_of_order) };
        let (before, after) = (self.pair.before.function, self.pair.after.function);
        let expected = before.inst(self.window.events[position].site);
        let widths = expected.results.iter().map(|&result| before.bits(result));
        if expected.op != inst.op
            || !widths.eq(inst.results.iter().map(|&result| after.bits(result)))
            || self.finished(position).next().is_some()
        {
            return Err(Unmet { conflict: Some((position, position)), ..out_of_order });
        }
        self.same_operands(inst.line, action, position).map(|()| position)
    }

    /// Searches first for the same address term, then for one that the solver shows equal.
    fn find_access(&mut self, line: Line, action: &Action, place: Place) -> Result<usize, Unmet> {
        let (mut nearest, mut searched) = (None, 0);
        loop {
            for position in self.window.accesses_to(place.address, searched) {
                match self.try_match(line, action, position) {
                    Some(Ok(())) => return Ok(position),
                    Some(Err(unmet)) => nearest = nearest.or(Some(unmet)),
                    None => {}
                }
            }
            let is_call = |position: usize| self.window.events[position].action.place.is_none();
            let barrier = self.pending(searched).find(|&position| is_call(position));
            searched = self.window.events.len();
            if let Some(call) = barrier {
                let blocked =
                    Unmet { conflict: Some((call, call)), ..Unmet::new(Rule::Access, line) };
                return self.find_by_solver(line, action, place).ok_or(nearest.unwrap_or(blocked));
            } else if !self.look_further() {
                let absent = nearest.unwrap_or(Unmet::new(Rule::Access, line));
                return self.find_by_solver(line, action, place).ok_or(absent);
            }
        }
    }

    fn find_by_solver(&self, line: Line, action: &Action, place: Place) -> Option<usize> {
        let may_be_equal = |&position: &usize| {
            self.candidate(action, position).is_some_and(|theirs| !theirs.has_base_of(place))
        };
        let tried = if self.pair.logic.uses_solver() { MAX_ADDRESS_QUERIES } else { 0 };
        let mut candidates = (0..self.window.events.len()).filter(may_be_equal).take(tried);
        candidates.find(|&position| matches!(self.try_match(line, action, position), Some(Ok(()))))
    }

    /// The place of the event at `position`, if it is the same sort of access and is not done.
    fn candidate(&self, action: &Action, position: usize) -> Option<Place> {
        let expected = &self.window.events[position].action;
        let same_sort = expected.writes == action.writes
            && expected.place?.bytes == action.place?.bytes
            && (expected.volatile == action.volatile || self.pair.after.function.loose_volatile);
        expected.place.filter(|_| same_sort && !self.is_done(position))
    }

    /// Whether the access can be the event at `position`, or `None` if it is plainly another.
    fn try_match(&self, line: Line, action: &Action, position: usize) -> Option<Result<(), Unmet>> {
        let (actual, expected) = (action.place?.address, self.candidate(action, position)?.address);
        self.same(Rule::Access, line, actual, expected).ok()?;
        Some(
            self.same_operands(line, action, position).and_then(|()| self.in_order(line, position)),
        )
    }

    fn same_operands(&self, line: Line, action: &Action, position: usize) -> Result<(), Unmet> {
        let expected = &self.window.events[position].action.operands;
        if action.operands.len() != expected.len() {
            return Err(Unmet::new(Rule::Operand, line));
        }
        let mut operands = action.operands.iter().zip(expected);
        operands
            .try_for_each(|(&actual, &expected)| self.same(Rule::Operand, line, actual, expected))
    }

    /// Holds the access at `position` against each event that it has changed places with.
    fn in_order(&self, line: Line, position: usize) -> Result<(), Unmet> {
        let ours = &self.window.events[position].action;
        let overtaken = self.pending(0).take_while(|&earlier| earlier < position);
        for other in overtaken.chain(self.finished(position)) {
            let theirs = &self.window.events[other].action;
            // An overtaken store is held against this one when its own turn comes.
            let checked_later = ours.writes && other < position;
            let rule = if theirs.place.is_none() || ours.is_effect() && theirs.is_effect() {
                Rule::Order
            } else if theirs.writes && !checked_later && !self.window.are_apart(position, other) {
                Rule::Apart
            } else {
                continue;
            };
            return Err(Unmet { conflict: Some((position, other)), ..Unmet::new(rule, line) });
        }
        Ok(())
    }
}
