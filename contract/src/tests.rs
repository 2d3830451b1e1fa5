use pipeproof_ir::{Function, Relation, text, verify};

use crate::satisfy::is_satisfiable;
use crate::{Clause, Comments, Contract, Input, Test};

fn contract(lines: &[&str]) -> Contract {
    let text: String = lines.iter().map(|line| format!("// pipeproof: {line}\n")).collect();
    Comments::read(&text, &["//"], &[]).unwrap().of_file().clone()
}

fn applied(lines: &[&str]) -> Result<[Function; 2], String> {
    let source = "func @f(%p: ptr, %n: i8, %x: f32) {
        jump last
      last:
        %m = phi i8 [entry: %n]
        ret %m
    }";
    let [mut before, mut after] = [(); 2].map(|()| text::parse(source).unwrap().remove(0));
    contract(lines).apply([&mut before, &mut after], Input::named).map_err(|it| it.cause)?;
    Ok([before, after])
}

#[test]
fn a_clause_prints_as_it_is_read() {
    let lines = ["noalias x0, %p", "returns none", "assume %0 >= -1", "assume %n % 3 == 2"];
    let printed: Vec<_> = contract(&lines).clauses.iter().map(|it| it.clause.to_string()).collect();
    assert_eq!(printed, lines);
    assert_eq!(Clause::parse("assume", "n%0x10==0"), Clause::parse("assume", "n % 16 == 0"));
}

#[test]
fn a_misspelt_clause_is_an_error() {
    let conditions = ["n", "n >= m", "1 <= n", "n = 1", "n % 0 == 0", "n % 2 == 2", "n % 2 > 0"];
    let others = [("noalias", ""), ("noalias", "a b"), ("returns", "a,"), ("asume", "n > 0")];
    for (keyword, text) in conditions.map(|it| ("assume", it)).into_iter().chain(others) {
        assert!(Clause::parse(keyword, text).is_err(), "{keyword} {text}");
    }
}

#[test]
fn a_comment_covers_the_file_or_one_function() {
    let text = "\
        /* pipeproof: returns a */
        f: // pipeproof: returns b // a remark
        // // pipeproof: returns c
        // pipeproof: returns d
        g:";
    let comments = Comments::read(text, &["//", "/*"], &[2..=3, 5..=5]).unwrap();
    let all = [comments.of_file().clone(), comments.of_function(0), comments.of_function(1)];
    let results = all.each_ref().map(|it| it.returns().unwrap());
    assert_eq!(results, [[("a", 1)], [("b", 2)], [("d", 4)]]);
    assert_eq!(all[0].clone().and(&all[1]), all[1]);
    assert_eq!(Comments::read(text, &["//"], &[1..=1, 2..=3]).unwrap_err().line, 4);
}

#[test]
fn both_functions_test_the_assumptions() {
    let [before, after] = applied(&["noalias p", "assume %n > 1", "assume n % 3 == 1"]).unwrap();
    assert!(before.params[0].noalias && !after.params[0].noalias);
    for function in [before, after] {
        verify(&function).unwrap();
        assert_eq!(function.blocks.len(), 5);
    }
}

#[test]
fn a_contract_that_does_not_fit_is_an_error() {
    for (lines, cause) in [
        (&["noalias q"][..], "f has no input q"),
        (&["noalias n"], "n is no pointer"),
        (&["assume x > 0"], "x is no integer"),
        (&["assume n < 128"], "128 does not fit"),
        (&["assume n > 127"], "never true"),
        (&["assume n > 2", "assume n % 8 == 1", "assume n < 9"], "`n < 9` contradicts"),
    ] {
        let found = applied(lines).unwrap_err();
        assert!(found.contains(cause), "{found}");
    }
}

#[test]
fn satisfiability_agrees_with_trying_every_number() {
    use Relation::{Eq, Ne, Sge, Sgt, Sle, Slt};
    let mut tests = Vec::new();
    for number in [-16, -3, 0, 4, 15] {
        tests.extend([Eq, Ne, Sge, Sgt, Sle, Slt].map(|it| Test::Compare(it, number)));
    }
    for (modulus, remainder) in [(1, 0), (2, 1), (4, 0), (6, 4), (7, 3), (9, 0), (15, 14)] {
        tests.push(Test::Congruent { modulus, remainder });
    }
    let passes = |number: i64, test: Test| match test {
        Test::Congruent { modulus, remainder } => {
            number.rem_euclid(modulus.into()) == remainder.into()
        }
        Test::Compare(Eq, bound) => number == bound,
        Test::Compare(Ne, bound) => number != bound,
        Test::Compare(Sge, bound) => number >= bound,
        Test::Compare(Sgt, bound) => number > bound,
        Test::Compare(Sle, bound) => number <= bound,
        Test::Compare(_, bound) => number < bound,
    };
    let count = tests.len();
    for choice in 0..count.pow(3) {
        let chosen = [1, count, count * count].map(|place| tests[choice / place % count]);
        let expected = (-16..16).any(|number| chosen.iter().all(|&test| passes(number, test)));
        assert_eq!(is_satisfiable(&chosen, 5), expected, "{chosen:?}");
    }
}
