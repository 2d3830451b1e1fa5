//! What values are computed from, by their definitions alone.

use cranelift_entity::{EntitySet, SecondaryMap};
use pipeproof_ir::{Cfg, Function, Value};

/// The operands of each phi and pure instruction in the reachable blocks.
pub(crate) struct Sources(SecondaryMap<Value, Vec<Value>>);

impl Sources {
    pub(crate) fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut sources = SecondaryMap::<Value, Vec<Value>>::new();
        for &block in cfg.order() {
            let data = &function.blocks[block];
            for phi in &data.phis {
                let taken = phi.inputs.iter().filter(|&&(from, _)| cfg.position(from).is_some());
                sources[phi.result] = taken.map(|&(_, input)| input).collect();
            }
            for inst in data.insts.iter().filter(|inst| inst.is_pure()) {
                sources[inst.results[0]] = inst.args.to_vec();
            }
        }
        Self(sources)
    }

    /// `roots` and all that they are computed from, as far back as loads, calls and parameters.
    pub(crate) fn behind(&self, roots: impl IntoIterator<Item = Value>) -> EntitySet<Value> {
        let mut found = EntitySet::new();
        let mut pending: Vec<Value> = roots.into_iter().collect();
        while let Some(value) = pending.pop() {
            if found.insert(value) {
                pending.extend(&self.0[value]);
            }
        }
        found
    }
}
