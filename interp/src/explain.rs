//! Says where AFTER went wrong, in BEFORE's own names.
//!
//! Both runs are recorded as traces, in which each value is known by how it was computed. The
//! search starts at the observable that differs and walks back through both traces together, for
//! as long as AFTER is doing what BEFORE did but to wrong operands. Where it is not, there is a
//! fault, and the earliest is reported. This is advice: it can only turn a refutation into a doubt.

mod accesses;
mod control;
mod fault;
mod kind;
mod names;
mod operands;
mod overwrites;
mod search;
mod timeline;
mod trace;

pub use self::fault::{Explanation, Fault, Instance, Note, Work};
pub use self::kind::FaultKind;
use self::search::Search;
pub use self::timeline::{Counterpart, Timeline};
use self::trace::Trace;
use crate::inputs::{Inputs, Limits};
use crate::judge::{Finding, Judge};
use crate::machine::Pause;
use crate::pair::Pair;
use crate::record::{Keep, Trail};

/// The longest run that is recorded.
const MAX_STEPS: u64 = 1 << 20;

impl Pair<'_> {
    /// The fault behind a witness, unless `inputs` are none or their runs are too long to record.
    pub fn explain(&self, inputs: &Inputs, limits: &Limits) -> Option<Explanation> {
        let (mut judge, Finding::Difference(difference)) = self.record(inputs, limits)? else {
            return None;
        };
        let before = Trace::new(&mut judge.before, &judge.expected);
        let after = Trace::new(&mut judge.after, &judge.actual);
        Search::new(&before, &after).explain(&difference, judge.parting)
    }

    /// AFTER's run in BEFORE's terms, unless it is too long or BEFORE's behaviour is undefined.
    pub fn timeline(&self, inputs: &Inputs, limits: &Limits) -> Option<Timeline> {
        let (mut judge, finding) = self.record(inputs, limits)?;
        let differs = match finding {
            Finding::Nothing => false,
            Finding::Doubt(_) if judge.expected == Pause::Return => false,
            Finding::Difference(_) => true,
            _ => return None,
        };
        let before = Trace::new(&mut judge.before, &judge.expected);
        let after = Trace::new(&mut judge.after, &judge.actual);
        Some(Timeline::new(&before, &after, differs))
    }

    fn record<'a>(&'a self, inputs: &'a Inputs, limits: &Limits) -> Option<(Judge<'a>, Finding)> {
        let limits = &Limits { steps: limits.steps.min(MAX_STEPS), ..*limits };
        // A record takes a hundred bytes a step, so it is not begun unless it can be finished.
        if matches!(self.judge(inputs).run(limits), Finding::OutOfSteps) {
            return None;
        }
        let mut judge = Judge::new(self, inputs, Keep::All);
        for machine in [&mut judge.before, &mut judge.after] {
            machine.values = Some(Vec::new());
            machine.trail = Trail::new(MAX_STEPS as usize);
        }
        let finding = judge.run(limits);
        Some((judge, finding))
    }
}
