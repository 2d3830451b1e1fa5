//! Shrinks the kernel behind a group of findings.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::anonymous::without_origin;
use super::report::{Origin, Reduced, Shown};
use crate::campaign::varied;
use crate::check::{Bench, CSource, Outcome, Trial};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::kernel::{Generation, Kernel};
use crate::llc::fewest;
use crate::native::Reproducer;
use crate::preset::{Setup, value};
use crate::signature::slug;
use crate::toolchain::{Compiler, emulator};

/// How many candidates share a module. More would be cheaper each, but most would be wasted.
const CANDIDATES_AT_ONCE: usize = 12;
/// How many hits of a group are tried, in search of one that shows by itself.
const ATTEMPTS: usize = 6;

/// The hits that share a signature.
#[derive(Debug)]
pub struct Finding {
    /// What they share.
    pub signature: String,
    /// Whether it takes an audit to see the fault.
    audits: bool,
    hits: BTreeMap<(u64, Generation, &'static str), Setup>,
}

/// Shrinks the findings in a campaign's folder.
#[derive(Debug)]
pub struct Reducer {
    /// The llc that the campaign tested.
    pub bench: Bench,
    /// What makes its input.
    pub clang: Compiler,
    /// The campaign's folder.
    pub folder: Folder,
    /// How long to shrink each finding for, at most.
    pub budget: Duration,
}

/// A kernel that shows a fault.
struct Case {
    kernel: Kernel,
    setup: Setup,
    trial: Trial,
}

impl Reducer {
    /// The folder's findings for this version of llc, by signature; or only those on one seed.
    pub fn findings(&self, only_seed: Option<u64>) -> Result<Vec<Finding>> {
        let (version, mut has_results) = (self.bench.llc.version(), false);
        let mut groups = BTreeMap::new();
        for batch in self.folder.batches()? {
            let batch = batch?;
            let settings = &batch.settings;
            if settings.llc != version {
                continue;
            }
            has_results = true;
            let preset =
                settings.preset.parse().map_err(|it| Error::content(&self.folder.0, it))?;
            for record in batch.records.iter().filter(|it| only_seed.is_none_or(|x| x == it.seed)) {
                if let Some(signature) = record.group() {
                    let setup = varied(settings.generator, preset, &settings.flags, record.seed);
                    // The signature will name a folder, whoever wrote the file.
                    let finding = groups.entry(slug(&signature)).or_insert_with_key(|it| Finding {
                        signature: it.clone(),
                        audits: record.checked.outcome == Outcome::Differs,
                        hits: BTreeMap::new(),
                    });
                    finding.hits.insert((record.seed, settings.generator, preset.name()), setup);
                }
            }
        }
        if !has_results {
            let cause = format!("it holds no results of this pipeproof for llc {version}");
            return Err(Error::content(&self.folder.0, cause));
        }
        Ok(groups.into_values().collect())
    }

    /// Shrinks one hit, and gathers what a bug report needs. There is nothing to report if no hit
    /// that was tried fails in a module by itself.
    pub fn reduce(&self, finding: &Finding) -> Result<Option<Reduced>> {
        let Some((seed, mut case)) = self.first_case(finding)? else { return Ok(None) };
        if case.trial.is_visible() {
            // Better to hear of a missing tool before the work than after it.
            self.bench.llc.linker().and(emulator(case.setup.preset.target))?;
        }
        let start = Instant::now();
        let has_time = || start.elapsed() < self.budget;
        while has_time() {
            match self.smaller(&case, &has_time)? {
                Some(smaller) => case = smaller,
                None => break,
            }
        }
        if !self.budget.is_zero() {
            case = self.with_fewer_flags(case)?;
        }
        self.report(finding, seed, &case).map(Some)
    }

    /// The smallest hit that recurs, by preference one that a native run can show.
    fn first_case(&self, finding: &Finding) -> Result<Option<(u64, Case)>> {
        let hits = finding.hits.iter().map(|(&(seed, generation, _), setup)| {
            (seed, Kernel::generate(generation, seed), setup)
        });
        let mut hits: Vec<_> = hits.collect();
        hits.sort_by_cached_key(|(_, kernel, _)| kernel.size());
        let mut fallback = None;
        for (seed, kernel, setup) in hits.into_iter().take(ATTEMPTS) {
            let case = self.try_alone(kernel, setup.clone(), finding.audits)?;
            if !case.has(&finding.signature) {
                continue;
            }
            if case.trial.is_visible() || case.trial.counterexample.is_none() {
                return Ok(Some((seed, case)));
            }
            fallback.get_or_insert((seed, case));
        }
        Ok(fallback)
    }

    fn smaller(&self, case: &Case, has_time: &impl Fn() -> bool) -> Result<Option<Case>> {
        for kernels in case.kernel.shrink().chunks(CANDIDATES_AT_ONCE).take_while(|_| has_time()) {
            let trials =
                self.bench.try_kernels(&self.clang, &case.setup, kernels, case.audits())?;
            for (kernel, _) in kernels.iter().zip(trials).filter(|(_, it)| case.is_kept_by(it)) {
                // What llc does may depend on where its heap is, and so on the other functions.
                let alone = self.try_alone(kernel.clone(), case.setup.clone(), case.audits())?;
                if case.is_kept_by(&alone.trial) {
                    return Ok(Some(alone));
                }
            }
        }
        Ok(None)
    }

    /// Drops each flag that the fault can do without.
    fn with_fewer_flags(&self, mut case: Case) -> Result<Case> {
        fewest(&case.setup.llc_flags(), |flags| {
            let setup = Setup { flags: flags.into(), is_exact: true, ..case.setup.clone() };
            // With no CPU, llc marks an object for a Hexagon that QEMU cannot run.
            if setup.preset.target.has("hexagon") && value(flags, "mcpu").is_none() {
                return Ok(false);
            }
            let plainer = match self.try_alone(case.kernel.clone(), setup, case.audits()) {
                Err(Error::Failed { .. }) => return Ok(false),
                plainer => plainer?,
            };
            Ok(case.is_kept_by(&plainer.trial).then(|| case = plainer).is_some())
        })?;
        Ok(case)
    }

    fn report(&self, finding: &Finding, seed: u64, case: &Case) -> Result<Reduced> {
        let Case { kernel, setup, trial } = case;
        let reproducer = Reproducer { llc: &self.bench.llc, clang: &self.clang, setup };
        let source = kernel.source("f");
        let input = without_origin(&CSource::Text(&source).compile(&self.clang, setup, &[])?);
        let c = Some((source, reproducer.clang("loop.c -o loop.ll")));
        let shown = Shown { bench: &self.bench, recipe: setup.recipe(&input), input, trial, c };
        let run = reproducer.run(kernel, trial)?.ok_or("a run does not show this fault".into());
        let findings =
            self.folder.0.join("findings").join(format!("llc-{}", self.bench.llc.version()));
        let mut reduced = shown.report(findings.join(&finding.signature), run);
        reduced.origin =
            Some(Origin { hits: finding.hits.len(), preset: setup.preset.name(), seed });
        Ok(reduced)
    }

    fn try_alone(&self, kernel: Kernel, setup: Setup, audits: bool) -> Result<Case> {
        let mut trials =
            self.bench.try_kernels(&self.clang, &setup, std::slice::from_ref(&kernel), audits)?;
        Ok(Case { kernel, setup, trial: trials.remove(0) })
    }
}

impl Case {
    /// Earlier releases began a signature with the shape of a function's first loop, whichever loop
    /// was at fault.
    fn has(&self, signature: &str) -> bool {
        let Some(own) = self.trial.checked.group() else { return false };
        let symptom = |it: &'_ str| it.split_once('-').map(|(_, rest)| rest.to_owned());
        own == signature
            || self.trial.compiled.loops().len() > 1 && symptom(&own) == symptom(signature)
    }

    fn audits(&self) -> bool {
        self.trial.audit.is_some()
    }

    fn is_kept_by(&self, other: &Trial) -> bool {
        other.checked.group() == self.trial.checked.group()
            && (other.is_visible() || !self.trial.is_visible())
    }
}
