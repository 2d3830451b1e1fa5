//! The account of a proof that the checker has accepted.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use pipeproof_checker::{Accepted, Certificate};
use pipeproof_ir::{Block, Line, Op};

use crate::export::SmtScript;
use crate::guess::Guess;
use crate::pair::Pair;

/// What a proof found, and what it rests on.
#[derive(Clone, Debug)]
pub struct Proof {
    /// What became of each of BEFORE's straight loops that AFTER can run.
    pub loops: Vec<LoopSummary>,
    /// The alias facts of BEFORE that were used, in words.
    pub alias_facts: Vec<String>,
    /// The opcodes that were taken to be pure functions of their operands, and nothing more.
    pub opaque: Vec<String>,
    /// The opcodes that were taken to be effects, each in the same place on both sides.
    pub effects: Vec<String>,
    /// The obligations, if the options asked for them.
    pub obligations: Vec<SmtScript>,
    /// What the checker replayed.
    pub certificate: Certificate,
}

/// How AFTER runs one loop of BEFORE.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopSummary {
    /// The name of the header in BEFORE.
    pub header: String,
    /// Where BEFORE has it.
    pub line: Line,
    /// The name of the kernel's header in AFTER. A loop that AFTER runs to the end without a back
    /// edge has none.
    pub kernel: Option<String>,
    /// How many iterations are under way at once.
    pub stages: usize,
    /// How many iterations one trip of the kernel starts.
    pub unroll: usize,
    /// The name of the header in AFTER of the loop that runs the remaining iterations.
    pub fallback: Option<String>,
}

impl Proof {
    pub(crate) fn new(
        pair: &Pair,
        guess: &Guess,
        certificate: Certificate,
        accepted: &Accepted,
    ) -> Self {
        let (before, after) = (pair.before.function, pair.after.function);
        let (mut opaque, mut effects) = (BTreeSet::new(), BTreeSet::new());
        for inst in pair.before.cfg.order().iter().flat_map(|&block| &before.blocks[block].insts) {
            match &inst.op {
                Op::Opaque(name) => opaque.insert(&**name),
                Op::Effect(name) => effects.insert(&**name),
                _ => continue,
            };
        }
        let alias_facts = accepted.alias_facts.iter().map(|fact| fact.describe(before)).collect();
        let script = |it| SmtScript::new(before, after, &accepted.terms, it);
        let rings = pair.before.loops.all().iter().filter(|found| found.is_straight);
        Self {
            loops: rings
                .map(|ring| LoopSummary::new(pair, guess, ring.header, ring.blocks.len()))
                .collect(),
            obligations: accepted.obligations.iter().map(script).collect(),
            certificate,
            alias_facts,
            opaque: opaque.into_iter().map(String::from).collect(),
            effects: effects.into_iter().map(String::from).collect(),
        }
    }
}

impl LoopSummary {
    fn new(pair: &Pair, guess: &Guess, header: Block, length: usize) -> Self {
        let runs_it = |&(block, _): &(&Block, _)| guess.cuts[block].anchor == header;
        let mut loops: Vec<_> = guess.periods.iter().filter(runs_it).collect();
        // The kernel starts or holds the most iterations, wherever the fallback loop is laid out.
        let reach = |&(block, period): &(&Block, &usize)| (*period, guess.cuts[block].known);
        loops.sort_by_key(|found| (Reverse(reach(found)), pair.after.cfg.position(*found.0)));
        let name = |(block, _): &(&Block, _)| pair.after.function.blocks[**block].name.to_string();
        let (known, unroll) = loops
            .first()
            .map_or((0, 1), |(block, period)| (guess.reaches[block].0 / length, **period / length));
        let data = &pair.before.function.blocks[header];
        Self {
            header: data.name.to_string(),
            line: data.line,
            kernel: loops.first().map(name),
            // A trip needs the iterations that are in flight, and those that it starts.
            stages: (known + 2).saturating_sub(unroll).max(1),
            unroll,
            // Where a nest was unrolled, the kernel has copies, which reach as far as it does.
            fallback: loops.iter().find(|found| reach(found) < reach(&loops[0])).map(name),
        }
    }
}
