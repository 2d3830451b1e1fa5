//! Measures the validator on other compilers' shapes of pipeline, right and wrong:
//! `cargo run --example shapes -- --pairs 200 --faults 10`.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use arbitrary::Unstructured;
use clap::Parser;
use pipeproof_fuzzgen::{Detection, Shape, Specimen, TestCase, entropy};
use pipeproof_validator::{Options, Verdict, validate};

/// How many edits are tried for each fault that is wanted.
const ATTEMPTS: usize = 40;

#[derive(Parser)]
struct Arguments {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many right pairs to make of each shape.
    #[arg(long, default_value_t = 20)]
    pairs: u64,
    /// How many faults that matter to inject into each.
    #[arg(long, default_value_t = 0)]
    faults: usize,
    /// The seconds that the validator may take for a pair.
    #[arg(long, default_value_t = 60)]
    timeout: u64,
    /// Write each pair that does not get its verdict here.
    #[arg(long)]
    failures: Option<PathBuf>,
}

/// What came of a pair, and a test of it if that was not the right answer.
type Outcome = (&'static str, Option<TestCase>);

fn prove(right: &Specimen, timeout: Duration) -> Outcome {
    let [before, after] = right.functions();
    let (outcome, remark) = match validate(before, after, &Options { timeout, ..<_>::default() }) {
        Verdict::Proved(_) => return ("right, proved", None),
        Verdict::Unknown(reason) => ("right, unknown", reason.to_string()),
        other => ("right, FAILED", format!("{other:?}")),
    };
    (outcome, Some(TestCase { specimen: right.clone(), remark, expected: "proved" }))
}

fn refute(right: &Specimen, seed: u64, wanted: usize, timeout: Duration) -> Vec<Outcome> {
    let (bytes, mut seen) = (entropy(!seed), HashSet::new());
    let mut choices = Unstructured::new(&bytes);
    let faults = (0..ATTEMPTS * wanted).filter_map(|_| right.misexpand(&mut choices));
    let new = faults.filter(|it| seen.insert(it.specimen.after_text().to_owned()));
    let outcomes = new.filter_map(|broken| {
        Some(match broken.check(Some(&broken.witness()?), timeout) {
            Ok(Detection::Refuted(_)) => ("wrong, refuted", None),
            Ok(other) => ("wrong, unknown", Some(broken.test_case(&format!("{other:?}")))),
            Err(failure) => ("wrong, FAILED", Some(*failure)),
        })
    });
    outcomes.take(wanted).collect()
}

fn main() -> ExitCode {
    let Arguments { from, pairs, faults, timeout, failures } = Arguments::parse();
    let (timeout, mut counts) = (Duration::from_secs(timeout), BTreeMap::<_, u64>::new());
    for shape in Shape::ALL {
        let started = Instant::now();
        for seed in from..from + pairs {
            let right = shape.pair(&mut Unstructured::new(&entropy(seed)));
            let outcomes = [prove(&right, timeout)].into_iter();
            for (at, (outcome, case)) in
                outcomes.chain(refute(&right, seed, faults, timeout)).enumerate()
            {
                *counts.entry((shape, outcome)).or_default() += 1;
                let (name, Some(case)) = (format!("{shape:?}-{seed}-{at}"), case) else { continue };
                eprintln!("{name}: {outcome}: {}", case.remark.replace('\n', " "));
                failures.iter().for_each(|it| case.save(it, &name).expect("it can be written"));
            }
        }
        eprintln!("{shape:?} took {:.1?}", started.elapsed());
    }
    counts
        .iter()
        .for_each(|((shape, outcome), count)| println!("{count:>8}  {shape:?}: {outcome}"));
    ExitCode::from(u8::from(counts.keys().any(|(_, outcome)| outcome.ends_with("FAILED"))))
}
