//! Thumb's 16-bit instructions, as the 32-bit ones that do the same.

use pipeproof_isa::pattern;

use crate::action::{Operand, Operation};

/// How the operands change.
#[derive(Clone, Copy)]
enum Change {
    None,
    /// The last is in units of this many bytes.
    Scale(i64),
    /// The wide form ends with a shift, a rotation or an immediate, which is zero.
    AppendZero,
    /// The stack pointer is the base, and is written back.
    OnStack,
}

/// Each `%` in a wide opcode is the next part of the narrow one.
const WIDE_FORMS: &[(&str, &str, Change)] = &[
    ("t{ADC,SBC,AND,BIC,EOR,ORR,ROR,TST,CMNz} t{ADD,SUB,ASR,LSL,LSR}rr", "t2%rr", Change::None),
    ("t{ADD}{hirr,rSP,spr} t{CMP}{r,hir}", "t2%rr", Change::None),
    ("t{ADD,SUB,CMP}i{3,8} t{ASR,LSL,LSR}ri", "t2%ri", Change::None),
    ("t{ADD,SUB}{spi,rSPi}", "t2%ri", Change::Scale(4)),
    ("t{MOV}Sr t{MVN}", "t2%r", Change::None),
    ("tMOVi8", "t2MOVi", Change::None),
    ("tRSB", "t2RSBri", Change::AppendZero),
    ("t{REV,REV16,REVSH,STMIA_UPD,LDMIA}", "t2%", Change::None),
    ("t{SXTB,SXTH,UXTB,UXTH}", "t2%", Change::AppendZero),
    ("t{LDR,STR}{i,spi}", "t2%i12", Change::Scale(4)),
    ("t{LDRH,STRH}i", "t2%i12", Change::Scale(2)),
    ("t{LDRB,STRB}i", "t2%i12", Change::None),
    ("t{LDR,STR,LDRH,STRH,LDRB,STRB}r t{LDRSB,LDRSH}", "t2%s", Change::AppendZero),
    ("tLDRpci", "t2LDRpci", Change::None),
    ("tPUSH", "t2STMDB_UPD", Change::OnStack),
    ("tPOP", "t2LDMIA_UPD", Change::OnStack),
];

/// `operation` has neither its condition nor its flags.
pub(super) fn widen(Operation { opcode, mut operands }: Operation) -> Operation {
    let row = WIDE_FORMS.iter().find_map(|&(patterns, wide, change)| {
        let parts = patterns.split_whitespace().find_map(|it| pattern::parts(it, &opcode))?;
        Some((wide.replace('%', parts.first().unwrap_or(&"")), change))
    });
    let Some((mut wide, change)) = row else { return Operation { opcode, operands } };
    match (change, operands.last_mut()) {
        (Change::Scale(bytes), Some(Operand::Int(number))) => *number *= bytes,
        (Change::AppendZero, _) => operands.push(Operand::Int(0)),
        (Change::OnStack, _) => {
            _ = operands.splice(..0, [Operand::write("sp"), Operand::read("sp")])
        }
        _ => {}
    }
    // This one writes its base back unless it loads it.
    if let ("tLDMIA", [Operand::Read(base), list @ ..]) = (&*opcode, &operands[..])
        && !list.contains(&operands[0])
    {
        wide += "_UPD";
        operands.insert(0, Operand::write(base));
    }
    Operation { opcode: wide, operands }
}
