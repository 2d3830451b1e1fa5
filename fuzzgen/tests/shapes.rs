//! Pipelines in other compilers' shapes, right and wrong.

use std::time::Duration;

use arbitrary::Unstructured;
use pipeproof_fuzzgen::{Detection, Shape, Specimen, entropy};
use pipeproof_interp::{Comparison, Limits, Pair, Sampler};
use pipeproof_ir::{Function, straightened, verify};
use pipeproof_validator::{Options, Verdict, validate};

fn pairs(seeds: std::ops::Range<u64>) -> impl Iterator<Item = Specimen> {
    seeds.flat_map(|seed| Shape::ALL.map(|it| it.pair(&mut Unstructured::new(&entropy(seed)))))
}

fn assert_runs_agree(before: &Function, after: &Function) {
    let (pair, sampler) = (Pair::new(before, after), Sampler::new(before));
    for (size, variant) in (0..30).step_by(3).flat_map(|it| [(it, 0), (it + 1, it + 2)]) {
        let comparison = pair.compare(&sampler.sample(size, variant), &Limits::steps(1 << 20));
        assert!(matches!(comparison, Comparison::Same(_)), "{comparison:?}\n{before}\n{after}");
    }
}

#[test]
fn each_pair_runs_the_same_and_so_does_its_straightened_form() {
    let mut changed = 0;
    for specimen in pairs(0..20) {
        let [before, after] = specimen.functions();
        assert_runs_agree(before, after);
        for straight in straightened(before, after) {
            assert_eq!(verify(&straight), Ok(()), "{straight}");
            assert_runs_agree(before, &straight);
            changed += usize::from(straight != *before && straight != *after);
        }
    }
    assert!(changed > 60, "{changed}");
}

#[test]
fn each_shape_is_proved() {
    let divides_by_step = |line: &str| line.contains("sdiv") && line.ends_with("%step");
    let with_step = pairs(2..100).find(|it| it.after_text().lines().any(divides_by_step));
    for specimen in pairs(0..2).chain([with_step.unwrap()]) {
        let [before, after] = specimen.functions();
        let verdict = validate(before, after, &Options::default());
        assert!(matches!(verdict, Verdict::Proved(_)), "{verdict:?}\n{before}\n{after}");
    }
}

#[test]
fn each_fault_that_a_run_shows_is_refuted() {
    let (bytes, mut refuted) = (entropy(1), 0);
    let mut choices = Unstructured::new(&bytes);
    for specimen in pairs(0..3) {
        for broken in (0..12).filter_map(|_| specimen.misexpand(&mut choices)) {
            let Some(shown) = broken.witness() else { continue };
            let detection = broken.check(Some(&shown), Duration::from_secs(60));
            assert!(matches!(detection, Ok(Detection::Refuted(_))), "{detection:?}");
            refuted += 1;
        }
    }
    assert!(refuted > 20, "{refuted}");
}
