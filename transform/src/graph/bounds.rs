//! Lower bounds on the initiation interval.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Dependence, Graph};
use crate::{Node, Unit};

/// What keeps the initiation interval from being lower.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// ResMII: the cycles for which one iteration keeps its busiest unit busy.
    pub resource: u32,
    /// That unit.
    pub unit: Unit,
    /// RecMII: the most latency per iteration around any cycle of dependences.
    pub recurrence: u32,
    /// The operations of that cycle, in order.
    pub cycle: Vec<Node>,
}

impl Bounds {
    /// MII, the greater of the two.
    pub fn mii(&self) -> u32 {
        self.resource.max(self.recurrence)
    }
}

/// An edge between numbered vertices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arc {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) latency: u32,
    pub(crate) distance: u32,
}

impl From<&Dependence> for Arc {
    fn from(&Dependence { from, to, latency, distance, .. }: &Dependence) -> Self {
        Self { from: from.index(), to: to.index(), latency, distance }
    }
}

/// The greatest latency per distance around a cycle, rounded up, and that cycle's vertices.
/// Every cycle must have some distance.
pub(crate) fn slowest_cycle(vertices: usize, arcs: &[Arc]) -> (u32, Vec<usize>) {
    let mut slowest = (0, Vec::new());
    while let Some(cycle) = cycle_longer_than(slowest.0, vertices, arcs) {
        let total = |part: fn(&Arc) -> u32| cycle.iter().map(part).sum::<u32>();
        let ii = total(|arc| arc.latency).div_ceil(total(|arc| arc.distance));
        slowest = (ii, cycle.iter().rev().map(|arc| arc.from).collect());
    }
    slowest
}

/// Bellman-Ford. A cycle among the arcs that last lengthened each path is one that is too long.
fn cycle_longer_than(ii: u32, vertices: usize, arcs: &[Arc]) -> Option<Vec<Arc>> {
    let mut length = vec![0; vertices];
    let mut parent: Vec<Option<Arc>> = vec![None; vertices];
    loop {
        let mut last = None;
        for arc in arcs {
            let delay = i64::from(arc.latency) - i64::from(arc.distance) * i64::from(ii);
            if length[arc.from] + delay > length[arc.to] {
                (length[arc.to], parent[arc.to]) = (length[arc.from] + delay, Some(*arc));
                last = Some(arc.to);
            }
        }
        let back_from = |start: usize| std::iter::successors(parent[start], |arc| parent[arc.from]);
        if let Some(inside) = back_from(last?).nth(vertices) {
            let rest = back_from(inside.from).take_while(|arc| arc.to != inside.to);
            return Some(std::iter::once(inside).chain(rest).collect());
        }
    }
}

impl Graph<'_> {
    /// For how many cycles one iteration holds each unit, without its branch.
    pub(crate) fn demand(&self) -> SecondaryMap<Unit, u32> {
        let mut demand = SecondaryMap::new();
        for &(unit, cycles) in self.costs.values().flat_map(|cost| &cost.holds) {
            demand[unit] += cycles;
        }
        demand
    }

    /// ResMII and RecMII.
    pub fn bounds(&self) -> Bounds {
        let mut demand = self.demand();
        self.machine.branch().holds.iter().for_each(|&(unit, cycles)| demand[unit] += cycles);
        let load = |unit: Unit| f64::from(demand[unit]) / f64::from(self.machine.units[unit].count);
        let busiest = self.machine.units.keys().max_by(|&a, &b| load(a).total_cmp(&load(b)));
        let unit = busiest.expect("a machine has issue slots");
        let resource = demand[unit].div_ceil(self.machine.units[unit].count);

        let arcs: Vec<Arc> = self.dependences().map(Arc::from).collect();
        let (recurrence, mut cycle) = slowest_cycle(self.costs.len(), &arcs);
        let first = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
        cycle.rotate_left(first);
        Bounds { resource, unit, recurrence, cycle: cycle.into_iter().map(Node::new).collect() }
    }

    /// For each operation, the longest path of delays that ends at it, or with `backward` that
    /// starts at it. `ii` must be at least RecMII.
    pub(crate) fn longest_paths(&self, ii: u32, backward: bool) -> SecondaryMap<Node, i64> {
        let mut length = SecondaryMap::<Node, i64>::new();
        let mut edges: Vec<&Dependence> = self.dependences().collect();
        if backward {
            edges.reverse();
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for edge in &edges {
                let (near, far) =
                    if backward { (edge.to, edge.from) } else { (edge.from, edge.to) };
                if length[near] + edge.delay(ii) > length[far] {
                    length[far] = length[near] + edge.delay(ii);
                    changed = true;
                }
            }
        }
        length
    }
}
