//! What a reader knows of a function and cannot lower.
//!
//! A reader drops nothing. Whatever has no place in the lowered function is a [`Caveat`], and a pair
//! whose caveats do not agree has no proof.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::{Function, Line, Name};

/// The part of an input that its lowering leaves out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The input's own instructions and tables, with its registers and blocks numbered in order.
    pub listing: String,
    /// In the order of the input.
    pub caveats: Vec<Caveat>,
    /// The parts that a tool wrote, and that it would write the same for the other side.
    pub digests: Vec<Digest>,
}

/// A part of an input, which must be the same in two inputs that both have it in one style.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    /// The part, in words.
    pub part: String,
    /// Stands for the options with which it was written.
    pub style: u64,
    /// Stands for its text.
    pub text: u64,
}

/// One thing that a lowering does not account for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caveat {
    /// What it means for a pair.
    pub kind: CaveatKind,
    /// What two functions that both have it have in common.
    pub key: Name,
    /// It in words, with the input's own names.
    pub cause: Name,
    /// Where the source has it, or 0.
    pub line: Line,
}

impl Caveat {
    /// One whose words are its key.
    pub fn new(kind: CaveatKind, cause: impl Into<Name>, line: Line) -> Self {
        let cause = cause.into();
        Self { kind, key: cause.clone(), cause, line }
    }

    /// The same with another key.
    pub fn known_as(self, key: impl Into<Name>) -> Self {
        Self { key: key.into(), ..self }
    }
}

/// What a [`Caveat`] means for a pair, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CaveatKind {
    /// A spelling that is new to the reader, so that the lowering may be of some other function.
    Unread,
    /// The function cannot be assembled.
    IllFormed,
    /// Something that may or may not be harmless, and that AFTER may have only if BEFORE does.
    Unchecked,
    /// Something that AFTER must have if BEFORE does.
    Required,
    /// Something that both must have, or neither.
    Setting,
}

/// The gravest reason why a proof about two lowerings is not one about their inputs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Discrepancy {
    /// `IllFormed` only if AFTER cannot be assembled and BEFORE can.
    pub kind: CaveatKind,
    /// It in words.
    pub cause: String,
    /// Where AFTER has it, or 0.
    pub line: Line,
}

impl Function {
    /// Whether the input of `after` has the same instructions and tables, up to renaming. Functions
    /// that no reader has lowered are their own inputs, and of those this says nothing.
    pub fn has_source_of(&self, after: &Self) -> bool {
        self.source.listing == after.source.listing && self.source.allows(&after.source).is_ok()
    }
}

impl Source {
    /// Those of `other`'s caveats that this does not have.
    fn lacking<'a>(&self, other: &'a Self) -> impl Iterator<Item = &'a Caveat> {
        let keys = || self.caveats.iter().map(|it| &*it.key);
        // The two lists are usually the same, and then no set is needed.
        let shared = keys().zip(&other.caveats).take_while(|(key, it)| **key == *it.key).count();
        let own = LazyCell::new(move || keys().collect::<FxHashSet<_>>());
        other.caveats[shared..].iter().filter(move |it| !own.contains(&*it.key))
    }

    fn first(&self, kind: CaveatKind) -> Option<&Caveat> {
        self.caveats.iter().find(|it| it.kind == kind)
    }

    /// Checks that `after` has gained no caveat that it may not, and lost none.
    fn allows(&self, after: &Self) -> Result<(), Discrepancy> {
        use CaveatKind::{IllFormed, Required, Setting, Unchecked};
        let gained = self.lacking(after).filter(|it| it.kind != Required).min_by_key(|it| it.kind);
        if let Some(&Caveat { kind, ref cause, line, .. }) = gained {
            return Err(match kind {
                IllFormed if self.first(IllFormed).is_none() => {
                    Discrepancy { kind, cause: cause.to_string(), line }
                }
                _ => {
                    Discrepancy { kind: Unchecked, cause: format!("only in AFTER, {cause}"), line }
                }
            });
        }
        let differs = |ours: &&Digest| {
            let is_same_part = |it: &&Digest| (&it.part, it.style) == (&ours.part, ours.style);
            after.digests.iter().find(is_same_part).is_some_and(|theirs| theirs != *ours)
        };
        let lost = after.lacking(self).find(|it| matches!(it.kind, Required | Setting));
        let cause = match (lost, self.digests.iter().find(differs)) {
            (Some(lost), _) => format!("only in BEFORE, {}", lost.cause),
            (_, Some(digest)) => format!("{} is not the same in the two files", digest.part),
            (None, None) => return Ok(()),
        };
        Err(Discrepancy { kind: Setting, cause, line: 0 })
    }
}

/// Checks that what was not lowered cannot tell the two functions apart.
pub fn compare_sources(before: &Function, after: &Function) -> Result<(), Discrepancy> {
    let kind = CaveatKind::Unread;
    match (after.source.first(kind), before.source.first(kind)) {
        (Some(Caveat { cause, line, .. }), _) => {
            Err(Discrepancy { kind, cause: cause.to_string(), line: *line })
        }
        (_, Some(Caveat { cause, line, .. })) => {
            Err(Discrepancy { kind, cause: format!("{cause} (BEFORE, line {line})"), line: 0 })
        }
        _ => before.source.allows(&after.source),
    }
}
