//! From a window's visits and events to the steps that the verified checker counts.

use std::fmt::Write;

use pipeproof_checker::{Position, Reloads};
use pipeproof_ir::{Block, Site};

use crate::program::Program;
use crate::syntax::{Expr, Inst, Pc};

/// One instruction that BEFORE runs, counted from the anchor.
pub(crate) type Step = usize;

#[derive(Clone)]
pub(crate) struct Visit {
    pub(crate) block: Block,
    pub(crate) start: Step,
    /// The step of its terminator.
    pub(crate) end: Step,
}

/// It always stops short of a terminator.
#[derive(Clone, Default)]
pub(crate) struct Window {
    pub(crate) visits: Vec<Visit>,
    pub(crate) events: Vec<(Step, Site)>,
    pub(crate) steps: Step,
}

/// Adds a line to the text of a certificate.
macro_rules! say {
    ($text:expr, $($words:tt)*) => {{
        write!($text, $($words)*).expect("memory can be written to");
        $text.push(' ');
    }};
}
pub(crate) use say;

impl Program<'_> {
    /// The branches that lead from `from` to `to`, each with whether it is taken.
    pub(crate) fn route(&self, from: Block, to: Block) -> impl Iterator<Item = (Pc, bool)> + use<> {
        let span = &self.spans[from];
        let position = span.successors.iter().position(|&successor| successor == to);
        let taken = span.terminator + position.expect("the checker has taken this edge");
        (span.terminator..=taken).map(move |pc| (pc, pc == taken))
    }

    /// What holds if the branch at `pc` goes this way, unless it has no choice.
    pub(crate) fn condition(&self, pc: Pc, taken: bool) -> Option<Expr> {
        match &self.code[pc] {
            Inst::Branch { condition: Expr::Const(1), .. } if taken => None,
            Inst::Branch { condition, .. } if taken => Some(condition.clone()),
            Inst::Branch { condition, .. } => Some(condition.clone().not()),
            _ => None,
        }
    }
}

impl Window {
    pub(crate) fn last_block(&self) -> Block {
        self.visits.last().expect("the anchor is a visit").block
    }

    pub(crate) fn extend(&mut self, taken: bool, text: &mut String) {
        say!(text, "extend {}", u8::from(taken));
        self.steps += 1;
    }

    /// Adds the instructions of `block`, which BEFORE has just entered.
    pub(crate) fn visit(
        &mut self,
        before: &Program,
        block: Block,
        reloads: &Reloads,
        text: &mut String,
    ) {
        let (span, start) = (&before.spans[block], self.steps);
        let sites = before.side.function.insts(block).map(|(site, _)| site);
        let mut actions =
            sites.filter_map(|site| Some((*before.actions.get(&site)?, site))).peekable();
        for pc in span.start..span.terminator {
            let source = actions.next_if(|&(at, _)| at == pc).and_then(|(_, site)| {
                let source = reloads.get(&Position(self.events.len()));
                self.events.push((self.steps, site));
                source.map(|source| self.events[source.0].0)
            });
            match source {
                Some(source) => say!(text, "reload {source}"),
                None => say!(text, "extend 1"),
            }
            self.steps += 1;
        }
        self.visits.push(Visit { block, start, end: self.steps });
    }
}
