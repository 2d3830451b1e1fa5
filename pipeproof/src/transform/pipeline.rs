//! Software pipelining.

use std::str::FromStr;
use std::time::Duration;

use pipeproof_transform::{self as transform, LoopReport, MAX_UNROLL, Pipelined, ScheduleFile};
use pipeproof_verdict::raw;

use super::{Input, LEAST_TIME, Rewrite, Transformed, Transformer, schedule};
use crate::source::Sources;
use crate::{Diagnostic, Error, Source, machine, wording};

/// How to pipeline.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pipelining {
    /// How to find a schedule.
    pub scheduler: Scheduler,
    /// How to turn it into code.
    pub expander: Expander,
    /// How many copies of the loop an MVE kernel has.
    pub unroll: Unroll,
    /// A schedule file, to be used for the loops that it lists.
    pub schedules: Option<Source>,
}

/// How a schedule is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduler {
    /// Swing modulo scheduling, which keeps lifetimes short.
    #[default]
    Swing,
    /// Rau's iterative modulo scheduling.
    Iterative,
    /// The least II of any schedule, if Z3 can show it in time.
    Exact,
}

/// How a schedule is turned into code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expander {
    /// An unrolled kernel, with the original loop for the remainder.
    #[default]
    Mve,
    /// No unrolling, and exits from the prolog to the epilog.
    Classic,
    /// Whichever takes fewer modelled cycles in its kernel.
    Auto,
}

/// How many copies of the loop an MVE kernel has. It parses from `no-copies`, `cheapest` or a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unroll {
    /// The fewest that leave the fewest register copies.
    #[default]
    NoCopies,
    /// The fewest whose register copies fit in the II.
    Cheapest,
    /// This many, from 1 to 64.
    Exactly(u32),
}

/// What became of one innermost loop.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PipelinedLoop {
    /// The name of its header.
    pub header: String,
    /// The line of that.
    pub line: u32,
    /// Its kernel, or why it was left alone.
    pub kernel: Result<Kernel, String>,
}

/// The figures of a pipelined loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The cycles from the start of one iteration to the start of the next.
    pub ii: u32,
    /// The lower bound on that, from the units and the recurrences.
    pub mii: u32,
    /// How many iterations are under way at once.
    pub stages: u32,
    /// How many copies of the loop it has.
    pub unroll: u32,
}

impl FromStr for Unroll {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text, text.parse()) {
            ("no-copies", _) => Ok(Self::NoCopies),
            ("cheapest", _) => Ok(Self::Cheapest),
            (_, Ok(count @ 1..=MAX_UNROLL)) => Ok(Self::Exactly(count)),
            _ => Err(bad_unroll()),
        }
    }
}

fn bad_unroll() -> Error {
    raw::error(0, format_args!("expected no-copies, cheapest, or a number from 1 to {MAX_UNROLL}"))
}

impl Transformer {
    /// Software-pipelines each innermost loop.
    pub fn pipeline(
        &self,
        input: &Source,
        how: &Pipelining,
    ) -> Result<Transformed<Vec<PipelinedLoop>>, Diagnostic> {
        let input = self.read(input, "pipelined")?;
        let results = self.schedule_and_expand(&input, how)?;
        let functions: Vec<_> = results.iter().map(|it| it.function.clone()).collect();
        let (output, verdicts) = self.validate(&input, &functions, self.options.timeout)?;
        let (sources, machine) =
            (Sources { before: input.source, after: &output }, Some(&self.machine.0));
        let rewrite = |(Pipelined { function, loops }, verdict): (&Pipelined, _)| {
            let charts: String =
                loops.iter().map(|it| schedule::text(it, machine) + "\n").collect();
            let json = |it| schedule::json(&sources, it, machine, &verdict).to_string();
            Rewrite {
                function: function.name.to_string(),
                details: loops.iter().map(PipelinedLoop::new).collect(),
                diagnostic: Diagnostic(
                    charts + &wording::render(&sources, &function.name, &verdict, None),
                ),
                json: loops.iter().map(json).collect(),
                verdict,
            }
        };
        let functions = results.iter().zip(verdicts).map(rewrite).collect();
        let schedules = ScheduleFile::print(results.iter().flat_map(|it| &it.loops));
        Ok(Transformed::new(functions, output, Some(schedules)))
    }

    fn schedule_and_expand(
        &self,
        input: &Input,
        how: &Pipelining,
    ) -> Result<Vec<Pipelined>, Diagnostic> {
        let (options, machine) = (self.pipeliner_options(how)?, &self.machine.0);
        let time = self.options.timeout.max(LEAST_TIME);
        let Some(source) = &how.schedules else {
            let pipeline =
                |it| transform::pipeline_within(it, machine, options, time, |_, _| Ok(None));
            return input.functions().map(pipeline).collect();
        };
        let attempt = || {
            let mut file = ScheduleFile::parse(&source.text)?;
            let pipeline = |it| {
                transform::pipeline_within(it, machine, options, time, |function, graph| {
                    file.take(function, graph)
                })
            };
            let results = input.functions().map(pipeline).collect::<Result<_, _>>()?;
            file.finish().map(|()| results)
        };
        attempt().map_err(|error| machine::at(source, error))
    }

    fn pipeliner_options(&self, how: &Pipelining) -> Result<transform::Options, Error> {
        Ok(transform::Options {
            scheduler: how.scheduler.internal(self.options.timeout),
            expander: how.expander.internal(how.unroll)?,
            unroll: how.unroll.internal()?,
        })
    }
}

impl Scheduler {
    pub(super) fn internal(self, limit: Duration) -> transform::Scheduler {
        match self {
            Self::Swing => transform::Scheduler::Swing,
            Self::Iterative => transform::Scheduler::Iterative,
            Self::Exact => transform::Scheduler::Exact(limit),
        }
    }
}

impl Expander {
    pub(super) fn internal(self, unroll: Unroll) -> Result<transform::Expander, Error> {
        match (self, unroll) {
            (Self::Classic, Unroll::Exactly(2..)) => {
                Err(raw::error(0, "the classic expander does not unroll; use --expander mve"))
            }
            (Self::Mve, _) => Ok(transform::Expander::Mve),
            (Self::Classic, _) => Ok(transform::Expander::Classic),
            (Self::Auto, _) => Ok(transform::Expander::Auto),
        }
    }
}

impl Unroll {
    pub(super) fn internal(self) -> Result<transform::Unroll, Error> {
        match self {
            Self::NoCopies => Ok(transform::Unroll::NoCopies),
            Self::Cheapest => Ok(transform::Unroll::Cheapest),
            Self::Exactly(count @ 1..=MAX_UNROLL) => Ok(transform::Unroll::Exactly(count)),
            Self::Exactly(_) => Err(bad_unroll()),
        }
    }
}

impl PipelinedLoop {
    pub(super) fn new(LoopReport { header, line, outcome, .. }: &LoopReport) -> Self {
        let kernel = outcome.as_ref().map_err(ToString::to_string).map(|it| Kernel {
            ii: it.schedule.ii,
            mii: it.bounds.mii(),
            stages: it.schedule.stages(),
            unroll: it.unroll,
        });
        Self { header: header.to_string(), line: *line, kernel }
    }
}
