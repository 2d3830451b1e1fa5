//! Compiles with another pipeliner in the place of LLVM's.
//!
//! clang can stop at the pipeliner, but only llc can go on from there, and it has to be told again
//! what clang was. MIR does not hold all that a function has, either. So llc finishes a file only if
//! it makes clang's very code and data of the MIR that is not pipelined.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use pipeproof_process::write_whole;

use super::Compilation;
use super::driver::with_last;
use super::job::Job;
use super::launcher::NO_PIPELINER;
use super::output::are_same_code;
use crate::backend::Backend;
use crate::error::{At, Error, Result};
use crate::llc::text;

const ENABLE: &str = "-aarch64-enable-pipeliner";

/// One source file, stopped at the pipeliner.
#[derive(Debug)]
pub struct Stopped<'c> {
    /// The file, as the command names it.
    pub source: &'c Path,
    /// Its machine code.
    pub mir: String,
    /// The llc that is to finish it, if one was given or is beside the compiler.
    pub llc: Option<PathBuf>,
    /// What that has to be told.
    pub llc_flags: Vec<String>,
}

/// A compile that has been run with another pipeliner.
#[derive(Debug)]
pub struct Substituted {
    /// How the compiler ended.
    pub status: ExitStatus,
    /// What goes to standard output.
    pub stdout: Vec<u8>,
    /// What it wrote to standard error.
    pub messages: Vec<u8>,
    /// Each source that is not pipelined for all that the pipeliner did, with the reason.
    pub obstacles: Vec<(PathBuf, String)>,
}

impl Compilation {
    /// The triple of a target other than AArch64 that it generates code for.
    pub fn other_target(&self) -> Option<String> {
        let mut triples = self.generators().filter_map(|it| self.jobs[it].triple());
        triples.find(|it| !it.starts_with("aarch64") && !it.starts_with("arm64"))
    }

    /// Runs the command with no pipelining, and then makes its outputs again from what `pipeline`
    /// gives for each source file. Where that is `None` or an error, the first output stands.
    pub fn substitute(
        &mut self,
        llc: Option<&Path>,
        colours: bool,
        pipeline: impl Fn(&Stopped) -> Result<Option<String>, String>,
    ) -> Result<Substituted> {
        self.prepare(colours)?;
        let is_enabled = self
            .jobs
            .iter()
            .any(|job| job.has_prefix(ENABLE) || job.has_prefix(&format!("-{ENABLE}")));
        let ran = self
            .workshop
            .run(&with_last(&self.words, if is_enabled { &NO_PIPELINER } else { &[] }))?;
        let stdout = fs::read(&ran.stdout).at(&ran.stdout)?;
        let mut done = Substituted {
            status: ran.status,
            stdout,
            messages: ran.messages,
            obstacles: Vec::new(),
        };
        if !ran.status.success() {
            return Ok(done);
        }
        let mut outputs = vec![None; self.jobs.len()];
        for position in self.generators() {
            match self.pipelined(position, llc, &pipeline) {
                Ok(output) => outputs[position] = output,
                Err(obstacle) => done.obstacles.push((self.source(position).into(), obstacle)),
            }
        }
        if outputs.iter().any(Option::is_some) {
            done.stdout = self.run_jobs_with(outputs)?;
        }
        Ok(done)
    }

    /// What a job writes once `pipeline` has been at it, if that has changed anything.
    fn pipelined(
        &self,
        position: usize,
        llc: Option<&Path>,
        pipeline: impl Fn(&Stopped) -> Result<Option<String>, String>,
    ) -> Result<Option<Vec<u8>>, String> {
        let said = |error: Error| error.to_string();
        let job =
            self.standing_alone(position).map_err(said)?.without_listing_flag().keeping_names();
        let llc_flags = job.flags_to_finish();
        if llc_flags[0] == "-O0" {
            return Ok(None);
        }
        let output_of =
            |job: Job| self.make(job).and_then(|(path, _)| fs::read(&path).at(path)).map_err(said);
        let mir =
            output_of(job.clone().given(&["-mllvm", ENABLE, "-mllvm", "-stop-before=pipeliner"]))?;
        let mir = with_call_sites_by_position(&String::from_utf8_lossy(&mir));
        let llc = llc.map(Path::to_owned).or_else(|| job.llc_beside());
        let stopped = Stopped { source: self.source(position), mir, llc, llc_flags };
        let Some(pipelined) = pipeline(&stopped)? else { return Ok(None) };

        let backend = Backend::find(stopped.llc.as_deref(), &stopped.llc_flags).map_err(said)?;
        let finish = |mir: &str| {
            backend.compile(mir, job.has("-emit-obj"), &self.workshop.fresh()).map_err(said)
        };
        if !are_same_code(&finish(&stopped.mir)?, &output_of(job.clone().given(&NO_PIPELINER))?) {
            return Err("llc does not finish it just as the compiler does".into());
        }
        finish(&pipelined).map(Some)
    }

    /// Runs the jobs, but for those whose `outputs` are given, and gives their standard output.
    fn run_jobs_with(&self, outputs: Vec<Option<Vec<u8>>>) -> Result<Vec<u8>> {
        let mut stdout = Vec::new();
        for (job, output) in self.jobs.iter().zip(outputs) {
            match (output, job.output().filter(|it| it.as_os_str() != "-")) {
                (Some(bytes), Some(path)) => {
                    let path = self.workshop.folder.join(path);
                    write_whole(&path, &bytes).at(&path)?;
                }
                (Some(bytes), None) => stdout.extend(bytes),
                (None, _) => {
                    let job = job.clone().without_listing_flag();
                    let words: Vec<OsString> =
                        if job.generates_code() { job.given(&NO_PIPELINER).0 } else { job.0 };
                    let ran = self.workshop.run_well(&words)?;
                    stdout.extend(fs::read(&ran.stdout).at(&ran.stdout)?);
                }
            }
        }
        Ok(stdout)
    }
}

/// LLVM writes the block of a call site by its number, and reads it by its position.
fn with_call_sites_by_position(mir: &str) -> String {
    const ENTRY: &str = "  - { bb: ";
    let mut out = String::with_capacity(mir.len());
    for document in text::documents(mir) {
        let blocks = text::blocks(document.split_once("\nbody:").unwrap_or_default().1);
        for line in document.split_inclusive('\n') {
            let moved = line.strip_prefix(ENTRY).and_then(|rest| {
                let number = text::digits(rest);
                let position = blocks.iter().position(|it| number.parse() == Ok(it.number))?;
                Some(format!("{ENTRY}{position}{}", &rest[number.len()..]))
            });
            out += moved.as_deref().unwrap_or(line);
        }
    }
    out
}
