//! Fuzzes the text of MIR against llc and QEMU: `cargo run --example mutants -- 20000`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use pipeproof_campaign::{Answer, Bench, Compiler, Edit, Error, Escape, Fate, Fuzzer, Tally};

#[derive(Parser)]
struct Arguments {
    /// How many mutants to make.
    mutants: usize,
    /// Decides the functions and the edits.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many mutants to make of each function.
    #[arg(long, default_value = "160")]
    per_function: NonZeroUsize,
    /// Inject faults among scalable vectors, and have QEMU judge the refutations too.
    #[arg(long)]
    scalable: bool,
    /// The llc that makes the pairs, and judges the mutants.
    #[arg(long, default_value = "llc-22")]
    llc: PathBuf,
    /// Where each failure is written, as soon as it is found.
    #[arg(long, default_value = "target/mutants")]
    failures: PathBuf,
}

fn main() -> ExitCode {
    let start = Instant::now();
    match run(&Arguments::parse()) {
        Ok(failures) => {
            println!("{failures} failures, in {:.0?}", start.elapsed());
            ExitCode::from(u8::from(failures > 0))
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Gives the number of failures.
fn run(arguments: &Arguments) -> Result<usize, Error> {
    let llc = Compiler::llc(&arguments.llc)?;
    let fuzzer = Fuzzer {
        clang: Compiler::clang(None, &llc)?,
        bench: Bench { llc, timeout: Duration::from_secs(5), certify: false },
        seed: arguments.seed,
        mutants: arguments.mutants,
        per_function: arguments.per_function.get(),
    };
    let keep = |escape: &Escape| {
        println!("{}", escape.headline());
        if let Err(error) = escape.write(&arguments.failures) {
            eprintln!("error: {error}");
        }
    };
    if arguments.scalable {
        let all = fuzzer.inject_scalable(|share| {
            for (fate, escape) in &share.notable {
                print!("{fate:?}: ");
                keep(escape);
            }
        })?;
        all.fates.iter().for_each(|(fate, count)| println!("{count:>8} {fate:?}"));
        return Ok(all.fates.get(&Fate::Escaped).copied().unwrap_or(0));
    }
    let tally = fuzzer.run(|share| share.escapes.iter().for_each(keep))?;
    print(&tally);
    Ok(tally.escapes.len())
}

fn print(tally: &Tally) {
    let row = |name: &str, cells: Vec<String>| {
        println!("{name:<14}{}", cells.iter().map(|it| format!("{it:>10}")).collect::<String>());
    };
    let counts = |edits: &[Edit]| {
        let count = |answer| edits.iter().filter_map(|&it| tally.answers.get(&(it, answer))).sum();
        let failed =
            tally.escapes.iter().filter(|it| it.edit.is_some_and(|it| edits.contains(&it)));
        let counts = Answer::ALL.into_iter().map(count).chain([failed.count()]);
        counts.map(|count: usize| count.to_string()).collect()
    };
    row("", Answer::ALL.iter().map(|it| format!("{it:?}")).chain(["Failures".into()]).collect());
    for edit in Edit::ALL {
        row(&format!("{edit:?}"), counts(&[edit]));
    }
    row("All", counts(&Edit::ALL));
    for (triple, judged) in &tally.judged {
        println!("{judged} passes judged for {triple}");
    }
    println!("{} functions skipped, since BEFORE does not compile or run", tally.skipped);
}
