//! Contracts that are given beside a file, and not in its comments.

use pipeproof_contract::Clause;

use crate::Error;

/// What a function's callers promise, where its language cannot say so. Each method takes the text
/// that the flag of its name does. Names are BEFORE's parameters, or its registers at the entry.
///
/// ```
/// # use pipeproof_verdict as pipeproof;
/// let mut options = pipeproof::Options::default();
/// options.contract.noalias("x0, x1")?.returns("none")?.assume("x3 >= 1")?;
/// # Ok::<(), pipeproof::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contract(pub(crate) pipeproof_contract::Contract);

impl Contract {
    /// Takes each of these pointers to have C's `restrict`: what is written during the call, and
    /// accessed through one of them, is accessed in no other way.
    pub fn noalias(&mut self, names: &str) -> Result<&mut Self, Error> {
        self.add("noalias", names)
    }

    /// Says which registers of an assembly function hold results, or `none`.
    pub fn returns(&mut self, names: &str) -> Result<&mut Self, Error> {
        self.add("returns", names)
    }

    /// Assumes a signed comparison with a number, as `n >= 1`, or a remainder, as `n % 2 == 0`.
    pub fn assume(&mut self, condition: &str) -> Result<&mut Self, Error> {
        self.add("assume", condition)
    }

    fn add(&mut self, keyword: &str, text: &str) -> Result<&mut Self, Error> {
        self.0.add(Clause::parse(keyword, text).map_err(|cause| Error::new(0, cause))?);
        Ok(self)
    }
}

impl From<pipeproof_contract::Error> for Error {
    fn from(error: pipeproof_contract::Error) -> Self {
        Self::new(error.line, error.cause)
    }
}
