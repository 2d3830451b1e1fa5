//! Makes one value of what an instruction computes from undefined bits.
//!
//! llc may give each use of an undefined register other bits, and so may a proof. But the result of a
//! real instruction is in a register, and all its uses agree. Where two of them can see undefined
//! bits, the result passes through an effect, which settles them as a store would. AFTER then has to
//! compute it just as often as BEFORE does.

use cranelift_entity::{EntitySet, SecondaryMap};
use pipeproof_ir::{
    Block, Builder, Cfg, Function, Inst, Line, Op, Value, ValueKind, mask, undefined_bits,
};
use rustc_hash::FxHashSet;

const SETTLED: &str = "a choice of undefined bits";

type Values = FxHashSet<Value>;

/// `is_move` says whether the instruction on a line only moves bits, so that llc may drop it. Gives
/// whether anything has been settled.
pub(super) fn settle(builder: &mut Builder, cfg: &Cfg, is_move: impl Fn(Line) -> bool) -> bool {
    let function = &builder.function;
    if function.values.values().all(|it| it.kind != ValueKind::Undefined) {
        return false;
    }
    let undefined = surely_undefined(function, cfg);
    let is_computed = |inst: &Inst| {
        inst.is_pure()
            && undefined[inst.results[0]] != 0
            && function.values[inst.results[0]].name.is_some()
            && !is_move(inst.line)
    };
    let insts = || cfg.order().iter().flat_map(|&block| &function.blocks[block].insts);
    let mut computed = EntitySet::new();
    computed.extend(insts().filter(|it| is_computed(it)).map(|it| it.results[0]));
    if computed.is_empty() {
        return false;
    }
    let shared = Uses { function, undefined: &undefined, computed: &computed }.shared(cfg);
    let mut has_settled = false;
    for &block in cfg.order() {
        builder.current = block;
        for mut inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            builder.line = inst.line;
            match inst.results[..] {
                [result] if computed.contains(result) && shared.contains(&result) => {
                    let chosen = builder.variable(builder.function.ty(result), None);
                    inst.results[0] = chosen;
                    builder.function.blocks[block].insts.push(inst);
                    builder.define(&[result], Op::Effect(SETTLED.into()), &[chosen]);
                    has_settled = true;
                }
                _ => builder.function.blocks[block].insts.push(inst),
            }
        }
    }
    has_settled
}

/// The undefined bits of the values that have some whichever way control has come, and whatever
/// an opaque operation does.
fn surely_undefined(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, u128> {
    let (mut masks, mut has_shrunk) = (undefined_bits(function, cfg), true);
    while std::mem::take(&mut has_shrunk) {
        for data in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for phi in &data.phis {
                if masks[phi.result] != 0 && phi.inputs.iter().any(|it| masks[it.1] == 0) {
                    (masks[phi.result], has_shrunk) = (0, true);
                }
            }
            for inst in data.insts.iter().filter(|it| it.is_pure()) {
                let is_whole = |&it: &Value| masks[it] == mask(function.bits(it));
                // A shuffle is often given lanes that it does not pick.
                let may_avoid = matches!(inst.op, Op::Opaque(_)) && !inst.args.iter().all(is_whole);
                let avoids = may_avoid || inst.args.iter().all(|&it| masks[it] == 0);
                if masks[inst.results[0]] != 0 && avoids {
                    (masks[inst.results[0]], has_shrunk) = (0, true);
                }
            }
        }
    }
    masks
}

/// Follows undefined bits back from whatever sees them.
struct Uses<'u> {
    function: &'u Function,
    undefined: &'u SecondaryMap<Value, u128>,
    computed: &'u EntitySet<Value>,
}

impl Uses<'_> {
    /// The values whose undefined bits are seen again after one instruction has seen some, there or
    /// in a copy. They need not be the same bits: the lanes of a `DUP` are one choice.
    fn shared(&self, cfg: &Cfg) -> Values {
        let (mut wanted, mut shared) = (SecondaryMap::<Block, Values>::new(), Values::default());
        loop {
            let (mut has_grown, known) = (false, shared.len());
            for &block in cfg.order().iter().rev() {
                let on_entry = self.block(block, &wanted, &mut shared);
                has_grown |= on_entry != wanted[block];
                wanted[block] = on_entry;
            }
            if !has_grown && known == shared.len() {
                return shared;
            }
        }
    }

    /// Notes a use of `value` before those that are `live`.
    fn see(&self, value: Value, live: &mut Values, shared: &mut Values) {
        if self.undefined[value] != 0 && !live.insert(value) {
            shared.insert(value);
        }
    }

    /// The values that are yet to be seen once the phis of `block` have theirs.
    fn block(
        &self,
        block: Block,
        wanted: &SecondaryMap<Block, Values>,
        shared: &mut Values,
    ) -> Values {
        let (data, mut live) = (&self.function.blocks[block], Values::default());
        for next in data.terminator.successors() {
            let (mut on_edge, phis) = (wanted[next].clone(), &self.function.blocks[next].phis);
            let seen = Vec::from_iter(phis.iter().filter(|phi| on_edge.remove(&phi.result)));
            for phi in seen {
                let Some(input) = phi.input(block) else { continue };
                self.see(input, &mut on_edge, shared);
                shared.extend(shared.contains(&phi.result).then_some(input));
            }
            live.extend(on_edge);
        }
        data.terminator.args().iter().for_each(|&arg| self.see(arg, &mut live, shared));
        for steps in data.insts.chunk_by(|a, b| a.line == b.line).rev() {
            // That one instruction makes one choice is for `choices` to see to.
            let mut own = Values::default();
            for inst in steps.iter().rev() {
                self.step(inst, [&mut live, &mut own], shared);
            }
            own.into_iter().for_each(|value| self.see(value, &mut live, shared));
        }
        live
    }

    fn step(&self, inst: &Inst, [live, own]: [&mut Values; 2], shared: &mut Values) {
        let args = inst.args.iter().copied().filter(|&arg| self.undefined[arg] != 0);
        if !inst.is_pure() {
            return own.extend(args);
        }
        let result = inst.results[0];
        if live.remove(&result) | own.remove(&result) {
            own.extend(args.clone());
        }
        if shared.contains(&result) && !self.computed.contains(result) {
            shared.extend(args);
        }
    }
}
