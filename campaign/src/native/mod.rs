//! Runs code with no help from pipeproof: it is compiled to the end, with the pipeliner and
//! without, and a program calls both under QEMU.
//!
//! The program of `driver` has one input, a kernel's witness, and that of `call` has any function's. That of `sweep` has many, and `judge` takes
//! whole batches of functions through it.

mod audit;
mod call;
mod driver;
mod judge;
mod mir;
mod prototype;
mod sweep;

use std::env::temp_dir;
use std::fs;
use std::path::Path;
use std::time::Duration;

use pipeproof_interp::Difference;
use serde::{Deserialize, Serialize};

pub(crate) use judge::{Candidate, Code, Judgement, Symbols};
pub use judge::{Fault, LaterPasses, Symptom};
pub(crate) use prototype::Prototype;

use crate::check::{CSource, Trial};
use crate::error::{At, Result};
use crate::kernel::Kernel;
use crate::preset::{Setup, words};
use crate::tool::{Finished, Tool};
use crate::toolchain::{Compiler, GENEROUS_LIMIT, emulator};

/// For llc on one small function, and for a run of it.
const LIMIT: Duration = Duration::from_secs(30);

/// Turns off the later passes that can hide a fault by luck: a scheduler may put two accesses back
/// in order, and the coalescer may give an undefined value the register of the right one.
const NO_LATER_PASSES: &str =
    "-enable-misched=false -enable-post-misched=false -disable-post-ra -join-liveintervals=false";

const NO_PIPELINER: &str = "-enable-pipeliner=false";

/// Whether a native run shows a witness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reproduced {
    /// It does, with llc's flags as they were.
    Yes,
    /// It does once llc's later schedulers and its coalescer are turned off.
    WithoutLaterPasses,
    /// It does not.
    No,
}

/// A command, as it is run and as a script shows it.
pub(crate) struct Step {
    /// The variable by which a script lets the program be replaced.
    pub(crate) variable: &'static str,
    pub(crate) tool: Tool,
    pub(crate) arguments: Vec<String>,
}

impl Step {
    pub(crate) fn new(
        variable: &'static str,
        tool: &Tool,
        mut flags: Vec<String>,
        rest: &str,
    ) -> Self {
        flags.extend(words(rest));
        Self { variable, tool: tool.clone(), arguments: flags }
    }

    fn run(&self, folder: &Path, stdin: &str, limit: Duration) -> Result<Finished> {
        self.tool.run_in(folder, &self.arguments, stdin, limit)
    }
}

pub(crate) struct Reproducer<'a> {
    pub(crate) llc: &'a Compiler,
    pub(crate) clang: &'a Compiler,
    pub(crate) setup: &'a Setup,
}

pub(crate) struct NativeRun {
    pub(crate) driver: String,
    /// The commands, in a folder that holds the loop and `driver.c`.
    pub(crate) steps: Vec<Step>,
    pub(crate) output: String,
    pub(crate) reproduced: Reproduced,
}

impl NativeRun {
    fn new(
        source: (&str, &str),
        driver: &str,
        steps: Vec<Step>,
        later_passes: bool,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().at(temp_dir())?;
        for (name, text) in [source, ("driver.c", driver)] {
            fs::write(folder.path().join(name), text).at(folder.path())?;
        }
        let (output, differs) = execute(&steps, folder.path())?;
        let reproduced = match (differs, later_passes) {
            (false, _) => Reproduced::No,
            (true, true) => Reproduced::Yes,
            (true, false) => Reproduced::WithoutLaterPasses,
        };
        Ok(Self { driver: driver.into(), steps, output, reproduced })
    }
}

impl Trial {
    /// The length of scalable vectors at which its witness was found.
    fn vector_bits(&self) -> Option<u32> {
        self.counterexample.as_ref()?.witness.inputs.lowering.vector_bits
    }

    /// Whether there is a witness of a kind that a native run can show.
    pub(crate) fn is_visible(&self) -> bool {
        let difference = self.counterexample.as_ref().map(|it| &it.witness.divergence.difference);
        matches!(difference, Some(Difference::Result { .. } | Difference::Memory { .. }))
    }
}

impl Reproducer<'_> {
    pub(crate) fn clang(&self, rest: &str) -> Step {
        Step::new("CLANG", &self.clang.tool, self.setup.clang_flags(), rest)
    }

    pub(crate) fn llc(&self, rest: &str) -> Step {
        Step::new("LLC", &self.llc.tool, self.setup.llc_flags(), rest)
    }

    /// Builds and runs the program, if the trial has a fault that one can show.
    pub(crate) fn run(&self, kernel: &Kernel, trial: &Trial) -> Result<Option<NativeRun>> {
        let setup = &self.setup.at_length(trial.vector_bits());
        Reproducer { setup, ..*self }.run_at_length(kernel, trial)
    }

    fn run_at_length(&self, kernel: &Kernel, trial: &Trial) -> Result<Option<NativeRun>> {
        if let Some(failed @ Judgement::Failed(_)) = &trial.audit {
            return self.run_sweep(kernel, failed);
        }
        let Some(counterexample) = trial.counterexample.as_ref().filter(|_| trial.is_visible())
        else {
            return Ok(None);
        };
        if !driver::can_write(kernel) {
            let input = CSource::Text(&kernel.source("f")).compile(self.clang, self.setup, &[])?;
            return self.run_sweep(kernel, &self.judge_kernels(&input, &[("f", kernel)])?[0]);
        }
        let Some(driver) = driver::write(kernel, counterexample) else { return Ok(None) };
        let first = self.attempt(kernel, &driver, true)?;
        match first.reproduced {
            Reproduced::No => self.attempt(kernel, &driver, false).map(Some),
            _ => Ok(Some(first)),
        }
    }

    /// Builds and runs a program for the witness of `@f` in `ir`. It is an error of its own kind if
    /// none can be made, or if it shows no difference.
    pub(crate) fn run_ir(&self, ir: &str, trial: &Trial) -> Result<Result<NativeRun, String>> {
        let Some(counterexample) = trial.counterexample.as_ref().filter(|_| trial.is_visible())
        else {
            return Ok(Err("a run does not show this kind of fault".into()));
        };
        let driver = match call::write(ir, counterexample) {
            Ok(driver) => driver,
            Err(reason) => return Ok(Err(reason.into())),
        };
        let objcopy = self.llc.companion("llvm-objcopy")?;
        let rename = |side| {
            Step::new("OBJCOPY", &objcopy, Vec::new(), &format!("--redefine-sym f={side} {side}.o"))
        };
        let setup = &self.setup.at_length(trial.vector_bits());
        let mut output = String::new();
        for later_passes in [true, false] {
            let steps = vec![
                self.object(later_passes, &format!("{NO_PIPELINER} loop.ll -o before.o")),
                self.object(later_passes, "loop.ll -o after.o"),
                rename("before"),
                rename("after"),
                self.driver_object(),
                self.link("before.o after.o")?,
                Reproducer { setup, ..*self }.emulate("")?,
            ];
            let run = NativeRun::new(("loop.ll", ir), &driver, steps, later_passes)?;
            if run.reproduced != Reproduced::No {
                return Ok(Ok(run));
            }
            output = run.output;
        }
        Ok(Err(format!("one was tried, with this result: {}", output.lines().last().unwrap_or(""))))
    }

    /// Shows a judgement again, with a program of its own.
    fn run_sweep(&self, kernel: &Kernel, judgement: &Judgement) -> Result<Option<NativeRun>> {
        let reproduced = match judgement {
            Judgement::NotRun(_) => return Ok(None),
            Judgement::Same => Reproduced::No,
            Judgement::Failed(Fault { later_passes: LaterPasses::OnlyWithout, .. }) => {
                Reproduced::WithoutLaterPasses
            }
            Judgement::Failed(_) => Reproduced::Yes,
        };
        let interface = kernel.interface();
        let driver = sweep::write(&[(&interface, ["before".into(), "after".into()])]);
        let run = self.attempt(kernel, &driver, reproduced != Reproduced::WithoutLaterPasses)?;
        Ok(Some(NativeRun { reproduced, ..run }))
    }

    fn attempt(&self, kernel: &Kernel, driver: &str, later_passes: bool) -> Result<NativeRun> {
        NativeRun::new(
            ("loop.c", &kernel.source("f")),
            driver,
            self.steps(later_passes)?,
            later_passes,
        )
    }

    fn object(&self, later_passes: bool, rest: &str) -> Step {
        let target = self.setup.preset.target;
        let off = format!("{NO_LATER_PASSES} {}", target.in_order_flags);
        let flags = if later_passes { "" } else { &off };
        self.llc(&format!("{} {flags} -filetype=obj {rest}", target.object_flags))
    }

    /// Makes `driver.o` of `driver.c`.
    fn driver_object(&self) -> Step {
        let flags = words(self.setup.preset.target.object_flags);
        let passed_on: String = flags.map(|it| format!("-mllvm {it} ")).collect();
        let rest = format!("{passed_on}-O1 -fno-strict-aliasing -c driver.c -o driver.o");
        Step::new("CLANG", &self.clang.tool, self.setup.target_flags(), &rest)
    }

    /// Makes `reproducer` of `driver.o` and the rest.
    fn link(&self, rest: &str) -> Result<Step> {
        let arguments = format!("-static --threads=1 driver.o {rest} -o reproducer");
        Ok(Step::new("LLD", &self.llc.linker()?, Vec::new(), &arguments))
    }

    fn emulate(&self, arguments: &str) -> Result<Step> {
        let target = self.setup.preset.target;
        let run = format!("{} ./reproducer {arguments}", self.setup.emulator_flags());
        Ok(Step::new("QEMU", &emulator(target)?, Vec::new(), &run))
    }

    fn steps(&self, later_passes: bool) -> Result<Vec<Step>> {
        Ok(vec![
            self.clang("-Df=before loop.c -o before.ll"),
            self.clang("-Df=after loop.c -o after.ll"),
            self.object(later_passes, &format!("{NO_PIPELINER} before.ll -o before.o")),
            self.object(later_passes, "after.ll -o after.o"),
            self.driver_object(),
            self.link("before.o after.o")?,
            self.emulate("")?,
        ])
    }
}

/// What the steps print, and whether that shows a difference.
fn execute(steps: &[Step], folder: &Path) -> Result<(String, bool)> {
    let mut output = String::new();
    for step @ Step { variable, tool, .. } in steps {
        let limit = if matches!(*variable, "LLC" | "QEMU") { LIMIT } else { GENEROUS_LIMIT };
        let finished = step.run(folder, "", limit)?;
        output += &finished.stdout;
        if !finished.succeeded() {
            // A program that exits by itself has said what is wrong.
            let has_exited = finished.status.is_some_and(|status| status.code().is_some());
            if !has_exited || finished.stdout.is_empty() {
                output += &format!("{} failed: {}\n", tool.name, finished.complaint());
            }
            // The first line says that BEFORE has returned. After it, to die or hang is to differ.
            return Ok((output, *variable == "QEMU" && !finished.stdout.is_empty()));
        }
    }
    Ok((output, false))
}
