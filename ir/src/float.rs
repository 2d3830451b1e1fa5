//! Floating-point operations on binary32 and binary64, rounding to nearest even.
//!
//! A result that is not a number is the default quiet NaN. Processors differ in the payloads that
//! they pass on, and no proof depends on it: a proof treats these operations as opaque.

use serde::{Deserialize, Serialize};

use crate::{mask, signed};

/// A comparison of floats. Each but the last is false when an operand is a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FloatRelation {
    /// Equal.
    Eq,
    /// Less.
    Lt,
    /// Less or equal.
    Le,
    /// One of the two is a NaN.
    Unordered,
}

/// How a float is rounded to a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Rounding {
    /// To the nearest, ties to even.
    Even,
    /// To the nearest, ties away from zero.
    Away,
    /// Toward minus infinity.
    Down,
    /// Toward plus infinity.
    Up,
    /// Toward zero.
    Zero,
}

/// A floating-point operation. The format is that of the operand's, or the result's, width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FloatOp {
    /// The sum.
    Add,
    /// The difference.
    Sub,
    /// The product.
    Mul,
    /// The quotient.
    Div,
    /// `a * b + c`, rounded once.
    Fma,
    /// The square root.
    Sqrt,
    /// The sign bit flipped.
    Neg,
    /// The sign bit cleared.
    Abs,
    /// The lesser; a NaN loses to a number, and -0 is below +0.
    Min,
    /// The greater; a NaN loses to a number, and -0 is below +0.
    Max,
    /// A whole number, still as a float.
    Round(Rounding),
    /// One bit.
    Compare(FloatRelation),
    /// The same number in the result's format.
    Convert,
    /// From a signed integer of any width.
    FromSigned,
    /// From an unsigned integer of any width.
    FromUnsigned,
    /// To a signed integer: toward zero, saturating, and 0 for a NaN.
    ToSigned,
    /// To an unsigned integer: toward zero, saturating, and 0 for a NaN.
    ToUnsigned,
}

/// Evaluates `$op` on operands of the type `$float`, whose bits are a `$word`.
macro_rules! evaluate_as {
    ($float:ty, $word:ty, $op:expr, $args:expr, $first_bits:expr, $bits:expr) => {{
        let raw = $args[0];
        let [a, b, c] = $args.map(|bits| <$float>::from_bits(bits as $word));
        let number = |x: $float| u128::from(if x.is_nan() { <$float>::NAN } else { x }.to_bits());
        match $op {
            FloatOp::Add => number(a + b),
            FloatOp::Sub => number(a - b),
            FloatOp::Mul => number(a * b),
            FloatOp::Div => number(a / b),
            FloatOp::Fma => number(a.mul_add(b, c)),
            // The optimiser would fold the test for a NaN away, and leave the host's.
            FloatOp::Sqrt => number(std::hint::black_box(a.sqrt())),
            FloatOp::Neg => (-a).to_bits().into(),
            FloatOp::Abs => a.abs().to_bits().into(),
            FloatOp::Min if a == b => (a.to_bits() | b.to_bits()).into(),
            FloatOp::Max if a == b => (a.to_bits() & b.to_bits()).into(),
            FloatOp::Min => number(if a < b || b.is_nan() { a } else { b }),
            FloatOp::Max => number(if a > b || b.is_nan() { a } else { b }),
            FloatOp::Round(Rounding::Even) => number(a.round_ties_even()),
            FloatOp::Round(Rounding::Away) => number(a.round()),
            FloatOp::Round(Rounding::Down) => number(a.floor()),
            FloatOp::Round(Rounding::Up) => number(a.ceil()),
            FloatOp::Round(Rounding::Zero) => number(a.trunc()),
            FloatOp::Compare(FloatRelation::Eq) => (a == b).into(),
            FloatOp::Compare(FloatRelation::Lt) => (a < b).into(),
            FloatOp::Compare(FloatRelation::Le) => (a <= b).into(),
            FloatOp::Compare(FloatRelation::Unordered) => (a.is_nan() || b.is_nan()).into(),
            FloatOp::Convert if $first_bits == 32 => number(f32::from_bits(raw as u32) as $float),
            FloatOp::Convert => number(f64::from_bits(raw as u64) as $float),
            FloatOp::FromSigned => number(signed(raw, $first_bits) as $float),
            FloatOp::FromUnsigned => number(raw as $float),
            FloatOp::ToSigned => {
                let greatest = mask($bits - 1) as i128;
                (a as i128).clamp(-greatest - 1, greatest) as u128
            }
            FloatOp::ToUnsigned => (a as u128).min(mask($bits)),
        }
    }};
}

impl FloatOp {
    pub(crate) fn accepts(self, args: &[u32], result: u32) -> bool {
        let format = |bits| bits == 32 || bits == 64;
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Min | Self::Max => {
                format(result) && args == [result; 2]
            }
            Self::Fma => format(result) && args == [result; 3],
            Self::Sqrt | Self::Neg | Self::Abs | Self::Round(_) => {
                format(result) && args == [result]
            }
            Self::Compare(_) => result == 1 && matches!(args, &[a, b] if a == b && format(a)),
            Self::Convert => format(result) && matches!(args, &[from] if format(from)),
            Self::FromSigned | Self::FromUnsigned => format(result) && args.len() == 1,
            Self::ToSigned | Self::ToUnsigned => matches!(args, &[from] if format(from)),
        }
    }

    #[inline]
    pub(crate) fn evaluate(self, args: [u128; 3], first_bits: u32, bits: u32) -> u128 {
        let format = match self {
            Self::Convert | Self::FromSigned | Self::FromUnsigned => bits,
            _ => first_bits,
        };
        if format == 32 {
            evaluate_as!(f32, u32, self, args, first_bits, bits)
        } else {
            evaluate_as!(f64, u64, self, args, first_bits, bits)
        }
    }
}
