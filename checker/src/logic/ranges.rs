//! Sets of unsigned numbers, as lists of intervals.

use pipeproof_ir::mask;
use smallvec::{SmallVec, smallvec};

use crate::term::RangeTest;

/// Disjoint intervals, each with its first and last member.
#[derive(Clone, Debug)]
pub(super) struct Ranges(SmallVec<[(u128, u128); 2]>);

impl Ranges {
    /// The values of the test's subject for which it gives `outcome`.
    pub(super) fn of(test: RangeTest, outcome: bool) -> Self {
        let greatest = mask(test.bits);
        let beyond = test.last.wrapping_add(1) & greatest;
        let (first, last) = match outcome {
            true => (test.first, test.last),
            false if beyond == test.first => return Self(SmallVec::new()),
            false => (beyond, test.first.wrapping_sub(1) & greatest),
        };
        Self(if first <= last {
            smallvec![(first, last)]
        } else {
            smallvec![(0, last), (first, greatest)]
        })
    }

    pub(super) fn intersection(&self, other: &Self) -> Self {
        let mut both = SmallVec::new();
        for (a, b) in self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b))) {
            if a.0.max(b.0) <= a.1.min(b.1) {
                both.push((a.0.max(b.0), a.1.min(b.1)));
            }
        }
        Self(both)
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        self.0.iter().any(|a| other.0.iter().any(|b| a.0.max(b.0) <= a.1.min(b.1)))
    }
}
