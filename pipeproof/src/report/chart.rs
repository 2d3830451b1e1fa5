//! Stages against iterations: a row for each iteration, and time from left to right.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use maud::{Markup, html};
use pipeproof_interp::{Counterpart, Fault, Instance};
use pipeproof_ir::Line;

use super::figure::Figure;
use super::runs::LoopRun;
use super::schedule::essential;

/// Of a longer run, this many iterations around the fault are shown.
const MAX_ROWS: u64 = 64;

/// What one visit to a block does of one stage of one iteration. If it works on no other
/// iteration, all its stages share a cell.
#[derive(Default)]
struct Cell<'r> {
    stages: BTreeSet<u64>,
    steps: Vec<&'r Counterpart>,
}

/// A visit to a block, and a step of time within it.
type Column = (usize, u64);

/// The executions in BEFORE that a witness's explanation is about.
#[derive(Default)]
struct Marks<'a> {
    faulty: Option<&'a Counterpart>,
    /// Each with what it has to do with the fault.
    related: Vec<(&'a Instance, &'static str)>,
    /// One that AFTER never makes.
    lost: Option<&'a Instance>,
}

fn is(step: &Counterpart, instance: &Instance) -> bool {
    (step.before_line, Some(step.iteration)) == (instance.line, instance.iteration)
}

impl<'a> Marks<'a> {
    fn new(figure: &Figure<'a>, run: &'a LoopRun) -> Self {
        let Some(replay) = figure.replay else { return Self::default() };
        let step_of = |instance| run.steps.iter().rfind(|step| is(step, instance));
        let wrong = || run.steps.iter().filter(|step| step.is_wrong);
        let blamed = wrong().find(|step| figure.fault.is_some_and(|it| it.line == step.line));
        let mut marks = Self { faulty: blamed.or(wrong().next()), ..Self::default() };
        match replay.explanation.as_ref().map(|it| &it.fault) {
            Some(Fault::WrongOperand { actual, expected, .. }) => {
                // A wrong value may go straight out of the loop, and mislead nothing in it.
                marks.faulty =
                    marks.faulty.or_else(|| actual.iter().chain([expected]).find_map(step_of));
                marks.related.push((expected, "expected"));
                marks.related.extend(actual.iter().map(|actual| (actual, "read instead")));
            }
            Some(Fault::UndefinedOperand { expected } | Fault::Overwrites { expected, .. }) => {
                marks.faulty = marks.faulty.or_else(|| step_of(expected));
                marks.related.push((expected, "expected"));
            }
            Some(Fault::Reordered { first, second, .. }) => {
                marks.faulty = step_of(second).or(marks.faulty);
                marks.related.push((first, "must come first"));
            }
            Some(
                Fault::ChangedOperation { expected: it }
                | Fault::WrongAddress { access: it, .. }
                | Fault::Extra { repeats: Some(it), .. },
            ) => marks.faulty = step_of(it).or(marks.faulty),
            Some(Fault::Lost { missing, .. }) if missing.iteration.is_some() => {
                (marks.faulty, marks.lost) = (None, Some(missing));
            }
            _ => {}
        }
        marks
    }

    fn rows(&self, run: &LoopRun) -> Range<u64> {
        let end = run.steps.iter().map(|step| step.iteration + 1).fold(run.trip_count, u64::max);
        let focus =
            self.faulty.map(|step| step.iteration).or(self.lost.and_then(|it| it.iteration));
        let start = focus.unwrap_or(0).saturating_sub(MAX_ROWS / 2);
        let start = start.min(end.saturating_sub(MAX_ROWS));
        start..end.min(start + MAX_ROWS)
    }
}

/// The iterations that the chart shows.
pub(super) fn rows(figure: &Figure, run: &LoopRun) -> Range<u64> {
    Marks::new(figure, run).rows(run)
}

fn cells<'r>(
    figure: &Figure,
    steps: impl Iterator<Item = &'r Counterpart>,
) -> BTreeMap<(Column, u64), Cell<'r>> {
    let steps: Vec<_> = steps.collect();
    let mut cells = BTreeMap::<_, Cell>::new();
    for visit in steps.chunk_by(|a, b| a.visit == b.visit) {
        let is_alone = visit.iter().all(|step| step.iteration == visit[0].iteration);
        for &step in visit {
            let stage = figure.schedule.stages.get(&step.before_line).copied();
            let column =
                (step.visit, if is_alone { 0 } else { step.iteration + stage.unwrap_or(0) });
            let cell = cells.entry((column, step.iteration)).or_default();
            cell.stages.extend(stage);
            cell.steps.push(step);
        }
    }
    cells
}

pub(super) fn render(figure: &Figure) -> Markup {
    let Some(run) = figure.run.as_ref().filter(|run| !run.steps.is_empty()) else {
        return html! { p.aside { "There is no chart: no run was found that does this loop's work." } };
    };
    let marks = Marks::new(figure, run);
    let rows = marks.rows(run);
    let mut steps: Vec<_> = essential(run).filter(|step| rows.contains(&step.iteration)).collect();
    steps.extend(marks.faulty.filter(|faulty| !steps.contains(faulty)));
    steps.sort_by_key(|step| step.visit);
    let cells = cells(figure, steps.into_iter());
    let columns: BTreeSet<Column> = cells.keys().map(|&(column, _)| column).collect();
    let columns: Vec<Column> = columns.into_iter().collect();
    // The grid counts from 1, and has a row and a column of labels.
    let x = |column: &Column| columns.partition_point(|it| it < column) + 2;
    let y = |iteration: u64| iteration - rows.start + 2;
    let lost = marks.lost.and_then(|it| Some((it, it.iteration.filter(|it| rows.contains(it))?)));
    html! {
        h4 {
            "Stages in " @if figure.replay.is_some() { "the witness's run" } @else { "a sample run" }
            " of " (run.trip_count) " iteration" @if run.trip_count != 1 { "s" }
        }
        div.scrolls { div.chart {
            @for visit in columns.chunk_by(|a, b| a.0 == b.0) {
                @let block = run.timeline.path[visit[0].0];
                div.visit style={ "grid-area:1/" (x(&visit[0])) "/" (y(rows.end)) "/span " (visit.len()) } {}
                div.heading style={ "grid-area:1/" (x(&visit[0])) "/2/span " (visit.len()) } {
                    code { (figure.after.name(block)) }
                    (figure.schedule.roles.get(&block).unwrap_or(&""))
                }
            }
            @for iteration in rows.clone() {
                div.iteration.surplus[iteration >= run.trip_count] data-iteration=(iteration)
                    style={ "grid-area:" (y(iteration)) "/1" } {
                    @if iteration == rows.start { "iteration " } (iteration)
                }
            }
            @for ((column, iteration), cell) in &cells {
                (cell.render(&marks, y(*iteration), x(column)))
            }
            @if let Some((missing, iteration)) = lost {
                div.heading style={ "grid-area:1/" (columns.len() + 2) } { "never" br; "runs" }
                b.faulty title=(missing) style={ "grid-area:" (y(iteration)) "/" (columns.len() + 2) } { "✕" }
            }
        } }
        p.legend {
            @if figure.schedule.stages.is_empty() {
                span { "No run was found in which iterations overlap, so there are no stages to show." }
            } @else {
                span { b style="--stage:0" { "0" } "stage" }
            }
            @if marks.faulty.is_some() || lost.is_some() { span { b.faulty {} "faulty instance" } }
            @if cells.values().any(|cell| cell.steps.iter().any(|step| step.is_wrong)) {
                span { b.wrong {} "has a wrong value" }
            }
            @for (instance, role) in marks.related.iter().filter(|it| it.0.iteration.is_some()) {
                span { b.related {} (role) ": " (instance) }
            }
        }
    }
}

impl Cell<'_> {
    fn render(&self, marks: &Marks, row: u64, column: usize) -> Markup {
        let (first, last) = (self.stages.first().unwrap_or(&0), self.stages.last().unwrap_or(&0));
        let is_faulty = self.steps.iter().any(|&step| Some(step) == marks.faulty);
        let is_wrong = self.steps.iter().any(|step| step.is_wrong);
        let holds = |instance| self.steps.iter().any(|step| is(step, instance));
        let related = marks.related.iter().find(|(instance, _)| holds(instance));
        let lines: Vec<String> =
            self.steps.iter().map(|step| Line::to_string(&step.line)).collect();
        html! {
            b.faulty[is_faulty].wrong[is_wrong].related[related.is_some()]
                title=[related.map(|(instance, role)| format!("{role}: {instance}"))]
                data-iteration=(self.steps[0].iteration) data-after=(lines.join(" "))
                style={ "grid-area:" (row) "/" (column) ";--stage:" (first) } {
                @if self.stages.is_empty() { "·" } @else { (first) @if first != last { "–" (last) } }
            }
        }
    }
}
