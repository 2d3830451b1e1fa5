//! Any bytes, and any damaged MIR file, are read or refused.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use pipeproof_fuzz::{mir_pair, require};
use pipeproof_fuzzgen::{Format, check_reading, damage};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let choices = &mut Unstructured::new(bytes);
    let source = mir_pair(choices).after_text();
    require(check_reading(&String::from_utf8_lossy(bytes), Format::Mir));
    require(check_reading(&damage(source, choices), Format::Mir));
});
