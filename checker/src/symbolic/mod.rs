//! Runs both functions on terms, and holds what AFTER does against what BEFORE does.
//!
//! This is public so that a guesser can try steps out, in state of its own. What it shows there
//! counts for nothing until [`check`](crate::check()) has replayed it.

mod arrival;
mod claims;
mod events;
mod formula;
mod matching;
mod pair;
mod semantics;
mod state;
mod unmet;
mod visits;
mod walk;
mod window;

pub use events::{Action, Event, MemoryLocation};
pub use pair::Pair;
pub use state::{AnchorState, COUNT_BITS};
pub use unmet::{Unfounded, Unmet};
pub use visits::{Ahead, Visits};
pub use walk::Walk;
pub use window::{Sources, Window};
