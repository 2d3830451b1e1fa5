//! Random legal schedules, with stage counts and kernel orders that no scheduler would pick.

use arbitrary::Unstructured;
use pipeproof_transform::{Graph, Node, Schedule};

use crate::choose::Choose;
use crate::sizes;

/// `schedule`, which is legal, with some operations put off by whole stages and its kernel shuffled.
pub fn loosen(choices: &mut Unstructured, graph: &Graph, mut schedule: Schedule) -> Schedule {
    for node in graph.nodes() {
        if choices.percent(sizes::DELAYED) {
            let mut looser = schedule.clone();
            looser.places[node].stage.0 += choices.between(sizes::DELAY);
            looser.settle(graph);
            if looser.stages() <= sizes::MOST_STAGES {
                schedule = looser;
            }
        }
    }
    let stage = |node: Node| schedule.places[node].stage.0;
    let mut left: Vec<Node> = graph.nodes().collect();
    let mut order = Vec::new();
    while !left.is_empty() {
        // Only a dependence within one round of the kernel constrains its order.
        let waits = |node: Node| {
            let mut edges = graph.incoming(node);
            edges.any(|edge| {
                stage(edge.from) == stage(node) + edge.distance && left.contains(&edge.from)
            })
        };
        let ready: Vec<Node> = left.iter().copied().filter(|&node| !waits(node)).collect();
        let next = choices.pick(&ready);
        left.retain(|&node| node != next);
        order.push(next);
    }
    Schedule { order, ..schedule }
}
