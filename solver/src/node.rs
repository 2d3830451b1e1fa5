//! The terms that questions are about.

use std::rc::Rc;

use cranelift_entity::entity_impl;
use pipeproof_ir::Prim;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// A node of the graph. Its operands have smaller ids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);
entity_impl!(Id, "t");

/// A function symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    /// An operation of the IR.
    Prim(Prim),
    /// The opaque operation whose name has this number.
    Opaque(usize),
}

impl Head {
    /// The primitive, if a proof may use its meaning. Floating point and barriers are excluded by
    /// contract, and bit counting because SMT-LIB has no word for it.
    pub fn interpreted(self) -> Option<Prim> {
        match self {
            Self::Prim(Prim::Float(_) | Prim::Barrier) => None,
            Self::Prim(Prim::Clz | Prim::Popcount | Prim::BitReverse) => None,
            Self::Prim(prim) => Some(prim),
            Self::Opaque(_) => None,
        }
    }
}

/// The top of a term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node<Symbol> {
    /// This number.
    Constant(u128),
    /// One unknown value.
    Symbol(Symbol),
    /// Every value.
    Undefined,
    /// Some set of values, which is not empty.
    MaybeUndefined(Symbol),
    /// A constant plus multiples of other nodes, which are sorted, distinct and definite.
    Sum(u128, Rc<[(Id, u128)]>),
    /// A function, and its operands.
    Apply(Head, SmallVec<[Id; 4]>),
}

impl<Symbol> Node<Symbol> {
    /// The nodes directly under it.
    pub fn operands(&self) -> impl Iterator<Item = Id> {
        let (parts, args): (&[_], &[_]) = match self {
            Self::Sum(_, parts) => (parts, &[]),
            Self::Apply(_, args) => (&[], args),
            _ => (&[], &[]),
        };
        parts.iter().map(|&(part, _)| part).chain(args.iter().copied())
    }
}

/// A graph of terms.
pub trait Store {
    /// What its unknowns stand for.
    type Symbol: Copy;

    /// What `id` is.
    fn node(&self, id: Id) -> &Node<Self::Symbol>;

    /// The width of `id`.
    fn bits(&self, id: Id) -> u32;

    /// Whether `id` may have undefined bits, and so stands for a set of values.
    fn is_indefinite(&self, id: Id) -> bool;

    /// The name of an opaque operation.
    fn opaque_name(&self, number: usize) -> &str;
}

/// What `undef` becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Undefined {
    /// Each use of an indefinite term is a new unknown.
    Fresh,
    /// One unknown for each width. For unsimplified terms whose normal forms are definite.
    Shared,
}

impl Undefined {
    pub(crate) fn is_fresh(self, store: &impl Store, id: Id) -> bool {
        self == Self::Fresh && store.is_indefinite(id)
    }

    /// The nodes under `root` that have yet to be defined, operands first. They join `defined`.
    pub(crate) fn needed(
        self,
        store: &impl Store,
        root: Id,
        defined: &mut FxHashSet<Id>,
    ) -> Vec<Id> {
        let (mut pending, mut needed) = (vec![root], Vec::new());
        while let Some(id) = pending.pop() {
            if !self.is_fresh(store, id) && defined.insert(id) {
                needed.push(id);
                pending.extend(store.node(id).operands());
            }
        }
        needed.sort_unstable();
        needed
    }
}
