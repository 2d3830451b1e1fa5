//! For each kind of step, the lies that it could tell. No search would write these.

use cranelift_entity::EntityRef;
use pipeproof_checker::{
    Certificate, Formula, Paths, Position, Rejection, Rule, Step, VERSION, check,
};
use pipeproof_ir::{Block, Value, text};

/// The rule that fails, or `None` for a certificate that does not fit.
type Outcome = Result<(), Option<Rule>>;

const MALFORMED: Outcome = Err(None);

fn fails(rule: Rule) -> Outcome {
    Err(Some(rule))
}

/// Checks two bodies with no cut. `steps` is as in `match 0; branch 1 2`, and may have
/// `reload LOAD SOURCE` for the first visit.
fn outcome(before: &str, after: &str, steps: &str) -> Outcome {
    let function = |body: &str| {
        let header = "func @f(%p: ptr, %q: ptr, %x: i32, %y: i32, %c: i1) {\nprivate @a size 8";
        text::parse(&format!("{header}\n{}\n}}", body.replace(';', "\n"))).unwrap().remove(0)
    };
    let mut entry = Paths::default();
    for step in steps.split(';').filter(|step| !step.is_empty()) {
        let mut words = step.split_whitespace();
        let name = words.next().unwrap();
        let numbers: Vec<usize> = words.map(|word| word.parse().unwrap()).collect();
        entry.steps.push(match (name, &numbers[..]) {
            ("extend", &[block]) => Step::Extend(Block::new(block), <_>::default()),
            ("match", &[position]) => Step::Match(Position(position)),
            ("pieces", all) => Step::Pieces(all.iter().copied().map(Position).collect()),
            ("branch", all) => Step::Branch(all.iter().copied().map(Block::new).collect()),
            ("disabled", []) => Step::Disabled,
            ("split", []) => Step::Split,
            ("cases", &[value]) => Step::Cases(Value::new(value)),
            ("rewrite", &[value, to]) => {
                Step::Rewrite(Value::new(value), Formula::After(Value::new(to)))
            }
            ("constant", &[value, bits, to]) => {
                Step::Rewrite(Value::new(value), Formula::Constant(bits as u32, to as u128))
            }
            ("recompute", &[value]) => Step::Recompute(Value::new(value)),
            ("divide", &[value, guess]) => {
                Step::Divide(Value::new(value), Formula::Constant(32, guess as u128))
            }
            ("pass", []) => Step::Pass,
            ("exit", []) => Step::Exit,
            ("infeasible", []) => Step::Infeasible,
            ("reload", &[load, source]) => {
                entry.reloads.insert(Position(load), Position(source));
                continue;
            }
            _ => panic!("{step}"),
        });
    }
    let certificate = Certificate {
        version: VERSION,
        background: true,
        straightened: false,
        entry,
        cuts: <_>::default(),
    };
    match check(&function(before), &function(after), &certificate) {
        Ok(_) => Ok(()),
        Err(Rejection::Unproved(rule, _)) => fails(rule),
        Err(Rejection::Malformed) => MALFORMED,
        Err(other) => panic!("{other}"),
    }
}

const DIAMOND: &str = "br %c, a, b; a:; ret %x; b:; ret %y";

#[test]
fn each_path_is_followed_to_a_leaf_or_shown_infeasible() {
    assert_eq!(outcome(DIAMOND, DIAMOND, "branch 1 2; extend 1; exit; extend 2; exit"), Ok(()));
    for (steps, expected) in [
        ("", MALFORMED),
        ("exit", MALFORMED),
        ("infeasible", fails(Rule::Infeasible)),
        ("branch", fails(Rule::Infeasible)),
        ("branch 1; exit", fails(Rule::Infeasible)),
        ("branch 1 2; exit", MALFORMED),
        ("branch 1 1 2; exit; exit", MALFORMED),
        ("branch 1 2; exit; infeasible", fails(Rule::Infeasible)),
        ("branch 1 2; exit; branch", MALFORMED),
        ("branch 1 2; exit; exit", fails(Rule::Result)),
    ] {
        assert_eq!(outcome("ret %x", DIAMOND, steps), expected, "{steps}");
    }
    assert_eq!(outcome("ret", "ret", "exit; exit"), MALFORMED);
}

#[test]
fn before_goes_only_where_it_must() {
    assert_eq!(outcome(DIAMOND, "ret %x", "extend 1; exit"), fails(Rule::Follows));
    assert_eq!(outcome(DIAMOND, "ret %x", "exit"), fails(Rule::Progress));
    assert_eq!(outcome("jump a; a:; ret %y; b:; ret %x", "ret %x", "extend 2; exit"), MALFORMED);
    assert_eq!(outcome("ret", "ret", "extend 99; exit"), MALFORMED);
}

#[test]
fn no_access_or_call_is_passed_over() {
    let store = "store [%p], %x; ret";
    assert_eq!(outcome("ret", store, "exit"), MALFORMED);
    assert_eq!(outcome("ret", "store [%p], %x; jump a; a:; ret", "branch 1; exit"), MALFORMED);
    assert_eq!(outcome("ret", store, "disabled; exit"), fails(Rule::Operand));
    assert_eq!(outcome("ret", "call @f(i1 0); ret", "disabled; exit"), fails(Rule::Operand));
    assert_eq!(outcome("ret", "store [%p], %x if false; ret", "disabled; exit"), Ok(()));
    assert_eq!(outcome(store, "ret", "match 0; exit"), MALFORMED);
}

#[test]
fn a_match_is_with_an_event_of_its_own_sort_that_is_still_to_do() {
    let (store, call) = ("store [%p], %x; ret", "call @f(%x, i1 1); ret");
    assert_eq!(outcome(store, store, "match 0; exit"), Ok(()));
    for (before, after, steps, rule) in [
        (store, store, "match 1; exit", Rule::Access),
        (call, call, "match 1; exit", Rule::Order),
        (call, store, "match 0; exit", Rule::Access),
        (store, call, "match 0; exit", Rule::Order),
        (store, "store [%q], %x; ret", "match 0; exit", Rule::Access),
        (store, "store [%p], %x align 4; ret", "match 0; exit", Rule::Access),
        (store, &format!("store [%p], %x; {store}"), "match 0; match 0; exit", Rule::Access),
        (call, &format!("call @f(%x, i1 1); {call}"), "match 0; match 0; exit", Rule::Order),
        (
            "call @g(); call @f(); ret",
            "call @f(); call @g(); ret",
            "match 1; match 0; exit",
            Rule::Order,
        ),
    ] {
        assert_eq!(outcome(before, after, steps), fails(rule), "{after}: {steps}");
    }
}

#[test]
fn pieces_are_plain_and_tile_the_whole_access() {
    let (halves, whole) =
        ("store i16 [%p], 1; store i16 [%p + 2], 1; ret", "store i32 [%p], 0x10001; ret");
    assert_eq!(outcome(halves, whole, "pieces 0 1; exit"), Ok(()));
    for steps in ["pieces", "pieces 0", "pieces 1 0", "pieces 0 0", "pieces 0 1 1", "pieces 0 7"] {
        assert_eq!(
            outcome(halves, whole, &format!("{steps}; exit")),
            fails(Rule::Access),
            "{steps}"
        );
    }
    assert_eq!(outcome("ret", whole, "pieces; exit"), fails(Rule::Access));
    let volatile = |body: &str| body.replace(';', " volatile;");
    assert_eq!(
        outcome(&volatile(halves), &volatile(whole), "pieces 0 1; exit"),
        fails(Rule::Access)
    );
}

#[test]
fn a_split_has_two_cases_of_a_definite_guard() {
    let (branch, guarded) =
        ("br %c, a, b; a:; store [%p], %x; ret; b:; ret", "store [%p], %x if %c; ret");
    let first = "split; extend 1; match 0; exit";
    assert_eq!(outcome(branch, guarded, &format!("{first}; disabled; extend 2; exit")), Ok(()));
    assert_eq!(outcome(branch, guarded, first), MALFORMED);
    assert_eq!(outcome(branch, guarded, &format!("{first}; infeasible")), fails(Rule::Infeasible));
    assert_eq!(outcome("ret", "store [%p], %x if undef; ret", "split; exit; exit"), MALFORMED);
    assert_eq!(outcome("ret", "call @f(%c); ret", "split; exit; exit"), MALFORMED);
}

#[test]
fn a_repeated_load_has_the_source_that_it_is_said_to() {
    for (first, holds) in [
        ("store [%p], %x", true),
        ("store [%q], %x", false),
        ("store [%p], %x if %c", false),
        ("store [%p], %x volatile", false),
        ("store i8 [%p], 0", false),
        ("store i32 [%p], undef", false),
        ("call @f(%x, i1 1)", false),
    ] {
        let (before, after) =
            (format!("{first}; %v = load i32 [%p]; ret %v"), format!("{first}; ret %x"));
        let expected = if holds { Ok(()) } else { fails(Rule::Access) };
        assert_eq!(outcome(&before, &after, "reload 1 0; match 0; exit"), expected, "{first}");
    }
    let stores = "store [%p], %x; store [%p], %y";
    let (before, after) =
        (format!("{stores}; %v = load i32 [%p]; ret %v"), format!("{stores}; ret %x"));
    for reload in ["2 0", "2 2", "2 9", "1 0", "9 0"] {
        let steps = format!("reload {reload}; match 0; match 1; exit");
        assert_eq!(outcome(&before, &after, &steps), fails(Rule::Access), "{reload}");
    }
}

/// The parameters `%x`, `%y` and `%c` are the values 2, 3 and 4, and the first result is 5.
#[test]
fn a_value_is_rewritten_only_to_what_it_is() {
    let select = "%z = select %c, %x, %y; ret %z";
    let both = "cases 4; constant 4 1 1; recompute 5; extend 1; exit; rewrite 5 3; extend 2; exit";
    assert_eq!(outcome(DIAMOND, select, both), Ok(()));
    for (steps, expected) in [
        ("rewrite 5 2; exit", fails(Rule::Binding)),
        ("constant 4 1 1; recompute 5; exit", fails(Rule::Binding)),
        ("cases 4; rewrite 5 2; exit; rewrite 5 2; exit", fails(Rule::Binding)),
        ("cases 4; rewrite 5 2; exit", MALFORMED),
        ("cases 2; exit; exit", MALFORMED),
        ("cases 99; exit; exit", MALFORMED),
        ("rewrite 99 2; exit", fails(Rule::Binding)),
        ("rewrite 5 4; exit", fails(Rule::Binding)),
        ("constant 5 0 0; exit", MALFORMED),
        ("recompute 2; exit", MALFORMED),
        ("divide 5 0; exit", MALFORMED),
        ("pass; exit", MALFORMED),
    ] {
        assert_eq!(outcome("ret %x", select, steps), expected, "{steps}");
    }
}

#[test]
fn undefined_bits_are_never_taken_case_by_case() {
    let after = "%u = copy i1 undef; %z = select %u, %x, %y; ret %z";
    assert_eq!(outcome("ret %x", after, "cases 5; exit; exit"), MALFORMED);
    assert_eq!(outcome("ret %x", after, "constant 5 1 1; exit"), fails(Rule::Binding));
}

#[test]
fn a_wrong_guess_at_a_quotient_assumes_nothing_false() {
    for guess in 0..3 {
        let steps = format!("divide 5 {guess}; infeasible");
        assert_eq!(outcome("ret %x", "%z = udiv %x, %y; ret %z", &steps), fails(Rule::Infeasible));
    }
}
