//! Measures the unroller or the vectoriser on generated functions:
//! `cargo run --example rewrites -- vectorize --cases 1000`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use arbitrary::Unstructured;
use clap::{Parser, ValueEnum};
use pipeproof_fuzzgen::{Rewrite, RewriteFault, Rewritten, entropy};
use pipeproof_ir::{Function, text};
use pipeproof_validator::Verdict;

#[derive(Clone, Copy, ValueEnum)]
enum Transform {
    Unroll,
    Vectorize,
}

#[derive(Parser)]
struct Arguments {
    #[arg(value_enum)]
    transform: Transform,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many functions to check. Those that the transform leaves alone do not count.
    #[arg(long, default_value_t = 100)]
    cases: usize,
    /// Inject each fault, and expect a refutation wherever a run shows a difference.
    #[arg(long)]
    faults: bool,
    /// The seconds that a proof may take. With 0, results are only compared.
    #[arg(long, default_value_t = 60)]
    timeout: u64,
    /// Write each pair that fails here.
    #[arg(long)]
    failures: Option<PathBuf>,
}

struct Sweep {
    arguments: Arguments,
    counts: BTreeMap<String, u64>,
    has_failed: bool,
}

impl Sweep {
    fn count(&mut self, what: impl Into<String>, count: u64) {
        *self.counts.entry(what.into()).or_default() += count;
    }

    fn fail(&mut self, name: &str, cause: &dyn std::fmt::Display, pair: [&Function; 2]) {
        println!("{name}: {cause}");
        self.has_failed = true;
        let Some(folder) = &self.arguments.failures else { return };
        for (side, function) in ["before", "after"].into_iter().zip(pair) {
            let text = text::print(std::slice::from_ref(function));
            std::fs::write(folder.join(format!("{name}.{side}.loop")), text)
                .expect("it is written");
        }
    }

    fn check(&mut self, name: &str, case: &Rewritten, timeout: Duration) {
        let pair = [&case.before, &case.after];
        match case.compare() {
            Ok(agreed) => self.count("runs that agree", agreed),
            Err(cause) => return self.fail(name, &cause, pair),
        }
        if timeout.is_zero() {
            return;
        }
        match case.prove(timeout) {
            Ok(()) => self.count("proved", 1),
            Err(cause) => self.fail(name, &cause, pair),
        }
        let then = case.pipelined();
        let is_pipelined = then.after.loops.iter().any(|report| report.outcome.is_ok());
        self.count("then pipelined", is_pipelined.into());
        match then.compare().and_then(|_| then.prove(timeout)) {
            Ok(()) => self.count("then pipelined and proved", is_pipelined.into()),
            Err(cause) => {
                let pair = [&then.before, &then.after.function];
                self.fail(&format!("{name}-pipelined"), &cause, pair);
            }
        }
    }

    fn inject(&mut self, name: &str, case: &Rewritten, fault: RewriteFault, timeout: Duration) {
        let Some(faulty) = fault.inject(case) else { return };
        let outcome = match (faulty.verdict(timeout), faulty.compare().is_err()) {
            (Verdict::Refuted(_), _) => "refuted",
            (Verdict::Proved(_), false) => "proved harmless",
            (_, false) => "unknown, and no run differs",
            (verdict, true) => {
                let (name, cause) = (format!("{name}-{fault:?}"), format!("{verdict:?}"));
                self.fail(&name, &cause, [&faulty.before, &faulty.after]);
                "missed"
            }
        };
        self.count(format!("{fault:?}: {outcome}"), 1);
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let Arguments { from, cases, faults, .. } = arguments;
    let timeout = Duration::from_secs(arguments.timeout);
    let rewrite = match arguments.transform {
        Transform::Unroll => Rewrite::Unroll,
        Transform::Vectorize => Rewrite::Vectorize,
    };
    let mut sweep = Sweep { arguments, counts: BTreeMap::new(), has_failed: false };
    let generate =
        |seed| (seed, Rewritten::arbitrary(&mut Unstructured::new(&entropy(seed)), rewrite));
    for (seed, case) in (from..).map(generate).filter(|(_, case)| case.is_changed()).take(cases) {
        let name = format!("{rewrite:?}-{seed}");
        sweep.count("functions", 1);
        if faults {
            RewriteFault::of(rewrite)
                .iter()
                .for_each(|&it| sweep.inject(&name, &case, it, timeout));
        } else {
            sweep.check(&name, &case, timeout);
        }
    }
    sweep.counts.iter().for_each(|(what, count)| println!("{count:>10}  {what}"));
    if sweep.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
