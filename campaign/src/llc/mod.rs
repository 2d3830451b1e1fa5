//! Makes the pair for each function of a module, whatever llc does on some of them.

mod crash;
mod expander;
mod input;
mod recipe;
mod remarks;
pub(crate) mod schedule;
pub(crate) mod text;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::env::temp_dir;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use crash::{Crash, is_refusal};
pub(crate) use expander::Expanded;
pub use expander::{Expander, Pipelining};
pub(crate) use input::{Input, symbol};
pub(crate) use recipe::{Recipe, Stop, fewest, options};
use remarks::Remarks;

use crate::error::{At, Error, Result};
use crate::tool::Finished;
use crate::toolchain::Compiler;

/// Into how many parts a module is cut when llc fails on it without naming a function. A hang
/// costs the whole time limit at each level, so there should be few levels.
const PARTS: usize = 8;

/// Two files of MIR, which hold one function or more.
#[derive(Clone, Debug)]
pub struct Pair {
    /// The code that the pipeliner was given.
    pub before: Arc<str>,
    /// What it made of that.
    pub after: Arc<str>,
}

impl Pair {
    pub(crate) fn files(&self) -> [&Arc<str>; 2] {
        [&self.before, &self.after]
    }

    /// The same pair with no other function.
    pub(crate) fn only(&self, functions: &[String]) -> Self {
        let only = |file: &Arc<str>| Input::mir(file.to_string()).only(functions).text;
        Self { before: only(&self.before).into(), after: only(&self.after).into() }
    }
}

/// What came of one function.
#[derive(Debug)]
pub(crate) enum Compiled {
    /// The pipeliner ran, whether or not it changed anything.
    Done {
        pair: Pair,
        pipelining: Pipelining,
        loops: Vec<Expanded>,
        is_touched: bool,
        refusals: Vec<String>,
    },
    Crashed(Crash),
}

/// One function in the output of one run.
struct Stopped {
    file: Arc<str>,
    body: String,
    remarks: Remarks,
}

type Results = HashMap<String, Result<Stopped, Crash>>;

/// An llc with its flags.
pub(crate) struct Llc<'a> {
    pub(crate) compiler: &'a Compiler,
    pub(crate) recipe: &'a Recipe,
    /// How long a module of one function may take. Each further one adds a hundredth.
    pub(crate) limit: Duration,
}

impl Llc<'_> {
    /// Each function of `input`, in order. It is an error if llc does not accept the module.
    pub(crate) fn compile(&self, input: &Input) -> Result<Vec<(String, Compiled)>> {
        let (mut before, mut after) = (Results::new(), Results::new());
        let mut names = input.functions();
        let finished = self.run(input, Stop::Before, names.len())?;
        if finished.0.succeeded() {
            let printed: Vec<_> = text::functions(&finished.0.stdout).map(|it| it.0).collect();
            // A function with only a number has no name in MIR.
            let is_lost = |name: &&String| !printed.contains(name) && text::digits(name) != *name;
            if let Some(name) = names.iter().find(is_lost) {
                return Err(self.failure(format!("its output lacks the function {name}")));
            }
            names = printed;
        } else if input.is_mir || names.is_empty() || is_refusal(&finished.0) {
            return Err(self.failure(finished.0.complaint()));
        }
        self.narrow(input, Stop::Before, &names, finished, &mut before)?;
        let finished = self.run(input, Stop::After, names.len())?;
        self.narrow(input, Stop::After, &names, finished, &mut after)?;

        let annotated = LazyCell::new(|| self.annotate(input).unwrap_or_default());
        let compiled = |name: String| match (before.remove(&name), after.remove(&name)) {
            (Some(Ok(before)), Some(Ok(after))) => {
                let is_by_swing = |header| {
                    let body = text::body(&annotated, &name);
                    body.is_none_or(|(_, body)| schedule::read(body, header).is_some())
                };
                let compiled = Compiled::new(before, after, is_by_swing);
                Ok((name, compiled))
            }
            (Some(Err(crash)), _) | (_, Some(Err(crash))) => Ok((name, Compiled::Crashed(crash))),
            _ => Err(self.failure(format!("its output lacks the function {name}"))),
        };
        names.into_iter().map(compiled).collect()
    }

    /// The module with Swing's schedules written on its loops, unless llc fails at that.
    pub(crate) fn annotate(&self, input: &Input) -> Option<String> {
        let llc = Llc { recipe: &self.recipe.with(schedule::ANNOTATE), ..*self };
        let (finished, _) = llc.run(input, Stop::After, input.functions().len()).ok()?;
        finished.succeeded().then_some(finished.stdout)
    }

    /// Records a run on `names`. If it failed, finds out on which of them, and runs the others again.
    fn narrow(
        &self,
        input: &Input,
        stop: Stop,
        names: &[String],
        (finished, remarks): (Finished, String),
        results: &mut Results,
    ) -> Result<()> {
        if finished.succeeded() {
            let (file, mut remarks) = (Arc::from(finished.stdout), remarks::parse(&remarks));
            for (name, body) in text::functions(&file) {
                // Remarks leave out the byte that marks a name as the assembler's own.
                let remarks = remarks.remove(name.trim_start_matches('\u{1}')).unwrap_or_default();
                let stopped = Stopped { file: Arc::clone(&file), body: body.into(), remarks };
                results.entry(name).or_insert(Ok(stopped));
            }
            return Ok(());
        }
        let crash = Crash::new(&finished);
        let culprit = names.iter().position(|name| Some(name) == crash.function.as_ref());
        let parts = match culprit.or((names.len() == 1).then_some(0)) {
            Some(position) => {
                results.insert(names[position].clone(), Err(crash));
                // Apart, so that the next crash does not waste the work on the earlier ones again.
                vec![&names[..position], &names[position + 1..]]
            }
            None => names.chunks(names.len().div_ceil(PARTS).max(1)).collect(),
        };
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let finished = self.run(&input.only(part), stop, part.len())?;
            self.narrow(input, stop, part, finished, results)?;
        }
        Ok(())
    }

    /// Runs llc once, for its output and its remarks.
    fn run(&self, input: &Input, stop: Stop, functions: usize) -> Result<(Finished, String)> {
        let remarks = tempfile::NamedTempFile::new().at(temp_dir())?;
        let flags = self.recipe.stopping(input.is_mir, stop);
        let remarking = ["-pass-remarks-filter=pipeliner", "-pass-remarks-output"];
        let flags = flags.iter().map(String::as_str).chain(remarking).map(Path::new);
        let flags = flags.chain([remarks.path()]);
        let limit = self.limit.saturating_add((self.limit / 100).saturating_mul(functions as u32));
        let finished = self.compiler.tool.run(flags, &input.text, limit)?;
        let output = finished.stdout.trim();
        if finished.succeeded() && !(output.starts_with("---") && output.ends_with("...")) {
            let what =
                if output.is_empty() { "it printed nothing" } else { "its output is no MIR" };
            return Err(self.failure(what.into()));
        }
        // llc deletes the file when it fails.
        let remarks = std::fs::read(remarks.path()).unwrap_or_default();
        Ok((finished, String::from_utf8_lossy(&remarks).into()))
    }

    fn failure(&self, message: String) -> Error {
        Error::Failed { program: self.compiler.name().into(), message }
    }
}

impl Compiled {
    pub(crate) fn pair(&self) -> Option<&Pair> {
        match self {
            Self::Done { pair, .. } => Some(pair),
            Self::Crashed(_) => None,
        }
    }

    pub(crate) fn loops(&self) -> &[Expanded] {
        match self {
            Self::Done { loops, .. } => loops,
            Self::Crashed(_) => &[],
        }
    }

    fn new(before: Stopped, after: Stopped, is_by_swing: impl Fn(u32) -> bool) -> Self {
        let Remarks { schedules, refusals } = after.remarks;
        let bodies = [before.body.as_str(), &after.body];
        let loops = Expanded::find(bodies, schedules.len(), is_by_swing);
        Self::Done {
            pipelining: Pipelining::new(&loops, &schedules),
            loops,
            is_touched: text::without_liveness(bodies[0]) != text::without_liveness(bodies[1]),
            pair: Pair { before: before.file, after: after.file },
            refusals,
        }
    }
}
