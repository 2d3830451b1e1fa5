//! NEON's arithmetic lane by lane, for runs. It is mixed with SVE's, and may decide its addresses.
//!
//! An opcode names a number of lanes and their width: `ADDv4i32`.

use pipeproof_ir::{FloatOp, Prim};

use super::sve::arithmetic::extreme;
use crate::lanes::Lanes;
use crate::target::Meaning::Custom;
use crate::target::Table;
use crate::{Expr, Operand, Step};

pub(super) const OPCODES: Table = &[
    ("ADDv#i#", Custom(|x| each(x, |[a, b]| a + b))),
    ("SUBv#i#", Custom(|x| each(x, |[a, b]| a - b))),
    ("MULv#i#{,_indexed}", Custom(|x| each(x, |[a, b]| a * b))),
    ("MLAv#i#{,_indexed}", Custom(|x| each(x, |[sum, a, b]| sum + a * b))),
    ("MLSv#i#{,_indexed}", Custom(|x| each(x, |[sum, a, b]| sum - a * b))),
    ("NEGv#i#", Custom(|x| each(x, |[a]| -a))),
    ("ABSv#i#", Custom(|x| each(x, |[a]| a.abs()))),
    ("CNTv#i#", Custom(|x| each(x, |[a]| a.unary(Prim::Popcount)))),
    ("CLZv#i#", Custom(|x| each(x, |[a]| a.unary(Prim::Clz)))),
    ("{S,U}MINv#i#", Custom(|x| each(x, |[a, b]| a.least(is_signed(x), b)))),
    ("{S,U}MAXv#i#", Custom(|x| each(x, |[a, b]| a.greatest(is_signed(x), b)))),
    ("{S,U}ABDv#i#", Custom(|x| each(x, |[a, b]| a.distance(is_signed(x), b)))),
    ("{S,U}QADDv#i#", Custom(|x| each(x, |[a, b]| a.saturating_add(is_signed(x), b)))),
    ("{S,U}QSUBv#i#", Custom(|x| each(x, |[a, b]| a.saturating_sub(is_signed(x), b)))),
    (
        "{S,U}{R,}HADDv#i#",
        Custom(|x| each(x, |[a, b]| a.mean(is_signed(x), b, x.parts::<2>()[1] == "R"))),
    ),
    ("SHLv#i#_shift", Custom(|x| each(x, |[a, b]| a << b))),
    ("{S,U}SHRv#i#_shift", Custom(|x| each(x, |[a, b]| a.shift_right(is_signed(x), b)))),
    ("{S,U}SRAv#i#_shift", Custom(|x| each(x, |[sum, a, b]| sum + a.shift_right(is_signed(x), b)))),
    ("{S,U}SHLv#i#", Custom(|x| each(x, |[a, b]| shift(x, a, b.extend_low(true, 8))))),
    (
        "CM{EQ,GE,GT,HI,HS,LE,LT,TST}v#i#{,rz}",
        Custom(|x| each(x, |[a, b]| holds(x, a, b).sext(a.bits()))),
    ),
    ("{S,U}ADD{L,W}v#i#_v#i#", Custom(|x| widening(x, |[a, b]| a + b))),
    ("{S,U}SUB{L,W}v#i#_v#i#", Custom(|x| widening(x, |[a, b]| a - b))),
    ("{S,U}MUL{L}v#i#_v#i#", Custom(|x| widening(x, |[a, b]| a * b))),
    ("{S,U}MLA{L}v#i#_v#i#", Custom(|x| widening(x, |[sum, a, b]| sum + a * b))),
    ("{S,U}SHL{L}v#i#_shift", Custom(|x| widening(x, |[a, b]| a << b))),
    ("XTNv#i#", Custom(|x| narrowing(x, |[a]| a))),
    ("SHRNv#i#_shift", Custom(|x| narrowing(x, |[a, b]| a >> b))),
    ("ADDHNv#i#_v#i#", Custom(|x| high_halves(x))),
    ("REV{16,32,64}v#i#", Custom(|x| reverse(x))),
    ("ADDPv#i#{,p}", Custom(|x| pairwise(x, |a, b| a + b))),
    ("ADDVv#i#v", Custom(|x| across(x, |a, b| a + b))),
    ("{S,U}MINVv#i#v", Custom(|x| across(x, |a, b| a.least(is_signed(x), b)))),
    ("{S,U}MAXVv#i#v", Custom(|x| across(x, |a, b| a.greatest(is_signed(x), b)))),
    ("FADDv#f#", Custom(|x| each(x, |[a, b]| a.fadd(b)))),
    ("FSUBv#f#", Custom(|x| each(x, |[a, b]| a.fsub(b)))),
    ("FMULv#f# FMULv#i#_indexed", Custom(|x| each(x, |[a, b]| a.fmul(b)))),
    ("FDIVv#f#", Custom(|x| each(x, |[a, b]| a.fdiv(b)))),
    ("FABDv#f#", Custom(|x| each(x, |[a, b]| a.fsub(b).fabs()))),
    ("FMLAv#f# FMLAv#i#_indexed", Custom(|x| each(x, |[sum, a, b]| a.fma(b, sum)))),
    ("FMLSv#f# FMLSv#i#_indexed", Custom(|x| each(x, |[sum, a, b]| a.fneg().fma(b, sum)))),
    ("F{MIN,MAX}{NM,}v#f#", Custom(|x| each(x, |[a, b]| extreme(x, a, b)))),
    ("FNEGv#f#", Custom(|x| each(x, |[a]| a.fneg()))),
    ("FABSv#f#", Custom(|x| each(x, |[a]| a.fabs()))),
    ("FSQRTv#f#", Custom(|x| each(x, |[a]| a.float(FloatOp::Sqrt, &[])))),
    ("{S,U}CVTFv#f#", Custom(|x| each(x, |[a]| a.int_to_float(is_signed(x), a.bits())))),
    ("FCVTZ{S,U}v#f#", Custom(|x| each(x, |[a]| a.float_to_int(x.parts() == ["S"], a.bits())))),
    (
        "FCM{EQ,GE,GT,LE,LT}v#f# FCM{EQ,GE,GT,LE,LT}v#i#rz",
        Custom(|x| each(x, |[a, b]| a.fcompare_by_name(x.parts::<1>()[0], b).sext(a.bits()))),
    ),
    ("FADDPv#f# FADDPv#i#p", Custom(|x| pairwise(x, Expr::fadd))),
];

fn is_signed(x: &Step) -> bool {
    x.opcode().starts_with('S')
}

/// The number of lanes that the opcode first names, and their width.
fn shape(x: &Step) -> (usize, u32) {
    let digits = x.opcode().split_once('v').map_or("", |(_, rest)| rest);
    let mut numbers = digits.split(|it: char| !it.is_ascii_digit()).map(|it| it.parse::<u8>().ok());
    match [numbers.next().flatten(), numbers.next().flatten()] {
        [Some(count @ 1..=16), Some(bits @ (8 | 16 | 32 | 64))] => (count.into(), bits.into()),
        _ => (1, x.fail().bits()),
    }
}

/// The lanes of an input. An immediate or an indexed element is the same in each, as is the zero
/// that an opcode with `rz` has for its last.
fn source<'e>(x: &Step<'e>, input: usize, (count, bits): (usize, u32)) -> Lanes<'e> {
    let lane = match x.peek(input) {
        None if x.opcode().ends_with("rz") => x.constant(bits, 0),
        Some(Operand::Int(_)) => x.sized(input, bits),
        _ if x.opcode().ends_with("_indexed") && input + 2 == x.inputs() => {
            x.arg(input).lane(bits, x.index(input + 1))
        }
        _ => return x.lanes(input, bits, count),
    };
    vec![lane; count]
}

fn apply<'e, const N: usize>(
    sources: [Lanes<'e>; N],
    operation: impl Fn([Expr<'e>; N]) -> Expr<'e>,
) -> Lanes<'e> {
    (0..sources[0].len()).map(|at| operation(sources.each_ref().map(|lanes| lanes[at]))).collect()
}

fn each<'e, const N: usize>(x: &Step<'e>, operation: impl Fn([Expr<'e>; N]) -> Expr<'e>) {
    x.set_wide(0, &apply(std::array::from_fn(|input| source(x, input, shape(x))), operation));
}

/// The opcode names the narrow lanes. If they fill 128 bits, the upper half of them is meant.
fn widening<'e, const N: usize>(x: &Step<'e>, operation: impl Fn([Expr<'e>; N]) -> Expr<'e>) {
    let ((count, bits), has_wide) = (shape(x), N == 3 || x.parts::<2>()[1] == "W");
    let wide = (64 / bits as usize, 2 * bits);
    let widened = |input| match input {
        0 if has_wide => source(x, input, wide),
        _ => {
            let narrow = source(x, input, (count.max(wide.0), bits)).into_iter();
            narrow.skip(count.saturating_sub(wide.0)).map(|it| it.doubled(is_signed(x))).collect()
        }
    };
    x.set_wide(0, &apply(std::array::from_fn(widened), operation));
}

/// The opcode names the lanes of the result. If they fill 128 bits, the first input has the lower.
fn narrowing<'e, const N: usize>(x: &Step<'e>, operation: impl Fn([Expr<'e>; N]) -> Expr<'e>) {
    narrow(x, shape(x).1, operation);
}

fn narrow<'e, const N: usize>(
    x: &Step<'e>,
    bits: u32,
    operation: impl Fn([Expr<'e>; N]) -> Expr<'e>,
) {
    let mut lanes: Lanes = (x.bits(0) == 128).then(|| x.scalar(0, 64)).into_iter().collect();
    let sources =
        std::array::from_fn(|nth| source(x, lanes.len() + nth, (64 / bits as usize, 2 * bits)));
    lanes.extend(apply(sources, operation).into_iter().map(|it| it.low(bits)));
    x.set_wide(0, &lanes);
}

fn high_halves(x: &Step) {
    let bits = shape(x).1.div_ceil(2);
    narrow(x, bits, |[a, b]| (a + b) >> i64::from(bits));
}

/// Left, or right for a negative amount.
fn shift<'e>(x: &Step<'e>, value: Expr<'e>, amount: Expr<'e>) -> Expr<'e> {
    amount.slt(0).select(value.shift_right(is_signed(x), -amount), value << amount)
}

fn holds<'e>(x: &Step<'e>, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    match x.parts() {
        ["EQ"] => a.equals(b),
        ["GE"] => !a.slt(b),
        ["GT"] => a.sgt(b),
        ["HI"] => a.ugt(b),
        ["HS"] => a.uge(b),
        ["LE"] => !a.sgt(b),
        ["LT"] => a.slt(b),
        _ => (a & b).differs(0),
    }
}

fn reverse(x: &Step) {
    let (mut lanes, group) = (source(x, 0, shape(x)), x.parts::<1>()[0].parse().unwrap_or(64));
    lanes.chunks_mut((group / shape(x).1).max(1) as usize).for_each(<[_]>::reverse);
    x.set_wide(0, &lanes);
}

fn pairwise<'e>(x: &Step<'e>, combine: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>) {
    let all: Lanes = (0..x.inputs()).flat_map(|input| source(x, input, shape(x))).collect();
    x.set_wide(0, &all.chunks_exact(2).map(|two| combine(two[0], two[1])).collect::<Lanes>());
}

fn across<'e>(x: &Step<'e>, combine: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>) {
    x.set(0, source(x, 0, shape(x)).into_iter().reduce(combine).unwrap_or_else(|| x.fail()));
}
