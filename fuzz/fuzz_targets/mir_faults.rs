//! A broken MIR pair is never proved, and each witness replays.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use pipeproof_fuzz::{mir_pair, require};
use pipeproof_fuzzgen::check_a_fault;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let choices = &mut Unstructured::new(bytes);
    require(check_a_fault(Some(mir_pair(choices)), choices));
});
