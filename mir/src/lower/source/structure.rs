//! The rules about a function as a whole: the order in a block, phis and definitions.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{CaveatKind, Cfg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::body::{Block, DELETED_BLOCK, Inst, Operand, RegisterName, Virtual};
use crate::lower::Lowering;
use crate::lower::jump_tables::table_named;
use crate::pattern;
use crate::tables::Description;

/// LLVM marks these as unique, and yet turns each that it cannot pair into plain arithmetic.
const COPIED_WITH_LOOPS: &str = "t2LoopDec";

/// llc itself ends a block with two of these, for some comparisons of floats.
const BRANCHES_ON_FLAGS: &str = "{,t,t2}Bcc";

impl<'e> Lowering<'e> {
    pub(super) fn check_structure(&self) {
        // llc takes these to jump always, whatever their predicate says.
        for inst in self.body.insts_of(|it| matches!(it, "tB" | "t2B")) {
            if inst.immediates().any(|condition| condition != 14) {
                self.doubt(inst.line, format_args!("an unconditional branch has a condition"));
            }
        }
        let mut predecessors = vec![Vec::new(); self.body.blocks.len()];
        for (block, successors) in self.body.blocks.iter().zip(&self.successors) {
            for &successor in successors {
                let known: &mut Vec<u32> = &mut predecessors[successor];
                if known.last() == Some(&block.number) && block.successors.is_some() {
                    self.doubt(block.line, format_args!("a block lists one successor twice"));
                }
                known.push(block.number);
            }
        }
        for (position, block) in self.body.blocks.iter().enumerate() {
            self.check_block(block, &predecessors[position]);
            self.check_ending(position);
        }
        self.check_definitions();
        self.check_unique();
    }

    /// Counts what may not be copied.
    fn check_unique(&self) {
        let may_be_unique =
            |it: &Description| it.is_unique || self.header.jump_table_kind == "inline";
        if !self.rules.values().filter_map(|it| it.description).any(may_be_unique) {
            return;
        }
        let mut copies = FxHashMap::<_, u32>::default();
        for inst in self.body.insts() {
            let (opcode, rule) = (self.body.opcodes[inst.opcode], &self.rules[inst.opcode]);
            let is_unique = |it: &Description| match it.is_terminator {
                // Thumb's table follows its jump, under one label.
                true => self.header.jump_table_kind == "inline" && table_named(inst).is_some(),
                false => it.is_unique && !pattern::matches(COPIED_WITH_LOOPS, opcode),
            };
            if rule.description.is_some_and(is_unique) {
                let count = copies.entry((opcode, table_named(inst))).or_default();
                *count += 1;
                let cause = format_args!("there is copy {count} of `{opcode}`, which is unique");
                self.remark(inst.line, cause);
            }
        }
    }

    /// Later passes expect one conditional branch at most, and a block for it to fall into.
    fn check_ending(&self, position: usize) {
        let described = |inst: &'e Inst<'e>| Some((inst, self.rules[inst.opcode].description?));
        let from_last = self.body.blocks[position].insts.iter().rev().filter_map(described);
        let ending = from_last.take_while(|it| it.1.is_terminator);
        let opcode = |inst: &Inst| self.body.opcodes[inst.opcode];
        if let Some((last, _)) =
            ending.clone().next().filter(|it| !it.1.is_barrier && !it.1.is_return)
            && !self.falls_through(position)
        {
            self.doubt(last.line, format_args!("{} has no block to fall into", opcode(last)));
        }
        // To llc it does fall into the pad, which is lowered as if only the unwinder came there.
        let (block, next) = (&self.body.blocks[position], self.body.blocks.get(position + 1));
        if block.successors.is_none()
            && next.is_some_and(|it| it.is_landing_pad)
            && !ending.clone().any(|it| it.1.is_barrier)
        {
            self.refuse(block.line, format_args!("a block falls into a landing pad"));
        }
        let conditional = ending.filter(|it| !it.1.is_barrier).map(|it| it.0);
        for (later, earlier) in conditional.clone().zip(conditional.skip(1)) {
            let [first, second] = [earlier, later].map(opcode);
            let is_routine = first == second && pattern::matches(BRANCHES_ON_FLAGS, first);
            let cause = format_args!("{second} comes after {first}");
            self.doubt_unless(is_routine, later.line, cause);
        }
    }

    fn check_block(&self, block: &Block, predecessors: &[u32]) {
        if let Some(name) = block.ir_block {
            self.remark(block.line, format_args!("a block is made from %{name}"));
        }
        let gotos = block.insts.iter().filter(|it| self.body.opcodes[it.opcode] == "INLINEASM_BR");
        let mut targets = gotos.flat_map(Inst::blocks).filter_map(|it| self.source(it));
        if targets.any(|it| !it.attributes.contains("inlineasm-br-indirect-target")) {
            self.doubt(block.line, format_args!("assembly goes to a block that is not marked so"));
        }
        // Where the list is left out, llc takes each block that is named for a successor.
        if block.successors.is_none() {
            let is_computed = |inst: &Inst| {
                let description = self.rules[inst.opcode].description;
                description.is_some_and(|it| it.is_terminator && it.is_barrier && !it.is_return)
                    && inst.blocks().next().is_none()
            };
            if block.insts.last().is_some_and(is_computed) {
                self.doubt(block.line, format_args!("a computed jump has no `successors`"));
            }
            let successors = &self.successors[self.positions[&block.number]];
            let is_other = |it| self.positions.get(&it).is_some_and(|it| !successors.contains(it));
            if block.insts.iter().filter(|it| !self.is_phi(it)).flat_map(Inst::blocks).any(is_other)
            {
                let cause = format_args!("a block with no `successors` names one that is none");
                self.doubt(block.line, cause);
            }
        }
        for pair in block.insts.windows(2) {
            let [earlier, later] = [0, 1].map(|at| self.rules[pair[at].opcode].description);
            let is_misplaced = self.is_phi(&pair[1]) && !self.is_phi(&pair[0])
                || earlier.zip(later).is_some_and(|(earlier, later)| {
                    earlier.is_terminator && (earlier.is_barrier || !later.is_terminator)
                });
            if is_misplaced {
                let [earlier, later] = [0, 1].map(|at| self.body.opcodes[pair[at].opcode]);
                self.doubt(pair[1].line, format_args!("{later} comes after {earlier}"));
            }
        }
        let predecessors = sorted_set(predecessors.iter().copied());
        for phi in block.insts.iter().filter(|inst| self.is_phi(inst)) {
            if sorted(phi.blocks()) == predecessors {
                continue;
            }
            // An expander leaves inputs from the blocks that it deletes, and a later pass drops them.
            let sources = || phi.blocks().filter(|&from| from != DELETED_BLOCK);
            let distinct = sorted_set(sources());
            let is_within = |a: &[u32], b: &[u32]| a.iter().all(|it| b.binary_search(it).is_ok());
            let faults = [
                (!is_within(&predecessors, &distinct), "no input for a predecessor"),
                (
                    !is_within(&distinct, &predecessors),
                    "an input from a block that is no predecessor",
                ),
            ];
            if sources().count() != distinct.len() {
                let cause = format_args!("a PHI has two inputs for one predecessor");
                self.doubt_unless(repeats_itself(phi), phi.line, cause);
            }
            for (_, fault) in faults.into_iter().filter(|it| it.0) {
                self.doubt(phi.line, format_args!("a PHI has {fault}"));
            }
        }
    }

    /// The check of the lowered function sees only the blocks that can be reached.
    fn check_definitions(&self) {
        const UNALLOCATABLE: &str = "cannot be allocated";
        let mut is_defined = SecondaryMap::<Virtual, bool>::new();
        is_defined.resize(self.body.virtuals.len());
        for inst in self.body.insts() {
            let from_deleted = |at: usize| {
                matches!(inst.operands.get(at + 1), Some(Operand::Block(DELETED_BLOCK)))
            };
            for (position, operand) in inst.operands.iter().enumerate() {
                let Some(register) = operand.register() else { continue };
                let RegisterName::Virtual(it) = register.name else { continue };
                let fault = match register.is_def {
                    true if std::mem::replace(&mut is_defined[it], true) => "is defined twice",
                    true if self.classes[it].facts.is_some_and(|it| !it.is_allocatable) => {
                        UNALLOCATABLE
                    }
                    false
                        if self.definitions[it].is_none()
                            && !register.is_undef
                            && !from_deleted(position) =>
                    {
                        "is never defined"
                    }
                    _ => continue,
                };
                let name = self.body.virtuals[it].name;
                let (key, cause) =
                    (format_args!("a register {fault}"), format_args!("%{name} {fault}"));
                self.caveats.borrow_mut().add_as(CaveatKind::Unchecked, inst.line, key, cause);
                self.doubt_unless(fault == UNALLOCATABLE, inst.line, key);
            }
        }
    }

    /// The check of the lowered function misses a use that has no bearing on any value.
    pub(in crate::lower) fn check_dominance(&self, cfg: &Cfg) {
        let (blocks, exits) = (&self.body.blocks, self.early_exits(cfg));
        let is_above = |a: usize, b: usize| cfg.dominates(self.starts[a], self.starts[b]);
        for (position, inst) in
            blocks.iter().enumerate().flat_map(|(at, it)| it.insts.iter().map(move |it| (at, it)))
        {
            let is_phi = self.is_phi(inst);
            for (index, operand) in inst.operands.iter().enumerate() {
                let Some(register) = operand.register().filter(|it| !it.is_def && !it.is_undef)
                else {
                    continue;
                };
                let RegisterName::Virtual(name) = register.name else { continue };
                let Some(definition) = self.definitions[name] else { continue };
                let is_local = (blocks[position].line..inst.line).contains(&definition.line);
                if is_local && !is_phi {
                    continue;
                }
                let user = match inst.operands.get(index + 1) {
                    Some(Operand::Block(from)) if is_phi => self.positions.get(from).copied(),
                    _ => Some(position),
                };
                let Some(user) = user.filter(|&it| cfg.position(self.starts[it]).is_some()) else {
                    continue;
                };
                let home = if is_local && !is_phi { user } else { self.body.home(definition) };
                let phi = is_phi.then_some(position);
                let dominates = match home == user {
                    true => is_phi || definition.line < inst.line,
                    false => cfg.position(self.starts[home]).is_some() && is_above(home, user),
                };
                if !dominates {
                    self.doubt(
                        inst.line,
                        format_args!("a register is used where it may not be defined"),
                    );
                } else if exits.may_skip((home, definition.line), (user, phi), is_above) {
                    let opcode = self.body.opcodes[definition.opcode];
                    let cause = format_args!("a call may skip {opcode}, whose result is then used");
                    self.doubt(definition.line, cause);
                }
            }
        }
    }
}

fn sorted(blocks: impl Iterator<Item = u32>) -> SmallVec<[u32; 4]> {
    let mut list = SmallVec::new();
    blocks.for_each(|block| list.push(block));
    list.sort_unstable();
    list
}

fn sorted_set(blocks: impl Iterator<Item = u32>) -> SmallVec<[u32; 4]> {
    let mut set = sorted(blocks);
    set.dedup();
    set
}

/// Whether all the inputs of `phi` from any one block are the same.
fn repeats_itself(phi: &Inst) -> bool {
    let mut inputs = FxHashMap::default();
    let values = phi.registers().skip(1).map(|it| (it.name, it.subregister, it.is_undef));
    phi.blocks().zip(values).all(|(from, value)| *inputs.entry(from).or_insert(value) == value)
}
