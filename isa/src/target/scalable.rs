//! The lengths that a target's scalable vectors may have, and the widths of their registers.

use std::ops::RangeInclusive;

use pipeproof_ir::Type;

use crate::pattern;

/// A target's scalable vectors. All widths are in bits.
pub struct Scalable {
    /// The length at which LLVM's `vscale` is 1.
    pub(crate) granule: u32,
    /// The architecture allows the powers of two among these.
    pub(crate) lengths: RangeInclusive<u32>,
    /// The least length that one of a processor's features promises.
    pub(crate) least_by_feature: fn(&str) -> Option<u32>,
    /// The width that stands for a register of any length in a proof.
    pub(crate) stand_in: u32,
    /// The classes of vectors, each with how many registers it takes.
    pub(crate) vectors: &'static [(&'static str, u32)],
    /// The same for the classes that have a bit for each byte of a vector.
    pub(crate) predicates: &'static [(&'static str, u32)],
    /// The opcodes that may leave any bits in the lanes that they do not work on.
    pub leaves_unspecified: &'static str,
    /// The opcodes after which vectors may have another length.
    pub length_changes: &'static str,
    /// What inline assembly that does so is sure to mention.
    pub length_words: &'static [&'static str],
}

/// The least length of any processor for applications.
const USUAL_LEAST: u32 = 128;

impl Scalable {
    /// The width of a class if it is scalable: at a length, or else as a proof has it.
    pub(crate) fn class_bits(&self, class: &str, vector_bits: Option<u32>) -> Option<u32> {
        let vectors = pattern::look_up(self.vectors, class);
        let predicates = || pattern::look_up(self.predicates, class);
        (vectors.map(|count| count * vector_bits.unwrap_or(self.stand_in)))
            .or_else(|| Some(predicates()? * vector_bits.map_or(Type::MAX_BITS, |bits| bits / 8)))
    }

    /// The lengths at which a function may be run, the least first. `vscale` is what its
    /// `vscale_range` allows, and `attributes` name its processor's features.
    pub fn lengths(&self, vscale: Option<RangeInclusive<u32>>, attributes: &str) -> Vec<u32> {
        let stated =
            vscale.map(|it| [*it.start(), *it.end()].map(|it| it.saturating_mul(self.granule)));
        let promised = attributes.split([',', '"']).filter_map(self.least_by_feature);
        let least = promised.chain(stated.map(|[least, _]| least)).max().unwrap_or(USUAL_LEAST);
        let allowed = least..=stated.map_or(u32::MAX, |[_, greatest]| greatest);
        let powers = (0..u32::BITS).map(|exponent| 1 << exponent);
        powers.filter(|it| self.lengths.contains(it) && allowed.contains(it)).collect()
    }

    /// The length, if `vscale` leaves a proof only one to allow for.
    pub fn only_length(&self, vscale: &RangeInclusive<u32>) -> Option<u32> {
        let length = vscale.start().checked_mul(self.granule)?;
        (vscale.start() == vscale.end()
            && length.is_power_of_two()
            && self.lengths.contains(&length))
        .then_some(length)
    }
}
