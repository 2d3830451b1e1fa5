//! Vectors lane by lane, as a run needs them. No proof sees any of this.

use pipeproof_ir::{Op, Type};

use super::Destination;
use crate::lanes::Lanes;
use crate::{Expr, Operand, Step, Wide, piece_widths, total_bits};

impl<'e> Step<'e> {
    /// The length of a scalable vector, unless it may have several.
    pub(crate) fn fixed_vector_bits(&self) -> Option<u32> {
        self.reader.vector_bits()
    }

    /// The same, where the meaning needs it.
    pub(crate) fn vector_bits(&self) -> u32 {
        self.require(self.fixed_vector_bits().is_some());
        self.fixed_vector_bits().unwrap_or(Type::MAX_BITS)
    }

    /// The width of an input, if it is a scalable register.
    pub(crate) fn scalable_bits(&self, input: usize) -> Option<u32> {
        let register = self.peek(input)?.register().filter(|it| self.reader.is_scalable(it))?;
        Some(self.reader.bits(register))
    }

    pub(crate) fn undefined(&self, bits: u32) -> Expr<'e> {
        self.emitter.undefined(bits)
    }

    /// Bits that a processor has and a run cannot tell, so that no difference in them counts. The
    /// payload of a computed NaN is such.
    pub(crate) fn unpredictable(&self, bits: u32) -> Expr<'e> {
        let zero = self.constant(64, 0);
        zero.fdiv(zero).bit(0).sext(bits)
    }

    /// Makes each result unpredictable. A hash would depend on lanes that the instruction ignores.
    pub fn unpredictable_results(&self) {
        self.unread.set(0);
        for (position, bits) in self.unwritten() {
            let pieces: Wide = piece_widths(bits).map(|bits| self.unpredictable(bits)).collect();
            self.assign(Destination::Operand(position), &pieces);
        }
    }

    /// Gives `number` to the one register that is written, which is an implicit operand.
    pub(crate) fn set_implicit(&self, number: i64) {
        match self.unwritten()[..] {
            [(position, bits @ ..=Type::MAX_BITS)] => {
                self.assign(Destination::Operand(position), &[self.constant(bits, number)]);
            }
            _ => self.require(false),
        }
    }

    /// The first `count` lanes of `pieces`, each of `bits` bits. It fails if there are fewer.
    pub(crate) fn cut(&self, pieces: &[Expr<'e>], bits: u32, count: usize) -> Lanes<'e> {
        let mut lanes: Lanes = pieces.iter().flat_map(|it| it.lanes(bits)).take(count).collect();
        lanes.resize_with(count, || self.fail());
        lanes
    }

    /// The same of an input.
    pub(crate) fn lanes(&self, input: usize, bits: u32, count: usize) -> Lanes<'e> {
        self.cut(&self.wide(input), bits, count)
    }

    /// The low bits of a register or an immediate.
    pub(crate) fn scalar(&self, input: usize, bits: u32) -> Expr<'e> {
        match self.peek(input) {
            Some(Operand::Int(_)) => self.sized(input, bits),
            _ => self.wide(input)[0].low(bits),
        }
    }

    /// Gives a result its lowest bits, and clears the rest.
    pub(crate) fn set_low(&self, result: usize, lanes: &[Expr<'e>]) {
        let rest = piece_widths(self.bits(result).saturating_sub(total_bits(lanes)));
        let all: Lanes = lanes.iter().copied().chain(rest.map(|it| self.constant(it, 0))).collect();
        self.set_wide(result, &all);
    }

    /// One element of an access with a mask. It gives zero unless it `is_active`.
    pub(crate) fn load_lane(&self, address: Expr<'e>, bits: u32, is_active: Expr<'e>) -> Expr<'e> {
        let (base, access) = self.masked_access(address, bits);
        let guard = self.guard.map_or(is_active, |guard| guard & is_active);
        self.emitter.emit(Op::Load(access), &[base, guard], &[Type::int(bits)])[0]
    }

    pub(crate) fn store_lane(&self, address: Expr<'e>, value: Expr<'e>, is_active: Expr<'e>) {
        let (base, access) = self.masked_access(address, value.bits());
        let guard = self.guard.map_or(is_active, |guard| guard & is_active);
        self.emitter.emit(Op::Store(access), &[base, value, guard], &[]);
    }

    /// Fills the first result from `address` on, with no mask.
    pub(crate) fn load_whole(&self, mut address: Expr<'e>) {
        let piece = |bits| {
            let next = address + i64::from(bits / 8);
            self.load_lane(std::mem::replace(&mut address, next), bits, self.constant(1, 1))
        };
        self.set_wide(0, &piece_widths(self.bits(0)).map(piece).collect::<Wide>());
    }

    /// Stores the first input likewise.
    pub(crate) fn store_whole(&self, address: Expr<'e>) {
        for (piece, offset) in self.wide(0).into_iter().zip((0i64..).step_by(16)) {
            self.store_lane(address + offset, piece, self.constant(1, 1));
        }
    }
}
