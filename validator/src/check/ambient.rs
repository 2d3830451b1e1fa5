//! What is true of BEFORE at a block, however it got there.
//!
//! In SSA form, wherever a pure instruction dominates, its latest result is still its operation on
//! the latest values of its operands. So one term describes a value at every block below it.

use pipeproof_ir::{Block, Definition, Inst, Op, Prim, Value, ValueKind};

use crate::pair::Pair;
use crate::term::{Symbol, Term};

/// The width of an iteration count. A wider phi is not treated as an induction variable.
pub(crate) const COUNT_BITS: u32 = 64;

/// How deep a step may be computed from loop invariants inside the loop.
const MAX_STEP_DEPTH: u32 = 4;

impl Pair<'_> {
    /// The latest value of BEFORE's `value`, at any point that its definition dominates.
    pub(crate) fn ambient(&self, value: Value) -> Term {
        if let Some(term) = self.ambient.borrow()[value] {
            return term;
        }
        let (terms, bits) = (self.terms(), self.before.function.bits(value));
        let term = crate::with_stack(|| match self.before.function.values[value].kind {
            ValueKind::Constant(constant) => terms.constant(bits, constant),
            ValueKind::Address(object) => terms.symbol(bits, Symbol::Address(object)),
            ValueKind::Undefined => terms.undefined(bits),
            ValueKind::Variable => match self.before.pure_definition(value) {
                Some(inst) => self.before.compute(terms, inst, |arg| self.ambient(arg)),
                None => (self.before.definitions.block(value))
                    .and_then(|header| self.induction(value, self.count(header)))
                    .unwrap_or_else(|| self.before.unknown(terms, value, Symbol::Before(value))),
            },
        });
        self.ambient.borrow_mut()[value] = Some(term);
        term
    }

    /// How many iterations the loop with this header has finished since it was last entered.
    pub(crate) fn count(&self, header: Block) -> Term {
        self.terms().symbol(COUNT_BITS, Symbol::Count(header))
    }

    /// If `value` is an induction variable, what it is after `count` iterations.
    pub(crate) fn induction(&self, value: Value, count: Term) -> Option<Term> {
        let (before, terms) = (self.before, self.terms());
        let Definition::Phi(header, position) = before.definitions.of(value)? else { return None };
        let bits = before.function.bits(value);
        if bits > COUNT_BITS || before.undefined[value] != 0 {
            return None;
        }
        // The input that all the back edges share, or that all the others do.
        let input = |back: bool| {
            let phi = &before.function.blocks[header].phis[position];
            let edges = before.cfg.predecessors(header).iter();
            let edges = edges.filter(|&&from| before.cfg.dominates(header, from) == back);
            let mut inputs = edges.map(|&from| phi.input(from));
            let first = inputs.next()??;
            inputs.all(|other| other == Some(first)).then_some(first)
        };
        let step = self.step(header, value, input(true)?)?;
        let start = input(false).map(|start| self.ambient(start));
        let start = (start.filter(|&start| !terms.is_indefinite(start)))
            .unwrap_or_else(|| terms.symbol(bits, Symbol::Start(value)));
        Some(terms.progression(start, step, count))
    }

    /// `next - phi`, if `next` is `phi` plus and minus values that the loop does not change.
    fn step(&self, header: Block, phi: Value, mut next: Value) -> Option<Term> {
        let terms = self.terms();
        let fixed = |value| self.is_invariant(header, value, MAX_STEP_DEPTH);
        let mut changes = Vec::new();
        while next != phi {
            let inst = self.before.pure_definition(next)?;
            next = match (&inst.op, &inst.args[..]) {
                (Op::Prim(Prim::Copy), &[source]) => source,
                (&Op::Prim(prim @ (Prim::Add | Prim::Sub)), &[rest, change]) if fixed(change) => {
                    changes.push((prim, change));
                    rest
                }
                (Op::Prim(Prim::Add), &[change, rest]) if fixed(change) => {
                    changes.push((Prim::Add, change));
                    rest
                }
                _ => return None,
            };
        }
        let zero = terms.constant(self.before.function.bits(phi), 0);
        let apply = |step, (prim, change)| terms.binary(prim, step, self.ambient(change));
        Some(changes.into_iter().fold(zero, apply)).filter(|&step| !terms.is_indefinite(step))
    }

    fn is_invariant(&self, header: Block, value: Value, depth: u32) -> bool {
        let from_invariants = |inst: &Inst| {
            depth > 0 && inst.args.iter().all(|&arg| self.is_invariant(header, arg, depth - 1))
        };
        self.before.is_defined_above(value, header)
            || self.before.pure_definition(value).is_some_and(from_invariants)
    }

    /// The conditions of the edges that every path to `block` takes.
    pub(super) fn dominating_conditions(&self, block: Block) -> Vec<Term> {
        let cfg = &self.before.cfg;
        let entry_condition = |target: Block| {
            let mut entries =
                cfg.predecessors(target).iter().filter(|&&p| !cfg.dominates(target, p));
            let (Some(&from), None) = (entries.next(), entries.next()) else { return None };
            let edges = self.before.edges(self.terms(), from, |value| self.ambient(value));
            edges.into_iter().find(|&(to, _)| to == target).map(|(_, condition)| condition)
        };
        let dominators = std::iter::successors(Some(block), |&block| cfg.dominator(block));
        dominators.filter_map(entry_condition).collect()
    }
}
