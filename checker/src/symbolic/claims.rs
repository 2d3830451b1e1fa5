//! AFTER's memory operands mislead no later pass.
//!
//! This is about what becomes of AFTER, and not about what it does. So it is no [`Rule`], and the
//! verified checker has no part in it.

use std::collections::BTreeMap;

use pipeproof_ir::Inst;

use super::unmet::{Shown, Unfounded, Unmet};
use super::walk::Walk;
use super::window::Window;
use crate::index::{Position, Visit};
use crate::rule::Rule;

/// An access of AFTER, and an event that it was matched with.
type Match<'p> = (&'p Inst, Position);

impl Walk<'_> {
    /// Shows the claims of the accesses in the run of a block that has just ended.
    pub fn check_claims(&self, window: &Window) -> Shown {
        // Accesses that keep their claims say of each other what BEFORE does, if they are from
        // one visit. So a block that has not changed costs no comparison at all.
        let mut groups = BTreeMap::<Option<Visit>, Vec<Match>>::new();
        for &(inst, position) in &self.claimants {
            let original = window.original(position);
            let kept = (inst.claim() == original.claim()).then(|| window.event(position).visit);
            groups.entry(kept).or_default().push((inst, position));
        }
        let mut earlier = Vec::new();
        for (kept, group) in groups {
            let outside = earlier.len();
            for ours in group {
                let others = if kept.is_some() { &earlier[..outside] } else { &earlier[..] };
                others.iter().try_for_each(|&theirs| window.check_apart(ours, theirs))?;
                earlier.push(ours);
            }
        }
        earlier.into_iter().try_for_each(|ours| window.check_alone(ours))
    }
}

impl Window<'_> {
    fn check_alone(&self, (ours, position): Match) -> Shown {
        let pair = ours.access().zip(self.original(position).access());
        let Some(beyond) = pair.and_then(|(a, b)| a.assumption_beyond(b)) else { return Ok(()) };
        let claim = Some(Unfounded::Assumption(beyond.clone()));
        Err(Unmet { claim, ..Unmet::new(Rule::Access, ours.line) })
    }

    fn check_apart(&self, (ours, a): Match, (theirs, b): Match) -> Shown {
        let originals = [self.original(a), self.original(b)];
        let is_one_visit = self.event(a).visit == self.event(b).visit;
        if !ours.may_be_claimed_apart(theirs, originals, is_one_visit) || self.are_apart(a, b) {
            return Ok(());
        }
        let claim = Some(Unfounded::Apart(theirs.line));
        Err(Unmet { claim, ..Unmet::between(Rule::Apart, ours.line, a, b) })
    }

    fn original(&self, position: Position) -> &Inst {
        self.pair.before.function.inst(self.event(position).site)
    }
}
