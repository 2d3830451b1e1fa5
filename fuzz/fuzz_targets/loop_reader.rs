//! Any bytes, and any damaged `.loop` file, are read or refused.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use pipeproof_fuzz::require;
use pipeproof_fuzzgen::{Format, check_reading, damage, function};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let choices = &mut Unstructured::new(bytes);
    let source = function(choices, "f").to_string();
    require(check_reading(&String::from_utf8_lossy(bytes), Format::Loop));
    require(check_reading(&damage(&source, choices), Format::Loop));
});
