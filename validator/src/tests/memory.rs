//! What the checker takes to be true of accesses.

use pipeproof_checker::Rule;

use super::{PIPELINED, edited, straight, swapped};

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
    let from_inside = |[a, b]: [&str; 2]| {
        format!("apart s, t within middle; jump middle; middle:; {a}; jump end; end:; {b}; ret")
    };
    assert_eq!(straight(&from_inside([first, second]), &from_inside([second, first])), Ok(()));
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
    for first in ["%v = load i32 [%p]", "%v = load i32 [%p] if %c", "%v = copy %x; store [%p], %v"]
    {
        let body = |last| format!("{first}; %w = {last}; ret %w");
        let reloaded = body("load i32 [%p] if %c");
        let kept = if first.ends_with("%c") { "copy %v" } else { "select %c, %v, 0" };
        assert_eq!(straight(&reloaded, &body(kept)), Ok(()), "{first}");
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
    let bytes = "%a = load i8 [%p]; %b = load i8 [%p + 1]; %d = load i8 [%p + 2];
        %low = concat i16 %b, %a; %v = concat i24 %d, %low; %w = zext i32 %v; ret %w, %d";
    let whole = "%v = load i24 [%p]; %w = zext i32 %v; %d = extract i8 %v at 16; ret %w, %d";
    assert_eq!(straight(bytes, whole), Ok(()));
    assert_eq!(straight(bytes, &whole.replace("at 16", "at 8")), Err(Rule::Result));
    assert_eq!(
        straight(&loads.replace("ret %v", "ret"), "%v = load i24 [%p]; ret"),
        Err(Rule::Access)
    );
    let stores = "store i16 [%p], 1; store i16 [%p + 2], 2; ret";
    assert_eq!(straight(stores, "store i32 [%p], 0x00020001; ret"), Ok(()));
    assert!(straight(stores, "store i32 [%p], 0x00010002; ret").is_err());
    assert!(straight(stores, "store i24 [%p], 0x020001; ret").is_err());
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
    // A cell that was never written is undefined, so BEFORE may choose it.
    assert_eq!(straight("%v = load i32 [@a]; ret %v", "ret i32 0"), Ok(()));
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
        (
            "store [@a], %x; store [%p], %y based(@a, %p); %v = load i32 [@a]; ret %v",
            "store [%p], %y; ret %x",
        ),
        (
            "store [@a], %x; %v = load i32 [@a]; %w = load i32 [@a + 4]; %d = sub %v, %w; ret %d",
            "ret i32 0",
        ),
        ("store i32 [@a], undef; %v = load i32 [@a]; ret %v, %v", "ret %x, %y"),
    ] {
        assert!(straight(before, after).is_err(), "{before}");
    }
}

#[test]
fn an_unknown_distance_parts_two_accesses_only_if_it_always_does() {
    let far = |offset| format!("%k = zext i64 %y; %r = add %p, %k; store [%r + {offset}], %x");
    assert_eq!(swapped("store [%p], %x", &far(4)), Ok(()));
    assert_eq!(swapped("store [%p], %x", &far(3)), Err(Rule::Apart));
}

#[test]
fn an_opaque_address_is_known_only_by_its_bounds() {
    let vector = |name: &str, operands: &str, marker: &str| {
        format!(
            "%{name}.p = add %p, 64; %{name} = opaque ptr @lanes({operands}); store [%{name}], %x {marker}"
        )
    };
    for (first, second, marker, expected) in [
        ("%p, i64 64", "%b.p, i64 64", "bounded", Ok(())),
        ("%p, i64 64", "%b.p, i64 64", "", Err(Rule::Apart)),
        ("%p, i64 65", "%b.p, i64 64", "bounded", Err(Rule::Apart)),
        ("%p, i8 64", "%b.p, i8 64", "bounded", Err(Rule::Apart)),
        ("i8 0, i8 64", "i8 64, i8 64", "bounded", Err(Rule::Apart)),
    ] {
        let outcome = swapped(&vector("a", first, marker), &vector("b", second, marker));
        assert_eq!(outcome, expected, "{first} {marker}");
    }
}

#[test]
fn an_access_with_a_false_guard_does_nothing_and_gives_zero() {
    let never = |rest| format!("%m = and %y, 6; %off = eq %m, 3; {rest}");
    let load = never("%v = load i32 [%p] if %off; ret %v");
    assert_eq!(straight("ret i32 0", &load), Ok(()));
    assert_eq!(straight("ret i32 1", &load), Err(Rule::Result));
    assert_eq!(straight("ret", &never("store [%p], %x if %off; ret")), Ok(()));
    assert_eq!(straight("ret", "store [%p], %x if %c; ret"), Err(Rule::Access));
    assert_eq!(straight("ret", "store [%p], %x if undef; ret"), Err(Rule::Access));
}

#[test]
fn a_guard_may_stand_for_a_branch_in_both_its_cases() {
    let branch = "br %c, then, join; then:; store [%p], %x; jump join; join:; ret";
    assert_eq!(straight(branch, "store [%p], %x if %c; ret"), Ok(()));
    assert!(straight(branch, "%not = xor %c, true; store [%p], %x if %not; ret").is_err());
    assert!(straight(branch, "store [%p], %y if %c; ret").is_err());
    let both_ways =
        branch.replace("then, join;", "then, other; other:; store [%q], %x; jump join;");
    assert!(straight(&both_ways, "store [%p], %x if %c; ret").is_err());
}

#[test]
fn a_load_that_has_passed_a_store_clears_the_way_only_for_its_own_base() {
    // The checker remembers what a load has passed only in a long run of events.
    let padding = String::from_iter((0..64).map(|at| format!("store i8 [@g], {at};")));
    let start = format!("apart s, t; {padding} %k = zext i64 %y; %r = add %p, %k");
    let store = "store [%p], %x tags(s) based(%p)";
    let load = |name, address| format!("%{name} = load i32 [{address}] tags(t) based(%p)");
    for (address, expected) in [("%p + 4", Ok(())), ("%p", Err(Rule::Apart))] {
        let loads = format!("{}; {}", load("v", "%r"), load("w", address));
        let body = |a, b| format!("{start}; {a}; {b}; %sum = add %v, %w; ret %sum");
        assert_eq!(straight(&body(store, &*loads), &body(&*loads, store)), expected, "{address}");
    }
}
