//! The end of a path: at the next cut, or on the way out of the function.

use pipeproof_ir::{Prim, Terminator, Value};

use super::state::COUNT_BITS;
use super::unmet::{Shown, Unmet};
use super::visits::Ahead;
use super::walk::Walk;
use super::window::Window;
use crate::index::{Position, Visit};
use crate::invariant::{Invariant, Meaning, Part, Pin};
use crate::rule::Rule;
use crate::term::Term;

/// A term and the one that it should be, unless the invariant names something that is not there.
type Equation = Option<(Term, Term)>;

impl Walk<'_> {
    /// The least shift that the cut just entered allows. Each cycle of cuts has an edge that does
    /// not go forward in reverse postorder, so BEFORE moves on in each.
    pub fn least_shift(&self) -> Visit {
        let cfg = &self.pair.after.cfg;
        Visit(usize::from(cfg.position(self.block) <= cfg.position(self.source)))
    }

    /// If every required event before `at` is done, those that are done from there on, as
    /// positions counted from there.
    pub fn done_from(&self, window: &Window, at: Visit) -> Option<impl Iterator<Item = Position>> {
        let first = window.first_event(at);
        let caught_up = self.pending(window, Position(0)).next().is_none_or(|it| it >= first);
        caught_up.then(|| self.finished(first).map(move |it| Position(it.since(first))))
    }

    /// Shows that `invariant` holds of the block just entered, with its anchor at `shift`.
    pub fn arrive(&self, window: &Window, invariant: &Invariant, shift: Visit) -> Shown {
        let (line, visits) = (self.pair.after.function.blocks[self.block].line, &window.visits);
        if !(self.least_shift()..visits.end()).contains(&shift)
            || visits.block(shift) != invariant.anchor
        {
            return Err(Unmet::new(Rule::Progress, line));
        }
        if !self.done_from(window, shift).is_some_and(|it| it.eq(invariant.done.iter().copied())) {
            return Err(Unmet::new(Rule::Finished, line));
        }
        for equation in self.equations(window, invariant, shift) {
            let (actual, expected) = equation.ok_or(Unmet::new(Rule::Binding, line))?;
            window.same(Rule::Binding, line, actual, expected)?;
        }
        if visits.stay(shift) < invariant.known {
            Err(Unmet::new(Rule::Known, line))
        } else {
            Ok(())
        }
    }

    /// What the bindings, the pins, the stride and the facts say, with the anchor at `shift`.
    pub fn equations(&self, window: &Window, invariant: &Invariant, shift: Visit) -> Vec<Equation> {
        let (terms, mut ahead) =
            (self.pair.terms(), Ahead::new(&window.visits, shift, invariant.stride));
        // Both sides of a pin are BEFORE's, so neither is free to be chosen here.
        let definite = |part| window.part(part, shift).filter(|&term| !terms.is_indefinite(term));
        let pin = |&(part, pin): &(Part, Pin)| {
            let actual = definite(part)?;
            match pin {
                Pin::Constant(value) => Some((actual, terms.constant(terms.bits(actual), value))),
                Pin::Part(other) => Some((actual, definite(other)?)),
                Pin::Defined => Some((actual, actual)),
            }
        };
        let binding = |&(value, meaning): &_| self.equation(window, value, meaning, &mut ahead);
        let bindings: Vec<_> = invariant.bindings.iter().map(binding).collect();
        let stride = invariant.stride.map(|stride| {
            let ([count, trips], stride) = (ahead.count_and_trips()?, stride.into());
            Some((count, terms.binary(Prim::Mul, trips, terms.constant(COUNT_BITS, stride))))
        });
        let fact = |fact| Some((self.formula(window, fact, &ahead)?, terms.boolean(true)));
        let others = invariant.pins.iter().map(pin).chain(stride);
        bindings.into_iter().chain(others).chain(invariant.facts.iter().map(fact)).collect()
    }

    /// What one binding says, given the view from the anchor.
    pub fn equation(
        &self,
        window: &Window,
        value: Value,
        meaning: Meaning,
        ahead: &mut Ahead,
    ) -> Equation {
        let (terms, actual) = (self.pair.terms(), self.value(value));
        let expected = self.meaning(window, meaning, ahead)?;
        let Meaning::LaneSum { lanes, .. } = meaning else { return Some((actual, expected)) };
        let fits =
            !terms.is_indefinite(actual) && lanes * terms.bits(expected) == terms.bits(actual);
        fits.then(|| (terms.sum_of_lanes(actual, lanes, 0), expected))
    }

    /// Shows that BEFORE leaves the function as AFTER is about to, with nothing left to do.
    pub fn exit(&self, window: &Window) -> Shown {
        let ours = &self.pair.after.function.blocks[self.block];
        let (line, visits, last) = (ours.terminator_line, &window.visits, window.visits.last());
        if let Some(position) = self.pending(window, Position(0)).next() {
            return Err(Unmet::between(Rule::Finished, line, position, position));
        }
        match (&ours.terminator, &self.pair.before.function.blocks[visits.block(last)].terminator) {
            (Terminator::Return(actual), Terminator::Return(expected))
                if actual.len() == expected.len() =>
            {
                actual.iter().zip(expected).try_for_each(|(&actual, &expected)| {
                    window.same(
                        Rule::Result,
                        line,
                        self.value(actual),
                        visits.value(expected, last),
                    )
                })
            }
            (_, Terminator::Unreachable) => Ok(()),
            (Terminator::Return(_), Terminator::Return(_)) => Err(Unmet::new(Rule::Result, line)),
            _ => Err(Unmet::new(Rule::Progress, line)),
        }
    }
}
