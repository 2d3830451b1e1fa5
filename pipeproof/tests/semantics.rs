//! The semantics that `accept_sound` is about, held against the interpreter.
//!
//! Both run an exported function on one input, and must make the same accesses and calls and give
//! the same results. So this tests the export's programs and their parser too.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::process::Command;

use pipeproof::{Format, Module};
use pipeproof_certifier::{Exported, Unknown, export_function};
use pipeproof_interp::{Inputs, Limits, Outcome, Program, Run, object_address, sample};
use pipeproof_ir::{Function, Inst, Op, Prim, Type, Value, ValueData, ValueKind, mask, text};
use pipeproof_verdict::raw;
use rayon::prelude::*;
use tempfile::NamedTempFile;

use crate::common::{corpus, root};

const STEPS: u64 = 20_000;

/// The most calls of a run that are given results.
const CALLS: usize = 64;

/// Replaces what the semantics leaves open: `undef` by zero, and each floating-point or opaque
/// operation by the sum of its operands.
fn settle(function: &mut Function) {
    let undefined = function.values.values_mut().filter(|it| it.kind == ValueKind::Undefined);
    undefined.for_each(|value| value.kind = ValueKind::Constant(0));
    let values = &mut function.values;
    for block in function.blocks.values_mut() {
        for inst in std::mem::take(&mut block.insts) {
            if !matches!(inst.op, Op::Opaque(_) | Op::Prim(Prim::Float(_))) {
                block.insts.push(inst);
                continue;
            }
            let mut value = |kind| values.push(ValueData { ty: Type::int(128), kind, name: None });
            let mut emit = |prim, args: &[Value], result: Value| {
                let (op, results) = (Op::Prim(prim), [result][..].into());
                block.insts.push(Inst { op, args: args.into(), results, line: inst.line });
                result
            };
            let mut sum = value(ValueKind::Constant(1));
            for &arg in &inst.args {
                let wide = emit(Prim::ZExt, &[arg], value(ValueKind::Variable));
                sum = emit(Prim::Add, &[sum, wide], value(ValueKind::Variable));
            }
            emit(Prim::Extract(0), &[sum], inst.results[0]);
        }
    }
}

fn words(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!(" {item}")).collect()
}

fn list(items: Vec<String>) -> String {
    format!(" {}{}", items.len(), words(items))
}

/// The input of `run`, as `proofs/Driver/Model.lean` reads it.
fn input(function: &Function, exported: &Exported, inputs: &Inputs, run: &Run) -> String {
    let given = exported.names.iter().filter_map(|(name, unknown)| {
        let value = match unknown {
            Unknown::Parameter(position) => inputs.params[*position],
            Unknown::Address(data) => {
                let (object, _) = function.objects.iter().find(|(_, it)| *it == data)?;
                object_address(function, object).into()
            }
            _ => return None,
        };
        Some(format!("{name} {value}"))
    });
    // A byte that is stored before it is loaded starts as something else.
    let mut bytes = BTreeMap::new();
    for access in &run.accesses {
        for (offset, byte) in (0..access.size).zip(access.value.bits.to_le_bytes()) {
            let address =
                (u128::from(access.address) + u128::from(offset)) & mask(function.pointer_bits);
            bytes.entry(address).or_insert(if access.is_store { !byte } else { byte });
        }
    }
    let bytes = bytes.iter().map(|(address, byte)| format!("{address} {byte}"));
    let answers = (0..run.calls.len()).map(|call| call_result(call).to_string());
    format!(
        "{}{}{} {}",
        list(given.collect()),
        list(bytes.collect()),
        list(answers.collect()),
        10 * STEPS
    )
}

/// The first result of each call is one bit, and any other is zero.
fn call_result(call: usize) -> u128 {
    (call % 2) as u128
}

/// The accesses of a run, and then its calls and its return.
fn trace(function: &Function, run: &Run) -> Vec<String> {
    let accesses = run.accesses.iter().map(|it| {
        let kind = if it.is_store { "store" } else { "load" };
        format!("{kind} {} {} {} {}", it.size, u8::from(it.volatile), it.address, it.value.bits)
    });
    let calls =
        run.calls.iter().map(|it| format!("call{}", words(it.args.iter().map(|it| it.bits))));
    let Outcome::Returned(results) = &run.outcome else { unreachable!("only those are compared") };
    let mut ends = run.entries.iter().map(|&(block, _)| &function.blocks[block].terminator);
    let returned = ends.find(|it| it.successors().is_empty()).unwrap().args();
    let sized =
        results.iter().zip(returned).flat_map(|(word, &it)| [word.bits, function.bits(it).into()]);
    accesses.chain(calls).chain([format!("ret{}", words(sized))]).collect()
}

/// Compares the two on an input with about `trips` iterations, if the interpreter returns on it.
fn agree_on(function: &Function, mut inputs: Inputs) -> bool {
    let results = (0..CALLS).flat_map(|call| (0..CALLS).map(move |position| (call, position)));
    let result =
        |(call, position)| ((call, position), if position == 0 { call_result(call) } else { 0 });
    inputs.call_results = results.map(result).collect();
    let run = Program::new(function).run(&inputs, &Limits::steps(STEPS));
    let has_undefined = run.accesses.iter().any(|access| access.value.undefined != 0);
    if !matches!(run.outcome, Outcome::Returned(_)) || run.calls.len() > CALLS || has_undefined {
        return false;
    }
    let (exported, file) = (export_function(function), NamedTempFile::new().unwrap());
    fs::write(&file, exported.text.clone() + &input(function, &exported, &inputs, &run)).unwrap();
    let mut command = Command::new(root().join("proofs/.lake/build/bin/pipeproof-model"));
    let output = command.arg("run").arg(file.path()).output().expect("proofs/build has been run");
    let printed = String::from_utf8(output.stdout).unwrap();
    let mut lines: Vec<_> = printed.lines().collect();
    lines.sort_by_key(|line| line.starts_with("call") || line.starts_with("ret"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(lines, trace(function, &run), "{errors}\n{function}\n{:?}", inputs.params);
    true
}

/// Requires that nearly all of `functions` could be compared.
fn assert_agreement(functions: Vec<Function>) {
    let total = functions.len();
    let compare = |(number, mut function): (usize, Function)| {
        settle(&mut function);
        let trips = 1 + number as u64 % 23;
        [1 + number as u64 % 5, 0]
            .into_iter()
            .any(|variant| agree_on(&function, sample(&function, trips, variant)))
    };
    let compared = functions.into_par_iter().enumerate().map(compare).filter(|&it| it).count();
    println!("{compared} of {total} compared");
    assert!(total > 0 && 10 * compared >= 9 * total, "only {compared} of {total} returned");
}

#[test]
#[ignore = "needs proofs/build and the corpus"]
fn the_corpus_runs_as_in_the_interpreter() {
    let entries = walkdir::WalkDir::new(corpus().join("pairs")).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let paths: Vec<_> =
        paths.filter(|path| path.to_string_lossy().ends_with(".after.mir")).collect();
    let read = |path: &_| {
        let source = fs::read_to_string::<&std::path::PathBuf>(path).unwrap();
        let module = Module::parse(&source, Format::Mir).unwrap();
        let functions =
            module.function_names().iter().filter_map(|name| module.function(name)?.ok());
        Vec::from_iter(functions.map(|function| raw::ir(&function).clone()))
    };
    let functions = paths.par_iter().flat_map(read);
    assert_agreement(functions.filter(|it| pipeproof_ir::verify(it).is_ok()).collect());
}

#[test]
#[ignore = "needs proofs/build"]
fn generated_loops_run_as_in_the_interpreter() {
    assert_agreement((0..300).map(pipeproof_fuzzgen::seeded).collect());
}

#[test]
#[ignore = "needs proofs/build"]
fn each_operation_gives_what_the_interpreter_does_at_the_edges() {
    let source =
        fs::read_to_string(root().join("pipeproof/tests/certified/operations.loop")).unwrap();
    let edges = [0, 1, 2, 31, 32, 33, 0x7fff_ffff, 0x8000_0000, 0x8123_f5e7, 0xffff_ffff];
    for function in text::parse(&source).unwrap() {
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            assert!(agree_on(&function, Inputs { params: vec![a, b], ..Inputs::default() }));
        }
    }
}
