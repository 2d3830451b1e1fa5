//! What the commands that rewrite a .loop file share: nothing is written until it is proved.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pipeproof::{Format, JSON_VERSION, Verdict};
use pipeproof_interp::{Pair, sample};
use pipeproof_ir::{Function, text};
use pipeproof_transform::{Machine, code_size};
use serde_json::{Value, json};

use crate::check::{self, Sources, seconds};
use crate::diagnostic::{Diagnostic, printable};
use crate::files::{self, Source};
use crate::load::{self, Loaded};
use crate::machine;
use crate::status::{Failure, Status};

/// The most instructions of a run whose cycles are reported.
const TIMED_STEPS: u64 = 1 << 24;

/// Reads a .loop file. `done` is what is to be done to it, such as `unrolled`.
pub(crate) fn read(path: &Path, done: &str) -> Result<(Source, Vec<Function>), Failure> {
    let input = load::read(path)?;
    if input.format() != Format::Loop {
        let cause = format!("only .loop files can be {done}");
        return Err(Diagnostic::error(cause).at(&input, None, "").into());
    }
    let loaded = Loaded::plain(&input, Format::Loop)?;
    let functions = loaded.names().iter().map(|name| loaded.function(name));
    let functions = functions.collect::<Result<_, _>>()?;
    Ok((input, functions))
}

/// A file to be written, and the verdict on each of its functions.
pub(crate) struct Checked {
    pub(crate) output: Source,
    pub(crate) verdicts: Vec<Verdict>,
}

impl Checked {
    /// What is proved is the text that will be written, read back.
    pub(crate) fn new(
        input: &Source,
        path: &Path,
        functions: &[Function],
        timeout: Duration,
    ) -> Result<Self, Failure> {
        let output = Source { path: path.into(), text: text::print(functions) };
        let (before, after) =
            (Loaded::plain(input, Format::Loop)?, Loaded::plain(&output, Format::Loop)?);
        let mut options = pipeproof::Options::default();
        options.timeout = timeout;
        let validate = |name: &String| before.module.validate(&after.module, name, &options);
        let verdicts = before.names().iter().filter_map(validate).collect();
        Ok(Self { output, verdicts })
    }

    pub(crate) fn status(&self) -> Status {
        self.verdicts.iter().map(Status::of).max().unwrap_or_default()
    }

    pub(crate) fn write_if_proved(&self) -> Result<(), Failure> {
        match self.status() {
            Status::Fine => files::write(&self.output.path, &self.output.text),
            _ => Ok(()),
        }
    }

    /// The command's status, after a word on why nothing was written.
    pub(crate) fn finish(&self) -> Result<Status, Failure> {
        if self.status() != Status::Fine {
            let path = self.output.path.display();
            let cause = format!("the result is not proved, so {path} is not written");
            writeln!(anstream::stderr(), "{}", Diagnostic::error(cause).render())?;
        }
        Ok(self.status())
    }
}

/// The arguments of `unroll` and `vectorize`.
#[derive(clap::Args)]
pub(crate) struct Rewriting {
    /// The .loop file
    #[arg(value_name = "IN.loop")]
    input: PathBuf,
    /// Where to write the result. Nothing is written unless every function is proved
    #[arg(short, long, value_name = "OUT.loop")]
    output: PathBuf,
    /// Count cycles on an input that gives loops of unknown length about this many iterations
    #[arg(long, value_name = "N", default_value = "1000")]
    trips: u64,
    /// How long the proof may take for a function
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Print a line of JSON for each function
    #[arg(long)]
    json: bool,
}

/// One function's result, and what the transform has to say of it.
pub(crate) struct Rewritten {
    pub(crate) function: Function,
    pub(crate) lines: Vec<String>,
    pub(crate) fields: Vec<(&'static str, Value)>,
}

impl Rewriting {
    pub(crate) fn run(
        &self,
        done: &str,
        machine: &Machine,
        transform: impl Fn(&Function) -> Rewritten,
    ) -> Result<Status, Failure> {
        let (input, functions) = read(&self.input, done)?;
        let results: Vec<Rewritten> = functions.iter().map(transform).collect();
        let changed: Vec<Function> = results.iter().map(|it| it.function.clone()).collect();
        let checked = Checked::new(&input, &self.output, &changed, self.timeout)?;
        checked.write_if_proved()?;

        let sources = Sources { before: &input, after: &checked.output };
        for ((before, result), verdict) in functions.iter().zip(results).zip(&checked.verdicts) {
            let figures = Figures::new(before, &result.function, machine, self.trips, verdict);
            let report = match self.json {
                true => figures.json(&sources, result, verdict).to_string(),
                false => figures.text(&sources, result, verdict),
            };
            writeln!(anstream::stdout(), "{report}")?;
        }
        checked.finish()
    }
}

/// What a function costs, before and after.
struct Figures<'m> {
    machine: &'m str,
    size: [usize; 2],
    cycles: Option<[u64; 2]>,
}

impl<'m> Figures<'m> {
    fn new(
        before: &Function,
        after: &Function,
        machine: &'m Machine,
        trips: u64,
        verdict: &Verdict,
    ) -> Self {
        let time = || {
            let (pair, inputs) = (Pair::new(before, after), sample(before, trips, 0));
            let cycles = |program| machine::cycles(machine, program, &inputs, TIMED_STEPS);
            Some([cycles(pair.before())?, cycles(pair.after())?])
        };
        let cycles = (Status::of(verdict) <= Status::Unknown).then(time).flatten();
        Self { machine: machine.name(), size: [before, after].map(code_size), cycles }
    }

    fn json(&self, sources: &Sources, result: Rewritten, verdict: &Verdict) -> Value {
        let mut object = json!({
            "version": JSON_VERSION,
            "before": sources.before.path.to_string_lossy(),
            "after": sources.after.path.to_string_lossy(),
            "function": *result.function.name,
            "verdict": verdict.name(),
            "reason": match verdict {
                Verdict::Unknown(unknown) => Some(&unknown.reason),
                Verdict::Refuted(refutation) => Some(&refutation.reason),
                _ => None,
            },
            "machine": self.machine,
            "size": { "before": self.size[0], "after": self.size[1] },
            "cycles": self.cycles.map(|[before, after]| json!({ "before": before, "after": after })),
        });
        result.fields.into_iter().for_each(|(name, value)| object[name] = value);
        object
    }

    fn text(&self, sources: &Sources, result: Rewritten, verdict: &Verdict) -> String {
        let ([before, after], name) = (self.size, &result.function.name);
        let size = format!("size {before} -> {after} ({:.2}x)", after as f64 / before as f64);
        let cycles = match self.cycles {
            Some([before, after]) => {
                format!("cycles {before} -> {after} (speed {:.2}x)", before as f64 / after as f64)
            }
            None => "cycles not counted: the run is too long, or does not return".into(),
        };
        let details = result.lines.into_iter().chain([size, cycles]).map(|it| format!("  {it}"));
        let lines = [format!("{name}, on {}", self.machine)].into_iter().chain(details);
        let text: String = lines.map(|line| printable(line.trim_end()) + "\n").collect();
        text + &check::text::render(sources, name, verdict, None)
    }
}
