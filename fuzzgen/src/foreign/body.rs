//! A loop whose operations have stages, and the choices that its expander makes.

use arbitrary::Unstructured;

use super::Shape;
use crate::choose::Choose;
use crate::sizes;

/// The result of an operation, of this iteration or the last.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub(super) of: usize,
    pub(super) is_carried: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Index,
    Load,
    Binary(&'static str, Use, Use),
    /// Of the first, and only if the second is odd.
    Store(Use, Option<Use>),
    /// A load if the operand is odd, and otherwise its square.
    Choice(Use),
    /// Puts a value in a ring, and takes out that of the operation at this position.
    Put(Use),
    Take(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) kind: Kind,
    pub(super) stage: usize,
}

impl Operation {
    pub(super) fn uses(self) -> Vec<Use> {
        match self.kind {
            Kind::Index | Kind::Load | Kind::Take(_) => Vec::new(),
            Kind::Binary(_, a, b) | Kind::Store(a, Some(b)) => vec![a, b],
            Kind::Store(a, None) | Kind::Choice(a) | Kind::Put(a) => vec![a],
        }
    }
}

/// How a ring's slot is found from the number of the iteration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slots {
    Masked,
    Remainder,
    /// By a counter that wraps around.
    Wrapping,
}

#[derive(Clone)]
pub(super) struct Body {
    /// One of the first three shapes.
    pub(super) layout: Shape,
    pub(super) operations: Vec<Operation>,
    pub(super) stages: usize,
    /// The type of the index, and its first value, bound and step as they are spelled.
    pub(super) index: &'static str,
    pub(super) range: [&'static str; 3],
    pub(super) is_tested_at_top: bool,
    /// Whether a stage's guard is a branch around it, and not a predicate.
    pub(super) branches: bool,
    pub(super) slots: (Slots, usize),
}

impl Body {
    pub(super) fn arbitrary(shape: Shape, choices: &mut Unstructured) -> Self {
        let layout = match shape {
            Shape::Staged => choices.pick(&Shape::ALL[..2]),
            Shape::Branching => choices.pick(&Shape::ALL[..3]),
            layout => layout,
        };
        let stages =
            choices.between(sizes::FOREIGN_STAGES) + usize::from(layout != Shape::TripCounter);
        let index = choices.pick(&["i64", "i64", "i32"]);
        let steps = ["%step", "1", "1", "2", "3", "12"];
        let step = choices.pick(&steps[usize::from(layout == Shape::TripCounter)..]);
        let style = choices.pick(&[Slots::Masked, Slots::Remainder, Slots::Wrapping]);
        let mut this = Self {
            layout,
            operations: Vec::new(),
            stages,
            index,
            range: [
                choices.pick(&["0", "%first"]),
                choices.pick(&["%n", "%n", "%n", "13", "200"]),
                step,
            ],
            is_tested_at_top: choices.percent(50),
            branches: choices.percent(50),
            slots: (
                style,
                if style == Slots::Masked { stages.next_power_of_two() } else { stages },
            ),
        };
        this.fill(shape, choices);
        this
    }

    fn fill(&mut self, shape: Shape, choices: &mut Unstructured) {
        let mut values = vec![self.add(Kind::Load, 0)];
        if shape == Shape::Staged {
            let put = self.add(Kind::Put(Use { of: 0, is_carried: false }), 0);
            values = vec![self.add(Kind::Take(put), self.stages - 1)];
        }
        let count = choices.between(sizes::FOREIGN_OPERATIONS);
        for position in 0..count {
            let mut operand = || Use { of: choices.pick(&values), is_carried: choices.percent(20) };
            let (a, b) = (operand(), operand());
            let (own, last) =
                (Use { of: self.operations.len(), is_carried: true }, position + 1 == count);
            let stage = if last { self.stages - 1 } else { choices.between(0..=self.stages - 1) };
            let is_branching = shape == Shape::Branching;
            let kind = match choices.between(0..=7) {
                _ if last => Kind::Store(
                    Use { of: values[values.len() - 1], ..a },
                    is_branching.then_some(b),
                ),
                0 => Kind::Load,
                1 => Kind::Index,
                2 => Kind::Store(a, is_branching.then_some(b)),
                3 => Kind::Binary("add", own, a),
                4 | 5 if is_branching => Kind::Choice(a),
                _ => Kind::Binary(choices.pick(&["add", "sub", "mul", "xor"]), a, b),
            };
            let added = self.add(kind, stage);
            values.extend((!matches!(kind, Kind::Store(..))).then_some(added));
        }
    }

    /// Adds an operation, in `stage` or as soon after as its operands allow.
    fn add(&mut self, kind: Kind, stage: usize) -> usize {
        let operands = Operation { kind, stage }.uses().into_iter();
        let ready = operands.filter_map(|it| self.operations.get(it.of)).map(|it| it.stage);
        self.operations.push(Operation { kind, stage: ready.fold(stage, usize::max) });
        self.operations.len() - 1
    }

    /// Whether a later iteration uses the operation at `position`. Its last value is then returned.
    pub(super) fn is_carried(&self, position: usize) -> bool {
        self.operations.iter().flat_map(|it| it.uses()).any(|it| it.is_carried && it.of == position)
    }

    /// The same loop with no overlap and no ring.
    pub(super) fn flattened(&self) -> Self {
        let flatten = |operation: &Operation| {
            let kind = match operation.kind {
                Kind::Put(value) => Kind::Binary("or", value, value),
                Kind::Take(of) => {
                    let value = Use { of, is_carried: false };
                    Kind::Binary("or", value, value)
                }
                kind => kind,
            };
            Operation { kind, stage: 0 }
        };
        Self {
            operations: self.operations.iter().map(flatten).collect(),
            stages: 1,
            ..self.clone()
        }
    }
}
