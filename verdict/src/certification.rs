//! Having the verified checker re-check a proof.

use pipeproof_certifier::{Outcome, Settings, certify};
use pipeproof_checker::Certificate;
use pipeproof_ir::Function;
use serde::Serialize;

use crate::error::known_line;
use crate::{Options, Unknown, UnknownKind};

/// What the verified checker made of a proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Certification {
    /// Whether it accepts the proof.
    pub certified: bool,
    /// If not, the feature or limit that stood in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Certification {
    /// Fails only if the two checkers contradict each other.
    pub(crate) fn new(
        [before, after]: [&Function; 2],
        certificate: &Certificate,
        options: &Options,
    ) -> Result<Self, Unknown> {
        let (folder, cancelled) = (options.certifier.as_deref(), options.for_validator().cancelled);
        let settings = Settings { folder, timeout: options.timeout, cancelled };
        match certify(before, after, certificate, &settings) {
            Outcome::Certified => Ok(Self { certified: true, reason: None }),
            Outcome::Uncertified(why) => {
                Ok(Self { certified: false, reason: Some(why.to_string()) })
            }
            Outcome::Contradicted(goal) => Err(Unknown {
                reason: format!(
                    "THE TWO CHECKERS DISAGREE: the verified one has a counterexample to {goal}, \
                     in a proof that the other accepted. This is a bug in pipeproof: please report \
                     this pair"
                ),
                line: known_line(goal.line),
                category: UnknownKind::Internal,
            }),
        }
    }
}
