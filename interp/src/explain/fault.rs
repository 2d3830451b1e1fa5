//! The faults that an explanation can name, and their words.

use std::fmt;

use pipeproof_ir::Line;
use serde::Serialize;

use super::FaultKind;
use crate::comparison::{Side, TripCount};

/// Where AFTER goes wrong on some witness. It displays as a label for that place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Explanation {
    /// What is wrong.
    #[serde(flatten)]
    pub fault: Fault,
    /// The line of AFTER.
    pub line: Line,
    /// The operand at fault on that line, as AFTER spells it.
    pub operand: Option<String>,
    /// If that is a phi's input, the block that it comes from.
    pub edge: Option<String>,
    /// The loop of BEFORE concerned, with its trip count in the visit concerned.
    pub trips: Option<TripCount>,
}

/// One execution of something in BEFORE.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Instance {
    /// What BEFORE calls it: `%sum`, `7` or `the load %x`.
    pub name: String,
    /// Where BEFORE has it.
    pub line: Line,
    /// The iteration of the innermost loop around it, from 0.
    pub iteration: Option<u64>,
}

/// What AFTER does more or less of than BEFORE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say all")]
pub enum Work {
    Iteration,
    Load,
    Store,
    Computation,
}

/// What is wrong at the place that an [`Explanation`] gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "fault", rename_all = "snake_case")]
pub enum Fault {
    /// The operand holds another value than the one that BEFORE uses.
    WrongOperand {
        /// What it holds, if that is anything that BEFORE computes.
        actual: Option<Instance>,
        /// What it should hold.
        expected: Instance,
        /// If that comes from before a loop, the phi that BEFORE reads it through.
        carried_as: Option<Instance>,
        /// What AFTER calls that, if it has it at the time.
        holder: Option<String>,
    },
    /// The instruction overwrites a value that has yet to be read.
    Overwrites {
        /// The value.
        expected: Instance,
        /// The physical register that held it, unless a slot of a staging buffer did.
        register: Option<String>,
        /// Where AFTER reads it.
        reader_line: Line,
    },
    /// The operand is undefined.
    UndefinedOperand {
        /// What it should hold.
        expected: Instance,
    },
    /// The operand is another constant, or is read from a constant object with other contents.
    ChangedConstant {
        /// Its value.
        actual: String,
        /// BEFORE's value.
        expected: String,
        /// Where BEFORE has that.
        before_line: Line,
    },
    /// The instruction is another operation.
    ChangedOperation {
        /// What it should compute.
        expected: Instance,
    },
    /// The access is at another offset from its address operand.
    WrongAddress {
        /// The access in BEFORE.
        access: Instance,
        /// How many bytes above the right address it is.
        excess: i64,
    },
    /// The access is BEFORE's `second`, and runs before `first`.
    Reordered {
        /// The access that BEFORE makes first.
        first: Instance,
        /// The one that it makes second.
        second: Instance,
        /// Where AFTER has `first`.
        first_line: Line,
        /// Whether each of the two is a store.
        stores: [bool; 2],
        /// The two are volatile, and need not overlap.
        volatile: bool,
    },
    /// AFTER goes on from here without doing something.
    Lost {
        /// How much is lost.
        work: Work,
        /// The part of it that shows.
        missing: Instance,
        /// Where AFTER computes the condition, if this is a branch.
        condition_line: Option<Line>,
    },
    /// AFTER does something here that BEFORE does not, or branches to a whole such iteration.
    Extra {
        /// How much it does.
        work: Work,
        /// What it does a second time.
        repeats: Option<Instance>,
        /// Where AFTER computes the condition, if this is a branch.
        condition_line: Option<Line>,
    },
    /// AFTER's next call, return or lack of one is not BEFORE's.
    WrongEvent {
        /// Where BEFORE is at that point.
        before_line: Line,
    },
}

/// A second place that bears on a fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    /// The function.
    pub side: Side,
    /// The line.
    pub line: Line,
    /// A label for it.
    pub text: String,
}

impl Explanation {
    /// The sort of fault, free of names and numbers, so that hits on one bug can be grouped.
    pub fn kind(&self) -> FaultKind {
        match &self.fault {
            Fault::WrongOperand { actual: Some(actual), expected, .. }
                if (&actual.name, actual.line) == (&expected.name, expected.line) =>
            {
                if actual.iteration < expected.iteration {
                    FaultKind::StaleValue
                } else {
                    FaultKind::EarlyValue
                }
            }
            Fault::Overwrites { register: None, .. } => FaultKind::OverwrittenSlot,
            Fault::WrongOperand { .. } | Fault::Overwrites { .. } => FaultKind::WrongOperand,
            Fault::UndefinedOperand { .. } => FaultKind::UndefinedOperand,
            Fault::ChangedConstant { .. } => FaultKind::ChangedConstant,
            Fault::ChangedOperation { .. } => FaultKind::ChangedOperation,
            Fault::WrongAddress { .. } => FaultKind::WrongAddress,
            Fault::Reordered { volatile: true, .. } => FaultKind::VolatileOrder,
            Fault::Reordered { stores: [true, true], .. } => FaultKind::StoreStoreOrder,
            Fault::Reordered { stores: [true, false], .. } => FaultKind::StoreLoadOrder,
            Fault::Reordered { .. } => FaultKind::LoadStoreOrder,
            Fault::Lost { work: Work::Iteration, .. } => FaultKind::LostIteration,
            Fault::Lost { work: Work::Store, .. } => FaultKind::LostStore,
            Fault::Lost { work: Work::Load, .. } => FaultKind::LostLoad,
            Fault::Lost { work: Work::Computation, .. } => FaultKind::LostComputation,
            Fault::Extra { work: Work::Iteration, .. } => FaultKind::ExtraIteration,
            Fault::Extra { work: Work::Store, .. } => FaultKind::ExtraStore,
            Fault::Extra { work: Work::Load, .. } => FaultKind::ExtraLoad,
            Fault::Extra { work: Work::Computation, .. } => FaultKind::ExtraComputation,
            Fault::WrongEvent { .. } => FaultKind::WrongEvent,
        }
    }

    /// The other places to show with this one.
    pub fn notes(&self) -> Vec<Note> {
        let note = |side, line, text: &str| Note { side, line, text: text.into() };
        let original = |it: &Instance| note(Side::Before, it.line, &it.to_string());
        let condition = |line: &Option<Line>| {
            line.map(|line| note(Side::After, line, "the branch's condition comes from here"))
        };
        let mut notes = match &self.fault {
            Fault::WrongOperand { expected, .. }
            | Fault::UndefinedOperand { expected }
            | Fault::ChangedOperation { expected }
            | Fault::WrongAddress { access: expected, .. } => vec![original(expected)],
            Fault::Overwrites { expected, reader_line, .. } => {
                vec![note(Side::After, *reader_line, "it is read here"), original(expected)]
            }
            Fault::ChangedConstant { expected, before_line, .. } => {
                vec![note(Side::Before, *before_line, &format!("{expected} here"))]
            }
            Fault::Reordered { first, second, first_line, .. } => vec![
                note(Side::After, *first_line, &format!("{first}, which must come first")),
                original(first),
                original(second),
            ],
            Fault::Lost { missing, condition_line, .. } => {
                condition(condition_line).into_iter().chain([original(missing)]).collect()
            }
            Fault::Extra { repeats, condition_line, .. } => {
                condition(condition_line).into_iter().chain(repeats.iter().map(original)).collect()
            }
            Fault::WrongEvent { before_line } => {
                vec![note(Side::Before, *before_line, "this comes next")]
            }
        };
        notes.retain(|note| note.line != 0);
        notes
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.iteration.map_or(Ok(()), |iteration| write!(f, " of iteration {iteration}"))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fault {
            Fault::WrongOperand { actual, expected, carried_as, holder } => {
                match actual {
                    Some(actual)
                        if self.operand == Some(actual.to_string()) && actual != expected =>
                    {
                        write!(f, "should be {expected}")?;
                    }
                    Some(actual) if actual.to_string() == expected.to_string() => write!(
                        f,
                        "is {actual} from line {} of BEFORE; expected that from line {}",
                        actual.line, expected.line
                    )?,
                    Some(actual) => write!(f, "is {actual}; expected {expected}")?,
                    None => write!(f, "is no value of BEFORE's; expected {expected}")?,
                }
                carried_as.iter().try_for_each(|phi| write!(f, " (as {phi})"))?;
                let holder = holder.as_ref().filter(|&holder| *holder != expected.to_string());
                holder.map_or(Ok(()), |holder| write!(f, ", which is in {holder}"))
            }
            Fault::Overwrites { expected, register: Some(_), .. } => {
                write!(f, "clobbers {expected} before it is read")
            }
            Fault::Overwrites { expected, .. } => {
                write!(f, "overwrites the slot that holds {expected} before it is read")
            }
            Fault::UndefinedOperand { expected } => write!(f, "is undefined; expected {expected}"),
            Fault::ChangedConstant { actual, expected, .. } => {
                write!(f, "is {actual}; expected {expected}")
            }
            Fault::ChangedOperation { expected } => {
                write!(f, "is not the operation that computes {expected}")
            }
            Fault::WrongAddress { access, excess } => {
                let direction = if *excess < 0 { "below" } else { "above" };
                write!(
                    f,
                    "is {access}, but {} bytes {direction} its address",
                    excess.unsigned_abs()
                )
            }
            Fault::Reordered { first, second, volatile: true, .. } => {
                write!(f, "is {second}, and runs before {first}; both are volatile")
            }
            Fault::Reordered { first, second, .. } => {
                write!(f, "is {second}, and runs before {first}, which it overlaps")
            }
            Fault::Lost { work: Work::Iteration, missing, .. } => {
                write!(
                    f,
                    "leaves too early: iteration {} never runs",
                    missing.iteration.unwrap_or(0)
                )
            }
            Fault::Lost { missing, .. } => write!(f, "goes on without {missing}"),
            Fault::Extra { work: Work::Iteration, repeats: Some(repeats), .. } => {
                write!(f, "goes on to run iteration {} again", repeats.iteration.unwrap_or(0))
            }
            Fault::Extra { repeats: Some(repeats), .. } => write!(f, "repeats {repeats}"),
            Fault::Extra { work, .. } => f.write_str(match work {
                Work::Iteration => "goes on to an iteration that BEFORE never runs",
                Work::Load => "is a load that BEFORE never makes",
                Work::Store => "is a store that BEFORE never makes",
                Work::Computation => "is a step more than BEFORE takes",
            }),
            Fault::WrongEvent { .. } => f.write_str("is not what BEFORE does next"),
        }
    }
}
