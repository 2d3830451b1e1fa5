//! Vectorising, and what it says of each loop.

use pipeproof_transform::{Candidate, Strategy, TermReport, VectorReport, Vectorized, vectorize};
use serde_json::{Value, json};

use super::cost::Changed;
use super::{Cost, Transformed, Transformer};
use crate::{Diagnostic, Source};

impl Transformer {
    /// Vectorises the loops that sum integers.
    pub fn vectorize(&self, input: &Source) -> Result<Transformed<Cost>, Diagnostic> {
        let machine = self.machine.0.clone();
        self.weigh(&self.read(input, "vectorised")?, &["loops"], move |function| {
            let Vectorized { function, loops } = vectorize(function, &machine);
            let fields = vec![("loops", loops.iter().map(loop_json).collect())];
            Changed { function, lines: loops.iter().flat_map(loop_text).collect(), fields }
        })
    }
}

const SCALAR_IS_CHEAPEST: &str = "no vector form costs less";

fn strategy(row: &Candidate) -> &'static str {
    row.strategy.map_or("scalar", Strategy::name)
}

fn instructions(row: &Candidate) -> Vec<&str> {
    row.terms.iter().filter_map(|term| term.instruction.as_deref()).collect()
}

fn loop_text(VectorReport { header, line, outcome }: &VectorReport) -> Vec<String> {
    let title = format!("loop {header} (line {line})");
    let table = match outcome {
        Ok(table) => table,
        Err(obstacle) => return vec![format!("{title} is left alone: {obstacle}")],
    };
    let chosen = &table.rows[table.chosen];
    let mut lines = vec![match chosen.width {
        1 => format!("{title} is left alone: {SCALAR_IS_CHEAPEST}"),
        width => format!("{title} is vectorised at width {width}"),
    }];
    lines.extend(chosen.terms.iter().map(|term| format!("  {}: {}", term.sum, term.pattern)));
    lines.push("    width  strategy   a trip  an iteration  fused".into());
    lines.extend(table.rows.iter().enumerate().map(|(at, row)| {
        let (mark, each) = (if at == table.chosen { '*' } else { ' ' }, row.cost_per_iteration());
        let (Candidate { width, cost, .. }, fused) = (row, instructions(row).join(", "));
        format!("  {mark} {width:>5}  {:<9} {cost:>7.2} {each:>13.2}  {fused}", strategy(row))
    }));
    lines
}

fn loop_json(VectorReport { header, line, outcome }: &VectorReport) -> Value {
    let table = outcome.as_ref().ok();
    let chosen = table.map(|table| &table.rows[table.chosen]);
    let term = |TermReport { sum, pattern, instruction }: &TermReport| {
        let pattern = pattern.to_string();
        json!({ "sum": sum, "pattern": pattern, "instruction": instruction })
    };
    let row = |row: &Candidate| {
        let (Candidate { width, cost, .. }, fused) = (row, instructions(row));
        json!({ "width": width, "strategy": strategy(row), "cost": cost, "fused": fused })
    };
    json!({
        "loop": **header,
        "line": line,
        "width": chosen.map_or(1, |chosen| chosen.width),
        "strategy": chosen.map_or("scalar", strategy),
        "reason": match outcome {
            Ok(table) => (table.chosen == 0).then(|| SCALAR_IS_CHEAPEST.to_owned()),
            Err(obstacle) => Some(obstacle.to_string()),
        },
        "terms": chosen.iter().flat_map(|chosen| &chosen.terms).map(term).collect::<Value>(),
        "costs": table.iter().flat_map(|table| &table.rows).map(row).collect::<Value>(),
    })
}
