//! Finds the event of BEFORE that each load, store and call of AFTER is.

use pipeproof_checker::symbolic::{Action, MemoryLocation, Unmet};
use pipeproof_checker::{Position, Rule, Step};
use pipeproof_ir::{Bases, Inst};

use super::walk::Walk;

/// How many more visits are searched for a better match, once there is one.
const PATIENCE: usize = 8;

/// How many differently written addresses the solver is asked about, for one access.
const MAX_ADDRESS_QUERIES: usize = 16;

impl<'p> Walk<'p> {
    /// Runs the next access or call, `inst`. If that fails, only the window has changed, by growing.
    pub(crate) fn perform(&mut self, inst: &'p Inst) -> Result<(), Unmet> {
        let action = self.action(inst);
        let found = match action.location {
            Some(location) => self.find_access(inst, &action, location),
            None => self.find_call(inst, &action),
        };
        let step = match found {
            Ok(position) => {
                self.commit(inst, position);
                self.after.complete(inst, &self.window.event(position).results);
                Step::Match(position)
            }
            Err(_) if self.after.skip_disabled(&self.window, inst).is_ok() => Step::Disabled,
            Err(unmet) => Step::Pieces(self.in_pieces(inst, &action).ok_or(unmet)?),
        };
        self.record(step);
        Ok(())
    }

    fn commit(&mut self, inst: &'p Inst, position: Position) {
        let event = self.window.event(position);
        self.frontier = self.frontier.max(event.visit);
        self.loaded.extend((!event.action.is_required()).then_some(position));
        self.after.commit(&self.window, inst, position);
    }

    /// Does a wide access as the narrow ones of BEFORE that tile it.
    fn in_pieces(&mut self, inst: &'p Inst, wide: &Action) -> Option<Vec<Position>> {
        let MemoryLocation { address, bytes, .. } = wide.location?;
        let firsts = self.window.accesses_to(address, Position(0)).into_iter();
        let firsts = firsts.map(|at| &self.window.event(at).action);
        let mut sizes = firsts.filter(|it| it.writes == wide.writes).filter_map(|it| it.location);
        let narrow = sizes.find(|first| first.bytes < bytes && bytes % first.bytes == 0)?.bytes;
        let pieces = wide.pieces(self.pair.terms(), (bytes / narrow) as usize)?;
        let (mut trial, mut positions) = (self.clone(), Vec::new());
        for piece in pieces {
            let position = trial.find_access(inst, &piece, piece.location?).ok()?;
            trial.commit(inst, position);
            positions.push(position);
        }
        trial.after = self.after.clone();
        trial.after.perform_in_pieces(&trial.window, inst, &positions).ok()?;
        *self = trial;
        Some(positions)
    }

    fn find_call(&mut self, inst: &Inst, action: &Action) -> Result<Position, Unmet> {
        let position = self.next_pending().ok_or(Unmet::new(Rule::Order, inst.line))?;
        self.check_match(&self.window, inst, action, position).map(|()| position)
    }

    /// Searches first for the same address term, then for one that the solver shows equal. Any
    /// event that fits would be sound, but only the right one leads on to a proof.
    fn find_access(
        &mut self,
        inst: &Inst,
        action: &Action,
        location: MemoryLocation,
    ) -> Result<Position, Unmet> {
        let (mut best, mut nearest, mut searched) = (None, None, Position(0));
        let mut patience = PATIENCE;
        let barrier = loop {
            for position in self.window.accesses_to(location.address, searched) {
                let misfit = self.misfit(inst, action, position);
                if best.is_some_and(|(least, _)| least <= misfit) {
                    continue;
                }
                match self.check_match(&self.window, inst, action, position) {
                    Ok(()) if misfit == [false; 3] => return Ok(position),
                    Ok(()) => best = Some((misfit, position)),
                    // It is plainly another access.
                    Err(Unmet { rule: Rule::Access, .. }) => {}
                    Err(unmet) => nearest = nearest.or(Some(unmet)),
                }
            }
            let is_call =
                |&position: &Position| self.window.event(position).action.location.is_none();
            let call = self.window.next_call(searched);
            let barrier = call.and_then(|call| self.pending(&self.window, call).find(is_call));
            searched = self.window.end();
            patience -= usize::from(best.is_some());
            let solver = self.pair.solver;
            let mut goes_on = || match best {
                Some(_) => solver.by_form(|| self.look_further()),
                None => self.look_further(),
            };
            if barrier.is_some() || patience == 0 || !goes_on() {
                break barrier;
            }
        };
        let absent =
            Unmet { conflict: barrier.zip(barrier), ..Unmet::new(Rule::Access, inst.line) };
        let found = best.map(|(_, position)| position);
        found
            .or_else(|| self.find_by_solver(inst, action, location))
            .ok_or(nearest.unwrap_or(absent))
    }

    /// The ways in which the event at `position` does not look like `inst`, gravest first.
    fn misfit(&self, inst: &Inst, action: &Action, position: Position) -> [bool; 3] {
        let expected = &self.window.event(position).action;
        let stated = inst
            .access()
            .filter(|it| it.volatile || it.claim.is_some() || it.bases != Bases::Unknown);
        let likely = inst.results.first().and_then(|it| self.pair.likely_volatile.get(it));
        let volatile = likely.copied().or(stated.map(|access| access.volatile));
        let lineage = |action: &Action| action.location.map(|it| it.address.lineage);
        [
            volatile.is_some_and(|volatile| volatile != expected.volatile),
            lineage(expected) != lineage(action) || expected.guard() != action.guard(),
            self.loaded.contains(&position),
        ]
    }

    fn find_by_solver(
        &self,
        inst: &Inst,
        action: &Action,
        ours: MemoryLocation,
    ) -> Option<Position> {
        let may_be_equal = |&position: &Position| {
            self.candidate(&self.window, action, position).is_some_and(|it| !it.has_base_of(ours))
        };
        let is_disabled = action.guard() == Some(self.pair.terms().boolean(false));
        let tried = if self.pair.uses_solver() && !is_disabled { MAX_ADDRESS_QUERIES } else { 0 };
        let mut candidates = Position(0).until(self.window.end()).filter(may_be_equal).take(tried);
        candidates.find(|&position| self.check_match(&self.window, inst, action, position).is_ok())
    }
}
