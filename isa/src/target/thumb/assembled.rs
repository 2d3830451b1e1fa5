//! The opcodes that appear only after register allocation, or that need state which MIR leaves out.

use super::CPSR;
use crate::target::Meaning::{Custom, One, Value};
use crate::target::Table;
use crate::target::arm_flags::Flags;
use crate::{Expr, Step, Wide, join};

/// The four flags that parallel additions set, and `sel` reads.
pub(super) const GE: &str = "ge";

pub(in crate::target) const OPCODES: Table = &[
    ("tCBZ", Custom(|x| x.branch(x.arg(0).equals(0), 1))),
    ("tCBNZ", Custom(|x| x.branch(x.arg(0).differs(0), 1))),
    ("t2LEUpdate", Custom(loop_end)),
    ("tMUL", Custom(multiply)),
    ("t2LDM{IA,DB}{,_UPD} VLDM?{IA,DB}{,_UPD}", Custom(load_multiple)),
    ("t2STM{IA,DB}{,_UPD} VSTM?{IA,DB}{,_UPD}", Custom(store_multiple)),
    ("t2{S,U}{ADD8,SUB8,ADD16,SUB16,ASX,SAX}", Custom(parallel)),
    ("t2SEL", Custom(select_bytes)),
    (
        "VMOVSRR VMOVRRS",
        Custom(|x| x.args::<2>().into_iter().enumerate().for_each(|(at, it)| x.set(at, it))),
    ),
    ("VMSR_P0 VMRS_P0", One(|mask| mask & 0xffff)),
    ("MVE_V{AND,BIC,ORR,ORN,EOR}", Custom(bitwise)),
    (
        "MVE_VMOV_to_lane_{8,16}",
        Value(|x| x.arg(0).insert(lane_bits(x, 0) * x.index(2), x.arg(1).low(lane_bits(x, 0)))),
    ),
    (
        "MVE_VMOV_from_lane_{s,u}#",
        Value(|x| x.arg(0).lane(lane_bits(x, 1), x.index(1)).extend(x.parts() == ["s"], 32)),
    ),
    // The first register goes with the lower lane, which is the second that is named.
    (
        "MVE_VMOV_q_rr",
        Value(|x| x.arg(0).insert(32 * x.index(4), x.arg(1)).insert(32 * x.index(3), x.arg(2))),
    ),
    (
        "MVE_VMOV_rr_q",
        Custom(|x| (0..2).for_each(|at| x.set(at, x.arg(0).lane(32, x.index(2 - at))))),
    ),
    ("MVE_VSHLC", Custom(|x| x.opaque())),
    ("MVE_VLD{2,4}{0,1,2,3}_#{,_wb}", Custom(load_interleaved)),
    ("MVE_VST{2,4}{0,1,2,3}_#{,_wb}", Custom(store_interleaved)),
];

fn lane_bits(x: &Step, part: usize) -> u32 {
    x.parts::<3>()[part].parse().unwrap_or(32)
}

/// If it does not branch, the reader has to put the counter back.
fn loop_end(x: &mut Step) {
    x.set(0, x.arg(0) - 1);
    x.branch(x.arg(0).ugt(1), 1);
}

fn multiply(x: &mut Step) {
    let product = x.arg(0) * x.arg(1);
    x.set(0, product);
    if x.writes(CPSR) {
        Flags { n: product.slt(0), z: product.equals(0), ..Flags::read(x, CPSR) }.write(x, CPSR);
    }
}

/// The lowest address of a list of `bytes` bytes. A new base is the first result.
fn list_start<'e>(x: &Step<'e>, bytes: i64) -> Expr<'e> {
    let ([direction, moves], base) = (x.parts(), x.pointer(0));
    let moved = base + if direction == "IA" { bytes } else { -bytes };
    if !moves.is_empty() {
        x.set(0, moved);
    }
    if direction == "IA" { base } else { moved }
}

fn load_multiple(x: &mut Step) {
    let first = usize::from(x.opcode().ends_with("_UPD"));
    let (list, bits) = (first..x.results(), x.bits(first));
    let bytes = i64::from(bits / 8);
    let start = list_start(x, bytes * list.len() as i64);
    list.zip(0..).for_each(|(result, before)| x.set(result, x.load(start + before * bytes, bits)));
}

fn store_multiple(x: &mut Step) {
    let list: Wide = (1..x.inputs()).map(|input| x.arg(input)).collect();
    // What is stored of a base that moves is unknown.
    x.require(x.results() == 0 || !(1..x.inputs()).any(|input| x.is_same_register(0, input)));
    x.store_wide(list_start(x, list.iter().map(|it| i64::from(it.bits() / 8)).sum()), &list);
}

/// A flag says that a signed lane is not negative, that a sum carried, or that a difference did not
/// borrow.
fn parallel(x: &mut Step) {
    let [sign, kind] = x.parts();
    let (bits, is_crossed) = (if kind.ends_with('8') { 8 } else { 16 }, kind.ends_with('X'));
    let (mut lanes, mut flags) = (Wide::new(), Wide::new());
    for lane in 0..32 / bits {
        let adds = kind.starts_with("ADD") || kind == ["SAX", "ASX"][lane as usize % 2];
        let widened = |input: usize, lane| x.arg(input).lane(bits, lane).extend(sign == "S", 32);
        let (a, b) = (widened(0, lane), widened(1, lane ^ u32::from(is_crossed)));
        let exact = if adds { a + b } else { a - b };
        let flag = if adds && sign == "U" { exact.bit(bits) } else { !exact.sign() };
        lanes.push(exact.low(bits));
        flags.extend(std::iter::repeat_n(flag, bits as usize / 8));
    }
    x.set_wide(0, &lanes);
    x.write(GE, &flags);
}

fn select_bytes(x: &mut Step) {
    let choices = x.arg(0).lanes(8).zip(x.arg(1).lanes(8)).zip(x.read(GE));
    x.set_wide(0, &choices.map(|((a, b), flag)| flag.select(a, b)).collect::<Wide>());
}

/// With a mask, it has more inputs.
fn bitwise(x: &mut Step) {
    if x.inputs() > 2 {
        return x.opaque();
    }
    let [a, b] = x.args();
    let result = match x.parts() {
        ["ORR"] if x.is_same_register(0, 1) => a,
        ["AND"] => a & b,
        ["BIC"] => a & !b,
        ["ORR"] => a | b,
        ["ORN"] => a | !b,
        _ => a ^ b,
    };
    x.set(0, result);
}

/// Two or four instructions move as many vectors between them. Each moves four of the words, whose
/// elements go to each vector in turn. Gives each word's offset, with the lanes of its elements.
fn interleaved(x: &Step) -> impl Iterator<Item = (i64, Vec<usize>)> + use<> {
    let ([vectors, stage], bits) = (x.parts(), lane_bits(x, 2) as usize);
    let (vectors, words) = match (vectors, stage) {
        ("2", "0") => (2, [0, 1, 6, 7]),
        ("2", _) => (2, [2, 3, 4, 5]),
        (_, "0") => (4, [0, 1, 10, 11]),
        (_, "1") => (4, [2, 3, 12, 13]),
        (_, "2") => (4, [4, 5, 14, 15]),
        _ => (4, [6, 7, 8, 9]),
    };
    words.into_iter().map(move |word: usize| {
        let elements = word * 32 / bits..(word + 1) * 32 / bits;
        (4 * word as i64, elements.map(|it| it % vectors * (128 / bits) + it / vectors).collect())
    })
}

/// The lanes of all the vectors. The base is moved past them if the instruction has that result.
fn all_lanes<'e>(x: &Step<'e>) -> Vec<Expr<'e>> {
    let vectors = x.wide(0);
    if x.opcode().ends_with("_wb") {
        x.set(x.results() - 1, x.pointer(1) + 16 * vectors.len() as i64);
    }
    vectors.iter().flat_map(|it| it.lanes(lane_bits(x, 2))).collect()
}

fn load_interleaved(x: &mut Step) {
    let mut lanes = all_lanes(x);
    for (offset, places) in interleaved(x) {
        let elements = x.load(x.pointer(1) + offset, 32).lanes(lane_bits(x, 2));
        places.into_iter().zip(elements).for_each(|(place, element)| lanes[place] = element);
    }
    x.set_wide(0, &lanes);
}

fn store_interleaved(x: &mut Step) {
    let lanes = all_lanes(x);
    for (offset, places) in interleaved(x) {
        let elements: Wide = places.into_iter().map(|place| lanes[place]).collect();
        x.store(x.pointer(1) + offset, x.single(&join(&elements)));
    }
}
