//! Follows a register back through copies and phis, which the allocator may make no instructions of.

use std::collections::BTreeSet;

use pipeproof_isa::{Meaning, Role};

use super::Lowering;
use crate::body::{Inst, Register, RegisterName};
use crate::pattern;

/// The opcodes that become moves, or nothing.
pub(super) const MOVES: &str =
    "COPY PHI IMPLICIT_DEF REG_SEQUENCE {INSERT,EXTRACT}_SUBREG SUBREG_TO_REG";

/// Those of a target that llc makes copies of.
const TRANSFERS: &str = "A2_tfr{,p}";

/// The instruction behind a register, and which of its results that is.
pub(super) type Given<'e> = (&'e Inst<'e>, RegisterName);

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
    /// The instruction that defines what `reader` gets in `register`. A physical one is sought in its block.
    pub(super) fn writer(&self, reader: &Inst, register: &Register) -> Option<&'e Inst<'e>> {
        let name = match register.name {
            RegisterName::Virtual(it) => return self.definitions[it],
            RegisterName::Physical(it) => it,
        };
        let is_it = |it: &Register| {
            it.is_def && matches!(it.name, RegisterName::Physical(it) if self.overlap(it, name))
        };
        let insts = &self.body.blocks[self.body.home(reader)].insts;
        let above = &insts[..insts.partition_point(|it| it.line < reader.line)];
        above.iter().rfind(|it| it.registers().any(is_it))
    }

    /// The instruction behind `register`, past the moves that have no choice of inputs. There is none
    /// if those lead out of the function, or are too many.
    pub(super) fn giver(&self, reader: &Inst, register: &Register) -> Option<Given<'e>> {
        let mut given = self.copied(reader, register)?;
        for _ in 0..MAX_MOVES {
            let mut inputs = given.0.inputs().map(|it| self.copied(given.0, it));
            let place = |(inst, name): Given| (inst.line, name);
            match self.is_phi(given.0).then(|| inputs.next()?).flatten() {
                Some(first) if inputs.all(|it| it.map(place) == Some(place(first))) => {
                    given = first
                }
                _ => return Some(given),
            }
        }
        None
    }

    /// The same, as far as a phi.
    fn copied(&self, reader: &Inst, register: &Register) -> Option<Given<'e>> {
        let is_move = |inst: &Inst| {
            let opcode = self.body.opcodes[inst.opcode];
            !self.is_phi(inst) && [MOVES, TRANSFERS].iter().any(|it| pattern::matches(it, opcode))
        };
        let (mut inst, mut name) = (self.writer(reader, register)?, register.name);
        for _ in 0..MAX_MOVES {
            let Some(last) = inst.inputs().last().filter(|_| is_move(inst)) else {
                return Some((inst, name));
            };
            (inst, name) = (self.writer(inst, last)?, last.name);
        }
        None
    }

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

    /// Whether a later pass may put the zero register in the place of `register`. It sees through
    /// whatever becomes a move, as an `or` with that register does.
    pub(super) fn may_become_zero_register(&self, register: &Register) -> bool {
        let (mut pending, mut seen) = (vec![register], Vec::new());
        while let Some(register) = pending.pop() {
            let name = match register.name {
                RegisterName::Virtual(it) => it,
                _ if self.role(register) == Role::Zero || self.is_ever_set(register) => {
                    return true;
                }
                RegisterName::Physical(_) => continue,
            };
            let Some(inst) = self.definitions[name].filter(|_| !seen.contains(&name)) else {
                continue;
            };
            seen.push(name);
            let others = || inst.inputs().filter(|it| self.role(it) != Role::Zero);
            let reads_zero = others().count() < inst.inputs().count();
            if seen.len() > MAX_MOVES || reads_zero && others().next().is_none() {
                return true;
            } else if reads_zero || self.rules[inst.opcode].is_generic {
                pending.extend(others());
            }
        }
        false
    }

    /// In words, what may have written `register`, where that decides the bits above it.
    pub(super) fn writers(&self, register: &Register) -> Option<String> {
        let word = |origin: Origin<'e>| match origin {
            Origin::Opcode(opcode, _) => opcode,
            _ => "a copy",
        };
        let origins = self.spec.clears_upper_bits.then(|| self.origins(register))?;
        Some(Vec::from_iter(BTreeSet::from_iter(origins.into_iter().map(word))).join(" "))
    }

    /// Whether the bits above `register` are sure to be zero, as a `SUBREG_TO_REG` claims. They are
    /// if an instruction of the target wrote it, and is known not to be one that llc erases.
    pub(super) fn is_cleared_above(&self, register: &Register) -> bool {
        let clears = |origin: &Origin| match origin {
            Origin::Opcode(_, inst) => {
                let rule = &self.rules[inst.opcode];
                !rule.is_generic && !matches!(rule.meaning, Meaning::Call)
            }
            // llc deletes a copy even of zero, where a branch has shown that the low bits are zero.
            _ => false,
        };
        self.spec.clears_upper_bits && self.origins(register).iter().all(clears)
    }
}
