//! Checks a function's text against its target, and looks up once what its instructions share.

use std::cell::{Cell, OnceCell, RefCell};

use cranelift_entity::PrimaryMap;
use pipeproof_ir::{Builder, Name, Type, Value, ValueKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Lowering;
use super::expr::Emitter;
use super::idioms::piece_widths;
use super::registers::{PhysicalRegister, RegisterFile, Role};
use crate::body::{Body, Inst, Operand, RegisterName, SymbolName, Virtual};
use crate::document::Document;
use crate::header::{self, Header};
use crate::llvm::{self, Signature};
use crate::target::{Meaning, Spec};
use crate::{Options, ReadError, pattern};

/// What inline assembly that reads or sets a mode or a sticky bit is sure to mention.
const STATUS_WORDS: [&str; 14] = [
    "fpcr",
    "fpsr",
    "fpscr",
    "apsr",
    "s3_3_c4_c4",
    "usr",
    "mtfs",
    "mffs",
    "vscr",
    "csr",
    "frrm",
    "fsrm",
    "frflags",
    "fsflags",
];

/// All that the file says about one function.
pub(super) struct Source<'e> {
    pub(super) name: &'e str,
    pub(super) document: &'e Document<'e>,
    pub(super) module: &'e llvm::Module<'e>,
    pub(super) signature: &'e Signature<'e>,
    pub(super) header: &'e Header,
    pub(super) body: &'e Body<'e>,
}

impl<'e> Source<'e> {
    pub(super) fn prepare(
        self,
        spec: &'static Spec,
        options: &Options,
    ) -> Result<Lowering<'e>, ReadError> {
        let body = self.body;
        self.check_is_before_allocation()?;
        let positions = self.positions()?;
        let mut builder = Builder::new(self.name, spec.pointer_bits);
        builder.line = self.document.entry("name").map_or(self.document.line, |name| name.line);
        (builder.function.line, builder.function.loose_volatile) = (builder.line, true);

        let rules: PrimaryMap<_, _> =
            body.opcodes.values().map(|name| spec.rule(name, options)).collect();
        let physicals: PrimaryMap<_, _> =
            body.physicals.values().map(|it| PhysicalRegister::named(it, spec)).collect();
        let mut definitions: PrimaryMap<Virtual, _> = body.virtuals.keys().map(|_| None).collect();
        let (mut labelled, mut explicit) = (FxHashMap::default(), Vec::new());
        let mut status_matters =
            body.opcodes.values().any(|name| pattern::matches(spec.status_opcodes, name));
        let mut reenters = false;
        for inst in body.insts() {
            let meaning = rules[inst.opcode].meaning;
            if let (Meaning::Call, Some(Operand::Int(number))) =
                (meaning, inst.operands.iter().find(|it| it.register().is_none()))
            {
                status_matters |= pattern::matches(
                    spec.status_opcodes,
                    &format!("{}:{number}", body.opcodes[inst.opcode]),
                );
            }
            for operand in &inst.operands {
                if !matches!(meaning, Meaning::Phi | Meaning::Nothing) {
                    self.check_reference(inst, operand, &positions)?;
                    reenters |= matches!(operand, Operand::Block(to) if positions[to] == 0);
                }
                match operand {
                    Operand::Register(register) => match register.name {
                        RegisterName::Virtual(it) if register.is_def => {
                            definitions[it] = Some(inst)
                        }
                        RegisterName::Virtual(_) => {}
                        RegisterName::Physical(it) => {
                            let is_outside_write = register.is_def
                                && (inst.has_mask()
                                    || body.opcodes[inst.opcode].starts_with("INLINEASM"));
                            status_matters |= physicals[it].role == Role::Status
                                && (!register.is_implicit || is_outside_write);
                            if !register.is_implicit && !explicit.contains(&it) {
                                explicit.push(it);
                            }
                        }
                    },
                    Operand::Symbol(symbol) => {
                        if let SymbolName::Global(text) = symbol.name
                            && body.opcodes[inst.opcode].starts_with("INLINEASM")
                        {
                            let text = text.to_ascii_lowercase();
                            status_matters |= STATUS_WORDS.iter().any(|word| text.contains(word));
                        }
                        labelled.extend(inst.label.map(|label| (label, symbol)))
                    }
                    _ => {}
                }
            }
        }
        let virtuals = self.virtuals(spec, &mut builder, &definitions)?;
        if reenters {
            builder.block("entry");
        }
        let start = |block: &crate::body::Block| {
            builder.line = block.line;
            builder.block(format!("bb.{}", block.number))
        };
        let starts = body.blocks.iter().map(start).collect();
        builder.line = builder.function.line;
        Ok(Lowering {
            spec,
            module: self.module,
            signature: self.signature,
            header: self.header,
            body,
            rules,
            physicals,
            virtuals,
            definitions,
            labelled,
            explicit,
            status_matters,
            lists_all_successors: body.blocks.iter().any(|block| block.lists_the_obvious),
            positions,
            starts,
            emitter: Emitter::new(builder),
            registers: RegisterFile::new(spec).into(),
            forwarding: RefCell::default(),
            objects: RefCell::default(),
            stack_arguments: RefCell::default(),
            stack_guard: OnceCell::new(),
            position: Cell::new(0),
            unwinds: RefCell::default(),
        })
    }

    /// Before allocation, only a copy puts a value in a physical register of a function that has
    /// no virtual ones.
    fn check_is_before_allocation(&self) -> Result<(), ReadError> {
        let computes = |inst: &&Inst| {
            inst.registers().any(|it| it.is_def && !it.is_implicit)
                && !matches!(self.body.opcodes[inst.opcode], "COPY" | "IMPLICIT_DEF")
        };
        match self.body.insts().find(computes).filter(|_| self.body.virtuals.is_empty()) {
            Some(inst) => Err(ReadError::new(
                inst.line,
                "this is MIR from after register allocation: stop llc before or after the pipeliner",
            )),
            None => Ok(()),
        }
    }

    fn positions(&self) -> Result<FxHashMap<u32, usize>, ReadError> {
        let mut positions = FxHashMap::default();
        for (position, block) in self.body.blocks.iter().enumerate() {
            if positions.insert(block.number, position).is_some() {
                return Err(ReadError::new(
                    block.line,
                    format!("bb.{} is defined twice", block.number),
                ));
            }
        }
        for block in &self.body.blocks {
            if let Some(missing) =
                block.successors.iter().flatten().find(|it| !positions.contains_key(it))
            {
                return Err(ReadError::new(
                    block.line,
                    format!("its successor %bb.{missing} is not defined"),
                ));
            }
        }
        Ok(positions)
    }

    fn check_reference(
        &self,
        inst: &Inst,
        operand: &Operand,
        positions: &FxHashMap<u32, usize>,
    ) -> Result<(), ReadError> {
        let header = self.header;
        let (table, id, exists) = match *operand {
            Operand::Block(id) => ("bb", id, positions.contains_key(&id)),
            Operand::Symbol(symbol) => match symbol.name {
                SymbolName::Stack(id) => ("stack", id, header.stack.contains_key(&id)),
                SymbolName::FixedStack(id) => {
                    ("fixed-stack", id, header.fixed_stack.contains_key(&id))
                }
                SymbolName::Constant(id) => ("const", id, header.constants.contains_key(&id)),
                SymbolName::JumpTable(id) => match header.jump_tables.get(&id) {
                    Some(blocks) => match blocks.iter().find(|it| !positions.contains_key(it)) {
                        Some(&missing) => ("bb", missing, false),
                        None => return Ok(()),
                    },
                    None => ("jump-table", id, false),
                },
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        if exists {
            Ok(())
        } else {
            Err(ReadError::new(inst.line, format!("%{table}.{id} is not defined")))
        }
    }

    fn virtuals(
        &self,
        spec: &Spec,
        builder: &mut Builder,
        definitions: &PrimaryMap<Virtual, Option<&Inst>>,
    ) -> Result<PrimaryMap<Virtual, SmallVec<[Value; 2]>>, ReadError> {
        // llc repeats each class in the body, so the long table of them is seldom needed.
        let is_needed = self.body.virtuals.values().any(|data| data.class.is_none());
        let listed =
            if is_needed { header::register_classes(self.document)? } else { FxHashMap::default() };
        let (mut widths, mut virtuals) = (FxHashMap::default(), PrimaryMap::new());
        for (register, data) in &self.body.virtuals {
            let class =
                data.class.or_else(|| listed.get(&data.name.parse().ok()?).map(String::as_str));
            let width = |class| {
                *widths
                    .entry(class)
                    .or_insert_with(|| spec.class_bits(class, self.signature.attributes))
            };
            let bits = match (class, class.and_then(width)) {
                (_, Some(bits)) => bits,
                // Nothing defines it, which is for the check of the lowered function to report.
                (None, _) if definitions[register].is_none() => spec.pointer_bits,
                (None, _) => {
                    return Err(ReadError::new(
                        data.line,
                        format!("%{} has no register class", data.name),
                    ));
                }
                (Some("_"), _) => {
                    return Err(ReadError::new(data.line, "this is MIR from within GlobalISel"));
                }
                (Some(class), _) => {
                    let cause = format!("`{class}` is not a register class of {}", spec.target);
                    return Err(ReadError::new(data.line, cause));
                }
            };
            let is_undefined = definitions[register]
                .is_some_and(|inst| self.body.opcodes[inst.opcode] == "IMPLICIT_DEF");
            let name = Name::from(data.name);
            let piece = |bits| {
                let value = builder.variable(Type::int(bits), Some(name.clone()));
                if is_undefined {
                    builder.function.values[value].kind = ValueKind::Undefined;
                }
                value
            };
            virtuals.push(piece_widths(bits).map(piece).collect());
        }
        Ok(virtuals)
    }
}
