//! 64-bit RISC-V.

mod float;
mod integer;
mod rvv;
mod status;
mod vector;

use pipeproof_ir::Relation;

use super::Meaning::{Call, Custom, Jump, Nothing, Pure, Return, TailCall, Value};
use super::{Bank, Convention, RegisterLocation, Relocation, Spec, Table, Target};
use crate::tables::Tables;
use crate::{Expr, Step};

static X: Bank = Bank::new("x", 32, 64);
static F: Bank = Bank { boxes: true, ..Bank::new("f", 32, 64) };
static V: Bank = Bank { is_scalable: true, ..Bank::new("v", 32, 32) };

static TABLES: Tables = Tables::new(include_str!("../../../tables/riscv.txt"));

pub(super) static SPEC: Spec = Spec {
    target: Target::RiscV64,
    architectures: "riscv64",
    tables: &TABLES,
    pointer_bits: 64,
    is_big_endian: false,
    classes: &[],
    scalable: Some(&vector::VECTORS),
    scale: |bits, _| bits,
    narrow_part: |_, low, bits| (low, bits),
    clears_upper_bits: false,
    boxing_classes: "fpr#",
    immediate_scale: |_, _| 1,
    any_immediate: "PseudoMovImm PseudoLI",
    baseline: "Pseudo{BR,RET,CALL,MovImm,LLA} B{EQ,NE,LT,GE,LTU,GEU} LUI AUIPC \
        {ADD,SLL,SRL,SRA}{I,}{W,} SUB{W,} {AND,OR,XOR}{I,} SLT{I,}{U,} L{B,H,W}{U,} LD S{B,H,W,D}",
    extensions: &[],
    frame_bases: &[("ADDI {F,}L{B,H,W,D}{U,} {F,}S{B,H,W,D}", 1)],
    moves: &["gprall fpr64"],
    alignment: |_, bytes, attributes| {
        if attributes.contains("+unaligned-scalar-mem") { 1 } else { bytes }
    },
    spilt_as_words: "",
    spilt_as_singles: "",
    resize: |x, _, _| x.fail(),
    register,
    zero: "x0 x0_{w,h}",
    linkage: "x1 x2 x3 x4",
    stack_pointer: "x2",
    preserved: "{x,f}{8,9,18,19} {x,f}2{0,1,2,3,4,5,6,7}",
    status: "frm fflags fcsr vxsat",
    status_opcodes: "{Read,Write,Swap,Set,Clear}F{RM,FLAGS,CSR}* CSRR*:{1,2,3,9,10,15} PseudoReadVL",
    unannounced: "CSRR*:{8,3104,3105}",
    saturating: "",
    float_status: status::LAYOUT,
    convention: &Convention {
        integers: &["x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17"],
        pairs: &[],
        singles: &["f10_f", "f11_f", "f12_f", "f13_f", "f14_f", "f15_f", "f16_f", "f17_f"],
        doubles: &["f10_d", "f11_d", "f12_d", "f13_d", "f14_d", "f15_d", "f16_d", "f17_d"],
        structure_result: None,
        extends_to: 64,
        stack_offset: 0,
        floats_take_words: false,
        widens_singles: false,
        may_be_soft: true,
    },
    relocations: &[
        ("riscv-hi riscv-pcrel-hi", Relocation::High),
        ("riscv-lo riscv-pcrel-lo", Relocation::Low),
        ("riscv-got-hi", Relocation::HighOfSlot),
    ],
    low_part: (true, 12),
    stem: |opcode| opcode,
    opcodes: &[CONTROL, MEMORY, integer::OPCODES, float::OPCODES, vector::OPCODES],
    in_runs: &[
        status::OPCODES,
        rvv::memory::OPCODES,
        rvv::permutes::OPCODES,
        rvv::arithmetic::OPCODES,
    ],
    around: |x, meaning| x.apply(meaning),
};

fn register(letters: &str, number: Option<u32>, suffix: &str) -> Option<RegisterLocation> {
    Some(match (letters, number?, suffix) {
        ("x", n, "") => X.at(n, 64),
        ("x", n, "_w") => X.at(n, 32),
        ("x", n, "_h") => X.at(n, 16),
        ("f", n, "_d") => F.at(n, 64),
        ("f", n, "_f") => F.at(n, 32),
        ("f", n, "_h") => F.at(n, 16),
        ("v", n, "") => V.at(n, 32),
        ("v", n, "m2") => V.at(n, 64),
        ("v", n, "m4") => V.at(n, 128),
        ("v", n, "m8") => V.at(n, 256),
        _ => return None,
    })
}

/// The branches, in the order in which a conditional move numbers their conditions.
const CONDITIONS: [(&str, Relation); 6] = [
    ("EQ", Relation::Eq),
    ("NE", Relation::Ne),
    ("LT", Relation::Slt),
    ("GE", Relation::Sge),
    ("LTU", Relation::Ult),
    ("GEU", Relation::Uge),
];

/// Whether the first two inputs meet the condition with this number.
fn condition<'e>(x: &Step<'e>, number: Option<usize>) -> Expr<'e> {
    let found = number.and_then(|number| CONDITIONS.get(number));
    found
        .map_or_else(|| x.fail(), |&(_, relation)| x.sized(0, 64).compare(relation, x.sized(1, 64)))
}

const CONTROL: Table = &[
    ("PseudoBR", Jump),
    ("B{EQ,NE,LT,GE,LTU,GEU}", Custom(branch)),
    ("PseudoBRIND{,NonX7,X7}", Custom(|x| x.jump_to(x.arg(0) + x.pointer(1)))),
    ("PseudoRET", Return),
    ("PseudoTAIL*", TailCall),
    ("FENCE* CSRR* ECALL EBREAK UNIMP WFI ReadCounterWide", Call),
    ("PREFETCH_{R,W}", Nothing),
    (
        "LUI",
        Value(|x| if x.is_symbol(0) { x.arg(0) } else { (x.arg(0) << 12).extend_low(true, 32) }),
    ),
    ("AUIPC", Value(|x| if x.is_symbol(0) && x.is_labelled() { x.arg(0) } else { x.fail() })),
    ("PseudoMovAddr", Value(|x| x.both_parts())),
    ("PseudoLLA", Value(|x| x.global(0))),
    ("Pseudo{LA,LGA}", Value(|x| x.global_in_slot(0))),
    ("PseudoAddTPRel", Pure),
];

const MEMORY: Table = &[
    ("{F,}L{B,H,W,D}{U,}", Custom(load)),
    ("{F,}S{B,H,W,D}", Custom(|x| x.store(x.arg(1) + x.pointer(2), x.arg(0).low(width(x))))),
    ("AMO* LR_* SC_* L?_AQ* S?_{AQ_,AQ,}RL Pseudo{,Masked}{Atomic,CmpXchg}*", Call),
];

fn branch(x: &mut Step) {
    x.branch(condition(x, CONDITIONS.iter().position(|&(name, _)| x.parts() == [name])), 2);
}

fn width(x: &Step) -> u32 {
    match x.parts::<2>()[1] {
        "B" => 8,
        "H" => 16,
        "W" => 32,
        _ => 64,
    }
}

fn load(x: &mut Step) {
    let value = x.load(x.arg(0) + x.pointer(1), width(x));
    x.set(0, value.extend(x.parts::<3>()[2].is_empty(), x.bits(0)));
}
