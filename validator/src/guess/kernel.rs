//! Cuts at the header of a loop that runs one of BEFORE's straight loops, in any order, where
//! the cheap guess of `hope` is not made or does not hold.
//!
//! The loop is run twice from its real entry. That gives three samples, a fixed number of
//! iterations apart, and few values agree in all three by chance.

use std::cell::LazyCell;

use pipeproof_checker::symbolic::Unmet;
use pipeproof_checker::{Invariant, Meaning, Position, Rule, Visit};
use pipeproof_ir::{Block, Value};
use tracing::debug;

use super::bindings::Binder;
use super::guesser::Guesser;
use super::rounds;
use super::sample::{Index, Sample};
use crate::log::describe_failure;
use crate::search::{Attempt, Failure, Walk, advance};

/// The most iterations that three samples and their look-ahead may span, in search of a
/// meaning for a phi, and of a better one than a counter.
const MAX_SPAN: usize = 512;
const MAX_COUNTER_SPAN: usize = 40;

/// The most blocks that are run in search of the ways back to a header.
const MAX_TRIP_BLOCKS: usize = 512;

/// How often the meanings of a loop's values may be revised.
const MAX_REVISIONS: usize = 48;

/// A walk that has entered the header, and the visit of its window that is the anchor.
type Arrival<'p> = (Walk<'p>, Visit);

/// One loop of AFTER, as a run of one loop of BEFORE.
struct Draft<'p> {
    /// The visits of BEFORE in one trip.
    period: usize,
    /// How many times AFTER goes round its loop in one trip.
    laps: usize,
    stride: Option<u32>,
    rounds: Vec<Arrival<'p>>,
    index: Index,
    done: Vec<Position>,
    /// How many live phis have no meaning.
    misses: usize,
    /// How many are only counters. Any linear value is one, at a period that divides its step.
    counters: usize,
}

/// The guess at one header.
pub(super) struct Kernel {
    pub(super) invariant: Invariant,
    /// The visits of BEFORE in one trip.
    pub(super) period: usize,
    /// How many times AFTER goes round its loop in one trip.
    pub(super) laps: usize,
    /// The latest visit that the first of those works on.
    pub(super) reach: Visit,
    /// Every live phi has a meaning, and a trip from the cut comes back to it.
    pub(super) is_confirmed: bool,
}

impl<'p> Guesser<'p> {
    /// The guess for the header that `walks` have entered.
    pub(super) fn at_kernel(&mut self, walks: &mut [Walk<'p>]) -> Option<Kernel> {
        let cycle = rounds::cycle(self.pair.after, walks[0].block)?;
        let entries = self.entries(walks);
        let (leader, others) = walks.split_first_mut()?;
        let (mut best, mut failures) = (None::<Draft>, Vec::new());
        for entry in entries {
            match self.draft(leader.clone(), entry, &cycle) {
                Ok(draft) => best = best.filter(|best| best.misses <= draft.misses).or(Some(draft)),
                Err(failure) => {
                    debug!(
                        "no kernel from visit {}: {}",
                        entry.0,
                        describe_failure(self.pair, &failure)
                    );
                    failures.push(failure);
                }
            }
            if best.as_ref().is_some_and(|best| best.misses == 0) {
                break;
            }
        }
        let Some(draft) = best else {
            self.failures.extend(failures.into_iter().next());
            return None;
        };
        self.failures.extend(self.unbound_phi(&draft));
        let mut arrivals = vec![(leader.clone(), draft.rounds[0].1)];
        arrivals.extend(others.iter().filter_map(|walk| self.align(&draft, walk.clone())));
        if !self.pair.is_thorough() {
            return Some(self.settle(&draft, arrivals, false));
        }
        // Facts are dear, and a loop that has not changed needs none.
        if draft.stride.is_none() && draft.counters == 0 && !self.pair.looks_foreign() {
            let plain = self.settle(&draft, arrivals.clone(), false);
            if plain.is_confirmed && plain.invariant.known == 0 {
                return Some(plain);
            }
        }
        Some(self.settle(&draft, arrivals, true))
    }

    /// Puts first the way in that says most of the header, and gives the visits of its window that
    /// may be the anchor, likeliest first.
    pub(super) fn entries(&self, walks: &mut [Walk<'p>]) -> Vec<Visit> {
        // The fallback loop is best understood from the way in that has not been through a kernel.
        walks.sort_by_key(|walk| (walk.window.enters_ring(Visit(0)), walk.frontier));
        let leader = &mut walks[0];
        let mut entries = rounds::loop_entries(leader);
        // Two loops that only read may make the same accesses, and then names are all that differs.
        entries.sort_by_key(|&entry| {
            !self.likeness.are_namesakes(leader.window.visits.block(entry), leader.block)
        });
        entries
    }

    pub(super) fn live_phis(&self, block: Block) -> impl Iterator<Item = Value> {
        let definitions = &self.pair.after.definitions;
        self.after_liveness.at(block).iter().copied().filter(move |&value| {
            definitions.block(value) == Some(block) && !self.pair.is_cell(value)
        })
    }

    fn binder<'a>(&'a self, draft: &'a Draft<'p>, arrivals: &'a [Arrival<'p>]) -> Binder<'a, 'p> {
        let arrivals = draft.rounds.iter().chain(arrivals);
        let samples = arrivals.map(|(walk, at)| Sample::with_stride(walk, *at, draft.stride));
        Binder { guesser: self, index: &draft.index, samples: samples.collect() }
    }

    /// Runs the rounds, and finds the period that explains the most phis.
    fn draft(&self, mut walk: Walk<'p>, entry: Visit, cycle: &[Block]) -> Attempt<'p, Draft<'p>> {
        let (ring, done) =
            (rounds::ring_length(&walk, entry), walk.done_from(entry).unwrap_or_default());
        // A loop that is made to go on past its end may never end again.
        walk.looks_far = false;
        let (laps, mut rounds) = (rounds::laps(walk.clone(), entry, cycle), vec![walk.clone()]);
        let cycle = &cycle.repeat(laps);
        for _ in 0..2 {
            if let Err(unmet) = rounds::go_round(&mut walk, entry, cycle) {
                return Err(walk.fail(unmet));
            }
            rounds.push(walk.clone());
        }
        let (mut best, facts) = (None::<Draft>, walk.window.facts.clone());
        let certain = match rounds::has_overstayed(&walk, entry) {
            true => 0,
            false => self.pair.solver.by_form(|| certain_visits(&mut walk, entry, 0)),
        };
        let reach = walk.frontier.since(entry).max(certain);
        let mut span = (reach / ring + 3).min(MAX_SPAN);
        // Matches have already shown about how far the loop reaches, unless it makes none.
        let widest = if walk.frontier > rounds[0].frontier { 4 * span + 96 } else { MAX_SPAN };
        while best.as_ref().is_none_or(|best| best.misses + best.counters > 0) && span <= widest {
            while walk.window.visits.stay(entry) < span * ring {
                if !self.pair.solver.by_form(|| rounds::stay_longer(&mut walk, entry)) {
                    return Err(walk.fail_here(Rule::Progress));
                }
            }
            for round in &mut rounds {
                // That BEFORE stays so long would only slow the solver.
                round.window = walk.window.clone();
                round.window.facts = facts.clone();
            }
            let index = Index::new(&Sample::new(&rounds[0], entry));
            // Where the values fit several periods, the one that the accesses moved on by is right.
            let advance = walk.frontier.since(rounds[1].frontier).div_ceil(ring);
            let periods = Some(advance)
                .filter(|advance| (1..=span / 2).contains(advance))
                .into_iter()
                .chain(1..=span / 2);
            let periods = periods.map(|iterations| iterations * ring);
            if let Some(((misses, counters), period)) =
                self.best_period(&rounds, entry, &index, periods)
                && best
                    .as_ref()
                    .is_none_or(|best| (misses, counters) < (best.misses, best.counters))
            {
                let (stride, done) = (stride(&rounds[0], entry, period), done.clone());
                let rounds = rounds.iter().cloned().zip(anchors_from(entry, period)).collect();
                best = Some(Draft { period, laps, stride, rounds, index, done, misses, counters });
            }
            // A counter of AFTER's own stays one however far BEFORE is run.
            if best.as_ref().is_some_and(|best| best.misses == 0) && span > MAX_COUNTER_SPAN {
                break;
            }
            span *= 3;
        }
        best.ok_or_else(|| walk.fail_here(Rule::Finished))
    }

    /// The numbers of phis that it leaves without a meaning and as counters, and the period.
    fn best_period(
        &self,
        rounds: &[Walk<'p>],
        entry: Visit,
        index: &Index,
        periods: impl Iterator<Item = usize>,
    ) -> Option<((usize, usize), usize)> {
        let done = rounds[0].done_from(entry)?;
        let mut best: Option<((usize, usize), usize)> = None;
        for period in periods {
            let anchors = || rounds.iter().zip(anchors_from(entry, period));
            if anchors().any(|(round, visit)| round.done_from(visit).as_ref() != Some(&done)) {
                continue;
            }
            let stride = stride(&rounds[0], entry, period);
            let samples = anchors().map(|(it, at)| Sample::with_stride(it, at, stride)).collect();
            let binder = Binder { guesser: self, index, samples };
            let (mut misses, mut counters) = (0, 0);
            let improves = self.live_phis(rounds[0].block).all(|phi| {
                match self.pair.solver.by_form(|| binder.meaning(phi)) {
                    None => misses += 1,
                    Some(Meaning::Counter { .. }) => counters += 1,
                    Some(_) => {}
                }
                best.is_none_or(|(cost, _)| (misses, counters) < cost)
            });
            if improves {
                best = Some(((misses, counters), period));
            }
            if misses + counters == 0 {
                break;
            }
        }
        best
    }

    /// How the first phi that has no meaning goes wrong.
    fn unbound_phi(&self, draft: &Draft<'p>) -> Option<Failure<'p>> {
        let (binder, (walk, _)) = (self.binder(draft, &[]), draft.rounds.last()?);
        let is_unbound = |&phi: &Value| draft.misses > 0 && binder.meaning(phi).is_none();
        let phi = self.live_phis(walk.block).find(is_unbound)?;
        debug!(
            "{} is no value of BEFORE in all three samples",
            self.pair.after.function.spell(phi)
        );
        let phis = &self.pair.after.function.blocks[walk.block].phis;
        let mut unmet = Unmet::new(Rule::Binding, phis.iter().find(|p| p.result == phi)?.line);
        unmet.mismatch = binder
            .nearest_meaning(phi)
            .and_then(|(meaning, run)| binder.samples.get(run)?.equation(phi, meaning));
        Some(walk.clone().fail(unmet))
    }

    /// Another way into the header, with the visit at which it fits the draft best.
    fn align(&self, draft: &Draft<'p>, mut walk: Walk<'p>) -> Option<Arrival<'p>> {
        let anchor = self.binder(draft, &[]).anchor();
        let (mut visit, mut best) = (Visit(0), None);
        while best.is_none_or(|(misses, _)| misses > draft.misses) && walk.can_stop_at(visit) {
            if walk.is_in_step(visit, anchor, &draft.done) {
                let mut binder = self.binder(draft, &[]);
                binder.samples.push(Sample::with_stride(&walk, visit, draft.stride));
                let is_missed =
                    |&phi: &Value| self.pair.solver.by_form(|| binder.meaning(phi)).is_none();
                let misses = self.live_phis(walk.block).filter(is_missed).count();
                best = best.filter(|&(fewest, _)| fewest <= misses).or(Some((misses, visit)));
            }
            visit = visit + 1;
        }
        best.map(|(_, visit)| (walk, visit))
    }

    /// Weakens the invariant until it holds on every way in, and a trip from it leads back to it.
    fn settle(
        &self,
        draft: &Draft<'p>,
        mut arrivals: Vec<Arrival<'p>>,
        with_facts: bool,
    ) -> Kernel {
        let (first, entry) = &draft.rounds[0];
        let drafted = LazyCell::new(|| {
            let binder = self.binder(draft, &[]);
            binder.bind_all(&binder.classes(true))
        });
        let mut comes_back = false;
        // With facts about the counters, the solver can find out for itself how far BEFORE goes.
        let touched = draft.rounds[1].0.frontier.since(*entry) + rounds::ring_length(first, *entry);
        let most = if self.pair.is_thorough() { touched } else { MAX_SPAN };
        let mut invariant = Invariant {
            known: certain_visits(&mut arrivals[0].0, *entry, first.window.visits.stay(*entry))
                .min(most),
            done: draft.done.clone(),
            stride: draft.stride,
            ..Invariant::at(first.window.visits.block(*entry))
        };
        let (mut trusted, mut reach) = (0, Visit(0));
        for attempt in 0..invariant.known + MAX_REVISIONS {
            let mut weaker = invariant.clone();
            for (walk, visit) in &mut arrivals[trusted..] {
                walk.window.reaches(*visit + weaker.known);
                weaker.known = weaker.known.min(walk.window.visits.stay(*visit));
            }
            let binder = self.binder(draft, &arrivals);
            let classes = binder.classes(true);
            let bound = binder.bind_all(&classes);
            weaker.pins = classes.pins;
            if attempt == 0 && bound.unbound > 0 {
                weaker.bindings = drafted.bindings.clone();
            }
            // A counter that starts anew in a remainder loop may still be tied to BEFORE's by a fact.
            let is_lost = |(value, _): &&_| bound.bindings.iter().all(|it| it.0 != *value);
            let are_counters = with_facts
                && (weaker.bindings.iter().filter(is_lost))
                    .all(|it| matches!(it.1, Meaning::Counter { .. }));
            if bound.unbound == 0 || bound.unbound <= drafted.unbound || are_counters {
                weaker.bindings = bound.bindings;
                trusted = arrivals.len();
            } else {
                // One wrong meaning spoils the values that a trip computes from it. Those keep the
                // meaning that they had, which either holds next time or shows the checker a fault.
                for (value, meaning) in &mut weaker.bindings {
                    *meaning = binder.meaning(*value).unwrap_or(*meaning);
                }
                trusted = if attempt == 0 { arrivals.len() } else { trusted };
                arrivals.truncate(trusted);
            }
            if attempt == 0 && with_facts {
                weaker.facts = self.likely_facts(first.block, &weaker);
            }
            for (walk, visit) in &arrivals {
                let sample = Sample::with_stride(walk, *visit, draft.stride);
                weaker.facts.retain(|fact| sample.shows_fact(fact));
            }
            if attempt > 0 && weaker == invariant {
                break;
            }
            let Ok(walk) = Walk::at_cut(self.pair, first.block, &weaker) else {
                invariant = if attempt > 0 { invariant } else { weaker };
                break;
            };
            let mut trips = self.trips(walk, draft);
            reach = trips.iter().map(|(trip, _)| trip.frontier).max().unwrap_or(reach);
            comes_back = !trips.is_empty();
            invariant = weaker;
            let holds = |(trip, at): &mut Arrival| {
                trip.window.reaches(*at + invariant.known)
                    && trip.after.arrive(&trip.window, &invariant, *at).is_ok()
            };
            if !with_facts && comes_back && self.pair.solver.by_form(|| trips.iter_mut().all(holds))
            {
                break;
            }
            arrivals.extend(trips);
        }
        let (period, laps, is_confirmed) =
            (draft.period, draft.laps, comes_back && draft.misses == 0);
        let reach = match self.pair.is_thorough() {
            true => Visit(reach.0.saturating_sub(period - period / laps)),
            false => Visit(invariant.known),
        };
        Kernel { invariant, period, laps, reach, is_confirmed }
    }

    /// The ways back to the header that `from` starts at.
    fn trips(&self, from: Walk<'p>, draft: &Draft) -> Vec<Arrival<'p>> {
        let (header, anchor) = (from.block, from.window.visits.block(Visit(0)));
        let (mut pending, mut trips, period) = (vec![from], Vec::new(), Visit(draft.period));
        for _ in 0..MAX_TRIP_BLOCKS {
            let Some(walk) = pending.pop() else { break };
            for mut next in advance(walk).unwrap_or_default() {
                if next.block != header {
                    pending
                        .extend(self.pair.after.loops.contains(header, next.block).then_some(next));
                } else if self.pair.is_thorough() && next.is_draining(anchor) {
                    // It has to end with no help from the invariant.
                } else if next.laps + 1 < draft.laps {
                    next.pass();
                    pending.push(next);
                } else if next.window.reaches(period) && next.window.visits.block(period) == anchor
                {
                    trips.push((next, period));
                }
            }
        }
        trips
    }
}

/// In a thorough search, the iterations of one trip, if those are several and the first trip starts
/// with the first iteration.
fn stride(first: &Walk, entry: Visit, period: usize) -> Option<u32> {
    let (visits, terms) = (&first.window.visits, first.pair.terms());
    let is_first = visits.count(visits.block(entry), entry).and_then(|it| terms.as_constant(it));
    let iterations = (period / rounds::ring_length(first, entry)) as u32;
    (first.pair.is_thorough() && iterations > 1 && is_first == Some(0)).then_some(iterations)
}

/// The anchor of each round.
fn anchors_from(entry: Visit, period: usize) -> impl Iterator<Item = Visit> {
    (0..).map(move |round| entry + round * period)
}

/// How many visits BEFORE is sure to stay for, as a first guess: one that is too low cannot be put
/// right. A constant trip count makes all of them sure, so then it stops at `enough`.
pub(super) fn certain_visits(walk: &mut Walk, entry: Visit, enough: usize) -> usize {
    let terms = walk.pair.terms();
    let mut visits = 0;
    while visits < MAX_SPAN
        && walk.window.reaches(entry + visits + 1)
        && walk.window.visits.stay(entry) > visits
    {
        let edges = walk.window.visits.edges_of(entry + visits);
        if visits >= enough && edges.len() > 1 && terms.as_constant(edges[0].1).is_some() {
            break;
        }
        visits += 1;
    }
    visits
}
