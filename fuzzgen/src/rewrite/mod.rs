//! The property of the unroller and the vectoriser: each result is well-formed, runs as the
//! original does and is proved, and so is what the pipeliner then makes of it.

mod faults;
mod nests;
mod sums;

use std::fmt;
use std::time::Duration;

use arbitrary::Unstructured;
use pipeproof_interp::{Comparison, Limits, Pair, Sampler};
use pipeproof_ir::{Function, text, verify};
use pipeproof_transform::{Machine, Options, Pipelined, unroll, vectorize};
use pipeproof_validator::{Verdict, validate};

pub use faults::RewriteFault;

use crate::choose::Choose;
use crate::{Case, Cause};

/// Around each multiple of a kernel's iterations, up to three trips of the widest.
const TRIP_COUNTS: [u64; 20] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 51];
const STEPS: u64 = 1 << 22;

/// A transform that feeds the pipeliner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// The unroller, on loop nests with private arrays and hints.
    Unroll,
    /// The vectoriser, on loops that sum integers.
    Vectorize,
}

/// A function, and what a [`Rewrite`] made of it. It prints as its two `.loop` files.
#[derive(Clone, Debug)]
pub struct Rewritten {
    /// The function.
    pub before: Function,
    /// The result.
    pub after: Function,
    machine: Machine,
}

impl fmt::Display for Rewritten {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after] =
            [&self.before, &self.after].map(|it| text::print(std::slice::from_ref(it)));
        write!(f, "; {}\n; BEFORE\n{before}\n; AFTER\n{after}", self.machine.name())
    }
}

impl Rewritten {
    /// A random function of the kind that `rewrite` is for, on a random machine that suits it.
    pub fn arbitrary(choices: &mut Unstructured, rewrite: Rewrite) -> Self {
        let name = match rewrite {
            Rewrite::Unroll => "gpu",
            Rewrite::Vectorize => choices.pick(&["helium", "neoverse-v1"]),
        };
        let machine = Machine::built_in(name).expect("the machine is built in");
        let before = match rewrite {
            Rewrite::Unroll => nests::function(choices),
            Rewrite::Vectorize => sums::function(choices),
        };
        Self::new(before, rewrite, machine)
    }

    /// Applies `rewrite` to a well-formed function.
    pub fn new(before: Function, rewrite: Rewrite, machine: Machine) -> Self {
        let after = match rewrite {
            Rewrite::Unroll => unroll(&before).function,
            Rewrite::Vectorize => vectorize(&before, &machine).function,
        };
        Self { before, after, machine }
    }

    /// Whether the transform did anything.
    pub fn is_changed(&self) -> bool {
        self.before != self.after
    }

    /// Checks the whole property, with `timeout` for each proof.
    pub fn check(&self, timeout: Duration) -> Result<(), Cause> {
        self.compare()?;
        self.prove(timeout)?;
        let pipelined = self.pipelined();
        pipelined.compare()?;
        pipelined.prove(timeout)
    }

    /// What the pipeliner makes of the result.
    pub fn pipelined(&self) -> Case {
        Case::new(self.after.clone(), &self.machine, Options::default(), None)
    }

    /// Runs both functions for a range of trip counts, and says on how many inputs they agreed.
    pub fn compare(&self) -> Result<u64, Cause> {
        verify(&self.after).map_err(Cause::IllFormed)?;
        let (pair, sampler) = (Pair::new(&self.before, &self.after), Sampler::new(&self.before));
        let mut agreed = 0;
        for (trips, variant) in TRIP_COUNTS.into_iter().flat_map(|n| [(n, 0), (n, n + 1)]) {
            match pair.compare(&sampler.sample(trips, variant), &Limits::steps(STEPS)) {
                Comparison::Same(_) => agreed += 1,
                Comparison::Differs(divergence) => {
                    let headline = divergence.difference.headline();
                    return Err(Cause::Differs(format!("{headline} for n = {trips}")));
                }
                _ => {}
            }
        }
        Ok(agreed)
    }

    /// What the validator says.
    pub fn verdict(&self, timeout: Duration) -> Verdict {
        let options = pipeproof_validator::Options { timeout, ..Default::default() };
        validate(&self.before, &self.after, &options)
    }

    /// Asks the validator for a proof.
    pub fn prove(&self, timeout: Duration) -> Result<(), Cause> {
        let after = Pipelined { function: self.after.clone(), loops: Vec::new() };
        Case { before: self.before.clone(), after, recipe: String::new() }.prove(timeout)
    }
}
