//! Work that AFTER loses or adds, and the branch that is to blame.

use cranelift_entity::{EntityRef, EntitySet};
use pipeproof_ir::{Block, Line, Op, Prim, Terminator};

use super::fault::{Fault, Instance, Work};
use super::search::Search;
use super::trace::{Fingerprint, Node, Source, Transfer, Use, Visit};

impl Search<'_> {
    pub(super) fn lost_access(&mut self, ours: Transfer) {
        let data = &self.before.transfers[ours];
        let work = if data.access.is_store { Work::Store } else { Work::Load };
        self.lost(work, self.access_instance(ours), data.visit, self.before.shape(data.inst), None);
    }

    pub(super) fn lost_computation(&mut self, ours: Node, read: Use) {
        let Some(inst) = self.before.inst(ours) else { return };
        let (missing, visit) = (self.instance(self.whole(ours)), self.before.nodes[ours].visit);
        self.lost(Work::Computation, missing, visit, self.before.shape(inst), Some(read));
    }

    /// Whether AFTER did none of the work of this iteration of BEFORE. Its counters do not count,
    /// since AFTER computes those ahead.
    pub(super) fn is_lost(&self, iteration: (usize, u64)) -> bool {
        let is_inside = |visit: Visit| self.before.visits[visit].iteration == Some(iteration);
        let mut transfers = self.before.transfers.iter().filter(|(_, it)| is_inside(it.visit));
        transfers.all(|(transfer, _)| self.twins.in_after[transfer].is_none())
    }

    /// Blames the place at which AFTER last could have run an instruction of `shape`.
    fn lost(
        &mut self,
        mut work: Work,
        mut missing: Instance,
        visit: Visit,
        shape: Fingerprint,
        read: Option<Use>,
    ) {
        let after = self.after;
        if let Some((entry, iteration)) = self.before.visits[visit].iteration
            && self.is_lost((entry, iteration))
            && self.is_lost((entry, self.before.loops[entry].count - 1))
        {
            work = Work::Iteration;
            let has_accesses = self.before.transfers.values().any(|it| it.visit == visit);
            let lost = (0..iteration)
                .rev()
                .take(64)
                .take_while(|&it| has_accesses && self.is_lost((entry, it)));
            missing.iteration = lost.last().or(Some(iteration));
        }
        let has_shape = |block: Block| {
            after.function.blocks[block].insts.iter().any(|inst| after.shape(inst) == shape)
        };
        let mut leads_there = EntitySet::new();
        let mut pending: Vec<Block> = after.program.cfg.order().to_vec();
        pending.retain(|&block| has_shape(block));
        while let Some(block) = pending.pop() {
            if leads_there.insert(block) {
                pending.extend(after.program.cfg.predecessors(block));
            }
        }
        let end = read.map_or(after.visits.len() - 1, |read| read.visit.index());
        let block = |position: usize| after.visits[Visit::new(position)].block;
        let last_ran = (0..=end).rev().find(|&position| has_shape(block(position)));
        let turns_away = |&position: &usize| {
            let successors = after.function.blocks[block(position)].terminator.successors();
            successors.iter().any(|&to| to != block(position + 1) && leads_there.contains(to))
        };
        let branch = (0..end).rev().find(turns_away).filter(|_| work == Work::Iteration);
        let place = Visit::new(branch.or(last_ran).unwrap_or(end));
        let (line, condition_line) = self.branch_lines(place);
        let (line, condition_line) = match read {
            Some(read) if work != Work::Iteration => (read.line, None),
            _ => (line, condition_line.filter(|_| work == Work::Iteration)),
        };
        let time = read.map_or(after.nodes.next_key(), |read| read.time);
        self.report(time, line, Some(visit), Fault::Lost { work, missing, condition_line });
    }

    /// The line of the terminator of AFTER's `visit`, and the last other line that it depends on.
    fn branch_lines(&self, visit: Visit) -> (Line, Option<Line>) {
        let after = self.after;
        let line = after.function.blocks[after.visits[visit].block].terminator_line;
        let (mut pending, mut latest) = (after.visits[visit].args.clone(), None);
        while let Some(node) = pending.pop() {
            match &after.nodes[node].source {
                Source::Inst(_, args, _) if after.nodes[node].line == line && line != 0 => {
                    pending.extend(args);
                }
                Source::Given => {}
                _ => latest = latest.max(Some(node)),
            }
        }
        (line, latest.map(|node| after.nodes[node].line).filter(|&other| other != line))
    }

    /// `theirs` is one step more of a recurrence than BEFORE takes.
    pub(super) fn extra_computation(&mut self, theirs: Node, visit: Visit) {
        let data = &self.after.nodes[theirs];
        if !self.extra_iteration(data.visit) {
            let fault =
                Fault::Extra { work: Work::Computation, repeats: None, condition_line: None };
            self.report(theirs, data.line, Some(visit), fault);
        }
    }

    /// If AFTER, which does something extra in `visit`, does more of all that BEFORE's loop does,
    /// blames the last branch before the first extra access.
    pub(super) fn extra_iteration(&mut self, visit: Visit) -> bool {
        let (before, after) = (self.before, self.after);
        let Some(trips) = self.trips(None) else { return false };
        let body = before.function.blocks[trips.block].insts.iter();
        let mut work = body.filter(|inst| inst.op != Op::Prim(Prim::Copy));
        let is_surplus = |inst| after.count(before.shape(inst)) > before.count(before.shape(inst));
        let has_accesses = work.clone().any(|inst| inst.access().is_some());
        if !work.all(|inst| is_surplus(inst) || has_accesses && inst.access().is_none()) {
            return false;
        }
        let first = after.transfers.iter().find(|&(it, _)| self.twins.in_before[it].is_none());
        let start = first.map_or(visit, |(_, it)| it.visit.min(visit));
        // The test of a contract's assumption has only one way on.
        let leads_on =
            |&to: &Block| after.function.blocks[to].terminator != Terminator::Unreachable;
        let is_choice = |&it: &Visit| {
            let successors = after.function.blocks[after.visits[it].block].terminator.successors();
            successors.into_iter().filter(leads_on).count() > 1
        };
        let Some(branch) = (0..start.index()).rev().map(Visit::new).find(is_choice) else {
            return false;
        };
        let repeats = first.and_then(|(_, extra)| {
            let mut same = before
                .transfers
                .iter()
                .filter(|(_, it)| it.access.target() == extra.access.target());
            same.next()
                .filter(|_| same.next().is_none())
                .map(|(ours, _)| self.access_instance(ours))
        });
        let (line, condition_line) = self.branch_lines(branch);
        let time = first.map_or(after.nodes.next_key(), |(_, it)| it.time);
        self.report(
            time,
            line,
            None,
            Fault::Extra { work: Work::Iteration, repeats, condition_line },
        );
        true
    }
}
