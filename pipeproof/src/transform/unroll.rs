//! Unrolling, and what it says of each loop and array.

use pipeproof_transform::{ArrayDecision, Decision, LoopDecision, Trips, Unrolled, unroll};
use serde_json::{Value, json};

use super::cost::Changed;
use super::{Cost, Transformed, Transformer};
use crate::{Diagnostic, Source};

impl Transformer {
    /// Unrolls loops so that private arrays can live in registers.
    pub fn unroll(&self, input: &Source) -> Result<Transformed<Cost>, Diagnostic> {
        self.weigh(&self.read(input, "unrolled")?, &["loops", "arrays"], |function| {
            let Unrolled { function, loops, arrays } = unroll(function);
            let lines = loops.iter().map(loop_text).chain(arrays.iter().map(array_text)).collect();
            let fields = vec![
                ("loops", loops.iter().map(loop_json).collect()),
                ("arrays", arrays.iter().map(array_json).collect()),
            ];
            Changed { function, lines, fields }
        })
    }
}

fn loop_text(LoopDecision { header, line, trips, decision }: &LoopDecision) -> String {
    let trips = match trips {
        Trips::Constant { count: 1, .. } => ", 1 trip".into(),
        Trips::Constant { count, .. } => format!(", {count} trips"),
        Trips::Many | Trips::Unknown => String::new(),
    };
    let done = match decision {
        Decision::Full { .. } => "is unrolled in full".into(),
        Decision::Partial { count, .. } => format!("is unrolled {count} times"),
        Decision::Rolled(_) => "stays rolled".into(),
    };
    format!("loop {header} (line {line}{trips}) {done}: {decision}")
}

fn loop_json(LoopDecision { header, line, trips, decision }: &LoopDecision) -> Value {
    let (word, copies) = match *decision {
        Decision::Full { .. } => ("full", trips.constant()),
        Decision::Partial { count, .. } => ("partial", Some(count)),
        Decision::Rolled(_) => ("rolled", Some(1)),
    };
    json!({
        "loop": **header,
        "line": line,
        "trips": trips.constant(),
        "decision": word,
        "copies": copies,
        "reason": decision.to_string(),
    })
}

fn array_text(ArrayDecision { name, outcome }: &ArrayDecision) -> String {
    match outcome {
        Ok(1) => format!("@{name} becomes 1 value"),
        Ok(cells) => format!("@{name} becomes {cells} values"),
        Err(reason) => format!("@{name} stays in memory: {reason}"),
    }
}

fn array_json(ArrayDecision { name, outcome }: &ArrayDecision) -> Value {
    json!({ "array": **name, "values": outcome.ok(), "reason": outcome.err().map(|it| it.to_string()) })
}
