//! What division means, in a form that a solver can use where the divisor is not a constant.

use crate::{Prim, Relation, mask};

/// One bit that is set for all `a`, `b` and `guess` of so many `bits`, if `prim` divides. Where
/// `guess * b` plainly does not overflow, it says on which side of `guess` the quotient of `a` and `b` lies,
/// or what the remainder is if `guess` is right. The caller says what constants and operations are.
pub fn law_of_division<T: Copy>(
    prim: Prim,
    bits: u32,
    [a, b, guess]: [T; 3],
    constant: &dyn Fn(u128) -> T,
    apply: &dyn Fn(Prim, u32, &[T]) -> T,
) -> Option<T> {
    let (order, room) = match prim {
        Prim::UDiv | Prim::URem => (Relation::Ule, bits),
        Prim::SDiv | Prim::SRem if bits > 1 => (Relation::Sle, bits - 1),
        _ => return None,
    };
    let compare = |relation, x, y| apply(Prim::Compare(relation), 1, &[x, y]);
    let (and, or) = (|x, y| apply(Prim::And, 1, &[x, y]), |x, y| apply(Prim::Or, 1, &[x, y]));
    let implies = |x, y| compare(Relation::Ule, x, y);
    let fits = |x, width| compare(Relation::Ule, x, constant(mask(width)));
    let is_exact =
        (0..room).step_by(2).map(|it| and(fits(guess, it), fits(b, room - it))).reduce(or)?;
    let (product, actual) = (apply(Prim::Mul, bits, &[guess, b]), apply(prim, bits, &[a, b]));
    let (reaches, rest) = (compare(order, product, a), apply(Prim::Sub, bits, &[a, product]));
    let is_short = implies(reaches, compare(Relation::Ult, rest, b));
    let law = match prim {
        Prim::URem | Prim::SRem => {
            implies(and(reaches, is_short), compare(Relation::Eq, actual, rest))
        }
        _ => {
            let is_bounded = or(compare(order, constant(0), a), compare(order, a, actual));
            let least = and(implies(reaches, compare(order, guess, actual)), is_bounded);
            and(least, implies(is_short, compare(order, actual, guess)))
        }
    };
    Some(implies(and(is_exact, compare(order, constant(1), b)), law))
}
