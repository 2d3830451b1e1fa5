//! Random loops and schedules, and the properties that are checked on them.
//!
//! Everything random is drawn from an [`arbitrary::Unstructured`], so one generator serves a seed,
//! a property test and a fuzzer. Any bytes, or none, give a well-formed function.
//!
//! A generated function takes its trip count as its first parameter. It never uses `undef`, and
//! only the nests that are made for the unroller have branches in their loops.

mod choose;
mod detection;
mod fault;
mod generate;
mod property;
mod reading;
mod rewrite;
mod schedule;
mod sizes;
mod specimen;

pub use choose::entropy;
pub use detection::{Detection, check_a_fault};
pub use fault::{Broken, FaultKind};
pub use generate::{function, seeded};
pub use property::{Case, Cause, Failure, Passed};
pub use reading::{check_printing, check_reading, damage};
pub use rewrite::{Rewrite, RewriteFault, Rewritten};
pub use schedule::loosen;
pub use sizes::OPERATIONS;
pub use specimen::{Format, Specimen, TestCase};
