//! The instructions of PowerPC that llc folds, given a constant, to another value than they compute.

use rustc_hash::FxHashSet;

use crate::body::{Inst, Register};
use crate::lower::Lowering;
use crate::lower::origins::Origin;
use crate::pattern;

/// The opcodes that become an `LI` if their first input is one.
const FOLDED: &str = "{ADDI,SUBFIC,ORI,XORI,RLWINM}{,8} {RLDICL,ANDI,RLWINM}*";

fn first_input<'i>(inst: &'i Inst) -> Option<&'i Register<'i>> {
    inst.registers().find(|it| !it.is_def)
}

impl Lowering<'_> {
    pub(super) fn check_folding(&self) {
        if !self.is_powerpc() {
            return;
        }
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
