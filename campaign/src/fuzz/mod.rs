//! Edits the text of a right AFTER, and holds each mutant that still passes against llc and QEMU.
//!
//! The interpreter sees what the reader made of a file, so it cannot tell when the reader is wrong.
//! Here nothing of pipeproof's takes part in judging a pass.

mod answer;
mod base;
mod batch;
mod edit;
mod scalable;
mod text;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;

pub use answer::Answer;
use base::Base;
pub use edit::Edit;
use edit::Editor;
pub use scalable::{Fate, Injections};

use crate::check::Bench;
use crate::error::{At, Error, Result};
use crate::llc::Pair;
use crate::native::{Fault, Judgement, Reproducer};
use crate::preset::Preset;
use crate::random::Random;
use crate::toolchain::{Compiler, emulator};

/// How many functions are drawn for a round before the tools are blamed.
const DRAWS: usize = 100;
/// How many edits are tried for each mutant that is wanted.
const TRIES: usize = 50;
/// A mutant has this long, and twice the time of its base. One that passes is proved much as its
/// base was, and what becomes of the others does not matter.
const GRACE: Duration = Duration::from_millis(20);

/// A search for wrong pairs that pass.
#[derive(Debug)]
pub struct Fuzzer {
    /// The llc that makes the pairs and judges the mutants.
    pub bench: Bench,
    /// What makes its input.
    pub clang: Compiler,
    /// Decides the functions and the edits.
    pub seed: u64,
    /// How many mutants there are to be.
    pub mutants: usize,
    /// How many of them are of one function.
    pub per_function: usize,
}

/// What came of the mutants.
#[derive(Debug, Default)]
pub struct Tally {
    /// How many there are of each kind with each answer.
    pub answers: BTreeMap<(Edit, Answer), usize>,
    /// How many llc and QEMU judged, for each target.
    pub judged: BTreeMap<&'static str, usize>,
    /// The functions that were given up, since QEMU does not run them or llc does not finish them.
    pub skipped: usize,
    /// The failures.
    pub escapes: Vec<Escape>,
}

/// A mutant that passed and should not have, or on which pipeproof panicked.
#[derive(Debug)]
pub struct Escape {
    /// Tells it from the others of its seed.
    pub name: String,
    /// How it was made, unless it is what llc wrote.
    pub edit: Option<Edit>,
    /// What llc or QEMU found, unless pipeproof panicked.
    pub fault: Option<Fault>,
    /// The flags for llc.
    pub flags: Vec<String>,
    /// BEFORE, and the mutant.
    pub pair: Pair,
    /// The first line that the edit changed, as it was and as it is.
    pub change: String,
}

struct Mutant {
    edit: Edit,
    text: String,
    answer: Answer,
}

impl Fuzzer {
    /// Runs on rayon's threads, and tells `progress` of each function's share.
    pub fn run(&self, progress: impl Fn(&Tally) + Sync) -> Result<Tally> {
        self.run_with(&Answer::of, &progress)
    }

    fn run_with(&self, answer: &Oracle, progress: &(dyn Fn(&Tally) + Sync)) -> Result<Tally> {
        self.bench.llc.linker()?;
        Preset::ALL.iter().try_for_each(|preset| emulator(preset.target).map(drop))?;
        let share = self.per_function.max(1);
        let round = |nth: usize| {
            self.round(nth, share.min(self.mutants - nth * share), answer).inspect(progress)
        };
        let rounds = (0..self.mutants.div_ceil(share)).into_par_iter();
        rounds.map(round).try_reduce(Tally::default, |a, b| Ok(a.merged(b)))
    }

    /// Makes `count` mutants of one function. The targets take turns, and so do the functions of
    /// `functions.c` and generated ones.
    fn round(&self, nth: usize, count: usize, answer: &Oracle) -> Result<Tally> {
        let mut random = Random(Random(self.seed).below(usize::MAX) as u64 ^ nth as u64);
        let mut triples = Preset::ALL.map(|it| it.target.triple).to_vec();
        triples.sort_unstable();
        triples.dedup();
        let triple = triples[nth % triples.len()];
        let presets: Vec<_> =
            Preset::ALL.into_iter().filter(|it| it.target.triple == triple).collect();
        let mut skipped = 0;
        for _ in 0..DRAWS {
            let preset = random.pick(&presets);
            let Some(base) = self.base(preset, nth.is_multiple_of(2), &mut random)? else {
                continue;
            };
            let mutants = mutants(&base, count, Random(random.below(usize::MAX) as u64), answer);
            match self.tally(&format!("{}-{nth}-{preset}", self.seed), &base, &mutants)? {
                Some(tally) => return Ok(Tally { skipped, ..tally }),
                None => skipped += 1,
            }
        }
        let cause = format!("none of {DRAWS} functions for {triple} passes, is read back and runs");
        Err(Error::content(&self.bench.llc.tool.path, cause))
    }

    /// Has the mutants that passed judged, unless the base itself cannot be.
    fn tally(&self, name: &str, base: &Base, mutants: &[Mutant]) -> Result<Option<Tally>> {
        let reproducer =
            Reproducer { llc: &self.bench.llc, clang: &self.clang, setup: &base.setup };
        let passed = mutants.iter().filter(|it| it.answer.passes()).map(|it| it.text.as_str());
        let afters: Vec<_> = [&*base.pair.after].into_iter().chain(passed).collect();
        let mut judgements = reproducer.judge_mutants(base, &afters)?.into_iter();
        let escape = |name, edit, fault, after: &str| Escape {
            name,
            edit,
            fault,
            flags: base.setup.llc_flags(),
            pair: Pair { before: base.pair.before.clone(), after: after.into() },
            change: change(&base.pair.after, after),
        };
        let mut tally = Tally::default();
        let is_base_wrong = match judgements.next() {
            Some(Judgement::Same) => false,
            Some(Judgement::Failed(fault)) => {
                tally.escapes.push(escape(name.into(), None, Some(fault), &base.pair.after));
                true
            }
            _ => return Ok(None),
        };
        tally.judged.insert(base.setup.preset.target.triple, afters.len() - 1);
        for (nth, Mutant { edit, text, answer }) in mutants.iter().enumerate() {
            *tally.answers.entry((*edit, *answer)).or_default() += 1;
            let fault = match answer.passes().then(|| judgements.next()).flatten() {
                // The mutants of a wrong base would only say the same again.
                Some(Judgement::Failed(fault)) if !is_base_wrong => Some(fault),
                _ if *answer == Answer::Panicked => None,
                _ => continue,
            };
            tally.escapes.push(escape(format!("{name}-{nth}"), Some(*edit), fault, text));
        }
        Ok(Some(tally))
    }
}

/// Gives the answer for BEFORE and AFTER, within a time.
type Oracle = dyn Fn(&str, &str, Duration) -> Answer + Sync;

/// Distinct mutants: `count` of them, unless the function is too small to have so many.
fn mutants(base: &Base, count: usize, random: Random, answer: &Oracle) -> Vec<Mutant> {
    let Pair { before, after } = &base.pair;
    let (mut editor, mut seen) = (Editor::new(after, random), HashSet::from([after.to_string()]));
    let edited = (0..count.saturating_mul(TRIES)).filter_map(|_| editor.mutant());
    let mutant = |(edit, text): (Edit, String)| Mutant {
        answer: answer(before, &text, GRACE + 2 * base.time),
        edit,
        text,
    };
    edited.filter(|(_, text)| seen.insert(text.clone())).take(count).map(mutant).collect()
}

fn change(old: &str, new: &str) -> String {
    let first = (1..).zip(old.lines().zip(new.lines())).find(|(_, (old, new))| old != new);
    first.map_or(String::new(), |(line, (old, new))| format!("line {line}\n-{old}\n+{new}\n"))
}

impl Tally {
    fn merged(mut self, other: Self) -> Self {
        other
            .answers
            .into_iter()
            .for_each(|(it, more)| *self.answers.entry(it).or_default() += more);
        other.judged.into_iter().for_each(|(it, more)| *self.judged.entry(it).or_default() += more);
        self.skipped += other.skipped;
        self.escapes.extend(other.escapes);
        self
    }
}

impl Escape {
    /// What went wrong, in a line.
    pub fn headline(&self) -> String {
        let edit = self.edit.map_or("unedited".into(), |it| format!("{it:?}"));
        let fault = self
            .fault
            .as_ref()
            .map_or("a run shows nothing, or pipeproof panics".into(), Fault::to_string);
        format!("{} ({edit}): {fault}", self.name)
    }

    /// Writes `NAME.before.mir`, `NAME.after.mir`, and `NAME.txt` with the fault, the edit and llc's
    /// flags.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).at(folder)?;
        let note = format!("{}\n{}llc {}\n", self.headline(), self.change, self.flags.join(" "));
        let files =
            [("before.mir", &*self.pair.before), ("after.mir", &self.pair.after), ("txt", &note)];
        files.into_iter().try_for_each(|(extension, text)| {
            let path = folder.join(format!("{}.{extension}", self.name));
            fs::write(&path, text).at(&path)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::native::Symptom;

    pub(super) fn fuzzer(mutants: usize, per_function: usize) -> Fuzzer {
        let llc = Compiler::llc(Path::new("llc-22")).unwrap();
        let clang = Compiler::clang(None, &llc).unwrap();
        let bench = Bench { llc, timeout: Duration::from_secs(30), certify: false };
        Fuzzer { bench, clang, seed: 0, mutants, per_function }
    }

    #[test]
    #[ignore = "needs LLVM 22, lld and QEMU"]
    fn no_mutant_that_passes_is_wrong() {
        let tally = fuzzer(600, 60).run(|_| ()).unwrap();
        let escapes: Vec<_> =
            tally.escapes.iter().map(|it| it.headline() + "\n" + &it.change).collect();
        assert!(escapes.is_empty(), "{}", escapes.concat());
        assert_eq!(tally.answers.values().sum::<usize>(), 600);
        assert_eq!(tally.judged.values().filter(|&&judged| judged > 0).count(), 5);
        for edit in Edit::ALL {
            assert!(tally.answers.keys().any(|it| it.0 == edit), "no mutant is a {edit:?}");
        }
    }

    #[test]
    #[ignore = "needs LLVM 22, lld and QEMU"]
    fn a_validator_that_passes_everything_is_caught_in_both_ways_and_alike_each_time() {
        let run = || fuzzer(40, 20).run_with(&|_, _, _| Answer::Proved, &|_| ()).unwrap().escapes;
        let escapes = run();
        for symptom in [Symptom::Differs, Symptom::DoesNotAssemble] {
            assert!(escapes.iter().flat_map(|it| &it.fault).any(|it| it.symptom == symptom));
        }
        assert!(escapes.len() < 40, "some edits are harmless");
        let texts =
            |escapes: Vec<Escape>| Vec::from_iter(escapes.into_iter().map(|it| it.pair.after));
        assert!(texts(escapes) == texts(run()));
    }
}
