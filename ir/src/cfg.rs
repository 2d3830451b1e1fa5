//! The reachable part of the control-flow graph, and dominance in it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Function};

/// Predecessors, order and dominators of the blocks that the entry can reach.
#[derive(Clone, Debug)]
pub struct Cfg {
    order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    position: Option<u32>,
    predecessors: SmallVec<[Block; 4]>,
    dominator: Option<Block>,
    /// The interval of its subtree in a preorder walk of the dominator tree.
    first: u32,
    size: u32,
}

impl Cfg {
    /// Analyses a function that has an entry, and whose terminators name its own blocks.
    pub fn new(function: &Function) -> Self {
        let order = reverse_postorder(function);
        let mut nodes = SecondaryMap::<Block, Node>::new();
        nodes.resize(function.blocks.len());
        for (position, &block) in (0..).zip(&order) {
            nodes[block].position = Some(position);
            for successor in function.blocks[block].terminator.successors() {
                let predecessors = &mut nodes[successor].predecessors;
                if predecessors.last() != Some(&block) {
                    predecessors.push(block);
                }
            }
        }
        find_dominators(&order, &mut nodes);
        number_dominator_tree(&order, &mut nodes);
        Self { order, nodes }
    }

    /// The reachable blocks in reverse postorder: each comes after its dominators.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The position of `block` in [`Self::order`], if it is reachable.
    pub fn position(&self, block: Block) -> Option<u32> {
        self.nodes[block].position
    }

    /// The reachable predecessors of `block`, each once.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.nodes[block].predecessors
    }

    /// Whether some edge leads back to `block` in the order. Every cycle has such a block.
    pub fn is_reentered(&self, block: Block) -> bool {
        self.predecessors(block).iter().any(|&from| self.position(from) >= self.position(block))
    }

    /// The nearest strict dominator of `block`.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.nodes[block].dominator
    }

    /// Whether both are reachable, and every path to `block` goes through `dominator`.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (outer, inner) = (&self.nodes[dominator], &self.nodes[block]);
        inner.position.is_some() && (outer.first..outer.first + outer.size).contains(&inner.first)
    }
}

/// By a depth-first search that takes each block's successors in order.
fn reverse_postorder(function: &Function) -> Vec<Block> {
    let count = function.blocks.len();
    let (mut order, mut path) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let mut is_seen = SecondaryMap::<Block, bool>::new();
    is_seen.resize(count);
    let mut next = Some(function.entry());
    loop {
        if let Some(block) = next {
            is_seen[block] = true;
            path.push((block, function.blocks[block].terminator.successors().into_iter()));
        }
        let Some((_, successors)) = path.last_mut() else { break };
        next = successors.find(|&successor| !is_seen[successor]);
        if next.is_none() {
            order.extend(path.pop().map(|(block, _)| block));
        }
    }
    order.reverse();
    order
}

/// Cooper, Harvey and Kennedy's iteration: a block's dominator is the nearest that its predecessors
/// share, of those that have been reached so far.
fn find_dominators(order: &[Block], nodes: &mut SecondaryMap<Block, Node>) {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in &order[1..] {
            let is_reached = |&from: &Block| from == order[0] || nodes[from].dominator.is_some();
            let shared = |mut a: Block, mut b: Block| {
                while a != b {
                    let later = if nodes[a].position > nodes[b].position { &mut a } else { &mut b };
                    *later = nodes[*later].dominator.expect("only the entry has none");
                }
                a
            };
            let found = nodes[block].predecessors.iter().copied().filter(is_reached).reduce(shared);
            has_changed |= std::mem::replace(&mut nodes[block].dominator, found) != found;
        }
    }
}

fn number_dominator_tree(order: &[Block], nodes: &mut SecondaryMap<Block, Node>) {
    for &block in order.iter().rev() {
        nodes[block].size += 1;
        if let Some(parent) = nodes[block].dominator {
            nodes[parent].size += nodes[block].size;
        }
    }
    let mut taken = SecondaryMap::<Block, u32>::with_capacity(nodes.capacity());
    for &block in order {
        if let Some(parent) = nodes[block].dominator {
            nodes[block].first = nodes[parent].first + 1 + taken[parent];
            taken[parent] += nodes[block].size;
        }
    }
}
