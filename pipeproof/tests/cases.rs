//! Runs each `cases/NAME.expect` on the pair `NAME.before.EXT` and `NAME.after.EXT` beside it.
//!
//! Each paragraph of the file is one case: comments, a verdict, and edits to make to the pair first.
//!
//! ```text
//! # The guard admits one trip count too many.
//! refuted: with 7 iterations
//! after: SUBSXri %43 => SUBSXri %41
//! ```
//!
//! What follows the verdict's colon must appear in its JSON, each part between ` & ` by itself. An
//! edit starts with `before:`, `after:` or `both:`, and replaces every occurrence, of which there
//! must be one. `\n` stands for a line break. `pure: PATTERN` is `--assume-pure`.

use std::fs;
use std::path::Path;

use pipeproof::{Format, Module, Options, Verdict};
use rayon::prelude::*;

struct Case {
    texts: [String; 2],
    format: Format,
    pure: Vec<String>,
}

impl Case {
    fn edit(&mut self, line: &str) {
        let (sides, edit) = match line.split_once(": ").expect(line) {
            ("pure", pattern) => return self.pure.push(pattern.into()),
            ("before", edit) => (0..1, edit),
            ("after", edit) => (1..2, edit),
            ("both", edit) => (0..2, edit),
            _ => panic!("not an edit: {line}"),
        };
        let edit = edit.replace("\\n", "\n");
        let (old, new) = edit.split_once(" =>").expect(line);
        for text in &mut self.texts[sides] {
            assert!(text.contains(old), "nothing to replace: {line}");
            *text = text.replace(old, new.strip_prefix(' ').unwrap_or(new));
        }
    }

    fn verdict(&self, options: &Options) -> Verdict {
        let [before, after] = self.texts.each_ref().map(|text| {
            let mut module = Module::parse(text, self.format).unwrap();
            self.pure.iter().for_each(|pattern| module.assume_pure(pattern));
            module
        });
        before.validate(&after, &before.function_names()[0], options).unwrap()
    }
}

/// Runs every case whose expected verdict `is_wanted`, and fails with all those that differ.
fn run_cases(options: &Options, is_wanted: impl Fn(&str) -> bool) {
    let mut cases = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "expect") {
            continue;
        }
        let is_mir = path.with_extension("before.mir").exists();
        let (format, extension) =
            if is_mir { (Format::Mir, "mir") } else { (Format::Loop, "loop") };
        let read =
            |side| fs::read_to_string(path.with_extension(format!("{side}.{extension}"))).unwrap();
        for paragraph in fs::read_to_string(&path).unwrap().split("\n\n") {
            let mut lines = paragraph.lines().filter(|line| !line.starts_with('#'));
            let expectation = lines.next().expect(paragraph);
            if is_wanted(expectation.split(": ").next().unwrap()) {
                let mut case =
                    Case { texts: ["before", "after"].map(read), format, pure: Vec::new() };
                lines.for_each(|line| case.edit(line));
                cases.push((
                    case,
                    expectation.to_owned(),
                    format!("{}:\n{paragraph}", path.display()),
                ));
            }
        }
    }
    let failure = |(case, expectation, source): &(Case, String, String)| {
        let (expected, parts) = expectation.split_once(": ").unwrap_or((expectation, ""));
        let verdict = case.verdict(options);
        let json = serde_json::to_string(&verdict).unwrap();
        (verdict.name() != expected || !parts.split(" & ").all(|part| json.contains(part)))
            .then(|| format!("{source}\ngot {json}\n"))
    };
    let failures: Vec<_> = cases.par_iter().filter_map(failure).collect();
    assert!(!cases.is_empty());
    assert!(
        failures.is_empty(),
        "{} of {} cases failed\n\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}

#[test]
fn right_pairs_are_proved() {
    run_cases(&Options::default(), |verdict| verdict == "proved");
}

#[test]
fn the_other_pairs_get_their_verdicts() {
    run_cases(&Options::default(), |verdict| verdict != "proved");
}

#[test]
#[ignore = "needs a minute of the solver's time"]
fn the_solver_confirms_each_proof_without_the_shortcuts() {
    let mut options = Options::default();
    options.no_shortcuts = true;
    run_cases(&options, |verdict| verdict == "proved");
}
