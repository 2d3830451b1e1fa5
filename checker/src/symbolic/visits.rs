//! BEFORE's values along a sequence of blocks.

use std::rc::Rc;

use pipeproof_ir::{Block, Inst, Phi, Site, Value};
use smallvec::SmallVec;

use super::state::{AnchorState, COUNT_BITS};
use crate::bounds::MAX_AHEAD;
use crate::index::Visit;
use crate::invariant::Part;
use crate::term::Term;

/// One execution of a block.
struct VisitData {
    block: Block,
    /// The latest visit to the nearest of its block's dominators that has had one.
    dominator: Option<Visit>,
    /// What it defines, by slot.
    values: Vec<Term>,
}

/// Consecutive visits, of which the first starts in an anchor's state.
#[derive(Clone)]
pub struct Visits<'p> {
    /// That state.
    pub state: AnchorState<'p>,
    list: Vec<Rc<VisitData>>,
}

/// Gives the term of each operand of an instruction.
pub(super) type Operands<'a> = &'a dyn Fn(Value) -> Term;

/// The results of one instruction.
pub(super) type Results = SmallVec<[Term; 2]>;

impl<'p> Visits<'p> {
    pub(super) fn new(state: AnchorState<'p>) -> Self {
        Self { state, list: Vec::new() }
    }

    /// The visit that would come next.
    pub fn end(&self) -> Visit {
        Visit(self.list.len())
    }

    /// The latest visit.
    pub fn last(&self) -> Visit {
        Visit(self.list.len() - 1)
    }

    /// The block that `visit` is to.
    pub fn block(&self, visit: Visit) -> Block {
        self.list[visit.0].block
    }

    /// What `visit` defines, by slot.
    pub fn values(&self, visit: Visit) -> &[Term] {
        &self.list[visit.0].values
    }

    /// `visit`, and then the latest earlier visit to each block that dominates it, nearest first.
    pub fn dominating(&self, visit: Visit) -> impl Iterator<Item = Visit> {
        std::iter::successors(Some(visit), |&visit| self.list[visit.0].dominator)
    }

    /// The latest value of `value` at the end of `visit`, whose block its definition dominates.
    pub fn value(&self, value: Value, visit: Visit) -> Term {
        let before = self.state.pair.before;
        let home = before.definitions.block(value);
        match home.and_then(|home| self.dominating(visit).find(|&at| self.block(at) == home)) {
            Some(at) => self.values(at)[before.slots[value] as usize],
            None => self.state.value(value),
        }
    }

    /// The edges out of `visit`.
    pub fn edges_of(&self, visit: Visit) -> SmallVec<[(Block, Term); 2]> {
        let pair = self.state.pair;
        pair.terms().edges(pair.before, self.block(visit), |value| self.value(value, visit))
    }

    /// The edges out of the last visit.
    pub fn edges(&self) -> SmallVec<[(Block, Term); 2]> {
        self.edges_of(self.last())
    }

    /// The edge from the last visit that stays in the straight loop of `header`.
    pub fn edge_within(&self, header: Block) -> Option<(Block, Term)> {
        self.edges().into_iter().find(|&(block, _)| self.is_in_ring(header, block))
    }

    fn is_in_ring(&self, header: Block, block: Block) -> bool {
        let found = self.state.pair.before.loops.innermost(block);
        found.is_some_and(|found| found.header == header && found.is_straight)
    }

    /// How many visits after `visit` stay in the straight loop that its block heads.
    pub fn stay(&self, visit: Visit) -> usize {
        let later = self.list[visit.0 + 1..].iter();
        later.take_while(|later| self.is_in_ring(self.block(visit), later.block)).count()
    }

    /// How many iterations the loop of `header` has finished by `visit`, if that is inside it.
    pub fn count(&self, header: Block, visit: Visit) -> Option<Term> {
        let pair = self.state.pair;
        let is_inside = |&at: &Visit| pair.before.loops.contains(header, self.block(at));
        let first = Visit(0).until(visit + 1).rev().take_while(is_inside).last()?;
        let finished =
            (first + 1).until(visit + 1).filter(|&at| self.block(at) == header).count() as u128;
        let earlier = match first {
            Visit(0) => self.state.part(Part::Count(header)),
            _ => pair.terms().constant(COUNT_BITS, 0),
        };
        Some(pair.terms().plus(earlier, finished))
    }

    /// What the phis of `block` are when it is entered from the last visit.
    pub(super) fn phis(&self, block: Block) -> Vec<Term> {
        let last = self.last();
        let input = |phi: &Phi| phi.input(self.block(last)).expect("the function is well-formed");
        let data = &self.state.pair.before.function.blocks[block];
        // The visit's other values will join them.
        let mut values = Vec::with_capacity(data.phis.len() + data.insts.len());
        values.extend(data.phis.iter().map(|phi| self.value(input(phi), last)));
        values
    }

    /// Adds a visit to `block`, with these phis. `perform` gives the results of whatever is not
    /// pure, and is shown the earlier visits.
    pub(super) fn push(
        &mut self,
        block: Block,
        phis: Vec<Term>,
        mut perform: impl FnMut(&Self, Site, &Inst, Operands) -> Results,
    ) {
        let (pair, mut values) = (self.state.pair, phis);
        let is_above = |&at: &Visit| {
            self.block(at) != block && pair.before.cfg.dominates(self.block(at), block)
        };
        let dominator = self.list.last().and_then(|_| self.dominating(self.last()).find(is_above));
        for (site, inst) in pair.before.function.insts(block) {
            let value = |value| match (pair.before.definitions.block(value), dominator) {
                (Some(home), _) if home == block => values[pair.before.slots[value] as usize],
                (Some(_), Some(dominator)) => self.value(value, dominator),
                _ => self.state.value(value),
            };
            if inst.is_pure() {
                values.push(pair.terms().compute(pair.before, inst, value));
            } else {
                let results = perform(self, site, inst, &value);
                values.extend_from_slice(&results);
            }
        }
        self.list.push(Rc::new(VisitData { block, dominator, values }));
    }

    pub(super) fn truncate(&mut self, end: Visit) {
        self.list.truncate(end.0);
    }

    /// Adds a visit in which nothing is known of what loads and calls give.
    fn suppose(&mut self, block: Block, phis: Vec<Term>) {
        let pair = self.state.pair;
        let unknown = |&result: &Value| pair.terms().fresh(pair.before.function.bits(result));
        self.push(block, phis, |_, _, inst, _| inst.results.iter().map(unknown).collect());
    }

    /// The conditions for staying in the straight loop of `header`, for `visits` visits from the
    /// start of iteration `count` of its current run. Only its induction variables are known.
    pub fn stay_conditions(
        state: &AnchorState<'p>,
        header: Block,
        count: Term,
        visits: usize,
    ) -> Vec<Term> {
        let (before, terms) = (state.pair.before, state.pair.terms());
        let (function, unknown) =
            (before.function, |value| terms.unknown(before, value, terms.unused_symbol()));
        let start =
            |phi: &Phi| state.induction(phi.result, count).unwrap_or_else(|| unknown(phi.result));
        let (mut this, mut conditions) = (Self::new(state.clone()), Vec::new());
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
pub struct Ahead<'p> {
    visits: Visits<'p>,
    pub(super) anchor: Visit,
    stride: Option<u32>,
}

impl<'p> Ahead<'p> {
    /// From `anchor`, which must be one of `visits`.
    pub fn new(visits: &Visits<'p>, anchor: Visit, stride: Option<u32>) -> Self {
        let list = visits.list[..=anchor.0 + visits.stay(anchor)].to_vec();
        Self { visits: Visits { state: visits.state.clone(), list }, anchor, stride }
    }

    /// How many iterations the anchor's loop has finished, and that over the stride, part by part.
    /// The second is the number of trips if the division is exact.
    pub(super) fn count_and_trips(&self) -> Option<[Term; 2]> {
        let count = self.visits.count(self.visits.block(self.anchor), self.anchor)?;
        let terms = self.visits.state.pair.terms();
        Some([count, self.stride.map_or(count, |stride| terms.parts_over(count, stride))])
    }

    /// What `value` is at the visit `ahead` of the anchor, if BEFORE stays in the anchor's loop, and if its
    /// definition dominates that visit.
    pub(super) fn value(&mut self, value: Value, ahead: Visit) -> Option<Term> {
        let (before, header) = (self.visits.state.pair.before, self.visits.block(self.anchor));
        let visit = self.anchor + Some(ahead.0).filter(|&it| it <= MAX_AHEAD)?;
        while self.visits.end() <= visit {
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
