//! Faults in memory: accesses that are out of order, lost, extra or misplaced.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::Line;
use rustc_hash::FxHashMap;

use super::fault::{Fault, Work};
use super::search::Search;
use super::trace::{Term, Trace, Transfer};
use crate::record::Accessed;

/// Which of AFTER's accesses is which of BEFORE's.
#[derive(Default)]
pub(super) struct Twins {
    pub(super) in_after: SecondaryMap<Transfer, Option<Transfer>>,
    pub(super) in_before: SecondaryMap<Transfer, Option<Transfer>>,
}

impl Trace<'_> {
    /// What a store wrote.
    fn stored(&self, transfer: Transfer) -> Option<Term> {
        let data = &self.transfers[transfer];
        data.access.is_store.then(|| self.nodes[data.args[1]].term)
    }

    fn find(&self, access: Accessed) -> Option<Transfer> {
        self.transfers.iter().find(|(_, data)| data.access == access).map(|(transfer, _)| transfer)
    }
}

impl Twins {
    /// Pairs accesses of the same bytes: stores by their values, and the rest in order.
    pub(super) fn new(before: &Trace, after: &Trace) -> Self {
        let mut groups = FxHashMap::<_, [Vec<Transfer>; 2]>::default();
        for (side, trace) in [before, after].into_iter().enumerate() {
            for (transfer, data) in &trace.transfers {
                groups.entry(data.access.target()).or_default()[side].push(transfer);
            }
        }
        let mut this = Self::default();
        for [mut ours, mut theirs] in groups.into_values() {
            let mut by_value = FxHashMap::<_, Vec<Transfer>>::default();
            for &transfer in theirs.iter().rev() {
                by_value.entry(after.stored(transfer)).or_default().push(transfer);
            }
            let mut alike =
                |&it: &Transfer| Some((it, by_value.get_mut(&before.stored(it))?.pop()?));
            let pairs: Vec<_> = ours.iter().filter_map(&mut alike).collect();
            // When some of as many stores are wrong, others may hold a neighbour's value.
            if pairs.len() == ours.len() || ours.len() != theirs.len() {
                pairs.into_iter().for_each(|(ours, theirs)| this.join(ours, theirs));
                ours.retain(|&it| this.in_after[it].is_none());
                theirs.retain(|&it| this.in_before[it].is_none());
            }
            ours.into_iter().zip(theirs).for_each(|(ours, theirs)| this.join(ours, theirs));
        }
        this
    }

    fn join(&mut self, ours: Transfer, theirs: Transfer) {
        self.in_after[ours] = Some(theirs);
        self.in_before[theirs] = Some(ours);
    }

    /// AFTER's stores that write what their twins do.
    pub(super) fn right_stores(&self, before: &Trace, after: &Trace) -> Vec<Transfer> {
        let is_right = |&it: &Transfer| {
            let twin = self.in_before[it];
            after.stored(it).is_some()
                && twin.is_some_and(|twin| before.stored(twin) == after.stored(it))
        };
        after.transfers.keys().filter(is_right).collect()
    }
}

impl Search<'_> {
    /// Finds why `byte` differs when a pair of loads read it, or else at the end.
    pub(super) fn compare_byte(&mut self, byte: u64, loads: Option<(Transfer, Transfer)>) {
        let (before, after) = (self.before, self.after);
        let ours = before.store_before(byte, loads.map(|(ours, _)| ours));
        let theirs = after.store_before(byte, loads.map(|(_, theirs)| theirs));
        let ours = ours.map(|store| (store, self.twins.in_after[store]));
        let theirs = theirs.map(|store| (self.twins.in_before[store], store));
        match (ours, theirs, loads) {
            (Some((store, None)), ..) => self.unmatched_in_before(store),
            (_, Some((None, store)), _) => self.unmatched_in_after(store, true),
            (Some((ours, Some(twin))), Some((_, theirs)), _) if twin == theirs => {
                match self.stored_elsewhere(ours) {
                    Some(elsewhere) => self.compare_addresses(ours, elsewhere),
                    None => _ = self.follow(before.use_at(ours, 1), after.use_at(theirs, 1)),
                }
            }
            (Some((ours, Some(twin))), _, Some(load)) if twin > load.1 => {
                self.reordered((ours, twin), load, false);
            }
            (_, Some((Some(twin), theirs)), Some(load)) if twin > load.0 => {
                self.reordered(load, (twin, theirs), false);
            }
            (Some((ours, Some(early))), Some((Some(twin), theirs)), _) => {
                self.reordered((twin, theirs), (ours, early), false);
            }
            (.., Some((ours, theirs))) => {
                let (ours, theirs) = (&before.transfers[ours], &after.transfers[theirs]);
                let fault = Fault::ChangedConstant {
                    actual: format!("{:#x}", theirs.access.value.bits),
                    expected: format!("{:#x}", ours.access.value.bits),
                    before_line: ours.inst.line,
                };
                self.report(theirs.time, theirs.inst.line, Some(ours.visit), fault);
            }
            _ => {}
        }
    }

    /// A store of AFTER's that puts the value of `ours` where BEFORE does not.
    fn stored_elsewhere(&self, ours: Transfer) -> Option<Transfer> {
        let (before, after) = (self.before, self.after);
        let (value, address) = (before.stored(ours), before.transfers[ours].access.address);
        // With the pointers right, each store would have a twin.
        let has_spare = |trace: &Trace, twins: &SecondaryMap<_, Option<_>>| {
            trace.transfers.iter().any(|(it, data)| data.access.is_store && twins[it].is_none())
        };
        let is_misplaced = |&it: &Transfer| {
            after.stored(it) == value
                && after.transfers[it].access.address != address
                && self.twins.in_before[it].is_none_or(|twin| before.stored(twin) != value)
        };
        let found = after.transfers.keys().find(is_misplaced)?;
        has_spare(before, &self.twins.in_after).then_some(found)
    }

    /// Each access is given as BEFORE's and AFTER's.
    fn reordered(
        &mut self,
        first: (Transfer, Transfer),
        second: (Transfer, Transfer),
        volatile: bool,
    ) {
        let (late, early) = (&self.after.transfers[first.1], &self.after.transfers[second.1]);
        let fault = Fault::Reordered {
            first: self.access_instance(first.0),
            second: self.access_instance(second.0),
            first_line: late.inst.line,
            stores: [late.access.is_store, early.access.is_store],
            volatile,
        };
        self.report(
            early.time,
            early.inst.line,
            Some(self.before.transfers[second.0].visit),
            fault,
        );
    }

    /// Finds why two accesses that should be one are at different addresses.
    pub(super) fn compare_addresses(&mut self, ours: Transfer, theirs: Transfer) {
        let (wanted, found) = (&self.before.transfers[ours], &self.after.transfers[theirs]);
        let offset = |inst: &pipeproof_ir::Inst| inst.access().map(|access| access.offset);
        if offset(wanted.inst) != offset(found.inst)
            || !self.follow(self.before.use_at(ours, 0), self.after.use_at(theirs, 0))
        {
            let excess = found.access.address.wrapping_sub(wanted.access.address) as i64;
            let fault = Fault::WrongAddress { access: self.access_instance(ours), excess };
            self.report(found.time, found.inst.line, Some(wanted.visit), fault);
        }
    }

    /// Whether AFTER makes as many accesses like the one that `inst` of `trace` makes as BEFORE.
    fn has_as_many(&self, trace: &Trace, transfer: Transfer) -> bool {
        let shape = trace.shape(trace.transfers[transfer].inst);
        self.before.count(shape) == self.after.count(shape)
    }

    /// The access of `other` with no twin that `transfer` of `trace` was most likely meant to be.
    fn misplaced(
        (trace, own): (&Trace, &SecondaryMap<Transfer, Option<Transfer>>),
        transfer: Transfer,
        (other, twins): (&Trace, &SecondaryMap<Transfer, Option<Transfer>>),
    ) -> Option<Transfer> {
        let kind = |trace: &Trace, it: Transfer| trace.operation(trace.transfers[it].inst);
        let wanted = kind(trace, transfer);
        let is_single = |&it: &Transfer| twins[it].is_none() && kind(other, it) == wanted;
        let singles: Vec<Transfer> = other.transfers.keys().filter(is_single).collect();
        let earlier = trace.transfers.keys().take_while(|&it| it < transfer);
        let rank = earlier.filter(|&it| own[it].is_none() && kind(trace, it) == wanted).count();
        let mut same_value = other.transfers.keys().filter(|&it| other.stored(it).is_some());
        let same_value = same_value.find(|&it| {
            other.stored(it) == trace.stored(transfer)
                && twins[it].is_none_or(|twin| trace.stored(twin) != other.stored(it))
        });
        same_value.or(singles.get(rank).copied())
    }

    fn unmatched_in_before(&mut self, ours: Transfer) {
        let (before, after) =
            ((self.before, &self.twins.in_after), (self.after, &self.twins.in_before));
        match self.has_as_many(self.before, ours).then(|| Self::misplaced(before, ours, after)) {
            Some(Some(theirs)) => self.compare_addresses(ours, theirs),
            _ => self.lost_access(ours),
        }
    }

    /// `has_effect` says that it changed a result or memory.
    fn unmatched_in_after(&mut self, theirs: Transfer, has_effect: bool) {
        let (before, after) =
            ((self.before, &self.twins.in_after), (self.after, &self.twins.in_before));
        if self.has_as_many(self.after, theirs)
            && let Some(ours) = Self::misplaced(after, theirs, before)
        {
            return self.compare_addresses(ours, theirs);
        }
        let data = &self.after.transfers[theirs];
        if (has_effect || data.access.is_store) && self.extra_iteration(data.visit) {
            return;
        }
        let mut originals = self.before.transfers.iter().rev();
        let repeated = originals.find(|(_, it)| it.access.target() == data.access.target());
        let work = if data.access.is_store { Work::Store } else { Work::Load };
        let repeats = repeated.map(|(ours, _)| self.access_instance(ours));
        let fault = Fault::Extra { work, repeats, condition_line: None };
        self.report(data.time, data.inst.line, repeated.map(|(_, it)| it.visit), fault);
    }

    pub(super) fn explain_stray(&mut self, address: u64, is_store: bool) {
        let mut transfers = self.after.transfers.iter();
        let stray =
            transfers.find(|(_, it)| it.access.is_store == is_store && it.access.covers(address));
        if let Some((stray, _)) = stray {
            self.unmatched_in_after(
                stray,
                self.after.transfers.len() > 2 * self.before.transfers.len() + 64,
            );
        }
    }

    pub(super) fn explain_event(
        &mut self,
        [ours, theirs]: [Option<Accessed>; 2],
        before_line: Line,
        after_line: Line,
    ) {
        let ours = ours.and_then(|access| self.before.find(access));
        let theirs = theirs.and_then(|access| self.after.find(access));
        let late = ours.and_then(|ours| self.twins.in_after[ours]);
        let early = theirs.and_then(|theirs| self.twins.in_before[theirs]);
        match (ours, late, theirs, early) {
            (Some(ours), None, ..) => self.unmatched_in_before(ours),
            (.., Some(theirs), None) => self.unmatched_in_after(theirs, true),
            (Some(ours), Some(late), Some(theirs), Some(early))
                if late > theirs && early > ours =>
            {
                self.reordered((ours, late), (early, theirs), true);
            }
            (Some(ours), _, Some(theirs), _)
                if self.before.stored(ours).and(self.after.stored(theirs)).is_some()
                    && self.follow(self.before.use_at(ours, 1), self.after.use_at(theirs, 1)) => {}
            _ => {
                let time = self.after.nodes.next_key();
                self.report(time, after_line, None, Fault::WrongEvent { before_line });
            }
        }
    }
}
