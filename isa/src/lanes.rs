//! What vector units do to a lane, and to a row of lanes.

use pipeproof_ir::{FloatOp, FloatRelation, Prim};

use crate::Expr;

/// The lanes of a vector, the lowest first. Those of a mask have one bit.
pub(crate) type Lanes<'e> = Vec<Expr<'e>>;

/// To let each lane pick any other takes the square of their number, so there may be only so many.
pub(crate) const MAX_SHUFFLED: usize = 128;

impl<'e> Expr<'e> {
    /// As [`Self::select`], with nothing emitted if this bit is a constant.
    pub(crate) fn choose(self, then: Self, otherwise: Self) -> Self {
        match self.number() {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.select(then, otherwise),
        }
    }

    pub(crate) fn doubled(self, is_signed: bool) -> Self {
        self.extend(is_signed, 2 * self.bits())
    }

    pub(crate) fn least(self, is_signed: bool, other: Self) -> Self {
        self.binary(if is_signed { Prim::SMin } else { Prim::UMin }, other)
    }

    pub(crate) fn greatest(self, is_signed: bool, other: Self) -> Self {
        self.binary(if is_signed { Prim::SMax } else { Prim::UMax }, other)
    }

    pub(crate) fn distance(self, is_signed: bool, other: Self) -> Self {
        self.greatest(is_signed, other) - self.least(is_signed, other)
    }

    pub(crate) fn shift_right(self, is_signed: bool, amount: Self) -> Self {
        if is_signed { self.ashr(amount) } else { self >> amount }
    }

    /// The number of `bits` bits that is nearest to this one.
    pub(crate) fn clip(self, is_signed: bool, bits: u32) -> Self {
        let greatest = (self.like(1) << i64::from(bits - u32::from(is_signed))) - 1;
        let below = self.least(is_signed, greatest);
        if is_signed { below.greatest(true, !greatest) } else { below }.low(bits)
    }

    pub(crate) fn saturating_add(self, is_signed: bool, other: Self) -> Self {
        (self.doubled(is_signed) + other.doubled(is_signed)).clip(is_signed, self.bits())
    }

    pub(crate) fn saturating_sub(self, is_signed: bool, other: Self) -> Self {
        match is_signed {
            true => (self.doubled(true) - other.doubled(true)).clip(true, self.bits()),
            false => self - self.least(false, other),
        }
    }

    /// Half the sum, rounded down or up.
    pub(crate) fn mean(self, is_signed: bool, other: Self, rounds_up: bool) -> Self {
        (self.doubled(is_signed) + other.doubled(is_signed) + i64::from(rounds_up))
            .extract(1, self.bits())
    }

    /// A comparison of floats by its usual two letters. Any other asks whether they are unordered.
    pub(crate) fn fcompare_by_name(self, name: &str, other: Self) -> Self {
        match name {
            "EQ" => self.fcompare(FloatRelation::Eq, other),
            "NE" => !self.fcompare(FloatRelation::Eq, other),
            "LT" => self.fcompare(FloatRelation::Lt, other),
            "LE" => self.fcompare(FloatRelation::Le, other),
            "GT" => other.fcompare(FloatRelation::Lt, self),
            "GE" => other.fcompare(FloatRelation::Le, self),
            _ => self.fcompare(FloatRelation::Unordered, other),
        }
    }

    pub(crate) fn fadd(self, other: Self) -> Self {
        self.float(FloatOp::Add, &[other])
    }

    pub(crate) fn fsub(self, other: Self) -> Self {
        self.float(FloatOp::Sub, &[other])
    }

    pub(crate) fn fmul(self, other: Self) -> Self {
        self.float(FloatOp::Mul, &[other])
    }

    pub(crate) fn fdiv(self, other: Self) -> Self {
        self.float(FloatOp::Div, &[other])
    }

    pub(crate) fn fabs(self) -> Self {
        self.float(FloatOp::Abs, &[])
    }
}

/// Whether `amount`, which has any width, is below `limit`.
fn is_below(amount: Expr, limit: usize) -> Expr {
    amount.zext(64).ult(limit as i64)
}

/// The lane at `index`, or zero if there is none.
pub(crate) fn pick<'e>(lanes: &[Expr<'e>], index: Expr<'e>) -> Expr<'e> {
    let (mut left, index) = (lanes.to_vec(), index.zext(64));
    for position in 0..lanes.len().next_power_of_two().ilog2() {
        let bit = index.bit(position);
        left = left.chunks(2).map(|two| bit.choose(two[two.len() - 1], two[0])).collect();
    }
    is_below(index, lanes.len()).choose(left[0], left[0].like(0))
}

/// Each lane moved `amount` places toward the lowest, with zeros coming in.
pub(crate) fn slide_down<'e>(lanes: &[Expr<'e>], amount: Expr<'e>) -> Lanes<'e> {
    let (mut moved, zero, amount) = (lanes.to_vec(), lanes[0].like(0), amount.zext(64));
    for position in 0..lanes.len().next_power_of_two().ilog2() {
        let (bit, step) = (amount.bit(position), 1 << position);
        let lane = |at: usize| bit.choose(*moved.get(at + step).unwrap_or(&zero), moved[at]);
        moved = (0..lanes.len()).map(lane).collect();
    }
    let is_within = is_below(amount, lanes.len());
    moved.into_iter().map(|lane| is_within.choose(lane, zero)).collect()
}

/// The first `amount` lanes of `low`, and then those of `lanes`.
pub(crate) fn slide_up<'e>(low: &[Expr<'e>], lanes: &[Expr<'e>], amount: Expr<'e>) -> Lanes<'e> {
    let reversed: Lanes = lanes.iter().rev().copied().collect();
    let moved = slide_down(&reversed, amount).into_iter().rev();
    let lane = |(at, (&low, moved))| is_below(amount, at + 1).choose(moved, low);
    low.iter().zip(moved).enumerate().map(lane).collect()
}

/// `combine` of `start` and each active lane in turn.
pub(crate) fn fold<'e>(
    start: Expr<'e>,
    active: &[Expr<'e>],
    lanes: &[Expr<'e>],
    combine: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>,
) -> Expr<'e> {
    lanes
        .iter()
        .zip(active)
        .fold(start, |all, (&lane, is_on)| is_on.choose(combine(all, lane), all))
}

/// For each bit of a mask, whether any below it is set.
pub(crate) fn any_below<'e>(mask: &[Expr<'e>]) -> Lanes<'e> {
    let next = |any: &mut Expr<'e>, &bit: &Expr<'e>| Some(std::mem::replace(any, *any | bit));
    mask.iter().scan(mask[0].like(0), next).collect()
}

/// Whether any bit of a mask is set.
pub(crate) fn any<'e>(mask: &[Expr<'e>]) -> Expr<'e> {
    mask.iter().fold(mask[0].like(0), |any, &bit| any | bit)
}

/// How many bits of a mask are set, as a number of 64 bits.
pub(crate) fn count<'e>(mask: &[Expr<'e>]) -> Expr<'e> {
    mask.iter().fold(mask[0].like(0).zext(64), |sum, bit| sum + bit.zext(64))
}

/// The position of the last bit of a mask that is set, or -1, as a number of 64 bits.
pub(crate) fn last<'e>(mask: &[Expr<'e>]) -> Expr<'e> {
    let none = mask[0].like(1).sext(64);
    mask.iter().zip(0..).fold(none, |found, (bit, at)| bit.choose(none.like(at), found))
}

/// The same for the first.
pub(crate) fn first<'e>(mask: &[Expr<'e>]) -> Expr<'e> {
    let none = mask[0].like(1).sext(64);
    let lanes = mask.iter().enumerate().rev();
    lanes.fold(none, |found, (at, bit)| bit.choose(none.like(at as i64), found))
}

/// `combine` of the two lanes at each place.
pub(crate) fn zip<'e>(
    a: &[Expr<'e>],
    b: &[Expr<'e>],
    combine: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>,
) -> Lanes<'e> {
    a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
}

/// The lanes of `then` where `mask` is set, and elsewhere those of `otherwise`.
pub(crate) fn merge<'e>(mask: &[Expr<'e>], then: &[Expr<'e>], otherwise: &[Expr<'e>]) -> Lanes<'e> {
    let choices = then.iter().zip(otherwise);
    mask.iter().zip(choices).map(|(bit, (&then, &otherwise))| bit.choose(then, otherwise)).collect()
}
