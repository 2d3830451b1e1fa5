//! Runs a loop of AFTER from its real entry, whatever its exit test says, with BEFORE made to stay
//! in its own loop. What comes out is no longer certain, and only serves for guessing.

use pipeproof_checker::symbolic::Unmet;
use pipeproof_checker::term::Term;
use pipeproof_checker::{Rule, Visit};
use pipeproof_ir::{Analysis, Block, Inst, Value};

use crate::search::Walk;

/// How far past the latest match the next is looked for, in iterations.
const MAX_GAP: usize = 48;

/// The same with the solver, which each iteration gives one more condition.
const MAX_SOLVER_GAP: usize = 12;

/// How far BEFORE is kept ahead of the latest match, so that the right event is there to be chosen.
const LEAD: usize = 3;

/// The most slots that a ring of buffers may have.
const MAX_SLOTS: usize = 16;

/// One way around the innermost loop that `header` heads, starting with the header.
pub(super) fn cycle(side: &Analysis, header: Block) -> Option<Vec<Block>> {
    let blocks = &side.loops.headed_by(header)?.blocks;
    if blocks[1..].iter().any(|&block| side.cfg.is_reentered(block)) {
        return None;
    }
    let latch =
        side.cfg.predecessors(header).iter().rev().find(|from| blocks.contains(from)).copied();
    let back = |&block: &Block| (block != header).then(|| side.cfg.predecessors(block)[0]);
    let mut cycle: Vec<Block> = std::iter::successors(latch, back).collect();
    cycle.reverse();
    Some(cycle)
}

/// The start of the first iteration that AFTER has not touched, in the loop that the path began in.
fn resumption(walk: &mut Walk) -> Option<Visit> {
    let ring = ring_length(walk, Visit(0));
    let visit = Visit((walk.frontier.0 / ring + 1) * ring);
    (walk.can_stop_at(visit) && walk.window.last_of_stay(Visit(0)) >= visit).then_some(visit)
}

/// The visits at which BEFORE enters or resumes a straight loop that AFTER may be in, likeliest first.
pub(super) fn loop_entries(walk: &mut Walk) -> Vec<Visit> {
    let (mut visit, mut entries) = (Visit(0), Vec::new());
    while visit <= walk.frontier + MAX_GAP && walk.can_stop_at(visit) {
        if walk.window.enters_ring(visit) {
            entries.push(visit);
        }
        visit = visit + 1;
    }
    entries.retain(|&entry| walk.window.last_of_stay(entry) >= walk.frontier);
    // The loop that the path started in comes last: only a fallback loop goes back into it.
    entries.sort_by_key(|&entry| entry == Visit(0));
    if entries.last() == Some(&Visit(0)) {
        let resumed = resumption(walk);
        entries.splice(entries.len() - 1.., resumed.into_iter().chain([Visit(0)]));
    }
    entries
}

/// How many blocks the loop that BEFORE enters at `entry` has.
pub(super) fn ring_length(walk: &Walk, entry: Visit) -> usize {
    walk.pair.before.ring(walk.window.visits.block(entry)).map_or(1, |ring| ring.blocks.len())
}

/// Adds a visit to the loop that BEFORE entered at `entry`, unless AFTER has already gone past it.
pub(super) fn stay_longer(walk: &mut Walk, entry: Visit) -> bool {
    let last = walk.window.last_of_stay(entry);
    if walk.frontier > last {
        return false;
    }
    walk.window.truncate(last + 1);
    let edge = walk.window.visits.edge_within(walk.window.visits.block(entry));
    edge.is_some_and(|(block, condition)| {
        suppose(walk, condition);
        walk.window.enter(block);
        true
    })
}

/// Whether BEFORE has been kept in its loop past an exit that it is known to take. A test for
/// equality then never passes again, and the window would grow without end.
pub(super) fn has_overstayed(walk: &Walk, entry: Visit) -> bool {
    let (terms, facts, visits) = (walk.pair.terms(), &walk.window.facts, &walk.window.visits);
    entry.until(entry + visits.stay(entry)).any(|visit| {
        let taken =
            visits.edges_of(visit).into_iter().find(|&(to, _)| to == visits.block(visit + 1));
        taken.is_some_and(|(_, condition)| facts.truth(terms, condition) == Some(false))
    })
}

/// Assumes `condition`, unless it is known to be false, as at the end of a constant trip count.
fn suppose(walk: &mut Walk, condition: Term) {
    let (terms, facts) = (walk.pair.terms(), &mut walk.window.facts);
    if facts.truth(terms, condition).is_none() {
        facts.assume(terms, condition);
    }
}

/// Runs AFTER once around `cycle`.
pub(super) fn go_round(walk: &mut Walk, entry: Visit, cycle: &[Block]) -> Result<(), Unmet> {
    for &next in cycle[1..].iter().chain(&cycle[..1]) {
        while let Some(inst) = run_to_access(walk, entry) {
            perform(walk, entry, inst)?;
        }
        if let Some(&(_, condition)) = walk.edges().iter().find(|(target, _)| *target == next) {
            suppose(walk, condition);
        }
        walk.after.enter(next);
    }
    Ok(())
}

/// Where a guard asks whether a later iteration exists, it does.
fn run_to_access<'p>(walk: &mut Walk<'p>, entry: Visit) -> Option<&'p Inst> {
    for _ in 0..MAX_GAP * ring_length(walk, entry) {
        match walk.run_to_access() {
            Ok(next) => return next,
            Err(_) if walk.pair.solver.by_form(|| stay_longer(walk, entry)) => {}
            Err(_) => break,
        }
    }
    walk.after.run_pure()
}

/// After how many trips around `cycle` the slots of AFTER's staging buffers are the same again.
pub(super) fn laps(mut walk: Walk, entry: Visit, cycle: &[Block]) -> usize {
    let slots = walk.pair.shapes.iter().flat_map(|shapes| &shapes.slots);
    let slots: Vec<Value> = slots.filter(|it| cycle.contains(&it.0)).map(|it| it.1).collect();
    let mut history = Vec::<Vec<Term>>::new();
    while !slots.is_empty()
        && history.len() < MAX_SLOTS + 2
        && go_round(&mut walk, entry, cycle).is_ok()
    {
        history.push(slots.iter().map(|&slot| walk.value(slot)).collect());
        if history.len() > 2 && history.ends_with(&history[..2]) {
            return history.len() - 2;
        }
    }
    1
}

fn perform<'p>(walk: &mut Walk<'p>, entry: Visit, inst: &'p Inst) -> Result<(), Unmet> {
    let solver = walk.pair.solver;
    let lead = walk.frontier.max(entry) + LEAD * ring_length(walk, entry);
    while walk.window.last_of_stay(entry) < lead && solver.by_form(|| stay_longer(walk, entry)) {}
    let Err(first) = solver.by_form(|| walk.perform(inst)) else { return Ok(()) };
    let (near, mut nearest) = (walk.pair.uses_solver().then(|| walk.clone()), first);
    let furthest = |gap| walk.frontier.max(entry) + gap * ring_length(walk, entry);
    let (furthest, for_the_solver) = (furthest(MAX_GAP), furthest(MAX_SOLVER_GAP));
    while walk.window.last_of_stay(entry) < furthest && solver.by_form(|| stay_longer(walk, entry))
    {
        match solver.by_form(|| walk.perform(inst)) {
            Ok(()) => return Ok(()),
            Err(unmet) => nearest = unmet,
        }
        // The access has met its address, so it may only be the solver that it needs.
        if nearest.rule == Rule::Apart && walk.pair.uses_solver() && walk.perform(inst).is_ok() {
            return Ok(());
        }
    }
    let Some(mut near) = near.filter(|_| nearest.rule != Rule::Apart) else { return Err(nearest) };
    while near.window.last_of_stay(entry) < for_the_solver
        && solver.by_form(|| stay_longer(&mut near, entry))
    {}
    *walk = near;
    walk.perform(inst)
}
