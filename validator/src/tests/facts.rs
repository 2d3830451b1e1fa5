//! What a thorough search adds to an invariant is shown on each arrival.

use pipeproof_checker::{Formula, Part, Pin, Rejection, Rule, check};
use pipeproof_ir::{Prim, Relation, text};

use super::{PIPELINED, certified, guess, named, with_first_cut};

fn trips_at_most(bound: u128) -> Formula {
    let operands = vec![Formula::Trips, Formula::Constant(64, bound)];
    Formula::Apply(Prim::Compare(Relation::Ule), 1, operands)
}

#[test]
fn a_fact_holds_on_the_way_in_and_on_the_way_round() {
    let with = |fact: Formula| with_first_cut(PIPELINED, |cut| cut.facts.push(fact.clone()));
    assert_eq!(with(trips_at_most(u64::MAX.into())), Ok(()));
    assert_eq!(with(Formula::Constant(1, 0)), Err(Rule::Binding));
    assert_eq!(with(trips_at_most(5)), Err(Rule::Binding));
}

#[test]
fn a_fact_names_nothing_that_the_kernel_has_yet_to_compute() {
    let is_itself = |name| {
        let operands = vec![Formula::After(named(PIPELINED, 1, name)); 2];
        let fact = Formula::Apply(Prim::Compare(Relation::Eq), 1, operands);
        with_first_cut(PIPELINED, |cut| cut.facts.push(fact.clone()))
    };
    assert_eq!([is_itself("%held"), is_itself("%y")], [Ok(()), Err(Rule::Binding)]);
}

#[test]
fn each_trip_has_as_many_iterations_as_the_stride_says() {
    let with = |stride| with_first_cut(PIPELINED, |cut| cut.stride = Some(stride));
    assert_eq!([with(1), with(2)], [Ok(()), Err(Rule::Binding)]);
}

#[test]
fn a_stride_is_not_zero_and_not_of_a_pinned_count() {
    let functions = text::parse(PIPELINED).unwrap();
    let right = certified(&functions, &guess(&functions)).unwrap();
    for (stride, is_pinned) in [(0, false), (1, true)] {
        let mut certificate = right.clone();
        let (cut, _) = certificate.cuts.values_mut().next().unwrap();
        cut.stride = Some(stride);
        cut.pins.extend(is_pinned.then_some((Part::Count(cut.anchor), Pin::Constant(0))));
        let rejection = check(&functions[0], &functions[1], &certificate).err();
        assert_eq!(rejection, Some(Rejection::Malformed));
    }
}

#[test]
fn a_value_is_pinned_as_defined_only_if_it_is() {
    let pin = |text: &str| {
        let sum = (Part::Value(named(text, 0, "%sum")), Pin::Defined);
        with_first_cut(text, |cut| cut.pins.push(sum))
    };
    assert_eq!(pin(PIPELINED), Ok(()));
    let undefined = PIPELINED.replace("i32 [entry: 0,", "i32 [entry: undef,");
    assert_eq!(pin(&undefined), Err(Rule::Binding));
}
