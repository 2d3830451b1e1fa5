//! The meanings that only runs have: scalable vectors at several lengths, and HVX's masks.
//!
//! Each opcode is put in a function that loads its inputs and stores its result, as in `opcodes`,
//! but with slots that have room for any register. The files in `operands` have the same lines, and:
//!
//! - `slot`: instructions that make `ADDRESS` point `OFFSET` bytes into the arena;
//! - `flags`: instructions that save the flags, after an opcode that sets them;
//! - `SEW` among the inputs stands for the logarithm of each width that the opcode allows, and
//!   `VXRM` for a rounding of integers;
//! - `f` is a value of floats, `l` a length, `p` an address, and `v` a vector of small indices.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use pipeproof_ir::{Function, Op};
use pipeproof_isa::{Spec, Target};
use pipeproof_mir::{Module, Options};

use crate::batch::{ARENA, Batch, Case};
use crate::machine::{MACHINES, Machine};
use crate::opcodes::{Opcode, Recipes, descriptions, integer, opcodes, real};
use crate::{Random, operations, pattern};

/// Room for eight registers of the longest length that is tried.
const SLOT: usize = 512;
/// After the inputs come the results, the flags, and then room for accesses.
const RESULT_SLOT: usize = 6;
const ACCESSED: u64 = ARENA + 9 * SLOT as u64;
const SLOTS: usize = 12;
const CASES: usize = 6;

struct Probe<'a> {
    opcode: &'a str,
    label: String,
    body: String,
    /// The letter of each input that is loaded.
    inputs: Vec<&'a str>,
    /// The width of a float.
    float_bits: u32,
}

impl<'a> Probe<'a> {
    fn new(
        opcode: &Opcode<'a>,
        choice: &'a str,
        log_width: u32,
        recipes: &Recipes,
    ) -> Option<Self> {
        let transfer = |class: &str, which: usize, register: &str, slot: usize| {
            let fields: Vec<_> = recipes.find("class", class)?.split(';').map(str::trim).collect();
            let text = format!("{} & {}\n", recipes.find("slot", "")?, fields[which]);
            let text = text.replace("ADDRESS", &format!("%slot{slot}")).replace("VALUE", register);
            let text =
                text.replace("CLASS", fields[0]).replace("OFFSET", &(SLOT * slot).to_string());
            Some((fields[0], text.replace('&', "\n")))
        };
        let (mut body, mut inputs, mut operands) = (String::new(), Vec::new(), Vec::new());
        let mut implicit = opcode.implicit.to_owned();
        let mut letters = choice.split_ascii_whitespace();
        for &class in &opcode.inputs {
            operands.push(match (letters.next().unwrap_or("r"), class == "immediate") {
                (letter @ ("r" | "f" | "l" | "p" | "v"), false) => {
                    let slot = inputs.len();
                    let (_, load) = transfer(class, 1, &format!("%in{slot}"), slot)?;
                    writeln!(body, "{load}%arg{slot}:{class} = COPY %in{slot}").unwrap();
                    inputs.push(letter);
                    format!("%arg{slot}")
                }
                ("SEW", true) => log_width.to_string(),
                ("VXRM", true) => {
                    let mode = (opcode.name.len() + log_width as usize) % 4;
                    writeln!(body, "WriteVXRMImm {mode}, implicit-def $vxrm").unwrap();
                    implicit += ", implicit $vxrm";
                    mode.to_string()
                }
                (literal, is_immediate)
                    if literal.starts_with('$') != is_immediate || literal == "-1" =>
                {
                    Some(literal).filter(|it| !it.starts_with(char::is_alphabetic))?.to_owned()
                }
                _ => return None,
            });
        }
        let results =
            opcode.results.iter().zip(0..).map(|(class, at)| format!("%result{at}:{class}"));
        let results = results.collect::<Vec<_>>().join(", ");
        let is_dynamic = opcode.name.starts_with("PseudoVF") && operands.iter().any(|it| it == "7");
        let operands =
            operands.join(", ") + &implicit + if is_dynamic { ", implicit $frm" } else { "" };
        let label = format!("{} {}", opcode.name, operands.trim_start_matches(", "));
        writeln!(body, "{results}{}{label}", if results.is_empty() { "" } else { " = " }).unwrap();
        for (at, class) in opcode.results.iter().enumerate() {
            let (through, store) = transfer(class, 2, &format!("%out{at}"), RESULT_SLOT + at)?;
            writeln!(body, "%out{at}:{through} = COPY %result{at}\n{store}").unwrap();
        }
        let around = |keyword| recipes.find(keyword, "").map(|text| text.replace(';', "\n"));
        body.extend(around("flags").filter(|_| opcode.implicit.contains("implicit-def")));
        let body = format!("{}\n{body}\n{}", around("enter")?, around("leave")?);
        let is_double =
            pattern::matches("*_D *_D_* *_Dto* *NCVT* *v#?64*", opcode.name) || log_width == 6;
        let float_bits = if is_double { 64 } else { 32 };
        letters.next().is_none().then_some(Self {
            opcode: opcode.name,
            label,
            body,
            inputs,
            float_bits,
        })
    }

    fn case(&self, random: &mut Random) -> Case {
        let mut memory: Vec<u8> =
            (0..SLOTS * SLOT / 8).flat_map(|_| random.next().to_le_bytes()).collect();
        for (slot, &letter) in self.inputs.iter().enumerate() {
            let (kind, fill) = (random.next() % 6, random.pick(&[0, u64::MAX]));
            for word in memory[SLOT * slot..][..SLOT].chunks_mut(8) {
                let single = |random: &mut Random| u64::from(real(random).to_bits());
                let bits = match letter {
                    "p" => ACCESSED,
                    "l" => random.next() % random.pick(&[3, 9, 40, 600]),
                    "v" => random.next() % 4 * 8,
                    "f" if self.float_bits == 64 => f64::from(real(random)).to_bits(),
                    "f" => single(random) << 32 | single(random),
                    _ if kind == 0 => fill,
                    _ if kind == 1 => random.next() & 0x0303_0103_0000_0007,
                    _ if kind == 2 => integer(random),
                    _ => random.next(),
                };
                word.copy_from_slice(&bits.to_le_bytes());
            }
        }
        Case { arguments: vec![ARENA], memory }
    }
}

/// A file of functions that take the arena, each with its name and its body.
pub(crate) fn file(machine: &Machine, functions: &[(String, &str)]) -> String {
    let mut text = format!("--- |\n  target triple = \"{}\"\n", machine.triple);
    for (name, _) in functions {
        writeln!(text, "  define void @{name}(ptr %0) {{ ret void }}").unwrap();
    }
    for (name, body) in functions {
        writeln!(text, "...\n---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:")
            .unwrap();
        body.lines().for_each(|line| writeln!(text, "    {}", line.trim()).unwrap());
    }
    text + "...\n"
}

/// The function as it is lowered for runs, if all of it has a meaning.
pub(crate) fn lower(
    machine: &Machine,
    name: &str,
    body: &str,
    vector_bits: Option<u32>,
) -> Option<Function> {
    let text = file(machine, &[(name.to_owned(), body)]);
    let options = Options { is_for_runs: true, vector_bits, ..Options::default() };
    let function = Module::parse(&text).unwrap().lower(name, &options).unwrap();
    pipeproof_ir::verify(&function).unwrap_or_else(|error| panic!("{body}: {error}"));
    let is_modelled =
        operations(&function).all(|op| matches!(op, Op::Prim(_) | Op::Load(_) | Op::Store(_)));
    is_modelled.then_some(function)
}

/// The logarithms of the widths that the elements of an opcode of RISC-V may have.
fn log_widths(name: &str) -> Vec<u32> {
    let groups = ["MF8", "MF4", "MF2", "M1", "M2", "M4", "M8"];
    let groups: Vec<u32> = (name.split('_'))
        .filter_map(|word| groups.iter().zip(0..).find(|(it, _)| **it == word).map(|it| it.1))
        .collect();
    let number = |pattern| Some(pattern::parts(pattern, name)?[1].parse::<u32>().ok()?.ilog2());
    if let (Some(index), &[of_indices, of_data]) = (number("*EI#_V_*"), &groups[..]) {
        return vec![index + of_data - of_indices];
    }
    let stated = ["*_E#", "*_E#_*", "*FPR#_*", "*FPR#", "*FPR#M_*", "*E#_V_*"];
    let is_float = pattern::matches("PseudoV{M,}F*", name) && !name.contains("FIRST");
    let least = if is_float { 5 } else { 3 + number("*EXT_VF#_*").unwrap_or(0) };
    let is_doubled = pattern::matches("PseudoV{F,}W* PseudoV{FN,N}{CVT,SR,CLIP}*", name);
    let greatest = (6 - u32::from(is_doubled)).min(3 + groups.last().unwrap_or(&3));
    stated.into_iter().find_map(number).map_or((least..=greatest).collect(), |it| vec![it])
}

/// Runs every `stride`th opcode, and gives the differences.
fn run(machine: &Machine, target: Target, vector_bits: Option<u32>, stride: usize) -> Vec<String> {
    let path = format!("{}/tests/native/operands/{}.txt", env!("CARGO_MANIFEST_DIR"), machine.name);
    let (recipes, descriptions) =
        (Recipes(fs::read_to_string(path).unwrap()), descriptions(machine));
    let (mut batch, mut random) = (Batch::new(machine), Random(vector_bits.unwrap_or(1).into()));
    let has_meaning = |it: &Opcode| {
        Spec::of(target).meaning_in_runs(it.name).is_some()
            && recipes.find("skip", it.name).is_none()
    };
    let chosen: Vec<_> = opcodes(&descriptions).filter(has_meaning).collect();
    let chosen =
        || chosen.iter().skip(vector_bits.unwrap_or(0) as usize / 128 % stride).step_by(stride);
    let mut probes = Vec::new();
    for opcode in chosen() {
        let choices = recipes.find("try", opcode.name).unwrap_or("").split('|');
        let widths = if target == Target::RiscV64 { log_widths(opcode.name) } else { vec![0] };
        for choice in choices.filter(|_| !widths.is_empty()) {
            let Some(probe) = Probe::new(opcode, choice, random.pick(&widths), &recipes) else {
                continue;
            };
            let name = format!("probe{}", probes.len());
            let Some(function) = lower(machine, &name, &probe.body, vector_bits) else { continue };
            let cases = (0..CASES).map(|_| probe.case(&mut random)).collect();
            batch.add_cases(&probe.label, &function, &format!("void @{name}(ptr %0)"), cases);
            probes.push((name, probe));
        }
    }
    let is_run = |probe: &&Probe| batch.informative.contains(&probe.label);
    let run: BTreeSet<_> =
        probes.iter().map(|it| &it.1).filter(is_run).map(|it| it.opcode).collect();
    let unrun: Vec<_> = chosen().map(|it| it.name).filter(|it| !run.contains(it)).collect();
    let name = format!(
        "{}{}",
        machine.name,
        vector_bits.map_or(String::new(), |it| format!(" at {it} bits"))
    );
    println!(
        "{name}: {} opcodes run in {} forms; not run: {}",
        run.len(),
        probes.len(),
        unrun.join(" ")
    );
    assert!(run.len() > 4 * unrun.len(), "{name}: too few opcodes are run");
    let functions: Vec<_> = probes.iter().map(|(name, it)| (name.clone(), &*it.body)).collect();
    functions.chunks(1000).for_each(|some| batch.add_file(&file(machine, some)));
    batch.differences().into_iter().map(|it| format!("{name}: {it}")).collect()
}

fn base(name: &str) -> &'static Machine {
    MACHINES.iter().find(|it| it.name == name).unwrap()
}

/// Every `PIPEPROOF_STRIDE`th opcode is run, or every `usual`th.
fn stride(usual: usize) -> usize {
    std::env::var("PIPEPROOF_STRIDE").map_or(usual, |stride| stride.parse().unwrap())
}

#[test]
#[ignore = "needs clang-22, llc-22, lld-22, llvm-22-dev and QEMU"]
fn sve_runs_as_it_does_under_qemu() {
    let at = |bits: u32| {
        let emulator =
            format!("qemu-aarch64 -cpu max,sve-default-vector-length={}", bits / 8).leak();
        let machine = Machine {
            name: "sve",
            flags: "-mcpu=neoverse-v2 -aarch64-enable-pipeliner",
            emulator,
            ..*base("aarch64")
        };
        run(&machine, Target::AArch64, Some(bits), stride(3))
    };
    let faults: Vec<_> = [128, 256, 1024].into_iter().flat_map(at).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs clang-22, llc-22, lld-22, llvm-22-dev and QEMU"]
fn risc_v_vectors_run_as_they_do_under_qemu() {
    let at = |bits: u32| {
        let usual = base("riscv64");
        let emulator = usual.emulator.replace("vlen=128", &format!("vlen={bits}")).leak();
        run(&Machine { name: "rvv", emulator, ..*usual }, Target::RiscV64, Some(bits), stride(23))
    };
    let faults: Vec<_> = [128, 512].into_iter().flat_map(at).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs clang-22, llc-22, lld-22, llvm-22-dev and QEMU"]
fn hvx_masks_run_as_they_do_under_qemu() {
    let faults = run(&Machine { name: "hvx", ..*base("hexagon") }, Target::Hexagon, None, 1);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
