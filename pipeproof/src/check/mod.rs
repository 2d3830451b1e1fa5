//! Checks files and folders, as `pipeproof check` does.
//!
//! The work is spread over the current rayon thread pool.

mod checked;
mod export;
mod pairs;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use pipeproof_verdict::raw::{self, Decision};
use rayon::prelude::*;

pub use checked::{Checked, Report};
pub use pairs::Pair;

use crate::report::Illustrator;
use crate::source::Sources;
use crate::{Assembler, Diagnostic, Options, Parsed, Side, Source, Verdict};

const SWAPPED: &str = "BEFORE has more blocks than AFTER, and pipelining adds them: are the files in the wrong order?";

/// How to check. A file that cannot be read gives a verdict of `error`, so the methods fail only
/// when obligations or certificates cannot be written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Checker {
    /// How to validate each function.
    pub options: Options,
    /// Check only the functions with these names, unless there are none.
    pub functions: Vec<String>,
    /// Patterns for [`Module::assume_pure`](crate::Module::assume_pure).
    pub assume_pure: Vec<String>,
    /// How to assemble files of assembly.
    pub assembler: Assembler,
    /// Write under this folder the obligations of each proof, and the one that a refuted pair fails.
    pub obligations: Option<PathBuf>,
    /// Write under this folder the certificate of each proof.
    pub certificates: Option<PathBuf>,
    /// Draw each loop, for a [`Report`].
    pub illustrate: bool,
}

/// How far [`Checker::check_all`] has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The results that have been found.
    pub done: usize,
    /// How many there will be. A pair that has not been read yet counts as one.
    pub total: usize,
}

struct Meter<'a> {
    progress: Mutex<Progress>,
    observe: &'a (dyn Fn(Progress) + Sync),
}

impl<'a> Meter<'a> {
    fn new(pairs: usize, observe: &'a (dyn Fn(Progress) + Sync)) -> Self {
        Self { progress: Mutex::new(Progress { done: 0, total: pairs }), observe }
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut progress);
        (self.observe)(*progress);
    }

    fn count(&self, checked: Checked) -> Checked {
        self.update(|it| it.done += 1);
        checked
    }
}

impl Checker {
    /// A result for each function of `before`, in its order.
    pub fn check_sources(
        &self,
        before: &Source,
        after: &Source,
    ) -> Result<Vec<Checked>, Diagnostic> {
        self.sources(&Sources { before, after }, Path::new(""), &Meter::new(1, &|_| ()))
    }

    /// The same, for two files on disk.
    pub fn check_files(&self, pair: &Pair) -> Result<Vec<Checked>, Diagnostic> {
        self.files(pair, &Meter::new(1, &|_| ()))
    }

    /// Checks many pairs at once. Each result goes to `deliver` as soon as all that precede it in
    /// the input have, and an error from that ends the run.
    pub fn check_all<E: From<Diagnostic> + Send>(
        &self,
        pairs: &[Pair],
        progress: impl Fn(Progress) + Sync,
        deliver: impl FnMut(Checked) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let meter = Meter::new(pairs.len(), &progress);
        let queue = Mutex::new((0, BTreeMap::new(), deliver));
        // Taking the pairs in order keeps few results waiting.
        pairs.iter().enumerate().par_bridge().try_for_each(|(position, pair)| {
            let results = self.files(pair, &meter)?;
            let (next, early, deliver) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            early.insert(position, results);
            while let Some(results) = early.remove(next) {
                // After an error this is never next again, so nothing more is delivered.
                results.into_iter().try_for_each(&mut *deliver)?;
                *next += 1;
            }
            Ok(())
        })
    }

    fn files(&self, pair: &Pair, meter: &Meter) -> Result<Vec<Checked>, Diagnostic> {
        let (side, cause) = match (Source::try_read(&pair.before), Source::try_read(&pair.after)) {
            (Ok(before), Ok(after)) => {
                return self.sources(
                    &Sources { before: &before, after: &after },
                    &pair.stem,
                    meter,
                );
            }
            (Err(cause), _) => (Side::Before, cause),
            (_, Err(cause)) => (Side::After, cause),
        };
        Ok(vec![meter.count(Checked::unusable([&pair.before, &pair.after], side, &cause))])
    }

    fn sources(
        &self,
        sources: &Sources,
        stem: &Path,
        meter: &Meter,
    ) -> Result<Vec<Checked>, Diagnostic> {
        if sources.before.text == sources.after.text && raw::is_dump(&sources.before.text) {
            return self.dump(sources, meter);
        }
        let [before, after] = match self.parse(sources) {
            Ok(parsed) => parsed,
            Err(unread) => return Ok(vec![meter.count(*unread)]),
        };
        let is_wanted = |name: &&String| self.functions.is_empty() || self.functions.contains(name);
        let names: Vec<_> = before.function_names().iter().filter(is_wanted).collect();
        meter.update(|it| it.total = it.total + names.len() - 1);
        let mut options = self.options.clone();
        options.keep_obligations |= self.obligations.is_some();
        options.keep_certificate |= self.certificates.is_some();
        let illustrator = self.illustrate.then(|| Illustrator::new(sources));
        let check = |(position, name): (usize, &&String)| {
            let decision = raw::decide(&before.module, &after.module, name, &options)?;
            let advice = raw::advise([&before.module, &after.module], name, &options, &decision);
            let hint = advice.as_deref().or(looks_swapped(&decision).then_some(SWAPPED));
            let Decision { verdict, functions, .. } = decision;
            let mut checked =
                meter.count(Checked::new(sources, Some(name), verdict, hint, self.illustrate));
            if let (Some(illustrator), Some(row), Some(functions)) =
                (&illustrator, &mut checked.row, &functions)
            {
                illustrator.draw(row, functions, &checked.verdict);
            }
            let file = export::path(stem, position, name);
            Some(self.export(&file, name, &mut checked.verdict).map(|()| checked))
        };
        names.par_iter().with_max_len(1).enumerate().filter_map(check).collect()
    }

    /// Checks each run of a pipeliner in a log of MLIR's passes, which is both of `log`.
    fn dump(&self, log: &Sources, meter: &Meter) -> Result<Vec<Checked>, Diagnostic> {
        let mut pairs: Vec<_> = raw::pairs_in_dump(&log.before.text)
            .into_iter()
            .map(|it| it.map_err(Into::into))
            .collect();
        if pairs.is_empty() {
            pairs.push(Err(raw::error(0, "no pipeliner ran in this log")));
        }
        meter.update(|it| it.total += pairs.len() - 1);
        let mut results = Vec::new();
        for (position, pair) in pairs.into_iter().enumerate() {
            results.extend(match pair {
                Ok(texts) => {
                    let [before, after] = &texts.map(|text| Source::new(log.before.path(), text));
                    self.sources(
                        &Sources { before, after },
                        Path::new(&format!("pass{position}")),
                        meter,
                    )?
                }
                Err(error) => {
                    let verdict = Verdict::Error { side: Side::Before, error };
                    vec![meter.count(Checked::new(log, None, verdict, None, self.illustrate))]
                }
            });
        }
        Ok(results)
    }

    fn parse<'s>(&self, sources: &Sources<'s>) -> Result<[Parsed<'s>; 2], Box<Checked>> {
        let parse = |side| {
            Parsed::try_new(sources.of(side), &self.assume_pure, &self.assembler).map_err(|error| {
                let verdict = Verdict::Error { side, error };
                Box::new(Checked::new(sources, None, verdict, None, self.illustrate))
            })
        };
        let (before, after) = (parse(Side::Before)?, parse(Side::After)?);
        let Some(cause) = after.mismatch(&before) else { return Ok([before, after]) };
        let paths = [sources.before.path(), sources.after.path()];
        Err(Box::new(Checked::unusable(paths, Side::After, &cause)))
    }

    /// Writes what was asked for as files. It is large, so it is kept only if the options ask too.
    fn export(&self, file: &Path, name: &str, verdict: &mut Verdict) -> Result<(), Diagnostic> {
        if let Some(folder) = &self.obligations {
            export::obligations(&folder.join(file), name, verdict)?;
        }
        if let Some(folder) = &self.certificates {
            export::certificate(&folder.join(file), verdict)?;
        }
        if let Verdict::Proved(proof) = verdict {
            proof.obligations.retain(|_| self.options.keep_obligations);
            proof.certificate.take_if(|_| !self.options.keep_certificate);
        }
        Ok(())
    }
}

fn looks_swapped(Decision { verdict, functions, .. }: &Decision) -> bool {
    !verdict.passes()
        && functions
            .as_ref()
            .is_some_and(|[before, after]| before.block_count() > after.block_count() + 1)
}
