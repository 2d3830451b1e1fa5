//! The reachable part of the control-flow graph, and dominance in it.

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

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
    predecessors: Vec<Block>,
    dominator: Option<Block>,
    /// The interval of its subtree in a preorder walk of the dominator tree.
    first: u32,
    size: u32,
}

impl Cfg {
    /// Analyses a function that has an entry, and whose terminators name its own blocks.
    pub fn new(function: &Function) -> Self {
        let mut graph =
            DiGraph::<(), ()>::with_capacity(function.blocks.len(), 2 * function.blocks.len());
        let node = |block: Block| NodeIndex::new(block.index());
        for _ in function.blocks.keys() {
            graph.add_node(());
        }
        for (block, data) in &function.blocks {
            for successor in data.terminator.successors() {
                graph.add_edge(node(block), node(successor), ());
            }
        }
        let entry = node(function.entry());
        let post_order = DfsPostOrder::new(&graph, entry).iter(&graph);
        let mut order: Vec<Block> = post_order.map(|node| Block::new(node.index())).collect();
        order.reverse();

        let tree = dominators::simple_fast(&graph, entry);
        let mut nodes = SecondaryMap::<Block, Node>::new();
        nodes.resize(function.blocks.len());
        for (position, &block) in (0..).zip(&order) {
            let dominator = tree.immediate_dominator(node(block));
            nodes[block].dominator = dominator.map(|node| Block::new(node.index()));
            nodes[block].position = Some(position);
            for successor in function.blocks[block].terminator.successors() {
                let predecessors = &mut nodes[successor].predecessors;
                if predecessors.last() != Some(&block) {
                    predecessors.push(block);
                }
            }
        }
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

fn number_dominator_tree(order: &[Block], nodes: &mut SecondaryMap<Block, Node>) {
    for &block in order.iter().rev() {
        nodes[block].size += 1;
        if let Some(parent) = nodes[block].dominator {
            nodes[parent].size += nodes[block].size;
        }
    }
    let mut taken = SecondaryMap::<Block, u32>::new();
    for &block in order {
        if let Some(parent) = nodes[block].dominator {
            nodes[block].first = nodes[parent].first + 1 + taken[parent];
            taken[parent] += nodes[block].size;
        }
    }
}
