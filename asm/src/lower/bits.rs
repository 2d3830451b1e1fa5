//! Takes out the bits of a register that nothing reads.
//!
//! Two right functions differ in those: in the upper half of a vector that is being filled lane by
//! lane, say. A proof looks for each of AFTER's phis among BEFORE's values, so a phi must not hold any.

use cranelift_entity::{EntitySet, SecondaryMap};
use pipeproof_ir::{
    Builder, Cfg, Function, Inst, Op, Phi, Prim, Type, Value, remove_dead_code_except,
};

/// Drops dead code, and gives the values that are still used. What only rearranges live bits stays,
/// though its users have seen through it, since the other function may carry it round its loop.
pub(super) fn prune(function: &mut Function) -> EntitySet<Value> {
    let mut live = remove_dead_code_except(&mut function.clone(), |_| false);
    let (cfg, mut stays) = (Cfg::new(function), EntitySet::new());
    for inst in cfg.order().iter().flat_map(|&block| &function.blocks[block].insts) {
        let rearranges = matches!(inst.op, Op::Prim(Prim::ZExt | Prim::Concat | Prim::Extract(_)));
        let is_live = |&it: &Value| live.contains(it) || function.constant(it).is_some();
        if rearranges && inst.args.iter().all(is_live) {
            live.insert(inst.results[0]);
            stays.insert(inst.results[0]);
        }
    }
    remove_dead_code_except(function, |it| stays.contains(it))
}

/// A run of bits.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Span {
    low: u32,
    high: u32,
    /// Some one use reads just these, so that the other function has them as a value.
    is_read_whole: bool,
}

impl Span {
    fn new(low: u32, high: u32) -> Option<Self> {
        (low < high).then_some(Self { low, high, is_read_whole: true })
    }

    fn hull(self, other: Self) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        let is_it = |it: Self| it.is_read_whole && (it.low, it.high) == (low, high);
        Self { low, high, is_read_whole: is_it(self) || is_it(other) }
    }
}

/// The bits of an operand of `inst` that `wanted` of its result are made of.
fn needed(function: &Function, inst: &Inst, operand: usize, wanted: Option<Span>) -> Option<Span> {
    let bits = function.bits(inst.args[operand]);
    let moved = |down: u32, up: u32| {
        let Span { low, high, is_read_whole } = wanted?;
        let [low, high] = [low, high].map(|it| (it + up).saturating_sub(down).min(bits));
        Span::new(low, high).map(|it| Span { is_read_whole, ..it })
    };
    match (&inst.op, operand) {
        (Op::Prim(Prim::Copy | Prim::ZExt), _) | (Op::Prim(Prim::Concat), 1) => moved(0, 0),
        (Op::Prim(Prim::Concat), _) => moved(function.bits(inst.args[1]), 0),
        (&Op::Prim(Prim::Extract(low)), _) => moved(0, low),
        _ if inst.is_pure() && wanted.is_none() => None,
        _ => Span::new(0, bits),
    }
}

fn demanded(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, Option<Span>> {
    let mut spans = SecondaryMap::<Value, Option<Span>>::new();
    loop {
        let mut has_grown = false;
        let mut want =
            |spans: &mut SecondaryMap<Value, Option<Span>>, value, more: Option<Span>| {
                let all = [spans[value], more].into_iter().flatten().reduce(Span::hull);
                has_grown |= std::mem::replace(&mut spans[value], all) != all;
            };
        for data in cfg.order().iter().rev().map(|&block| &function.blocks[block]) {
            for &value in data.terminator.args() {
                want(&mut spans, value, Span::new(0, function.bits(value)));
            }
            for inst in data.insts.iter().rev() {
                let wanted = inst.results.first().and_then(|&it| spans[it]);
                for (operand, &value) in inst.args.iter().enumerate() {
                    want(&mut spans, value, needed(function, inst, operand, wanted));
                }
            }
            for phi in &data.phis {
                let wanted = spans[phi.result];
                phi.inputs.iter().for_each(|&(_, input)| want(&mut spans, input, wanted));
            }
        }
        if !has_grown {
            return spans;
        }
    }
}

/// Gives each phi only the bits that are read, and makes the others zero.
pub(super) fn narrow_phis(function: &mut Function) {
    let spans = demanded(function, &Cfg::new(function));
    let mut out = Builder::resume(function.clone());
    for (block, data) in &function.blocks {
        for (position, &Phi { result, ref inputs, line }) in data.phis.iter().enumerate() {
            let whole = function.ty(result);
            let Some(Span { low, high, is_read_whole: true }) = spans[result] else { continue };
            if high - low == whole.bits() {
                continue;
            }
            let ty = Type::int(high - low);
            let narrow = out.variable(ty, function.values[result].name.clone());
            let extract = |&(from, input): &_| {
                (out.current, out.line) = (from, function.blocks[from].terminator_line);
                (from, out.prim(Prim::Extract(low), ty, &[input]))
            };
            let inputs = inputs.iter().map(extract).collect();
            out.function.blocks[block].phis[position] = Phi { result: narrow, inputs, line };
            let later = std::mem::take(&mut out.function.blocks[block].insts);
            (out.current, out.line) = (block, line);
            let zeros = (low > 0).then(|| out.constant(Type::int(low), 0));
            let placed =
                zeros.map_or(narrow, |it| out.prim(Prim::Concat, Type::int(high), &[narrow, it]));
            let widening = if high == whole.bits() { Prim::Copy } else { Prim::ZExt };
            out.define(&[result], Op::Prim(widening), &[placed]);
            out.function.blocks[block].insts.extend(later);
        }
    }
    *function = out.finish();
}

/// Reads each run of bits from the value that it first came from, and so sees that a register which
/// was saved and restored has not changed.
pub(super) fn fold(function: &mut Function) {
    let mut out = Builder::resume(function.clone());
    let mut definitions = SecondaryMap::<Value, Option<&Inst>>::new();
    for inst in function.blocks.values().flat_map(|block| &block.insts).filter(|it| it.is_pure()) {
        definitions[inst.results[0]] = Some(inst);
    }
    let origin = |mut value: Value, mut low: u32, bits: u32| {
        while let Some(Inst { op: Op::Prim(prim), args, .. }) = definitions[value] {
            let under = args.last().map_or(0, |&it| function.bits(it));
            (value, low) = match *prim {
                Prim::Copy => (args[0], low),
                Prim::Extract(skipped) => (args[0], low + skipped),
                Prim::ZExt | Prim::Concat if low + bits <= under => (args[args.len() - 1], low),
                Prim::Concat if low >= under => (args[0], low - under),
                _ => break,
            };
        }
        (value, low)
    };
    for (block, data) in &function.blocks {
        for (position, inst) in data.insts.iter().enumerate().filter(|it| it.1.is_pure()) {
            let ty = function.ty(inst.results[0]);
            let (prim, operand) = match (&inst.op, &inst.args[..]) {
                (Op::Prim(Prim::Sub), &[a, b])
                    if origin(a, 0, ty.bits()) == origin(b, 0, ty.bits()) =>
                {
                    (Prim::Copy, out.constant(ty, 0))
                }
                (&Op::Prim(Prim::Extract(low)), &[from]) => match origin(from, low, ty.bits()) {
                    (value, _) if function.bits(value) == ty.bits() => (Prim::Copy, value),
                    (value, low) => (Prim::Extract(low), value),
                },
                _ => continue,
            };
            let inst = &mut out.function.blocks[block].insts[position];
            (inst.op, inst.args) = (Op::Prim(prim), [operand][..].into());
        }
    }
    *function = out.finish();
}
