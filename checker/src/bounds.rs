//! Holds the numbers in an invariant against the functions, so that nothing later indexes out of
//! range. Visits and positions are held against the window, where they are used.

use pipeproof_ir::{Analysis, Block, Type, Value};

use crate::invariant::{Cell, Invariant, Meaning, Part, Pin};

/// How far ahead an invariant may look.
pub(crate) const MAX_AHEAD: usize = 4096;

fn has(side: &Analysis, value: Value) -> bool {
    side.function.values.is_valid(value)
}

/// Whether all that `part` names exists.
pub(crate) fn is_part(before: &Analysis, part: Part) -> bool {
    match part {
        Part::Value(value) => has(before, value),
        Part::Count(header) => before.loops.headed_by(header).is_some(),
        Part::Cell(Cell { object, bytes, .. }) => {
            before.function.objects.is_valid(object) && (1..=Type::MAX_BITS / 8).contains(&bytes)
        }
    }
}

/// Whether all that `invariant`, at AFTER's `block`, names exists.
pub(crate) fn is_in_bounds(
    before: &Analysis,
    after: &Analysis,
    block: Block,
    it: &Invariant,
) -> bool {
    let is_part = |part| is_part(before, part);
    let is_meaning = |meaning| match meaning {
        Meaning::Before { value, visit } => has(before, value) && visit.0 <= MAX_AHEAD,
        Meaning::LaneSum { value, lanes } => {
            has(before, value) && (2..=Type::MAX_BITS).contains(&lanes)
        }
        Meaning::Cell(cell) => is_part(Part::Cell(cell)),
        Meaning::Counter { start, .. } => has(after, start),
    };
    let is_pin = |pin| !matches!(pin, Pin::Part(other) if !is_part(other));
    after.cfg.position(block).and(before.cfg.position(it.anchor)).is_some()
        && it.known <= MAX_AHEAD
        // Two ways to fix the count could each fit another number of trips.
        && it.stride.is_none_or(|n| n > 0 && it.pins.iter().all(|p| p.0 != Part::Count(it.anchor)))
        && it.bindings.iter().all(|&(value, meaning)| has(after, value) && is_meaning(meaning))
        && it.pins.iter().all(|&(part, pin)| is_part(part) && is_pin(pin))
}
