//! The values that a seed stands for. Stored witnesses depend on every constant here.

use pipeproof_ir::{Kind, Type, mask};

/// Scrambles two words into one, with the finaliser of SplitMix64.
#[inline]
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    let mut x = a.rotate_left(29) ^ b.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

pub(crate) fn mix_wide(a: u64, b: u128) -> u64 {
    mix(mix(a, b as u64), (b >> 64) as u64)
}

pub(crate) fn mix_name(name: &str) -> u64 {
    name.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}

/// Makes each half an `f32` of size 0.5 to 2, and so the whole an `f64` of size 2^-15 to 2:
/// no NaN or infinity then hides a difference.
#[inline]
fn tame(random: u64) -> u64 {
    random & 0x80ff_ffff_80ff_ffff | 0x3f00_0000_3f00_0000
}

/// Bits drawn from `random` that are moderate numbers if they are read as floats.
pub(crate) fn tame_bits(random: u64, bits: u32) -> u128 {
    (u128::from(tame(mix(random, 0))) << 64 | u128::from(tame(random))) & mask(bits)
}

/// The source of all that the inputs leave open.
#[derive(Clone, Copy)]
pub(crate) struct Seed {
    key: u64,
    /// The bits of a word of memory that are random, and those that are set.
    random: u64,
    set: u64,
}

impl Seed {
    pub(crate) fn new(seed: u64) -> Self {
        let (random, set) = match seed % 8 {
            3 => (u64::MAX, 0),
            5 => (0xf_0000_000f, 0),
            7 => (0xf, 0),
            _ => (tame(u64::MAX) ^ tame(0), tame(0)),
        };
        Self { key: mix(0, seed), random, set }
    }

    /// The eight bytes of memory from `8 * index` on.
    #[inline]
    pub(crate) fn word(self, index: u64) -> u64 {
        mix(self.key, index) & self.random | self.set
    }

    /// A hash of `salt` that differs from seed to seed.
    pub(crate) fn hash(self, salt: u64) -> u64 {
        mix(!self.key, salt)
    }

    /// A plausible value, the same for the same `salt`.
    pub(crate) fn value(self, ty: Type, salt: u64) -> u128 {
        let random = self.hash(salt);
        match (ty.kind(), ty.bits()) {
            // A condition that a call gives mostly says that it unwound.
            (_, 1) => random.is_multiple_of(16).into(),
            (Kind::Pointer, bits) => u128::from(random >> 20 << 4) & mask(bits),
            (Kind::Int, bits @ ..=64) if random >> 63 == 0 => u128::from(random % 24) & mask(bits),
            (_, bits) => tame_bits(random, bits),
        }
    }
}
