//! What an access tells the passes that come later. In MIR, this is its memory operand.
//!
//! A claim changes nothing that a function does. BEFORE's are taken on trust, and a proof has to
//! show AFTER's. Every answer here depends on the claims alone, so equal claims say the same in any
//! function.

mod choice;
mod doubt;
mod pointer;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::choice::{Choice, Way};
use self::pointer::Extent;
pub use self::pointer::{Bound, Index, Interval, Pointer, Region, Root, RootKind, Sum};
use crate::{Access, Inst, Name, Op};

/// All that later passes are told of one access.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// How the source spells it.
    pub text: Name,
    /// What they may assume of this access by itself, each in words that follow "it".
    pub assumptions: Vec<Name>,
    /// It lies within these. With none, it may be anywhere.
    pub locations: Vec<Location>,
}

/// Some bytes, as a claim describes them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The pointer that they are at an offset from.
    pub pointer: Arc<Pointer>,
    /// How far from it they start.
    pub offset: i64,
    /// How many they are. If that is not said, they may be anywhere in the pointer's object.
    pub bytes: Option<u64>,
    /// They are `bytes` times [`Index::VSCALE`], which lies in this interval.
    pub vscale: Option<Interval>,
    /// The reader has found nothing against these being the very bytes of the access.
    pub is_exact: bool,
    /// The block of the source that makes this very access each time that it runs.
    pub home: Option<Name>,
    /// The access has a mask, or was widened, so that its object may have fewer.
    pub is_masked: bool,
    /// The source's access has this many, from the pointer on, or any number if this is the greatest. Some passes that split one give
    /// each piece the same offset.
    #[serde(default)]
    pub whole: Option<u64>,
    /// They may be in another object than their pointer is said to be.
    #[serde(default)]
    pub may_leave_its_object: bool,
    /// Their type and their alias scopes.
    pub classes: Vec<Arc<Class>>,
    /// They have a type or scopes that the reader has made no class of.
    pub has_unread_class: bool,
    /// A number for the pointer and one for each node of metadata. Each stands for all that a later
    /// pass can find out about it, whether the reader understands that or not.
    pub fingerprints: Vec<u64>,
}

/// A class of accesses.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Class {
    /// Its name.
    pub name: Name,
    /// The classes that it is apart from, sorted.
    pub excludes: Vec<Name>,
}

impl Location {
    /// Some bytes at an offset from a pointer of which only the name is known.
    pub fn at(pointer: &str, offset: i64, bytes: u64) -> Self {
        let pointer = Arc::new(Pointer { name: Some(pointer.into()), ..Pointer::default() });
        Self { pointer, offset, bytes: Some(bytes), ..Self::default() }
    }

    /// Whether the two are said not to overlap, given one value for each name.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        let excludes = |ours: &Arc<Class>| {
            other.classes.iter().any(|theirs| ours.excludes.binary_search(&theirs.name).is_ok())
        };
        self.is_apart_by_arithmetic(other)
            || !self.has_pointer_of(other)
                && (self.pointer.has_other_regions(&other.pointer)
                    || self.classes.iter().any(excludes))
    }

    /// Whether offsets and sizes show that the bytes which are touched do not overlap. An access
    /// with a mask may well be to an object that is too small for all of them.
    pub fn is_surely_apart_from(&self, other: &Self) -> bool {
        if self.whole.or(other.whole).is_some() {
            return self.unsplit().is_surely_apart_from(&other.unsplit());
        }
        let may_fit = |a: &Self, b: &Self| {
            a.is_masked && b.pointer.greatest_size.is_some() && a.pointer.roots != b.pointer.roots
        };
        let touched = Self::touched_extent;
        let is_apart = match self.has_pointer_of(other) {
            true => self.is_apart_by_arithmetic(other),
            false => touched(self, other).is_apart_from(touched(other, self)),
        };
        is_apart && !may_fit(self, other) && !may_fit(other, self)
    }

    /// All the bytes that it may be a piece of.
    fn unsplit(&self) -> Self {
        let end = |bytes: u64| bytes.checked_add_signed(self.offset);
        match self.whole {
            Some(whole) => {
                let bytes =
                    self.bytes.and_then(end).map(|end| end.max(whole)).filter(|&it| it < u64::MAX);
                Self { offset: 0, bytes, whole: None, ..self.clone() }
            }
            None => self.clone(),
        }
    }

    /// Whether offsets and sizes alone say so.
    fn is_apart_by_arithmetic(&self, other: &Self) -> bool {
        if self.has_pointer_of(other) {
            let end = |it: &Self| Some(i128::from(it.offset) + i128::from(it.bytes?));
            let ends = end(self).zip(end(other));
            return ends.is_some_and(|(a, b)| a <= other.offset.into() || b <= self.offset.into());
        }
        // LLVM asks about bytes that start at the pointers themselves, so it lengthens the access
        // with the greater offset. An offset that is far too great thus makes it apart from more.
        self.extent(other).is_apart_from(other.extent(self))
    }

    fn has_pointer_of(&self, other: &Self) -> bool {
        self.pointer.name.is_some()
            && self.pointer.name == other.pointer.name
            && self.vscale.or(other.vscale).is_none()
    }

    /// How much longer a later pass makes it, to compare it with `other`.
    fn slack(&self, other: &Self) -> i128 {
        i128::from(self.offset) - i128::from(self.offset.min(other.offset))
    }

    fn extent(&self, other: &Self) -> Extent<'_> {
        let slack = self.slack(other);
        let bytes = self.bytes.filter(|_| self.vscale.is_none() || slack == 0);
        let bytes = bytes.map(|bytes| i128::from(bytes) + slack);
        Extent {
            pointer: &self.pointer,
            bytes,
            vscale: self.vscale,
            is_masked: false,
            least_offset: self.pointer.least_offset,
        }
    }

    /// The same as it really is, where a later pass takes no notice of a mask, and believes each `inbounds`.
    fn touched_extent(&self, other: &Self) -> Extent<'_> {
        let least_offset = if self.pointer.may_stray { 0 } else { self.pointer.least_offset };
        Extent { is_masked: self.is_masked, least_offset, ..self.extent(other) }
    }
}

impl Claim {
    /// Whether `holds` of each location of this and each of `other`, and both have some.
    pub fn is_apart_by(&self, other: &Self, holds: impl Fn(&Location, &Location) -> bool) -> bool {
        let (ours, theirs) = (&self.locations, &other.locations);
        !ours.is_empty()
            && !theirs.is_empty()
            && ours.iter().all(|a| theirs.iter().all(|b| holds(a, b)))
    }
}

impl Inst {
    /// What it tells later passes, if it is an access and tells them anything.
    pub fn claim(&self) -> Option<&Claim> {
        self.access()?.claim.as_deref()
    }

    /// Whether later passes are told that two accesses, of which one is a store, do not overlap in
    /// one run of the block that holds them.
    pub fn is_claimed_apart(&self, other: &Self) -> bool {
        self.claims_with(other, Location::is_apart_from)
    }

    /// Whether a proof may take their word for it. It has better sources for objects and classes.
    pub(crate) fn is_promised_apart(&self, other: &Self) -> bool {
        self.claims_with(other, |a, b| a.is_exact && b.is_exact && a.is_surely_apart_from(b))
    }

    fn claims_with(&self, other: &Self, holds: impl Fn(&Location, &Location) -> bool) -> bool {
        self.conflicting_claims(other).is_some_and(|(a, b)| a.is_apart_by(b, holds))
    }

    /// Their claims, if their order matters. No pass parts the steps of one source instruction.
    fn conflicting_claims<'i>(&'i self, other: &'i Self) -> Option<(&'i Claim, &'i Claim)> {
        let stores = [self, other].iter().any(|inst| matches!(inst.op, Op::Store(_)));
        self.claim().zip(other.claim()).filter(|_| stores && self.line != other.line)
    }
}

impl Access {
    /// Something that later passes may assume of this access, and not of `original`.
    pub fn assumption_beyond(&self, original: &Self) -> Option<&Name> {
        let given = original.claim.as_ref().map_or(&[][..], |claim| &claim.assumptions);
        self.claim.as_ref()?.assumptions.iter().find(|it| !given.contains(it))
    }
}
