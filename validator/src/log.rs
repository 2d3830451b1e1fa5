//! Guesses and failures in the functions' own names, for `tracing`.

use pipeproof_checker::{Cell, Formula, Invariant, Meaning, Part, Position, Visit};
use pipeproof_ir::{Block, Prim, signed};

use crate::goal::Goal;
use crate::pair::Pair;
use crate::search::Failure;

/// How many of a window's latest visits are named.
const VISITS_SHOWN: usize = 8;

pub(crate) fn describe_invariant(pair: &Pair, block: Block, invariant: &Invariant) -> String {
    let (before, after) = (pair.before.function, pair.after.function);
    let meaning = |meaning| match meaning {
        Meaning::Before { value, visit } => format!("{} of visit {}", before.spell(value), visit.0),
        Meaning::LaneSum { value, lanes } => format!("{} in {lanes} lanes", before.spell(value)),
        Meaning::Cell(Cell { object, offset, .. }) => {
            format!("[@{} + {offset}]", before.objects[object].name)
        }
        Meaning::Counter { start, step } => {
            format!("{} + {} * trips", after.spell(start), step as i128)
        }
    };
    let Invariant { anchor, known, done, bindings, pins, stride, facts } = invariant;
    let bindings =
        bindings.iter().map(|&(it, is)| format!("; {} is {}", after.spell(it), meaning(is)));
    format!(
        "{}: anchor {}, known {known}, done {:?}, {} pins{}{}{}",
        after.blocks[block].name,
        before.blocks[*anchor].name,
        done.iter().map(|position| position.0).collect::<Vec<_>>(),
        pins.len(),
        stride.map_or(String::new(), |stride| format!(", stride {stride}")),
        bindings.collect::<String>(),
        facts.iter().map(|it| format!("; {}", describe_formula(pair, it))).collect::<String>(),
    )
}

fn describe_formula(pair: &Pair, formula: &Formula) -> String {
    match formula {
        &Formula::Constant(bits, value) => signed(value, bits).to_string(),
        &Formula::Before(Part::Value(value)) => pair.before.function.spell(value).into(),
        Formula::Before(part) => format!("{part:?}"),
        &Formula::After(value) => format!("{}'", pair.after.function.spell(value)),
        Formula::Trips => "trips".into(),
        Formula::Apply(prim, _, args) => {
            let args: Vec<_> = args.iter().map(|arg| describe_formula(pair, arg)).collect();
            match prim {
                Prim::Compare(relation) => format!("{relation:?}({})", args.join(", ")),
                _ => format!("{prim:?}({})", args.join(", ")),
            }
        }
    }
}

pub(crate) fn describe_failure(pair: &Pair, failure: &Failure) -> String {
    let (before, unmet) = (pair.before.function, &failure.unmet);
    let mut text = format!("could not show that {} (AFTER, line {})", Goal::of(unmet), unmet.line);
    let Some(window) = &failure.window else { return text };
    let (end, name) = (window.visits.end(), |at| &*before.blocks[window.visits.block(at)].name);
    let latest: Vec<&str> =
        Visit(end.0.saturating_sub(VISITS_SHOWN)).until(end).map(name).collect();
    text += &format!("; the window's {} visits end with {}", end.0, latest.join(" > "));
    let event = |position: Position| {
        let event = window.event(position);
        format!("line {} of visit {}", before.inst(event.site).line, event.visit.0)
    };
    match unmet.conflict {
        Some((a, b)) if a == b => format!("{text}; BEFORE's {} is in the way", event(a)),
        Some((a, b)) => format!("{text}; it is BEFORE's {}, and meets {}", event(a), event(b)),
        None => text,
    }
}
