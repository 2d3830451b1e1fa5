//! What the guesses at all the cuts share.

use pipeproof_checker::Cell;
use pipeproof_ir::{Block, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::likeness::Likeness;
use super::liveness::Liveness;
use crate::pair::Pair;
use crate::search::{Failure, Walk};

/// The most cells of one array that are followed.
const MAX_CELLS: u64 = 1024;

pub(crate) struct Guesser<'p> {
    pub(crate) pair: &'p Pair<'p>,
    /// Whether a kernel is first guessed from the ways into it alone.
    pub(super) is_hopeful: bool,
    /// Whether such a guess has been kept.
    pub(crate) has_hoped: bool,
    pub(super) before_liveness: Liveness,
    pub(super) after_liveness: Liveness,
    pub(super) cells: Vec<Cell>,
    pub(super) likeness: Likeness<'p>,
    /// The value of BEFORE that each of AFTER's was last bound to.
    pub(super) twins: FxHashMap<Value, Value>,
    /// The ways back to an outer loop's header at which an earlier guess did not hold.
    pub(super) returns: FxHashMap<Block, Vec<Walk<'p>>>,
    /// What went wrong with guesses on the way, which may say more than a later failure does.
    pub(crate) failures: Vec<Failure<'p>>,
}

impl<'p> Guesser<'p> {
    pub(crate) fn new(pair: &'p Pair<'p>) -> Self {
        Self {
            pair,
            is_hopeful: !pair.uses_solver() && !pair.pins_defined.get() && !pair.may_be_unrolled,
            has_hoped: false,
            before_liveness: Liveness::new(pair.before),
            after_liveness: Liveness::new(pair.after),
            cells: cells(pair),
            likeness: Likeness::new(pair),
            twins: FxHashMap::default(),
            returns: FxHashMap::default(),
            failures: Vec::new(),
        }
    }

    /// One that is not hopeful.
    pub(crate) fn wary(pair: &'p Pair<'p>) -> Self {
        Self { is_hopeful: false, ..Self::new(pair) }
    }
}

/// The cells of the hidden arrays, at each size that they are accessed in.
fn cells(pair: &Pair) -> Vec<Cell> {
    let function = pair.before.function;
    let size = |(&site, &object)| {
        Some((object, function.ty(function.inst(site).accessed_value()?).bytes()))
    };
    let sizes: FxHashSet<_> = pair.hidden.iter().filter_map(size).collect();
    let mut cells = Vec::new();
    for (object, bytes) in sizes {
        let count = function.objects[object].size.map_or(MAX_CELLS, |size| size / u64::from(bytes));
        cells.extend((0..count.min(MAX_CELLS)).map(|index| Cell {
            object,
            offset: index * u64::from(bytes),
            bytes,
        }));
    }
    cells.sort_unstable_by_key(|cell| (cell.object, cell.bytes, cell.offset));
    cells
}
