//! The test that llvm-reduce is given.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::check::{Bench, Trial};
use crate::error::{At, Error, Result};
use crate::evidence::write;
use crate::llc::{Input, Recipe};
use crate::native::Prototype;

/// What llvm-reduce puts in place of a value, and what would make the case no program's.
const MEANINGLESS: [&str; 6] =
    [" undef", " poison", "ptr null", "[ null", "inttoptr", "IMPLICIT_DEF"];

/// What a smaller input has to keep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interest {
    pub(super) bench: Bench,
    pub(super) recipe: Recipe,
    pub(super) signature: String,
    /// Whether a run can show the fault, and whether C can call the function.
    pub(super) is_visible: bool,
    pub(super) is_callable: bool,
    /// How many meaningless values there may be.
    pub(super) meaningless: usize,
    /// Where each input that keeps all that is written, so that a search can be cut short.
    pub(super) best: PathBuf,
}

pub(super) fn meaningless(input: &Input) -> usize {
    let code = input.text.lines().filter(|line| !line.trim_start().starts_with(['!', '#', ';']));
    code.map(|line| MEANINGLESS.iter().map(|it| line.matches(it).count()).sum::<usize>()).sum()
}

impl Interest {
    /// Whether the file `candidate` is of interest, by what a reducer has written in the file `state`.
    pub fn test(state: &Path, candidate: &Path) -> Result<bool> {
        let this: Self = serde_json::from_slice(&fs::read(state).at(state)?)
            .map_err(|error| Error::content(state, error))?;
        let is_mir = this.best.extension().is_some_and(|it| it == "mir");
        let input = Input { text: fs::read_to_string(candidate).at(candidate)?, is_mir };
        if meaningless(&input) > this.meaningless || this.fault_in(&input).is_none() {
            return Ok(false);
        }
        write(&this.best, &input.text).map(|()| true)
    }

    /// The function of `input` that has the fault.
    pub(super) fn fault_in(&self, input: &Input) -> Option<Trial> {
        if self.is_callable && Prototype::of(&input.text).is_none() {
            return None;
        }
        self.bench.try_all(&self.recipe, input).ok()?.into_iter().find(|trial| {
            trial.checked.group().as_ref() == Some(&self.signature)
                && (trial.is_visible() || !self.is_visible)
        })
    }
}
