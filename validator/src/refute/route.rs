//! Paths through BEFORE from its entry, with the conditions for taking them.

use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;
use pipeproof_checker::Invariant;
use pipeproof_checker::term::Term;
use pipeproof_ir::Block;

use crate::model::Answer;
use crate::pair::Pair;
use crate::search::Window;

/// The most visits that are made in one search.
const MAX_VISITS: usize = 4000;

/// The most paths that reach the target and are then found infeasible.
const MAX_REJECTED: usize = 12;

/// A feasible path that has just entered `target`, preferring short ones.
pub(super) fn to<'p>(pair: &'p Pair<'p>, target: Block) -> Option<Window<'p>> {
    let distances = distances(pair, target);
    let entry = Window::new(pair, &Invariant::at(pair.before.function.entry()), 1)?;
    let (mut pending, mut rejected) = (vec![(entry, None)], 0);
    for _ in 0..MAX_VISITS {
        let (mut window, edge) = pending.pop()?;
        if let Some(edge) = edge {
            take(&mut window, edge);
        }
        if window.visits.block(window.visits.last()) == target {
            let conditions: Vec<_> = window.facts.conditions().map(|term| term.normal).collect();
            if let Answer::Possible(_) = pair.solver.solve(pair.terms(), &conditions) {
                return Some(window);
            }
            rejected += 1;
            if rejected == MAX_REJECTED {
                return None;
            }
            // Going once more around a loop is seldom the cure.
            pending.reverse();
            continue;
        }
        let mut edges = open_edges(&window);
        edges.retain(|(block, _)| distances[*block].is_some());
        edges.sort_by_key(|(block, _)| std::cmp::Reverse(distances[*block]));
        pending.extend(std::iter::repeat_n(window, edges.len()).zip(edges.into_iter().map(Some)));
    }
    None
}

/// The edges out of the last visit that are not known to be impossible.
pub(super) fn open_edges(window: &Window) -> Vec<(Block, Term)> {
    let is_open = |(_, condition): &(Block, Term)| {
        window.facts.truth(window.pair.terms(), *condition) != Some(false)
    };
    window.visits.edges().into_iter().filter(is_open).collect()
}

pub(super) fn take(window: &mut Window, (block, condition): (Block, Term)) {
    let pair = window.pair;
    window.facts.assume(pair.terms(), condition);
    pair.solver.by_form(|| window.enter(block));
}

/// How many edges each block is from `target`.
fn distances(pair: &Pair, target: Block) -> SecondaryMap<Block, Option<u32>> {
    let mut distances = SecondaryMap::<Block, Option<u32>>::new();
    let mut pending = VecDeque::from([(target, 0)]);
    while let Some((block, distance)) = pending.pop_front() {
        if distances[block].is_none() {
            distances[block] = Some(distance);
            pending.extend(
                pair.before.cfg.predecessors(block).iter().map(|&from| (from, distance + 1)),
            );
        }
    }
    distances
}
