//! Why a file could not be read.

use pipeproof_ir::Line;

/// A place in a file, and what is wrong there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct ReadError {
    /// The line, from 1, or 0 if the fault is with the file as a whole.
    pub line: u32,
    /// What is wrong.
    pub cause: String,
}

impl ReadError {
    pub(crate) fn new(line: Line, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    /// Says that `what` should have been where `found` is, quoting only the start of it.
    pub(crate) fn expected(line: Line, what: &str, found: &str) -> Self {
        let start: String = found.chars().take(60).collect();
        Self::new(line, format!("expected {what}, found {start:?}"))
    }
}
