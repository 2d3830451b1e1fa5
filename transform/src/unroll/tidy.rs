//! Removes what copying leaves behind.

use cranelift_entity::EntitySet;
use pipeproof_ir::{Block, Cfg, Definition, Definitions, Function, Terminator, Value};
use rustc_hash::FxHashSet;

/// Drops the phis and pure instructions that nothing needs.
pub(crate) fn sweep(function: &mut Function) {
    let cfg = Cfg::new(function);
    let definitions = Definitions::new(function, &cfg);
    let mut pending = Vec::<Value>::new();
    for data in cfg.order().iter().map(|&block| &function.blocks[block]) {
        pending.extend(data.insts.iter().filter(|inst| !inst.is_pure()).flat_map(|it| &it.args));
        pending.extend(data.terminator.args());
    }
    let mut needed = EntitySet::new();
    while let Some(value) = pending.pop() {
        match definitions.of(value).filter(|_| needed.insert(value)) {
            Some(Definition::Inst(site)) => pending.extend(&function.inst(site).args),
            Some(Definition::Phi(block, at)) => {
                pending.extend(function.blocks[block].phis[at].inputs.iter().map(|input| input.1));
            }
            Some(Definition::Param(_)) | None => {}
        }
    }
    for data in function.blocks.values_mut() {
        data.phis.retain(|phi| needed.contains(phi.result));
        data.insts.retain(|inst| !inst.is_pure() || needed.contains(inst.results[0]));
    }
}

/// Joins each block to the one that it alone jumps to, where one of the two is among `copies`.
pub(super) fn join_blocks(function: &mut Function, copies: &FxHashSet<Block>) {
    let cfg = Cfg::new(function);
    for &block in cfg.order() {
        let mut tail = block;
        while let Terminator::Jump(next) = function.blocks[block].terminator
            && cfg.predecessors(next) == [tail]
            && function.blocks[next].phis.is_empty()
            && (copies.contains(&tail) || copies.contains(&next))
        {
            let taken = &mut function.blocks[next];
            let (insts, line) = (std::mem::take(&mut taken.insts), taken.terminator_line);
            let terminator = std::mem::replace(&mut taken.terminator, Terminator::Unreachable);
            for successor in terminator.successors() {
                let phis = function.blocks[successor].phis.iter_mut();
                let inputs = phis.flat_map(|phi| &mut phi.inputs).filter(|input| input.0 == next);
                inputs.for_each(|(from, _)| *from = block);
            }
            let data = &mut function.blocks[block];
            data.insts.extend(insts);
            (data.terminator, data.terminator_line, tail) = (terminator, line, next);
        }
    }
}
