//! The instructions of PowerPC that llc folds, given a constant, to another value than they compute.

use rustc_hash::FxHashSet;

use super::forms::MOVES;
use crate::body::{Inst, Register};
use crate::lower::Lowering;
use crate::pattern;

/// The opcodes that become an `LI` if their first input is one.
const FOLDED: &str = "{ADDI,SUBFIC,ORI,XORI,RLWINM}{,8} {RLDICL,ANDI,RLWINM}*";

/// Those that have a form with an immediate for either input.
const COMMUTED: &str = "ADD{4,8}{,_rec} {ADDC,XOR}{,8}{,_rec} {AND,OR}{,8}_rec";

/// The most moves that a register is followed through.
const MAX_STEPS: usize = 256;

fn inputs<'i>(inst: &'i Inst) -> impl Iterator<Item = &'i Register<'i>> {
    inst.registers().filter(|it| !it.is_def && !it.is_implicit)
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
            // With any other constant, the sum that llc makes is too large for an `LI`.
            let is_negative = |number| !(0..0x8000).contains(&number);
            if inst.immediates().any(|it| it > i16::MAX.into())
                && inputs(inst).any(|it| self.may_be_constant(inst, it, is_negative))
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
        for inst in self.body.insts_like(COMMUTED) {
            let giver = |register| self.giver(inst, register).map(|it| it.line);
            if let [first, second] = Vec::from_iter(inputs(inst))[..]
                && giver(first).zip(giver(second)).is_none_or(|(a, b)| a == b)
                && [first, second].iter().all(|it| self.may_be_constant(inst, it, |_| true))
            {
                let opcode = self.body.opcodes[inst.opcode];
                self.doubt(
                    inst.line,
                    format_args!("llc may delete a constant that {opcode} reads twice"),
                );
            }
        }
    }

    /// The instruction behind `register`, past the moves that have no choice of inputs. There is none
    /// if those lead out of the function, or are too many.
    fn giver(&self, reader: &Inst, register: &Register) -> Option<&'e Inst<'e>> {
        let mut inst = self.writer(reader, register)?;
        for _ in 0..MAX_STEPS {
            let has_choice = |last: &Register| inputs(inst).any(|it| it.name != last.name);
            match inputs(inst).last() {
                Some(last)
                    if pattern::matches(MOVES, self.body.opcodes[inst.opcode])
                        && !(self.is_phi(inst) && has_choice(last)) =>
                {
                    inst = self.writer(inst, last)?;
                }
                _ => return Some(inst),
            }
        }
        None
    }

    /// Whether llc may find `register` to be a constant that is `wanted`, on some path to `reader`.
    fn may_be_constant(&self, reader: &Inst, register: &Register, wanted: fn(i64) -> bool) -> bool {
        let (mut pending, mut seen) = (vec![(reader, register, false)], FxHashSet::default());
        while let Some((reader, register, is_changed)) = pending.pop() {
            let Some(inst) = self.writer(reader, register) else { continue };
            let opcode = self.body.opcodes[inst.opcode];
            if matches!(opcode, "LI" | "LI8") && (is_changed || inst.immediates().any(wanted)) {
                return true;
            }
            let is_folded = pattern::matches(FOLDED, opcode);
            if (is_folded || pattern::matches(MOVES, opcode))
                && seen.insert((inst.line, is_changed))
            {
                pending.extend(inputs(inst).map(|it| (inst, it, is_changed || is_folded)));
            }
        }
        false
    }
}
