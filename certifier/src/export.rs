//! The whole text that the verified checker is given.

use std::collections::BTreeSet;
use std::fmt::Write;

use pipeproof_checker::{Certificate, Invariant, Meaning, Paths};
use pipeproof_ir::{Aliasing, Analysis, Line, Site, hidden_accesses};
use rustc_hash::FxHashMap;

use crate::invariant::{Cut, Detail};
use crate::outcome::Feature;
use crate::paths::Translator;
use crate::pieces::{Pieces, pieces};
use crate::program::{Names, Program};
use crate::promises;
use crate::syntax::{Inst, Kind, List, Pc};
use crate::window::say;

/// The most cuts times instructions. Each cut repeats the definitions that dominate it.
const MAX_SIZE: usize = 20_000_000;

pub(crate) struct Export {
    pub(crate) text: String,
    /// The line of each of AFTER's instructions.
    pub(crate) lines: Vec<Line>,
}

impl Export {
    pub(crate) fn new(
        before: &Analysis,
        after: &Analysis,
        certificate: &Certificate,
        detail: Detail,
    ) -> Result<Self, Feature> {
        if !hidden_accesses(before, after, &Aliasing::new(before.function, &before.cfg)).is_empty()
        {
            return Err(Feature::HiddenArrays);
        }
        if certificate.straightened {
            return Err(Feature::Straightened);
        }
        if certificate.cuts.values().any(|(it, _)| it.stride.is_some() || !it.facts.is_empty()) {
            return Err(Feature::FactsAtCuts);
        }
        let mut names = Names::default();
        let (original, split) = (before.function, pieces(after.function, certificate)?);
        let before = Program::new(before, original, Pieces::default(), &mut names);
        let mut after = Program::new(after, original, split, &mut names);
        if (before.code.len() + after.code.len()) * certificate.cuts.len() > MAX_SIZE {
            return Err(Feature::Size);
        }
        let SpeltOut { text, matches, table } = spell_out(&before, &after, certificate, detail)?;
        if after.side.function.loose_volatile {
            take_volatility(&before, &mut after, &matches)?;
        }
        let bits = before.side.function.pointer_bits;
        let text = format!("{bits} {} {table} {} 0 {text}", List(&before.code), List(&after.code));
        Ok(Self { text, lines: after.lines })
    }
}

struct SpeltOut {
    text: String,
    matches: BTreeSet<(Pc, Site)>,
    table: String,
}

fn spell_out(
    before: &Program,
    after: &Program,
    certificate: &Certificate,
    detail: Detail,
) -> Result<SpeltOut, Feature> {
    let Certificate { version: _, straightened: _, background, entry, cuts } = certificate;
    let at_entry = Invariant::at(before.side.function.entry());
    let entry = (after.side.function.entry(), &at_entry, entry);
    let others = cuts.iter().map(|(&block, (invariant, paths))| (block, invariant, paths));
    let given: Vec<_> = [entry].into_iter().chain(others).collect();
    let cuts = given.iter().map(|&(block, invariant, Paths { reloads, steps: _ })| {
        Cut::new([before, after], (block, invariant, reloads), detail, *background)
    });
    let cuts = &cuts.collect::<Result<Vec<_>, _>>()?;
    let (matches, groups) = <_>::default();
    let mut translator = Translator { before, after, cuts, matches, groups };
    let mut text = format!("{} ", cuts.len() + 1);
    for (cut, (.., paths)) in cuts.iter().zip(given) {
        say!(text, "{cut} {}", translator.translate(cut, &paths.steps));
    }
    say!(
        text,
        "{} {} 0 0 0 0 extend 1 run 1 arrive {} 1 0",
        after.idle(),
        before.idle(),
        cuts.len()
    );
    let table = promises::table(before, &translator.groups);
    Ok(SpeltOut { text, matches: translator.matches, table })
}

/// In machine code, an access of AFTER is volatile exactly when those that it stands for are.
fn take_volatility(
    before: &Program,
    after: &mut Program,
    matches: &BTreeSet<(Pc, Site)>,
) -> Result<(), Feature> {
    let mut taken = FxHashMap::default();
    for &(pc, site) in matches {
        if let Some(original) = before.side.function.inst(site).access()
            && let Inst::Act { kind, .. } = &mut after.code[pc]
            && let Kind::Load { volatile, .. } | Kind::Store { volatile, .. } = kind
        {
            *volatile = original.volatile;
            if *taken.entry(pc).or_insert(original.volatile) != original.volatile {
                return Err(Feature::MixedVolatility);
            }
        }
    }
    Ok(())
}

/// What the Rust checker may have reasoned from, and even [`Detail::Full`] does not say. A goal
/// that is false without it is no contradiction.
pub(crate) fn unstated_premise(before: &Analysis, certificate: &Certificate) -> Option<Feature> {
    let blocks = || before.cfg.order().iter().map(|&block| &before.function.blocks[block]);
    let actions = || blocks().flat_map(|block| &block.insts).filter(|inst| !inst.is_pure());
    let has_bounds = actions().any(|inst| inst.access().is_some_and(|access| access.bounded));
    let bindings = certificate.cuts.values().flat_map(|(invariant, _)| &invariant.bindings);
    let bound = bindings.filter_map(|(_, meaning)| match meaning {
        Meaning::Before { value, .. } => Some(value),
        _ => None,
    });
    let operands = actions().flat_map(|inst| &inst.args);
    let mut compared = operands.chain(blocks().flat_map(|it| it.terminator.args())).chain(bound);
    let premises = [
        (has_bounds, Feature::BoundedAccesses),
        (compared.any(|&value| before.undefined[value] != 0), Feature::UndefinedBits),
        (certificate.background && looks_ahead(certificate), Feature::EarlierIterations),
    ];
    premises.into_iter().find(|&(is_used, _)| is_used).map(|(_, feature)| feature)
}

fn looks_ahead(certificate: &Certificate) -> bool {
    certificate.cuts.values().any(|(invariant, _)| invariant.known > 0)
}
