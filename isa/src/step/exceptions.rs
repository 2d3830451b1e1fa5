//! The exception flags of floats, as a run follows them. To a proof, whatever sets one is an effect.
//!
//! A flag is exact where the operands and the result settle it, and is otherwise unpredictable.

use std::ops::BitOr;

use pipeproof_ir::{FloatOp, FloatRelation, Op, Prim, Rounding};

use super::Destination;
use crate::{Expr, PhysicalRegister, Step};

/// In the order of [`crate::FloatStatus::flags`].
#[derive(Clone, Copy)]
enum Flag {
    Invalid,
    DivisionByZero,
    Overflow,
    Underflow,
    Inexact,
}

use Flag::{DivisionByZero, Inexact, Invalid, Overflow, Underflow};

const ALL: [Flag; 5] = [Invalid, DivisionByZero, Overflow, Underflow, Inexact];

/// A float operation that a step has emitted.
struct Operation<'e> {
    op: FloatOp,
    args: Vec<Expr<'e>>,
    result: Expr<'e>,
}

impl Operation<'_> {
    /// Whether it is what an instruction is for, and no mere step toward that.
    fn is_principal(&self) -> bool {
        use FloatOp::{Abs, Compare, Convert, Max, Min, Neg, Round};
        !matches!(self.op, Abs | Compare(_) | Convert | Max | Min | Neg | Round(_))
    }
}

impl<'e> Step<'e> {
    /// The modes and the flags, laid out as the target's [`crate::FloatStatus`] says.
    pub(crate) fn float_status(&self) -> Expr<'e> {
        self.reader.read_fields(&PhysicalRegister::float_status())[0]
    }

    pub(crate) fn set_float_status(&self, status: Expr<'e>) {
        self.assign(
            Destination::Named("status", PhysicalRegister::float_status().into()),
            &[status],
        );
    }

    /// `value`, but unpredictable in the bits of `mask`.
    pub(crate) fn blurred(&self, value: Expr<'e>, mask: u64) -> Expr<'e> {
        let mask = value.like(mask.cast_signed());
        (value & !mask) | (self.unpredictable(value.bits()) & mask)
    }

    /// Notes that a call or an effect may raise any exception, and perhaps do anything else.
    pub fn disturb_float_status(&self, only_raises: bool) {
        let raised = self.maybe(self.constant(1, 1), &ALL);
        self.raise(if only_raises { raised } else { raised.like(0) }, !only_raises);
    }

    /// Gives a call of `fetestexcept` or `feclearexcept` its meaning, and says whether it is one.
    pub fn call_float_environment(&self, callee: &str) -> bool {
        let register = self.spec.convention.integers[0];
        let asked = || self.read(register)[0].zext(64) & self.flags(self.constant(1, 1), &ALL);
        let result = match callee {
            "fetestexcept" => self.float_status() & asked(),
            "feclearexcept" => {
                self.set_float_status(self.float_status() & !asked());
                self.constant(64, 0)
            }
            _ => return false,
        };
        self.write(register, &[result.low(self.spec.pointer_bits)]);
        true
    }

    /// Raises the exceptions of the arithmetic that has been emitted. Unless they `count`, the
    /// source has said that nothing may rest on them, or some lanes may not be active.
    pub fn raise_exceptions(&self, count: bool) {
        let operations = self.float_operations();
        // `unpredictable` is made of a quotient of constants, which is none of the instruction's.
        let is_opaque = self.has_emitted(|op| matches!(op, Op::Opaque(_)))
            || operations.iter().any(|it| it.args.iter().all(|arg| arg.number().is_some()));
        let accesses = self.has_emitted(|op| matches!(op, Op::Load(_) | Op::Store(_)));
        if accesses || operations.is_empty() && !is_opaque {
            return;
        }
        let is_default =
            (self.float_status() & self.spec.float_status.modes.cast_signed()).equals(0);
        let is_followed =
            count && !is_opaque && operations.iter().filter(|it| it.is_principal()).count() <= 1;
        let anything = self.maybe(self.constant(1, 1), &ALL);
        let each = operations.iter().filter(|_| is_followed).map(|it| self.raised_by(it));
        let raised = each.reduce(BitOr::bitor).unwrap_or(anything);
        for value in self.outcome().writes.iter_mut().flat_map(|(_, values)| values) {
            let exact = self.emitter.expr(*value);
            *value = is_default.select(exact, self.unpredictable(exact.bits())).value;
        }
        self.raise(is_default.select(raised, anything), false);
    }

    fn raise(&self, raised: Expr<'e>, blurs_all: bool) {
        let blurred = if blurs_all { u64::MAX } else { self.spec.float_status.unfollowed };
        self.set_float_status(self.blurred(self.float_status() | raised, blurred));
    }

    fn float_operations(&self) -> Vec<Operation<'e>> {
        let builder = self.emitter.builder.borrow();
        let operation = |inst: &pipeproof_ir::Inst| match inst.op {
            Op::Prim(Prim::Float(op)) if !matches!(op, FloatOp::Neg | FloatOp::Abs) => {
                let args = inst.args.iter().map(|&it| self.emitter.expr(it)).collect();
                Some(Operation { op, args, result: self.emitter.expr(inst.results[0]) })
            }
            _ => None,
        };
        let insts = &builder.function.blocks[builder.current].insts[self.start..];
        insts.iter().filter_map(operation).collect()
    }

    /// The bits of `flags`, if `condition` holds.
    fn flags(&self, condition: Expr<'e>, flags: &[Flag]) -> Expr<'e> {
        let bit = |&flag: &Flag| 1i64 << self.spec.float_status.flags[flag as usize];
        condition.sext(64) & flags.iter().map(bit).sum::<i64>()
    }

    fn maybe(&self, condition: Expr<'e>, flags: &[Flag]) -> Expr<'e> {
        self.flags(condition, flags) & self.unpredictable(64)
    }

    fn raised_by(&self, operation: &Operation<'e>) -> Expr<'e> {
        let &Operation { op, ref args, result } = operation;
        if let FloatOp::FromSigned | FloatOp::FromUnsigned = op {
            let exact = args[0].extend(op == FloatOp::FromSigned, 128);
            return self.flags(result.float_to_int(true, 128).differs(exact), &[Inexact]);
        }
        // Only a signalling NaN is invalid to most operations, and a run loses that bit.
        let has_nan = args.iter().map(|it| it.is_nan()).fold(self.constant(1, 0), BitOr::bitor);
        let is_changed = |to: Expr<'e>| !has_nan & !to.fcompare(FloatRelation::Eq, args[0]);
        let others = match op {
            FloatOp::Compare(_) | FloatOp::Min | FloatOp::Max => self.constant(64, 0),
            FloatOp::Round(_) => self.maybe(is_changed(result), &[Inexact]),
            FloatOp::Convert => self.maybe(
                is_changed(result.fconvert(args[0].bits())),
                &[Overflow, Underflow, Inexact],
            ),
            FloatOp::ToSigned | FloatOp::ToUnsigned => {
                let whole = args[0].float(FloatOp::Round(Rounding::Zero), &[]);
                let exact = result.extend(op == FloatOp::ToSigned, 128);
                let fits = !has_nan & whole.float_to_int(true, 128).equals(exact);
                self.flags(fits & is_changed(whole), &[Inexact])
                    | self.maybe(!fits, &[Invalid, Inexact])
            }
            _ => self.flags(result.is_nan() & !has_nan, &[Invalid]) | self.rounding(operation),
        };
        self.maybe(has_nan, &[Invalid]) | others
    }

    /// The flags that arithmetic on finite numbers raises.
    fn rounding(&self, operation: &Operation<'e>) -> Expr<'e> {
        let &Operation { op, ref args, result } = operation;
        let constant = |single: f32, double: f64| match result.bits() {
            32 => result.like(single.to_bits().into()),
            _ => result.like(double.to_bits().cast_signed()),
        };
        let is_below = |it: Expr<'e>, limit| it.fabs().fcompare(FloatRelation::Lt, limit);
        let is_finite = |it| is_below(it, constant(f32::INFINITY, f64::INFINITY));
        let is_zero = |it: Expr<'e>| it.fcompare(FloatRelation::Eq, it.like(0));
        // The error of a product of larger numbers is itself a float.
        let is_tiny = |&it: &Expr<'e>| !is_zero(it) & is_below(it, constant(1e-12, 1e-100));
        let are_finite = args.iter().fold(self.constant(1, 1), |all, &it| all & is_finite(it));
        let is_infinite = are_finite & !is_finite(result) & !result.is_nan();
        let by_zero = if op == FloatOp::Div { is_zero(args[1]) } else { self.constant(1, 0) };
        let (is_ordinary, error) = (are_finite & is_finite(result), error(operation));
        let has_tiny = args.iter().map(is_tiny).fold(is_tiny(&result), BitOr::bitor);
        let is_unclear = has_tiny | !is_finite(error) | (is_zero(result) & !is_zero(error));
        self.flags(is_infinite & by_zero, &[DivisionByZero])
            | self.flags(is_infinite & !by_zero, &[Overflow, Inexact])
            | self.flags(is_ordinary & !is_unclear & !is_zero(error), &[Inexact])
            | self.maybe(is_ordinary & is_unclear, &[Underflow, Inexact])
    }
}

/// A number that is zero if and only if the result is exact, unless something is out of range.
fn error<'e>(&Operation { op, ref args, result }: &Operation<'e>) -> Expr<'e> {
    match op {
        FloatOp::Add => two_sum(args[0], args[1]).1,
        FloatOp::Sub => two_sum(args[0], args[1].fneg()).1,
        FloatOp::Mul => args[0].fma(args[1], result.fneg()),
        FloatOp::Div => result.fma(args[1], args[0].fneg()),
        FloatOp::Sqrt => result.fma(result, args[0].fneg()),
        // Boldo and Muller's error of a fused multiply-add.
        _ => {
            let product = args[0].fmul(args[1]);
            let (addend, least) = two_sum(args[2], args[0].fma(args[1], product.fneg()));
            let (sum, lesser) = two_sum(product, addend);
            sum.fsub(result).fadd(lesser).fadd(least)
        }
    }
}

/// The rounded sum, and what it lacks.
fn two_sum<'e>(a: Expr<'e>, b: Expr<'e>) -> (Expr<'e>, Expr<'e>) {
    let sum = a.fadd(b);
    let from_b = sum.fsub(a);
    (sum, a.fsub(sum.fsub(from_b)).fadd(b.fsub(from_b)))
}
