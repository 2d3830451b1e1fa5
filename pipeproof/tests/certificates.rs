//! The obligations that `check --emit-smt` writes, re-checked by cvc5.

mod common;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use common::{corpus, pipeproof, root};
use serde_json::Value;
use tempfile::TempDir;

fn in_corpus(pair: &str) -> [PathBuf; 2] {
    ["before", "after"].map(|side| corpus().join(format!("{pair}.{side}.mir")))
}

/// cvc5's answers to the obligations that `check` writes for a pair, and the pair's verdict.
fn answers_of_cvc5(pair: [PathBuf; 2]) -> (Value, Vec<String>) {
    let folder = TempDir::new().unwrap();
    let [before, after] = pair.map(|path| path.display().to_string());
    let verdict =
        pipeproof(folder.path(), ["check", "--json", "--emit-smt", "smt", &before, &after]).json()
            [0]["verdict"]
            .clone();
    let function =
        fs::read_dir(folder.path().join("smt")).expect(&after).next().unwrap().unwrap().path();
    let scripts: Vec<_> = fs::read_dir(function)
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    // Starting cvc5 costs more than most of its answers.
    fs::write(folder.path().join("all.smt2"), scripts.join("(reset)\n")).unwrap();
    let output = Command::new("cvc5")
        .args(["--tlimit-per=60000", "all.smt2"])
        .current_dir(&folder)
        .output()
        .expect("cvc5");
    let answers: Vec<_> =
        String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect();
    assert_eq!(answers.len(), scripts.len(), "{after}: {answers:?}");
    (verdict, answers)
}

#[test]
#[ignore = "needs the corpus and cvc5"]
fn cvc5_confirms_every_obligation_of_a_hundred_proofs() {
    let expected = fs::read_to_string(corpus().join("pairs/expected.tsv")).unwrap();
    let right =
        expected.lines().filter_map(|line| line.split_once("\tproved")).map(|(pair, _)| pair);
    let (mut proofs, mut obligations) = (0, 0);
    for pair in right.step_by(7) {
        let (verdict, answers) = answers_of_cvc5(in_corpus(&format!("pairs/{pair}")));
        assert!(
            verdict == "proved" && answers.iter().all(|answer| answer == "unsat"),
            "{pair}: {answers:?}"
        );
        (proofs, obligations) = (proofs + 1, obligations + answers.len());
    }
    println!("{obligations} obligations of {proofs} proofs");
    assert!(proofs >= 100);
}

#[test]
#[ignore = "needs the corpus and cvc5"]
fn cvc5_satisfies_the_denial_of_the_obligation_that_a_wrong_pair_fails() {
    for pair in [
        "traps/aarch64/wrong_return",
        "traps/aarch64/no_restrict",
        "traps/aarch64/remainder_restarts_sum",
        "bugs/hexagon/peel_liveout_22",
        "bugs/ppc64le/alias_scope_22",
    ] {
        assert_eq!(
            answers_of_cvc5(in_corpus(pair)),
            ("refuted".into(), vec!["sat".into()]),
            "{pair}"
        );
    }
}

#[test]
#[ignore = "needs cvc5"]
fn cvc5_confirms_every_obligation_of_the_unrolled_and_vectorised_examples() {
    let (folder, mut proofs) = (TempDir::new().unwrap(), 0);
    for entry in fs::read_dir(root().join("examples")).unwrap().map(Result::unwrap) {
        let (name, after) = (entry.file_name(), folder.path().join(entry.file_name()));
        let command = match name.to_string_lossy().split('_').next() {
            Some("unroll") => "unroll",
            Some("reduce") => "vectorize",
            _ => continue,
        };
        let [input, output] = [entry.path(), after.clone()].map(|it| it.display().to_string());
        let ran = pipeproof(folder.path(), [command, &input, "-o", &output, "--json"]);
        if ran.json()[0]["verdict"] == "unchanged" {
            continue;
        }
        let (verdict, answers) = answers_of_cvc5([entry.path(), after]);
        assert!(
            verdict == "proved" && answers.iter().all(|answer| answer == "unsat"),
            "{name:?}: {answers:?}"
        );
        proofs += 1;
    }
    assert!(proofs >= 20, "{proofs}");
}
