//! Checks llc on the kernels of a range of seeds.

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;

use crate::check::{Bench, CSource, Checked, Trial};
use crate::error::{Error, Result};
use crate::folder::{Folder, Record, Settings};
use crate::kernel::{Generation, Kernel};
use crate::native::Reproducer;
use crate::preset::{Preset, Setup, key};
use crate::random::Random;
use crate::summary::Summary;
use crate::toolchain::{Compiler, emulator};

/// The seeds from one multiple of this to the next share a module, and so llc's flags.
pub(crate) const BATCH: u64 = 64;

/// A search for miscompiles.
#[derive(Debug)]
pub struct Campaign {
    /// The llc under test.
    pub bench: Bench,
    /// What makes its input.
    pub clang: Compiler,
    /// Each seed is tried with each of these.
    pub presets: Vec<Preset>,
    /// Further flags for llc.
    pub flags: Vec<String>,
    /// What the seeds stand for.
    pub generation: Generation,
    /// Which kernels.
    pub seeds: Range<u64>,
    /// Run each witness of a wrong result or wrong memory under QEMU.
    pub confirms: bool,
    /// Run each proved function under QEMU, against the same with no pipelining.
    pub audits: bool,
    /// Where the results go.
    pub folder: Folder,
}

impl Campaign {
    /// Checks the seeds that the folder has no result for, on rayon's threads, and sums up all.
    /// `resumed` is told how many were there at the start, and `progress` of each new batch.
    pub fn run(
        &self,
        resumed: impl FnOnce(u64),
        progress: impl Fn(&[Checked]) + Sync,
    ) -> Result<Summary> {
        let llc_checksum = self.bench.llc.fingerprint()?;
        let mut shares = Vec::new();
        for &preset in &self.presets {
            if self.confirms || self.audits {
                self.bench.llc.linker().and(emulator(preset.target))?;
            }
            let settings = self.settings(preset, llc_checksum);
            self.folder.prepare(&settings)?;
            let done =
                BTreeSet::from_iter(self.folder.records(&settings, &self.seeds)?.into_keys());
            shares.push((preset, settings, done));
        }
        resumed(shares.iter().map(|(.., done)| done.len() as u64).sum());
        // Presets take turns, so that a campaign that is cut short has tried them all.
        let work = batches(&self.seeds).flat_map(|batch| {
            shares.iter().flat_map(move |(preset, settings, done)| {
                gaps(batch.clone(), done).into_iter().map(move |seeds| (*preset, settings, seeds))
            })
        });
        work.par_bridge().try_for_each(|(preset, settings, seeds)| {
            let records = self.check(preset, seeds.clone())?;
            let checked: Vec<_> = records.iter().map(|record| record.checked.clone()).collect();
            self.folder.save(settings, &seeds, records).map(|()| progress(&checked))
        })?;
        let mut summary = Summary::default();
        for (preset, settings, _) in &shares {
            let records = self.folder.records(settings, &self.seeds)?;
            records.values().for_each(|record| summary.add(*preset, record));
        }
        summary.groups.sort_by_key(|group| (group.verdict, usize::MAX - group.count));
        Ok(summary)
    }

    fn settings(&self, preset: Preset, llc_checksum: u32) -> Settings {
        Settings {
            pipeproof: env!("CARGO_PKG_VERSION").into(),
            generator: self.generation,
            preset: preset.to_string(),
            flags: self.flags.clone(),
            llc: self.bench.llc.version().into(),
            llc_checksum,
            clang: self.clang.version().into(),
            confirms: self.confirms,
            audits: self.audits,
        }
    }

    fn check(&self, preset: Preset, seeds: Range<u64>) -> Result<Vec<Record>> {
        let setup = varied(self.generation, preset, &self.flags, seeds.start);
        let kernels: Vec<_> =
            seeds.clone().map(|seed| Kernel::generate(self.generation, seed)).collect();
        let trials = self.bench.try_kernels(&self.clang, &setup, &kernels, self.audits)?;
        let reproducer = Reproducer { llc: &self.bench.llc, clang: &self.clang, setup: &setup };
        let record = |((seed, kernel), trial): ((u64, &Kernel), Trial)| {
            let confirms = self.confirms && trial.counterexample.is_some();
            let run = if confirms { reproducer.run(kernel, &trial)? } else { None };
            let reproduced = run.map(|it| it.reproduced);
            let obstacle = trial.checked.obstacle.clone();
            Ok(Record { seed, checked: trial.checked, reproduced, audit: trial.audit, obstacle })
        };
        seeds.zip(&kernels).zip(trials).map(record).collect()
    }
}

impl Bench {
    /// Tries some kernels as one module, and if it `audits`, runs those that pass.
    pub(crate) fn try_kernels(
        &self,
        clang: &Compiler,
        setup: &Setup,
        kernels: &[Kernel],
        audits: bool,
    ) -> Result<Vec<Trial>> {
        let name = |position| if kernels.len() == 1 { "f".into() } else { format!("f{position}") };
        let source: String = (0..).zip(kernels).map(|(nth, it)| it.source(&name(nth))).collect();
        let input = CSource::Text(&source).compile(clang, setup, &[])?;
        let mut trials = self.try_all(&setup.recipe(&input), &input)?;
        let take = |position| match trials.iter().position(|trial| trial.name == name(position)) {
            Some(at) => Ok(trials.swap_remove(at)),
            None => Err(Error::content(&self.llc.tool.path, "its output lacks a function")),
        };
        let mut trials = (0..kernels.len()).map(take).collect::<Result<Vec<_>>>()?;
        if audits {
            Reproducer { llc: &self.llc, clang, setup }.audit(&input, kernels, &mut trials)?;
        }
        Ok(trials)
    }
}

/// The setup for the batch of `seed`: some CPU and perhaps a forced II, unless `flags` set them.
pub(crate) fn varied(generation: Generation, preset: Preset, flags: &[String], seed: u64) -> Setup {
    let mut random = Random(!(seed / BATCH));
    let cpu = format!("-mcpu={}", random.pick(preset.cpus()));
    // Below a loop's least II there is no schedule, so most batches leave it to llc.
    let ii = random.percent(25).then(|| random.pick(&[4, 6, 8, 10, 12, 16]));
    let own = [cpu].into_iter().chain(ii.map(|ii| format!("-pipeliner-force-ii={ii}")));
    let own = own.filter(|flag| flags.iter().all(|given| key(given) != key(flag)));
    let flags = own.chain(flags.iter().cloned()).collect();
    Setup { has_hvx: generation >= Generation::Second, ..Setup::new(preset, flags) }
}

fn batches(seeds: &Range<u64>) -> impl Iterator<Item = Range<u64>> + Send {
    let from = |start: u64| {
        let end = (start - start % BATCH).saturating_add(BATCH).min(seeds.end);
        (start < end).then_some(start..end)
    };
    std::iter::successors(from(seeds.start), move |last| from(last.end))
}

/// The stretches of `seeds` that are not `done`.
fn gaps(seeds: Range<u64>, done: &BTreeSet<u64>) -> Vec<Range<u64>> {
    let missing: Vec<_> = seeds.filter(|seed| !done.contains(seed)).collect();
    missing.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_cut_at_the_same_seeds_whatever_the_range() {
        assert_eq!(Vec::from_iter(batches(&(60..130))), [60..64, 64..128, 128..130]);
        assert_eq!(batches(&(u64::MAX - 70..u64::MAX)).count(), 2);
        assert_eq!(gaps(0..8, &[0, 3, 4].into()), [1..3, 5..8]);
    }

    #[test]
    fn the_cpu_and_the_ii_vary_unless_they_are_given() {
        let setups = |flags: &[String]| -> BTreeSet<_> {
            (0..100)
                .map(|batch| varied(Generation::LATEST, Preset::ALL[0], flags, batch * BATCH).flags)
                .collect()
        };
        assert!(setups(&[]).len() > 12);
        assert_eq!(setups(&["-mcpu=a64fx".into(), "--pipeliner-force-ii=2".into()]).len(), 1);
    }
}
