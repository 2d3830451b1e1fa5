//! Takes out each small private array whose loads all read what their block has just stored.
//!
//! That is what a ring is before it is pipelined. Once only AFTER has it, it is a staging buffer.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use pipeproof_ir::{
    Aliasing, Base, Builder, Cfg, Function, Object, ObjectKind, Op, Prim, Relation, Site, Type,
    Value, ValueKind,
};

use crate::Trap;

/// A larger array could not be a staging buffer.
const MAX_CELLS: u64 = 64;

pub(crate) fn forward_stores(out: &mut Builder) {
    for object in out.function.objects.keys() {
        let data = &out.function.objects[object];
        let (ObjectKind::Private, Some(size)) = (&data.kind, data.size) else { continue };
        let Some(accesses) = forwarded(&out.function, object, size) else { continue };
        // Under its own name it would still be the other side's array.
        let name = &mut out.function.objects[object].name;
        *name = format!("{name}.forwarded").into();
        let safe = addresses_within(&out.function, object, size);
        for block in out.function.blocks.keys() {
            out.current = block;
            for (index, inst) in (0..).zip(take(&mut out.function.blocks[block].insts)) {
                out.line = inst.line;
                match (accesses.get(&Site { block, index }), &inst.op) {
                    (None, _) => out.function.blocks[block].insts.push(inst),
                    (Some(&value), Op::Load(_)) => {
                        out.define(&inst.results, Op::Prim(Prim::Copy), &[value])
                    }
                    (Some(_), _) if safe.contains(&inst.args[0]) => {}
                    (Some(_), _) => {
                        let (start, size) =
                            (out.address(object), out.constant(Type::int(64), size.into()));
                        let offset = out.prim(Prim::Sub, Type::int(64), &[inst.args[0], start]);
                        let is_outside = out.compare(Relation::Uge, offset, size);
                        Trap::Bounds.emit(out, is_outside, None);
                    }
                }
            }
        }
    }
}

/// The addresses that are in `object` for any input, as that of a slot chosen by a remainder is.
fn addresses_within(function: &Function, object: Object, size: u64) -> HashSet<Value> {
    let (mut greatest, mut within) = (HashMap::<Value, u128>::new(), HashSet::new());
    let cfg = Cfg::new(function);
    for (_, inst) in cfg.order().iter().flat_map(|&block| function.insts(block)) {
        let (&Op::Prim(prim), &[a, b]) = (&inst.op, &inst.args[..]) else { continue };
        let bound = |it| function.constant(it).or_else(|| greatest.get(&it).copied());
        let found = match prim {
            Prim::URem => function.constant(b).and_then(|it| it.checked_sub(1)),
            Prim::And => function.constant(b),
            Prim::Mul => bound(a).zip(bound(b)).and_then(|(a, b)| a.checked_mul(b)),
            Prim::Add if function.values[a].kind == ValueKind::Address(object) => {
                within.extend(bound(b).filter(|&it| it < size.into()).map(|_| inst.results[0]));
                None
            }
            _ => None,
        };
        greatest.extend(found.map(|it| (inst.results[0], it)));
    }
    within
}

/// The value of each access to `object`, if no load needs the memory.
fn forwarded(function: &Function, object: Object, size: u64) -> Option<HashMap<Site, Value>> {
    let (cfg, base) = (Cfg::new(function), Base::Object(object));
    let (aliasing, mut values) = (Aliasing::new(function, &cfg), HashMap::new());
    for &block in cfg.order() {
        let mut latest = None;
        for (site, inst) in function.insts(block) {
            let Some(accessed) = inst.accessed_value() else { continue };
            let bases = aliasing.bases(site)?;
            if !bases.contains(&base) {
                continue;
            }
            let is_small = size <= MAX_CELLS * u64::from(function.ty(accessed).bytes());
            if bases.len() > 1 || inst.guard().is_some() || !is_small {
                return None;
            }
            if matches!(inst.op, Op::Store(_)) {
                latest = Some((inst.args[0], accessed));
            }
            values.insert(site, latest.filter(|it| it.0 == inst.args[0])?.1);
        }
    }
    (!aliasing.escapes(object)).then_some(values)
}
