//! What the source's own rules say of a pointer, and when that keeps two accesses apart.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Choice;
use crate::{Name, signed};

/// A pointer of the source. Two names that are equal stand for one value, and `None` for a value
/// that is equal to no other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pointer {
    /// Its name.
    pub name: Option<Name>,
    /// Its width.
    pub bits: u32,
    /// It points into one of these. With none, it may point anywhere.
    pub regions: Vec<Region>,
    /// The arguments, objects and results that it is computed from. With none, a later pass may
    /// know more of where it comes from than the reader does.
    pub roots: Vec<Root>,
    /// How it comes to have one of several roots, if that is known.
    #[serde(default)]
    pub choice: Option<Choice>,
    /// Some step from a root adds a variable to it, and has to stay within its object.
    pub has_inbounds_index: bool,
    /// Its object has at least this many bytes.
    pub least_size: u64,
    /// Its object has at most this many.
    pub greatest_size: Option<u64>,
    /// It is at least this far into its object.
    pub least_offset: u64,
    /// It comes from a pointer that may lie before its object, so that may not be true: PowerPC's
    /// preparation of loops says `inbounds` of the step back in.
    #[serde(default)]
    pub may_stray: bool,
    /// It is at most this far.
    pub greatest_offset: Option<u64>,
    /// How it is computed.
    pub sum: Option<Sum>,
    /// How far it is from each pointer that it is computed from.
    pub bounds: Vec<Bound>,
}

/// A pointer that is computed from no other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Root {
    /// Its name.
    pub name: Name,
    /// What can be known of it.
    pub kind: RootKind,
}

/// What can be known of a [`Root`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RootKind {
    /// Nothing: it may be anywhere in the object of any other such root.
    Plain,
    /// No access goes through it, as none does through null.
    Nothing,
    /// Some pointers are not into its object.
    Unique,
    /// It is the start of an object.
    Object {
        /// The reader knows as much of the object's size as a later pass can.
        is_measured: bool,
    },
}

/// A part of memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Region {
    /// All that the caller can reach, the shared regions included.
    Outside,
    /// One object that the caller can reach.
    Shared(Name),
    /// One that is reached in no other way.
    Own(Name),
}

/// The integers from one to another, both included. Arithmetic on them saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interval {
    /// The first.
    pub least: i128,
    /// The last.
    pub greatest: i128,
}

/// A base, plus a constant, plus multiples of integers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sum {
    /// The pointer that the rest is added to.
    pub base: Name,
    /// In bytes.
    pub constant: i128,
    /// The multiples.
    pub indices: Vec<Index>,
    /// It holds of integers, and not only modulo the size of the address space.
    pub is_exact: bool,
    /// Nothing in it is subtracted.
    pub is_unsigned: bool,
}

/// A multiple of an integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Index {
    /// The integer's name.
    pub name: Option<Name>,
    /// What it is multiplied by.
    pub scale: i128,
    /// What it may be.
    pub range: Interval,
    /// There is no more to be known of it than that.
    pub is_understood: bool,
}

/// The distance from another pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bound {
    /// That pointer's name.
    pub from: Name,
    /// Its position among the parameters, if it is one.
    pub param: Option<usize>,
    /// In bytes. Unless no wrap-around is allowed, it is within a quarter of the address space.
    pub distance: Interval,
}

impl Interval {
    /// The integers from `least` to `greatest`.
    pub const fn new(least: i128, greatest: i128) -> Self {
        Self { least, greatest }
    }

    /// One integer.
    pub const fn of(number: i128) -> Self {
        Self::new(number, number)
    }

    /// What the sum of a member of each may be.
    pub fn plus(self, other: Self) -> Self {
        let greatest = self.greatest.saturating_add(other.greatest);
        Self::new(self.least.saturating_add(other.least), greatest)
    }

    /// What a member times `factor` may be.
    pub fn times(self, factor: i128) -> Self {
        let (a, b) = (self.least.saturating_mul(factor), self.greatest.saturating_mul(factor));
        Self::new(a.min(b), a.max(b))
    }

    /// Whether `other` holds all of it.
    pub fn is_within(self, other: Self) -> bool {
        other.least <= self.least && self.greatest <= other.greatest
    }

    /// What the two have in common. If that is nothing, `other` will do.
    pub fn meet(self, other: Self) -> Self {
        let both = Self::new(self.least.max(other.least), self.greatest.min(other.greatest));
        if both.least <= both.greatest { both } else { other }
    }

    /// The least interval that holds both.
    pub fn join(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.greatest.max(other.greatest))
    }
}

impl Index {
    /// The name of the factor by which a scalable vector is longer than its least length.
    pub const VSCALE: &str = "vscale";
    /// Ends the name of the number of iterations that a loop has finished.
    pub const ITERATIONS: &str = " iterations";

    /// Whether it stands for the steps of a phi, which LLVM does not add up.
    pub fn is_count(&self) -> bool {
        self.name.as_ref().is_some_and(|it| it.ends_with(Self::ITERATIONS))
    }
}

impl Pointer {
    /// Whether the two cannot point into the same part of memory.
    pub fn has_other_regions(&self, other: &Self) -> bool {
        let meet = |a: &Region, b: &Region| match (a, b) {
            (Region::Outside, Region::Shared(_)) | (Region::Shared(_), Region::Outside) => true,
            _ => a == b,
        };
        !self.regions.is_empty()
            && !other.regions.is_empty()
            && !self.regions.iter().any(|a| other.regions.iter().any(|b| meet(a, b)))
    }
}

/// Some bytes that start at a pointer.
#[derive(Clone, Copy)]
pub(super) struct Extent<'a> {
    pub(super) pointer: &'a Pointer,
    pub(super) bytes: Option<i128>,
    pub(super) vscale: Option<Interval>,
    /// It may touch none of them.
    pub(super) is_masked: bool,
    pub(super) least_offset: u64,
}

impl Extent<'_> {
    pub(super) fn is_apart_from(self, other: Self) -> bool {
        let one_way = |a: Self, b: Self| {
            a.is_too_large_for(b) || b.bytes.is_some() && a.ends_before(b).unwrap_or(false)
        };
        one_way(self, other) || one_way(other, self)
    }

    /// Whether the distance is a sum of which the reader knows all that can be known.
    pub(super) fn has_plain_distance_to(self, other: Self) -> bool {
        // LLVM 19 cuts a size down to the width of a pointer.
        let fits = |it: Self| it.bytes.is_some_and(|bytes| bytes >> it.pointer.bits == 0);
        fits(self) && fits(other) && self.has_plain_sum_to(other) == Some(true)
    }

    fn has_plain_sum_to(self, other: Self) -> Option<bool> {
        let (ours, theirs) = (self.pointer.sum.as_ref()?, other.pointer.sum.as_ref()?);
        let mut indices = Indices::default();
        indices.add(&theirs.indices, 1)?;
        indices.add(&ours.indices, -1)?;
        let is_left = |index: &&Index| {
            indices.0.iter().any(|&(name, scale, _)| scale != 0 && name == index.name.as_deref())
        };
        let left: Vec<_> = ours.indices.iter().chain(&theirs.indices).filter(is_left).collect();
        let is_ordered = (ours.is_unsigned || theirs.is_unsigned)
            && ours.constant != theirs.constant
            && indices.0.iter().any(|&(_, scale, _)| scale == 0);
        // LLVM may know the sign or the stride of an index where the reader does not. Neither parts
        // two accesses that overlap when it is zero.
        let gap = theirs.constant.checked_sub(ours.constant)?;
        let may_meet =
            (1 - other.bytes?..self.bytes?).contains(&gap) || left.iter().all(|it| it.is_count());
        Some(
            ours.base == theirs.base
                && (left.is_empty()
                    || !is_ordered && may_meet && left.iter().all(|it| it.is_understood)),
        )
    }

    fn size(self) -> Option<Interval> {
        Some(self.vscale.unwrap_or(Interval::of(1)).times(self.bytes?))
    }

    /// An access lies within one object, so that object is not one that is too small.
    fn is_too_large_for(self, other: Self) -> bool {
        let touched = self.size().filter(|_| !self.is_masked).map_or(0, |it| it.least);
        let end = i128::from(self.least_offset) + touched;
        let needed = end.max(self.pointer.least_size.into());
        other.pointer.greatest_size.is_some_and(|size| needed > size.into())
    }

    /// Whether this ends before `other` starts, if they are in one object at all.
    fn ends_before(self, other: Self) -> Option<bool> {
        let (ours, theirs, size) = (self.pointer, other.pointer, self.size()?.greatest);
        let by_offsets = |offset: u64| size + i128::from(offset) <= other.least_offset.into();
        let by_bounds = |a: &Bound| {
            let clears = |b: Interval| {
                let spread = b.greatest - a.distance.least;
                a.distance.greatest + size <= b.least
                    && (a.distance.least >= 0 || spread <= (3 << ours.bits) / 4)
            };
            theirs.bounds.iter().any(|b| a.from == b.from && clears(b.distance))
        };
        Some(
            ours.greatest_offset.is_some_and(by_offsets)
                || ours.bounds.iter().any(by_bounds)
                || self.is_clear_by_sums(other)?,
        )
    }

    /// Whether every possible distance up to `other` is past the end of this, or every one lies in
    /// the gap that two accesses with a common stride leave.
    fn is_clear_by_sums(self, other: Self) -> Option<bool> {
        let (ours, theirs) = (self.pointer.sum.as_ref()?, other.pointer.sum.as_ref()?);
        if ours.base != theirs.base {
            return None;
        }
        let (bits, size) = (self.pointer.bits, self.size()?.greatest);
        let wrapped = |number: i128| signed(number.cast_unsigned() % (1 << bits), bits);
        let constant = theirs.constant.checked_sub(ours.constant)?;
        let mut indices = Indices::default();
        indices.add(&theirs.indices, 1)?;
        indices.add(&ours.indices, -1)?;

        let space = if ours.is_exact && theirs.is_exact { 0 } else { 1 << bits };
        let stride = indices.0.iter().fold(space, |stride, &(_, scale, _)| gcd(stride, scale));
        if let Some(phase) = constant.checked_rem_euclid(i128::try_from(stride).ok()?)
            && phase >= size
            && stride.cast_signed() - phase >= other.size()?.greatest
        {
            return Some(true);
        }

        let mut gap = wrapped(constant);
        match self.vscale {
            Some(range) => indices.add_one(Some(Index::VSCALE), -self.bytes?, range)?,
            None => gap -= size,
        }
        let parts = indices.0.iter().map(|&(_, scale, range)| range.times(wrapped(scale)));
        let room = Interval::new(0, (1 << bits) / 2);
        Some(parts.fold(Interval::of(gap), Interval::plus).is_within(room))
    }
}

/// Names, scales and ranges, with each name once.
#[derive(Default)]
struct Indices<'a>(SmallVec<[(Option<&'a str>, i128, Interval); 4]>);

impl<'a> Indices<'a> {
    fn add(&mut self, indices: &'a [Index], sign: i128) -> Option<()> {
        let mut indices = indices.iter();
        indices.try_for_each(|it| {
            self.add_one(it.name.as_deref(), it.scale.checked_mul(sign)?, it.range)
        })
    }

    fn add_one(&mut self, name: Option<&'a str>, scale: i128, range: Interval) -> Option<()> {
        match self.0.iter_mut().find(|(known, ..)| name.is_some() && *known == name) {
            Some((_, sum, _)) => *sum = sum.checked_add(scale)?,
            None => self.0.push((name, scale, range)),
        }
        Some(())
    }
}

fn gcd(a: u128, b: i128) -> u128 {
    let (mut a, mut b) = (a, b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
