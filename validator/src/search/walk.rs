//! One path through AFTER, with the steps that it has taken.

use std::ops::Deref;
use std::rc::Rc;

use pipeproof_checker::symbolic::{self, Unmet};
use pipeproof_checker::term::Term;
use pipeproof_checker::{Invariant, Position, Rule, Step, Visit};
use pipeproof_ir::{Block, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::failure::{Attempt, Failure};
use super::tree::Node;
use super::window::Window;
use crate::pair::Pair;

/// How many visits past the latest match are searched for the next, beyond one to each block.
const SEARCH_DISTANCE: usize = 256;

/// The same, where whole loops may have become straight code that has nothing to match.
const UNROLLED_SEARCH_DISTANCE: usize = 16_384;

/// The state of both functions, at some point on a path of AFTER from a cut.
#[derive(Clone)]
pub(crate) struct Walk<'p> {
    pub(crate) pair: &'p Pair<'p>,
    pub(crate) after: Box<symbolic::Walk<'p>>,
    pub(crate) window: Box<Window<'p>>,
    /// The plain loads that have been matched. They may be again, but a fresh one is likelier.
    pub(super) loaded: FxHashSet<Position>,
    /// The latest visit that an action of AFTER has been matched in.
    pub(crate) frontier: Visit,
    /// How many branches on something other than a constant the path has taken.
    pub(crate) choices: usize,
    /// Whether the next match may lie past whole loops of BEFORE.
    pub(crate) looks_far: bool,
    /// How many cuts it has gone through.
    pub(crate) laps: usize,
    /// The invariant that it starts from.
    pub(crate) origin: Rc<Invariant>,
    /// The values that have been settled as far as they can be, each with its term and how many
    /// facts there were then.
    pub(super) settled: FxHashMap<Value, (Term, usize)>,
    /// Its steps since the facts last changed.
    pub(super) steps: Vec<Step>,
    /// Where those go in the tree of its trail.
    pub(super) node: Node,
    /// The first visit that has no step yet.
    unrecorded: Visit,
}

impl<'p> Walk<'p> {
    pub(crate) fn at_entry(pair: &'p Pair<'p>) -> Self {
        let invariant = Invariant::at(pair.before.function.entry());
        Self::at_cut(pair, pair.after.function.entry(), &invariant).ok().expect("it claims nothing")
    }

    /// Starts from any state that satisfies `invariant`, if that makes sense.
    pub(crate) fn at_cut(
        pair: &'p Pair<'p>,
        block: Block,
        invariant: &Invariant,
    ) -> Attempt<'p, Self> {
        let unmet = Unmet::new(Rule::Known, pair.after.function.blocks[block].line);
        let start = |mut window: Window<'p>| {
            Some(Self {
                pair,
                after: Box::new(symbolic::Walk::new(&mut window, block, invariant)?),
                loaded: FxHashSet::default(),
                frontier: Visit(invariant.known),
                choices: 0,
                looks_far: pair.may_be_unrolled,
                laps: 0,
                origin: Rc::new(invariant.clone()),
                settled: FxHashMap::default(),
                steps: Vec::new(),
                node: Node::default(),
                unrecorded: window.visits.end(),
                window: Box::new(window),
            })
        };
        Window::new(pair, invariant, 0).and_then(start).ok_or(Failure::new(unmet, None))
    }

    /// Notes `step`, after those by which the window has grown.
    pub(super) fn record(&mut self, step: Step) {
        let (window, end) = (&self.window, self.window.visits.end());
        let extend =
            |visit| Step::Extend(window.visits.block(visit), window.reloads(visit, visit + 1));
        self.steps.extend(self.unrecorded.until(end).map(extend).chain([step]));
        self.unrecorded = end;
    }

    /// Adds a visit to the window, if one more is certain and may hold a match.
    pub(super) fn look_further(&mut self) -> bool {
        let distance = self.window.visits.end().since(self.frontier);
        let usual = SEARCH_DISTANCE + self.pair.before.cfg.order().len();
        (distance <= usual || distance <= UNROLLED_SEARCH_DISTANCE && self.looks_far)
            && !self.pair.is_out_of_time()
            && self.window.extend()
    }

    /// The first required event that AFTER has not done, if BEFORE is sure to have one.
    pub(super) fn next_pending(&mut self) -> Option<Position> {
        let first = |this: &Self| this.after.pending(&this.window, Position(0)).next();
        while first(self).is_none() && self.look_further() {}
        first(self)
    }

    pub(crate) fn fail(self, unmet: Unmet) -> Failure<'p> {
        Failure::new(unmet, Some(*self.window))
    }

    /// A failure of `rule` at the current block.
    pub(crate) fn fail_here(self, rule: Rule) -> Failure<'p> {
        let line = self.pair.after.function.blocks[self.block].line;
        self.fail(Unmet::new(rule, line))
    }
}

impl<'p> Deref for Walk<'p> {
    type Target = symbolic::Walk<'p>;

    fn deref(&self) -> &Self::Target {
        &self.after
    }
}
