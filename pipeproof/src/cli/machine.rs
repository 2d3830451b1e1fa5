//! The `--machine` option.

use std::path::Path;

use pipeproof_transform::{FileError, Machine};

use crate::diagnostic::Diagnostic;
use crate::files::Source;
use crate::load;
use crate::status::Failure;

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
