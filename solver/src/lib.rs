//! Asks Z3 whether conditions on bit-vectors can all hold. It knows nothing of programs or proofs.
//!
//! **This is trusted**, as the checker is: an answer of [`Answer::Unsat`] discharges an obligation.
//! There are two ways to put a question. `integers` is quick on counters and leaves out what is not
//! linear, and `smtlib` says everything, bit by bit.
//!
//! A question is limited by the work that Z3 counts, so that its answer does not depend on how busy
//! the machine is. The time of a [`Budget`] is only a backstop.

mod budget;
mod integers;
mod node;
mod query;
mod smtlib;
mod version;

pub use budget::Budget;
pub use node::{Head, Id, Node, Store, Undefined};
pub use query::{Answer, Model, QUERY_WORK, Question, Theory};
pub use smtlib::Script;
pub use version::{UnsupportedSolver, solver_version};
