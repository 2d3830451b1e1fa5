//! Points the validator at a real llc.
//!
//! - `llc` makes the pair for each function of a module. Starting llc costs more than compiling a
//!   loop, so modules are large, and a crash or a hang is narrowed to its function.
//! - [`Gate`] does that for given files, and compares two compilers.
//! - [`Campaign`] does it for the C loops that `kernel` draws from seeds. Each batch of results is
//!   a file of its own in a [`Folder`], which is why a campaign resumes and folders merge.
//! - [`Reducer`] shrinks the kernel behind a finding for as long as its signature holds, and
//!   `native` builds a program that shows the witness under QEMU.
//! - An audit takes the validator at its word and then checks: `native` runs each proved function
//!   against the same with no pipelining. [`Fuzzer`] does so for edits of AFTER's text.
//!
//! # Limits
//!
//! - A signature describes a symptom. One bug may have several, and two bugs may share one.
//! - Only generated kernels are reduced and run natively.
//! - A native run shows a wrong result or wrong final memory, but no order of accesses, and a
//!   stray read only if it is far out.

mod campaign;
mod check;
mod error;
mod folder;
mod fuzz;
mod gate;
mod kernel;
mod llc;
mod native;
mod preset;
mod random;
mod reduce;
mod signature;
mod summary;
mod tool;
mod toolchain;

pub use campaign::Campaign;
pub use check::{Bench, Checked, Outcome};
pub use error::Error;
pub use folder::Folder;
pub use fuzz::{Answer, Edit, Escape, Fate, Fuzzer, Injections, Tally};
pub use gate::{Change, Evidence, Gate, Row, Subject};
pub use kernel::Generation;
pub use llc::{Expander, Pair, Pipelining};
pub use native::{Fault, LaterPasses, Reproduced, Symptom};
pub use preset::Preset;
pub use reduce::{Finding, Reduced, Reducer};
pub use summary::{Difference, Group, Hit, Summary};
pub use toolchain::Compiler;
