//! Runs AFTER block by block from one cut, and keeps the steps of each path.

use std::mem::take;

use pipeproof_checker::symbolic::{Unfounded, Unmet};
use pipeproof_checker::term::Term;
use pipeproof_checker::{Paths, Reloads, Rule, Step, Visit, with_stack};
use pipeproof_ir::{Terminator, Value};

use super::failure::Attempt;
use super::tree::Tree;
use super::walk::Walk;
use crate::pair::Pair;
use crate::solver::Effort;

/// On how many guards one run of a block may be split into cases.
const MAX_CASE_DEPTH: u32 = 8;

/// Which claims of AFTER's memory operands a path has to show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Claims {
    All,
    /// Those that a run could refute.
    Refutable,
    /// All, until one fails. Then the trail goes on with none.
    Hoped,
    /// No guess depends on any. The steps are then no part of a certificate.
    None,
}

/// Why a block was not run to its end.
enum Stop {
    Unmet(Unmet),
    /// This condition decides which way BEFORE goes, so each case is to be taken on its own.
    Undecided(Value),
}

/// The paths from one cut, as far as they have been followed.
pub(super) struct Trail {
    tree: Tree,
    reloads: Reloads,
    pub(super) claims: Claims,
}

impl Trail {
    /// Starts where `walk` is.
    pub(super) fn new(walk: &mut Walk, claims: Claims) -> Self {
        let (mut tree, window) = (Tree::default(), &walk.window);
        walk.node = tree.add(None);
        Self { tree, reloads: window.reloads(Visit(0), window.visits.end()), claims }
    }

    /// Runs one block, and gives a walk for each way on from it.
    pub(super) fn advance<'p>(&mut self, walk: Walk<'p>) -> Attempt<'p, Vec<Walk<'p>>> {
        self.advance_by_cases(walk, MAX_CASE_DEPTH)
    }

    /// Ends a path with the steps that it has taken.
    pub(super) fn end(&mut self, walk: &mut Walk) {
        self.tree.set(walk.node, take(&mut walk.steps));
    }

    /// Nothing has to hold on a path that no run takes.
    pub(super) fn prune<'p>(&mut self, walk: Walk<'p>, unmet: Unmet) -> Attempt<'p, ()> {
        if !walk.pair.shows_impossible(&walk.window.facts) {
            return Err(walk.fail(unmet));
        }
        self.tree.set(walk.node, vec![Step::Infeasible]);
        Ok(())
    }

    /// Whether every path has been brought to an end.
    pub(super) fn is_whole(&self) -> bool {
        self.tree.is_whole()
    }

    pub(super) fn into_paths(self) -> Paths {
        Paths { reloads: self.reloads, steps: self.tree.into_preorder() }
    }

    /// A predicated access may belong to an iteration that runs only when its guard is true, so one
    /// that has no match is tried once for each value of its guard.
    fn advance_by_cases<'p>(
        &mut self,
        mut walk: Walk<'p>,
        depth: u32,
    ) -> Attempt<'p, Vec<Walk<'p>>> {
        if walk.pair.is_out_of_time() {
            return Err(walk.fail_here(Rule::Finite));
        }
        let (step, condition, depth) = match self.run_block(&mut walk) {
            Ok(()) => return Ok(self.leave_block(walk)),
            Err(Stop::Undecided(it)) => (Step::Cases(it), walk.value(it), depth),
            Err(Stop::Unmet(unmet)) => match open_guard(&mut walk).filter(|_| depth > 0) {
                Some(guard) => (Step::Split, guard, depth - 1),
                None => return self.prune(walk, unmet).map(|()| Vec::new()),
            },
        };
        let (terms, mut walks) = (walk.pair.terms(), Vec::new());
        walk.record(step);
        self.end(&mut walk);
        for (mut walk, case) in [(walk.clone(), condition), (walk, terms.not(condition))] {
            walk.window.facts.assume(terms, case);
            walk.node = self.tree.add(Some(walk.node));
            walks.extend(with_stack(|| self.advance_by_cases(walk, depth))?);
        }
        Ok(walks)
    }

    /// Runs the block's instructions, and its terminator if that leaves the function.
    fn run_block(&mut self, walk: &mut Walk) -> Result<(), Stop> {
        while let Some(inst) = walk.run_to_access().map_err(Stop::Undecided)? {
            walk.perform(inst).map_err(Stop::Unmet)?;
        }
        if is_exit(walk) {
            walk.next_pending();
            walk.exit(&walk.window).map_err(Stop::Unmet)?;
        }
        if self.claims == Claims::None {
            return Ok(());
        }
        match (walk.check_claims(&walk.window), self.claims) {
            (Err(_), Claims::Hoped) => self.claims = Claims::None,
            (Err(it), Claims::Refutable) if is_irrefutable(walk.pair, &it) => {}
            (checked, _) => checked.map_err(Stop::Unmet)?,
        }
        Ok(())
    }

    /// A walk into each successor that may be taken.
    fn leave_block<'p>(&mut self, mut walk: Walk<'p>) -> Vec<Walk<'p>> {
        let (pair, terms, mut edges) = (walk.pair, walk.pair.terms(), walk.edges());
        let is_dead = |it| pair.logic.shows(Rule::Infeasible, &walk.window.facts, terms.not(it));
        let effort = if pair.is_thorough() { Effort::Linear } else { Effort::ByForm };
        edges.retain(|&mut (_, condition)| !pair.solver.at_most(effort, || is_dead(condition)));
        let taken = edges.iter().map(|&(block, _)| block).collect();
        walk.record(if is_exit(&walk) { Step::Exit } else { Step::Branch(taken) });
        self.end(&mut walk);
        let walks = std::iter::repeat_n(walk, edges.len());
        let enter = |(mut walk, (block, condition)): (Walk<'p>, _)| {
            walk.window.facts.assume(terms, condition);
            walk.choices += usize::from(terms.as_constant(condition).is_none());
            walk.after.enter(block);
            walk.node = self.tree.add(Some(walk.node));
            walk
        };
        walks.zip(edges).map(enter).collect()
    }
}

/// Runs one block of AFTER for the sake of a guess, and gives a walk for each way on from it.
pub(crate) fn advance(mut walk: Walk<'_>) -> Attempt<'_, Vec<Walk<'_>>> {
    let mut trail = Trail { tree: Tree::default(), reloads: Reloads::new(), claims: Claims::None };
    walk.node = trail.tree.add(None);
    trail.advance(walk)
}

/// Whether `unmet` is only about what a later pass might conclude, and not what it is known to.
pub(super) fn is_irrefutable(pair: &Pair, unmet: &Unmet) -> bool {
    let on = |line| {
        let insts = pair.after.function.blocks.values().flat_map(|block| &block.insts);
        insts.filter(move |inst| inst.line == line)
    };
    match unmet.claim {
        Some(Unfounded::Apart(other)) => {
            !on(unmet.line).any(|ours| on(other).any(|theirs| ours.is_claimed_apart(theirs)))
        }
        Some(Unfounded::Assumption(_)) => true,
        None => false,
    }
}

fn is_exit(walk: &Walk) -> bool {
    let terminator = &walk.pair.after.function.blocks[walk.block].terminator;
    matches!(terminator, Terminator::Return(_) | Terminator::Unreachable)
}

/// The guard of the next access, if it is not known either way.
fn open_guard(walk: &mut Walk) -> Option<Term> {
    let (terms, inst) = (walk.pair.terms(), walk.after.run_pure()?);
    let guard = walk.action(inst).guard()?;
    (!terms.is_indefinite(guard) && walk.window.facts.truth(terms, guard).is_none())
        .then_some(guard)
}
