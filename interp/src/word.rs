//! Values at run time, and how undefined bits spread through operations.

use pipeproof_ir::{FloatOp, Prim, mask};
use serde::Serialize;

use crate::hex;

/// A value that a run computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Word {
    /// Its bits in this run.
    #[serde(with = "hex")]
    pub bits: u128,
    /// Those of them that could have been otherwise.
    #[serde(with = "hex", skip_serializing_if = "is_zero")]
    pub undefined: u128,
    #[serde(skip)]
    pub(crate) taint: Taint,
}

fn is_zero(bits: &u128) -> bool {
    *bits == 0
}

/// What stands between a value's bits and those of a real machine. The low byte holds flags, and
/// the rest the step of an opaque operation that had a part in the value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Taint(pub(crate) u32);

impl Taint {
    pub(crate) const NONE: Self = Self(0);
    /// Some bits are undefined.
    pub(crate) const UNDEFINED: Self = Self(1);
    /// They come from a NaN's payload or sign, so the processor chooses them and a witness cannot.
    pub(crate) const PAYLOAD: Self = Self(2);
    /// It depends on the result of an opaque operation or an effect.
    pub(crate) const OPAQUE: Self = Self(4);
    /// An opaque operation behind it had undefined bits among its operands.
    pub(crate) const BLURRED: Self = Self(8);
    /// It depends on memory that an effect may have written.
    pub(crate) const EXPOSED: Self = Self(16);

    pub(crate) fn opaque(step: u32) -> Self {
        Self(step << 8).with(Self::OPAQUE)
    }

    pub(crate) fn step(self) -> u32 {
        self.0 >> 8
    }

    pub(crate) fn flags(self) -> u8 {
        self.0 as u8
    }

    pub(crate) fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub(crate) fn with(self, other: Self) -> Self {
        Self(self.step().max(other.step()) << 8 | u32::from(self.flags() | other.flags()))
    }
}

impl Word {
    #[inline]
    pub(crate) fn exact(bits: u128) -> Self {
        Self { bits, undefined: 0, taint: Taint::NONE }
    }

    pub(crate) fn new(bits: u128, undefined: u128, taint: Taint) -> Self {
        let taint = match undefined {
            0 => Taint(taint.0 & !(Taint::UNDEFINED.0 | Taint::PAYLOAD.0)),
            _ => taint.with(Taint::UNDEFINED),
        };
        Self { bits, undefined, taint }
    }

    /// Whether an opaque operation had a part in it, so that its bits are a hash.
    pub fn is_opaque(self) -> bool {
        self.taint.has(Taint::OPAQUE)
    }

    /// Whether this, as AFTER's value, is not one that BEFORE's value `expected` allows.
    pub(crate) fn differs_from(self, expected: Self) -> bool {
        let unknown = if self.taint.has(Taint::PAYLOAD) { self.undefined } else { 0 };
        (self.bits ^ expected.bits) & !expected.undefined & !unknown != 0
    }

    fn is_surely_quiet_nan(self, bits: u32) -> bool {
        self.bits & !self.undefined & quiet_nan(bits) == quiet_nan(bits)
    }
}

/// The bits that are set in every quiet NaN.
#[inline]
pub(crate) fn quiet_nan(bits: u32) -> u128 {
    if bits == 32 { 0x7fc0_0000 } else { 0x7ff8 << 48 }
}

/// Whether `prim` computes a float, as opposed to moving one, so that a NaN's payload is lost.
pub(crate) fn makes_nans(prim: Prim) -> bool {
    use FloatOp::{Abs, Compare, Neg, ToSigned, ToUnsigned};
    matches!(prim, Prim::Float(op) if !matches!(op, Neg | Abs | Compare(_) | ToSigned | ToUnsigned))
}

/// [`Prim::evaluate`], on operands that may have undefined bits. Those that it lacks are zero.
pub(crate) fn evaluate(prim: Prim, args: [Word; 3], first_bits: u32, bits: u32) -> Word {
    let [a, b, c] = args;
    let result = prim.evaluate(args.map(|word| word.bits), first_bits, bits);
    if prim == Prim::Select && a.undefined == 0 {
        let chosen = if a.bits == 1 { b } else { c };
        return Word::new(result, chosen.undefined, chosen.taint.with(a.taint));
    }
    let mut taint = a.taint.with(b.taint).with(c.taint);
    let mut undefined = undefined_bits(prim, args, first_bits, bits) & mask(bits);
    if makes_nans(prim) && result == quiet_nan(bits) {
        undefined |= mask(bits) ^ result;
        // PowerPC's loads and stores of floats convert them, and leave a signalling NaN as it is.
        if prim == Prim::Float(FloatOp::Convert) && !a.is_surely_quiet_nan(first_bits) {
            undefined |= 1 << result.trailing_zeros();
        }
        taint = taint.with(Taint::PAYLOAD);
    }
    Word::new(result, undefined, taint)
}

/// Exact where bits are only moved or masked, and otherwise too many.
fn undefined_bits(prim: Prim, args: [Word; 3], first_bits: u32, bits: u32) -> u128 {
    let [a, b, c] = args;
    let any = a.undefined | b.undefined | c.undefined;
    let moved = |second| prim.evaluate([a.undefined, second, 0], first_bits, bits);
    match prim {
        _ if any == 0 => 0,
        Prim::Copy | Prim::ZExt | Prim::SExt | Prim::Extract(_) => moved(0),
        Prim::BitReverse | Prim::Float(FloatOp::Abs) => moved(0),
        Prim::Concat => moved(b.undefined),
        Prim::Shl | Prim::LShr | Prim::AShr if b.undefined == 0 => moved(b.bits),
        Prim::And => any & (a.bits | a.undefined) & (b.bits | b.undefined),
        Prim::Or => any & (!a.bits | a.undefined) & (!b.bits | b.undefined),
        Prim::Xor | Prim::Float(FloatOp::Neg) => any,
        Prim::Add | Prim::Sub | Prim::Mul => any | any.wrapping_neg(),
        Prim::Select => b.undefined | c.undefined | (b.bits ^ c.bits),
        Prim::Float(FloatOp::FromSigned | FloatOp::FromUnsigned) => u128::MAX,
        Prim::Float(_)
            if args.iter().all(|x| x.undefined == 0 || x.is_surely_quiet_nan(first_bits)) =>
        {
            0
        }
        _ => u128::MAX,
    }
}
