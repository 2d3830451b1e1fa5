//! The validator's properties: it never proves a pair that a run tells apart, and each of its
//! witnesses replays.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use arbitrary::Unstructured;
use pipeproof_interp::{Comparison, Explanation, Inputs, Limits, Pair, Sampler};
use pipeproof_validator::{Options, Refutation, Verdict, Witness, validate};

use crate::{Broken, Case, FaultKind, Specimen, TestCase, sizes};

/// What the validator made of a broken pair.
#[derive(Clone, Debug)]
pub enum Detection {
    /// It refuted it with a witness that replays, and blamed this.
    Refuted(Option<Box<Explanation>>),
    /// It proved it, and no run says otherwise.
    Harmless,
    /// It gave this reason for not knowing.
    Unknown(String),
}

impl Broken {
    /// An input on which the fault shows, found by trying plausible ones.
    pub fn witness(&self) -> Option<Inputs> {
        let [before, after] = self.specimen.functions();
        let (pair, sampler) = (Pair::new(before, after), Sampler::new(before));
        let differs = |inputs: &Inputs, steps| {
            matches!(pair.compare(inputs, &Limits::steps(steps)), Comparison::Differs(_))
        };
        if let Some(reach) = self.reach {
            return Some(sampler.sample(reach, 0)).filter(|it| differs(it, sizes::FAR_STEPS));
        }
        let variants = |n| (0..sizes::PROBED_VARIANTS).map(move |k| (n, k * (n + k)));
        let tries = sizes::PROBED_TRIPS.flat_map(variants);
        tries
            .map(|(n, variant)| sampler.sample(n, variant))
            .find(|it| differs(it, sizes::PROBE_STEPS))
    }

    /// Runs the validator, and fails if it breaks a property. `shown` is from [`Self::witness`].
    pub fn check(
        &self,
        shown: Option<&Inputs>,
        timeout: Duration,
    ) -> Result<Detection, Box<TestCase>> {
        let [before, after] = self.specimen.functions();
        let options = Options { timeout, ..Options::default() };
        let fail = |what: &str| Err(Box::new(self.test_case(what)));
        match (catch_unwind(AssertUnwindSafe(|| validate(before, after, &options))), shown) {
            (Err(_), _) => fail("The validator panics."),
            (Ok(Verdict::Proved(_) | Verdict::Unchanged), None) => Ok(Detection::Harmless),
            (Ok(Verdict::Proved(_) | Verdict::Unchanged), Some(inputs)) => {
                fail(&format!("UNSOUND: it is proved, but differs on {inputs:x?}."))
            }
            (Ok(Verdict::Unknown(reason)), _) => Ok(Detection::Unknown(reason.to_string())),
            (Ok(Verdict::Refuted(Refutation::Witness(witness))), _) if self.replays(&witness) => {
                Ok(Detection::Refuted(witness.explanation.map(Box::new)))
            }
            (Ok(Verdict::Refuted(Refutation::Witness(_))), _) => {
                fail("Its witness does not replay.")
            }
            (Ok(_), _) => fail("It is well-formed, but the validator says otherwise."),
        }
    }

    /// Whether `witness`, once stored and read back, shows what it says it does.
    fn replays(&self, witness: &Witness) -> bool {
        let [before, after] = self.specimen.functions();
        let stored =
            serde_json::to_string(&witness.inputs).and_then(|it| serde_json::from_str(&it));
        let replay =
            |inputs: Inputs| Pair::new(before, after).compare(&inputs, &Limits::steps(u64::MAX));
        matches!(stored.map(replay), Ok(Comparison::Differs(found)) if found.difference.to_string() == witness.divergence.difference.to_string())
    }

    /// This pair as a test that it is refuted.
    pub fn test_case(&self, what: &str) -> TestCase {
        let remark = format!("A fault of the kind {:?}, on line {}.\n{what}", self.kind, self.line);
        TestCase { specimen: self.specimen.clone(), remark, expected: "refuted" }
    }
}

/// Draws a fault for `right`, or else for a random pipeline, and checks the properties on it. It
/// gives `None` if the draw is wasted.
pub fn check_a_fault(
    right: Option<&Specimen>,
    choices: &mut Unstructured,
) -> Result<Option<Detection>, Box<TestCase>> {
    // The fault's choices come first, so that a large function does not use them up.
    let length = sizes::FAULT_ENTROPY.min(choices.len());
    let mut own = Unstructured::new(choices.bytes(length).unwrap_or_default());
    let drawn = right.is_none().then(|| Specimen::of_case(&Case::arbitrary(choices))).flatten();
    let Some(right) = right.or(drawn.as_ref()) else { return Ok(None) };
    let mut attempts = 0..sizes::FAULT_ATTEMPTS;
    let broken = attempts.find_map(|_| right.inject(FaultKind::arbitrary(&mut own), &mut own));
    broken.map(|it| it.check(it.witness().as_ref(), sizes::FAULT_PATIENCE)).transpose()
}
