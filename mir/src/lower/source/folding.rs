//! The instructions of PowerPC that llc folds, given a constant, to something other than they compute.

use rustc_hash::FxHashSet;

use crate::body::{Inst, Register};
use crate::lower::Lowering;
use crate::lower::origins::MOVES;
use crate::pattern;

/// The opcodes that become an `LI` if their first input is one.
const FOLDED: &str = "{ADDI,SUBFIC,ORI,XORI,RLWINM}{,8} {RLDICL,ANDI,RLWINM}*";

/// Those that have a form with an immediate for either input.
const COMMUTED: &str = "ADD{4,8}{,_rec} {ADDC,XOR}{,8}{,_rec} {AND,OR}{,8}_rec";

/// The shifts that llc makes a left shift, or leaves with no record, if their amount is a constant.
const MISTAKEN_SHIFTS: &str = "SRW8{,_rec} SLW8_rec";

impl<'e> Lowering<'e> {
    pub(super) fn check_folding(&self) {
        if !self.is_powerpc() {
            return;
        }
        self.check_doubled_constants();
        self.check_shifts();
        self.check_updates();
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
                && inst.inputs().any(|it| self.may_be_constant(inst, it, is_negative))
            {
                self.doubt(
                    inst.line,
                    format_args!("llc may fold an ADDI as if its number had no sign"),
                );
            }
        }
    }

    fn check_shifts(&self) {
        let is_constant = |inst, it| self.may_be_constant(inst, it, |_| true);
        let shifts = self.body.insts_like(MISTAKEN_SHIFTS);
        let shifts = shifts.filter(|inst| inst.inputs().skip(1).any(|it| is_constant(inst, it)));
        // llc rotates such a constant as a word, which is right for a mask and for a shift down.
        let rotations = self.body.insts_like("RLDICL_32{,_64}").filter(|inst| {
            let numbers = Vec::from_iter(inst.immediates());
            !matches!(numbers[..], [turn, first] if turn == 0 || turn > 32 && first >= 96 - turn)
                && inst.inputs().any(|it| is_constant(inst, it))
        });
        for inst in shifts.chain(rotations) {
            let opcode = self.body.opcodes[inst.opcode];
            self.doubt(inst.line, format_args!("llc may fold {opcode} to another shift"));
        }
    }

    /// llc adds an offset to the `ADDI8` behind a sum, and makes the access an indexed one. That then
    /// updates another register.
    fn check_updates(&self) {
        let is = |inst: &Inst, opcode| self.body.opcodes[inst.opcode] == opcode;
        let givers =
            |inst: &'e Inst<'e>| inst.inputs().filter_map(|it| Some(self.giver(inst, it)?.0));
        let adds_constant = |inst: &Inst| {
            is(inst, "ADDI8")
                || is(inst, "ADD8")
                    && inst.inputs().any(|it| self.may_be_constant(inst, it, |_| true))
        };
        for inst in self.body.insts_like("STDU") {
            let sum = inst.inputs().last().and_then(|base| self.giver(inst, base));
            let sum = sum.filter(|(sum, _)| self.may_share_a_block(sum, inst));
            if sum.is_some_and(|(sum, _)| is(sum, "ADD8") && givers(sum).any(adds_constant)) {
                self.doubt(inst.line, format_args!("llc may have STDU update another register"));
            }
        }
    }

    /// Whether no choice lies on the way from `first` to `second`.
    fn may_share_a_block(&self, first: &Inst, second: &Inst) -> bool {
        let next = |&block: &usize| match self.successors[block][..] {
            [only] => Some(only),
            _ => None,
        };
        let way = std::iter::successors(Some(self.body.home(first)), next);
        way.take(self.body.blocks.len()).any(|block| block == self.body.home(second))
    }

    /// llc makes one input an immediate, and may then delete the `LI` that the other still reads.
    fn check_doubled_constants(&self) {
        for inst in self.body.insts_like(COMMUTED) {
            let giver = |register| self.giver(inst, register).map(|it| it.0.line);
            if let [first, second] = Vec::from_iter(inst.inputs())[..]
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
                pending.extend(inst.inputs().map(|it| (inst, it, is_changed || is_folded)));
            }
        }
        false
    }
}
