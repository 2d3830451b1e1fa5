//! Whole functions: both sides of the pairs of the corpus.

use std::fs;
use std::path::{Path, PathBuf};

use pipeproof_ir::{Function, Kind, Op, Type};
use pipeproof_mir::{Module, Options};

use crate::batch::{ARENA, Batch, Case};
use crate::machine::MACHINES;
use crate::{Random, operations, pattern};

/// The arena has three buffers, then the globals that kernels name.
const BUFFER: usize = 8192;
const GLOBALS: &[(&str, usize)] = &[
    ("global_x", 3 * BUFFER),
    ("global_y", 3 * BUFFER + 2048),
    ("global_table", 3 * BUFFER + 4096),
];
/// How far into its buffer a pointer starts.
const MARGIN: usize = 512;
const TRIP_COUNTS: [u64; 8] = [0, 1, 2, 3, 5, 9, 14, 37];

fn sorted(folder: &Path) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Every `PIPEPROOF_STRIDE`th file is run, or every 25th.
#[test]
#[ignore = "needs clang-22, llc-22, lld-22, QEMU and ../shared"]
fn kernels_run_as_they_do_under_qemu() {
    let stride = std::env::var("PIPEPROOF_STRIDE").map_or(25, |stride| stride.parse().unwrap());
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/corpus/pairs");
    let mut faults = Vec::new();
    for machine in MACHINES {
        let ours = format!("{}-*-22", machine.name);
        let is_ours = |folder: &PathBuf| {
            pattern::matches_any(&ours, folder.file_name().unwrap().to_str().unwrap())
        };
        let files = sorted(&corpus).into_iter().filter(is_ours).flat_map(|folder| sorted(&folder));
        let mut batch = Batch::new(machine);
        batch.globals = GLOBALS;
        let (mut run, mut unmodelled, mut cases_run) = (0, 0, 0);
        for (index, path) in files.enumerate().step_by(stride) {
            let label = path.strip_prefix(&corpus).unwrap().to_str().unwrap();
            let name = format!("kernel{index}");
            let text = renamed(&fs::read_to_string(&path).unwrap(), &name);
            let function = Module::parse(&text).unwrap().lower(&name, &Options::default()).unwrap();
            // llc refuses these too.
            if pipeproof_ir::verify(&function).is_err() {
                assert!(label.ends_with(".after.mir"), "{label} is ill-formed");
                continue;
            }
            if !is_modelled(&function) {
                let is_scalar_aarch64 = machine.name == "aarch64" && !label.contains("vec");
                faults.extend(
                    is_scalar_aarch64.then(|| format!("{label}: an opcode has no meaning")),
                );
                unmodelled += 1;
                continue;
            }
            batch.add_file(&if machine.name == "ppc64le" {
                with_toc_reserved(&text)
            } else {
                text.clone()
            });
            let declared =
                text.lines().find(|line| line.trim_start().starts_with("define")).unwrap();
            let mut random = Random(index as u64);
            let cases = (0..2 * TRIP_COUNTS.len())
                .map(|number| case(&function, number, &mut random))
                .collect();
            let added = batch.add_cases(label, &function, declared, cases);
            faults.extend((added < 2).then(|| format!("{label}: only {added} cases return")));
            (run, cases_run) = (run + 1, cases_run + added);
        }
        println!(
            "{}: {run} functions run on {cases_run} cases, {unmodelled} not fully modelled",
            machine.name
        );
        assert!(run > 0);
        faults.extend(batch.differences());
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Whether every operation has a meaning, and every callee is the driver's.
fn is_modelled(function: &Function) -> bool {
    let cfg = pipeproof_ir::Cfg::new(function);
    let mut reachable = function.clone();
    reachable
        .blocks
        .iter_mut()
        .filter(|(it, _)| cfg.position(*it).is_none())
        .for_each(|(_, it)| it.insts.clear());
    operations(&reachable).all(|op| match op {
        Op::Opaque(_) | Op::Effect(_) => false,
        Op::Call(name) => name.contains("@observe"),
        _ => true,
    })
}

/// The file with its one function called `name`, so that many can be linked together.
fn renamed(text: &str, name: &str) -> String {
    let line = text.lines().find(|line| line.starts_with("name:")).unwrap();
    let old = line["name:".len()..].trim();
    text.replacen(&format!("\n{line}"), &format!("\nname: {name}"), 1)
        .replace(&format!("@{old}("), &format!("@{name}("))
}

/// MIR has no record that `$x2` holds the table of contents, and so llc rejects its own output.
/// `undef` satisfies its verifier, and any inline assembly makes it reserve the register.
fn with_toc_reserved(text: &str) -> String {
    let (head, body) = text.split_once("\nbody:").unwrap();
    let body =
        body.replace("implicit $x2", "implicit undef $x2").replace("HA8 $x2", "HA8 undef $x2");
    let first = body
        .match_indices("\n    ")
        .map(|(at, _)| at)
        .find(|&at| !["succ", "live"].contains(&&body[at + 5..at + 9]));
    let (labels, insts) = body.split_at(first.unwrap());
    let labels = labels.replace("liveins: $x2, ", "liveins: ").replace(", $x2\n", "\n");
    format!("{head}\nbody:{labels}\n    INLINEASM &\"\", 0{insts}")
}

/// A kernel takes a count, three pointers and a scalar. What its arrays hold is not known, so
/// the cases take turns with floats, doubles, any bits and small numbers.
fn case(function: &Function, number: usize, random: &mut Random) -> Case {
    let word = |random: &mut Random| match (number + number / TRIP_COUNTS.len()) % 4 {
        0 => u64::from(random.real().to_bits()) << 32 | u64::from(random.real().to_bits()),
        1 => f64::from(random.real()).to_bits(),
        2 => random.next(),
        _ => random.next() & 0x0000_003f_0000_003f,
    };
    let mut memory: Vec<u8> =
        (0..4 * BUFFER / 8).flat_map(|_| word(random).to_le_bytes()).collect();
    // Some loops end at the first zero.
    memory[MARGIN + 8 * (number + 40)..][..8].fill(0);
    let mut buffers = (0..3).map(|buffer| ARENA + (buffer * BUFFER + MARGIN) as u64);
    let argument = |(position, param): (usize, &pipeproof_ir::Param)| match function.ty(param.value)
    {
        _ if position == 0 => TRIP_COUNTS[number % TRIP_COUNTS.len()],
        Type::F32 => random.real().to_bits().into(),
        Type::F64 => f64::from(random.real()).to_bits(),
        ty if ty.kind() == Kind::Pointer => buffers.next().unwrap_or(ARENA),
        _ => random.next() >> random.pick(&[0, 61]),
    };
    Case { arguments: function.params.iter().enumerate().take(5).map(argument).collect(), memory }
}
