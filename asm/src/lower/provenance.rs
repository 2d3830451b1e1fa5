//! Says what each address is based on, where any register may hold a pointer.
//!
//! Each value is followed as a sum of multiples of the inputs and the objects. An address that has
//! one of them exactly once is based on it, as in C: to move that pointer would move the access. So
//! `p + (q - p)` is based on `q` alone.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{
    Base, Bases, Cfg, Function, Inst, Object, ObjectKind, Op, Prim, Type, Value, ValueKind,
};
use pipeproof_isa::pattern;

use crate::machine::Machine;

/// How often a value has each base, where that is not zero. `None` is any other dependence.
type Sum = BTreeMap<Base, Option<i64>>;

fn combine(a: &Sum, b: &Sum, with: impl Fn(i64, i64) -> Option<i64>) -> Sum {
    let count = |sum: &Sum, base| sum.get(base).copied().unwrap_or(Some(0));
    let counts = a
        .keys()
        .chain(b.keys())
        .map(|base| (*base, count(a, base).zip(count(b, base)).and_then(|(a, b)| with(a, b))));
    counts.filter(|(_, count)| *count != Some(0)).collect()
}

fn either(a: &Sum, b: &Sum) -> Sum {
    combine(a, b, |a, b| (a == b).then_some(a))
}

struct Sums {
    /// `None` until a value's definition has been reached.
    of: SecondaryMap<Value, Option<Sum>>,
    /// What has been stored or passed, and so may be in whatever is loaded or returned.
    escaped: BTreeSet<Base>,
    /// So many low bits of an object's address are the low part of a symbol, and point nowhere.
    low_part_bits: u32,
}

impl Sums {
    fn new(function: &Function, machine: &Machine) -> Self {
        let mut this = Self {
            of: SecondaryMap::new(),
            escaped: BTreeSet::new(),
            low_part_bits: machine.spec().low_part.1,
        };
        for (value, data) in function.values.iter().filter(|it| it.1.kind != ValueKind::Variable) {
            let object =
                if let ValueKind::Address(it) = data.kind { Some(Base::Object(it)) } else { None };
            this.of[value] = Some(object.map(|it| (it, Some(1))).into_iter().collect());
        }
        for param in &function.params {
            let place = &param.register.as_deref().unwrap_or("$")[1..];
            let may_point = param.noalias || pattern::matches(machine.general, place);
            this.of[param.value] = Some(
                may_point.then_some((Base::Param(param.value), Some(1))).into_iter().collect(),
            );
        }
        let cfg = Cfg::new(function);
        while this.pass(function, &cfg) {}
        this
    }

    /// Says whether anything changed.
    fn pass(&mut self, function: &Function, cfg: &Cfg) -> bool {
        let (mut has_changed, escaped) = (false, self.escaped.len());
        for data in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for phi in &data.phis {
                let values = phi.inputs.iter().map(|it| it.1).chain([phi.result]);
                let sum = values.filter_map(|it| self.of[it].clone()).reduce(|a, b| either(&a, &b));
                has_changed |= std::mem::replace(&mut self.of[phi.result], sum.clone()) != sum;
            }
            for inst in &data.insts {
                let sum = Some(self.step(function, inst));
                for &result in &inst.results {
                    has_changed |= std::mem::replace(&mut self.of[result], sum.clone()) != sum;
                }
            }
        }
        has_changed || self.escaped.len() > escaped
    }

    fn get(&self, value: Value) -> &Sum {
        const NOTHING: &Sum = &Sum::new();
        self.of[value].as_ref().unwrap_or(NOTHING)
    }

    fn step(&mut self, function: &Function, inst: &Inst) -> Sum {
        let arg = |position: usize| self.get(inst.args[position]);
        let all =
            |from: usize| inst.args[from..].iter().flat_map(|&it| self.get(it).keys().copied());
        let vaguely = |bases: Vec<Base>| bases.into_iter().map(|it| (it, None)).collect();
        let is_low_part = || {
            function.bits(inst.results[0]) == self.low_part_bits
                && all(0).all(|it| matches!(it, Base::Object(_)))
        };
        let passed: Vec<_> = match inst.op {
            Op::Prim(Prim::Copy) => return arg(0).clone(),
            Op::Prim(Prim::Add) => return combine(arg(0), arg(1), i64::checked_add),
            Op::Prim(Prim::Sub) => return combine(arg(0), arg(1), i64::checked_sub),
            Op::Prim(Prim::Select) => return either(arg(1), arg(2)),
            Op::Prim(Prim::Compare(_)) => return Sum::new(),
            Op::Prim(Prim::Extract(0)) if is_low_part() => return Sum::new(),
            Op::Prim(_) | Op::Opaque(_) => return vaguely(all(0).collect()),
            Op::Load(_) => Vec::new(),
            Op::Store(_) => all(1).collect(),
            Op::Call(_) | Op::Effect(_) => all(0).collect(),
        };
        self.escaped.extend(passed);
        vaguely(self.escaped.iter().copied().collect())
    }
}

fn once(sum: &Sum) -> impl Iterator<Item = Base> + Clone {
    sum.iter().filter(|(_, count)| **count == Some(1)).map(|(&base, _)| base)
}

/// Lists the bases of each access, and gives the type of a pointer to the inputs that are used as one.
/// Returns the objects whose addresses go into more than sums.
pub(super) fn attach(function: &mut Function, machine: &Machine) -> BTreeSet<Object> {
    let sums = Sums::new(function, machine);
    let apart: Vec<_> =
        function.params.iter().filter(|it| it.noalias).map(|it| Base::Param(it.value)).collect();
    let is_apart = |base: &Base| matches!(base, Base::Object(_)) || apart.contains(base);
    let pointers = pointers(function, &sums, is_apart);
    for base in &pointers {
        if let &Base::Param(value) = base {
            function.values[value].ty = Type::pointer(function.pointer_bits);
        }
    }
    let frame = function
        .objects
        .iter()
        .find(|it| it.1.kind == ObjectKind::Private)
        .map(|it| Base::Object(it.0));
    let stack = function
        .params
        .iter()
        .find(|it| it.register.as_deref() == Some("$sp"))
        .map(|it| Base::Param(it.value));
    // The address of a bounded access is opaque, and its first operand is where the bytes start.
    let opaque = function
        .blocks
        .values()
        .flat_map(|it| &it.insts)
        .filter(|it| matches!(it.op, Op::Opaque(_)));
    let starts: BTreeMap<_, _> =
        opaque.filter_map(|it| Some((it.results[0], *it.args.first()?))).collect();
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        let (Op::Load(access) | Op::Store(access)) = &mut inst.op else { continue };
        let start = starts.get(&inst.args[0]).filter(|_| access.bounded);
        let sum = sums.get(*start.unwrap_or(&inst.args[0]));
        let mut bases: BTreeSet<Base> = sum.keys().copied().filter(is_apart).collect();
        if !once(sum).any(|it| is_apart(&it)) {
            bases.insert(once(sum).find(|it| pointers.contains(it)).unwrap_or(Base::Outside));
        }
        // A pointer into the frame may reach the arguments above it.
        bases.extend(frame.filter(|_| stack.is_some_and(|it| bases.contains(&it))));
        access.bases = Bases::Listed(bases.into_iter().collect());
    }
    let pure = function.blocks.values().flat_map(|it| &it.insts).filter(|it| it.is_pure());
    let vague = pure.flat_map(|it| sums.get(it.results[0])).filter(|(_, count)| count.is_none());
    vague
        .filter_map(|(base, _)| if let &Base::Object(it) = base { Some(it) } else { None })
        .collect()
}

/// A guess, which only guides the search for a witness: one input of each address, and what a pointer
/// is compared with.
fn pointers(function: &Function, sums: &Sums, is_apart: impl Fn(&Base) -> bool) -> BTreeSet<Base> {
    let insts = || function.blocks.values().flat_map(|block| &block.insts);
    let mut addresses: Vec<_> =
        insts().filter(|it| it.access().is_some()).map(|it| sums.get(it.args[0])).collect();
    addresses.sort_by_key(|it| once(it).count());
    let rank = |base: &Base| function.params.iter().position(|it| Base::Param(it.value) == *base);
    let mut found = BTreeSet::new();
    for sum in addresses {
        if !once(sum).any(|it| is_apart(&it) || found.contains(&it)) {
            found.extend(once(sum).min_by_key(rank));
        }
    }
    let mut ends = Vec::new();
    for inst in insts().filter(|it| matches!(it.op, Op::Prim(Prim::Compare(_)))) {
        for (one, other) in
            [(0, 1), (1, 0)].map(|(a, b)| (sums.get(inst.args[a]), sums.get(inst.args[b])))
        {
            if once(one).any(|it| is_apart(&it) || found.contains(&it)) && other.len() == 1 {
                ends.extend(once(other));
            }
        }
    }
    found.extend(ends);
    found
}
