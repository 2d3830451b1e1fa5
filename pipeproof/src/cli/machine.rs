//! The `--machine` option.

use std::path::Path;

use pipeproof_interp::{Inputs, Limits, Outcome, Program};
use pipeproof_transform::{Clock, FileError, Machine};

use crate::diagnostic::Diagnostic;
use crate::files::Source;
use crate::load;
use crate::status::Failure;

/// A run with this many accesses, or changes of block, is not timed.
const MAX_TIMED: usize = 1 << 21;

/// The built-in model with this name, or else the one in this file.
pub(crate) fn load(name: &Path) -> Result<Machine, Failure> {
    if let Some(machine) = name.to_str().and_then(Machine::built_in) {
        return Ok(machine);
    }
    if !name.exists() {
        let known = Machine::built_in_names().collect::<Vec<_>>().join(", ");
        let cause = format!("{}: there is no such file or machine", name.display());
        return Err(Diagnostic::error(cause).note(format_args!("the machines are {known}")).into());
    }
    let source = load::read(name)?;
    Machine::parse(&source.text).map_err(|error| at(&source, error))
}

pub(crate) fn at(source: &Source, error: FileError) -> Failure {
    Diagnostic::error(error.cause).at(source, Some(error.span), "").into()
}

/// The modelled cycles of a run, unless it does not return or is too long to record.
pub(crate) fn cycles(
    machine: &Machine,
    program: &Program,
    inputs: &Inputs,
    steps: u64,
) -> Option<u64> {
    let (function, run) =
        (program.function(), program.record(inputs, &Limits::steps(steps), MAX_TIMED));
    if !matches!(run.outcome, Outcome::Returned(_))
        || run.accesses.len().max(run.path.0.len()) >= MAX_TIMED
    {
        return None;
    }
    let (mut clock, mut accesses) = (Clock::new(function, machine), run.accesses.iter().peekable());
    for block in run.path.0.iter().flat_map(|stretch| (0..stretch.times).map(|_| stretch.block)) {
        clock.enter(block);
        for (site, _) in function.insts(block) {
            clock.execute(site, accesses.next_if(|it| it.site == site).map(|it| it.address));
        }
    }
    Some(clock.cycles())
}
