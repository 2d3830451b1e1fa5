//! Takes the steps of a certificate one by one. The first that fails ends the check.

use std::rc::Rc;

use pipeproof_ir::{Block, Line, Terminator};

use crate::certificate::{Certificate, Paths, Reloads, Step};
use crate::index::{Position, Visit};
use crate::invariant::{Formula, Invariant};
use crate::rejection::Rejection::{self, Malformed, Unproved};
use crate::rule::Rule;
use crate::symbolic::{Ahead, Event, Pair, Unmet, Walk, Window};
use crate::term::Term;

type Outcome = Result<(), Rejection>;

/// Both functions, at one node of a tree of paths.
#[derive(Clone)]
struct Path<'p> {
    walk: Walk<'p>,
    window: Window<'p>,
    /// The invariant of the cut that it has just entered.
    arrival: Option<&'p Invariant>,
}

/// The paths that have yet to end, with the next on top.
type Open<'p> = Vec<Box<Path<'p>>>;

impl From<Unmet> for Rejection {
    fn from(unmet: Unmet) -> Self {
        Unproved(unmet.rule, unmet.line)
    }
}

/// Checks the paths from the entry and from each cut. `audit` is called after each step, with its
/// line. The invariants must be in bounds.
pub(crate) fn replay<'p>(
    pair: &'p Pair<'p>,
    certificate: &'p Certificate,
    mut audit: impl FnMut(Line) -> Outcome,
) -> Outcome {
    let at_entry = Invariant::at(pair.before.function.entry());
    let entry = (pair.after.function.entry(), &at_entry, &certificate.entry);
    let cuts = certificate.cuts.iter().map(|(&block, (it, paths))| (block, it, paths));
    for (block, invariant, Paths { reloads, steps }) in [entry].into_iter().chain(cuts) {
        let window = Window::new(pair, invariant, certificate.background, 0, &mut sources(reloads));
        let mut window = window.ok_or(Malformed)?;
        check_reloads(&window, reloads, pair.after.function.blocks[block].line)?;
        let walk = Walk::new(&mut window, block, invariant).ok_or(Malformed)?;
        let mut open = vec![Box::new(Path { walk, window, arrival: None })];
        for step in steps {
            let path = open.pop().ok_or(Malformed)?;
            let line = pair.after.function.blocks[path.walk.block].line;
            path.take(step, certificate, invariant, &mut open)?;
            audit(line)?;
        }
        require(open.is_empty(), Malformed)?;
    }
    Ok(())
}

/// Names the source of each load, as `reloads` do.
fn sources(reloads: &Reloads) -> impl FnMut(&[Rc<Event>], &Event) -> Option<Position> {
    |earlier, _| reloads.get(&Position(earlier.len())).copied()
}

fn check_reloads(window: &Window, reloads: &Reloads, line: Line) -> Outcome {
    let source = |load: &Position| window.events.get(load.0)?.source;
    require(
        reloads.iter().all(|(load, it)| source(load) == Some(*it)),
        Unproved(Rule::Access, line),
    )
}

fn require(condition: bool, otherwise: Rejection) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

impl<'p> Path<'p> {
    /// Takes `step`, and pushes the paths that go on from it, with the first on top.
    fn take(
        mut self: Box<Self>,
        step: &Step,
        certificate: &'p Certificate,
        source: &Invariant,
        open: &mut Open<'p>,
    ) -> Outcome {
        let pair = self.window.pair;
        let (terms, data) = (pair.terms(), &pair.after.function.blocks[self.walk.block]);
        let ends = matches!(data.terminator, Terminator::Return(_) | Terminator::Unreachable);
        let (walk, window) = (&mut self.walk, &mut self.window);
        // At a cut, the block's instructions belong to the next path.
        let inst = if self.arrival.is_none() { walk.run_pure() } else { None };
        let term = |formula: &Formula| {
            let anchor = Ahead::new(&window.visits, Visit(0), source.stride);
            walk.formula(window, formula, &anchor).ok_or(Malformed)
        };
        match (step, inst, self.arrival) {
            (&Step::Extend(block, ref reloads), ..) => {
                let edge = window.visits.edges().into_iter().find(|&(to, _)| to == block);
                let is_taken = pair.logic.shows_taken(&window.facts, edge.ok_or(Malformed)?.1);
                require(is_taken, Unproved(Rule::Follows, data.line))?;
                window.enter(block, &mut sources(reloads));
                check_reloads(window, reloads, data.line)?;
            }
            (&Step::Match(position), Some(inst), _) => walk.perform(window, inst, position)?,
            (Step::Pieces(positions), Some(inst), _) => {
                walk.perform_in_pieces(window, inst, positions)?;
            }
            (Step::Disabled, Some(inst), _) => walk.skip_disabled(window, inst)?,
            (Step::Split, Some(inst), _) => {
                let guard = term(&Formula::After(inst.guard().ok_or(Malformed)?))?;
                self.split(guard, open)?;
            }
            (&Step::Cases(condition), ..) => {
                let condition = term(&Formula::After(condition))?;
                self.split(condition, open)?;
            }
            (&Step::Recompute(value), ..) => walk.recompute(value).ok_or(Malformed)?,
            (&Step::Rewrite(value, ref simpler), ..) => {
                walk.rewrite(window, value, term(simpler)?)?
            }
            (&Step::Divide(result, ref guess), ..) => {
                let law = walk.law_of_division(result, term(guess)?).ok_or(Malformed)?;
                window.facts.assume(terms, law);
            }
            (Step::Pass, _, Some(_)) => self.arrival = None,
            (Step::Branch(taken), None, None) if !ends => {
                return self.branch(taken, certificate, open);
            }
            (&Step::Arrive(shift), _, Some(invariant)) => {
                return Ok(walk.arrive(window, invariant, shift)?);
            }
            (Step::Exit, None, None) if ends => {
                return Ok(walk.exit(window).and_then(|()| walk.check_claims(window))?);
            }
            (Step::Infeasible, ..) => {
                let is_infeasible = pair.logic.shows_impossible(&window.facts);
                return require(is_infeasible, Unproved(Rule::Infeasible, data.line));
            }
            _ => return Err(Malformed),
        }
        open.push(self);
        Ok(())
    }

    /// Goes on with `condition`, and leaves open a path with its opposite.
    fn split(&mut self, condition: Term, open: &mut Open<'p>) -> Outcome {
        let (terms, mut other) = (self.window.pair.terms(), self.clone());
        require(terms.bits(condition) == 1, Malformed)?;
        self.window.facts.assume(terms, condition);
        other.window.facts.assume(terms, terms.not(condition));
        open.push(Box::new(other));
        Ok(())
    }

    fn branch(
        self: Box<Self>,
        taken: &[Block],
        certificate: &'p Certificate,
        open: &mut Open<'p>,
    ) -> Outcome {
        let (pair, facts) = (self.window.pair, &self.window.facts);
        let line = pair.after.function.blocks[self.walk.block].terminator_line;
        self.walk.check_claims(&self.window)?;
        let (kept, dropped): (Vec<_>, Vec<_>) =
            self.walk.edges().into_iter().partition(|(block, _)| taken.contains(block));
        require(kept.iter().map(|(block, _)| block).eq(taken), Malformed)?;
        for (_, condition) in dropped {
            let is_dead = pair.logic.shows(Rule::Infeasible, facts, pair.terms().not(condition));
            require(is_dead, Unproved(Rule::Infeasible, line))?;
        }
        let paths = std::iter::repeat_n(self, kept.len());
        for (mut path, (block, condition)) in paths.zip(kept.into_iter().rev()) {
            path.window.facts.assume(pair.terms(), condition);
            path.walk.enter(block);
            path.arrival = certificate.cuts.get(&block).map(|(invariant, _)| invariant);
            open.push(path);
        }
        Ok(())
    }
}
