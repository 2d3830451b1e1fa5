//! The reserved registers, such as loop counters and modes, whose liveness no pass follows.
//!
//! llc joins blocks, folds branches and merges tails. So two writes that are said to be `dead` may end
//! up side by side and change places, and a counting branch may go, with what it does to the counter.

use pipeproof_isa::Role;
use rustc_hash::FxHashSet;

use crate::body::{Inst, Physical, Register, RegisterName};
use crate::lower::Lowering;

impl<'e> Lowering<'e> {
    pub(super) fn check_dead_writes(&self) {
        if self.shapes.firsts.iter().all(|inst| self.dead_writes(inst).next().is_none()) {
            return;
        }
        for (position, block) in self.body.blocks.iter().enumerate() {
            for (index, inst) in block.insts.iter().enumerate() {
                for name in self.dead_writes(inst) {
                    let mut next = self.next_mentions(name, position, index + 1);
                    // A counter that some branch reads has a loop on that path, which stays.
                    let branches = |it: &Inst| it.blocks().next().is_some();
                    if next.iter().any(|it| branches(it) && self.names(it, name, false)) {
                        next.clear();
                    }
                    let mut others = next.into_iter().chain(self.run_from(position, index + 1));
                    if let Some(other) = others.find(|it| self.dead_writes(it).any(|it| it == name))
                    {
                        let name = self.body.physicals[name];
                        self.doubt(other.line, format_args!("two writes of ${name} are `dead`"));
                    }
                }
            }
        }
    }

    /// Whether each way on from the counting `branch` at `position` may read what it leaves.
    pub(super) fn is_count_read_on_each_way(&self, branch: &Inst, position: usize) -> bool {
        let counter = |register: &Register| match register.name {
            RegisterName::Physical(it) if register.is_def => Some(it),
            _ => None,
        };
        let is_read =
            |name, to| self.next_mentions(name, to, 0).iter().any(|it| self.names(it, name, false));
        let counters = branch.registers().filter_map(counter);
        counters
            .filter(|&it| self.names(branch, it, false))
            .any(|name| self.successors[position].iter().all(|&to| is_read(name, to)))
    }

    /// The reserved registers that `inst` is there to set, and is said to set for nothing.
    fn dead_writes<'i>(&'i self, inst: &'i Inst) -> impl Iterator<Item = Physical> {
        inst.registers().filter(|it| it.is_def && it.is_last).filter_map(move |register| {
            let RegisterName::Physical(name) = register.name else { return None };
            let (it, description) = (&self.physicals[name], self.rules[inst.opcode].description);
            let is_meant = match it.role {
                Role::Ordinary => it.is_described || !register.is_implicit,
                Role::Status => self.is_about_status(inst),
                Role::Zero | Role::Linkage => false,
            };
            let is_control = inst.has_mask() || description.is_some_and(|it| it.is_terminator);
            (is_meant && !is_control && it.facts.is_some_and(|it| it.is_reserved)).then_some(name)
        })
    }

    /// Whether `inst` writes, or else reads, a register that overlaps `name`.
    fn names(&self, inst: &Inst, name: Physical, is_def: bool) -> bool {
        let overlap = |it: Physical| {
            let (ours, theirs) = (&self.physicals[name], &self.physicals[it]);
            ours.covers(theirs) || theirs.covers(ours)
        };
        inst.registers().any(|register| {
            register.is_def == is_def
                && matches!(register.name, RegisterName::Physical(it) if overlap(it))
        })
    }

    /// On each path from the instruction at `index` of a block, the first that reads or writes `name`.
    fn next_mentions(&self, name: Physical, position: usize, index: usize) -> Vec<&'e Inst<'e>> {
        let (mut pending, mut seen) = (vec![(position, index)], FxHashSet::default());
        let mut found = Vec::new();
        while let Some((position, index)) = pending.pop() {
            let mentions = |it: &&Inst| self.names(it, name, false) || self.names(it, name, true);
            match self.body.blocks[position].insts[index..].iter().find(mentions) {
                Some(inst) => found.push(inst),
                None => {
                    let next = self.successors[position].iter().filter(|&&it| seen.insert(it));
                    pending.extend(next.map(|&it| (it, 0)));
                }
            }
        }
        found
    }

    /// The instructions from `index` of a block on, for as long as control has no choice.
    fn run_from(&self, position: usize, index: usize) -> impl Iterator<Item = &'e Inst<'e>> {
        let (mut seen, body) = (FxHashSet::default(), self.body);
        let next = |&it: &usize| <[_; 1]>::try_from(&self.successors[it][..]).ok().map(|[it]| it);
        let run =
            std::iter::successors(Some(position), next).take_while(move |&it| seen.insert(it));
        run.flat_map(move |it| &body.blocks[it].insts).skip(index)
    }
}
