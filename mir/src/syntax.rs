//! A function as it is written, for a program that writes instructions of its own.
//!
//! No verdict rests on this: what such a program writes is read back like any other file.

use std::fmt;
use std::ops::Range;

use pipeproof_ir::{Line, Name};
use rustc_hash::FxHashMap;

use crate::body::{self, Body, MemoryOperand, RegisterName};
use crate::document::Document;
use crate::header::{self, Header};
use crate::{ReadError, text};

/// A machine function.
#[derive(Clone, Debug)]
pub struct Function {
    /// The attributes of its IR function.
    pub attributes: String,
    /// In the order of their layout.
    pub blocks: Vec<Block>,
    /// The class of each virtual register.
    pub classes: FxHashMap<Name, Name>,
    /// No virtual register has this number, or a greater one.
    pub unused_number: u64,
    /// A table, such as that of its call sites, names blocks by their positions.
    pub has_block_positions: bool,
}

/// A basic block.
#[derive(Clone, Debug)]
pub struct Block {
    /// The `3` of `bb.3`.
    pub number: u32,
    /// From its label up to the next.
    pub lines: Range<Line>,
    /// Something other than a branch may lead to it, such as a jump table or an exception.
    pub is_entered_indirectly: bool,
    /// The source asks that the loop which it ends be not pipelined.
    pub forbids_pipelining: bool,
    /// The physical registers that are live into it.
    pub live_ins: Vec<Name>,
    /// Without those that only a debugger sees.
    pub instructions: Vec<Instruction>,
}

/// An instruction. It displays as MIR, without its annotations and with no register `killed`.
#[derive(Clone, Debug, Default)]
pub struct Instruction {
    /// LLVM's name for it.
    pub opcode: String,
    /// The words before that, such as `nsw`.
    pub flags: String,
    /// In LLVM's order, which begins with the results.
    pub operands: Vec<Operand>,
    /// What follows `debug-location`.
    pub debug_location: Option<Name>,
    /// Its memory operands.
    pub memory: Vec<Memory>,
    /// It has a label or the like, which a copy of it may not have.
    pub is_annotated: bool,
    /// Where it is.
    pub line: Line,
}

/// An operand, explicit or implicit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A register that is read or written.
    Register(Register),
    /// An immediate.
    Int(i64),
    /// A block, by its number.
    Block(u32),
    /// Anything else, as it is spelt.
    Other(Name),
}

/// A register as an operand.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the flags are MIR's own")]
pub struct Register {
    /// With its `%` or `$`.
    pub name: Name,
    /// The class to write after it.
    pub class: Option<Name>,
    pub subregister: Option<Name>,
    pub is_def: bool,
    pub is_implicit: bool,
    pub is_undef: bool,
    pub is_dead: bool,
    pub is_early_clobber: bool,
    pub tied_to: Option<u8>,
}

/// A memory operand.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The words before its size, such as `volatile load`.
    pub kind: String,
    /// Its type and its bytes, unless it is of `unknown-size`.
    pub size: Option<(String, u64)>,
    /// Such as `from %ir.p`.
    pub pointer: Option<String>,
    /// In bytes from there.
    pub offset: i64,
    /// That of the access itself, in bytes.
    pub alignment: u64,
    /// Its type and its scopes, for alias analysis.
    pub classes: Vec<String>,
    /// Whatever else it says.
    pub remarks: Vec<String>,
}

impl Function {
    pub(crate) fn read(
        document: &Document,
        attributes: &str,
        unpipelined: &[&str],
    ) -> Result<Self, ReadError> {
        let excerpt = document.body()?;
        let (body, header) = (Body::parse(excerpt)?, Header::read(document)?);
        let lines: Vec<&str> = excerpt.text.lines().collect();
        let ends = body.blocks.iter().skip(1).map(|next| next.line);
        let ends = ends.chain([excerpt.line + lines.len() as Line]);
        let instruction = |inst: &body::Inst| {
            let line = text::uncommented(lines[(inst.line - excerpt.line) as usize]);
            Instruction::read(&body, inst, line)
        };
        let block = |(block, end): (&body::Block, Line)| Block {
            number: block.number,
            lines: block.line..end,
            is_entered_indirectly: block.is_landing_pad
                || ["address-taken", "indirect"].iter().any(|it| block.attributes.contains(it))
                || header.jump_tables.values().any(|table| table.contains(&block.number)),
            forbids_pipelining: block.ir_block.is_some_and(|it| unpipelined.contains(&it)),
            live_ins: (block.live_ins.iter())
                .map(|&it| format!("${}", body.physicals[it]).into())
                .collect(),
            instructions: block.insts.iter().map(instruction).collect(),
        };
        let listed = header::register_classes(document)?;
        let listed = listed.iter().map(|(id, class)| (format!("%{id}"), &**class));
        let own =
            body.virtuals.values().filter_map(|it| Some((format!("%{}", it.name), it.class?)));
        let classes: FxHashMap<Name, Name> =
            listed.chain(own).map(|(name, class)| (name.into(), class.into())).collect();
        let numbers = classes.keys().filter_map(|name| name[1..].parse::<u32>().ok());
        Ok(Self {
            attributes: attributes.into(),
            has_block_positions: (["callSites", "calledGlobals"].iter())
                .any(|key| document.value(key).is_some_and(|it| it.contains("bb:"))),
            blocks: body.blocks.iter().zip(ends).map(block).collect(),
            unused_number: numbers.max().map_or(0, |last| u64::from(last) + 1),
            classes,
        })
    }

    /// The value of a string attribute, such as `target-cpu`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.split_once(&format!("\"{key}\"=\""))?.1.split('"').next()
    }
}

impl Instruction {
    fn read(body: &Body, inst: &body::Inst, line: &str) -> Self {
        let opcode = body.opcodes[inst.opcode];
        let head =
            &line[..text::find_outside(line, |at| at.starts_with(b"::")).unwrap_or(line.len())];
        let (results, rest) = match text::find_outside(head, |at| at[0] == b'=') {
            Some(at) => (&head[..at], head[at + 1..].trim_ascii_start()),
            None => ("", head),
        };
        let inputs = text::word(&rest[inst.flags.len()..]).1;
        let spellings = text::items(results).chain(text::items(inputs));
        let operand = |(operand, spelling): (&body::Operand, &str)| match *operand {
            body::Operand::Register(it) => Operand::Register(Register {
                name: match it.name {
                    RegisterName::Virtual(it) => format!("%{}", body.virtuals[it].name).into(),
                    RegisterName::Physical(it) => format!("${}", body.physicals[it]).into(),
                },
                class: None,
                subregister: it.subregister.map(Name::from),
                is_def: it.is_def,
                is_implicit: it.is_implicit,
                is_undef: it.is_undef,
                is_dead: it.is_def && it.is_last,
                is_early_clobber: it.is_early_clobber,
                tied_to: it.tied_to,
            }),
            body::Operand::Int(number) => Operand::Int(number),
            body::Operand::Block(number) => Operand::Block(number),
            _ => Operand::Other(spelling.into()),
        };
        let location = text::items(inputs).find_map(|it| it.strip_prefix("debug-location "));
        Self {
            opcode: opcode.into(),
            flags: inst.flags.trim_ascii().into(),
            operands: inst.operands.iter().zip(spellings).map(operand).collect(),
            debug_location: location.map(Name::from),
            memory: inst.memory_operands().map(Memory::read).collect(),
            is_annotated: inst.label.is_some() || !inst.annotations.is_empty(),
            line: inst.line,
        }
    }

    /// Those of its operands that are registers.
    pub fn registers(&self) -> impl Iterator<Item = &Register> {
        self.operands.iter().filter_map(Operand::register)
    }
}

impl Operand {
    /// The register, if it is one.
    pub fn register(&self) -> Option<&Register> {
        match self {
            Self::Register(register) => Some(register),
            _ => None,
        }
    }
}

impl Register {
    /// Whether it is yet to be allocated.
    pub fn is_virtual(&self) -> bool {
        self.name.starts_with('%')
    }
}

impl Memory {
    fn read(operand: &MemoryOperand) -> Self {
        let mut items = text::items(text::bracketed(operand.text).unwrap_or_default().0);
        let words: Vec<&str> = text::words(items.next().unwrap_or_default()).collect();
        let is_size = |word: &&str| {
            word.starts_with(|c: char| c == '(' || c.is_ascii_digit()) || *word == "unknown-size"
        };
        let (kind, rest) = words.split_at(words.iter().position(is_size).unwrap_or(words.len()));
        let (size, mut place) = rest.split_first().unwrap_or((&"", &[]));
        if let [pointer @ .., "+" | "-", _] = place {
            place = pointer;
        }
        let is_class =
            |item: &String| ["!tbaa", "!alias.scope", "!noalias"].contains(&text::word(item).0);
        let others = items.filter(|item| !["align", "basealign"].contains(&text::word(item).0));
        let (classes, remarks) = others.map(String::from).partition(is_class);
        Self {
            kind: kind.join(" "),
            size: operand.size.map(|it| ((*size).into(), it.bytes(64))),
            pointer: (!place.is_empty()).then(|| place.join(" ")),
            offset: operand.offset,
            alignment: 1 << operand.alignment(64).min(32),
            classes,
            remarks,
        }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_result =
            |it: &&Operand| it.register().is_some_and(|it| it.is_def && !it.is_implicit);
        let (results, inputs) =
            self.operands.split_at(self.operands.iter().take_while(is_result).count());
        if !results.is_empty() {
            write!(f, "{} = ", Vec::from_iter(results.iter().map(Operand::to_string)).join(", "))?;
        }
        if !self.flags.is_empty() {
            write!(f, "{} ", self.flags)?;
        }
        f.write_str(&self.opcode)?;
        let input = |it| format!("{}{it}", if is_result(&it) { "def " } else { "" });
        let location = self.debug_location.iter().map(|it| format!("debug-location {it}"));
        for (position, item) in inputs.iter().map(input).chain(location).enumerate() {
            write!(f, "{} {item}", if position == 0 { "" } else { "," })?;
        }
        for (position, memory) in self.memory.iter().enumerate() {
            write!(f, "{} {memory}", if position == 0 { " ::" } else { "," })?;
        }
        Ok(())
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let register = match self {
            Self::Register(register) => register,
            Self::Int(number) => return write!(f, "{number}"),
            Self::Block(number) => return write!(f, "%bb.{number}"),
            Self::Other(spelling) => return f.write_str(spelling),
        };
        let flags = [
            (register.is_implicit && register.is_def, "implicit-def "),
            (register.is_implicit && !register.is_def, "implicit "),
            (register.is_dead, "dead "),
            (register.is_undef, "undef "),
            (register.is_early_clobber, "early-clobber "),
        ];
        flags.iter().filter(|(has, _)| *has).try_for_each(|(_, word)| f.write_str(word))?;
        f.write_str(&register.name)?;
        register.subregister.iter().try_for_each(|part| write!(f, ".{part}"))?;
        register.class.iter().try_for_each(|class| write!(f, ":{class}"))?;
        register.tied_to.iter().try_for_each(|result| write!(f, "(tied-def {result})"))
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, natural) = self.size.as_ref().map_or(("unknown-size", 1), |it| (&it.0, it.1));
        write!(f, "({} {size}", self.kind)?;
        self.pointer.iter().try_for_each(|pointer| write!(f, " {pointer}"))?;
        if self.offset != 0 {
            let sign = if self.offset < 0 { '-' } else { '+' };
            write!(f, " {sign} {}", self.offset.unsigned_abs())?;
        }
        if self.alignment != natural || self.size.is_none() {
            let fits = self.offset.cast_unsigned().is_multiple_of(self.alignment);
            write!(f, ", {}align {}", if fits { "" } else { "base" }, self.alignment)?;
        }
        self.classes.iter().chain(&self.remarks).try_for_each(|item| write!(f, ", {item}"))?;
        f.write_str(")")
    }
}
