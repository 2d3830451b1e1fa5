//! Where each instance of an operation finds its operands.
//!
//! An operand is "this value, of that iteration". A phi of iteration `j > 0` is its back-edge
//! value of iteration `j - 1`, so chains and cycles of phis need no case of their own. What a
//! block does not compute, it asks of the blocks before it, in their numbering; where there are
//! several, that makes a merge. Only what is asked for is kept.

mod skeleton;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub use skeleton::{Edge, Outline, Role, Round, Skeleton, Work};

use crate::{Body, Carried, Iteration, Merge, Node, Part, Schedule, Source, Step};

/// Where an operand is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Read {
    /// Outside the loop, or in the last iteration of the original loop.
    Original(Source),
    /// It is what this phi starts from.
    Initial(Carried),
    /// The result at this position of a step.
    Step(Step, u32),
    /// A merge.
    Merge(Merge),
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The operation, where the schedule has it.
    Run(Node),
    /// The operation, ahead of the schedule, for a guard.
    Ahead(Node),
    /// A counter's update, this many times at once, for a guard.
    Advance(Node, u32),
    /// Joins an iteration's exit condition to those of the iterations before it.
    Join,
}

/// An instruction of the expanded loop.
#[derive(Clone, Debug)]
pub struct StepData {
    /// Its block.
    pub part: Part,
    /// What it does.
    pub action: Action,
    /// For which iteration.
    pub iteration: Iteration,
    /// Its operands, or `None` if nothing needs it.
    pub reads: Option<SmallVec<[Read; 4]>>,
}

/// A phi of the expanded loop.
#[derive(Clone, Debug)]
pub struct MergeData {
    /// Its block.
    pub part: Part,
    /// The value that it holds.
    pub source: Source,
    /// Of which iteration.
    pub iteration: Iteration,
    /// Where that is, on each edge into the block.
    pub inputs: SmallVec<[(Part, Read); 2]>,
}

/// An expanded loop, short of its instructions.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Its control flow.
    pub shape: Skeleton,
    /// Its steps. Those of one block are in the order in which they run.
    pub steps: PrimaryMap<Step, StepData>,
    /// Its phis.
    pub merges: PrimaryMap<Merge, MergeData>,
    /// For each block with a guard: a condition that has the loop's polarity.
    pub conditions: SecondaryMap<Part, Option<Read>>,
    /// What each phi of the original loop starts from, if that loop is kept.
    pub restarts: Vec<Read>,
    /// Each of [`Body::live_outs`], in the exit block.
    pub live_outs: Vec<Read>,
}

struct Planner<'a> {
    body: &'a Body,
    schedule: &'a Schedule,
    plan: Plan,
    predecessors: SecondaryMap<Part, SmallVec<[(Part, u32); 2]>>,
    /// The rounds before this time are done when a block's guard is computed.
    guard_time: SecondaryMap<Part, u32>,
    scheduled: FxHashMap<(Part, Node, u32), Step>,
    ahead: FxHashMap<(Part, Node, u32), Step>,
    joins: FxHashMap<(Part, u32), Step>,
    merged: FxHashMap<(Part, Source, u32), Merge>,
    /// The steps and merges that are needed, and whose own operands are not found yet.
    pending: Vec<Read>,
}

impl Plan {
    /// Fills in `shape`, which has as many stages as `schedule`, a legal one.
    pub fn new(body: &Body, schedule: &Schedule, shape: &Skeleton) -> Self {
        let mut planner = Planner {
            body,
            schedule,
            plan: Self {
                shape: shape.clone(),
                steps: PrimaryMap::new(),
                merges: PrimaryMap::new(),
                conditions: SecondaryMap::new(),
                restarts: Vec::new(),
                live_outs: Vec::new(),
            },
            predecessors: SecondaryMap::new(),
            guard_time: SecondaryMap::new(),
            scheduled: FxHashMap::default(),
            ahead: FxHashMap::default(),
            joins: FxHashMap::default(),
            merged: FxHashMap::default(),
            pending: Vec::new(),
        };
        shape.parts.iter().for_each(|(part, outline)| planner.lay_out(part, outline));
        shape.parts.iter().for_each(|(part, outline)| planner.demand(part, outline));
        planner.resolve();
        planner.plan
    }
}

/// Laying out the steps.
impl Planner<'_> {
    fn push(&mut self, part: Part, action: Action, iteration: u32) -> Step {
        self.plan.steps.push(StepData {
            part,
            action,
            iteration: Iteration(iteration),
            reads: None,
        })
    }

    fn lay_out(&mut self, part: Part, outline: &Outline) {
        for edge in &outline.edges {
            self.predecessors[edge.to].push((part, edge.shift));
        }
        if outline.role == Role::Original {
            return;
        }
        // A kernel's guard comes early, so that the later rounds hide its latency.
        let early = if outline.role == Role::Kernel { 1 } else { outline.rounds.len() };
        let (before, after) = outline.rounds.split_at(early);
        // Only the epilog of a single stage has no rounds and yet follows some.
        let without_rounds = if outline.role == Role::Epilog { outline.guard.end } else { 0 };
        self.guard_time[part] = before.last().map_or(without_rounds, |round| round.time + 1);
        before.iter().for_each(|round| self.lay_out_round(part, round));
        self.lay_out_guard(part, outline);
        after.iter().for_each(|round| self.lay_out_round(part, round));
    }

    fn lay_out_round(&mut self, part: Part, round: &Round) {
        for &node in &self.schedule.order {
            if let Some(Iteration(iteration)) = round.iteration(self.schedule.places[node].stage) {
                let step = self.push(part, Action::Run(node), iteration);
                self.scheduled.insert((part, node, iteration), step);
                if !self.body.operations[node].is_pure {
                    self.pending.push(Read::Step(step, 0));
                }
            }
        }
    }

    /// For how many iterations `node` has run when the guard of `part` is computed.
    fn done(&self, part: Part, node: Node) -> u32 {
        self.guard_time[part].saturating_sub(self.schedule.places[node].stage.0)
    }

    /// A guard repeats the loop's own updates and tests, so it is exact even where they wrap.
    fn lay_out_guard(&mut self, part: Part, outline: &Outline) {
        let control: Vec<Node> = self.body.control().collect();
        for iteration in 0..outline.guard.end {
            for &node in &control {
                let Some(gap) = iteration.checked_sub(self.done(part, node)) else { continue };
                let action = match self.body.operations[node].counts {
                    Some(_) => Action::Advance(node, gap + 1),
                    None => Action::Ahead(node),
                };
                let step = self.push(part, action, iteration);
                self.ahead.insert((part, node, iteration), step);
            }
            if iteration > outline.guard.start {
                let step = self.push(part, Action::Join, iteration);
                self.joins.insert((part, iteration), step);
            }
        }
    }
}

/// Finding the operands.
impl Planner<'_> {
    fn demand(&mut self, part: Part, outline: &Outline) {
        let body = self.body;
        match outline.role {
            Role::Preheader => {
                let phis = body.carried.keys().map(Source::Carried);
                self.plan.restarts = phis.map(|phi| self.find(part, phi, 0)).collect();
            }
            Role::Exit => {
                let live_outs =
                    body.live_outs.iter().map(|&(_, source)| self.find(part, source, 0));
                self.plan.live_outs = live_outs.collect();
            }
            Role::Original => {}
            _ => {
                let last = outline.guard.clone().next_back();
                self.plan.conditions[part] = last.map(|last| self.tests_up_to(part, last));
            }
        }
    }

    /// The exit conditions of the guard of `part`, joined as far as that of `iteration`.
    fn tests_up_to(&mut self, part: Part, iteration: u32) -> Read {
        match self.joins.get(&(part, iteration)) {
            Some(&join) => self.need(join, 0),
            None => self.find_for_guard(part, self.body.condition, iteration),
        }
    }

    fn need(&mut self, step: Step, position: u32) -> Read {
        self.pending.push(Read::Step(step, position));
        Read::Step(step, position)
    }

    /// Follows phis back, as far as iteration 0, where one may still have its initial value.
    fn through_phis(&self, mut source: Source, mut iteration: u32) -> (Source, u32) {
        while let (Source::Carried(carried), 1..) = (source, iteration) {
            (source, iteration) = (self.body.carried[carried].next, iteration - 1);
        }
        (source, iteration)
    }

    fn find_for_guard(&mut self, part: Part, source: Source, iteration: u32) -> Read {
        if let (Source::Result(node, position), iteration) = self.through_phis(source, iteration)
            && let Some(&step) = self.ahead.get(&(part, node, iteration))
        {
            return self.need(step, position);
        }
        self.find(part, source, iteration)
    }

    /// Where `part` finds `source` of `iteration`, which has been computed.
    fn find(&mut self, mut part: Part, mut source: Source, mut iteration: u32) -> Read {
        loop {
            (source, iteration) = self.through_phis(source, iteration);
            if matches!(source, Source::Invariant(_))
                || self.plan.shape.parts[part].role == Role::Original
            {
                return Read::Original(source);
            }
            if let Source::Result(node, position) = source
                && let Some(&step) = self.scheduled.get(&(part, node, iteration))
            {
                return self.need(step, position);
            }
            match (&self.predecessors[part][..], source) {
                ([], Source::Carried(carried)) => return Read::Initial(carried),
                ([], _) => unreachable!("a legal schedule computes a value before it is read"),
                (&[(from, shift)], _) => (part, iteration) = (from, iteration + shift),
                _ => return Read::Merge(self.merge(part, source, iteration)),
            }
        }
    }

    fn merge(&mut self, part: Part, source: Source, iteration: u32) -> Merge {
        *self.merged.entry((part, source, iteration)).or_insert_with(|| {
            let data = MergeData {
                part,
                source,
                iteration: Iteration(iteration),
                inputs: SmallVec::new(),
            };
            let merge = self.plan.merges.push(data);
            self.pending.push(Read::Merge(merge));
            merge
        })
    }

    fn resolve(&mut self) {
        while let Some(read) = self.pending.pop() {
            match read {
                Read::Step(step, _) if self.plan.steps[step].reads.is_none() => {
                    self.plan.steps[step].reads = Some(self.operands(step));
                }
                Read::Merge(merge) => {
                    let MergeData { part, source, iteration, .. } = self.plan.merges[merge];
                    for (from, shift) in self.predecessors[part].clone() {
                        let input = self.find(from, source, iteration.0 + shift);
                        self.plan.merges[merge].inputs.push((from, input));
                    }
                }
                _ => {}
            }
        }
    }

    fn operands(&mut self, step: Step) -> SmallVec<[Read; 4]> {
        let StepData { part, action, iteration: Iteration(iteration), .. } = self.plan.steps[step];
        let body = self.body;
        let reads = |node: Node| body.operations[node].reads.iter().copied();
        match action {
            Action::Run(node) => reads(node).map(|read| self.find(part, read, iteration)).collect(),
            Action::Ahead(node) => {
                reads(node).map(|read| self.find_for_guard(part, read, iteration)).collect()
            }
            Action::Advance(node, times) => {
                let (counter, _) = body.operations[node].counts.expect("only a counter advances");
                smallvec![self.find(part, Source::Carried(counter), iteration + 1 - times)]
            }
            Action::Join => smallvec![
                self.tests_up_to(part, iteration - 1),
                self.find_for_guard(part, body.condition, iteration),
            ],
        }
    }
}
