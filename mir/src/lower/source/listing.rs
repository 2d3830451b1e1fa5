//! Writes a function's own text, less all that two copies of it may differ in: the names of its
//! virtual registers, blocks and constants, the copies between virtual registers, liveness flags,
//! the probabilities of branches, and debug information.

use std::fmt::{Result, Write};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::body::{Inst, Operand, Register, RegisterName, SymbolName, Virtual};
use crate::document::Document;
use crate::lower::{Lowering, pairing};

/// A longer chain of copies is listed as it is.
const MAX_COPIES: usize = 32;

/// A word that is not understood may hide a register. So `keeps_names` leaves all as they are.
pub(super) fn write(lowering: &Lowering, document: &Document, keeps_names: bool) -> String {
    // No renaming can make it the other function, which this is enough to show.
    if lowering.pairing.is_changed {
        return format!("{} instructions", pairing::size(lowering.body));
    }
    let mut listing = Listing {
        lowering,
        keeps_names,
        numbers: SecondaryMap::new(),
        count: 0,
        text: String::with_capacity(document.entry("body").map_or(0, |it| it.text.len() / 2)),
    };
    // Writing to a string cannot fail.
    _ = listing.function(document);
    listing.text
}

struct Listing<'l, 'a> {
    lowering: &'l Lowering<'a>,
    keeps_names: bool,
    /// From 1, in the order in which the registers are first listed.
    numbers: SecondaryMap<Virtual, u32>,
    count: u32,
    text: String,
}

impl<'a> Listing<'_, 'a> {
    fn function(&mut self, document: &Document) -> Result {
        let lowering = self.lowering;
        for (block, successors) in lowering.body.blocks.iter().zip(&lowering.successors) {
            let mut live_ins: Vec<_> =
                block.live_ins.iter().map(|&it| lowering.body.physicals[it]).collect();
            live_ins.sort_unstable();
            writeln!(
                self.text,
                "{:?} ({}) {successors:?} {live_ins:?}",
                block.ir_block, block.attributes
            )?;
            for inst in &block.insts {
                let result = inst.registers().next().map(|it| it.name);
                if !matches!(result, Some(RegisterName::Virtual(it)) if self.is_copied_by(it, inst))
                {
                    self.inst(inst)?;
                }
            }
        }
        // What a memory operand says depends on the values and the metadata that it names.
        if lowering.body.insts().any(|inst| !inst.memory.is_empty()) {
            let nodes = document.value("machineMetadataNodes").filter(|&it| it != "[]");
            nodes
                .into_iter()
                .flat_map(str::split_ascii_whitespace)
                .try_for_each(|it| self.text.write_str(it))?;
            let digests = (lowering.ir.fingerprint(), lowering.module.shared_digest());
            write!(self.text, "{digests:?}")?;
        }
        Ok(())
    }

    /// The result and the source of a plain copy between virtual registers.
    fn copy(&self, inst: &'a Inst<'a>) -> Option<(Virtual, Option<&'a str>)> {
        let [Operand::Register(result), Operand::Register(source)] = &inst.operands[..] else {
            return None;
        };
        let RegisterName::Virtual(name) = source.name else { return None };
        let is_plain = self.lowering.body.opcodes[inst.opcode] == "COPY"
            && result.subregister.is_none()
            && !(source.is_def || source.is_implicit || source.is_undef);
        (is_plain && !self.keeps_names).then_some((name, source.subregister))
    }

    /// The register that `register` is a copy of, and the parts that the copies take, last first.
    fn original(&self, mut register: Virtual) -> Option<(Virtual, Vec<&'a str>)> {
        let mut parts = Vec::new();
        for _ in 0..MAX_COPIES {
            let Some((source, part)) =
                self.lowering.definitions[register].and_then(|it| self.copy(it))
            else {
                return Some((register, parts));
            };
            parts.extend(part);
            register = source;
        }
        None
    }

    fn is_copied_by(&self, register: Virtual, inst: &'a Inst<'a>) -> bool {
        self.copy(inst).is_some() && self.original(register).is_some_and(|it| it.0 != register)
    }

    fn inst(&mut self, inst: &Inst) -> Result {
        let lowering = self.lowering;
        self.text.extend([inst.flags, lowering.body.opcodes[inst.opcode]]);
        let is_assembly = lowering.is_assembly(inst);
        // The order of the implicit physical registers means nothing.
        let place =
            |operand: &&Operand| match *operand.register()? {
                Register {
                    name: RegisterName::Physical(it), is_implicit: true, is_def, ..
                } if !is_assembly => Some((lowering.body.physicals[it], is_def)),
                _ => None,
            };
        let mut implicit: SmallVec<[_; 4]> = SmallVec::new();
        inst.operands.iter().filter(|it| place(it).is_some()).for_each(|it| implicit.push(it));
        implicit.sort_by_key(place);
        let operands = inst.operands.iter().filter(|it| place(it).is_none()).chain(implicit);
        for operand in operands {
            self.text.push(',');
            match *operand {
                Operand::Register(register) => self.register(register, is_assembly)?,
                Operand::NoRegister => self.text.push('_'),
                Operand::Int(number @ 0..) => self.number(number.cast_unsigned()),
                Operand::Int(number) => write!(self.text, "{number}")?,
                Operand::Block(number) if self.keeps_names => write!(self.text, "bb.{number}")?,
                Operand::Block(number) => {
                    self.text.push_str("bb ");
                    lowering.positions.get(&number).iter().for_each(|&&it| self.number(it as u64));
                }
                Operand::Symbol(symbol) => {
                    match symbol.name {
                        SymbolName::Constant(id) => {
                            let entry = lowering.header.constants.get(&id);
                            write!(self.text, "{:?}", entry.map(|it| &it.value))?;
                        }
                        SymbolName::JumpTable(id) => {
                            let blocks = lowering.header.jump_tables.get(&id).into_iter().flatten();
                            write!(
                                self.text,
                                "{:?}",
                                Vec::from_iter(blocks.map(|it| lowering.positions.get(it)))
                            )?;
                        }
                        name => write!(self.text, "{name:?}")?,
                    }
                    write!(self.text, "{:+} ({})", symbol.offset, symbol.flags)?;
                }
                Operand::Subregister(text) | Operand::Mask(text) | Operand::Text(text) => {
                    self.text.push_str(text)
                }
            }
        }
        let rest = inst.label.iter().chain(&inst.annotations).chain([&inst.memory]);
        rest.for_each(|text| self.put(';', text));
        self.text.write_char('\n')
    }

    fn put(&mut self, mark: char, text: &str) {
        self.text.push(mark);
        self.text.push_str(text);
    }

    /// Most of a listing is small numbers, for which `write!` is slow.
    fn number(&mut self, number: u64) {
        if number >= 10 {
            self.number(number / 10);
        }
        self.text.push(char::from(b'0' + (number % 10) as u8));
    }

    fn register(&mut self, register: Register, needs_class: bool) -> Result {
        let Register { is_def, is_implicit, is_undef, is_early_clobber, .. } = register;
        let flags = [(is_def, '='), (is_implicit, 'i'), (is_undef, 'u'), (is_early_clobber, 'e')];
        flags.into_iter().filter(|it| it.0).for_each(|(_, letter)| self.text.push(letter));
        let (body, mut parts) = (self.lowering.body, Vec::new());
        match register.name {
            RegisterName::Physical(it) => self.put('$', body.physicals[it]),
            RegisterName::Virtual(it) if self.keeps_names => self.put('%', body.virtuals[it].name),
            RegisterName::Virtual(it) => {
                let original;
                (original, parts) = self.original(it).unwrap_or((it, Vec::new()));
                if self.numbers[original] == 0 {
                    self.count += 1;
                    self.numbers[original] = self.count;
                }
                self.text.push('%');
                self.number(self.numbers[original].into());
            }
        }
        if let (RegisterName::Virtual(it), true) = (register.name, is_def || needs_class) {
            self.put(':', &self.lowering.classes[it].name);
        }
        parts.into_iter().rev().chain(register.subregister).for_each(|it| self.put('.', it));
        register.tied_to.map_or(Ok(()), |position| write!(self.text, "^{position}"))
    }
}
