//! The answers.

use pipeproof_checker::Rejection;
use pipeproof_interp::{Divergence, Doubt, Explanation, Inputs};
use pipeproof_ir::{Discrepancy, IllFormed, Line, Name};
use pipeproof_solver::UnsupportedSolver;

use crate::export::SmtScript;
use crate::goal::Goal;
use crate::limit::Limit;
use crate::options::MAX_INSTRUCTIONS;
use crate::pair::Pair;
use crate::proof::Proof;
use crate::search::Failure;

/// What is known of a pair.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// The two agree on every input on which BEFORE has defined behaviour.
    Proved(Proof),
    /// They are one function, up to renaming and copies.
    Unchanged,
    /// AFTER is wrong.
    Refuted(Refutation),
    /// Neither could be shown.
    Unknown(Unknown),
    /// There is nothing to compare AFTER with.
    BeforeIllFormed(IllFormed),
}

/// How AFTER is wrong.
#[derive(Clone, Debug)]
pub enum Refutation {
    /// It is not a function at all.
    IllFormed(IllFormed),
    /// It behaves differently.
    Witness(Box<Witness>),
}

/// An input on which the interpreter has seen the two functions differ.
#[derive(Clone, Debug)]
pub struct Witness {
    /// The input.
    pub inputs: Inputs,
    /// How many iterations BEFORE makes of the loop concerned: the fewest that were found to fail.
    pub trip_count: u64,
    /// What differs.
    pub divergence: Divergence,
    /// What seems to be to blame, unless the run is too long to look into.
    pub explanation: Option<Explanation>,
    /// The line of AFTER at which the proof broke down.
    pub unproved_line: Line,
    /// The obligation at which it did, if the options asked for obligations.
    pub unproved: Option<SmtScript>,
}

/// Why there is neither a proof nor a witness.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unknown {
    /// An obligation could not be shown.
    #[error("could not show that {goal} (AFTER, line {line}){}", remarks(.unknown_opcode, .doubt.as_ref().map(Doubt::to_string), *.limit))]
    Obligation {
        /// What was to be shown.
        goal: Goal,
        /// Where in AFTER.
        line: Line,
        /// An instruction of unknown meaning that stood in the way.
        unknown_opcode: Option<Name>,
        /// An input on which the two may well differ.
        doubt: Option<Doubt>,
        /// The first limit that cut the search short.
        limit: Option<Limit>,
    },
    /// The inputs differ in something that their reader could not lower.
    #[error(transparent)]
    Unlowered(Discrepancy),
    /// The checker found a certificate malformed, which is a fault of the search.
    #[error("pipeproof failed internally ({0}), which is a bug: please report this pair")]
    Rejected(Rejection),
    /// The time allowed ran out.
    #[error("the time limit was reached")]
    Timeout,
    /// The caller asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// A function has more than [`MAX_INSTRUCTIONS`].
    #[error("a function has more than {MAX_INSTRUCTIONS} instructions")]
    TooLarge,
    /// Its loops are nested past [`pipeproof_ir::Loops::MAX_DEPTH`].
    #[error("loops are nested more than {} deep", pipeproof_ir::Loops::MAX_DEPTH)]
    TooDeep,
    /// The functions are for different address spaces.
    #[error("the two functions have pointers of different widths")]
    PointerWidths,
    /// The solver cannot be trusted.
    #[error(transparent)]
    Solver(UnsupportedSolver),
}

fn remarks(unknown_opcode: &Option<Name>, doubt: Option<String>, limit: Option<Limit>) -> String {
    let remarks = [
        unknown_opcode
            .as_ref()
            .map(|opcode| format!("{opcode} has no known meaning, so nothing may cross it")),
        doubt.map(|doubt| format!("a run shows a difference that may not be real: {doubt}")),
        limit.map(|limit| limit.to_string()),
    ];
    remarks.into_iter().flatten().map(|remark| format!("; {remark}")).collect()
}

impl Unknown {
    /// What stood in the way, less the line at which it did, so that like cases read alike.
    pub fn subject(&self) -> String {
        let Self::Obligation { goal, unknown_opcode, doubt, limit, .. } = self else {
            return self.to_string();
        };
        let doubt = doubt.as_ref().map(|doubt| format!("{doubt:#}"));
        format!("{goal:#}{}", remarks(unknown_opcode, doubt, *limit))
    }

    pub(crate) fn new<'p>(pair: &'p Pair<'p>, failure: &Failure<'p>, doubt: Option<Doubt>) -> Self {
        let (unmet, pair) = (&failure.unmet, failure.window.as_ref().map_or(pair, |it| it.pair));
        let unknown_opcode = failure.unknown_opcode(pair);
        let (goal, limit) = (Goal::of(unmet), pair.solver.limit.get());
        Self::Obligation { goal, line: unmet.line, unknown_opcode, doubt, limit }
    }
}
