//! Proves that a function means the same before and after its loops were software-pipelined, for
//! every trip count, or finds an input on which the two differ.
//!
//! ```
//! use pipeproof::{Function, Options, Verdict, validate};
//!
//! let before: Function = "
//!     func @sum(%p: ptr, %n: i64) {
//!       jump body
//!     body:
//!       %at = phi ptr [entry: %p, body: %next]
//!       %left = phi i64 [entry: %n, body: %rest]
//!       %sum = phi i32 [entry: 0, body: %total]
//!       %x = load i32 [%at]
//!       %total = add %sum, %x
//!       %next = add %at, 4
//!       %rest = sub %left, 1
//!       %more = ne %rest, 0
//!       br %more, body, exit
//!     exit:
//!       ret %total
//!     }".parse()?;
//!
//! // Each trip adds the element that the previous one loaded.
//! let pipelined = "
//!     func @sum(%p: ptr, %n: i64) {
//!       %first = load i32 [%p]
//!       %others = sub %n, 1
//!       %any = ne %others, 0
//!       br %any, kernel, epilog
//!     kernel:
//!       %at = phi ptr [entry: %p, kernel: %next]
//!       %left = phi i64 [entry: %others, kernel: %rest]
//!       %sum = phi i32 [entry: 0, kernel: %total]
//!       %held = phi i32 [entry: %first, kernel: %x]
//!       %x = load i32 [%at + 4]
//!       %total = add %sum, %held
//!       %next = add %at, 4
//!       %rest = sub %left, 1
//!       %more = ne %rest, 0
//!       br %more, kernel, epilog
//!     epilog:
//!       %partial = phi i32 [entry: 0, kernel: %total]
//!       %last = phi i32 [entry: %first, kernel: %x]
//!       %result = add %partial, %last
//!       ret %result
//!     }";
//! let verdict = validate(&before, &pipelined.parse()?, &Options::default());
//! assert!(matches!(verdict, Verdict::Proved(proof) if proof.loops[0].stages == 2));
//!
//! let stale = pipelined.replace("kernel: %x]\n      %result", "kernel: %held]\n      %result");
//! let Verdict::Refuted(refutation) = validate(&before, &stale.parse()?, &Options::default()) else {
//!     panic!("the epilog adds the wrong element");
//! };
//! assert_eq!(refutation.witness.map(|witness| witness.trip_count), Some(2));
//! # Ok::<(), pipeproof::Error>(())
//! ```
//!
//! Functions come from `.loop` text, from LLVM's MIR through a [`Module`], or from a [`builder`].
//!
//! Everything here may be called from many threads at once. Nothing prints, and bad input gives an
//! error.
//!
//! The feature `tools` adds the modules `check`, `run` and `transform`, which do what the program's
//! commands do. The default feature `cli` adds that, and the program.

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod builder;
#[cfg(feature = "tools")]
pub mod check;
#[cfg(feature = "tools")]
mod diagnostic;
#[cfg(feature = "tools")]
mod machine;
#[cfg(feature = "tools")]
mod parsed;
#[cfg(feature = "tools")]
mod report;
#[cfg(feature = "tools")]
pub mod run;
#[cfg(feature = "tools")]
mod source;
#[cfg(feature = "tools")]
pub mod transform;
#[cfg(feature = "tools")]
mod wording;

pub use pipeproof_verdict::{
    Argument, Assembler, Cancellation, Certificate, Certification, Contract, Difference,
    DifferenceKind, Error, Fault, FaultKind, Format, Function, JSON_VERSION, Loop, Module, Note,
    Obligation, Options, Proof, Refutation, Side, Stretch, Unknown, UnknownKind, Verdict, Witness,
    solver_version, validate,
};

#[cfg(feature = "tools")]
pub use {diagnostic::Diagnostic, machine::Machine, parsed::Parsed, source::Source};

#[cfg(all(doctest, feature = "tools"))]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
