//! Dead code removal, and the backward slice that it rests on.
//!
//! What a terminator or an instruction that is not pure uses is needed, and so is whatever a
//! needed value is computed from. So a cycle of phis that only feeds itself goes too.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::{Block, Cfg, Function, Value};

/// The operands of each phi and pure instruction.
#[derive(Debug)]
pub struct Sources {
    operands: Vec<Value>,
    /// Where those of each value start and end.
    ranges: SecondaryMap<Value, (u32, u32)>,
}

impl Sources {
    /// Those in the reachable blocks, without the inputs of phis that come from other blocks.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        Self::within(function, cfg.order(), |from| cfg.position(from).is_some(), |_| true)
    }

    fn within(
        function: &Function,
        blocks: &[Block],
        is_taken: impl Fn(Block) -> bool,
        is_wanted: impl Fn(Value) -> bool,
    ) -> Self {
        let (mut operands, mut ranges) =
            (Vec::with_capacity(function.values.len()), function.table_of_values());
        for data in blocks.iter().map(|&block| &function.blocks[block]) {
            for phi in data.phis.iter().filter(|phi| is_wanted(phi.result)) {
                let start = operands.len() as u32;
                operands.extend(phi.inputs.iter().filter(|it| is_taken(it.0)).map(|it| it.1));
                ranges[phi.result] = (start, operands.len() as u32);
            }
            for inst in
                data.insts.iter().filter(|inst| inst.is_pure() && is_wanted(inst.results[0]))
            {
                let start = operands.len() as u32;
                inst.args.iter().for_each(|&arg| operands.push(arg));
                ranges[inst.results[0]] = (start, operands.len() as u32);
            }
        }
        Self { operands, ranges }
    }

    /// `roots` and all that they are computed from, as far back as loads, calls and parameters.
    pub fn behind(&self, roots: impl IntoIterator<Item = Value>) -> EntitySet<Value> {
        let (mut found, mut pending) =
            (EntitySet::with_capacity(self.ranges.capacity()), Vec::new());
        for root in roots {
            let mut next = found.insert(root).then_some(root);
            while let Some(value) = next {
                let (start, end) = self.ranges[value];
                let operands = &self.operands[start as usize..end as usize];
                pending.extend(operands.iter().filter(|&&it| found.insert(it)));
                next = pending.pop();
            }
        }
        found
    }
}

/// Drops the phis and pure instructions that nothing reachable needs.
pub fn remove_dead_code(function: &mut Function) {
    let cfg = Cfg::new(function);
    remove(function, cfg.order(), |_| false);
}

/// Drops the phis and pure instructions that no block needs, reachable or not, and returns the
/// values that are still used. Every definition of a value that `stays` is needed, even in an
/// ill-formed function that has several.
pub fn remove_dead_code_except(
    function: &mut Function,
    stays: impl Fn(Value) -> bool,
) -> EntitySet<Value> {
    let blocks = Vec::from_iter(function.blocks.keys());
    remove(function, &blocks, stays)
}

fn remove(
    function: &mut Function,
    blocks: &[Block],
    stays: impl Fn(Value) -> bool,
) -> EntitySet<Value> {
    let mut roots = Vec::with_capacity(function.values.len());
    for data in blocks.iter().map(|&block| &function.blocks[block]) {
        let phis = data.phis.iter().filter(|phi| stays(phi.result));
        roots.extend(phis.flat_map(|phi| &phi.inputs).map(|&(_, input)| input));
        let insts = data.insts.iter().filter(|inst| !inst.is_pure() || stays(inst.results[0]));
        insts.for_each(|inst| inst.args.iter().for_each(|&arg| roots.push(arg)));
        roots.extend(data.terminator.args());
    }
    // An input that is never taken is still written in its phi, so it keeps its definition.
    let used = Sources::within(function, blocks, |_| true, |it| !stays(it)).behind(roots);
    let is_needed = |value| stays(value) || used.contains(value);
    for data in function.blocks.values_mut() {
        data.phis.retain(|phi| is_needed(phi.result));
        data.insts.retain(|inst| !inst.is_pure() || is_needed(inst.results[0]));
    }
    used
}
