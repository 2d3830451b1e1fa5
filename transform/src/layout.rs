//! Edits to the blocks around a loop.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use pipeproof_ir::{Block, Builder, Cfg, Function, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The blocks that were outside a loop before it was changed.
pub(crate) struct Outside(Vec<Block>);

impl Outside {
    pub(crate) fn new(function: &Function, ring: &[Block]) -> Self {
        let inside: FxHashSet<Block> = ring.iter().copied().collect();
        Self(function.blocks.keys().filter(|block| !inside.contains(block)).collect())
    }

    /// Makes them read `merged` in place of the loop's values, and makes their phis take from
    /// `exit` what they took from `exiting`.
    pub(crate) fn redirect(
        &self,
        function: &mut Function,
        merged: &FxHashMap<Value, Value>,
        exiting: Block,
        exit: Block,
    ) {
        for &block in &self.0 {
            let data = &mut function.blocks[block];
            let inputs =
                data.phis.iter_mut().flat_map(|phi| &mut phi.inputs).map(|(from, input)| {
                    *from = if *from == exiting { exit } else { *from };
                    input
                });
            let insts = if merged.is_empty() { &mut [] } else { &mut data.insts[..] };
            let args = insts.iter_mut().flat_map(|inst| &mut inst.args);
            for value in inputs.chain(args).chain(data.terminator.args_mut()) {
                *value = merged.get(value).copied().unwrap_or(*value);
            }
        }
    }
}

/// Leads the edges from outside that went to `header` to the new block `entry`, and gives what each
/// of the header's phis starts from there.
pub(crate) fn enter_at(
    builder: &mut Builder,
    outside: &Outside,
    header: Block,
    entry: Block,
) -> Vec<Value> {
    let mut entries = Vec::new();
    for &block in &outside.0 {
        for target in builder.function.blocks[block].terminator.successors_mut() {
            if *target == header {
                *target = entry;
                entries.push(block);
            }
        }
    }
    entries.dedup();
    builder.current = entry;
    let phis = builder.function.blocks[header].phis.clone();
    let start = |phi: pipeproof_ir::Phi| {
        let inputs: Vec<_> =
            entries.iter().filter_map(|&from| Some((from, phi.input(from)?))).collect();
        if inputs.iter().all(|&(_, input)| input == inputs[0].1) {
            return inputs[0].1;
        }
        let data = builder.function.values[phi.result].clone();
        let merged =
            builder.variable(data.ty, data.name.map(|name| format!("{name}.first").into()));
        builder.phi(merged, inputs);
        merged
    };
    phis.into_iter().map(start).collect()
}

/// Drops the promises that last for one visit to a block of `ring`. Once iterations run elsewhere
/// too, they would promise more than they did.
pub(crate) fn forget_scopes(function: &mut Function, ring: &[Block]) {
    function.apart.retain(|apart| !apart.within.is_some_and(|block| ring.contains(&block)));
}

/// Keeps the reachable blocks of `order`, in that order.
pub(crate) fn arrange(function: &mut Function, order: &[Block]) {
    let cfg = Cfg::new(function);
    let (mut blocks, mut moved) = (PrimaryMap::new(), SecondaryMap::<Block, Option<Block>>::new());
    let old = std::mem::take(&mut function.blocks);
    let mut old: PrimaryMap<Block, _> = old.into_iter().map(|(_, data)| Some(data)).collect();
    for &block in order.iter().filter(|&&block| cfg.position(block).is_some()) {
        if let Some(data) = old[block].take() {
            moved[block] = Some(blocks.push(data));
        }
    }
    let rename = |block: &mut Block| moved[*block].map(|new| *block = new).is_some();
    for data in blocks.values_mut() {
        data.phis.iter_mut().for_each(|phi| phi.inputs.retain_mut(|(from, _)| rename(from)));
        let is_whole = data.terminator.successors_mut().into_iter().all(rename);
        assert!(is_whole, "the order lists every reachable block");
    }
    function.apart.retain_mut(|apart| apart.within.as_mut().is_none_or(rename));
    function.blocks = blocks;
}
