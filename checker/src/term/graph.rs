//! The store of terms.

use cranelift_entity::EntityRef;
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

/// Holds each distinct node once.
pub struct Graph {
    /// Each with its width. The first two are the values of a bit.
    nodes: IndexSet<(u32, Node), FxBuildHasher>,
    indefinite: Vec<bool>,
    opaque_names: Vec<Name>,
    opaque_numbers: FxHashMap<Name, usize>,
    /// Slices already taken, by source, position and width: taking one can recurse down a graph.
    pub(super) slices: FxHashMap<(Id, u32, u32), Id>,
    /// What each application has been simplified to. Every path from a cut repeats most of them.
    pub(super) simplified: FxHashMap<(Prim, u32, [Id; 3]), Id>,
}

impl Graph {
    pub(super) fn new() -> Self {
        let nodes = IndexSet::with_capacity_and_hasher(USUAL_NODES, FxBuildHasher);
        let simplified = FxHashMap::with_capacity_and_hasher(USUAL_NODES / 2, FxBuildHasher);
        let (indefinite, opaque_names, opaque_numbers, slices) = <_>::default();
        let mut this = Self { nodes, indefinite, opaque_names, opaque_numbers, slices, simplified };
        [0, 1].into_iter().for_each(|value| _ = this.intern(1, Node::Constant(value)));
        this
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn intern(&mut self, bits: u32, node: Node) -> Id {
        let (index, is_new) = self.nodes.insert_full((bits, node));
        if is_new {
            let node = &self.nodes[index].1;
            let inherited = node.operands().any(|operand| self.is_indefinite(operand));
            let is_own = matches!(node, Node::Undefined | Node::MaybeUndefined(_));
            self.indefinite.push(inherited || is_own);
        }
        Id::new(index)
    }

    pub(super) fn constant(&mut self, bits: u32, value: u128) -> Id {
        match bits {
            1 => Id::new(value as usize & 1),
            _ => self.intern(bits, Node::Constant(value & mask(bits))),
        }
    }

    /// An application, with no rewriting.
    pub(super) fn apply(&mut self, prim: Prim, bits: u32, args: &[Id]) -> Id {
        self.intern(bits, Node::Apply(Head::Prim(prim), SmallVec::from_slice(args)))
    }

    pub(super) fn opaque_head(&mut self, name: &Name) -> Head {
        if let Some(&number) = self.opaque_numbers.get(name) {
            return Head::Opaque(number);
        }
        self.opaque_numbers.insert(name.clone(), self.opaque_names.len());
        self.opaque_names.push(name.clone());
        Head::Opaque(self.opaque_names.len() - 1)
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
        &self.nodes[id.index()].1
    }

    fn bits(&self, id: Id) -> u32 {
        self.nodes[id.index()].0
    }

    fn is_indefinite(&self, id: Id) -> bool {
        self.indefinite[id.index()]
    }

    fn opaque_name(&self, number: usize) -> &str {
        &self.opaque_names[number]
    }
}
