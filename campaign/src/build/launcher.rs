//! Runs a compile for real, and lets its output stand only once that has been judged.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use tempfile::TempPath;

use super::driver::{list_jobs, with_first, with_last};
use super::dump::{self, Dump};
use super::job::Job;
use super::unit::Start;
use super::workshop::Ran;
use super::{Compilation, Interrupt, Unit};
use crate::error::{At, Error, Result};

/// It turns off the window scheduler too, which is part of the same pass.
pub(super) const NO_PIPELINER: [&str; 2] = ["-mllvm", "-enable-pipeliner=false"];

/// What to do when a pipelined loop is not proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Leave no output.
    Fail,
    /// Compile again, with no pipelining.
    Fallback,
    /// Leave the output as it is.
    Warn,
}

/// What became of a compile's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It is as the compiler left it, which ended so.
    AsCompiled(ExitStatus),
    /// It was made again with no pipelining, by a compiler that ended so.
    Unpipelined(ExitStatus),
    /// There is none.
    Withheld,
    /// There is none, since this signal came.
    Interrupted(i32),
}

/// A compile that has been run and judged.
#[derive(Debug)]
pub struct Launch<F> {
    /// What the compiler wrote to standard output, unless that is withheld.
    pub stdout: Vec<u8>,
    /// What it wrote to standard error.
    pub messages: Vec<u8>,
    /// What the judge found.
    pub faults: Vec<F>,
    /// Why pipelined code could not be put before the judge.
    pub obstacle: Option<String>,
    /// What became of the output.
    pub delivery: Delivery,
}

impl Compilation {
    /// Runs the command, and has `judge` find the faults of each source file in which something was
    /// pipelined. `colours` is whether the compiler's messages will go to a terminal.
    pub fn launch<F>(
        &mut self,
        policy: Policy,
        colours: bool,
        judge: impl Fn(&Unit, &Interrupt) -> Vec<F>,
    ) -> Result<Launch<F>> {
        self.prepare(colours)?;
        self.workshop.interrupt = Interrupt::catch()?;
        let mut launch = self.compile_and_judge(policy, judge);
        if let Some(signal) = self.workshop.interrupt.signal() {
            launch = Ok(Launch::new(Vec::new(), Delivery::Interrupted(signal)));
        }
        if !launch.as_ref().is_ok_and(|it| {
            matches!(it.delivery, Delivery::AsCompiled(_) | Delivery::Unpipelined(_))
        }) {
            self.set_outputs_aside()?;
        }
        launch
    }

    /// Gets ready for the real compile, which may not be the only one.
    pub(super) fn prepare(&mut self, colours: bool) -> Result<()> {
        let is_stdin =
            |job: &Job| ["-", "/dev/stdin"].iter().any(|it| job.input() == Path::new(it));
        if self.jobs.iter().any(is_stdin) {
            self.workshop.keep_stdin()?;
        }
        if colours {
            self.words = with_first(&self.words, &["-fcolor-diagnostics"]);
        }
        self.is_launched = true;
        Ok(())
    }

    fn compile_and_judge<F>(
        &self,
        policy: Policy,
        judge: impl Fn(&Unit, &Interrupt) -> Vec<F>,
    ) -> Result<Launch<F>> {
        let mut ran = self.watch(&self.words)?;
        let has_crashed = ran.has_crashed_in_pipeliner();
        let mut launch =
            Launch::new(std::mem::take(&mut ran.messages), Delivery::AsCompiled(ran.status));
        if has_crashed && policy == Policy::Fallback {
            launch.obstacle = Some("the compiler crashed in the pipeliner".into());
            let mut again = self.fall_back(&mut launch)?;
            launch.messages = std::mem::take(&mut again.messages);
            return launch.with_stdout(&again);
        }
        if ran.dumps.is_empty() {
            return launch.with_stdout(&ran);
        }
        let aside = self.set_outputs_aside()?;
        // The objects of its other sources would be taken for checked ones by the next build.
        if !ran.status.success() && policy != Policy::Warn {
            return Ok(launch);
        }
        match self.units_behind(&ran.dumps) {
            Ok(units) => {
                launch.faults =
                    units.iter().flat_map(|it| judge(it, &self.workshop.interrupt)).collect();
            }
            Err(obstacle) => launch.obstacle = Some(obstacle),
        }
        let passes = launch.faults.is_empty() && launch.obstacle.is_none();
        if passes || policy == Policy::Warn {
            for (file, path) in aside {
                file.persist(&path).map_err(|failed| failed.error).at(path)?;
            }
            launch.with_stdout(&ran)
        } else if policy == Policy::Fallback {
            let again = self.fall_back(&mut launch)?;
            if !again.status.success() {
                launch.messages.clone_from(&again.messages);
            }
            launch.with_stdout(&again)
        } else {
            Ok(Launch { delivery: Delivery::Withheld, ..launch })
        }
    }

    /// Runs `words`, with the dumps of the very run that writes the output.
    fn watch(&self, words: &[OsString]) -> Result<Ran> {
        let writes_database = words.iter().any(|it| it.as_encoded_bytes().starts_with(b"-MJ"));
        if !writes_database && !self.jobs.iter().any(Job::records_flags) {
            return self.workshop.run(&with_first(words, &dump::FLAGS));
        }
        // The driver must not see the flags, so its jobs are run over again behind its back.
        let jobs = Job::parse_all(&list_jobs(&self.workshop, words)?.messages);
        let mut ran = self.workshop.run(words)?;
        for job in jobs.into_iter().map(Job::without_listing_flag) {
            let is_stdout = job.output() == Some(Path::new("-"));
            let job = if job.generates_code() { job.given(&dump::FLAGS) } else { job };
            let again = self.workshop.run(&job.0)?;
            if ran.status.success() && !again.status.success() {
                return Err(again.failure(&job.0));
            }
            ran.dumps.extend(again.dumps);
            if is_stdout {
                ran.stdout = again.stdout;
            }
        }
        Ok(ran)
    }

    fn fall_back<F>(&self, launch: &mut Launch<F>) -> Result<Ran> {
        let again = self.watch(&with_last(&self.words, &NO_PIPELINER))?;
        if !again.dumps.is_empty() {
            let message = "it still pipelines with -mllvm -enable-pipeliner=false".into();
            return Err(Error::Failed { program: self.words[0].to_string_lossy().into(), message });
        }
        launch.delivery = Delivery::Unpipelined(again.status);
        Ok(again)
    }

    /// The units whose AFTER is just what the real compile printed.
    fn units_behind(&self, real: &[Dump]) -> Result<Vec<Unit<'_>>, String> {
        // From bitcode, clang keeps the names that passes give to values, and they show in a dump.
        let is_real = |units: &Vec<Unit>| {
            let again: Vec<_> = units.iter().flat_map(|it| &it.dumps).collect();
            again.len() == real.len() && again.iter().zip(real).all(|(a, b)| a.is_renaming_of(b))
        };
        if let Some(units) = self.units_from(Start::Bitcode).ok().filter(is_real) {
            return Ok(units);
        }
        let units = self.units_from(Start::Source).map_err(|error| error.to_string())?;
        let is_repeated = |dump: &&Dump| units.iter().any(|unit| unit.dumps.contains(dump));
        match real.iter().find(|dump| !is_repeated(dump)) {
            None => Ok(units),
            Some(Dump { function, .. }) => Err(format!(
                "the compiler did not pipeline {function} in the same way when it was run again"
            )),
        }
    }

    /// Moves the outputs to where no build will take them for done. They go when the result is dropped.
    fn set_outputs_aside(&self) -> Result<Vec<(TempPath, PathBuf)>> {
        let move_aside = |path: PathBuf| {
            let folder = path.parent().unwrap_or(&self.workshop.folder);
            let aside = tempfile::Builder::new().prefix(".unchecked-").tempfile_in(folder)?;
            fs::rename(&path, aside.path())?;
            io::Result::Ok((aside.into_temp_path(), path))
        };
        let outputs = self.outputs().into_iter().map(|it| self.workshop.folder.join(it));
        outputs.filter(|it| it.is_file()).map(|it| move_aside(it.clone()).at(it)).collect()
    }
}

impl<F> Launch<F> {
    fn new(messages: Vec<u8>, delivery: Delivery) -> Self {
        Self { stdout: Vec::new(), messages, faults: Vec::new(), obstacle: None, delivery }
    }

    fn with_stdout(self, ran: &Ran) -> Result<Self> {
        Ok(Self { stdout: fs::read(&ran.stdout).at(&ran.stdout)?, ..self })
    }
}
