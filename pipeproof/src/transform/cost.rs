//! What unrolling and vectorising share: each function's size and cycles, before and after.

use std::sync::Arc;
use std::time::Duration;

use pipeproof_interp::{Pair, sample};
use pipeproof_ir::Function;
use pipeproof_transform::code_size;
use pipeproof_verdict::raw::{self, printable};
use serde_json::{Value, json};

use super::{Input, LEAST_TIME, Rewrite, Transformed, Transformer};
use crate::source::Sources;
use crate::{Diagnostic, JSON_VERSION, Verdict, machine, wording};

/// The most instructions of a run whose cycles are reported.
const TIMED_STEPS: u64 = 1 << 24;

/// What a function costs, before and after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// Its instructions.
    pub size: [usize; 2],
    /// Its modelled cycles, unless a run is too long for the limits or does not return.
    pub cycles: Option<[u64; 2]>,
}

/// One function's result, and what the transform has to say of it.
pub(super) struct Changed {
    pub(super) function: Function,
    pub(super) lines: Vec<String>,
    pub(super) fields: Vec<(&'static str, Value)>,
}

impl Changed {
    fn nothing(function: &Function, lists: &[&'static str]) -> Self {
        let fields = lists.iter().map(|&name| (name, json!([]))).collect();
        Self { function: function.clone(), lines: Vec::new(), fields }
    }
}

impl Transformer {
    /// `lists` names the [`Changed::fields`], which are empty where `transform` is late.
    pub(super) fn weigh(
        &self,
        input: &Input,
        lists: &[&'static str],
        transform: impl Fn(&Function) -> Changed + Send + Sync + 'static,
    ) -> Result<Transformed<Cost>, Diagnostic> {
        let (transform, timeout) = (Arc::new(transform), self.options.timeout);
        let time = input.left_of(timeout).max(LEAST_TIME);
        let attempt = |function: &Function| {
            let (transform, own) = (transform.clone(), function.clone());
            let changed = raw::within(time, move || transform(&own));
            let is_late = changed.is_none();
            (changed.unwrap_or_else(|| Changed::nothing(function, lists)), is_late)
        };
        let (results, late): (Vec<Changed>, Vec<bool>) = input.functions().map(attempt).unzip();
        let functions: Vec<Function> = results.iter().map(|it| it.function.clone()).collect();
        let (output, mut verdicts) = self.validate(input, &functions, input.left_of(timeout))?;
        for (verdict, _) in verdicts.iter_mut().zip(late).filter(|&(_, is_late)| is_late) {
            *verdict = raw::timed_out("the time limit was reached while it was being transformed");
        }
        let time = input.left_of(raw::patience(timeout));
        let (sources, machine) =
            (Sources { before: input.source, after: &output }, self.machine.name());
        let rewrite = |((before, result), verdict): ((_, &Changed), _)| {
            let cost = self.cost([before, &result.function], &verdict, time);
            Rewrite {
                function: result.function.name.to_string(),
                details: cost,
                diagnostic: Diagnostic(cost.text(&sources, machine, result, &verdict)),
                json: vec![cost.json(&sources, machine, result, &verdict).to_string()],
                verdict,
            }
        };
        let functions = input.functions().zip(&results).zip(verdicts).map(rewrite).collect();
        Ok(Transformed::new(functions, output, None))
    }

    fn cost(&self, functions: [&Function; 2], verdict: &Verdict, time: Duration) -> Cost {
        let ([before, after], machine, trips) =
            (functions.map(Function::clone), self.machine.clone(), self.trips);
        let count = move || {
            let (pair, inputs) = (Pair::new(&before, &after), sample(&before, trips, 0));
            let cycles = |program| machine::cycles(&machine, program, &inputs, TIMED_STEPS);
            Some([cycles(pair.before())?, cycles(pair.after())?])
        };
        let can_run = verdict.passes() || matches!(verdict, Verdict::Unknown(_));
        let cycles = can_run.then(|| raw::within(time, count)).flatten().flatten();
        Cost { size: functions.map(code_size), cycles }
    }
}

impl Cost {
    fn json(&self, sources: &Sources, machine: &str, result: &Changed, verdict: &Verdict) -> Value {
        let mut object = json!({
            "version": JSON_VERSION,
            "before": sources.before.path.to_string_lossy(),
            "after": sources.after.path.to_string_lossy(),
            "function": *result.function.name,
            "verdict": verdict.name(),
            "reason": match verdict {
                Verdict::Unknown(unknown) => Some(&unknown.reason),
                Verdict::Refuted(refutation) => Some(&refutation.reason),
                _ => None,
            },
            "machine": machine,
            "size": { "before": self.size[0], "after": self.size[1] },
            "cycles": self.cycles.map(|[before, after]| json!({ "before": before, "after": after })),
        });
        result.fields.iter().for_each(|(name, value)| object[name] = value.clone());
        object
    }

    fn text(
        &self,
        sources: &Sources,
        machine: &str,
        result: &Changed,
        verdict: &Verdict,
    ) -> String {
        let ([before, after], name) = (self.size, &result.function.name);
        let size = format!("size {before} -> {after} ({:.2}x)", after as f64 / before as f64);
        let cycles = match self.cycles {
            Some([before, after]) => {
                format!("cycles {before} -> {after} (speed {:.2}x)", before as f64 / after as f64)
            }
            None => "cycles not counted: the run is too long, or does not return".into(),
        };
        let details =
            result.lines.iter().cloned().chain([size, cycles]).map(|it| format!("  {it}"));
        let lines = [format!("{name}, on {}", machine)].into_iter().chain(details);
        let text: String = lines.map(|line| printable(line.trim_end()) + "\n").collect();
        text + &wording::render(sources, name, verdict, None)
    }
}
