//! Measures the validator on injected faults: `cargo run --example faults -- DIR`.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use arbitrary::Unstructured;
use clap::Parser;
use pipeproof_fuzzgen::{Broken, Case, Detection, FaultKind, Format, Specimen, TestCase, entropy};
use pipeproof_interp::Explanation;
use pipeproof_validator::{Options, Verdict, validate};

/// How often a kind is tried on one pair before the next pair is taken.
const ATTEMPTS: usize = 6;
/// The most faults of one kind that one turn of a pair gives.
const PER_PAIR: u64 = 2;
/// The turns allowed for each fault that is wanted of a kind. MIR pairs are few, and run out of
/// new faults of some kinds.
const LOOP_TURNS: u64 = 20;
const MIR_TURNS: u64 = 4;

#[derive(Parser)]
struct Arguments {
    /// Folders of MIR pairs. Those that are proved are broken in turn.
    mir: Vec<PathBuf>,
    /// How many faults that matter to make of each kind, in generated `.loop` pairs.
    #[arg(long, default_value_t = 50)]
    each_loop: u64,
    /// The same in MIR pairs.
    #[arg(long, default_value_t = 30)]
    each_mir: u64,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// The seconds that the validator may take for a pair.
    #[arg(long, default_value_t = 20)]
    timeout: u64,
    /// Print each diagnosis that blames another line than the edited one.
    #[arg(long)]
    misses: bool,
    /// Write each pair that is not refuted here.
    #[arg(long)]
    failures: Option<PathBuf>,
}

#[derive(Clone, Copy, Default)]
struct Row {
    mattered: u64,
    refuted: u64,
    unknown: u64,
    failed: u64,
    /// Refutations that blame the line that was edited.
    pinpointed: u64,
    /// Faults that no run showed to matter, which are not checked.
    wasted: u64,
    time: Duration,
}

struct Sweep {
    arguments: Arguments,
    rows: BTreeMap<(Format, FaultKind), Row>,
    seen: HashSet<u64>,
    hasher: RandomState,
}

impl Sweep {
    /// Breaks the pairs that `draw` gives until each of `kinds` has `wanted` faults that matter,
    /// or has had its turns.
    fn run(
        &mut self,
        kinds: &[FaultKind],
        wanted: u64,
        turns: u64,
        mut draw: impl FnMut(u64) -> Option<Specimen>,
    ) {
        let mut open: Vec<(FaultKind, u64)> = kinds.iter().map(|&kind| (kind, wanted)).collect();
        for seed in self.arguments.from + 1..=self.arguments.from + wanted * turns {
            if open.iter().all(|&(_, left)| left == 0) {
                break;
            }
            if seed.is_multiple_of(50) {
                eprintln!("seed {seed}: {} faults to go", open.iter().map(|it| it.1).sum::<u64>());
            }
            let Some(right) = draw(seed) else { continue };
            let bytes = entropy(!seed);
            let mut choices = Unstructured::new(&bytes);
            for (kind, left) in open.iter_mut().filter(|(_, left)| *left > 0) {
                let faults = (0..ATTEMPTS).filter_map(|_| right.inject(*kind, &mut choices));
                let checked = faults.filter(|broken| self.check(broken, seed));
                *left -= checked.take((*left).min(PER_PAIR) as usize).count() as u64;
            }
        }
    }

    /// Checks a fault if it is new and matters, and says whether it is.
    fn check(&mut self, broken: &Broken, seed: u64) -> bool {
        let text = broken.specimen.functions().map(ToString::to_string);
        if !self.seen.insert(self.hasher.hash_one(text)) {
            return false;
        }
        let row = self.rows.entry((broken.specimen.format(), broken.kind)).or_default();
        let Some(shown) = broken.witness() else {
            row.wasted += 1;
            return false;
        };
        let started = Instant::now();
        let detection = broken.check(Some(&shown), Duration::from_secs(self.arguments.timeout));
        row.time += started.elapsed();
        row.mattered += 1;
        let failure: TestCase = match detection {
            Ok(Detection::Refuted(explanation)) => {
                row.refuted += 1;
                let is_pinpointed = explanation.as_ref().is_some_and(|it| it.line == broken.line);
                row.pinpointed += u64::from(is_pinpointed);
                if self.arguments.misses && !is_pinpointed {
                    print_miss(broken, explanation.as_deref());
                }
                return true;
            }
            Ok(other) => {
                row.unknown += 1;
                broken.test_case(&format!("{other:?}\nIt differs on {shown:x?}."))
            }
            Err(failure) => {
                row.failed += 1;
                *failure
            }
        };
        let name = format!("{:?}-{seed}-{}", broken.kind, self.seen.len());
        eprintln!("{name}: {}", failure.remark.replace('\n', " "));
        if let Some(folder) = &self.arguments.failures {
            failure.save(folder, &name).expect("the folder can be written");
        }
        true
    }
}

fn print_miss(broken: &Broken, explanation: Option<&Explanation>) {
    let quote = |line: u32| {
        let text = broken.specimen.after_text().lines().nth((line as usize).saturating_sub(1));
        format!("{line}: {}", text.unwrap_or_default().trim())
    };
    let blame = explanation.map(|it| format!("{}\n    {}: {it}", quote(it.line), it.kind()));
    println!(
        "{:?} at {}\n  blamed {}",
        broken.kind,
        quote(broken.line),
        blame.unwrap_or("nothing".into())
    );
}

fn is_proved(specimen: &Specimen) -> bool {
    let [before, after] = specimen.functions();
    let options = Options { timeout: Duration::from_secs(2), ..Options::default() };
    matches!(validate(before, after, &options), Verdict::Proved(_))
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let (each_loop, each_mir) = (arguments.each_loop, arguments.each_mir);
    let pairs =
        arguments.mir.iter().flat_map(|it| Specimen::mir_pairs(it).expect("a readable folder"));
    let mut pairs: Vec<Specimen> = pairs.filter(is_proved).collect();
    fastrand::Rng::with_seed(arguments.from).shuffle(&mut pairs);
    let mut sweep = Sweep {
        arguments,
        rows: BTreeMap::new(),
        seen: HashSet::new(),
        hasher: RandomState::new(),
    };
    sweep.run(&FaultKind::ALL, each_loop, LOOP_TURNS, |seed| {
        let case = Case::arbitrary(&mut Unstructured::new(&entropy(seed)));
        Specimen::of_case(&case).filter(|_| case.after.loops.iter().any(|it| it.outcome.is_ok()))
    });
    let kinds: Vec<_> =
        FaultKind::ALL.into_iter().filter(|&it| it != FaultKind::FarCounter).collect();
    sweep.run(&kinds, each_mir, MIR_TURNS, |seed| {
        pairs.get((seed as usize).checked_rem(pairs.len())?).cloned()
    });

    println!("{:<24} matter refuted unknown failed pinpointed wasted seconds", "");
    let mut total = Row::default();
    let print = |name: String, row: Row| {
        let Row { mattered, refuted, unknown, failed, pinpointed, wasted, time } = row;
        let seconds = time.as_secs_f64();
        println!(
            "{name:<24} {mattered:>6} {refuted:>7} {unknown:>7} {failed:>6} {pinpointed:>10} {wasted:>6} {seconds:>7.1}"
        );
    };
    for (&(format, kind), &row) in &sweep.rows {
        print(format!("{} {kind:?}", format.extension()), row);
        total = Row {
            mattered: total.mattered + row.mattered,
            refuted: total.refuted + row.refuted,
            unknown: total.unknown + row.unknown,
            failed: total.failed + row.failed,
            pinpointed: total.pinpointed + row.pinpointed,
            wasted: total.wasted + row.wasted,
            time: total.time + row.time,
        };
    }
    print("all".into(), total);
    let is_good =
        total.mattered > 0 && total.failed == 0 && 100 * total.refuted >= 99 * total.mattered;
    if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
