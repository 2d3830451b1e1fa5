//! AFTER's state along one path from a cut.

use std::cell::RefCell;
use std::rc::Rc;

use pipeproof_ir::{AliasClass, Block, Definition, Inst, Phi, Prim, Value, ValueKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::events::Action;
use super::pair::Pair;
use super::state::AnchorState;
use super::visits::Ahead;
use super::window::Window;
use crate::index::{Position, Visit};
use crate::invariant::{Invariant, Meaning, Part};
use crate::stack::with_stack;
use crate::term::{Id, Symbol, Term};

/// AFTER's values, and which events of the path's [`Window`] it has done.
#[derive(Clone)]
pub struct Walk<'p> {
    pub(super) pair: &'p Pair<'p>,
    state: AnchorState<'p>,
    /// The cut that the path starts from.
    pub source: Block,
    /// The block that it has got to.
    pub block: Block,
    /// How many of that block's instructions it has run.
    pub(super) ran: usize,
    /// Which of the required events it has done. Those past the end are not done.
    pub(super) done: Vec<bool>,
    /// This many of the required events, from the first on, are all done.
    pub(super) settled: usize,
    /// The block's accesses so far that make a claim, each with an event that it was matched with.
    pub(super) claimants: Vec<(&'p Inst, Position)>,
    /// A plain load of each class and base is promised apart from every pending event before this.
    pub(super) cleared: RefCell<FxHashMap<(AliasClass<'p>, Id), Position>>,
    /// The values at the cut, as far as anyone has asked for them.
    at_cut: Rc<RefCell<FxHashMap<Value, Term>>>,
    /// Those that this run of the block has defined, by slot.
    current: Vec<Term>,
    /// The same for the latest whole run of each block on the path.
    earlier: FxHashMap<Block, Rc<Vec<Term>>>,
    /// Terms that take the place of equal ones, until their value's block is entered again.
    pub(super) rewritten: FxHashMap<Value, Term>,
}

impl<'p> Walk<'p> {
    /// Any state at `block` that satisfies `invariant`, whose new window is `window`.
    pub fn new(window: &mut Window<'p>, block: Block, invariant: &Invariant) -> Option<Self> {
        let (pair, state) = (window.pair, window.visits.state.clone());
        let mut done = Vec::new();
        for position in &invariant.done {
            window.events.get(position.0)?;
            done.resize(done.len().max(position.0 + 1), false);
            done[position.0] = true;
        }
        let (ran, settled, claimants, cleared, at_cut, current, earlier, rewritten) =
            <_>::default();
        #[rustfmt::skip]
        let mut this = Self {
            pair, state, source: block, block, ran, done, settled, claimants, cleared, at_cut,
            current, earlier, rewritten,
        };
        let phis = &pair.after.function.blocks[block].phis;
        this.at_cut.borrow_mut().reserve(phis.len() + invariant.bindings.len());
        let mut ahead = Ahead::new(&window.visits, Visit(0), invariant.stride);
        for &(value, meaning) in &invariant.bindings {
            let mut term = this.meaning(window, meaning, &mut ahead)?;
            if let Meaning::LaneSum { lanes, .. } = meaning {
                term = this.spread(term, value, lanes)?;
            }
            if pair.terms().bits(term) != pair.after.function.bits(value) {
                return None;
            }
            this.at_cut.borrow_mut().insert(value, term);
        }
        this.current = phis.iter().map(|phi| this.value_at_cut(phi.result)).collect();
        for fact in &invariant.facts {
            let fact = this.formula(window, fact, &ahead).filter(|&it| pair.terms().bits(it) == 1);
            window.facts.assume(pair.terms(), fact?);
        }
        Some(this)
    }

    /// Any vector whose lanes add up to `sum`: all but the lowest are free.
    fn spread(&self, sum: Term, vector: Value, lanes: u32) -> Option<Term> {
        let (terms, bits) = (self.pair.terms(), self.pair.after.function.bits(vector));
        let lane = terms.bits(sum);
        (lanes > 1 && lanes.checked_mul(lane) == Some(bits) && !terms.is_indefinite(sum)).then(
            || {
                let free = terms.symbol(bits, Symbol::After(vector));
                let upper = terms.prim(Prim::Extract(lane), bits - lane, &[free]);
                let lowest = terms.binary(Prim::Sub, sum, terms.sum_of_lanes(free, lanes, 1));
                terms.prim(Prim::Concat, bits, &[upper, lowest])
            },
        )
    }

    /// What `meaning` comes to, given the view from the anchor.
    pub(super) fn meaning(
        &self,
        window: &Window,
        meaning: Meaning,
        ahead: &mut Ahead,
    ) -> Option<Term> {
        match meaning {
            Meaning::Before { value, visit } => ahead.value(value, visit),
            Meaning::LaneSum { value, .. } => ahead.value(value, Visit(0)),
            Meaning::Cell(cell) => window.part(Part::Cell(cell), ahead.anchor),
            Meaning::Counter { start, step } => {
                let (terms, [_, count]) = (self.pair.terms(), ahead.count_and_trips()?);
                let is_fixed = self.pair.after.is_defined_above(start, self.block);
                let start = self.value(start);
                let bits = terms.bits(start);
                (is_fixed && bits <= terms.bits(count) && !terms.is_indefinite(start))
                    .then(|| terms.progression(start, terms.constant(bits, step), count))
            }
        }
    }

    /// The latest value of AFTER's `value`, whose definition dominates this point.
    #[inline]
    pub fn value(&self, value: Value) -> Term {
        let (after, slot) = (self.pair.after, self.pair.after.slots[value] as usize);
        let defined = match after.definitions.block(value) {
            Some(home) if home == self.block && slot < self.current.len() => self.current.get(slot),
            Some(home) => self.earlier.get(&home).and_then(|run| run.get(slot)),
            None => self.pair.constants[1][value].as_ref(),
        };
        self.rewritten.get(&value).or(defined).copied().unwrap_or_else(|| self.value_at_cut(value))
    }

    fn value_at_cut(&self, value: Value) -> Term {
        if let Some(&term) = self.at_cut.borrow().get(&value) {
            return term;
        }
        let (after, terms) = (self.pair.after, self.pair.terms());
        let term = match after.pure_definition(value) {
            Some(inst) => with_stack(|| terms.compute(after, inst, |arg| self.value_at_cut(arg))),
            None => (self.shared_input(value))
                .unwrap_or_else(|| terms.unknown(after, value, Symbol::After(value))),
        };
        self.at_cut.borrow_mut().insert(value, term);
        term
    }

    /// A literal, or a parameter or object that BEFORE has too.
    fn shared_input(&self, value: Value) -> Option<Term> {
        let (before, after) = (self.pair.before.function, self.pair.after.function);
        let (terms, bits) = (self.pair.terms(), after.bits(value));
        match after.values[value].kind {
            ValueKind::Constant(constant) => Some(terms.constant(bits, constant)),
            ValueKind::Undefined => Some(terms.undefined(bits)),
            ValueKind::Address(object) => {
                let (same, _) =
                    before.objects.iter().find(|(_, data)| **data == after.objects[object])?;
                Some(terms.symbol(bits, Symbol::Address(same)))
            }
            ValueKind::Variable => {
                let Definition::Param(position) = self.pair.after.definitions.of(value)? else {
                    return None;
                };
                let same = before.params[before.corresponding_param(after, position)?].value;
                (before.bits(same) == bits).then(|| self.state.value(same))
            }
        }
    }

    /// Runs pure instructions, and gives the block's next access or call if there is one.
    pub fn run_pure(&mut self) -> Option<&'p Inst> {
        let (after, terms) = (self.pair.after, self.pair.terms());
        loop {
            match after.function.blocks[self.block].insts.get(self.ran) {
                Some(inst) if inst.is_pure() => {
                    let result = terms.compute(after, inst, |arg| self.value(arg));
                    self.current.push(result);
                    self.ran += 1;
                }
                other => return other,
            }
        }
    }

    /// What the next access or call, `inst`, does.
    pub fn action(&self, inst: &Inst) -> Action {
        Action::new(self.pair.terms(), self.pair.after.function, inst, &|arg| self.value(arg))
    }

    /// Moves past the next instruction, `inst`, which gave `results`.
    pub fn complete(&mut self, inst: &Inst, results: &[Term]) {
        self.current.extend_from_slice(&results[..inst.results.len()]);
        self.ran += 1;
    }

    /// The ways on from the current block, each with its condition.
    pub fn edges(&self) -> SmallVec<[(Block, Term); 2]> {
        self.pair.terms().edges(self.pair.after, self.block, |value| self.value(value))
    }

    /// Moves from the end of the block to a successor, and takes its phis.
    pub fn enter(&mut self, block: Block) {
        let input = |phi: &Phi| phi.input(self.block).expect("the function is well-formed");
        let (after, data) = (self.pair.after, &self.pair.after.function.blocks[block]);
        let mut phis = Vec::with_capacity(data.phis.len() + data.insts.len());
        phis.extend(data.phis.iter().map(|phi| self.value(input(phi))));
        self.earlier.insert(self.block, Rc::new(std::mem::replace(&mut self.current, phis)));
        self.rewritten.retain(|&value, _| after.definitions.block(value) != Some(block));
        (self.block, self.ran, self.claimants) = (block, 0, Vec::new());
    }
}
