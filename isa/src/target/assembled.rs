//! The meanings that hold of machine code, once registers and the frame are no longer LLVM's to choose.

use super::{Meaning, Spec, Table, Target, thumb};
use crate::Step;
use crate::pattern::{self, Parts};

/// LLVM does not say that this keeps the low half.
const AARCH64: Table = &[
    ("FMOVXDHighr", Meaning::Value(set_high_half)),
    ("FMOVDXHighr", Meaning::Value(|x| x.arg(0).lane(64, x.index(1)))),
];

fn set_high_half<'e>(x: &Step<'e>) -> crate::Expr<'e> {
    x.old_result(0).insert(64 * x.index(1), x.arg(0))
}

impl Spec {
    /// As [`Self::meaning`], for an instruction that has been assembled.
    pub fn assembled_meaning<'n>(&self, opcode: &'n str) -> Option<(Meaning, Parts<'n>)> {
        let rows = match self.target {
            Target::AArch64 => AARCH64,
            Target::Thumb2 => thumb::ASSEMBLED,
            _ => &[],
        };
        let found = rows.iter().find_map(|&(patterns, meaning)| {
            Some((
                meaning,
                patterns.split_ascii_whitespace().find_map(|it| pattern::parts(it, opcode))?,
            ))
        });
        found.or_else(|| self.meaning(opcode))
    }
}
