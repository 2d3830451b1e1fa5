//! Breaks a right pair, as the author of an expander might.
//!
//! A fault is an edit to the text of AFTER. `anatomy` reads the lowered function to tell the parts
//! of a pipeline apart, `plan` chooses an edit for a kind of fault, and `edit` makes it. Only
//! `edit` knows the syntax of either language, and nothing knows a target.

mod anatomy;
mod edit;
mod plan;

use arbitrary::Unstructured;
use pipeproof_ir::Line;

use self::anatomy::Anatomy;
use self::edit::Editor;
use self::plan::Planner;
use crate::Specimen;
use crate::choose::Choose;

/// A sort of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// A test around the kernel is off by one.
    Guard,
    /// The kernel's own bound is off by one.
    KernelBound,
    /// An operand is the right value of another iteration.
    WrongIteration,
    /// A phi has a wrong input on one edge.
    PhiInput,
    /// Part of an epilog is left out.
    LostStage,
    /// Part of an epilog runs twice.
    RepeatedStage,
    /// The code after the loop reads an older value.
    StaleLiveOut,
    /// The remainder starts from initial values.
    RemainderRestarts,
    /// The epilog never enters the remainder.
    RemainderSkipped,
    /// Two accesses change places.
    SwappedAccesses,
    /// A load runs ahead of the last iteration.
    LoadPastEnd,
    /// A value is wrong at just one far value of a counter. Only in `.loop` text.
    FarCounter,
}

impl FaultKind {
    /// Every kind.
    pub const ALL: [Self; 12] = [
        Self::Guard,
        Self::KernelBound,
        Self::WrongIteration,
        Self::PhiInput,
        Self::LostStage,
        Self::RepeatedStage,
        Self::StaleLiveOut,
        Self::RemainderRestarts,
        Self::RemainderSkipped,
        Self::SwappedAccesses,
        Self::LoadPastEnd,
        Self::FarCounter,
    ];

    /// Any kind.
    pub fn arbitrary(choices: &mut Unstructured) -> Self {
        choices.pick(&Self::ALL)
    }
}

/// A pair with a fault in its AFTER, which is still well-formed. The fault may be harmless.
#[derive(Clone, Debug)]
pub struct Broken {
    /// The pair.
    pub specimen: Specimen,
    /// The sort of fault.
    pub kind: FaultKind,
    /// The first line of AFTER that changed.
    pub line: Line,
    /// About how many iterations it takes to show, if that is many.
    pub reach: Option<u64>,
}

impl Specimen {
    /// This pair with a fault of this kind, if the place that is drawn for it can have one.
    pub fn inject(&self, kind: FaultKind, choices: &mut Unstructured) -> Option<Broken> {
        let anatomy = Anatomy::new(&self.after.function, choices)?;
        let editor = Editor::new(self.format, &self.after);
        let mut planner = Planner { specimen: self, anatomy, editor, choices, reach: None };
        planner.plan(kind)?;
        let text = planner.editor.finish();
        let same = text.lines().zip(self.after.text.lines()).take_while(|(new, old)| new == old);
        let line = same.count() as Line + 1;
        (text.trim_end() != self.after.text.trim_end()).then_some(())?;
        Some(Broken { specimen: self.with_after(text)?, kind, line, reach: planner.reach })
    }
}

/// One of `options`, if there is any.
fn one_of<T>(choices: &mut Unstructured, options: impl IntoIterator<Item = T>) -> Option<T> {
    let mut options: Vec<T> = options.into_iter().collect();
    let last = options.len().checked_sub(1)?;
    Some(options.swap_remove(choices.between(0..=last)))
}
