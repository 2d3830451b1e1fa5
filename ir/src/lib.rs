//! One SSA representation for everything that pipeproof reads, writes, runs and proves.
//!
//! A [`Function`] is a control-flow graph of blocks over bit-vector values of 1 to 128 bits and
//! one byte-addressed, little-endian memory. Every operation is total, and arithmetic wraps. The
//! only undefined behaviour is to break an alias fact ([`Aliasing`]), to access memory outside an
//! object through a pointer based on it, or to reach [`Terminator::Unreachable`].
//!
//! A function is plain data, and may be ill-formed: that is a verdict on a compiler's output, so
//! it has to be representable. [`verify`] says whether it is. Everything else in this crate, and
//! in the crates above it, expects a function that has passed.
//!
//! Beside its code, a function carries three things that change nothing in a run:
//!
//! - a [`Claim`] is what an access tells later passes. BEFORE's are trusted, and AFTER's are shown;
//! - [`Rules`] are those of the source language, which a witness keeps and no proof reads;
//! - its [`Source`] has what the reader could not lower, on which the two sides must agree.
//!
//! Functions come from a [`Builder`] or from [`text`]. [`Analysis`] gathers what the crates above
//! ask about one.

mod alias;
mod analysis;
mod builder;
mod cfg;
mod claim;
mod dead_code;
mod definitions;
mod division;
mod float;
mod forwarding;
mod function;
mod induction;
mod inst;
mod loops;
mod memory;
mod predication;
mod prim;
mod promotion;
mod provenance;
mod references;
mod rules;
mod source;
mod ssa;
mod staging;
mod straighten;
pub mod text;
mod types;
mod undefined;
mod vector;
mod verify;

pub use alias::{AliasClass, AliasFact, Aliasing};
pub use analysis::{Analysis, Verified};
pub use builder::Builder;
pub use cfg::Cfg;
pub use claim::{
    Bound, Choice, Claim, Class, Index, Interval, Location, Pointer, Region, Root, RootKind, Sum,
    Way,
};
pub use dead_code::{Sources, remove_dead_code, remove_dead_code_except};
pub use definitions::{Definition, Definitions, Site};
pub use division::law_of_division;
pub use float::{FloatOp, FloatRelation, Rounding};
pub use forwarding::{Forwarding, Merged};
pub use function::{
    Block, BlockData, Function, Line, Name, Param, Phi, UnrollHint, VERBATIM, Value, ValueData,
    ValueKind,
};
pub use induction::Induction;
pub use inst::{Inst, Op, Terminator};
pub use loops::{Loop, Loops};
pub use memory::{Access, Apart, Base, Bases, Object, ObjectData, ObjectKind, Tag};
pub use prim::{Prim, Relation};
pub use promotion::hidden_accesses;
pub use provenance::untyped::Flow;
pub use rules::{Constraint, Rules};
pub use source::{Caveat, CaveatKind, Digest, Discrepancy, Source, compare_sources};
pub use ssa::Variables;
pub use staging::staged_accesses;
pub use straighten::straightened;
pub use types::{Kind, Type, mask, signed};
pub use undefined::undefined_bits;
pub use vector::{Extension, Lanewise, VectorFamily, VectorOp};
pub use verify::{IllFormed, verify};
