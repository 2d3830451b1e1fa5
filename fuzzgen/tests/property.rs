//! The pipeliner's property, on random loops, machines, options and schedules.

use arbitrary::Unstructured;
use pipeproof_fuzzgen::Case;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

#[test]
fn each_result_runs_the_same_and_is_proved() {
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..ProptestConfig::default()
    });
    let outcome = runner.run(&prop::collection::vec(any::<u8>(), 0..2048), |bytes| {
        let case = Case::arbitrary(&mut Unstructured::new(&bytes));
        case.check().map(drop).map_err(|failure| TestCaseError::fail(failure.to_string()))
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
}
