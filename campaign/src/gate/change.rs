//! How one llc compares with another on one function.

use serde::Serialize;

use super::respelling::is_respelled;
use crate::check::{Checked, Outcome, Trial};
use crate::llc::text;

/// How the candidate compares with the baseline on one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// It is newly refuted, crashing or unknown, or is so in a new way.
    Regression,
    /// It has fewer loops pipelined, and the gate requires them.
    Lost,
    /// It was refuted, crashing or unknown, and is no longer.
    Fixed,
    /// It is one of those, and no worse than it was.
    Known,
    /// All is well with both, but the shape, II, stages or unroll differ.
    Rescheduled,
    /// All is well with both.
    Same,
}

impl Change {
    pub(super) fn between(
        baseline: &Trial,
        candidate: &Trial,
        requires_pipelining: bool,
    ) -> Option<Self> {
        let [then, now] = [baseline, candidate].map(|it| {
            let body = |file| Some(text::without_liveness(text::body(file, &it.name)?.1));
            let pair = it.compiled.pair()?;
            Some([body(&pair.before).unwrap_or_default(), body(&pair.after)?])
        });
        // A new layout is only a guess, which a refutation outweighs.
        let is_undecided = candidate.checked.outcome == Outcome::Unknown;
        let is_same_code = match (&then, &now) {
            (Some(then), Some(now)) => then[1] == now[1] || is_undecided && is_respelled(then, now),
            _ => then == now,
        };
        let change = Self::of(&baseline.checked, &candidate.checked, is_same_code)?;
        let [had, has] = [baseline, candidate].map(|it| it.checked.pipelining.shapes.len());
        // To leave alone a loop that was miscompiled is a fix.
        let is_lost = has < had && baseline.checked.outcome != Outcome::Refuted;
        Some(if requires_pipelining && is_lost { change.min(Self::Lost) } else { change })
    }

    fn of(baseline: &Checked, candidate: &Checked, is_same_code: bool) -> Option<Self> {
        use Outcome::{Crashed, Error, Refuted, Unknown};
        let is_same_fault = is_same_code || baseline.signature == candidate.signature;
        Some(match (baseline.outcome, candidate.outcome) {
            (Error, _) | (_, Error) => return None,
            (Crashed, Crashed) => Self::Known,
            (Refuted, Refuted) if is_same_fault => Self::Known,
            // Of code that cannot be judged, all that can be known is that it has not changed.
            (Refuted | Unknown, Refuted | Unknown) if is_same_code => Self::Known,
            (_, Refuted | Crashed | Unknown) => Self::Regression,
            (Refuted | Crashed | Unknown, _) => Self::Fixed,
            _ if baseline.pipelining != candidate.pipelining => Self::Rescheduled,
            _ => Self::Same,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Change::{Fixed, Known, Regression, Same};
    use super::Outcome::{Crashed, Error, NotPipelined, Proved, Refuted, Unknown};
    use super::*;

    #[test]
    fn only_what_got_worse_or_changed_unseen_is_a_regression() {
        let outcomes = [Proved, NotPipelined, Unknown, Refuted, Crashed];
        // A row for each outcome of the baseline, and a column for each of the candidate.
        let table = [
            [Same, Same, Regression, Regression, Regression],
            [Same, Same, Regression, Regression, Regression],
            [Fixed, Fixed, Regression, Regression, Regression],
            [Fixed, Fixed, Regression, Known, Regression],
            [Fixed, Fixed, Regression, Regression, Known],
        ];
        let change = |old, new| Change::of(&Checked::new(old, ""), &Checked::new(new, ""), false);
        for (old, row) in outcomes.into_iter().zip(table) {
            assert_eq!(outcomes.map(|new| change(old, new)), row.map(Some), "from {old:?}");
            assert_eq!([change(old, Error), change(Error, old)], [None, None]);
        }
    }

    #[test]
    fn a_fault_is_known_by_its_code_or_its_signature() {
        let unknown = Checked::new(Unknown, "");
        assert_eq!(Change::of(&unknown, &unknown, true), Some(Known));
        let [one, other] = ["a", "b"]
            .map(|it| Checked { signature: Some(it.into()), ..Checked::new(Refuted, "") });
        assert_eq!(Change::of(&one, &other, false), Some(Regression));
    }
}
