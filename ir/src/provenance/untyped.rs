//! The rules for machine code: what each value is computed from, through arithmetic and phis.
//!
//! A pointer can be based only on what it depends on, so this bounds the bases of an access that
//! has no memory operand, and tells which stack object an `alloca` has become.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Heirs;
use crate::{Base, Cfg, Function, Inst, Kind, Op, Param, Prim, Value, ValueKind, signed};

/// A set of positions in [`Flow::bases`].
type BaseSet = u128;

/// Stands for [`Base::Outside`], and for all that a pointer from memory or a call may be based on.
const OUTSIDE: BaseSet = 1;
/// Stands for the bases that there is no position left for.
const OVERFLOW: BaseSet = 1 << (BaseSet::BITS - 1);

/// Nothing is mapped in the first page.
const LEAST_ADDRESS: u128 = 4096;

/// What the values of a function may be based on, whatever their types.
#[derive(Debug)]
pub struct Flow {
    bases: Vec<Base>,
    bits: FxHashMap<Base, BaseSet>,
    sources: SecondaryMap<Value, BaseSet>,
    /// The large constants, and their copies.
    is_large: SecondaryMap<Value, bool>,
    /// The sources of whatever is stored or passed.
    leaked: BaseSet,
}

impl Flow {
    /// The first `arguments` parameters are those of the IR function. Any other may be a pointer
    /// argument that was not placed, and so may be based on anything.
    pub fn new(function: &Function, cfg: &Cfg, arguments: usize) -> Self {
        let mut this = Self {
            bases: vec![Base::Outside],
            bits: FxHashMap::default(),
            sources: function.table_of_values(),
            is_large: function.table_of_values(),
            leaked: 0,
        };
        let is_unplaced = |param: &Param| {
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
            match data.kind {
                ValueKind::Constant(it) => this.is_large[value] = magnitude(it) >= LEAST_ADDRESS,
                ValueKind::Address(it) => this.sources[value] = this.add(Base::Object(it)),
                ValueKind::Variable | ValueKind::Undefined => {}
            }
        }
        this.propagate(function, cfg, unaccounted);
        this
    }

    fn add(&mut self, base: Base) -> BaseSet {
        self.bases.push(base);
        *self
            .bits
            .entry(base)
            .or_insert(1 << (self.bases.len() - 1).min(BaseSet::BITS as usize - 1))
    }

    fn propagate(&mut self, function: &Function, cfg: &Cfg, loaded: BaseSet) {
        let blocks = || cfg.order().iter().map(|&block| &function.blocks[block]);
        let insts = || blocks().flat_map(|data| &data.insts);
        let mut heirs = Heirs::new(function);
        for inst in insts() {
            if let (Op::Prim(Prim::Copy | Prim::ZExt), [source], [result]) =
                (&inst.op, &inst.args[..], &inst.results[..])
            {
                self.is_large[*result] = self.is_large[*source];
            }
            let (inherited, own) = match inst.op {
                Op::Prim(Prim::Compare(_)) | Op::Store(_) => (&[][..], 0),
                Op::Prim(Prim::Select) => {
                    (&inst.args[1..], self.chosen(inst.args[1]) | self.chosen(inst.args[2]))
                }
                Op::Prim(_) => (&inst.args[..], 0),
                Op::Opaque(_) => (&inst.args[..], OUTSIDE),
                Op::Load(_) => (&[][..], loaded),
                Op::Call(_) | Op::Effect(_) => (&inst.args[..], loaded),
            };
            for &result in &inst.results {
                self.sources[result] |= own;
                inherited.iter().for_each(|&source| heirs.add(source, result));
            }
        }
        for phi in blocks().flat_map(|data| &data.phis) {
            for &(_, input) in &phi.inputs {
                self.sources[phi.result] |= self.chosen(input);
                heirs.add(input, phi.result);
            }
        }
        heirs.spread(&mut self.sources);
        let mut has_grown = false;
        for inst in insts() {
            if consumed(function, inst).iter().any(|&it| self.sources[it] != 0) {
                has_grown |= self.sources[inst.results[0]] & OUTSIDE == 0;
                self.sources[inst.results[0]] |= OUTSIDE;
            }
        }
        if has_grown {
            heirs.spread(&mut self.sources);
        }
        let leaked = insts().flat_map(|inst| match inst.op {
            Op::Store(_) => &inst.args[1..],
            Op::Call(_) | Op::Effect(_) => &inst.args[..],
            _ => &[],
        });
        self.leaked = leaked.fold(0, |all, &value| all | self.sources[value]);
    }

    /// What a phi or a select gains by choosing `input`: a large number may be an address itself.
    fn chosen(&self, input: Value) -> BaseSet {
        if self.is_large[input] { OUTSIDE } else { 0 }
    }

    fn list(&self, sources: BaseSet) -> Option<BTreeSet<Base>> {
        let positions = self.bases.iter().zip(0..BaseSet::BITS);
        let bases = positions.filter(|&(_, position)| sources >> position & 1 == 1);
        (sources & OVERFLOW == 0).then(|| bases.map(|(&base, _)| base).collect())
    }

    /// What `address` may be based on, or `None` if that is not known.
    pub fn bases(&self, address: Value) -> Option<BTreeSet<Base>> {
        let sources = self.sources[address];
        let escaped = if sources & OUTSIDE == 0 { 0 } else { self.leaked };
        self.list(sources | escaped).filter(|bases| !bases.is_empty())
    }

    /// Whether `address` may be computed from `base` itself, and not from a copy in memory.
    pub fn depends_on(&self, address: Value, base: Base) -> bool {
        self.holds(self.sources[address], base)
    }

    /// Whether something computed from `base` may be stored or passed.
    pub fn leaks(&self, base: Base) -> bool {
        self.holds(self.leaked, base)
    }

    fn holds(&self, sources: BaseSet, base: Base) -> bool {
        self.bits.get(&base).is_some_and(|bit| sources & bit != 0)
    }
}

/// The operands of `inst` that it may make a mere number of, as a mask or a difference does of a
/// pointer. To add that to an absolute address gives one that is based on none of them.
fn consumed<'i>(function: &Function, inst: &'i Inst) -> &'i [Value] {
    use Prim::{Add, Barrier, Concat, Copy, Extract, SExt, Select, Sub, ZExt};
    match inst.op {
        Op::Prim(Prim::Compare(_)) => &[],
        Op::Prim(_) if function.bits(inst.results[0]) < function.pointer_bits => &inst.args,
        Op::Prim(Add | Barrier | Concat | Copy | Extract(_) | SExt | Select | ZExt) => &[],
        Op::Prim(Sub) => &inst.args[1..],
        Op::Prim(_) => &inst.args,
        _ => &[],
    }
}
