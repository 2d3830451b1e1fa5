//! The physical registers that an instruction writes by name. A lowering hands such a value on only to
//! the operands that read it, and the processor to whatever comes next.

use pipeproof_isa::{Role, Unit};
use smallvec::SmallVec;

use crate::body::{Block, Inst, Physical, Register, RegisterName};
use crate::lower::Lowering;

/// The latest write to a register.
struct Write {
    register: Physical,
    line: u32,
    is_read: bool,
}

impl Lowering<'_> {
    pub(super) fn check_physical_writes(&self) {
        for (block, successors) in self.body.blocks.iter().zip(&self.successors) {
            let live_out = successors.iter().flat_map(|&it| &self.body.blocks[it].live_ins);
            let mut writes = self.follow_writes(block);
            writes.retain(|write| !live_out.clone().any(|&it| self.overlap(it, write.register)));
            self.doubt_unread(&writes);
        }
    }

    /// Gives the writes that last to the end of `block`.
    fn follow_writes(&self, block: &Block) -> SmallVec<[Write; 4]> {
        let mut writes = SmallVec::<[Write; 4]>::new();
        for inst in &block.insts {
            if !writes.is_empty() {
                self.apply(inst, &mut writes);
            }
            for register in inst.registers().filter(|it| it.is_def && !it.is_implicit) {
                if let Some(name) = self.ordinary(register).filter(|_| !self.is_flags(register)) {
                    // One that outlives the function is an effect.
                    let is_read = register.is_last
                        || self.outlives(self.body.physicals[name], &self.physicals[name]);
                    writes.push(Write { register: name, line: inst.line, is_read });
                }
            }
        }
        writes
    }

    /// Marks the `writes` that `inst` reads, and drops those that it ends.
    fn apply(&self, inst: &Inst, writes: &mut SmallVec<[Write; 4]>) {
        let named = |is_def| {
            inst.registers()
                .filter(move |it| it.is_def == is_def)
                .filter_map(|it| self.ordinary(it))
        };
        for read in named(false) {
            for write in writes.iter_mut().filter(|it| self.overlap(it.register, read)) {
                write.is_read = true;
                if self.leaves_rest_of(write.register, read) {
                    let [part, whole] = [write.register, read].map(|it| self.body.physicals[it]);
                    self.doubt(inst.line, format_args!("${whole} is read where ${part} was set"));
                }
            }
        }
        if self.rules[inst.opcode].description.is_none_or(|it| it.is_call) {
            self.doubt_unread(&std::mem::take(writes));
        }
        for written in named(true) {
            writes.retain(|it| !self.physicals[written].covers(&self.physicals[it.register]));
        }
    }

    /// A caller or a callee may read these with no operand to say so.
    fn doubt_unread(&self, writes: &[Write]) {
        for write in writes.iter().filter(|it| !it.is_read) {
            let name = self.body.physicals[write.register];
            self.doubt(write.line, format_args!("${name} is set, and no operand reads it"));
        }
    }

    fn ordinary(&self, register: &Register) -> Option<Physical> {
        match register.name {
            RegisterName::Physical(it) if self.physicals[it].role == Role::Ordinary => Some(it),
            _ => None,
        }
    }

    /// Whether `whole` has bits that a write to `part` clears or keeps, as its opcode and the allocator decide.
    fn leaves_rest_of(&self, part: Physical, whole: Physical) -> bool {
        self.physicals[part].fields.iter().any(|written| {
            let mut fields = self.physicals[whole].fields.iter();
            !matches!(written.unit, Unit::InBank(bank, _) if bank.merges)
                && fields.any(|it| it.unit == written.unit && it.bits > written.bits)
        })
    }
}
