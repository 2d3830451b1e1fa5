//! Holds each answer that is given without the solver against the solver.

use std::time::Duration;

use pipeproof_ir::{Prim, Relation, mask};
use pipeproof_solver::{Answer, Question, Theory, Undefined};

use super::{Budget, Facts, Logic, Z3};
use crate::symbolic::MemoryLocation;
use crate::term::tests::{BINARY, Generator, RELATIONS, is_satisfiable, term};
use crate::term::{Term, Terms};

/// A comparison of `x`, `-x` or `x - y`, plus a constant, with a constant; or two joined.
fn condition(generator: &mut Generator, bits: u32, depth: u32) -> Term {
    let terms = generator.terms;
    if depth > 0 && generator.below(3) == 0 {
        let prim = [Prim::And, Prim::Or, Prim::Xor][generator.below(3) as usize];
        return terms.binary(
            prim,
            condition(generator, bits, depth - 1),
            condition(generator, bits, depth - 1),
        );
    }
    let subject =
        term(terms, bits, ["x", "x", "(sub 0 x)", "(sub x y)"][generator.below(4) as usize]);
    let mut sides =
        [terms.plus(subject, generator.number(bits)), terms.constant(bits, generator.number(bits))];
    sides.rotate_left(generator.below(2) as usize);
    terms.compare(RELATIONS[generator.below(10) as usize], sides[0], sides[1])
}

#[test]
fn what_follows_from_facts_by_form_follows_for_z3() {
    let (mut decided, mut contradictions) = (0, 0);
    for seed in 0..400 {
        let (terms, bits) = (Terms::new(true), [3, 8, 16, 32, 64][seed as usize % 5]);
        let (mut generator, mut facts) =
            (Generator::new(&terms, seed, bits, false), Facts::default());
        for _ in 0..1 + seed % 4 {
            facts.assume(&terms, condition(&mut generator, bits, 2));
        }
        let mut denial = terms.boolean(facts.is_contradictory());
        contradictions += usize::from(facts.is_contradictory());
        for _ in 0..8 {
            let goal = condition(&mut generator, bits, 1);
            let Some(holds) = facts.truth(&terms, goal) else { continue };
            denial = terms.binary(Prim::Or, denial, if holds { terms.not(goal) } else { goal });
            decided += usize::from(terms.as_constant(goal).is_none());
        }
        let query: Vec<_> = facts.conditions().chain([denial]).map(|term| term.raw).collect();
        assert!(!is_satisfiable(&terms, &query), "seed {seed}");
    }
    assert!(
        decided > 300 && contradictions > 20,
        "{decided} decided, {contradictions} contradictions"
    );
}

#[test]
fn what_follows_from_an_order_and_a_distance_follows_for_z3() {
    let mut decided = 0;
    for seed in 0..256 {
        let (terms, bits) = (Terms::new(true), [3, 4, 6, 8][seed as usize % 4]);
        let (mut generator, mut facts) =
            (Generator::new(&terms, seed, bits, false), Facts::default());
        let [x, y, room] = ["x", "y", "(sub y x)"].map(|text| term(&terms, bits, text));
        let mut near = |term| terms.plus(term, u128::from(generator.below(7)).wrapping_sub(3));
        facts.assume(&terms, terms.compare(RELATIONS[2 + seed as usize / 4 % 8], x, y));
        facts.assume(&terms, terms.compare(Relation::Ugt, room, near(terms.constant(bits, 3))));
        let mut denial = terms.boolean(false);
        for relation in RELATIONS.repeat(2) {
            let goal = terms.compare(relation, near(x), near(y));
            let Some(holds) = facts.truth(&terms, goal) else { continue };
            denial = terms.binary(Prim::Or, denial, if holds { terms.not(goal) } else { goal });
            decided += usize::from(!matches!(relation, Relation::Eq | Relation::Ne));
        }
        let query: Vec<_> = facts.conditions().chain([denial]).map(|term| term.raw).collect();
        assert!(!is_satisfiable(&terms, &query), "seed {seed}");
    }
    assert!(decided > 100, "{decided}");
}

#[test]
fn a_constant_distance_keeps_two_locations_apart_exactly_when_z3_finds_no_shared_byte() {
    for (bits, gap) in
        [32, 64].into_iter().flat_map(|bits| (-9..=9_i128).map(move |gap| (bits, gap)))
    {
        let solver = Z3::new(Budget::new(Duration::MAX, None));
        let logic = Logic::new(&solver, true);
        let terms = &logic.terms;
        let (base, byte) = (term(terms, bits, "(add x -3)"), term(terms, bits, "y"));
        let locations = [
            MemoryLocation::new(terms, base, 4),
            MemoryLocation::new(terms, terms.plus(base, gap as u128), 8),
        ];
        let holds_it = |location: MemoryLocation| {
            let offset = terms.binary(Prim::Sub, byte, location.address);
            terms.compare(Relation::Ult, offset, terms.constant(bits, location.bytes.into())).raw
        };
        let is_clear = !is_satisfiable(terms, &locations.map(holds_it));
        assert_eq!(
            locations[0].is_plainly_clear_of(locations[1], &logic, &Facts::default()),
            is_clear,
            "{gap}"
        );
        assert_eq!(
            terms.as_constant(locations[0].clear_of(locations[1], terms)),
            Some(is_clear.into()),
            "{gap}"
        );
    }
}

#[test]
fn z3_is_told_the_meaning_that_the_interpreter_gives_each_operation() {
    let comparisons = RELATIONS.map(|relation| (Prim::Compare(relation), 1));
    let others = [(Prim::Concat, 16), (Prim::SExt, 12), (Prim::ZExt, 12), (Prim::Extract(3), 4)];
    for (prim, bits) in BINARY.map(|prim| (prim, 8)).into_iter().chain(comparisons).chain(others) {
        let terms = Terms::new(true);
        let edges = [0, 1, 7, 8, 100, 127, 128, 129, 255];
        let is_wrong = |(a, b)| {
            let args = [a, b].map(|value| terms.constant(8, value));
            let result =
                terms.prim(prim, bits, &args[..if prim.accepts(&[8], bits) { 1 } else { 2 }]);
            terms.compare(
                Relation::Ne,
                result,
                terms.constant(bits, prim.evaluate([a, b, 0], 8, bits)),
            )
        };
        let pairs = edges.into_iter().flat_map(|a| edges.map(|b| (a, b)));
        let any = pairs.map(is_wrong).reduce(|a, b| terms.binary(Prim::Or, a, b)).unwrap();
        assert!(!is_satisfiable(&terms, &[any.raw]), "{prim:?}");
    }
}

/// What the theory of integers says of `(prim a b) == result`, with the operands as symbols that are
/// given their values, or else with the second as a constant.
fn in_integers(
    prim: Prim,
    widths: [u32; 2],
    [a, b, result]: [u128; 3],
    is_constant: bool,
) -> Answer {
    let (terms, [from, bits]) = (Terms::new(true), widths);
    let (x, y) = (terms.fresh(from), terms.fresh(from));
    let args = [x, if is_constant { terms.constant(from, b) } else { y }];
    let args = if prim.accepts(&[from], bits) { &args[..1] } else { &args[..] };
    let is =
        |term, value| terms.compare(Relation::Eq, term, terms.constant(terms.bits(term), value));
    let conditions = [is(x, a), is(y, b), is(terms.prim(prim, bits, args), result)];
    let (conditions, budget) = (&conditions.map(|it| it.raw), Budget::new(Duration::MAX, None));
    let question =
        Question { store: &*terms.graph(), conditions, undefined: Undefined::Shared, budget };
    question.ask(Theory::Integers).0
}

#[test]
fn integers_allow_each_real_result_and_no_other_where_they_claim_to_be_exact() {
    let (terms, mut exact) = (Terms::new(false), 0);
    let mut generator = Generator::new(&terms, 1, 128, false);
    for from in [1, 8, 64, 128] {
        let same = BINARY.map(|prim| (prim, from));
        let tests = RELATIONS.map(|relation| (Prim::Compare(relation), 1));
        let others = [Prim::ZExt, Prim::SExt, Prim::Concat].map(|prim| (prim, 2 * from));
        let all = same
            .into_iter()
            .chain(tests)
            .chain(others)
            .chain([(Prim::Extract(from / 4), from / 2)]);
        for (prim, bits) in all.filter(|&(_, bits)| (1..=128).contains(&bits)) {
            for is_constant in [false, true, true] {
                let [a, b] = [(); 2].map(|()| generator.number(from) & mask(from));
                let real = prim.evaluate([a, b, 0], from, bits);
                let ask = |result| in_integers(prim, [from, bits], [a, b, result], is_constant);
                let Answer::Sat(model) = ask(real) else { panic!("{prim:?} {a} {b} at {from}") };
                exact += usize::from(model.is_exact);
                assert!(
                    !model.is_exact || matches!(ask(real ^ 1), Answer::Unsat),
                    "{prim:?} {a} {b}"
                );
            }
        }
    }
    assert!(exact > 200, "{exact}");
}
