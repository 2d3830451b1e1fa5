//! Compares the pairs in `cases/`.
//!
//! A line `; ---` starts a case: a function, then its AFTER, which if absent is a copy. A case
//! with no function has those at the top of its file. A line `; edit OLD => NEW` changes AFTER.
//! Each line `; PARAMS -> TEXT` gives parameters and the start of what the comparison must say,
//! and `; explain PARAMS -> TEXT` the explanation, after the source line that it blames.

use std::fs;
use std::path::Path;

use pipeproof_interp::{Comparison, Explanation, Inputs, Limits, Pair, object_address};
use pipeproof_ir::{Function, text, verify};

fn parse(source: &str) -> Vec<Function> {
    let functions = text::parse(source).unwrap_or_else(|error| panic!("{error} in\n{source}"));
    for function in &functions {
        verify(function).unwrap_or_else(|error| panic!("{error} in\n{source}"));
    }
    functions
}

/// `source` with the edits of `case` made to its last function.
fn edited(source: &str, case: &str) -> String {
    let (head, last) = source.split_at(source.rfind("\nfunc").expect("a function"));
    let mut last = last.to_string();
    for edit in case.lines().filter_map(|line| line.strip_prefix("; edit ")) {
        let (old, new) = edit.split_once(" =>").expect("an edit has an arrow");
        let (old, new) = (old.replace("\\n", "\n"), new.trim_start().replace("\\n", "\n"));
        assert!(last.contains(&old), "nothing to edit: {edit}");
        last = last.replacen(&old, &new, 1);
    }
    format!("{head}{last}")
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

fn describe_fault(explanation: Option<Explanation>, source: &str) -> String {
    let Some(found) = explanation else { return "none".into() };
    let line = source.lines().nth(found.line as usize - 1).unwrap().trim();
    let operand = found.operand.as_ref().map_or(String::new(), |operand| format!("{operand} "));
    let trips = found.trips.as_ref().map_or(0, |trips| trips.count);
    format!("{} in {trips}: `{line}`: {operand}{found}", found.kind())
}

/// The expectations of `case` that are not met.
fn failures(case: &str, preamble: &str) -> Vec<String> {
    let source = if case.contains("\nfunc") { case } else { preamble };
    let changed = edited(source, case);
    let (before, after) = (parse(source).remove(0), parse(&changed).pop().unwrap());
    let (pair, limits) = (Pair::new(&before, &after), Limits::steps(1 << 20));
    let (title, comments) = case.split_once('\n').unwrap();
    let checks = comments.lines().filter_map(|line| line.strip_prefix(';')?.split_once(" -> "));
    assert!(checks.clone().next().is_some(), "no expectation in\n{case}");
    let check = |(params, expected): (&str, &str)| {
        let found = match params.strip_prefix(" explain") {
            Some(params) => {
                describe_fault(pair.explain(&inputs(&before, params), &limits), &changed)
            }
            None => describe(&pair.compare(&inputs(&before, params), &limits)),
        };
        (!found.starts_with(expected))
            .then(|| format!("{title}\n  expected {expected}\n  found    {found}"))
    };
    checks.filter_map(check).collect()
}

#[test]
fn every_case_meets_its_expectations() {
    let mut all = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        let (preamble, cases) = text.split_once("; ---").expect("a case");
        all.extend(cases.split("; ---").flat_map(|case| failures(&format!(";{case}"), preamble)));
    }
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}
