//! A loop as a list of operations, with its phis seen through.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};
use pipeproof_ir::text::mnemonic;
use pipeproof_ir::{Block, Cfg, Function, Loop, Op, Prim, Site, Terminator, Value, ValueKind};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{Carried, MAX_OPERATIONS, Node, Registers, Violation};

/// Why a loop was left alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Its blocks are not one ring.
    #[error("its body branches; write the branches as `select` and guarded accesses")]
    Branches,
    /// It does not have exactly one way out.
    #[error("it has {0} exits, not one")]
    Exits(usize),
    /// Its exit is not a two-way branch in its last block.
    #[error("its exit is not a `br`")]
    ExitPlace,
    /// Whether an iteration runs is not known before the earlier ones have touched memory.
    #[error("its exit depends on {0}, so it cannot be tested ahead")]
    ExitsOnData(String),
    /// It is past [`MAX_OPERATIONS`].
    #[error("it has {0} operations and phis, and the limit is {MAX_OPERATIONS}")]
    TooLong(usize),
    /// Each schedule that was found needs too many registers.
    #[error("the best schedule found needs {} integer and {} float registers", .0.int, .0.float)]
    Registers(Registers),
    /// The scheduler ran out of time.
    #[error("no schedule was found within the time limit")]
    Timeout,
    /// The scheduler gave up.
    #[error("no schedule was found with an II of up to {0}")]
    NoSchedule(u32),
    /// The checker rejected its schedule.
    #[error("its schedule is illegal: {0}")]
    Illegal(Violation),
    /// For a reason that the caller has, in words.
    #[error("{0}")]
    Other(String),
}

/// Where an operand comes from, within one iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// From outside the loop.
    Invariant(Value),
    /// From a phi of the header.
    Carried(Carried),
    /// From the result at this position of an operation.
    Result(Node, u32),
}

/// An instruction of the loop.
#[derive(Clone, Debug)]
pub struct Operation {
    /// Where the function has it.
    pub site: Site,
    /// What reports and schedule files call it: `%sum`, or `store.2` for the second store.
    pub label: String,
    /// Its operands.
    pub reads: SmallVec<[Source; 4]>,
    /// Whether it may be dropped when unused.
    pub is_pure: bool,
    /// If all it does is step a counter by a constant: the counter, and the step.
    pub counts: Option<(Carried, u128)>,
}

/// A value handed from each iteration to the next.
#[derive(Clone, Debug)]
pub struct Carry {
    /// The phi's result.
    pub value: Value,
    /// What the next iteration gets.
    pub next: Source,
}

/// A loop that can be pipelined.
#[derive(Clone, Debug)]
pub struct Body {
    /// Its ring of blocks, from the header.
    pub blocks: Vec<Block>,
    /// The blocks from which it is entered.
    pub entries: Vec<Block>,
    /// The block that it leaves to.
    pub exit: Block,
    /// Its instructions.
    pub operations: PrimaryMap<Node, Operation>,
    /// Its header's phis, in order.
    pub carried: PrimaryMap<Carried, Carry>,
    /// The condition of its exit branch.
    pub condition: Source,
    /// The value of that condition on which it goes round again.
    pub continues_on: bool,
    /// Its values that are used after it.
    pub live_outs: Vec<(Value, Source)>,
    /// The operations that the condition depends on, in any iteration. All are pure.
    control: EntitySet<Node>,
    sources: FxHashMap<Value, Source>,
}

/// The position in its ring of the only block that leaves a straight loop.
pub(crate) fn exiting_position(function: &Function, ring: &Loop) -> Result<usize, Refusal> {
    if !ring.is_straight {
        return Err(Refusal::Branches);
    }
    let inside: FxHashSet<Block> = ring.blocks.iter().copied().collect();
    let terminator = |position: usize| &function.blocks[ring.blocks[position]].terminator;
    let leaves = |&at: &usize| terminator(at).successors().iter().any(|to| !inside.contains(to));
    match (0..ring.blocks.len()).filter(leaves).collect::<Vec<_>>()[..] {
        [only] if matches!(terminator(only), Terminator::Branch { .. }) => Ok(only),
        [_] => Err(Refusal::ExitPlace),
        ref exits => Err(Refusal::Exits(exits.len())),
    }
}

impl Body {
    /// Reads an innermost loop that is tested at its end.
    pub fn new(function: &Function, cfg: &Cfg, ring: &Loop) -> Result<Self, Refusal> {
        let used_after = used_outside(function, cfg, &ring.blocks);
        Self::read(function, ring, cfg.predecessors(ring.header), used_after)
    }

    /// The same, given the header's predecessors, and at least those of the loop's values that are
    /// used after it. It looks at no block but the loop's own.
    pub(crate) fn read(
        function: &Function,
        ring: &Loop,
        predecessors: &[Block],
        used_after: impl Iterator<Item = Value>,
    ) -> Result<Self, Refusal> {
        let latch = ring.blocks[exiting_position(function, ring)?];
        let (condition, continues_on, exit) = match function.blocks[latch].terminator {
            Terminator::Branch { condition, then, otherwise } if then == ring.header => {
                (condition, true, otherwise)
            }
            Terminator::Branch { condition, then, otherwise } if otherwise == ring.header => {
                (condition, false, then)
            }
            _ => return Err(Refusal::ExitPlace),
        };
        let blocks = ring.blocks.iter().map(|&block| &function.blocks[block]);
        let length = blocks.map(|data| data.phis.len() + data.insts.len()).sum();
        if length > MAX_OPERATIONS {
            return Err(Refusal::TooLong(length));
        }
        let mut this = Self {
            blocks: ring.blocks.clone(),
            entries: predecessors.iter().copied().filter(|&block| block != latch).collect(),
            exit,
            operations: PrimaryMap::new(),
            carried: PrimaryMap::new(),
            condition: Source::Invariant(condition),
            continues_on,
            live_outs: Vec::new(),
            control: EntitySet::new(),
            sources: FxHashMap::default(),
        };
        this.read_instructions(function);
        this.condition = this.source(condition);
        this.find_control(function)?;
        this.find_counters(function);
        this.live_outs =
            used_after.filter_map(|value| Some((value, *this.sources.get(&value)?))).collect();
        this.live_outs.sort_by_key(|&(value, _)| value);
        this.live_outs.dedup();
        Ok(this)
    }

    /// The block that each iteration starts in.
    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    /// The block that each iteration ends in.
    pub fn latch(&self) -> Block {
        self.blocks[self.blocks.len() - 1]
    }

    /// Where `value` comes from.
    pub fn source(&self, value: Value) -> Source {
        self.sources.get(&value).copied().unwrap_or(Source::Invariant(value))
    }

    /// The original loop's value for `source`.
    pub fn value(&self, function: &Function, source: Source) -> Value {
        match source {
            Source::Invariant(value) => value,
            Source::Carried(carried) => self.carried[carried].value,
            Source::Result(node, at) => {
                function.inst(self.operations[node].site).results[at as usize]
            }
        }
    }

    /// The operations that the exit test depends on, in program order.
    pub(crate) fn control(&self) -> impl Iterator<Item = Node> {
        self.operations.keys().filter(|&node| self.control.contains(node))
    }

    /// `source`, and then what it was in each earlier iteration, until that is not a phi. A cycle
    /// of phis is cut off after all have been seen.
    pub(crate) fn history(&self, source: Source) -> impl Iterator<Item = Source> {
        let earlier = |source: &Source| match *source {
            Source::Carried(carried) => Some(self.carried[carried].next),
            _ => None,
        };
        std::iter::successors(Some(source), earlier).take(self.carried.len() + 1)
    }

    /// The operation and result that `source` is, and how many iterations ago it was computed.
    pub(crate) fn producer(&self, source: Source) -> Option<(Node, u32, u32)> {
        self.history(source).zip(0..).find_map(|(source, distance)| match source {
            Source::Result(node, position) => Some((node, position, distance)),
            _ => None,
        })
    }

    fn read_instructions(&mut self, function: &Function) {
        let header_phis = &function.blocks[self.header()].phis;
        for (position, phi) in header_phis.iter().enumerate() {
            self.sources.insert(phi.result, Source::Carried(Carried::new(position)));
        }
        let input =
            |phi: &pipeproof_ir::Phi, from| phi.input(from).expect("the phi is well-formed");
        let mut seen = FxHashMap::<&str, u32>::default();
        for (position, &block) in self.blocks.iter().enumerate() {
            for phi in function.blocks[block].phis.iter().filter(|_| position > 0) {
                self.sources.insert(phi.result, self.source(input(phi, self.blocks[position - 1])));
            }
            for (site, inst) in function.insts(block) {
                let word = mnemonic(&inst.op);
                let count = seen.entry(word).and_modify(|count| *count += 1).or_insert(1);
                let named = inst.results.first().filter(|&&v| function.values[v].name.is_some());
                let label =
                    named.map_or_else(|| format!("{word}.{count}"), |&v| function.spell(v).into());
                let reads = inst.args.iter().map(|&arg| self.source(arg)).collect();
                let operation =
                    Operation { site, label, reads, is_pure: inst.is_pure(), counts: None };
                let node = self.operations.push(operation);
                let results = (0..).map(|position| Source::Result(node, position));
                self.sources.extend(inst.results.iter().copied().zip(results));
            }
        }
        for phi in header_phis {
            let next = self.source(input(phi, self.latch()));
            self.carried.push(Carry { value: phi.result, next });
        }
    }

    fn find_control(&mut self, function: &Function) -> Result<(), Refusal> {
        let (mut pending, mut seen) = (vec![self.condition], FxHashSet::default());
        while let Some(source) = pending.pop() {
            match source {
                _ if !seen.insert(source) => {}
                Source::Invariant(value) if function.values[value].kind == ValueKind::Undefined => {
                    return Err(Refusal::ExitsOnData("undef".into()));
                }
                Source::Invariant(_) => {}
                Source::Carried(carried) => pending.push(self.carried[carried].next),
                Source::Result(node, _) => {
                    let Operation { site, label, reads, is_pure, .. } = &self.operations[node];
                    if !is_pure {
                        let word = mnemonic(&function.inst(*site).op);
                        return Err(Refusal::ExitsOnData(format!("the {word} {label}")));
                    }
                    self.control.insert(node);
                    pending.extend(reads);
                }
            }
        }
        Ok(())
    }

    fn find_counters(&mut self, function: &Function) {
        for (carried, carry) in &self.carried {
            let Source::Result(node, _) = carry.next else { continue };
            let inst = function.inst(self.operations[node].site);
            let step = match (&inst.op, &inst.args[..]) {
                (Op::Prim(Prim::Add), &[a, b] | &[b, a]) if a == carry.value => {
                    function.constant(b)
                }
                (Op::Prim(Prim::Sub), &[a, b]) if a == carry.value => {
                    function.constant(b).map(u128::wrapping_neg)
                }
                _ => None,
            };
            if let Some(step) = step {
                self.operations[node].counts = Some((carried, step));
            }
        }
    }
}

/// Each use of a value in a reachable block other than `blocks`, with repeats.
pub(crate) fn used_outside(
    function: &Function,
    cfg: &Cfg,
    blocks: &[Block],
) -> impl Iterator<Item = Value> {
    let inside: FxHashSet<Block> = blocks.iter().copied().collect();
    let outside = cfg.order().iter().filter(move |block| !inside.contains(block));
    outside.flat_map(move |&block| used_in(function, cfg, block))
}

/// Each use of a value in `block`, with repeats.
pub(crate) fn used_in(function: &Function, cfg: &Cfg, block: Block) -> impl Iterator<Item = Value> {
    let data = &function.blocks[block];
    let inputs = data.phis.iter().flat_map(|phi| &phi.inputs);
    let inputs = inputs.filter(|(from, _)| cfg.position(*from).is_some()).map(|(_, input)| input);
    let args = data.insts.iter().flat_map(|inst| &inst.args);
    inputs.chain(args).chain(data.terminator.args()).copied()
}
