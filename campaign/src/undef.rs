//! Takes each `undef` of a reduced test as one arbitrary value, it and `null` as pointers to memory
//! of their own, and a final `unreachable` as a return.
//!
//! Strictly, an undefined pointer or counter is chosen anew at each use, and next to nothing can be
//! shown of a loop that has one. What the author of such a test cares about is the loop.

use pipeproof_verdict::{Format, Module, raw};

use crate::llc::{Pair, text};

/// A pair in which that is to be done to one function.
pub(crate) struct Fixed {
    pair: Pair,
    registers: Vec<String>,
}

impl Fixed {
    /// There is none unless both sides leave some register undefined, or the IR has one of the others.
    /// An expander's copies of an `IMPLICIT_DEF` stay undefined.
    pub(crate) fn new(pair: &Pair, function: &str) -> Option<Self> {
        let [before, after] = pair.files().map(|file| -> Vec<_> {
            let lines = text::body(file, function).into_iter().flat_map(|(_, body)| body.lines());
            let undefined = lines.filter(|line| line.contains(" = IMPLICIT_DEF"));
            undefined.flat_map(|line| text::registers(line)[0].clone()).collect()
        });
        let registers: Vec<String> =
            before.into_iter().filter(|it| after.contains(it)).map(String::from).collect();
        let is_sign = |line: &str| {
            let makes_pointer = ["= phi ptr ", "= select ", "= getelementptr "];
            line.trim() == "unreachable"
                || line.contains("`ptr null`")
                || line.contains(" null") && makes_pointer.iter().any(|it| line.contains(it))
        };
        let has_sign = || pair.only(&[function.into()]).before.lines().any(is_sign);
        (!registers.is_empty() || has_sign()).then(|| Self { pair: pair.clone(), registers })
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
