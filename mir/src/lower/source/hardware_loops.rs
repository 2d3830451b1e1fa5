//! The shapes of hardware loop that later passes do not compile as they are lowered.

use pipeproof_ir::CaveatKind;
use rustc_hash::FxHashMap;

use crate::body::{Inst, Operand, Register, RegisterName};
use crate::lower::Lowering;
use crate::lower::successors::is_pinned;
use crate::pattern;

/// The most copies that a counter is followed through, and the most blocks that a branch is. Past
/// that, the worst is assumed.
const MAX_STEPS: usize = 32;

/// The branches that change a counter.
const COUNTING: &str = "BD{N,}Z{8,} ENDLOOP#";

/// What counts down a low-overhead loop of Thumb.
const DECREMENTS: &str = "t2Loop{,End}Dec*";

fn inputs<'i>(inst: &'i Inst) -> impl Iterator<Item = &'i Register<'i>> {
    inst.registers().filter(|it| !it.is_def)
}

impl<'e> Lowering<'e> {
    pub(super) fn check_hardware_loops(&self) {
        for inst in self.body.insts_like(COUNTING).filter(|it| it.blocks().next().is_some()) {
            let (opcode, position) = (self.body.opcodes[inst.opcode], self.body.home(inst));
            // llc deletes such a branch, and what it does to the counter.
            if self.ways_meet(position) || self.is_count_read_on_each_way(inst, position) {
                self.doubt(inst.line, format_args!("both ways from {opcode} meet"));
            }
        }
        for inst in self.body.insts_of(|it| it.starts_with("J2_loop")) {
            if !inst.blocks().all(|it| self.keeps_label(it)) {
                let opcode = self.body.opcodes[inst.opcode];
                self.doubt(inst.line, format_args!("{opcode} names a block that may be removed"));
            }
        }
        if self.body.insts_like(DECREMENTS).next().is_some() {
            self.check_low_overhead_loops();
            self.check_tail_predication();
        }
    }

    /// Whether the successors of a block may lead to one place, with no choice on the way.
    fn ways_meet(&self, position: usize) -> bool {
        let next = |&it: &usize| match self.successors[it][..] {
            [only] if only != it => Some(only),
            _ => None,
        };
        let way = |start| std::iter::successors(Some(start), next).take(MAX_STEPS);
        match self.successors[position][..] {
            [one, other] => {
                [one, other].into_iter().any(|it| way(it).count() == MAX_STEPS)
                    || way(one).any(|block| way(other).any(|it| it == block))
            }
            ref others => others.len() < 2,
        }
    }

    /// Whether the block numbered `number` is sure to have a label in the assembly.
    fn keeps_label(&self, number: u32) -> bool {
        self.positions.get(&number).is_some_and(|position| {
            is_pinned(&self.body.blocks[*position]) || self.successors[*position].contains(position)
        })
    }

    fn is_decrement(&self, inst: &Inst) -> bool {
        pattern::matches(DECREMENTS, self.body.opcodes[inst.opcode])
    }

    /// Thumb's loop instructions are lowered as arithmetic, which is what llc turns them into if it
    /// cannot make an `le` of them. An `le` takes one from its own result, whatever the operands say.
    fn check_low_overhead_loops(&self) {
        let is = |inst: &Inst, start| self.body.opcodes[inst.opcode].starts_with(start);
        for decrement in self.body.insts().filter(|it| self.is_decrement(it)) {
            let counter = inputs(decrement).next().and_then(|it| self.computed_by(it));
            let phi = counter.filter(|it| is(it, "PHI"));
            let sources: Vec<_> =
                phi.into_iter().flat_map(inputs).map(|it| self.computed_by(it)).collect();
            let starts = |it: &Option<&Inst>| {
                it.is_some_and(|it| is(it, "t2DoLoopStart") || is(it, "t2WhileLoop"))
            };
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
            let next =
                |&it: &usize| <[_; 1]>::try_from(&self.successors[it][..]).ok().map(|[it]| it);
            let run = std::iter::successors(Some(position), next).take(self.body.blocks.len());
            let mut insts = run.flat_map(|it| &self.body.blocks[it].insts);
            let predicates = Vec::from_iter(block.insts.iter().filter(|it| is(it, "MVE_VCTP")));
            if let Some(decrement) =
                predicates.first().and_then(|_| insts.find(|it| self.is_decrement(it)))
            {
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
        let definition = |register: &Register| match register.name {
            RegisterName::Virtual(it) => self.definitions[it],
            RegisterName::Physical(_) => None,
        };
        let chain =
            std::iter::successors(definition(register), |it| definition(inputs(it).next()?));
        let is_end = |&(steps, it): &(usize, &Inst)| {
            steps == MAX_STEPS || self.body.opcodes[it.opcode] != "COPY"
        };
        chain.enumerate().find(is_end).map(|(_, it)| it)
    }
}
