//! A function and its pipeline print, and parse back to the same.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use pipeproof_fuzz::require;
use pipeproof_fuzzgen::{Case, check_printing};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let case = Case::arbitrary(&mut Unstructured::new(bytes));
    require(check_printing(&case.before).and(check_printing(&case.after.function)));
});
