//! The cheap guess at a kernel, and what happens when it is not enough.

use pipeproof_ir::text;

use super::{PIPELINED, with_pair};
use crate::guess::Guesser;
use crate::{Options, Verdict, validate};

/// Whether the guess without the solver keeps a hope, and whether a wary one has the same cuts.
fn hopes_and_agrees(source: &str) -> (bool, bool) {
    with_pair(&text::parse(source).unwrap(), |pair| {
        pair.solver.by_form(|| {
            let (mut hopeful, mut wary) = (Guesser::new(pair), Guesser::wary(pair));
            let found = |it: &mut Guesser| it.guess().ok().map(|(it, _)| (it.cuts, it.periods));
            let agree = found(&mut hopeful) == Some(found(&mut wary).expect("a guess"));
            (hopeful.has_hoped, agree)
        })
    })
}

fn is_proved_without_the_solver(source: &str) -> bool {
    let functions = text::parse(source).unwrap();
    let verdict = validate(&functions[0], &functions[1], &Options::default());
    matches!(verdict, Verdict::Proved(proof) if !proof.certificate.background)
}

#[test]
fn one_way_in_is_enough_for_a_plain_kernel() {
    assert_eq!(hopes_and_agrees(PIPELINED), (true, true));
}

/// A function that folds an array into `%s` and `%t`, by `body`.
fn fold(name: &str, body: &str, results: &str) -> String {
    format!(
        "func @{name}(%p: ptr, %n: i64) {{
          jump body
        body:
          %i = phi i64 [entry: 0, body: %j]
          %s = phi i8 [entry: 0, body: %u]
          %t = phi i8 [entry: 0, body: %v]
          %at = add %p, %i
          %x = load i8 [%at]
          {}
          %j = add %i, 1
          %more = ne %j, %n
          br %more, body, exit
        exit:
          ret {results}
        }}\n",
        body.replace(';', "\n")
    )
}

#[test]
fn values_that_agree_by_chance_are_told_apart_by_more_samples() {
    let before = fold("before", "%u = add %s, %x; %v = sub %t, %x", "%u, %v");
    let after = fold("after", "%y = sub 0, %x; %u = add %s, %y; %v = sub %t, %y", "%v, %u");
    assert_eq!(hopes_and_agrees(&(before.clone() + &after)), (false, true));
    assert!(is_proved_without_the_solver(&(before + &after)));
}

#[test]
fn an_invariant_that_is_too_weak_for_the_exit_is_guessed_again() {
    let body = "%u = xor %s, %x; %v = xor %t, %x";
    let source = fold("before", body, "%u, %v") + &fold("after", body, "%u, %u");
    assert_eq!(hopes_and_agrees(&source), (true, false));
    assert!(is_proved_without_the_solver(&source));
}
