//! Sums in linear normal form, modulo their width, and the comparisons between them.

use pipeproof_ir::{Prim, Relation, mask, signed};
use pipeproof_solver::Store;
use smallvec::{SmallVec, smallvec};

use super::graph::{Graph, Id, Node, Symbol};

/// A longer sum is left as a tree, so that a chain of additions does not take quadratic time.
const MAX_PARTS: usize = 256;

/// A number of so few bits has each of its values tried.
const MAX_TINY_BITS: u32 = 4;

/// A constant plus multiples of nodes, which are sorted and distinct.
#[derive(Clone, Debug)]
pub(super) struct Linear {
    pub(super) bits: u32,
    pub(super) constant: u128,
    pub(super) parts: SmallVec<[(Id, u128); 2]>,
}

impl Linear {
    pub(super) fn scaled(mut self, factor: u128) -> Self {
        let scale = |value: u128| value.wrapping_mul(factor) & mask(self.bits);
        self.constant = scale(self.constant);
        self.parts.iter_mut().for_each(|(_, multiple)| *multiple = scale(*multiple));
        self.without_zeros()
    }

    pub(super) fn plus(mut self, other: &Self) -> Self {
        let add = |a: u128, b: u128| a.wrapping_add(b) & mask(other.bits);
        self.constant = add(self.constant, other.constant);
        for &(part, multiple) in &other.parts {
            match self.parts.binary_search_by_key(&part, |&(id, _)| id) {
                Ok(at) => self.parts[at].1 = add(self.parts[at].1, multiple),
                Err(at) => self.parts.insert(at, (part, multiple)),
            }
        }
        self.without_zeros()
    }

    fn without_zeros(mut self) -> Self {
        self.parts.retain(|(_, multiple)| *multiple != 0);
        self
    }
}

impl Graph {
    pub(super) fn linear(&self, id: Id) -> Linear {
        let (constant, parts) = match self.node(id) {
            Node::Constant(value) => (*value, SmallVec::new()),
            Node::Sum(constant, parts) => (*constant, SmallVec::from_slice(parts)),
            _ => (0, smallvec![(id, 1)]),
        };
        Linear { bits: self.bits(id), constant, parts }
    }

    pub(super) fn sum(&mut self, linear: Linear) -> Id {
        let base = match linear.parts[..] {
            [] => return self.constant(linear.bits, linear.constant),
            [(only, 1)] => only,
            ref parts => self.intern(linear.bits, Node::Sum(0, parts.into())),
        };
        self.offset(base, linear.constant)
    }

    /// `a + factor * b`, unless one is indefinite or the sum is too long.
    fn combine(&mut self, a: Id, factor: u128, b: Id) -> Option<Id> {
        if self.is_indefinite(a) || self.is_indefinite(b) {
            return None;
        } else if let Some(step) = self.as_constant(b) {
            return Some(self.offset(a, step.wrapping_mul(factor)));
        }
        let total = self.linear(a).plus(&self.linear(b).scaled(factor));
        (total.parts.len() <= MAX_PARTS).then(|| self.sum(total))
    }

    pub(super) fn add(&mut self, a: Id, b: Id) -> Id {
        self.combine(a, 1, b).unwrap_or_else(|| self.apply(Prim::Add, self.bits(a), &[a, b]))
    }

    pub(super) fn subtract(&mut self, a: Id, b: Id) -> Id {
        let total = self.combine(a, u128::MAX, b);
        total.unwrap_or_else(|| self.apply(Prim::Sub, self.bits(a), &[a, b]))
    }

    /// `a - b`, if the two have one width and that is a constant.
    pub(crate) fn constant_gap(&self, a: Id, b: Id) -> Option<u128> {
        let (ours, theirs) = (self.base_and_offset(a), self.base_and_offset(b));
        let is_comparable = ours.0 == theirs.0 && !self.is_indefinite(a);
        is_comparable.then(|| ours.1.wrapping_sub(theirs.1) & mask(self.bits(a)))
    }

    /// The negation of `base`, if that is the one to compare. Of a sum and its negation, exactly
    /// one is negative, unless they have the same parts.
    fn negated_if_negative(&mut self, base: Id) -> Option<Id> {
        let Node::Sum(_, parts) = self.node(base) else { return None };
        let mut multiples = parts.iter().map(|&(_, m)| (m, negate(m, self.bits(base))));
        let (multiple, opposite) = multiples.find(|(m, opposite)| m != opposite)?;
        (opposite < multiple).then(|| self.sum(self.linear(base).scaled(u128::MAX)))
    }

    pub(super) fn multiply(&mut self, a: Id, b: Id) -> Id {
        let bits = self.bits(a);
        if self.is_indefinite(a) || self.is_indefinite(b) {
            return self.apply(Prim::Mul, bits, &[a, b]);
        }
        for (x, y) in [(a, b), (b, a)] {
            if let Some(factor) = self.as_constant(y) {
                return self.sum(self.linear(x).scaled(factor));
            }
        }
        let [xs, ys] = [a, b].map(|it| self.linear(it));
        let is_trips = |it: &Linear| matches!(it.parts[..], [(only, _)] if self.is_count(only));
        let is_sum = |it: &(Id, _, _)| matches!(self.node(it.0), Node::Sum(..));
        let sum = [(a, b, &xs), (b, a, &ys)].into_iter().find(is_sum);
        // Distributing over a step and a count lets counters with related steps cancel.
        if let Some((_, other, sum)) = sum.filter(|_| is_trips(&xs) || is_trips(&ys)) {
            let mut total = self.linear(other).scaled(sum.constant);
            for &(part, multiple) in &sum.parts {
                let product = self.multiply(part, other);
                total = total.plus(&self.linear(product).scaled(multiple));
            }
            return self.sum(total);
        }
        self.apply(Prim::Mul, bits, &[a.min(b), a.max(b)])
    }

    fn is_count(&self, id: Id) -> bool {
        match self.as_prim(id) {
            Some((Prim::Extract(0), [wide, ..])) => self.is_count(wide),
            _ => matches!(self.node(id), Node::Symbol(Symbol::Count(_))),
        }
    }

    /// An equation becomes a sum with no constant on the left, and a constant on the right.
    pub(super) fn equal(&mut self, a: Id, b: Id) -> Id {
        if self.bits(a) == 1 {
            let differ = self.xor(a, b);
            return self.not(differ);
        }
        let Some(gap) = self.combine(a, u128::MAX, b) else {
            return self.apply(Prim::Compare(Relation::Eq), 1, &[a, b]);
        };
        if let Some(gap) = self.as_constant(gap) {
            return self.constant(1, (gap == 0).into());
        }
        let (bits, (base, offset)) = (self.bits(a), self.base_and_offset(gap));
        let (subject, wanted) = match self.negated_if_negative(base) {
            Some(opposite) => (opposite, offset),
            None => (base, negate(offset, bits)),
        };
        let tally = Linear { constant: negate(wanted, bits), ..self.linear(subject) };
        self.tally_is_zero(&tally).unwrap_or_else(|| {
            let wanted = self.constant(bits, wanted);
            self.apply(Prim::Compare(Relation::Eq), 1, &[subject, wanted])
        })
    }

    /// A sum of widened bits that is zero only at one of its two extremes fixes every bit.
    fn tally_is_zero(&mut self, tally: &Linear) -> Option<Id> {
        let (mut least, mut greatest) = (0_i128, 0_i128);
        let mut votes = Vec::new();
        for &(part, multiple) in &tally.parts {
            let weight = i128::from(i32::try_from(signed(multiple, tally.bits)).ok()?);
            votes.push((self.as_widened_bit(part)?, weight > 0));
            least += weight.min(0);
            greatest += weight.max(0);
        }
        if greatest.abs_diff(least) > mask(tally.bits) {
            return None;
        }
        let is_zero =
            |total: i128| tally.constant.wrapping_add(total as u128) & mask(tally.bits) == 0;
        if !is_zero(least) && !is_zero(greatest) {
            return None;
        }
        let mut all = self.constant(1, 1);
        for (bit, raises) in votes {
            let literal = if raises == is_zero(greatest) { bit } else { self.not(bit) };
            all = self.and(all, literal);
        }
        Some(all)
    }

    /// `a < b`, where `relation` is `Ult` or `Slt`.
    pub(super) fn less(&mut self, relation: Relation, a: Id, b: Id) -> Id {
        let (least, greatest) = extremes(relation, self.bits(a));
        let same = a == b && !self.is_indefinite(a);
        if same || self.as_constant(b) == Some(least) || self.as_constant(a) == Some(greatest) {
            return self.constant(1, 0);
        }
        match self.by_every_case(relation, a, b) {
            Some(outcome) => self.constant(1, outcome),
            None => self.apply(Prim::Compare(relation), 1, &[a, b]),
        }
    }

    /// The outcome of comparing two linear functions of one tiny number, such as a vector's
    /// length, if it is the same for all its values.
    fn by_every_case(&self, relation: Relation, a: Id, b: Id) -> Option<u128> {
        let line = |id| match self.node(id) {
            Node::Constant(value) => Some((*value, None)),
            Node::Sum(constant, parts) if parts.len() == 1 => Some((*constant, Some(parts[0]))),
            _ => None,
        };
        let (lines, bits) = ([line(a)?, line(b)?], self.bits(a));
        let (part, _) = lines[0].1.or(lines[1].1)?;
        let (Prim::Concat, [zeros, tiny, _]) = self.as_prim(part)? else { return None };
        if self.as_constant(zeros) != Some(0)
            || self.bits(tiny) > MAX_TINY_BITS
            || lines[1].1.is_some_and(|(other, _)| other != part)
        {
            return None;
        }
        let outcome = |case: u128| {
            let [a, b] = lines.map(|(constant, part)| {
                let multiple = part.map_or(0, |(_, multiple)| multiple);
                constant.wrapping_add(multiple.wrapping_mul(case)) & mask(bits)
            });
            Prim::Compare(relation).evaluate([a, b, 0], bits, 1)
        };
        Some(outcome(0)).filter(|&first| (1..=mask(self.bits(tiny))).all(|it| outcome(it) == first))
    }

    pub(super) fn as_range_test(&mut self, condition: Id) -> Option<RangeTest> {
        let (Prim::Compare(relation), [a, b, _]) = self.as_prim(condition)? else { return None };
        let bits = self.bits(a);
        let (least, greatest) = extremes(relation, bits);
        // `less` has folded the comparisons whose range is empty.
        let (tested, first, last) = match (relation, self.as_constant(a), self.as_constant(b)) {
            _ if self.is_indefinite(condition) => return None,
            (Relation::Eq, _, Some(only)) => (a, only, only),
            (Relation::Ult | Relation::Slt, _, Some(bound)) => (a, least, bound.wrapping_sub(1)),
            (Relation::Ult | Relation::Slt, Some(bound), _) => (b, bound.wrapping_add(1), greatest),
            _ => return None,
        };
        let (base, offset) = self.base_and_offset(tested);
        let [first, last] = [first, last].map(|end| end.wrapping_sub(offset) & mask(bits));
        let (subject, first, last) = match self.negated_if_negative(base) {
            Some(opposite) => (opposite, negate(last, bits), negate(first, bits)),
            None => (base, first, last),
        };
        Some(RangeTest { subject, bits, first, last })
    }
}

/// The least and greatest values in the order of `relation`.
fn extremes(relation: Relation, bits: u32) -> (u128, u128) {
    match relation {
        Relation::Slt => (1 << (bits - 1), mask(bits - 1)),
        _ => (0, mask(bits)),
    }
}

/// True exactly when `subject - first` is at most `last - first`, as unsigned numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RangeTest {
    pub(crate) subject: Id,
    pub(crate) bits: u32,
    pub(crate) first: u128,
    pub(crate) last: u128,
}

/// The two's complement of `value`.
fn negate(value: u128, bits: u32) -> u128 {
    value.wrapping_neg() & mask(bits)
}
