//! Puts a fault at the operand or the branch of AFTER that is most likely to blame, and names
//! BEFORE's values.

use cranelift_entity::{EntityRef, EntitySet};
use pipeproof_ir::text::spell_literal;
use pipeproof_ir::{Block, Line, Op, ValueKind};

use super::fault::{Explanation, Fault, Instance, Work};
use super::search::{Mismatch, Search};
use super::trace::{Node, Shape, Source, Term, Trace, Transfer, Use, Visit};
use crate::comparison::TripCount;

impl Trace<'_> {
    /// The best of `nodes` to name their value by: a virtual register before a physical one.
    fn best_named(&self, nodes: impl Iterator<Item = Node>) -> Option<Node> {
        let arrives_in_register = |node: Node| {
            let mut params = self.function.params.iter();
            params.any(|param| param.value == self.nodes[node].value && param.register.is_some())
        };
        nodes.min_by_key(|&node| match self.name(node) {
            None => 2,
            Some(name) => u8::from(name.starts_with('$') || arrives_in_register(node)),
        })
    }

    fn spell(&self, node: Node) -> String {
        self.spell_as(node, node)
    }

    /// The name of `node`, or if it is a constant its value in the type of `typed`.
    fn spell_as(&self, node: Node, typed: Node) -> String {
        let (value, ty) = (self.nodes[node].value, self.function.ty(self.nodes[typed].value));
        match self.function.constant(value) {
            Some(bits) => spell_literal(bits, ty),
            None => self.function.spell(value).into_owned(),
        }
    }

    /// The last read of the value on its way to `read` that has a line: that of a literal itself.
    fn first_use(&self, read: Use) -> Use {
        let chain: Vec<Node> = self.chain(read.node).collect();
        chain.windows(2).last().map_or(read, |link| self.use_by(link[0], link[1]))
    }
}

impl Search<'_> {
    /// The visit to a loop of BEFORE that holds `visit`, or else the last one before it.
    pub(super) fn trips(&self, visit: Option<Visit>) -> Option<TripCount> {
        let visits = self.before.visits.values().as_slice();
        let (earlier, later) = visits.split_at(visit.map_or(visits.len(), |it| it.index() + 1));
        let (position, _) = earlier.iter().rev().chain(later).find_map(|visit| visit.iteration)?;
        Some(self.before.loops[position].clone())
    }

    fn iteration(&self, visit: Visit) -> Option<u64> {
        self.before.visits[visit].iteration.map(|(_, iteration)| iteration)
    }

    /// The named result of the source instruction that BEFORE's `node` is a step of.
    pub(super) fn whole(&self, node: Node) -> Node {
        let (nodes, line) = (&self.before.nodes, self.before.nodes[node].line);
        let rest = (node.index()..nodes.len()).map(Node::new);
        let mut rest = rest.take_while(|&it| line != 0 && [0, line].contains(&nodes[it].line));
        rest.find(|&it| self.before.name(it).is_some()).unwrap_or(node)
    }

    pub(super) fn instance(&self, node: Node) -> Instance {
        let data = &self.before.nodes[node];
        let is_given = matches!(data.source, Source::Given);
        let iteration = self.iteration(data.visit).filter(|_| !is_given);
        Instance { name: self.before.spell(node), line: data.line, iteration }
    }

    /// What BEFORE first calls the value that it reads as `node`.
    fn first_name(&self, node: Node) -> Node {
        let chain: Vec<Node> = self.before.chain(node).collect();
        self.whole(self.before.best_named(chain.into_iter().rev()).unwrap_or(node))
    }

    pub(super) fn access_instance(&self, transfer: Transfer) -> Instance {
        let data = &self.before.transfers[transfer];
        let loaded = (!data.access.is_store).then(|| self.whole(data.time));
        let name = match loaded {
            None => "the store".into(),
            Some(node) if self.before.name(node).is_none() => "the load".into(),
            Some(node) => format!("the load {}", self.before.spell(node)),
        };
        Instance { name, line: data.inst.line, iteration: self.iteration(data.visit) }
    }

    /// Whether a wrong literal is one that BEFORE has too, and came through a phi or by name.
    pub(super) fn is_mix_up(&self, Mismatch { expected, actual }: Mismatch) -> bool {
        let is_carried = |trace: &Trace, term| {
            let mut holders = trace.holders(term).iter();
            holders.any(|&node| trace.name(node).is_some())
        };
        let (wanted, found) =
            (self.before.nodes[expected.node].term, self.after.nodes[actual.node].term);
        self.after.name(actual.node).is_some()
            && is_carried(self.before, found)
            && (is_carried(self.after, wanted)
                || self.after.holders(wanted).is_empty() && self.is_phi_fed(actual.node))
    }

    fn is_phi_fed(&self, node: Node) -> bool {
        let first = self.after.chain(node).filter(|&it| self.after.name(it).is_some()).last();
        first.is_some_and(|it| matches!(self.after.nodes[it].source, Source::Phi(_)))
    }

    pub(super) fn changed_constant(&self, Mismatch { expected, actual }: Mismatch) -> Explanation {
        let (ours, theirs) = (self.before.first_use(expected), self.after.first_use(actual));
        let fault = Fault::ChangedConstant {
            actual: self.after.spell_as(theirs.node, actual.node),
            expected: self.before.spell_as(ours.node, expected.node),
            before_line: ours.line,
        };
        self.at_use(theirs, fault, expected.visit)
    }

    fn at_use(&self, read: Use, fault: Fault, visit: Visit) -> Explanation {
        let after = self.after;
        let is_phi = after.nodes.get(read.time).is_some_and(|user| {
            matches!(user.source, Source::Phi(input) if input == read.node && user.line == read.line)
        });
        let from = is_phi.then(|| after.visits[Visit::new(read.visit.index() - 1)].block);
        let is_literal = matches!(after.nodes[read.node].source, Source::Given);
        Explanation {
            fault,
            line: read.line,
            operand: (is_literal || after.name(read.node).is_some())
                .then(|| after.spell(read.node)),
            edge: from.map(|block| after.function.blocks[block].name.to_string()),
            trips: self.trips(Some(visit)),
        }
    }

    pub(super) fn wrong_operand(&self, Mismatch { expected, actual }: Mismatch) -> Explanation {
        let (before, after) = (self.before, self.after);
        let wanted = self.first_name(expected.node);
        let (term, expected_instance) = (before.nodes[expected.node].term, self.instance(wanted));
        let read = self.entry_point(actual, term);
        let found = &after.nodes[after.producer(actual.node)];
        let fault = if after.function.values[found.value].kind == ValueKind::Undefined {
            Fault::UndefinedOperand { expected: expected_instance }
        } else {
            let originals = before.holders(found.term).iter().copied();
            let same_register = (originals.clone())
                .filter(|&it| before.nodes[it].value == before.nodes[wanted].value)
                .min_by_key(|it| it.index().abs_diff(wanted.index()));
            let original = same_register.or_else(|| before.best_named(originals));
            let literal = || {
                let name = after.spell(after.producer(actual.node));
                matches!(found.source, Source::Given).then_some(Instance {
                    name,
                    line: 0,
                    iteration: None,
                })
            };
            Fault::WrongOperand {
                actual: original.map(|it| self.instance(self.whole(it))).or_else(literal),
                expected: expected_instance,
                holder: self.holder(term, read).map(|node| after.spell(node)),
            }
        };
        let source = before.nodes[before.producer(expected.node)].visit;
        let is_in_loop =
            self.iteration(source).is_some() && self.iteration(expected.visit).is_none();
        self.at_use(read, fault, if is_in_loop { source } else { expected.visit })
    }

    /// The named node of AFTER that holds `term` when `read` happens, and could be read instead.
    fn holder(&self, term: Term, read: Use) -> Option<Node> {
        let after = self.after;
        // A phi reads before any phi of its block is written.
        let is_phi = |node: Node| {
            let data = &after.nodes[node];
            data.visit == read.visit && matches!(data.source, Source::Phi(_))
        };
        let mut time = read.time;
        while after.nodes.is_valid(time) && is_phi(time) && is_phi(Node::new(time.index() - 1)) {
            time = Node::new(time.index() - 1);
        }
        let is_current = |&node: &Node| {
            let mut since = (node.index() + 1..time.index()).map(Node::new);
            node < time && since.all(|later| after.nodes[later].value != after.nodes[node].value)
        };
        let current = after.holders(term).iter().copied().filter(is_current);
        after.best_named(current.rev()).filter(|&node| after.name(node).is_some())
    }

    /// AFTER's nodes that some right computation reads, directly or through phis and copies.
    fn vouched(&self) -> EntitySet<Node> {
        let (before, after) = (self.before, self.after);
        // A wrong operand often gives the right value of another iteration, once too often.
        let is_right = |node: Node, term: Term| {
            !self.misled.contains(node) && after.times_computed(term) <= before.times_computed(term)
        };
        let computations = after.nodes.iter().filter_map(|(node, data)| match &data.source {
            Source::Inst(_, args, _) if data.word.is_some() && is_right(node, data.term) => {
                Some(args)
            }
            _ => None,
        });
        let stores = self.twins.right_stores(before, after).into_iter();
        let mut vouched = EntitySet::new();
        for &arg in computations.chain(stores.map(|store| &after.transfers[store].args)).flatten() {
            for node in after.chain(arg) {
                if !vouched.insert(node) {
                    break;
                }
            }
        }
        vouched
    }

    /// The read, on the way of a wrong value to `last`, that should have been of `wanted`. It is
    /// the earliest phi's that could have been, unless that phi's value is right for another use.
    fn entry_point(&self, last: Use, wanted: Term) -> Use {
        let after = self.after;
        let is_given = |&node: &Node| matches!(after.nodes[node].source, Source::Given);
        let is_invariant =
            self.before.holders(wanted).first().is_some_and(|&it| self.before.inst(it).is_none());
        let (mut blamed, vouched) = (last, self.vouched());
        let chain: Vec<Node> = after.chain(last.node).collect();
        for link in chain.windows(2) {
            let (node, read) = (link[0], after.use_by(link[0], link[1]));
            let is_too_early =
                !is_invariant && after.holders(wanted).first().is_none_or(|&it| it > node);
            if vouched.contains(node) || is_too_early && !after.holders(wanted).is_empty() {
                break;
            }
            if matches!(after.nodes[node].source, Source::Phi(_)) {
                // A phi beside it that holds the wanted value for nobody was meant to be read.
                let is_spare = |&it: &Node| {
                    let data = &after.nodes[it];
                    data.visit == read.visit
                        && matches!(data.source, Source::Phi(_))
                        && !vouched.contains(it)
                };
                if after.holders(wanted).iter().any(is_spare) {
                    break;
                }
                blamed = read;
            } else if blamed.node == node
                && after.name(node).is_none_or(|name| name.starts_with('$'))
                && (!is_given(&link[1]) || after.name(node).is_none())
            {
                blamed = read;
            }
        }
        blamed
    }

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
        shape: Shape,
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
        let mut work = body.filter(|inst| inst.op != Op::Prim(pipeproof_ir::Prim::Copy));
        let is_surplus = |inst| after.count(before.shape(inst)) > before.count(before.shape(inst));
        let has_accesses = work.clone().any(|inst| inst.access().is_some());
        if !work.all(|inst| is_surplus(inst) || has_accesses && inst.access().is_none()) {
            return false;
        }
        let first = after.transfers.iter().find(|&(it, _)| self.twins.in_before[it].is_none());
        let start = first.map_or(visit, |(_, it)| it.visit.min(visit));
        let is_choice = |&it: &Visit| {
            after.function.blocks[after.visits[it].block].terminator.successors().len() > 1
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
