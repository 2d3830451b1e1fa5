//! A hot loop of one block is run a faster way. Each test also runs it as two blocks, which are run
//! step by step, and the two must agree.

use std::sync::Arc;

use pipeproof_interp::{Cell, Comparison, Inputs, Limits, Outcome, Pair, Program};
use pipeproof_ir::{Bound, Claim, Function, Interval, Location, Op, Pointer, Rules, Value, text};

const TRIPS: u128 = 3000;
const X: u128 = 0x10_0000;
const Y: u128 = 0x20_0000;

/// A loop around `body`, which makes `%new` from the previous one, `%old`. `%px` and `%py` step by
/// `stride`. It comes as one block and as two, with the same lines.
fn both_ways(attribute: &str, ty: &str, stride: u32, body: &str) -> [Function; 2] {
    [("body", "\n\n"), ("latch", "jump latch\nlatch:\n")].map(|(latch, split)| {
        let source = format!(
            "func @f(%x: ptr {attribute}, %y: ptr, %n: i64, %first: {ty}) {{\njump body\nbody:
            %i = phi i64 [entry: 0, {latch}: %next]\n%old = phi {ty} [entry: %first, {latch}: %new]
            %offset = mul %i, {stride}\n%px = add %x, %offset\n%py = add %y, %offset\n{body}
            {split}%next = add %i, 1\n%more = ne %next, %n\nbr %more, body, exit\nexit:\nret %old\n}}"
        );
        text::parse(&source).unwrap_or_else(|error| panic!("{error}\n{source}")).remove(0)
    })
}

fn inputs(x: u128, y: u128, seed: u64) -> Inputs {
    Inputs { params: vec![x, y, TRIPS, 1], seed, ..Inputs::default() }
}

fn same_outcome(functions: &[Function; 2], inputs: &Inputs) -> Outcome {
    let [fast, slow] = functions.each_ref().map(|function| {
        let run = Program::new(function).record(inputs, &Limits::steps(1 << 22), 1);
        // When an endless loop is noticed depends on the steps that it takes.
        let end = (run.outcome != Outcome::Endless).then(|| (run.trips.longest(), run.memory));
        (run.outcome, end)
    });
    assert!(fast == slow, "{:?} in\n{}", fast.0, functions[0]);
    fast.0
}

#[test]
fn each_operation_gives_the_same() {
    let integer = "add|sub|mul|and|or|xor|shl|lshr|ashr|udiv|smin".split('|');
    let integer = integer.map(|op| format!("%r = {op} %a, %b"));
    let relations = "eq|ne|ult|slt".split('|');
    let chosen = relations.map(|op| format!("%c = {op} %a, %b\n%r = select %c, %old, %b"));
    let resized = ["zext", "sext"].map(|op| format!("%t = trunc i5 %a\n%r = {op} TYPE %t"));
    let integer: Vec<String> = integer.chain(chosen).chain(resized).collect();
    let float = ["fadd %a, %b", "fmul %a, %b", "fdiv %a, %b", "fma %a, %b, %a"];
    let float = float.map(|op| format!("%r = {op}"));
    let types = [("i8", &integer[..]), ("i32", &integer), ("i64", &integer)];
    for (ty, operations) in types.into_iter().chain([("f32", &float[..]), ("f64", &float)]) {
        for operation in operations {
            let body = format!(
                "%a = load {ty} [%px]\n%b = load {ty} [%px + 8]\n{}\nstore [%py], %r\n%new = copy %r",
                operation.replace("TYPE", ty)
            );
            let functions = both_ways("", ty, 8, &body);
            // Tame floats, any bits, among them NaNs, and small numbers.
            for seed in [0, 3, 7] {
                let outcome = same_outcome(&functions, &inputs(X, Y, seed));
                assert!(matches!(outcome, Outcome::Returned(_)));
            }
        }
    }
}

const COPY: &str = "%a = load i32 [%px]\n%new = add %a, %old\nstore [%py], %new";

#[test]
fn overlapping_and_misaligned_accesses_see_each_store() {
    for stride in [0, 2, 4, 12, 516] {
        for y in [X, X + 1, X + 4, X + 600, X - 4, Y + 62] {
            same_outcome(&both_ways("", "i32", stride, COPY), &inputs(X, y, 3));
        }
    }
}

#[test]
fn a_promise_that_is_broken_late_is_seen() {
    // The loads reach bytes that were stored long before, or the stores bytes that were loaded.
    for (x, y) in [(X, X + 8192), (X + 8196, X), (X, X + 4 * TRIPS - 4)] {
        let outcome = same_outcome(&both_ways("noalias", "i32", 4, COPY), &inputs(x, y, 0));
        assert!(matches!(outcome, Outcome::Undefined(_)), "{outcome:?}");
    }
    let interleaved = same_outcome(&both_ways("noalias", "i32", 8, COPY), &inputs(X, X + 4, 0));
    assert!(matches!(interleaved, Outcome::Returned(_)));
}

#[test]
fn given_memory_is_read() {
    let memory = vec![Cell { address: X as u64 + 8000, bytes: vec![1, 2, 3] }];
    same_outcome(&both_ways("", "i32", 4, COPY), &Inputs { memory, ..inputs(X, Y, 0) });
}

#[test]
fn a_loop_with_a_long_period_is_seen_to_be_endless() {
    let functions = both_ways("", "i32", 0, COPY).map(|function| {
        let wrapping = "%wide = add %i, 1\n%next = urem %wide, 2999";
        text::parse(&function.to_string().replace("%next = add %i, 1", wrapping)).unwrap().remove(0)
    });
    assert_eq!(same_outcome(&functions, &inputs(X, Y, 0)), Outcome::Endless);
}

/// Gives the load one claim and the store another.
fn claim(function: &mut Function, load: &Location, store: &Location) {
    for inst in function.blocks.values_mut().flat_map(|data| &mut data.insts) {
        let (access, location) = match &mut inst.op {
            Op::Load(access) => (access, load),
            Op::Store(access) => (access, store),
            _ => continue,
        };
        access.claim = Some(Claim { locations: vec![location.clone()], ..Claim::default() }.into());
    }
}

#[test]
fn a_claim_that_is_belied_in_one_iteration_is_seen() {
    let body = "%a = load i32 [%px]\n%new = add %a, %old\nstore [%y], %new";
    let mut functions = both_ways("", "i32", 4, body);
    for function in &mut functions {
        claim(function, &Location::at("p", 0, 4), &Location::at("p", 4, 4));
    }
    let outcome = same_outcome(&functions, &inputs(X, X + 4 * 2500, 0));
    assert!(matches!(outcome, Outcome::Undefined(_)), "{outcome:?}");
}

/// The iteration in which BEFORE breaks a rule, on an input that would otherwise be a witness.
fn breach(give_rules: impl Fn(&mut Function), inputs: &Inputs) -> u64 {
    let after = &both_ways("", "i32", 4, &COPY.replace("add", "sub"))[0];
    let [fast, slow] = both_ways("", "i32", 4, COPY).map(|mut before| {
        give_rules(&mut before);
        let limits = Limits::steps(1 << 22);
        match Pair::new(&before, after).confirm_witness(&mut inputs.clone(), &limits) {
            Comparison::Doubtful(doubt, trips) => (doubt.rule, doubt.line, trips.longest()),
            other => panic!("{other:?}"),
        }
    });
    assert_eq!(fast, slow);
    fast.2
}

fn named(function: &Function, name: &str) -> Value {
    function.values.keys().find(|&it| function.values[it].name.as_deref() == Some(name)).unwrap()
}

#[test]
fn a_rule_that_is_broken_late_is_seen() {
    let no_wrap = |function: &mut Function| {
        let no_wrap = vec![(named(function, "px"), true)];
        function.rules = Some(Box::new(Rules { no_wrap, ..Rules::default() }));
    };
    assert_eq!(breach(no_wrap, &inputs((1 << 63) - 4 * 2500, Y, 0)), 2501);

    let bounded = |function: &mut Function| {
        let distance = Interval { least: 0, greatest: 4 * 2499 };
        let bounds = vec![Bound { from: "x".into(), param: Some(0), distance }];
        let pointer = Arc::new(Pointer { bits: 64, bounds, ..Pointer::default() });
        let load = Location { pointer, bytes: Some(4), is_exact: true, ..Location::default() };
        claim(function, &load, &Location::default());
        let pointers = vec![(named(function, "x"), 0)];
        function.rules = Some(Box::new(Rules { pointers, ..Rules::default() }));
    };
    assert_eq!(breach(bounded, &inputs(X, Y, 0)), 2501);
}
