//! The stack frame, which is private to the function.
//!
//! If each use of the stack pointer is an access at a fixed offset, the frame's slots become values.
//! Then two functions may save and spill as they like. Otherwise the frame is one private object, and
//! the two have to use it alike. What is above the stack pointer of the entry is memory either way.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{
    Builder, Caveat, CaveatKind, Cfg, Function, Inst, ObjectData, ObjectKind, Op, Prim, Type,
    Value, signed,
};
use rustc_hash::FxHashMap;

use super::slots;
use crate::machine::Machine;

/// Effects that hold the stack pointer, after an instruction that moves it or that accesses memory.
pub(super) const MOVED: &str = "a move of the stack pointer";
pub(super) const UNMOVED: &str = "the stack pointer";

/// The size of a frame that is memory.
const FRAME_BYTES: i64 = 1 << 24;

/// A frame may grow by this much without running over the guard page of any stack.
const SAFE_GROWTH: i64 = 4096;

/// The values that are a fixed distance from the stack pointer of the entry.
pub(super) struct Offsets(SecondaryMap<Value, Option<i64>>);

pub(super) fn is_mark(inst: &Inst) -> bool {
    matches!(&inst.op, Op::Effect(name) if [MOVED, UNMOVED].contains(&&**name))
}

impl Offsets {
    /// A phi is taken to be as its first known input is, until another shows that it varies.
    fn new(function: &Function, cfg: &Cfg, stack_pointer: Value) -> Self {
        let mut varying = Vec::new();
        loop {
            let mut offsets = SecondaryMap::new();
            offsets[stack_pointer] = Some(0i64);
            for data in cfg.order().iter().map(|&block| &function.blocks[block]) {
                for phi in data.phis.iter().filter(|it| !varying.contains(&it.result)) {
                    offsets[phi.result] = phi.inputs.iter().find_map(|it| offsets[it.1]);
                }
                for inst in &data.insts {
                    let number =
                        |it: Value| Some(signed(function.constant(it)?, function.bits(it)) as i64);
                    let offset = match (&inst.op, &inst.args[..]) {
                        (Op::Prim(Prim::Copy), &[a]) => offsets[a],
                        (Op::Prim(Prim::Add), &[a, b]) => {
                            offsets[a].zip(number(b)).and_then(|(a, b)| a.checked_add(b))
                        }
                        (Op::Prim(Prim::Sub), &[a, b]) => {
                            offsets[a].zip(number(b)).and_then(|(a, b)| a.checked_sub(b))
                        }
                        _ => continue,
                    };
                    offsets[inst.results[0]] =
                        offset.filter(|it| it.unsigned_abs() < FRAME_BYTES as u64 / 2);
                }
            }
            let phis = function.blocks.values().flat_map(|block| &block.phis);
            let known = phis.filter(|phi| offsets[phi.result].is_some());
            let wrong = known
                .filter(|phi| phi.inputs.iter().any(|it| offsets[it.1] != offsets[phi.result]));
            let count = varying.len();
            varying.extend(wrong.map(|phi| phi.result));
            if varying.len() == count {
                return Self(offsets);
            }
        }
    }

    pub(super) fn of(&self, value: Value) -> Option<i64> {
        self.0[value]
    }

    /// The bytes that `inst` accesses, if they are at a fixed offset.
    pub(super) fn bytes(&self, function: &Function, inst: &Inst) -> Option<std::ops::Range<i64>> {
        let start = self.of(*inst.args.first()?)?.checked_add(inst.access()?.offset)?;
        Some(start..start.checked_add(function.ty(inst.accessed_value()?).bytes().into())?)
    }

    /// Whether the stack pointer is always known, and leads to nothing but such accesses.
    fn is_contained(&self, function: &Function) -> bool {
        let is_known = |value: &Value| self.of(*value).is_some();
        let is_plain = |inst: &Inst| match self.bytes(function, inst) {
            Some(bytes) => {
                let alignment = inst.access().map_or(0, |it| it.alignment);
                let is_aligned = bytes.start.trailing_zeros() >= alignment.into();
                (bytes.start >= 0 || bytes.end <= 0 && is_aligned)
                    && !inst.args[1..].iter().any(is_known)
            }
            None if is_mark(inst) => is_known(&inst.args[0]),
            None => !inst.args.iter().any(is_known) || inst.is_pure() && is_known(&inst.results[0]),
        };
        function.blocks.values().all(|block| {
            block
                .phis
                .iter()
                .all(|phi| is_known(&phi.result) || !phi.inputs.iter().any(|it| is_known(&it.1)))
                && block.insts.iter().all(is_plain)
                && !block.terminator.args().iter().any(is_known)
        })
    }
}

/// Takes the stack pointer out of `function`, but for the caller's part of the stack. Gives what each
/// load from a frame that stays memory has been saved from, where only one store is to its place.
pub(super) fn place(
    function: &mut Function,
    stack_pointer: Value,
    machine: &Machine,
    caveats: &mut Vec<Caveat>,
) -> FxHashMap<Value, Value> {
    let cfg = Cfg::new(function);
    let offsets = Offsets::new(function, &cfg, stack_pointer);
    caveats.extend(risks(function, &offsets, machine));
    let mut out = Builder::resume(function.clone());
    fold_distances(&mut out, &offsets);
    let reloads = match offsets.is_contained(&out.function) {
        true => {
            slots::promote(&mut out, &cfg, &offsets);
            FxHashMap::default()
        }
        false => make_object(&mut out, &offsets, stack_pointer),
    };
    for block in function.blocks.keys() {
        for position in 0..out.function.blocks[block].insts.len() {
            let inst = &out.function.blocks[block].insts[position];
            let Some(bytes) = offsets.bytes(&out.function, inst).filter(|it| it.start >= 0) else {
                continue;
            };
            let inst = &mut out.function.blocks[block].insts[position];
            if let Op::Load(access) | Op::Store(access) = &mut inst.op {
                (inst.args[0], access.offset) = (stack_pointer, bytes.start);
            }
        }
    }
    *function = out.finish();
    reloads
}

/// What may fault, and would be lost with the slots.
fn risks(function: &Function, offsets: &Offsets, machine: &Machine) -> Vec<Caveat> {
    let mut found = Vec::new();
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        let mut risk =
            |cause: String| found.push(Caveat::new(CaveatKind::Unchecked, cause, inst.line));
        let mark = inst.args.first().filter(|_| is_mark(inst)).and_then(|&it| offsets.of(it));
        if mark.is_some_and(|it| it % machine.stack_alignment != 0) {
            risk(format!("the stack pointer is not a multiple of {}", machine.stack_alignment));
        }
        let lowest = mark.or(offsets.bytes(function, inst).map(|it| it.start)).unwrap_or(0);
        if lowest < -SAFE_GROWTH {
            risk(format!("the frame reaches {} KiB", (-lowest / SAFE_GROWTH) * SAFE_GROWTH / 1024));
        }
    }
    found
}

/// Makes a constant of the distance between two values at fixed offsets.
fn fold_distances(out: &mut Builder, offsets: &Offsets) {
    for block in out.function.blocks.keys() {
        for position in 0..out.function.blocks[block].insts.len() {
            let inst = &out.function.blocks[block].insts[position];
            let (Op::Prim(Prim::Sub), &[a, b]) = (&inst.op, &inst.args[..]) else { continue };
            let Some((a, b)) = offsets.of(a).zip(offsets.of(b)) else { continue };
            let distance = out
                .constant(Type::int(out.function.pointer_bits), i128::from(a - b).cast_unsigned());
            let inst = &mut out.function.blocks[block].insts[position];
            (inst.op, inst.args) = (Op::Prim(Prim::Copy), [distance][..].into());
        }
    }
}

/// Each move of the stack pointer stays as an effect, since an interrupt may write what is below it.
fn make_object(
    out: &mut Builder,
    offsets: &Offsets,
    stack_pointer: Value,
) -> FxHashMap<Value, Value> {
    let insts = || out.function.blocks.values().flat_map(|block| &block.insts);
    let placed = |is_store: bool| {
        let chosen = insts().filter(move |it| it.results.is_empty() == is_store);
        chosen.filter_map(|it| Some((offsets.bytes(&out.function, it)?, it.accessed_value()?)))
    };
    let stores: Vec<_> = placed(true).collect();
    let reloads = placed(false).filter_map(|(bytes, loaded)| {
        let mut overlapping =
            stores.iter().filter(|it| it.0.start < bytes.end && bytes.start < it.0.end);
        let first = overlapping.next().filter(|it| it.0 == bytes)?;
        overlapping.all(|it| it == first).then_some((loaded, first.1))
    });
    let reloads = reloads.collect();
    let frame = out.object(ObjectData {
        name: "the frame".into(),
        kind: ObjectKind::Private,
        size: Some(FRAME_BYTES as u64),
    });
    out.current = out.function.entry();
    let (bottom, size) = (out.address(frame), out.constant(out.pointer(), FRAME_BYTES as u128));
    let top = out.binary(Prim::Add, bottom, size);
    for block in out.function.blocks.values_mut() {
        block.insts.retain(|it| !matches!(&it.op, Op::Effect(name) if &**name == UNMOVED));
    }
    let is_incoming = |function: &Function, inst: &Inst| {
        offsets.bytes(function, inst).is_some_and(|it| it.start >= 0)
    };
    let original = out.function.clone();
    for (block, data) in &mut out.function.blocks {
        data.uses_mut().filter(|it| **it == stack_pointer).for_each(|it| *it = top);
        for (inst, old) in data.insts.iter_mut().zip(&original.blocks[block].insts) {
            if is_incoming(&original, old) {
                inst.args[0] = old.args[0];
            }
        }
    }
    reloads
}
