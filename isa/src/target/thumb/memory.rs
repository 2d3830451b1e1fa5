//! Loads and stores.

use crate::step::Range;
use crate::target::Meaning::{Call, Custom, Loads, Stores, Value};
use crate::target::Table;
use crate::{Expr, Step, Wide};

pub(super) const OPCODES: Table = &[
    ("t2LDR{S,}{B,H,}{i12,i8,s,pci,_PRE,_POST}", Custom(load)),
    ("t2STR{B,H,}{i12,i8,s,_PRE,_POST}", Custom(store)),
    ("t2LDRD{i8,_PRE,_POST}", Custom(load_pair)),
    (
        "t2STRD{i8,_PRE,_POST}",
        Custom(|x| x.store_wide(address(x, x.parts::<1>()[0], 2, 0), &x.args::<2>())),
    ),
    ("VLDR{H,S,D}", Value(|x| x.load(float_address(x, 0), x.bits(0)))),
    ("VSTR{H,S,D}", Custom(|x| x.store(float_address(x, 1), x.arg(0)))),
    ("MVE_VLDR{B,H,W}{S,U}{8,16,32}{,_pre,_post}", Custom(load_vector)),
    ("MVE_VSTR{B,H,W}{U,}{8,16,32}{,_pre,_post}", Custom(store_vector)),
    ("MVE_VLD{2,4}{0,1,2,3}_#{,_wb}", Custom(|x| x.load_somewhere(interleaved(x), Some(0)))),
    ("MVE_VST{2,4}{0,1,2,3}_#{,_wb}", Custom(|x| x.store_somewhere(interleaved(x), 0))),
    ("MVE_VLDR*_{rq,rq_u,qi}", Loads),
    ("MVE_VSTR*_{rq,rq_u,qi}", Stores),
    ("t2{LDREX,STREX,LDA,STL}* {t,}CMP_SWAP_*", Call),
];

fn width(letter: &str) -> u32 {
    match letter {
        "B" => 8,
        "H" => 16,
        _ => 32,
    }
}

/// The address whose base is at `input`. A new base is the result at `result`.
pub(super) fn address<'e>(x: &Step<'e>, mode: &str, input: usize, result: usize) -> Expr<'e> {
    let base = x.pointer(input);
    let moved = match mode {
        "pci" => x.pc_relative(input),
        "s" => base + (x.pointer(input + 1) << x.int(input + 2)),
        // The least integer stands for an offset of minus zero.
        _ => base + if x.int(input + 1) == i32::MIN.into() { 0 } else { x.int(input + 1) },
    };
    if mode.starts_with('_') {
        x.set(result, moved);
    }
    if mode.eq_ignore_ascii_case("_post") { base } else { moved }
}

fn load(x: &mut Step) {
    let [sign, size, mode] = x.parts();
    x.set(0, x.load(address(x, mode, 0, 1), width(size)).extend(sign == "S", 32));
}

fn store(x: &mut Step) {
    let [size, mode] = x.parts();
    x.store(address(x, mode, 1, 0), x.arg(0).low(width(size)));
}

fn load_pair(x: &mut Step) {
    let start = address(x, x.parts::<1>()[0], 0, 2);
    x.set(0, x.load(start, 32));
    x.set(1, x.load(start + 4, 32));
}

/// The offset is a count of words, or of half-words, with a sign above its eight bits.
fn float_address<'e>(x: &Step<'e>, input: usize) -> Expr<'e> {
    let encoded = x.int(input + 1);
    let bytes = (encoded & 255) * if x.parts() == ["H"] { 2 } else { 4 };
    x.pointer(input) + if encoded & 256 == 0 { bytes } else { -bytes }
}

/// The widths of an element in memory and of a lane.
pub(super) fn vector_widths(x: &Step) -> (u32, u32) {
    let [size, _, lane] = x.parts();
    (width(size), lane.parse().unwrap_or(32))
}

/// One of the instructions that between them move two or four vectors touches a part of all those
/// bytes. The last may move the base past them.
fn interleaved<'e>(x: &Step<'e>) -> Range<'e> {
    let [vectors, _, _, moves] = x.parts();
    let bytes = x.constant(32, if vectors == "2" { 32 } else { 64 });
    if !moves.is_empty() {
        x.set(x.results().saturating_sub(1), x.pointer(1) + bytes);
    }
    Some([x.pointer(1), bytes])
}

/// Whether a mask is left after the instruction's own `inputs`.
fn is_masked(x: &Step, inputs: usize) -> bool {
    x.inputs() > inputs
}

fn load_vector(x: &mut Step) {
    let ([_, sign, _, mode], (element, lane)) = (x.parts(), vector_widths(x));
    let address = address(x, mode, 0, 0);
    if is_masked(x, 2) {
        return x
            .load_somewhere(Some([address, x.constant(32, (16 * element / lane).into())]), None);
    }
    let loaded = x.load(address, 128 / lane * element);
    let widened = || loaded.lanes(element).map(|it| it.extend(sign == "S", lane)).collect();
    let lanes: Wide = if element == lane { [loaded].into_iter().collect() } else { widened() };
    x.set_wide(x.results().saturating_sub(1), &lanes);
}

fn store_vector(x: &mut Step) {
    let ([_, _, _, mode], (element, lane), vector) = (x.parts(), vector_widths(x), x.sized(0, 128));
    let address = address(x, mode, 1, 0);
    if is_masked(x, 3) {
        return x.store_somewhere(Some([address, x.constant(32, (16 * element / lane).into())]), 0);
    }
    let narrowed =
        || vector.lanes(lane).map(|it| it.low(element)).reduce(|low, high| high.above(low));
    x.store(address, (element != lane).then(narrowed).flatten().unwrap_or(vector));
}
