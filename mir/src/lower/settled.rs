//! Makes one value of what an instruction computes from undefined bits.
//!
//! llc may give each use of an undefined register other bits, and so may a proof. But the result of a
//! real instruction is in a register, and all its uses agree. Where two of them can see undefined
//! bits, the result passes through an effect, which settles them as a store would. AFTER then has to
//! compute it just as often as BEFORE does.

use cranelift_entity::{EntitySet, SecondaryMap};
use pipeproof_ir::{
    Block, Builder, Cfg, Function, Inst, Line, Op, Prim, Value, ValueKind, mask, undefined_bits,
};
use rustc_hash::FxHashMap;

const SETTLED: &str = "a choice of undefined bits";

/// Some bits of each of some values.
type Bits = FxHashMap<Value, u128>;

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
                [result] if computed.contains(result) && shared.contains_key(&result) => {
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

/// The undefined bits of the values that have some whichever way control has come.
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
                if masks[inst.results[0]] != 0 && inst.args.iter().all(|&it| masks[it] == 0) {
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

/// Adds `bits` to those that `set` has of `value`, and gives the ones that it had already.
fn add(set: &mut Bits, value: Value, bits: u128) -> u128 {
    if bits == 0 {
        return 0;
    }
    let known = set.entry(value).or_default();
    std::mem::replace(known, *known | bits) & bits
}

impl Uses<'_> {
    /// The undefined bits that are seen again after one instruction has seen them, there or in a copy.
    fn shared(&self, cfg: &Cfg) -> Bits {
        let (mut wanted, mut shared) = (SecondaryMap::<Block, Bits>::new(), Bits::default());
        loop {
            let (mut has_grown, known) = (false, shared.clone());
            for &block in cfg.order().iter().rev() {
                let on_entry = self.block(block, &wanted, &mut shared);
                has_grown |= on_entry != wanted[block];
                wanted[block] = on_entry;
            }
            if !has_grown && known == shared {
                return shared;
            }
        }
    }

    /// The bits that are yet to be seen once the phis of `block` have their values.
    fn block(&self, block: Block, wanted: &SecondaryMap<Block, Bits>, shared: &mut Bits) -> Bits {
        let (data, mut live) = (&self.function.blocks[block], Bits::default());
        for next in data.terminator.successors() {
            let (mut on_edge, phis) = (wanted[next].clone(), &self.function.blocks[next].phis);
            let arriving = Vec::from_iter(phis.iter().filter_map(|phi| {
                Some((phi.input(block)?, on_edge.remove(&phi.result)?, phi.result))
            }));
            for (input, bits, result) in arriving {
                let again = add(&mut on_edge, input, bits & self.undefined[input]);
                let inherited = shared.get(&result).map_or(0, |it| it & self.undefined[input]);
                add(shared, input, again | inherited);
            }
            on_edge.into_iter().for_each(|(value, bits)| _ = add(&mut live, value, bits));
        }
        for &arg in data.terminator.args() {
            add(shared, arg, add(&mut live, arg, self.undefined[arg]));
        }
        for steps in data.insts.chunk_by(|a, b| a.line == b.line).rev() {
            // That one instruction makes one choice is for `choices` to see to.
            let mut own = Bits::default();
            for inst in steps.iter().rev() {
                self.step(inst, [&mut live, &mut own], shared);
            }
            for (value, bits) in own {
                add(shared, value, add(&mut live, value, bits));
            }
        }
        live
    }

    fn step(&self, inst: &Inst, [live, own]: [&mut Bits; 2], shared: &mut Bits) {
        if !inst.is_pure() {
            return inst.args.iter().for_each(|&it| _ = add(own, it, self.undefined[it]));
        }
        let result = inst.results[0];
        let seen = live.remove(&result).unwrap_or(0) | own.remove(&result).unwrap_or(0);
        let again = shared.get(&result).copied().filter(|_| !self.computed.contains(result));
        // To settle a value looks at all its bits.
        let is_settled = self.computed.contains(result) && shared.contains_key(&result);
        let seen = if is_settled { u128::MAX } else { seen };
        for (position, &arg) in inst.args.iter().enumerate() {
            let behind = |bits| self.behind(inst, position, bits) & self.undefined[arg];
            add(own, arg, behind(seen));
            add(shared, arg, behind(again.unwrap_or(0)));
        }
    }

    /// The bits of the operand at `position` that `bits` of the result of `inst` may depend on.
    fn behind(&self, inst: &Inst, position: usize, bits: u128) -> u128 {
        match inst.op {
            _ if bits == 0 => 0,
            Op::Prim(Prim::Copy | Prim::ZExt | Prim::And | Prim::Or | Prim::Xor) => bits,
            Op::Prim(Prim::Extract(low)) => {
                (bits & mask(self.function.bits(inst.results[0]))) << low
            }
            Op::Prim(Prim::Concat) if position == 0 => bits >> self.function.bits(inst.args[1]),
            Op::Prim(Prim::Concat) => bits,
            Op::Prim(Prim::Select) if position > 0 => bits,
            Op::Prim(Prim::Add | Prim::Sub | Prim::Mul) => u128::MAX >> bits.leading_zeros(),
            _ => u128::MAX,
        }
    }
}
