//! Pipelines, unrolls or vectorises a `.loop` file, and validates the result, as the commands of
//! those names do. With the feature `llvm`, `MirPipeliner` pipelines machine code.
//! The result can be had only if every function of it passes.

mod cost;
#[cfg(feature = "llvm")]
mod mir;
mod pipeline;
mod schedule;
#[cfg(feature = "llvm")]
mod trials;
mod unroll;
mod vectorize;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use pipeproof_ir::{self as ir, text};
use pipeproof_verdict::raw;

pub use cost::Cost;
#[cfg(feature = "llvm")]
pub use mir::MirPipeliner;
pub use pipeline::{Expander, Kernel, PipelinedLoop, Pipelining, Scheduler, Unroll};

use crate::check::Checker;
use crate::diagnostic::Draft;
use crate::{Diagnostic, Format, Function, Machine, Options, Parsed, Source, Verdict};

/// Under the least of limits an easy function is still transformed, and it is the proof that is late.
const LEAST_TIME: Duration = Duration::from_millis(500);

/// What the transforms have in common.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transformer {
    /// The model to schedule for, and to count cycles on.
    pub machine: Machine,
    /// What the result is called. Nothing is written there.
    pub output: PathBuf,
    /// How to validate it. The time limit is also the scheduler's, for each loop. In unrolling and
    /// vectorising, it covers all the work on a function.
    pub options: Options,
    /// A [`Cost`] counts cycles on an input that gives loops of unknown length about this many
    /// iterations. The default is 1,000.
    pub trips: u64,
}

/// A transformed file. `D` is what the transform has to say of each function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transformed<D> {
    /// What became of each function.
    pub functions: Vec<Rewrite<D>>,
    /// The new file, if all of them pass.
    pub output: Option<Source>,
    /// If they do, and were pipelined, their schedules in the form of [`Pipelining::schedules`].
    pub schedules: Option<String>,
    /// The text of a machine file for each processor whose model was taken from LLVM.
    pub machines: Vec<String>,
}

/// What became of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rewrite<D> {
    /// Its name.
    pub function: String,
    /// The verdict on its new text, as that was read back.
    pub verdict: Verdict,
    /// What the transform did.
    pub details: D,
    /// All of that as the program shows it.
    pub diagnostic: Diagnostic,
    /// The lines of JSON that the program prints for it.
    pub json: Vec<String>,
}

/// A file to be transformed.
struct Input<'s> {
    source: &'s Source,
    functions: Vec<Function>,
    started: Instant,
}

impl Input<'_> {
    /// What is left of `limit` for each function, if they have taken equal shares of the time so far.
    fn left_of(&self, limit: Duration) -> Duration {
        limit.saturating_sub(self.started.elapsed() / self.functions.len().max(1) as u32)
    }

    fn functions(&self) -> impl Iterator<Item = &ir::Function> {
        self.functions.iter().map(raw::ir)
    }
}

impl Transformer {
    /// A transformer for `machine`, whose result is called `output`.
    pub fn new(machine: Machine, output: impl Into<PathBuf>) -> Self {
        Self { machine, output: output.into(), options: Options::default(), trips: 1000 }
    }

    /// `done` is what is to be done to the file, such as `unrolled`.
    fn read<'s>(&self, source: &'s Source, done: &str) -> Result<Input<'s>, Diagnostic> {
        let error = |cause: String| Diagnostic::from(Draft::error(cause).at(source, None, ""));
        if source.format() != Format::Loop {
            return Err(error(format!("only .loop files can be {done}")));
        }
        let (started, text) = (Instant::now(), source.clone());
        let read = move || -> Result<Vec<Function>, Diagnostic> {
            let parsed = Parsed::new(&text, &[])?;
            parsed.function_names().iter().map(|name| parsed.function(name)).collect()
        };
        let functions = raw::within(raw::patience(self.options.timeout), read);
        let late = || error("the time limit was reached while the file was being read".into());
        Ok(Input { source, functions: functions.ok_or_else(late)??, started })
    }

    /// The text of `functions` and the verdict on each. What is proved is that text, read back.
    fn validate(
        &self,
        input: &Input,
        functions: &[ir::Function],
        timeout: Duration,
    ) -> Result<(Source, Vec<Verdict>), Diagnostic> {
        let output = Source::new(&self.output, text::print(functions));
        let mut checker = Checker { options: self.options.clone(), ..Checker::default() };
        checker.options.timeout = timeout;
        // It is `.loop` text, whatever it is to be called.
        let results =
            checker.check_sources(input.source, &Source::new("output.loop", output.text()))?;
        let verdicts = match &results[..] {
            // It is about the whole text, and so about each function.
            [only] if only.function.is_none() => vec![only.verdict.clone(); functions.len()],
            _ => results.into_iter().map(|it| it.verdict).collect(),
        };
        Ok((output, verdicts))
    }
}

impl<D> Transformed<D> {
    fn new(functions: Vec<Rewrite<D>>, output: Source, schedules: Option<String>) -> Self {
        let passes = functions.iter().all(|it| it.verdict.passes());
        Self {
            functions,
            output: passes.then_some(output),
            schedules: schedules.filter(|_| passes),
            machines: Vec::new(),
        }
    }
}
