//! Runs the code that the MVE expander emits, and holds it against the model in `proofs/`.

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use cranelift_entity::SecondaryMap;
use pipeproof_interp::{Accessed, Inputs, Limits, Outcome, Program};
use pipeproof_ir::{Function, text};
use pipeproof_transform::{
    Cycle, IssueTime, Machine, Node, Options, Schedule, Stage, Unroll, pipeline_with,
};

const STAGES: RangeInclusive<u32> = 1..=6;
const UNROLLS: RangeInclusive<u32> = 1..=6;
/// Enough for two trips of the largest kernel, with each remainder.
const TRIPS: RangeInclusive<u32> = 1..=22;

const BASE: u64 = 0x1000;

/// A pipelined loop in which stage `s` stores the number of its iteration to byte `s`.
fn expanded(stages: u32, unroll: u32) -> Function {
    let stores: Vec<_> = (0..stages).map(|stage| format!("store [%p + {stage}], %i")).collect();
    let source = format!(
        "func @f(%p: ptr, %n: i8) {{
           jump body
         body:
           %i = phi i8 [entry: 0, body: %next]
           {}
           %next = add %i, 1
           %more = ult %next, %n
           br %more, body, exit
         exit:
           ret
         }}",
        stores.join("\n")
    );
    let order: Vec<u32> = (0..stages).rev().chain([stages, stages + 1]).collect();
    let mut places = SecondaryMap::new();
    for (position, &node) in (0..).zip(&order) {
        let stage = Stage(if node < stages { node } else { 0 });
        places[Node::from_u32(node)] = IssueTime { stage, cycle: Cycle(4 * position) };
    }
    let order = order.into_iter().map(Node::from_u32).collect();
    let schedule = Schedule { ii: 4 * (stages + 2), places, order };

    let function = text::parse(&source).unwrap().remove(0);
    let options = Options { unroll: Unroll::Exactly(unroll), ..Options::default() };
    let machine = Machine::built_in("vliw").unwrap();
    let Ok(pipelined) = pipeline_with(&function, &machine, options, |_, _| {
        Ok::<_, Infallible>(Some(schedule.clone()))
    });
    pipelined.loops[0].outcome.as_ref().expect("the schedule is legal");
    pipelined.function
}

/// Each store of a run as a line: its block, stage and iteration.
fn run(function: &Function, trips: u32) -> String {
    let inputs = Inputs { params: vec![BASE.into(), trips.into()], ..Inputs::default() };
    let run = Program::new(function).run(&inputs, &Limits::steps(10_000));
    assert_eq!(run.outcome, Outcome::Returned(Vec::new()));
    let show = |store: &Accessed| {
        let role = function.blocks[store.site.block].name.strip_prefix("body.");
        format!("{} {} {}\n", role.unwrap_or("original"), store.address - BASE, store.value.bits)
    };
    run.accesses.iter().map(show).collect()
}

/// The same, as `proofs/Driver/Model.lean` computes it from the definitions in the theorems.
fn model(stages: u32, unroll: u32, trips: u32) -> String {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../proofs/.lake/build/bin");
    let mut command = Command::new(programs.join("pipeproof-model"));
    command.arg("mve").args([stages, unroll, trips].map(|number| number.to_string()));
    String::from_utf8(command.output().expect("proofs/build has been run").stdout).unwrap()
}

#[test]
#[ignore = "needs proofs/build"]
fn the_emitted_code_runs_what_the_model_does() {
    for (stages, unroll) in STAGES.flat_map(|stages| UNROLLS.map(move |unroll| (stages, unroll))) {
        let function = expanded(stages, unroll);
        for trips in TRIPS {
            let case = format!("S = {stages}, U = {unroll}, N = {trips}");
            assert_eq!(run(&function, trips), model(stages, unroll, trips), "{case}");
        }
    }
}
