//! What can come of re-checking a proof.

use std::fmt;
use std::path::PathBuf;

use pipeproof_ir::Line;

/// What the verified checker made of a proof.
#[derive(Debug)]
pub enum Outcome {
    /// It accepts the proof.
    Certified,
    /// It could not say.
    Uncertified(Obstacle),
    /// It has a counterexample to this goal, given all that the Rust checker was given.
    Contradicted(Goal),
}

/// Something that the verified checker had to show.
#[derive(Debug)]
pub struct Goal {
    /// Its kind, as one lower-case word.
    pub rule: String,
    /// Where AFTER is, or 0.
    pub line: Line,
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a goal of the rule `{}`", self.rule)?;
        if self.line == 0 { Ok(()) } else { write!(f, " (AFTER, line {})", self.line) }
    }
}

/// Why a proof is not certified.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    /// The proof cannot be put to the verified checker.
    #[error("the verified checker does not cover {0}")]
    Unsupported(#[from] Feature),
    /// A goal failed, perhaps for want of a premise that only the Rust checker has.
    #[error("the verified checker does not cover {1}, and could not show {0}")]
    Unstated(Goal, Feature),
    /// A goal was too hard.
    #[error("the verified checker's solver gave up on {0}")]
    Open(Goal),
    /// The time allowed ran out.
    #[error("the verified checker reached the time limit")]
    Timeout,
    /// The caller asked to stop.
    #[error("the verified checker was cancelled")]
    Cancelled,
    /// It is not where it was looked for.
    #[error("there is no verified checker in {}; `scripts/install --certifier` builds it", .0.display())]
    NotInstalled(PathBuf),
    /// It could not be run, or gave no answer.
    #[error("the verified checker failed: {0}")]
    Failed(String),
    /// The export panicked.
    #[error("the proof could not be exported, which is a bug: please report this pair")]
    Internal,
}

/// What a proof may use, and the verified checker does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the message says what each is")]
pub enum Feature {
    #[error("an access that is split in different ways on different paths")]
    Pieces,
    #[error("a private array that AFTER keeps in values")]
    HiddenArrays,
    #[error("an iteration count that is pinned to another value")]
    PinnedCounts,
    #[error("a value that is loaded, or long to compute, past the iterations known to run")]
    FarBindings,
    #[error("an instruction that stands for both volatile and plain accesses")]
    MixedVolatility,
    #[error("undefined bits that BEFORE has to choose to match AFTER's")]
    UndefinedBits,
    #[error("the ranges of gathers, scatters and other bounded accesses")]
    BoundedAccesses,
    #[error("what a loop's first iterations imply of its later ones")]
    EarlierIterations,
    #[error("an if-converted branch, or a staging buffer")]
    Straightened,
    #[error("a range of a counter, or a count of a kernel's trips")]
    FactsAtCuts,
    #[error(
        "a guard, select or division that only the path decides, or a masked kernel's last trips"
    )]
    SettledValues,
    #[error("a proof of this size")]
    Size,
}
