//! Holds each immediate against the numbers that its field can encode.

use pipeproof_ir::CaveatKind;

use super::operands::is_in_frame;
use crate::body::Inst;
use crate::lower::Lowering;
use crate::pattern;
use crate::tables::{Description, Range};

/// Pseudo-instructions with one immediate, and the opcodes to which llc hands that on.
const EXPANDED: &[(&str, &str)] = &[
    ("t2MOVCCi", "t2MOVi"),
    ("t2MVNCCi", "t2MVNi"),
    ("t2MOVCCi16", "t2MOVi16"),
    ("A2_tfrpi", "A4_combineii"),
];

/// Whether llc may yet encode a `number` outside `range`: as the same 16 bits with the other sign,
/// or, if it is a shift or some other small field, as an instruction with another name.
fn may_be_respelt(of: &Description, range: &Range, number: i64) -> bool {
    let has = |number| range.holds(number) == Some(true);
    let is_half_word = has(i16::MIN.into()) || has(u16::MAX.into()) && !has(1 << 16);
    is_half_word
        && (-0x8000..0x10000).contains(&number)
        && (has(number - 0x10000) || has(number + 0x10000))
        || !of.accesses_memory && (0..0x100).contains(&number) && (1..=8).any(|it| has(number + it))
}

impl Lowering<'_> {
    /// Whether `number` can be encoded, if that is known.
    pub(super) fn check_immediate(
        &self,
        inst: &Inst,
        of: &Description,
        position: usize,
        range: &Range,
        number: i64,
    ) -> Option<bool> {
        let opcode = self.body.opcodes[inst.opcode];
        if pattern::matches(self.spec.any_immediate, opcode) {
            return Some(true);
        }
        let real = pattern::look_up(EXPANDED, opcode).and_then(|it| self.spec.tables.opcode(it));
        let range = real.and_then(Description::first_range).unwrap_or(range);
        let scale = (self.spec.immediate_scale)(opcode, self.signature.attributes.text);
        let fits = self.spec.encodes(of, range, scale, number)?;
        // The frame's layout adds to the offset, finds room for the sum, and looks at no shift.
        if inst.symbols().any(is_in_frame) {
            return (fits && (number == 0 || inst.immediates().count() == 1 || of.accesses_memory))
                .then_some(true);
        }
        if !fits && may_be_respelt(of, range, number) {
            let cause = format_args!(
                "operand {position} of {opcode} is {number}, which llc may not encode"
            );
            self.remark(inst.line, cause);
        } else if !fits {
            let range = range.describe(scale);
            let cause =
                format_args!("{opcode} cannot encode {number}: operand {position} holds {range}");
            self.caveats.borrow_mut().add(CaveatKind::IllFormed, inst.line, cause);
        } else if range.holds(number / scale) == Some(false) {
            // A later pass may take it as it is written, where the processor sees only its bits.
            let cause = format_args!("operand {position} of {opcode} is {number}, with no sign");
            self.remark(inst.line, cause);
        }
        Some(fits)
    }
}
