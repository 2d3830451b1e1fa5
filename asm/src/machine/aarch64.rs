//! AArch64.

use object::elf;
use pipeproof_isa::tables::SlotKind;
use pipeproof_isa::{Target, pattern};

use super::{Decoded, Machine, Site, UNEXPECTED_OPERANDS, UNKNOWN_RELOCATION, local, transfer};
use crate::action::{Action, Callee, Operand, Operation, Part};
use crate::image::Referent;

pub(super) static AARCH64: Machine = Machine {
    name: "AArch64",
    target: Target::AArch64,
    architectures: "aarch64 arm64",
    triple: "aarch64-linux-gnu",
    features: "+all",
    macros: "__aarch64__ __AARCH64EL__ __ARM_64BIT_STATE __ARM_ARCH=8 __ARM_ARCH_8A __ARM_ARCH_ISA_A64 \
        __ARM_ARCH_PROFILE=65 __ARM_FP=14 __ARM_NEON __ARM_PCS_AAPCS64 __LP64__ _LP64 __linux__ __unix__ \
        __SIZEOF_POINTER__=8 __SIZEOF_LONG__=8",
    comment: "//",
    spellings: &[("v#", "q#"), ("ip0", "x16"), ("ip1", "x17"), ("x29", "fp"), ("x30", "lr")],
    modelled: "{x,w,b,h,s,d,q}# {x,w,d,q}#_* fp lr sp wsp xzr wzr nzcv",
    general: "x#",
    no_operation: &[0x1f, 0x20, 0x03, 0xd5],
    length: |_| 4,
    block_length: |_| None,
    decode,
    pointer_relocation: elf::R_AARCH64_ABS64,
    baseline: "NOP ADR LDR{W,X,S,D,Q,SW}l {LD,ST}NP?i {LD,ST}#{One,Two,Three,Four}v* {LD,ST}#i#* \
        MOVI{D,v*} UMOVvi#_idx0 FMOV{S,D}i FMOV{XD,DX}Highr",
    stack_alignment: 16,
    arguments: &[("x", 0..9), ("q", 0..8)],
    results: &[("x", 0..2), ("q", 0..4)],
    preserved: &[("x", 19..30), ("d", 8..16)],
    all: &[("x", 0..31), ("q", 0..32), ("nzcv", 0..0)],
};

/// They touch nothing but their operands and memory. The last sign and check the return address.
const EFFECTS: &str = "DMB DSB ISB LD{A,AP,AX,X}R{B,H,W,X} LD{A,}XP{W,X} ST{L,LX,X}R{B,H,W,X} \
    ST{L,}XP{W,X} LD{ADD,CLR,EOR,SET,SMAX,SMIN,UMAX,UMIN}{,A,L,AL}{B,H,W,X} \
    {CAS,SWP}{,A,L,AL}{B,H,W,X} {PAC,AUT}I{A,B}SP";

/// Each kind of relocation in an operand: the opcodes that may have it, and what it gives.
const PARTS: &[(u32, &str, Part)] = &[
    (elf::R_AARCH64_ADR_PREL_LO21, "ADR", Part::Whole),
    (elf::R_AARCH64_ADR_PREL_PG_HI21, "ADRP", Part::High),
    (elf::R_AARCH64_ADR_GOT_PAGE, "ADRP", Part::HighOfSlot),
    (elf::R_AARCH64_LD64_GOT_LO12_NC, "LDRXui", Part::LowOfSlot),
    (elf::R_AARCH64_ADD_ABS_LO12_NC, "ADDXri", Part::Low),
    (elf::R_AARCH64_LDST8_ABS_LO12_NC, "{LD,ST}R{B,BB,SBW,SBX}ui", Part::Low),
    (elf::R_AARCH64_LDST16_ABS_LO12_NC, "{LD,ST}R{H,HH,SHW,SHX}ui", Part::Low),
    (elf::R_AARCH64_LDST32_ABS_LO12_NC, "{LD,ST}R{W,S,SW}ui", Part::Low),
    (elf::R_AARCH64_LDST64_ABS_LO12_NC, "{LD,ST}R{X,D}ui", Part::Low),
    (elf::R_AARCH64_LDST128_ABS_LO12_NC, "{LD,ST}RQui", Part::Low),
];

fn decode(site: &Site, mut operation: Operation) -> Decoded {
    let opcode = site.instruction.opcode.as_str();
    let is = |patterns| pattern::matches(patterns, opcode);
    let first = operation.operands.first().and_then(Operand::register).map(String::from);
    let first = || first.clone().ok_or(UNEXPECTED_OPERANDS);
    let label = site.description.operands.iter().position(|it| matches!(it.kind, SlotKind::Label));
    let distance = label.and_then(|it| operation.operands[it].int()).unwrap_or(0);
    let target = |kinds: &[u32], unit: i64| match site.referent(kinds)? {
        Some(_) if distance != 0 => Err(UNKNOWN_RELOCATION),
        Some(referent) => Ok(referent.clone()),
        None => Ok(Referent::Local(site.at.plus(distance * unit))),
    };
    if is("B BL") {
        return transfer(target(&[elf::R_AARCH64_JUMP26, elf::R_AARCH64_CALL26], 4)?, is("BL"));
    }
    if let Some(label) = label.filter(|_| is("Bcc {C,T}B{Z,NZ}{W,X}")) {
        let to = local(target(&[elf::R_AARCH64_CONDBR19, elf::R_AARCH64_TSTBR14], 4)?)?;
        operation.operands[label] = Operand::Label;
        return Ok(vec![Action::Branch(operation, to)]);
    }
    if let Some(parts) = pattern::parts("LDR{W,X,S,D,Q,SW}l", opcode) {
        let bytes = pattern::look_up(&[("X D", 8), ("Q", 16)], parts[0]).unwrap_or(4);
        let from = local(target(&[elf::R_AARCH64_LD_PREL_LO19], 4)?)?;
        let (registers, is_signed) = (vec![first()?], is("LDRSWl"));
        return Ok(vec![Action::Literal { registers, from, bytes, is_signed }]);
    }
    // A prefetch changes nothing, and cannot fault.
    if is("PRFM{ui,l,roW,roX} PRFUMi") {
        return Ok(Vec::new());
    }
    if let Some(relocation) = site.relocation {
        let found =
            PARTS.iter().find(|&&(kind, opcodes, _)| kind == relocation.kind && is(opcodes));
        let position = label.unwrap_or(2);
        let is_blank = operation.operands.iter().skip(position).all(|it| *it == Operand::Int(0));
        let &(.., part) = found.filter(|_| is_blank).ok_or(UNKNOWN_RELOCATION)?;
        operation.operands[position] = Operand::Symbol(relocation.referent.clone(), part);
    } else if is("ADR") {
        operation.operands[1] = Operand::Symbol(target(&[], 1)?, Part::Whole);
    }
    let hint = operation.operands.first().and_then(Operand::int).filter(|_| is("HINT"));
    Ok(vec![match opcode {
        "NOP" => return Ok(Vec::new()),
        "RET" => Action::Leave(first()?),
        "BLR" => Action::Call { callee: Callee::In(first()?), is_tail: false },
        "BR" => return Err("a computed jump is not followed"),
        "BRK" | "UDF" => Action::Trap(site.instruction.text.clone()),
        // The landing pads of `bti`.
        _ if is(EFFECTS) || matches!(hint, Some(32 | 34 | 36 | 38)) => Action::Effect(operation),
        _ => Action::Compute(operation),
    }])
}
