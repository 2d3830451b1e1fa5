//! A broken pipeline is never proved, and each witness replays.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use pipeproof_fuzz::require;
use pipeproof_fuzzgen::check_a_fault;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    require(check_a_fault(None, &mut Unstructured::new(bytes)));
});
