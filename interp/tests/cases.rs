//! Compares the pairs in `cases/`.
//!
//! A line `; ---` starts a case: a function, then its AFTER. A line `; edit OLD => NEW` makes
//! AFTER from the first function instead. Each line `; PARAMS -> TEXT` gives parameters and the
//! start of what the comparison must say, and `; explain PARAMS -> TEXT` the whole explanation.

use std::fs;
use std::path::Path;

use pipeproof_interp::{Comparison, Inputs, Limits, Pair, object_address};
use pipeproof_ir::{Function, text, verify};

fn functions(case: &str) -> Vec<Function> {
    let mut functions = text::parse(case).unwrap_or_else(|error| panic!("{error} in\n{case}"));
    if functions.len() == 1 {
        let mut edited = case.to_string();
        for edit in case.lines().filter_map(|line| line.strip_prefix("; edit ")) {
            let (old, new) = edit.split_once(" =>").expect("an edit has an arrow");
            let (old, new) = (old.replace("\\n", "\n"), new.trim_start().replace("\\n", "\n"));
            let (comments, code) = edited.split_at(edited.find("\nfunc").expect("a function"));
            assert!(code.contains(&old), "nothing to edit: {edit}");
            edited = format!("{comments}{}", code.replacen(&old, &new, 1));
        }
        functions.extend(text::parse(&edited).unwrap_or_else(|error| panic!("{error}\n{edited}")));
    }
    for function in &functions {
        verify(function).unwrap_or_else(|error| panic!("{error} in\n{case}"));
    }
    functions
}

fn inputs(before: &Function, params: &str) -> Inputs {
    let param = |word: &str| match word.strip_prefix('@') {
        Some(name) => {
            let object = before.objects.iter().find(|(_, data)| &*data.name == name).unwrap().0;
            object_address(before, object).into()
        }
        None => word.parse().unwrap(),
    };
    Inputs { params: params.split_whitespace().map(param).collect(), ..Inputs::default() }
}

fn describe(comparison: &Comparison) -> String {
    match comparison {
        Comparison::Same(trips) => format!("same after {}", trips.longest()),
        Comparison::Differs(found) => {
            let (difference, opaque) = (&found.difference, found.opaque.join(" "));
            let through = if opaque.is_empty() { opaque } else { format!(" through {opaque}") };
            let early = if found.stops_at_call { " at a call" } else { "" };
            format!("{}{through}{early}; {difference}", difference.headline())
        }
        Comparison::Doubtful(doubt, _) => format!("doubtful: {doubt}"),
        Comparison::Undefined(violation, _) => format!("undefined: {}", violation.cause),
        Comparison::OutOfSteps(_) => "out of steps".into(),
    }
}

#[test]
fn every_case_meets_its_expectations() {
    let mut failures = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap() {
        for case in fs::read_to_string(entry.unwrap().path()).unwrap().split("; ---").skip(1) {
            let case = format!(";{case}");
            let functions = functions(&case);
            let (pair, limits) = (Pair::new(&functions[0], &functions[1]), Limits::steps(1 << 20));
            let comments = case.lines().skip(1).filter_map(|line| line.strip_prefix(';'));
            let checks: Vec<_> = comments.filter_map(|line| line.split_once(" -> ")).collect();
            assert!(!checks.is_empty(), "no expectation in\n{case}");
            for (params, expected) in checks {
                let found = describe(&pair.compare(&inputs(&functions[0], params), &limits));
                if !found.starts_with(expected) {
                    let title = case.lines().next().unwrap();
                    failures.push(format!("{title}\n  expected {expected}\n  found    {found}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
