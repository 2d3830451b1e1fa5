//! Bitwise logic. On single bits, `or` becomes `and` and `not`, and `not` is `xor` with 1.

use pipeproof_ir::{Prim, mask};
use pipeproof_solver::Store;
use smallvec::SmallVec;

use super::graph::{Graph, Id};

/// How many operands of nested `xor`s are searched for a pair that cancels.
const MAX_XOR_OPERANDS: usize = 6;

impl Graph {
    /// The bit that `id` is the negation of.
    pub(crate) fn as_not(&self, id: Id) -> Option<Id> {
        let (Prim::Xor, [inner, one, _]) = self.as_prim(id)? else { return None };
        (self.bits(id) == 1 && self.as_constant(one) == Some(1)).then_some(inner)
    }

    pub(super) fn not(&mut self, bit: Id) -> Id {
        if let Some(value) = self.as_constant(bit) {
            return self.constant(1, value ^ 1);
        }
        self.as_not(bit).unwrap_or_else(|| {
            let one = self.constant(1, 1);
            self.apply(Prim::Xor, 1, &[bit, one])
        })
    }

    /// The operands of a commutative operation, with a constant second, and that constant.
    fn ordered(&self, a: Id, b: Id) -> (Id, Id, Option<u128>) {
        match (self.as_constant(a), self.as_constant(b)) {
            (_, constant @ Some(_)) => (a, b, constant),
            (constant @ Some(_), _) => (b, a, constant),
            _ => (a.min(b), a.max(b), None),
        }
    }

    pub(super) fn and(&mut self, a: Id, b: Id) -> Id {
        let (bits, (a, b, constant)) = (self.bits(a), self.ordered(a, b));
        let definite = !self.is_indefinite(a);
        match constant {
            Some(0) => b,
            Some(kept) if kept == mask(bits) => a,
            Some(kept) => {
                let width = 128 - kept.leading_zeros();
                if width == bits || definite && kept != mask(width) {
                    return self.apply(Prim::And, bits, &[a, b]);
                }
                let operands = [a, b].map(|operand| self.slice(operand, 0, width));
                let narrow = self.simplify(Prim::And, width, &operands);
                self.zero_extend(narrow, bits)
            }
            None if definite && a == b => a,
            None if definite && self.as_not(b) == Some(a) => self.constant(1, 0),
            None => self.apply(Prim::And, bits, &[a, b]),
        }
    }

    pub(super) fn or(&mut self, a: Id, b: Id) -> Id {
        let (bits, (a, b, constant)) = (self.bits(a), self.ordered(a, b));
        match constant {
            Some(0) => a,
            Some(set) if set == mask(bits) => b,
            None if a == b && !self.is_indefinite(a) => a,
            _ if bits == 1 => {
                let (not_a, not_b) = (self.not(a), self.not(b));
                let neither = self.and(not_a, not_b);
                self.not(neither)
            }
            _ => self.apply(Prim::Or, bits, &[a, b]),
        }
    }

    pub(super) fn xor(&mut self, a: Id, b: Id) -> Id {
        let (bits, (a, b, constant)) = (self.bits(a), self.ordered(a, b));
        let definite = !self.is_indefinite(a) && !self.is_indefinite(b);
        match constant {
            Some(0) => a,
            Some(_) if bits == 1 => self.not(a),
            Some(flipped) if flipped == mask(bits) => self.subtract(b, a),
            None if definite && bits == 1 => self.parity(a, b),
            None if definite && a == b => self.constant(bits, 0),
            _ => self.apply(Prim::Xor, bits, &[a, b]),
        }
    }

    /// The `xor` of two definite bits. Cancelling turns a test of two flags into one comparison.
    fn parity(&mut self, a: Id, b: Id) -> Id {
        let mut pending: SmallVec<[Id; 8]> = SmallVec::from_slice(&[a, b]);
        let mut odd: SmallVec<[Id; 8]> = SmallVec::new();
        let (mut negated, mut operands) = (false, 2);
        while let Some(id) = pending.pop() {
            if let Some(inner) = self.as_not(id) {
                negated = !negated;
                pending.push(inner);
            } else if let Some((Prim::Xor, [x, y, _])) = self.as_prim(id)
                && operands < MAX_XOR_OPERANDS
            {
                operands += 1;
                pending.extend([x, y]);
            } else {
                match odd.binary_search(&id) {
                    Ok(at) => drop(odd.remove(at)),
                    Err(at) => odd.insert(at, id),
                }
            }
        }
        let chain = odd.into_iter().reduce(|x, y| self.apply(Prim::Xor, 1, &[x, y]));
        let chain = chain.unwrap_or_else(|| self.constant(1, 0));
        if negated { self.not(chain) } else { chain }
    }
}
