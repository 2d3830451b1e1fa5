//! Says where AFTER went wrong, in BEFORE's own names.
//!
//! Both runs are recorded as traces, in which each value is known by how it was computed. The
//! search starts at the observable that differs and walks back through both traces together, for
//! as long as AFTER is doing what BEFORE did but to wrong operands. Where it is not, there is a
//! fault, and the earliest is reported. This is advice: no verdict depends on it.

mod accesses;
mod blame;
mod fault;
mod search;
mod trace;

pub use self::fault::{Explanation, Fault, Instance, Note, Work};
use self::search::Search;
use self::trace::Trace;
use crate::inputs::{Inputs, Limits};
use crate::judge::{Finding, Judge};
use crate::pair::Pair;
use crate::record::{Keep, Trail};

/// The longest run that is recorded.
const MAX_STEPS: u64 = 1 << 20;

impl Pair<'_> {
    /// The fault behind a witness, unless `inputs` are none or their runs are too long to record.
    pub fn explain(&self, inputs: &Inputs, limits: &Limits) -> Option<Explanation> {
        let mut judge = Judge::new(self, inputs, Keep::All);
        for machine in [&mut judge.before, &mut judge.after] {
            machine.values = Some(Vec::new());
            machine.trail = Trail::new(MAX_STEPS as usize);
        }
        let limits = Limits { steps: limits.steps.min(MAX_STEPS), ..*limits };
        let Finding::Difference(difference) = judge.run(&limits) else { return None };
        let before = Trace::new(&mut judge.before, &judge.expected);
        let after = Trace::new(&mut judge.after, &judge.actual);
        Search::new(&before, &after).explain(&difference, judge.parting)
    }
}
