//! What the guesser hands to the checker.

use std::collections::BTreeMap;

use pipeproof_ir::{Block, Object, Value};

/// The invariant at each of AFTER's cut points.
pub(crate) type Cuts = BTreeMap<Block, Invariant>;

/// Holds when AFTER has just entered a block and taken its phis. BEFORE has just done the same
/// with `anchor`. That visit to `anchor` is number 0 of the *window*: the visits that BEFORE goes
/// on to make.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Invariant {
    pub(crate) anchor: Block,
    /// This many further visits are sure to stay in the straight loop that `anchor` heads.
    pub(crate) known: usize,
    /// The stores and effects of the window that AFTER has already done, as ascending positions
    /// among its events. AFTER's memory is BEFORE's, with those applied in that order.
    pub(crate) done: Vec<usize>,
    /// What some of AFTER's values are. A pure value that is not listed is still the result of its
    /// instruction, and any other may be anything.
    pub(crate) bindings: Vec<(Value, Meaning)>,
    /// Parts of BEFORE's state, each with what it is equal to.
    pub(crate) pins: Vec<(Part, Pin)>,
}

impl Invariant {
    /// Says only that BEFORE is at `anchor`, with the same memory.
    pub(crate) fn at(anchor: Block) -> Self {
        Self { anchor, known: 0, done: Vec::new(), bindings: Vec::new(), pins: Vec::new() }
    }
}

/// A value of AFTER in BEFORE's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// What `value` is at the end of this visit. Past the known visits, it is what `value` would
    /// be if BEFORE stayed in its loop: a pipelined loop computes its counters ahead.
    Before { value: Value, visit: usize },
    /// A vector whose lanes add up to this phi of the anchor.
    LaneSum { value: Value, lanes: u32 },
    /// What a cell holds at the anchor.
    Cell(Cell),
    /// A counter of AFTER's own: `start`, plus `step` for each iteration that BEFORE has finished.
    Counter { start: Value, step: u128 },
}

/// Some bytes of a hidden array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub(crate) object: Object,
    pub(crate) offset: u64,
    pub(crate) bytes: u32,
}

/// A part of BEFORE's state at an anchor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    /// One of the anchor's phis, or a value that is defined above it.
    Value(Value),
    /// How many iterations the loop with this header, which is around the anchor, has finished.
    Count(Block),
    Cell(Cell),
}

/// What a part is known to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pin {
    Constant(u128),
    Part(Part),
}
