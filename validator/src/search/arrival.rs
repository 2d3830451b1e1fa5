//! Finds the shift at which the next cut's invariant holds.

use std::cmp::Reverse;

use pipeproof_checker::symbolic::Unmet;
use pipeproof_checker::{Invariant, Position, Rule, Step, Visit};
use pipeproof_ir::Block;

use super::walk::Walk;
use crate::solver::Effort;

/// How many visits past the latest match the end of a loop is looked for.
const DRAIN_DISTANCE: usize = 64;

impl Walk<'_> {
    /// If every required event before `visit` is done, those that are done from there on.
    pub(crate) fn done_from(&self, visit: Visit) -> Option<Vec<Position>> {
        self.after.done_from(&self.window, visit).map(Iterator::collect)
    }

    /// Whether `visit` is to `anchor`, and AFTER has done all that comes before it, and then `done`.
    pub(crate) fn is_in_step(&self, visit: Visit, anchor: Block, done: &[Position]) -> bool {
        let own = || self.after.done_from(&self.window, visit);
        self.window.visits.block(visit) == anchor
            && own().is_some_and(|it| it.eq(done.iter().copied()))
    }

    /// Whether BEFORE is sure to make `visit`, and AFTER has done all that comes before it.
    pub(crate) fn can_stop_at(&mut self, visit: Visit) -> bool {
        while self.window.visits.end() <= visit && self.look_further() {}
        visit < self.window.visits.end() && self.after.done_from(&self.window, visit).is_some()
    }

    /// Shows that `invariant` holds, and gives the visit of the window that is its anchor. Failing
    /// that, says what is wrong at the visit where most of it does.
    pub(crate) fn arrive(&mut self, invariant: &Invariant) -> Result<Visit, Unmet> {
        let line = self.pair.after.function.blocks[self.block].line;
        let (mut shift, mut misses) = (self.least_shift(), Vec::new());
        let mut passes_anchor = false;
        while self.can_stop_at(shift) {
            if self.is_in_step(shift, invariant.anchor, &invariant.done) {
                self.window.reaches(shift + invariant.known);
                let is_short = self.window.visits.stay(shift) < invariant.known;
                let effort = if is_short && self.pair.is_thorough() {
                    Effort::ByForm
                } else {
                    Effort::Exact
                };
                let arrival = || self.after.arrive(&self.window, invariant, shift);
                let Err(unmet) = self.pair.solver.at_most(effort, arrival) else {
                    self.record(Step::Arrive(shift));
                    return Ok(shift);
                };
                misses.push((shift, unmet));
            }
            passes_anchor |= self.window.visits.block(shift) == invariant.anchor;
            shift = shift + 1;
        }
        let is_behind = passes_anchor || shift < self.window.visits.end();
        let rule = if is_behind { Rule::Finished } else { Rule::Progress };
        let nearest =
            misses.into_iter().min_by_key(|it| Reverse(self.equations_by_form(invariant, it.0)));
        Err(nearest.map_or(Unmet::new(rule, line), |(_, unmet)| unmet))
    }

    /// Extends the window some way past the latest match, as far as it is certain.
    pub(super) fn look_ahead(&mut self) {
        self.window.reaches(self.frontier + DRAIN_DISTANCE);
    }

    /// Whether BEFORE is known to be in a straight loop that does not end soon.
    pub(crate) fn is_steady(&mut self) -> bool {
        self.look_ahead();
        let (visits, loops) = (&self.window.visits, &self.pair.before.loops);
        loops.innermost(visits.block(visits.last())).is_some_and(|it| it.is_straight)
    }

    /// Whether BEFORE is known to leave the loop of `header`, or to go past it. A masked kernel then
    /// has trips to make in which some stages do nothing, and its invariant does not cover those.
    pub(crate) fn is_draining(&mut self, header: Block) -> bool {
        self.look_ahead();
        let visits = &self.window.visits;
        let is_outside = |&at: &Visit| !self.pair.before.loops.contains(header, visits.block(at));
        let mut stay = self.frontier.until(visits.end()).skip_while(is_outside).peekable();
        stay.peek().is_none() || stay.any(|at| is_outside(&at))
    }

    /// Goes on through the cut that it has just entered.
    pub(crate) fn pass(&mut self) {
        self.laps += 1;
        self.record(Step::Pass);
    }

    /// How many of the bindings and pins hold without the solver.
    fn equations_by_form(&self, invariant: &Invariant, shift: Visit) -> usize {
        let (logic, facts) = (&self.pair.logic, &self.window.facts);
        let equations = self.equations(&self.window, invariant, shift).into_iter().flatten();
        let holding = equations.filter(|&(a, b)| logic.shows_equal(Rule::Binding, facts, a, b));
        self.pair.solver.by_form(|| holding.count())
    }
}
