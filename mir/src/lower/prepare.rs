//! Checks a function's text against its target, and looks up once what its instructions share.

use std::cell::{Cell, OnceCell, RefCell};

use cranelift_entity::PrimaryMap;
use pipeproof_ir::{Builder, Type, Value, ValueKind};
use pipeproof_isa::{Emitter, Meaning, PhysicalRegister, Role, Spec, piece_widths};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::registers::RegisterFile;
use super::{Caveats, IrFunction, Length, Lowering, Pairing, Rule, Shapes, VirtualClasses, names};
use crate::body::{Body, Inst, Operand, Register, RegisterName, SymbolName, Virtual, VirtualData};
use crate::document::Document;
use crate::header::Header;
use crate::{Options, ReadError};

/// All that the file says about one function.
pub(super) struct Source<'e> {
    pub(super) name: &'e str,
    pub(super) document: &'e Document<'e>,
    pub(super) ir: &'e IrFunction<'e>,
    pub(super) header: &'e Header,
    pub(super) body: &'e Body<'e>,
    pub(super) pairing: Pairing,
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

        // A register is the result of about three operations.
        builder.function.values.reserve(4 * body.virtuals.len());

        let rules: PrimaryMap<_, _> =
            body.opcodes.values().map(|name| Rule::new(spec, name, options)).collect();
        let length = Length::new(spec, self.ir.signature, body, options);
        let mut physicals: PrimaryMap<_, _> =
            body.physicals.values().map(|it| PhysicalRegister::named(it, spec)).collect();
        let scalable_physicals =
            physicals.keys().filter(|&it| physicals[it].is_scalable()).collect();
        if let Some(bits) = length.spelt_out {
            physicals.values_mut().for_each(|it| *it = it.clone().stretched(spec, bits));
        }
        let mut definitions: PrimaryMap<Virtual, _> = body.virtuals.keys().map(|_| None).collect();
        let (mut labelled, mut read_physicals) = (FxHashMap::default(), Vec::new());
        let (mut reenters, mut with_symbol) = (false, Vec::<&Inst>::new());
        for inst in body.insts() {
            let rule: &Rule = &rules[inst.opcode];
            for operand in &inst.operands {
                if !matches!(rule.meaning, Meaning::Phi) && operand.register().is_none() {
                    self.check_reference(inst, operand, &positions)?;
                    reenters |= matches!(operand, Operand::Block(to) if positions[to] == 0);
                }
                match *operand {
                    Operand::Register(Register {
                        name: RegisterName::Virtual(it),
                        is_def: true,
                        ..
                    }) => {
                        definitions[it] = Some(inst);
                    }
                    Operand::Register(Register {
                        name: RegisterName::Physical(it),
                        is_def: false,
                        is_implicit,
                        ..
                    }) => {
                        let is_link = physicals[it].role == Role::Linkage
                            && (is_implicit || matches!(rule.meaning, Meaning::Return));
                        if !is_link && !read_physicals.contains(&it) {
                            read_physicals.push(it);
                        }
                    }
                    Operand::Symbol(ref symbol) => {
                        labelled.extend(inst.label.map(|label| (label, symbol)));
                        if with_symbol.last().is_none_or(|last| last.line != inst.line) {
                            with_symbol.push(inst);
                        }
                    }
                    _ => {}
                }
            }
        }
        let lists_entry = |block: &crate::body::Block| {
            block.successors.iter().flatten().any(|it| positions[it] == 0)
        };
        let classes = VirtualClasses::new(&self, spec, length, &definitions)?;
        let is_arbitrary = |&(register, inst): &(Virtual, &Option<&Inst>)| {
            options.arbitrary.iter().any(|name| name == body.virtuals[register].name)
                && inst.is_some_and(|inst| body.opcodes[inst.opcode] == "IMPLICIT_DEF")
        };
        let arbitrary: Vec<_> = definitions.iter().filter(is_arbitrary).map(|it| it.0).collect();
        let virtuals = self.virtuals(&mut builder, &classes, &definitions, options);
        if reenters || body.blocks.iter().any(lists_entry) {
            builder.block("entry");
        }
        let start = |block: &crate::body::Block| {
            builder.line = block.line;
            builder.block(format!("bb.{}", block.number))
        };
        let starts = body.blocks.iter().map(start).collect();
        builder.line = builder.function.line;
        let mut lowering = Lowering {
            name: self.name,
            spec,
            module: self.ir.module,
            ir: self.ir,
            signature: self.ir.signature,
            header: self.header,
            body,
            rules,
            physicals,
            virtuals,
            arbitrary,
            is_reduced_test: options.is_reduced_test,
            definitions,
            with_symbol,
            labelled,
            shapes: Shapes::new(body, &classes),
            classes,
            read_physicals,
            set_physicals: OnceCell::new(),
            written_roots: OnceCell::new(),
            unwind_labels: body.insts_of(|it| it == "EH_LABEL").collect(),
            unencodable: FxHashSet::default(),
            sealed: RefCell::default(),
            status_matters: false,
            follows_status: false,
            changes_unlisted_state: false,
            is_for_runs: options.is_for_runs,
            length,
            has_asked_length: Cell::new(false),
            has_lost_ordering: OnceCell::new(),
            has_settled: Cell::new(false),
            scalable_physicals,
            masked: RefCell::default(),
            successors: Vec::new(),
            frames: Vec::new(),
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
            address_parts: RefCell::default(),
            register_names: RefCell::default(),
            masks: RefCell::default(),
            nowhere: OnceCell::new(),
            usual_return: OnceCell::new(),
            pairing: self.pairing,
            caveats: Caveats::new().into(),
            frame: Cell::new(None),
        };
        let gets_at_status = length.changes || lowering.gets_at_status();
        lowering.follows_status = gets_at_status && options.is_for_runs && !length.changes;
        lowering.status_matters = gets_at_status && !lowering.follows_status;
        lowering.changes_unlisted_state =
            !options.is_for_runs && lowering.may_change_unlisted_state();
        lowering.successors =
            (0..body.blocks.len()).map(|it| lowering.find_successors(it)).collect();
        lowering.frames = lowering.frames();
        if reenters {
            let cause = format_args!("the first block, which sets up the frame, is entered again");
            lowering.doubt(body.blocks[0].line, cause);
        }
        lowering.unencodable = lowering.check_source(self.document);
        Ok(lowering)
    }

    /// The allocator marks what it has allocated. A small function may never have had a virtual
    /// register, or have lost them all.
    fn check_is_before_allocation(&self) -> Result<(), ReadError> {
        if !self.body.virtuals.is_empty() {
            return Ok(());
        }
        let renamable = self.body.unchecked.iter().find(|(_, word)| *word == "renamable");
        let has_frame = |inst: &&Inst| inst.flags.contains("frame-setup");
        let line = renamable
            .map(|&(line, _)| line)
            .or_else(|| Some(self.body.insts().find(has_frame)?.line));
        match line {
            Some(line) => Err(ReadError::new(
                line,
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
        builder: &mut Builder,
        classes: &VirtualClasses,
        definitions: &PrimaryMap<Virtual, Option<&Inst>>,
        options: &Options,
    ) -> PrimaryMap<Virtual, SmallVec<[Value; 2]>> {
        let values = |(register, data): (Virtual, &VirtualData)| {
            let is_undefined = definitions[register]
                .is_some_and(|inst| self.body.opcodes[inst.opcode] == "IMPLICIT_DEF")
                && !options.arbitrary.iter().any(|name| name == data.name)
                && (options.is_for_runs || !classes[register].is_scalable);
            let piece = |bits| {
                let value = builder.variable(Type::int(bits), Some(names::shared(data.name)));
                if is_undefined {
                    builder.function.values[value].kind = ValueKind::Undefined;
                }
                value
            };
            let mut pieces = SmallVec::new();
            piece_widths(classes[register].bits).map(piece).for_each(|it| pieces.push(it));
            pieces
        };
        self.body.virtuals.iter().map(values).collect()
    }
}
