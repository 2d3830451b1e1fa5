//! Follows a register back through copies and phis, which the allocator may make no instructions of.

use pipeproof_isa::Role;

use super::{Lowering, generic};
use crate::body::{Inst, Register, RegisterName};

/// The most copies and phis that a register is followed through.
const MAX_MOVES: usize = 256;

/// What may have put a value in a register.
pub(super) enum Origin<'e> {
    Opcode(&'e str, &'e Inst<'e>),
    ZeroRegister,
    /// A copy from a register of another width.
    Resizing,
    /// Another physical register, or a part of a virtual one.
    Elsewhere,
    /// An `undef` operand, whatever defines its register.
    Undefined,
    /// The search gave up.
    Unknown,
}

impl<'e> Lowering<'e> {
    pub(super) fn origins(&self, register: &Register) -> Vec<Origin<'e>> {
        let (mut pending, mut seen, mut origins) = (vec![register], Vec::new(), Vec::new());
        while let Some(register) = pending.pop() {
            if register.is_undef {
                origins.push(Origin::Undefined);
                continue;
            }
            let (RegisterName::Virtual(name), None) = (register.name, register.subregister) else {
                let is_zero = self.role(register) == Role::Zero;
                origins.push(if is_zero { Origin::ZeroRegister } else { Origin::Elsewhere });
                continue;
            };
            if seen.contains(&name) {
                continue;
            }
            let Some(inst) = self.definitions[name].filter(|_| seen.len() < MAX_MOVES) else {
                return vec![Origin::Unknown];
            };
            seen.push(name);
            match self.body.opcodes[inst.opcode] {
                "COPY" if inst.registers().any(|it| self.bits(it) != self.bits(register)) => {
                    origins.push(Origin::Resizing);
                }
                "COPY" | "PHI" => pending.extend(inst.registers().filter(|it| !it.is_def)),
                opcode => origins.push(Origin::Opcode(opcode, inst)),
            }
        }
        origins
    }

    /// Whether coalescing may put the zero register in the place of `register`.
    pub(super) fn may_become_zero_register(&self, register: &Register) -> bool {
        self.origins(register).iter().any(|it| matches!(it, Origin::ZeroRegister | Origin::Unknown))
    }

    /// Whether the bits above `register` are sure to be zero, as a `SUBREG_TO_REG` claims. They are
    /// if an instruction of the target wrote it.
    pub(super) fn is_cleared_above(&self, register: &Register) -> bool {
        let clears = |origin: &Origin| match origin {
            Origin::Opcode(opcode, _) => generic::row(opcode).is_none(),
            Origin::ZeroRegister => true,
            Origin::Resizing | Origin::Elsewhere | Origin::Undefined | Origin::Unknown => false,
        };
        self.spec.clears_upper_bits && self.origins(register).iter().all(clears)
    }
}
