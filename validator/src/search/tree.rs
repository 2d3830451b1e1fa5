//! A tree of steps, which may be grown in any order.

use cranelift_entity::{PrimaryMap, entity_impl};
use pipeproof_checker::Step;

/// A stretch of a path, from one fork to the next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Node(u32);
entity_impl!(Node);

#[derive(Default)]
pub(super) struct Tree {
    nodes: PrimaryMap<Node, (Vec<Step>, Vec<Node>)>,
}

impl Tree {
    /// The root, or else the next child of `parent`.
    pub(super) fn add(&mut self, parent: Option<Node>) -> Node {
        let node = self.nodes.push(<_>::default());
        if let Some(parent) = parent {
            self.nodes[parent].1.push(node);
        }
        node
    }

    pub(super) fn set(&mut self, node: Node, steps: Vec<Step>) {
        self.nodes[node].0 = steps;
    }

    /// Whether each node has been given its steps.
    pub(super) fn is_whole(&self) -> bool {
        self.nodes.values().all(|(steps, _)| !steps.is_empty())
    }

    pub(super) fn into_preorder(mut self) -> Vec<Step> {
        let mut pending = Vec::from_iter(self.nodes.keys().next());
        let mut all = Vec::with_capacity(self.nodes.values().map(|it| it.0.len()).sum());
        while let Some(node) = pending.pop() {
            let (steps, children) = std::mem::take(&mut self.nodes[node]);
            all.extend(steps);
            pending.extend(children.into_iter().rev());
        }
        all
    }
}
