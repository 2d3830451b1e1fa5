//! `pipeproof reduce` on files, and the blame.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::builds::{HEXAGON, project, shell, stderr};
use crate::common::{corpus, pipeproof};

fn run(folder: &Path, arguments: &str) -> Vec<Value> {
    pipeproof(folder, arguments.split(' ').chain(["--llc", "llc-22", "--json"])).json()
}

/// Whether the RUN lines of `test` pass, with `flags` added to llc's.
fn passes(test: &Path, flags: &str) -> bool {
    let text = fs::read_to_string(test).unwrap();
    let lines: Vec<_> =
        text.lines().filter_map(|line| line.split_once(" RUN: ")).map(|it| it.1).collect();
    let script = lines.join(" && ").replace("%s", test.to_str().unwrap()).replace("%t", "out");
    let script = script.replacen("llc ", &format!("llc {flags} "), 1);
    let ran = shell(test.parent().unwrap(), &format!("PATH=$(llvm-config-22 --bindir); {script}"));
    assert!(!stderr(&ran).contains("not found") || ran.status.success(), "{}", stderr(&ran));
    ran.status.success()
}

#[test]
#[ignore = "needs LLVM 22, lld and QEMU"]
fn a_finding_of_cc_becomes_a_report_in_one_command() {
    let folder = project();
    let folder = folder.path();
    shell(folder, &format!("$cc {HEXAGON} -g -mllvm -enable-misched -c $PWD/halve.c"));
    let kept = fs::read_to_string(folder.join("halve.o.pipeproof/halve.c.ll")).unwrap();
    let reduced = run(folder, "reduce halve.o.pipeproof --out report --budget 10").remove(0);
    assert!(reduced["source"].as_str().unwrap().len() < kept.len() / 2);
    assert!(kept.contains("-enable-misched") && !reduced["flags"].to_string().contains("misched"));
    assert_eq!(reduced["blame"]["part"], "classic_expander");
    assert_eq!(reduced["reproduced"], "yes", "{reduced}");

    let report = folder.join("report");
    let issue = fs::read_to_string(report.join("issue.md")).unwrap();
    assert!(issue.contains("define ") && issue.contains("stage  cycle"), "{issue}");
    assert!(!issue.contains(folder.to_str().unwrap()) && !issue.contains("/usr/"), "{issue}");
    let test = report.join("test.ll");
    assert!(!passes(&test, "") && passes(&test, "-enable-pipeliner=false"));
    assert_eq!(run(&report, "llc test.ll")[0]["signature"], reduced["signature"]);
    let shown = shell(&report, "./reproduce.sh");
    assert!(
        !shown.status.success() && shown.stdout == fs::read(report.join("output.txt")).unwrap()
    );
}

#[test]
#[ignore = "needs LLVM 22, lld and QEMU"]
fn the_window_scheduler_is_blamed_for_its_own_fault() {
    let folder = tempfile::tempdir().unwrap();
    let source = "float u[256][256], v[256][256];
      void f(int c) { for (int r = 1; r < 256; r++) u[r][c] = u[r - 1][c] + v[r][c]; }";
    fs::write(folder.path().join("in.cpp"), source).unwrap();
    let arguments = "reduce in.cpp --preset hexagon-unrolled --out . --budget 0";
    let reduced = run(folder.path(), arguments).remove(0);
    assert_eq!(reduced["blame"]["part"], "window_scheduler");
    assert_eq!(reduced["reproduced"], "yes", "{reduced}");
    let test = folder.path().join("test.ll");
    assert!(!passes(&test, "") && passes(&test, "-window-sched=off"));
}

#[test]
#[ignore = "needs LLVM 22, lld, QEMU and ../shared"]
fn a_folder_that_has_only_pairs_is_reduced_with_the_preset_that_it_is_named_after() {
    let folder = tempfile::tempdir().unwrap();
    let kept = folder.path().join("kept/aarch64-default");
    fs::create_dir_all(&kept).unwrap();
    for side in ["before", "after"] {
        let from = corpus().join(format!("bugs/aarch64/default_short_trip_22.{side}.mir"));
        fs::copy(from, kept.join(format!("in.f.{side}.mir"))).unwrap();
    }
    fs::write(folder.path().join("issue.md"), "the user's own").unwrap();
    let refused = pipeproof(folder.path(), "reduce kept --llc llc-22 --out .".split(' '));
    assert!(refused.status == 2 && refused.stderr.contains("issue.md: a report would replace it"));
    let reduced = run(folder.path(), "reduce kept --out report --budget 0").remove(0);
    assert_eq!(reduced["signature"], "classic-wrong-value-when-kernel-is-skipped");
    assert!(reduced["flags"].to_string().contains("-aarch64-enable-pipeliner"));
}

#[test]
#[ignore = "needs LLVM 22 and ../shared"]
fn each_loop_of_a_function_answers_for_itself() {
    let folder = tempfile::tempdir().unwrap();
    let source = "void f(unsigned *restrict a, unsigned *restrict b, unsigned *restrict c, long n, unsigned k) {
      for (long i = 0; i < n; i++) a[i] = b[i] * k;
      unsigned x = 3;
      for (long i = 0; i < n; i++) c[i] = b[i] * x, x = k;
    }";
    fs::write(folder.path().join("two.c"), source).unwrap();
    let row = run(folder.path(), "llc two.c --preset aarch64-mve").remove(0);
    assert_eq!(row["shapes"].to_string(), r#"["mve","classic"]"#);
    assert!(row["signature"].as_str().unwrap().starts_with("classic-"), "{row}");
    assert_eq!(row["blame"]["part"], "classic_expander");

    let row = run(&corpus(), "llc stress/asm_label.ll --preset aarch64-mve").remove(0);
    assert_eq!((row["shapes"].to_string(), &row["ii"][0]), (r#"["classic"]"#.into(), &2.into()));
}
