//! Branches, jump tables and phis.

use pipeproof_ir::{Block, Op, Terminator, Value};

use super::step::Exits;
use super::{Expr, Lowering, Step};
use crate::body::{self, Inst, Operand, RegisterName, Symbol, SymbolName};
use crate::target::Meaning;
use crate::{ReadError, pattern};

/// The most instructions that lie between a jump table's address and the jump.
const TABLE_SEARCH: usize = 32;

/// The opcodes after which control may not go on, other than calls and branches.
const TRAPS: &str = "INLINEASM BRK HLT *UDF* *BKPT *TRAP* *trap* PS_crash *UNIMP *EBREAK";

impl<'e> Step<'e> {
    pub(crate) fn target(&self, input: usize) -> Block {
        let &Operand::Block(number) = self.operand(input) else {
            self.fail();
            return self.lowering.current();
        };
        self.lowering.block(number)
    }

    /// A number that stands for the block at `input`.
    pub(crate) fn block_address(&self, input: usize) -> Expr<'e> {
        self.constant(self.lowering.spec.pointer_bits, self.target(input).as_u32().into())
    }

    /// Goes to the block at `input` if `condition` holds.
    pub(crate) fn branch(&self, condition: Expr<'e>, input: usize) {
        self.require(condition.bits() == 1);
        let condition = self.guard.map_or(condition, |guard| condition & guard);
        self.outcome.borrow_mut().exits.branches.push((condition.value, self.target(input)));
    }

    pub(crate) fn jump(&self, input: usize) {
        match self.guard {
            Some(guard) => {
                self.outcome.borrow_mut().exits.branches.push((guard.value, self.target(input)))
            }
            None => self.end(Terminator::Jump(self.target(input))),
        }
    }

    pub(super) fn end(&self, terminator: Terminator) {
        self.require(self.guard.is_none());
        self.outcome.borrow_mut().exits.end = Some(terminator);
    }

    /// Goes to the entry `index` of the jump table at `input`.
    pub(crate) fn jump_by_table(&self, index: Expr<'e>, input: usize) {
        match self.operand(input) {
            &Operand::Symbol(Symbol { name: SymbolName::JumpTable(id), .. }) => {
                self.switch(index, self.lowering.header.jump_tables.get(&id).map_or(&[], |it| it));
            }
            _ => self.require(false),
        }
    }

    /// What the jump table at `input` leads to from its entry `index`.
    pub(crate) fn table_destination(&self, index: Expr<'e>, input: usize) -> Expr<'e> {
        let table = self.arg(input);
        if self.lowering.tables_are_relative() { table + index } else { index }
    }

    /// Goes to a computed address. An entry of a jump table is taken to hold its own index, so
    /// that the table's blocks are the cases of a switch.
    pub(crate) fn jump_to(&self, address: Expr<'e>) {
        let lowering = self.lowering;
        if let Some(id) = lowering.jump_table_behind(self.inst) {
            let table = Symbol { name: SymbolName::JumpTable(id), offset: 0, flags: "" };
            let index = if lowering.tables_are_relative() {
                address - lowering.symbol(&table)
            } else {
                address
            };
            return self.switch(index, lowering.header.jump_tables.get(&id).map_or(&[], |it| it));
        }
        let successors = lowering.source_block().successors.as_deref().unwrap_or_default();
        let labels = successors.iter().map(|&it| lowering.source(it).and_then(|it| it.ir_block));
        let name = format!(
            "which of {}",
            labels.map(Option::unwrap_or_default).collect::<Vec<_>>().join(", ")
        );
        self.switch(self.unknown(&name, &[address], 32), successors);
    }

    fn switch(&self, index: Expr<'e>, blocks: &[u32]) {
        let blocks = blocks.iter().map(|&number| self.lowering.block(number));
        let mut cases: Vec<(u128, Block)> = (0..).zip(blocks).collect();
        match cases.pop() {
            Some((_, default)) => {
                self.end(Terminator::Switch { value: index.value, cases, default })
            }
            None => self.require(false),
        }
    }
}

impl<'e> Lowering<'e> {
    pub(super) fn source(&self, number: u32) -> Option<&'e body::Block<'e>> {
        self.positions.get(&number).map(|&position| &self.body.blocks[position])
    }

    /// The block of the file that is being lowered.
    fn source_block(&self) -> &'e body::Block<'e> {
        &self.body.blocks[self.position.get()]
    }

    /// Where the block numbered `number` starts. That there is one was checked beforehand.
    pub(super) fn block(&self, number: u32) -> Block {
        self.starts[self.positions.get(&number).copied().unwrap_or_default()]
    }

    fn tables_are_relative(&self) -> bool {
        self.header.jump_table_kind.starts_with("label-difference")
    }

    /// The jump table that the operands of `jump` are computed from.
    fn jump_table_behind(&self, jump: &Inst) -> Option<u32> {
        let block = self.source_block();
        let defines = |inst: &&Inst, name| inst.registers().any(|it| it.is_def && it.name == name);
        let mut pending = std::collections::VecDeque::from([jump]);
        for _ in 0..TABLE_SEARCH {
            let inst = pending.pop_front()?;
            for operand in &inst.operands {
                match operand {
                    Operand::Symbol(Symbol { name: SymbolName::JumpTable(id), .. }) => {
                        return Some(*id);
                    }
                    Operand::Register(register) if !register.is_def => {
                        pending.extend(match register.name {
                            RegisterName::Virtual(it) => self.definitions[it],
                            name => block
                                .insts
                                .iter()
                                .rfind(|it| it.line < inst.line && defines(it, name)),
                        })
                    }
                    _ => {}
                }
            }
        }
        None
    }

    /// The landing pads that `inst` may unwind to, which it does if it is its block's last call.
    pub(super) fn landing_pads(&self, inst: &Inst) -> Vec<Block> {
        let block = self.source_block();
        let is_pad = |number: &&u32| self.source(**number).is_some_and(|it| it.is_landing_pad);
        let mut pads = block.successors.iter().flatten().filter(is_pad).peekable();
        let may_unwind = |it: &&Inst| it.has_mask() || self.body.opcodes[it.opcode] == "INLINEASM";
        let is_label = |it: &Inst| self.body.opcodes[it.opcode] == "EH_LABEL";
        let is_last = || {
            let end = block.insts.iter().rposition(is_label).filter(|&end| end > 0);
            let last = block.insts[..end.unwrap_or(block.insts.len())].iter().rfind(may_unwind);
            last.is_some_and(|last| last.line == inst.line)
        };
        if pads.peek().is_some() && is_last() {
            pads.map(|&number| self.block(number)).collect()
        } else {
            Vec::new()
        }
    }

    /// Lowers the block at `position`, and gives the blocks that it has been cut into.
    pub(super) fn lower_block(&'e self, position: usize) -> Vec<Block> {
        let block = &self.body.blocks[position];
        self.position.set(position);
        self.enter(self.starts[position], block.line);
        if block.is_landing_pad {
            self.land(&block.live_ins.iter().map(|&it| &self.physicals[it]).collect::<Vec<_>>());
        }
        let mut cutter = Cutter { lowering: self, pieces: vec![self.current()], pending: None };
        for inst in &block.insts {
            let meaning = self.rules[inst.opcode].meaning;
            if matches!(meaning, Meaning::Nothing | Meaning::Phi) {
                continue;
            }
            // What a landing pad's phis read may be computed after the call.
            if inst.memory_operands().next().is_some()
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
        let next = self.starts.get(position + 1).filter(|_| self.falls_through(position));
        cutter.end(next.map_or(Terminator::Unreachable, |&next| Terminator::Jump(next)))
    }

    /// Whether control goes on from the end of the block at `position` to the next.
    fn falls_through(&self, position: usize) -> bool {
        let (block, Some(next)) = (&self.body.blocks[position], self.body.blocks.get(position + 1))
        else {
            return false;
        };
        let meaning = |inst: &Inst| self.rules[inst.opcode].meaning;
        let last = block.insts.iter().rfind(|it| !matches!(meaning(it), Meaning::Nothing));
        let may_end =
            last.is_some_and(|it| matches!(meaning(it), Meaning::Call | Meaning::Unknown));
        // A wrong guess that a block ends there would leave all that follows it unchecked.
        let may_trap = |it: &Inst| pattern::matches(TRAPS, self.body.opcodes[it.opcode]);
        let is_from_here =
            |it: &Operand| matches!(it, Operand::Block(from) if *from == block.number);
        let is_unexpected = |phi: &Inst| {
            matches!(meaning(phi), Meaning::Phi) && !phi.operands.iter().any(is_from_here)
        };
        match &block.successors {
            Some(listed) if may_end => listed.contains(&next.number) && !next.is_landing_pad,
            Some(listed) => {
                listed.iter().any(|&it| self.source(it).is_some_and(|it| !it.is_landing_pad))
            }
            // The list is left out where LLVM can guess it: after a trap, say, that it is empty.
            None => {
                !may_end
                    || !(self.lists_all_successors && last.is_some_and(may_trap)
                        || next.is_landing_pad
                        || next.insts.first().is_some_and(is_unexpected))
            }
        }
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
        let mut inputs = vec![Vec::new(); self.virtuals[result].len()];
        for pair in pairs.chunks(2) {
            let [Operand::Register(register), Operand::Block(from)] = pair else {
                return Err(malformed());
            };
            // An expander may leave inputs from blocks that it has deleted.
            let Some(&position) = self.positions.get(from) else { continue };
            for &piece in &pieces[position] {
                let terminator =
                    self.emitter.builder.borrow().function.blocks[piece].terminator.successors();
                if terminator.contains(&home) {
                    self.enter(piece, phi.line);
                    self.emitter.failed.set(false);
                    let values = self.read(register);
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

    /// Later passes go by `successors`, so an edge that it omits may or may not survive them.
    fn mark_unlisted_edges(&self) {
        let Some(listed) = &self.lowering.source_block().successors else { return };
        let builder = &mut *self.lowering.emitter.builder.borrow_mut();
        let mut targets = self
            .pieces
            .iter()
            .flat_map(|&piece| builder.function.blocks[piece].terminator.successors());
        let is_listed = |to| {
            self.pieces[1..].contains(&to) || listed.iter().any(|&it| self.lowering.block(it) == to)
        };
        if !targets.all(is_listed) {
            drop(targets);
            builder.define(&[], Op::Effect("an edge that `successors` omits".into()), &[]);
        }
    }
}
