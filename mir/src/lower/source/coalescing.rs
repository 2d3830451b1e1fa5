//! Copies that are sound one by one, and that the coalescer joins into a move which does not exist.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::{Inst, Register, RegisterName, Virtual};
use crate::lower::Lowering;
use crate::lower::origins::MOVES;
use crate::pattern;

fn virtuals(inst: &Inst) -> impl Iterator<Item = Virtual> {
    inst.registers().filter_map(Register::as_virtual)
}

impl Lowering<'_> {
    /// The stack pointer is in a class of integers, and yet has no move to or from any other file.
    pub(super) fn check_stack_pointer_copies(&self) {
        let is_stack_pointer = |it: &Register| matches!(it.name, RegisterName::Physical(it) if self.is_stack_pointer(it));
        let is_move = |it: &&Inst| pattern::matches(MOVES, self.body.opcodes[it.opcode]);
        let names_it = |it: &&Inst| it.registers().any(is_stack_pointer) && is_move(it);
        if !self.shapes.firsts.iter().any(names_it) {
            return;
        }
        let mut moves = FxHashMap::<_, Vec<&Inst>>::default();
        for inst in self.body.insts().filter(is_move) {
            virtuals(inst).for_each(|it| moves.entry(it).or_default().push(inst));
        }
        let mut pending = Vec::from_iter(self.body.insts().filter(names_it));
        let mut seen = FxHashSet::default();
        while let Some(inst) = pending.pop() {
            let files = FxHashSet::from_iter(inst.operands.iter().filter_map(|it| self.family(it)));
            let joins = |set: &&'static str| files.iter().all(|it| pattern::matches(set, it));
            if files.len() > 1 && self.spec.moves.iter().any(joins) {
                self.doubt(inst.line, format_args!("a copy of the stack pointer changes its file"));
            }
            pending.extend(virtuals(inst).filter(|&it| seen.insert(it)).flat_map(|it| &moves[&it]));
        }
    }
}
