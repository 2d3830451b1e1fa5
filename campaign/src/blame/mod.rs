//! Which part of the pipeliner is at fault.
//!
//! Two things are evidence: what becomes of the fault when a part is switched off or exchanged, and
//! whether the schedule keeps the dependences that the loop really has. No verdict rests on this.

mod timetable;

use std::fmt;
use std::time::Instant;

use pipeproof_interp::{Difference, Fault, Instance};
use pipeproof_verdict::raw::printable;
use pipeproof_verdict::{FaultKind, Verdict};
use serde::Serialize;

pub use timetable::Slot;
use timetable::Timetable;

use crate::check::{Bench, Outcome, Trial};
use crate::llc::{Expanded, Expander, Input, Recipe};

const NO_WINDOW: &str = "-window-sched=off";

/// Each makes the dependence graph keep edges that it would leave out.
const MORE_EDGES: [&str; 4] = [
    "-pipeliner-prune-loop-carried=false",
    "-pipeliner-prune-deps=false",
    "-enable-scoped-noalias=false",
    "-enable-tbaa=false",
];

const EXPANDERS: [(Expander, &str); 3] = [
    (Expander::Classic, "-pipeliner-mve-cg=false -pipeliner-experimental-cg=false"),
    (Expander::Mve, "-pipeliner-mve-cg -pipeliner-experimental-cg=false"),
    (Expander::Peel, "-pipeliner-experimental-cg"),
];

/// A part of LLVM's pipeliner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// What tells the Swing scheduler which instructions must stay in order.
    DependenceGraph,
    /// `SwingSchedulerDAG` and `SMSchedule`.
    SwingScheduler,
    /// `WindowScheduler`, with the graph that it builds for itself.
    WindowScheduler,
    /// `ModuloScheduleExpander`.
    ClassicExpander,
    /// `ModuloScheduleExpanderMVE`.
    MveExpander,
    /// `PeelingModuloScheduleExpander`.
    PeelingExpander,
}

impl Part {
    fn expanding(shape: Expander) -> Self {
        match shape {
            Expander::Classic | Expander::Window => Self::ClassicExpander,
            Expander::Mve => Self::MveExpander,
            Expander::Peel => Self::PeelingExpander,
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DependenceGraph => "the dependence graph",
            Self::SwingScheduler => "the Swing scheduler",
            Self::WindowScheduler => "the window scheduler",
            Self::ClassicExpander => "the classic expander",
            Self::MveExpander => "the MVE expander",
            Self::PeelingExpander => "the peeling expander",
        })
    }
}

/// The part at fault, and how that is known.
#[derive(Clone, Debug, Serialize)]
pub struct Blame {
    /// The part.
    pub part: Part,
    /// The loop's block in BEFORE. A crash has none.
    #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// What was seen, in sentences.
    pub evidence: Vec<String>,
    /// The loop's II, if Swing scheduled it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ii: Option<u32>,
    /// The loop's instructions, in BEFORE's order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub schedule: Vec<Slot>,
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "blame: {}", self.part)?;
        self.header.iter().try_for_each(|header| write!(f, ", on the loop {header}"))?;
        self.evidence.iter().try_for_each(|it| write!(f, "\n  - {}", printable(it)))?;
        if !self.schedule.is_empty() {
            f.write_str("\n    stage  cycle")?;
            self.ii.iter().try_for_each(|ii| write!(f, "  (II {ii})"))?;
        }
        let figure = |it: Option<u32>| it.map_or("-".into(), |it| it.to_string());
        self.schedule.iter().try_for_each(|slot| {
            let (mark, text) =
                (if slot.at_fault { '>' } else { ' ' }, printable(&slot.instruction));
            write!(f, "\n  {mark} {:>5}  {:>5}  {text}", figure(slot.stage), figure(slot.cycle))
        })
    }
}

/// The experiments on one function.
struct Inquiry<'a> {
    bench: &'a Bench,
    /// All of them share one time limit, which starts here.
    start: Instant,
    recipe: &'a Recipe,
    input: Input,
    trial: &'a Trial,
    evidence: Vec<String>,
}

impl Bench {
    /// The part to blame for a function of `input` that is refuted or that crashes the pipeliner.
    pub(crate) fn blame(&self, recipe: &Recipe, input: &Input, trial: &Trial) -> Option<Blame> {
        let input = input.only(std::slice::from_ref(&trial.name));
        let start = Instant::now();
        let mut inquiry =
            Inquiry { bench: self, start, recipe, input, trial, evidence: Vec::new() };
        let (part, timetable) = match &trial.at_fault {
            Some(faulty) => inquiry.miscompile(faulty),
            // Each experiment on a hang would take the whole time limit.
            None if trial.checked.signature.as_ref()?.starts_with("crash") => {
                (inquiry.crash()?, Timetable::default())
            }
            None => return None,
        };
        if start.elapsed() >= self.timeout {
            inquiry.evidence.push("the time limit cut the experiments short".into());
        }
        Some(Blame {
            part,
            header: trial.at_fault.as_ref().map(|it| format!("bb.{}", it.header)),
            evidence: inquiry.evidence,
            ii: timetable.ii,
            schedule: timetable.slots,
        })
    }
}

impl Inquiry<'_> {
    /// A bench with the time that is left, if any is.
    fn bench(&self) -> Option<Bench> {
        let timeout = self.bench.timeout.checked_sub(self.start.elapsed())?;
        Some(Bench { timeout, certify: false, llc: self.bench.llc.clone() })
    }

    fn try_with(&self, switches: &str) -> Option<Trial> {
        let trials = self.bench()?.try_all(&self.recipe.with(switches), &self.input).ok()?;
        trials.into_iter().find(|it| it.name == self.trial.name)
    }

    /// Whether the fault is gone with these switches. The evidence says so if it is.
    fn is_cured_by(&mut self, switches: &str) -> bool {
        let Some(trial) = self.try_with(switches) else { return false };
        let misleads = |trial: &Trial| {
            let difference =
                trial.counterexample.as_ref().map(|it| &it.witness.divergence.difference);
            matches!(difference, Some(Difference::Misleading { .. }))
        };
        let header = self.trial.at_fault.as_ref().map(|it| it.header);
        let is_pipelined = trial.compiled.loops().iter().any(|it| Some(it.header) == header);
        let fate = match trial.checked.outcome {
            Outcome::Crashed | Outcome::Error => return false,
            _ if header.is_none() => "llc does not crash",
            _ if !is_pipelined => "the loop is left alone",
            Outcome::Proved => "the function is proved",
            // A run that differs is reported before this is.
            _ if misleads(&trial) && !misleads(self.trial) => {
                "only memory operands are still wrong"
            }
            _ => return false,
        };
        self.evidence.push(format!("with {switches}, {fate}"));
        true
    }

    fn crash(&mut self) -> Option<Part> {
        if self.is_cured_by(NO_WINDOW) {
            return Some(Part::WindowScheduler);
        }
        if self.bench()?.llc(self.recipe).annotate(&self.input).is_none() {
            return self.is_cured_by("-enable-pipeliner=false").then_some(Part::SwingScheduler);
        }
        self.evidence.push("llc does not crash if it only schedules, and expands nothing".into());
        let is_on = |switch| self.recipe.is_on(switch);
        let asked_for = if is_on("pipeliner-experimental-cg") {
            Some(Part::PeelingExpander)
        } else {
            is_on("pipeliner-mve-cg").then_some(Part::MveExpander)
        };
        Some(
            asked_for.filter(|_| self.is_cured_by(EXPANDERS[0].1)).unwrap_or(Part::ClassicExpander),
        )
    }

    fn miscompile(&mut self, faulty: &Expanded) -> (Part, Timetable) {
        let loops = self.trial.compiled.loops();
        if loops.len() > 1 {
            let shapes: Vec<_> =
                loops.iter().map(|it| format!("bb.{} ({})", it.header, it.shape)).collect();
            self.evidence.push(format!("the loops that were pipelined are {}", shapes.join(", ")));
        }
        let witness = self.trial.counterexample.as_ref().map(|it| &it.witness);
        let swapped = witness.and_then(|it| match &it.explanation.as_ref()?.fault {
            Fault::Reordered { first, second, .. } => Some([first, second]),
            _ => None,
        });
        if faulty.shape == Expander::Window {
            self.evidence
                .push("the window scheduler scheduled this loop, and Swing did not".into());
            self.is_cured_by(NO_WINDOW);
            let mut timetable = Timetable::of_window(self.trial, faulty).unwrap_or_default();
            let Some(accesses @ [first, second]) = swapped else {
                self.evidence.push("no accesses are out of order, but LLVM does not print the window scheduler's cycles, so its schedule is not ruled out".into());
                return (Part::ClassicExpander, timetable);
            };
            timetable.mark(accesses);
            self.evidence.push(format!("{second} depends on {first}, but is moved above it"));
            return (Part::WindowScheduler, timetable);
        }
        let annotated = self.bench().and_then(|it| it.llc(self.recipe).annotate(&self.input));
        let timetable = annotated.and_then(|it| Timetable::of_swing(self.trial, faulty, &it));
        let mut timetable = timetable.unwrap_or_default();
        let part = match swapped {
            Some(accesses) => self.order_of_accesses(faulty, accesses, &mut timetable),
            None => self.flow_of_values(faulty, &mut timetable),
        };
        (part, timetable)
    }

    fn order_of_accesses(
        &mut self,
        faulty: &Expanded,
        accesses @ [first, second]: [&Instance; 2],
        timetable: &mut Timetable,
    ) -> Part {
        timetable.mark(accesses);
        let times = timetable.time_of(first).zip(timetable.time_of(second));
        let issued = times.map_or("runs first".into(), |(earlier, later)| {
            format!("is scheduled at cycle {later}, and the other at cycle {earlier}")
        });
        self.evidence.push(format!("{second} depends on {first}; it {issued}"));
        let is_kept = times.is_some_and(|(earlier, later)| earlier < later);
        if !is_kept && MORE_EDGES.iter().any(|switch| self.is_cured_by(switch)) {
            return Part::DependenceGraph;
        }
        if self.is_expanded_rightly_otherwise(faulty) || is_kept {
            return Part::expanding(faulty.shape);
        }
        if times.is_some_and(|(earlier, later)| earlier == later) {
            self.evidence.push("the order within a cycle is the scheduler's choice".into());
            return Part::SwingScheduler;
        }
        self.evidence.push(
            "no switch puts the edge back, so it may also be that the scheduler passed over it"
                .into(),
        );
        Part::DependenceGraph
    }

    fn flow_of_values(&mut self, faulty: &Expanded, timetable: &mut Timetable) -> Part {
        if let Some(rewritten) =
            self.faulty_line().and_then(|line| timetable.rewritten_access(line))
        {
            self.evidence.push(rewritten);
            return Part::SwingScheduler;
        }
        let is_schedule_right = self.is_expanded_rightly_otherwise(faulty);
        let witness = self.trial.counterexample.as_ref().map(|it| &it.witness);
        let physical = witness.and_then(|it| match &it.explanation.as_ref()?.fault {
            Fault::Overwrites { register, .. } => register.as_ref(),
            Fault::WrongOperand { expected, .. } => {
                Some(&expected.name).filter(|it| it.starts_with('$'))
            }
            _ => None,
        });
        if !is_schedule_right && let Some(name) = physical {
            self.evidence.push(format!(
                "{name} is overwritten, and no expander renames a physical register"
            ));
            return Part::SwingScheduler;
        }
        if !is_schedule_right && let Some(broken) = timetable.broken_flow() {
            self.evidence.push(broken);
            return Part::SwingScheduler;
        }
        if !is_schedule_right && timetable.ii.is_some() {
            self.evidence.push("the schedule has each register defined before it is read".into());
        }
        Part::expanding(faulty.shape)
    }

    /// The line of AFTER, if the fault may be in its offset.
    fn faulty_line(&self) -> Option<&str> {
        let Some(Verdict::Refuted(refutation)) = &self.trial.verdict else { return None };
        let fault = refutation.fault.as_ref()?;
        let is_address = matches!(fault.category, FaultKind::IllFormed | FaultKind::WrongAddress);
        let above = fault.line.filter(|_| is_address && fault.operand.is_none())?.checked_sub(1)?;
        self.trial.compiled.pair()?.after.lines().nth(above as usize)
    }

    /// Gives the same schedule to the other expanders, of which a target may have none.
    fn is_expanded_rightly_otherwise(&mut self, faulty: &Expanded) -> bool {
        let mut is_right = false;
        for (shape, switches) in EXPANDERS.into_iter().filter(|it| it.0 != faulty.shape) {
            let Some(Trial { checked, compiled, at_fault, .. }) = self.try_with(switches) else {
                continue;
            };
            let is_same = |it: &Expanded| (it.header, it.shape) == (faulty.header, shape);
            let (now, then) = (&checked.pipelining, &self.trial.checked.pipelining);
            let has_run = compiled.loops().iter().any(is_same)
                && (&now.ii, &now.stages) == (&then.ii, &then.stages);
            let fate = match checked.outcome {
                Outcome::Proved if has_run => "proved",
                Outcome::Refuted if has_run && at_fault.as_ref().is_some_and(is_same) => {
                    "wrong too"
                }
                _ => continue,
            };
            is_right |= checked.outcome == Outcome::Proved;
            let part = Part::expanding(shape);
            self.evidence.push(format!("what {part} makes of the same schedule is {fate}"));
        }
        is_right
    }
}
