//! The trusted core of pipeproof. [`check`] replays a [`Certificate`] that two functions agree, and
//! believes nothing in it. It never searches: each choice is the certificate's, and the first step
//! that fails ends the check. `docs/proof.md` works through an example.
//!
//! # The argument
//!
//! AFTER is *cut* at some of its blocks. At each cut an [`Invariant`] says where BEFORE stands (the
//! *anchor*), and how AFTER's values and memory relate to BEFORE's state there. From the entry, and
//! from any state that a cut's invariant allows, the certificate has a tree of AFTER's paths. Beside
//! a path, BEFORE is run on from the anchor, along edges that the path's conditions force. Those
//! *visits* are the *window*, and their loads, stores and calls are its *events*.
//!
//! Memory is never modelled. Each access or call of AFTER is matched with an event, in such a way
//! that AFTER's memory stays the anchor's with the *done* stores applied in BEFORE's order. A matched
//! load then reads what BEFORE's does, so the two are one term. At the next cut the anchor moves on
//! by a *shift*, and that cut's invariant must hold. By induction on the cuts that a run passes,
//! BEFORE does all that AFTER does. The shift is at least 1 somewhere around each cycle of cuts, so
//! the converse holds too. `proofs/` has a second checker that is proved right by this argument,
//! and a [`Rule`] names each kind of obligation.
//!
//! # An order in which to read it
//!
//! | Files | What to convince yourself of |
//! |---|---|
//! | `certificate`, `invariant`, `rule` | nothing: they are data |
//! | `check`, `bounds`, `replay` | all state is new. Each way on from a path is followed or shown infeasible, and each path ends in a leaf. BEFORE's edges are forced |
//! | `symbolic/matching`, `events` | a match has the event's address and operands, is not done twice, and overlaps no store that it changes places with |
//! | `symbolic/arrival` | a leaf establishes just what `Window::new` and `Walk::new` assume |
//! | `symbolic/state` | what is assumed at a cut with no invariant: pure definitions and branches that dominate the anchor, and closed forms of induction variables |
//! | `symbolic/semantics`, `visits`, `walk` | terms denote what the instructions compute |
//! | `symbolic/formula` | a formula names only what is in scope, and a value is rewritten only to its equal |
//! | `symbolic/window` | a load is given an earlier value only if it must read it |
//! | `symbolic/claims`, `pair` | AFTER's memory operands are true or inherited. Alias facts are BEFORE's alone |
//! | `logic` | a goal passes by a literal, a range, an order, or `unsat` from `pipeproof_solver`, which is trusted too |
//! | `term` | each rewrite keeps a term's value, or its set of values |
//!
//! [`Settings::confirms`] takes the last two rows out of what is trusted, but for the writing of
//! SMT-LIB and the rewrites of undefined bits. To keep that so, whatever relies on two terms' being
//! equal asks [`logic::Logic`], which records it. From `pipeproof_ir` the checker trusts `verify`,
//! `compare_sources`, `Analysis` (dominators, loops, induction variables and undefined bits), alias
//! facts, claims, `hidden_accesses`, `straightened`, `law_of_division`, and the meaning of each primitive.
//!
//! # Limits
//!
//! - Iterations may overlap only in a *straight* loop of BEFORE: one whose blocks form a ring, once
//!   its branches are if-converted.
//! - Each access of AFTER must be one of BEFORE's, or be tiled by several. Each store must be kept,
//!   unless it is to a private array that AFTER never names.
//! - Floating-point and opaque operations are equal only when their operands are.
//! - The solver has a limit of work for each question.

mod bounds;
mod certificate;
mod check;
mod index;
mod invariant;
pub mod logic;
mod rejection;
mod replay;
mod rule;
mod stack;
pub mod symbolic;
pub mod term;
#[cfg(test)]
mod tests;

pub use certificate::{Certificate, CertifiedPair, Paths, Reloads, Step, VERSION};
pub use check::{Accepted, Settings, check, check_with};
pub use index::{Position, Visit};
pub use invariant::{Cell, Formula, Invariant, Meaning, Part, Pin};
pub use rejection::Rejection;
pub use rule::Rule;
pub use stack::with_stack;
