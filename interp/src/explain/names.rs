//! What to call BEFORE's values, accesses and iterations.

use cranelift_entity::EntityRef;
use pipeproof_ir::text::spell_literal;

use super::fault::Instance;
use super::search::Search;
use super::trace::{Node, Source, Trace, Transfer, Use, Visit};
use crate::comparison::TripCount;

impl Trace<'_> {
    /// The best of `nodes` to name their value by: a virtual register before a physical one.
    pub(super) fn best_named(&self, nodes: impl Iterator<Item = Node>) -> Option<Node> {
        let arrives_in_register = |node: Node| {
            let mut params = self.function.params.iter();
            params.any(|param| param.value == self.nodes[node].value && param.register.is_some())
        };
        nodes.min_by_key(|&node| match self.name(node) {
            None => 2,
            Some(name) => u8::from(name.starts_with('$') || arrives_in_register(node)),
        })
    }

    pub(super) fn spell(&self, node: Node) -> String {
        self.spell_as(node, node)
    }

    /// The name of `node`, or if it is a constant its value in the type of `typed`.
    pub(super) fn spell_as(&self, node: Node, typed: Node) -> String {
        let (value, ty) = (self.nodes[node].value, self.function.ty(self.nodes[typed].value));
        match self.function.constant(value) {
            Some(bits) => spell_literal(bits, ty),
            None => self.function.spell(value).into_owned(),
        }
    }

    /// The last read of the value on its way to `read` that has a line: that of a literal itself.
    pub(super) fn first_use(&self, read: Use) -> Use {
        let chain: Vec<Node> = self.chain(read.node).collect();
        chain.windows(2).last().map_or(read, |link| self.use_by(link[0], link[1]))
    }
}

impl Search<'_> {
    /// The visit to a loop of BEFORE that holds `visit`, or else the last one before it.
    pub(super) fn trips(&self, visit: Option<Visit>) -> Option<TripCount> {
        let visits = self.before.visits.values().as_slice();
        let (earlier, later) = visits.split_at(visit.map_or(visits.len(), |it| it.index() + 1));
        let (position, _) = earlier.iter().rev().chain(later).find_map(|visit| visit.iteration)?;
        Some(self.before.loops[position].clone())
    }

    pub(super) fn iteration(&self, visit: Visit) -> Option<u64> {
        self.before.visits[visit].iteration.map(|(_, iteration)| iteration)
    }

    /// The named result of the source instruction that BEFORE's `node` is a step of.
    pub(super) fn whole(&self, node: Node) -> Node {
        let (nodes, line) = (&self.before.nodes, self.before.nodes[node].line);
        let rest = (node.index()..nodes.len()).map(Node::new);
        let mut rest = rest.take_while(|&it| line != 0 && [0, line].contains(&nodes[it].line));
        rest.find(|&it| self.before.name(it).is_some()).unwrap_or(node)
    }

    pub(super) fn instance(&self, node: Node) -> Instance {
        let data = &self.before.nodes[node];
        let is_given = matches!(data.source, Source::Given);
        let iteration = self.iteration(data.visit).filter(|_| !is_given);
        Instance { name: self.before.spell(node), line: data.line, iteration }
    }

    /// What BEFORE first calls the value that it reads as `node`.
    pub(super) fn first_name(&self, node: Node) -> Node {
        let chain: Vec<Node> = self.before.chain(node).collect();
        self.whole(self.before.best_named(chain.into_iter().rev()).unwrap_or(node))
    }

    pub(super) fn access_instance(&self, transfer: Transfer) -> Instance {
        let data = &self.before.transfers[transfer];
        let loaded = (!data.access.is_store).then(|| self.whole(data.time));
        let name = match loaded {
            None => "the store".into(),
            Some(node) if self.before.name(node).is_none() => "the load".into(),
            Some(node) => format!("the load {}", self.before.spell(node)),
        };
        Instance { name, line: data.inst.line, iteration: self.iteration(data.visit) }
    }
}
