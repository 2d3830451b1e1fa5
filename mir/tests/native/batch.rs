//! Runs cases in the interpreter, and then all at once under QEMU.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs::{self, File};
use std::path::PathBuf;

use pipeproof_interp::{Cell, Inputs, Limits, Outcome, Program, Word, object_address};
use pipeproof_ir::{Function, ObjectKind};
use tempfile::TempDir;

use crate::machine::{Machine, command, output};

/// Where the memory of a case lies, in both runs.
pub(crate) const ARENA: u64 = 0x2000_0000;

/// The room for a global that is only declared, and so has no size.
const DECLARED_BYTES: usize = 2048;

/// What the driver's `observe` returns.
const OBSERVED: u128 = 7;

pub(crate) struct Case {
    pub(crate) arguments: Vec<u64>,
    pub(crate) memory: Vec<u8>,
}

struct Expected {
    label: String,
    case: Case,
    /// The bits of the result, and which of them count.
    result: (u64, u64),
    memory: Memory,
}

/// The bytes of the arena, and the bits of each that are undefined.
struct Memory {
    bytes: Vec<u8>,
    undefined: Vec<u8>,
}

pub(crate) struct Batch<'m> {
    machine: &'m Machine,
    folder: TempDir,
    objects: Vec<PathBuf>,
    /// The globals that lie in the arena, each at its offset.
    pub(crate) globals: &'m [(&'m str, usize)],
    thunks: Vec<String>,
    requests: Vec<u8>,
    expected: Vec<Expected>,
    /// The labels of which some case has stored a bit that is defined.
    pub(crate) informative: BTreeSet<String>,
}

impl<'m> Batch<'m> {
    pub(crate) fn new(machine: &'m Machine) -> Self {
        let (objects, thunks, requests, expected, informative) = Default::default();
        Self {
            machine,
            folder: TempDir::new().unwrap(),
            objects,
            globals: &[],
            thunks,
            requests,
            expected,
            informative,
        }
    }

    fn compile(&mut self, tool: &str, text: &str, extension: &str) {
        let source = self.folder.path().join(format!("{}.{extension}", self.objects.len()));
        fs::write(&source, text).unwrap();
        self.objects.push(source.with_extension("o"));
        output(command(tool).arg(&source).arg("-o").arg(source.with_extension("o")));
    }

    fn llc(&self) -> String {
        format!("llc-22 -mtriple={} {} -filetype=obj", self.machine.triple, self.machine.flags)
    }

    pub(crate) fn add_file(&mut self, mir: &str) {
        self.compile(&format!("{} -start-after=pipeliner", self.llc()), mir, "mir");
    }

    /// Adds the cases on which `function` stays in the arena and returns, and says how many those
    /// are. `declared` is its first line in the IR, from the type of its result to its last argument.
    pub(crate) fn add_cases(
        &mut self,
        label: &str,
        function: &Function,
        declared: &str,
        cases: Vec<Case>,
    ) -> usize {
        let result_type = declared.split(" @").next().unwrap().rsplit(' ').next().unwrap();
        let (program, before) = (Program::new(function), self.expected.len());
        for case in cases {
            let Some((results, memory)) = self.interpret(function, &program, &case) else {
                continue;
            };
            let mut arguments = case.arguments.clone();
            arguments.resize(8, 0);
            self.requests.extend((self.thunks.len() as u32).to_le_bytes());
            self.requests.extend((case.memory.len() as u32).to_le_bytes());
            self.requests.extend(arguments.iter().flat_map(|argument| argument.to_le_bytes()));
            self.requests.extend(&case.memory);
            let changes = memory.bytes.iter().zip(&case.memory).zip(&memory.undefined);
            if changes.into_iter().any(|((new, old), undefined)| (new ^ old) & !undefined != 0) {
                self.informative.insert(label.to_owned());
            }
            let result = self.result(result_type, &results);
            self.expected.push(Expected { label: label.to_owned(), case, result, memory });
        }
        self.thunks.push(thunk(self.thunks.len(), declared, result_type));
        self.expected.len() - before
    }

    fn interpret(
        &self,
        function: &Function,
        program: &Program,
        case: &Case,
    ) -> Option<(Vec<Word>, Memory)> {
        // Each of these is a range of the arena, with its address in the interpreter.
        let mut windows = vec![(ARENA, 0..case.memory.len())];
        for (object, data) in
            function.objects.iter().filter(|(_, data)| data.kind == ObjectKind::Global)
        {
            let Some(&(_, start)) = self.globals.iter().find(|(name, _)| **name == *data.name)
            else {
                continue;
            };
            let size = data.size.map_or(DECLARED_BYTES, |it| it as usize);
            windows.push((object_address(function, object), start..start + size));
        }
        let cell = |(address, range): &(u64, std::ops::Range<usize>)| Cell {
            address: *address,
            bytes: case.memory[range.clone()].to_vec(),
        };
        let truncated = |(&bits, param): (&u64, &pipeproof_ir::Param)| {
            u128::from(bits) & pipeproof_ir::mask(function.bits(param.value))
        };
        let inputs = Inputs {
            params: case.arguments.iter().zip(&function.params).map(truncated).collect(),
            seed: 0,
            memory: windows.iter().map(cell).collect(),
            call_results: (0..64).map(|call| ((call, 0), OBSERVED)).collect::<BTreeMap<_, _>>(),
            ..Inputs::default()
        };
        let run = program.run(&inputs, &Limits::steps(200_000));
        let Outcome::Returned(results) = run.outcome else { return None };
        let place = |address: u64| {
            windows
                .iter()
                .find_map(|(start, range)| range.clone().nth(address.checked_sub(*start)? as usize))
        };
        let in_object = |address: u64| {
            function.objects.iter().any(|(it, data)| {
                address.wrapping_sub(object_address(function, it)) < data.size.unwrap_or(0)
            })
        };
        let stays = |at: &pipeproof_interp::Accessed| {
            place(at.address + 15).and(place(at.address)).is_some() || in_object(at.address)
        };
        if !run.accesses.iter().all(stays) {
            return None;
        }
        let mut memory = case.memory.clone();
        for cell in &run.memory {
            for (address, &byte) in (cell.address..).zip(&cell.bytes) {
                memory[place(address)?] = byte;
            }
        }
        let mut undefined = vec![0; memory.len()];
        for store in run.accesses.iter().filter(|it| it.is_store) {
            let bytes = store.value.undefined.to_le_bytes().into_iter().take(store.size as usize);
            for (address, byte) in (store.address..).zip(bytes) {
                place(address).into_iter().for_each(|at| undefined[at] = byte);
            }
        }
        Some((results, Memory { bytes: memory, undefined }))
    }

    fn result(&self, ty: &str, results: &[Word]) -> (u64, u64) {
        let join = |part: fn(&Word) -> u128| {
            results.iter().rev().fold(0, |all, word| all << 32 | part(word)) as u64
        };
        let (bits, defined) = (join(|word| word.bits), !join(|word| word.undefined));
        match ty {
            "void" => (0, 0),
            "float" if self.machine.name == "ppc64le" => (
                (f64::from_bits(bits) as f32).to_bits().into(),
                if defined == !0 { u32::MAX.into() } else { 0 },
            ),
            "float" => (bits, defined & u64::from(u32::MAX)),
            _ => (
                bits,
                defined
                    & u64::MAX
                        >> (64 - ty[1..].parse().unwrap_or(if ty == "ptr" { 32 } else { 64 })),
            ),
        }
    }

    /// Runs every case natively, and describes the first difference for each label that has one.
    pub(crate) fn differences(mut self) -> Vec<String> {
        let table: Vec<_> =
            (0..self.thunks.len()).map(|index| format!("ptr @thunk{index}")).collect();
        let table = format!("@thunks = constant [{} x ptr] [{}]\n", table.len(), table.join(", "));
        self.compile(&self.llc(), &(table + &self.thunks.concat()), "ll");
        let Machine { triple, flags, emulator, .. } = self.machine;
        let cpu = flags.split(' ').next().unwrap();
        let clang = format!(
            "clang-22 --target={triple} {cpu} -O1 -c -ffreestanding -fno-pic -fomit-frame-pointer "
        );
        self.compile(
            &(clang + " -mllvm -hexagon-small-data-threshold=0"),
            include_str!("driver.c"),
            "c",
        );
        let (program, requests) =
            (self.folder.path().join("program"), self.folder.path().join("requests"));
        let mut link = command(&format!("ld.lld-22 -static --section-start=.arena={ARENA:#x}"));
        link.args(
            self.globals.iter().map(|(name, offset)| format!("--defsym={name}=arena+{offset}")),
        );
        output(link.args(&self.objects).arg("-o").arg(&program));
        fs::write(&requests, &self.requests).unwrap();
        let run =
            command(emulator).arg(&program).stdin(File::open(&requests).unwrap()).output().unwrap();

        let (mut replies, mut differences) = (&run.stdout[..], BTreeMap::new());
        for expected in &self.expected {
            let Some((reply, rest)) = replies.split_at_checked(8 + expected.memory.bytes.len())
            else {
                panic!(
                    "{}: {} {}",
                    expected.label,
                    run.status,
                    String::from_utf8_lossy(&run.stderr)
                );
            };
            replies = rest;
            if let Some(difference) = expected.difference(reply) {
                differences.entry(&expected.label).or_insert(difference);
            }
        }
        differences.iter().map(|(label, difference)| format!("{label}: {difference}")).collect()
    }
}

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(bytes[8 * index..][..8].try_into().unwrap())
}

impl Expected {
    fn difference(&self, reply: &[u8]) -> Option<String> {
        let (result, memory) = (word(reply, 0), &reply[8..]);
        let inputs: Vec<_> = (0..8).map(|index| word(&self.case.memory, index)).collect();
        let on = format!("on {:x?} and {inputs:x?}", self.case.arguments);
        if (result ^ self.result.0) & self.result.1 != 0 {
            return Some(format!("returned {result:x}, not {:x}, {on}", self.result.0));
        }
        let words = |index| (index, word(memory, index), word(&self.memory.bytes, index));
        let differs = |&(index, native, lowered): &(usize, u64, u64)| {
            (native ^ lowered) & !word(&self.memory.undefined, index) != 0
                && !are_alike(native, lowered)
        };
        let (index, native, lowered) = (0..memory.len() / 8).map(words).find(differs)?;
        Some(format!("byte {} holds {native:x}, not {lowered:x}, {on}", 8 * index))
    }
}

/// Whether two words are the same, but for the sign and payload of a NaN that was computed.
fn are_alike(native: u64, lowered: u64) -> bool {
    let singles = |shift: u32| {
        let (native, lowered) = ((native >> shift) as u32, (lowered >> shift) as u32);
        native == lowered
            || f32::from_bits(native).is_nan() && lowered << 1 == f32::NAN.to_bits() << 1
    };
    singles(0) && singles(32)
        || f64::from_bits(native).is_nan() && lowered << 1 == f64::NAN.to_bits() << 1
}

/// A function of LLVM IR that calls the one `declared` with arguments from an array.
fn thunk(index: usize, declared: &str, result_type: &str) -> String {
    let (head, list) = declared.split_at(declared.find(" @").unwrap());
    let (name, list) = list.split_once('(').unwrap();
    let (mut loads, mut types, mut arguments) = (String::new(), Vec::new(), Vec::new());
    let extension =
        |text: &str| ["signext", "zeroext"].into_iter().find(|it| text.contains(it)).unwrap_or("");
    let is_whole = |argument: &&str| argument.contains(" %");
    let starts = list
        .split(", ")
        .filter(|it| it.starts_with(['i', 'p', 'f', 'd']) && (is_whole(it) || it.contains('(')));
    for (at, argument) in starts.enumerate() {
        let ty = argument.split(' ').next().unwrap();
        writeln!(
            loads,
            "  %p{at} = getelementptr i64, ptr %array, i32 {at}\n  %a{at} = load {ty}, ptr %p{at}"
        )
        .unwrap();
        types.push(format!("{ty} {}", extension(argument)));
        arguments.push(format!("{ty} {} %a{at}", extension(argument)));
    }
    let callee = format!("{} {result_type}{name}", extension(head));
    let call = match result_type {
        "void" => format!("call {callee}({})", arguments.join(", ")),
        _ => format!(
            "%r = call {callee}({})\n  store {result_type} %r, ptr %array",
            arguments.join(", ")
        ),
    };
    format!(
        "declare {callee}({})\ndefine void @thunk{index}(ptr %array) {{\n{loads}  {call}\n  ret void\n}}\n",
        types.join(", ")
    )
}
