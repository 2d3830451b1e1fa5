//! AArch64.

mod float;
mod integer;
mod memory;
mod neon;
mod scalable;
mod status;
mod sve;
mod vector;

use super::Meaning::{Call, Custom, Jump, Nothing, Pure, Return, TailCall, Value};
use super::arm_flags::Flags;
use super::{Bank, Convention, RegisterLocation, Relocation, Spec, Table, Target};
use crate::tables::Tables;
use crate::{Expr, Step, pattern};

const NZCV: &str = "nzcv";

static X: Bank = Bank::new("x", 32, 64);
static ZERO: Bank = Bank::new("xzr", 1, 64);
static SP: Bank = Bank::new("sp", 1, 64);
static Q: Bank = Bank { upper: Some(&Z), ..Bank::new("q", 32, 128) };
static Z: Bank = Bank { is_scalable: true, ..Bank::new("z", 32, 128) };
static FLAGS: Bank = Bank::new("nzcv.", 4, 1);

static TABLES: Tables = Tables::new(include_str!("../../../tables/aarch64.txt"));

pub(super) static SPEC: Spec = Spec {
    target: Target::AArch64,
    architectures: "aarch64 arm64 arm64e",
    tables: &TABLES,
    pointer_bits: 64,
    is_big_endian: false,
    classes: &[("ccr", 4)],
    scalable: Some(&scalable::VECTORS),
    scale: |bits, _| bits,
    narrow_part: |_, low, bits| (low, bits),
    clears_upper_bits: true,
    boxing_classes: "",
    immediate_scale: |_, _| 1,
    any_immediate: "MOVi{32,64}imm",
    baseline: "B Bcc {C,T}B{Z,NZ}{W,X} RET_ReallyLR RET BL MOVi{32,64}imm MOV{Z,N,K}{W,X}i \
        {ADD,SUB,AND,BIC}{S,}{W,X}r{i,r,s,x,x64} {ORR,ORN,EOR,EON}{W,X}r{i,r,s} {ADC,SBC}{S,}{W,X}r \
        {S,U,}BFM{W,X}ri {LSL,LSR,ASR,ROR}V{W,X}r EXTR{W,X}rri CS{EL,INC,INV,NEG}{W,X}r \
        CCM{P,N}{W,X}{i,r} M{ADD,SUB}{W,X}rrr {S,U}M{ADD,SUB}Lrrr {S,U}MULHrr {S,U}DIV{W,X}r \
        {CLZ,CLS,RBIT,REV,REV16,REV32}{W,X}r {LD,ST}R*{ui,pre,post,roW,roX} {LD,ST}UR*i \
        {LD,ST}P{W,X,S,D,Q,SW}{i,pre,post} ADRP MOVaddr LOADgot F{ADD,SUB,MUL,DIV}{S,D}rr \
        F{MOV,NEG,ABS}{S,D}r FMOV{WS,SW,XD,DX}r {ADD,SUB,AND,ORR,EOR,MUL}v#i# \
        LD1Onev#?{,_POST} INSvi#{gpr,lane} DUPi# DUPv#i#{gpr,lane} UMOVvi#",
    // Some opcodes of one lane run where the rest of NEON does not, as in streaming mode.
    extensions: &[("*v{2,4,8,16}?* {ADD,SUB}v1i64 LD1Onev1d* DUPi# INSvi* UMOVvi#", "NEON")],
    frame_bases: &[("ADDXri {LD,ST}R*ui {LD,ST}UR*i", 1), ("{LD,ST}P?i", 2)],
    moves: &["gpr64all fpr64", "gpr32all fpr32", "gpr64all ccr"],
    alignment: |opcode, bytes, attributes| {
        let is_structure = || pattern::matches("LD#* ST#*", opcode);
        if attributes.contains("+strict-align") && !is_structure() { bytes } else { 1 }
    },
    spilt_as_words: "",
    spilt_as_singles: "",
    resize,
    register,
    zero: "wzr xzr",
    linkage: "sp wsp lr x30",
    stack_pointer: "sp wsp",
    preserved: "x{18,19} x2{0,1,2,3,4,5,6,7,8,9} q{8,9,10,11,12,13,14,15}",
    status: "fpcr fpsr fpmr vg",
    status_opcodes: "M{RS,SR}_FP{CR,SR,MR} M{RS,SR}:5584{0,1} MSRpstatesvcr* MSRpstatePseudo",
    unannounced: "M{RS,SR}:55824 MSR:55826",
    saturating: "",
    float_status: status::LAYOUT,
    convention: &Convention {
        integers: &["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"],
        pairs: &[],
        singles: &["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"],
        doubles: &["d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7"],
        structure_result: Some("x8"),
        extends_to: 32,
        stack_offset: 0,
        floats_take_words: false,
        widens_singles: false,
        may_be_soft: false,
    },
    relocations: &[
        ("aarch64-page", Relocation::High),
        ("aarch64-pageoff", Relocation::Low),
        ("aarch64-nc", Relocation::Whole),
        ("aarch64-{got,dllimport,coffstub}", Relocation::Slot),
    ],
    low_part: (false, 12),
    stem: |opcode| opcode,
    opcodes: &[
        CONTROL,
        integer::OPCODES,
        memory::OPCODES,
        float::OPCODES,
        scalable::OPCODES,
        vector::OPCODES,
    ],
    in_runs: &[
        status::OPCODES,
        sve::memory::OPCODES,
        sve::predicates::OPCODES,
        sve::permutes::OPCODES,
        sve::arithmetic::OPCODES,
        neon::OPCODES,
    ],
    around: |x, meaning| x.apply(meaning),
};

fn register(letters: &str, number: Option<u32>, suffix: &str) -> Option<RegisterLocation> {
    Some(match (letters, number, suffix) {
        ("x", Some(n), "") => X.at(n, 64),
        ("w", Some(n), "") => X.at(n, 32),
        ("b" | "h" | "s" | "d" | "q", Some(n), "") => Q.at(n, width(&letters.to_ascii_uppercase())),
        ("z", Some(n), "") => Q.at(n, 256),
        ("fp", None, _) => X.at(29, 64),
        ("lr", None, _) => X.at(30, 64),
        ("sp", None, _) => SP.at(0, 64),
        ("wsp", None, _) => SP.at(0, 32),
        ("xzr", None, _) => ZERO.at(0, 64),
        ("wzr", None, _) => ZERO.at(0, 32),
        (NZCV, None, _) => FLAGS.at(0, 4),
        _ => return None,
    })
}

/// The flags are the top of a word.
fn resize<'e>(x: &Step<'e>, value: Expr<'e>, bits: u32) -> Expr<'e> {
    match (value.bits(), bits) {
        (4, 32 | 64) => value.zext(bits) << 28,
        (32 | 64, 4) => value.extract(28, 4),
        _ => x.fail(),
    }
}

/// The width that a letter in an opcode stands for.
fn width(letter: &str) -> u32 {
    match letter {
        "B" | "BB" | "b" => 8,
        "H" | "HH" | "h" => 16,
        "W" | "S" | "s" => 32,
        "Q" => 128,
        _ => 64,
    }
}

/// Whether the condition at `input` holds.
fn condition<'e>(x: &Step<'e>, input: usize) -> Expr<'e> {
    Flags::read(x, NZCV).holds(x.int(input))
}

const CONTROL: Table = &[
    ("B", Jump),
    ("Bcc", Custom(branch_on_flags)),
    ("CBZ{W,X}", Custom(|x| x.branch(x.arg(0).equals(0), 1))),
    ("CBNZ{W,X}", Custom(|x| x.branch(x.arg(0).differs(0), 1))),
    ("TBZ{W,X}", Custom(|x| x.branch(!test_bit(x), 2))),
    ("TBNZ{W,X}", Custom(|x| x.branch(test_bit(x), 2))),
    ("BR", Custom(|x| x.jump_to(x.arg(0)))),
    ("JumpTableDest32", Custom(jump_table_destination)),
    ("BR_JumpTable", Custom(hardened_jump)),
    ("RET_ReallyLR RET", Return),
    ("TCRETURN* AUTH_TCRETURN*", TailCall),
    ("BRK HLT UDF SVC HVC SMC DMB DSB* ISB CLREX MRS* MSR* SYS*xt TLSDESC*CALLSEQ", Call),
    ("PRFM{ui,l,roW,roX} PRFUMi", Nothing),
    ("MOVbaseTLS", Pure),
    ("MOVaddr{,BA,CP,EXT,JT,TLS}", Value(|x| x.both_parts())),
    ("ADRP ADR", Value(|x| x.pc_relative(0))),
    ("LOADgot", Value(|x| x.global_in_slot(0))),
];

/// llc takes the last two conditions for opposites when it lays out blocks, and both always hold.
fn branch_on_flags(x: &mut Step) {
    x.require(x.index(0) < 14);
    x.branch(condition(x, 0), 1);
}

fn test_bit<'e>(x: &Step<'e>) -> Expr<'e> {
    let (value, position) = (x.arg(0), x.index(1));
    if position + 1 == value.bits() { value.slt(0) } else { value.bit(position) }
}

/// The entry is read from the first input, which had better be the table.
fn jump_table_destination(x: &mut Step) {
    let shift = x.arg(0) - x.arg(2);
    let shift = shift.equals(0).select(shift, shift.barrier("a base that is not the table"));
    x.set(0, x.table_destination(x.arg(1), 2) + shift);
    x.opaque();
    // It is lowered from the index, but it does read the entry.
    x.load(x.arg(0) + (x.arg(1) << 2), 32);
}

/// An index that is out of range counts as zero.
fn hardened_jump(x: &mut Step) {
    let index = x.read("x16")[0];
    x.opaque_of(Vec::new());
    x.jump_by_table(index.ult(x.table_length(0)).select(index, 0), 0);
}
