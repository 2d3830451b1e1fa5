//! The simplifier's front door: folds constants, and hands the rest to the rules for its family.

use pipeproof_ir::{Prim, Relation};
use pipeproof_solver::Store;
use rustc_hash::FxHashSet;

use super::graph::{Graph, Head, Id, Node, padded};

impl Graph {
    /// The normal form of `prim` applied to normal forms.
    #[inline]
    pub(super) fn simplify(&mut self, prim: Prim, bits: u32, args: &[Id]) -> Id {
        // The commonest operations are as quick to do as to look up.
        match (prim, args.get(1).and_then(|&second| self.as_constant(second)), bits) {
            _ if Head::Prim(prim).interpreted().is_none() => self.apply(prim, bits, args),
            (Prim::Xor, Some(1), 1) => self.not(args[0]),
            (Prim::Add, Some(step), 2..) if !self.is_indefinite(args[0]) => {
                self.offset(args[0], step)
            }
            (Prim::Sub, Some(step), 2..) if !self.is_indefinite(args[0]) => {
                self.offset(args[0], step.wrapping_neg())
            }
            _ => self.memoized(prim, bits, args),
        }
    }

    fn memoized(&mut self, prim: Prim, bits: u32, args: &[Id]) -> Id {
        let key = (prim, bits, padded(args));
        if let Some(&known) = self.simplified.get(&key) {
            return known;
        }
        let normal = self.rewrite(prim, bits, args);
        self.simplified.insert(key, normal);
        normal
    }

    /// No primitive that has a meaning takes more than three operands.
    fn rewrite(&mut self, prim: Prim, bits: u32, args: &[Id]) -> Id {
        if let Some(folded) = self.fold(prim, bits, args) {
            return folded;
        }
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        match prim {
            Prim::Copy => a,
            Prim::Add | Prim::Sub if bits == 1 => self.xor(a, b),
            Prim::Mul if bits == 1 => self.and(a, b),
            Prim::Add => self.add(a, b),
            Prim::Sub => self.subtract(a, b),
            Prim::Mul => self.multiply(a, b),
            Prim::And => self.and(a, b),
            Prim::Or => self.or(a, b),
            Prim::Xor => self.xor(a, b),
            Prim::Shl | Prim::LShr | Prim::AShr => self.shift(prim, a, b),
            Prim::Compare(relation) => self.compare(relation, a, b),
            Prim::Select => self.select(a, b, args[2]),
            Prim::ZExt => self.zero_extend(a, bits),
            Prim::SExt => self.sign_extend(a, bits),
            Prim::Extract(low) => self.slice(a, low, bits),
            Prim::Concat => self.concat(a, b),
            Prim::UMin | Prim::UMax | Prim::SMin | Prim::SMax
                if !self.is_indefinite(a) && !self.is_indefinite(b) =>
            {
                self.apply(prim, bits, &[a.min(b), a.max(b)])
            }
            _ => self.apply(prim, bits, args),
        }
    }

    /// Evaluates an operation on constants. One operand may instead be a choice between two
    /// constants, as a flag that was widened into a register is, and then so is the result.
    fn fold(&mut self, prim: Prim, bits: u32, args: &[Id]) -> Option<Id> {
        let (mut if_set, mut if_clear, mut chooser) = ([0; 3], [0; 3], None);
        for (index, &arg) in args.iter().enumerate() {
            if let Some(value) = self.as_constant(arg) {
                (if_set[index], if_clear[index]) = (value, value);
            } else if chooser.is_none() {
                let (bit, set, clear) = self.as_choice(arg)?;
                (chooser, if_set[index], if_clear[index]) = (Some(bit), set, clear);
            } else {
                return None;
            }
        }
        let first_bits = self.bits(args[0]);
        let [set, clear] = [if_set, if_clear].map(|values| prim.evaluate(values, first_bits, bits));
        Some(match chooser {
            Some(bit) => self.choice(bit, bits, set, clear),
            None => self.constant(bits, set),
        })
    }

    /// `id` as a definite bit, the constant that it is when the bit is set, and the one when not.
    fn as_choice(&self, id: Id) -> Option<(Id, u128, u128)> {
        if let Node::Sum(constant, parts) = self.node(id)
            && let [(part, factor)] = **parts
        {
            let set = constant.wrapping_add(factor) & pipeproof_ir::mask(self.bits(id));
            return Some((self.as_widened_bit(part)?, set, *constant));
        }
        if self.is_indefinite(id) {
            return None;
        }
        let bit = if self.bits(id) == 1 { id } else { self.as_widened_bit(id)? };
        Some((bit, 1, 0))
    }

    /// `set` if the definite `bit` is set, and otherwise `clear`.
    pub(super) fn choice(&mut self, bit: Id, bits: u32, set: u128, clear: u128) -> Id {
        if let Some(inner) = self.as_not(bit) {
            return self.choice(inner, bits, clear, set);
        }
        match (bits, set) {
            _ if set == clear => self.constant(bits, set),
            (1, 1) => bit,
            (1, _) => self.not(bit),
            _ => {
                let zeros = self.constant(bits - 1, 0);
                let widened = self.apply(Prim::Concat, bits, &[zeros, bit]);
                let mut linear = self.linear(widened).scaled(set.wrapping_sub(clear));
                linear.constant = clear;
                self.sum(linear)
            }
        }
    }

    pub(super) fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        let bits = self.bits(then);
        if let Some(value) = self.as_constant(condition) {
            return if value == 1 { then } else { otherwise };
        }
        if let Some(inner) = self.as_not(condition) {
            return self.select(inner, otherwise, then);
        }
        if then == otherwise {
            return then;
        }
        if bits == 1 {
            match (self.as_constant(then), self.as_constant(otherwise)) {
                (Some(1), _) => return self.or(condition, otherwise),
                (_, Some(0)) => return self.and(condition, then),
                _ => {}
            }
        } else if !self.is_indefinite(condition)
            && let Some(gap) = self.constant_gap(then, otherwise)
        {
            // A conditional increment, which is how a pipeliner counts exits.
            let increment = self.choice(condition, bits, gap, 0);
            return self.add(otherwise, increment);
        }
        self.apply(Prim::Select, bits, &[condition, then, otherwise])
    }

    /// Every comparison becomes `Eq`, `Ult` or `Slt`, or the negation of one.
    fn compare(&mut self, relation: Relation, a: Id, b: Id) -> Id {
        let (less, a, b, negated) = match relation {
            Relation::Eq => return self.equal(a, b),
            Relation::Ne => {
                let equal = self.equal(a, b);
                return self.not(equal);
            }
            Relation::Ult => (Relation::Ult, a, b, false),
            Relation::Ugt => (Relation::Ult, b, a, false),
            Relation::Uge => (Relation::Ult, a, b, true),
            Relation::Ule => (Relation::Ult, b, a, true),
            Relation::Slt => (Relation::Slt, a, b, false),
            Relation::Sgt => (Relation::Slt, b, a, false),
            Relation::Sge => (Relation::Slt, a, b, true),
            Relation::Sle => (Relation::Slt, b, a, true),
        };
        let less = self.less(less, a, b);
        if negated { self.not(less) } else { less }
    }

    /// Whether each value of `actual` is a value of `expected`, looking `depth` levels down. One
    /// failure ends the search, so a pair that was `seen` before has passed.
    pub(super) fn refines(
        &mut self,
        actual: Id,
        expected: Id,
        depth: u32,
        seen: &mut FxHashSet<(Id, Id)>,
    ) -> bool {
        if actual == expected || !self.is_indefinite(expected) {
            return actual == expected;
        } else if !seen.insert((actual, expected)) {
            return true;
        } else if depth == 0 || self.bits(actual) != self.bits(expected) {
            return false;
        }
        match (self.node(actual).clone(), self.node(expected).clone()) {
            (_, Node::Undefined) => true,
            (_, Node::Apply(Head::Prim(Prim::Concat), halves)) => {
                let (high_bits, low_bits) = (self.bits(halves[0]), self.bits(halves[1]));
                let high = self.slice(actual, low_bits, high_bits);
                let low = self.slice(actual, 0, low_bits);
                self.refines(high, halves[0], depth - 1, seen)
                    && self.refines(low, halves[1], depth - 1, seen)
            }
            (Node::Apply(ours, our_args), Node::Apply(theirs, their_args)) => {
                ours == theirs
                    && our_args.len() == their_args.len()
                    && our_args
                        .iter()
                        .zip(their_args)
                        .all(|(&a, b)| self.refines(a, b, depth - 1, seen))
            }
            _ => false,
        }
    }
}
