//! A proof as plain data. `docs/certificates.md` describes its written form, which is internal.

use std::collections::BTreeMap;

use pipeproof_ir::{Block, Function, Value};
use serde::{Deserialize, Serialize};

use crate::index::{Position, Visit};
use crate::invariant::{Formula, Invariant};

/// The one version of the format that is accepted.
pub const VERSION: u32 = 1;

/// Each choice that a proof makes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    /// [`VERSION`].
    pub version: u32,
    /// Whether the solver is told, at each cut, of the branches that BEFORE took to get there.
    pub background: bool,
    /// Whether the rest is about the two functions as [`pipeproof_ir::straightened`] makes them.
    #[serde(default)]
    pub straightened: bool,
    /// The paths from AFTER's entry.
    pub entry: Paths,
    /// Each of AFTER's cut points, with its invariant and the paths from it.
    pub cuts: BTreeMap<Block, (Invariant, Paths)>,
}

/// The tree of AFTER's paths from one block to the next cuts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paths {
    /// The repeated loads of the known visits.
    pub reloads: Reloads,
    /// The tree in preorder: after a leaf, the steps are those of the latest path that was left open.
    pub steps: Vec<Step>,
}

/// For each repeated load, the earlier access whose value it reads.
pub type Reloads = BTreeMap<Position, Position>;

/// One step along a path. AFTER's pure instructions need none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// BEFORE goes on to this block, and the window gains a visit with these repeated loads.
    Extend(Block, Reloads),
    /// AFTER's next access or call is this event.
    Match(Position),
    /// Its next access is these narrower ones, from the lowest address up.
    Pieces(Vec<Position>),
    /// Its next access has a false guard.
    Disabled,
    /// Two paths go on: in the first the next access has a true guard, and in the second a false.
    Split,
    /// The block is over. A path goes on into each of these successors, and no run takes the others.
    Branch(Vec<Block>),
    /// Two paths go on: in the first this condition of AFTER is true, and in the second false.
    Cases(Value),
    /// This value of AFTER is equal to the formula, which takes its place.
    Rewrite(Value, Formula),
    /// This pure value of AFTER is computed again, from what its operands have been rewritten to.
    Recompute(Value),
    /// The solver is told how this division or remainder of AFTER stands to a guess at the quotient.
    Divide(Value, Formula),
    /// AFTER has entered a cut, and the path goes on through it.
    Pass,
    /// A leaf: AFTER has entered a cut, whose anchor is this visit.
    Arrive(Visit),
    /// A leaf: both functions end.
    Exit,
    /// A leaf: no run gets here.
    Infeasible,
}

/// A certificate with the functions whose blocks and values it numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are the arguments of `check`")]
pub struct CertifiedPair {
    pub certificate: Certificate,
    pub before: Function,
    pub after: Function,
}
