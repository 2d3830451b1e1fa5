//! Branches, jump tables and phis.

use pipeproof_ir::{Block, Op, Terminator, Type, Value};
use pipeproof_isa::{Exits, Meaning};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::successors::address_marks;
use super::{Context, Expr, Lowering, Step};
use crate::ReadError;
use crate::body::{self, Inst, Operand, RegisterName, Symbol, SymbolName};

impl Context<'_> {
    /// Whether the physical register `name` may be read as it is when this branch is not taken.
    pub(super) fn is_live_on_exit(&self, name: &str) -> bool {
        let lowering = self.lowering;
        let (position, block) = (lowering.position.get(), lowering.source_block());
        let later = block.insts.iter().filter(|it| it.line > self.inst.line);
        let exits =
            later.flat_map(Inst::blocks).filter_map(|it| lowering.positions.get(&it).copied());
        let next = lowering.falls_through(position).then_some(position + 1);
        let (mut pending, mut seen): (Vec<usize>, _) =
            (exits.chain(next).collect(), FxHashSet::default());
        let names_it = |inst: &Inst, is_def| {
            let roots =
                |it| lowering.physicals[it].facts.into_iter().flat_map(|facts| facts.roots());
            inst.registers().any(|register| {
                matches!(register.name, RegisterName::Physical(it) if roots(it).any(|root| root == name))
                    && register.is_def == is_def
            })
        };
        while let Some(position) = pending.pop() {
            let reads = |inst: &Inst| inst.opcode == self.inst.opcode || names_it(inst, false);
            let writes = |inst: &Inst| !inst.has_mask() && names_it(inst, true);
            match lowering.body.blocks[position].insts.iter().find(|it| reads(it) || writes(it)) {
                Some(inst) if reads(inst) => return true,
                Some(_) => {}
                None => pending
                    .extend(lowering.successors[position].iter().filter(|&&it| seen.insert(it))),
            }
        }
        false
    }

    /// Goes to a computed address. In a run, an entry of a jump table holds its own index, so that
    /// the table's blocks are the cases of a switch. A proof learns nothing of it from where it leads.
    pub(super) fn lower_indirect_jump(&self, step: &Step, address: Expr) {
        let lowering = self.lowering;
        if let Some(id) = lowering.jump_table_behind(self.inst) {
            let table = Symbol { name: SymbolName::JumpTable(id), offset: 0, flags: "" };
            let index = if lowering.tables_are_relative() {
                address - lowering.symbol(&table)
            } else {
                address
            };
            let blocks = lowering.jump_table(id);
            let hidden = || index.barrier(&format!("an entry{}", lowering.tables_among(blocks)));
            let index = if lowering.reads_destination(self.inst) { index } else { hidden() };
            return self.lower_switch(step, index, blocks);
        }
        let successors = lowering.source_block().successors.as_deref().unwrap_or_default();
        let labels =
            successors.iter().map(|&it| lowering.source(it).map(|it| address_marks(it).concat()));
        let name = format!(
            "which of {}{}",
            labels.map(Option::unwrap_or_default).collect::<Vec<_>>().join(", "),
            lowering.tables_among(successors),
        );
        self.lower_switch(step, step.unknown(&name, &[address], 32), successors);
    }

    /// An index past the end of `blocks` is undefined behaviour.
    pub(super) fn lower_switch(&self, step: &Step, index: Expr, blocks: &[u32]) {
        step.require(!blocks.is_empty());
        let cases = (0..).zip(blocks.iter().map(|&number| self.lowering.block(number))).collect();
        let add = || self.lowering.emitter.builder.borrow_mut().block("nowhere");
        let default = *self.lowering.nowhere.get_or_init(add);
        step.end(Terminator::Switch { value: index.value, cases, default });
    }
}

impl<'e> Lowering<'e> {
    pub(super) fn source(&self, number: u32) -> Option<&'e body::Block<'e>> {
        self.positions.get(&number).map(|&position| &self.body.blocks[position])
    }

    /// The block of the file that is being lowered.
    pub(super) fn source_block(&self) -> &'e body::Block<'e> {
        &self.body.blocks[self.position.get()]
    }

    /// Where the block numbered `number` starts. That there is one was checked beforehand.
    pub(super) fn block(&self, number: u32) -> Block {
        self.starts[self.positions.get(&number).copied().unwrap_or_default()]
    }

    /// Lowers the block at `position`, and gives the blocks that it has been cut into.
    pub(super) fn lower_block(&'e self, position: usize) -> Vec<Block> {
        let block = &self.body.blocks[position];
        self.position.set(position);
        self.enter(self.starts[position], block.line);
        let start = self.starts[position];
        self.emitter.builder.borrow_mut().function.blocks[start]
            .insts
            .reserve(2 * block.insts.len());
        if block.is_landing_pad {
            self.land(block);
        }
        let mut cutter = Cutter { lowering: self, pieces: vec![self.current()], pending: None };
        self.frame.set(self.frames[position]);
        for inst in &block.insts {
            let meaning = self.rules[inst.opcode].meaning;
            self.frame.set(self.frame_after(inst, self.frame.get()));
            if matches!(meaning, Meaning::Nothing | Meaning::Phi) {
                continue;
            }
            // What a landing pad's phis read may be computed after the call.
            if !inst.memory.is_empty()
                || self.rules[inst.opcode].description.is_some_and(|it| it.accesses_memory)
                || !inst.registers().any(|it| it.is_def && !it.is_implicit)
            {
                cutter.unwind();
            }
            if !matches!(meaning, Meaning::Jump) {
                cutter.cut();
            }
            self.emitter.builder.borrow_mut().line = inst.line;
            let Exits { branches, end } = self.lower_inst(inst);
            branches.into_iter().for_each(|(condition, to)| cutter.branch(condition, to));
            if let Some(end) = end {
                return cutter.end(end);
            }
        }
        cutter.unwind();
        let returns =
            |inst: &Inst| self.rules[inst.opcode].description.is_some_and(|it| it.is_return);
        cutter.end(match self.starts.get(position + 1) {
            Some(&next) if self.falls_through(position) => Terminator::Jump(next),
            // Its results are the operands of the effect that it has become.
            _ if block.insts.last().is_some_and(returns) => Terminator::Return(Vec::new()),
            // Otherwise no run of it would count, and nothing could be refuted.
            _ if self.is_reduced_test && !self.body.insts().any(returns) => {
                Terminator::Return(Vec::new())
            }
            _ => Terminator::Unreachable,
        })
    }

    /// Lowers a phi of the block that starts at `home`. `pieces` has what each block was cut into.
    pub(super) fn lower_phi(
        &'e self,
        phi: &Inst,
        home: Block,
        pieces: &[Vec<Block>],
    ) -> Result<(), ReadError> {
        let malformed = || {
            ReadError::new(
                phi.line,
                "a PHI needs a virtual register, then registers paired with blocks",
            )
        };
        let [Operand::Register(result), pairs @ ..] = &phi.operands[..] else {
            return Err(malformed());
        };
        let (RegisterName::Virtual(result), true) = (result.name, result.is_def) else {
            return Err(malformed());
        };
        let list = |_| Vec::with_capacity(pairs.len() / 2);
        let mut inputs: SmallVec<[_; 1]> = self.virtuals[result].iter().map(list).collect();
        let mut parts = FxHashMap::default();
        for pair in pairs.chunks(2) {
            let [Operand::Register(register), Operand::Block(from)] = pair else {
                return Err(malformed());
            };
            // An expander may leave inputs from blocks that it has deleted.
            let Some(&position) = self.positions.get(from) else { continue };
            // llc may repeat an input, and each read of a sub-register is a value of its own.
            if register.subregister.is_some() && parts.insert(from, register) == Some(register) {
                continue;
            }
            for &piece in &pieces[position] {
                let terminator =
                    self.emitter.builder.borrow().function.blocks[piece].terminator.successors();
                if terminator.contains(&home) {
                    self.enter(piece, phi.line);
                    self.emitter.failed.set(false);
                    let values = self.read_by(phi, register);
                    if values.len() != inputs.len() || self.emitter.failed.get() {
                        return Err(ReadError::new(phi.line, "an input does not fit this PHI"));
                    }
                    inputs
                        .iter_mut()
                        .zip(values)
                        .for_each(|(list, it)| list.push((piece, it.value)));
                }
            }
        }
        self.enter(home, phi.line);
        for (&result, inputs) in self.virtuals[result].iter().zip(inputs) {
            self.emitter.builder.borrow_mut().phi(result, inputs);
        }
        Ok(())
    }
}

/// Cuts a block of the file wherever something other than a jump follows a conditional branch.
struct Cutter<'e> {
    lowering: &'e Lowering<'e>,
    pieces: Vec<Block>,
    /// A branch whose other way is not known yet, with its line.
    pending: Option<(Value, Block, u32)>,
}

impl Cutter<'_> {
    fn branch(&mut self, condition: Value, to: Block) {
        self.cut();
        self.pending = Some((condition, to, self.lowering.emitter.builder.borrow().line));
    }

    fn unwind(&mut self) {
        for (condition, pad) in self.lowering.unwinds.take() {
            self.branch(condition, pad);
        }
    }

    fn cut(&mut self) {
        if self.pending.is_some() {
            let name = format!("bb.{}.{}", self.lowering.source_block().number, self.pieces.len());
            let rest = self.lowering.emitter.builder.borrow_mut().block(name);
            self.resolve(rest);
            self.lowering.emitter.builder.borrow_mut().current = rest;
            self.pieces.push(rest);
        }
    }

    fn resolve(&mut self, otherwise: Block) {
        if let Some((condition, then, line)) = self.pending.take() {
            let builder = &mut *self.lowering.emitter.builder.borrow_mut();
            builder.terminate(Terminator::Branch { condition, then, otherwise });
            builder.function.blocks[builder.current].terminator_line = line;
        }
    }

    fn end(mut self, terminator: Terminator) -> Vec<Block> {
        self.unwind();
        self.add_listed_edges(&terminator);
        match terminator {
            Terminator::Jump(otherwise) if self.pending.is_some() => self.resolve(otherwise),
            _ => {
                self.cut();
                self.lowering.emitter.builder.borrow_mut().terminate(terminator);
            }
        }
        self.mark_unlisted_edges();
        self.pieces
    }

    /// A successor that no instruction is seen to go to may yet be reached from a call or an effect.
    fn add_listed_edges(&mut self, terminator: &Terminator) {
        let (lowering, block) = (self.lowering, self.lowering.source_block());
        let Some(listed) = &block.successors else { return };
        let mut reached: FxHashSet<Block> = terminator.successors().into_iter().collect();
        let mut is_ordered = false;
        reached.extend(self.pending.map(|(_, to, _)| to));
        for &piece in &self.pieces {
            let data = &lowering.emitter.builder.borrow().function.blocks[piece];
            reached.extend(data.terminator.successors());
            is_ordered |= data.insts.iter().any(|it| matches!(it.op, Op::Call(_) | Op::Effect(_)));
        }
        for &number in listed.iter().filter(|&&it| !reached.contains(&lowering.block(it))) {
            const NAME: &str = "an edge that only `successors` has";
            lowering.remark(block.line, format_args!("there is {NAME}"));
            if is_ordered && lowering.source(number).is_some_and(|it| lowering.expects(it, block)) {
                self.cut();
                let is_taken =
                    lowering.emitter.emit(Op::Effect(NAME.into()), &[], &[Type::BOOL])[0];
                self.branch(is_taken.value, lowering.block(number));
            }
        }
    }

    /// Later passes go by `successors`, so an edge that it omits may or may not survive them.
    fn mark_unlisted_edges(&self) {
        let Some(listed) = &self.lowering.source_block().successors else { return };
        let builder = &mut *self.lowering.emitter.builder.borrow_mut();
        let mut targets = self
            .pieces
            .iter()
            .flat_map(|&piece| builder.function.blocks[piece].terminator.successors());
        let is_listed = |to| {
            self.pieces[1..].contains(&to)
                || self.lowering.nowhere.get() == Some(&to)
                || listed.iter().any(|&it| self.lowering.block(it) == to)
        };
        if !targets.all(is_listed) {
            drop(targets);
            const NAME: &str = "an edge that `successors` omits";
            self.lowering.doubt(self.lowering.source_block().line, format_args!("there is {NAME}"));
            builder.define(&[], Op::Effect(NAME.into()), &[]);
        }
    }
}
