//! The route from two functions to a verdict.

use pipeproof_ir::{
    Analysis, CaveatKind, Discrepancy, Function, IllFormed, Verified, compare_sources,
    staged_accesses, straightened,
};
use pipeproof_solver::{Budget, solver_version};

use crate::attempt::{Outcome, attempt};
use crate::limit::Limit;
use crate::options::{MAX_INSTRUCTIONS, Options};
use crate::pair::Pair;
use crate::refute::{Runnables, Search};
use crate::renaming;
use crate::shapes::Shapes;
use crate::solver::CachingSolver;
use crate::verdict::{Refutation, Unknown, Verdict};

/// Decides whether `after` does what `before` does.
pub fn validate(before: &Function, after: &Function, options: &Options) -> Verdict {
    validate_with(before, after, Box::new(std::iter::empty()), options)
}

/// The same, where witnesses are looked for in other lowerings of the two.
pub fn validate_with(
    before: &Function,
    after: &Function,
    runnables: Runnables,
    options: &Options,
) -> Verdict {
    let budget = Budget::new(options.timeout, options.cancelled);
    let size = |function: &Function| -> usize {
        function.blocks.values().map(|block| block.phis.len() + block.insts.len()).sum()
    };
    if size(before).max(size(after)) > MAX_INSTRUCTIONS {
        return Verdict::Unknown(Unknown::TooLarge);
    }
    let may_be_unchanged = options.skips_unchanged && before.has_source_of(after);
    let discrepancy = compare_sources(before, after).err();
    if let Some(unread) = discrepancy.as_ref().filter(|it| it.kind == CaveatKind::Unread) {
        let unknown = Verdict::Unknown(Unknown::Unlowered(unread.clone()));
        return if may_be_unchanged { Verdict::Unchanged } else { unknown };
    }
    let analysed = match Verified::new(before) {
        Ok(analysed) => analysed,
        Err(fault) => return Verdict::BeforeIllFormed(fault),
    };
    if let Some(Discrepancy { kind: CaveatKind::IllFormed, cause, line }) = discrepancy {
        let fault = IllFormed { line, operand: None, cause, unlocated: None };
        return Verdict::Refuted(Refutation::IllFormed(fault));
    }
    let analysed = match Verified::new(after) {
        Ok(after) => analysed.zip(after),
        Err(fault) => return Verdict::Refuted(Refutation::IllFormed(fault)),
    };
    if before.pointer_bits != after.pointer_bits {
        return Verdict::Unknown(Unknown::PointerWidths);
    }
    let Some((before, after)) = analysed else { return Verdict::Unknown(Unknown::TooDeep) };
    if may_be_unchanged && renaming::exists(&before, &after) {
        return Verdict::Unchanged;
    }
    if let Err(unsupported) = solver_version() {
        return Verdict::Unknown(Unknown::Solver(unsupported));
    }
    let _span = tracing::debug_span!("validate", function = %before.function.name).entered();
    let solver = CachingSolver::new(budget);
    let pair = Pair::new(&before, &after, &solver, options.keeps_obligations);
    decide(&pair, [&before, &after], runnables, options)
}

/// Takes the cheap attempt at each answer before the dear one.
fn decide<'p, 'f: 'p>(
    pair: &'p Pair<'p>,
    verified: [&Verified; 2],
    runnables: Runnables<'f>,
    options: &Options,
) -> Verdict {
    let originals = [pair.before.function, pair.after.function];
    let quick_failures = match attempt(pair, verified, options) {
        Outcome::Decided(verdict) => return verdict,
        Outcome::Failed(failures) => failures,
    };
    let mut refuter = Search::new(pair, runnables, options.keeps_obligations);
    if let Some(witness) = refuter.quick_search(&quick_failures) {
        return Verdict::Refuted(Refutation::Witness(Box::new(witness)));
    }
    if pair.has_undefined_phi()
        && let Outcome::Decided(verdict) = pair.pinning_defined(|| attempt(pair, verified, options))
    {
        return verdict;
    }
    // Machine code keeps its branches: a pipeliner leaves those of its accesses that have claims.
    let is_straightened =
        !originals[1].loose_volatile || !staged_accesses(pair.before, pair.after).is_empty();
    let straight = is_straightened.then(|| straightened(originals[0], originals[1]));
    let straight = straight.filter(|functions| functions.each_ref() != originals);
    let [before, after] =
        straight.as_ref().map_or(originals, <[_; 2]>::each_ref).map(Analysis::new);
    let shapes = Shapes::new([pair.before, pair.after], [&before, &after]);
    let mut solver = CachingSolver::new(pair.solver.budget());
    solver.shuns_products = true;
    let thorough = Pair::new(&before, &after, &solver, options.keeps_obligations).thorough(shapes);

    let order = if thorough.looks_foreign() { [&thorough, pair] } else { [pair, &thorough] };
    let (mut plain_failures, mut failures, mut ran_out) = (quick_failures, Vec::new(), false);
    for (searched, fifths_saved) in order.into_iter().zip([2, 1]) {
        let attempt = || attempt(searched, verified, options);
        let outcome = searched.solver.saving_time(fifths_saved, attempt);
        let tells_more = searched.shapes.as_ref().is_none_or(|shapes| shapes.has_helped.get());
        match outcome {
            (Outcome::Decided(verdict), _) => return verdict,
            (Outcome::Failed(_), true) if tells_more => ran_out = true,
            (Outcome::Failed(_), true) => pair.solver.note(Limit::Time),
            (Outcome::Failed(found), false) if !searched.is_thorough() => plain_failures = found,
            (Outcome::Failed(found), false) if tells_more => failures = found,
            (Outcome::Failed(_), false) => {}
        }
    }
    failures.extend(plain_failures);
    match refuter.full_search(&failures) {
        Ok(witness) => Verdict::Refuted(Refutation::Witness(Box::new(witness))),
        Err(_) if pair.solver.budget().is_cancelled() => Verdict::Unknown(Unknown::Cancelled),
        Err(_) if ran_out => Verdict::Unknown(Unknown::Timeout),
        Err(doubt) => Verdict::Unknown(Unknown::new(pair, &failures[0], doubt)),
    }
}
