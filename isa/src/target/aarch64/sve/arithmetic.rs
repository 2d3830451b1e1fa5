//! Arithmetic on each lane, and across the lanes.

use pipeproof_ir::{FloatOp, Prim};

use super::super::scalable::counted;
use super::{active, each, is_signed, lane_bits, sizes, vector};
use crate::lanes::{Lanes, fold, merge};
use crate::target::Meaning::{Custom, Unknown};
use crate::target::Table;
use crate::target::arm_flags::rounding;
use crate::{Expr, Step};

pub(in super::super) const OPCODES: Table = &[
    ("XAR_ZZZI_?", Custom(|x| each(x, |[a, b, amount]| (a ^ b).rotate_right(amount)))),
    // These take one lane of each 128 bits, shift by wider lanes, or check pointers.
    ("*_ZZZI_* *_WIDE_* *_CPA", Unknown),
    ("ADD_Z*", Custom(|x| each(x, |[a, b]| a + b))),
    ("SUB_Z*", Custom(|x| each(x, |[a, b]| a - b))),
    ("SUBR_Z*", Custom(|x| each(x, |[a, b]| b - a))),
    ("MUL_Z*", Custom(|x| each(x, |[a, b]| a * b))),
    ("MLA_ZP*", Custom(|x| each(x, |[sum, a, b]| sum + a * b))),
    ("MLS_ZP*", Custom(|x| each(x, |[sum, a, b]| sum - a * b))),
    ("MAD_ZP*", Custom(|x| each(x, |[a, b, sum]| sum + a * b))),
    ("MSB_ZP*", Custom(|x| each(x, |[a, b, sum]| sum - a * b))),
    ("{S,U}MULH_Z*", Custom(|x| each(x, |[a, b]| a.widening_mul(is_signed(x), b).high_half()))),
    ("{S,U}DIV_ZP*", Custom(|x| each(x, |[a, b]| a.divide_or_zero(is_signed(x), b)))),
    ("{S,U}DIVR_ZP*", Custom(|x| each(x, |[a, b]| b.divide_or_zero(is_signed(x), a)))),
    ("{S,U}MIN_Z*", Custom(|x| each(x, |[a, b]| a.least(is_signed(x), b)))),
    ("{S,U}MAX_Z*", Custom(|x| each(x, |[a, b]| a.greatest(is_signed(x), b)))),
    ("{S,U}ABD_ZP*", Custom(|x| each(x, |[a, b]| a.distance(is_signed(x), b)))),
    ("{S,U}ABA_ZZZ_?", Custom(|x| each(x, |[sum, a, b]| sum + a.distance(is_signed(x), b)))),
    (
        "{S,U}QADD_Z{ZZ,PmZ}_? UQADD_ZI_?",
        Custom(|x| each(x, |[a, b]| a.saturating_add(is_signed(x), b))),
    ),
    (
        "{S,U}QSUB_Z{ZZ,PmZ}_? UQSUB_ZI_?",
        Custom(|x| each(x, |[a, b]| a.saturating_sub(is_signed(x), b))),
    ),
    (
        "{S,U}{R,}HADD_ZP*",
        Custom(|x| each(x, |[a, b]| a.mean(is_signed(x), b, x.parts::<2>()[1] == "R"))),
    ),
    ("AND_Z*", Custom(|x| each(x, |[a, b]| a & b))),
    ("ORR_Z*", Custom(|x| each(x, |[a, b]| a | b))),
    ("EOR_Z*", Custom(|x| each(x, |[a, b]| a ^ b))),
    ("BIC_Z*", Custom(|x| each(x, |[a, b]| a & !b))),
    ("EOR3_ZZZZ", Custom(|x| each(x, |[a, b, c]| a ^ b ^ c))),
    ("BCAX_ZZZZ", Custom(|x| each(x, |[a, b, c]| a ^ (b & !c)))),
    ("BSL_ZZZZ", Custom(|x| each(x, |[a, b, mask]| (a & mask) | (b & !mask)))),
    ("NBSL_ZZZZ", Custom(|x| each(x, |[a, b, mask]| !((a & mask) | (b & !mask))))),
    ("LSL_Z*", Custom(|x| each(x, |[a, b]| a << b))),
    ("LSR_Z*", Custom(|x| each(x, |[a, b]| a >> b))),
    ("ASR_Z*", Custom(|x| each(x, |[a, b]| a.ashr(b)))),
    ("ASRD_ZP*", Custom(|x| each(x, |[a, b]| a.slt(0).select(-(-a >> b), a >> b)))),
    ("{S,U}SRA_ZZI_?", Custom(|x| each(x, |[sum, a, b]| sum + a.shift_right(is_signed(x), b)))),
    ("ADR_{LSL,SXTW,UXTW}_ZZZ_?_#", Custom(|x| each(x, |[a, b]| a + scaled(x, b)))),
    ("{INC,DEC}{H,W,D}_ZPiI", Custom(|x| step_lanes(x))),
    ("ABS_ZP*", Custom(|x| each(x, |[a]| a.abs()))),
    ("NEG_ZP*", Custom(|x| each(x, |[a]| -a))),
    ("NOT_ZP*", Custom(|x| each(x, |[a]| !a))),
    ("CNOT_ZP*", Custom(|x| each(x, |[a]| a.equals(0).zext(a.bits())))),
    ("CNT_ZP*", Custom(|x| each(x, |[a]| a.unary(Prim::Popcount)))),
    ("CLZ_ZP*", Custom(|x| each(x, |[a]| a.unary(Prim::Clz)))),
    ("RBIT_ZP*", Custom(|x| each(x, |[a]| a.unary(Prim::BitReverse)))),
    ("REVB_ZP*", Custom(|x| each(x, |[a]| a.swap_bytes(a.bits())))),
    ("{S,U}XTB_ZP*", Custom(|x| each(x, |[a]| a.extend_low(is_signed(x), 8)))),
    ("{S,U}XTH_ZP*", Custom(|x| each(x, |[a]| a.extend_low(is_signed(x), 16)))),
    ("{S,U}XTW_ZP*", Custom(|x| each(x, |[a]| a.extend_low(is_signed(x), 32)))),
    ("{S,U}ADDL{B,T}_ZZZ_?", Custom(|x| each(x, |[a, b]| half(x, a) + half(x, b)))),
    ("{S,U}SUBL{B,T}_ZZZ_?", Custom(|x| each(x, |[a, b]| half(x, a) - half(x, b)))),
    ("{S,U}MULL{B,T}_ZZZ_?", Custom(|x| each(x, |[a, b]| half(x, a) * half(x, b)))),
    ("{S,U}MLAL{B,T}_ZZZ_?", Custom(|x| each(x, |[sum, a, b]| sum + half(x, a) * half(x, b)))),
    ("{S,U}ADDW{B,T}_ZZZ_?", Custom(|x| each(x, |[a, b]| a + half(x, b)))),
    ("{S,U}DOT_ZZZ_{BtoS,HtoD,S,D}", Custom(|x| each(x, |[sum, a, b]| dot(x, sum, a, b)))),
    ("FADD_Z*", Custom(|x| each(x, |[a, b]| a.fadd(b)))),
    ("FSUB_Z*", Custom(|x| each(x, |[a, b]| a.fsub(b)))),
    ("FSUBR_Z*", Custom(|x| each(x, |[a, b]| b.fsub(a)))),
    ("FMUL_Z*", Custom(|x| each(x, |[a, b]| a.fmul(b)))),
    ("FDIV_Z*", Custom(|x| each(x, |[a, b]| a.fdiv(b)))),
    ("FDIVR_Z*", Custom(|x| each(x, |[a, b]| b.fdiv(a)))),
    ("FABD_Z*", Custom(|x| each(x, |[a, b]| a.fsub(b).fabs()))),
    ("F{MIN,MAX}{NM,}_Z*", Custom(|x| each(x, |[a, b]| extreme(x, a, b)))),
    ("FMLA_ZP*", Custom(|x| each(x, |[sum, a, b]| a.fma(b, sum)))),
    ("FMLS_ZP*", Custom(|x| each(x, |[sum, a, b]| a.fneg().fma(b, sum)))),
    ("FNMLA_ZP*", Custom(|x| each(x, |[sum, a, b]| a.fneg().fma(b, sum.fneg())))),
    ("FNMLS_ZP*", Custom(|x| each(x, |[sum, a, b]| a.fma(b, sum.fneg())))),
    ("FMAD_ZP*", Custom(|x| each(x, |[a, b, sum]| a.fma(b, sum)))),
    ("FMSB_ZP*", Custom(|x| each(x, |[a, b, sum]| a.fneg().fma(b, sum)))),
    ("FNMAD_ZP*", Custom(|x| each(x, |[a, b, sum]| a.fneg().fma(b, sum.fneg())))),
    ("FNMSB_ZP*", Custom(|x| each(x, |[a, b, sum]| a.fma(b, sum.fneg())))),
    ("FABS_ZP*", Custom(|x| each(x, |[a]| a.fabs()))),
    ("FNEG_ZP*", Custom(|x| each(x, |[a]| a.fneg()))),
    ("FSQRT_ZP*", Custom(|x| each(x, |[a]| a.float(FloatOp::Sqrt, &[])))),
    ("FRINT{A,I,M,N,P,X,Z}_ZP*", Custom(|x| each(x, |[a]| rounded(x, a)))),
    ("{FCVT,FCVTZS,FCVTZU,SCVTF,UCVTF}_ZP*", Custom(|x| each(x, |[a]| converted(x, a)))),
    ("{S,U}ADDV_VPZ_?", Custom(|x| sum(x))),
    ("{S,U}MINV_VPZ_?", Custom(|x| reduce(x, |it| limit(x, it), |a, b| a.least(is_signed(x), b)))),
    (
        "{S,U}MAXV_VPZ_?",
        Custom(|x| reduce(x, |it| !limit(x, it), |a, b| a.greatest(is_signed(x), b))),
    ),
    ("ANDV_VPZ_?", Custom(|x| reduce(x, |zero| !zero, |a, b| a & b))),
    ("ORV_VPZ_?", Custom(|x| reduce(x, |zero| zero, |a, b| a | b))),
    ("EORV_VPZ_?", Custom(|x| reduce(x, |zero| zero, |a, b| a ^ b))),
    ("FADDV_VPZ_?", Custom(|x| reduce(x, |zero| zero, Expr::fadd))),
    ("F{MIN,MAX}{NM}V_VPZ_?", Custom(|x| reduce(x, |it| it.fdiv(it), |a, b| extreme(x, a, b)))),
    ("FADDA_VPZ_?", Custom(|x| sum_in_order(x))),
];

fn scaled<'e>(x: &Step<'e>, index: Expr<'e>) -> Expr<'e> {
    let [extension, shift] = x.parts();
    let index = if extension == "LSL" { index } else { index.extend_low(extension == "SXTW", 32) };
    index << shift.parse::<i64>().unwrap_or_default()
}

fn step_lanes(x: &Step) {
    let [operation, size] = x.parts();
    let bits = super::width(size);
    let step = counted(x, size, 1).low(bits);
    let step = if operation == "INC" { step } else { -step };
    let lanes = x.lanes(0, bits, (x.vector_bits() / bits) as usize);
    x.set_wide(0, &lanes.into_iter().map(|lane| lane + step).collect::<Lanes>());
}

/// The bottom or the top half of a lane, widened.
fn half<'e>(x: &Step<'e>, lane: Expr<'e>) -> Expr<'e> {
    lane.lane(lane.bits() / 2, (x.parts::<2>()[1] == "T").into()).doubled(is_signed(x))
}

fn dot<'e>(x: &Step<'e>, sum: Expr<'e>, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let bits = sum.bits();
    let quarters = |lane: Expr<'e>| lane.lanes(bits / 4).map(|it| it.extend(is_signed(x), bits));
    quarters(a).zip(quarters(b)).fold(sum, |sum, (a, b)| sum + a * b)
}

/// The lesser or the greater. A number beats a NaN only for `NM`, and only if the NaN is quiet.
pub(in super::super) fn extreme<'e>(x: &Step<'e>, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let [which, prefers_numbers] = x.parts();
    let wins = |it: Expr<'e>| match prefers_numbers {
        "" => it.is_nan(),
        _ => it.is_nan() & !it.bit(if it.bits() == 32 { 22 } else { 51 }),
    };
    let number = a.float(if which == "MIN" { FloatOp::Min } else { FloatOp::Max }, &[b]);
    (wins(a) | wins(b)).select(a.fadd(b), number)
}

fn rounded<'e>(x: &Step<'e>, lane: Expr<'e>) -> Expr<'e> {
    lane.float(FloatOp::Round(rounding(x)), &[])
}

/// The narrower of the two formats lies in the low bits of each lane.
fn converted<'e>(x: &Step<'e>, lane: Expr<'e>) -> Expr<'e> {
    let Some([from, to]) = sizes(x) else { return x.fail() };
    let (source, bits) = (lane.low(from), lane.bits());
    match x.parts() {
        ["FCVT"] => source.fconvert(to).zext(bits),
        ["FCVTZS"] => source.float_to_int(true, to).sext(bits),
        ["FCVTZU"] => source.float_to_int(false, to).zext(bits),
        _ => source.int_to_float(is_signed(x), to).zext(bits),
    }
}

/// The greatest number that is as wide as `zero`.
fn limit<'e>(x: &Step<'e>, zero: Expr<'e>) -> Expr<'e> {
    !zero >> i64::from(is_signed(x))
}

/// Combines neighbours until one lane is left. `identity` makes an inactive lane from zero.
fn reduce<'e>(
    x: &Step<'e>,
    identity: impl Fn(Expr<'e>) -> Expr<'e>,
    combine: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>,
) {
    let lanes = vector(x, 1);
    let identity = identity(x.constant(lane_bits(x), 0));
    let mut left = merge(&active(x, 0), &lanes, &vec![identity; lanes.len()]);
    while left.len() > 1 {
        left = left.chunks_exact(2).map(|two| combine(two[0], two[1])).collect();
    }
    x.set_low(0, &left);
}

fn sum(x: &Step) {
    let (active, lanes) = (active(x, 0), vector(x, 1));
    let sum = fold(x.constant(64, 0), &active, &lanes, |a, b| a + b.extend(is_signed(x), 64));
    x.set_low(0, &[sum]);
}

fn sum_in_order(x: &Step) {
    x.set_low(0, &[fold(x.scalar(1, lane_bits(x)), &active(x, 0), &vector(x, 2), Expr::fadd)]);
}
