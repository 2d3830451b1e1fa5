//! Lowers each file in `files`, and holds the result against the file's comments:
//!
//! - `# has: TEXT` and `# lacks: TEXT` are about the function that follows, as it is printed;
//! - `# ill-formed: TEXT` is what the check of that function says, which must otherwise pass;
//! - `# apart: A B`, `# apart within a visit: A B` and `# may overlap: A B` are about its accesses
//!   whose lines end in `; A` and `; B`.

use std::fs;
use std::path::{Path, PathBuf};

use pipeproof_ir::{Aliasing, Cfg, Function, verify};
use pipeproof_mir::{Module, Options, ReadError};

fn files() -> Vec<(PathBuf, String)> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn lower_all(text: &str) -> Result<Vec<Function>, ReadError> {
    let module = Module::parse(text)?;
    module.function_names().map(|name| module.lower(name, &Options::default())).collect()
}

/// How two labelled accesses are related, in the words of a comment.
fn relation(text: &str, function: &Function, labels: &str) -> &'static str {
    let site = |label: &str| {
        let is_labelled = |line: u32| {
            text.lines().nth(line as usize - 1).unwrap().ends_with(&format!("; {label}"))
        };
        let mut insts = function.blocks.keys().flat_map(|block| function.insts(block));
        insts.find(|(_, inst)| inst.access().is_some() && is_labelled(inst.line)).expect(label).0
    };
    let (a, b) = labels.split_once(' ').unwrap();
    let aliasing = Aliasing::new(function, &Cfg::new(function));
    match [true, false].map(|entered| aliasing.apart(site(a), site(b), |_| entered).is_some()) {
        [true, _] => "apart",
        [false, true] => "apart within a visit",
        [false, false] => "may overlap",
    }
}

#[test]
fn each_file_lowers_as_its_comments_say() {
    let (mut checked, mut failures) = (0, Vec::new());
    for (path, text) in files() {
        let functions =
            lower_all(&text).unwrap_or_else(|it| panic!("{}:{}: {it}", path.display(), it.line));
        let mut excused = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let Some((key, wanted)) = line.strip_prefix("# ").and_then(|it| it.split_once(": "))
            else {
                continue;
            };
            let Some(function) = functions.iter().find(|function| function.line > number) else {
                continue;
            };
            let holds = match key {
                "has" => function.to_string().contains(wanted),
                "lacks" => !function.to_string().contains(wanted),
                "ill-formed" => verify(function).is_err_and(|fault| fault.cause.contains(wanted)),
                "apart" | "apart within a visit" | "may overlap" => {
                    relation(&text, function, wanted) == key
                }
                _ => continue,
            };
            excused.extend((key == "ill-formed").then_some(&function.name));
            failures.extend(
                (!holds).then(|| format!("{}:{number}: {line}\n{function}", path.display())),
            );
            checked += 1;
        }
        for function in functions.iter().filter(|function| !excused.contains(&&function.name)) {
            failures.extend(
                verify(function).err().map(|it| format!("{}:{}: {it}", path.display(), it.line)),
            );
        }
    }
    assert!(checked > 50 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_way_that_a_file_is_saved_makes_no_difference() {
    for (path, text) in files() {
        let variants = [
            text.replace('\n', "\r\n"),
            format!("\u{feff}{text}"),
            text.replace('\n', " \t\n"),
            text.replace("\n    ", "\n  \t")
                .replace("\n  \t- ", "\n    - ")
                .replace("\n  \t  ", "\n      "),
            text.trim_end().to_owned(),
        ];
        for (number, variant) in variants.iter().enumerate() {
            assert!(lower_all(variant) == lower_all(&text), "{}: variant {number}", path.display());
        }
    }
}

/// Cuts, drops and swaps words all over each file. Any result will do, so long as there is one.
#[test]
fn a_damaged_file_never_panics() {
    const INTRUDERS: &[&str] = &[
        "",
        "-1",
        "9223372036854775807",
        "127",
        "%0",
        "%1:qqqq",
        "$q0",
        "%bb.0",
        "(",
        "\"",
        "é",
        "\n",
    ];
    let (mut refused, mut read) = (0, 0);
    for (_, text) in files() {
        let words: Vec<_> =
            text.split_inclusive([' ', ',', '\n']).filter(|it| !it.is_empty()).collect();
        for at in (0..words.len()).filter(|&at| !words[at].trim().is_empty()).step_by(3) {
            let ending = &words[at][words[at].trim_end_matches([' ', ',', '\n']).len()..];
            let (before, after) = (words[..at].concat(), words[at + 1..].concat());
            for damaged in
                [format!("{before}{}{ending}{after}", INTRUDERS[at % INTRUDERS.len()]), before]
            {
                match lower_all(&damaged) {
                    Ok(functions) => {
                        read += functions.iter().filter(|it| verify(it).is_ok()).count()
                    }
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(refused > 100 && read > 100);
}
