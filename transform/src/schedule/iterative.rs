//! Rau's iterative modulo scheduling: list scheduling by height, in which an operation that finds
//! no room takes a place anyway, and evicts those in its way.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use super::Times;
use super::table::Table;
use crate::{Graph, Node};

/// How many placements per operation are made before an II is given up.
const BUDGET: usize = 6;

pub(super) fn schedule(graph: &Graph, ii: u32) -> Option<Times> {
    let height = graph.longest_paths(ii, true);
    let mut by_priority: Vec<Node> = graph.nodes().collect();
    by_priority.sort_by_key(|&node| Reverse(height[node]));
    place(graph, ii, &by_priority, |_| 0)
}

/// Spreads the operations over the interval in program order. As the II grows, this comes to need
/// no more registers than the loop as it is written, which is not so when each starts early.
pub(super) fn paced(graph: &Graph, ii: u32) -> Option<Times> {
    let nodes: Vec<Node> = graph.nodes().collect();
    place(graph, ii, &nodes, |node| i64::from(node.as_u32()) * i64::from(ii) / nodes.len() as i64)
}

fn place(
    graph: &Graph,
    ii: u32,
    by_priority: &[Node],
    release: impl Fn(Node) -> i64,
) -> Option<Times> {
    let mut table = Table::new(graph.machine, ii);
    // An evicted operation keeps its time here, so that it is not forced into the same place again.
    let mut times = Times::with_default(-1);
    let mut is_placed = SecondaryMap::<Node, bool>::new();
    for _ in 0..=BUDGET * by_priority.len() {
        let Some(&node) = by_priority.iter().find(|&&node| !is_placed[node]) else {
            return Some(times);
        };
        let cost = graph.costs[node];
        let placed = graph.incoming(node).filter(|edge| is_placed[edge.from]);
        let early =
            placed.map(|edge| times[edge.from] + edge.delay(ii)).fold(release(node), i64::max);
        let free = (early..early + i64::from(ii)).find(|&time| table.has_room(cost, time));
        let mut time = free.unwrap_or(early.max(times[node] + 1));

        let give_up = time + i64::from(ii);
        while let Some(cell) = table.obstacle(cost, time) {
            let holds =
                |other: Node| table.cells(graph.costs[other], times[other]).any(|c| c == cell);
            match by_priority.iter().rfind(|&&other| is_placed[other] && holds(other)) {
                Some(&other) => {
                    is_placed[other] = false;
                    table.release(graph.costs[other], times[other]);
                }
                // The branch is in the way, and cannot be evicted.
                None if time < give_up => time += 1,
                None => return None,
            }
        }
        for edge in graph.outgoing(node) {
            if is_placed[edge.to] && times[edge.to] < time + edge.delay(ii) {
                is_placed[edge.to] = false;
                table.release(graph.costs[edge.to], times[edge.to]);
            }
        }
        table.take(cost, time);
        (times[node], is_placed[node]) = (time, true);
    }
    None
}
