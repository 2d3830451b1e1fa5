//! Pure operations.

use pipeproof_ir::{FloatOp, FloatRelation, Kind, Op, Prim, Relation, Type, Value};

use super::body::Body;
use crate::choose::Choose;

/// Operations and their numbers of operands. The common ones are listed more than once.
#[rustfmt::skip]
const INTEGER: &[(Prim, usize)] = {
    use Prim::{AShr, Add, And, Clz, Copy, Mul, Or, SMax, SRem, Shl, Sub, UDiv, UMin, Xor};
    &[
        (Add, 2), (Add, 2), (Add, 2), (Add, 2), (Sub, 2), (Sub, 2), (Mul, 2), (Mul, 2), (Mul, 2),
        (Xor, 2), (Xor, 2), (And, 2), (Or, 2), (Shl, 2), (AShr, 2), (UMin, 2), (SMax, 2),
        (Clz, 1), (Copy, 1), (UDiv, 2), (SRem, 2),
    ]
};
#[rustfmt::skip]
const FLOAT: &[(FloatOp, usize)] = {
    use FloatOp::{Abs, Add, Div, Fma, Max, Min, Mul, Neg, Sqrt, Sub};
    &[
        (Add, 2), (Add, 2), (Add, 2), (Add, 2), (Sub, 2), (Sub, 2), (Mul, 2), (Mul, 2), (Mul, 2),
        (Mul, 2), (Fma, 3), (Fma, 3), (Fma, 3), (Fma, 3), (Min, 2), (Max, 2), (Neg, 1), (Abs, 1),
        (Div, 2), (Sqrt, 1),
    ]
};

impl Body<'_, '_, '_> {
    pub(super) fn offer(&mut self, value: Value) -> Value {
        self.values.push(value);
        self.unread.push(value);
        value
    }

    /// Mostly a value that nothing reads yet, so that little is dead; else a recent one, or an input.
    pub(super) fn operand(&mut self, ty: Type) -> Value {
        let function = &mut *self.function;
        let of_type = |values: &[Value]| -> Vec<Value> {
            values.iter().rev().copied().filter(|&value| function.ty(value) == ty).take(6).collect()
        };
        let (unread, recent) = (of_type(&self.unread), of_type(&self.values));
        let value = if !unread.is_empty() && !function.choices.percent(15) {
            function.choices.pick(&unread)
        } else if !recent.is_empty() && !function.choices.percent(35) {
            function.choices.pick(&recent)
        } else {
            function.invariant(ty)
        };
        self.unread.retain(|&other| other != value);
        value
    }

    /// One of the loop's own values, of either type.
    fn lead(&mut self) -> Value {
        let from = if self.unread.is_empty() { &self.values } else { &self.unread };
        self.function.choices.pick(&from[from.len().saturating_sub(6)..])
    }

    /// One operation on `first`, and on other operands if it takes them.
    pub(super) fn combine(&mut self, first: Value) -> Value {
        let ty = self.function.ty(first);
        self.unread.retain(|&other| other != first);
        let (prim, operands) = if ty.kind() == Kind::Float {
            let (op, operands) = self.function.choices.pick(FLOAT);
            (Prim::Float(op), operands)
        } else {
            self.function.choices.pick(INTEGER)
        };
        let args: Vec<Value> =
            [first].into_iter().chain((1..operands).map(|_| self.operand(ty))).collect();
        let result = self.function.prim("v", prim, ty, &args);
        self.offer(result)
    }

    pub(super) fn combine_unread(&mut self) {
        let first = self.lead();
        self.combine(first);
    }

    /// One comparison.
    pub(super) fn condition(&mut self) -> Value {
        let first = self.lead();
        let ty = self.function.ty(first);
        let prim = if ty.kind() == Kind::Float {
            Prim::Float(FloatOp::Compare(FloatRelation::Lt))
        } else {
            Prim::Compare(self.function.choices.pick(&[Relation::Slt, Relation::Ne, Relation::Uge]))
        };
        let args = [first, self.operand(ty)];
        self.function.prim("c", prim, Type::BOOL, &args)
    }

    pub(super) fn arithmetic(&mut self) {
        let types = self.function.types;
        let ty = self.function.choices.pick(&types);
        let (op, args) = match self.function.choices.between(0..=19) {
            17 => {
                (Op::Prim(Prim::Select), vec![self.condition(), self.operand(ty), self.operand(ty)])
            }
            18 => (Op::Opaque("mix".into()), vec![self.operand(ty), self.operand(ty)]),
            19 if types[0] != types[1] => match ty.kind() {
                Kind::Float => {
                    (Op::Prim(Prim::Float(FloatOp::FromSigned)), vec![self.operand(types[0])])
                }
                _ => (Op::Prim(Prim::Float(FloatOp::ToSigned)), vec![self.operand(types[1])]),
            },
            19 if ty.kind() == Kind::Int && !self.counter.is_pointer => {
                let count = self.function.resize(self.counter.value, ty);
                (Op::Prim(Prim::Xor), vec![count, self.operand(ty)])
            }
            _ => return self.combine_unread(),
        };
        let result = self.function.compute("v", op, ty, &args);
        self.offer(result);
    }
}
