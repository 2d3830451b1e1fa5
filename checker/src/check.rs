//! The one way to have a certificate accepted.

use std::collections::BTreeSet;
use std::time::Duration;

use pipeproof_ir::{AliasFact, Analysis, Function, Verified, compare_sources, straightened};

use crate::bounds::is_in_bounds;
use crate::certificate::{Certificate, VERSION};
use crate::logic::{Budget, Logic, Obligation, Z3};
use crate::rejection::Rejection;
use crate::replay::replay;
use crate::rule::Rule;
use crate::symbolic::Pair;
use crate::term::Terms;

/// How to check. No setting makes the checker accept more.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'c> {
    /// When to give up.
    pub budget: Budget<'c>,
    /// Have the solver confirm each obligation from its unsimplified terms.
    pub confirms: bool,
    /// Fill in [`Accepted::obligations`].
    pub keeps_obligations: bool,
}

/// What a proof rests on.
pub struct Accepted {
    /// The alias facts of BEFORE that were used.
    pub alias_facts: BTreeSet<AliasFact>,
    /// The obligations, each once, if they were asked for.
    pub obligations: Vec<Obligation>,
    /// The terms that they are about.
    pub terms: Terms,
}

/// Succeeds only if `after` does what `before` does, on each input on which that is defined.
pub fn check(
    before: &Function,
    after: &Function,
    certificate: &Certificate,
) -> Result<Accepted, Rejection> {
    let budget = Budget::new(Duration::MAX, None);
    let settings = Settings { budget, confirms: false, keeps_obligations: false };
    let pair = Verified::new(before)?.zip(Verified::new(after)?).ok_or(Rejection::Malformed)?;
    check_with([&pair.0, &pair.1], certificate, &settings)
}

/// [`check`], with settings, of functions that are known to be well-formed.
pub fn check_with(
    originals: [&Verified; 2],
    certificate: &Certificate,
    settings: &Settings,
) -> Result<Accepted, Rejection> {
    if certificate.version != VERSION {
        return Err(Rejection::Version(certificate.version));
    }
    let [before, after] = originals.map(|it| it.function);
    compare_sources(before, after)?;
    if before.pointer_bits != after.pointer_bits {
        return Err(Rejection::PointerWidths);
    }
    let straight = certificate.straightened.then(|| straightened(before, after));
    let straight = straight.as_ref().map(|pair| pair.each_ref().map(Analysis::new));
    let [before, after] = straight.as_ref().map_or(originals.map(|it| &**it), <[_; 2]>::each_ref);
    let solver = Z3::new(settings.budget);
    let logic = Logic::new(&solver, settings.confirms || settings.keeps_obligations);
    let pair = Pair::new(before, after, logic);
    let obligations = check_pair(&pair, certificate, settings)?;
    Ok(Accepted { alias_facts: pair.alias_facts_used(), obligations, terms: pair.logic.terms })
}

pub(crate) fn check_pair<'p>(
    pair: &'p Pair<'p>,
    certificate: &'p Certificate,
    settings: &Settings,
) -> Result<Vec<Obligation>, Rejection> {
    let mut cuts = certificate.cuts.iter();
    if !cuts.all(|(&block, (it, _))| is_in_bounds(pair.before, pair.after, block, it)) {
        return Err(Rejection::Malformed);
    }
    let mut obligations = Vec::new();
    replay(pair, certificate, |line| {
        for obligation in pair.logic.take_obligations() {
            if settings.confirms && !obligation.is_confirmed(pair.terms(), settings.budget) {
                return Err(Rejection::Unproved(obligation.rule, line));
            }
            obligations.extend(settings.keeps_obligations.then_some(obligation));
        }
        (!settings.budget.is_spent()).then_some(()).ok_or(Rejection::Unproved(Rule::Finite, line))
    })?;
    Ok(obligations)
}
