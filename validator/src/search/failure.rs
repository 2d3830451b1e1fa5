//! Where a proof broke down.

use pipeproof_checker::logic::Obligation;
use pipeproof_checker::symbolic::Unmet;
use pipeproof_checker::term::Term;
use pipeproof_checker::{Rule, Visit};
use pipeproof_ir::{Block, Name, Op, Relation};

use super::window::Window;
use crate::export::SmtScript;
use crate::pair::Pair;

/// An obligation that could not be shown, and the path on which it arose.
pub(crate) struct Failure<'p> {
    pub(crate) unmet: Unmet,
    pub(crate) window: Option<Box<Window<'p>>>,
    /// The rest of the proof goes through, and no run could show this part to be false.
    pub(crate) is_irrefutable: bool,
}

pub(crate) type Attempt<'p, T> = Result<T, Failure<'p>>;

impl<'p> Failure<'p> {
    pub(crate) fn new(unmet: Unmet, window: Option<Window<'p>>) -> Self {
        Self { unmet, window: window.map(Box::new), is_irrefutable: false }
    }

    /// What could not be shown, if that is a condition.
    pub(crate) fn goal(&self) -> Option<Term> {
        let (window, unmet) = (self.window.as_ref()?, &self.unmet);
        let (terms, location) = (window.pair.terms(), |at| window.event(at).action.location);
        let mismatch = unmet.mismatch.filter(|&(a, b)| terms.bits(a) == terms.bits(b));
        let conflict = unmet.conflict.filter(|_| unmet.rule == Rule::Apart);
        (mismatch.map(|(a, b)| terms.compare(Relation::Eq, a, b))).or_else(|| {
            conflict.and_then(|(a, b)| Some(location(a)?.clear_of(location(b)?, terms)))
        })
    }

    /// The instruction of unknown meaning that the proof of `pair` stopped at, or could not pass.
    pub(crate) fn unknown_opcode(&self, pair: &Pair) -> Option<Name> {
        let blocker = self.unmet.conflict.zip(self.window.as_ref());
        let blocker =
            blocker.map(|((_, other), window)| pair.before.function.inst(window.event(other).site));
        let insts = pair.after.function.blocks.values().flat_map(|block| &block.insts);
        let suspects = insts.filter(|inst| inst.line == self.unmet.line).chain(blocker);
        suspects.into_iter().find_map(|inst| match &inst.op {
            Op::Effect(name) => Some(name.clone()),
            _ => None,
        })
    }

    /// The visit at which the path's window last enters a straight loop.
    pub(crate) fn suspect_entry(&self) -> Option<Visit> {
        let window = self.window.as_ref()?;
        Visit(0).until(window.visits.end()).rev().find(|&visit| window.enters_ring(visit))
    }

    /// The header of that loop.
    pub(crate) fn suspect_loop(&self) -> Option<Block> {
        Some(self.window.as_ref()?.visits.block(self.suspect_entry()?))
    }

    /// The obligation. Where that is not about terms, as when an access has no match, it is the
    /// one thing that would discharge it: that no run takes the path.
    pub(crate) fn script(&self) -> Option<SmtScript> {
        let window = self.window.as_ref()?;
        let (pair, terms) = (window.pair, window.pair.terms());
        let goal = self.goal().unwrap_or(terms.boolean(false));
        let obligation = Obligation::new(terms, self.unmet.rule, &window.facts, goal);
        Some(SmtScript::new(pair.before.function, pair.after.function, terms, &obligation))
    }
}
