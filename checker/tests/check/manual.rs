//! The pair and the certificate of `docs/proof.md`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use pipeproof_checker::logic::Budget;
use pipeproof_checker::{CertifiedPair, Rejection, Rule, Settings, Step, Visit, check, check_with};
use pipeproof_ir::{Caveat, CaveatKind, text};

fn blocks(language: &str) -> Vec<&'static str> {
    let fenced = include_str!("../../../docs/proof.md").split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)).collect()
}

fn example() -> CertifiedPair {
    let [before, after] = [0, 1].map(|at| text::parse(blocks("loop")[at]).unwrap().remove(0));
    CertifiedPair { certificate: serde_json::from_str(blocks("json")[0]).unwrap(), before, after }
}

fn refusal(spoil: impl FnOnce(&mut CertifiedPair)) -> Option<Rejection> {
    let mut pair = example();
    spoil(&mut pair);
    check(&pair.before, &pair.after, &pair.certificate).err()
}

fn rule(spoil: impl FnOnce(&mut CertifiedPair)) -> Rule {
    match refusal(spoil) {
        Some(Rejection::Unproved(rule, _)) => rule,
        other => panic!("{other:?}"),
    }
}

#[test]
fn it_is_accepted_once_written_and_read_back() {
    let read: CertifiedPair =
        serde_json::from_str(&serde_json::to_string(&example()).unwrap()).unwrap();
    assert_eq!(read, example());
    let accepted = check(&read.before, &read.after, &read.certificate).unwrap();
    let facts: Vec<_> = accepted.alias_facts.iter().map(|it| it.describe(&read.before)).collect();
    assert_eq!(facts, ["%to is noalias"]);
    assert_eq!(rule(|pair| pair.before.params[0].noalias = false), Rule::Apart);
}

#[test]
fn the_pair_itself_must_be_fit_to_check() {
    assert_eq!(refusal(|pair| pair.certificate.version = 2), Some(Rejection::Version(2)));
    let no_blocks = refusal(|pair| pair.after.blocks.clear());
    assert!(matches!(no_blocks, Some(Rejection::IllFormed(_))));
    let empty = |header| text::parse(&format!("func @f(){header} {{\nret\n}}")).unwrap().remove(0);
    let widths = refusal(|pair| (pair.before, pair.after) = (empty(""), empty(" ptr32")));
    assert_eq!(widths, Some(Rejection::PointerWidths));
    let (key, cause) = ("label".into(), "a label is lost".into());
    let caveat = Caveat { kind: CaveatKind::Unchecked, key, cause, line: 0 };
    let unlowered = refusal(|pair| Arc::make_mut(&mut pair.after.source).caveats.push(caveat));
    assert!(matches!(unlowered, Some(Rejection::Unlowered(_))));
}

#[test]
fn a_cut_needs_its_paths_and_each_arrival_its_shift() {
    let malformed = Some(Rejection::Malformed);
    assert_eq!(refusal(|pair| pair.certificate.cuts.clear()), malformed);
    let no_paths = |pair: &mut CertifiedPair| {
        pair.certificate.cuts.values_mut().for_each(|(_, paths)| paths.steps.clear())
    };
    assert_eq!(refusal(no_paths), malformed);
    // With 0, a trip of the kernel would stand for no step of BEFORE.
    for (shift, expected) in
        [(0, Rule::Progress), (2, Rule::Finished), (usize::MAX, Rule::Progress)]
    {
        let shifted = |pair: &mut CertifiedPair| {
            let mut steps = pair.certificate.cuts.values_mut().flat_map(|it| &mut it.1.steps);
            *steps.find(|it| matches!(it, Step::Arrive(_))).unwrap() = Step::Arrive(Visit(shift));
        };
        assert_eq!(rule(shifted), expected, "{shift}");
    }
}

#[test]
fn a_check_that_is_cancelled_accepts_nothing() {
    let (CertifiedPair { certificate, before, after }, flag) = (example(), AtomicBool::new(true));
    let budget = Budget::new(Duration::MAX, Some(&flag));
    let settings = Settings { budget, confirms: false, keeps_obligations: false };
    let pair = [&before, &after].map(|it| pipeproof_ir::Verified::new(it).unwrap().unwrap());
    let refusal = check_with(pair.each_ref(), &certificate, &settings).err();
    assert!(matches!(refusal, Some(Rejection::Unproved(Rule::Finite, _))));
}

#[test]
fn no_number_in_the_written_form_causes_a_panic() {
    let written = serde_json::to_string(&example()).unwrap();
    let is_digit = |at: usize| written.as_bytes()[at].is_ascii_digit();
    let mut refused = 0;
    for start in (1..written.len()).filter(|&at| is_digit(at) && !is_digit(at - 1)) {
        let end = (start..).find(|&at| !is_digit(at)).unwrap();
        for number in [0, 2, 4097, u64::from(u32::MAX), u64::MAX] {
            let damaged = format!("{}{number}{}", &written[..start], &written[end..]);
            if let Ok(CertifiedPair { certificate, before, after }) = serde_json::from_str(&damaged)
            {
                refused += usize::from(check(&before, &after, &certificate).is_err());
            }
        }
    }
    assert!(refused > 300, "{refused}");
}
