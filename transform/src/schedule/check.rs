//! The check that a schedule is legal. It shares no bookkeeping with the schedulers.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::Schedule;
use crate::{DependenceKind, Graph, MAX_STAGES, Node};

/// Why a schedule is illegal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Violation {
    /// The operation that is placed wrongly, if it is placed at all.
    pub node: Option<Node>,
    /// The dependence or unit that it breaks, in the user's names.
    pub cause: String,
}

fn blame(node: Node, cause: String) -> Result<(), Violation> {
    Err(Violation { node: Some(node), cause })
}

impl Schedule {
    /// Checks that it lists each operation once, meets each dependence, in time and in the
    /// kernel's order, and asks for no more units than the machine has.
    pub fn check(&self, graph: &Graph) -> Result<(), Violation> {
        let label = |node: Node| &graph.body.operations[node].label;
        let mut position = SecondaryMap::<Node, Option<usize>>::new();
        for (at, &node) in self.order.iter().enumerate() {
            let (name, place) = (label(node), self.places[node]);
            if position[node].replace(at).is_some() {
                return blame(node, format!("{name} is listed twice"));
            } else if place.cycle.0 >= self.ii {
                return blame(
                    node,
                    format!("the cycle of {name} is not below the II, {}", self.ii),
                );
            } else if place.stage.0 >= MAX_STAGES {
                return blame(node, format!("the stage of {name} is not below {MAX_STAGES}"));
            }
        }
        if let Some(node) = graph.nodes().find(|&node| position[node].is_none()) {
            return Err(Violation { node: None, cause: format!("{} is not listed", label(node)) });
        }
        self.check_dependences(graph, &position)?;
        self.check_units(graph)
    }

    fn check_dependences(
        &self,
        graph: &Graph,
        position: &SecondaryMap<Node, Option<usize>>,
    ) -> Result<(), Violation> {
        let label = |node: Node| &graph.body.operations[node].label;
        for edge in graph.dependences() {
            let (from, to) = (self.places[edge.from], self.places[edge.to]);
            let rounds = i64::from(to.stage.0) + i64::from(edge.distance) - i64::from(from.stage.0);
            let gap = rounds * i64::from(self.ii) + i64::from(to.cycle.0) - i64::from(from.cycle.0);
            let fault = if gap < edge.latency.into() {
                format!("issues {gap} cycles after")
            } else if rounds == 0 && position[edge.to] < position[edge.from] {
                "is listed before".to_owned()
            } else {
                continue;
            };
            let kind = match edge.kind {
                DependenceKind::Register => "register",
                DependenceKind::Memory => "memory",
                DependenceKind::Order => "side-effect",
            };
            let (from, to) = (label(edge.from), label(edge.to));
            let cause = format!(
                "{to} {fault} {from}, which breaks the {kind} dependence {from} -> {to} \
                 (latency {}, distance {})",
                edge.latency, edge.distance
            );
            return blame(edge.to, cause);
        }
        Ok(())
    }

    fn check_units(&self, graph: &Graph) -> Result<(), Violation> {
        let branch = (None, graph.machine.branch(), self.ii - 1);
        let operations = self
            .order
            .iter()
            .map(|&node| (Some(node), graph.costs[node], self.places[node].cycle.0));
        let mut holders = BTreeMap::<_, Vec<Option<Node>>>::new();
        for (node, cost, issue) in std::iter::once(branch).chain(operations) {
            for (unit, late) in cost.reservations() {
                let cycle = (issue + late) % self.ii;
                let holders = holders.entry((unit, cycle)).or_default();
                holders.push(node);
                let unit = &graph.machine.units[unit];
                if holders.len() > unit.count as usize {
                    let label = |node: &Option<Node>| {
                        node.map_or("the branch", |node| &graph.body.operations[node].label)
                    };
                    let holders = holders.iter().map(label).collect::<Vec<_>>().join(", ");
                    let cause = format!(
                        "the machine has {} of the unit `{}`, and cycle {cycle} needs it for {holders}",
                        unit.count, unit.name
                    );
                    return Err(Violation { node, cause });
                }
            }
        }
        Ok(())
    }
}
