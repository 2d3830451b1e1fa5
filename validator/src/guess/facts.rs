//! Conditions that may hold at a kernel's header. Those that some arrival does not show are dropped.
//!
//! They are read off the exit tests of the two loops: the last test passed, and a counter lies
//! between its start and its end, and has not wrapped around.

use pipeproof_checker::symbolic::{COUNT_BITS, Visits};
use pipeproof_checker::term::{Head, Id, Node, Store, Symbol, Term};
use pipeproof_checker::{Formula, Invariant, Part};
use pipeproof_ir::{Block, Prim, Relation, Terminator, ValueKind, mask, signed};
use rustc_hash::FxHashSet;

use super::guesser::Guesser;
use super::{liveness, rounds};
use crate::search::Walk;

/// The most nodes that the formula of one term may have.
const MAX_NODES: usize = 96;

/// The most conditions from above the loop that are tried.
const MAX_INHERITED: usize = 24;

/// A comparison in an exit test.
type Test = (Relation, Term, Term);

impl<'p> Guesser<'p> {
    pub(super) fn likely_facts(&self, block: Block, invariant: &Invariant) -> Vec<Formula> {
        let Ok(cut) = Walk::at_cut(self.pair, block, invariant) else { return Vec::new() };
        let (terms, state, anchor) =
            (self.pair.terms(), &cut.window.visits.state, invariant.anchor);
        let ring = self.pair.before.ring(anchor).map_or(0, |ring| ring.blocks.len());
        let stays = |back: u128| {
            let count = terms.plus(state.part(Part::Count(anchor)), back.wrapping_neg());
            Visits::stay_conditions(state, anchor, count, ring)
        };
        let (stayed, ours) = (stays(1), stay_conditions(cut.clone()));
        let mut list = List { cut: &cut, facts: Vec::new() };
        let last_trip = Formula::Apply(Prim::Sub, COUNT_BITS, vec![Formula::Trips, count(1)]);
        stayed.iter().for_each(|&it| list.add_passed(it, &Formula::Trips));
        ours.iter().for_each(|&it| list.add_passed(it, &last_trip));
        let [stayed, theirs, ours] = [stayed, stays(0), ours].map(|it| tests(&cut, &it));
        for &test in stayed.iter().chain(&theirs).chain(&ours) {
            list.add_ranges(test);
        }
        for &ours in
            ours.iter().filter(|it| !list.moves(it.1) && !list.moves(it.2)).collect::<Vec<_>>()
        {
            theirs.iter().for_each(|&theirs| list.add_ties(ours, theirs));
        }
        list.facts.extend(self.inherited(block).into_iter().take(MAX_INHERITED));
        // What is plainly true, or said twice, only slows the solver.
        let mut seen = FxHashSet::from_iter([true, false].map(|it| terms.boolean(it)));
        list.facts.retain(|fact| cut.term(fact).is_some_and(|term| seen.insert(term)));
        list.facts
    }

    /// AFTER's conditions from above `block`, either way: those that it branched on, or may yet use.
    fn inherited(&self, block: Block) -> Vec<Formula> {
        let after = self.pair.after;
        let above =
            std::iter::successors(after.cfg.dominator(block), |&it| after.cfg.dominator(it));
        let tested = above.filter_map(|it| match after.function.blocks[it].terminator {
            Terminator::Branch { condition, .. } => Some(condition),
            _ => None,
        });
        let mut live =
            liveness::with_operands(after, self.after_liveness.at(block).iter().copied());
        live.retain(|&it| after.function.bits(it) == 1 && after.is_defined_above(it, block));
        live.sort_unstable();
        let not = |it| Formula::Apply(Prim::Xor, 1, vec![it, Formula::Constant(1, 1)]);
        tested.chain(live).map(Formula::After).flat_map(|it| [it.clone(), not(it)]).collect()
    }
}

/// The conditions on which AFTER goes round its loop, whatever its loads give.
fn stay_conditions(mut walk: Walk) -> Vec<Term> {
    let (pair, mut conditions) = (walk.pair, Vec::new());
    let cycle = rounds::cycle(pair.after, walk.block).unwrap_or_default();
    for &next in cycle.iter().cycle().skip(1).take(cycle.len()) {
        while let Some(inst) = walk.after.run_pure() {
            let unknown = |&result| pair.terms().fresh(pair.after.function.bits(result));
            walk.after.complete(inst, &inst.results.iter().map(unknown).collect::<Vec<_>>());
        }
        conditions.extend(walk.edges().iter().find(|edge| edge.0 == next).map(|edge| edge.1));
        walk.after.enter(next);
    }
    conditions
}

/// The comparisons that `conditions` are made of.
fn tests(cut: &Walk, conditions: &[Term]) -> Vec<Test> {
    let graph = cut.pair.terms().graph();
    let (mut pending, mut tests) =
        (Vec::from_iter(conditions.iter().map(|it| it.normal)), Vec::new());
    for _ in 0..MAX_NODES {
        match pending.pop().map(|id| graph.as_prim(id)) {
            Some(Some((Prim::Compare(relation), [a, b, _]))) => {
                tests.push((relation, a.into(), b.into()))
            }
            Some(Some((Prim::And | Prim::Xor, [a, b, _]))) => pending.extend([a, b]),
            Some(_) => {}
            None => break,
        }
    }
    tests
}

fn count(number: u128) -> Formula {
    Formula::Constant(COUNT_BITS, number)
}

fn compare(relation: Relation, a: Formula, b: Formula) -> Formula {
    Formula::Apply(Prim::Compare(relation), 1, vec![a, b])
}

/// Facts, as they are found, about any state at a cut.
struct List<'c, 'p> {
    cut: &'c Walk<'p>,
    facts: Vec<Formula>,
}

impl List<'_, '_> {
    /// That a test passed, at least if there has been a trip.
    fn add_passed(&mut self, condition: Term, trips: &Formula) {
        let Some(passed) = self.formula(condition, trips) else { return };
        let is_first = compare(Relation::Eq, Formula::Trips, count(0));
        self.facts.extend([passed.clone(), Formula::Apply(Prim::Or, 1, vec![is_first, passed])]);
    }

    fn add_ranges(&mut self, (relation, a, b): Test) {
        let terms = self.cut.pair.terms();
        match relation {
            // The distance that is left only shrinks.
            Relation::Eq => {
                for left in [terms.binary(Prim::Sub, a, b), terms.binary(Prim::Sub, b, a)] {
                    self.add_range(left, Relation::Ule, &[false]);
                }
            }
            _ => {
                let order = if relation == Relation::Slt { Relation::Sle } else { Relation::Ule };
                for side in [a, b] {
                    self.add_range(side, order, &[true, false]);
                }
            }
        }
    }

    /// That `counter` is on the far side of its start, by at least the number of trips. `rises`
    /// lists the directions that are of interest.
    fn add_range(&mut self, counter: Term, order: Relation, rises: &[bool]) -> Option<()> {
        let (terms, bits) = (self.cut.pair.terms(), self.cut.pair.terms().bits(counter));
        let [now, first, second] =
            [Formula::Trips, count(0), count(1)].map(|trips| self.formula(counter, &trips));
        let (now, first) = now.zip(first).filter(|_| bits <= COUNT_BITS && self.moves(counter))?;
        let step = terms.binary(Prim::Sub, self.cut.term(&second?)?, self.cut.term(&first)?);
        let step = terms.as_constant(step).map(|step| signed(step, bits));
        for &rises in rises.iter().filter(|&&rises| step.is_none_or(|step| (step > 0) == rises)) {
            let [low, high] = if rises { [&first, &now] } else { [&now, &first] }.map(Clone::clone);
            let gone = Formula::Apply(Prim::Sub, bits, vec![high.clone(), low.clone()]);
            let most = match step {
                Some(step) => count(mask(bits) / step.unsigned_abs().max(1)),
                None => Formula::Apply(Prim::ZExt, COUNT_BITS, vec![gone]),
            };
            self.facts
                .extend([compare(order, low, high), compare(Relation::Ule, Formula::Trips, most)]);
        }
        Some(())
    }

    /// That a counter of AFTER's own has as far to go as BEFORE's, and has not passed its end.
    fn add_ties(&mut self, (relation, a, b): Test, (_, c, d): Test) {
        let terms = self.cut.pair.terms();
        let gap = |x, y| terms.binary(Prim::Sub, x, y);
        let mut ties = Vec::new();
        if terms.bits(a) == terms.bits(c) {
            ties.extend(
                [gap(c, d), gap(d, c)].map(|it| terms.compare(Relation::Eq, gap(a, b), it)),
            );
        }
        if relation != Relation::Eq {
            ties.push(terms.compare(relation, terms.plus(a, u128::MAX), b));
            ties.push(terms.compare(relation, a, terms.plus(b, 1)));
        }
        let ties: Vec<_> =
            ties.into_iter().filter_map(|it| self.formula(it, &Formula::Trips)).collect();
        self.facts.extend(ties);
    }

    fn moves(&self, term: Term) -> bool {
        let trips = Symbol::Count(self.cut.origin.anchor);
        self.cut.pair.terms().graph().symbols([term.normal]).iter().any(|it| it.1 == trips)
    }

    /// `term` with `trips` for the number of trips, if a formula can say that.
    fn formula(&self, term: Term, trips: &Formula) -> Option<Formula> {
        self.spell(term.normal, trips, &mut { MAX_NODES })
    }

    fn spell(&self, id: Id, trips: &Formula, nodes: &mut usize) -> Option<Formula> {
        *nodes = nodes.checked_sub(1)?;
        let (before, graph) = (self.cut.pair.before.function, self.cut.pair.terms().graph());
        let (bits, mut spell) = (graph.bits(id), |id| self.spell(id, trips, nodes));
        Some(match *graph.node(id) {
            Node::Constant(value) => Formula::Constant(bits, value),
            Node::Symbol(Symbol::Count(header)) if header == self.cut.origin.anchor => {
                trips.clone()
            }
            Node::Symbol(Symbol::Count(header)) => Formula::Before(Part::Count(header)),
            Node::Symbol(Symbol::Before(value)) => Formula::Before(Part::Value(value)),
            Node::Symbol(Symbol::After(value)) => Formula::After(value),
            Node::Symbol(Symbol::Address(object)) => {
                let mut values = before.values.iter();
                Formula::Before(Part::Value(
                    values.find(|it| it.1.kind == ValueKind::Address(object))?.0,
                ))
            }
            Node::Sum(constant, ref parts) => {
                let add = |sum, &(part, multiple): &(Id, u128)| {
                    let factors = vec![spell(part)?, Formula::Constant(bits, multiple)];
                    let product = Formula::Apply(Prim::Mul, bits, factors);
                    Some(Formula::Apply(Prim::Add, bits, vec![sum, product]))
                };
                parts.iter().try_fold(Formula::Constant(bits, constant), add)?
            }
            Node::Apply(Head::Prim(prim), ref args) => {
                Formula::Apply(prim, bits, args.iter().copied().map(spell).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}
