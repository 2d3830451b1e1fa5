//! Thumb-2, with the floating-point unit, low-overhead loops and MVE.

mod assembled;
mod float;
mod integer;
mod masks;
mod memory;

use super::Meaning::{self, Call, Custom, Jump, Nothing, One, Return, TailCall, Two, Value};
use super::arm_flags::Flags;
use super::{Bank, Convention, FloatStatus, RegisterLocation, Relocation, Spec, Table, Target};
use crate::tables::Tables;
use crate::{Expr, Operand, Step, pattern};

pub(super) use assembled::OPCODES as ASSEMBLED;

const CPSR: &str = "cpsr";
/// The encoding of the condition that always holds.
const ALWAYS: i64 = 14;

static R: Bank = Bank::new("r", 13, 32);
static SP: Bank = Bank::new("sp", 1, 32);
static LR: Bank = Bank::new("lr", 1, 32);
static ZERO: Bank = Bank::new("zr", 1, 32);
static S: Bank = Bank::new("s", 64, 32);
static FLAGS: Bank = Bank::new("cpsr.", 4, 1);
static GE_FLAGS: Bank = Bank::new("ge.", 4, 1);
static FLOAT_FLAGS: Bank = Bank::new("fpscr_nzcv.", 4, 1);

/// The usual opcodes that neither Armv6-M nor the baseline of Armv8-M has.
const WIDE: &str = "t2Bcc t2MOV{i,r,CCr,CCi} t2MVN? t2{ADD,SUB,RSB,ADC,SBC,AND,ORR,ORN,EOR,BIC}r* \
    t2{CMP,CMN,CMNz,TST,TEQ,LSL,LSR,ASR,ROR}r? t2M{UL,LA,LS} t2{S,U}{XTB,XTH,BFX,MULL,MLAL} \
    t2{LD,ST}R{S,}{B,H,D,}{i12,i8,s,_PRE,_POST}";

static TABLES: Tables = Tables::new(include_str!("../../../tables/thumb.txt"));

pub(super) static SPEC: Spec = Spec {
    target: Target::Thumb2,
    architectures: "thumb thumbv*",
    tables: &TABLES,
    pointer_bits: 32,
    is_big_endian: false,
    classes: &[("hpr vccr", 16), ("ccr cl_fpscr_nzcv", 4), ("fpwithvpr", 32)],
    scalable: None,
    scale: |bits, _| bits,
    narrow_part: |_, low, bits| (low, bits),
    clears_upper_bits: false,
    boxing_classes: "",
    immediate_scale: |_, _| 1,
    // A right shift by 32 is written as 32, and comes back from the disassembler as 0.
    any_immediate: "t2MOVi32imm t2LoopDec t2{LSR,ASR}ri",
    baseline: "t2B{,cc} tBX_RET tBL tMOVr t2MOV{i,i16,Ti16,i32imm,r,CCr,CCi} t2MVN{i,r,s} \
        t2{ADD,SUB,RSB,ADC,SBC,AND,ORR,ORN,EOR,BIC}{ri,ri12,rr,rs} t2{CMP,CMN,CMNz,TST,TEQ}r{i,r,s} \
        t2{LSL,LSR,ASR,ROR}r{i,r} t2M{UL,LA,LS} t2{S,U}{XTB,XTH,BFX,MULL,MLAL} \
        t2{LD,ST}R{S,}{B,H,}{i12,i8,s,_PRE,_POST} t2{LD,ST}RDi8 t2LDRD_{PRE,POST}",
    extensions: &[
        (WIDE, "Thumb-2"),
        (WIDE, "some of Thumb-2"),
        ("t2B t2MOV{i16,Ti16,i32imm}", "some of Thumb-2"),
    ],
    frame_bases: &[("t2ADDri t2{LD,ST}R*i12 V{LD,ST}R{S,D}", 1)],
    moves: &[],
    alignment,
    spilt_as_words: "",
    spilt_as_singles: "",
    resize: |x, value, bits| match (value.bits(), bits) {
        (16, 32) => value.like(0).depending_on(value).above(value),
        (32, 16) => value.low(16),
        _ => x.fail(),
    },
    register,
    zero: "zr",
    linkage: "sp lr pc",
    stack_pointer: "sp",
    preserved: "r{4,5,6,7,8,9,10,11} s1{6,7,8,9} s2? s3{0,1}",
    status: "fpscr fpscr_rm fpexc",
    status_opcodes: "VM{RS,SR} VM{RS,SR}_FP* V{LD,ST}R_FP* t2M{RS,SR}*",
    unannounced: "t2MRS{,sys}_AR t2MRS_M:{0,1,2,3,2048,2049,2050,2051}",
    saturating: "t2{S,U}SAT t2SMLA{B,T}{B,T}",
    float_status: FloatStatus { flags: [0, 1, 2, 3, 4], modes: 0x07f8_9f00, unfollowed: 1 << 27 },
    convention: &Convention {
        integers: &["r0", "r1", "r2", "r3"],
        pairs: &["r0_r1", "r2_r3"],
        singles: &[
            "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "s12", "s13",
            "s14", "s15",
        ],
        doubles: &["d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7"],
        structure_result: None,
        extends_to: 32,
        stack_offset: 0,
        floats_take_words: false,
        widens_singles: false,
        may_be_soft: true,
    },
    relocations: &[("arm-got", Relocation::Slot)],
    low_part: (false, 16),
    stem: |opcode| opcode,
    opcodes: &[CONTROL, integer::OPCODES, memory::OPCODES, float::OPCODES],
    in_runs: &[STATUS, masks::OPCODES],
    around: with_predicate,
};

fn register(letters: &str, number: Option<u32>, suffix: &str) -> Option<RegisterLocation> {
    Some(match (letters, number, suffix) {
        ("r", Some(n), "") => R.at(n, 32),
        ("s", Some(n), "") => S.at(n, 32),
        ("d", Some(n), "") => S.at(2 * n, 64),
        ("q", Some(n), "") => S.at(4 * n, 128),
        ("sp", None, _) => SP.at(0, 32),
        ("lr", None, _) => LR.at(0, 32),
        ("zr", None, _) => ZERO.at(0, 32),
        (CPSR, None, _) => FLAGS.at(0, 4),
        (assembled::GE, None, _) => GE_FLAGS.at(0, 4),
        ("fpscr_nzcv", None, _) => FLOAT_FLAGS.at(0, 4),
        _ => return None,
    })
}

fn alignment(opcode: &str, bytes: u32, attributes: &str) -> u32 {
    let by_opcode =
        &[("MVE_V{LD,ST}RB*", 1), ("MVE_V{LD,ST}RH*", 2), ("t2{LD,ST}{RD,M}* {,MVE_}V*", 4)];
    let plain = if attributes.contains("+strict-align") { bytes } else { 1 };
    pattern::look_up(by_opcode, opcode).unwrap_or(plain).min(bytes)
}

/// Takes off the operands that end most instructions: a condition with the register that it
/// reads, and then the flags, or `$noreg` if they are not to be set.
fn with_predicate(x: &mut Step, meaning: Meaning) {
    x.take_result(CPSR);
    let is_absent = |x: &Step, input| matches!(x.peek(input), Some(Operand::NoRegister));
    let inputs = x.inputs();
    let last_three = [inputs.wrapping_sub(2), inputs.wrapping_sub(3), inputs.wrapping_sub(4)];
    let is_unmasked = |&at: &usize| {
        matches!(x.peek(at), Some(Operand::Int(0))) && is_absent(x, at + 1) && is_absent(x, at + 2)
    };
    let is_condition = |&at: &usize| match x.peek(at) {
        Some(&Operand::Int(code)) if at + 2 == inputs || is_absent(x, at + 2) => {
            code == ALWAYS && is_absent(x, at + 1)
                || x.peek(at + 1).is_some_and(|it| x.is_named(it, CPSR))
        }
        _ => false,
    };
    // MVE has a mask of lanes instead, and then what the lanes outside it are to hold.
    let unmasked = last_three[1..]
        .iter()
        .copied()
        .find(is_unmasked)
        .filter(|_| x.opcode().starts_with("MVE_"));
    let Some(first) = unmasked.or_else(|| last_three[..2].iter().copied().find(is_condition))
    else {
        return x.apply(meaning);
    };
    let code = if unmasked.is_some() { ALWAYS } else { x.int(first) };
    (first..inputs).for_each(|_| _ = x.take(first));
    if code != ALWAYS {
        x.predicate(Flags::read(x, CPSR).holds(code));
    }
    if pattern::matches("t2{MOV,MVN}CC* VMOV?cc", x.opcode()) {
        x.otherwise(0);
    }
    x.apply(meaning);
}

const CONTROL: Table = &[
    ("t2B tB", Jump),
    ("t2Bcc tBcc", Custom(|x| x.jump_if_predicated(0))),
    ("tBRIND", Custom(|x| x.jump_to(x.arg(0)))),
    ("t2BR_JT", Custom(jump_by_table)),
    ("tBX_RET tBXNS_RET t2SUBS_PC_LR", Return),
    ("TCRETURN*", TailCall),
    ("t2{DMB,DSB,ISB,CLREX,UDF,HINT} t2M{RS,SR}* t2M{RC,CR,RRC,CRR}* t{TRAP,SVC,BKPT,UDF}", Call),
    ("t2PL{D,DW,I}{i12,i8,s}", Nothing),
    ("t2DoLoopStart t2WhileLoopSetup", One(|count| count)),
    ("t2LoopDec", Two(|count, step| count - step)),
    ("t2LoopEnd", Custom(|x| x.branch(x.arg(0).differs(0), 1))),
    ("t2WhileLoopStart", Custom(|x| x.branch(x.arg(0).equals(0), 1))),
    ("t2LoopEndDec", Custom(|x| x.branch(count(x, x.arg(0) - 1).differs(0), 1))),
    ("t2WhileLoopStartLR", Custom(|x| x.branch(count(x, x.arg(0)).equals(0), 1))),
    ("t2LEApcrel{,JT} t2MOV_ga_pcrel", Value(|x| x.pc_relative(0))),
    ("t{2,}LDRLIT_ga_{abs,pcrel}", Value(literal)),
];

/// `fpscr`, for runs. Its flags of comparisons, and its size of lanes in a loop, are not followed.
const STATUS: Table = &[
    ("VMRS", Value(|x| x.blurred(x.float_status().low(32), 0xf007_6060))),
    ("VMSR", Custom(write_status)),
];

fn write_status(x: &mut Step) {
    x.set_float_status(x.sized(0, 32).zext(64));
    let conditions: Vec<_> = x.sized(0, 32).extract(28, 4).lanes(1).collect();
    x.write("fpscr_nzcv", &conditions);
}

fn count<'e>(x: &Step<'e>, left: Expr<'e>) -> Expr<'e> {
    x.set(0, left);
    left
}

/// The table is a run of branches, four bytes each, into which the first input points.
fn jump_by_table(x: &mut Step) {
    // A later pass may go by the second input instead, so the two have to agree.
    let index = (x.arg(0) - x.arg(2)).rotate_right(2);
    x.jump_by_table(index.equals(x.arg(1)).select(index, -1), 2);
}

/// The literal that llc makes for this has no room for an offset.
fn literal<'e>(x: &Step<'e>) -> Expr<'e> {
    x.require(matches!(x.peek(0), Some(Operand::Symbol(symbol)) if symbol.offset == 0));
    x.pointer(0)
}
