//! Finds, for each live value of AFTER, a value of BEFORE that it equals in every sample.

use pipeproof_checker::{Meaning, Visit, with_stack};
use pipeproof_ir::{Block, Definition, Prim, Value, signed};
use rustc_hash::FxHashMap;

use super::guesser::Guesser;
use super::pins::Classes;
use super::sample::{Index, Sample};
use crate::solver::Effort;

/// The numbers of lanes that an accumulator may be spread over.
const LANES: [u32; 4] = [2, 4, 8, 16];

/// How many meanings of one value the solver is asked about.
const MAX_GUESSES: usize = 24;

/// The result of binding the live values at one cut.
#[derive(Default)]
pub(super) struct Bound {
    pub(super) bindings: Vec<(Value, Meaning)>,
    pub(super) unbound: usize,
    outcomes: FxHashMap<Value, bool>,
}

/// Binds values against a fixed set of samples, of which the first is indexed.
pub(super) struct Binder<'a, 'p> {
    pub(super) guesser: &'a Guesser<'p>,
    pub(super) index: &'a Index,
    pub(super) samples: Vec<Sample<'a, 'p>>,
}

impl Binder<'_, '_> {
    fn block(&self) -> Block {
        self.samples[0].walk.block
    }

    pub(super) fn anchor(&self) -> Block {
        self.samples[0].anchor()
    }

    pub(super) fn classes(&self, takes_phis: bool) -> Classes {
        Classes::new(self.guesser, &self.samples, takes_phis)
    }

    fn holds(&self, value: Value, meaning: Meaning) -> bool {
        self.samples.iter().all(|sample| sample.matches(value, meaning))
    }

    /// Binds every live value, or else the values that it is computed from.
    pub(super) fn bind_all(&self, classes: &Classes) -> Bound {
        let mut bound = Bound::default();
        for &value in self.guesser.after_liveness.at(self.block()) {
            // A slot of a ring that has been read holds rubbish, though it looks live.
            let is_missed = !self.resolve(value, classes, &mut bound);
            bound.unbound += usize::from(is_missed && !self.guesser.pair.is_cell(value));
        }
        bound
    }

    fn resolve(&self, value: Value, classes: &Classes, bound: &mut Bound) -> bool {
        let after = self.guesser.pair.after;
        if after.definitions.block(value).is_none() {
            return true;
        }
        if let Some(&outcome) = bound.outcomes.get(&value) {
            return outcome;
        }
        let mut resolve = |value| with_stack(|| self.resolve(value, classes, bound));
        let definition = after.pure_definition(value);
        let symbols =
            definition.and_then(|_| classes.symbols.get(&self.samples[0].walk.value(value)));
        let mut meaning = symbols.into_iter().flatten().copied().find(|&it| self.holds(value, it));
        let mut resolved = meaning.is_some()
            || !self.guesser.twins.contains_key(&value)
                && definition.is_some_and(|inst| inst.args.iter().all(|&arg| resolve(arg)));
        if !resolved {
            meaning = self.meaning(value);
            resolved = match meaning {
                Some(Meaning::Counter { start, .. }) => resolve(start),
                Some(_) => true,
                None => definition.is_some_and(|inst| inst.args.iter().all(|&arg| resolve(arg))),
            };
        }
        bound.bindings.extend(meaning.map(|meaning| (value, meaning)));
        bound.outcomes.insert(value, resolved);
        resolved
    }

    /// The best meaning for `value` that holds in every sample.
    pub(super) fn meaning(&self, value: Value) -> Option<Meaning> {
        let holds = |meaning: &Meaning| self.holds(value, *meaning);
        let twin =
            self.guesser.twins.get(&value).map(|&value| Meaning::Before { value, visit: Visit(0) });
        let best = || {
            let mut holding = self.candidates(value).filter(holds).peekable();
            let first = holding.next()?;
            match holding.peek() {
                None => Some(first),
                _ => [first].into_iter().chain(holding).min_by_key(|&it| self.rank(value, it)),
            }
        };
        (twin.filter(holds).or_else(best))
            .or_else(|| self.lane_sums(value).find(holds))
            .or_else(|| self.counter(value).filter(holds))
            .or_else(|| self.meaning_by_solver(value))
            .or_else(|| self.phi_by_solver(value))
    }

    /// Whether some value of BEFORE is `value` in every sample.
    pub(super) fn has_meaning(&self, value: Value) -> bool {
        self.candidates(value).any(|meaning| self.holds(value, meaning))
    }

    fn candidates(&self, value: Value) -> impl Iterator<Item = Meaning> {
        let values = self.index.find(self.samples[0].walk.value(value));
        let cells = self.guesser.cells.iter().copied().map(Meaning::Cell);
        values.map(|(value, visit)| Meaning::Before { value, visit }).chain(cells)
    }

    /// The accumulators of BEFORE that the lanes of `ours` might add up to.
    fn lane_sums(&self, ours: Value) -> impl Iterator<Item = Meaning> {
        let (before, after) = (self.guesser.pair.before.function, self.guesser.pair.after.function);
        before.blocks[self.anchor()].phis.iter().filter_map(move |phi| {
            let lanes = LANES
                .into_iter()
                .find(|lanes| lanes * before.bits(phi.result) == after.bits(ours))?;
            Some(Meaning::LaneSum { value: phi.result, lanes })
        })
    }

    /// The meaning that holds in the most samples from the first on, and how many those are.
    pub(super) fn nearest_meaning(&self, value: Value) -> Option<(Meaning, usize)> {
        let run = |meaning| {
            self.samples.iter().take_while(|sample| sample.matches(value, meaning)).count()
        };
        let scored = self.candidates(value).map(|meaning| (meaning, run(meaning)));
        let scored = scored.filter(|&(_, run)| run > 0);
        scored.min_by_key(|&(meaning, run)| (usize::MAX - run, self.rank(value, meaning)))
    }

    fn meaning_by_solver(&self, value: Value) -> Option<Meaning> {
        let (meaning, run) =
            self.guesser.pair.uses_solver().then(|| self.nearest_meaning(value))??;
        self.samples[run..].iter().all(|sample| sample.shows(value, meaning)).then_some(meaning)
    }

    /// A phi of the anchor, in an iteration in flight, that `value` equals only on these paths.
    fn phi_by_solver(&self, value: Value) -> Option<Meaning> {
        let (pair, first) = (self.guesser.pair, &self.samples[0]);
        let ring =
            pair.before.ring(self.anchor()).filter(|_| pair.is_thorough() && pair.uses_solver());
        let ring = ring.filter(|_| !pair.is_cell(value))?.blocks.len();
        let visits = (0..=first.walk.frontier.since(first.visit) + 2 * ring).step_by(ring);
        let phis = pair.before.function.blocks[self.anchor()].phis.iter().map(|phi| phi.result);
        let phis =
            phis.filter(|&phi| pair.before.function.bits(phi) == pair.after.function.bits(value));
        let meanings = visits.flat_map(|at| {
            phis.clone().map(move |value| Meaning::Before { value, visit: Visit(at) })
        });
        let holds = |&meaning: &Meaning| self.samples.iter().all(|it| it.shows(value, meaning));
        pair.solver.at_most(Effort::Linear, || meanings.take(MAX_GUESSES).find(holds))
    }

    /// Lower is better. Values may be equal by the accident of a constant start, but seldom have
    /// the same lineage by one.
    fn rank(&self, ours: Value, meaning: Meaning) -> impl Ord + use<> {
        let (before, after) = (self.guesser.pair.before, self.guesser.pair.after);
        let is_stranger = |sample: &&Sample| {
            sample.equation(ours, meaning).is_none_or(|(a, b)| a.lineage != b.lineage)
        };
        let strangers = self.samples.iter().filter(is_stranger).count();
        let Meaning::Before { value, visit } = meaning else {
            return (false, strangers, false, [false, true, true, true], Visit(0));
        };
        let is_above = before.is_defined_above(value, self.anchor());
        let same_side = is_above == after.is_defined_above(ours, self.block());
        // Past the cut, nothing ties a dead value to those that BEFORE goes on to use, and a value
        // of the anchor's own is computed anew.
        let is_fleeting = self.guesser.pair.may_be_unrolled
            && match before.definitions.of(value) {
                Some(Definition::Inst(_)) if !is_above => !same_side,
                _ => !self.guesser.before_liveness.at(self.anchor()).contains(&value),
            };
        (is_fleeting, strangers, !same_side, self.guesser.likeness.distance(value, ours), visit)
    }

    /// `value` as a counter of AFTER's own, if it grows by a constant between the first samples.
    fn counter(&self, value: Value) -> Option<Meaning> {
        let (pair, block) = (self.guesser.pair, self.block());
        let Definition::Phi(home, position) = pair.after.definitions.of(value)? else {
            return None;
        };
        let [first, second, ..] = &self.samples[..] else { return None };
        let entry = *pair.after.cfg.predecessors(home).first()?;
        let start = pair.after.function.blocks[home].phis[position].input(entry)?;
        let ring = pair.before.ring(self.anchor()).filter(|_| home == block)?;
        let iterations = second.visit.since(first.visit) / ring.blocks.len();
        let trips = iterations as i128 / i128::from(first.stride.unwrap_or(1));
        let gap = pair.terms().binary(Prim::Sub, second.walk.value(value), first.walk.value(value));
        let gap = signed(pair.terms().as_constant(gap)?, pair.terms().bits(gap));
        Some(Meaning::Counter { start, step: gap.checked_div(trips)? as u128 })
    }
}
