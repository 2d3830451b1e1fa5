//! Shrinks a finding for as long as its signature holds, and makes a bug report of it.

mod anonymous;
mod bare;
mod file;
mod interest;
mod issue;
mod kernel;
mod lit;
mod report;

pub use file::{FileReducer, Suspect};
pub use interest::Interest;
pub use kernel::{Finding, Reducer};
pub use report::{Origin, Reduced};
