//! Counts the cycles that a run takes on a machine.
//!
//! Blocks run one after another. Within one, each instruction takes the first cycle in which its
//! operands are ready and its units are free, as if a compiler had list-scheduled the block. The
//! branch is predicted: it issues with the block's last instruction, and the next block starts a
//! cycle later. Every load hits the cache, and nothing is spilled.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, SecondaryMap};
use pipeproof_ir::{Aliasing, Block, Cfg, Function, Inst, Loops, Op, Site, Value};
use rustc_hash::FxHashMap;

use crate::Machine;
use crate::copies::copied;
use crate::machine::Cost;

/// Times one run of a function, fed with its blocks and instructions as they are executed.
#[derive(Clone, Debug)]
pub struct Clock<'a> {
    function: &'a Function,
    machine: &'a Machine,
    costs: SecondaryMap<Block, Vec<&'a Cost>>,
    /// For the latch of each straight loop: its header, and which of the phis there are copied.
    back_edges: FxHashMap<Block, (Block, Vec<bool>)>,
    block: Option<Block>,
    ready: SecondaryMap<Value, u64>,
    /// The cycle of each value's latest use.
    used: SecondaryMap<Value, u64>,
    /// When each byte that was stored lately can be loaded.
    stored: FxHashMap<u64, u64>,
    /// The cycle in which the current block starts.
    start: u64,
    /// How many of each unit are taken in each cycle from `start`, cycle by cycle.
    taken: VecDeque<u32>,
    last_issue: u64,
    last_access: u64,
    last_write: u64,
    finish: u64,
}

impl<'a> Clock<'a> {
    /// A clock at cycle 0.
    pub fn new(function: &'a Function, machine: &'a Machine) -> Self {
        let (cfg, mut costs) = (Cfg::new(function), SecondaryMap::new());
        let aliasing = Aliasing::new(function, &cfg);
        for block in function.blocks.keys() {
            let sites = function.insts(block).map(|(site, _)| site);
            costs[block] = sites.map(|site| machine.cost_at(function, &aliasing, site)).collect();
        }
        let back_edges = (Loops::new(&cfg).all().iter().filter(|ring| ring.is_straight))
            .map(|ring| {
                let latch = ring.blocks[ring.blocks.len() - 1];
                (latch, (ring.header, copied(function, &cfg, &ring.blocks)))
            })
            .collect();
        Self {
            function,
            machine,
            costs,
            back_edges,
            block: None,
            ready: SecondaryMap::new(),
            used: SecondaryMap::new(),
            stored: FxHashMap::default(),
            start: 0,
            taken: VecDeque::new(),
            last_issue: 0,
            last_access: 0,
            last_write: 0,
            finish: 0,
        }
    }

    /// The cycles until all that has been fed is complete.
    pub fn cycles(&self) -> u64 {
        self.finish.max(self.last_issue + 1)
    }

    /// Ends the current block, with its copies and its branch, and starts `block`.
    pub fn enter(&mut self, block: Block) {
        let Some(from) = self.block.replace(block) else { return };
        let phis = &self.function.blocks[block].phis;
        let mut arrivals: Vec<u64> =
            phis.iter().map(|phi| phi.input(from).map_or(0, |input| self.ready[input])).collect();
        if let Some((_, copied)) = self.back_edges.get(&from).filter(|(header, _)| *header == block)
        {
            // A copy does not stall for its source, as on a core that renames registers.
            for (at, _) in copied.clone().into_iter().enumerate().filter(|&(_, copied)| copied) {
                let cost = self.machine.copy(self.function.ty(phis[at].result));
                let issue = self.issue(cost, self.used[phis[at].result]);
                arrivals[at] = arrivals[at].max(issue) + u64::from(cost.latency);
            }
        }
        phis.iter().zip(arrivals).for_each(|(phi, ready)| self.ready[phi.result] = ready);

        let next = self.issue(self.machine.branch(), self.last_issue) + 1;
        let passed = (next - self.start) as usize * self.machine.units.len();
        self.taken.drain(..passed.min(self.taken.len()));
        (self.start, self.last_issue) = (next, next);
        self.stored.retain(|_, ready| *ready > next);
    }

    /// Issues the instruction at `site`. With its `address`, a load waits for the stores it reads.
    pub fn execute(&mut self, site: Site, address: Option<u64>) {
        let (inst, cost) = (self.function.inst(site), self.costs[site.block][site.index as usize]);
        let bytes = self.bytes(inst, address);
        let operands = inst.args.iter().map(|&arg| self.ready[arg]).max().unwrap_or(0);
        let writes = !inst.is_pure() && !matches!(&inst.op, Op::Load(access) if !access.volatile);
        // Loads may pass each other, but no access passes a write.
        let mut earliest = match (inst.is_pure(), writes) {
            (true, _) => operands,
            (_, true) => operands.max(self.last_access),
            (_, false) => operands.max(self.last_write),
        };
        if matches!(inst.op, Op::Load(_)) {
            let stores = bytes.clone().filter_map(|byte| self.stored.get(&byte).copied());
            earliest = stores.fold(earliest, u64::max);
        }
        let issue = self.issue(cost, earliest);
        let ready = issue + u64::from(cost.latency);
        inst.args.iter().for_each(|&arg| self.used[arg] = self.used[arg].max(issue));
        inst.results.iter().for_each(|&result| self.ready[result] = ready);
        if !inst.is_pure() {
            self.last_access = self.last_access.max(issue);
        }
        if writes {
            self.last_write = issue;
        }
        if matches!(inst.op, Op::Store(_)) {
            self.stored.extend(bytes.map(|byte| (byte, ready)));
        }
    }

    fn bytes(
        &self,
        inst: &Inst,
        address: Option<u64>,
    ) -> impl Iterator<Item = u64> + Clone + use<> {
        let size =
            address.and(inst.accessed_value()).map_or(0, |value| self.function.ty(value).bytes());
        (0..size).map(move |offset| address.unwrap_or(0).wrapping_add(offset.into()))
    }

    /// Takes the units of `cost` in the first cycle from `earliest` that has them.
    fn issue(&mut self, cost: &Cost, earliest: u64) -> u64 {
        let (units, start) = (&self.machine.units, self.start);
        let cell = |cycle: u64, unit: crate::Unit, late: u32| {
            ((cycle - start) as usize + late as usize) * units.len() + unit.index()
        };
        let is_free = |&cycle: &u64| {
            let taken = |unit, late| self.taken.get(cell(cycle, unit, late)).copied().unwrap_or(0);
            cost.reservations().all(|(unit, late)| taken(unit, late) < units[unit].count)
        };
        let cycle = (earliest.max(start)..).find(is_free).expect("the far future is free");
        for (unit, late) in cost.reservations() {
            let cell = cell(cycle, unit, late);
            self.taken.resize(self.taken.len().max(cell + 1), 0);
            self.taken[cell] += 1;
        }
        self.last_issue = self.last_issue.max(cycle);
        self.finish = self.finish.max(cycle + u64::from(cost.latency));
        cycle
    }

    /// The cycles that a trip of the one-block loop `kernel` takes once it has settled.
    pub(crate) fn steady_state(mut self, kernel: Block) -> f64 {
        const TRIPS: u32 = 24;
        let mut run = || {
            for _ in 0..TRIPS {
                self.enter(kernel);
                self.function.insts(kernel).for_each(|(site, _)| self.execute(site, None));
            }
            self.start
        };
        let warm = run();
        (run() - warm) as f64 / f64::from(TRIPS)
    }
}
