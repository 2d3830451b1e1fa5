//! The unroller and the vectoriser on generated functions.

use std::time::Duration;

use arbitrary::Unstructured;
use pipeproof_fuzzgen::{Rewrite, RewriteFault, Rewritten, entropy, seeded};
use pipeproof_ir::{Cfg, Loops, UnrollHint, text, verify};
use pipeproof_transform::Machine;
use pipeproof_validator::Verdict;

const BOTH: [Rewrite; 2] = [Rewrite::Unroll, Rewrite::Vectorize];
const PATIENCE: Duration = Duration::from_secs(60);

fn cases(rewrite: Rewrite) -> impl Iterator<Item = Rewritten> {
    let case = move |seed| Rewritten::arbitrary(&mut Unstructured::new(&entropy(seed)), rewrite);
    (0..2000).map(case).filter(Rewritten::is_changed)
}

#[test]
fn each_result_prints_stably_and_runs_as_its_original_does() {
    for case in BOTH.into_iter().flat_map(|rewrite| cases(rewrite).take(200)) {
        assert_eq!(verify(&case.before), Ok(()), "{case}");
        let agreed = case.compare().unwrap_or_else(|cause| panic!("; {cause}\n{case}"));
        assert!(agreed > 0, "{case}");
        let printed = text::print(std::slice::from_ref(&case.after));
        assert_eq!(text::print(&text::parse(&printed).unwrap()), printed);
    }
}

#[test]
fn each_result_is_proved_and_so_is_its_pipelined_form() {
    for case in BOTH.into_iter().flat_map(|rewrite| cases(rewrite).take(20)) {
        case.check(PATIENCE).unwrap_or_else(|cause| panic!("; {cause}\n{case}"));
    }
}

#[test]
fn the_pipeliners_loops_run_the_same_when_unrolled_by_a_count() {
    for seed in 0..300 {
        let mut before = seeded(seed);
        for ring in Loops::new(&Cfg::new(&before)).all() {
            before.blocks[ring.header].unroll = Some(UnrollHint::Count(2 + seed as u32 % 4));
        }
        let case = Rewritten::new(before, Rewrite::Unroll, Machine::built_in("gpu").unwrap());
        assert!(case.is_changed(), "{case}");
        case.compare().unwrap_or_else(|cause| panic!("; {cause}\n{case}"));
    }
}

#[test]
fn each_fault_that_a_run_shows_is_refuted() {
    const WANTED: usize = 5;
    for rewrite in BOTH {
        for fault in RewriteFault::of(rewrite) {
            let faulty = cases(rewrite).filter_map(|case| fault.inject(&case));
            let harmful: Vec<_> = faulty.filter(|it| it.compare().is_err()).take(WANTED).collect();
            assert_eq!(harmful.len(), WANTED, "{fault:?} seldom does harm");
            for case in harmful {
                assert_eq!(verify(&case.after), Ok(()), "{case}");
                let verdict = case.verdict(PATIENCE);
                assert!(matches!(verdict, Verdict::Refuted(_)), "; {fault:?}: {verdict:?}\n{case}");
            }
        }
    }
}
