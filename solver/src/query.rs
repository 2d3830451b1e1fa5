//! One question.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use z3::ast::{BV, Int};
use z3::{Params, SatResult, Solver, StatisticsValue};

use crate::integers::Integers;
use crate::{Budget, Id, Script, Store, Undefined, solver_version};

/// The work allowed for one question: some seconds' worth. A step is one of Z3's `rlimit` on bits.
pub const QUERY_WORK: u32 = 16_000_000;

/// About how many such steps one on integers is worth, and how many of those a question may take.
const INTEGER_STEP: u32 = 8;
const INTEGER_STEPS: u32 = 500_000;

/// How often a running query looks for a cancellation.
const POLL: Duration = Duration::from_millis(20);

/// How a question is put.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Theory {
    /// In linear arithmetic, where any other operation is only some function.
    Integers,
    /// Exactly.
    Bits,
}

/// What Z3 found.
pub enum Answer {
    /// The conditions cannot all hold.
    Unsat,
    /// They can, as far as the theory knows.
    Sat(Model),
    /// A limit was reached.
    Unknown,
}

/// Values of the symbols.
pub struct Model {
    solver: Solver,
    theory: Theory,
    /// Whether no other theory could find the conditions impossible.
    pub is_exact: bool,
}

impl Model {
    /// The value of each of `symbols`.
    pub fn values(&self, store: &impl Store, symbols: &[Id]) -> Option<Vec<u128>> {
        let model = self.solver.get_model()?;
        let value = |id: &Id| {
            let (name, bits) = (id.to_string(), store.bits(*id));
            let constant = match self.theory {
                Theory::Integers => BV::from_int(&Int::new_const(name), bits),
                Theory::Bits => BV::new_const(name, bits),
            };
            model.eval(&constant.to_int(false), true)?.to_string().parse().ok()
        };
        symbols.iter().map(value).collect()
    }
}

/// Whether some conditions, each of one bit, can all hold.
#[expect(missing_docs, reason = "the types say what they are")]
pub struct Question<'q, G> {
    pub store: &'q G,
    pub conditions: &'q [Id],
    pub undefined: Undefined,
    pub budget: Budget<'q>,
}

impl<G: Store> Question<'_, G> {
    /// Whether either theory finds that they cannot.
    pub fn is_unsat(&self) -> bool {
        match self.ask(Theory::Integers).0 {
            Answer::Unsat => true,
            Answer::Sat(Model { is_exact: true, .. }) => false,
            _ => matches!(self.ask(Theory::Bits).0, Answer::Unsat),
        }
    }

    /// The answer in one theory, and the work that it took.
    pub fn ask(&self, theory: Theory) -> (Answer, u32) {
        let (logic, steps, weight) = match theory {
            Theory::Integers => ("QF_UFLIA", INTEGER_STEPS, INTEGER_STEP),
            Theory::Bits => ("QF_UFBV", QUERY_WORK, 1),
        };
        let is_allowed = !self.budget.is_spent() && solver_version().is_ok();
        let Some(solver) = is_allowed.then(|| Solver::new_for_logic(logic)).flatten() else {
            return (Answer::Unknown, 0);
        };
        let (mut params, time) = (Params::new(), self.budget.time_left().as_millis());
        params.set_u32("rlimit", steps);
        params.set_u32("timeout", time.clamp(1, i32::MAX as u128) as u32);
        params.set_bool("ctrl_c", false);
        // The core alone, since the tactics for this logic cost more than most questions do.
        params.set_bool("ignore_solver1", theory == Theory::Integers);
        solver.set_params(&params);
        let ((script, assertions, is_exact), earlier) = (self.script(theory), work_done(&solver));
        solver.from_string(script);
        // Z3 reports a script that it cannot read only by leaving out its assertions.
        if solver.get_assertions().len() != assertions {
            debug_assert!(false, "Z3 could not read a query");
            return (Answer::Unknown, 0);
        }
        let result = check(&solver, self.budget);
        let work = work_done(&solver).wrapping_sub(earlier).min(steps) * weight;
        match result {
            SatResult::Unsat => (Answer::Unsat, work),
            SatResult::Sat => (Answer::Sat(Model { solver, theory, is_exact }), work),
            SatResult::Unknown => (Answer::Unknown, steps * weight),
        }
    }

    /// The text, how many assertions it has, and whether it is exact.
    fn script(&self, theory: Theory) -> (String, usize, bool) {
        if theory == Theory::Integers {
            let mut script = Integers::new(self.store, self.undefined);
            self.conditions.iter().for_each(|&condition| script.assume(condition));
            return (script.text, script.assertions, script.is_exact);
        }
        let mut script = Script::new(self.store, self.undefined, &|_| String::new());
        for &condition in self.conditions {
            let formula = script.formula(condition);
            script.line(format_args!("(assert {formula})"));
        }
        (script.finish(), self.conditions.len(), true)
    }
}

/// The low bits of a count that runs on over all of a thread's questions.
fn work_done(solver: &Solver) -> u32 {
    match solver.get_statistics().value("rlimit count") {
        Some(StatisticsValue::UInt(count)) => count,
        Some(StatisticsValue::Double(count)) => count as u64 as u32,
        None => 0,
    }
}

fn check(solver: &Solver, budget: Budget) -> SatResult {
    if budget.cancelled.is_none() {
        return solver.check();
    }
    let handle = solver.get_context().handle();
    let (finished, waiting) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while waiting.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                if budget.is_spent() {
                    handle.interrupt();
                }
            }
        });
        let result = solver.check();
        drop(finished);
        result
    })
}
