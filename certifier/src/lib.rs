//! Has the verified checker in `proofs/` re-check a proof.
//!
//! That checker knows a small register machine, and wants a certificate that leaves nothing out.
//! This crate writes both, and runs it. Of the Rust checker it uses the certificate, and no rule.
//!
//! | Module | Job | |
//! |---|---|---|
//! | `syntax` | the machine's programs, and their text | **trusted** |
//! | `program`, `operations` | a function as such a program | **trusted** |
//! | `promises` | BEFORE's alias table | **trusted** |
//! | `process` | runs the checker, and reads its answer | **trusted** |
//! | `export` | puts the text together, and gives machine code its volatility | **trusted** |
//! | `invariant`, `paths`, `pieces`, `window` | the certificate, spelt out | |
//!
//! # Limits
//!
//! [`Feature`] lists what has no counterpart there. A proof that uses one is not certified.

mod export;
mod invariant;
mod operations;
mod outcome;
mod paths;
mod pieces;
mod process;
mod program;
mod promises;
mod syntax;
mod window;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use pipeproof_checker::Certificate;
use pipeproof_ir::{Analysis, Function};

use export::Export;
use invariant::Detail;
pub use outcome::{Feature, Goal, Obstacle, Outcome};
use process::{Answer, Checker};
pub use program::{Exported, Unknown, export_function};

/// Where the verified checker is, and how long it has.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'s> {
    /// Its folder. Without one, that is `$PIPEPROOF_CERTIFIER`, or else `pipeproof-certifier`
    /// beside the running program.
    pub folder: Option<&'s Path>,
    /// How long one proof may take.
    pub timeout: Duration,
    /// Set this, from any thread, to stop early.
    pub cancelled: Option<&'s AtomicBool>,
}

/// Re-checks `certificate`, which the Rust checker has accepted for these two functions.
pub fn certify(
    before: &Function,
    after: &Function,
    certificate: &Certificate,
    settings: &Settings,
) -> Outcome {
    let (before, after) = (Analysis::new(before), Analysis::new(after));
    // A fault in the export costs the proof its certificate, and not its verdict.
    catch_unwind(AssertUnwindSafe(|| attempt(&before, &after, certificate, settings)))
        .unwrap_or(Err(Obstacle::Internal))
        .unwrap_or_else(Outcome::Uncertified)
}

fn attempt(
    before: &Analysis,
    after: &Analysis,
    certificate: &Certificate,
    settings: &Settings,
) -> Result<Outcome, Obstacle> {
    let checker = Checker::find(settings, Instant::now())?;
    let ask = |detail| -> Result<_, Obstacle> {
        let export = Export::new(before, after, certificate, detail)?;
        Ok((checker.ask(&export.text)?, export))
    };
    // Few proofs need closed forms, and they make the solver's questions harder.
    if !invariant::counts_iterations(certificate) && ask(Detail::Plain)?.0 == Answer::Accepted {
        return Ok(Outcome::Certified);
    }
    let (answer, export) = ask(Detail::Full)?;
    let Answer::Refused { rule, pc, is_false } = answer else { return Ok(Outcome::Certified) };
    let goal = Goal { rule, line: export.lines.get(pc).copied().unwrap_or(0) };
    Ok(match export::unstated_premise(before, certificate) {
        Some(feature) => Outcome::Uncertified(Obstacle::Unstated(goal, feature)),
        None if is_false => Outcome::Contradicted(goal),
        None => Outcome::Uncertified(Obstacle::Open(goal)),
    })
}
