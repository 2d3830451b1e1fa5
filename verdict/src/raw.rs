//! The public types in terms of the internal ones. These are functions and not methods so that
//! re-exporting a type promises none of them.

use std::time::Instant;

use pipeproof_interp::{Comparison, Difference, Divergence, Inputs, Limits, Lowering, Pair};
use pipeproof_ir as ir;
pub use pipeproof_mlir::{is_dump, pairs_in_dump};
use pipeproof_validator as validator;
pub use pipeproof_validator::Witness as Found;

pub use crate::advice::advise;
pub use crate::backstop::{Batch, has_abandoned_work, patience, within};
pub use crate::format::EXTENSIONS;
pub use crate::paths::Paths;
pub use crate::route::{Decision, Grounds, decide, guarded, lowered_pair};
use crate::{
    Error, Function, Module, Options, Refutation, Unknown, UnknownKind, Verdict, Witness, lowerings,
};

/// The representation behind `function`.
pub fn ir(function: &Function) -> &ir::Function {
    &function.0
}

/// The function that this represents.
pub fn function(function: ir::Function) -> Function {
    Function(function, None)
}

/// How to lower `functions` so that they can be run together: at `vector_bits`, or the least length.
pub fn for_runs(functions: &[&Function], vector_bits: Option<u32>) -> Lowering {
    lowerings::for_runs(functions, vector_bits)
}

/// The representation of `function` that is lowered in this way.
pub fn lowered(function: &Function, lowering: Lowering) -> Result<&ir::Function, Error> {
    function.lowered(lowering)
}

/// Has the `IMPLICIT_DEF` of each of these virtual registers, named without the `%`, stand for one
/// arbitrary value, has those and `null` each point to memory of their own, and has a function with no
/// return end at `unreachable`. That is another function than the one in the file, so a caller must say so.
pub fn take_as_arbitrary(module: &mut Module, registers: Vec<String>) {
    module.take_as_arbitrary(registers);
}

/// An error on a line, or with 0 on none.
pub fn error(line: u32, reason: impl ToString) -> Error {
    Error::new(line, reason)
}

/// `options`, with what is left of their time since `started`.
pub fn remainder(options: &Options, started: Instant) -> Options {
    options.remainder(started)
}

/// The verdict on work that was given up at its time limit.
pub fn timed_out(reason: impl ToString) -> Verdict {
    let reason = reason.to_string();
    Verdict::Unknown(Unknown { reason, line: None, category: UnknownKind::Timeout })
}

/// All that a run of `witness` depends on.
pub fn inputs(witness: &Witness) -> &Inputs {
    &witness.inputs
}

/// The refutation that `inputs` make, on which `pair` has shown `divergence`.
pub fn refutation(pair: &Pair, inputs: Inputs, divergence: Divergence) -> Refutation {
    let trip_count = divergence.trips.longest();
    explained(pair, inputs, divergence, trip_count)
}

/// The refutation that `found` makes of the same two functions on other lines, as when they are cut
/// out of their files. There is none if its place came from the failed proof and not from a run.
pub fn relocated(found: &Found, before: &Function, after: &Function) -> Option<Refutation> {
    let is_misleading = matches!(found.divergence.difference, Difference::Misleading { .. });
    if found.explanation.is_none() && !is_misleading {
        return None;
    }
    let lowering = found.inputs.lowering;
    let pair = Pair::new(before.lowered(lowering).ok()?, after.lowered(lowering).ok()?);
    let Comparison::Differs(divergence) = pair.compare(&found.inputs, &Limits::steps(u64::MAX))
    else {
        return None;
    };
    Some(explained(&pair, found.inputs.clone(), *divergence, found.trip_count))
}

/// `trip_count` counts only if no loop can be blamed.
fn explained(pair: &Pair, inputs: Inputs, divergence: Divergence, trip_count: u64) -> Refutation {
    let explanation = pair.explain(&inputs, &Limits::steps(u64::MAX));
    let blamed = explanation.as_ref().and_then(|it| it.trips.as_ref());
    let trip_count = blamed.map_or(trip_count, |trips| trips.count);
    let (before, after) = (pair.before().function(), pair.after().function());
    let unproved_line = after.line;
    let found =
        Found { inputs, trip_count, divergence, explanation, unproved_line, unproved: None };
    Refutation::new(validator::Refutation::Witness(Box::new(found)), before, after)
}

/// `text` with its control characters spelt out, so that a name cannot drive the terminal. So are
/// the two others that XML cannot hold.
pub fn printable(text: &str) -> String {
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
            spelt.extend(c.escape_default());
        } else {
            spelt.push(c);
        }
    }
    spelt
}
