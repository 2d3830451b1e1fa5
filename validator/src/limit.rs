//! The limits on a search. They count work and not time, so that load does not change a verdict.

use pipeproof_solver::QUERY_WORK;

/// How many blocks may be run from one cut, over all its paths, beyond those of the function.
pub(crate) const MAX_BLOCKS_FROM_A_CUT: usize = 20_000;

/// How often a path may go round a loop with no cut, as it does for a small constant trip count.
pub(crate) const MAX_LAPS: usize = 40;

/// The solver's work for one attempt at a proof, or for one aim at a witness.
pub(crate) const ATTEMPT_WORK: u64 = 3 * QUERY_WORK as u64;

/// A limit that was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// One question was too hard.
    #[error("the solver reached its limit of work for one question")]
    Question,
    /// All the questions together were.
    #[error("the solver reached its limit of work for one attempt")]
    Attempt,
    /// There are too many paths.
    #[error("the limit of {MAX_BLOCKS_FROM_A_CUT} blocks on the paths from one cut was reached")]
    Blocks,
    /// A loop has no invariant, and does not end soon.
    #[error("a loop with no invariant reached the limit of {MAX_LAPS} trips")]
    Laps,
    /// The backstop, which ended only a further attempt.
    #[error("a further attempt reached the time limit")]
    Time,
}
