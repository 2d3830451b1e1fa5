//! Chooses an expander and an unroll count, by looking at the code that each would give.

use cranelift_entity::{EntityRef, SecondaryMap};
use pipeproof_ir::Function;
use rustc_hash::FxHashMap;

use crate::copies::planned_copies;
use crate::emit::emit;
use crate::graph::{Arc, slowest_cycle};
use crate::machine::Cost;
use crate::{
    Action, Body, Clock, DependenceKind, Graph, MAX_UNROLL, Merge, Part, Plan, Read, Role,
    Schedule, Skeleton, Source,
};

/// How a schedule is turned into code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expander {
    /// See [`Skeleton::mve`].
    #[default]
    Mve,
    /// See [`Skeleton::classic`].
    Classic,
    /// Whichever has the kernel with fewer modelled cycles an iteration. Classic, if they tie.
    Auto,
}

/// How many copies of the loop an MVE kernel has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    /// The least number that leaves the fewest register copies.
    #[default]
    NoCopies,
    /// The least number whose register copies fit in the II, on the units and on the recurrences.
    /// Never more than [`Self::NoCopies`].
    Cheapest,
    /// This many, from 1 to [`MAX_UNROLL`].
    Exactly(u32),
}

/// One way to expand a loop.
pub(crate) struct Expansion {
    pub(crate) plan: Plan,
    pub(crate) unroll: u32,
    /// The kernel's phis that each trip has to copy into.
    pub(crate) copies: Vec<Merge>,
    kernel: Part,
}

pub(crate) fn expand(
    function: &Function,
    graph: &Graph,
    schedule: &Schedule,
    expander: Expander,
    unroll: Unroll,
) -> Expansion {
    let stages = schedule.stages();
    let with = |shape: Skeleton, unroll| Expansion::new(graph.body, schedule, &shape, unroll);
    let unrolled = |unroll| with(Skeleton::mve(stages, unroll), unroll);
    let mve = || {
        if let Unroll::Exactly(count) = unroll {
            return unrolled(count.clamp(1, MAX_UNROLL));
        }
        let mut best = unrolled(1);
        for count in 2..=enough_unrolling(graph, schedule) {
            if best.copies.is_empty()
                || unroll == Unroll::Cheapest && best.fits(function, graph, schedule.ii)
            {
                break;
            }
            let next = unrolled(count);
            if next.copies.len() < best.copies.len()
                || unroll == Unroll::Cheapest && next.fits(function, graph, schedule.ii)
            {
                best = next;
            }
        }
        best
    };
    match expander {
        Expander::Mve => mve(),
        Expander::Classic => with(Skeleton::classic(stages), 1),
        Expander::Auto => {
            let (classic, mve) = (with(Skeleton::classic(stages), 1), mve());
            if mve.cycles(function, graph, schedule) < classic.cycles(function, graph, schedule) {
                mve
            } else {
                classic
            }
        }
    }
}

/// An unroll count past which no more copies go away: every value is dead by the time that the
/// kernel computes it again, and every cycle of phis is back where it started.
fn enough_unrolling(graph: &Graph, schedule: &Schedule) -> u32 {
    let body = graph.body;
    let stage = |node| schedule.places[node].stage.0;
    let registers = graph.dependences().filter(|edge| edge.kind == DependenceKind::Register);
    let spans =
        registers.map(|edge| (stage(edge.to) + edge.distance).saturating_sub(stage(edge.from)));
    // After the loop, any phi may be read.
    let phis = || body.carried.keys().map(Source::Carried);
    let chains = phis().filter_map(|phi| body.producer(phi)).map(|(_, _, distance)| distance);
    let longest = spans.chain(chains).max().unwrap_or(0) + 1;

    let lengths: Vec<u32> = phis()
        .filter_map(|phi| body.history(phi).zip(0..).skip(1).find(|&(earlier, _)| earlier == phi))
        .map(|(_, length)| length)
        .collect();
    let is_whole = |count: &u32| lengths.iter().all(|&length| count.is_multiple_of(length));
    (longest..MAX_UNROLL).find(is_whole).unwrap_or(MAX_UNROLL)
}

impl Expansion {
    fn new(body: &Body, schedule: &Schedule, shape: &Skeleton, unroll: u32) -> Self {
        let plan = Plan::new(body, schedule, shape);
        let kernel = shape.part(Role::Kernel).expect("every shape has a kernel");
        Self { copies: planned_copies(&plan, kernel), plan, unroll, kernel }
    }

    /// The modelled cycles an iteration in the kernel, with its copies and its guard.
    fn cycles(&self, function: &Function, graph: &Graph, schedule: &Schedule) -> f64 {
        let emitted = emit(function.clone(), graph.body, &self.plan);
        let clock = Clock::new(&emitted.function, graph.machine);
        let trip = clock.steady_state(emitted.blocks[self.kernel]);
        // Without addresses the clock sees no recurrence through memory.
        let floor = graph.bounds().recurrence.min(schedule.ii);
        (trip / f64::from(self.unroll)).max(floor.into())
    }

    /// Whether the kernel with its copies has a ResMII and a RecMII of at most `ii` an iteration.
    fn fits(&self, function: &Function, graph: &Graph, ii: u32) -> bool {
        let ty =
            |merge: Merge| function.ty(graph.body.value(function, self.plan.merges[merge].source));
        let costs: FxHashMap<Merge, &Cost> =
            self.copies.iter().map(|&merge| (merge, graph.machine.copy(ty(merge)))).collect();
        let (mut demand, cycles) = (graph.demand(), ii * self.unroll);
        demand.values_mut().for_each(|demand| *demand *= self.unroll);
        for &(unit, held) in
            costs.values().chain([&graph.machine.branch()]).flat_map(|cost| &cost.holds)
        {
            demand[unit] += held;
        }
        let has_units = graph
            .machine
            .units
            .iter()
            .all(|(unit, data)| demand[unit].div_ceil(data.count) <= cycles);
        let vertices = self.plan.steps.len() + self.plan.merges.len();
        has_units && slowest_cycle(vertices, &self.arcs(graph, &costs)).0 <= cycles
    }

    /// The dependences among the kernel's steps and merges, with distances in trips.
    fn arcs(&self, graph: &Graph, copies: &FxHashMap<Merge, &Cost>) -> Vec<Arc> {
        let plan = &self.plan;
        let vertex = |merge: Merge| plan.steps.len() + merge.index();
        let source = |read: Read| match read {
            Read::Step(step, _) => match plan.steps[step].action {
                Action::Run(node) => Some((step.index(), graph.costs[node].latency)),
                _ => None,
            },
            Read::Merge(merge) => Some((vertex(merge), 0)),
            Read::Original(_) | Read::Initial(_) => None,
        };
        let (mut arcs, mut instances) = (Vec::new(), SecondaryMap::<_, Vec<_>>::new());
        for (step, data) in plan.steps.iter().filter(|(_, data)| data.part == self.kernel) {
            let (Action::Run(node), Some(reads)) = (data.action, &data.reads) else { continue };
            let to = step.index();
            instances[node].push((to, data.iteration.0));
            let sources = reads.iter().filter_map(|&read| source(read));
            arcs.extend(sources.map(|(from, latency)| Arc { from, to, latency, distance: 0 }));
        }
        for (merge, data) in plan.merges.iter().filter(|(_, data)| data.part == self.kernel) {
            let back = data.inputs.iter().filter(|&&(from, _)| from == self.kernel);
            let copy = copies.get(&merge).map_or(0, |cost| cost.latency);
            arcs.extend(back.filter_map(|&(_, read)| source(read)).map(|(from, latency)| Arc {
                from,
                to: vertex(merge),
                latency: latency + copy,
                distance: 1,
            }));
        }
        // Accesses and effects are never dropped, so each has one instance for each copy.
        for edge in graph.dependences().filter(|edge| edge.kind != DependenceKind::Register) {
            let later = &instances[edge.to];
            for &(from, iteration) in &instances[edge.from] {
                let ahead = iteration + edge.distance - later[0].1;
                let (to, distance) = (later[(ahead % self.unroll) as usize].0, ahead / self.unroll);
                arcs.push(Arc { from, to, latency: edge.latency, distance });
            }
        }
        arcs
    }
}
