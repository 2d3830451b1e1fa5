//! An unrolled or vectorised function is proved, and so is what the pipeliner makes of it.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::arbitrary::Unstructured;
use pipeproof_fuzz::require;
use pipeproof_fuzzgen::{Rewrite, Rewritten};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for rewrite in [Rewrite::Unroll, Rewrite::Vectorize] {
        let case = Rewritten::arbitrary(&mut Unstructured::new(bytes), rewrite);
        require(case.check(Duration::from_secs(60)).map_err(|cause| format!("; {cause}\n{case}")));
    }
});
