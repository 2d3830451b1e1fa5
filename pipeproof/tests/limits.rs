//! Large input, programs that misbehave, and signals. Every run has a cap on memory and on time.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wait4::Wait4;

use crate::common::{corpus, root};

/// Processor time does not depend on the machine's load. The cap on the clock is only for hangs.
/// A job in the background inherits some signals as ignored.
const CAPS: &str = r#"ulimit -v 3000000; ulimit -t 90; exec env --default-signal "$@""#;
const HANG: Duration = Duration::from_secs(300);

const VERSION: &str = r#"case "$*" in *--version*) echo "LLVM version 22.1.8"; exit;; esac"#;
const HANGS_IN_A_CHILD: &str = "sleep 600 & echo $! > child.new; mv child.new child; wait";
const GATE: &str = "llc k.ll --llc ./tool --preset aarch64-mve";

struct Ended {
    status: ExitStatus,
    /// Both streams.
    output: String,
    processor: Duration,
    peak_megabytes: u64,
}

impl Ended {
    #[track_caller]
    fn expect(&self, code: i32, words: &str) {
        let Self { status, output, .. } = self;
        assert!(status.code() == Some(code) && output.contains(words), "{status}: {output}");
    }
}

/// A folder with a right pair, `sum.*.loop`, and a file for llc, `k.ll`.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        let this = Self(tempfile::tempdir().unwrap());
        for name in ["sum.before.loop", "sum.after.loop"] {
            this.write(name, fs::read(root().join("pipeproof/tests/library").join(name)).unwrap());
        }
        this.write("k.ll", "target triple = \"aarch64\"\ndefine void @f() {\n  ret void\n}\n");
        this
    }

    /// The same, with a script called `tool`.
    fn with_tool(lines: &[&str]) -> Self {
        let this = Self::new();
        this.write("tool.txt", format!("#!/bin/sh\n{}\n", lines.join("\n")));
        // A file that this process has written may still be open in the child of another test.
        assert!(
            Command::new("cp")
                .args(["tool.txt", "tool"])
                .current_dir(&this.0)
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(this.0.path().join("tool"), PermissionsExt::from_mode(0o755)).unwrap();
        this
    }

    fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    fn start(&self, arguments: &str) -> Child {
        let log = File::create(self.0.path().join("log")).unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", CAPS, "sh", env!("CARGO_BIN_EXE_pipeproof")])
            .args(arguments.split(' '));
        command.current_dir(&self.0).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
    }

    fn finish(&self, mut child: Child) -> Ended {
        // The peak in a child's `rusage` starts from that of this process, with all its tests.
        let peak = Cell::new(0);
        let has_ended = || {
            peak.set(peak_megabytes(child.id()).unwrap_or(peak.get()));
            has_ended(child.id())
        };
        if !comes_true(has_ended) {
            child.kill().unwrap();
        }
        let usage = child.wait4().unwrap();
        Ended {
            status: usage.status,
            output: self.read("log"),
            processor: usage.rusage.utime + usage.rusage.stime,
            peak_megabytes: peak.get(),
        }
    }

    fn run(&self, arguments: &str) -> Ended {
        self.finish(self.start(arguments))
    }

    /// Waits for the end of the child of [`HANGS_IN_A_CHILD`], if it got so far as to have one.
    fn expect_no_child(&self) {
        let child = self.read("child").trim().parse();
        assert!(child.is_err() || comes_true(|| has_ended(*child.as_ref().unwrap())));
    }
}

fn comes_true(condition: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !condition() && started.elapsed() < HANG {
        std::thread::sleep(Duration::from_millis(10));
    }
    condition()
}

/// The fields of a process's `stat`, from its state on.
fn stat(pid: u32) -> Option<Vec<String>> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(line.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

/// The most memory that a live process has held, since it last became another program.
fn peak_megabytes(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? >> 10)
}

fn has_ended(pid: u32) -> bool {
    stat(pid).is_none_or(|fields| fields[0] == "Z")
}

fn send(signal: i32, to: &Child) {
    let line = format!("kill -{signal} {}", to.id());
    assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
}

/// A loop that copies `count` words from `%x` to `%y`, but for the one at `stray`, which goes over the
/// next word of `%x`. With `loads_first`, all its loads come before its stores.
fn copying_loop(count: usize, y: &str, stray: Option<usize>, loads_first: bool) -> String {
    let (mut loads, mut stores) = (String::new(), String::new());
    for word in 0..count {
        let (to, at) = if stray == Some(word) { ("%p", 4 * word + 4) } else { ("%q", 4 * word) };
        writeln!(loads, "%v{word} = load i32 [%p + {}]", 4 * word).unwrap();
        let list = if loads_first { &mut stores } else { &mut loads };
        writeln!(list, "store [{to} + {at}], %v{word}").unwrap();
    }
    let step = 4 * count;
    format!(
        "func @f(%n: i64, %x: ptr noalias, %y: ptr noalias) {{\njump b\nb:
        %left = phi i64 [entry: %n, b: %rest]\n%p = phi ptr [entry: %x, b: %p1]
        %q = phi ptr [entry: {y}, b: %q1]\n{loads}{stores}%p1 = add %p, {step}\n%q1 = add %q, {step}
        %rest = sub %left, 1\n%more = ne %rest, 0\nbr %more, b, exit\nexit:\nret\n}}\n"
    )
}

fn copying_pair(count: usize, y: &str, stray: Option<usize>) -> Bench {
    let bench = Bench::new();
    bench.write("a.loop", copying_loop(count, y, stray, false));
    bench.write("b.loop", copying_loop(count, y, stray, true));
    bench
}

#[test]
fn ten_thousand_accesses_are_proved_in_little_memory() {
    let ended = copying_pair(5000, "%y", None).run("check a.loop b.loop --timeout 1000");
    ended.expect(0, "proved");
    assert!(ended.peak_megabytes < 200, "{}", ended.peak_megabytes);
}

#[test]
fn one_store_among_many_that_a_load_may_not_pass_is_found() {
    for stray in [0, 20, 70, 98] {
        copying_pair(100, "%y", Some(stray)).run("check a.loop b.loop").expect(1, "refuted");
    }
}

#[test]
fn the_time_limit_holds_where_each_pair_of_accesses_must_be_compared() {
    let ended = copying_pair(30_000, "%x", None).run("check a.loop b.loop --timeout 1");
    ended.expect(3, "the time limit was reached");
    assert!(ended.processor < Duration::from_millis(2500), "{:?}", ended.processor);
}

#[test]
fn the_time_limit_holds_in_reading_and_leaves_no_child() {
    let bench = Bench::with_tool(&[VERSION, HANGS_IN_A_CHILD]);
    bench.write("f.s", "f:\n  ret\n");
    let ended = bench.run("check f.s f.s --target aarch64 --llvm-mc ./tool --timeout 0.5");
    ended.expect(3, "the time limit was reached while the files were being read");
    bench.expect_no_child();
}

#[test]
fn the_time_limit_holds_in_unrolling_and_vectorising() {
    let mut text = "func @f(%x: ptr, %n: i32) ptr32 {\njump l0\n".to_owned();
    for l in 0..4000_u32 {
        let from = l.checked_sub(1).map_or("entry".into(), |it| format!("l{it}"));
        let _ = writeln!(
            text,
            "l{l}: unroll 2\n%i{l} = phi i32 [{from}: %n, l{l}: %j{l}]
            %p{l} = phi ptr [{from}: %x, l{l}: %q{l}]\n%s{l} = phi i32 [{from}: 0, l{l}: %t{l}]
            %a{l} = load i32 [%p{l}]\n%t{l} = add %s{l}, %a{l}\n%q{l} = add %p{l}, 4
            %j{l} = sub %i{l}, 1\n%m{l} = ne %j{l}, 0\nbr %m{l}, l{l}, l{}",
            l + 1
        );
    }
    let bench = Bench::new();
    bench.write("f.loop", text + "l4000:\nret %t3999\n}\n");
    for command in ["unroll", "vectorize"] {
        let ended = bench.run(&format!("{command} f.loop -o g.loop --timeout 3"));
        ended.expect(3, "the time limit was reached while it was being transformed");
        assert!(ended.processor < Duration::from_secs(6), "{:?}", ended.processor);
    }
}

fn nest(depth: usize) -> String {
    let mut text = "func @f(%again: i1) {\njump h0\n".to_owned();
    (0..depth).for_each(|at| writeln!(text, "h{at}:\njump h{}", at + 1).unwrap());
    writeln!(text, "h{depth}:\njump t{depth}").unwrap();
    (0..depth).for_each(|at| writeln!(text, "t{}:\nbr %again, h{at}, t{at}", at + 1).unwrap());
    text + "t0:\nret\n}\n"
}

#[test]
fn a_nest_is_refused_just_past_the_stated_depth() {
    let bench = Bench::new();
    for (depth, code, words) in [(1000, 0, "unchanged"), (1001, 3, "nested more than 1000 deep")] {
        bench.write("f.loop", nest(depth));
        bench.run("check f.loop f.loop").expect(code, words);
    }
    bench.write("f.loop", nest(10_000));
    let ended = bench.run("pipeline f.loop -o g.loop");
    ended.expect(2, "nested more than 1000 deep");
    assert!(ended.peak_megabytes < 200, "{}", ended.peak_megabytes);
}

#[test]
fn too_long_a_function_is_refused_before_it_takes_memory() {
    let bench = Bench::new();
    bench.write("f.loop", format!("func @f() {{\n{}ret\n}}\n", "call @g()\n".repeat(2_000_000)));
    let ended = bench.run("check f.loop f.loop");
    ended.expect(2, "the function has over 2000000 statements");
    assert!(ended.peak_megabytes < 200, "{}", ended.peak_megabytes);
}

#[test]
#[ignore = "needs the corpus"]
fn ctrl_c_stops_the_exact_scheduler_during_a_query() {
    let bench = Bench::new();
    bench.write("f.loop", fs::read(corpus().join("stress/slow_exact.loop")).unwrap());
    let child =
        bench.start("pipeline f.loop -o g.loop --scheduler exact --machine vliw --timeout 1000");
    let ticks = || stat(child.id()).map_or(0, |fields| fields[11].parse().unwrap());
    assert!(comes_true(|| ticks() > 100 || has_ended(child.id())));
    send(2, &child);
    assert_eq!(bench.finish(child).status.signal(), Some(2));
}

#[test]
#[ignore = "needs the corpus"]
fn a_witness_of_sixteen_million_iterations_takes_little_memory() {
    let bench = Bench::new();
    for side in ["before", "after"] {
        let path = corpus().join(format!("traps/aarch64/late_fault.{side}.mir"));
        bench.write(format!("{side}.mir"), fs::read(path).unwrap());
    }
    let ended = bench.run("check before.mir after.mir --timeout 1000");
    ended.expect(1, "refuted");
    assert!(ended.peak_megabytes < 200, "{}", ended.peak_megabytes);
}

#[test]
fn an_llc_that_floods_is_stopped() {
    for stream in ["yes", "yes >&2"] {
        let ended = Bench::with_tool(&[VERSION, stream]).run(&format!("{GATE} --timeout 100"));
        assert!(ended.output.contains("it wrote over 256 MiB"), "{}", ended.output);
        assert!(!ended.status.success() && ended.peak_megabytes < 400, "{}", ended.peak_megabytes);
    }
}

#[test]
fn an_llc_that_never_gives_its_version_is_given_up() {
    let bench = Bench::with_tool(&[HANGS_IN_A_CHILD]);
    bench.run(GATE).expect(2, "the time limit was reached");
    bench.expect_no_child();
}

#[test]
fn a_time_out_leaves_no_child_of_llc() {
    let bench = Bench::with_tool(&[VERSION, HANGS_IN_A_CHILD]);
    let ended = bench.run(&format!("{GATE} --timeout 0.5"));
    assert!(ended.status.code().is_some_and(|it| it != 0), "{}", ended.output);
    bench.expect_no_child();
}

#[test]
fn no_signal_leaves_a_child_of_any_tool() {
    let assembly = "check f.s f.s --target aarch64 --llvm-mc ./tool";
    for (signal, command) in
        [(2, GATE), (15, GATE), (9, GATE), (2, assembly), (15, "cc ./tool -c k.c")]
    {
        let bench = Bench::with_tool(&[VERSION, HANGS_IN_A_CHILD]);
        bench.write("f.s", "f:\n  ret\n");
        let child = bench.start(command);
        assert!(comes_true(|| !bench.read("child").is_empty() || has_ended(child.id())));
        send(signal, &child);
        let ended = bench.finish(child);
        assert_eq!(ended.status.signal(), Some(signal), "{command}: {}", ended.output);
        bench.expect_no_child();
    }
}

#[test]
fn no_output_overwrites_an_input_or_another_output() {
    let bench = Bench::with_tool(&[VERSION]);
    let path = |name| bench.0.path().join(name);
    symlink("sum.before.loop", path("soft")).unwrap();
    symlink("new", path("dangling")).unwrap();
    fs::hard_link(path("sum.before.loop"), path("hard")).unwrap();
    bench.write("db.json", r#"[{"directory": ".", "file": "k.c", "command": "./tool -c k.c"}]"#);
    bench.write("k.c", "int k;");
    bench.write("model", fs::read(root().join("transform/machines/vliw.toml")).unwrap());
    let inputs =
        || ["sum.before.loop", "k.ll", "k.c", "db.json", "model", "tool"].map(|it| bench.read(it));
    let originals = inputs();
    for command in [
        "pipeline sum.before.loop -o sum.before.loop",
        "pipeline sum.before.loop -o new --write-schedule ./sum.before.loop",
        "pipeline sum.before.loop -o new --write-schedule missing/../new",
        "pipeline sum.before.loop -o new --write-schedule dangling",
        "pipeline sum.before.loop -o model --machine model",
        "unroll sum.before.loop -o soft",
        "vectorize sum.before.loop -o hard",
        "check sum.before.loop sum.after.loop --report hard",
        "check sum.before.loop sum.after.loop --report new --emit-smt new",
        "check sum.before.loop sum.after.loop --report 0-sum.json --certificates .",
        &format!("{GATE} --junit k.ll"),
        &format!("{GATE} --junit tool"),
        "project db.json --junit k.c",
        "project db.json --report db.json",
        "project db.json --junit new --report new",
    ] {
        bench.run(command).expect(2, "would overwrite");
        assert!(inputs() == originals && !path("new").exists(), "{command}");
    }
    bench
        .run("pipeline sum.before.loop -o /dev/null --write-schedule /dev/null")
        .expect(0, "proved");
    bench.run("check . --report r.html --emit-smt . --certificates .").expect(0, "proved");
}

#[test]
fn any_number_of_jobs_will_do() {
    Bench::new().run("check . --jobs 100000").expect(0, "proved");
}

#[test]
fn junit_holds_no_character_that_xml_forbids() {
    let bench = Bench::with_tool(&[VERSION, "exit 1"]);
    bench.write("a\u{fffe}\u{ffff}\u{1}.ll", bench.read("k.ll"));
    bench.run("llc . --llc ./tool --preset aarch64-mve --junit out.xml");
    assert!(bench.read("out.xml").contains(r"a\u{fffe}\u{ffff}\u{1}.ll"), "{}", bench.read("log"));
    assert!(!bench.read("out.xml").contains(['\u{fffe}', '\u{ffff}', '\u{1}']));
}

#[test]
fn a_witness_for_a_path_that_is_not_utf8_replays() {
    let bench = Bench::new();
    bench.write(OsStr::from_bytes(b"\xff.before.loop"), "func @f(%a: i8) {\nret %a\n}");
    bench.write(OsStr::from_bytes(b"\xff.after.loop"), "func @f(%a: i8) {\nret i8 1\n}");
    bench.write("witness.json", bench.run("check . --json").output);
    bench.run("run witness.json").expect(1, "refuted");
}

#[test]
fn line_ends_of_cr_alone_are_named() {
    let bench = Bench::new();
    for extension in ["loop", "mir", "mlir", "s"] {
        bench.write(format!("f.{extension}"), bench.read("sum.before.loop").replace('\n', "\r"));
        bench
            .run(&format!("check f.{extension} f.{extension}"))
            .expect(2, "a carriage return (CR)");
    }
}
