//! The vector extension, for any length. At this stage each instruction has its length and its
//! element width as operands, so that arithmetic is a function of those.

use pipeproof_ir::Prim;

use crate::step::Range;
use crate::target::Meaning::{Custom, Pure, Unknown, Value};
use crate::target::{Scalable, Table};
use crate::{Expr, Operand, Step};

pub(super) static VECTORS: Scalable = Scalable {
    granule: 64,
    lengths: 32..=65536,
    least_by_feature: |feature| feature.strip_prefix("+zvl")?.strip_suffix('b')?.parse().ok(),
    stand_in: 32,
    vectors: &[
        ("vr{,nov0} vm{,v0} zzz_*", 1),
        ("vr{m2,n2m1}*", 2),
        ("vrn3m1*", 3),
        ("vr{m4,n4m1,n2m2}*", 4),
        ("vrn5m1*", 5),
        ("vr{n6m1,n3m2}*", 6),
        ("vrn7m1*", 7),
        ("vr{m8,n8m1,n4m2,n2m4}*", 8),
    ],
    predicates: &[],
    leaves_unspecified: "PseudoV*",
    length_changes: "",
    length_words: &[],
};

/// The accesses to consecutive elements. The parts are a count of fields and an element's width.
pub(super) const LOADS: &str = "PseudoVL{}E#_V_* PseudoVLSEG#E#_V_*";
pub(super) const STORES: &str = "PseudoVS{}E#_V_* PseudoVSSEG#E#_V_*";

pub(super) const OPCODES: Table = &[
    // A fault-only-first load has a length that depends on which pages exist.
    ("PseudoVL*FF_* PseudoV{RELOAD,SPILL}*", Unknown),
    // LLVM 19's name for SiFive's coprocessor instructions.
    ("PseudoVC_*", Unknown),
    ("VL#RE#_V", Custom(|x| x.load_somewhere(whole_registers(x, 0), None))),
    ("VS#R_V", Custom(|x| x.store_somewhere(whole_registers(x, 1), 0))),
    (LOADS, Custom(|x| load(x, elements(x)))),
    (STORES, Custom(|x| x.store_somewhere(elements(x), 0))),
    ("PseudoVLM_V_*", Custom(|x| load(x, Some([x.pointer(1), register_bytes(x)])))),
    ("PseudoVSM_V_*", Custom(|x| x.store_somewhere(Some([x.pointer(1), register_bytes(x)]), 0))),
    ("PseudoVL{SE,SSEG,UXEI,OXEI,UXSEG,OXSEG}#*", Custom(|x| load(x, None))),
    ("PseudoVS{SE,SSEG,UXEI,OXEI,UXSEG,OXSEG}#*", Custom(|x| x.store_somewhere(None, 0))),
    // LLVM gives these a side effect, but each instruction still has its length as an operand.
    ("PseudoVSET{,I}VLI{,X0}", Value(granted_length)),
    ("PseudoReadVLENB", Value(register_bytes)),
    ("PseudoV* VMV#R_V WriteVXRMImm", Pure),
];

/// The immediate that asks for as many elements as there is room for.
pub(super) const VLMAX: i64 = -1;

/// No instruction has more elements than this many bits can count.
const LENGTH_BITS: u32 = 17;

/// How many bytes a register has: a multiple of 4, up to 8,192.
pub(super) fn register_bytes<'e>(x: &Step<'e>) -> Expr<'e> {
    match x.fixed_vector_bits() {
        Some(bits) => x.constant(64, (bits / 8).into()),
        None => (x.unknown("the vector length", &[], 11).zext(64) + 1) * 4,
    }
}

/// How many eighths of a register the data of an opcode take. That is the last group that it names.
pub(super) fn eighths(opcode: &str) -> Option<u32> {
    opcode.rsplit('_').find_map(|word| match word {
        "MF8" => Some(1),
        "MF4" => Some(2),
        "MF2" => Some(4),
        "M1" => Some(8),
        "M2" => Some(16),
        "M4" => Some(32),
        "M8" => Some(64),
        _ => None,
    })
}

/// A processor may grant fewer elements than there is room for, and never more than were asked.
fn granted_length<'e>(x: &Step<'e>) -> Expr<'e> {
    let granted = x.unknown(x.opcode(), &x.all_inputs(), LENGTH_BITS).zext(64);
    let asks_for_all = x.peek(0).is_some_and(|it| x.is_named(it, "x0"));
    if asks_for_all || x.parts() == ["", "X0"] { granted } else { granted.least(false, x.arg(0)) }
}

/// The first input has the lanes that are not loaded, as the rest of the inputs say which are.
fn load<'e>(x: &Step<'e>, range: Range<'e>) {
    x.require(matches!(x.peek(0), Some(Operand::NoRegister)) || x.scalable_bits(0).is_some());
    x.load_somewhere(range, Some(0));
}

fn whole_registers<'e>(x: &Step<'e>, base: usize) -> Range<'e> {
    Some([x.pointer(base), register_bytes(x) * x.parts::<1>()[0].parse::<i64>().ok()?])
}

/// The range of one of the [`LOADS`] or [`STORES`]. After the base and any mask come the number of
/// elements that are asked for, and the logarithm of their width.
fn elements<'e>(x: &Step<'e>) -> Range<'e> {
    let [fields, bits] = x.parts().map(|it| it.parse::<u8>().map_or(1, i64::from));
    let input = 2 + usize::from(x.opcode().ends_with("_MASK"));
    let &Operand::Int(log_width @ 3..=6) = x.peek(input + 1)? else { return None };
    let room = (register_bytes(x) * i64::from(eighths(x.opcode())?)) >> log_width;
    let count = match x.peek(input)? {
        Operand::Int(VLMAX) => room,
        Operand::Int(0..32) => x.sized(input, 64),
        // `$vl` may have been set for any type, and `$x0` is no operand for a length.
        it if it.register().is_none() || x.is_named(it, "x0") => return None,
        _ => x.sized(input, 64).binary(Prim::UMin, room),
    };
    Some([x.pointer(1), count * (fields * bits / 8)])
}
