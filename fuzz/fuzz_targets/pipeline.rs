//! A pipelined function is proved, and runs as the original does.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use pipeproof_fuzz::require;
use pipeproof_fuzzgen::Case;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    require(Case::arbitrary(&mut Unstructured::new(bytes)).check());
});
