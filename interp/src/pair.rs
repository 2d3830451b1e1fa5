//! Runs two functions in step, from call to call.

use std::collections::BTreeSet;

use pipeproof_ir::{Function, Line, Op, Sources};

use crate::comparison::{
    Claimed, Comparison, Difference, Divergence, Doubt, DoubtReason, Path, Suspect, Violation,
};
use crate::inputs::{Inputs, Limits};
use crate::judge::{Finding, Judge, stray};
use crate::machine::{Machine, Pause};
use crate::memory::PAGE;
use crate::program::{Program, Step};
use crate::record::Keep;
use crate::rules::Referee;
use crate::word::Taint;

/// For how many steps a run with a misleading memory operand goes on, in search of a plainer
/// difference. It then stops at the next call, since its end may be hours away.
const PATIENCE: u64 = 1 << 17;

/// Two well-formed functions, compiled once to be compared on many inputs.
pub struct Pair<'f> {
    pub(crate) before: Program<'f>,
    pub(crate) after: Program<'f>,
    pub(crate) has_same_opcodes: bool,
    /// BEFORE has volatile accesses, and AFTER's marks do not count.
    pub(crate) infers_volatile: bool,
}

/// The opaque operations and the effects whose results are used. One that is not can vouch for nothing.
fn hashed_opcodes<'f>(program: &Program<'f>) -> BTreeSet<&'f str> {
    let blocks = program.cfg.order().iter().map(|&block| &program.function.blocks[block]);
    let events = program.insts().filter(|inst| !inst.is_pure()).flat_map(|inst| &inst.args);
    let roots = blocks.flat_map(|block| block.terminator.args()).chain(events).copied();
    let used = Sources::new(program.function, &program.cfg).behind(roots);
    let insts = program.insts().filter(|inst| inst.results.iter().any(|&it| used.contains(it)));
    let names = insts.filter_map(|inst| match &inst.op {
        Op::Opaque(name) | Op::Effect(name) => Some(&**name),
        _ => None,
    });
    names.collect()
}

impl<'f> Pair<'f> {
    /// Compiles both, which must have passed [`pipeproof_ir::verify`].
    pub fn new(before: &'f Function, after: &'f Function) -> Self {
        let before = Program::new(before);
        let after = before.beside(after);
        let has_volatile = before.insts().any(|inst| inst.access().is_some_and(|a| a.volatile));
        Self {
            has_same_opcodes: hashed_opcodes(&before) == hashed_opcodes(&after),
            infers_volatile: has_volatile && after.function.loose_volatile,
            before,
            after,
        }
    }

    /// BEFORE, to be run by itself.
    pub fn before(&self) -> &Program<'f> {
        &self.before
    }

    /// AFTER, to be run by itself on BEFORE's inputs. Its own alias facts are not checked.
    pub fn after(&self) -> &Program<'f> {
        &self.after
    }

    /// The blocks that AFTER runs on `inputs`, as far as [`Self::compare`] follows it.
    pub fn path(&self, inputs: &Inputs, limits: &Limits) -> Path {
        let mut judge = self.judge(inputs);
        judge.run(limits);
        Path::new(self.after.function, &judge.after.trail)
    }

    pub(crate) fn judge<'a>(&'a self, inputs: &'a Inputs) -> Judge<'a> {
        Judge::new(self, inputs, if self.infers_volatile { Keep::All } else { Keep::Volatile })
    }

    /// Runs both on `inputs`, up to the first observable difference.
    pub fn compare(&self, inputs: &Inputs, limits: &Limits) -> Comparison {
        self.settle(|| self.judge(inputs), limits)
    }

    /// The same, where BEFORE is also undefined if it breaks a rule of its source language.
    pub(crate) fn compare_by_rules(&self, inputs: &Inputs, limits: &Limits) -> Comparison {
        let start = || {
            let mut judge = self.judge(inputs);
            let referee = Referee::new(&self.before, self.before.params(inputs));
            judge.before.referee = referee.map(Box::new);
            judge
        };
        self.settle(start, limits)
    }

    /// Runs a judge that forgets what it can, and if that was too much, one that forgets nothing.
    fn settle<'a>(&self, start: impl Fn() -> Judge<'a>, limits: &Limits) -> Comparison {
        let mut judge = start();
        judge.may_forget = true;
        let comparison = self.conclude(&mut judge, limits);
        if !judge.has_recalled() {
            return comparison;
        }
        drop(judge);
        self.conclude(&mut start(), limits)
    }

    fn conclude(&self, judge: &mut Judge, limits: &Limits) -> Comparison {
        let finding = judge.run(limits);
        let trips = judge.before.trips();
        let difference = match finding {
            Finding::Nothing => return Comparison::Same(trips),
            Finding::OutOfSteps => return Comparison::OutOfSteps(trips),
            Finding::Undefined(violation) => return Comparison::Undefined(violation, trips),
            Finding::Doubt(doubt) => return Comparison::Doubtful(doubt, trips),
            Finding::Difference(difference) => *difference,
        };
        let passed = [&judge.before, &judge.after].into_iter().flat_map(|machine| {
            machine.passed.iter().filter_map(|&label| machine.program.suspect_at(label))
        });
        let opaque: BTreeSet<_> = passed.filter_map(Suspect::new).map(|it| it.opcode).collect();
        Comparison::Differs(Box::new(Divergence {
            stops_at_call: matches!(judge.expected, Pause::Call(_)),
            opaque: opaque.into_iter().collect(),
            path: Path::new(self.after.function, &judge.after.trail),
            trips,
            difference: locate(difference, judge, limits),
        }))
    }
}

impl Judge<'_> {
    /// Runs both functions until there is something to report.
    pub(crate) fn run(&mut self, limits: &Limits) -> Finding {
        if !(self.pair.before.layout.fits && self.pair.after.layout.fits) {
            let line = self.pair.before.function.line;
            let doubt = self.before.doubt_at(DoubtReason::ObjectsTooLarge, line, Taint::NONE);
            return Finding::Doubt(doubt);
        }
        let finding = loop {
            if let Err(finding) = self.round(limits) {
                break finding;
            }
            let has_waited = self.after.misleading.is_some() && self.before.steps > PATIENCE;
            let (&Pause::Call(ours), &Pause::Call(theirs), false) =
                (&self.expected, &self.actual, has_waited)
            else {
                break self
                    .misleading()
                    .map_or(Finding::Nothing, |it| Finding::Difference(it.into()));
            };
            self.before.call(ours);
            self.after.call(theirs);
        };
        let steered = self.before.doubt.as_ref().or(self.after.doubt.as_ref());
        match (finding, steered.cloned().or_else(|| self.unevaluated())) {
            (Finding::Difference(_), Some(doubt)) => Finding::Doubt(doubt),
            (finding @ Finding::Difference(_), None) => {
                self.trespass().map_or(finding, Finding::Undefined)
            }
            (finding, _) => finding,
        }
    }

    fn misleading(&self) -> Option<Difference> {
        let accesses = self.after.misleading?;
        let [first, second] = accesses.map(|access| {
            let inst = self.pair.after.function.inst(access.site);
            let text = inst.claim().map_or(String::new(), |claim| claim.text.to_string());
            Claimed { line: inst.line, is_store: inst.results.is_empty(), text }
        });
        let address = accesses[0].address.max(accesses[1].address);
        Some(Difference::Misleading { address, first, second })
    }

    /// A rule that BEFORE's run should keep, and may have broken unseen.
    fn unevaluated(&self) -> Option<Doubt> {
        let (referee, function) = (self.before.referee.as_ref()?, self.pair.before.function);
        let contents =
            |it| (format!("the contents of @{}", function.objects[it].name), function.line);
        let (rule, line) = referee.rules.unevaluated.clone().or(referee.unread.map(contents))?;
        let doubt = self.before.doubt_at(DoubtReason::UnevaluatedRule, line, Taint::NONE);
        Some(Doubt { rule: Some(rule), ..doubt })
    }

    /// An input may aim BEFORE at a place that only AFTER has an object in. No real one can.
    fn trespass(&self) -> Option<Violation> {
        let after = &self.pair.after;
        let pages = self.before.memory.pages.iter().filter(|page| page.object.is_none());
        let mut touched =
            pages.filter(|page| page.read.union(page.written).offsets().next().is_some());
        let object = touched.find_map(|page| after.layout.object_at(page.start))?;
        let cause = format!("it accesses AFTER's @{}", after.function.objects[object].name);
        Some(Violation { line: self.pair.before.function.line, cause })
    }

    /// Runs each function to its next call or its end, and compares what they did.
    fn round(&mut self, limits: &Limits) -> Result<(), Finding> {
        let mut reached = None;
        if self.may_forget {
            (self.expected, reached) = self.advance_abreast(limits);
        } else {
            self.expected = self.before.advance(u64::MAX, limits);
        }
        Finding::from_before(&self.expected)?;
        // A loop that has missed its exit may run for hours, but it soon goes astray.
        let (mut patience, mut scout) = (4 * self.before.steps + (1 << 12), None);
        loop {
            self.actual = reached.take().unwrap_or_else(|| self.after.advance(patience, limits));
            if !matches!(self.actual, Pause::Waiting | Pause::OutOfSteps) {
                return self.check_round(limits);
            }
            // Only BEFORE's whole run says what is stray, so a second one goes on ahead.
            if matches!(self.expected, Pause::Call(_)) {
                let start = || {
                    (
                        Machine::new(self.before.program, self.before.inputs, Keep::First(0)),
                        Pause::Waiting,
                    )
                };
                let (ahead, pause) = scout.get_or_insert_with(start);
                *pause = ahead.finish(pause.clone(), patience, limits);
                if *pause == Pause::Return && stray(ahead, &self.after).is_some() {
                    self.finish_before(limits)?;
                }
            }
            if self.expected == Pause::Return {
                self.check_strays()?;
            }
            if self.actual == Pause::OutOfSteps {
                return Err(Finding::OutOfSteps);
            }
            patience = 2 * self.after.steps;
        }
    }

    /// Runs BEFORE on by itself, for what only its whole run can tell.
    pub(crate) fn finish_before(&mut self, limits: &Limits) -> Result<(), Finding> {
        self.expected = self.before.finish(self.expected.clone(), u64::MAX, limits);
        Finding::from_before(&self.expected)
    }
}

/// Finds the instructions behind a difference in memory.
fn locate(found: Difference, judge: &mut Judge, limits: &Limits) -> Difference {
    match found {
        Difference::Memory { callee, address, .. } => {
            let ours = last_access(&judge.before, address, true, limits);
            let theirs = last_access(&judge.after, address, true, limits);
            let (address, size) = ours.or(theirs).map_or((address, 1), |(_, at, size)| (at, size));
            Difference::Memory {
                callee,
                address,
                size,
                expected: judge.before.memory.peek(address, size),
                actual: judge.after.memory.peek(address, size),
                before_line: ours.map(|(line, ..)| line),
                after_line: theirs.map(|(line, ..)| line),
            }
        }
        Difference::Stray { address, is_store, .. } => {
            let access = last_access(&judge.after, address, is_store, limits);
            Difference::Stray { address, is_store, after_line: access.map(|(line, ..)| line) }
        }
        other => other,
    }
}

/// The line, address and size of the last load or store of `byte` that `done` made. Unless that
/// was recent, it takes a second run, as far as the last use of its page: to know it of every byte
/// would take much more memory.
fn last_access(
    done: &Machine,
    byte: u64,
    is_store: bool,
    limits: &Limits,
) -> Option<(Line, u64, u32)> {
    let page = done.memory.existing(byte & !(PAGE as u64 - 1))?;
    if !(if is_store { page.written } else { page.read }).contains(byte as usize % PAGE) {
        return None;
    }
    let line = |site| done.program.function.inst(site).line;
    for (step, address) in done.latest.iter() {
        if let Step::Access(access) = &done.program.steps[step as usize]
            && access.is_store == is_store
            && byte.wrapping_sub(address) < access.size.into()
        {
            return Some((line(access.site), address, access.size));
        }
    }
    let mut machine = Machine::new(done.program, done.inputs, Keep::Covering(byte));
    while let Pause::Call(site) = machine.advance(page.used, limits)
        && machine.calls < done.calls
    {
        machine.call(site);
    }
    let access = machine.accesses.iter().find(|access| access.is_store == is_store)?;
    (machine.steps == page.used).then(|| (line(access.site), access.address, access.size))
}
