//! Keeps a function in SSA form while values are replaced, or gain further definitions.

use std::hash::Hash;

use pipeproof_ir::{Block, BlockData, Builder, Cfg, Function, Phi, Value, ValueData};
use rustc_hash::FxHashMap;

/// Each use of a value in a block.
pub(super) fn uses(data: &mut BlockData) -> impl Iterator<Item = &mut Value> {
    let inputs = data.phis.iter_mut().flat_map(|phi| &mut phi.inputs).map(|(_, input)| input);
    let args = data.insts.iter_mut().flat_map(|inst| &mut inst.args);
    inputs.chain(args).chain(data.terminator.args_mut())
}

/// Values to be replaced by others, which may be replaced in turn.
#[derive(Default)]
pub(super) struct Replacements(FxHashMap<Value, Value>);

impl Replacements {
    pub(super) fn add(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        self.0.insert(old, new);
    }

    pub(super) fn resolve(&self, mut value: Value) -> Value {
        while let Some(&next) = self.0.get(&value) {
            value = next;
        }
        value
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn apply(&self, function: &mut Function) {
        for value in function.blocks.values_mut().flat_map(uses) {
            *value = self.resolve(*value);
        }
    }
}

/// Variables, named by `K`, that several blocks assign to.
///
/// A read walks back to the assignments, and leaves a phi at each join on the way (Braun and
/// others, 2013). Folding removes the phis that turn out to have one input.
pub(super) struct Variables<'c, K> {
    cfg: &'c Cfg,
    assigned: FxHashMap<(Block, K), Value>,
    arriving: FxHashMap<(Block, K), Value>,
    /// The phis that have no inputs yet.
    open: Vec<(Block, K, Value)>,
}

impl<'c, K: Copy + Eq + Hash> Variables<'c, K> {
    pub(super) fn new(cfg: &'c Cfg) -> Self {
        let (assigned, arriving, open) = Default::default();
        Self { cfg, assigned, arriving, open }
    }

    /// Says what `key` is at the end of `block`.
    pub(super) fn assign(&mut self, block: Block, key: K, value: Value) {
        self.assigned.insert((block, key), value);
    }

    /// The latest assignment to `key` in `block`.
    pub(super) fn assigned(&self, block: Block, key: K) -> Option<Value> {
        self.assigned.get(&(block, key)).copied()
    }

    /// What `key` is at the end of `block`. Every assignment must have been made by now. A new
    /// phi has the type and name of `like`.
    pub(super) fn at_end(&mut self, out: &mut Builder, block: Block, key: K, like: Value) -> Value {
        self.assigned(block, key).unwrap_or_else(|| self.at_start(out, block, key, like))
    }

    /// As [`Self::at_end`], for the start of `block`. A variable starts undefined.
    pub(super) fn at_start(
        &mut self,
        out: &mut Builder,
        mut block: Block,
        key: K,
        like: Value,
    ) -> Value {
        let ValueData { ty, name, .. } = out.function.values[like].clone();
        loop {
            match *self.cfg.predecessors(block) {
                [] => return out.undefined(ty),
                [only] => match self.assigned(only, key) {
                    Some(value) => return value,
                    None => block = only,
                },
                _ => {
                    return *self.arriving.entry((block, key)).or_insert_with(|| {
                        let result = out.variable(ty, name);
                        self.open.push((block, key, result));
                        result
                    });
                }
            }
        }
    }

    /// Writes the phis that the reads need.
    pub(super) fn finish(mut self, out: &mut Builder) {
        let mut done = 0;
        while let Some(&(block, key, result)) = self.open.get(done) {
            let predecessors = self.cfg.predecessors(block).iter();
            let inputs =
                predecessors.map(|&from| (from, self.at_end(out, from, key, result))).collect();
            let data = &mut out.function.blocks[block];
            data.phis.push(Phi { result, inputs, line: data.line });
            done += 1;
        }
    }
}
