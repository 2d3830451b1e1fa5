//! A function as a flat list of steps, without its copies and its dead code.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use pipeproof_ir::{
    Block, Cfg, Function, Inst, Op, Prim, Site, Sources, Terminator, Value, ValueKind, mask,
};

use crate::claims::Claims;
use crate::facts::{Class, Facts};
use crate::layout::Layout;
use crate::seed::{mix, mix_name};
use crate::word::makes_nans;

/// A place for a value during a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Slot(pub(crate) u32);

impl Slot {
    /// Always zero. It stands for the operands that an operation does not have.
    const ZERO: Self = Self(0);
    /// Always one. It is the guard of an access that has none.
    pub(crate) const ONE: Self = Self(1);
}

/// A position in [`Program::steps`].
pub(crate) type Label = u32;

pub(crate) struct AccessStep {
    pub(crate) site: Site,
    pub(crate) address: Slot,
    pub(crate) offset: u64,
    pub(crate) value: Slot,
    pub(crate) guard: Slot,
    pub(crate) size: u32,
    pub(crate) is_store: bool,
    pub(crate) volatile: bool,
    pub(crate) class: Class,
    /// It may be claimed apart from another access of its block.
    pub(crate) has_claim: bool,
}

pub(crate) enum Step {
    Prim {
        prim: Prim,
        to: Slot,
        args: [Slot; 3],
        first_bits: u8,
        bits: u8,
        makes_nans: bool,
    },
    /// Comes before an operation that the rules do not let overflow.
    NoWrap {
        site: Site,
        args: [Slot; 2],
        is_signed: bool,
    },
    Move {
        to: Slot,
        from: Slot,
    },
    /// Chooses the bits of one use of an undefined value.
    Choose {
        to: Slot,
        bits: u32,
    },
    Opaque {
        site: Site,
        opcode: u64,
        to: Slot,
        args: Box<[Slot]>,
    },
    Access(Box<AccessStep>),
    /// A call or an effect.
    Call {
        site: Site,
        args: Box<[Slot]>,
    },
    Branch {
        condition: Slot,
        then: Label,
        otherwise: Label,
    },
    /// The cases are sorted.
    Switch {
        value: Slot,
        cases: Box<[(u128, Label)]>,
        default: Label,
    },
    /// Ends an edge. `again` says that the edge goes back to a loop's header.
    Enter {
        block: Block,
        again: bool,
        cost: u32,
    },
    Return(Box<[Slot]>),
    Unreachable,
}

/// A well-formed function, compiled once to be run many times.
pub struct Program<'f> {
    pub(crate) function: &'f Function,
    pub(crate) cfg: Cfg,
    pub(crate) layout: Layout,
    pub(crate) facts: Facts<'f>,
    pub(crate) steps: Vec<Step>,
    pub(crate) starts: SecondaryMap<Block, Label>,
    /// The slot of each value that is computed.
    pub(crate) slots: SecondaryMap<Value, Option<Slot>>,
    /// What each slot holds when a run starts.
    pub(crate) initial: Vec<u128>,
    /// For each parameter, its position in the inputs.
    pub(crate) param_sources: Vec<Option<usize>>,
    /// The blocks that an edge goes back to.
    pub(crate) headers: Vec<Block>,
    /// The slots that decide branches and addresses, and whether a load fills one of them.
    pub(crate) steering: Vec<Slot>,
    pub(crate) memory_steers: bool,
    pub(crate) steering_values: EntitySet<Value>,
    /// Whether a run must keep the alias facts. AFTER's are not part of the claim.
    pub(crate) is_before: bool,
}

impl<'f> Program<'f> {
    /// Compiles `function`, which must have passed [`pipeproof_ir::verify`].
    pub fn new(function: &'f Function) -> Self {
        let param_sources = (0..function.params.len()).map(Some).collect();
        Self::compile(function, Layout::new(function), param_sources, true)
    }

    /// The function that it was compiled from.
    pub fn function(&self) -> &'f Function {
        self.function
    }

    /// Compiles `after` to run on this program's inputs.
    pub(crate) fn beside(&self, after: &'f Function) -> Self {
        let source = |position| self.function.corresponding_param(after, position);
        let param_sources = (0..after.params.len()).map(source).collect();
        Self::compile(after, self.layout.beside(self.function, after), param_sources, false)
    }

    fn compile(
        function: &'f Function,
        layout: Layout,
        param_sources: Vec<Option<usize>>,
        is_before: bool,
    ) -> Self {
        let cfg = Cfg::new(function);
        let sources = Sources::new(function, &cfg);
        let blocks = || cfg.order().iter().map(|&block| &function.blocks[block]);
        let impure = || blocks().flat_map(|data| &data.insts).filter(|inst| !inst.is_pure());
        let decisions = || blocks().map(|data| &data.terminator);
        let used = impure().flat_map(|inst| inst.args.iter().chain(&inst.results));
        let live = sources.behind(used.chain(decisions().flat_map(Terminator::args)).copied());
        let accesses = || impure().filter(|inst| inst.access().is_some());
        let branches = decisions().filter(|end| !matches!(end, Terminator::Return(_)));
        let steering = sources.behind(
            (accesses().flat_map(|inst| [Some(inst.args[0]), inst.guard()]).flatten())
                .chain(branches.flat_map(Terminator::args).copied()),
        );
        let mut loaded = accesses().flat_map(|inst| &inst.results);
        let memory_steers = loaded.any(|&value| steering.contains(value));
        let mut this = Self {
            function,
            facts: Facts::new(function, &cfg),
            headers: cfg.order().iter().copied().filter(|&block| cfg.is_reentered(block)).collect(),
            cfg,
            layout,
            steps: vec![Step::Enter { block: function.entry(), again: false, cost: 1 }],
            starts: SecondaryMap::new(),
            slots: SecondaryMap::new(),
            initial: vec![0, 1],
            param_sources,
            steering: Vec::new(),
            memory_steers,
            steering_values: steering.clone(),
            is_before,
        };
        this.assign_slots(&live);
        let steers = function.values.keys().filter(|&value| steering.contains(value));
        this.steering = steers.filter_map(|value| this.slots[value]).collect();
        let mut no_wrap = SecondaryMap::<Value, Vec<bool>>::new();
        for &(value, is_signed) in function.rules.iter().flat_map(|rules| &rules.no_wrap) {
            no_wrap[value].extend((is_before && steering.contains(value)).then_some(is_signed));
        }
        for block in this.cfg.order().to_vec() {
            this.starts[block] = this.next_label();
            let has_claims = Claims::matter_in(&function.blocks[block].insts);
            for (site, inst) in function.insts(block) {
                for &is_signed in inst.results.iter().flat_map(|&result| &no_wrap[result]) {
                    let args = [0, 1].map(|position| this.operand(inst.args[position]));
                    this.steps.push(Step::NoWrap { site, args, is_signed });
                }
                if !inst.is_pure() || live.contains(inst.results[0]) {
                    this.emit_inst(site, inst, has_claims);
                }
            }
            this.emit_terminator(block);
        }
        this
    }

    /// A copy shares its operand's slot. An undefined value has none, nor has a copy of one.
    fn assign_slots(&mut self, live: &EntitySet<Value>) {
        let function = self.function;
        for (value, data) in function.values.iter().filter(|&(value, _)| live.contains(value)) {
            self.slots[value] = match data.kind {
                ValueKind::Variable => Some(self.new_slot(0)),
                ValueKind::Constant(bits) => Some(self.new_slot(bits)),
                ValueKind::Address(object) => {
                    let address = u128::from(self.layout.places[object].start);
                    Some(self.new_slot(address & mask(data.ty.bits())))
                }
                ValueKind::Undefined => None,
            };
        }
        let insts = self.cfg.order().iter().flat_map(|&block| &function.blocks[block].insts);
        for inst in insts.filter(|inst| matches!(inst.op, Op::Prim(Prim::Copy | Prim::Barrier))) {
            self.slots[inst.results[0]] = self.slots[inst.args[0]];
        }
    }

    fn new_slot(&mut self, initial: u128) -> Slot {
        self.initial.push(initial);
        Slot(self.initial.len() as u32 - 1)
    }

    fn next_label(&self) -> Label {
        self.steps.len() as Label
    }

    fn operand(&mut self, value: Value) -> Slot {
        self.slots[value].unwrap_or_else(|| {
            let to = self.new_slot(0);
            self.steps.push(Step::Choose { to, bits: self.function.bits(value) });
            to
        })
    }

    fn operands(&mut self, values: &[Value]) -> Box<[Slot]> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn emit_inst(&mut self, site: Site, inst: &Inst, has_claims: bool) {
        let function = self.function;
        let step = match &inst.op {
            Op::Prim(Prim::Copy | Prim::Barrier) => return,
            &Op::Prim(prim) => Step::Prim {
                prim,
                args: [0, 1, 2].map(|i| inst.args.get(i).map_or(Slot::ZERO, |&v| self.operand(v))),
                to: self.operand(inst.results[0]),
                first_bits: function.bits(inst.args[0]) as u8,
                bits: function.bits(inst.results[0]) as u8,
                makes_nans: makes_nans(prim),
            },
            Op::Opaque(name) => Step::Opaque {
                site,
                opcode: mix(mix_name(name), function.bits(inst.results[0]).into()),
                args: self.operands(&inst.args),
                to: self.operand(inst.results[0]),
            },
            Op::Load(access) | Op::Store(access) => {
                let value = inst.accessed_value().expect("an access has a value");
                Step::Access(Box::new(AccessStep {
                    site,
                    address: self.operand(inst.args[0]),
                    offset: access.offset as u64,
                    value: self.operand(value),
                    guard: inst.guard().map_or(Slot::ONE, |guard| self.operand(guard)),
                    size: function.ty(value).bytes(),
                    is_store: matches!(inst.op, Op::Store(_)),
                    volatile: access.volatile,
                    class: self.facts.classify(site),
                    has_claim: has_claims && access.claim.is_some(),
                }))
            }
            Op::Call(_) | Op::Effect(_) => Step::Call { site, args: self.operands(&inst.args) },
        };
        self.steps.push(step);
    }

    /// Every block that has a successor ends in a branch or a switch, which is where a run that
    /// is being recorded looks at the block's values.
    fn emit_terminator(&mut self, block: Block) {
        let terminator = &self.function.blocks[block].terminator;
        let args = self.operands(terminator.args());
        let position = self.steps.len();
        self.steps.push(Step::Unreachable);
        let mut edges = rustc_hash::FxHashMap::default();
        let mut edge = |to: Block| *edges.entry(to).or_insert_with(|| self.emit_edge(block, to));
        let step = match terminator {
            &Terminator::Jump(to) => {
                Step::Branch { condition: Slot::ONE, then: edge(to), otherwise: edge(to) }
            }
            &Terminator::Branch { then, otherwise, .. } => {
                Step::Branch { condition: args[0], then: edge(then), otherwise: edge(otherwise) }
            }
            Terminator::Switch { cases, default, .. } => {
                let mut cases: Box<[_]> = cases.iter().map(|&(key, to)| (key, edge(to))).collect();
                cases.sort_unstable();
                Step::Switch { value: args[0], cases, default: edge(*default) }
            }
            Terminator::Return(_) => Step::Return(args),
            Terminator::Unreachable => Step::Unreachable,
        };
        self.steps[position] = step;
    }

    fn emit_edge(&mut self, from: Block, to: Block) -> Label {
        let (label, data) = (self.next_label(), &self.function.blocks[to]);
        let mut moves = Vec::new();
        for phi in &data.phis {
            if let (Some(to), Some(input)) = (self.slots[phi.result], phi.input(from)) {
                moves.push((to, self.operand(input)));
            }
        }
        // Phis read all at once, so an input that an earlier move overwrites is saved first.
        let mut overwritten = rustc_hash::FxHashSet::default();
        for (to, from) in &mut moves {
            if overwritten.contains(from) {
                let saved = self.new_slot(0);
                self.steps.push(Step::Move { to: saved, from: std::mem::replace(from, saved) });
            }
            overwritten.insert(*to);
        }
        self.steps.extend(moves.into_iter().map(|(to, from)| Step::Move { to, from }));
        let again = self.cfg.position(from) >= self.cfg.position(to);
        self.steps.push(Step::Enter { block: to, again, cost: data.insts.len() as u32 + 1 });
        label
    }

    /// The instruction behind the step of an opaque operation or an effect.
    pub(crate) fn suspect_at(&self, label: Label) -> Option<&'f Inst> {
        match self.steps.get(label as usize)? {
            &Step::Opaque { site, .. } | &Step::Call { site, .. } => Some(self.function.inst(site)),
            _ => None,
        }
    }

    /// Every instruction of the reachable blocks.
    pub(crate) fn insts(&self) -> impl Iterator<Item = &'f Inst> {
        let function = self.function;
        self.cfg.order().iter().flat_map(move |&block| &function.blocks[block].insts)
    }

    pub(crate) fn block_count(&self) -> usize {
        self.function.blocks.next_key().index()
    }
}
