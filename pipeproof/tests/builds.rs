//! `pipeproof cc` and `pipeproof project`, on the small project in `project/`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::common::{pipeproof, root};

const PIPEPROOF: &str = env!("CARGO_BIN_EXE_pipeproof");
pub(crate) const HEXAGON: &str =
    "clang-22 --target=hexagon-unknown-linux-musl -mcpu=hexagonv67 -O2";
const AARCH64: &str =
    "clang-22 --target=aarch64-linux-gnu -mcpu=neoverse-n1 -O2 -mllvm -aarch64-enable-pipeliner";

pub(crate) fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(root().join("pipeproof/tests/project")).unwrap().flatten() {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

/// Runs a line of shell, in which `$cc` is the launcher.
pub(crate) fn shell(folder: &Path, line: &str) -> Output {
    let mut command = Command::new("sh");
    command.args(["-c", line]).current_dir(folder).env("cc", format!("{PIPEPROOF} cc"));
    command.output().unwrap()
}

pub(crate) fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

pub(crate) fn script(folder: &Path, name: &str, body: &str) {
    fs::write(folder.join(name), format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
}

/// The name and the bytes of each file, which are then removed but for those of the project.
fn take_files(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let is_source = |name: &str| root().join("pipeproof/tests/project").join(name).exists();
    let files = fs::read_dir(folder).unwrap().flatten().filter(|it| it.path().is_file());
    let mut names: Vec<_> = files.map(|it| it.file_name().into_string().unwrap()).collect();
    names.sort();
    let take = |name: String| {
        let bytes = fs::read(folder.join(&name)).unwrap();
        fs::remove_file(folder.join(&name)).unwrap();
        (name, bytes)
    };
    names.into_iter().filter(|name| !is_source(name)).map(take).collect()
}

#[test]
fn another_compiler_may_link_but_compiles_only_with_warn() {
    let folder = tempfile::tempdir().unwrap();
    script(folder.path(), "gcc", r#"[ "$1" = '-###' ] || { echo "$@"; exit 7; }"#);
    let run = |line| shell(folder.path(), line);
    let linked = run("$cc ./gcc a.o --help -- b.o");
    assert_eq!((linked.status.code(), &*linked.stdout), (Some(7), &b"a.o --help -- b.o\n"[..]));
    for line in ["$cc ./gcc -c a.c", "$cc --on-fault fallback ./gcc -c a.c"] {
        let refused = run(line);
        assert!(refused.status.code() == Some(2) && refused.stdout.is_empty());
        assert!(stderr(&refused).contains("./gcc is not clang"), "{}", stderr(&refused));
    }
    let warned = run("$cc --on-fault warn ./gcc -c a.c");
    assert!(warned.status.code() == Some(7) && stderr(&warned).contains("is not checked"));
    assert!(stderr(&run("$cc ./absent -c a.c")).contains("./absent: No such file"));
}

#[test]
fn a_bad_database_is_an_error_that_names_the_place() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("[\n{\"file\": \"a.c\"}]", "missing field `directory` at line 2"),
        ("[]", "it has no entries"),
        (r#"[{"directory": ".", "file": "a.c", "command": "cc 'a.c"}]"#, "entry 1, for a.c,"),
        (
            "\u{feff}[{\"directory\": \".\", \"file\": \"a.c\", \"arguments\": [\"cc\"]}]",
            "a.c: No such",
        ),
    ];
    for (text, message) in cases {
        fs::write(folder.path().join("compile_commands.json"), text).unwrap();
        let ran = pipeproof(folder.path(), ["project", "."]);
        assert!(ran.status == 2 && ran.stderr.contains(message), "{text}: {}", ran.stderr);
    }
}

#[test]
#[ignore = "needs LLVM 19 and 22"]
fn what_is_proved_comes_out_just_as_the_compiler_made_it() {
    let folder = project();
    let commands = [
        format!("{HEXAGON} -g -MD -c scale.c window.cpp straight.c"),
        format!("{AARCH64} -MMD -MF deps -ffp-contract=fast -S scale.c -o -"),
        format!("{HEXAGON} -grecord-command-line -g -MJ entry -c -- scale.c"),
        format!("{HEXAGON} -save-temps -fcolor-diagnostics -Rpass=pipeliner -c scale.c"),
        format!("{HEXAGON} -Werror -c scale.c"),
        format!("{HEXAGON} -E scale.c"),
        HEXAGON.replace("22", "19") + " -c scale.c",
    ];
    for command in commands {
        let [plain, launched] = ["", "$cc"].map(|launcher| {
            (shell(folder.path(), &format!("{launcher} {command}")), take_files(folder.path()))
        });
        assert!(plain == launched, "{command}: {}", stderr(&launched.0));
    }
}

#[test]
#[ignore = "needs LLVM 22 and lld"]
fn a_miscompile_leaves_no_output_however_it_is_compiled() {
    let folder = project();
    let folder = folder.path();
    let cases = [
        ("out", "touch out; $cc CLANG -c halve.c -o out"),
        ("halve.s", "$cc CLANG -S halve.c"),
        ("halve.o", "$cc CLANG -save-temps -c halve.c"),
        ("halve.o", "$cc CLANG -c straight.c halve.c"),
        ("halve.o", "$cc CLANG -c halve.c -xc CMakeLists.txt"),
        ("out", "$cc CLANG -nostdlib -fuse-ld=lld -static -Wl,-e,halve halve.c -o out"),
        ("out", "$cc CLANG -xc - -c -o out < halve.c"),
        ("out", "$cc CLANG -S halve.c -o -"),
        ("o t", "echo \"-c halve.c -o 'o t'\" > flags; $cc CLANG @flags"),
        ("out", "$cc CLANG -v -frecord-command-line -c halve.c -o out"),
        ("out", "$cc env CLANG -c halve.c -o out"),
        ("out", "$cc CLANG -flto -c halve.c -o out"),
        ("out", "CLANG -emit-llvm -c halve.c; $cc CLANG -nostdlib -fuse-ld=lld halve.bc -o out"),
        ("out", "$cc CLANG -mllvm -filter-print-funcs=other -c halve.c -o out"),
    ];
    for (output, line) in cases {
        let ran = shell(folder, &line.replace("CLANG", HEXAGON));
        let messages = stderr(&ran);
        let is_told = ["miscompiles halve", "cannot check", "CMakeLists.txt:1"];
        assert!(is_told.iter().any(|it| messages.contains(it)), "{line}: {messages}");
        assert!(!ran.status.success() && ran.stdout.is_empty(), "{line}");
        let left = take_files(folder);
        assert!(left.iter().all(|(it, _)| it != output && !it.starts_with('.')), "{line}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn fallback_ships_no_pipelined_loop_and_warn_ships_it_all() {
    let folder = project();
    let object = |launcher: &str, flags: &str| {
        let ran = shell(folder.path(), &format!("{launcher} {HEXAGON} -g -c halve.c {flags}"));
        assert!(ran.status.success(), "{}", stderr(&ran));
        (stderr(&ran), take_files(folder.path()))
    };
    let (plain, unpipelined) = (object("", "").1, object("", "-mllvm -enable-pipeliner=false").1);
    assert!(plain != unpipelined);
    let (messages, fallen_back) = object("$cc --on-fault fallback", "-mllvm -enable-pipeliner");
    assert!(fallen_back == unpipelined && messages.contains("compiled again"), "{messages}");
    let (messages, warned) = object("$cc --on-fault warn", "");
    assert!(warned == plain && messages.starts_with("halve.c:1"), "{messages}");

    let finding = folder.path().join("halve.o.pipeproof");
    assert_eq!(pipeproof(&finding, ["check", "."]).status, 1);
    object("$cc", "-O1");
    assert!(!finding.exists());
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_pair_that_is_not_the_objects_own_proves_nothing() {
    let folder = project();
    // Only the real compile has the forced II.
    let body = r#"case "$*" in *-###*) exec "$@";; esac; exec "$@" -mllvm -pipeliner-force-ii=2"#;
    script(folder.path(), "wrapper", body);
    let ran = shell(folder.path(), &format!("$cc ./wrapper {HEXAGON} -c scale.c"));
    assert!(stderr(&ran).contains("did not pipeline scale in the same way"), "{}", stderr(&ran));
    assert!(ran.status.code() == Some(3) && !folder.path().join("scale.o").exists());
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_source_is_compiled_only_once_more_whether_or_not_values_keep_their_names() {
    let folder = project();
    // The jobs that are run again are those of the listing.
    let body = r#"case "$*" in *-###*) "$@" 2>&1 | sed 's|^ "[^"]*" "-cc1"| "./job" "-cc1"|' >&2;;
        *) exec "$@";; esac"#;
    script(folder.path(), "wrapper", body);
    script(
        folder.path(),
        "job",
        r#"for last; do :; done; echo "$last" >>inputs; exec clang-22 "$@""#,
    );
    for compiler in [HEXAGON, AARCH64] {
        for flags in ["-fdiscard-value-names", "-fno-discard-value-names", "-g"] {
            let line =
                format!("$cc ./wrapper {compiler} {flags} -c scale.c && cat inputs && rm inputs");
            let ran = shell(folder.path(), &line);
            let inputs = String::from_utf8_lossy(&ran.stdout);
            let is_source: Vec<_> = inputs.lines().map(|it| it == "scale.c").collect();
            assert_eq!(is_source, [true, false, false], "{line}: {}", stderr(&ran));
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_signal_leaves_no_unchecked_object() {
    let folder = project();
    let body = r#"case "$*" in *-###*) exec "$@";; esac; "$@"; touch compiled; exec sleep 60"#;
    script(folder.path(), "wrapper", body);
    let mut command = Command::new(PIPEPROOF);
    command.args(["cc", "./wrapper"]).args(HEXAGON.split(' ')).args(["-c", "halve.c"]);
    let log = File::create(folder.path().join("log")).unwrap();
    let mut launcher = command.current_dir(&folder).stderr(log).spawn().unwrap();
    while !folder.path().join("compiled").exists() && launcher.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(folder.path().join("halve.o").exists());
    shell(folder.path(), &format!("kill {}", launcher.id()));
    assert_eq!(launcher.wait().unwrap().signal(), Some(15));
    assert!(!folder.path().join("halve.o").exists());
}

#[test]
#[ignore = "needs LLVM 22 and CMake"]
fn cmake_builds_through_the_launcher_and_its_database_can_be_checked() {
    let folder = project();
    let folder = folder.path();
    let (clang, flags) = HEXAGON.split_once(' ').unwrap();
    let language = |it| {
        format!(
            "-DCMAKE_{it}_COMPILER={clang} -DCMAKE_{it}_COMPILER_WORKS=1 -DCMAKE_{it}_FLAGS='{flags} -g' \
             -DCMAKE_{it}_COMPILER_LAUNCHER='{PIPEPROOF};cc'"
        )
    };
    let line = format!(
        "cmake -B build -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DCMAKE_EXPORT_COMPILE_COMMANDS=1 \
         {} {} && cmake --build build -j3 --target right",
        language("C"),
        language("CXX")
    );
    let built = shell(folder, &line);
    assert!(built.status.success(), "{}", stderr(&built));
    assert!(stderr(&shell(folder, "cmake --build build")).contains("miscompiles halve"));

    let arguments = "project build --json --junit out.xml --report out.html --keep kept";
    let ran = pipeproof(folder, arguments.split(' '));
    let rows = ran.json();
    let verdicts: Vec<_> = rows.iter().map(|row| &row["verdict"]).collect();
    assert_eq!(json!(verdicts), json!(["proved", "not_pipelined", "proved", "refuted"]));
    assert!(ran.status == 1 && rows[3]["location"]["file"].as_str().unwrap().ends_with("halve.c"));
    assert!(!folder.join("build/CMakeFiles/wrong.dir/halve.c.o").exists());
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    assert!(read("out.xml").contains(">software pipelining miscompiles halve\n"));
    assert!(read("out.html").contains("halve") && read("out.html").contains("<svg"));
    assert_eq!(pipeproof(folder, ["check", "kept"]).status, 1);

    let with_lto = pipeproof(folder, ["project", "build", "--", "-flto=thin"]);
    assert!(with_lto.status == 2 && with_lto.stdout == "files: 4 not checked\n");
}
