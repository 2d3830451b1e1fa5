//! What is known beforehand of two versions of a function that are compared with each other alone.
//!
//! A setting or a digest is there to be compared. What the two have in the very same words needs neither.

use super::MachineFunction;
use crate::body::Body;
use crate::text;

/// For a function that is lowered by itself, none of these holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Pairing {
    pub(super) shares_module: bool,
    /// They have one header, and the same of the registers that it names.
    pub(super) shares_header: bool,
    /// They have other instructions, however those are named.
    pub(super) is_changed: bool,
}

impl Pairing {
    /// The versions have one IR module.
    pub(super) fn of(versions: &[MachineFunction]) -> Self {
        let [before, after] = versions else { return Self::default() };
        let is_named_alike = |name| match [before, after].map(|it| it.body.virtual_called(name)) {
            // The table of registers may yet have a numbered one.
            [None, None] => name.parse::<u32>().is_err(),
            [ours, theirs] => ours.is_some() && theirs.is_some(),
        };
        let header = || before.document.header();
        let mut names = header().filter(|it| it.contains('%')).flat_map(|it| text::names(it, '%'));
        Self {
            shares_module: true,
            shares_header: header().eq(after.document.header()) && names.all(is_named_alike),
            is_changed: size(&before.body) != size(&after.body),
        }
    }
}

/// How many instructions `body` has, other than copies.
pub(super) fn size(body: &Body) -> usize {
    let all: usize = body.blocks.iter().map(|block| block.insts.len()).sum();
    all - body.insts_of(|opcode| opcode == "COPY").count()
}
