//! Loop counters: up, down, by a stride or to a pointer bound, at any width.

use pipeproof_ir::{Prim, Relation, Type, Value};

use super::Generator;
use crate::choose::Choose;

/// A counter that reaches `bound` after as many steps as the function's first parameter says.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub(super) value: Value,
    pub(super) start: Value,
    pub(super) stride: i64,
    pub(super) bound: Value,
    /// Holds between the counter and the bound until then.
    pub(super) relation: Relation,
    /// It points into the first array.
    pub(super) is_pointer: bool,
}

pub(super) fn negated(relation: Relation) -> Relation {
    match relation {
        Relation::Ult => Relation::Uge,
        Relation::Slt => Relation::Sge,
        Relation::Ugt => Relation::Ule,
        Relation::Sgt => Relation::Sle,
        _ => Relation::Eq,
    }
}

impl Generator<'_, '_> {
    /// Computes a counter's start and bound in the current block.
    pub(super) fn counter(&mut self) -> Counter {
        if self.choices.percent(25) {
            return self.pointer_counter();
        }
        let natural = self.index_type().bits();
        let ty = Type::int(self.choices.pick(&[natural, natural, natural, 32, 64, 16, 8, 13, 128]));
        // A narrow counter with a stride would wrap within the trip counts that are compared.
        let size = if ty.bits() > 8 { self.choices.pick(&[1, 1, 1, 2, 3, 4]) } else { 1 };
        let trips = self.resize(self.trips, ty);
        let span =
            if size == 1 { trips } else { self.with_constant("span", Prim::Mul, trips, size) };
        let zero = self.integer(ty, 0);
        let (start, stride, bound, relation) = match self.choices.between(0..=4) {
            0 | 1 => {
                (zero, size, span, self.choices.pick(&[Relation::Ult, Relation::Slt, Relation::Ne]))
            }
            2 | 3 => (
                span,
                -size,
                zero,
                self.choices.pick(&[Relation::Ne, Relation::Sgt, Relation::Ugt]),
            ),
            // It wraps around after a few steps.
            _ => {
                let first = -self.choices.between(1..=20);
                let bound = self.with_constant("end", Prim::Add, span, first);
                (self.integer(ty, first), size, bound, Relation::Ne)
            }
        };
        Counter { value: self.variable("i", ty), start, stride, bound, relation, is_pointer: false }
    }

    fn pointer_counter(&mut self) -> Counter {
        let (array, pointer) = (self.arrays[0], self.builder.pointer());
        let size = i64::from(array.element.bytes()) * self.choices.pick(&[1, 1, 2]);
        let span = self.with_constant("span", Prim::Mul, self.trips, size);
        let end = self.prim("end", Prim::Add, pointer, &[array.base, span]);
        let (start, stride, bound, ordered) = match self.choices.percent(25) {
            false => (array.base, size, end, Relation::Ult),
            true => (end, -size, array.base, Relation::Ugt),
        };
        let relation = self.choices.pick(&[Relation::Ne, ordered]);
        Counter {
            value: self.variable("p", pointer),
            start,
            stride,
            bound,
            relation,
            is_pointer: true,
        }
    }
}
