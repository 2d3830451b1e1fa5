//! Staging buffers: private arrays that only a pair's AFTER has, through which it passes values.
//!
//! Each cell becomes a variable, and an access chooses among them by its address. The access itself
//! stays, for any address that is no cell's, so a proof has to show that it is then disabled.
//! Whatever else AFTER accesses or passes on, BEFORE does too. BEFORE could get at the buffer only by
//! a choice of undefined bits, so if it has none, it does not matter to soundness which accesses are
//! taken to be the buffer's.

use std::mem::take;

use rustc_hash::FxHashMap;

use crate::{
    Aliasing, Analysis, Base, Builder, Function, Inst, Object, ObjectKind, Op, Prim, Relation,
    Site, Type, Variables,
};

/// The most cells that a buffer may have.
const MAX_STAGING_CELLS: u64 = 64;

/// A buffer, and the offset of one of its cells.
type Cell = (Object, u64);

/// AFTER's accesses to its staging buffers, each with its buffer. Those of one buffer have one size.
pub fn staged_accesses(before: &Analysis, after: &Analysis) -> FxHashMap<Site, Object> {
    let (function, insts) =
        (after.function, before.function.blocks.values().flat_map(|it| &it.insts));
    let mut operands = insts.filter(|inst| !inst.is_pure()).flat_map(|inst| &inst.args);
    if operands.any(|&operand| before.undefined[operand] != 0) {
        return FxHashMap::default();
    }
    let is_own = |&object: &Object| {
        let data = &function.objects[object];
        data.kind == ObjectKind::Private
            && before.function.objects.values().all(|it| it.name != data.name)
    };
    let mut staged = FxHashMap::default();
    for buffer in function.objects.keys().filter(is_own) {
        let aliasing = Aliasing::new(function, &after.cfg);
        let insts = after.cfg.order().iter().flat_map(|&block| function.insts(block));
        let is_its = |(site, _): &(Site, _)| aliasing.bases(*site) == Some(&[Base::Object(buffer)]);
        let accesses: Vec<(Site, &Inst)> = insts.filter(is_its).collect();
        let width = |inst: &Inst| inst.accessed_value().map(|value| function.bits(value));
        let is_plain = |&(_, inst): &(Site, &Inst)| {
            let access = inst.access().filter(|it| !it.volatile && !it.bounded);
            access.is_some_and(|it| it.alignment == 0 && it.claim.is_none())
                && width(inst) == width(accesses[0].1)
                && (1..=MAX_STAGING_CELLS).contains(&cell_count(function, buffer, inst))
        };
        if accesses.iter().all(is_plain) {
            staged.extend(accesses.iter().map(|&(site, _)| (site, buffer)));
        }
    }
    staged
}

fn cell_count(function: &Function, buffer: Object, access: &Inst) -> u64 {
    let bytes = access.accessed_value().map(|value| u64::from(function.ty(value).bytes()));
    function.objects[buffer].size.zip(bytes).map_or(0, |(size, bytes)| size / bytes)
}

/// AFTER with its staging buffers in variables, if it has any. It can do all that AFTER can.
/// Blocks and values keep their numbers.
pub(crate) fn promote_staging_buffers(before: &Analysis, after: &Analysis) -> Option<Function> {
    let staged = Some(staged_accesses(before, after)).filter(|staged| !staged.is_empty())?;
    let (mut out, mut cells) = (Builder::resume(after.function.clone()), Variables::default());
    for &block in after.cfg.order() {
        out.current = block;
        for (index, inst) in (0..).zip(take(&mut out.function.blocks[block].insts)) {
            match staged.get(&Site { block, index }) {
                Some(&buffer) => promote(&mut out, &mut cells, buffer, inst),
                None => out.function.blocks[block].insts.push(inst),
            }
        }
    }
    cells.finish(&mut out, &after.cfg);
    Some(out.finish())
}

fn promote(out: &mut Builder, cells: &mut Variables<Cell>, buffer: Object, mut inst: Inst) {
    let (block, accessed) = (out.current, inst.accessed_value().expect("it is an access"));
    let (ty, pointer) = (out.function.ty(accessed), out.pointer());
    let (count, start) = (cell_count(&out.function, buffer, &inst), out.address(buffer));
    let displacement = inst.access().map_or(0, |access| access.offset);
    out.line = inst.line;
    let guard = inst.guard().and_then(|_| inst.args.pop());
    let guard = guard.unwrap_or_else(|| out.constant(Type::BOOL, 1));
    let distance = out.binary(Prim::Sub, inst.args[0], start);
    let (mut misses, elsewhere) = (guard, out.variable(ty, None));
    let mut found = Vec::new();
    for offset in (0..count).map(|index| index * u64::from(ty.bytes())) {
        let place = out.constant(pointer, u128::from(offset).wrapping_sub(displacement as u128));
        let [is_here, is_not] =
            [Relation::Eq, Relation::Ne].map(|it| out.compare(it, distance, place));
        let (hits, cell) = (out.binary(Prim::And, guard, is_here), (buffer, offset));
        misses = out.binary(Prim::And, misses, is_not);
        let name = format!("{}[{offset}]", out.function.objects[buffer].name);
        let held = match cells.assigned(block, cell) {
            Some(held) => held,
            None if block == out.function.entry() => out.undefined(ty),
            None => cells.phi(out, block, cell, ty, Some(name.into())),
        };
        match inst.op {
            Op::Store(_) => {
                cells.assign(block, cell, out.prim(Prim::Select, ty, &[hits, accessed, held]))
            }
            _ => found.push((hits, held)),
        }
    }
    inst.args.push(misses);
    let result = inst.results.first_mut().map(|result| std::mem::replace(result, elsewhere));
    out.function.blocks[block].insts.push(inst);
    if let Some(result) = result {
        let choose = |rest, (hits, held)| out.prim(Prim::Select, ty, &[hits, held, rest]);
        let loaded = found.into_iter().fold(elsewhere, choose);
        out.define(&[result], Op::Prim(Prim::Copy), &[loaded]);
    }
}
