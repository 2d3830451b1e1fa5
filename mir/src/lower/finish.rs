//! Tidies a lowered function: what the file does not name, and nothing uses, goes.

use pipeproof_ir::{Cfg, Function, Line, Op, Value, remove_dead_code_except};
use pipeproof_isa::UNMET_EXPECTATION;

/// Drops the effects for expectations that have turned out to be met, and gives the lines of those
/// others that some edge leads to.
pub(super) fn drop_met_expectations(function: &mut Function, cfg: &Cfg) -> Vec<Line> {
    let mut unmet = Vec::new();
    for (block, data) in function.blocks.iter_mut() {
        let is_reachable = cfg.position(block).is_some();
        data.insts.retain(|inst| match (&inst.op, &inst.args[..]) {
            (Op::Effect(name), [actual, expected]) if &**name == UNMET_EXPECTATION => {
                unmet.extend((actual != expected && is_reachable).then_some(inst.line));
                actual != expected
            }
            _ => true,
        });
    }
    unmet
}

/// Drops the unused pure values that are not virtual registers, and the unused parameters after
/// the first `arguments`.
pub(super) fn prune(function: &mut Function, is_virtual: impl Fn(Value) -> bool, arguments: usize) {
    let used = remove_dead_code_except(function, is_virtual);
    let mut further = function.params.split_off(arguments);
    further.retain(|param| used.contains(param.value));
    further.sort_by(|a, b| a.register.cmp(&b.register));
    function.params.append(&mut further);
}
