//! The condition flags, float immediates and roundings that AArch64 and Thumb-2 have in common.
//!
//! Flags are written so that the usual conditions cancel to one comparison of the operands.

use pipeproof_ir::{FloatOp, FloatRelation, Rounding};

use crate::{Expr, Step};

#[derive(Clone, Copy)]
pub(super) struct Flags<'e> {
    pub(super) n: Expr<'e>,
    pub(super) z: Expr<'e>,
    pub(super) c: Expr<'e>,
    pub(super) v: Expr<'e>,
}

impl<'e> Flags<'e> {
    pub(super) fn read(x: &Step<'e>, register: &'static str) -> Self {
        let bits = x.read(register);
        Self { v: bits[0], c: bits[1], z: bits[2], n: bits[3] }
    }

    pub(super) fn write(self, x: &Step<'e>, register: &'static str) {
        x.write(register, &[self.v, self.c, self.z, self.n]);
    }

    /// The difference, and its flags.
    pub(super) fn subtract(a: Expr<'e>, b: Expr<'e>) -> (Expr<'e>, Self) {
        let difference = a - b;
        (difference, Self::comparing(a, b, difference))
    }

    fn comparing(a: Expr<'e>, b: Expr<'e>, difference: Expr<'e>) -> Self {
        let n = difference.slt(0);
        Self { n, z: a.equals(b), c: a.uge(b), v: a.slt(b) ^ n }
    }

    /// The sum, and its flags.
    pub(super) fn add(a: Expr<'e>, b: Expr<'e>) -> (Expr<'e>, Self) {
        let sum = a + b;
        // To add a constant is to subtract its negation, unless that is the constant itself.
        match b.number().filter(|&it| (-b).number() != Some(it)) {
            Some(_) => (sum, Self::comparing(a, -b, sum)),
            None => (sum, Self::of_sum(a, b, sum, sum.ult(a))),
        }
    }

    pub(super) fn add_with_carry(a: Expr<'e>, b: Expr<'e>, carry: Expr<'e>) -> (Expr<'e>, Self) {
        let (sum, carry) = a.add_with_carry(b, carry);
        (sum, Self::of_sum(a, b, sum, carry))
    }

    fn of_sum(a: Expr<'e>, b: Expr<'e>, sum: Expr<'e>, c: Expr<'e>) -> Self {
        Self { n: sum.slt(0), z: sum.equals(0), c, v: ((sum ^ a) & (sum ^ b)).slt(0) }
    }

    pub(super) fn of_floats(a: Expr<'e>, b: Expr<'e>) -> Self {
        let n = a.fcompare(FloatRelation::Lt, b);
        Self {
            n,
            z: a.fcompare(FloatRelation::Eq, b),
            c: !n,
            v: a.fcompare(FloatRelation::Unordered, b),
        }
    }

    /// These flags if `condition` holds, and otherwise the four bits of `nzcv`.
    pub(super) fn or_else(self, condition: Expr<'e>, nzcv: i64) -> Self {
        let pick = |flag: Expr<'e>, position: u32| match nzcv >> position & 1 {
            0 => condition & flag,
            _ => !condition | flag,
        };
        Self { n: pick(self.n, 3), z: pick(self.z, 2), c: pick(self.c, 1), v: pick(self.v, 0) }
    }

    /// Whether the condition with this encoding holds.
    pub(super) fn holds(self, code: i64) -> Expr<'e> {
        let Self { n, z, c, v } = self;
        let even = match code >> 1 & 7 {
            0 => z,
            1 => c,
            2 => n,
            3 => v,
            4 => c & !z,
            5 => !(v ^ n),
            6 => !z & !(v ^ n),
            _ => return z.like(1),
        };
        if code & 1 == 0 { even } else { !even }
    }
}

/// The float of `bits` bits that an eight-bit immediate encodes.
pub(super) fn float_immediate<'e>(x: &Step<'e>, input: usize, bits: u32) -> Expr<'e> {
    let encoded = x.int(input);
    let exponent_bits = match bits {
        16 => 5,
        32 => 8,
        64 => 11,
        _ => return x.fail(),
    };
    let bias = (1 << (exponent_bits - 1)) - 1;
    let exponent = bias + ((encoded >> 4 & 7) ^ 4) - 3;
    let top = (encoded >> 7 & 1) << (exponent_bits + 4) | exponent << 4 | encoded & 15;
    x.constant(bits, top << (bits - exponent_bits - 5))
}

/// The rounding that the opcode's first part names.
pub(super) fn rounding(x: &Step) -> Rounding {
    match x.parts() {
        ["A"] => Rounding::Away,
        ["M"] => Rounding::Down,
        ["P"] => Rounding::Up,
        ["Z"] => Rounding::Zero,
        _ => Rounding::Even,
    }
}

/// The first input, so rounded.
pub(super) fn rounded<'e>(x: &Step<'e>) -> Expr<'e> {
    x.arg(0).float(FloatOp::Round(rounding(x)), &[])
}
