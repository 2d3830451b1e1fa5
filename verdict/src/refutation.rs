//! How AFTER is wrong.

use pipeproof_interp as interp;
use pipeproof_ir::{Function, Kind, Terminator, Type, VERBATIM, signed};
use pipeproof_validator as validator;
use serde::Serialize;

use crate::error::known_line;
use crate::{FaultKind, Obligation};

/// One function of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The function as it was.
    Before,
    /// The function as it became.
    After,
}

/// The evidence that AFTER is wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Refutation {
    /// What is wrong, in a line.
    pub reason: String,
    /// The place in AFTER that seems to be to blame. Unlike the rest, this is advice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// An input on which the two differ. An ill-formed AFTER cannot be run, and has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<Witness>,
    /// The step at which the proof broke down, if
    /// [`Options::keep_obligations`](crate::Options::keep_obligations) is set.
    #[serde(skip)]
    pub unproved: Option<Obligation>,
}

/// A place in AFTER, and what is wrong there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// The sort of fault, such as `stale-value`, free of names and numbers.
    pub kind: String,
    /// The same, to match on.
    #[serde(skip)]
    pub category: FaultKind,
    /// The line.
    pub line: Option<u32>,
    /// The operand on that line, as AFTER spells it.
    pub operand: Option<String>,
    /// If that is a phi's input, the block that it comes from.
    pub edge: Option<String>,
    /// What is wrong with it: "is %8 of iteration 1; expected %8 of iteration 0".
    pub label: String,
    /// Other places that bear on it.
    pub notes: Vec<Note>,
}

/// A line of either function, with a label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// The function.
    pub side: Side,
    /// The line.
    pub line: u32,
    /// What it has to do with the fault.
    pub label: String,
}

/// An input on which the interpreter has seen the two functions differ, and which keeps BEFORE's
/// alias facts and the rules of its language. `pipeproof run` replays it from its serialised form.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Witness {
    /// How many iterations BEFORE makes of the loop concerned: the fewest that were found to fail.
    pub trip_count: u64,
    /// BEFORE's parameters.
    pub arguments: Vec<Argument>,
    /// The length of scalable vectors in the run, if the functions have any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vector_bits: Option<u32>,
    /// The first observable difference.
    pub difference: Difference,
    /// The blocks that AFTER runs.
    pub path: Vec<Stretch>,
    /// The run ends at a call, so it assumes that BEFORE has no undefined behaviour later.
    pub stops_at_call: bool,
    /// The opcodes of unknown meaning that it runs through.
    pub opaque: Vec<String>,
    pub(crate) inputs: interp::Inputs,
}

/// A parameter's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Argument {
    /// The parameter, as BEFORE spells it.
    pub name: String,
    /// A signed integer, a float, or an address in hexadecimal.
    pub value: String,
}

/// Something observable that AFTER does otherwise than BEFORE.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// `result`, `operand` (of a call), `memory`, `event` (what happens next), `stray` (access) or
    /// `overlap` (of accesses that are said to be apart).
    pub kind: String,
    /// The same, to match on.
    #[serde(skip)]
    pub category: DifferenceKind,
    /// The whole of it in words.
    pub description: String,
    /// What BEFORE gives: a value in hexadecimal, or an event in words.
    pub expected: Option<String>,
    /// What AFTER gives.
    pub actual: Option<String>,
}

/// Where a [`Difference`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DifferenceKind {
    /// In a result.
    Result,
    /// In an operand of a call.
    Operand,
    /// In memory.
    Memory,
    /// In what happens next: a call, a return, or neither.
    Event,
    /// In an access that BEFORE does not make.
    Stray,
    /// In two accesses that overlap, and that AFTER says are apart.
    Overlap,
}

impl DifferenceKind {
    fn name(self) -> &'static str {
        match self {
            Self::Result => "result",
            Self::Operand => "operand",
            Self::Memory => "memory",
            Self::Event => "event",
            Self::Stray => "stray",
            Self::Overlap => "overlap",
        }
    }
}

/// A block that runs some times in a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stretch {
    /// Its name.
    pub block: String,
    /// How many times.
    pub times: u64,
    /// Part of a long path is left out before this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub after_gap: bool,
}

impl Refutation {
    pub(crate) fn new(how: validator::Refutation, before: &Function, after: &Function) -> Self {
        match how {
            validator::Refutation::IllFormed(fault) => Self {
                reason: format!("{} is ill-formed: {fault}", after.name),
                fault: Some(Fault {
                    operand: fault.operand,
                    ..Fault::at(FaultKind::IllFormed, fault.line, fault.cause)
                }),
                witness: None,
                unproved: None,
            },
            validator::Refutation::Witness(witness) => {
                let (count, headline) =
                    (witness.trip_count, witness.divergence.difference.headline());
                let plural = if count == 1 { "" } else { "s" };
                Self {
                    reason: format!("{} {headline} with {count} iteration{plural}", after.name),
                    fault: Some(Fault::behind(&witness)),
                    unproved: witness.unproved.clone().map(Obligation::new),
                    witness: Some(Witness::new(*witness, before)),
                }
            }
        }
    }

    pub(crate) fn missing(name: &str) -> Self {
        Self {
            reason: format!("{name} is missing from AFTER"),
            fault: None,
            witness: None,
            unproved: None,
        }
    }
}

impl Fault {
    pub(crate) fn at(category: FaultKind, line: u32, label: String) -> Self {
        Self {
            kind: category.to_string(),
            category,
            line: known_line(line),
            operand: None,
            edge: None,
            label,
            notes: Vec::new(),
        }
    }

    fn misleading(first: &interp::Claimed, second: &interp::Claimed) -> Self {
        let label = format!("overlaps {first}, but their memory operands say otherwise");
        let other = format!("overlaps {second}");
        Self {
            notes: vec![Note { side: Side::After, line: first.line, label: other }],
            ..Self::at(FaultKind::MisleadingMemoryOperand, second.line, label)
        }
    }

    fn behind(witness: &validator::Witness) -> Self {
        if let interp::Difference::Misleading { first, second, .. } = &witness.divergence.difference
        {
            return Self::misleading(first, second);
        }
        let Some(explanation) = &witness.explanation else {
            let line = witness.divergence.difference.after_line().unwrap_or(witness.unproved_line);
            return Self::at(FaultKind::Unexplained, line, "the difference shows here".into());
        };
        let note = |note: interp::Note| Note {
            side: if note.side == interp::Side::Before { Side::Before } else { Side::After },
            line: note.line,
            label: note.text,
        };
        Self {
            operand: explanation.operand.clone(),
            edge: explanation.edge.clone(),
            notes: explanation.notes().into_iter().map(note).collect(),
            ..Self::at(explanation.kind(), explanation.line, explanation.to_string())
        }
    }
}

impl Witness {
    fn new(witness: validator::Witness, before: &Function) -> Self {
        let validator::Witness { inputs, trip_count, divergence, .. } = witness;
        let argument = |(param, &bits): (&pipeproof_ir::Param, &u128)| Argument {
            name: before.spell(param.value).into_owned(),
            value: show(before.ty(param.value), bits),
        };
        let stretch = |it: interp::Stretch| Stretch {
            block: it.name,
            times: it.times,
            after_gap: it.after_omitting.is_some(),
        };
        Self {
            trip_count,
            arguments: before.params.iter().zip(&inputs.params).map(argument).collect(),
            vector_bits: inputs.lowering.vector_bits,
            difference: Difference::new(&divergence.difference, before),
            path: divergence.path.0.into_iter().map(stretch).collect(),
            stops_at_call: divergence.stops_at_call,
            opaque: divergence.opaque,
            inputs,
        }
    }
}

/// What the source calls a result, where that says more than its position.
fn result_name(function: &Function, position: usize) -> Option<&str> {
    let mut ends = function.blocks.values().map(|block| &block.terminator);
    let value = ends.find(|it| matches!(it, Terminator::Return(_)))?.args().get(position)?;
    function.values[*value].name.as_ref()?.strip_prefix(VERBATIM)
}

fn show(ty: Type, bits: u128) -> String {
    match (ty.kind(), ty.bits()) {
        (Kind::Float, 32) => format!("{:?}", f32::from_bits(bits as u32)),
        (Kind::Float, 64) => format!("{:?}", f64::from_bits(bits as u64)),
        (Kind::Int, 1) => bits.to_string(),
        (Kind::Int, width @ ..=64) => signed(bits, width).to_string(),
        _ => format!("{bits:#x}"),
    }
}

impl Difference {
    fn new(difference: &interp::Difference, before: &Function) -> Self {
        use interp::Difference::{Event, Memory, Misleading, Operand, Result, Stray};
        let words = |a: &interp::Word, b: &interp::Word| {
            Some((format!("{:#x}", a.bits), format!("{:#x}", b.bits)))
        };
        let (category, sides) = match difference {
            Result { expected, actual, .. } => (DifferenceKind::Result, words(expected, actual)),
            Operand { expected, actual, .. } => (DifferenceKind::Operand, words(expected, actual)),
            Memory { expected, actual, .. } => (DifferenceKind::Memory, words(expected, actual)),
            Event { expected, actual, .. } => {
                (DifferenceKind::Event, Some((expected.to_string(), actual.to_string())))
            }
            Stray { .. } => (DifferenceKind::Stray, None),
            Misleading { .. } => (DifferenceKind::Overlap, None),
        };
        let (expected, actual) = sides.unzip();
        let (kind, mut description) = (category.name().into(), difference.to_string());
        if let &Result { position, .. } = difference
            && let Some((name, (_, values))) =
                result_name(before, position).zip(description.split_once(':'))
        {
            description = format!("{name} at the return:{values}");
        }
        Self { kind, category, description, expected, actual }
    }
}
