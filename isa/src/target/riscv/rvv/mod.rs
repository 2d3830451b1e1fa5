//! The vector extension at one length, element by element, for runs.
//!
//! The inputs of an instruction are the old contents of its result, its sources, a mask, a rounding
//! mode, a length, the logarithm of an element's width, and a policy. Only the length and the width
//! are always there. Of the lengths that a processor may grant, this grants the greatest.

pub(super) mod arithmetic;
pub(super) mod memory;
pub(super) mod permutes;

use super::vector::{VLMAX, eighths};
use crate::lanes::{Lanes, merge, zip};
use crate::{Expr, Operand, Step, Wide, piece_widths, slice, total_bits};

const TAIL_AGNOSTIC: i64 = 1;
const MASK_AGNOSTIC: i64 = 2;

/// What the inputs after the sources say.
struct Operation<'x, 'e> {
    x: &'x Step<'e>,
    /// The first source. If that is not the first input, the old contents are.
    first: usize,
    /// The width of an element.
    bits: u32,
    /// How many elements are granted.
    length: Expr<'e>,
    /// For each element that there is room for: whether it is below the length, and the mask.
    body: Lanes<'e>,
    mask: Option<Lanes<'e>>,
    rounding: Option<i64>,
    policy: i64,
}

impl<'x, 'e> Operation<'x, 'e> {
    /// For an instruction with the old contents of its result, and then `sources` inputs.
    fn new(x: &'x Step<'e>, sources: usize) -> Self {
        Self::with(x, 1, sources)
    }

    /// For one that has old contents only under a mask, as those that make masks do.
    fn fresh(x: &'x Step<'e>, sources: usize) -> Self {
        Self::with(x, is_masked(x).into(), sources)
    }

    fn with(x: &'x Step<'e>, first: usize, sources: usize) -> Self {
        let after_mask = first + sources + usize::from(is_masked(x));
        let has_rounding = x.inputs() == after_mask + 4;
        let at = after_mask + usize::from(has_rounding);
        let log_width = x.int(at + 1);
        x.require(matches!(log_width, 0 | 3..=6));
        let bits = 1 << log_width.clamp(3, 6);
        let room = match x.opcode().split('_').find_map(|it| it.strip_prefix('B')?.parse().ok()) {
            Some(ratio @ 1..=64u32) => x.vector_bits() / ratio,
            _ => x.vector_bits() / 8 * eighths(x.opcode()).unwrap_or(8) / bits,
        };
        x.require(room > 0 && !x.peek(at).is_some_and(|it| x.is_named(it, "x0")));
        let room = x.constant(64, room.max(1).into());
        let length = match x.peek(at) {
            Some(Operand::Int(_)) if x.int(at) == VLMAX => room,
            _ => x.sized(at, 64).least(false, room),
        };
        let body: Lanes = (0..room.number().unwrap_or(1) as i64).map(|at| length.ugt(at)).collect();
        Self {
            x,
            first,
            bits,
            length,
            mask: is_masked(x).then(|| x.lanes(after_mask - 1, 1, body.len())),
            body,
            rounding: has_rounding.then(|| x.int(after_mask)),
            policy: if x.inputs() > at + 2 { x.int(at + 2) } else { 0 },
        }
    }

    fn room(&self) -> usize {
        self.body.len()
    }

    /// The elements of a source, of `bits` bits. A scalar is the same in each.
    fn source(&self, nth: usize, bits: u32) -> Lanes<'e> {
        match self.x.scalable_bits(self.first + nth) {
            Some(_) => self.x.lanes(self.first + nth, bits, self.room()),
            None => vec![self.x.scalar(self.first + nth, bits); self.room()],
        }
    }

    /// Which elements it works on.
    fn active(&self) -> Lanes<'e> {
        self.mask.as_ref().map_or(self.body.clone(), |mask| zip(&self.body, mask, |a, b| a & b))
    }

    /// The old contents. Under an agnostic policy, LLVM may put any register in their place.
    fn old(&self, is_agnostic: bool) -> Wide<'e> {
        let x = self.x;
        let is_tied = self.first == 1 || x.opcode().ends_with("_TIED");
        match is_tied && !matches!(x.operand(0), Operand::NoRegister) && !is_agnostic {
            true => x.wide(0),
            false => piece_widths(x.bits(0)).map(|bits| x.undefined(bits)).collect(),
        }
    }

    /// Writes the active ones of `lanes` to the result.
    fn set(&self, lanes: &[Expr<'e>]) {
        self.x.set_wide(0, &self.written(lanes, 0, self.x.bits(0)));
    }

    /// The `bits` bits of the result from the position `low` up, with `lanes` as their elements.
    fn written(&self, lanes: &[Expr<'e>], low: u32, bits: u32) -> Lanes<'e> {
        let (x, lane_bits) = (self.x, lanes[0].bits());
        let old = |is_agnostic| slice(&self.old(is_agnostic), low, bits);
        // The tail of a mask is agnostic under any policy.
        let tail = old(self.policy & TAIL_AGNOSTIC != 0 || lane_bits == 1);
        let masked = self.mask.as_ref().map_or(lanes.to_vec(), |mask| {
            let inactive = old(self.policy & MASK_AGNOSTIC != 0);
            merge(mask, lanes, &x.cut(&inactive, lane_bits, lanes.len()))
        });
        let mut all = merge(&self.body, &masked, &x.cut(&tail, lane_bits, lanes.len()));
        all.extend(slice(&tail, total_bits(&all), bits));
        all
    }
}

fn is_masked(x: &Step) -> bool {
    x.opcode().contains("_MASK")
}
