//! Whether some number passes several tests.

use pipeproof_ir::Relation;

use crate::Test;

/// Whether a signed number of `bits` bits passes all of `tests`.
pub(crate) fn is_satisfiable(tests: &[Test], bits: u32) -> bool {
    let half = 1i128 << (bits.min(65) - 1);
    let (mut least, mut greatest, mut excluded) = (-half, half - 1, Vec::new());
    for &test in tests {
        let Test::Compare(relation, number) = test else { continue };
        let number = i128::from(number);
        match relation {
            Relation::Eq => (least, greatest) = (least.max(number), greatest.min(number)),
            Relation::Slt => greatest = greatest.min(number - 1),
            Relation::Sle => greatest = greatest.min(number),
            Relation::Sgt => least = least.max(number + 1),
            Relation::Sge => least = least.max(number),
            _ => excluded.push(number),
        }
    }
    // The candidates are `least` and every `step`th number after it.
    let mut step = 1;
    for &test in tests {
        let Test::Congruent { modulus, remainder } = test else { continue };
        let modulus = i128::from(modulus);
        let (divisor, inverse) = extended_gcd(step % modulus, modulus);
        let gap = (i128::from(remainder) - least).rem_euclid(modulus);
        least += step * (gap / divisor * inverse).rem_euclid(modulus / divisor);
        step *= modulus / divisor;
        if gap % divisor != 0 || least > greatest {
            return false;
        }
        if step > greatest - least {
            (greatest, step) = (least, 1);
        }
    }
    let candidates = (0..).map(|count| least + step * count);
    candidates.take_while(|&it| it <= greatest).any(|it| !excluded.contains(&it))
}

/// The greatest common divisor, and what `a` is multiplied by to give it, modulo `b`.
fn extended_gcd(a: i128, b: i128) -> (i128, i128) {
    let (mut old, mut new) = ((a, 1), (b, 0));
    while new.0 != 0 {
        let quotient = old.0 / new.0;
        (old, new) = (new, (old.0 - quotient * new.0, old.1 - quotient * new.1));
    }
    old
}
