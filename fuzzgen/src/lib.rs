//! Random loops and schedules, and the properties that are checked on them.
//!
//! Everything random is drawn from an [`arbitrary::Unstructured`], so one generator serves a seed,
//! a property test and a fuzzer. Any bytes, or none, give a well-formed function.
//!
//! A generated function takes its trip count as its first parameter. Its loops have no branches
//! in their bodies, and it never uses `undef`.

mod choose;
mod generate;
mod property;
mod schedule;
mod sizes;

pub use choose::entropy;
pub use generate::{function, seeded};
pub use property::{Case, Cause, Failure, Passed};
pub use schedule::loosen;
pub use sizes::OPERATIONS;
