//! Shows a witness with no help from pipeproof: the kernel is compiled to the end, with the
//! pipeliner and without, and a driver calls both under QEMU.

mod driver;

use std::env::temp_dir;
use std::fs;
use std::path::Path;
use std::time::Duration;

use pipeproof_interp::Difference;
use serde::{Deserialize, Serialize};

use crate::check::Trial;
use crate::error::{At, Result};
use crate::kernel::Kernel;
use crate::preset::{Setup, words};
use crate::tool::Tool;
use crate::toolchain::{Compiler, GENEROUS_LIMIT, emulator};

/// For llc on one small function, and for a run of it.
const LIMIT: Duration = Duration::from_secs(30);

/// Turns off the later passes that can hide a fault by luck: a scheduler may put two accesses back
/// in order, and the coalescer may give an undefined value the register of the right one.
const NO_LATER_PASSES: &str =
    "-enable-misched=false -enable-post-misched=false -disable-post-ra -join-liveintervals=false";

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
    fn new(variable: &'static str, tool: &Tool, mut flags: Vec<String>, rest: &str) -> Self {
        flags.extend(words(rest));
        Self { variable, tool: tool.clone(), arguments: flags }
    }
}

pub(crate) struct Reproducer<'a> {
    pub(crate) llc: &'a Compiler,
    pub(crate) clang: &'a Compiler,
    pub(crate) setup: &'a Setup,
}

pub(crate) struct NativeRun {
    pub(crate) driver: String,
    /// The commands, in a folder that holds `loop.c` and `driver.c`.
    pub(crate) steps: Vec<Step>,
    pub(crate) output: String,
    pub(crate) reproduced: Reproduced,
}

impl Trial {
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

    /// Builds and runs the program, if the trial has a witness that one can show.
    pub(crate) fn run(&self, kernel: &Kernel, trial: &Trial) -> Result<Option<NativeRun>> {
        let counterexample = trial.counterexample.as_ref().filter(|_| trial.is_visible());
        let Some(driver) = counterexample.and_then(|it| driver::write(kernel, it)) else {
            return Ok(None);
        };
        let folder = tempfile::tempdir().at(temp_dir())?;
        for (name, text) in [("loop.c", &kernel.source("f")), ("driver.c", &driver)] {
            fs::write(folder.path().join(name), text).at(folder.path())?;
        }
        let attempt = |flags, if_shown| {
            let steps = self.steps(flags)?;
            let (output, differs) = execute(&steps, folder.path())?;
            let reproduced = if differs { if_shown } else { Reproduced::No };
            Ok(Some(NativeRun { driver: driver.clone(), steps, output, reproduced }))
        };
        match attempt("", Reproduced::Yes) {
            Ok(Some(run)) if run.reproduced == Reproduced::No => {
                attempt(NO_LATER_PASSES, Reproduced::WithoutLaterPasses)
            }
            first => first,
        }
    }

    fn steps(&self, flags: &str) -> Result<Vec<Step>> {
        let target = self.setup.preset.target;
        let object =
            |rest| self.llc(&format!("{} {flags} -filetype=obj {rest}", target.object_flags));
        let passed_on: String =
            words(target.object_flags).map(|it| format!("-mllvm {it} ")).collect();
        let driver = format!("{passed_on}-O1 -c driver.c -o driver.o");
        let link = "-static --threads=1 driver.o before.o after.o -o reproducer";
        let run = format!("{} ./reproducer", target.emulator_flags);
        Ok(vec![
            self.clang("-Df=before loop.c -o before.ll"),
            self.clang("-Df=after loop.c -o after.ll"),
            object("-enable-pipeliner=false before.ll -o before.o"),
            object("after.ll -o after.o"),
            Step::new("CLANG", &self.clang.tool, self.setup.target_flags(), &driver),
            Step::new("LLD", &self.llc.linker()?, Vec::new(), link),
            Step::new("QEMU", &emulator(target)?, Vec::new(), &run),
        ])
    }
}

/// What the steps print, and whether that shows a difference.
fn execute(steps: &[Step], folder: &Path) -> Result<(String, bool)> {
    let mut output = String::new();
    for Step { variable, tool, arguments } in steps {
        let limit = if matches!(*variable, "LLC" | "QEMU") { LIMIT } else { GENEROUS_LIMIT };
        let finished = tool.run_in(folder, arguments, "", limit)?;
        output += &finished.stdout;
        if !finished.succeeded() {
            if finished.stdout.lines().count() < 2 {
                output += &format!("{} failed: {}\n", tool.name, finished.complaint());
            }
            // The first line says that BEFORE has returned. After it, to die or hang is to differ.
            return Ok((output, *variable == "QEMU" && !finished.stdout.is_empty()));
        }
    }
    Ok((output, false))
}
