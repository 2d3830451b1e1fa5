//! Deciding conditions: from their form where that is enough, and otherwise by Z3.

mod facts;
mod prover;
mod ranges;
#[cfg(test)]
mod tests;

pub use facts::Facts;
pub use pipeproof_solver::Budget;
pub(crate) use prover::Z3;
pub use prover::{Logic, Obligation, Solver};
