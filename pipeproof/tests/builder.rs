//! The public builder: what it makes, and what it does when it is misused.

use pipeproof::builder::{Access, Binary, Builder, Conversion, Type, Unary, Value};
use pipeproof::{Function, Options, Side, Verdict, validate};
use proptest::prelude::*;

#[test]
fn each_method_makes_what_the_text_form_says() {
    let mut b = Builder::with_pointer_bits("all", 32);
    let (p, n) = (b.noalias_param("p"), b.param("n", Type::I32));
    let (next, stuck) = (b.block("next"), b.block("stuck"));
    let (count, buffer) = (b.global("count", None), b.private("buffer", 8));
    let table = b.read_only("table", &[1, 2]);
    let (int, float) = (b.tag("int"), b.tag("float"));
    b.apart(int, float);
    b.apart_within(int, int, next);
    let at = b.binary(Binary::Add, n, p);
    b.set_name(at, "at");
    let distance = b.binary(Binary::Sub, at, buffer);
    let minus_one = b.constant(Type::I32, -1);
    let is_low = b.binary(Binary::Slt, distance, minus_one);
    let x = b.load(Type::I8, Access::at(table).offset(1).only_if(is_low).tagged(float));
    let wide = b.convert(Conversion::SExt, Type::I32, x);
    let anything = b.undefined(Type::I32);
    let chosen = b.select(is_low, wide, anything);
    b.store(Access::at(count).volatile().tagged(int), chosen);
    let results = b.call("g", &[Type::F32], &[at]);
    let root = b.unary(Unary::FSqrt, results[0]);
    b.effect("barrier", &[], &[]);
    b.switch(n, &[(7, stuck)], next);
    b.switch_to(next);
    b.ret(&[root]);
    b.switch_to(stuck);
    b.unreachable();
    let expected = "\
func @all(%p: ptr noalias, %n: i32) ptr32 {
  global @count
  private @buffer size 8
  constant @table = i8 [1, 2]
  apart int, float
  apart int, int within next
entry:
  %at = add %n, %p
  %t0 = sub %at, @buffer
  %t1 = slt %t0, -1
  %t2 = load i8 [@table + 1] if %t1 tags(float)
  %t3 = sext i32 %t2
  %t4 = select %t1, %t3, undef
  store [@count], %t4 volatile tags(int)
  %t5 = call f32 @g(%at)
  %t6 = fsqrt %t5
  effect @barrier()
  switch %n [7: stuck] else next
next:
  ret %t6
stuck:
  unreachable
}
";
    assert_eq!(b.finish().unwrap().to_string(), expected);
}

/// Stores through `p` and loads through `q`, in either order.
fn store_and_load(is_swapped: bool, are_apart: bool, first_line: Option<u32>) -> Function {
    let mut b = Builder::new("f");
    let (p, q, x) = (b.param("p", Type::Ptr), b.param("q", Type::Ptr), b.param("x", Type::I32));
    let (int, float) = (b.tag("int"), b.tag("float"));
    if are_apart {
        b.apart(int, float);
    }
    let mut loaded = Vec::new();
    for (step, is_load) in (0..).zip([is_swapped, !is_swapped]) {
        first_line.inspect(|first| b.set_line(first + step));
        match is_load {
            true => loaded.push(b.load(Type::F32, Access::at(q).tagged(float))),
            false => b.store(Access::at(p).tagged(int), x),
        }
    }
    b.ret(&loaded);
    b.finish().unwrap()
}

#[test]
fn only_the_alias_facts_of_before_count() {
    let verdict = |in_before, in_after| {
        let before = store_and_load(false, in_before, None);
        validate(&before, &store_and_load(true, in_after, None), &Options::default())
    };
    assert!(matches!(verdict(true, false), Verdict::Proved(proof) if proof.assumptions.len() == 1));
    assert_eq!(verdict(false, true).name(), "refuted");
}

#[test]
fn a_fault_is_on_the_line_given_or_else_on_that_of_the_text() {
    let blame = |first_line| {
        let [before, after] = [false, true].map(|it| store_and_load(it, false, first_line));
        let Verdict::Refuted(refutation) = validate(&before, &after, &Options::default()) else {
            panic!("the two may overlap");
        };
        (after.to_string(), refutation.fault.unwrap().line.unwrap())
    };
    assert_eq!(blame(Some(40)).1, 40);
    let (text, line) = blame(None);
    assert!(text.lines().nth(line as usize - 1).unwrap().contains("load"));
}

#[test]
fn a_use_that_is_not_dominated_is_a_verdict_and_no_misuse() {
    let function = |is_wrong| {
        let mut b = Builder::new("f");
        let (flag, side, join) = (b.param("flag", Type::BOOL), b.block("side"), b.block("join"));
        b.branch(flag, side, join);
        b.switch_to(side);
        let copy = b.unary(Unary::Copy, flag);
        b.jump(join);
        b.switch_to(join);
        b.ret(&[if is_wrong { copy } else { flag }]);
        b.finish().unwrap()
    };
    let (right, wrong, options) = (function(false), function(true), Options::default());
    assert!(
        matches!(validate(&right, &wrong, &options), Verdict::Refuted(it) if it.witness.is_none())
    );
    assert!(matches!(
        validate(&wrong, &right, &options),
        Verdict::Error { side: Side::Before, .. }
    ));
}

#[test]
fn the_first_misuse_is_the_error() {
    type Misuse = fn(&mut Builder, Value, &mut Builder);
    let cases: &[(&str, Misuse)] = &[
        ("from another builder", |b, _, other| b.ret(&[other.param("x", Type::I32)])),
        ("from another builder", |b, _, other| b.jump(other.entry())),
        ("from another builder", |b, x, other| b.add_input(other.phi(Type::I32), b.entry(), x)),
        ("from another builder", |b, _, other| b.apart(other.tag("a"), other.tag("b"))),
        ("i0 is not 1 to 128 bits wide", |b, _, _| _ = b.constant(Type::Int(0), -1)),
        ("256 does not fit i8", |b, _, _| _ = b.constant(Type::I8, 256)),
        ("-129 does not fit i8", |b, _, _| _ = b.constant(Type::I8, -129)),
        ("zext cannot take (i32) and give i8", |b, x, _| {
            _ = b.convert(Conversion::ZExt, Type::I8, x)
        }),
        ("an address must be ptr, not i32", |b, x, _| b.store(Access::at(x), x)),
        ("a condition must be i1, not i32", |b, x, _| b.branch(x, b.entry(), b.entry())),
        ("does not fit i32", |b, x, _| b.switch(x, &[(1 << 32, b.entry())], b.entry())),
        ("two different objects", |b, _, _| _ = (b.global("g", None), b.private("g", 4))),
        ("already has its terminator", |b, _, _| b.unreachable()),
        ("in block open of f: the block has no terminator", |b, _, _| _ = b.block("open")),
    ];
    for (expected, misuse) in cases {
        let mut b = Builder::new("f");
        let x = b.param("x", Type::I32);
        b.set_line(7);
        misuse(&mut b, x, &mut Builder::new("other"));
        b.ret(&[]);
        let error = b.finish().unwrap_err();
        assert!(error.reason.contains(expected) && error.line == Some(7), "{expected}: {error}");
    }
    assert!(Builder::with_pointer_bits("f", 16).finish().unwrap_err().reason.contains("not 16"));
}

/// Makes the calls that `script` picks. Most operands fit, unless it `is_wild`.
fn play(script: &[[usize; 4]], is_wild: bool) -> Result<Function, pipeproof::Error> {
    let (mut b, mut other) = (Builder::new("a \"name\"\n"), Builder::new("other"));
    let mut values = vec![b.param("", Type::I64), b.noalias_param("p"), b.global("é", Some(0))];
    let mut blocks = vec![b.entry(), b.block("entry"), b.block("")];
    let (mut types, mut phis) = (vec![Type::I64, Type::Ptr, Type::F64], Vec::new());
    if is_wild {
        values.push(other.param("x", Type::I64));
        blocks.push(other.block("far"));
        phis.push(other.phi(Type::I64));
        types.extend([Type::BOOL, Type::Int(0), Type::Int(128), Type::Int(u32::MAX)]);
    }
    for &[call, i, j, k] in script {
        let (x, y) = (values[i % values.len()], values[j % values.len()]);
        let (ty, block) = (types[k % types.len()], blocks[k % blocks.len()]);
        match call % 11 {
            0 => values.push(b.constant(ty, i as i128 - j as i128)),
            1 => values.push(b.binary([Binary::Add, Binary::Sub, Binary::FMul][k % 3], x, y)),
            2 => values.push(b.convert(Conversion::Trunc, ty, x)),
            3 => values.push(b.load(ty, Access::at(x).offset(i64::MIN))),
            4 => b.store(Access::at(x), y),
            5 => values.extend(b.call("", &[ty, ty], &[x])),
            6 => values.push(b.undefined(ty)),
            7 => b.set_name(x, ["t0", "$r", "a b"][k % 3]),
            8 => b.switch_to(block),
            9 => {
                phis.push(b.phi(ty));
                values.extend(phis.last().map(|phi| phi.value()));
            }
            _ => phis.get(j).into_iter().for_each(|&phi| b.add_input(phi, block, x)),
        }
    }
    for (position, &block) in blocks.iter().enumerate() {
        b.switch_to(block);
        match blocks.get(position + 1) {
            Some(&next) => b.jump(next),
            None => b.ret(&values[values.len() - 1..]),
        }
    }
    b.finish()
}

proptest! {
    #[test]
    fn no_sequence_of_calls_panics(
        script in prop::collection::vec([0..11usize, 0..9usize, 0..9usize, 0..21usize], 0..12),
        is_wild: bool,
    ) {
        let built = play(&script, is_wild);
        prop_assert_eq!(built.is_err(), is_wild, "{:?}", built);
        if let Ok(function) = built {
            let verdict = validate(&function, &function, &Options::default());
            prop_assert!(["unchanged", "error"].contains(&verdict.name()), "{:?}", verdict);
        }
    }
}
