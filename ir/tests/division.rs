//! The law of division is true, and says something.

use pipeproof_ir::{Prim, law_of_division, mask};

/// The law on numbers, where dividing gives `instead` if that is given.
fn holds(prim: Prim, bits: u32, numbers: [u128; 3], instead: Option<u128>) -> bool {
    let apply = |operation: Prim, width, args: &[(u128, u32)]| {
        let real = operation.evaluate([args[0].0, args[1].0, 0], args[0].1, width);
        (instead.filter(|_| operation == prim).unwrap_or(real), width)
    };
    let law = law_of_division(prim, bits, numbers.map(|it| (it, bits)), &|it| (it, bits), &apply);
    law.unwrap().0 == 1
}

const DIVISIONS: [Prim; 4] = [Prim::UDiv, Prim::SDiv, Prim::URem, Prim::SRem];

#[test]
fn it_holds_for_all_operands_and_guesses() {
    for (prim, bits) in DIVISIONS.into_iter().flat_map(|prim| [(prim, 2), (prim, 5)]) {
        for all in 0..1 << (3 * bits) {
            let numbers = [0, 1, 2].map(|at| all >> (at * bits) & mask(bits));
            assert!(holds(prim, bits, numbers, None), "{prim:?} {numbers:?}");
        }
    }
}

#[test]
fn a_right_guess_leaves_one_result() {
    for (prim, real) in DIVISIONS.into_iter().zip([3, 3, 2, 2]) {
        let allowed = (0..256).filter(|&it| holds(prim, 8, [17, 5, 3], Some(it)));
        assert_eq!(allowed.collect::<Vec<_>>(), [real], "{prim:?}");
    }
}
