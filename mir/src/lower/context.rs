//! Answers what an opcode's meaning asks about the function around it.

use pipeproof_ir::{Block, Name, Op};
use pipeproof_isa::{
    Emitter, Expr, Instruction, PhysicalRegister, Reader, Relocation, Role, Spec, Step, Wide,
};
use smallvec::SmallVec;

use super::Lowering;
use crate::body::{Inst, Physical, Register, RegisterName, Symbol};

/// An instruction, in the function that is being lowered.
pub(super) struct Context<'e> {
    pub(super) lowering: &'e Lowering<'e>,
    pub(super) inst: &'e Inst<'e>,
}

impl Context<'_> {
    pub(super) fn step<'s>(&'s self, parts: &'s [&'s str]) -> Step<'s> {
        let inst = Instruction {
            opcode: self.lowering.body.opcodes[self.inst.opcode],
            operands: &self.inst.operands,
            is_labelled: self.inst.label.is_some(),
        };
        Step::new(self, inst, parts)
    }
}

impl Reader for Context<'_> {
    fn spec(&self) -> &'static Spec {
        self.lowering.spec
    }

    fn emitter(&self) -> &Emitter {
        &self.lowering.emitter
    }

    fn attributes(&self) -> &str {
        self.lowering.signature.attributes.text
    }

    fn physical(&self, register: Physical) -> (&str, &PhysicalRegister) {
        (self.lowering.body.physicals[register], &self.lowering.physicals[register])
    }

    fn bits(&self, register: &Register) -> u32 {
        self.lowering.bits(register)
    }

    fn read(&self, register: &Register) -> Wide<'_> {
        self.lowering.read_by(self.inst, register)
    }

    fn read_fields(&self, register: &PhysicalRegister) -> Wide<'_> {
        let mut fields = self.lowering.read_fields(register);
        // Later passes are free to spoil a register that is said to be written and not read.
        let names_it = |is_def| {
            self.inst.registers().any(|it| match it.name {
                RegisterName::Physical(name) => {
                    it.is_def == is_def && self.lowering.physicals[name].covers(register)
                }
                RegisterName::Virtual(_) => false,
            })
        };
        if register.role == Role::Ordinary && !names_it(false) {
            match names_it(true) {
                true => fields
                    .iter_mut()
                    .for_each(|it| *it = it.barrier("what is said to be overwritten")),
                false => self.reads_unannounced(),
            }
        }
        fields
    }

    fn reads_unannounced(&self) {
        self.lowering.refuse_unannounced(self.inst);
    }

    fn block(&self, number: u32) -> Block {
        self.lowering.block(number)
    }

    fn ordered(&self, step: &Step, op: fn(Name) -> Op) {
        self.lower_ordered(step, op);
    }

    fn leave(&self, step: &Step) {
        self.lower_return(step);
    }

    fn is_volatile(&self) -> bool {
        self.inst.memory_operands().any(|operand| operand.is_ordered)
            || self.lowering.may_hide_ordering(self.inst)
    }

    fn vector_bits(&self) -> Option<u32> {
        self.lowering.has_asked_length.set(true);
        self.lowering.length.bits
    }

    fn is_scalable(&self, register: &Register) -> bool {
        self.lowering.is_scalable(register)
    }

    fn status_matters(&self) -> bool {
        self.lowering.status_matters
    }

    fn may_become_zero_register(&self, register: &Register) -> bool {
        self.lowering.may_become_zero_register(register)
    }

    fn is_ever_set(&self, register: &Register) -> bool {
        self.lowering.is_ever_set(register)
    }

    fn is_read_after_exit(&self, name: &str) -> bool {
        self.is_live_on_exit(name)
    }

    fn relocations(&self, symbol: &Symbol) -> SmallVec<[Option<Relocation>; 2]> {
        self.lowering.relocations(symbol).collect()
    }

    fn symbol(&self, symbol: &Symbol, part: Option<Relocation>) -> Expr<'_> {
        match part {
            Some(part) => self.lowering.symbol_part(symbol, part),
            None => self.lowering.symbol(symbol),
        }
    }

    fn offset_table(&self) -> Expr<'_> {
        self.lowering.offset_table()
    }

    fn jump_table(&self, id: u32) -> &[u32] {
        self.lowering.jump_table(id)
    }

    fn tables_are_relative(&self) -> bool {
        self.lowering.tables_are_relative()
    }

    fn switch(&self, step: &Step, index: Expr, blocks: &[u32]) {
        self.lower_switch(step, index, blocks);
    }

    fn jump_to(&self, step: &Step, address: Expr) {
        self.lower_indirect_jump(step, address);
    }
}
