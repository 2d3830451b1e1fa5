//! The dependences between accesses, and between side effects.

use cranelift_entity::PrimaryMap;
use pipeproof_ir::{Aliasing, Block, Definitions, Function, Op, Site};

use super::address::{Addresses, Extent};
use super::{Dependence, DependenceKind};
use crate::machine::Cost;
use crate::{Body, MAX_STAGES, Node};

/// An operation that is not pure.
struct Touch {
    node: Node,
    site: Site,
    extent: Option<Extent>,
    is_call: bool,
    is_effect: bool,
    writes: bool,
}

/// For each ordered pair, the dependence of least distance, which implies those further away.
pub(super) fn dependences(
    function: &Function,
    definitions: &Definitions,
    aliasing: &Aliasing,
    body: &Body,
    costs: &PrimaryMap<Node, &Cost>,
) -> Vec<Dependence> {
    let mut addresses = Addresses::new(function, definitions, body);
    let touches: Vec<Touch> = (body.operations.iter())
        .filter(|(_, operation)| !operation.is_pure)
        .map(|(node, operation)| {
            let inst = function.inst(operation.site);
            Touch {
                node,
                site: operation.site,
                extent: addresses.extent(inst),
                is_call: inst.access().is_none(),
                is_effect: inst.access().is_none_or(|access| access.volatile),
                writes: !matches!(inst.op, Op::Load(_)),
            }
        })
        .collect();
    let pairs = touches.iter().flat_map(|from| touches.iter().map(move |to| (from, to)));
    let dependence = |(from, to): (&Touch, &Touch)| {
        let (kind, distance) = if from.is_call || to.is_call || from.is_effect && to.is_effect {
            (DependenceKind::Order, u32::from(from.node >= to.node))
        } else {
            (DependenceKind::Memory, least_distance(aliasing, body, from, to)?)
        };
        // What is written can be read after the writer's latency. Otherwise order is enough.
        let feeds = from.writes && (to.is_call || !to.writes);
        let latency = if feeds { costs[from.node].latency } else { 0 };
        Some(Dependence { from: from.node, to: to.node, kind, latency, distance })
    };
    pairs.filter_map(dependence).collect()
}

fn least_distance(aliasing: &Aliasing, body: &Body, from: &Touch, to: &Touch) -> Option<u32> {
    if !from.writes && !to.writes {
        return None;
    }
    let position = |block: Block| body.blocks.iter().position(|&inside| inside == block);
    let overlap = |distances: std::ops::RangeInclusive<u32>| {
        let first = *distances.start();
        let distance = match (&from.extent, &to.extent) {
            (Some(earlier), Some(later)) => earlier.first_overlap(later, distances)?,
            _ => first,
        };
        let entered = |block| match position(block) {
            at if first == 0 => position(from.site.block) < at && at <= position(to.site.block),
            at => at.is_some(),
        };
        aliasing.apart(from.site, to.site, entered).is_none().then_some(distance)
    };
    // Iterations further apart than this are never in flight together.
    (from.node < to.node).then(|| overlap(0..=0)).flatten().or_else(|| overlap(1..=MAX_STAGES))
}
