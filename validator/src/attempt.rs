//! One attempt at a proof: guess the invariants, find the steps, and have the checker replay them.

use pipeproof_checker::symbolic::Unmet;
use pipeproof_checker::{Rejection, Settings, check_with};
use pipeproof_ir::Verified;
use tracing::debug;

use crate::guess::Guesser;
use crate::log::describe_failure;
use crate::options::Options;
use crate::pair::Pair;
use crate::proof::Proof;
use crate::search::{Failure, certify};
use crate::verdict::{Unknown, Verdict};

pub(crate) enum Outcome<'p> {
    /// A proof, or a reason why no certificate will do.
    Decided(Verdict),
    /// One failure or more, of which the first is the most telling.
    Failed(Vec<Failure<'p>>),
}

/// An attempt on `originals`. The search is in `pair`, which may be their straightened form.
pub(crate) fn attempt<'p>(
    pair: &'p Pair<'p>,
    originals: [&Verified; 2],
    options: &Options,
) -> Outcome<'p> {
    let _span =
        tracing::debug_span!("attempt", solver = pair.uses_solver(), thorough = pair.is_thorough())
            .entered();
    let mut guesser = Guesser::new(pair);
    match prove(&mut guesser, originals, options) {
        // An invariant that a trip keeps may still be too weak for what comes after the loop.
        Outcome::Failed(_) if guesser.has_hoped => {
            prove(&mut Guesser::wary(pair), originals, options)
        }
        outcome => outcome,
    }
}

/// The only place that answers [`Verdict::Proved`], which it does of `originals`.
fn prove<'p>(
    guesser: &mut Guesser<'p>,
    originals: [&Verified; 2],
    options: &Options,
) -> Outcome<'p> {
    let pair = guesser.pair;
    let found = guesser.guess().and_then(|(guess, trodden)| {
        Ok((certify(pair, &guess.cuts, &guess.laps, trodden)?, guess))
    });
    let decided = found.and_then(|(certificate, guess)| {
        let (budget, keeps_obligations) = (pair.solver.budget(), options.keeps_obligations);
        let settings = Settings { budget, confirms: !options.shortcuts, keeps_obligations };
        let checked = check_with(originals, &certificate, &settings);
        match checked.inspect_err(|rejection| debug!("the checker refuses it: {rejection}")) {
            Ok(accepted) => Ok(Verdict::Proved(Proof::new(pair, &guess, certificate, &accepted))),
            Err(Rejection::Unproved(rule, line)) => Err(Failure::new(Unmet::new(rule, line), None)),
            Err(Rejection::Unlowered(found)) => Ok(Verdict::Unknown(Unknown::Unlowered(found))),
            Err(rejection) => Ok(Verdict::Unknown(Unknown::Rejected(rejection))),
        }
    });
    decided.map(Outcome::Decided).unwrap_or_else(|last| {
        debug!("no proof: {}", describe_failure(pair, &last));
        let earlier = if last.is_irrefutable { 0 } else { 2 };
        Outcome::Failed(guesser.failures.drain(..).take(earlier).chain([last]).collect())
    })
}
