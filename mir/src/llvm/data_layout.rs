//! Whether a module lays its types out, and passes them, as the reader does.
//!
//! llc takes the layout from the triple, whatever the file states. The stated one can still show an
//! ABI that a flag has chosen. So both have to be known.

use super::Module;
use crate::pattern;

/// The vendors, systems and environments on which each scalar is aligned to its size.
const TRIPLE_PARTS: &str = "unknown none pc redhat suse alpine elf linux gnu musl android* freebsd* openbsd* fuchsia \
    eabi{,hf} gnueabi{,hf} musleabi{,hf} windows msvc* apple darwin* macos* ios* simulator";

impl Module<'_> {
    pub(crate) fn is_darwin(&self) -> bool {
        ["apple", "darwin", "macos", "-ios"].iter().any(|it| self.triple_has(it))
    }

    /// Whether each scalar of up to 8 bytes is aligned to its size, and a structure as its fields are.
    pub(crate) fn has_usual_layout(&self, pointer_bits: u32) -> bool {
        *self.has_usual_layout.get_or_init(|| {
            let is_known = |part: &str| part.is_empty() || pattern::matches(TRIPLE_PARTS, part);
            // Without the EABI, 32-bit Arm may align to words at most.
            let is_old_arm =
                self.triple_has("thumb") && (!self.triple_has("eabi") || self.is_darwin());
            let mut entries = self.data_layout.iter().flat_map(|it| it.text.split('-'));
            self.system.split('-').skip(1).all(is_known)
                && !is_old_arm
                && entries.all(|entry| is_usual(entry, pointer_bits) == Some(true))
        })
    }
}

/// Whether one entry of a data layout, such as `i64:64`, says what the reader takes for granted.
fn is_usual(entry: &str, pointer_bits: u32) -> Option<bool> {
    let (kind, rest) = entry.split_at_checked(1)?;
    let numbers =
        || rest.split(':').map(|it| if it.is_empty() { Some(0) } else { it.parse().ok() });
    // These are about bytes, names, registers, the stack and the addresses of functions.
    if matches!(kind, "e" | "E" | "m" | "S" | "F") || kind == "n" && !rest.starts_with('i') {
        return Some(true);
    }
    Some(match (kind, &numbers().collect::<Option<Vec<u32>>>()?[..]) {
        ("p", [0, sizes @ ..]) => sizes.iter().all(|&bits| bits == pointer_bits),
        // A function with a pointer into another address space gives no facts.
        ("p", _) => true,
        ("i" | "f", &[bits @ 8..=64, alignment, ..]) => alignment == bits,
        ("i" | "f" | "v", &[bits, alignment, ..]) => alignment <= bits.max(8),
        ("a", &[0, alignment, ..]) => alignment <= 8,
        _ => false,
    })
}
