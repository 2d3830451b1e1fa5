//! What each value of a lowered function is computed from, through arithmetic and phis.
//!
//! A pointer can be based only on what it depends on, so this bounds the bases of an access that
//! has no memory operand, and tells which stack object an `alloca` has become.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{Base, Cfg, Function, Kind, Op, Prim, Value, ValueKind, signed};
use rustc_hash::FxHashMap;

/// A set of positions in [`Flow::bases`].
type Sources = u128;

/// Stands for [`Base::Outside`], and for all that a pointer from memory or a call may be based on.
const OUTSIDE: Sources = 1;
/// Stands for the bases that there is no position left for.
const OVERFLOW: Sources = 1 << (Sources::BITS - 1);

/// Nothing is mapped in the first page.
const LEAST_ADDRESS: u128 = 4096;

pub(super) struct Flow {
    bases: Vec<Base>,
    bits: FxHashMap<Base, Sources>,
    sources: SecondaryMap<Value, Sources>,
    /// The large constants, and their copies.
    is_large: SecondaryMap<Value, bool>,
    /// The sources of whatever is stored or passed.
    leaked: Sources,
}

impl Flow {
    /// The first `arguments` parameters are those of the IR function. Any other may be a pointer
    /// argument that was not placed, and so may be based on anything.
    pub(super) fn new(function: &Function, cfg: &Cfg, arguments: usize) -> Self {
        let mut this = Self {
            bases: vec![Base::Outside],
            bits: FxHashMap::default(),
            sources: SecondaryMap::new(),
            is_large: SecondaryMap::new(),
            leaked: 0,
        };
        let is_unplaced = |param: &pipeproof_ir::Param| {
            param.noalias && param.register.as_ref().is_some_and(|place| !place.starts_with('$'))
        };
        let unaccounted = if function.params.iter().any(is_unplaced) { OVERFLOW } else { OUTSIDE };
        for (position, param) in function.params.iter().enumerate() {
            let ty = function.ty(param.value);
            this.sources[param.value] = match ty.kind() {
                _ if position >= arguments => unaccounted,
                Kind::Pointer => this.add(Base::Param(param.value)),
                _ if ty.bits() >= function.pointer_bits => OUTSIDE,
                _ => 0,
            };
        }
        for (value, data) in &function.values {
            let magnitude = |bits| signed(bits, data.ty.bits()).unsigned_abs();
            this.is_large[value] =
                function.constant(value).is_some_and(|it| magnitude(it) >= LEAST_ADDRESS);
            if let ValueKind::Address(object) = data.kind {
                this.sources[value] = this.add(Base::Object(object));
            }
        }
        while this.propagate(function, cfg, unaccounted) {}
        this
    }

    fn add(&mut self, base: Base) -> Sources {
        self.bases.push(base);
        *self
            .bits
            .entry(base)
            .or_insert(1 << (self.bases.len() - 1).min(Sources::BITS as usize - 1))
    }

    /// Goes over the function once, and says whether anything changed.
    fn propagate(&mut self, function: &Function, cfg: &Cfg, loaded: Sources) -> bool {
        let mut changed = false;
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for phi in &block.phis {
                let all = phi.inputs.iter().fold(0, |all, &(_, input)| all | self.of_choice(input));
                changed |= self.widen(phi.result, all);
            }
            for inst in &block.insts {
                if let (Op::Prim(Prim::Copy | Prim::ZExt), [source], [result]) =
                    (&inst.op, &inst.args[..], &inst.results[..])
                {
                    self.is_large[*result] = self.is_large[*source];
                }
                let of = |args: &[Value]| args.iter().fold(0, |all, &arg| all | self.sources[arg]);
                let (leaked, found) = match inst.op {
                    Op::Prim(Prim::Compare(_)) => (0, 0),
                    Op::Prim(Prim::Select) => {
                        (0, self.of_choice(inst.args[1]) | self.of_choice(inst.args[2]))
                    }
                    Op::Prim(_) => (0, of(&inst.args)),
                    Op::Opaque(_) => (0, of(&inst.args) | OUTSIDE),
                    Op::Load(_) => (0, loaded),
                    Op::Store(_) => (of(&inst.args[1..]), 0),
                    Op::Call(_) | Op::Effect(_) => (of(&inst.args), of(&inst.args) | loaded),
                };
                self.leaked |= leaked;
                inst.results.iter().for_each(|&result| changed |= self.widen(result, found));
            }
        }
        changed
    }

    /// The sources of one input of a phi or a select. A large number may be an address itself.
    fn of_choice(&self, input: Value) -> Sources {
        let is_address = self.sources[input] == 0 && self.is_large[input];
        if is_address { OUTSIDE } else { self.sources[input] }
    }

    fn widen(&mut self, value: Value, by: Sources) -> bool {
        let old = self.sources[value];
        self.sources[value] = old | by;
        old | by != old
    }

    fn list(&self, sources: Sources) -> Option<BTreeSet<Base>> {
        let positions = self.bases.iter().zip(0..Sources::BITS);
        let bases = positions.filter(|&(_, position)| sources >> position & 1 == 1);
        (sources & OVERFLOW == 0).then(|| bases.map(|(&base, _)| base).collect())
    }

    /// What `address` may be based on, or `None` if that is not known.
    pub(super) fn bases(&self, address: Value) -> Option<BTreeSet<Base>> {
        let sources = self.sources[address];
        let escaped = if sources & OUTSIDE == 0 { 0 } else { self.leaked };
        self.list(sources | escaped).filter(|bases| !bases.is_empty())
    }

    /// Whether `address` may be computed from `base` itself, and not from a copy in memory.
    pub(super) fn depends_on(&self, address: Value, base: Base) -> bool {
        self.holds(self.sources[address], base)
    }

    pub(super) fn leaks(&self, base: Base) -> bool {
        self.holds(self.leaked, base)
    }

    fn holds(&self, sources: Sources, base: Base) -> bool {
        self.bits.get(&base).is_some_and(|bit| sources & bit != 0)
    }
}
