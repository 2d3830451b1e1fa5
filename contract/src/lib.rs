//! What a user promises of a function's inputs, where its language cannot say so.
//!
//! ```text
//! // pipeproof: noalias x0, x1      what is written through either is reached in no other way
//! // pipeproof: returns none        or the registers that hold results
//! // pipeproof: assume x3 >= 1      a signed comparison with a number, or `x3 % 2 == 0`
//! ```
//!
//! It knows no file format. A reader hands [`Comments::read`] its text and the lines of its
//! functions. [`Contract::apply`] then puts a contract on two lowered functions, and needs only to be
//! told which parameter a name stands for. `returns` is the reader's to obey.
//!
//! An assumption becomes a test at the entry of both functions, which leads to `unreachable` if it
//! fails. So nothing above this crate has a rule for contracts: a proof may use what a branch has
//! shown, and a witness never reaches `unreachable`.
//!
//! # Limits
//!
//! An assumption is about one input. That is what lets [`Contract::apply`] decide without a solver
//! whether any input keeps them all, since a contract that none keeps would prove anything.

mod apply;
mod clause;
mod comments;
mod contract;
mod satisfy;
#[cfg(test)]
mod tests;

pub use apply::Input;
pub use clause::{Assumption, Clause, Test};
pub use comments::Comments;
pub use contract::{Contract, Error, Stated};
