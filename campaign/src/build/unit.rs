//! Gets the pair for a source file, by running its job again.

use std::fs;
use std::path::{Path, PathBuf};

use pipeproof_verdict::Verdict;

use super::dump::{self, Dump};
use super::job::Job;
use super::{Compilation, Location};
use crate::error::{At, Error, Result};
use crate::evidence::{Evidence, with_suffix};
use crate::llc::{Input, Pair, Recipe, text};

const KEPT: [&str; 3] = ["before.mir", "after.mir", "ll"];

/// The functions of one source file that the pipeliner changed.
#[derive(Debug)]
pub struct Unit<'c> {
    /// The file, as the command names it.
    pub source: PathBuf,
    /// Those functions, and no others.
    pub pair: Pair,
    compilation: &'c Compilation,
    /// Which of its jobs generates the code.
    position: usize,
    pub(super) dumps: Vec<Dump>,
}

/// What the runs that stop at the pipeliner start from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// The source, as the job does.
    Source,
    /// The optimised IR, which is made once for both. This is faster, but clang does not give the
    /// code generator quite the same options.
    Bitcode,
}

impl Compilation {
    /// A unit for each source file in which the pipeliner changes something. None of the build's
    /// files is written.
    pub fn units(&self) -> Result<Vec<Unit<'_>>> {
        self.units_from(Start::Source)
    }

    pub(super) fn units_from(&self, start: Start) -> Result<Vec<Unit<'_>>> {
        self.generators().filter_map(|position| self.unit(position, start).transpose()).collect()
    }

    pub(super) fn generators(&self) -> impl Iterator<Item = usize> {
        (0..self.jobs.len()).filter(|&position| self.jobs[position].generates_code())
    }

    fn unit(&self, position: usize, start: Start) -> Result<Option<Unit<'_>>> {
        let mut job = self.standing_alone(position)?;
        if start == Start::Bitcode {
            let (bitcode, _) =
                self.make(job.clone().emitting(&["-emit-llvm-bc", "-emit-llvm-uselists"]))?;
            job = job.given(&["-disable-llvm-passes"]).reading(&bitcode, Some("ir"));
        }
        let stopping = |stop| job.clone().keeping_names().given(&["-mllvm", stop]);
        let (after, dumps) = self.make(stopping("-stop-after=pipeliner").given(&dump::FLAGS))?;
        if dumps.is_empty() {
            return Ok(None);
        }
        let (before, _) = self.make(stopping("-stop-before=pipeliner"))?;
        let changed: Vec<_> = dumps.iter().map(|dump| dump.function.clone()).collect();
        let pair =
            Pair { before: read(&before)?.into(), after: read(&after)?.into() }.only(&changed);
        let source = self.source(position).to_owned();
        if let Some(lost) = changed.iter().find(|it| text::body(&pair.before, it).is_none()) {
            return Err(Error::content(&source, format!("clang's MIR lacks the function {lost}")));
        }
        Ok(Some(Unit { source, pair, compilation: self, position, dumps }))
    }

    /// The job that makes the input of another, as with `-save-temps`.
    fn supplier(&self, position: usize) -> Option<usize> {
        let input = self.jobs[position].input();
        self.jobs[..position]
            .iter()
            .rposition(|job| job.is_compiler() && job.output() == Some(input))
    }

    pub(super) fn source(&self, position: usize) -> &Path {
        self.supplier(position).map_or(self.jobs[position].input(), |it| self.source(it))
    }

    /// A job, with its input made afresh if it is another job's and was not saved.
    pub(super) fn standing_alone(&self, position: usize) -> Result<Job> {
        let job = self.jobs[position].clone();
        let is_saved = self.is_launched && !job.input().starts_with(self.workshop.scratch());
        let Some(supplier) = self.supplier(position).filter(|_| !is_saved) else { return Ok(job) };
        let (input, _) = self.make(self.standing_alone(supplier)?)?;
        Ok(job.reading(&input, None))
    }

    pub(super) fn make(&self, job: Job) -> Result<(PathBuf, Vec<Dump>)> {
        let output = self.workshop.fresh();
        let ran = self.workshop.run_well(&job.writing(&output).0)?;
        Ok((output, ran.dumps))
    }

    /// Where a job's finding is kept: beside its output, or under `root` by a name of its own.
    fn stem(&self, position: usize, root: Option<&Path>) -> PathBuf {
        let source = Some(self.source(position)).filter(|it| it.as_os_str() != "-");
        let name = source.and_then(Path::file_name).unwrap_or("stdin".as_ref());
        let output = self.made_from(position).pop().unwrap_or(name.into());
        let Some(root) = root else { return with_suffix(&output, "pipeproof").join(name) };
        let folder = std::path::absolute(&self.workshop.folder).unwrap_or_default();
        let parts = [&folder, self.source(position), &output];
        let checksum = crc32fast::hash(&parts.map(|it| it.as_os_str().as_encoded_bytes()).concat());
        root.join(format!("{}-{checksum:08x}", name.display())).join(name)
    }

    /// Removes what an earlier run of this command kept.
    pub fn forget_findings(&self, root: Option<&Path>) {
        for stem in self.generators().map(|position| self.stem(position, root)) {
            // Most often there is nothing to remove.
            KEPT.iter().for_each(|suffix| drop(fs::remove_file(with_suffix(&stem, suffix))));
            drop(stem.parent().map(fs::remove_dir));
        }
    }
}

impl Unit<'_> {
    /// The names of the functions.
    pub fn functions(&self) -> Vec<String> {
        self.dumps.iter().map(|dump| dump.function.clone()).collect()
    }

    /// What its pair is called when it is kept, less `.before.mir` and `.after.mir`: in a folder
    /// beside the command's output, or in one under `root`.
    pub fn stem(&self, root: Option<&Path>) -> PathBuf {
        self.compilation.stem(self.position, root)
    }

    /// The llc that is beside its clang, if there is one.
    pub fn llc(&self) -> Option<PathBuf> {
        self.compilation.jobs[self.position].llc_beside()
    }

    /// Writes the pair, and the IR of the `faulty` functions as a test that `reduce` can take.
    pub fn keep(&self, faulty: &[String], stem: &Path) -> Result<()> {
        let job = self.compilation.standing_alone(self.position)?;
        let recipe = Recipe::new(job.llc_flags());
        let (ir, _) = self.compilation.make(job.emitting(&["-emit-llvm"]))?;
        Evidence::of(faulty, Some(self.pair.clone()), &Input::ir(read(&ir)?), &recipe).write(stem)
    }

    /// The place in the source that a verdict is about, if there is debug information.
    pub fn location(&self, function: &str, verdict: &Verdict) -> Option<Location> {
        let line = match verdict {
            Verdict::Refuted(refutation) => refutation.fault.as_ref().and_then(|it| it.line),
            Verdict::Unknown(unknown) => unknown.line,
            _ => None,
        };
        Location::find(&self.pair.after, function, line)
    }
}

fn read(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path).at(path)?).into())
}
