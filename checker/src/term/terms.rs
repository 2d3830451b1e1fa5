//! Makes terms, each with its normal form and its unsimplified one.

use std::cell::{Ref, RefCell};
use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use pipeproof_ir::{Name, Prim, Relation, VectorOp};
use pipeproof_solver::Store;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use smallvec::SmallVec;

use super::arithmetic::RangeTest;
use super::graph::{Graph, Head, Id, Node, Symbol, padded};

/// A symbolic value. Two terms are equal when their normal forms are.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// Its normal form.
    pub normal: Id,
    /// The term as it was built, if [`Terms`] keeps that, and otherwise the normal form again.
    pub raw: Id,
    /// A hash of how it was built, which simplification does not touch. Only guesses use it.
    pub lineage: u32,
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.normal == other.normal
    }
}

impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.normal.hash(state);
    }
}

impl From<Id> for Term {
    fn from(id: Id) -> Self {
        Self { normal: id, raw: id, lineage: id.as_u32() }
    }
}

impl Term {
    /// The same term, as the result of `operation` on `args`.
    fn made_by(self, operation: impl Hash, args: &[Term]) -> Self {
        let mut hasher = FxHasher::default();
        operation.hash(&mut hasher);
        args.iter().for_each(|arg| hasher.write_u32(arg.lineage));
        Self { lineage: hasher.finish() as u32, ..self }
    }
}

/// Makes terms.
pub struct Terms {
    pub(super) graph: RefCell<Graph>,
    /// The normal form of each unsimplified term, if those are kept.
    normal_forms: Option<RefCell<FxHashMap<Id, Id>>>,
}

impl Terms {
    /// With `keeps_raw`, each term also remembers its unsimplified form.
    pub(crate) fn new(keeps_raw: bool) -> Self {
        Self { graph: Graph::new().into(), normal_forms: keeps_raw.then(RefCell::default) }
    }

    /// The store of them all.
    pub fn graph(&self) -> Ref<'_, Graph> {
        self.graph.borrow()
    }

    /// The low `bits` bits of `value`.
    pub fn constant(&self, bits: u32, value: u128) -> Term {
        self.graph.borrow_mut().constant(bits, value).into()
    }

    /// One bit.
    pub fn boolean(&self, value: bool) -> Term {
        self.constant(1, value.into())
    }

    pub(crate) fn symbol(&self, bits: u32, symbol: Symbol) -> Term {
        self.graph.borrow_mut().intern(bits, Node::Symbol(symbol)).into()
    }

    pub(crate) fn unused_symbol(&self) -> Symbol {
        Symbol::Fresh(self.graph().len())
    }

    /// An unknown that is in no other term.
    pub fn fresh(&self, bits: u32) -> Term {
        self.symbol(bits, self.unused_symbol())
    }

    /// An unknown that may have undefined bits.
    pub(crate) fn maybe_undefined(&self, bits: u32, symbol: Symbol) -> Term {
        self.graph.borrow_mut().intern(bits, Node::MaybeUndefined(symbol)).into()
    }

    pub(crate) fn undefined(&self, bits: u32) -> Term {
        self.graph.borrow_mut().intern(bits, Node::Undefined).into()
    }

    pub(crate) fn prim(&self, prim: Prim, bits: u32, args: &[Term]) -> Term {
        let three = match prim {
            Prim::Copy => return args[0],
            Prim::Vector(op) => return self.lane_by_lane(op, bits, args),
            _ => padded(args),
        };
        let normals = &three.map(|arg| arg.normal)[..args.len()];
        let normal = self.graph.borrow_mut().simplify(prim, bits, normals);
        let term = Term::from(normal).made_by(discriminant(&prim), &three);
        if self.normal_forms.is_some() { self.with_raw(term, Head::Prim(prim), args) } else { term }
    }

    fn lane_by_lane(&self, op: VectorOp, bits: u32, args: &[Term]) -> Term {
        // One use of undefined bits is one choice, which the lanes could not share.
        if args.iter().any(|&arg| self.is_indefinite(arg)) {
            return self.opaque(&format!("{op:?}").into(), bits, args);
        }
        op.expand(args, self.bits(args[0]), bits, &|prim, bits, args| self.prim(prim, bits, args))
    }

    pub(crate) fn opaque(&self, name: &Name, bits: u32, args: &[Term]) -> Term {
        let head = self.graph.borrow_mut().opaque_head(name);
        let normals: SmallVec<[Id; 4]> = args.iter().map(|arg| arg.normal).collect();
        let normal = self.graph.borrow_mut().application(head, bits, &normals);
        self.with_raw(Term::from(normal).made_by(head, args), head, args)
    }

    fn with_raw(&self, term: Term, head: Head, args: &[Term]) -> Term {
        let Some(normal_forms) = &self.normal_forms else { return term };
        let (bits, raws) = (self.bits(term), Vec::from_iter(args.iter().map(|arg| arg.raw)));
        let raw = self.graph.borrow_mut().application(head, bits, &raws);
        normal_forms.borrow_mut().insert(raw, term.normal);
        Term { raw, ..term }
    }

    /// The largest parts of `roots`, as they were built, that are definite.
    pub(crate) fn definite_parts(&self, roots: &[Term]) -> Vec<Term> {
        let (graph, mut seen, mut parts) = (self.graph(), FxHashSet::default(), Vec::new());
        let normal_form = |raw| self.normal_forms.as_ref()?.borrow().get(&raw).copied();
        let mut pending: Vec<Id> = roots.iter().map(|root| root.raw).collect();
        while let Some(raw) = pending.pop() {
            match normal_form(raw).unwrap_or(raw) {
                _ if !seen.insert(raw) => {}
                normal if graph.is_indefinite(normal) => pending.extend(graph.node(raw).operands()),
                normal => parts.push(Term { raw, ..normal.into() }),
            }
        }
        parts
    }

    /// An operation whose result is as wide as its operands.
    pub fn binary(&self, prim: Prim, a: Term, b: Term) -> Term {
        self.prim(prim, self.bits(a), &[a, b])
    }

    /// One bit, from two terms of one width.
    pub fn compare(&self, relation: Relation, a: Term, b: Term) -> Term {
        self.prim(Prim::Compare(relation), 1, &[a, b])
    }

    /// The opposite of one bit.
    pub fn not(&self, condition: Term) -> Term {
        self.binary(Prim::Xor, condition, self.boolean(true))
    }

    /// `term + offset`, at its width.
    pub fn plus(&self, term: Term, offset: u128) -> Term {
        if offset == 0 {
            return term;
        }
        self.binary(Prim::Add, term, self.constant(self.bits(term), offset))
    }

    /// The sum of the `lanes` equal slices of `vector`, from lane `first` up.
    pub(crate) fn sum_of_lanes(&self, vector: Term, lanes: u32, first: u32) -> Term {
        let bits = self.bits(vector) / lanes;
        let lane = |lane| self.prim(Prim::Extract(lane * bits), bits, &[vector]);
        (first..lanes)
            .map(lane)
            .fold(self.constant(bits, 0), |sum, lane| self.binary(Prim::Add, sum, lane))
    }

    /// `start + step * count`, at the width of `start`, which is at most that of `count`.
    pub(crate) fn progression(&self, start: Term, step: Term, count: Term) -> Term {
        let count = self.prim(Prim::Extract(0), self.bits(start), &[count]);
        self.binary(Prim::Add, start, self.binary(Prim::Mul, step, count))
    }

    /// The width of `term`.
    pub fn bits(&self, term: Term) -> u32 {
        self.graph().bits(term.normal)
    }

    /// The value of `term`, if it has only one.
    pub fn as_constant(&self, term: Term) -> Option<u128> {
        self.graph().as_constant(term.normal)
    }

    /// Whether `term` may have undefined bits.
    pub fn is_indefinite(&self, term: Term) -> bool {
        self.graph().is_indefinite(term.normal)
    }

    /// The operands of `term`, if it was made by an opaque operation.
    pub(crate) fn opaque_operands(&self, term: Term) -> Option<SmallVec<[Term; 4]>> {
        let graph = self.graph();
        let Node::Apply(Head::Opaque(_), normals) = graph.node(term.normal) else { return None };
        let raws = match graph.node(term.raw) {
            Node::Apply(Head::Opaque(_), raws) => raws,
            _ => normals,
        };
        Some(
            normals.iter().zip(raws).map(|(&normal, &raw)| Term { raw, ..normal.into() }).collect(),
        )
    }

    /// `term` with its constant and each of its multiples divided by `divisor`.
    pub(crate) fn parts_over(&self, term: Term, divisor: u32) -> Term {
        let (mut linear, divisor) = (self.graph().linear(term.normal), u128::from(divisor));
        linear.constant /= divisor;
        linear.parts.iter_mut().for_each(|(_, multiple)| *multiple /= divisor);
        self.graph.borrow_mut().sum(linear.scaled(1)).into()
    }

    /// Whether every value of `actual` is one that the indefinite `expected` can take.
    pub fn refines(&self, actual: Term, expected: Term) -> bool {
        self.graph.borrow_mut().refines(actual.normal, expected.normal, 8, &mut <_>::default())
    }

    /// The comparison `condition` as a test that a term lies in a range that may wrap around.
    pub(crate) fn as_range_test(&self, condition: Id) -> Option<RangeTest> {
        self.graph.borrow_mut().as_range_test(condition)
    }
}
