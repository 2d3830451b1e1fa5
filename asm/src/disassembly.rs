//! The instructions of an image, as LLVM's disassembler names them.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashMap;

use crate::assembler::{ADVICE, Assembler};
use crate::image::{Address, Content, Image};
use crate::source::words;
use crate::{Error, tool};

/// The most instructions in a file.
const MAX_INSTRUCTIONS: usize = 400_000;

/// The most instructions that one `it` or `vpt` makes conditional.
const LONGEST_BLOCK: usize = 4;

/// An operand, as the disassembler gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    /// In lower case, and empty for one that is left out.
    Register(String),
    Int(i64),
}

#[derive(Debug, Default)]
pub(crate) struct Instruction {
    /// Empty if the bytes are no instruction, or one whose behaviour is unpredictable.
    pub(crate) opcode: String,
    pub(crate) fields: Vec<Field>,
    /// As it is written.
    pub(crate) text: String,
    pub(crate) size: i64,
    /// The opcode that has made it conditional.
    pub(crate) block: Option<String>,
}

pub(crate) type Disassembly = BTreeMap<Address, Instruction>;

pub(crate) fn disassemble(assembler: &Assembler, image: &Image) -> Result<Disassembly, Error> {
    let machine = assembler.machine;
    let mut pieces: Vec<(Option<Address>, &[u8])> = Vec::new();
    for (position, section) in image.sections.iter().enumerate().filter(|it| it.1.is_executable) {
        let is_code = |(bytes, content): &(std::ops::Range<i64>, _)| {
            *content == Content::Code && bytes.start % machine.no_operation.len() as i64 == 0
        };
        for (run, _) in section.runs().filter(is_code) {
            let mut at = Address { section: position, offset: run.start };
            let mut rest = section.slice(&run).unwrap_or_default();
            while let Some((bytes, later)) = rest.split_at_checked((machine.length)(rest)) {
                pieces.push((Some(at), bytes));
                (at, rest) = (at.plus(bytes.len() as i64), later);
            }
            // So that an unfinished conditional block does not run on into other code.
            pieces.extend([(None, machine.no_operation); LONGEST_BLOCK]);
        }
    }
    if pieces.len() > MAX_INSTRUCTIONS {
        return Err(Error::new(0, format_args!("it has over {MAX_INSTRUCTIONS} instructions")));
    }
    let mut input = String::new();
    for (_, bytes) in &pieces {
        // Writing to a string cannot fail.
        _ = writeln!(input, "{}", spell(bytes));
    }
    let mut command = assembler.command();
    command.args(["-disassemble", "-show-inst", "-show-encoding"]);
    let output = tool::run(&mut command, &input).map_err(|cause| Error::new(0, cause))?;
    let mut decoded = parse(&String::from_utf8_lossy(&output.stdout))?.into_iter();
    let warnings: FxHashMap<usize, &str> = output.stderr.lines().filter_map(warning).collect();
    let lost = || Error::new(0, format_args!("cannot follow llvm-mc's disassembly: {ADVICE}"));
    let (mut disassembly, mut block) = (Disassembly::new(), (String::new(), 0));
    for ((at, bytes), line) in pieces.into_iter().zip(1..) {
        let warning = warnings.get(&line);
        let (mut instruction, encoding) = match warning {
            Some(it) if it.starts_with("invalid") => {
                (Instruction { text: spell(bytes), ..<_>::default() }, String::new())
            }
            _ => decoded.next().ok_or_else(lost)?,
        };
        // If it encodes to other bytes, then its operands do not say all that it is.
        if warning.is_some() || encoding != spell(bytes) {
            instruction.opcode.clear();
        }
        instruction.size = bytes.len() as i64;
        instruction.block = (block.1 > 0).then(|| block.0.clone());
        block = match (machine.block_length)(&instruction) {
            Some(length) if block.1 == 0 => (instruction.opcode.clone(), length),
            _ => (block.0, block.1.saturating_sub(1)),
        };
        disassembly.extend(at.map(|at| (at, instruction)));
    }
    if decoded.next().is_some() { Err(lost()) } else { Ok(disassembly) }
}

/// The brackets make the bytes one instruction or none.
fn spell(bytes: &[u8]) -> String {
    format!("[{}]", bytes.iter().map(|it| format!("{it:#04x}")).collect::<Vec<_>>().join(","))
}

fn warning(text: &str) -> Option<(usize, &str)> {
    let (place, cause) = text.strip_prefix("<stdin>:")?.split_once("warning: ")?;
    Some((words(place).next()?.parse().ok()?, cause))
}

/// Each instruction, with its encoding.
fn parse(text: &str) -> Result<Vec<(Instruction, String)>, Error> {
    let mut all: Vec<(Instruction, String)> = Vec::new();
    let mut text_so_far = "";
    for line in text.lines() {
        if line.starts_with('\t') {
            text_so_far = line.split(['@', '/']).next().unwrap_or(line);
        }
        if let Some((_, encoding)) = line.split_once(" encoding: ") {
            let text = text_so_far.split_whitespace().collect::<Vec<_>>().join(" ");
            all.push((Instruction { text, ..<_>::default() }, encoding.trim().into()));
        }
        let (Some((instruction, _)), Some((_, said))) = (all.last_mut(), line.split_once("<MC"))
        else {
            continue;
        };
        let last = said.trim_end_matches('>').rsplit(' ').next().unwrap_or_default();
        match last.split_once(':') {
            _ if said.starts_with("Inst") => instruction.opcode = last.into(),
            Some(("Reg", name)) if name.parse::<u32>().is_ok() => {
                return Err(Error::new(0, format_args!("this llvm-mc is too old: {ADVICE}")));
            }
            Some(("Reg", name)) => instruction.fields.push(Field::Register(name.to_lowercase())),
            Some(("Imm", number)) if number.parse::<i64>().is_ok() => {
                instruction.fields.extend(number.parse().map(Field::Int));
            }
            _ => instruction.opcode.clear(),
        }
    }
    Ok(all)
}
