//! The instructions of PowerPC that llc folds, given a constant, to another value than they compute.

use rustc_hash::FxHashSet;

use super::forms::MOVES;
use crate::body::{Inst, Register};
use crate::lower::Lowering;
use crate::lower::origins::Origin;
use crate::pattern;

/// The opcodes that become an `LI` if their first input is one.
const FOLDED: &str = "{ADDI,SUBFIC,ORI,XORI,RLWINM}{,8} {RLDICL,ANDI,RLWINM}*";

/// The most moves, and the most foldable opcodes, that a register is followed through.
const MAX_STEPS: usize = 256;

fn first_input<'i>(inst: &'i Inst) -> Option<&'i Register<'i>> {
    inst.registers().find(|it| !it.is_def)
}

impl<'e> Lowering<'e> {
    pub(super) fn check_folding(&self) {
        if !self.is_powerpc() {
            return;
        }
        self.check_doubled_constants();
        for inst in self.body.insts_like("RLWINM8{,_rec}") {
            if let [_, first, last] = Vec::from_iter(inst.immediates())[..]
                && first > last
            {
                self.doubt(
                    inst.line,
                    format_args!("llc may fold a rotation under a mask that wraps to its low word"),
                );
            }
        }
        for inst in self.body.insts_like("ADDI{,8}") {
            if inst.immediates().any(|it| it > i16::MAX.into())
                && first_input(inst).is_some_and(|it| self.may_be_negative_constant(it))
            {
                self.doubt(
                    inst.line,
                    format_args!("llc may fold an ADDI as if its number had no sign"),
                );
            }
        }
    }

    /// llc makes one input an immediate, and may then delete the `LI` that the other still reads.
    fn check_doubled_constants(&self) {
        for inst in self.body.insts_like("ADD{4,8}{,_rec} {ADDC,XOR}{,8}{,_rec}") {
            let mut inputs = inst.registers().filter(|it| !it.is_def).map(|it| self.giver(it));
            if let (Some(Some(first)), Some(Some(second))) = (inputs.next(), inputs.next())
                && first.line == second.line
                && self.is_constant(first)
            {
                let opcode = self.body.opcodes[inst.opcode];
                self.doubt(
                    inst.line,
                    format_args!("llc may delete a constant that {opcode} reads twice"),
                );
            }
        }
    }

    /// The instruction behind `register`, past the moves that have no choice of inputs.
    fn giver(&self, register: &Register) -> Option<&'e Inst<'e>> {
        let moved = |inst: &&Inst| {
            let last = inst.registers().filter(|it| !it.is_def).last()?;
            let has_choice =
                self.is_phi(inst) && inst.registers().skip(1).any(|it| it.name != last.name);
            let is_move = pattern::matches(MOVES, self.body.opcodes[inst.opcode]);
            self.definitions[last.as_virtual().filter(|_| is_move && !has_choice)?]
        };
        std::iter::successors(self.definitions[register.as_virtual()?], moved)
            .take(MAX_STEPS)
            .last()
    }

    fn is_constant(&self, inst: &'e Inst<'e>) -> bool {
        let input = |inst: &&Inst| {
            let is_folded = pattern::matches(FOLDED, self.body.opcodes[inst.opcode]);
            self.giver(first_input(inst).filter(|_| is_folded)?)
        };
        let mut chain = std::iter::successors(Some(inst), input).take(MAX_STEPS);
        chain.any(|it| matches!(self.body.opcodes[it.opcode], "LI" | "LI8"))
    }

    /// With any other, the sum that llc makes is too large for an `LI`.
    fn may_be_negative_constant(&self, register: &Register) -> bool {
        let (mut pending, mut seen) = (vec![(register, false)], FxHashSet::default());
        while let Some((register, is_changed)) = pending.pop() {
            for origin in self.origins(register) {
                match origin {
                    Origin::Opcode("LI" | "LI8", inst) => {
                        if is_changed || inst.immediates().any(|it| !(0..0x8000).contains(&it)) {
                            return true;
                        }
                    }
                    Origin::Opcode(opcode, inst) if pattern::matches(FOLDED, opcode) => {
                        let input = first_input(inst).filter(|_| seen.insert(inst.line));
                        pending.extend(input.map(|it| (it, true)));
                    }
                    Origin::Opcode(..) | Origin::Elsewhere | Origin::Undefined => {}
                    Origin::ZeroRegister | Origin::Resizing | Origin::Unknown => return true,
                }
            }
        }
        false
    }
}
