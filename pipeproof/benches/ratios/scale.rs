//! How the cost grows: with the functions in a file, and with the instructions in a loop.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use pipeproof_ir::{Function, text};
use pipeproof_transform::{Expander, Machine, Unroll, pipeline};
use pipeproof_validator::{Options, Verdict, validate};

use crate::measure::{self, Cost};

/// Loop bodies that LLVM pipelines, in which `K` stands for a number that differs each time.
const BODIES: [&str; 4] = [
    "s += a[i] * b[i] * K;",
    "b[i] = (a[i] * s + K) * a[i] + 2;",
    "float v = a[i] * s + K; b[i] = v * v; t += v;",
    "b[i] = ((a[i] * s + K) * a[i + 1] + 3) * s;",
];

/// C with `count` functions, of a loop each.
pub(crate) fn source(count: usize) -> String {
    let function = |number: usize| {
        let body = BODIES[number % BODIES.len()].replace('K', &format!("{number}.5f"));
        let parameters = "int n, const float *restrict a, float *restrict b, float s";
        format!(
            "float f{number}({parameters}) {{ float t = 0; for (int i = 0; i < n; i++) {{ {body} }} return s + t; }}\n"
        )
    };
    (0..count).map(function).collect()
}

/// A pair of files of `count` functions, and what it cost llc to write the second.
pub(crate) fn make_pair(scratch: &Path, count: usize) -> ([PathBuf; 2], Cost) {
    let file = |extension: &str| scratch.join(format!("{count}.{extension}"));
    fs::write(file("c"), source(count)).expect("a source file");
    let flags = "--target=aarch64-linux-gnu -mcpu=neoverse-v1 -O2 -fno-vectorize -fno-unroll-loops -S -emit-llvm -o";
    measure::once(Command::new("clang-22").args(flags.split(' ')).args([file("ll"), file("c")]));
    let pair = [file("before.mir"), file("after.mir")];
    measure::once(
        measure::llc().args(["-stop-before=pipeliner", "-o"]).args([&pair[0], &file("ll")]),
    );
    let cost = measure::program(
        measure::llc().args(["-stop-after=pipeliner", "-o"]).args([&pair[1], &file("ll")]),
    );
    let verdicts = measure::pipeproof().args(["check", "--json"]).args(&pair).output();
    let verdicts = String::from_utf8(verdicts.expect("check runs").stdout).expect("JSON");
    assert_eq!(
        verdicts.matches(r#""verdict":"proved""#).count(),
        count,
        "each function is pipelined and proved"
    );
    (pair, cost)
}

pub(crate) fn many_functions(scratch: &Path) {
    let ((few, _), (many, llc)) = (make_pair(scratch, 100), make_pair(scratch, 1000));
    let unchanged = measure::check(1, &[&many[0], &many[0]]);
    let (few, many) = (measure::check(1, &few), measure::check(1, &many));
    measure::row("1,000 functions in a file", many.time, "llc writing it", llc.time);
    measure::row("The same", many.time, "100 functions", few.time);
    measure::memory_row("Its peak memory", many.peak_bytes, "100 functions", few.peak_bytes);
    measure::row("The same file, unchanged", unchanged.time, "pipelined", many.time);
}

/// A loop of `lanes` independent load, multiply, add and store chains.
fn wide_loop(lanes: usize) -> Function {
    let mut body = String::new();
    for lane in 0..lanes {
        let at = 4 * lane;
        let _ = writeln!(body, "%x{lane} = load f32 [%p + {at}]\n%y{lane} = fmul %x{lane}, %s");
        let _ = writeln!(body, "%z{lane} = fadd %y{lane}, {lane}.5\nstore [%q + {at}], %z{lane}");
    }
    let step = 4 * lanes;
    let source = format!(
        "func @f(%a: ptr noalias, %b: ptr noalias, %end: ptr, %s: f32) {{\njump body\nbody:
        %p = phi ptr [entry: %a, body: %p1]\n%q = phi ptr [entry: %b, body: %q1]\n{body}
        %p1 = add %p, {step}\n%q1 = add %q, {step}\n%more = ne %p1, %end\nbr %more, body, exit\nexit:\nret\n}}"
    );
    text::parse(&source).expect("a function").remove(0)
}

fn machine() -> Machine {
    Machine::built_in("neoverse-v1").expect("it is built in")
}

/// With a fixed unroll, so that AFTER grows as BEFORE does.
fn mve() -> pipeproof_transform::Options {
    pipeproof_transform::Options {
        expander: Expander::Mve,
        unroll: Unroll::Exactly(2),
        ..<_>::default()
    }
}

pub(crate) fn long_loop() {
    let [short, long] = [12, 120].map(|lanes| {
        let before = wide_loop(lanes);
        let after = pipeline(&before, &machine(), mve()).function;
        let Verdict::Proved(proof) = validate(&before, &after, &Options::default()) else {
            panic!("no proof")
        };
        let shape = format!(
            "{} instructions (S = {}, U = {})",
            4 * lanes,
            proof.loops[0].stages,
            proof.loops[0].unroll
        );
        (shape, measure::closure(|| validate(&before, &after, &Options::default())))
    });
    measure::row(&format!("A loop of {}", long.0), long.1, &short.0, short.1);
}

pub(crate) fn generated_loops() {
    let (functions, machine) =
        ((0..1000).map(pipeproof_fuzzgen::seeded).collect::<Vec<_>>(), machine());
    let (started, mut loops) = (measure::processor_time(), 0);
    for before in &functions {
        let after = pipeline(before, &machine, <_>::default());
        let verdict = validate(before, &after.function, &Options::default());
        assert!(matches!(verdict, Verdict::Proved(_) | Verdict::Unchanged), "{before}");
        loops += after.loops.iter().filter(|report| report.outcome.is_ok()).count() as u32;
    }
    measure::row(
        "Pipelining and proving a generated loop",
        (measure::processor_time() - started) / loops,
        "300 a second",
        Duration::from_secs(1) / 300,
    );
}
