//! Makes a witness of an input on which a pair differs.
//!
//! A seed knows nothing of types, so the pointers and indices that it puts in memory break most
//! rules of a source language. Such an input is mended, and then judged afresh.

use cranelift_entity::{EntitySet, SecondaryMap};
use pipeproof_ir::{Base, Value, mask};

use crate::comparison::{Comparison, Doubt, DoubtReason, Side, Violation};
use crate::explain::{Explanation, Fault};
use crate::inputs::{Cell, Inputs, Limits};
use crate::machine::{Machine, Pause};
use crate::pair::Pair;
use crate::program::Program;
use crate::record::Keep;
use crate::rules::Referee;

/// An index is given one of this many values.
const INDICES: u128 = 16;

/// A run of at most this many iterations is mended even if it shows nothing as it is.
const SHORT_RUN: u64 = 32;

/// The most cells that are added to an input.
const MAX_CELLS: usize = 1 << 14;

impl Pair<'_> {
    /// As [`Self::compare`], but `inputs` differ only if they also keep the rules of BEFORE's source
    /// language. They are changed if that is what it takes.
    pub fn find_witness(&self, inputs: &mut Inputs, limits: &Limits) -> Comparison {
        let comparison = match self.compare(inputs, limits) {
            comparison if self.before.function.rules.is_none() => return comparison,
            Comparison::Differs(_) => self.compare_by_rules(inputs, limits),
            // Random indices meet nothing, and small ones may.
            Comparison::Same(trips)
                if self.before.memory_steers && trips.longest() <= SHORT_RUN =>
            {
                return self.compare_mended(inputs, limits).unwrap_or(Comparison::Same(trips));
            }
            comparison => return comparison,
        };
        let Comparison::Undefined(Violation { line, cause }, trips) = comparison else {
            return comparison;
        };
        self.compare_mended(inputs, limits).unwrap_or_else(|| {
            let (reason, rule) = (DoubtReason::BreaksRule, Some(cause));
            let doubt = Doubt { reason, side: Side::Before, line, suspect: None, rule };
            Comparison::Doubtful(doubt, trips)
        })
    }

    /// As [`Self::find_witness`], but in one run and not two if `inputs` are a witness as they are.
    pub fn confirm_witness(&self, inputs: &mut Inputs, limits: &Limits) -> Comparison {
        match self.compare_by_rules(inputs, limits) {
            comparison if self.before.function.rules.is_none() => comparison,
            comparison @ (Comparison::Differs(_) | Comparison::OutOfSteps(_)) => comparison,
            Comparison::Same(trips) if trips.longest() > SHORT_RUN => Comparison::Same(trips),
            _ => self.find_witness(inputs, limits),
        }
    }

    /// Why a difference with this explanation may not be real: it may rest on an overlap that the source rules out.
    pub fn doubt_about_overlap(&self, explanation: Option<&Explanation>) -> Option<Doubt> {
        let bears = |line| match explanation.map(|it| &it.fault) {
            Some(Fault::Reordered { first, second, volatile, .. }) => {
                !volatile && [first.line, second.line].contains(&line)
            }
            Some(_) => false,
            None => true,
        };
        let rules = &self.before.function.rules.as_ref()?.unevaluated_overlaps;
        let (rule, line) = rules.iter().find(|it| bears(it.1))?.clone();
        let reason = DoubtReason::UnevaluatedRule;
        Some(Doubt { reason, side: Side::Before, line, suspect: None, rule: Some(rule) })
    }

    /// Mends `inputs`, if that makes a witness of them.
    fn compare_mended(&self, inputs: &mut Inputs, limits: &Limits) -> Option<Comparison> {
        let mended = Some(self.before.mend(inputs, limits)).filter(|mended| mended != inputs)?;
        let comparison = self.compare_by_rules(&mended, limits);
        matches!(comparison, Comparison::Differs(_)).then(|| {
            *inputs = mended;
            comparison
        })
    }
}

impl Program<'_> {
    fn mend(&self, inputs: &Inputs, limits: &Limits) -> Inputs {
        let mut mended = Inputs { params: self.params(inputs), ..inputs.clone() };
        let Some(referee) = Referee::new(self, Vec::new()) else { return mended };
        for (bits, param) in mended.params.iter_mut().zip(&self.function.params) {
            *bits = referee.constraints(param.value).iter().fold(*bits, |bits, it| it.fit(bits));
        }
        let mut machine = Machine::new(self, &mended, Keep::First(0));
        machine.mender = Some(Box::new(Mender::new(self, referee)));
        machine.finish(Pause::Waiting, u64::MAX, limits);
        let chosen = machine.mender.take().map(|mender| (mender.cells, mender.results));
        drop(machine);
        let (cells, results) = chosen.unwrap_or_default();
        mended.memory.extend(cells);
        mended.call_results.extend(results);
        mended
    }
}

/// Chooses initial memory as a run first reads it, and what its calls return.
pub(crate) struct Mender<'a> {
    referee: Referee<'a>,
    pointers: EntitySet<Value>,
    steers: SecondaryMap<Value, bool>,
    /// Where loaded pointers point, far from the parameters of a sample and from all objects.
    heap: u128,
    alignment: u8,
    cells: Vec<Cell>,
    /// The results of calls, by the number of the call and the position.
    results: Vec<((usize, usize), u128)>,
}

impl<'a> Mender<'a> {
    fn new(program: &'a Program<'a>, referee: Referee<'a>) -> Self {
        let function = program.function;
        let (mut pointers, mut steers) = (EntitySet::new(), SecondaryMap::new());
        pointers.extend(referee.rules.loaded_pointers.iter().copied());
        function.values.keys().for_each(|it| steers[it] = program.steering_values.contains(it));
        let insts = program.cfg.order().iter().flat_map(|&block| function.insts(block));
        let is_loose =
            |site| program.facts.bases(site).is_none_or(|it| it.contains(&Base::Outside));
        let alignments = insts.filter_map(|(site, inst)| inst.access().filter(|_| is_loose(site)));
        let alignment = alignments.map(|it| it.alignment).max().unwrap_or(0).min(7);
        let heap = if function.pointer_bits == 32 { 0x5600_0000 } else { 1 << 44 };
        Self { referee, pointers, steers, heap, alignment, cells: Vec::new(), results: Vec::new() }
    }

    /// What a call is to give `value` in place of `seeded`.
    pub(crate) fn choose_result(&mut self, value: Value, seeded: u128, at: (usize, usize)) -> u128 {
        let bits = self.referee.constraints(value).iter().fold(seeded, |bits, it| it.fit(bits));
        if bits != seeded && self.results.len() < MAX_CELLS {
            self.results.push((at, bits));
        }
        bits
    }

    /// What `value` is to be in place of `seeded`, where it is the first to read some bytes.
    pub(crate) fn choose(
        &mut self,
        value: Value,
        seeded: u128,
        address: u64,
        size: u32,
    ) -> Option<&Cell> {
        // Small numbers stay close, so that the seeds which give them still make pointers meet.
        let plain = match seeded {
            1.. if self.pointers.contains(value) => {
                self.heap + ((seeded & 0x3_ffff) << self.alignment)
            }
            _ if self.steers[value] => seeded % INDICES,
            _ => seeded,
        };
        let bits = self.referee.constraints(value).iter().fold(plain, |bits, it| it.fit(bits));
        if bits & mask(8 * size) == seeded || self.cells.len() == MAX_CELLS {
            return None;
        }
        self.cells.push(Cell { address, bytes: bits.to_le_bytes()[..size as usize].to_vec() });
        self.cells.last()
    }
}
