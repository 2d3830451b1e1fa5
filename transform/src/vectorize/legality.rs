//! Whether a loop has a vector form, and what part each operation plays in it.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::text::mnemonic;
use pipeproof_ir::{
    Aliasing, Cfg, Definitions, Extension, FloatOp, Function, Inst, Kind, Lanewise, Op, Prim,
    VectorOp,
};
use rustc_hash::FxHashMap;

use super::VECTOR_BITS;
use super::pattern::Term;
use crate::graph::Addresses;
use crate::unroll::strip::Straight;
use crate::{Body, Carried, DependenceKind, Graph, Machine, Node, Refusal, Source};

/// Why a loop has no vector form. Each string names a value or an operation of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Obstacle {
    #[error(transparent)]
    Shape(#[from] Refusal),
    #[error("the machine has no vector unit")]
    NoVectors,
    #[error("it sums nothing that it loads")]
    NoSum,
    #[error("{0} is a floating-point sum, and adding in another order would change it")]
    FloatSum(String),
    #[error("{0} is neither a counter nor a sum of which only the total is used")]
    Carries(String),
    #[error("{0} does not step through memory one element at a time")]
    NotConsecutive(String),
    #[error("{0} uses a counter as data")]
    CounterAsData(String),
    #[error("{0} has no vector form")]
    NoVectorForm(String),
    #[error("{0} may touch the bytes that {1} touches in the next iteration")]
    Dependence(String, String),
}

/// How a value varies. An operation varies as much as the operand that varies most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// Not at all.
    #[default]
    Uniform,
    /// With the counters. It stays a scalar.
    Index,
    /// With memory. It becomes a vector.
    Data,
    /// It is a running total.
    Sum,
}

/// A phi to which each iteration adds some terms.
pub(super) struct Sum {
    pub(super) carried: Carried,
    pub(super) bits: u32,
    pub(super) terms: Vec<Term>,
}

/// A loop that has a vector form.
pub(super) struct Analysis<'a> {
    pub(super) function: &'a Function,
    pub(super) body: &'a Body,
    pub(super) sums: Vec<Sum>,
    /// The most iterations that may run side by side: at least two.
    pub(super) widest: u32,
    classes: SecondaryMap<Node, Class>,
}

pub(super) fn is_lane(bits: u32) -> bool {
    VectorOp::LANE_BITS.contains(&bits)
}

impl<'a> Analysis<'a> {
    pub(super) fn new(straight: &'a Straight, machine: &Machine) -> Result<Self, Obstacle> {
        let (function, body) = (&*straight.function, &straight.body);
        let (sums, classes) = Default::default();
        let mut this = Self { function, body, sums, widest: 0, classes };
        this.find_sums()?;
        let cfg = Cfg::new(function);
        let definitions = Definitions::new(function, &cfg);
        let mut addresses = Addresses::new(function, &definitions, body);
        for node in body.operations.keys() {
            this.classes[node] = this.classify(node, &mut addresses)?;
        }
        let mut terms = this.sums.iter().flat_map(|sum| &sum.terms);
        if !terms.any(|term| this.class(term.whole) == Class::Data) {
            return Err(Obstacle::NoSum);
        }

        // A vector operation does all its lanes before the next starts, so only a dependence that
        // leads back up the body can be broken, and only by a width greater than its distance.
        let graph =
            Graph::new(function, &definitions, &Aliasing::new(function, &cfg), body, machine);
        for edge in graph.dependences() {
            if edge.kind != DependenceKind::Register && edge.from >= edge.to {
                if edge.distance < 2 {
                    return Err(Obstacle::Dependence(this.label(edge.from), this.label(edge.to)));
                }
                this.widest = this.widest.min(edge.distance);
            }
        }
        Ok(this)
    }

    pub(super) fn inst(&self, node: Node) -> &'a Inst {
        self.function.inst(self.body.operations[node].site)
    }

    pub(super) fn bits(&self, source: Source) -> u32 {
        self.function.bits(self.body.value(self.function, source))
    }

    pub(super) fn spell(&self, carried: Carried) -> String {
        self.function.spell(self.body.carried[carried].value).into()
    }

    fn label(&self, node: Node) -> String {
        self.body.operations[node].label.clone()
    }

    pub(super) fn class(&self, source: Source) -> Class {
        match source {
            Source::Invariant(_) => Class::Uniform,
            Source::Result(node, _) => self.classes[node],
            Source::Carried(phi) if self.sums.iter().any(|sum| sum.carried == phi) => Class::Sum,
            Source::Carried(_) => Class::Index,
        }
    }

    /// The operations that stay scalar.
    pub(super) fn scalars(&self) -> Vec<Node> {
        self.body.operations.keys().filter(|&node| self.classes[node] <= Class::Index).collect()
    }

    fn find_sums(&mut self) -> Result<(), Obstacle> {
        let mut readers = FxHashMap::<Source, Vec<(Node, usize)>>::default();
        for (node, operation) in &self.body.operations {
            for (position, &read) in operation.reads.iter().enumerate() {
                readers.entry(read).or_default().push((node, position));
            }
        }
        let counters: Vec<Carried> =
            self.body.operations.values().filter_map(|it| Some(it.counts?.0)).collect();
        for carried in self.body.carried.keys().filter(|carried| !counters.contains(carried)) {
            let sum = self.follow_sum(carried, &readers)?;
            self.sums.push(sum);
        }
        Ok(())
    }

    /// Follows a phi through a chain of additions to its next value. Nothing else may see a link
    /// of the chain, since the vector loop does not compute it.
    fn follow_sum(
        &self,
        carried: Carried,
        readers: &FxHashMap<Source, Vec<(Node, usize)>>,
    ) -> Result<Sum, Obstacle> {
        let (body, mut link) = (self.body, Source::Carried(carried));
        let (ty, mut terms) = (self.function.ty(body.carried[carried].value), Vec::new());
        loop {
            let readers = readers.get(&link).map_or(&[][..], Vec::as_slice);
            let phis = body.carried.values().filter(|carry| carry.next == link).count();
            let is_live_out = body.live_outs.iter().any(|&(_, source)| source == link);
            let is_total = link == body.carried[carried].next && !terms.is_empty();
            match (readers, phis) {
                ([], 1) if is_total && ty.kind() == Kind::Int && is_lane(ty.bits()) => {
                    return Ok(Sum { carried, bits: ty.bits(), terms });
                }
                (&[(node, position)], 0) => match self.inst(node).op {
                    Op::Prim(Prim::Add) if !is_live_out => {
                        terms.push(Term::new(self, body.operations[node].reads[1 - position]));
                        link = Source::Result(node, 0);
                        continue;
                    }
                    Op::Prim(Prim::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Fma)) => {
                        return Err(Obstacle::FloatSum(self.spell(carried)));
                    }
                    _ => {}
                },
                _ => {}
            }
            return Err(Obstacle::Carries(self.spell(carried)));
        }
    }

    fn classify(&mut self, node: Node, addresses: &mut Addresses) -> Result<Class, Obstacle> {
        let (inst, reads) = (self.inst(node), &self.body.operations[node].reads);
        let most = reads.iter().map(|&read| self.class(read)).max().unwrap_or_default();
        if inst.is_pure() && most <= Class::Index {
            return Ok(most);
        }
        let data = &reads[usize::from(inst.access().is_some())..];
        let has_form = match &inst.op {
            &Op::Prim(prim) => {
                prim == Prim::Copy || Lanewise::of(prim).is_some() || Extension::of(prim).is_some()
            }
            Op::Load(access) | Op::Store(access) => !access.volatile && inst.guard().is_none(),
            Op::Opaque(_) | Op::Call(_) | Op::Effect(_) => false,
        };
        let mut values = inst.args.iter().chain(&inst.results);
        if !has_form || !values.all(|&value| is_lane(self.function.bits(value))) {
            let label = self.label(node);
            return Err(Obstacle::NoVectorForm(format!("the {} {label}", mnemonic(&inst.op))));
        }
        if data.iter().any(|&read| self.class(read) == Class::Index) {
            return Err(Obstacle::CounterAsData(self.label(node)));
        }
        if let Some(ty) = inst.accessed_value().map(|value| self.function.ty(value)) {
            let stride = addresses.extent(inst).and_then(|extent| extent.stride());
            if stride != Some(ty.bytes().into()) || self.class(reads[0]) != Class::Index {
                return Err(Obstacle::NotConsecutive(self.label(node)));
            }
            // The narrowest element fills one register, and wider ones take several.
            self.widest = self.widest.max(VECTOR_BITS / ty.bits());
        }
        Ok(most.max(Class::Data))
    }
}
