//! The store of terms.

use std::hash::{BuildHasher, Hash};

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashTable;
use indexmap::IndexSet;
use pipeproof_ir::{Block, Name, Object, Prim, Value, mask};
use pipeproof_solver::Store;
pub use pipeproof_solver::{Head, Id};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::index::Position;

/// An unknown. All but the last stand for something at the cut point that a path starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// The latest value of one of BEFORE's parameters, phis, loads or calls.
    Before(Value),
    /// The latest value of something in AFTER that the invariant says nothing about.
    After(Value),
    /// The address of one of BEFORE's objects.
    Address(Object),
    /// How many trips BEFORE's loop with this header has finished since it was entered.
    Count(Block),
    /// What an induction variable of BEFORE was when its loop was entered.
    Start(Value),
    /// What a hidden array of BEFORE holds at this offset.
    Cell(Object, u64),
    /// In the window with this label, one result of one of its loads or calls.
    Result(u8, Position, Value),
    /// Anything.
    Fresh(usize),
}

/// The top of a term.
pub type Node = pipeproof_solver::Node<Symbol>;

/// Room for the terms of a usual loop, so that no table has to grow.
const USUAL_NODES: usize = 800;

/// A node, and what is often asked of it.
struct Entry {
    node: Node,
    bits: u32,
    is_indefinite: bool,
    /// The same term less its constant. That of a number is zero.
    base: Id,
}

impl Entry {
    fn offset(&self) -> u128 {
        if let Node::Constant(offset) | Node::Sum(offset, _) = self.node { offset } else { 0 }
    }
}

/// Holds each distinct node once.
pub struct Graph {
    /// The first two are the values of a bit.
    entries: PrimaryMap<Id, Entry>,
    by_hash: HashTable<(u64, Id)>,
    opaque_names: IndexSet<Name, FxBuildHasher>,
    /// Slices already taken, by source, position and width: taking one can recurse down a graph.
    pub(super) slices: FxHashMap<(Id, u32, u32), Id>,
    /// What each application has been simplified to. Every path from a cut repeats most of them.
    pub(super) simplified: FxHashMap<(Prim, u32, [Id; 3]), Id>,
}

impl Graph {
    pub(super) fn new() -> Self {
        let entries = PrimaryMap::with_capacity(USUAL_NODES);
        let simplified = FxHashMap::with_capacity_and_hasher(USUAL_NODES / 2, FxBuildHasher);
        let by_hash = HashTable::with_capacity(USUAL_NODES);
        let (opaque_names, slices) = <_>::default();
        let mut this = Self { entries, by_hash, opaque_names, slices, simplified };
        let zero = this.insert(0, 1, Node::Constant(0), None);
        this.insert(1, 1, Node::Constant(1), Some(zero));
        this
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The node of this width that `fits`, or else the hash to insert it with. `key` only says
    /// where to look, so that no node is built for the sake of a search.
    #[inline]
    fn find(&self, key: impl Hash, bits: u32, fits: impl Fn(&Entry) -> bool) -> Result<Id, u64> {
        let hash = FxBuildHasher.hash_one((key, bits));
        let is_it = |&(_, id): &(u64, Id)| self.bits(id) == bits && fits(&self.entries[id]);
        self.by_hash.find(hash, is_it).map(|&(_, id)| id).ok_or(hash)
    }

    #[inline(always)]
    fn insert(&mut self, hash: u64, bits: u32, node: Node, base: Option<Id>) -> Id {
        let is_indefinite = match &node {
            Node::Undefined | Node::MaybeUndefined(_) => true,
            Node::Apply(_, args) => args.iter().any(|&arg| self.is_indefinite(arg)),
            Node::Sum(_, parts) => parts.iter().any(|&(part, _)| self.is_indefinite(part)),
            Node::Constant(_) | Node::Symbol(_) => false,
        };
        let id = self.entries.next_key();
        self.by_hash.insert_unique(hash, (hash, id), |&(hash, _)| hash);
        self.entries.push(Entry { node, bits, is_indefinite, base: base.unwrap_or(id) })
    }

    /// A symbol, an undefined value, or a sum with no constant.
    pub(super) fn intern(&mut self, bits: u32, node: Node) -> Id {
        let found = self.find(&node, bits, |it| it.node == node);
        found.unwrap_or_else(|hash| self.insert(hash, bits, node, None))
    }

    pub(super) fn constant(&mut self, bits: u32, value: u128) -> Id {
        if bits == 1 {
            return Id::new(value as usize & 1);
        }
        let value = value & mask(bits);
        let fits = |it: &Entry| matches!(it.node, Node::Constant(own) if own == value);
        self.find(value, bits, fits).unwrap_or_else(|hash| {
            let zero = (value != 0).then(|| self.constant(bits, 0));
            self.insert(hash, bits, Node::Constant(value), zero)
        })
    }

    /// `id` as a term with no constant, and a constant that is added to it.
    pub(crate) fn base_and_offset(&self, id: Id) -> (Id, u128) {
        (self.entries[id].base, self.entries[id].offset())
    }

    /// `id + step`. Counters and addresses make this the commonest operation.
    pub(super) fn offset(&mut self, id: Id, step: u128) -> Id {
        let (bits, (base, offset)) = (self.bits(id), self.base_and_offset(id));
        let offset = offset.wrapping_add(step) & mask(bits);
        if offset == 0 {
            return base;
        } else if self.as_constant(id).is_some() {
            return self.constant(bits, offset);
        }
        let fits = |it: &Entry| it.base == base && it.offset() == offset;
        self.find((base, offset), bits, fits).unwrap_or_else(|hash| {
            let parts = match self.node(id) {
                Node::Sum(_, parts) => parts.clone(),
                _ => [(id, 1)].into(),
            };
            self.insert(hash, bits, Node::Sum(offset, parts), Some(base))
        })
    }

    /// An application, with no rewriting.
    pub(super) fn application(&mut self, head: Head, bits: u32, args: &[Id]) -> Id {
        let fits = |it: &Entry| match &it.node {
            Node::Apply(own, operands) => *own == head && operands.iter().eq(args),
            _ => false,
        };
        let key =
            args.iter().fold(0, |key: u64, arg| key.rotate_left(21) ^ u64::from(arg.as_u32()));
        self.find((head, key), bits, fits).unwrap_or_else(|hash| {
            let operands = match (args.len(), args.first().map(|_| padded(args))) {
                (count @ ..=3, Some([a, b, c])) => SmallVec::from_buf_and_len([a, b, c, a], count),
                _ => SmallVec::from_slice(args),
            };
            self.insert(hash, bits, Node::Apply(head, operands), None)
        })
    }

    pub(super) fn apply(&mut self, prim: Prim, bits: u32, args: &[Id]) -> Id {
        self.application(Head::Prim(prim), bits, args)
    }

    pub(super) fn opaque_head(&mut self, name: &Name) -> Head {
        let known = self.opaque_names.get_index_of(name);
        Head::Opaque(known.unwrap_or_else(|| self.opaque_names.insert_full(name.clone()).0))
    }

    pub(crate) fn as_constant(&self, id: Id) -> Option<u128> {
        match *self.node(id) {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The primitive that `id` applies, and its operands, padded to three with the first.
    pub fn as_prim(&self, id: Id) -> Option<(Prim, [Id; 3])> {
        match self.node(id) {
            Node::Apply(Head::Prim(prim), args) => Some((*prim, padded(args))),
            _ => None,
        }
    }

    /// The nodes under `roots`, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let mut pending: Vec<Id> = roots.into_iter().collect();
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                pending.extend(self.node(id).operands());
            }
        }
        let mut ids: Vec<Id> = seen.into_iter().collect();
        ids.sort_unstable();
        ids
    }

    /// The symbols under `roots`.
    pub fn symbols(&self, roots: impl IntoIterator<Item = Id>) -> Vec<(Id, Symbol)> {
        let symbol = |id| match *self.node(id) {
            Node::Symbol(symbol) => Some((id, symbol)),
            _ => None,
        };
        self.reachable(roots).into_iter().filter_map(symbol).collect()
    }
}

/// At least one operand and at most three, as three: the first fills the rest.
pub(super) fn padded<T: Copy>(args: &[T]) -> [T; 3] {
    [args[0], *args.get(1).unwrap_or(&args[0]), *args.get(2).unwrap_or(&args[0])]
}

impl Store for Graph {
    type Symbol = Symbol;

    fn node(&self, id: Id) -> &Node {
        &self.entries[id].node
    }

    fn bits(&self, id: Id) -> u32 {
        self.entries[id].bits
    }

    fn is_indefinite(&self, id: Id) -> bool {
        self.entries[id].is_indefinite
    }

    fn opaque_name(&self, number: usize) -> &str {
        &self.opaque_names[number]
    }
}
