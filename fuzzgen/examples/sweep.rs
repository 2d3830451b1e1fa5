//! Measures the pipeliner on generated loops: `cargo run --example sweep -- --to 2000`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use arbitrary::Unstructured;
use clap::{Parser, ValueEnum};
use pipeproof_fuzzgen::{Case, Cause, entropy, seeded};
use pipeproof_ir::text;
use pipeproof_transform::{Expander, Machine, Options, Scheduler, Summary, pipeline};

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// Both heuristic schedulers with both expanders: compare and prove each result.
    Grid,
    /// Random machines, options and schedules: compare and prove each result.
    Random,
    /// Both heuristic schedulers against the exact one, on loops of up to 20 operations.
    Exact,
}

#[derive(Parser)]
struct Arguments {
    #[arg(value_enum, default_value = "grid")]
    mode: Mode,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// The seed after the last.
    #[arg(long, default_value_t = 200)]
    to: u64,
    #[arg(long, default_value = "neoverse-v1")]
    machine: String,
    /// The seconds that a proof may take. With 0, results are only compared.
    #[arg(long, default_value_t = 60)]
    timeout: u64,
    /// Write each pair that fails here.
    #[arg(long)]
    failures: Option<PathBuf>,
}

#[derive(Default)]
struct Tally {
    counts: BTreeMap<&'static str, u64>,
    times: BTreeMap<&'static str, Duration>,
}

impl Tally {
    fn add(&mut self, what: &'static str, count: impl Into<u64>) {
        *self.counts.entry(what).or_default() += count.into();
    }

    fn time<T>(&mut self, what: &'static str, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        *self.times.entry(what).or_default() += started.elapsed();
        result
    }

    fn loops(&mut self, case: &Case) {
        for outcome in case.after.loops.iter().map(|report| &report.outcome) {
            let has = |test: fn(&Summary) -> bool| outcome.as_ref().is_ok_and(test);
            self.add("innermost loops", true);
            self.add("loops scheduled", outcome.is_ok());
            self.add("loops with II = MII", has(|it| it.schedule.ii == it.bounds.mii()));
            self.add("loops with S >= 2", has(|it| it.schedule.stages() >= 2));
            self.add("loops with U >= 2", has(|it| it.unroll >= 2));
            self.add("loops with copies", has(|it| it.copies > 0));
            self.add("loops with a memory recurrence", has(|it| it.has_memory_recurrence));
        }
    }

    fn check(&mut self, case: &Case, timeout: Duration) -> Result<(), Cause> {
        self.loops(case);
        self.add("functions", true);
        let passed = self.time("comparing", || case.compare())?;
        self.add("runs that agree", passed.agreed);
        self.add("runs wasted", passed.wasted);
        self.add("trip counts missed", passed.missed);
        if !timeout.is_zero() {
            self.time("proving", || case.prove(timeout))?;
            self.add("functions proved, or with no loop changed", true);
        }
        Ok(())
    }

    fn against_exact(&mut self, seed: u64, machine: &Machine) {
        let function = seeded(seed);
        let run = |scheduler| {
            let options = Options { scheduler, expander: Expander::Classic, ..Options::default() };
            pipeline(&function, machine, options)
                .loops
                .into_iter()
                .map(|report| report.outcome.ok())
        };
        let is_short = |summary: &Summary| summary.labels.len() <= 20;
        if !run(Scheduler::Swing).flatten().any(|summary| is_short(&summary)) {
            return;
        }
        let exact = self.time("solving", || run(Scheduler::Exact(Duration::from_secs(10))));
        for ((exact, swing), iterative) in
            exact.zip(run(Scheduler::Swing)).zip(run(Scheduler::Iterative))
        {
            let Some(exact) = exact.filter(is_short) else { continue };
            let reaches = |other: Option<Summary>| {
                exact.is_optimal
                    && other.is_some_and(|other| other.schedule.ii == exact.schedule.ii)
            };
            self.add("loops", true);
            self.add(
                "least II is above MII",
                exact.is_optimal && exact.schedule.ii > exact.bounds.mii(),
            );
            self.add("time-outs", !exact.is_optimal);
            self.add("swing reaches the least II", reaches(swing));
            self.add("iterative reaches the least II", reaches(iterative));
        }
    }
}

fn main() -> std::io::Result<ExitCode> {
    let arguments = Arguments::parse();
    let machine = Machine::built_in(&arguments.machine).expect("a built-in machine");
    let (mut tallies, mut status) = (BTreeMap::<String, Tally>::new(), ExitCode::SUCCESS);
    let grid = [Scheduler::Swing, Scheduler::Iterative].map(|scheduler| {
        [Expander::Mve, Expander::Classic]
            .map(|expander| Some(Options { scheduler, expander, ..Options::default() }))
    });
    for seed in arguments.from..arguments.to {
        let settings = match arguments.mode {
            Mode::Grid => grid.as_flattened(),
            Mode::Random => &[None],
            Mode::Exact => {
                tallies.entry("exact".into()).or_default().against_exact(seed, &machine);
                continue;
            }
        };
        for &options in settings {
            let name = options
                .map_or("random".into(), |it| format!("{:?}-{:?}", it.scheduler, it.expander));
            let tally = tallies.entry(name.clone()).or_default();
            let case = tally.time("pipelining", || match options {
                Some(options) => Case::new(seeded(seed), &machine, options, None),
                None => Case::arbitrary(&mut Unstructured::new(&entropy(seed))),
            });
            let Err(cause) = tally.check(&case, Duration::from_secs(arguments.timeout)) else {
                continue;
            };
            println!("seed {seed}, {name}: {cause}");
            status = ExitCode::FAILURE;
            let Some(folder) = &arguments.failures else { continue };
            for (side, function) in [("before", case.before), ("after", case.after.function)] {
                std::fs::write(
                    folder.join(format!("{seed}-{name}.{side}.loop")),
                    text::print(&[function]),
                )?;
            }
        }
    }
    for (name, Tally { counts, times }) in tallies {
        println!("{name}");
        counts.iter().for_each(|(what, count)| println!("{count:>10}  {what}"));
        times.iter().for_each(|(what, time)| println!("{:>9.2}s  {what}", time.as_secs_f64()));
    }
    Ok(status)
}
