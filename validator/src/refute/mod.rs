//! The search for a witness. It is untrusted: whatever it proposes, the interpreter replays.
//!
//! It tries plausible inputs of growing size; then the failed obligation's own model, which can lie
//! millions of iterations out; then inputs that the solver has made to run the suspect loop a set
//! number of times. A pair with scalable vectors is run at each length in turn.

mod refuter;
mod route;
mod runnable;
mod search;
mod steer;
mod strategy;

pub use runnable::{Runnable, Runnables};
pub(crate) use search::Search;
