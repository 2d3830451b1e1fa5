//! BEFORE's values along a sequence of blocks.

use std::rc::Rc;

use pipeproof_ir::{Block, Inst, Phi, Site, Value};
use smallvec::SmallVec;

use super::COUNT_BITS;
use crate::pair::Pair;
use crate::term::Term;

/// How far ahead an invariant may look.
const MAX_AHEAD: usize = 4096;

/// One execution of a block.
struct Visit {
    block: Block,
    /// What it defines, by slot.
    values: Vec<Term>,
}

/// Consecutive visits, of which the first starts in the ambient state.
#[derive(Clone)]
pub(crate) struct Visits<'p> {
    pair: &'p Pair<'p>,
    list: Vec<Rc<Visit>>,
}

/// The results of one instruction.
pub(super) type Results = SmallVec<[Term; 2]>;

impl<'p> Visits<'p> {
    pub(super) fn new(pair: &'p Pair<'p>) -> Self {
        Self { pair, list: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.list.len()
    }

    pub(crate) fn block(&self, visit: usize) -> Block {
        self.list[visit].block
    }

    /// The latest value of `value` at the end of `visit`, whose block its definition dominates.
    pub(crate) fn value(&self, value: Value, visit: usize) -> Term {
        self.latest(value, visit + 1)
    }

    fn latest(&self, value: Value, visits: usize) -> Term {
        let before = self.pair.before;
        let visit = before
            .definitions
            .block(value)
            .and_then(|home| self.list[..visits].iter().rev().find(|visit| visit.block == home));
        match visit {
            Some(visit) => visit.values[before.slots[value] as usize],
            None => self.pair.ambient(value),
        }
    }

    /// The edges out of the last visit.
    pub(crate) fn edges(&self) -> SmallVec<[(Block, Term); 2]> {
        let last = self.len() - 1;
        self.pair.before.edges(self.pair.terms(), self.block(last), |value| self.value(value, last))
    }

    /// The edge from the last visit that stays in the straight loop of `header`.
    pub(crate) fn edge_within(&self, header: Block) -> Option<(Block, Term)> {
        self.edges().into_iter().find(|&(block, _)| self.is_in_ring(header, block))
    }

    fn is_in_ring(&self, header: Block, block: Block) -> bool {
        let found = self.pair.before.loops.innermost(block);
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

    /// How many iterations the straight loop that `visit` heads has finished by then.
    pub(crate) fn count(&self, visit: usize) -> Option<Term> {
        let (header, terms) = (self.block(visit), self.pair.terms());
        self.pair.before.ring(header)?;
        let earlier = self.list[..visit].iter().rev();
        let run = earlier.take_while(|earlier| self.is_in_ring(header, earlier.block)).count();
        let finished = (visit - run..visit).filter(|&at| self.block(at) == header).count() as u128;
        match run == visit {
            false => Some(terms.constant(COUNT_BITS, finished)),
            true => {
                (self.block(0) == header).then(|| terms.plus(self.pair.count(header), finished))
            }
        }
    }

    /// What the phis of `block` are when it is entered from the last visit.
    pub(super) fn phis(&self, block: Block) -> Vec<Term> {
        let last = self.len() - 1;
        let input = |phi: &Phi| phi.input(self.block(last)).expect("the function is well-formed");
        let phis = self.pair.before.function.blocks[block].phis.iter();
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
        let (before, mut values) = (self.pair.before, phis);
        for (site, inst) in before.function.insts(block) {
            let value = |value| match before.definitions.block(value) == Some(block) {
                true => values[before.slots[value] as usize],
                false => self.latest(value, self.len()),
            };
            if inst.is_pure() {
                values.push(before.compute(self.pair.terms(), inst, value));
            } else {
                let args: SmallVec<[Term; 4]> = inst.args.iter().map(|&arg| value(arg)).collect();
                values.extend(perform(self, site, inst, &args));
            }
        }
        self.list.push(Rc::new(Visit { block, values }));
    }

    pub(super) fn truncate(&mut self, visits: usize) {
        self.list.truncate(visits);
    }

    /// Adds a visit in which nothing is known of what loads and calls give.
    fn suppose(&mut self, block: Block, phis: Vec<Term>) {
        let (function, terms) = (self.pair.before.function, self.pair.terms());
        let unknown = |&result: &Value| terms.fresh(function.bits(result));
        self.push(block, phis, |_, _, inst, _| inst.results.iter().map(unknown).collect());
    }

    /// The conditions for staying in the straight loop of `header`, for `visits` visits from the
    /// start of iteration `count` of its current run. Only its induction variables are known.
    pub(crate) fn stay_conditions(
        pair: &'p Pair<'p>,
        header: Block,
        count: Term,
        visits: usize,
    ) -> Vec<Term> {
        let function = pair.before.function;
        let start = |phi: &Phi| {
            let known = pair.induction(phi.result, count);
            known.unwrap_or_else(|| pair.terms().fresh(function.bits(phi.result)))
        };
        let (mut this, mut conditions) = (Self::new(pair), Vec::new());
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
        Self { visits: Visits { pair: visits.pair, list }, anchor }
    }

    /// What `value` is `distance` visits on, if BEFORE stays in the anchor's loop, and if it is
    /// sure to have been defined by then.
    pub(crate) fn value(&mut self, value: Value, distance: usize) -> Option<Term> {
        let (before, header) = (self.visits.pair.before, self.visits.block(self.anchor));
        if distance > MAX_AHEAD {
            return None;
        }
        let visit = self.anchor + distance;
        while self.visits.len() <= visit {
            let (block, _) = self.visits.edge_within(header)?;
            self.visits.suppose(block, self.visits.phis(block));
        }
        let home = before.definitions.block(value);
        let in_view = (self.anchor..=visit).any(|at| Some(self.visits.block(at)) == home);
        (in_view || before.is_defined_above(value, header)).then(|| self.visits.value(value, visit))
    }
}
