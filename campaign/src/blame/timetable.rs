//! One loop's schedule, beside the dependences that it has to keep.

use std::collections::HashMap;

use pipeproof_interp::{Instance, Limits, Pair};
use pipeproof_verdict::raw;
use serde::Serialize;

use crate::check::Trial;
use crate::llc::{Expanded, Expander, schedule, text};

/// An instruction of a loop, and when it is issued.
#[derive(Clone, Debug, Serialize)]
pub struct Slot {
    /// As BEFORE has it, less its memory operands.
    pub instruction: String,
    /// Its stage, where that is known.
    pub stage: Option<u32>,
    /// Its cycle in the kernel. The window scheduler gives none.
    pub cycle: Option<u32>,
    /// Whether it is one end of the dependence that is broken.
    pub at_fault: bool,
    #[serde(skip)]
    line: u32,
}

#[derive(Default)]
pub(super) struct Timetable {
    pub(super) ii: Option<u32>,
    pub(super) slots: Vec<Slot>,
    header: u32,
}

impl Timetable {
    /// The loop's instructions, with no times yet.
    fn blank(trial: &Trial, header: u32) -> Option<Self> {
        let (start, body) = text::body(&trial.compiled.pair()?.before, &trial.name)?;
        let block = text::blocks(body).into_iter().find(|block| block.number == header)?;
        let slot = |(above, instruction): (u32, &str)| {
            let instruction = text::without_memory_operands(instruction);
            let instruction = instruction.split(", debug-location").next().unwrap_or(instruction);
            let instruction = text::without_liveness(instruction);
            Slot { instruction, stage: None, cycle: None, at_fault: false, line: start + above }
        };
        Some(Self { ii: None, slots: block.instructions.into_iter().map(slot).collect(), header })
    }

    /// From what llc prints in place of expanding.
    pub(super) fn of_swing(trial: &Trial, faulty: &Expanded, annotated: &str) -> Option<Self> {
        let mut this = Self::blank(trial, faulty.header)?;
        let issues = schedule::read(text::body(annotated, &trial.name)?.1, faulty.header)?;
        if issues.len() != this.slots.len() {
            return None;
        }
        for (slot, issue) in this.slots.iter_mut().zip(issues) {
            (slot.stage, slot.cycle) = issue.map(|it| (it.stage, it.cycle)).unzip();
        }
        this.slots.retain(|slot| !slot.instruction.starts_with("DBG_"));
        let by_swing = trial.compiled.loops().iter().filter(|it| it.shape != Expander::Window);
        let mut loops = by_swing.zip(&trial.checked.pipelining.ii);
        this.ii = loops.find(|(it, _)| it.header == faulty.header).map(|(_, &ii)| ii);
        Some(this)
    }

    /// From the iterations that the witness's first trip through the kernel works on.
    pub(super) fn of_window(trial: &Trial, faulty: &Expanded) -> Option<Self> {
        let (mut this, found) =
            (Self::blank(trial, faulty.header)?, trial.counterexample.as_ref()?);
        let after = raw::ir(&found.after);
        let pair = Pair::new(raw::ir(&found.before), after);
        let timeline = pair.timeline(&found.witness.inputs, &Limits::steps(u64::MAX))?;
        let visit = timeline.path.iter().position(|&block| {
            let data = &after.blocks[block];
            text::block_number(&data.name).is_some_and(|it| faulty.blocks.contains(&it))
                && data.terminator.successors().contains(&block)
        })?;
        for step in timeline.steps.iter().filter(|it| it.visit == visit && !it.is_inner) {
            if let Some(slot) = this.slots.iter_mut().find(|it| it.line == step.before_line) {
                // There are two stages, so this trip ends iteration 0 and begins iteration 1.
                slot.stage = 1u32.checked_sub(u32::try_from(step.iteration).ok()?);
            }
        }
        this.slots.retain(|slot| !slot.instruction.starts_with("DBG_"));
        Some(this)
    }

    pub(super) fn mark(&mut self, accesses: [&Instance; 2]) {
        for slot in &mut self.slots {
            slot.at_fault = accesses.iter().any(|it| it.line == slot.line);
        }
    }

    /// The cycle, from the start of the loop.
    fn time(&self, slot: &Slot, iteration: u64) -> Option<u64> {
        Some((iteration + u64::from(slot.stage?)) * u64::from(self.ii?) + u64::from(slot.cycle?))
    }

    pub(super) fn time_of(&self, instance: &Instance) -> Option<u64> {
        self.time(self.slots.iter().find(|it| it.line == instance.line)?, instance.iteration?)
    }

    /// Marks the original of an access of AFTER, and says so, if Swing has put another in its place.
    pub(super) fn rewritten_access(&mut self, access: &str) -> Option<String> {
        fn opcode(instruction: &str) -> Option<&str> {
            instruction.rsplit(" = ").next()?.split_whitespace().next()
        }
        let wanted = opcode(access.split_once(" :: ").filter(|_| self.ii.is_some())?.0)?;
        let is_original =
            |it: &&mut Slot| it.stage.is_none() && opcode(&it.instruction) == Some(wanted);
        self.slots.iter_mut().find(is_original)?.at_fault = true;
        Some(format!(
            "the scheduler gave a {wanted} another offset, to move it past the step of its base"
        ))
    }

    /// Marks a register that is read before it is defined, and says so.
    pub(super) fn broken_flow(&mut self) -> Option<String> {
        let registers: Vec<_> =
            self.slots.iter().map(|it| text::registers(&it.instruction)).collect();
        let definitions: HashMap<_, _> = (registers.iter().enumerate())
            .flat_map(|(position, [defined, _])| defined.iter().map(move |&it| (it, position)))
            .collect();
        let mut reads = (registers.iter().enumerate())
            .filter(|&(reader, _)| self.carried(reader).is_none())
            .flat_map(|(reader, [_, read])| read.iter().map(move |&it| (reader, it)));
        let (ends, sentence) = reads.find_map(|(reader, mut register)| {
            // A ring of phis has no instruction at its start.
            for distance in 0..self.slots.len() as u64 {
                let writer = *definitions.get(register)?;
                if let Some(earlier) = self.carried(writer) {
                    register = earlier;
                    continue;
                }
                let defined = self.time(&self.slots[writer], 0)?;
                let read = self.time(&self.slots[reader], distance)?;
                let sentence = format!(
                    "%{register} of iteration 0 is scheduled at cycle {defined}, \
                     but iteration {distance} reads it at cycle {read}"
                );
                return (read < defined).then_some(([writer, reader], sentence));
            }
            None
        })?;
        ends.into_iter().for_each(|position| self.slots[position].at_fault = true);
        Some(sentence)
    }

    /// The register that a phi takes from the previous iteration.
    fn carried(&self, position: usize) -> Option<&str> {
        let (_, inputs) = self.slots[position].instruction.split_once("PHI ")?;
        let words: Vec<_> = inputs.split(", ").map(|it| it.trim_start_matches('%')).collect();
        let is_back = |it: &&[&str]| text::block_number(it[1]) == Some(self.header);
        words.chunks_exact(2).find(is_back).map(|input| text::digits(input[0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_be_read_as_many_intervals_early_as_it_has_phis_to_pass() {
        let broken = |stage| {
            let lines = [
                ("%1:r = PHI %0, %bb.0, %2, %bb.1", 0),
                ("%2:r = PHI %0, %bb.0, %4, %bb.1", 0),
                ("%3:r = ADD %1, %0", 0),
                ("%4:r = LOAD %0", stage),
            ];
            let slot = |(text, stage): (&str, u32)| Slot {
                instruction: text.into(),
                stage: Some(stage),
                cycle: Some(0),
                at_fault: false,
                line: 0,
            };
            Timetable { ii: Some(5), slots: lines.map(slot).into(), header: 1 }.broken_flow()
        };
        assert_eq!(broken(2), None);
        let expected =
            "%4 of iteration 0 is scheduled at cycle 15, but iteration 2 reads it at cycle 10";
        assert_eq!(broken(3).as_deref(), Some(expected));
    }
}
