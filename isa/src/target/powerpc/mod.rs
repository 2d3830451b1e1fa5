//! 64-bit PowerPC, in both byte orders.
//!
//! Registers are as the processor has them, not as their classes suggest. LLVM counts on the high
//! half of a "32-bit" register, so each has 64 bits; and a `float` is held as a `double`. But
//! llc spills only 32 bits of either, so AFTER may not count on the rest.

mod float;
mod integer;
mod memory;
mod status;

use super::Meaning::{self, Call, Custom, Jump, Nothing, Pure, Return, TailCall, Value};
use super::{Bank, Convention, RegisterLocation, Relocation, Spec, Table, Target};
use crate::tables::Tables;
use crate::{Expr, Step};

static X: Bank = Bank::new("x", 32, 64);
static ZERO: Bank = Bank::new("zero", 1, 64);
static VS: Bank = Bank::new("vs", 64, 128);
static CR: Bank = Bank { merges: true, ..Bank::new("cr", 8, 4) };
static CTR: Bank = Bank::new("ctr", 1, 64);
static LR: Bank = Bank::new("lr", 1, 64);
static CARRY: Bank = Bank::new("carry", 1, 1);

static TABLES: Tables = Tables::new(include_str!("../../../tables/powerpc.txt"));

pub(super) static BIG_ENDIAN: Spec = Spec {
    target: Target::PowerPc64BigEndian,
    architectures: "powerpc64 ppc64",
    is_big_endian: true,
    ..SPEC
};

pub(super) const SPEC: Spec = Spec {
    target: Target::PowerPc64,
    architectures: "powerpc64le ppc64le",
    tables: &TABLES,
    pointer_bits: 64,
    is_big_endian: false,
    classes: &[
        ("gprc* g8rc* f4rc f8rc vssrc vsfrc vfrc spilltovsrrc ctrrc* lr{8,}rc", 64),
        ("crrc*", 4),
        ("crbitrc carryrc", 1),
    ],
    scalable: None,
    scale: |bits, _| bits,
    narrow_part: |name, low, _| match name {
        _ if name.ends_with("sub_32") => (low, 64),
        _ if name.ends_with("sub_64") => (low + 64, 64),
        // The bits of a condition field are numbered from the top.
        _ => (3 - low % 4, 1),
    },
    clears_upper_bits: false,
    boxing_classes: "",
    immediate_scale: |_, _| 1,
    any_immediate: "BCC DecreaseCTR*",
    baseline: "B BC{,n,C} BD{N,}Z8 BLR8 MTCTR8{,loop} LI{S,}{8,} ADD{4,8} \
        {ADDI,ADDIS,SUBF,NEG,AND,ANDC,OR,NOR,XOR,ORI,ORIS,XORI,XORIS,MULLI,RLWINM}{8,} MULL{D,W} \
        ANDI{S,}{8,}_rec CMP{L,}{W,D}{I,} RLDIC{,L,R} S{L,R,RA}{D,W}{I,} EXTS{B,H,W}{,8,_32,_32_64} \
        L{B,H,W,D,FS,FD}{Z,A,}{,U}{,X}{,8} ST{B,H,W,D,FS,FD}{,U}{,X}{,8} F{ADD,SUB,MUL,DIV}{S,} FMR",
    extensions: &[],
    frame_bases: &[("ADDI8", 1), ("L{B,H,W}{Z,A}{,8} LD LF{S,D} ST{B,H,W,D,FS,FD}{,8}", 2)],
    moves: &[],
    alignment: |_, _, _| 1,
    spilt_as_words: "gprc*",
    spilt_as_singles: "f4rc vssrc",
    resize,
    register,
    zero: "zero zero8",
    linkage: "{x,r}{1,2,13} lr lr8",
    stack_pointer: "x1 r1",
    preserved: "x1{4,5,6,7,8,9} x{2,3}? cr{2,3,4} vs1{4,5,6,7,8,9} vs2? vs3{0,1} vs5{2,3,4,5,6,7,8,9} vs6?",
    status: "rm",
    // The record form of an operation on floats copies the sticky bits to `cr1`.
    status_opcodes: "MFFS* MTFS* MCRFS SETRND* SETFLM M{F,T}VSCR F*_rec D{A,C,D,E,IE,M,Q,R,S,X}*_rec",
    // Each comparison copies the summary of overflows, which the `O` forms set.
    unannounced: "M{FCR,TCRF}{,8} MCRXRX M{F,T}SPR{,8}:{1,8,9} {ADD,SUBF,NEG,MULL,DIV}*O{,_rec}",
    saturating: "",
    float_status: status::LAYOUT,
    convention: &Convention {
        integers: &["x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10"],
        pairs: &[],
        singles: FLOAT_ARGUMENTS,
        doubles: FLOAT_ARGUMENTS,
        structure_result: None,
        extends_to: 64,
        stack_offset: 96,
        floats_take_words: true,
        widens_singles: true,
        may_be_soft: false,
    },
    relocations: &[
        ("ppc-toc-lo", Relocation::Low),
        ("ppc-pcrel", Relocation::Whole),
        ("ppc-got-pcrel", Relocation::Slot),
    ],
    low_part: (true, 16),
    stem,
    opcodes: &[CONTROL, integer::OPCODES, memory::OPCODES, float::OPCODES],
    in_runs: &[status::OPCODES],
    around: record,
};

const FLOAT_ARGUMENTS: &[&str] =
    &["f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f9", "f10", "f11", "f12", "f13"];

fn register(letters: &str, number: Option<u32>, suffix: &str) -> Option<RegisterLocation> {
    Some(match (letters, number, suffix) {
        ("x" | "r", Some(n), "") => X.at(n, 64),
        ("f", Some(n), "") => RegisterLocation { low: 64, ..VS.at(n, 64) },
        ("vf", Some(n), "") => RegisterLocation { low: 64, ..VS.at(32 + n, 64) },
        ("vsl", Some(n), "") => VS.at(n, 128),
        ("v", Some(n), "") => VS.at(32 + n, 128),
        ("cr", Some(n), "") => CR.at(n, 4),
        ("cr", Some(n), bit) => {
            let (low, _) = (0..).zip(["un", "eq", "gt", "lt"]).find(|&(_, name)| name == bit)?;
            RegisterLocation { low, ..CR.at(n, 1) }
        }
        ("zero", ..) => ZERO.at(0, 64),
        ("ctr", ..) => CTR.at(0, 64),
        ("lr", ..) => LR.at(0, 64),
        ("carry", ..) => CARRY.at(0, 1),
        _ => return None,
    })
}

/// A scalar lies in the high half of a vector register.
fn resize<'e>(x: &Step<'e>, value: Expr<'e>, bits: u32) -> Expr<'e> {
    match (value.bits(), bits) {
        (64, 128) => value.above(value.like(0).depending_on(value)),
        (128, 64) => value.high_half(),
        (4, 64) => value.zext(64).barrier("a condition field"),
        _ => x.fail(),
    }
}

/// Drops the endings that choose a register class, or ask for `cr0` to be set.
fn stem(opcode: &str) -> &str {
    let endings = ["_rec", "_32_64", "_32", "8"];
    endings.iter().fold(opcode, |opcode, ending| opcode.strip_suffix(ending).unwrap_or(opcode))
}

fn record(x: &mut Step, meaning: Meaning) {
    x.apply(meaning);
    if x.opcode().ends_with("_rec") && x.writes("cr0") {
        let result = x.result(0);
        x.write("cr0", &[integer::compare(true, result, result.like(0))]);
    }
}

const CONTROL: Table = &[
    ("B", Jump),
    ("BCC", Custom(branch_on_field)),
    ("BC", Custom(|x| x.branch(x.arg(0), 1))),
    ("BCn", Custom(|x| x.branch(!x.arg(0), 1))),
    ("BDNZ", Custom(|x| x.branch(count_down(x), 0))),
    ("BDZ", Custom(|x| x.branch(!count_down(x), 0))),
    ("DecreaseCTR{,8}loop", Value(|x| if x.int(0) == 1 { count_down(x) } else { x.fail() })),
    ("MTCTR{,loop,8loop}", Custom(|x| x.write("ctr8", &[x.arg(0)]))),
    ("BCTR", Custom(|x| x.jump_to(x.read("ctr8")[0]))),
    ("BLR", Return),
    ("TCRETURN{d,a,r}i", TailCall),
    ("SYNC* ISYNC CFENCE MFTB MFSPR MTSPR TRAP TW* TD* SC DARN GETtls*", Call),
    ("DCBT DCBTST", Nothing),
    ("ADDIStocHA", Value(|x| from_toc(x, 0, x.symbol(1, Relocation::High)))),
    ("ADDItocL", Value(|x| x.arg(0) + x.symbol(1, Relocation::Low))),
    // The table of contents is never written, so an entry is the address that it holds.
    ("LDtocL", Value(|x| (x.arg(1) + x.symbol(0, Relocation::Low)).barrier("an entry"))),
    ("LDtoc{,CPT,JTI,BA}", Value(|x| from_toc(x, 1, x.global_in_slot(0)))),
    ("PADDI8pc", Value(|x| x.arg(0) + x.pc_relative(1))),
    ("ADDIS{tlsgd,tlsld,dtprel,gotTprel}HA ADDI{tlsgd,tlsld,dtprel}L ADD8TLS{,_}", Pure),
];

/// `address`, provided that the input at `input` is the pointer to the table of contents.
fn from_toc<'e>(x: &Step<'e>, input: usize, address: Expr<'e>) -> Expr<'e> {
    // A call through a function's descriptor points it at another table for a while.
    x.require(x.is_named(x.operand(input), "x2") && !x.is_ever_set(input));
    address
}

fn branch_on_field(x: &mut Step) {
    // The two lowest bits are a hint, for which 1 is reserved.
    let (position, sense) = (x.index(0) >> 5, x.index(0) & 28);
    x.require(position < 4 && matches!(sense, 4 | 12) && x.index(0) & 3 != 1);
    let bit = x.sized(1, 4).bit(3 - position % 4);
    x.branch(if sense == 12 { bit } else { !bit }, 2);
}

/// Takes one from the counter, and says whether any is left.
fn count_down<'e>(x: &Step<'e>) -> Expr<'e> {
    let left = x.read("ctr8")[0] - 1;
    x.write("ctr8", &[left]);
    left.differs(0)
}
