//! Injects faults into pipelined loops of scalable vectors, and holds each verdict against QEMU.
//!
//! An edit is tried if it leaves each instruction well-formed. It is a fault if the finished code then differs from
//! BEFORE's. A refutation has to show under QEMU at the length that it reports.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use pipeproof_interp::Difference;
use pipeproof_ir::{self as ir, Op};
use pipeproof_verdict::raw::{self, Decision, Grounds};
use pipeproof_verdict::{Format, Function, Module, Options, Verdict};
use rayon::prelude::*;

use super::base::{Base, NAME};
use super::{DRAWS, Edit, Editor, Escape, Fuzzer, change};
use crate::check::Counterexample;
use crate::error::{Error, Result};
use crate::llc::Pair;
use crate::native::{Fault, Judgement, Reproducer, Symptom};
use crate::preset::Preset;
use crate::random::Random;

const PRESETS: [&str; 3] = ["sve-mve", "sve-default", "rvv-default"];

/// The edits that change what is computed, as a wrong expander would.
const EDITS: [Edit; 6] =
    [Edit::Register, Edit::Number, Edit::Opcode, Edit::Operand, Edit::MovedLine, Edit::DeletedLine];

/// Where a mutant has no witness, it is run at these lengths.
const LENGTHS: [u32; 2] = [128, 512];

/// The longest vectors that QEMU has on both targets.
const LONGEST: u32 = 1024;

/// How many edits are tried for each mutant that is wanted. Most are of other kinds, or ill-formed.
const TRIES: usize = 200;

/// The classes of scalable vectors, as a line that defines one spells them.
const CLASSES: [&str; 2] = [":zpr", ":vr"];

/// How a verdict on a mutant and a run of it agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It is refuted, and differs under QEMU at the reported length.
    Caught,
    /// It is refuted for what no run shows: a stray load, or a misleading memory operand.
    Invisible,
    /// It is refuted, and QEMU shows nothing, as when an undefined lane happens to be right.
    Unconfirmed,
    /// It is unknown, and differs.
    Missed,
    /// It is unknown, and QEMU shows nothing.
    Undecided,
    /// It passes, and QEMU shows nothing.
    Harmless,
    /// It passes, and differs.
    Escaped,
}

/// What came of the mutants that llc assembles.
#[derive(Debug, Default)]
pub struct Injections {
    /// How many had each fate.
    pub fates: BTreeMap<Fate, usize>,
    /// Those that are unconfirmed, missed or escaped.
    pub notable: Vec<(Fate, Escape)>,
}

struct Mutant {
    edit: Edit,
    text: String,
    passes: bool,
    counterexample: Option<Counterexample>,
}

impl Fuzzer {
    /// Runs on rayon's threads, and tells `progress` of each function's share.
    pub fn inject_scalable(&self, progress: impl Fn(&Injections) + Sync) -> Result<Injections> {
        let share = self.per_function.max(1);
        let round =
            |nth| self.inject(nth, share.min(self.mutants - nth * share)).inspect(&progress);
        let rounds = (0..self.mutants.div_ceil(share)).into_par_iter();
        rounds.map(round).try_reduce(Injections::default, |mut all, more| {
            more.fates
                .into_iter()
                .for_each(|(fate, count)| *all.fates.entry(fate).or_default() += count);
            all.notable.extend(more.notable);
            Ok(all)
        })
    }

    fn inject(&self, nth: usize, count: usize) -> Result<Injections> {
        let mut random = Random(Random(self.seed).below(usize::MAX) as u64 ^ nth as u64);
        let name = PRESETS[nth % PRESETS.len()];
        let preset =
            Preset::ALL.into_iter().find(|it| it.to_string() == name).expect("it is a preset");
        let vectors = |text: &str| CLASSES.iter().map(|it| text.matches(it).count()).sum::<usize>();
        for _ in 0..10 * DRAWS {
            let Some(base) = self.base(preset, false, &mut random)? else { continue };
            if vectors(&base.pair.after) <= vectors(&base.pair.before)
                || self.judge_at(&base, LENGTHS[0], &[&base.pair.after])? != [Judgement::Same]
            {
                continue;
            }
            let mutants =
                mutants(&base, count, Random(random.below(usize::MAX) as u64), self.bench.timeout);
            return self.fates(&format!("{}-{nth}-{preset}", self.seed), &base, &mutants);
        }
        Err(Error::content(
            &self.bench.llc.tool.path,
            format!("it pipelines no vectors for {name}"),
        ))
    }

    fn judge_at(&self, base: &Base, bits: u32, afters: &[&str]) -> Result<Vec<Judgement>> {
        let setup = &base.setup.at_length(Some(bits));
        Reproducer { llc: &self.bench.llc, clang: &self.clang, setup }.judge_mutants(base, afters)
    }

    fn fates(&self, name: &str, base: &Base, mutants: &[Mutant]) -> Result<Injections> {
        let mut faults: Vec<Option<Fault>> = vec![None; mutants.len()];
        for bits in (LENGTHS[0].ilog2()..=LONGEST.ilog2()).map(|exponent| 1 << exponent) {
            let is_wanted = |&at: &usize| match &mutants[at].counterexample {
                Some(it) => it.witness.inputs.lowering.vector_bits == Some(bits),
                None => LENGTHS.contains(&bits) && faults[at].is_none(),
            };
            let wanted: Vec<_> = (0..mutants.len()).filter(is_wanted).collect();
            let texts: Vec<_> = wanted.iter().map(|&at| &*mutants[at].text).collect();
            let judgements =
                if texts.is_empty() { Vec::new() } else { self.judge_at(base, bits, &texts)? };
            for (at, judgement) in wanted.into_iter().zip(judgements) {
                if let Judgement::Failed(fault) = judgement {
                    faults[at] = Some(fault);
                }
            }
        }
        let mut all = Injections::default();
        for (nth, (mutant, fault)) in mutants.iter().zip(faults).enumerate() {
            let Some(fate) = self.fate(base, mutant, fault.as_ref().map(|it| it.symptom))? else {
                continue;
            };
            *all.fates.entry(fate).or_default() += 1;
            if matches!(fate, Fate::Unconfirmed | Fate::Missed | Fate::Escaped) {
                let escape = Escape {
                    name: format!("{name}-{nth}"),
                    edit: Some(mutant.edit),
                    fault,
                    flags: base.setup.llc_flags(),
                    pair: Pair {
                        before: base.pair.before.clone(),
                        after: mutant.text.as_str().into(),
                    },
                    change: change(&base.pair.after, &mutant.text),
                };
                all.notable.push((fate, escape));
            }
        }
        Ok(all)
    }

    fn fate(&self, base: &Base, mutant: &Mutant, symptom: Option<Symptom>) -> Result<Option<Fate>> {
        Ok(Some(match (&mutant.counterexample, symptom) {
            (_, Some(_)) if mutant.passes => Fate::Escaped,
            (_, Some(Symptom::DoesNotAssemble)) => return Ok(None),
            (None, None) if mutant.passes => Fate::Harmless,
            (None, None) => Fate::Undecided,
            (None, Some(_)) => Fate::Missed,
            (Some(_), Some(_)) => Fate::Caught,
            (Some(found), None) => match found.witness.divergence.difference {
                Difference::Stray { is_store: false, .. } | Difference::Misleading { .. } => {
                    Fate::Invisible
                }
                _ if self.shows(base, mutant, found)? => Fate::Caught,
                _ => Fate::Unconfirmed,
            },
        }))
    }

    /// Whether the witness's own input shows a difference that the usual ones did not.
    fn shows(&self, base: &Base, mutant: &Mutant, found: &Counterexample) -> Result<bool> {
        let Some(kernel) = &base.kernel else { return Ok(false) };
        let setup = &base.setup.at_length(found.witness.inputs.lowering.vector_bits);
        let reproducer = Reproducer { llc: &self.bench.llc, clang: &self.clang, setup };
        reproducer.shows_witness(kernel, found, [&base.pair.before, &mutant.text])
    }
}

/// Distinct mutants that are well-formed, each edited in a block that has vectors.
fn mutants(base: &Base, count: usize, random: Random, timeout: Duration) -> Vec<Mutant> {
    let Pair { before, after } = &base.pair;
    let (mut editor, mut seen) = (Editor::new(after, random), HashSet::from([after.to_string()]));
    let Some(original) = lower(after) else { return Vec::new() };
    let is_among_vectors = |text: &str| {
        let at = after.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
        let start = after[..at].rfind("\n  bb.").map_or(at, |start| start + 1);
        let block = after[start..].split("\n  bb.").next().unwrap_or_default();
        start < at && CLASSES.iter().any(|it| block.contains(it))
    };
    let edited = (0..count.saturating_mul(TRIES)).filter_map(|_| editor.mutant());
    let wanted = edited.filter(|(edit, text)| {
        EDITS.contains(edit) && is_among_vectors(text) && seen.insert(text.clone())
    });
    let wanted = wanted.filter(|(_, text)| is_well_formed(&original, text));
    wanted.filter_map(|(edit, text)| decide(before, edit, text, timeout)).take(count).collect()
}

fn lower(text: &str) -> Option<Function> {
    Module::parse(text, Format::Mir).ok()?.function(NAME)?.ok()
}

/// Whether each instruction of a mutant still has the operands that its opcode takes.
fn is_well_formed(original: &Function, text: &str) -> bool {
    let effects = |it: &ir::Function| {
        let insts = it.blocks.values().flat_map(|block| &block.insts);
        insts.filter(|inst| matches!(inst.op, Op::Effect(_))).count()
    };
    lower(text).is_some_and(|mutant| {
        let [original, mutant] = [original, &mutant].map(raw::ir);
        ir::verify(mutant).is_ok()
            && ir::compare_sources(original, mutant).is_ok()
            && effects(mutant) <= effects(original)
    })
}

fn decide(before: &str, edit: Edit, text: String, timeout: Duration) -> Option<Mutant> {
    let mut options = Options::default();
    options.timeout = timeout;
    let [before, after] = [before, &text].map(|it| Module::parse(it, Format::Mir).ok());
    let Decision { verdict, functions, grounds } = raw::decide(&before?, &after?, NAME, &options)?;
    let counterexample = match (&verdict, functions, grounds) {
        (_, Some([before, after]), Some(Grounds::Witness(witness))) => {
            Some(Counterexample { before, after, witness })
        }
        (Verdict::Refuted(_) | Verdict::Error { .. }, ..) => return None,
        _ => None,
    };
    Some(Mutant { edit, text, passes: verdict.passes(), counterexample })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs LLVM 22, lld and QEMU"]
    fn faults_among_scalable_vectors_are_refuted_and_show_under_qemu() {
        // A harmless mutant that is not proved uses up all of its time.
        let mut fuzzer = super::super::tests::fuzzer(90, 30);
        fuzzer.bench.timeout = Duration::from_secs(4);
        let Injections { fates, notable } = fuzzer.inject_scalable(|_| ()).unwrap();
        let count = |fate| fates.get(&fate).copied().unwrap_or(0);
        let notable: Vec<_> = notable
            .iter()
            .map(|(fate, it)| format!("{fate:?} {}\n{}", it.name, it.change))
            .collect();
        assert!(count(Fate::Caught) >= 30 && count(Fate::Harmless) > 0, "{fates:?}");
        assert_eq!(count(Fate::Escaped), 0, "{}", notable.concat());
        assert!(20 * notable.len() <= count(Fate::Caught), "{}", notable.concat());
    }
}
