//! Thumb's low-overhead loops, whose parts are lowered one by one and compiled as a set.

use pipeproof_ir::CaveatKind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::{Inst, Operand, Register, RegisterName, Virtual};
use crate::lower::Lowering;
use crate::pattern;

/// The most copies that a counter is followed through. Past that, the worst is assumed.
const MAX_STEPS: usize = 32;

/// What counts down a low-overhead loop of Thumb.
const DECREMENTS: &str = "t2Loop{,End}Dec*";

fn inputs<'i>(inst: &'i Inst) -> impl Iterator<Item = &'i Register<'i>> {
    inst.registers().filter(|it| !it.is_def)
}

/// The instructions that read each register, in the order of the file.
type Readers<'e> = FxHashMap<Virtual, Vec<&'e Inst<'e>>>;

fn result(inst: &Inst) -> Option<Virtual> {
    inst.registers().find(|it| it.is_def).and_then(Register::as_virtual)
}

impl<'e> Lowering<'e> {
    pub(super) fn check_low_overhead_loops(&self) {
        let is_part = |it: &&str| it.starts_with("t2Loop") || it.starts_with("t2WhileLoop");
        if !self.body.opcodes.values().any(is_part) {
            return;
        }
        let mut readers = Readers::default();
        for inst in self.body.insts() {
            inputs(inst)
                .filter_map(Register::as_virtual)
                .for_each(|it| readers.entry(it).or_default().push(inst));
        }
        self.check_counts();
        self.check_tail_predication();
        self.check_last_counts(&readers);
        self.check_while_loops(&readers);
        self.check_starts();
    }

    /// What reads the result of `inst`, past any copies and phis.
    fn users(&self, inst: &Inst, readers: &Readers<'e>) -> Vec<&'e Inst<'e>> {
        let (mut pending, mut seen) = (Vec::from_iter(result(inst)), FxHashSet::default());
        let mut users = Vec::new();
        while let Some(register) = pending.pop() {
            for &reader in
                readers.get(&register).into_iter().flatten().filter(|it| seen.insert(it.line))
            {
                match (self.body.opcodes[reader.opcode], result(reader)) {
                    ("COPY" | "PHI", Some(copy)) => pending.push(copy),
                    _ => users.push(reader),
                }
            }
        }
        users
    }

    /// Whether `decrement` and the end of its loop may become an `le`.
    fn ends_loop(&self, decrement: &Inst, readers: &Readers<'e>) -> bool {
        let is_end = |it: &Inst| self.body.opcodes[it.opcode].starts_with("t2LoopEnd");
        let is_its_end = |it: &&Inst| {
            is_end(it)
                && inputs(it)
                    .next()
                    .and_then(|it| self.computed_by(it))
                    .is_some_and(|it| it.line == decrement.line)
        };
        self.is_decrement(decrement)
            && (is_end(decrement) || self.users(decrement, readers).iter().any(is_its_end))
    }

    /// An `le` leaves its counter at one, where the arithmetic leaves zero.
    fn check_last_counts(&self, readers: &Readers<'e>) {
        for decrement in
            self.body.insts().filter(|it| self.is_decrement(it) && self.ends_loop(it, readers))
        {
            let is_own = |it: &&Inst| {
                it.line == decrement.line || self.body.opcodes[it.opcode] == "t2LoopEnd"
            };
            for user in self.users(decrement, readers).into_iter().filter(|it| !is_own(it)) {
                self.doubt(user.line, format_args!("the counter of a low-overhead loop is read"));
            }
        }
    }

    /// Whether `start` and `decrement` feed one phi through copies alone, and the loop ends by going there.
    fn is_whole_loop(&self, start: &Inst, decrement: &Inst, readers: &Readers<'e>) -> bool {
        let Some(phi) = self.counter(decrement).filter(|_| self.ends_loop(decrement, readers))
        else {
            return false;
        };
        let sources = Vec::from_iter(inputs(phi).map(|it| self.computed_by(it).map(|it| it.line)));
        let header = self.body.blocks[self.body.home(phi)].number;
        let ends = self.users(decrement, readers).into_iter().chain([decrement]);
        sources.len() == 2
            && [start, decrement].iter().all(|it| sources.contains(&Some(it.line)))
            && ends.flat_map(Inst::blocks).eq([header])
    }

    /// The phi that `decrement` counts down.
    fn counter(&self, decrement: &Inst) -> Option<&'e Inst<'e>> {
        self.computed_by(inputs(decrement).next()?).filter(|it| self.is_phi(it))
    }

    fn is_start(&self, inst: &Inst) -> bool {
        ["t2DoLoopStart", "t2WhileLoop"]
            .iter()
            .any(|it| self.body.opcodes[inst.opcode].starts_with(it))
    }

    /// Each count is in `lr` from its start on, and llc cannot spill one.
    fn check_starts(&self) {
        let mut predecessors = vec![Vec::new(); self.body.blocks.len()];
        for (from, successors) in self.successors.iter().enumerate() {
            successors.iter().for_each(|&to| predecessors[to].push(from));
        }
        let is_end = |it: &Inst| self.body.opcodes[it.opcode].starts_with("t2LoopEnd");
        let counters =
            self.body.insts().filter(|it| self.is_decrement(it)).filter_map(|it| self.counter(it));
        for (input, from) in counters.flat_map(|phi| inputs(phi).zip(phi.blocks())) {
            let Some(start) = self.computed_by(input).filter(|it| self.is_start(it)) else {
                continue;
            };
            let (mut pending, mut seen) =
                (Vec::from_iter(self.positions.get(&from).copied()), FxHashSet::default());
            while let Some(position) = pending.pop() {
                if seen.len() > MAX_STEPS || self.body.blocks[position].insts.iter().any(is_end) {
                    self.doubt(
                        start.line,
                        format_args!("a count is kept across the end of a low-overhead loop"),
                    );
                    break;
                }
                if position != self.body.home(start) {
                    pending.extend(predecessors[position].iter().filter(|&&it| seen.insert(it)));
                }
            }
        }
    }

    /// llc fails on a setup that is not first read by its start, or that starts no whole loop.
    fn check_while_loops(&self, readers: &Readers<'e>) {
        let is = |inst: &Inst, opcode| self.body.opcodes[inst.opcode] == opcode;
        for inst in self.body.insts() {
            let is_linked = if is(inst, "t2WhileLoopSetup") {
                let direct = result(inst).and_then(|it| readers.get(&it)).into_iter().flatten();
                let near = direct.clone().find(|it| it.line > inst.line);
                near.is_some_and(|it| {
                    is(it, "t2WhileLoopStart") && self.body.home(it) == self.body.home(inst)
                }) && direct.filter(|it| is(it, "t2WhileLoopStart")).count() == 1
                    && self
                        .users(inst, readers)
                        .iter()
                        .any(|it| self.is_whole_loop(inst, it, readers))
            } else if is(inst, "t2WhileLoopStart") {
                let setup = inputs(inst)
                    .next()
                    .and_then(Register::as_virtual)
                    .and_then(|it| self.definitions[it]);
                setup.is_some_and(|it| is(it, "t2WhileLoopSetup"))
            } else {
                true
            };
            if !is_linked {
                let opcode = self.body.opcodes[inst.opcode];
                self.doubt(
                    inst.line,
                    format_args!("{opcode} is cut off from the rest of its loop"),
                );
            }
        }
    }

    fn is_decrement(&self, inst: &Inst) -> bool {
        pattern::matches(DECREMENTS, self.body.opcodes[inst.opcode])
    }

    /// Thumb's loop instructions are lowered as arithmetic, which is what llc turns them into if it
    /// cannot make an `le` of them. An `le` takes one from its own result, whatever the operands say.
    fn check_counts(&self) {
        let is = |inst: &Inst, start| self.body.opcodes[inst.opcode].starts_with(start);
        for decrement in self.body.insts().filter(|it| self.is_decrement(it)) {
            let counter = inputs(decrement).next().and_then(|it| self.computed_by(it));
            let phi = self.counter(decrement);
            let sources: Vec<_> =
                phi.into_iter().flat_map(inputs).map(|it| self.computed_by(it)).collect();
            let starts = |it: &Option<&Inst>| it.is_some_and(|it| self.is_start(it));
            let is_own = |it: &Option<&Inst>| it.is_some_and(|it| it.line == decrement.line);
            let is_lost = sources.iter().chain([&counter]).flatten().any(|it| is(it, "COPY"));
            if is_lost
                || decrement.immediates().any(|step| step != 1)
                || sources.iter().any(starts) && !sources.iter().all(|it| starts(it) || is_own(it))
            {
                let cause = format_args!("a low-overhead loop does not count down by one");
                self.caveats.borrow_mut().add(CaveatKind::Unread, decrement.line, cause);
            }
        }
    }

    /// llc runs a low-overhead loop that has a `vctp` until that has no elements left, whatever its
    /// count is. So the two must be computed in just the way that BEFORE's are.
    fn check_tail_predication(&self) {
        let is = |inst: &Inst, start| self.body.opcodes[inst.opcode].starts_with(start);
        for (position, block) in self.body.blocks.iter().enumerate() {
            let predicates = Vec::from_iter(block.insts.iter().filter(|it| is(it, "MVE_VCTP")));
            // llc joins blocks, so the count may be in any that control comes to next.
            let (mut pending, mut seen) =
                (Vec::from_iter(predicates.first().map(|_| position)), FxHashSet::default());
            while let Some(position) = pending.pop() {
                let Some(decrement) =
                    self.body.blocks[position].insts.iter().find(|it| self.is_decrement(it))
                else {
                    pending.extend(self.successors[position].iter().filter(|&&it| seen.insert(it)));
                    continue;
                };
                let key = self.computation([&predicates[..], &[decrement]].concat());
                let cause = format_args!("a loop that llc may run by its `vctp` has this count");
                let mut caveats = self.caveats.borrow_mut();
                caveats.add_as(
                    CaveatKind::Unchecked,
                    decrement.line,
                    format_args!("vctp {key}"),
                    cause,
                );
            }
        }
    }

    /// `insts` and all that they are computed from, in words that do not depend on names.
    fn computation(&self, mut insts: Vec<&'e Inst<'e>>) -> String {
        let (mut numbers, mut text, mut done) = (FxHashMap::default(), String::new(), 0);
        while let Some(&inst) = insts.get(done) {
            text += self.body.opcodes[inst.opcode];
            for operand in &inst.operands {
                text += &match operand {
                    Operand::Register(register) => {
                        let name = match register.name {
                            RegisterName::Physical(it) => self.body.physicals[it].to_owned(),
                            RegisterName::Virtual(it) => {
                                let next = numbers.len();
                                let number = *numbers.entry(it).or_insert(next);
                                let is_new = number == next && !register.is_def;
                                insts.extend(self.definitions[it].filter(|_| is_new));
                                number.to_string()
                            }
                        };
                        format!(" {name} {:?}", register.subregister)
                    }
                    // The pipeliner numbers blocks anew.
                    Operand::Block(_) => " block".into(),
                    other => format!(" {other:?}"),
                };
            }
            done += 1;
        }
        text
    }

    /// The instruction that gives `register` its value, past any copies. It is a copy if they are too many.
    fn computed_by(&self, register: &Register) -> Option<&'e Inst<'e>> {
        let definition = |register: &Register| self.definitions[register.as_virtual()?];
        let chain =
            std::iter::successors(definition(register), |it| definition(inputs(it).next()?));
        let is_end = |&(steps, it): &(usize, &Inst)| {
            steps == MAX_STEPS || self.body.opcodes[it.opcode] != "COPY"
        };
        chain.enumerate().find(is_end).map(|(_, it)| it)
    }
}
