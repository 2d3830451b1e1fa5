//! Single instructions: every opcode that LLVM has and that is given a meaning here.
//!
//! Each is put in a function that loads its inputs and stores its results. A file in `operands`
//! says how, for one target. Its lines are a keyword and patterns, a colon, and then:
//!
//! - `class`: the class to load through, a load and a store, with `;` between them;
//! - `enter`, `leave`: the instructions around it, which set and save any flags;
//! - `try`: its inputs, with `|` between choices. `r` is any value, `n` one that is not zero, `i` a
//!   small one and `p` an address. The default is `r` for each, and to leave the opcode unrun if
//!   that does not do;
//! - `skip`: why it cannot be run.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use pipeproof_ir::{Function, Op};
use pipeproof_mir::{Module, Options};

use crate::batch::{ARENA, Batch, Case};
use crate::machine::{MACHINES, Machine, command, output};
use crate::{Random, operations, pattern};

/// The arena has slots of 16 bytes for inputs, flags and results, and then room for accesses.
const RESULT_SLOT: usize = 8;
const ACCESSED: u64 = ARENA + 512;
const CASES: usize = 40;

/// A line of what `describe.cpp` prints.
pub(crate) struct Opcode<'a> {
    pub(crate) name: &'a str,
    pub(crate) effects: &'a str,
    pub(crate) results: Vec<&'a str>,
    pub(crate) inputs: Vec<&'a str>,
    pub(crate) implicit: &'a str,
}

pub(crate) struct Recipes(pub(crate) String);

impl Recipes {
    pub(crate) fn find(&self, keyword: &str, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| {
            let (patterns, recipe) = line.strip_prefix(keyword)?.split_once(':')?;
            (patterns.is_empty() || pattern::matches_any(patterns, name)).then_some(recipe.trim())
        })
    }
}

/// A function around one instruction.
struct Probe<'a> {
    label: String,
    body: String,
    /// The class and the letter of each input that is loaded.
    inputs: Vec<(&'a str, &'a str)>,
}

impl<'a> Probe<'a> {
    /// `None` if a class cannot be loaded, or the choice of inputs does not fit.
    fn new(opcode: &Opcode<'a>, choice: &'a str, recipes: &Recipes) -> Option<Self> {
        let transfer = |class: &str, which: usize, register: &str, slot: usize| {
            let fields: Vec<_> = recipes.find("class", class)?.split(';').map(str::trim).collect();
            let text = fields[which].replace("CLASS", fields[0]).replace("VALUE", register);
            Some((fields[0].to_owned(), with_offsets(&text, 16 * slot)))
        };
        let (mut body, mut inputs, mut operands) = (String::new(), Vec::new(), Vec::new());
        let mut letters = choice.split_ascii_whitespace();
        let mut has_condition = false;
        for &class in &opcode.inputs {
            operands.push(match class {
                "condition" => {
                    let given = letters.clone().next().and_then(|it| it.strip_prefix("if"));
                    has_condition = given.is_some();
                    given.map_or("14", |code| letters.next().map_or(code, |_| code)).to_owned()
                }
                "predicate" => if has_condition { "$cpsr" } else { "$noreg" }.to_owned(),
                "flags" => letters.next().map_or("$noreg", |_| "def $cpsr").to_owned(),
                _ => match letters.next().unwrap_or("r") {
                    letter @ ("r" | "n" | "i" | "p") => {
                        let slot = inputs.len();
                        let (_, load) = transfer(class, 1, &format!("%in{slot}"), slot)?;
                        writeln!(body, "{load}\n%arg{slot}:{class} = COPY %in{slot}").unwrap();
                        inputs.push((class, letter));
                        format!("%arg{slot}")
                    }
                    literal => literal.to_owned(),
                },
            });
        }
        let results: Vec<_> = opcode
            .results
            .iter()
            .zip(0..)
            .map(|(class, at)| format!("%result{at}:{class}"))
            .collect();
        let operands = operands.join(", ") + opcode.implicit;
        let label = format!("{} {}", opcode.name, operands.trim_start_matches(", "));
        let flags = |keyword| recipes.find(keyword, "").map(|text| text.replace(';', "\n"));
        let equals = if results.is_empty() { "" } else { " = " };
        let mut body =
            format!("{}\n{body}{}{equals}{label}\n", flags("enter")?, results.join(", "));
        for (at, class) in opcode.results.iter().enumerate() {
            let (through, store) = transfer(class, 2, &format!("%out{at}"), RESULT_SLOT + at)?;
            writeln!(body, "%out{at}:{through} = COPY %result{at}\n{store}").unwrap();
        }
        letters.next().is_none().then_some(Self { label, body: body + &flags("leave")?, inputs })
    }

    fn case(&self, machine: &Machine, random: &mut Random) -> Case {
        let mut memory: Vec<u8> = (0..128).flat_map(|_| integer(random).to_le_bytes()).collect();
        let mut previous = 0;
        for (slot, &(class, letter)) in self.inputs.iter().enumerate() {
            let is_double =
                pattern::matches("fpr64* dpr* doubleregs", class) || machine.name == "ppc64le";
            let is_float = pattern::matches("fpr{32,64}* {s,d}pr* f{4,8}rc vs{s,f}rc vfrc", class)
                || self.label.starts_with("F2_");
            previous = match letter {
                "p" => ACCESSED,
                "i" => 8 * (random.next() % 4),
                "n" => integer(random) & !0x8000_0000 | 2,
                _ if slot > 0
                    && self.inputs[slot - 1] == (class, "r")
                    && random.next().is_multiple_of(8) =>
                {
                    previous
                }
                _ if is_float && is_double => f64::from(real(random)).to_bits(),
                _ if is_float => real(random).to_bits().into(),
                _ => integer(random),
            };
            memory[16 * slot..][..8].copy_from_slice(&previous.to_le_bytes());
        }
        Case { arguments: vec![ARENA], memory }
    }
}

/// Puts a number of bytes in place of `OFFSET`, and of words and the like in place of `OFFSET/4`.
fn with_offsets(text: &str, bytes: usize) -> String {
    let scaled = [16, 8, 4, 2].iter().fold(text.to_owned(), |text, size| {
        text.replace(&format!("OFFSET/{size}"), &(bytes / size).to_string())
    });
    scaled.replace("OFFSET", &bytes.to_string()).replace('&', "\n")
}

pub(crate) fn integer(random: &mut Random) -> u64 {
    let edge = 1u64 << random.pick(&[0, 5, 6, 7, 8, 15, 16, 31, 32, 63]);
    let (any, small) = (random.next(), random.next() % 70);
    random.pick(&[any, any, any, small, small.wrapping_neg(), edge, edge - 1, edge.wrapping_neg()])
}

pub(crate) fn real(random: &mut Random) -> f32 {
    let edge =
        random.pick(&[0.0, 0.5, 1.5, 2.5, 1e10, 1e20, 2147483648.0, f32::INFINITY, f32::NAN]);
    let any = random.real();
    random.pick(&[any, any * 100.0, any * 1e6, edge, -edge])
}

fn file(machine: &Machine, probes: &[(String, &Probe)]) -> String {
    let mut text = format!("--- |\n  target triple = \"{}\"\n", machine.triple);
    for (name, _) in probes {
        writeln!(text, "  define void @{name}(ptr %0) {{ ret void }}").unwrap();
    }
    for (name, probe) in probes {
        writeln!(text, "...\n---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:")
            .unwrap();
        probe.body.lines().for_each(|line| writeln!(text, "    {}", line.trim()).unwrap());
    }
    text + "...\n"
}

fn lower(machine: &Machine, name: &str, probe: &Probe) -> Option<Function> {
    let text = file(machine, &[(name.to_owned(), probe)]);
    Module::parse(&text).unwrap().lower(name, &Options::default()).ok()
}

/// The instruction by itself, with 1 for each immediate and no value in any register.
fn bare(opcode: &Opcode) -> Probe<'static> {
    let operand = |(at, class): (usize, &&str)| match *class {
        "condition" => "14".to_owned(),
        "immediate" => "1".to_owned(),
        "predicate" | "flags" => "$noreg".to_owned(),
        _ => format!("%in{at}:{class}"),
    };
    let results: Vec<_> =
        opcode.results.iter().zip(0..).map(|(class, at)| format!("%out{at}:{class}")).collect();
    let operands = opcode.inputs.iter().enumerate().map(operand).collect::<Vec<_>>().join(", ")
        + opcode.implicit;
    let equals = if results.is_empty() { "" } else { " = " };
    let body = format!(
        "{}{equals}{} {}",
        results.join(", "),
        opcode.name,
        operands.trim_start_matches(", ")
    );
    Probe { label: String::new(), body, inputs: Vec::new() }
}

pub(crate) fn descriptions(machine: &Machine) -> String {
    let tool = Path::new(env!("CARGO_TARGET_TMPDIR")).join("describe");
    static BUILT: std::sync::Once = std::sync::Once::new();
    BUILT.call_once(|| {
        let flags =
            String::from_utf8(output(&mut command("llvm-config-22 --cxxflags --ldflags --libs")))
                .unwrap();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/native/describe.cpp");
        output(
            command("clang++-22 -o").arg(&tool).arg(source).args(flags.split_ascii_whitespace()),
        );
    });
    String::from_utf8(output(command("").arg(&tool).arg(machine.triple))).unwrap()
}

pub(crate) fn opcodes(descriptions: &str) -> impl Iterator<Item = Opcode<'_>> {
    descriptions.lines().map(|line| {
        let [name, effects, results, inputs, implicit] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let [results, inputs] =
            [results, inputs].map(|list| list.split_ascii_whitespace().collect());
        Opcode { name, effects, results, inputs, implicit }
    })
}

/// An opcode that LLVM knows to touch memory or to branch must never pass for arithmetic.
#[test]
#[ignore = "needs clang-22 and llvm-22-dev"]
fn no_access_or_branch_is_taken_for_pure() {
    // These load an address from a table that is never written, count a loop, or wait for a vector.
    const HARMLESS: &str = "LDtoc* PseudoL{A,GA} LOAD_STACK_GUARD t2LDRpci_pic t2DoLoopStart MTCTR* DecreaseCTR* V6_extractw";
    let mut faults = Vec::new();
    for machine in MACHINES {
        let (descriptions, mut opaque) = (descriptions(machine), 0);
        for opcode in opcodes(&descriptions) {
            let Some(function) = lower(machine, "f", &bare(&opcode)) else { continue };
            let has = |wanted: fn(&Op) -> bool| operations(&function).any(wanted);
            if has(|op| matches!(op, Op::Call(_) | Op::Effect(_)))
                || operations(&function).next().is_none()
            {
                continue;
            }
            opaque += usize::from(has(|op| matches!(op, Op::Opaque(_))));
            let accesses = has(|op| matches!(op, Op::Load(_) | Op::Store(_)));
            let stores = has(|op| matches!(op, Op::Store(_)));
            if opcode.effects.contains("store") && accesses && !stores {
                faults.push(format!("{} {} is taken for a load", machine.name, opcode.name));
            }
            let touches = ["load", "store", "control"].iter().any(|it| opcode.effects.contains(it));
            // LLVM calls a read of this mode register a load.
            if touches
                && !opcode.implicit.contains("$fpmr")
                && !accesses
                && !pattern::matches(HARMLESS, opcode.name)
            {
                faults.push(format!("{} {}: {}", machine.name, opcode.name, opcode.effects));
            }
        }
        println!("{}: {opaque} opcodes are opaque", machine.name);
        assert!(opaque > 50);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs clang-22, llc-22, lld-22, llvm-22-dev and QEMU"]
fn instructions_run_as_they_do_under_qemu() {
    let is_chosen =
        |machine: &&Machine| std::env::var("PIPEPROOF_TARGET").is_ok_and(|it| it != machine.name);
    let faults: Vec<_> =
        MACHINES.iter().filter(|it| !is_chosen(it)).flat_map(run_instructions).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn run_instructions(machine: &Machine) -> Vec<String> {
    let path = format!("{}/tests/native/operands/{}.txt", env!("CARGO_MANIFEST_DIR"), machine.name);
    let (recipes, descriptions) =
        (Recipes(fs::read_to_string(path).unwrap()), descriptions(machine));
    let is_modelled = |function: &Function| {
        operations(function).all(|op| matches!(op, Op::Prim(_) | Op::Load(_) | Op::Store(_)))
    };
    let (mut batch, mut random) = (Batch::new(machine), Random(1));
    let (mut probes, mut run, mut unrun) = (Vec::new(), BTreeSet::new(), Vec::new());
    for opcode in opcodes(&descriptions)
        .filter(|it| !it.effects.contains("control") && it.name != "LOAD_STACK_GUARD")
    {
        let tried = recipes.find("try", opcode.name);
        let has_meaning = || {
            lower(machine, "f", &bare(&opcode))
                .is_some_and(|it| is_modelled(&it) && operations(&it).next().is_some())
        };
        if tried.is_none() && !has_meaning() {
            continue;
        }
        for choice in
            tried.unwrap_or("").split('|').filter(|_| recipes.find("skip", opcode.name).is_none())
        {
            let name = format!("probe{}", probes.len());
            let Some(probe) = Probe::new(&opcode, choice, &recipes) else { continue };
            let Some(function) = lower(machine, &name, &probe).filter(is_modelled) else {
                continue;
            };
            pipeproof_ir::verify(&function)
                .unwrap_or_else(|error| panic!("{}: {error}", probe.label));
            let cases = (0..CASES).map(|_| probe.case(machine, &mut random)).collect();
            let added =
                batch.add_cases(&probe.label, &function, &format!("void @{name}(ptr %0)"), cases);
            assert_eq!(added, CASES, "{} does not return", probe.label);
            probes.push((name, probe));
            run.insert(opcode.name);
        }
        unrun.extend((!run.contains(opcode.name) && has_meaning()).then_some(opcode.name));
    }
    println!(
        "{}: {} opcodes run in {} forms; not run: {}",
        machine.name,
        run.len(),
        probes.len(),
        unrun.join(" ")
    );
    assert!(run.len() > 100);
    batch.add_file(&file(
        machine,
        &probes.iter().map(|(name, probe)| (name.clone(), probe)).collect::<Vec<_>>(),
    ));
    batch.differences()
}
