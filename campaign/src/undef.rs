//! Takes each `undef` of a reduced test as one arbitrary value.
//!
//! Strictly, an undefined pointer or counter is chosen anew at each use, and next to nothing can be
//! shown of a loop that has one. What the author of such a test cares about is the loop.

use pipeproof_verdict::{Format, Module, raw};

use crate::llc::{Pair, text};

/// A pair in which that has been done to one function. Its lines are where they were.
pub(crate) struct Fixed {
    pair: Pair,
    registers: Vec<String>,
}

impl Fixed {
    /// There is none unless both sides leave some register undefined. An expander's copies of an
    /// `IMPLICIT_DEF` stay undefined.
    pub(crate) fn new(pair: &Pair, function: &str) -> Option<Self> {
        let [before, after] = pair.files().map(|file| -> Vec<_> {
            let lines = text::body(file, function).into_iter().flat_map(|(_, body)| body.lines());
            let undefined = lines.filter(|line| line.contains(" = IMPLICIT_DEF"));
            undefined.flat_map(|line| text::registers(line)[0].clone()).collect()
        });
        let registers: Vec<String> =
            before.into_iter().filter(|it| after.contains(it)).map(String::from).collect();
        if registers.is_empty() {
            return None;
        }
        // A memory operand that names `undef` says that it overlaps nothing, which no value does.
        let places =
            ["from `ptr undef`", "into `ptr undef`", "from `ptr poison`", "into `ptr poison`"];
        let [before, after] = pair.files().map(|file| {
            let unnamed = |file: String, place: &str| {
                file.replace(place, &format!("{} unknown-address", &place[..4]))
            };
            places.into_iter().fold(file.to_string(), unnamed).into()
        });
        Some(Self { pair: Pair { before, after }, registers })
    }

    pub(crate) fn modules(&self) -> Option<[Module<'_>; 2]> {
        let [before, after] = self.pair.files().map(|file| {
            let mut module = Module::parse(file, Format::Mir).ok()?;
            raw::take_as_arbitrary(&mut module, self.registers.clone());
            Some(module)
        });
        Some([before?, after?])
    }
}
