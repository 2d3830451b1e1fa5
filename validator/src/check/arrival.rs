//! The end of a path: at the next cut, or on the way out of the function.

use pipeproof_ir::{Line, Terminator};

use super::{Ahead, Invariant, Part, Pin, Rule, Unmet, Walk};
use crate::term::Term;

/// A term and the one that it should be, unless the invariant names something that is not there.
type Claim = Option<(Term, Term)>;

/// Why an invariant does not hold at some visit, and how much of it does.
type Miss = (usize, Unmet);

impl Walk<'_> {
    /// If every required event before `visit` is done, those that are done from there on, as
    /// positions counted from there.
    pub(crate) fn done_from(&self, visit: usize) -> Option<Vec<usize>> {
        let first = self.window.first_event(visit);
        let caught_up = self.pending(0).next().is_none_or(|position| position >= first);
        caught_up.then(|| self.finished(first).map(|position| position - first).collect())
    }

    /// Whether BEFORE is sure to make `visit`, and AFTER has done all that comes before it.
    pub(crate) fn can_stop_at(&mut self, visit: usize) -> bool {
        while self.window.visits.len() <= visit && self.look_further() {}
        visit < self.window.visits.len() && self.done_from(visit).is_some()
    }

    /// Shows that `invariant` holds, with its anchor at some visit of the window.
    pub(crate) fn arrive(&mut self, invariant: &Invariant) -> Result<(), Unmet> {
        let after = self.pair.after;
        let line = after.function.blocks[self.block].line;
        // Each cycle of cuts has an edge that does not go forward, so BEFORE moves on in each.
        let may_stand_still = after.cfg.position(self.block) > after.cfg.position(self.source);
        let mut visit = usize::from(!may_stand_still);
        let mut nearest: Option<Miss> = None;
        while self.can_stop_at(visit) {
            if self.window.visits.block(visit) == invariant.anchor {
                let Err(miss) = self.holds_at(invariant, visit, line) else { return Ok(()) };
                nearest = nearest.filter(|nearest| nearest.0 >= miss.0).or(Some(miss));
            }
            visit += 1;
        }
        let rule = if visit < self.window.visits.len() { Rule::Finished } else { Rule::Progress };
        Err(nearest.map_or(Unmet::new(rule, line), |(_, unmet)| unmet))
    }

    fn holds_at(&mut self, invariant: &Invariant, visit: usize, line: Line) -> Result<(), Miss> {
        if self.done_from(visit).as_ref() != Some(&invariant.done) {
            return Err((0, Unmet::new(Rule::Finished, line)));
        }
        self.window.reaches(visit + invariant.known);
        let claims = self.claims(invariant, visit);
        let holds = |claim: &Claim| {
            let (actual, expected) = claim.ok_or(Unmet::new(Rule::Binding, line))?;
            self.same(Rule::Binding, line, actual, expected)
        };
        let by_form = |claim: &&Claim| self.pair.logic.by_form(|| holds(claim)).is_ok();
        let doubtful: Vec<&Claim> = claims.iter().filter(|claim| !by_form(claim)).collect();
        let score = 1 + claims.len() - doubtful.len();
        doubtful.into_iter().try_for_each(holds).map_err(|unmet| (score, unmet))?;
        if self.window.visits.stay(visit) < invariant.known {
            return Err((score, Unmet::new(Rule::Known, line)));
        }
        Ok(())
    }

    /// What the bindings, and then the pins, say with the anchor at `visit`.
    fn claims(&self, invariant: &Invariant, visit: usize) -> Vec<Claim> {
        let (terms, mut ahead) = (self.pair.terms(), Ahead::new(&self.window.visits, visit));
        // Both sides of a pin are BEFORE's, so neither is free to be chosen here.
        let definite =
            |part| self.window.part(part, visit).filter(|&term| !terms.is_indefinite(term));
        let pin = |&(part, pin): &(Part, Pin)| {
            let actual = definite(part)?;
            match pin {
                Pin::Constant(constant) => {
                    Some((actual, terms.constant(terms.bits(actual), constant)))
                }
                Pin::Part(other) => Some((actual, definite(other)?)),
            }
        };
        let bindings = invariant
            .bindings
            .iter()
            .map(|&(value, meaning)| self.claim(value, meaning, &mut ahead));
        bindings.chain(invariant.pins.iter().map(pin)).collect()
    }

    /// Shows that BEFORE leaves the function as AFTER is about to, with nothing left to do.
    pub(super) fn leave(&mut self) -> Result<(), Unmet> {
        let ours = &self.pair.after.function.blocks[self.block];
        let line = ours.terminator_line;
        if let Some(position) = self.next_pending() {
            return Err(Unmet {
                conflict: Some((position, position)),
                ..Unmet::new(Rule::Finished, line)
            });
        }
        let (visits, last) = (&self.window.visits, self.window.visits.len() - 1);
        match (&ours.terminator, &self.pair.before.function.blocks[visits.block(last)].terminator) {
            (Terminator::Return(actual), Terminator::Return(expected))
                if actual.len() == expected.len() =>
            {
                actual.iter().zip(expected).try_for_each(|(&actual, &expected)| {
                    self.same(Rule::Result, line, self.value(actual), visits.value(expected, last))
                })
            }
            (_, Terminator::Unreachable) => Ok(()),
            (Terminator::Return(_), Terminator::Return(_)) => Err(Unmet::new(Rule::Result, line)),
            _ => Err(Unmet::new(Rule::Progress, line)),
        }
    }
}
