//! Shrinks a fault in a file that no campaign wrote, with llvm-reduce.

use std::env::temp_dir;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Reduced;
use super::anonymous::{embedded_ir, renamed, without_origin};
use super::bare;
use super::interest::{Interest, meaningless};
use super::report::Shown;
use crate::check::{Outcome, Trial};
use crate::error::{At, Error, Result};
use crate::gate::{Gate, Subject, without_directives};
use crate::llc::{Input, Recipe, fewest};
use crate::native::{NativeRun, Prototype, Reproducer};
use crate::preset::{Preset, Setup, value};
use crate::tool::Tool;
use crate::toolchain::{Compiler, GENEROUS_LIMIT};

/// llvm-reduce's passes that leave a program meaningful, with those that remove most first.
const IR_PASSES: &str = "simplify-conditionals-true simplify-conditionals-false \
    unreachable-basic-blocks basic-blocks simplify-cfg instructions simplify-instructions arguments \
    global-variables functions named-metadata metadata attributes operands-skip operands-to-args \
    instruction-flags function-data module-data target-features-attr";
const MIR_PASSES: &str = "instructions instruction-flags ir-block-references";

/// A refutation of a smaller input may take this long, and four times what the first took.
const LEAST_TIMEOUT: Duration = Duration::from_secs(3);

/// Shrinks the faults in given files.
#[derive(Debug)]
pub struct FileReducer {
    /// What compiles them. It has no baseline.
    pub gate: Gate,
    /// What compiles the driver, if that is not to be the newest clang that llc can read.
    pub clang: Option<PathBuf>,
    /// How long llvm-reduce may take over each fault.
    pub budget: Duration,
    /// A program, and its first argument, that calls [`Interest::test`] with its next two.
    pub tester: (PathBuf, &'static str),
}

/// A function that is refuted or unknown, or on which llc crashes.
#[derive(Debug)]
pub struct Suspect {
    /// The file that it is in.
    pub file: PathBuf,
    /// Its name.
    pub function: String,
    /// What goes wrong.
    pub signature: String,
    input: Input,
    recipe: Recipe,
}

/// An input that has the fault.
struct Case {
    interest: Interest,
    input: Input,
    trial: Trial,
}

impl FileReducer {
    /// The faults in `subject`, with the flags of `preset`, or else of the folder of `--keep` that it
    /// is in, or else of its RUN lines, or else with the gate's alone.
    pub fn suspects(&self, subject: &Subject, preset: Option<Preset>) -> Result<Vec<Suspect>> {
        let (mut found, mut refusal, mut has_run) = (Vec::<Suspect>::new(), None, false);
        for (_, plan) in self.gate.plans_by_any_means(subject, preset) {
            let (recipe, input) = match plan {
                Ok(plan) => plan,
                Err(why) => {
                    refusal = refusal.or(why.reason);
                    continue;
                }
            };
            has_run = true;
            let trials = self.gate.candidate.try_all(&recipe, &input);
            for Trial { name, checked, .. } in
                trials.map_err(|it| Error::content(&subject.path, it))?
            {
                let Some(signature) = checked.group() else { continue };
                if found.iter().all(|it| (&it.function, &it.signature) != (&name, &signature)) {
                    let (file, input, recipe) =
                        (subject.path.clone(), input.clone(), recipe.clone());
                    found.push(Suspect { file, function: name, signature, input, recipe });
                }
            }
        }
        match refusal.filter(|_| !has_run) {
            Some(reason) => Err(Error::content(&subject.path, reason)),
            None => Ok(found),
        }
    }

    /// Shrinks one, and gathers what a bug report needs, for `folder`. There is nothing to report if
    /// the function does not fail by itself.
    pub fn reduce(&self, suspect: &Suspect, folder: PathBuf) -> Result<Option<Reduced>> {
        let scratch = tempfile::tempdir().at(temp_dir())?;
        let Some(mut case) = self.alone(suspect) else { return Ok(None) };
        self.isolate(&mut case)?;
        if !self.budget.is_zero() {
            self.tidy(&mut case)?;
            self.shrink(&mut case, &std::path::absolute(&scratch).at(&scratch)?)?;
            self.tidy(&mut case)?;
        }
        case.adopt(without_origin(&case.input));
        case.drop_flags();
        let Case { interest: Interest { recipe, .. }, input, trial } = case;
        let bench = &self.gate.candidate;
        let shown = Shown { bench, recipe, input, trial: &trial, c: None };
        let run = self.run(&shown)?;
        Ok(Some(shown.report(folder, run)))
    }

    fn alone(&self, Suspect { function, signature, input, recipe, .. }: &Suspect) -> Option<Case> {
        let mut interest = Interest {
            bench: self.gate.candidate.clone(),
            recipe: recipe.clone(),
            signature: signature.clone(),
            is_visible: false,
            is_callable: false,
            meaningless: 0,
            best: PathBuf::new(),
        };
        let input = input.only(std::slice::from_ref(function));
        let (input, start) = (Input { text: without_directives(&input), ..input }, Instant::now());
        let trial = interest.fault_in(&input)?;
        interest.is_visible = trial.is_visible();
        if trial.checked.outcome != Outcome::Unknown {
            let timeout = &mut interest.bench.timeout;
            *timeout = (*timeout).min(LEAST_TIMEOUT + 4 * start.elapsed());
        }
        Some(Case { interest, input, trial })
    }

    /// Makes the input IR if it can be, with one function `f` and only declarations around that.
    fn isolate(&self, case: &mut Case) -> Result<()> {
        if case.input.is_mir
            && let Some(ir) = embedded_ir(&case.input)
        {
            case.adopt(ir);
        }
        if case.input.is_mir {
            return Ok(());
        }
        let name = format!("--func={}", case.trial.name);
        self.filter(case, "llvm-extract", &[&name])?;
        self.filter(case, "opt", &["-strip-debug"])?;
        case.adopt(Input::ir(renamed(&case.input.text, &case.trial.name)));
        case.interest.is_callable = Prototype::of(&case.input.text).is_some();
        Ok(())
    }

    /// Removes at a stroke what few faults depend on, and what would cost llvm-reduce many runs.
    fn tidy(&self, case: &mut Case) -> Result<()> {
        if case.input.is_mir {
            return Ok(());
        }
        for edit in bare::EDITS {
            case.adopt(Input::ir(edit(&case.input.text)));
        }
        self.filter(case, "opt", &["-passes=instsimplify,adce"])?;
        self.filter(case, "opt", &["-passes=strip,strip-dead-prototypes,function(instnamer)"])
    }

    /// Takes what one of LLVM's programs makes of the IR, if that has the fault still.
    fn filter(&self, case: &mut Case, program: &str, flags: &[&str]) -> Result<()> {
        let tool = self.gate.candidate.llc.companion(program)?;
        let finished =
            tool.run(flags.iter().chain(&["-S", "-"]), &case.input.text, GENEROUS_LIMIT)?;
        if finished.succeeded() {
            case.adopt(Input::ir(finished.stdout));
        }
        Ok(())
    }

    fn shrink(&self, case: &mut Case, scratch: &Path) -> Result<()> {
        let tool = self.gate.candidate.llc.companion("llvm-reduce")?;
        let file = |stem: &str| scratch.join(stem).with_extension(case.input.extension());
        let (start, state) = (file("start"), scratch.join("interest.json"));
        (case.interest.best, case.interest.meaningless) = (file("best"), meaningless(&case.input));
        fs::write(&start, &case.input.text).at(&start)?;
        let interest =
            serde_json::to_vec(&case.interest).map_err(|it| Error::content(&state, it))?;
        fs::write(&state, interest).at(&state)?;

        let mut command = tool.command();
        command.env("TMPDIR", scratch).arg("-o").arg(file("out")).arg(&start);
        command.arg("--test").arg(&self.tester.0);
        command.args(["--test-arg", self.tester.1, "--test-arg"]).arg(&state);
        command.arg(format!("--delta-passes={}", passes(&tool, case.input.is_mir)?));
        if case.input.is_mir {
            command.args(case.triple().map(|triple| format!("--mtriple={triple}")));
        }
        let finished = tool.finish(&mut command, "", self.budget)?;
        match fs::read_to_string(&case.interest.best) {
            Ok(text) => case.adopt(Input { text, ..case.input }),
            // It may find that the fault does not survive its own printing, which is no error.
            Err(_) if finished.status.is_none() || finished.stderr.contains("interesting") => {}
            Err(_) => drop(tool.output(finished)?),
        }
        Ok(())
    }

    /// A run under QEMU, or why there is none.
    fn run(
        &self,
        Shown { bench, recipe, input, trial, .. }: &Shown,
    ) -> Result<Result<NativeRun, String>> {
        let triple = trial.compiled.pair().map(|it| Input::mir(it.before.to_string()));
        let setup = triple.and_then(|it| Setup::exact(it.triple()?, recipe.flags.clone()));
        let Some(mut setup) = setup.filter(|_| !input.is_mir) else {
            return Ok(Err("it needs IR, a pair, and a target that QEMU runs".into()));
        };
        // An object is marked with the CPU of the command line, and QEMU refuses a later Hexagon's.
        let target = setup.preset.target;
        let cpu = value(&setup.flags, "mcpu");
        if target.has("hexagon") && cpu.is_none_or(|it| !target.cpus.contains(&it)) {
            setup.flags = recipe.with(&format!("-mcpu={}", target.cpus[0])).flags;
        }
        let run = Compiler::clang(self.clang.as_deref(), &bench.llc).and_then(|clang| {
            Reproducer { llc: &bench.llc, clang: &clang, setup: &setup }.run_ir(&input.text, trial)
        });
        match run {
            Err(missing @ Error::Missing { .. }) => Ok(Err(missing.to_string())),
            run => run,
        }
    }
}

impl Case {
    /// Goes on with `input`, if that has the fault too.
    fn adopt(&mut self, input: Input) {
        if input.text != self.input.text
            && let Some(trial) = self.interest.fault_in(&input)
        {
            (self.input, self.trial) = (input, trial);
        }
    }

    fn drop_flags(&mut self) {
        let mut interest = self.interest.clone();
        let Ok(flags) = fewest::<std::convert::Infallible>(&self.interest.recipe.flags, |flags| {
            interest.recipe.flags = flags.into();
            Ok(interest.fault_in(&self.input).map(|trial| self.trial = trial).is_some())
        });
        self.interest.recipe.flags = flags;
    }

    fn triple(&self) -> Option<String> {
        let printed = self.trial.compiled.pair().map(|it| Input::mir(it.before.to_string()));
        let triple = printed.as_ref().and_then(Input::triple).or(self.input.triple());
        triple.or(value(&self.interest.recipe.flags, "mtriple")).map(String::from)
    }
}

/// Those of the wanted passes that this llvm-reduce has.
fn passes(llvm_reduce: &Tool, is_mir: bool) -> Result<String> {
    let listing = llvm_reduce.run(["--print-delta-passes"], "", GENEROUS_LIMIT)?;
    let known: Vec<_> = [&listing.stdout, &listing.stderr]
        .map(|it| it.split_whitespace())
        .into_iter()
        .flatten()
        .collect();
    let wanted = if is_mir { MIR_PASSES } else { IR_PASSES }.split_whitespace();
    Ok(wanted.filter(|it| known.contains(it)).collect::<Vec<_>>().join(","))
}
