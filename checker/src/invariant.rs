//! What holds at a cut.

use pipeproof_ir::{Block, Object, Prim, Value};
use serde::{Deserialize, Serialize};

use crate::index::{Position, Visit};

/// Holds when AFTER has just entered a block and taken its phis, and BEFORE has just done the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invariant {
    /// BEFORE's block. This is visit 0 of the window.
    pub anchor: Block,
    /// This many further visits are sure to stay in the straight loop that `anchor` heads.
    pub known: usize,
    /// The stores and effects of those visits that AFTER has already done, in ascending order.
    pub done: Vec<Position>,
    /// What some of AFTER's values are. A pure value that is not listed is still the result of its
    /// instruction, and any other may be anything.
    pub bindings: Vec<(Value, Meaning)>,
    /// Parts of BEFORE's state, each with what it is equal to.
    pub pins: Vec<(Part, Pin)>,
    /// If given, the anchor's loop has finished this many iterations for each of some number of
    /// *trips*. Otherwise a trip is one iteration.
    #[serde(default)]
    pub stride: Option<u32>,
    /// Conditions that hold, such as that a counter has not passed its end.
    #[serde(default)]
    pub facts: Vec<Formula>,
}

impl Invariant {
    /// Says only that BEFORE is at `anchor`, with the same memory.
    pub fn at(anchor: Block) -> Self {
        let (known, done, bindings, pins, stride, facts) = <_>::default();
        Self { anchor, known, done, bindings, pins, stride, facts }
    }
}

/// A value of AFTER in BEFORE's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant says what its fields are")]
pub enum Meaning {
    /// What `value` is at the end of `visit`. Past the known visits, it is what `value` would be
    /// if BEFORE stayed in its loop: a pipelined loop computes its counters ahead.
    Before { value: Value, visit: Visit },
    /// A vector whose `lanes` add up to `value`, a phi of the anchor.
    LaneSum { value: Value, lanes: u32 },
    /// What a cell holds at the anchor.
    Cell(Cell),
    /// A counter of AFTER's own: `start`, plus `step` for each trip.
    Counter { start: Value, step: u128 },
}

/// A value, in terms of the state of both functions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Formula {
    /// A width, and a number.
    Constant(u32, u128),
    /// A part of BEFORE's state at the anchor.
    Before(Part),
    /// A value of AFTER that is in scope.
    After(Value),
    /// The number of trips at the anchor.
    Trips,
    /// An operation, the width of its result, and its operands.
    Apply(Prim, u32, Vec<Formula>),
}

/// So many `bytes` at an `offset` into `object`, which is a hidden array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the type says what its fields are")]
pub struct Cell {
    pub object: Object,
    pub offset: u64,
    pub bytes: u32,
}

/// A part of BEFORE's state at an anchor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    /// One of the anchor's phis, or a value that is defined above it.
    Value(Value),
    /// How many iterations the loop with this header, which is around the anchor, has finished.
    Count(Block),
    /// What a cell holds.
    Cell(Cell),
}

/// What a part is known to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pin {
    /// This number.
    Constant(u128),
    /// The same as another.
    Part(Part),
    /// A value with no undefined bits, though some path that is not taken would give it some.
    Defined,
}
