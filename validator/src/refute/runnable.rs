//! The forms of a pair that a witness is looked for in.

use pipeproof_interp::Lowering;
use pipeproof_ir::Function;

/// The two functions, lowered so that the interpreter can follow them. Their blocks are those of the
/// functions that are to be proved equal.
#[derive(Clone, Copy, Debug)]
pub struct Runnable<'f> {
    /// BEFORE.
    pub before: &'f Function,
    /// AFTER.
    pub after: &'f Function,
    /// How they were lowered.
    pub lowering: Lowering,
}

/// The ways to run a pair, the likeliest first, each well-formed. They are made on demand.
pub type Runnables<'f> = Box<dyn Iterator<Item = Runnable<'f>> + 'f>;
