//! Symbolic values: a hash-consed graph of bit-vector terms, each kept in a normal form.
//!
//! A term that may have undefined bits stands for a set of values, and each occurrence of it picks
//! its own. Such a term is *indefinite*. No rewrite assumes that two occurrences of one are equal.

mod arithmetic;
mod bits;
mod boolean;
mod graph;
mod simplify;
mod terms;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use arithmetic::RangeTest;
pub use graph::{Graph, Head, Id, Node, Symbol};
pub use pipeproof_solver::Store;
pub use terms::{Term, Terms};
