//! Choices that cannot fail. Once the bytes run out, each is the plainest one.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;
use arbitrary::unstructured::Int;

use crate::sizes::ENTROPY;

/// The bytes that `seed` stands for.
pub fn entropy(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; ENTROPY];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub(crate) trait Choose {
    fn between<T: Int>(&mut self, range: RangeInclusive<T>) -> T;

    fn percent(&mut self, odds: u8) -> bool {
        self.between(0..=255_u16) * 100 / 256 + u16::from(odds) >= 100
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.between(0..=options.len() - 1)]
    }
}

impl Choose for Unstructured<'_> {
    fn between<T: Int>(&mut self, range: RangeInclusive<T>) -> T {
        let least = *range.start();
        self.int_in_range(range).unwrap_or(least)
    }
}
