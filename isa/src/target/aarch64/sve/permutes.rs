//! What fills lanes, and moves them.

use super::super::integer::bitmask;
use super::{active, active_of, is_signed, lane_bits, lane_count, vector};
use crate::lanes::{self, Lanes, MAX_SHUFFLED, merge, pick, slide_down, slide_up};
use crate::target::Meaning::Custom;
use crate::target::Table;
use crate::target::arm_flags::float_immediate;
use crate::{Expr, Step};

pub(in super::super) const OPCODES: Table = &[
    ("DUP_ZR_?", Custom(|x| x.set_wide(0, &vector(x, 0)))),
    ("DUP_ZI_?", Custom(|x| x.set_wide(0, &splat(x, shifted_byte(x, 0))))),
    ("DUPM_ZI", Custom(|x| x.set_wide(0, &splat(x, bitmask(x, 0, 64))))),
    ("FDUP_ZI_?", Custom(|x| x.set_wide(0, &splat(x, float_immediate(x, 0, lane_bits(x)))))),
    ("DUP_ZZI_?", Custom(|x| x.set_wide(0, &splat(x, pick(&vector(x, 0), x.sized(1, 64)))))),
    ("CPY_ZPm{R,V}_?", Custom(|x| copy(x, x.scalar(2, lane_bits(x))))),
    ("CPY_ZPmI_?", Custom(|x| copy(x, shifted_byte(x, 2)))),
    ("FCPY_ZPmI_?", Custom(|x| copy(x, float_immediate(x, 2, lane_bits(x))))),
    ("CPY_ZPzI_?", Custom(|x| copy_or_clear(x))),
    ("SEL_ZPZZ_?", Custom(|x| x.set_wide(0, &merge(&active(x, 0), &vector(x, 1), &vector(x, 2))))),
    ("INDEX_{I,R}{I,R}_?", Custom(|x| count_up(x))),
    ("INSR_Z{R,V}_?", Custom(|x| insert(x))),
    (
        "REV_{ZZ,PP}_?",
        Custom(|x| x.set_wide(0, &elements(x, 0).into_iter().rev().collect::<Lanes>())),
    ),
    ("{ZIP,UZP,TRN}{1,2}_{ZZZ,PPP}_?", Custom(|x| interleave(x))),
    ("{S,U}UNPK{LO,HI}_ZZ_?", Custom(|x| unpack(x, vector_halves(x), lane_bits(x)))),
    ("{P}UNPK{LO,HI}_PP", Custom(|x| unpack(x, active_of(x, 0, 8), 2))),
    ("EXT_ZZI", Custom(|x| extract(x))),
    ("SPLICE_ZPZ_?", Custom(|x| splice(x, &vector(x, 1), &vector(x, 2)))),
    ("SPLICE_ZPZZ_?", Custom(|x| splice_pair(x))),
    ("TBL_ZZZ_?", Custom(|x| look_up(x))),
    ("{C,}LAST{A,B}_{R,V}PZ_?", Custom(|x| last(x))),
];

fn splat<'e>(x: &Step<'e>, lane: Expr<'e>) -> Lanes<'e> {
    vec![lane; lane_count(x)]
}

fn shifted_byte<'e>(x: &Step<'e>, input: usize) -> Expr<'e> {
    x.sized(input, 8).sext(lane_bits(x)) << x.int(input + 1)
}

fn copy<'e>(x: &Step<'e>, lane: Expr<'e>) {
    x.set_wide(0, &merge(&active(x, 1), &splat(x, lane), &vector(x, 0)));
}

fn copy_or_clear(x: &Step) {
    let lane = shifted_byte(x, 1);
    x.set_wide(0, &merge(&active(x, 0), &splat(x, lane), &splat(x, lane.like(0))));
}

fn count_up(x: &Step) {
    let [start, step] = [0, 1].map(|input| x.scalar(input, lane_bits(x)));
    x.set_wide(0, &(0..lane_count(x) as i64).map(|at| start + step * at).collect::<Lanes>());
}

fn insert(x: &Step) {
    let mut lanes = vector(x, 0);
    lanes.rotate_right(1);
    lanes[0] = x.scalar(1, lane_bits(x));
    x.set_wide(0, &lanes);
}

/// The lanes of a vector, or the bits that a predicate has for each.
fn elements<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    let bits = (x.bits(0) / lane_count(x) as u32).max(1);
    x.lanes(input, bits, lane_count(x))
}

fn interleave(x: &Step) {
    let ([kind, half], count) = (x.parts(), lane_count(x));
    let (both, second) = ([elements(x, 0), elements(x, 1)].concat(), usize::from(half == "2"));
    let source = |at: usize| match kind {
        "ZIP" => at % 2 * count + second * count / 2 + at / 2,
        "TRN" => at % 2 * count + at / 2 * 2 + second,
        _ => 2 * at + second,
    };
    x.set_wide(0, &(0..count).map(|at| both[source(at)]).collect::<Lanes>());
}

fn vector_halves<'e>(x: &Step<'e>) -> Lanes<'e> {
    x.lanes(0, lane_bits(x) / 2, 2 * lane_count(x))
}

fn unpack<'e>(x: &Step<'e>, narrow: Lanes<'e>, bits: u32) {
    let (low, high) = narrow.split_at(narrow.len() / 2);
    let half = if x.parts::<2>()[1] == "LO" { low } else { high };
    x.set_wide(0, &half.iter().map(|it| it.extend(is_signed(x), bits)).collect::<Lanes>());
}

fn extract(x: &Step) {
    let count = x.vector_bits() as usize / 8;
    let skipped = Some(x.index(2) as usize).filter(|&it| it < count).unwrap_or(0);
    x.set_wide(0, &[x.lanes(0, 8, count), x.lanes(1, 8, count)].concat()[skipped..][..count]);
}

/// The lanes of `low` from the first that is active to the last, and then those of `high`.
fn splice<'e>(x: &Step<'e>, low: &[Expr<'e>], high: &[Expr<'e>]) {
    let active = active(x, 0);
    let (first, last) = (lanes::first(&active), lanes::last(&active));
    let count = lanes::any(&active).select(last - first + 1, 0);
    x.set_wide(0, &slide_up(&slide_down(low, first), high, count));
}

fn splice_pair(x: &Step) {
    let both = x.lanes(1, lane_bits(x), 2 * lane_count(x));
    let (low, high) = both.split_at(lane_count(x));
    splice(x, low, high);
}

fn look_up(x: &Step) {
    if lane_count(x) > MAX_SHUFFLED {
        return x.require(false);
    }
    let table = vector(x, 0);
    x.set_wide(0, &vector(x, 1).into_iter().map(|index| pick(&table, index)).collect::<Lanes>());
}

/// The last active lane, or the one after it. With none, `CLAST` keeps its operand.
fn last(x: &Step) {
    let [conditional, which] = x.parts();
    let (active, lanes) = (active(x, 0), vector(x, 1 + conditional.len()));
    let index = (lanes::last(&active) + i64::from(which == "A")) & (lanes.len() as i64 - 1);
    let found = pick(&lanes, index);
    let kept = if conditional.is_empty() { found } else { x.scalar(1, lane_bits(x)) };
    x.set_low(0, &[lanes::any(&active).select(found, kept)]);
}
