//! Bad input.

use pipeproof_ir::Line;

/// Why a file cannot be assembled, or a contract does not fit it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    /// The user's line, or 0 for the whole file.
    pub line: Line,
    /// What is wrong.
    pub cause: String,
}

impl Error {
    pub(crate) fn new(line: Line, cause: impl ToString) -> Self {
        Self { line, cause: cause.to_string() }
    }
}
