//! Moving bits about. Zero extensions, low masks and right shifts all become slices and
//! concatenations, so that the undefined part of a register drops out when nothing reads it.

use pipeproof_ir::{Prim, mask};
use pipeproof_solver::Store;

use super::arithmetic::Linear;
use super::graph::{Graph, Id, Node};
use crate::stack::with_stack;

impl Graph {
    /// The bit that `id` is the zero extension of.
    pub(super) fn as_widened_bit(&self, id: Id) -> Option<Id> {
        let (Prim::Concat, [high, low, _]) = self.as_prim(id)? else { return None };
        (self.as_constant(high) == Some(0) && self.bits(low) == 1).then_some(low)
    }

    pub(super) fn zero_extend(&mut self, id: Id, bits: u32) -> Id {
        if bits == self.bits(id) {
            return id;
        }
        let zeros = self.constant(bits - self.bits(id), 0);
        self.concat(zeros, id)
    }

    pub(super) fn sign_extend(&mut self, id: Id, bits: u32) -> Id {
        match self.as_prim(id) {
            _ if bits == self.bits(id) => id,
            Some((Prim::SExt, [narrow, ..])) => self.apply(Prim::SExt, bits, &[narrow]),
            Some((Prim::Concat, [high, ..])) if self.as_constant(high) == Some(0) => {
                self.zero_extend(id, bits)
            }
            _ => self.apply(Prim::SExt, bits, &[id]),
        }
    }

    pub(super) fn concat(&mut self, high: Id, low: Id) -> Id {
        let (low_bits, bits) = (self.bits(low), self.bits(high) + self.bits(low));
        if let Some(joined) = self.join(high, low) {
            return joined;
        }
        if let Some((Prim::Concat, [middle, rest, _])) = self.as_prim(low)
            && let Some(joined) = self.join(high, middle)
        {
            return self.concat(joined, rest);
        }
        if low_bits == 1 && self.as_constant(high) == Some(0) && !self.is_indefinite(low) {
            return self.choice(low, bits, 1, 0);
        }
        self.apply(Prim::Concat, bits, &[high, low])
    }

    /// Two constants, two undefined values or two adjacent slices as one.
    fn join(&mut self, high: Id, low: Id) -> Option<Id> {
        let (low_bits, bits) = (self.bits(low), self.bits(high) + self.bits(low));
        match (self.node(high), self.node(low)) {
            (&Node::Constant(a), &Node::Constant(b)) => {
                Some(self.constant(bits, a << low_bits | b))
            }
            (Node::Undefined, Node::Undefined) => Some(self.intern(bits, Node::Undefined)),
            _ => {
                let (Prim::Extract(above), [source, ..]) = self.as_prim(high)? else { return None };
                let start = above.checked_sub(low_bits)?;
                let adjacent =
                    !self.is_indefinite(source) && self.slice(source, start, low_bits) == low;
                adjacent.then(|| self.slice(source, start, bits))
            }
        }
    }

    pub(super) fn shift(&mut self, prim: Prim, id: Id, amount: Id) -> Id {
        let bits = self.bits(id);
        let Some(amount) = self.as_constant(amount) else {
            return self.apply(prim, bits, &[id, amount]);
        };
        let limit = if prim == Prim::AShr { bits - 1 } else { bits };
        let amount = amount.min(limit.into()) as u32;
        match prim {
            _ if amount == 0 => id,
            _ if amount == bits => self.constant(bits, 0),
            Prim::Shl if !self.is_indefinite(id) => self.sum(self.linear(id).scaled(1 << amount)),
            Prim::Shl => {
                let (kept, zeros) = (self.slice(id, 0, bits - amount), self.constant(amount, 0));
                self.concat(kept, zeros)
            }
            _ => {
                let kept = self.slice(id, amount, bits - amount);
                let extension = if prim == Prim::AShr { Prim::SExt } else { Prim::ZExt };
                self.simplify(extension, bits, &[kept])
            }
        }
    }

    /// `bits` bits of `id`, from `low` up.
    pub(super) fn slice(&mut self, id: Id, low: u32, bits: u32) -> Id {
        if bits == self.bits(id) {
            return id;
        }
        if let Some(&known) = self.slices.get(&(id, low, bits)) {
            return known;
        }
        let inner = with_stack(|| self.slice_inside(id, low, bits));
        let slice = inner.unwrap_or_else(|| self.apply(Prim::Extract(low), bits, &[id]));
        self.slices.insert((id, low, bits), slice);
        slice
    }

    /// The same slice, taken from the operands of `id`, where that is simpler.
    fn slice_inside(&mut self, id: Id, low: u32, bits: u32) -> Option<Id> {
        match self.node(id).clone() {
            Node::Constant(value) => return Some(self.constant(bits, value >> low)),
            Node::Undefined => return Some(self.intern(bits, Node::Undefined)),
            Node::Sum(constant, parts) if low == 0 && bits > 1 => {
                let mut total =
                    Linear { bits, constant: constant & mask(bits), parts: <_>::default() };
                for &(part, multiple) in &*parts {
                    let narrow = self.slice(part, 0, bits);
                    total = total.plus(&self.linear(narrow).scaled(multiple));
                }
                return Some(self.sum(total));
            }
            _ => {}
        }
        let (prim, [a, b, c]) = self.as_prim(id)?;
        let end = low + bits;
        match prim {
            Prim::Extract(base) => Some(self.slice(a, base + low, bits)),
            Prim::Concat if end <= self.bits(b) => Some(self.slice(b, low, bits)),
            Prim::Concat if low >= self.bits(b) => Some(self.slice(a, low - self.bits(b), bits)),
            Prim::Concat => {
                let split = self.bits(b);
                let (above, below) =
                    (self.slice(a, 0, end - split), self.slice(b, low, split - low));
                Some(self.concat(above, below))
            }
            Prim::SExt if end <= self.bits(a) => Some(self.slice(a, low, bits)),
            Prim::SExt if low == 0 => Some(self.sign_extend(a, bits)),
            _ if !self.is_indefinite(id) => None,
            Prim::Select => {
                let (then, otherwise) = (self.slice(b, low, bits), self.slice(c, low, bits));
                Some(self.select(a, then, otherwise))
            }
            Prim::Add | Prim::Sub | Prim::Mul if low > 0 => None,
            Prim::Add | Prim::Sub | Prim::Mul | Prim::And | Prim::Or | Prim::Xor => {
                let operands = [a, b].map(|operand| self.slice(operand, low, bits));
                Some(self.simplify(prim, bits, &operands))
            }
            _ => None,
        }
    }
}
