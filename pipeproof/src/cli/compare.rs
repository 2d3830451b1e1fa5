//! `pipeproof compare`.

use std::io::Write;
use std::num::NonZeroU16;
use std::ops::Range;
use std::path::PathBuf;

use pipeproof::run::{Outcome, Row, Table};
use pipeproof::{Diagnostic, Source};
use pipeproof_verdict::raw::printable;

use crate::running::{Running, json_line};
use crate::status::{Failure, Status};

/// Run two versions of each function on every trip count in a range. This tests; it proves nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pipeproof compare f.before.loop f.after.loop --trips 0..20")]
pub(crate) struct Arguments {
    /// The .mir or .loop file from before pipelining
    before: PathBuf,
    /// The file from after pipelining
    after: PathBuf,
    /// The trip counts, from A up to but not including B
    #[arg(long, value_name = "A..B", default_value = "0..32", value_parser = range)]
    trips: Range<u64>,
    /// How many inputs to try for each count, with other data and other overlaps of the pointers
    #[arg(long, value_name = "N", default_value = "16")]
    runs: NonZeroU16,
    /// Count cycles on this model: neoverse-v1, vliw, helium, gpu, or a machine file
    #[arg(long, value_name = "NAME|FILE")]
    machine: Option<PathBuf>,
    #[command(flatten)]
    running: Running,
}

pub(crate) fn range(text: &str) -> Result<Range<u64>, String> {
    let ends = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    let range: Range<u64> = ends.ok_or("expected two whole numbers, as in 0..20")?;
    if range.is_empty() {
        Err("the range is empty, since it excludes its end".into())
    } else {
        Ok(range)
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<Status, Failure> {
    let running = &arguments.running;
    let sources = [Source::read(&arguments.before)?, Source::read(&arguments.after)?];
    let (before, after) = (running.parse(&sources[0])?, running.parse(&sources[1])?);
    let contract = running.contract.contract()?;
    before.require_match(&after)?;
    let runner = running.runner(arguments.machine.as_deref())?;
    let wanted = running.function.as_slice();
    let names = if wanted.is_empty() { before.function_names() } else { wanted };
    if names.is_empty() {
        return Err(Failure::new("BEFORE has no function to compare"));
    }
    Status::of_each(names, |name| {
        let [before, after] = before.functions(&after, name, &contract)?;
        let comparison = runner.compare(&before, &after, arguments.runs);
        let comparison = comparison.map_err(|error| Diagnostic::located(&sources[0], &error))?;
        comparison.tables().iter().try_fold(Status::Fine, |status, table| {
            Ok(status.max(print(arguments, &sources, name, table)?))
        })
    })
}

/// Prints a row for each trip count of a loop. A function with no loop has one row.
fn print(
    arguments: &Arguments,
    sources: &[Source; 2],
    name: &str,
    table: &Table,
) -> Result<Status, Failure> {
    let (mut out, json) = (anstream::stdout(), arguments.running.json);
    if !json {
        let title = table.header().map_or("no loop".into(), |it| format!("loop {it}"));
        writeln!(out, "{}: {}", printable(name), printable(&title))?;
        let cycles = if arguments.machine.is_some() { "cycles before     after  " } else { "" };
        writeln!(out, "  trips  runs  outcome       {cycles}path of AFTER")?;
    }
    let mut worst: Option<Outcome> = None;
    for trips in if table.header().is_some() { arguments.trips.clone() } else { 0..1 } {
        let row = table.row(trips);
        writeln!(out, "{}", if json { json_line(sources, name, &row) } else { render(&row) })?;
        if row.runs > 0 && worst.as_ref().map(Status::from) < Some(Status::from(&row.outcome)) {
            worst = Some(row.outcome);
        }
    }
    let worst = worst.unwrap_or(Outcome::Unreached);
    let diagnostic = worst.diagnostic(&sources[0], &sources[1], name);
    match worst {
        Outcome::Unreached => writeln!(anstream::stderr(), "{diagnostic:#}")?,
        Outcome::Same => {}
        _ if json => {}
        _ => writeln!(out, "\n{diagnostic:#}")?,
    }
    Ok(Status::from(&worst))
}

fn render(row: &Row) -> String {
    let outcome = match &row.outcome {
        Outcome::Unreached => "unreached",
        Outcome::Same => "same",
        Outcome::Differs(_) => "DIFFERS",
        _ => "inconclusive",
    };
    let path = printable(row.path.as_deref().unwrap_or_default());
    let count = |cycles: Option<u64>| cycles.map_or("-".into(), |it| it.to_string());
    let cycles = row
        .cycles
        .map_or(String::new(), |it| format!("{:>13}  {:>8}  ", count(it.before), count(it.after)));
    format!("  {:>5}  {:>4}  {outcome:<12}  {cycles}{path}", row.trips, row.runs).trim_end().into()
}
