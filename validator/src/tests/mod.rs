//! The checker's rules, on pairs that are nearly right.
//!
//! The invariants are guessed for a right pair. Then the pair or an invariant is spoilt in one way,
//! so that nothing rests on the guesser's failing first.

mod claims;
mod damage;
mod dominators;
mod facts;
mod hope;
mod memory;
mod obligations;
mod state;
mod undefined;

use std::time::Duration;

use pipeproof_checker::logic::Budget;
use pipeproof_checker::symbolic::Unmet;
use pipeproof_checker::{Certificate, Invariant, Rule, check};
use pipeproof_ir::{Analysis, Function, Value, text, verify};

use crate::guess::Guesser;
use crate::pair::Pair;
use crate::search::{Cuts, certify};
use crate::solver::{CachingSolver, Effort};

/// Copies with a delay, and sums. The pipelined loop loads one iteration ahead.
const PIPELINED: &str = "
func @before(%a: ptr noalias, %b: ptr, %n: i64) {
  call @start(i32 1)
  jump body
body:
  %i = phi i64 [entry: 0, body: %j]
  %sum = phi i32 [entry: 0, body: %total]
  %offset = shl %i, 2
  %from = add %a, %offset
  %to = add %b, %offset
  %x = load i32 [%from]
  store [%to], %x
  %total = xor %sum, %x
  %j = add %i, 1
  %more = ne %j, %n
  br %more, body, exit
exit:
  call @finish(%total)
  ret %total
}
func @after(%a: ptr noalias, %b: ptr, %n: i64) {
  call @start(i32 1) ; after
  %first = load i32 [%a]
  %several = ne %n, 1
  br %several, kernel, epilog
kernel:
  %k = phi i64 [entry: 0, kernel: %l]
  %held = phi i32 [entry: %first, kernel: %y]
  %acc = phi i32 [entry: 0, kernel: %mixed]
  %step = shl %k, 2
  %source = add %a, %step
  %target = add %b, %step
  %y = load i32 [%source + 4]
  store [%target], %held
  %mixed = xor %acc, %held
  %l = add %k, 1
  %ahead = add %k, 2
  %again = ne %ahead, %n
  br %again, kernel, epilog
epilog:
  %index = phi i64 [entry: 0, kernel: %l]
  %last = phi i32 [entry: %first, kernel: %y]
  %partial = phi i32 [entry: 0, kernel: %mixed]
  %far = shl %index, 2
  %end = add %b, %far
  store [%end], %last
  %result = xor %partial, %last
  call @finish(%result)
  ret %result
}";

fn with_pair<T>(functions: &[Function], work: impl for<'p> FnOnce(&'p Pair<'p>) -> T) -> T {
    functions.iter().for_each(|function| verify(function).unwrap());
    let (before, after) = (Analysis::new(&functions[0]), Analysis::new(&functions[1]));
    let solver = CachingSolver::new(Budget::new(Duration::from_secs(60), None));
    solver.effort.set(Effort::Exact);
    work(&Pair::new(&before, &after, &solver, false))
}

fn guess(functions: &[Function]) -> Cuts {
    with_pair(functions, |pair| Guesser::new(pair).guess().ok().expect("a guess").0.cuts)
}

/// A certificate with these invariants, which the checker has accepted.
fn certified(functions: &[Function], cuts: &Cuts) -> Result<Certificate, Unmet> {
    let certificate = with_pair(functions, |pair| {
        certify(pair, cuts, &<_>::default(), <_>::default()).map_err(|it| it.unmet)
    })?;
    assert_eq!(check(&functions[0], &functions[1], &certificate).map(drop), Ok(()));
    Ok(certificate)
}

/// The rule that fails on `text` with `edits`, given the invariants of `text` itself as `spoil`
/// leaves them. An edit may not renumber the values or blocks that those name. If one does fail,
/// the checker must refuse the steps of `text` too.
fn outcome(text: &str, edits: &[(&str, &str)], spoil: impl Fn(&mut Cuts)) -> Result<(), Rule> {
    let right = text::parse(text).unwrap();
    let mut cuts = guess(&right);
    let stale = certified(&right, &cuts);
    spoil(&mut cuts);
    let edited = edits.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    let edited = text::parse(&edited).unwrap();
    let Err(unmet) = certified(&edited, &cuts) else { return Ok(()) };
    if let Ok(mut stale) = stale {
        let mut paths = std::mem::take(&mut stale.cuts);
        let with_paths =
            |(block, it)| (block, (it, paths.remove(&block).map(|it| it.1).unwrap_or_default()));
        stale.cuts = cuts.into_iter().map(with_paths).collect();
        assert!(check(&edited[0], &edited[1], &stale).is_err(), "{unmet:?}");
    }
    Err(unmet.rule)
}

fn edited(text: &str, edits: &[(&str, &str)]) -> Result<(), Rule> {
    outcome(text, edits, |_| {})
}

fn with_first_cut(text: &str, spoil: impl Fn(&mut Invariant)) -> Result<(), Rule> {
    outcome(text, &[], |cuts| spoil(cuts.values_mut().next().unwrap()))
}

/// Two functions of one block, with the same parameters and objects.
fn straight(before: &str, after: &str) -> Result<(), Rule> {
    let function = |name, body: &str| {
        let header =
            "(%p: ptr, %q: ptr, %x: i32, %y: i32, %c: i1) {\nprivate @a size 8\nglobal @g size 8";
        format!("func @{name}{header}\n{}\n}}\n", body.replace(';', "\n"))
    };
    let text = function("before", before) + &function("after", after);
    outcome(
        "func @f() {\nret\n}\nfunc @g() {\nret\n}",
        &[("func @f() {\nret\n}\nfunc @g() {\nret\n}", &text)],
        |_| {},
    )
}

/// The answer when AFTER runs two statements of BEFORE the other way round.
fn swapped(first: &str, second: &str) -> Result<(), Rule> {
    straight(&format!("{first};{second};ret"), &format!("{second};{first};ret"))
}

/// The value with this name in the function at `position` of `text`.
fn named(text: &str, position: usize, name: &str) -> Value {
    let function = text::parse(text).unwrap().remove(position);
    function.values.keys().find(|&value| function.spell(value) == name).expect(name)
}
