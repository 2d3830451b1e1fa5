//! One run of a program, which pauses at each call.

mod access;
mod opaque;
mod sprint;

use cranelift_entity::EntityRef;
use pipeproof_ir::{Block, Line, ObjectKind, Op, Site, mask};

pub(crate) use self::opaque::{Patterns, Repeats};
use crate::claims::{Claims, Touched};
use crate::comparison::{Doubt, DoubtReason, Side, Suspect, TripCount, Trips, Violation};
use crate::facts::Monitor;
use crate::inputs::{Inputs, Limits};
use crate::memory::Memory;
use crate::program::{Label, Program, Slot, Step};
use crate::record::{Accessed, Keep, Latest, Trail};
use crate::rules::{Referee, overflows};
use crate::seed::{Seed, mix, mix_name, tame_bits};
use crate::witness::Mender;
use crate::word::{self, Taint, Word, quiet_nan};

const MAX_BYTES: usize = 768 << 20;
/// The steps between two looks at the limits.
const POLL: u64 = 1 << 16;

/// Why a run is not going on. All but the first two are final.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    /// It has run the steps that it was asked to.
    Waiting,
    /// It is about to make this call or effect.
    Call(Site),
    Return,
    /// It is in a state that it has been in, with no call since.
    Spinning,
    OutOfSteps,
    Undefined(Box<Violation>),
    /// BEFORE branches on undefined bits, or makes an address of them.
    Undecided(Box<Doubt>),
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    /// How often it has been entered since it was last entered by a forward edge.
    trips: u64,
    /// The step at which it was last entered.
    entered: u64,
    total: u64,
}

pub(crate) struct Machine<'a> {
    pub(crate) program: &'a Program<'a>,
    pub(crate) inputs: &'a Inputs,
    seed: Seed,
    // One word is spread over three lists, since most steps need only its bits and its taint.
    bits: Vec<u128>,
    taints: Vec<Taint>,
    undefined: Vec<u128>,
    pub(crate) memory: Memory<'a>,
    monitor: Option<Monitor<'a>>,
    /// Holds the run to the rules of its source language, if that is wanted.
    pub(crate) referee: Option<Box<Referee<'a>>>,
    pub(crate) mender: Option<Box<Mender<'a>>>,
    /// The rule that the result of the latest call has broken.
    broken: Option<Pause>,
    claims: Claims,
    /// The first two accesses of AFTER that have overlapped, against what they claim.
    pub(crate) misleading: Option<[Touched; 2]>,
    has_private: bool,
    next: Label,
    pub(crate) block: Block,
    blocks: Vec<BlockState>,
    pub(crate) visits: u64,
    pub(crate) steps: u64,
    /// The step at which to look for a repeated state next.
    next_probe: u64,
    /// The step before which no sprint is tried.
    rests_until: u64,
    pub(crate) calls: usize,
    /// The first effect that ran.
    pub(crate) effect: Option<Site>,
    pub(crate) repeats: Repeats,
    /// The first branch or address that a real machine might not follow.
    pub(crate) doubt: Option<Doubt>,
    pub(crate) patterns: Patterns,
    /// The steps of the opaque operations and effects that have run, each once.
    pub(crate) passed: rustc_hash::FxHashSet<Label>,
    pub(crate) keep: Keep,
    pub(crate) accesses: Vec<Accessed>,
    pub(crate) latest: Latest,
    pub(crate) trail: Trail,
    /// If wanted: for each block entered, the value of each of its phis and results in order.
    pub(crate) values: Option<Vec<Option<Word>>>,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(program: &'a Program<'a>, inputs: &'a Inputs, keep: Keep) -> Self {
        let (function, seed) = (program.function, Seed::new(inputs.seed));
        let params = program.params(inputs);
        let mut bits = program.initial.clone();
        for (param, &value) in function.params.iter().zip(&params) {
            if let Some(slot) = program.slots[param.value] {
                bits[slot.0 as usize] = value;
            }
        }
        let monitor = || Monitor::new(&program.facts, &program.layout, inputs, &params);
        Self {
            program,
            inputs,
            seed,
            taints: vec![Taint::NONE; bits.len()],
            undefined: vec![0; bits.len()],
            bits,
            memory: Memory::new(function, &program.layout, seed, &inputs.memory),
            monitor: program.is_before.then(monitor).flatten(),
            referee: None,
            mender: None,
            broken: None,
            claims: Claims::default(),
            misleading: None,
            has_private: function.objects.values().any(|data| data.kind == ObjectKind::Private),
            next: 0,
            block: function.entry(),
            blocks: vec![BlockState::default(); program.block_count()],
            visits: 0,
            steps: 0,
            next_probe: 1 << 10,
            rests_until: 0,
            calls: 0,
            effect: None,
            repeats: Repeats::default(),
            doubt: None,
            patterns: Patterns::default(),
            passed: <_>::default(),
            keep,
            accesses: Vec::new(),
            latest: Latest::new(),
            trail: Trail::new(32),
            values: None,
        }
    }

    #[inline]
    fn word(&self, slot: Slot) -> Word {
        let (bits, taint) = (self.bits[slot.0 as usize], self.taints[slot.0 as usize]);
        let undefined =
            if taint.has(Taint::UNDEFINED) { self.undefined[slot.0 as usize] } else { 0 };
        Word { bits, undefined, taint }
    }

    #[inline]
    fn set(&mut self, slot: Slot, word: Word) {
        self.bits[slot.0 as usize] = word.bits;
        self.taints[slot.0 as usize] = word.taint;
        if word.taint.has(Taint::UNDEFINED) {
            self.undefined[slot.0 as usize] = word.undefined;
        }
    }

    /// Runs to the next pause, or to the first block after the step `until`.
    pub(crate) fn advance(&mut self, until: u64, limits: &Limits) -> Pause {
        if self.visits == 0
            && let Err(cause) = self.check_params()
        {
            return violation(self.program.function.line, cause);
        }
        if let Some(pause) = self.broken.take() {
            return pause;
        }
        loop {
            let horizon = until.min(limits.steps).min(self.next_probe).min(self.steps + POLL);
            let polls = self.steps / POLL;
            self.sprint(horizon, None);
            let mut pause = self.execute(horizon).unwrap_or_else(|pause| pause);
            if pause == Pause::Waiting && self.steps >= self.next_probe {
                self.next_probe = 2 * self.steps;
                pause = self.probe(until.min(limits.steps).min(self.steps + self.steps / 8));
            }
            let bytes = self.memory.allocated + self.accesses.len() * size_of::<Accessed>();
            let is_stopped = self.steps / POLL != polls && (limits.stop)();
            match pause {
                Pause::Waiting | Pause::Call(_) if is_stopped || bytes > MAX_BYTES => {
                    return Pause::OutOfSteps;
                }
                Pause::Waiting if self.steps >= limits.steps => return Pause::OutOfSteps,
                Pause::Waiting if self.steps < until => {}
                _ => return pause,
            }
        }
    }

    fn check_params(&self) -> Result<(), String> {
        self.monitor.iter().try_for_each(Monitor::check_params)?;
        self.referee.iter().try_for_each(|referee| referee.check_params())
    }

    /// The rule that the result of the current block breaks, if it breaks one.
    fn check_returned(&self) -> Option<String> {
        let &value = self.program.function.blocks[self.block].terminator.args().first()?;
        self.referee.as_ref()?.check_value(value, self.word(self.program.slots[value]?).bits).err()
    }

    /// Runs block by block, to see whether all that steers the run comes back to what it is now.
    fn probe(&mut self, until: u64) -> Pause {
        let (program, until) = (self.program, until.min(self.steps + 64 * POLL));
        let (next, changes) = (self.next, self.memory.changes);
        let state: Vec<Word> = program.steering.iter().map(|&slot| self.word(slot)).collect();
        while self.steps < until {
            let one_block = self.steps + 1;
            self.sprint(until, Some(&state));
            match self.execute(one_block).unwrap_or_else(|pause| pause) {
                Pause::Waiting => {}
                pause => return pause,
            }
            if self.next == next
                && (self.memory.changes == changes || !program.memory_steers)
                && program.steering.iter().zip(&state).all(|(&slot, &old)| self.word(slot) == old)
            {
                if self.referee.as_ref().is_some_and(|it| it.rules.must_progress) {
                    return violation(self.exit_line(), "this loop must end, and does not".into());
                }
                return Pause::Spinning;
            }
        }
        Pause::Waiting
    }

    fn execute(&mut self, until: u64) -> Result<Pause, Pause> {
        let program = self.program;
        let mut next = self.next;
        let pause = loop {
            let label = next;
            next += 1;
            match &program.steps[label as usize] {
                &Step::Prim { prim, to, args, first_bits, bits, makes_nans } => {
                    let (first_bits, bits) = (first_bits.into(), bits.into());
                    let [a, b, c] = args.map(|slot| slot.0 as usize);
                    if self.taints[a].0 | self.taints[b].0 | self.taints[c].0 == 0 {
                        let operands = [self.bits[a], self.bits[b], self.bits[c]];
                        let result = prim.evaluate(operands, first_bits, bits);
                        if !(makes_nans && result == quiet_nan(bits)) {
                            self.set(to, Word::exact(result));
                            continue;
                        }
                    }
                    let args = args.map(|slot| self.word(slot));
                    self.set(to, word::evaluate(prim, args, first_bits, bits));
                }
                Step::NoWrap { .. } if self.referee.is_none() => {}
                &Step::NoWrap { site, args, is_signed } => self.no_wrap(site, args, is_signed)?,
                &Step::Move { to, from } => self.set(to, self.word(from)),
                &Step::Choose { to, bits } => {
                    let random = self.seed.hash(mix(self.visits, label.into()));
                    self.set(to, Word::new(tame_bits(random, bits), mask(bits), Taint::NONE));
                }
                Step::Opaque { site, opcode, to, args } => {
                    let result = self.opaque(label, *site, *opcode, args);
                    self.set(*to, result);
                }
                Step::Access(access) => self.access(label, access)?,
                &Step::Branch { condition, then, otherwise } => {
                    next = if self.decide(condition)? == 1 { then } else { otherwise };
                }
                Step::Switch { value, cases, default } => {
                    let value = self.decide(*value)?;
                    let found = cases.binary_search_by_key(&value, |&(case, _)| case);
                    next = found.map_or(*default, |position| cases[position].1);
                }
                Step::Enter { .. } if self.steps >= until => break Pause::Waiting,
                &Step::Enter { block, again, cost } => {
                    self.enter(block, again, cost);
                    next = program.starts[block];
                }
                &Step::Call { site, .. } => break Pause::Call(site),
                Step::Return(_) => {
                    break self
                        .check_returned()
                        .map_or(Pause::Return, |it| violation(self.exit_line(), it));
                }
                Step::Unreachable => {
                    break violation(self.exit_line(), "this is unreachable".into());
                }
            }
        };
        self.next = next - 1;
        Ok(pause)
    }

    #[cold]
    fn no_wrap(&self, site: Site, args: [Slot; 2], is_signed: bool) -> Result<(), Pause> {
        let function = self.program.function;
        let (inst, operands) = (function.inst(site), args.map(|slot| self.word(slot).bits));
        match inst.op {
            Op::Prim(prim) if overflows(prim, operands, function.bits(inst.args[0]), is_signed) => {
                let flag = if is_signed { "nsw" } else { "nuw" };
                Err(violation(inst.line, format!("this is `{flag}`, and overflows")))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn enter(&mut self, block: Block, again: bool, cost: u32) {
        self.block = block;
        self.visits += 1;
        self.steps += u64::from(cost);
        let state = &mut self.blocks[block.index()];
        state.trips = if again { state.trips + 1 } else { 1 };
        state.entered = self.steps;
        state.total += 1;
        self.trail.push(block);
    }

    /// The line of the current block's terminator.
    pub(crate) fn exit_line(&self) -> Line {
        self.program.function.blocks[self.block].terminator_line
    }

    /// Ends a block: gives the value that its terminator looks at.
    #[inline]
    fn decide(&mut self, slot: Slot) -> Result<u128, Pause> {
        if self.values.is_some() {
            self.record_values();
        }
        self.steer(slot, None)
    }

    /// The bits of a value that decides a branch, or the access at `site`.
    #[inline]
    fn steer(&mut self, slot: Slot, site: Option<Site>) -> Result<u128, Pause> {
        let taint = self.taints[slot.0 as usize];
        if taint != Taint::NONE {
            self.steer_by_tainted(taint, site)?;
        }
        Ok(self.bits[slot.0 as usize])
    }

    #[cold]
    fn steer_by_tainted(&mut self, taint: Taint, site: Option<Site>) -> Result<(), Pause> {
        let line = site.map_or(self.exit_line(), |site| self.program.function.inst(site).line);
        if taint.has(Taint::UNDEFINED) && self.program.is_before {
            let doubt = self.doubt_at(DoubtReason::UndefinedSteers, line, Taint::NONE);
            return Err(Pause::Undecided(Box::new(doubt)));
        }
        if self.doubt.is_none() && taint.has(Taint::OPAQUE) {
            self.doubt = Some(self.doubt_at(DoubtReason::OpaqueSteers, line, taint));
        } else if self.doubt.is_none() && taint.has(Taint::PAYLOAD) {
            self.doubt = Some(self.doubt_at(DoubtReason::UndefinedSteers, line, taint));
        }
        Ok(())
    }

    /// A doubt about `line`, with the suspect behind `taint`.
    pub(crate) fn doubt_at(&self, reason: DoubtReason, line: Line, taint: Taint) -> Doubt {
        let inst = self.program.suspect_at(taint.step()).filter(|_| taint.has(Taint::OPAQUE));
        let side = if self.program.is_before { Side::Before } else { Side::After };
        Doubt { reason, side, line, suspect: inst.and_then(Suspect::new), rule: None }
    }

    /// Adds the current block's values to the record.
    pub(crate) fn record_values(&mut self) {
        let data = &self.program.function.blocks[self.block];
        let results = data.insts.iter().flat_map(|inst| inst.results.iter().copied());
        let defined = data.phis.iter().map(|phi| phi.result).chain(results);
        if let Some(mut values) = self.values.take() {
            values.extend(defined.map(|value| Some(self.word(self.program.slots[value]?))));
            self.values = Some(values);
        }
    }

    /// The operands of the call or the return at which the run has paused.
    pub(crate) fn operands(&self) -> Vec<Word> {
        match &self.program.steps[self.next as usize] {
            Step::Call { args, .. } | Step::Return(args) => {
                args.iter().map(|&slot| self.word(slot)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Lets the callee at which the run has paused see the objects that it is passed.
    pub(crate) fn pass_operands(&mut self) {
        if self.has_private {
            self.operands().iter().for_each(|word| self.memory.leak(word.bits));
        }
    }

    /// Makes the call at `site`, at which the run has paused.
    pub(crate) fn call(&mut self, site: Site) {
        let function = self.program.function;
        let inst = function.inst(site);
        self.pass_operands();
        let mut taint = Taint::NONE;
        if let Op::Effect(name) = &inst.op {
            if !inst.results.is_empty() {
                let operands = self.operands();
                self.repeats.note(site, name, &operands);
            }
            self.effect.get_or_insert(site);
            self.passed.insert(self.next);
            taint = Taint::opaque(self.next);
        }
        for (position, &result) in inst.results.iter().enumerate() {
            let given = self.inputs.call_results.get(&(self.calls, position)).copied();
            let salt = mix(self.calls as u64, position as u64);
            let mut bits = given.unwrap_or_else(|| self.seed.value(function.ty(result), salt));
            if let Some(mender) = &mut self.mender {
                bits = mender.choose_result(result, bits, (self.calls, position));
            }
            if let Some(Err(cause)) = self.referee.as_ref().map(|it| it.check_value(result, bits)) {
                self.broken = Some(violation(inst.line, cause));
            }
            let slot = self.program.slots[result].expect("a call's results are live");
            self.set(slot, Word::new(bits & mask(function.bits(result)), 0, taint));
        }
        self.calls += 1;
        self.next += 1;
    }

    /// Runs on from `pause` through all calls, until the step `until` or the end.
    pub(crate) fn finish(&mut self, mut pause: Pause, until: u64, limits: &Limits) -> Pause {
        loop {
            match pause {
                Pause::Call(site) => self.call(site),
                Pause::Waiting if self.steps < until => {}
                _ => return pause,
            }
            pause = self.advance(until, limits);
        }
    }

    pub(crate) fn trips(&self) -> Trips {
        let count = |&block: &Block| {
            let count = self.blocks[block.index()].trips;
            let header = self.program.function.blocks[block].name.to_string();
            (count > 0).then_some(TripCount { block, header, count })
        };
        Trips(self.program.headers.iter().filter_map(count).collect())
    }

    /// The trips of the latest visit to the loop of `header`.
    pub(crate) fn trips_of(&self, header: Block) -> u64 {
        self.blocks[header.index()].trips
    }

    /// How often `block` has been entered.
    pub(crate) fn entries(&self, block: Block) -> u64 {
        self.blocks[block.index()].total
    }
}

impl Program<'_> {
    /// The values that `inputs` give this function's parameters.
    pub(crate) fn params(&self, inputs: &Inputs) -> Vec<u128> {
        let seed = Seed::new(inputs.seed);
        let params = self.function.params.iter().zip(&self.param_sources);
        let value = |(param, source): (&pipeproof_ir::Param, &Option<usize>)| {
            let ty = self.function.ty(param.value);
            let own = || mix_name(&self.function.spell(param.value));
            let seeded = || seed.value(ty, source.map_or_else(own, |position| position as u64));
            let given = source.and_then(|position| inputs.params.get(position));
            given.copied().unwrap_or_else(seeded) & mask(ty.bits())
        };
        params.map(value).collect()
    }
}

fn violation(line: Line, cause: String) -> Pause {
    Pause::Undefined(Box::new(Violation { line, cause }))
}
