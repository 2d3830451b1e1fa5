//! How large and how common each thing is. Odds are in percent.

use std::ops::RangeInclusive;

/// How many operations a generated innermost loop has, not counting its phis and its branch.
pub const OPERATIONS: RangeInclusive<usize> = 3..=60;
/// The most operations that one choice adds.
pub(crate) const LONGEST_CHOICE: usize = 5;
/// The most that closing a recurrence and exiting on data add.
pub(crate) const ENDING: usize = 4;
pub(crate) const SHORT_OPERATIONS: RangeInclusive<usize> = 3..=16;
pub(crate) const SHORT: u8 = 50;
/// The bytes that a seed stands for.
pub(crate) const ENTROPY: usize = 4096;

pub(crate) const NARROW_POINTERS: u8 = 20;
pub(crate) const SECOND_LOOP: u8 = 12;
pub(crate) const NEST: u8 = 12;
pub(crate) const ARRAYS: RangeInclusive<usize> = 1..=5;
pub(crate) const MAY_ALIAS: u8 = 25;
pub(crate) const TAGGED: u8 = 30;

pub(crate) const TESTED_AT_TOP: u8 = 8;
pub(crate) const TWO_BLOCKS: u8 = 8;
pub(crate) const TWO_ENTRIES: u8 = 5;
pub(crate) const EXITS_ON_DATA: u8 = 1;
pub(crate) const HAS_EFFECTS: u8 = 10;
pub(crate) const MEMORY_RECURRENCE: u8 = 30;
pub(crate) const RECURRENCE_DISTANCE: RangeInclusive<i64> = 1..=6;
/// How many groups of phis a loop has, besides its counters.
pub(crate) const CARRIED: RangeInclusive<usize> = 0..=3;
pub(crate) const PHI_CHAIN: RangeInclusive<usize> = 2..=4;
pub(crate) const PHI_CYCLE: RangeInclusive<usize> = 1..=3;
pub(crate) const PHI_USED_AFTER: u8 = 25;
pub(crate) const GUARDED: u8 = 5;
/// How far from an array's current element an access is.
pub(crate) const REACH: RangeInclusive<i64> = -3..=3;

/// How many operations of a random schedule are put off, and by how many stages.
pub(crate) const DELAYED: u8 = 25;
pub(crate) const DELAY: RangeInclusive<u32> = 1..=3;
pub(crate) const MOST_STAGES: u32 = 24;
pub(crate) const FORCED_UNROLL: RangeInclusive<u32> = 1..=9;
