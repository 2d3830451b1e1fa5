//! The commands `run` and `compare`.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// Doubles every second element below `n`.
const BEFORE: &str = "\
func @double(%x: ptr, %y: ptr, %n: i64) {
  %any = slt 0, %n
  br %any, body, exit
body:
  %i = phi i64 [entry: 0, body: %next]
  %offset = shl %i, 2
  %from = add %x, %offset
  %to = add %y, %offset
  %v = load f32 [%from]
  %w = fadd %v, %v
  store [%to], %w
  %next = add %i, 2
  %more = slt %next, %n
  br %more, body, exit
exit:
  ret
}
";

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let wrong = "%late = eq %i, 6\n  %u = select %late, %v, %w\n  store [%to], %u";
    fs::write(folder.path().join("f.loop"), BEFORE).unwrap();
    fs::write(folder.path().join("g.loop"), BEFORE.replace("store [%to], %w", wrong)).unwrap();
    folder
}

/// The exit status, and all that was printed.
fn pipeproof(folder: &TempDir, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pipeproof"));
    let output = command.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

#[track_caller]
fn expect(folder: &TempDir, arguments: &str, status: i32, text: &str) -> String {
    let (found, printed) = pipeproof(folder, arguments);
    assert!(found == status && printed.contains(text), "{arguments} gave {found}:\n{printed}");
    printed
}

#[test]
fn run_shows_what_a_function_writes() {
    let (folder, given) = (folder(), "run f.loop n=3 --memory x=f32:1.5,0,-4");
    expect(
        &folder,
        given,
        0,
        "[%y] = f32 [3.0]\n  wrote  [%y + 8] = f32 [-8.0]\n  trips  2 of body",
    );
    expect(&folder, &format!("{given} --trace"), 0, "line 9: load f32 [%x + 8]: -4.0");
    expect(&folder, &format!("{given} --json"), 0, r#""values":["-8.0"]"#);
    expect(&folder, "run f.loop --trips 1000", 0, "entry > body x1000 > exit");
    expect(&folder, "run f.loop n=1000 --steps 100", 3, "did not end");
}

#[test]
fn compare_finds_each_trip_count_and_the_first_that_differs() {
    let folder = folder();
    let printed =
        expect(&folder, "compare f.loop f.loop --trips 0..4", 0, "entry > body x3 > exit");
    assert_eq!(printed.matches("16  same").count(), 4);
    expect(&folder, "compare f.loop g.loop --trips 0..4", 0, "same");
    expect(
        &folder,
        "compare f.loop g.loop --trips 0..9",
        1,
        "wrong value in memory with 4 iterations",
    );
}

#[test]
fn a_stored_witness_replays_until_the_fault_is_fixed() {
    let folder = folder();
    for source in ["check --json f.loop g.loop", "compare --json f.loop g.loop --trips 3..5"] {
        fs::write(folder.path().join("w.json"), expect(&folder, source, 1, "witness")).unwrap();
        expect(&folder, "run w.json", 1, "wrong value in memory with 4 iterations");
        expect(&folder, "run w.json f.loop f.loop", 0, "same: double");
    }
}

#[test]
fn bad_input_is_named() {
    let folder = folder();
    let line = r#"{"version":1,"before":"f.loop","after":"g.loop","function":"double"}"#;
    let few = line.replace('}', r#","witness":{"inputs":{"params":[],"seed":"0x0"}}}"#);
    for (name, text) in [
        ("none.json", line),
        ("later.json", &line.replace(":1", ":2")),
        ("cut.json", &line[..30]),
        ("few.json", &few),
        ("ill.loop", &BEFORE.replace("fadd %v", "fadd %w")),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (arguments, cause) in [
        ("run absent.loop", "absent.loop: cannot read it"),
        ("run f.loop m=1", "has no parameter m: it has (%x, %y, %n)"),
        ("run f.loop n=1.5", "is not a value of type i64"),
        ("run f.loop g.loop", "expected NAME=VALUE"),
        ("run f.loop --memory x=f16:1", "the types are"),
        ("run f.loop --function g", "there is no function g"),
        ("run ill.loop", "ill.loop:10"),
        ("run none.json", "holds no witness"),
        ("run later.json", "its version is 2"),
        ("run cut.json", "this is not a witness"),
        ("run few.json", "has 0 parameters"),
        ("compare f.loop ill.loop", "ill-formed"),
        ("compare f.loop g.loop --trips 3..3", "the range is empty"),
    ] {
        expect(&folder, arguments, 2, cause);
    }
}

#[test]
fn a_witness_keeps_its_length_of_vectors() {
    let folder = TempDir::new().unwrap();
    let right = include_str!("cases/sve_predicates.before.mir");
    fs::write(folder.path().join("f.mir"), right).unwrap();
    fs::write(folder.path().join("g.mir"), right.replace("PTRUE_S 31", "PTRUE_S 4")).unwrap();
    expect(&folder, "check f.mir g.mir", 1, "vector length: 256 bits");
    let json = expect(&folder, "check --json f.mir g.mir", 1, r#""vector_bits":256"#);
    fs::write(folder.path().join("witness.json"), json).unwrap();
    expect(&folder, "run witness.json", 1, "vector length: 256 bits");
    expect(&folder, "run witness.json --vector-bits 128", 0, "same: f");
    expect(&folder, "compare f.mir g.mir --trips 0..1 --vector-bits 512", 1, "512 bits");
    // A contract holds of the lanes too.
    fs::write(folder.path().join("h.mir"), right.replace("LD1W_IMM %4", "LD1W_IMM %3")).unwrap();
    expect(&folder, "check f.mir h.mir", 1, "reads memory that it should not");
    expect(&folder, "check f.mir h.mir --vector-bits 128 --assume n>=4 --timeout 2", 3, "unknown");
    expect(&folder, "run f.mir --vector-bits 4096", 2, "only a power of two from 128 to 2048");
    expect(&folder, "check f.mir g.mir --vector-bits 384", 2, "expected a power of two");
}
