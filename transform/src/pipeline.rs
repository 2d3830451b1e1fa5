//! Pipelines each loop of a function in turn.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use pipeproof_ir::{Aliasing, Block, Cfg, Definitions, Function, Line, Loop, Loops, Name, Value};

use crate::body::{exiting_position, used_in};
use crate::emit::emit;
use crate::expand::{Expansion, expand};
use crate::layout::arrange;
use crate::rotate::rotate;
use crate::{
    Body, Bounds, Expander, Graph, Machine, Node, Plan, Refusal, Registers, Role, Schedule,
    Scheduler, Skeleton, Unroll,
};

/// How to pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the types say it")]
pub struct Options {
    pub scheduler: Scheduler,
    pub expander: Expander,
    pub unroll: Unroll,
}

/// A function after pipelining.
#[derive(Clone, Debug)]
pub struct Pipelined {
    /// The result, without the blocks that cannot be reached.
    pub function: Function,
    /// What became of each innermost loop.
    pub loops: Vec<LoopReport>,
}

/// What became of one loop.
#[derive(Clone, Debug)]
pub struct LoopReport {
    /// The name of its function.
    pub function: Name,
    /// The label of its header.
    pub header: Name,
    /// The line of that label.
    pub line: Line,
    /// How it was pipelined, or why not.
    pub outcome: Result<Summary, Refusal>,
}

/// How a loop was pipelined.
#[derive(Clone, Debug)]
pub struct Summary {
    /// What each of its operations is called.
    pub labels: PrimaryMap<Node, String>,
    /// Its schedule.
    pub schedule: Schedule,
    /// The lower bounds on its II.
    pub bounds: Bounds,
    /// Whether it is known that no schedule has a lower II.
    pub is_optimal: bool,
    /// Whether the schedule came from the caller.
    pub is_supplied: bool,
    /// Whether its test was first moved to its end. Iterations then start just after the test.
    pub is_rotated: bool,
    /// See [`Graph::has_memory_recurrence`].
    pub has_memory_recurrence: bool,
    /// See [`Schedule::pressure`].
    pub pressure: Registers,
    /// The expander that was used, which is never [`Expander::Auto`].
    pub expander: Expander,
    /// The control flow that it gave.
    pub shape: Skeleton,
    /// The copies of the loop in the kernel.
    pub unroll: u32,
    /// The register copies in one trip of the kernel.
    pub copies: usize,
    /// The least trip count that reaches the kernel.
    pub min_trips: u32,
}

/// Pipelines the innermost loops of a well-formed function.
pub fn pipeline(function: &Function, machine: &Machine, options: Options) -> Pipelined {
    let Ok(pipelined) = pipeline_with(function, machine, options, |_, _| Ok::<_, Infallible>(None));
    pipelined
}

/// As [`pipeline`], but `supply` is first asked for each loop's schedule.
pub fn pipeline_with<E>(
    function: &Function,
    machine: &Machine,
    options: Options,
    supply: impl FnMut(&Function, &Graph) -> Result<Option<Schedule>, E>,
) -> Result<Pipelined, E> {
    pipeline_within(function, machine, options, Duration::MAX, supply)
}

/// As [`pipeline_with`], but a loop that has no schedule after `time` is left alone.
pub fn pipeline_within<E>(
    function: &Function,
    machine: &Machine,
    options: Options,
    time: Duration,
    mut supply: impl FnMut(&Function, &Graph) -> Result<Option<Schedule>, E>,
) -> Result<Pipelined, E> {
    let mut original = function.clone();
    arrange(&mut original, &function.blocks.keys().collect::<Vec<_>>());
    let survey = Survey::new(&original);
    let outer: BTreeSet<Block> = survey.loops.all().iter().filter_map(|ring| ring.parent).collect();
    let headers: BTreeSet<Block> = survey.loops.all().iter().map(|ring| ring.header).collect();

    // Each loop is planned in the function as it was, which is far smaller than what it grows into.
    // Blocks keep their numbers until the end.
    let (mut current, mut loops) = (original.clone(), Vec::new());
    let mut replacements = SecondaryMap::<Block, Vec<Block>>::new();
    for &header in headers.difference(&outer) {
        let outcome = survey.plan(header, machine, (options, time), &mut supply)?;
        if let Ok(summary) = &outcome {
            (current, replacements[header]) = survey.carry_out(current, header, summary);
        }
        let (name, line) = (original.blocks[header].name.clone(), original.blocks[header].line);
        loops.push(LoopReport { function: function.name.clone(), header: name, line, outcome });
    }
    let in_place = |block| replacements[block].iter().copied().chain([block]);
    arrange(&mut current, &original.blocks.keys().flat_map(in_place).collect::<Vec<_>>());
    Ok(Pipelined { function: current, loops })
}

/// What is found out about a function once, for all of its loops.
struct Survey<'f> {
    function: &'f Function,
    cfg: Cfg,
    loops: Loops,
    definitions: Definitions,
    aliasing: Aliasing<'f>,
    /// For the header of each innermost loop, the loop's values that are used outside it.
    live_outs: SecondaryMap<Block, Vec<Value>>,
}

impl<'f> Survey<'f> {
    fn new(function: &'f Function) -> Self {
        let cfg = Cfg::new(function);
        let (loops, definitions) = (Loops::new(&cfg), Definitions::new(function, &cfg));
        let header = |block| loops.innermost(block).map(|ring| ring.header);
        let mut live_outs = SecondaryMap::<Block, Vec<Value>>::new();
        for &block in cfg.order() {
            for value in used_in(function, &cfg, block) {
                let home = definitions.block(value).and_then(header);
                if let Some(home) = home.filter(|_| home != header(block)) {
                    live_outs[home].push(value);
                }
            }
        }
        let aliasing = Aliasing::new(function, &cfg);
        Self { function, cfg, loops, definitions, aliasing, live_outs }
    }

    fn ring(&self, header: Block) -> &Loop {
        self.loops.headed_by(header).expect("it heads a loop")
    }

    /// The loop of `header` as it is in `function`, where other loops may have changed. Its entries
    /// are the ones that were surveyed.
    fn body(&self, function: &Function, header: Block) -> Result<Body, Refusal> {
        let used_after = self.live_outs[header].iter().copied();
        Body::read(function, self.ring(header), self.cfg.predecessors(header), used_after)
    }

    /// The position of the loop's test in its ring, unless that is at the end.
    fn early_test(&self, header: Block) -> Option<usize> {
        let ring = self.ring(header);
        exiting_position(self.function, ring).ok().filter(|at| at + 1 < ring.blocks.len())
    }

    fn plan<E>(
        &self,
        header: Block,
        machine: &Machine,
        (options, time): (Options, Duration),
        supply: &mut impl FnMut(&Function, &Graph) -> Result<Option<Schedule>, E>,
    ) -> Result<Result<Summary, Refusal>, E> {
        let function = self.function;
        if let Some(exiting) = self.early_test(header) {
            let (rotated, _) = rotate(function, &self.cfg, self.ring(header), exiting);
            let outcome = Survey::new(&rotated).plan(header, machine, (options, time), supply)?;
            return Ok(outcome.map(|summary| Summary { is_rotated: true, ..summary }));
        }
        let body = match self.body(function, header) {
            Ok(body) => body,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let graph = Graph::new(function, &self.definitions, &self.aliasing, &body, machine);
        let scheduled = match supply(function, &graph)? {
            Some(schedule) => Scheduled::supplied(&graph, schedule),
            None => Scheduled::find(&graph, options.scheduler, 0, time),
        };
        Ok(scheduled.map(|it| it.plan(function, &graph, options.expander, options.unroll).1))
    }

    /// Expands the loop of `header` in `function`, where other loops may have changed. It also
    /// gives the blocks that take the loop's place.
    fn carry_out(
        &self,
        function: Function,
        header: Block,
        summary: &Summary,
    ) -> (Function, Vec<Block>) {
        const AS_IT_WAS: &str = "the loop is as it was when it was planned";
        let Some(exiting) = self.early_test(header) else {
            let body = self.body(&function, header).expect(AS_IT_WAS);
            return expanded(function, &body, summary);
        };
        let cfg = Cfg::new(&function);
        let (rotated, [guard, exit]) = rotate(&function, &cfg, self.ring(header), exiting);
        // The rotated loop is one block, and only the phis of its new exit use its values.
        let ring = Loop { blocks: vec![header], ..self.ring(header).clone() };
        let inputs = rotated.blocks[exit].phis.iter().filter_map(|phi| phi.input(header));
        let body = Body::read(&rotated, &ring, &[guard], inputs).expect(AS_IT_WAS);
        let (changed, blocks) = expanded(rotated, &body, summary);
        (changed, [guard].into_iter().chain(blocks).chain([exit]).collect())
    }
}

/// `function` with the loop `body` expanded, and the blocks that take its place, in order.
fn expanded(function: Function, body: &Body, summary: &Summary) -> (Function, Vec<Block>) {
    let emitted = emit(function, body, &Plan::new(body, &summary.schedule, &summary.shape));
    let blocks =
        emitted.blocks.iter().flat_map(|(part, block)| match summary.shape.parts[part].role {
            Role::Original => &body.blocks[..],
            _ => std::slice::from_ref(block),
        });
    let blocks = blocks.copied().collect();
    (emitted.function, blocks)
}

/// A schedule that has been checked, with what is known of it.
#[derive(Clone, Debug)]
pub struct Scheduled {
    schedule: Schedule,
    bounds: Bounds,
    is_least: bool,
    is_supplied: bool,
}

impl Scheduled {
    /// Has `scheduler` find one whose II is at least `least_ii`, within `time`.
    pub fn find(
        graph: &Graph,
        scheduler: Scheduler,
        least_ii: u32,
        time: Duration,
    ) -> Result<Self, Refusal> {
        let bounds = graph.bounds();
        let raised = Bounds { resource: bounds.resource.max(least_ii), ..bounds.clone() };
        let (schedule, is_least) = scheduler.run_within(graph, &raised, time)?;
        schedule.check(graph).map_err(Refusal::Illegal)?;
        let is_least = is_least && least_ii <= bounds.mii();
        Ok(Self { schedule, bounds, is_least, is_supplied: false })
    }

    /// Checks the caller's own.
    pub fn supplied(graph: &Graph, schedule: Schedule) -> Result<Self, Refusal> {
        schedule.check(graph).map_err(Refusal::Illegal)?;
        Ok(Self { schedule, bounds: graph.bounds(), is_least: false, is_supplied: true })
    }

    /// The schedule itself.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The plan that [`pipeline`] would carry out, for another emitter.
    pub fn plan(
        &self,
        function: &Function,
        graph: &Graph,
        expander: Expander,
        unroll: Unroll,
    ) -> (Plan, Summary) {
        let expansion = expand(function, graph, &self.schedule, expander, unroll);
        let summary = self.summary(graph, &expansion);
        (expansion.plan, summary)
    }

    fn summary(&self, graph: &Graph, expansion: &Expansion) -> Summary {
        let (Self { schedule, bounds, .. }, shape) = (self, &expansion.plan.shape);
        let has_original = shape.part(Role::Original).is_some();
        Summary {
            labels: graph.body.operations.values().map(|it| it.label.clone()).collect(),
            is_optimal: self.is_least || schedule.ii == bounds.mii(),
            is_supplied: self.is_supplied,
            is_rotated: false,
            has_memory_recurrence: graph.has_memory_recurrence(),
            pressure: schedule.pressure(graph),
            expander: if has_original { Expander::Mve } else { Expander::Classic },
            unroll: expansion.unroll,
            copies: expansion.copies.len(),
            min_trips: schedule.stages() + expansion.unroll - 1,
            shape: shape.clone(),
            schedule: schedule.clone(),
            bounds: bounds.clone(),
        }
    }
}
