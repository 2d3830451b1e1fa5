//! `--certify`. Most of these need the verified checker, which `proofs/build` makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pipeproof::{Format, Function, Module, Options, UnknownKind, Verdict, validate};
use pipeproof_certifier::{Outcome, Settings, certify};
use pipeproof_ir::text;
use pipeproof_validator as validator;
use rayon::prelude::*;
use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Ran, corpus, pipeproof, pipeproof_with, root};

fn built() -> PathBuf {
    let folder = root().join("proofs/.lake/pipeproof-certifier");
    assert!(folder.is_dir(), "proofs/build has not been run");
    folder
}

fn stand_in(name: &str) -> PathBuf {
    root().join("pipeproof/tests/certifiers").join(name)
}

fn run(certifier: &Path, folder: &Path, arguments: &str) -> Ran {
    let arguments = arguments.split(' ').chain(["--certify"]);
    pipeproof_with(folder, arguments, &[("PIPEPROOF_CERTIFIER", certifier)])
}

fn pairs() -> PathBuf {
    root().join("pipeproof/tests/certified")
}

fn sources(name: &str) -> [String; 2] {
    ["before", "after"]
        .map(|side| fs::read_to_string(pairs().join(format!("{name}.{side}.loop"))).unwrap())
}

const SHIFT: &str = "check shift.before.loop shift.after.loop";

fn verdict_with(certifier: PathBuf, timeout: Duration) -> Verdict {
    let [before, after] = sources("shift").map(|source| source.parse::<Function>().unwrap());
    let mut options = Options::default();
    (options.certify, options.certifier, options.timeout) = (true, Some(certifier), timeout);
    validate(&before, &after, &options)
}

#[test]
fn a_proof_keeps_its_verdict_when_the_verified_checker_is_missing_or_fails() {
    for (name, reason) in [("absent", "scripts/install --certifier"), ("crashes", "out of memory")]
    {
        let ran = run(&stand_in(name), &pairs(), &format!("{SHIFT} --json"));
        let line = &ran.json()[0];
        assert_eq!(
            (ran.status, &line["verdict"], &line["certified"]),
            (3, &"proved".into(), &false.into())
        );
        assert!(line["reason"].as_str().unwrap().contains(reason), "{line}");
        assert!(run(&stand_in(name), &pairs(), SHIFT).stdout.contains("\n  not certified: "));
    }
}

#[test]
fn the_verified_checker_is_stopped_at_the_time_limit() {
    let started = Instant::now();
    let verdict = verdict_with(stand_in("hangs"), Duration::from_secs(2));
    assert!(verdict.certification().unwrap().reason.as_ref().unwrap().contains("time limit"));
    assert!(started.elapsed() < Duration::from_secs(60));
}

#[test]
fn a_false_goal_makes_the_verdict_unknown_and_asks_for_a_report() {
    let Verdict::Unknown(unknown) = verdict_with(stand_in("contradicts"), Duration::MAX) else {
        panic!("the proof stands");
    };
    assert_eq!(unknown.category, UnknownKind::Internal);
    assert!(unknown.reason.contains("DISAGREE") && unknown.reason.contains("please report"));
}

#[test]
fn a_feature_that_is_not_covered_is_named() {
    let ran = run(&stand_in("contradicts"), &pairs(), "check uncovered/ --json");
    let reasons = Vec::from_iter(ran.json().iter().map(|line| line["reason"].to_string()));
    let features = ["a private array", "undefined bits"];
    assert_eq!((ran.status, reasons.len()), (3, features.len()));
    assert!(ran.json().iter().all(|line| line["verdict"] == "proved"), "{}", ran.stdout);
    assert!(reasons.iter().zip(features).all(|(reason, it)| reason.contains(it)), "{reasons:?}");
}

#[test]
fn pipeline_writes_a_proved_result_that_is_not_certified() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("f.loop"), &sources("shift")[0]).unwrap();
    let ran = run(&stand_in("absent"), folder.path(), "pipeline f.loop -o out.loop --json");
    assert_eq!((ran.status, &ran.json()[0]["certified"]), (3, &false.into()));
    assert!(folder.path().join("out.loop").is_file());
}

#[test]
#[ignore = "needs proofs/build"]
fn each_kind_of_step_is_certified() {
    for name in ["counters", "guarded", "pieces", "shift", "switch"] {
        let ran = run(&built(), &pairs(), &format!("check {name}.before.loop {name}.after.loop"));
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
        assert!(ran.stdout.contains("\n  certified by the verified checker"), "{}", ran.stdout);
    }
}

/// The Rust checker would refuse these, so they get the right pair's certificate by another way.
#[test]
#[ignore = "needs proofs/build"]
fn a_wrong_pair_is_contradicted() {
    let faults = [
        ("shift", 0, "%to: ptr noalias", "%to: ptr", "apart"),
        ("shift", 1, "[%source + 1]", "[%source + 2]", "operand"),
        ("shift", 1, "add %k, 2", "add %k, 3", "follows"),
        ("shift", 1, "kernel: %y]", "kernel: %held]", "binding"),
        ("shift", 1, "shl %last, 1", "shl %last, 2", "operand"),
        ("shift", 1, "[%end], %final", "[%end], %final volatile", "access"),
        ("guarded", 1, "%x if %keep", "%x if %more", "operand"),
        ("counters", 1, "add %own, 12", "add %own, 8", "binding"),
        ("pieces", 1, "at 16", "at 8", "operand"),
        ("switch", 1, "7: b", "6: b", "follows"),
    ];
    let parse =
        |sources: &[String; 2]| sources.each_ref().map(|it| text::parse(it).unwrap().remove(0));
    for (name, side, from, to, rule) in faults {
        let mut sources = sources(name);
        let [before, after] = parse(&sources);
        let validator::Verdict::Proved(proof) =
            validator::validate(&before, &after, &<_>::default())
        else {
            panic!("{name} is not proved");
        };
        assert!(sources[side].contains(from), "{from}");
        sources[side] = sources[side].replacen(from, to, 1);
        let ([before, after], folder) = (parse(&sources), built());
        let settings = Settings { folder: Some(&folder), timeout: Duration::MAX, cancelled: None };
        let outcome = certify(&before, &after, &proof.certificate, &settings);
        assert!(
            matches!(&outcome, Outcome::Contradicted(goal) if goal.rule == rule),
            "{to}: {outcome:?}"
        );
    }
}

#[test]
#[ignore = "needs proofs/build, clang and llc"]
fn the_gate_certifies_its_proofs() {
    let arguments = "llc examples/llvm/sdot.c --llc llc-22 --preset aarch64-mve --json";
    for (certifier, status, certified) in [(built(), 0, true), (stand_in("absent"), 3, false)] {
        let ran = run(&certifier, &root(), arguments);
        let row = &ran.json()[0];
        assert_eq!((ran.status, &row["certified"]), (status, &certified.into()), "{row}");
        assert_eq!((&row["verdict"], row["reason"].is_null()), (&"proved".into(), certified));
    }
}

/// Requires that no proof is lost, and that at least `percent` of them are certified.
fn assert_certified(lines: &[Value], percent: usize) {
    assert!(lines.iter().all(|line| line["verdict"] != "unknown"), "{lines:#?}");
    let proofs = lines.iter().filter(|line| line["verdict"] == "proved");
    let (certified, others): (Vec<_>, Vec<_>) = proofs.partition(|line| line["certified"] == true);
    assert!(!certified.is_empty());
    assert!(100 * certified.len() >= percent * (certified.len() + others.len()), "{others:#?}");
}

#[test]
#[ignore = "needs proofs/build and the corpus"]
fn the_corpus_is_certified() {
    assert_certified(&run(&built(), &corpus().join("pairs"), "check . --json").json(), 97);
}

#[test]
#[ignore = "needs proofs/build"]
fn what_the_pipeliner_makes_of_generated_loops_is_certified() {
    let folder = TempDir::new().unwrap();
    let pipeline = |seed: u64| {
        let source = text::print(&[pipeproof_fuzzgen::seeded(seed)]);
        fs::write(folder.path().join(format!("{seed}.loop")), source).unwrap();
        let expander = if seed.is_multiple_of(2) { "mve" } else { "classic" };
        let arguments = format!("pipeline {seed}.loop -o {seed}.out --expander {expander} --json");
        run(&built(), folder.path(), &arguments).json()
    };
    assert_certified(&(0..100).into_par_iter().flat_map(pipeline).collect::<Vec<_>>(), 97);
}

#[test]
#[ignore = "needs proofs/build"]
fn a_vectorised_sum_is_certified() {
    let folder = TempDir::new().unwrap();
    fs::copy(root().join("examples/vectorize/mul_sext_i8.loop"), folder.path().join("f.loop"))
        .unwrap();
    assert_eq!(pipeproof(folder.path(), ["vectorize", "f.loop", "-o", "out.loop"]).status, 0);
    assert_eq!(
        run(&built(), folder.path(), "check f.loop out.loop --json").json()[0]["certified"],
        true
    );
}

#[test]
#[ignore = "needs proofs/build"]
fn no_proof_of_the_cases_is_contradicted() {
    let entries = fs::read_dir(root().join("pipeproof/tests/cases")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path().to_string_lossy().into_owned());
    let paths: Vec<_> = paths.filter(|path| path.contains(".before.")).collect();
    let mut options = Options::default();
    (options.certify, options.certifier) = (true, Some(built()));
    options.timeout = Duration::from_secs(2);
    let certified = paths.par_iter().filter_map(|path| {
        let format = match path.rsplit('.').next() {
            Some("mir") => Format::Mir,
            Some("loop") => Format::Loop,
            _ => return None,
        };
        let sources = [path, &path.replace(".before.", ".after.")].map(fs::read_to_string);
        let [before, after] =
            sources.each_ref().map(|it| Module::parse(it.as_ref().ok()?, format).ok());
        let (before, after) = (before?, after?);
        let verdict = before.validate(&after, before.function_names().first()?, &options)?;
        let is_internal =
            matches!(&verdict, Verdict::Unknown(it) if it.category == UnknownKind::Internal);
        let reason = verdict.certification().and_then(|it| it.reason.as_deref());
        assert!(
            !is_internal && !reason.is_some_and(|it| it.contains("bug")),
            "{path}: {verdict:?}"
        );
        verdict.certification().filter(|it| it.certified).map(drop)
    });
    // Most of the cases are wrong pairs.
    assert!(certified.count() >= 30);
}
