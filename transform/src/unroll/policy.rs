//! Which loops to unroll. The rules are those of Intel's Beignet OpenCL compiler.

use std::fmt;

use pipeproof_ir::{Aliasing, Function, Loop, Loops, UnrollHint};

use super::MAX_SIZE;
use super::trips::{MAX_COUNTED, Trips};
use crate::MAX_UNROLL;
use crate::machine::is_private;

/// The most trips of a loop that is unrolled without a hint.
const MAX_TRIPS: u32 = 32;
/// The most times as many trips as its parent that such a loop has.
const MAX_RATIO: u32 = 16;

/// What is done with a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// It is replaced by a copy for each iteration.
    Full {
        /// Whether a hint asked for it, as opposed to a private array.
        is_hinted: bool,
    },
    /// Each trip runs several iterations, as a hint asked.
    Partial {
        /// How many.
        count: u32,
        /// Whether the original loop runs what is left over. If not, each copy has an exit test.
        has_remainder: bool,
    },
    /// It is left alone.
    Rolled(Rolled),
}

/// Why a loop is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Rolled {
    #[error("its hint says so")]
    Hint,
    #[error("its own blocks access no private array")]
    NoPrivateArray,
    #[error("its trip count is not a constant")]
    NotConstant,
    #[error("its trip count is over {0}")]
    TooManyTrips(u32),
    #[error("its trip count is over {MAX_RATIO} times its parent's")]
    OutOfProportion,
    #[error("its hint asks for over {MAX_UNROLL} copies")]
    TooManyCopies,
    #[error("the function would grow past {MAX_SIZE} instructions")]
    TooLarge,
    #[error("once constants were folded, it no longer repeated")]
    Gone,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full { is_hinted: true } => f.write_str("its hint says so"),
            Self::Full { is_hinted: false } => f.write_str("it accesses a private array"),
            Self::Partial { has_remainder: true, .. } => {
                f.write_str("its hint says so; the original loop runs the remainder")
            }
            Self::Partial { has_remainder: false, .. } => {
                f.write_str("its hint says so; each copy keeps its exit test")
            }
            Self::Rolled(reason) => reason.fmt(f),
        }
    }
}

/// Whether the blocks of `ring`, apart from those of its inner loops, access a private array.
pub(super) fn accesses_private_array(
    function: &Function,
    aliasing: &Aliasing,
    loops: &Loops,
    ring: &Loop,
) -> bool {
    let mut insts = super::trips::own_blocks(loops, ring).flat_map(|block| function.insts(block));
    insts.any(|(site, _)| is_private(function, aliasing, site))
}

/// Each loop is judged by itself, so a parent that stays rolled does not hold its children back.
pub(super) fn decide(
    hint: Option<UnrollHint>,
    is_private: bool,
    trips: Trips,
    parent: Option<Trips>,
) -> Decision {
    let (count, parent) = (trips.constant(), parent.and_then(Trips::constant));
    let reason = match (hint, count) {
        (Some(UnrollHint::Off | UnrollHint::Count(0 | 1)), _) => Rolled::Hint,
        (Some(UnrollHint::On), Some(_)) => return Decision::Full { is_hinted: true },
        (Some(UnrollHint::Count(wanted)), Some(count)) if wanted >= count => {
            return Decision::Full { is_hinted: true };
        }
        (Some(UnrollHint::Count(count @ ..=MAX_UNROLL)), _) => {
            return Decision::Partial { count, has_remainder: false };
        }
        (Some(UnrollHint::Count(_)), _) => Rolled::TooManyCopies,
        (None, _) if !is_private => Rolled::NoPrivateArray,
        (_, None) if trips == Trips::Unknown => Rolled::NotConstant,
        (Some(UnrollHint::On), None) => Rolled::TooManyTrips(MAX_COUNTED),
        (None, Some(count @ ..=MAX_TRIPS)) => match parent {
            Some(parent) if count > MAX_RATIO * parent => Rolled::OutOfProportion,
            _ => return Decision::Full { is_hinted: false },
        },
        (None, _) => Rolled::TooManyTrips(MAX_TRIPS),
    };
    Decision::Rolled(reason)
}
