//! `pipeproof llc`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::builds::{project, script, shell};
use crate::common::{Ran, pipeproof, root};

fn gate(folder: &Path, arguments: &str) -> Ran {
    pipeproof(folder, ["llc"].into_iter().chain(arguments.split_whitespace()))
}

/// A folder with `./llc`, which fails on a function as its name says, and `in.ll`.
fn faked(functions: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let fake = root().join("pipeproof/tests/llvm/fake-llc.py");
    std::os::unix::fs::symlink(fake, folder.path().join("llc")).unwrap();
    let define = |name| format!("define void @\"{name}\"() {{\r\n  ret void\r\n}}\r\n");
    let text: String = functions.iter().map(define).collect();
    fs::write(folder.path().join("in.ll"), format!("\u{feff}{text}")).unwrap();
    folder
}

fn column<'a>(rows: &'a [Value], key: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[key].as_str().unwrap_or("")).collect()
}

#[test]
fn a_crash_or_a_hang_costs_only_its_own_function() {
    let folder = faked(&["a", "asserts", "b", "dies_quietly", "hangs", "c"]);
    let arguments = "in.ll --llc ./llc --preset aarch64-mve --timeout 8 --json --keep kept";
    let ran = gate(folder.path(), arguments);
    let (rows, fine) = (ran.json(), "not_pipelined");
    assert_eq!(ran.status, 1);
    assert_eq!(column(&rows, "verdict"), [fine, "crashed", fine, "crashed", "crashed", fine]);
    let assertion = "crash-assertion-stage-last-failed";
    assert_eq!(column(&rows, "signature"), ["", assertion, "", "crash", "hang", ""]);
    let kept = fs::read_to_string(folder.path().join("kept/aarch64-mve/in.hangs.ll")).unwrap();
    assert_eq!(kept.matches("ret void").count(), 1);
}

#[test]
fn a_known_crash_passes_and_a_run_that_checked_nothing_says_so() {
    let folder = faked(&["asserts", "a<b&c"]);
    let arguments = "in.ll --llc ./llc --baseline ./llc --preset aarch64-mve --junit out.xml";
    let ran = gate(folder.path(), arguments);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    assert!(ran.stdout.contains("known fault: asserts in in.ll"), "{}", ran.stdout);
    assert!(ran.stderr.contains("NOTHING WAS PIPELINED"));
    let xml = fs::read_to_string(folder.path().join("out.xml")).unwrap();
    assert!(xml.contains(r#"name="a&lt;b&amp;c""#) && xml.contains(r#"failures="0""#), "{xml}");
    assert!(xml.contains(">known fault: crashed: Assertion"), "{xml}");
}

#[test]
fn output_that_is_not_the_modules_mir_is_an_error() {
    let cases = [
        ("says_nothing", "printed nothing"),
        ("babbles", "is no MIR"),
        ("vanishes", "lacks the function"),
    ];
    for (function, message) in cases {
        let ran = gate(faked(&["a", function]).path(), "in.ll --llc ./llc --preset aarch64-mve");
        assert!(ran.status == 2 && ran.stderr.contains(message), "{}", ran.stderr);
    }
}

#[test]
fn with_no_preset_each_run_line_is_a_run_or_a_reason() {
    let folder = faked(&["a"]);
    assert!(gate(folder.path(), "in.ll --llc ./llc").stderr.contains("give a --preset"));
    let lines = "; RUN: llc -O1 -mcpu=a < %s | FileCheck %s\n; RUN: not llc %s\n; RUN: llc -mtriple=absent %s\n";
    fs::write(folder.path().join("test.ll"), format!("{lines}define void @a() {{\n}}\n")).unwrap();
    let ran = gate(folder.path(), ". --llc ./llc --json -- -O3");
    let rows = ran.json();
    assert_eq!(column(&rows, "verdict"), ["skipped", "not_pipelined", "skipped", "skipped"]);
    assert_eq!(column(&rows, "preset"), ["run-1", "run-1", "run-2", "run-3"]);
    assert_eq!((ran.status, rows[1]["flags"].to_string()), (0, r#"["-mcpu=a","-O3"]"#.into()));
    assert_eq!(gate(folder.path(), ". --llc ./llc --require-pipelining").status, 1);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_reduced_test_is_decided_with_each_undef_as_one_value() {
    let tests = root().join("pipeproof/tests/llvm");
    let rows = gate(&tests, "undef.ll --llc llc-22 --json").json();
    assert_eq!(column(&rows, "verdict"), ["proved"]);
    assert_eq!(rows[0]["undef_is_one_value"], true);
    let rows =
        gate(&tests, "undef.ll --llc llc-22 --preset hexagon-default --timeout 2 --json").json();
    assert_eq!(column(&rows, "verdict"), ["unknown"]);

    let folder = tempfile::tempdir().unwrap();
    let edit = r#"case "$*" in *-stop-after*) llc-22 "$@" | sed 's/M2_mpyi/A2_add/';; *) llc-22 "$@";; esac"#;
    script(folder.path(), "llc", edit);
    let ran = gate(&tests, &format!("undef.ll --llc {}/llc", folder.path().display()));
    assert!(
        ran.status == 1 && ran.stdout.contains("taken as one arbitrary value"),
        "{}",
        ran.stdout
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_reduced_test_is_decided_with_null_and_undef_as_memory_of_their_own() {
    let folder = tempfile::tempdir().unwrap();
    let test = fs::read_to_string(root().join("pipeproof/tests/llvm/null.ll")).unwrap();
    let verdict = |test: &str, both: &str, after: &str| {
        fs::write(folder.path().join("test.ll"), test).unwrap();
        let edit = format!(
            r#"case "$*" in *-stop-after*) edit='{after}';; esac; llc-22 "$@" | sed "{both}; $edit""#
        );
        script(folder.path(), "llc", &edit);
        let rows = gate(folder.path(), "test.ll --llc ./llc --json").json();
        assert_eq!(rows[0]["undef_is_one_value"], true);
        rows[0]["verdict"].as_str().unwrap().to_owned()
    };
    for test in [test.clone(), test.replace("ret void", "unreachable")] {
        assert_eq!(verdict(&test, "", ""), "proved");
        assert_eq!(verdict(&test, "", "s/M2_mpyi/A2_add/"), "refuted");
    }
    assert_eq!(verdict(&test.replace("ret void", "br label %exit"), "", ""), "proved");
    // If the store is through the load's own `undef`, their order matters.
    let one_pointer = r"s/PS_storeriabs 0,\(.*\)ptr null/S2_storeri_io %5, 0,\1ptr undef/";
    assert_eq!(verdict(&test, one_pointer, ""), "refuted");
    // That one access is through `undef` does not let AFTER say so of a real one.
    let real = test.replace("ptr null", "ptr %p").replace("(i32 %n)", "(i32 %n, ptr %p)");
    assert_eq!(verdict(&real, "", ""), "proved");
    assert_eq!(verdict(&real, "", "s/%ir.p\\b/`ptr undef`/"), "unknown");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_change_that_cannot_be_judged_or_a_lost_loop_fails() {
    let folder = project();
    let folder = folder.path();
    let run = |llc: &str, flags: &str| {
        gate(folder, &format!("--llc {llc} --baseline llc-22 --preset hexagon-default {flags}"))
            .status
    };
    script(folder, "off", r#"exec llc-22 "$@" -enable-pipeliner=false"#);
    assert_eq!(
        [run("./off", "window.cpp"), run("./off", "window.cpp --require-pipelining")],
        [0, 1]
    );
    script(folder, "slower", r#"exec llc-22 "$@" -pipeliner-force-ii=2"#);
    fs::copy(root().join("pipeproof/tests/llvm/undef.ll"), folder.join("undef.ll")).unwrap();
    shell(folder, "llvm-as-22 undef.ll");
    assert_eq!(
        [run("llc-22", "undef.bc --timeout 2"), run("./slower", "undef.bc --timeout 2")],
        [0, 3]
    );
}

#[test]
fn bad_input_and_missing_tools_are_errors_that_say_what_to_do() {
    let folder = faked(&["rubbish"]);
    fs::write(folder.path().join("x86.ll"), "target triple = \"x86_64-linux\"\n").unwrap();
    fs::write(folder.path().join("in.c"), "").unwrap();
    let cases = [
        ("in.ll --llc ./llc --baseline ./llc", "in.ll (aarch64-mve): ./llc failed: llc: error"),
        ("x86.ll --llc ./llc", "its target is x86_64-linux"),
        ("absent.ll --llc ./llc", "absent.ll: No such file"),
        ("in.ll --llc ./absent", "apt install llvm-22"),
        ("in.c --llc ./llc --clang ./absent", "apt install clang-22"),
    ];
    for (arguments, message) in cases {
        let ran = gate(folder.path(), &format!("--preset aarch64-mve {arguments}"));
        assert!(ran.status == 2 && ran.stderr.contains(message), "{arguments}: {}", ran.stderr);
    }
}

#[test]
#[ignore = "needs LLVM 19 and 22, and ../shared"]
fn faults_that_the_baseline_lacks_are_regressions() {
    let bugs = root().join("../shared/corpus/bugs/aarch64");
    let run = |llc: &str, change: &str| {
        let presets = "--preset aarch64-mve,aarch64-default";
        let ran = gate(&bugs, &format!(". {presets} --json --llc {llc} --baseline llc-22"));
        let rows: Vec<_> = ran.json().into_iter().filter(|row| row["change"] == change).collect();
        (ran.status, column(&rows, "file").join(" "))
    };
    let (status, worse) = run("llc-19", "regression");
    assert_eq!(status, 1);
    for fault in ["flags_19", "phi_swap_19", "store_store_19", "noalias_select_19", "store_load_19"]
    {
        assert!(worse.contains(fault), "{fault} is not in {worse}");
    }
    let (status, known) = run("llc-22", "known");
    assert!(status == 0 && known.contains("alias_scope_22"), "{known}");
    // llc 22 orders this one rightly, but keeps operands whose selects a later pass takes to be apart.
    let of_19: Vec<_> = known.split(' ').filter(|file| file.contains("_19")).collect();
    assert_eq!(of_19, ["./mve_noalias_select_19.c"]);
}

#[test]
#[ignore = "needs LLVM 19 and 22, and ../shared"]
fn mir_is_checked_and_what_is_kept_can_be_checked_again() {
    let folder = tempfile::tempdir().unwrap();
    let mir = root().join("../shared/corpus/bugs/aarch64/default_phi_chain_22.before.mir");
    fs::copy(mir, folder.path().join("in.mir")).unwrap();
    let ran = gate(folder.path(), "in.mir --llc llc-22 --preset aarch64-default --keep kept");
    assert_eq!(ran.status, 1, "{}{}", ran.stdout, ran.stderr);
    assert!(ran.stdout.contains("--> kept/aarch64-default/in.f.after.mir:"), "{}", ran.stdout);
    assert_eq!(pipeproof(folder.path(), ["check", "kept"]).status, 1);
    assert_eq!(gate(folder.path(), "in.mir --llc llc-19 --preset aarch64-default").status, 2);
}

#[test]
#[ignore = "needs LLVM 19 and 22"]
fn each_listed_miscompile_is_still_one_and_spares_its_neighbour() {
    let folder = tempfile::tempdir().unwrap();
    let page = fs::read_to_string(root().join("docs/llvm-miscompiles.md")).unwrap();
    let entries: Vec<_> = page.split("\n### ").skip(1).collect();
    assert!(entries.len() >= 20);
    for entry in entries {
        let flags = entry.split('`').nth(1).unwrap();
        let llc = if flags.contains("--llc") { "" } else { "--llc llc-22" };
        let source = entry.split("```").nth(1).and_then(|it| it.strip_prefix('c')).unwrap();
        fs::write(folder.path().join("loop.c"), format!("{source}void g(void) {{}}")).unwrap();
        let rows = gate(folder.path(), &format!("loop.c {llc} --json {flags}")).json();
        let fault = if entry.contains("crashes") { "crashed" } else { "refuted" };
        assert_eq!(column(&rows, "verdict"), [fault, "not_pipelined"], "{entry}");
        let found =
            [&rows[0]["signature"], &rows[0]["blame"]["part"]].map(|it| it.as_str().unwrap());
        assert!(
            entry.contains(&format!("`{}`, blamed on `{}`", found[0], found[1])),
            "{found:?}: {entry}"
        );
    }
}
