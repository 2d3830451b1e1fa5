//! The pipeliner's property, on random loops, machines, options and schedules.

use std::cell::RefCell;

use arbitrary::Unstructured;
use pipeproof_fuzzgen::{Case, Cause, Failure};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

/// How many of the results the validator answers `unknown` for. It should be none. The one left
/// has a cycle of phis of which two start from the same constant.
const KNOWN_UNPROVED: usize = 1;

#[test]
fn each_result_runs_the_same_and_all_but_the_known_ones_are_proved() {
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..ProptestConfig::default()
    });
    let unproved = RefCell::new(Vec::new());
    let outcome = runner.run(&prop::collection::vec(any::<u8>(), 0..2048), |bytes| {
        match Case::arbitrary(&mut Unstructured::new(&bytes)).check() {
            Ok(_) => {}
            Err(failure @ Failure { cause: Cause::Unproved(_), .. }) => {
                unproved.borrow_mut().push(failure.to_string());
            }
            Err(failure) => return Err(TestCaseError::fail(failure.to_string())),
        }
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
    let unproved = unproved.into_inner();
    assert!(unproved.len() <= KNOWN_UNPROVED, "{}", unproved.join("\n"));
}
