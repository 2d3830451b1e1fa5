//! How large and how common each thing is. Odds are in percent.

use std::ops::RangeInclusive;
use std::time::Duration;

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

/// How many statements of an epilog an injected fault drops.
pub(crate) const LOST_STATEMENTS: RangeInclusive<usize> = 1..=12;
/// How long a run is, halfway through which a far fault fires.
pub(crate) const FAR_TRIPS: RangeInclusive<u64> = 1_100..=3_000;
pub(crate) const LEAST_FAR_COUNT: u128 = 500;
pub(crate) const FAR_STEPS: u64 = 1 << 22;
/// The trip counts at which a fault is given the chance to show, and the inputs for each.
pub(crate) const PROBED_TRIPS: RangeInclusive<u64> = 0..=64;
pub(crate) const PROBED_VARIANTS: u64 = 3;
pub(crate) const PROBE_STEPS: u64 = 1 << 16;
/// The bytes that choose a fault, and how often they are asked before the pair is given up.
pub(crate) const FAULT_ENTROPY: usize = 48;
pub(crate) const FAULT_ATTEMPTS: u32 = 6;
pub(crate) const FAULT_PATIENCE: Duration = Duration::from_secs(5);
/// How many lines or words of a file are changed before it is read.
pub(crate) const DAMAGES: RangeInclusive<usize> = 1..=8;

/// The loops that are vectorised.
pub(crate) const SUMS: RangeInclusive<usize> = 1..=2;
pub(crate) const TERMS: RangeInclusive<usize> = 1..=2;
pub(crate) const MIXED_SIGNS: u8 = 15;
pub(crate) const LANEWISE: u8 = 15;
pub(crate) const SHARED: u8 = 20;
pub(crate) const ALSO_STORES: u8 = 20;

/// The nests that are unrolled.
pub(crate) const PRIVATE_ARRAYS: RangeInclusive<usize> = 1..=2;
pub(crate) const PRIVATE_ACCESS: u8 = 55;
pub(crate) const STATEMENTS: RangeInclusive<usize> = 0..=3;
pub(crate) const NEST_DEPTH: usize = 3;
pub(crate) const FEW_TRIPS: RangeInclusive<u32> = 1..=6;

/// The pipelines in other compilers' shapes. One that is masked or peeled has one more stage.
pub(crate) const FOREIGN_STAGES: RangeInclusive<usize> = 1..=4;
pub(crate) const FOREIGN_OPERATIONS: RangeInclusive<usize> = 1..=7;
pub(crate) const FOREIGN_UNROLL: RangeInclusive<usize> = 2..=4;
