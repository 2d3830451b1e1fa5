//! Operations that several targets have, in terms of the primitive ones.

use pipeproof_ir::{FloatOp, FloatRelation, Prim, Type};
use smallvec::smallvec;

use crate::{Expr, Second, Wide};

impl<'e> Expr<'e> {
    /// The low `bits` bits, extended back to the same width.
    pub fn extend_low(self, is_signed: bool, bits: u32) -> Self {
        self.low(bits).extend(is_signed, self.bits())
    }

    /// Rotated by an amount that is taken modulo the width.
    pub(crate) fn rotate_right(self, amount: impl Second<'e>) -> Self {
        let bits = i64::from(self.bits());
        let amount = amount.beside(self).resize(self.bits()) & (bits - 1);
        match amount.number() {
            Some(0) => self,
            _ => (self >> amount) | (self << (self.like(bits) - amount)),
        }
    }

    pub(crate) fn rotate_left(self, amount: impl Second<'e>) -> Self {
        self.rotate_right(-amount.beside(self))
    }

    pub(crate) fn abs(self) -> Self {
        self.slt(0).select(-self, self)
    }

    pub(crate) fn trailing_zeros(self) -> Self {
        self.unary(Prim::BitReverse).unary(Prim::Clz)
    }

    /// The full product, of twice the width.
    pub(crate) fn widening_mul(self, is_signed: bool, other: Self) -> Self {
        let bits = 2 * self.bits();
        self.extend(is_signed, bits) * other.extend(is_signed, bits)
    }

    pub(crate) fn high_half(self) -> Self {
        self.extract(self.bits() / 2, self.bits() / 2)
    }

    /// The quotient, or zero if the divisor is.
    pub(crate) fn divide_or_zero(self, is_signed: bool, divisor: Self) -> Self {
        let quotient = self.binary(if is_signed { Prim::SDiv } else { Prim::UDiv }, divisor);
        divisor.differs(0).select(quotient, 0)
    }

    /// The sum with `other` and a carry, and the carry out of it.
    pub(crate) fn add_with_carry(self, other: Self, carry: Self) -> (Self, Self) {
        let sum = self + other + carry.zext(self.bits());
        (sum, sum.ult(self) | (carry & sum.equals(self)))
    }

    /// A signed value, held to the range of a signed or an unsigned number of `bits` bits.
    pub(crate) fn saturate(self, is_signed: bool, bits: u32) -> Self {
        let limit = 1i64 << bits.saturating_sub(is_signed.into()).min(62);
        self.binary(Prim::SMin, limit - 1).binary(Prim::SMax, if is_signed { -limit } else { 0 })
    }

    /// Its lanes of `bits` bits, the lowest first.
    pub(crate) fn lanes(self, bits: u32) -> impl DoubleEndedIterator<Item = Self> {
        (0..(self.bits() / bits).max(1)).map(move |lane| self.extract(lane * bits, bits))
    }

    pub(crate) fn lane(self, bits: u32, index: u32) -> Self {
        self.extract(index.saturating_mul(bits), bits)
    }

    /// Copies of it, side by side, in `bits` bits.
    pub(crate) fn splat(self, bits: u32) -> Self {
        let mut all = self;
        for _ in 0..(bits / self.bits()).max(1).ilog2() {
            all = all.above(all);
        }
        all
    }

    /// With the bytes of each lane of `bits` bits in the opposite order.
    pub(crate) fn swap_bytes(self, bits: u32) -> Self {
        let bytes = self.lanes(bits).flat_map(|lane| lane.lanes(8).rev());
        bytes.reduce(|low, high| high.above(low)).unwrap_or(self)
    }

    pub(crate) fn fneg(self) -> Self {
        self.float(FloatOp::Neg, &[])
    }

    pub(crate) fn fneg_if(self, negate: bool) -> Self {
        if negate { self.fneg() } else { self }
    }

    /// `self * factor + addend`, rounded once.
    pub(crate) fn fma(self, factor: Self, addend: Self) -> Self {
        self.float(FloatOp::Fma, &[factor, addend])
    }

    pub(crate) fn fcompare(self, relation: FloatRelation, other: Self) -> Self {
        self.float(FloatOp::Compare(relation), &[other])
    }

    pub(crate) fn is_nan(self) -> Self {
        self.fcompare(FloatRelation::Unordered, self)
    }

    /// The same number as a float of `bits` bits.
    pub fn fconvert(self, bits: u32) -> Self {
        self.float_to(FloatOp::Convert, bits, &[])
    }

    pub(crate) fn int_to_float(self, is_signed: bool, bits: u32) -> Self {
        self.float_to(
            if is_signed { FloatOp::FromSigned } else { FloatOp::FromUnsigned },
            bits,
            &[],
        )
    }

    /// Toward zero and saturating, with zero for a NaN.
    pub(crate) fn float_to_int(self, is_signed: bool, bits: u32) -> Self {
        self.float_to(if is_signed { FloatOp::ToSigned } else { FloatOp::ToUnsigned }, bits, &[])
    }

    /// This float with the sign bit `sign`.
    pub(crate) fn with_sign(self, sign: Self) -> Self {
        self.insert(self.bits() - 1, sign)
    }

    pub(crate) fn sign(self) -> Self {
        self.bit(self.bits() - 1)
    }
}

/// The widths of the values that hold a register of `bits` bits.
pub fn piece_widths(bits: u32) -> impl Iterator<Item = u32> {
    (0..bits).step_by(Type::MAX_BITS as usize).map(move |low| (bits - low).min(Type::MAX_BITS))
}

/// The sum of their widths.
pub fn total_bits(pieces: &[Expr]) -> u32 {
    pieces.iter().map(|piece| piece.bits()).sum()
}

/// Up to `bits` bits of `pieces` from the position `low` up, cut as a register of that width is.
pub fn slice<'e>(pieces: &[Expr<'e>], low: u32, bits: u32) -> Wide<'e> {
    let (mut cut, mut start) = (Wide::new(), 0);
    for &piece in pieces {
        let end = start + piece.bits();
        let (mut from, to) = (low.max(start), low.saturating_add(bits).min(end));
        while from < to {
            let filled = (from - low) % Type::MAX_BITS;
            let part = piece.extract(from - start, (to - from).min(Type::MAX_BITS - filled));
            from += part.bits();
            match cut.last_mut() {
                Some(last) if filled > 0 => *last = part.above(*last),
                _ => cut.push(part),
            }
        }
        start = end;
    }
    cut
}

/// `pieces` side by side, cut as a register of that width is.
pub fn join<'e>(pieces: &[Expr<'e>]) -> Wide<'e> {
    match *pieces {
        [only] => smallvec![only],
        _ => slice(pieces, 0, total_bits(pieces)),
    }
}

/// `pieces` with `field` in place of the bits from the position `low` up.
pub fn splice<'e>(pieces: &[Expr<'e>], low: u32, field: &[Expr<'e>]) -> Wide<'e> {
    let (below, above) = (slice(pieces, 0, low), slice(pieces, low + total_bits(field), u32::MAX));
    join(&[&below, field, &above].concat())
}
