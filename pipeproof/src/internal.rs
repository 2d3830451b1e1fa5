//! What the program needs of the library beyond its interface. Nothing here is promised.

use pipeproof_interp::{Divergence, Inputs, Limits, Pair};
use pipeproof_ir as ir;
use pipeproof_validator as validator;

use crate::{Function, Refutation, Witness};

/// The representation behind `function`.
pub fn into_ir(function: Function) -> ir::Function {
    function.0
}

/// All that a run of `witness` depends on.
pub fn inputs(witness: &Witness) -> &Inputs {
    &witness.inputs
}

/// The refutation that `inputs` make, on which `pair` has shown `divergence`.
pub fn refutation(pair: &Pair, inputs: Inputs, divergence: Divergence) -> Refutation {
    let explanation = pair.explain(&inputs, &Limits::steps(u64::MAX));
    let concerned = explanation.as_ref().and_then(|it| it.trips.as_ref());
    let trip_count = concerned.map_or(divergence.trips.longest(), |trips| trips.count);
    let (before, after) = (pair.before().function(), pair.after().function());
    let unproved_line = after.line;
    let witness = validator::Witness {
        inputs,
        trip_count,
        divergence,
        explanation,
        unproved_line,
        unproved: None,
    };
    Refutation::new(validator::Refutation::Witness(Box::new(witness)), before, after)
}
