//! Addresses as sums, and the iteration distances at which two accesses can overlap.
//!
//! Arithmetic is modulo the pointer width, and never looks through an extension, so nothing here
//! assumes that a counter does not wrap.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use pipeproof_ir::{Definitions, Function, Inst, Op, Prim, Value, ValueKind, mask};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Body, Source};

/// How many operations deep an address is followed.
const MAX_DEPTH: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Atom {
    /// The number of the iteration.
    Iteration,
    /// The same in every iteration.
    Fixed(Value),
    /// What this phi is in the first iteration.
    Start(Value),
    /// Unrelated from one iteration to the next.
    Varying(Value),
}

#[derive(Clone, Debug, Default)]
struct Sum {
    constant: u128,
    terms: BTreeMap<Atom, u128>,
}

impl Sum {
    fn atom(atom: Atom) -> Self {
        Self { constant: 0, terms: BTreeMap::from([(atom, 1)]) }
    }

    /// `self + other * factor`.
    fn plus(mut self, other: &Self, factor: u128) -> Self {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for (&atom, coefficient) in &other.terms {
            let term = self.terms.entry(atom).or_default();
            *term = term.wrapping_add(coefficient.wrapping_mul(factor));
        }
        self.terms.retain(|_, coefficient| *coefficient != 0);
        self
    }

    fn coefficient(&self, atom: Atom) -> u128 {
        self.terms.get(&atom).copied().unwrap_or(0)
    }
}

/// The bytes that an access touches in each iteration.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    address: Sum,
    bytes: u128,
    bits: u32,
}

impl Extent {
    /// How far it moves from one iteration to the next, if that is a constant.
    pub(crate) fn stride(&self) -> Option<u128> {
        let is_steady = !self.address.terms.keys().any(|atom| matches!(atom, Atom::Varying(_)));
        is_steady.then(|| self.address.coefficient(Atom::Iteration) & mask(self.bits))
    }

    /// The least of `distances` at which `later`, so many iterations on, can overlap `self`.
    /// The distances are all zero, or all positive.
    pub(super) fn first_overlap(
        &self,
        later: &Self,
        distances: RangeInclusive<u32>,
    ) -> Option<u32> {
        let (ours, theirs) = (&self.address, &later.address);
        let same_iteration = *distances.start() == 0;
        // The gap is known modulo the largest power of two that divides each unknown term.
        let unknown = ours.terms.keys().chain(theirs.terms.keys()).fold(0, |all, &atom| {
            let (a, b) = (ours.coefficient(atom), theirs.coefficient(atom));
            let is_shared = same_iteration || !matches!(atom, Atom::Varying(_));
            all | if is_shared { b.wrapping_sub(a) } else { a | b }
        });
        let known = mask(u128::trailing_zeros(unknown).min(self.bits));
        let (start, step) =
            (theirs.constant.wrapping_sub(ours.constant), theirs.coefficient(Atom::Iteration));
        distances.into_iter().find(|&distance| {
            let gap = start.wrapping_add(step.wrapping_mul(distance.into())) & known;
            gap < self.bytes || known - gap + 1 < later.bytes
        })
    }
}

pub(crate) struct Addresses<'a> {
    function: &'a Function,
    definitions: &'a Definitions,
    body: &'a Body,
    /// The loop's results that are the same in every iteration.
    steady: FxHashSet<Value>,
    sums: FxHashMap<Value, Sum>,
}

impl<'a> Addresses<'a> {
    pub(crate) fn new(
        function: &'a Function,
        definitions: &'a Definitions,
        body: &'a Body,
    ) -> Self {
        let (steady, sums) = Default::default();
        let mut this = Self { function, definitions, body, steady, sums };
        for inst in body.operations.values().map(|operation| function.inst(operation.site)) {
            if inst.is_pure() && inst.args.iter().all(|&arg| this.is_fixed(arg)) {
                this.steady.insert(inst.results[0]);
            }
        }
        this
    }

    fn is_undefined(&self, value: Value) -> bool {
        self.function.values[value].kind == ValueKind::Undefined
    }

    fn is_fixed(&self, value: Value) -> bool {
        self.body.source(value) == Source::Invariant(value) && !self.is_undefined(value)
            || self.steady.contains(&value)
    }

    /// What a load or a store touches, unless its address is undefined.
    pub(crate) fn extent(&mut self, inst: &Inst) -> Option<Extent> {
        let (access, value) = (inst.access()?, inst.accessed_value()?);
        if self.is_undefined(inst.args[0]) {
            return None;
        }
        let written = self.sum(inst.args[0], 0);
        let constant = written.constant.wrapping_add(i128::from(access.offset) as u128);
        let mut address = Sum { constant, ..Sum::default() };
        for (&atom, &coefficient) in &written.terms {
            let term = self.induction(atom).unwrap_or_else(|| Sum::atom(atom));
            address = address.plus(&term, coefficient);
        }
        let bytes = self.function.ty(value).bytes().into();
        Some(Extent { address, bytes, bits: self.function.pointer_bits })
    }

    /// `start + step * iteration`, if `atom` is a phi that steps by a constant.
    fn induction(&mut self, atom: Atom) -> Option<Sum> {
        let Atom::Varying(value) = atom else { return None };
        let Source::Carried(carried) = self.body.source(value) else { return None };
        let phi = &self.function.blocks[self.body.header()].phis[carried.as_u32() as usize];
        let next = self.sum(phi.input(self.body.latch())?, 0);
        if phi.result != value || next.terms != Sum::atom(atom).terms {
            return None;
        }
        let start = match self.body.entries[..] {
            [only] => phi.input(only).filter(|&initial| !self.is_undefined(initial)),
            _ => None,
        };
        let start = start.map_or(Sum::atom(Atom::Start(value)), |initial| self.sum(initial, 0));
        Some(start.plus(&Sum::atom(Atom::Iteration), next.constant))
    }

    fn sum(&mut self, value: Value, depth: u32) -> Sum {
        if let Some(constant) = self.function.constant(value) {
            return Sum { constant, ..Sum::default() };
        }
        if let Some(known) = self.sums.get(&value) {
            return known.clone();
        }
        let atom = if self.is_fixed(value) { Atom::Fixed(value) } else { Atom::Varying(value) };
        let sum = self.expand(value, depth + 1).unwrap_or_else(|| Sum::atom(atom));
        self.sums.insert(value, sum.clone());
        sum
    }

    fn expand(&mut self, value: Value, depth: u32) -> Option<Sum> {
        let inst = self.definitions.inst(self.function, value)?;
        let Op::Prim(prim) = inst.op else { return None };
        if depth > MAX_DEPTH || inst.args.iter().any(|&arg| self.is_undefined(arg)) {
            return None;
        }
        let constant = |value| self.function.constant(value);
        let (scaled, factor) = match (prim, &inst.args[..]) {
            (Prim::Copy, &[a]) => (a, 1),
            (Prim::Add, &[a, b]) => return Some(self.sum(a, depth).plus(&self.sum(b, depth), 1)),
            (Prim::Sub, &[a, b]) => {
                return Some(self.sum(a, depth).plus(&self.sum(b, depth), u128::MAX));
            }
            (Prim::Mul, &[a, b]) => {
                constant(b).map(|by| (a, by)).or(constant(a).map(|by| (b, by)))?
            }
            (Prim::Shl, &[a, b]) => (a, 1 << constant(b).filter(|&by| by < 128)?),
            _ => return None,
        };
        Some(Sum::default().plus(&self.sum(scaled, depth), factor))
    }
}
