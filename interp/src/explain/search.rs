//! The walk back through both traces, along the values that differ.

use cranelift_entity::EntitySet;
use pipeproof_ir::{Line, ValueKind};
use rustc_hash::FxHashSet;

use super::accesses::Twins;
use super::fault::{Explanation, Fault};
use super::trace::{Node, Source, Trace, Transfer, Use, Visit};
use crate::comparison::Difference;
use crate::record::Accessed;

/// Bounds the walk, which may pair one node with many when the runs are out of step.
const MAX_PAIRS: usize = 1 << 18;

/// A use in BEFORE and one in AFTER that should have read the same value, and did not.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Mismatch {
    pub(super) expected: Use,
    pub(super) actual: Use,
}

pub(super) struct Search<'t> {
    pub(super) before: &'t Trace<'t>,
    pub(super) after: &'t Trace<'t>,
    pub(super) twins: Twins,
    /// AFTER's computations that were found to have a wrong operand.
    pub(super) misled: EntitySet<Node>,
    /// What is still to be looked at, each with the mismatch to blame if all that it leads to is
    /// a wrong operand.
    pending: Vec<(Mismatch, Option<Mismatch>)>,
    inherited: Option<Mismatch>,
    seen: FxHashSet<(Node, Node)>,
    /// The earliest fault so far, by AFTER's time.
    earliest: Option<(Node, Found)>,
}

/// A fault. A wrong operand is worked out only if it stays the earliest.
enum Found {
    Operand(Mismatch),
    Other(Box<Explanation>),
}

impl<'t> Search<'t> {
    pub(super) fn new(before: &'t Trace<'t>, after: &'t Trace<'t>) -> Self {
        Self {
            before,
            after,
            twins: Twins::new(before, after),
            misled: EntitySet::new(),
            pending: Vec::new(),
            inherited: None,
            seen: FxHashSet::default(),
            earliest: None,
        }
    }

    pub(super) fn explain(
        mut self,
        difference: &Difference,
        parting: [Option<Accessed>; 2],
    ) -> Option<Explanation> {
        match *difference {
            Difference::Result { position, .. } | Difference::Operand { position, .. } => {
                self.follow(self.before.operands[position], self.after.operands[position]);
            }
            Difference::Memory { address, .. } => self.compare_byte(address, None),
            Difference::Stray { address, is_store, .. } => self.explain_stray(address, is_store),
            Difference::Misleading { .. } => return None,
            Difference::Event { before_line, after_line, .. } => {
                self.explain_event(parting, before_line, after_line);
            }
        }
        while let Some((mismatch, inherited)) = self.pending.pop() {
            self.inherited = inherited;
            self.examine(mismatch);
        }
        Some(match self.earliest.take()?.1 {
            Found::Operand(mismatch) => self.wrong_operand(mismatch),
            Found::Other(explanation) => *explanation,
        })
    }

    /// Queues two uses if they read different bits, and says whether they do.
    pub(super) fn follow(&mut self, expected: Use, actual: Use) -> bool {
        let words = (self.before.nodes[expected.node].word, self.after.nodes[actual.node].word);
        let differs = match words {
            (None, _) => false,
            (Some(expected), actual) => actual.is_none_or(|actual| actual.differs_from(expected)),
        };
        if differs && self.seen.len() < MAX_PAIRS && self.seen.insert((expected.node, actual.node))
        {
            self.pending.push((Mismatch { expected, actual }, self.inherited));
        }
        differs
    }

    /// Notes a fault on `line` of AFTER at `time`, which concerns `visit` of BEFORE.
    pub(super) fn report(&mut self, time: Node, line: Line, visit: Option<Visit>, fault: Fault) {
        let trips = self.trips(visit);
        let explanation = Explanation { fault, line, operand: None, edge: None, trips };
        self.keep(time, Found::Other(Box::new(explanation)));
    }

    fn keep(&mut self, time: Node, found: Found) {
        if self.earliest.as_ref().is_none_or(|(earliest, _)| time < *earliest) {
            self.earliest = Some((time, found));
        }
    }

    fn report_operand(&mut self, mismatch: Mismatch) {
        let mismatch = self.inherited.unwrap_or(mismatch);
        self.keep(mismatch.actual.time, Found::Operand(mismatch));
    }

    fn examine(&mut self, mismatch: Mismatch) {
        let (before, after) = (self.before, self.after);
        let ours = before.producer(mismatch.expected.node);
        let theirs = after.producer(mismatch.actual.node);
        if self.through_slot(mismatch, theirs).is_some() {
            return;
        }
        let is_known = !before.holders(after.nodes[theirs].term).is_empty();
        let done = after.holders(before.nodes[ours].term).first().copied();
        let is_at_hand = done.is_some_and(|done| done < mismatch.actual.time);
        let Some(wanted) = before.inst(ours) else {
            let is_literal = |trace: &Trace, node: Node| {
                let kind = trace.function.values[trace.nodes[node].value].kind;
                matches!(kind, ValueKind::Constant(_) | ValueKind::Address(_))
            };
            if is_literal(before, ours) && is_literal(after, theirs) && !self.is_mix_up(mismatch) {
                let explanation = Box::new(self.changed_constant(mismatch));
                return self.keep(mismatch.actual.time, Found::Other(explanation));
            }
            return self.report_operand(mismatch);
        };
        let shape = before.shape(wanted);
        let surplus = after.count(shape).cmp(&before.count(shape));
        let found = after.inst(theirs);
        let is_alike = found.is_some_and(|it| after.operation(it) == before.operation(wanted));
        // A step inside one source instruction is never mixed up with another.
        let is_inner = after.name(mismatch.actual.node).is_none() && theirs == mismatch.actual.node;
        let is_lost =
            || before.visits[before.nodes[ours].visit].iteration.is_some_and(|it| self.is_lost(it));
        let mut originals = before.holders(after.nodes[theirs].term).iter();
        let is_other_instance =
            originals.any(|&it| before.nodes[it].value == before.nodes[ours].value);
        let is_missing = done.is_none() && surplus.is_lt();
        // Flags that are overwritten before they are read are not computed at all.
        let is_clobbered =
            is_missing && after.name(theirs).is_some_and(|name| name.starts_with('$'));
        if is_alike && (is_inner || self.are_twin_loads(ours, theirs)) {
            self.descend(mismatch, ours, theirs);
        } else if is_known && is_missing && (is_other_instance || is_lost()) {
            self.lost_computation(ours, mismatch.actual);
        } else if is_clobbered || is_known && !is_other_instance && wanted.is_pure() {
            self.report_operand(mismatch);
        } else if !is_known && is_at_hand && is_alike && surplus.is_gt() {
            self.extra_computation(theirs, mismatch.expected.visit);
        } else if is_alike && !(is_known && is_at_hand) {
            // A right value, where the wanted one comes later, may be just a wrong operand.
            if is_known && done.is_some() {
                self.inherited.get_or_insert(mismatch);
            }
            self.descend(mismatch, ours, theirs);
        } else if found.is_some() && (is_inner || !is_known && !is_at_hand) {
            let fault = Fault::ChangedOperation { expected: self.instance(self.whole(ours)) };
            self.report(theirs, after.nodes[theirs].line, Some(before.nodes[ours].visit), fault);
        } else {
            self.report_operand(mismatch);
        }
    }

    fn are_twin_loads(&self, ours: Node, theirs: Node) -> bool {
        match (&self.before.nodes[ours].source, &self.after.nodes[theirs].source) {
            (&Source::Inst(.., Some(ours)), &Source::Inst(.., Some(theirs))) => {
                self.twins.in_after[ours] == Some(theirs)
            }
            _ => false,
        }
    }

    /// Goes on to the operands of two executions of one operation.
    fn descend(&mut self, mismatch: Mismatch, ours: Node, theirs: Node) {
        let (before, after) = (self.before, self.after);
        let (Source::Inst(inst, wanted, load), Source::Inst(_, found, other)) =
            (&before.nodes[ours].source, &after.nodes[theirs].source)
        else {
            return;
        };
        self.misled.insert(theirs);
        if let (&Some(load), &Some(other)) = (load, other) {
            return self.compare_loads(load, other);
        }
        let mut is_explained = false;
        // A call's results do not depend on its operands, and a load that did not run has only
        // its guard to blame.
        let skipped = if inst.is_pure() { 0 } else { inst.access().map_or(usize::MAX, |_| 1) };
        for (&wanted, &found) in wanted.iter().zip(found).skip(skipped) {
            is_explained |= self.follow(before.use_by(ours, wanted), after.use_by(theirs, found));
        }
        if !is_explained {
            self.report_operand(mismatch);
        }
    }

    fn compare_loads(&mut self, ours: Transfer, theirs: Transfer) {
        let (wanted, found) =
            (self.before.transfers[ours].access, self.after.transfers[theirs].access);
        if wanted.address != found.address {
            return self.compare_addresses(ours, theirs);
        }
        let wrong = (wanted.value.bits ^ found.value.bits) & !wanted.value.undefined;
        let offset = (wrong.trailing_zeros() / 8).min(wanted.size - 1);
        self.compare_byte(wanted.address.wrapping_add(offset.into()), Some((ours, theirs)));
    }
}
