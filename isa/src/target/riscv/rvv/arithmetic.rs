//! Arithmetic on each element, and across the elements.

use pipeproof_ir::{FloatOp, Prim, Relation};

use super::super::float::{DYNAMIC, whole_number};
use super::Operation;
use crate::lanes::{Lanes, fold, pick, zip};
use crate::target::Meaning::Custom;
use crate::target::Table;
use crate::{Expr, Step};

pub(in super::super) const OPCODES: Table = &[
    ("PseudoVADD_V*", Custom(|x| binary(x, |a, b| a + b))),
    ("PseudoVSUB_V*", Custom(|x| binary(x, |a, b| a - b))),
    ("PseudoVRSUB_V*", Custom(|x| binary(x, |a, b| b - a))),
    ("PseudoVAND_V*", Custom(|x| binary(x, |a, b| a & b))),
    ("PseudoVANDN_V*", Custom(|x| binary(x, |a, b| a & !b))),
    ("PseudoVOR_V*", Custom(|x| binary(x, |a, b| a | b))),
    ("PseudoVXOR_V*", Custom(|x| binary(x, |a, b| a ^ b))),
    ("PseudoVSLL_V*", Custom(|x| binary(x, |a, b| a << amount(a, b)))),
    ("PseudoV{N,}SRL_{V,W}*", Custom(|x| binary(x, |a, b| (a >> amount(a, b)).low(b.bits())))),
    ("PseudoV{N,}SRA_{V,W}*", Custom(|x| binary(x, |a, b| a.ashr(amount(a, b)).low(b.bits())))),
    (
        "PseudoVWSLL_V*",
        Custom(|x| binary(x, |a, b| a.doubled(false) << amount(a.doubled(false), b))),
    ),
    ("PseudoVROL_V*", Custom(|x| binary(x, Expr::rotate_left))),
    ("PseudoVROR_V*", Custom(|x| binary(x, Expr::rotate_right))),
    ("PseudoVMIN{U,}_V*", Custom(|x| binary(x, |a, b| a.least(is_signed(x), b)))),
    ("PseudoVMAX{U,}_V*", Custom(|x| binary(x, |a, b| a.greatest(is_signed(x), b)))),
    ("PseudoVMUL_V*", Custom(|x| binary(x, |a, b| a * b))),
    ("PseudoVMULH{U,SU,}_V*", Custom(|x| binary(x, |a, b| product(x, a, b).high_half()))),
    ("PseudoVWMUL{U,SU,}_V*", Custom(|x| binary(x, |a, b| product(x, a, b)))),
    ("PseudoVDIVU_V*", Custom(|x| binary(x, |a, b| a.binary(Prim::UDiv, b)))),
    (
        "PseudoVDIV_V*",
        Custom(|x| binary(x, |a, b| b.differs(0).select(a.binary(Prim::SDiv, b), -1))),
    ),
    ("PseudoVREMU_V*", Custom(|x| binary(x, |a, b| a.binary(Prim::URem, b)))),
    ("PseudoVREM_V*", Custom(|x| binary(x, |a, b| a.binary(Prim::SRem, b)))),
    ("PseudoVWADD{U,}_{V,W}*", Custom(|x| binary(x, |a, b| widened(x, a, b) + widened(x, b, b)))),
    ("PseudoVWSUB{U,}_{V,W}*", Custom(|x| binary(x, |a, b| widened(x, a, b) - widened(x, b, b)))),
    ("PseudoVSADD{U,}_V*", Custom(|x| binary(x, |a, b| a.saturating_add(is_signed(x), b)))),
    ("PseudoVSSUB{U,}_V*", Custom(|x| binary(x, |a, b| a.saturating_sub(is_signed(x), b)))),
    ("PseudoVAADD{U,}_V*", Custom(|x| fixed_point(x, |a, b| (a + b, a.like(1))))),
    ("PseudoVNCLIP{U,}_W*", Custom(|x| fixed_point(x, |a, b| (a, amount(a, b))))),
    ("PseudoVMACC_V*", Custom(|x| ternary(x, 1, |sum, a, b| sum + a * b))),
    ("PseudoVNMSAC_V*", Custom(|x| ternary(x, 1, |sum, a, b| sum - a * b))),
    ("PseudoVMADD_V*", Custom(|x| ternary(x, 1, |a, b, sum| sum + a * b))),
    ("PseudoVNMSUB_V*", Custom(|x| ternary(x, 1, |a, b, sum| sum - a * b))),
    ("PseudoVWMACC{U,SU,US,}_V*", Custom(|x| ternary(x, 2, |sum, a, b| sum + product(x, a, b)))),
    ("PseudoV{S,Z}EXT_VF#_*", Custom(|x| extend(x))),
    ("PseudoVCPOP_V_*", Custom(|x| unary(x, |a| a.unary(Prim::Popcount)))),
    ("PseudoVCLZ_V_*", Custom(|x| unary(x, |a| a.unary(Prim::Clz)))),
    ("PseudoVCTZ_V_*", Custom(|x| unary(x, Expr::trailing_zeros))),
    ("PseudoVBREV_V_*", Custom(|x| unary(x, |a| a.unary(Prim::BitReverse)))),
    ("PseudoVREV8_V_*", Custom(|x| unary(x, |a| a.swap_bytes(a.bits())))),
    ("PseudoVMS{EQ,NE,LTU,LT,LEU,LE,GTU,GT}_V*", Custom(|x| compare(x, |a, b| holds(x, a, b)))),
    (
        "PseudoVMF{EQ,NE,LT,LE,GT,GE}_V*",
        Custom(|x| compare(x, |a, b| a.fcompare_by_name(x.parts::<1>()[0], b))),
    ),
    ("PseudoVFADD_V*", Custom(|x| binary(x, Expr::fadd))),
    ("PseudoVFSUB_V*", Custom(|x| binary(x, Expr::fsub))),
    ("PseudoVFRSUB_V*", Custom(|x| binary(x, |a, b| b.fsub(a)))),
    ("PseudoVFMUL_V*", Custom(|x| binary(x, Expr::fmul))),
    ("PseudoVFDIV_V*", Custom(|x| binary(x, Expr::fdiv))),
    ("PseudoVFRDIV_V*", Custom(|x| binary(x, |a, b| b.fdiv(a)))),
    ("PseudoVFMIN_V*", Custom(|x| binary(x, |a, b| a.float(FloatOp::Min, &[b])))),
    ("PseudoVFMAX_V*", Custom(|x| binary(x, |a, b| a.float(FloatOp::Max, &[b])))),
    ("PseudoVFSGNJ_V*", Custom(|x| binary(x, |a, b| a.with_sign(b.sign())))),
    ("PseudoVFSGNJN_V*", Custom(|x| binary(x, |a, b| a.with_sign(!b.sign())))),
    ("PseudoVFSGNJX_V*", Custom(|x| binary(x, |a, b| a.with_sign(a.sign() ^ b.sign())))),
    ("PseudoVFWADD_{V,W}*", Custom(|x| binary(x, |a, b| double(a, b).fadd(double(b, b))))),
    ("PseudoVFWSUB_{V,W}*", Custom(|x| binary(x, |a, b| double(a, b).fsub(double(b, b))))),
    ("PseudoVFWMUL_V*", Custom(|x| binary(x, |a, b| double(a, b).fmul(double(b, b))))),
    ("PseudoVF{N,}M{ACC,SAC}_V*", Custom(|x| ternary(x, 1, |sum, a, b| fused(x, a, b, sum)))),
    ("PseudoVF{N,}M{ADD,SUB}_V*", Custom(|x| ternary(x, 1, |a, b, sum| fused(x, a, b, sum)))),
    (
        "PseudoVFW{N,}M{ACC,SAC}_V*",
        Custom(|x| ternary(x, 2, |sum, a, b| fused(x, double(a, b), double(b, b), sum))),
    ),
    ("PseudoVFSQRT_V_*", Custom(|x| unary(x, |a| a.float(FloatOp::Sqrt, &[])))),
    ("PseudoVF{W,N,}CVT_{RTZ_,}{XU,X,F}_{XU,X,F}_{V,W}_*", Custom(|x| convert(x))),
    ("PseudoVREDSUM_VS_*", Custom(|x| reduce(x, 1, |a, b| a + b))),
    ("PseudoVWREDSUM{U,}_VS_*", Custom(|x| reduce(x, 2, |a, b| a + b.doubled(is_signed(x))))),
    ("PseudoVREDAND_VS_*", Custom(|x| reduce(x, 1, |a, b| a & b))),
    ("PseudoVREDOR_VS_*", Custom(|x| reduce(x, 1, |a, b| a | b))),
    ("PseudoVREDXOR_VS_*", Custom(|x| reduce(x, 1, |a, b| a ^ b))),
    ("PseudoVREDMIN{U,}_VS_*", Custom(|x| reduce(x, 1, |a, b| a.least(is_signed(x), b)))),
    ("PseudoVREDMAX{U,}_VS_*", Custom(|x| reduce(x, 1, |a, b| a.greatest(is_signed(x), b)))),
    // To add in order is one of the ways to add in any order.
    ("PseudoVFRED{O,U}SUM_VS_*", Custom(|x| reduce(x, 1, Expr::fadd))),
    ("PseudoVFWRED{O,U}SUM_VS_*", Custom(|x| reduce(x, 2, |a, b| a.fadd(double(b, b))))),
    ("PseudoVFREDMIN_VS_*", Custom(|x| reduce(x, 1, |a, b| a.float(FloatOp::Min, &[b])))),
    ("PseudoVFREDMAX_VS_*", Custom(|x| reduce(x, 1, |a, b| a.float(FloatOp::Max, &[b])))),
];

fn is_signed(x: &Step) -> bool {
    x.parts() != ["U"]
}

/// An amount by which to shift `value` is taken modulo its width.
fn amount<'e>(value: Expr<'e>, amount: Expr<'e>) -> Expr<'e> {
    amount & i64::from(value.bits() - 1)
}

/// `value` at twice the width of `element`.
fn widened<'e>(x: &Step<'e>, value: Expr<'e>, element: Expr<'e>) -> Expr<'e> {
    value.extend(is_signed(x), 2 * element.bits())
}

/// The same for a float.
fn double<'e>(value: Expr<'e>, element: Expr<'e>) -> Expr<'e> {
    value.fconvert(2 * element.bits())
}

fn product<'e>(x: &Step<'e>, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let [signs] = x.parts();
    a.doubled(!signs.starts_with('U')) * b.doubled(!signs.ends_with('U'))
}

fn fused<'e>(x: &Step<'e>, a: Expr<'e>, b: Expr<'e>, addend: Expr<'e>) -> Expr<'e> {
    let [negated, operation] = x.parts();
    let subtracts = operation.starts_with('S') != (negated == "N");
    a.fneg_if(negated == "N").fma(b, addend.fneg_if(subtracts))
}

fn holds<'e>(x: &Step<'e>, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let relation = match x.parts() {
        ["EQ"] => Relation::Eq,
        ["NE"] => Relation::Ne,
        ["LTU"] => Relation::Ult,
        ["LT"] => Relation::Slt,
        ["LEU"] => Relation::Ule,
        ["LE"] => Relation::Sle,
        ["GTU"] => Relation::Ugt,
        _ => Relation::Sgt,
    };
    a.compare(relation, b)
}

impl<'x, 'e> Operation<'x, 'e> {
    /// Fails if floats are to be rounded other than to nearest. By now that is done by setting `$frm`.
    fn rounding_to_nearest(self) -> Self {
        self.x.require(matches!(self.rounding, None | Some(0 | DYNAMIC)));
        self
    }

    /// For two sources, of which a `_TIED` opcode has the first as its old contents.
    fn of_two(x: &'x Step<'e>) -> (Self, [Lanes<'e>; 2]) {
        let this = Self::with(x, (!x.opcode().ends_with("_TIED")).into(), 2);
        let is_wide = x.opcode().split('_').nth(1).is_some_and(|form| form.starts_with('W'));
        let sources = [this.source(0, this.bits << u32::from(is_wide)), this.source(1, this.bits)];
        (this, sources)
    }
}

fn unary<'e>(x: &Step<'e>, operation: impl Fn(Expr<'e>) -> Expr<'e>) {
    let it = Operation::new(x, 1).rounding_to_nearest();
    it.set(&it.source(0, it.bits).into_iter().map(operation).collect::<Lanes>());
}

fn binary<'e>(x: &Step<'e>, operation: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>) {
    let (it, [a, b]) = Operation::of_two(x);
    it.rounding_to_nearest().set(&zip(&a, &b, operation));
}

/// The first operand is the old contents, whose elements are `factor` times as wide as the others.
fn ternary<'e>(
    x: &Step<'e>,
    factor: u32,
    operation: impl Fn(Expr<'e>, Expr<'e>, Expr<'e>) -> Expr<'e>,
) {
    let it = Operation::new(x, 2).rounding_to_nearest();
    let old = x.cut(&it.old(false), factor * it.bits, it.room());
    let [a, b] = [0, 1].map(|nth| it.source(nth, it.bits));
    it.set(&(0..it.room()).map(|at| operation(old[at], a[at], b[at])).collect::<Lanes>());
}

fn compare<'e>(x: &Step<'e>, relation: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>) {
    let it = Operation::fresh(x, 2);
    it.set(&zip(&it.source(0, it.bits), &it.source(1, it.bits), relation));
}

/// `operation` takes elements of twice the width, and gives one and how far to shift it right.
fn fixed_point<'e>(x: &Step<'e>, operation: impl Fn(Expr<'e>, Expr<'e>) -> (Expr<'e>, Expr<'e>)) {
    let (it, [a, b]) = Operation::of_two(x);
    // By now the mode is in `$vxrm`, and the immediate has no say.
    let mode = x.implicit_inputs().next().unwrap_or_else(|| x.fail());
    let element = |a, b| {
        let (value, amount) = operation(widened(x, a, b), widened(x, b, b));
        let kept = value.shift_right(is_signed(x), amount);
        let (lost, half) = (value - (kept << amount), (value.like(1) << amount) >> 1);
        let is_even_up = lost.ugt(half) | (lost.equals(half) & kept.bit(0));
        let is_rounded_up =
            pick(&[lost.uge(half), is_even_up, x.constant(1, 0), !kept.bit(0)], mode);
        (kept + (is_rounded_up & lost.differs(0)).zext(kept.bits())).clip(is_signed(x), it.bits)
    };
    it.set(&zip(&a, &b, element));
}

fn extend(x: &Step) {
    let (it, [kind, factor]) = (Operation::new(x, 1), x.parts());
    let narrow = it.source(0, (it.bits / factor.parse::<u32>().unwrap_or(1).max(1)).max(8));
    it.set(&narrow.into_iter().map(|lane| lane.extend(kind == "S", it.bits)).collect::<Lanes>());
}

fn convert<'e>(x: &Step<'e>) {
    let (it, [change, truncates, to, from]) =
        (Operation::new(x, 1).rounding_to_nearest(), x.parts());
    let [from_bits, bits] = ["N", "W"].map(|wider| it.bits << u32::from(change == wider));
    let mode = i64::from(!truncates.is_empty());
    let element = |lane: Expr<'e>| match (to, from) {
        ("F", "F") => lane.fconvert(bits),
        ("F", _) => lane.int_to_float(from == "X", bits),
        _ => whole_number(x, lane, mode, to == "X", bits),
    };
    it.set(&it.source(0, from_bits).into_iter().map(element).collect::<Lanes>());
}

/// The second source has the start, which is `factor` times as wide as an element.
fn reduce<'e>(x: &Step<'e>, factor: u32, combine: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>) {
    let it = Operation::new(x, 2).rounding_to_nearest();
    let total = fold(x.scalar(2, factor * it.bits), &it.active(), &it.source(0, it.bits), combine);
    Operation { mask: None, ..it }.set(&[total]);
}
