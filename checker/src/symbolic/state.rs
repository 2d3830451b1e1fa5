//! What is true of BEFORE at a block, however it got there.
//!
//! In SSA form, wherever a pure instruction dominates, its latest result is still its operation on
//! the latest values of its operands. So one term describes a value at every block below it.

use std::cell::RefCell;
use std::rc::Rc;

use pipeproof_ir::{Block, Definition, Induction, Object, Prim, Value, ValueKind};
use rustc_hash::FxHashMap;

use super::pair::Pair;
use crate::invariant::{Invariant, Part, Pin};
use crate::stack::with_stack;
use crate::term::{Symbol, Term};

/// The width of an iteration count. A wider phi is not treated as an induction variable.
pub const COUNT_BITS: u32 = 64;

/// BEFORE's state at an anchor.
#[derive(Clone)]
pub struct AnchorState<'p> {
    pub(super) pair: &'p Pair<'p>,
    /// The parts that are pinned, and those that have been asked for.
    known: Rc<RefCell<FxHashMap<Part, Term>>>,
}

impl<'p> Pair<'p> {
    /// The state with nothing pinned.
    pub fn any_state(&'p self) -> AnchorState<'p> {
        AnchorState { pair: self, known: self.unpinned.clone() }
    }

    /// Whether `part` is a part of the state at `anchor`.
    pub(super) fn has_part(&self, anchor: Block, part: Part) -> bool {
        match part {
            Part::Value(value) => {
                let is_phi = matches!(self.before.definitions.of(value), Some(Definition::Phi(home, _)) if home == anchor);
                is_phi || self.before.is_defined_above(value, anchor)
            }
            Part::Count(header) => self.before.loops.contains(header, anchor),
            Part::Cell(cell) => self.hidden.values().any(|&object| object == cell.object),
        }
    }
}

impl<'p> AnchorState<'p> {
    /// Any state that has the stride and the pins of `invariant`, if those make sense.
    pub(super) fn new(pair: &'p Pair<'p>, invariant: &Invariant) -> Option<Self> {
        if invariant.pins.is_empty() && invariant.stride.is_none() {
            return Some(pair.any_state());
        }
        let (this, terms) = (Self { pair, known: Rc::default() }, pair.terms());
        let existing = |part| pair.has_part(invariant.anchor, part).then_some(part);
        if let Some(stride) = invariant.stride {
            let trips = terms.symbol(COUNT_BITS, Symbol::Count(invariant.anchor));
            let count = terms.binary(Prim::Mul, trips, terms.constant(COUNT_BITS, stride.into()));
            this.known.borrow_mut().insert(Part::Count(invariant.anchor), count);
        }
        for &(part, pin) in &invariant.pins {
            let bits = terms.bits(pair.any_state().part(existing(part)?));
            let term = match (pin, part) {
                (Pin::Constant(constant), _) => terms.constant(bits, constant),
                (Pin::Defined, Part::Value(value)) => terms.symbol(bits, Symbol::Before(value)),
                (Pin::Defined, _) => return None,
                (Pin::Part(other), _) => {
                    Some(this.part(existing(other)?)).filter(|&it| terms.bits(it) == bits)?
                }
            };
            this.known.borrow_mut().insert(part, term);
        }
        Some(this)
    }

    /// What `part` is.
    pub fn part(&self, part: Part) -> Term {
        if let Some(&term) = self.known.borrow().get(&part) {
            return term;
        }
        let terms = self.pair.terms();
        let term = match part {
            Part::Value(value) => with_stack(|| self.describe(value)),
            Part::Count(header) => terms.symbol(COUNT_BITS, Symbol::Count(header)),
            Part::Cell(cell) => {
                terms.symbol(8 * cell.bytes, Symbol::Cell(cell.object, cell.offset))
            }
        };
        self.known.borrow_mut().insert(part, term);
        term
    }

    /// The latest value of BEFORE's `value`, at any point that its definition dominates.
    #[inline]
    pub fn value(&self, value: Value) -> Term {
        self.pair.constants[0][value].unwrap_or_else(|| self.part(Part::Value(value)))
    }

    pub(super) fn address(&self, object: Object) -> Term {
        self.pair.terms().symbol(self.pair.before.function.pointer_bits, Symbol::Address(object))
    }

    fn describe(&self, value: Value) -> Term {
        let (before, terms) = (self.pair.before, self.pair.terms());
        let bits = before.function.bits(value);
        match (before.function.values[value].kind, before.pure_definition(value)) {
            (ValueKind::Constant(constant), _) => terms.constant(bits, constant),
            (ValueKind::Address(object), _) => terms.symbol(bits, Symbol::Address(object)),
            (ValueKind::Undefined, _) => terms.undefined(bits),
            (ValueKind::Variable, Some(inst)) => terms.compute(before, inst, |arg| self.value(arg)),
            (ValueKind::Variable, None) => self
                .current_induction(value)
                .unwrap_or_else(|| terms.unknown(before, value, Symbol::Before(value))),
        }
    }

    /// If `value` is an induction variable, what it is in the current iteration.
    pub fn current_induction(&self, value: Value) -> Option<Term> {
        let header = self.pair.before.definitions.block(value)?;
        self.induction(value, self.part(Part::Count(header)))
    }

    /// The same, after `count` iterations.
    pub(super) fn induction(&self, value: Value, count: Term) -> Option<Term> {
        let (before, terms) = (self.pair.before, self.pair.terms());
        let bits = before.function.bits(value);
        let fits = bits <= COUNT_BITS && before.undefined[value] == 0;
        let Induction { start, changes } = before.induction(value).filter(|_| fits)?;
        let definite = |term| Some(term).filter(|&it| !terms.is_indefinite(it));
        let apply = |step, (prim, change)| terms.binary(prim, step, self.value(change));
        let step = definite(changes.into_iter().fold(terms.constant(bits, 0), apply))?;
        let start = start.and_then(|start| definite(self.value(start)));
        let start = start.unwrap_or_else(|| terms.symbol(bits, Symbol::Start(value)));
        Some(terms.progression(start, step, count))
    }

    /// The conditions of the edges that every path to `block` takes.
    pub(super) fn dominating_conditions(&self, block: Block) -> Vec<Term> {
        let cfg = &self.pair.before.cfg;
        let entry_condition = |target: Block| {
            let mut entries =
                cfg.predecessors(target).iter().filter(|&&p| !cfg.dominates(target, p));
            let (Some(&from), None) = (entries.next(), entries.next()) else { return None };
            let edges = self.pair.terms().edges(self.pair.before, from, |value| self.value(value));
            edges.into_iter().find(|&(to, _)| to == target).map(|(_, condition)| condition)
        };
        let dominators = std::iter::successors(Some(block), |&block| cfg.dominator(block));
        dominators.filter_map(entry_condition).collect()
    }
}
