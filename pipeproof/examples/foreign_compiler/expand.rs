//! An expander in the manner of GCC's: the kernel is not unrolled, a value that outlives a trip
//! moves down a chain of register copies, and short trip counts go to the original loop.

use crate::code::{BasicBlock, Exit, Insn, Opcode, Reg, insn};

/// A loop that runs `counter` times, at least once, and has a modulo schedule.
pub(crate) struct Loop {
    /// Each instruction with its stage. No register is written twice, and a value that comes
    /// from the previous iteration is read in the stage that writes it.
    pub(crate) body: Vec<(usize, Insn)>,
    pub(crate) counter: Reg,
}

/// A fault to plant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bug {
    /// Each chain is shifted from its young end, so that one value floods it.
    CopiesInWrongOrder,
    /// The kernel is entered with one iteration fewer than it needs.
    GuardTooLow,
}

impl Loop {
    /// The loop as it is, from `entry` to `done`.
    pub(crate) fn plain(&self) -> Vec<BasicBlock> {
        let entry = BasicBlock { label: "entry", insns: Vec::new(), exit: Exit::Goto("loop") };
        vec![entry, self.original()]
    }

    /// The pipelined loop, from `entry` to `done`.
    pub(crate) fn expand(&self, bug: Option<Bug>) -> Vec<BasicBlock> {
        let last = self.body.iter().map(|&(stage, _)| stage).max().unwrap_or(0);
        let trip = |stages| self.trip(stages, bug);
        let count = |started: usize| {
            [insn(self.counter, Opcode::AddImmediate(-(started as i64)), &[self.counter])]
        };
        let too_few = last as u32 - u32::from(bug == Some(Bug::GuardTooLow));
        let prolog = (0..last).flat_map(|newest| trip(0..=newest)).chain(count(last)).collect();
        let kernel = trip(0..=last).into_iter().chain(count(1)).collect();
        let epilog = (1..=last).flat_map(|oldest| trip(oldest..=last)).collect();
        let block = |label, insns, exit| BasicBlock { label, insns, exit };
        vec![
            block("entry", Vec::new(), Exit::IfAbove(self.counter, too_few, ["prolog", "loop"])),
            block("prolog", prolog, Exit::Goto("kernel")),
            block("kernel", kernel, Exit::IfAbove(self.counter, 0, ["kernel", "epilog"])),
            block("epilog", epilog, Exit::Goto("done")),
            self.original(),
        ]
    }

    fn original(&self) -> BasicBlock {
        let count = insn(self.counter, Opcode::AddImmediate(-1), &[self.counter]);
        BasicBlock {
            label: "loop",
            insns: self.body.iter().map(|(_, insn)| insn.clone()).chain([count]).collect(),
            exit: Exit::IfAbove(self.counter, 0, ["loop", "done"]),
        }
    }

    /// One trip's worth of the given stages, and then the copies that age each value by a trip.
    fn trip(&self, stages: std::ops::RangeInclusive<usize>, bug: Option<Bug>) -> Vec<Insn> {
        let mut insns = Vec::new();
        for (stage, original) in self.body.iter().filter(|(stage, _)| stages.contains(stage)) {
            let aged = |&reg: &Reg| Reg { copy: self.age(reg, *stage), ..reg };
            let inputs = original.inputs.iter().map(aged).collect();
            insns.push(Insn { inputs, ..original.clone() });
        }
        for (born, reg) in self.body.iter().filter_map(|(stage, it)| Some((stage, it.output?))) {
            let readers = self.body.iter().filter(|(_, reader)| reader.inputs.contains(&reg));
            let oldest = readers.map(|&(stage, _)| self.age(reg, stage)).max().unwrap_or(0);
            let is_live = |copy: &usize| stages.contains(&(born + copy - 1));
            let mut copies: Vec<_> = (1..=oldest).rev().filter(is_live).collect();
            if bug == Some(Bug::CopiesInWrongOrder) {
                copies.reverse();
            }
            let shift =
                |copy| insn(Reg { copy, ..reg }, Opcode::Move, &[Reg { copy: copy - 1, ..reg }]);
            insns.extend(copies.into_iter().map(shift));
        }
        insns
    }

    /// How many trips ago `reg` was written, for a reader in `stage`.
    fn age(&self, reg: Reg, stage: usize) -> usize {
        let writer = self.body.iter().find(|(_, insn)| insn.output == Some(reg));
        writer.map_or(0, |(born, _)| stage - born)
    }
}
