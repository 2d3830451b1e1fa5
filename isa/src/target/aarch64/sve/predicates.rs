//! What makes predicates, and what tests them.

use pipeproof_ir::Relation;

use super::super::NZCV;
use super::super::scalable::selected;
use super::{active, active_of, lane_bits, lane_count, vector};
use crate::lanes::{self, Lanes, any, any_below, merge, zip};
use crate::target::Meaning::{Custom, Value};
use crate::target::Table;
use crate::target::arm_flags::Flags;
use crate::{Expr, Step};

pub(in super::super) const OPCODES: Table = &[
    ("PTRUE{,S}_{B,H,S,D}", Custom(|x| by_pattern(x))),
    ("PFALSE", Custom(|x| x.set_low(0, &[]))),
    ("WHILE{LO,LS,LT,LE,HI,HS,GT,GE}_P{WW,XX}_?", Custom(|x| by_counting(x))),
    ("CMP{EQ,NE,LO,LS,LT,LE,HI,HS,GT,GE}_PPzZ{Z,I}_?", Custom(|x| compare(x))),
    ("F{CM,AC}{EQ,NE,LT,LE,GT,GE,UO}_PPzZ{Z,0}_?", Custom(|x| compare_floats(x))),
    ("PTEST_PP{,_ANY,_FIRST}", Custom(|x| test(x, &bits(x, 0), &bits(x, 1)))),
    ("{AND,BIC,EOR,ORR,ORN,NAND,NOR}{S,}_PPzPP", Custom(|x| logic(x))),
    ("SEL_PPPP", Custom(|x| x.set_wide(0, &merge(&bits(x, 0), &bits(x, 1), &bits(x, 2))))),
    ("BRK{A,B}{S,}_PPzP", Custom(|x| break_off(x))),
    ("CNTP_XPP_?", Value(|x| lanes::count(&zip(&active(x, 0), &active(x, 1), |a, b| a & b)))),
    ("INCP_XP_?", Value(|x| x.arg(1) + lanes::count(&active(x, 0)))),
    ("DECP_XP_?", Value(|x| x.arg(1) - lanes::count(&active(x, 0)))),
];

fn bits<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    active_of(x, input, 8)
}

/// Sets the flags as for the lanes of `result` that are `governed`.
fn test<'e>(x: &Step<'e>, governed: &[Expr<'e>], result: &[Expr<'e>]) {
    let (none, pairs) = (x.constant(1, 0), governed.iter().zip(result));
    let latest = |seen, (is_on, &bit): (&Expr<'e>, &Expr<'e>)| is_on.choose(bit, seen);
    let (first, last) = (pairs.clone().rev().fold(none, latest), pairs.fold(none, latest));
    let z = !any(&zip(governed, result, |a, b| a & b));
    Flags { n: first, z, c: !last, v: none }.write(x, NZCV);
}

/// Makes a predicate of the `governed` lanes of `result`, and tests it if the opcode does.
fn set<'e>(x: &Step<'e>, governed: &[Expr<'e>], result: &[Expr<'e>]) {
    let spacing = x.vector_bits() / 8 / result.len() as u32;
    x.set_wide(0, &zip(governed, result, |is_on, bit| (is_on & bit).zext(spacing)));
    if x.writes(NZCV) {
        test(x, governed, result);
    }
}

fn by_pattern(x: &Step) {
    let count = selected(x.int(0), lane_count(x) as i64);
    let lanes: Lanes =
        (0..lane_count(x) as i64).map(|at| x.constant(1, (at < count).into())).collect();
    set(x, &lanes, &lanes);
}

fn relation(x: &Step) -> Relation {
    match x.parts() {
        ["EQ"] => Relation::Eq,
        ["NE"] => Relation::Ne,
        ["LO"] => Relation::Ult,
        ["LS"] => Relation::Ule,
        ["HI"] => Relation::Ugt,
        ["HS"] => Relation::Uge,
        ["LT"] => Relation::Slt,
        ["LE"] => Relation::Sle,
        ["GT"] => Relation::Sgt,
        _ => Relation::Sge,
    }
}

/// Counts up from the lowest lane, or down from the highest, for as long as the relation holds.
fn by_counting(x: &Step) {
    let ([start, limit], is_upward) = (x.args(), x.parts::<1>()[0].starts_with('L'));
    let mut holds = x.constant(1, 1);
    let lane = |at: i64| {
        holds = holds & (start + if is_upward { at } else { -at }).compare(relation(x), limit);
        holds
    };
    let mut lanes: Lanes = (0..lane_count(x) as i64).map(lane).collect();
    if !is_upward {
        lanes.reverse();
    }
    set(x, &vec![x.constant(1, 1); lanes.len()], &lanes);
}

fn compare(x: &Step) {
    set(x, &active(x, 0), &zip(&vector(x, 1), &vector(x, 2), |a, b| a.compare(relation(x), b)));
}

fn compare_floats<'e>(x: &Step<'e>) {
    let [kind, relation, second] = x.parts();
    let zeros = || vec![x.constant(lane_bits(x), 0); lane_count(x)];
    let lane = |a: Expr<'e>, b: Expr<'e>| {
        let [a, b] = [a, b].map(|it| if kind == "AC" { it.fabs() } else { it });
        a.fcompare_by_name(relation, b)
    };
    let second = if second == "0" { zeros() } else { vector(x, 2) };
    set(x, &active(x, 0), &zip(&vector(x, 1), &second, lane));
}

fn logic<'e>(x: &Step<'e>) {
    let bit = |a: Expr<'e>, b: Expr<'e>| match x.parts() {
        ["AND"] => a & b,
        ["BIC"] => a & !b,
        ["EOR"] => a ^ b,
        ["ORR"] => a | b,
        ["ORN"] => a | !b,
        ["NAND"] => !(a & b),
        _ => !(a | b),
    };
    set(x, &bits(x, 0), &zip(&bits(x, 1), &bits(x, 2), bit));
}

/// The lanes before the first that is set, and for `BRKA` that one too.
fn break_off(x: &Step) {
    let governed = bits(x, 0);
    let breaks = zip(&governed, &bits(x, 1), |a, b| a & b);
    let keeps_own = x.parts() == ["A"];
    let kept = zip(
        &any_below(&breaks),
        &breaks,
        |below, own| !if keeps_own { below } else { below | own },
    );
    set(x, &governed, &kept);
}
