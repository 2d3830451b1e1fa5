//! What the commands that rewrite a .loop file share: nothing is written until it is proved.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pipeproof::transform::{Cost, Transformed, Transformer};
use pipeproof::{Diagnostic, Machine, Source};

use crate::check::seconds;
use crate::files::Files;
use crate::status::{Failure, Status};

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
    /// How long a function may take, with its proof
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Print a line of JSON for each function
    #[arg(long)]
    json: bool,
}

impl Rewriting {
    pub(crate) fn run(
        &self,
        machine: &Path,
        transform: impl Fn(&Transformer, &Source) -> Result<Transformed<Cost>, Diagnostic>,
    ) -> Result<Status, Failure> {
        Files::reading([&self.input, machine]).write("--output", [&self.output])?;
        let mut transformer = Transformer::new(Machine::load(machine)?, &self.output);
        (transformer.options.timeout, transformer.trips) = (self.timeout, self.trips);
        finish(&transform(&transformer, &Source::read(&self.input)?)?, &self.output, self.json)
    }
}

/// Writes the result if it is proved, and says what became of each function.
pub(crate) fn finish<D>(
    result: &Transformed<D>,
    path: &Path,
    json: bool,
) -> Result<Status, Failure> {
    result.output.as_ref().map(Source::write).transpose()?;
    let mut out = anstream::stdout();
    for function in &result.functions {
        match json {
            true => function.json.iter().try_for_each(|line| writeln!(out, "{line}"))?,
            false => writeln!(out, "{:#}", function.diagnostic)?,
        }
    }
    if result.output.is_none() {
        let cause = format!("the result is not proved, so {} is not written", path.display());
        writeln!(anstream::stderr(), "{:#}", Diagnostic::error(cause))?;
    }
    Ok(result.functions.iter().map(|it| Status::of(&it.verdict)).max().unwrap_or_default())
}
