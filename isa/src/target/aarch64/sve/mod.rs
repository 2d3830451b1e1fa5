//! SVE at one length, lane by lane, for runs.
//!
//! An opcode is a name, a form that spells its operands, and the size of a lane: `ADD_ZPmZ_S`.

pub(super) mod arithmetic;
pub(super) mod memory;
pub(super) mod permutes;
pub(super) mod predicates;

use super::integer::bitmask;
use super::width;
use crate::lanes::{Lanes, merge};
use crate::{Expr, Operand, Step};

/// The sizes that the opcode names: one, or a source's and a result's as in `StoD`.
fn sizes(x: &Step) -> Option<[u32; 2]> {
    let is_size = |it: &str| ["B", "H", "S", "D"].contains(&it);
    let both = |word| {
        let (from, to) = str::split_once(word, "to").unwrap_or((word, word));
        (is_size(from) && is_size(to)).then(|| [width(from), width(to)])
    };
    x.opcode().split('_').skip(1).find_map(both)
}

/// The width of a lane. An opcode that names none works on bits.
fn lane_bits(x: &Step) -> u32 {
    x.require(!x.opcode().ends_with("_Q"));
    sizes(x).map_or(64, |[from, to]| from.max(to))
}

fn lane_count(x: &Step) -> usize {
    (x.vector_bits() / lane_bits(x)) as usize
}

/// The lanes of an input. A scalar is the same in each.
fn vector<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    match x.scalable_bits(input) {
        Some(_) => x.lanes(input, lane_bits(x), lane_count(x)),
        None => vec![x.scalar(input, lane_bits(x)); lane_count(x)],
    }
}

/// Which lanes of `bits` bits a predicate makes active. It has a bit for each byte.
fn active_of<'e>(x: &Step<'e>, input: usize, bits: u32) -> Lanes<'e> {
    let groups = x.lanes(input, bits / 8, (x.vector_bits() / bits) as usize);
    groups.into_iter().map(|group| group.bit(0)).collect()
}

fn active<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    active_of(x, input, lane_bits(x))
}

fn is_signed(x: &Step) -> bool {
    x.opcode().starts_with('S')
}

/// The immediate of an arithmetic instruction, with the shift that may follow it.
fn immediate<'e>(x: &Step<'e>, input: usize) -> Expr<'e> {
    let (opcode, bits) = (x.opcode(), lane_bits(x));
    if opcode.starts_with('F') {
        let choices = match &opcode[1..4] {
            "MUL" => [0.5, 2.0],
            "MAX" | "MIN" => [0.0, 1.0],
            _ => [0.5, 1.0],
        };
        let chosen: f64 = choices[usize::from(x.int(input) != 0)];
        return x.constant(64, chosen.to_bits().cast_signed()).fconvert(bits);
    }
    match x.peek(input + 1) {
        _ if sizes(x).is_none() => bitmask(x, input, bits),
        Some(_) => x.sized(input, bits) << x.int(input + 1),
        None => x.sized(input, bits),
    }
}

/// Applies `operation` to each lane of the sources, under the predicate if there is one.
fn each<'e, const N: usize>(x: &Step<'e>, operation: impl Fn([Expr<'e>; N]) -> Expr<'e>) {
    let is_predicate = |&input: &usize| x.scalable_bits(input) == Some(x.vector_bits() / 8);
    let predicate = (0..2).find(is_predicate);
    let first = predicate.map_or(0, |input| input + 1);
    let sources: [Lanes; N] = std::array::from_fn(|nth| match x.peek(first + nth) {
        Some(Operand::Int(_)) => vec![immediate(x, first + nth); lane_count(x)],
        _ => vector(x, first + nth),
    });
    let lane = |at: usize| operation(sources.each_ref().map(|lanes| lanes[at]));
    let lanes: Lanes = (0..lane_count(x)).map(lane).collect();
    let Some(predicate) = predicate else { return x.set_wide(0, &lanes) };
    let mut inactive = if predicate == 1 { vector(x, 0) } else { sources[0].clone() };
    if x.opcode().ends_with("_UNDEF") {
        inactive.fill(x.undefined(lane_bits(x)));
    } else if x.opcode().ends_with("_ZERO") || x.opcode().contains("_ZPz") {
        inactive.fill(x.constant(lane_bits(x), 0));
    }
    x.set_wide(0, &merge(&active(x, predicate), &lanes, &inactive));
}
