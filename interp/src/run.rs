//! A run of one function by itself.

use pipeproof_ir::{Block, ObjectKind};

use crate::comparison::{Doubt, Path, Trips, Violation};
use crate::inputs::{Cell, Inputs, Limits};
use crate::machine::{Machine, Pause};
use crate::program::Program;
use crate::record::{Accessed, Called, Keep, Trail};
use crate::word::Word;

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The function returned these results.
    Returned(Vec<Word>),
    /// It has no defined behaviour on this input.
    Undefined(Violation),
    /// It branched on undefined bits, or made an address of them.
    Undecided(Doubt),
    /// It came back to a state that it had been in, and so never returns.
    Endless,
    /// It reached a limit.
    OutOfSteps,
}

/// All that a run did.
#[derive(Clone, Debug)]
pub struct Run {
    /// How it ended.
    pub outcome: Outcome,
    /// The bytes that it wrote outside private objects, as it left them, by rising address.
    pub memory: Vec<Cell>,
    /// The blocks that it entered.
    pub path: Path,
    /// How often it entered each block that it entered.
    pub entries: Vec<(Block, u64)>,
    /// Its trip counts.
    pub trips: Trips,
    /// Its first [`Run::RECORDED`] loads and stores.
    pub accesses: Vec<Accessed>,
    /// Its first [`Run::RECORDED`] calls and effects.
    pub calls: Vec<Called>,
    /// The instructions and terminators that it ran.
    pub steps: u64,
    /// The first branch or address that an opaque result decided.
    pub doubt: Option<Doubt>,
}

impl Run {
    /// The most accesses and calls that are recorded. A path may be cut from twice this length.
    pub const RECORDED: usize = 1 << 16;
}

impl Program<'_> {
    /// Runs the function to its end.
    pub fn run(&self, inputs: &Inputs, limits: &Limits) -> Run {
        self.record(inputs, limits, Run::RECORDED)
    }

    /// As [`Self::run`], with `recorded` in place of [`Run::RECORDED`].
    pub fn record(&self, inputs: &Inputs, limits: &Limits, recorded: usize) -> Run {
        let mut machine = Machine::new(self, inputs, Keep::First(recorded));
        machine.trail = Trail::new(recorded);
        let mut calls = Vec::new();
        let outcome = loop {
            match machine.advance(u64::MAX, limits) {
                Pause::Call(site) => {
                    if calls.len() < recorded {
                        calls.push(Called { site, args: machine.operands() });
                    }
                    machine.call(site);
                }
                Pause::Return => break Outcome::Returned(machine.operands()),
                Pause::Undefined(violation) => break Outcome::Undefined(*violation),
                Pause::Undecided(doubt) => break Outcome::Undecided(*doubt),
                Pause::Spinning => break Outcome::Endless,
                Pause::OutOfSteps | Pause::Waiting => break Outcome::OutOfSteps,
            }
        };
        let entries = self.cfg.order().iter().map(|&block| (block, machine.entries(block)));
        Run {
            outcome,
            entries: entries.filter(|&(_, count)| count > 0).collect(),
            memory: self.written(&mut machine),
            path: Path::new(self.function, &machine.trail),
            trips: machine.trips(),
            accesses: machine.accesses,
            calls,
            steps: machine.steps,
            doubt: machine.doubt,
        }
    }

    fn written(&self, machine: &mut Machine) -> Vec<Cell> {
        let is_private = |object| self.function.objects[object].kind == ObjectKind::Private;
        let kept = machine.memory.pages.iter().filter(|page| !page.object.is_some_and(is_private));
        let mut pages: Vec<_> = kept.map(|page| (page.start, page.written)).collect();
        pages.sort_unstable_by_key(|&(start, _)| start);
        let mut cells = Vec::<Cell>::new();
        for (start, written) in pages {
            for address in written.offsets().map(|offset| start + offset as u64) {
                let byte = machine.memory.peek(address, 1).bits as u8;
                match cells.last_mut() {
                    Some(cell) if address - cell.address == cell.bytes.len() as u64 => {
                        cell.bytes.push(byte);
                    }
                    _ => cells.push(Cell { address, bytes: vec![byte] }),
                }
            }
        }
        cells
    }
}
