//! How selects and phis choose among the roots of a pointer.
//!
//! LLVM compares two selects on one condition arm by arm, and so too two phis of one block. Any other
//! arm it compares with every arm. It finds two pointers apart only if it finds each such pair apart.

use serde::{Deserialize, Serialize};

use super::{Root, RootKind};
use crate::Name;

/// What decides which of its roots a pointer has.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Choice {
    /// The condition of every select, and the block of every phi, that it is computed through.
    pub deciders: Vec<Name>,
    /// Some of the ways to a root. None passes a value twice.
    pub ways: Vec<Way>,
}

/// One path from a pointer to a root.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Way {
    /// Each decider on it, with the arm that is taken there.
    pub arms: Vec<(Name, Name)>,
    /// Where it ends.
    pub root: Root,
}

impl Choice {
    /// Whether some arms of the two may be compared one by one.
    pub(super) fn shares_a_decider(&self, other: &Self) -> bool {
        self.deciders.iter().any(|it| other.deciders.contains(it))
    }

    /// Whether even so, two roots are compared that cannot be found to be in different objects.
    pub(super) fn meets(&self, other: &Self) -> bool {
        self.ways.iter().any(|ours| other.ways.iter().any(|theirs| ours.meets(theirs)))
    }
}

impl Way {
    fn meets(&self, other: &Self) -> bool {
        let may_be_one = match (self.root.kind, other.root.kind) {
            (RootKind::Plain, RootKind::Plain) => true,
            (RootKind::Unique, RootKind::Unique) => self.root == other.root,
            // An object is apart even from itself, if it is too small for one of the accesses.
            _ => false,
        };
        let agrees = |(decider, arm): &(Name, Name)| {
            other.arms.iter().all(|theirs| theirs.0 != *decider || theirs.1 == *arm)
        };
        may_be_one && self.arms.iter().all(agrees)
    }
}
