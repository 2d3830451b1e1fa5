//! Writes one time step of a pipeline, in which each stage works on another iteration.

use super::body::{Body, Kind, Slots, Use};
use crate::source::{Operand, Source};

/// The iteration that a stage works on: its index, and the condition on which it exists.
pub(super) type Work = Option<(Operand, Option<Operand>)>;

/// What passes from one time step to the next.
#[derive(Clone)]
pub(super) struct Registers {
    /// For each operation, its results from the latest step backwards, as far as they are needed.
    pub(super) results: Vec<Vec<Operand>>,
    /// For each operation on a ring, the counter from which it finds its slot.
    pub(super) turns: Vec<Option<Operand>>,
}

impl Registers {
    pub(super) fn new(body: &Body) -> Self {
        let operations = &body.operations;
        let depth = |position: usize| {
            let uses = operations
                .iter()
                .flat_map(|user| user.uses().into_iter().map(|it| (user.stage, it)));
            let ages =
                uses.filter(|it| it.1.of == position).map(|(stage, it)| age(body, stage, it));
            vec!["7".to_owned(); ages.max().unwrap_or(0)]
        };
        let turn = |kind| matches!(kind, Kind::Put(_) | Kind::Take(_)).then(|| "0".to_owned());
        Self {
            results: (0..operations.len()).map(depth).collect(),
            turns: operations.iter().map(|it| turn(it.kind)).collect(),
        }
    }

    /// Each register, with its type.
    pub(super) fn all(&mut self) -> impl Iterator<Item = (&'static str, &mut Operand)> {
        let results = self.results.iter_mut().flatten().map(|it| ("i32", it));
        results.chain(self.turns.iter_mut().flatten().map(|it| ("i64", it)))
    }
}

/// How many steps ago the operand of an operation in `stage` was computed.
fn age(body: &Body, stage: usize, operand: Use) -> usize {
    stage - body.operations[operand.of].stage + usize::from(operand.is_carried)
}

/// Writes a step, in which `work` says what each stage does.
pub(super) fn write(out: &mut Source, body: &Body, registers: &mut Registers, work: &[Work]) {
    let mut now: Vec<Operand> = Vec::new();
    for (position, operation) in body.operations.iter().enumerate() {
        let old = registers.results[position].first().map_or("0", String::as_str).to_owned();
        let Some((index, guard)) = &work[operation.stage] else {
            now.push(old);
            continue;
        };
        let read = |operand: Use| match age(body, operation.stage, operand) {
            0 => now[operand.of].clone(),
            age => registers.results[operand.of][age - 1].clone(),
        };
        let operands: Vec<Operand> = operation.uses().into_iter().map(read).collect();
        let place = match &mut registers.turns[position] {
            Some(turn) => slot(out, body, turn),
            None => element(out, body, position, index),
        };
        let is_branch =
            body.branches || matches!(operation.kind, Kind::Choice(_) | Kind::Store(_, Some(_)));
        let run = |out: &mut Source, suffix: &str| {
            perform(out, operation.kind, (&place, suffix), &operands, (body.index, index))
        };
        let result = match guard {
            Some(guard) if is_branch => either(out, guard, |out| run(out, ""), |_| "0".into()),
            Some(guard) => run(out, &format!(" if {guard}")),
            None => run(out, ""),
        };
        now.push(match guard {
            Some(guard) if body.is_carried(position) => {
                out.value("kept", format_args!("select i32 {guard}, {result}, {old}"))
            }
            _ => result,
        });
    }
    for (history, result) in registers.results.iter_mut().zip(now) {
        history.insert(0, result);
        history.pop();
    }
}

/// Writes one operation. An access is to `place`, and ends in `suffix`.
fn perform(
    out: &mut Source,
    kind: Kind,
    (place, suffix): (&str, &str),
    operands: &[Operand],
    (ty, index): (&str, &str),
) -> Operand {
    let load = |out: &mut Source| out.value("x", format_args!("load i32 [{place}]{suffix}"));
    let store = |out: &mut Source| {
        out.line(format_args!("store i32 [{place}], {}{suffix}", operands[0]));
        "0".to_owned()
    };
    let is_odd = |out: &mut Source, value: &str| {
        let low = out.value("low", format_args!("and i32 {value}, 1"));
        out.value("odd", format_args!("ne {low}, 0"))
    };
    match kind {
        Kind::Index => {
            let index = out.value("x", format_args!("copy {ty} {index}"));
            if ty == "i32" { index } else { out.value("x", format_args!("trunc i32 {index}")) }
        }
        Kind::Load | Kind::Take(_) => load(out),
        Kind::Binary(name, ..) => {
            out.value("x", format_args!("{name} i32 {}", operands.join(", ")))
        }
        Kind::Store(_, None) | Kind::Put(_) => store(out),
        Kind::Store(_, Some(_)) => {
            let odd = is_odd(out, &operands[1]);
            either(out, &odd, store, |_| "0".into())
        }
        Kind::Choice(_) => {
            let (odd, value) = (is_odd(out, &operands[0]), &operands[0]);
            either(out, &odd, load, |out| out.value("x", format_args!("mul i32 {value}, {value}")))
        }
    }
}

/// A branch on `condition`, and the result of the arm that runs.
fn either(
    out: &mut Source,
    condition: &str,
    then: impl FnOnce(&mut Source) -> Operand,
    otherwise: impl FnOnce(&mut Source) -> Operand,
) -> Operand {
    let name = out.name("if");
    out.line(format_args!("br {condition}, {name}.then, {name}.else"));
    out.label(format!("{name}.then"));
    let first = then(out);
    out.line(format_args!("jump {name}.end"));
    let (from, second) = (out.label(format!("{name}.else")), otherwise(out));
    out.line(format_args!("jump {name}.end"));
    let other = out.label(format!("{name}.end"));
    out.value("x", format_args!("phi i32 [{from}: {first}, {other}: {second}]"))
}

/// The address of an element of the array that the operation at `position` has to itself.
fn element(out: &mut Source, body: &Body, position: usize, index: &str) -> Operand {
    if matches!(body.operations[position].kind, Kind::Index | Kind::Binary(..)) {
        return Operand::new();
    }
    let mut wide = out.value("wide", format_args!("copy {} {index}", body.index));
    if body.index == "i32" {
        wide = out.value("wide", format_args!("sext i64 {wide}"));
    }
    let offset = out.value("offset", format_args!("shl {wide}, 2"));
    out.value("address", format_args!("add %array{position}, {offset}"))
}

/// The address of the slot that `turn` has come to. That then moves on.
fn slot(out: &mut Source, body: &Body, turn: &mut Operand) -> Operand {
    let (style, count) = body.slots;
    let number = match style {
        Slots::Masked => out.value("slot", format_args!("and i64 {turn}, {}", count - 1)),
        Slots::Remainder => out.value("slot", format_args!("urem i64 {turn}, {count}")),
        Slots::Wrapping => turn.clone(),
    };
    *turn = out.value("turn", format_args!("add i64 {turn}, 1"));
    if style == Slots::Wrapping {
        let fits = out.value("fits", format_args!("slt {turn}, {count}"));
        *turn = out.value("turn", format_args!("select {fits}, {turn}, 0"));
    }
    let offset = out.value("offset", format_args!("shl i64 {number}, 2"));
    out.value("address", format_args!("add @ring, {offset}"))
}
