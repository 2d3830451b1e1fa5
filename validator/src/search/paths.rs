//! Follows each path of AFTER from a cut to the next.

use std::collections::BTreeMap;

use pipeproof_checker::{Certificate, Invariant, Paths, Rule, VERSION};
use pipeproof_ir::Block;

use super::failure::{Attempt, Failure};
use super::trail::{Claims, Trail, is_irrefutable};
use super::trodden::Trodden;
use super::walk::Walk;
use crate::limit::{Limit, MAX_BLOCKS_FROM_A_CUT, MAX_LAPS};
use crate::pair::Pair;

/// The invariant at each of AFTER's cut points.
pub(crate) type Cuts = BTreeMap<Block, Invariant>;

/// For each cut that only one trip in so many stops at, that number.
pub(crate) type Laps = BTreeMap<Block, usize>;

/// A certificate with these invariants.
pub(crate) fn certify<'p>(
    pair: &'p Pair<'p>,
    cuts: &Cuts,
    laps: &Laps,
    trodden: Trodden<'p>,
) -> Attempt<'p, Certificate> {
    certificate(pair, cuts, laps, Claims::All, trodden).map_err(|failure| {
        let is_irrefutable = is_irrefutable(pair, &failure.unmet)
            && certificate(pair, cuts, laps, Claims::Refutable, Trodden::default()).is_ok();
        Failure { is_irrefutable, ..failure }
    })
}

fn certificate<'p>(
    pair: &'p Pair<'p>,
    cuts: &Cuts,
    laps: &Laps,
    claims: Claims,
    mut trodden: Trodden<'p>,
) -> Attempt<'p, Certificate> {
    let mut from = |block, invariant: &Invariant| match trodden.take_paths(block, cuts) {
        Some(paths) => Ok(paths),
        None => paths(Walk::at_cut(pair, block, invariant)?, cuts, laps, claims),
    };
    let entry = from(pair.after.function.entry(), &Invariant::at(pair.before.function.entry()))?;
    let from_cut = |(&block, it): (&Block, &Invariant)| Ok((block, (it.clone(), from(block, it)?)));
    Ok(Certificate {
        version: VERSION,
        background: pair.uses_solver(),
        straightened: pair.shapes.as_ref().is_some_and(|shapes| shapes.is_straightened),
        entry,
        cuts: cuts.iter().map(from_cut).collect::<Attempt<_>>()?,
    })
}

fn paths<'p>(mut from: Walk<'p>, cuts: &Cuts, laps: &Laps, claims: Claims) -> Attempt<'p, Paths> {
    let (pair, mut trail) = (from.pair, Trail::new(&mut from, claims));
    let (mut pending, mut blocks_run) = (vec![from], 0);
    while let Some(walk) = pending.pop() {
        blocks_run += 1;
        if blocks_run > MAX_BLOCKS_FROM_A_CUT + pair.after.cfg.order().len() {
            pair.solver.note(Limit::Blocks);
            return Err(walk.fail_here(Rule::Finite));
        }
        for mut next in trail.advance(walk)? {
            let Some(invariant) = cuts.get(&next.block) else {
                pending.push(next);
                continue;
            };
            let arrival = (!next.is_between_stops(laps)).then(|| next.arrive(invariant));
            match arrival {
                Some(Ok(_)) => trail.end(&mut next),
                Some(Err(unmet)) if !may_drain(&mut next, invariant.anchor) => {
                    trail.prune(next, unmet)?;
                }
                _ => {
                    next.pass();
                    pending.push(next);
                }
            }
        }
    }
    Ok(trail.into_paths())
}

fn may_drain(walk: &mut Walk, anchor: Block) -> bool {
    walk.pair.is_thorough()
        && walk.laps < MAX_LAPS
        && walk.pair.before.ring(anchor).is_some()
        && walk.is_draining(anchor)
}

impl Walk<'_> {
    /// Whether it is back at its own cut, and has more laps to make before it stops there.
    pub(crate) fn is_between_stops(&self, laps: &Laps) -> bool {
        self.block == self.source && laps.get(&self.block).is_some_and(|&it| self.laps + 1 < it)
    }
}
