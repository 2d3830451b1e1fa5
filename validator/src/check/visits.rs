//! BEFORE's values along a sequence of blocks.

use std::rc::Rc;

use pipeproof_ir::{Block, Inst, Phi, Site, Value};
use smallvec::SmallVec;

use super::{Ambient, COUNT_BITS, Part};
use crate::term::Term;

/// How far ahead an invariant may look.
const MAX_AHEAD: usize = 4096;

/// One execution of a block.
struct Visit {
    block: Block,
    /// The latest visit to the nearest of its block's dominators that has had one.
    dominator: Option<usize>,
    /// What it defines, by slot.
    values: Vec<Term>,
}

/// Consecutive visits, of which the first starts in the ambient state.
#[derive(Clone)]
pub(crate) struct Visits<'p> {
    pub(crate) ambient: Ambient<'p>,
    list: Vec<Rc<Visit>>,
}

/// The results of one instruction.
pub(super) type Results = SmallVec<[Term; 2]>;

impl<'p> Visits<'p> {
    pub(super) fn new(ambient: Ambient<'p>) -> Self {
        Self { ambient, list: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.list.len()
    }

    pub(crate) fn block(&self, visit: usize) -> Block {
        self.list[visit].block
    }

    /// `visit`, and then the latest earlier visit to each block that dominates it, nearest first.
    pub(crate) fn dominating(&self, visit: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(visit), |&visit| self.list[visit].dominator)
    }

    /// The latest value of `value` at the end of `visit`, whose block its definition dominates.
    pub(crate) fn value(&self, value: Value, visit: usize) -> Term {
        let before = self.ambient.pair.before;
        let home = before.definitions.block(value);
        match home.and_then(|home| self.dominating(visit).find(|&at| self.block(at) == home)) {
            Some(at) => self.list[at].values[before.slots[value] as usize],
            None => self.ambient.value(value),
        }
    }

    /// The edges out of `visit`.
    pub(crate) fn edges_of(&self, visit: usize) -> SmallVec<[(Block, Term); 2]> {
        let pair = self.ambient.pair;
        pair.before.edges(pair.terms(), self.block(visit), |value| self.value(value, visit))
    }

    /// The edges out of the last visit.
    pub(crate) fn edges(&self) -> SmallVec<[(Block, Term); 2]> {
        self.edges_of(self.len() - 1)
    }

    /// The edge from the last visit that stays in the straight loop of `header`.
    pub(crate) fn edge_within(&self, header: Block) -> Option<(Block, Term)> {
        self.edges().into_iter().find(|&(block, _)| self.is_in_ring(header, block))
    }

    fn is_in_ring(&self, header: Block, block: Block) -> bool {
        let found = self.ambient.pair.before.loops.innermost(block);
        found.is_some_and(|found| found.header == header && found.is_straight)
    }

    /// How many visits after `visit` stay in the straight loop that its block heads.
    pub(crate) fn stay(&self, visit: usize) -> usize {
        let later = self.list[visit + 1..].iter();
        later.take_while(|later| self.is_in_ring(self.block(visit), later.block)).count()
    }

    /// Whether `visit` is to the header of a straight loop, and the one before it is not in it.
    pub(crate) fn enters_ring(&self, visit: usize) -> bool {
        let header = self.block(visit);
        self.is_in_ring(header, header)
            && (visit == 0 || !self.is_in_ring(header, self.block(visit - 1)))
    }

    /// How many iterations the loop of `header` has finished by `visit`, if that is inside it.
    pub(crate) fn count(&self, header: Block, visit: usize) -> Option<Term> {
        let pair = self.ambient.pair;
        let is_inside = |&at: &usize| pair.before.loops.contains(header, self.block(at));
        let first = (0..=visit).rev().take_while(is_inside).last()?;
        let finished = (first + 1..=visit).filter(|&at| self.block(at) == header).count() as u128;
        let earlier = match first {
            0 => self.ambient.part(Part::Count(header)),
            _ => pair.terms().constant(COUNT_BITS, 0),
        };
        Some(pair.terms().plus(earlier, finished))
    }

    /// What the phis of `block` are when it is entered from the last visit.
    pub(super) fn phis(&self, block: Block) -> Vec<Term> {
        let last = self.len() - 1;
        let input = |phi: &Phi| phi.input(self.block(last)).expect("the function is well-formed");
        let phis = self.ambient.pair.before.function.blocks[block].phis.iter();
        phis.map(|phi| self.value(input(phi), last)).collect()
    }

    /// Adds a visit to `block`, with these phis. `perform` gives the results of whatever is not
    /// pure, and is shown the earlier visits.
    pub(super) fn push(
        &mut self,
        block: Block,
        phis: Vec<Term>,
        mut perform: impl FnMut(&Self, Site, &Inst, &[Term]) -> Results,
    ) {
        let (pair, mut values) = (self.ambient.pair, phis);
        let is_above = |&at: &usize| {
            self.block(at) != block && pair.before.cfg.dominates(self.block(at), block)
        };
        let dominator =
            self.len().checked_sub(1).and_then(|last| self.dominating(last).find(is_above));
        for (site, inst) in pair.before.function.insts(block) {
            let value = |value| match dominator {
                _ if pair.before.definitions.block(value) == Some(block) => {
                    values[pair.before.slots[value] as usize]
                }
                Some(dominator) => self.value(value, dominator),
                None => self.ambient.value(value),
            };
            if inst.is_pure() {
                values.push(pair.before.compute(pair.terms(), inst, value));
            } else {
                let args: SmallVec<[Term; 4]> = inst.args.iter().map(|&arg| value(arg)).collect();
                values.extend(perform(self, site, inst, &args));
            }
        }
        self.list.push(Rc::new(Visit { block, dominator, values }));
    }

    pub(super) fn truncate(&mut self, visits: usize) {
        self.list.truncate(visits);
    }

    /// Adds a visit in which nothing is known of what loads and calls give.
    fn suppose(&mut self, block: Block, phis: Vec<Term>) {
        let pair = self.ambient.pair;
        let unknown = |&result: &Value| pair.terms().fresh(pair.before.function.bits(result));
        self.push(block, phis, |_, _, inst, _| inst.results.iter().map(unknown).collect());
    }

    /// The conditions for staying in the straight loop of `header`, for `visits` visits from the
    /// start of iteration `count` of its current run. Only its induction variables are known.
    pub(crate) fn stay_conditions(
        ambient: &Ambient<'p>,
        header: Block,
        count: Term,
        visits: usize,
    ) -> Vec<Term> {
        let (before, terms) = (ambient.pair.before, ambient.pair.terms());
        let (function, unknown) =
            (before.function, |value| before.unknown(terms, value, terms.unused_symbol()));
        let start =
            |phi: &Phi| ambient.induction(phi.result, count).unwrap_or_else(|| unknown(phi.result));
        let (mut this, mut conditions) = (Self::new(ambient.clone()), Vec::new());
        let mut next = (header, function.blocks[header].phis.iter().map(start).collect());
        while conditions.len() < visits {
            this.suppose(next.0, next.1);
            let Some((block, condition)) = this.edge_within(header) else { break };
            conditions.push(condition);
            next = (block, this.phis(block));
        }
        conditions
    }
}

/// The view from one visit, which an invariant's bindings are read against.
pub(crate) struct Ahead<'p> {
    visits: Visits<'p>,
    pub(super) anchor: usize,
}

impl<'p> Ahead<'p> {
    pub(crate) fn new(visits: &Visits<'p>, anchor: usize) -> Self {
        let list = visits.list[..=anchor + visits.stay(anchor)].to_vec();
        Self { visits: Visits { ambient: visits.ambient.clone(), list }, anchor }
    }

    /// What `value` is `distance` visits on, if BEFORE stays in the anchor's loop, and if its
    /// definition dominates that visit.
    pub(super) fn value(&mut self, value: Value, distance: usize) -> Option<Term> {
        let (before, header) = (self.visits.ambient.pair.before, self.visits.block(self.anchor));
        if distance > MAX_AHEAD {
            return None;
        }
        let visit = self.anchor + distance;
        while self.visits.len() <= visit {
            let (block, _) = self.visits.edge_within(header)?;
            self.visits.suppose(block, self.visits.phis(block));
        }
        let dominates = |home| before.cfg.dominates(home, self.visits.block(visit));
        before
            .definitions
            .block(value)
            .is_none_or(dominates)
            .then(|| self.visits.value(value, visit))
    }
}
