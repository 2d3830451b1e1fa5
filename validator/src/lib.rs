//! Looks for a proof that two functions agree for every input, or for an input on which they do not.
//!
//! `guess` proposes an invariant at each of AFTER's loop headers, and `search` finds the steps from
//! each to the next. The result is a certificate, and `pipeproof_checker` alone decides whether it is
//! a proof. When none comes out, `refute` uses the obligation that failed to steer a search for a
//! witness, and the interpreter alone decides whether that is a refutation. So of all the code here,
//! a verdict rests only on `validate`, `attempt` and, for `unchanged`, `renaming`.
//!
//! Nothing here knows of a target or an expander. Why a guess failed is told to `tracing`, at the
//! level `debug`.
//!
//! # Limits
//!
//! Those of the checker, and: a kernel must be in its steady state from its first trip, and at most
//! 20,000 blocks are run from one cut.

mod attempt;
mod export;
mod fingerprint;
mod goal;
mod guess;
mod limit;
mod log;
mod model;
mod options;
mod pair;
mod proof;
mod refute;
mod renaming;
mod search;
mod shapes;
mod solver;
#[cfg(test)]
mod tests;
mod validate;
mod verdict;
mod volatility;

pub use export::SmtScript;
pub use goal::Goal;
pub use limit::Limit;
pub use options::{MAX_INSTRUCTIONS, Options};
pub use pipeproof_solver::{UnsupportedSolver, solver_version};
pub use proof::{LoopSummary, Proof};
pub use refute::{Runnable, Runnables};
pub use validate::{validate, validate_with};
pub use verdict::{Refutation, Unknown, Verdict, Witness};
