//! From two functions to a verdict.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::time::Instant;

use pipeproof_contract::{Contract, Input};
use pipeproof_ir::IllFormed;
use pipeproof_validator as validator;

use crate::variants::Variants;
use crate::{Error, Function, Module, Options, Side, Unknown, UnknownKind, Verdict};

/// A verdict, with what it was made from, so that nothing need be lowered or validated again.
#[derive(Debug)]
pub struct Decision {
    /// The verdict.
    pub verdict: Verdict,
    /// BEFORE and AFTER, if both were lowered: as they were run, if there is a witness.
    pub functions: Option<[Function; 2]>,
    /// What the validator found, unless the pair passed or did not reach it.
    pub grounds: Option<Grounds>,
}

impl Decision {
    fn early(verdict: Verdict) -> Self {
        Self { verdict, functions: None, grounds: None }
    }
}

/// Why a pair did not pass, before it was put into words.
#[derive(Debug)]
pub enum Grounds {
    /// This function is ill-formed.
    IllFormed(Side, IllFormed),
    /// The two differ on an input.
    Witness(Box<validator::Witness>),
    /// This stood in the way of a proof.
    Obstacle(validator::Unknown),
}

/// Decides whether `after` does what `before` does, on every input on which `before` has defined
/// behaviour.
pub fn validate(before: &Function, after: &Function, options: &Options) -> Verdict {
    let contract = &options.contract.0;
    guarded(|| {
        if contract.clauses.is_empty() {
            return judge(before, after, contract, options).verdict;
        }
        let (mut before, mut after) = (before.clone(), after.clone());
        let applied = match contract.returns() {
            Some(_) => Err(Error::new(0, "`returns` is only for a module of assembly")),
            None => {
                contract.apply([&mut before.0, &mut after.0], Input::named).map_err(Error::from)
            }
        };
        match applied {
            Ok(()) => resting_on(contract, judge(&before, &after, contract, options).verdict),
            Err(error) => Verdict::Error { side: Side::Before, error },
        }
    })
}

/// Lowers the function `name` of each module and validates the two, if `before` has it.
pub fn decide(before: &Module, after: &Module, name: &str, options: &Options) -> Option<Decision> {
    let position = before.position(name)?;
    Some(match catch_unwind(AssertUnwindSafe(|| before.contract(position, &options.contract.0))) {
        Ok(Ok(contract)) => decide_under([before, after], name, &contract, options),
        Ok(Err(error)) => Decision::early(Verdict::Error { side: Side::Before, error }),
        Err(_) => Decision::early(internal_failure()),
    })
}

/// The same under `contract` alone. BEFORE has the function.
pub(crate) fn decide_under(
    modules: [&Module; 2],
    name: &str,
    contract: &Contract,
    options: &Options,
) -> Decision {
    let (mut functions, mut grounds, started) = (None, None, Instant::now());
    let verdict = guarded(|| {
        if is_untouched(modules, name, contract, options) {
            return Verdict::Unchanged;
        }
        let [before, after] = match lower(modules, name, contract, true) {
            Ok(lowered) => functions.insert(lowered),
            Err(verdict) => return *verdict,
        };
        let mut decision = judge(before, after, contract, &options.remainder(started));
        if let (Verdict::Proved(proof), false) = (&mut decision.verdict, name == after.name()) {
            proof.assumptions.push(format!("{} stands for {name}", after.name()));
        }
        grounds = decision.grounds;
        functions = decision.functions.or(functions.take());
        resting_on(contract, decision.verdict)
    });
    Decision { verdict, functions, grounds }
}

/// Whether the function is the same text in both, and is unchanged from itself. Most functions of a
/// file are, and need be lowered only once.
fn is_untouched(
    [before, after]: [&Module; 2],
    name: &str,
    contract: &Contract,
    options: &Options,
) -> bool {
    let is_twin = contract.clauses.is_empty() && before.reader.has_twin(name, &after.reader);
    let function = (is_twin && !options.prove_unchanged).then(|| before.function(name)).flatten();
    matches!(function, Some(Ok(it)) if matches!(judge(&it, &it, contract, options).verdict, Verdict::Unchanged))
}

/// The two functions under their contract, if each module has one. Each stands by itself.
pub fn lowered_pair(
    modules: [&Module; 2],
    name: &str,
    flags: &crate::Contract,
) -> Option<Result<[Function; 2], (Side, Error)>> {
    let contract = match modules[0].contract(modules[0].position(name)?, &flags.0) {
        Ok(contract) => contract,
        Err(error) => return Some(Err((Side::Before, error))),
    };
    match lower(modules, name, &contract, false).map_err(|verdict| *verdict) {
        Ok(functions) => Some(Ok(functions.map(|it| it.always_under(&contract)))),
        Err(Verdict::Error { side, error }) => Some(Err((side, error))),
        Err(_) => None,
    }
}

/// The two functions with the contract on them, or the verdict on a pair that does not get so far.
/// If they `stay_together`, each may lack what only a comparison with a third would need.
pub(crate) fn lower(
    [before, after]: [&Module; 2],
    name: &str,
    contract: &Contract,
    stay_together: bool,
) -> Result<[Function; 2], Box<Verdict>> {
    let blame = |side| move |error| Verdict::Error { side, error };
    let position = before.position(name).expect("the caller has looked");
    let contract = &before.reader.resolve(position, contract).map_err(blame(Side::Before))?;
    let together = stay_together.then(|| before.reader.lower_pair(name, &after.reader)).flatten();
    let [mut ours, mut theirs] = match together {
        Some(pair) => pair,
        None => {
            let ours = before.lower(position, contract).map_err(blame(Side::Before))?;
            let position = before.counterpart(position, after).map_err(blame(Side::After))?;
            let position = position.ok_or_else(|| Verdict::missing(&ours.0))?;
            [ours, after.lower(position, contract).map_err(blame(Side::After))?]
        }
    };
    let find = |function: &_, name: &str| before.reader.input(function, name);
    let applied = contract.apply([&mut ours.0, &mut theirs.0], find);
    applied.map_err(Error::from).map_err(blame(Side::Before))?;
    Ok([ours, theirs])
}

fn resting_on(contract: &Contract, mut verdict: Verdict) -> Verdict {
    if let Verdict::Proved(proof) = &mut verdict {
        proof.assumptions.splice(..0, contract.premises());
    }
    verdict
}

/// The two have `contract` on them. The decision has functions only if others were run.
fn judge(before: &Function, after: &Function, contract: &Contract, options: &Options) -> Decision {
    use validator::Refutation::{IllFormed, Witness};
    use validator::Unknown::{Cancelled, Timeout};
    let findings = after.findings();
    let variants = match Variants::new([before, after], contract, options.vector_bits) {
        Ok(variants) => variants,
        Err((side, error)) => return Decision::early(Verdict::Error { side, error }),
    };
    let [before, after] = variants.for_proof.each_ref().map(|it| &**it);
    let (started, limits) = (Instant::now(), options.for_validator());
    let mut found = validator::validate_with(before, after, variants.runnables(), &limits);
    let is_cancelled = || limits.cancelled.is_some_and(|it| it.load(Ordering::Relaxed));
    let stop = || is_cancelled() || started.elapsed() > limits.timeout;
    if let (Some(findings), validator::Verdict::Refuted(Witness(witness))) = (findings, &mut found)
        && let Err(doubt) = crate::mlir::confirm(witness, &variants, &stop)
    {
        if !stop() {
            let mut verdict = Verdict::Unknown(doubt);
            findings.complete(&mut verdict, None, before);
            return Decision::early(verdict);
        }
        found = validator::Verdict::Unknown(if is_cancelled() { Cancelled } else { Timeout });
    }
    let run = match &found {
        validator::Verdict::Refuted(Witness(it)) => variants.runnable(it.inputs.lowering),
        _ => None,
    };
    let (before, after) = run.map_or((before, after), |it| (it.before, it.after));
    let grounds = match &found {
        validator::Verdict::Proved(_) | validator::Verdict::Unchanged => None,
        validator::Verdict::Refuted(Witness(it)) => Some(Grounds::Witness(it.clone())),
        validator::Verdict::Refuted(IllFormed(it)) => {
            Some(Grounds::IllFormed(Side::After, it.clone()))
        }
        validator::Verdict::BeforeIllFormed(it) => {
            Some(Grounds::IllFormed(Side::Before, it.clone()))
        }
        validator::Verdict::Unknown(it) => Some(Grounds::Obstacle(it.clone())),
    };
    let mut verdict = Verdict::new(found, before, after, options);
    if let (Verdict::Proved(proof), Some(bits)) = (&mut verdict, variants.vector_bits) {
        proof.vector_bits = Some(bits);
        proof.assumptions.insert(0, format!("scalable vectors have {bits} bits"));
    }
    if let Some(findings) = findings {
        findings.complete(&mut verdict, grounds.as_ref(), before);
    }
    let functions = run.map(|_| [before, after].map(|it| Function(it.clone(), None)));
    Decision { verdict, functions, grounds }
}

/// Makes a panic `unknown`. A fault of ours in one function should not cost the rest of a long run.
pub fn guarded(decide: impl FnOnce() -> Verdict) -> Verdict {
    catch_unwind(AssertUnwindSafe(decide)).unwrap_or_else(|_| internal_failure())
}

fn internal_failure() -> Verdict {
    let reason = "pipeproof failed internally, which is a bug: please report this pair".into();
    Verdict::Unknown(Unknown { reason, line: None, category: UnknownKind::Internal })
}

/// The name and version of the solver that is linked, or what to do if it is too old.
pub fn solver_version() -> Result<String, Error> {
    validator::solver_version().map_err(|unsupported| Error::new(0, unsupported))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_unknown_and_says_that_it_is_a_bug() {
        let verdict = guarded(|| panic!("on purpose"));
        assert!(matches!(verdict, Verdict::Unknown(it) if it.category == UnknownKind::Internal));
    }
}
