//! The types of values.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a value's bits are meant as. Values of one width are interchangeable whatever their kind,
/// as they are in a register. The kind says how to print a value, how to draw a random one, and
/// which operand of an addition is the pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// An integer, neither signed nor unsigned.
    Int,
    /// An IEEE 754 binary32 or binary64 number.
    Float,
    /// An address.
    Pointer,
    /// Integers of this width side by side, with lane 0 in the lowest bits.
    Vector(u8),
}

/// A width and a [`Kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    kind: Kind,
    bits: u32,
}

impl Type {
    /// The widest value. A front end splits a wider register into several values.
    pub const MAX_BITS: u32 = 128;
    /// A condition.
    pub const BOOL: Self = Self::int(1);
    /// IEEE 754 binary32.
    pub const F32: Self = Self { kind: Kind::Float, bits: 32 };
    /// IEEE 754 binary64.
    pub const F64: Self = Self { kind: Kind::Float, bits: 64 };

    /// An integer of this width.
    pub const fn int(bits: u32) -> Self {
        Self { kind: Kind::Int, bits }
    }

    /// An address of this width.
    pub const fn pointer(bits: u32) -> Self {
        Self { kind: Kind::Pointer, bits }
    }

    /// A vector of `lanes` integers, whose width is one of [`crate::VectorOp::LANE_BITS`].
    pub const fn vector(lanes: u32, lane_bits: u32) -> Self {
        Self { kind: Kind::Vector(lane_bits as u8), bits: lanes * lane_bits }
    }

    /// What the bits are meant as.
    pub const fn kind(self) -> Kind {
        self.kind
    }

    /// The width.
    pub const fn bits(self) -> u32 {
        self.bits
    }

    /// The size in memory.
    pub const fn bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Int => write!(f, "i{}", self.bits),
            Kind::Float => write!(f, "f{}", self.bits),
            Kind::Pointer => f.write_str("ptr"),
            Kind::Vector(lane) => write!(f, "<{} x i{lane}>", self.bits / u32::from(lane)),
        }
    }
}

/// The number whose low `bits` bits are set.
#[inline]
pub const fn mask(bits: u32) -> u128 {
    // A shift of 128 bits is slow, and nearly every width is at most a word.
    match bits {
        1..=64 => (u64::MAX >> (64 - bits)) as u128,
        128.. => u128::MAX,
        _ => (1 << bits) - 1,
    }
}

/// The low `bits` bits of `value`, read as two's complement.
#[inline]
pub const fn signed(value: u128, bits: u32) -> i128 {
    let unused = 128 - bits;
    ((value << unused) as i128) >> unused
}
