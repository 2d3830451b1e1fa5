//! The rules of a source language that an input must keep to be a witness.
//!
//! No proof reads them: one that ignores a rule only covers more inputs. Those that proofs need are
//! alias facts as well.

use serde::{Deserialize, Serialize};

use crate::{Line, Object, Value};

/// What a reader knows beyond the alias facts. Where a function has these, each access with a
/// claim is also aligned as it says, and lies within one object, which is not at address 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    /// The parameters that point into one object, each with the bytes that follow it there.
    pub pointers: Vec<(Value, u64)>,
    /// The results of loads that are pointers.
    pub loaded_pointers: Vec<Value>,
    /// What parameters, the results of loads and calls, and returned values may be.
    pub constraints: Vec<Constraint>,
    /// The sums, differences, products and left shifts that may not overflow, each with whether
    /// that is meant of signed numbers. An overflow matters only to a branch or an address.
    pub no_wrap: Vec<(Value, bool)>,
    /// The constant objects that have particular bytes, which the reader could not work out.
    pub unread: Vec<Object>,
    /// The variables to which no pointer from outside the function is known to lead.
    #[serde(default)]
    pub unshared: Vec<Object>,
    /// It may not loop for ever.
    pub must_progress: bool,
    /// A rule that cannot be evaluated, in words, and a line that it bears on.
    pub unevaluated: Option<(String, Line)>,
    /// More such, which bear only on whether the access on their line may overlap another.
    #[serde(default)]
    pub unevaluated_overlaps: Vec<(String, Line)>,
}

/// Some bits of a value lie in a range, which may wrap around.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constraint {
    /// The value.
    pub value: Value,
    /// The bits.
    pub mask: u128,
    /// The first number of the range.
    pub start: u128,
    /// How many more there are.
    pub span: u128,
    /// How the source spells the rule.
    pub text: String,
}

impl Constraint {
    /// Whether the value may be `bits`.
    pub fn allows(&self, bits: u128) -> bool {
        (bits & self.mask).wrapping_sub(self.start) & self.mask <= self.span
    }

    /// `bits`, or something like it that is allowed.
    pub fn fit(&self, bits: u128) -> u128 {
        if self.allows(bits) {
            return bits;
        }
        let chosen = self.start.wrapping_add(bits % self.span.saturating_add(1));
        bits & !self.mask | chosen & self.mask
    }
}
