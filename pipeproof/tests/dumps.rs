//! Logs of MLIR's passes, and text that is not MLIR.

use std::fs;

use pipeproof::check::{Checker, Pair};
use pipeproof::{Format, Module, Verdict};

const BEFORE: &str = include_str!("mlir/quotient.before.mlir");
const AFTER: &str = include_str!("mlir/quotient.after.mlir");

fn header(title: &str) -> String {
    format!("// -----// IR Dump {title} //----- //\n")
}

fn verdicts(log: &str) -> Vec<Verdict> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("passes.log");
    fs::write(&path, log).unwrap();
    let mut checker = Checker::default();
    checker.options.contract.noalias("a, b").unwrap();
    let results = checker.check_files(&Pair::find(&path).unwrap()[0]).unwrap();
    results.into_iter().map(|it| it.verdict).collect()
}

#[test]
fn the_pair_is_found_in_each_kind_of_log() {
    let [pass, other] =
        ["TestSCFPipeliningPass (test-scf-pipelining)", "Inliner{default-pipeline=cse}"];
    let [before, after] =
        ["Before", "After"].map(|when| move |name| header(&format!("{when} {name}")));
    let logs = [
        [&before(other), BEFORE, &before(pass), BEFORE, "warning: {\n", &before(other), AFTER]
            .concat(),
        [&before(pass), BEFORE, &after(pass), AFTER].concat(),
        [&after(other), BEFORE, &after(pass), AFTER].concat(),
        [&before(pass), BEFORE, AFTER].concat(),
    ];
    for log in logs {
        let found = verdicts(&log);
        assert!(matches!(found[..], [Verdict::Proved(_)]), "{found:?}\n{log}");
    }
}

#[test]
fn a_fault_has_its_line_in_the_log() {
    let log = [
        &header("Before Pipeline"),
        BEFORE,
        &header("Before CSE"),
        &AFTER.replace("slt, %j", "sle, %j"),
    ]
    .concat();
    let [Verdict::Refuted(refutation)] = &verdicts(&log)[..] else { panic!("not refuted") };
    let line = refutation.fault.as_ref().and_then(|it| it.line).unwrap();
    assert!(log.lines().nth(line as usize - 1).unwrap().contains("%ahead = memref.load"));
}

#[test]
fn a_log_without_a_whole_pair_is_an_error() {
    for (title, cause) in [("Before Pipeline", "only one side"), ("Before CSE", "no pipeliner ran")]
    {
        let found = verdicts(&(header(title) + BEFORE));
        assert!(
            matches!(&found[..], [Verdict::Error { error, .. }] if error.reason.contains(cause)),
            "{found:?}"
        );
    }
}

#[test]
fn bad_text_is_an_error_with_its_line() {
    let bomb: String = (0..40).map(|it| format!("#a{} = [#a{it}, #a{it}]\n", it + 1)).collect();
    for (text, line, cause) in [
        ("\nfunc.func @f() {\n return", Some(2), "never closed"),
        ("func.func @f() {\n %a = 3\n}", Some(2), "expected an operation"),
        ("\n\n\"a.b\"() : i32", Some(3), "not the form"),
        ("func.func @f() { return }\nfunc.func @f() { return }", Some(2), "defined twice"),
        (&"(".repeat(100_000), Some(1), "nested"),
        (&bomb, None, "too much text"),
    ] {
        let error = Module::parse(text, Format::Mlir).unwrap_err();
        assert!(
            error.reason.contains(cause) && line.is_none_or(|it| error.line == Some(it)),
            "{error}"
        );
    }
}

#[test]
fn no_word_that_is_missing_makes_the_reader_panic() {
    let mut lowered = 0;
    for text in [AFTER, include_str!("mlir/ring.after.ttgir")] {
        for word in text.split_whitespace() {
            let at = word.as_ptr().addr() - text.as_ptr().addr();
            let damaged = [&text[..at], &text[at + word.len()..]].concat();
            let Ok(module) = Module::parse(&damaged, Format::Mlir) else { continue };
            lowered +=
                module.function_names().iter().filter_map(|it| module.function(it)?.ok()).count();
        }
    }
    assert!(lowered > 0);
}
