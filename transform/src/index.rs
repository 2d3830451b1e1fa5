//! Indices and counts, each with a type of its own.

use cranelift_entity::entity_impl;

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// An operation of a loop. Nodes are numbered in program order.
    Node "node";
    /// A phi of a loop's header.
    Carried "carried";
    /// A kind of functional unit.
    Unit "unit";
    /// A block of an expanded loop.
    Part "part";
    /// An instruction of an expanded loop.
    Step "step";
    /// A phi of an expanded loop.
    Merge "merge";
}

/// How many initiation intervals after its iteration starts an operation runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stage(pub u32);

/// A cycle within a stage, below the initiation interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cycle(pub u32);

/// An iteration of the original loop, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Iteration(pub u32);
