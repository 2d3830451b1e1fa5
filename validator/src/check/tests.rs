//! For each kind of obligation, a pair in which it alone fails.
//!
//! The invariants are guessed for a right pair. Then the pair or an invariant is spoilt in one way,
//! so that nothing rests on the guesser's failing first.

use std::time::Duration;

use pipeproof_ir::{Function, text, verify};

use super::{Cuts, Invariant, Meaning, Part, Pin, Rule, check};
use crate::budget::Budget;
use crate::guess::Guesser;
use crate::logic::{Effort, Logic};
use crate::pair::{Pair, Side};
use crate::term::Terms;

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

/// The checker's answer on `text` with `edits`, given the invariants of `text` itself as `spoil`
/// leaves them. An edit may not renumber the values or blocks that those name.
fn outcome(text: &str, edits: &[(&str, &str)], spoil: impl Fn(&mut Cuts)) -> Result<(), Rule> {
    fn with_pair<T>(text: &str, work: impl for<'p> FnOnce(&'p Pair<'p>) -> T) -> T {
        let functions: Vec<Function> = text::parse(text).unwrap();
        functions.iter().for_each(|function| verify(function).unwrap());
        let (before, after) = (Side::new(&functions[0]), Side::new(&functions[1]));
        let budget = Budget::new(Duration::from_secs(60), None);
        let pair = Pair::new(&before, &after, Logic::new(Terms::new(false), &budget, false));
        pair.logic.effort.set(Effort::Solver);
        work(&pair)
    }
    let mut cuts = with_pair(text, |pair| Guesser::new(pair).guess().ok().expect("a guess").cuts);
    spoil(&mut cuts);
    let edited = edits.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    with_pair(&edited, |pair| check(pair, &cuts).map_err(|failure| failure.unmet.rule))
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

#[test]
fn the_right_pair_passes() {
    assert_eq!(edited(PIPELINED, &[]), Ok(()));
}

#[test]
fn infeasible() {
    let guarded = |test| format!("%t = {test}; br %t, bad, good; bad:; ret %y; good:; ret %x");
    assert_eq!(straight("ret %x", &("%m = and %y, 6;".to_owned() + &guarded("eq %m, 3"))), Ok(()));
    assert_eq!(
        straight("ret %x", &("%m = and %y, 6;".to_owned() + &guarded("eq %m, 2"))),
        Err(Rule::Result)
    );
    assert_eq!(
        straight(
            "ret %x",
            "br undef, a, b; a:; br undef, c, d; b:; ret %x; c:; ret %x; d:; ret %y"
        ),
        Err(Rule::Result)
    );
}

#[test]
fn follows() {
    let before = "%t = ult %x, 5; br %t, low, high; low:; ret %x; high:; ret %y";
    assert_eq!(straight(before, &before.replace("ult %x, 5", "ule %x, 4")), Ok(()));
    assert_eq!(straight(before, &before.replace("ult %x, 5", "ule %x, 5")), Err(Rule::Progress));
    assert_eq!(straight(before, "ret %x"), Err(Rule::Progress));
    let switch = "switch %x [1: one, 2: two, 3: one] else other; one:; ret i32 1; two:; ret i32 2; other:; ret i32 0";
    assert_eq!(
        straight(switch, &switch.replace("1: one, 2: two", "2: two, 1: one, 4: other")),
        Ok(())
    );
    assert!(straight(switch, &switch.replace(", 3: one", "")).is_err());
    assert!(straight(switch, &switch.replace("3: one", "3: two")).is_err());
}

#[test]
fn access() {
    assert_eq!(edited(PIPELINED, &[("[%source + 4]", "[%source + 8]")]), Err(Rule::Access));
    for (before, after) in [
        ("ret", "%v = load i32 [%p]; ret"),
        ("%v = load i16 [%p]; ret", "%v = load i32 [%p]; ret"),
        ("%v = load i32 [%p]; ret", "store [%p], %x; ret"),
        ("%v = load i32 [%p]; ret", "%v = load i32 [%q]; ret"),
        ("%v = load i32 [%p]; ret", "%v = load i32 [%p] volatile; ret"),
        ("store [%p], %x; ret", "store [%p], %x; store [%p], %x; ret"),
        ("%v = load i16 [%p]; %w = load i16 [%p + 4]; ret", "%v = load i32 [%p]; ret"),
        ("%v = load i16 [%p]; %w = load i16 [%p + 2]; ret", "%v = load i32 [%p] volatile; ret"),
        ("%v = load i16 [%p]; %w = load i16 [%p + 2]; ret", "%v = load i24 [%p + 2]; ret"),
    ] {
        assert_eq!(straight(before, after), Err(Rule::Access), "{after}");
    }
}

#[test]
fn operand() {
    assert_eq!(
        edited(PIPELINED, &[("store [%target], %held", "store [%target], %y")]),
        Err(Rule::Operand)
    );
    assert_eq!(edited(PIPELINED, &[("@finish(%result)", "@finish(%last)")]), Err(Rule::Operand));
    for (before, after) in [
        ("store [%p], %x if %c; ret", "store [%p], %x; ret"),
        ("%v = load i32 [%p] if %c; ret", "%v = load i32 [%p]; ret"),
        ("call @f(%x); ret", "call @f(%x, %y); ret"),
        ("call @f(i32 0); ret", "call @f(i64 0); ret"),
        ("store i32 [%p], 0; ret", "store i32 [%p], undef; ret"),
    ] {
        assert_eq!(straight(before, after), Err(Rule::Operand), "{after}");
    }
}

#[test]
fn apart() {
    assert_eq!(edited(PIPELINED, &[(" noalias", "")]), Err(Rule::Apart));
    let swapped = |first: &str, second: &str| {
        straight(&format!("{first};{second};ret"), &format!("{second};{first};ret"))
    };
    for (offset, expected) in
        [("- 4", Ok(())), ("- 3", Err(Rule::Apart)), ("+ 1", Err(Rule::Apart)), ("+ 2", Ok(()))]
    {
        let (narrow, store, load) = (
            "store i16 [%p], 1",
            format!("store [%p {offset}], %x"),
            format!("%v = load i32 [%p {offset}]"),
        );
        assert_eq!(
            [swapped(narrow, &store), swapped(narrow, &load), swapped(&load, narrow)],
            [expected; 3]
        );
    }
    assert_eq!(swapped("%v = load i32 [%p]", "%w = load i32 [%q]"), Ok(()));
    assert_eq!(swapped("%v = load i32 [%p] volatile", "store [%q], %x"), Err(Rule::Apart));
}

#[test]
fn a_fact_that_holds_within_an_iteration_does_not_cross_one() {
    let tagged = PIPELINED
        .replace(" noalias", "")
        .replace("[%from]", "[%from] tags(in)")
        .replace("[%to], %x", "[%to], %x tags(out)");
    let tagged = tagged.replacen("  call @start", "  apart in, out within entry\n  call @start", 1);
    assert_eq!(edited(&tagged, &[]), Ok(()));
    assert_eq!(edited(&tagged, &[("within entry", "within body")]), Err(Rule::Apart));
    let spanning = |order: [&str; 2]| {
        format!(
            "apart s, t within middle; {}; jump middle; middle:; jump end; end:; {}; ret",
            order[0], order[1]
        )
    };
    let (first, second) = ("store [%p], %x tags(s)", "store [%q], %y tags(t)");
    assert_eq!(straight(&spanning([first, second]), &spanning([second, first])), Err(Rule::Apart));
}

#[test]
fn order() {
    assert_eq!(edited(PIPELINED, &[("@start(i32 1) ; after", "@other(i32 1)")]), Err(Rule::Order));
    for (first, second) in [
        ("call @f()", "call @g()"),
        ("call @f()", "%v = load i32 [%p]"),
        ("%v = load i32 [%p]", "call @f()"),
        ("call @f()", "store [%p], %x"),
        ("store [%p], %x", "effect @f()"),
        ("%v = load i32 [%p] volatile", "%w = load i32 [%p + 8] volatile"),
        ("store [%p], %x volatile", "store [%p + 8], %x volatile"),
    ] {
        assert_eq!(
            straight(&format!("{first};{second};ret"), &format!("{second};{first};ret")),
            Err(Rule::Order),
            "{first}"
        );
    }
    assert_eq!(straight("%r = call i32 @f(); ret", "%r = call i64 @f(); ret"), Err(Rule::Order));
}

#[test]
fn finished() {
    assert_eq!(edited(PIPELINED, &[("store [%target], %held", "")]), Err(Rule::Finished));
    assert_eq!(with_first_cut(PIPELINED, |cut| cut.done.push(1)), Err(Rule::Finished));
    for before in
        ["store [%p], %x; ret", "%v = load i32 [%p] volatile; ret", "call @f(); unreachable"]
    {
        assert_eq!(straight(before, "ret"), Err(Rule::Finished), "{before}");
    }
}

#[test]
fn known() {
    assert_eq!(with_first_cut(PIPELINED, |cut| cut.known += 1), Err(Rule::Known));
    assert_eq!(edited(PIPELINED, &[("%again = ne %ahead", "%again = ne %l")]), Err(Rule::Known));
}

#[test]
fn binding() {
    assert_eq!(
        edited(PIPELINED, &[("%first, kernel: %y]\n  %acc", "%first, kernel: %held]\n  %acc")]),
        Err(Rule::Binding)
    );
    let later = |cut: &mut Invariant| match &mut cut.bindings[0].1 {
        Meaning::Before { visit, .. } => *visit += 1,
        other => panic!("{other:?}"),
    };
    assert_eq!(with_first_cut(PIPELINED, later), Err(Rule::Binding));
    let at_the_start =
        |cut: &mut Invariant| cut.pins.push((Part::Count(cut.anchor), Pin::Constant(0)));
    assert_eq!(with_first_cut(PIPELINED, at_the_start), Err(Rule::Binding));
}

#[test]
fn progress() {
    // AFTER spins where BEFORE returns, and the invariant that nothing has changed is inductive.
    let text =
        "func @before() {\njump spin\nspin:\nret\n}\nfunc @after() {\njump spin\nspin:\nret\n}";
    let spin = [(
        "func @after() {\njump spin\nspin:\nret",
        "func @after() {\njump spin\nspin:\njump spin",
    )];
    let block = text::parse(text).unwrap()[0].blocks.last().unwrap().0;
    assert_eq!(
        outcome(text, &spin, |cuts| drop(cuts.insert(block, Invariant::at(block)))),
        Err(Rule::Progress)
    );
    assert_eq!(straight("jump spin; spin:; jump spin", "ret"), Err(Rule::Progress));
}

#[test]
fn result() {
    assert_eq!(edited(PIPELINED, &[("ret %result", "ret %partial")]), Err(Rule::Result));
    assert_eq!(straight("ret %x", "ret %x, %x"), Err(Rule::Result));
    assert!(straight("ret", "unreachable").is_err());
    assert_eq!(straight("unreachable", "ret"), Ok(()));
}

#[test]
fn finite() {
    assert_eq!(straight("ret", "jump spin; spin:; jump spin"), Err(Rule::Finite));
}

#[test]
fn a_load_repeats_a_value_only_when_it_must() {
    for (between, reload, expected) in [
        ("", "load i32 [%p]", Ok(())),
        ("store [%p + 4], %x", "load i32 [%p]", Ok(())),
        ("store [%q], %x", "load i32 [%p]", Err(Rule::Result)),
        ("store i8 [%p], 0", "load i32 [%p]", Err(Rule::Result)),
        ("store [%p], %x", "load i32 [%p]", Err(Rule::Result)),
        ("store [%p], %x if %c", "load i32 [%p]", Err(Rule::Result)),
        ("call @f()", "load i32 [%p]", Err(Rule::Result)),
        ("", "load i32 [%p] volatile", Err(Rule::Result)),
        ("", "load i32 [%p] if %c", Err(Rule::Result)),
    ] {
        let body = |result| format!("%v = load i32 [%p]; {between}; %w = {reload}; ret {result}");
        assert_eq!(straight(&body("%w"), &body("%v")), expected, "{between}; {reload}");
    }
    for (first, other) in [
        ("%v = load i32 [%p] if %c", "%v"),
        ("%v = load i32 [%p] volatile", "%v"),
        ("store [%p], %x if %c", "%x"),
        ("store i32 [%p], undef", "%x"),
    ] {
        let body = |result| format!("{first}; %w = load i32 [%p]; ret {result}");
        assert_eq!(straight(&body("%w"), &body(other)), Err(Rule::Result), "{first}");
    }
    let masked = |result| format!("store [%p], %x if %c; %w = load i32 [%p] if %c; ret {result}");
    assert_eq!(straight(&masked("%w"), &masked("%x")), Err(Rule::Result));
}

#[test]
fn a_wide_access_is_its_pieces_in_order() {
    let loads =
        "%low = load i16 [%p]; %high = load i16 [%p + 2]; %v = concat i32 %high, %low; ret %v";
    assert_eq!(straight(loads, "%v = load i32 [%p]; ret %v"), Ok(()));
    assert_eq!(
        straight(&loads.replace("%high, %low", "%low, %high"), "%v = load i32 [%p]; ret %v"),
        Err(Rule::Result)
    );
    assert!(
        straight(
            &loads.replace("; %high", "; store [%q], %x; %high"),
            "%v = load i32 [%p]; store [%q], %x; ret %v"
        )
        .is_err()
    );
    let stores = "store i16 [%p], 1; store i16 [%p + 2], 2; ret";
    assert_eq!(straight(stores, "store i32 [%p], 0x00020001; ret"), Ok(()));
    assert!(straight(stores, "store i32 [%p], 0x00010002; ret").is_err());
}

#[test]
fn only_an_array_that_nothing_can_observe_may_be_dropped() {
    assert_eq!(
        straight(
            "store [@a], %x; store [@a + 4], %y; call @f(); %v = load i32 [@a]; ret %v",
            "call @f(); ret %x"
        ),
        Ok(())
    );
    let guarded =
        "store [@a], %x; store [@a], %y if %c; store i32 [@a], 7 if %c; %v = load i32 [@a]; ret %v";
    assert_eq!(straight(guarded, "%v = select %c, 7, %x; ret %v"), Ok(()));
    for (before, after) in [
        (guarded, "%v = select %c, %y, %x; ret %v"),
        ("store [@g], %x; ret", "ret"),
        ("store [@a], %x volatile; ret", "ret"),
        ("store [@a], %x; call @f(@a); ret", "call @f(@a); ret"),
        ("store [@a], %x; %v = load i32 [@a]; ret %v", "%v = load i32 [@a]; ret %v"),
        (
            "store [@a], %x; %v = load i32 [%p] based anywhere; ret %v",
            "%v = load i32 [%p] based anywhere; ret %v",
        ),
        (
            "store [@a], %x; %r = select %c, @a, %p; store [%r], %y; %v = load i32 [@a]; ret %v",
            "ret %x",
        ),
        ("store [@a], %x; store i8 [@a + 3], 0; %v = load i32 [@a]; ret %v", "ret %x"),
        ("store [@a], %x; store i8 [@a], 0; %v = load i32 [@a]; ret %v", "ret %x"),
        (
            "store [@a], %x; %k = zext i64 %y; %r = add @a, %k; store i8 [%r], 0; %v = load i32 [@a]; ret %v",
            "ret %x",
        ),
        ("store [@a], %x; %v = load i32 [@a + 4]; ret %v", "ret %x"),
        ("store i32 [@a], undef; %v = load i32 [@a]; ret %v, %v", "ret %x, %y"),
    ] {
        assert!(straight(before, after).is_err(), "{before}");
    }
}

/// Sums for ever, and reports every second total. AFTER sums in the two lanes of one vector.
const VECTORISED: &str = "
func @before(%a: ptr) {
  jump body
body:
  %p = phi ptr [entry: %a, body: %next]
  %sum = phi i32 [entry: 0, body: %total]
  %x = load i32 [%p]
  %y = load i32 [%p + 4]
  %half = add %sum, %x
  %total = add %half, %y
  call @report(%total)
  %next = add %p, 8
  jump body
}
func @after(%a: ptr) {
  jump body
body:
  %count = phi i64 [entry: 5, body: %recount]
  %sums = phi i64 [entry: 0, body: %totals]
  %trips = sub %count, 5
  %offset = shl %trips, 3
  %q = add %a, %offset
  %pair = load i64 [%q]
  %x0 = trunc i32 %pair
  %x1 = extract i32 %pair at 32
  %s0 = trunc i32 %sums
  %s1 = extract i32 %sums at 32
  %t0 = add %s0, %x0
  %t1 = add %s1, %x1
  %totals = concat i64 %t1, %t0
  %all = add %t0, %t1
  call @report(%all)
  %recount = add %count, 1
  jump body
}";

#[test]
fn the_lanes_of_a_sum_are_free_apart_from_their_total() {
    assert_eq!(edited(VECTORISED, &[]), Ok(()));
    assert_eq!(
        edited(VECTORISED, &[("%all = add %t0, %t1", "%all = add %t0, %x1")]),
        Err(Rule::Operand)
    );
    assert_eq!(
        edited(VECTORISED, &[("concat i64 %t1, %t0", "concat i64 %s1, %t0")]),
        Err(Rule::Binding)
    );
}

#[test]
fn a_counter_of_afters_own_keeps_its_step() {
    assert_eq!(
        edited(VECTORISED, &[("%recount = add %count, 1", "%recount = add %count, 5")]),
        Err(Rule::Binding)
    );
}

#[test]
fn a_phi_is_an_induction_variable_only_if_its_step_and_its_start_are_fixed() {
    // Each loop reports a phi, which AFTER computes as if it went up by 1 from 0.
    let reporting = |start: &str, step: &str, reported: &str| {
        format!(
            "br %c, other, body\nother:\njump body\nbody:\n%i = phi i32 [entry: 0, other: 0, body: %j]\n\
             %v = phi i32 [entry: 0, other: {start}, body: %w]\n%j = add %i, 1\n%z = add %i, 1\n%w = {step}\n\
             call @report({reported})\njump body\n"
        )
    };
    for (start, step, holds) in [
        ("0", "add 1, %v", true),
        ("0", "sub %v, -1", true),
        ("1", "add %v, 1", false),
        ("0", "sub %v, 1", false),
        ("0", "sub 1, %v", false),
        ("0", "add %v, %z", false),
        ("0", "add %z, %v", false),
        ("0", "xor %v, 1", false),
    ] {
        let function = |name, reported| {
            format!("func @{name}(%c: i1) {{\n{}}}\n", reporting(start, step, reported))
        };
        let text = function("before", "%v") + &function("after", "%v").replace("(%v)", "( %v)");
        let unpinned = |cuts: &mut Cuts| cuts.values_mut().for_each(|cut| cut.pins.clear());
        assert_eq!(
            outcome(&text, &[("( %v)", "(%i)")], |cuts| {
                unpinned(cuts);
                bind_phis(&text, cuts)
            })
            .is_ok(),
            holds,
            "{start}, {step}"
        );
    }
}

/// Binds each phi of each cut to BEFORE's in the same place, whether or not it is live.
fn bind_phis(text: &str, cuts: &mut Cuts) {
    let functions = text::parse(text).unwrap();
    for (&block, cut) in cuts {
        let phis =
            functions[1].blocks[block].phis.iter().zip(&functions[0].blocks[cut.anchor].phis);
        cut.bindings = phis
            .map(|(ours, theirs)| (ours.result, Meaning::Before { value: theirs.result, visit: 0 }))
            .collect();
    }
}

#[test]
fn only_a_branch_that_every_path_takes_is_known_at_a_cut() {
    let function = |name, result| {
        format!(
            "func @{name}(%x: i32) {{\n%zero = eq %x, 0\nbr %zero, body, other\nother:\nbr false, body, out\n\
             body:\n%more = call i1 @f()\nbr %more, body, exit\nexit:\nret {result}\nout:\nret\n}}\n"
        )
    };
    let both_ways = function("before", "%x") + &function("after", " %x");
    let one_way = both_ways.replace("br false, body, out", "br false, out, out");
    assert_eq!(edited(&one_way, &[("ret  %x", "ret i32 0")]), Ok(()));
    assert_eq!(
        edited(&both_ways, &[("ret  %x", "ret i32 0"), ("br false", "br true")]),
        Err(Rule::Result)
    );
}

#[test]
fn bits_that_may_be_undefined_stay_so_past_a_cut() {
    let function = |name, source: &str, result| {
        format!(
            "func @{name}(%x: i32, %h: i16, %c: i1) {{\n%u = concat i32 i16 undef, %h\n%start = {source}\njump body\nbody:\n\
             %v = phi i32 [entry: %start, body: %v]\n%more = call i1 @f(%v)\nbr %more, body, exit\n\
             exit:\n%d = sub %v, %v\nret {result}\n}}\n"
        )
    };
    for (source, is_defined) in [
        ("and %u, 255", true),
        ("shl %u, 16", true),
        ("copy %u", false),
        ("lshr %u, 16", false),
        ("and %u, %x", false),
        ("add %u, %x", false),
        ("select %c, %x, %u", false),
        ("select undef, %x, 0", false),
        ("udiv %x, %u", false),
        ("opaque i32 @g(%u)", false),
    ] {
        let text = function("before", source, "i32 0") + &function("after", source, " i32 0");
        assert_eq!(edited(&text, &[("ret  i32 0", "ret %d")]).is_ok(), is_defined, "{source}");
    }
}
