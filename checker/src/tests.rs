//! With a wrong rewrite in the simplifier, each wrong proof has an obligation that is false.

use std::time::Duration;

use cranelift_entity::EntityRef;
use pipeproof_ir::{Analysis, Block, text};

use crate::check::check_pair;
use crate::logic::{Budget, Logic, Z3};
use crate::symbolic::Pair;
use crate::term::tests::plant_wrong_rewrite;
use crate::{Certificate, Paths, Position, Rejection, Reloads, Settings, Step, VERSION};

/// The checker's answer when `%zero` and `%true` are wrongly simplified to their names.
fn outcome(before: &str, after: &str, entry: &Paths, confirms: bool) -> Result<(), Rejection> {
    let function = |name, body: &str| {
        let header = "(%w: i128, %p: ptr, %x: i32, %y: i32) {\nprivate @a size 8";
        let wrong = "%zero = trunc i64 %w\n%true = trunc i1 %w";
        format!("func @{name}{header}\n{wrong}\n{}\n}}\n", body.replace(';', "\n"))
    };
    let functions = text::parse(&(function("before", before) + &function("after", after))).unwrap();
    let (before, after) = (Analysis::new(&functions[0]), Analysis::new(&functions[1]));
    let budget = Budget::new(Duration::MAX, None);
    let solver = Z3::new(budget);
    let pair = Pair::new(&before, &after, Logic::new(&solver, true));
    let (terms, wide) = (pair.terms(), pair.any_state().value(functions[0].params[0].value));
    plant_wrong_rewrite(terms, wide, terms.constant(64, 0));
    plant_wrong_rewrite(terms, wide, terms.boolean(true));
    let certificate = Certificate {
        straightened: false,
        version: VERSION,
        background: false,
        entry: entry.clone(),
        cuts: <_>::default(),
    };
    check_pair(&pair, &certificate, &Settings { budget, confirms, keeps_obligations: false })
        .map(drop)
}

/// Matches these events and exits. With `repeats`, event 1 reads what event 0 left.
fn matching(positions: &[usize], repeats: bool) -> Paths {
    let steps = positions.iter().map(|&it| Step::Match(Position(it))).chain([Step::Exit]).collect();
    Paths { reloads: repeats.then_some((Position(1), Position(0))).into_iter().collect(), steps }
}

#[test]
fn no_step_rests_on_the_simplifier_without_an_obligation() {
    let (reload, masked) = (
        "%q = add %p, %zero; %v = load i32 [%p]; %u = load i32 [%q]",
        "%v = load i32 [%p] if %true; %u = load i32 [%p]",
    );
    let undefined = "%h = concat i128 i64 undef,";
    let branch = "%c = eq %h, 0; br %c, a, b; a:; ret %x; b:; ret %y";
    let lanes = "%q = add %p, 64; %r = opaque ptr @lanes(%p, i64 64); \
        %s = opaque ptr @lanes(%q, i64 64); %t = select %true, %s, %r";
    let (first, second) = ("store [%r], %x bounded", "store [%t], %y bounded");
    let (a, b) = (Block::new(1), Block::new(2));
    let (to_a, to_b) = (Step::Extend(a, Reloads::new()), Step::Extend(b, Reloads::new()));
    let paths = |steps: &[Step]| Paths { reloads: Reloads::new(), steps: steps.to_vec() };
    let (exit, dropped) = (matching(&[], false), paths(&[Step::Branch(vec![a]), Step::Exit]));
    let cases: &[(&str, Paths, &str, &str)] = &[
        (
            "a repeated address",
            matching(&[0, 1], true),
            &format!("{reload}; ret %u"),
            &format!("{reload}; ret %v"),
        ),
        (
            "a repeated guard",
            matching(&[0, 1], true),
            &format!("{masked}; ret %u"),
            &format!("{masked}; ret %v"),
        ),
        (
            "a forwarded store",
            matching(&[0], true),
            "store [%p], %x if %true; %v = load i32 [%p]; ret %v",
            "store [%p], %x if %true; ret %x",
        ),
        (
            "a hidden load",
            exit.clone(),
            "store [@a], %x; %q = add @a, %zero; %v = load i32 [%q]; ret %v",
            "ret %x",
        ),
        (
            "a hidden cell",
            exit.clone(),
            "%q = add @a, %zero; %u = load i32 [@a]; %v = load i32 [%q]; %d = sub %u, %v; ret %d",
            "ret i32 0",
        ),
        (
            "a hidden store",
            exit.clone(),
            "%q = add @a, %zero; store [%q], %x; %v = load i32 [@a]; ret %v",
            "ret %x",
        ),
        (
            "a hidden store that is passed over",
            exit.clone(),
            "store [@a], %x; %q = add @a, %zero; store [%q + 4], %y; %v = load i32 [@a]; ret %v",
            "ret %x",
        ),
        (
            "a hidden guard",
            exit.clone(),
            "store [@a], %x if %true; %v = load i32 [@a]; ret %v",
            "ret %x",
        ),
        ("a dropped edge", dropped.clone(), "ret %x", "br %true, a, b; a:; ret %x; b:; ret %y"),
        (
            "a switch",
            paths(&[to_a.clone(), Step::Exit]),
            "switch %zero [0: a] else b; a:; ret %x; b:; ret %y",
            "ret %x",
        ),
        (
            "a question for the solver",
            exit.clone(),
            "%m = and %x, 6; %c = eq %m, 3; %d = xor %c, %true; ret %d",
            "ret i1 1",
        ),
        (
            "the defined part of a value",
            exit.clone(),
            &format!("{undefined} %zero; ret %h"),
            &format!("{undefined} i64 0; ret %h"),
        ),
        (
            "the defined part of a condition",
            paths(&[Step::Branch(vec![a, b]), to_a, Step::Exit, to_b, Step::Exit]),
            &format!("{undefined} %zero; {branch}"),
            &format!("{undefined} i64 0; {branch}"),
        ),
        (
            "an undefined condition that is decided",
            dropped,
            "ret %x",
            "%c = or %true, undef; br %c, a, b; a:; ret %x; b:; ret %y",
        ),
        (
            "the bounds of a vector",
            matching(&[1, 0], false),
            &format!("{lanes}; {first}; {second}; ret"),
            &format!("{lanes}; {second}; {first}; ret"),
        ),
    ];
    for (step, paths, before, after) in cases {
        assert_eq!(
            outcome(before, after, paths, false),
            Ok(()),
            "the rewrite does not reach {step}"
        );
        let confirmed = outcome(before, after, paths, true);
        assert!(matches!(confirmed, Err(Rejection::Unproved(..))), "{step} has no obligation");
    }
}
