//! What is done to a function once all its operations are lowered.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use pipeproof_ir::{Builder, Cfg, Function, Inst, Op, Phi, Prim, Type, Value};

use crate::Trap;

/// Replaces each phi that merges only one value by that value.
pub(crate) fn remove_needless_phis(function: &mut Function) {
    let mut forwarded = HashMap::new();
    let resolve = |forwarded: &HashMap<Value, Value>, mut value| {
        while let Some(&next) = forwarded.get(&value) {
            value = next;
        }
        value
    };
    let mut count = usize::MAX;
    while std::mem::replace(&mut count, forwarded.len()) != forwarded.len() {
        for block in function.blocks.values_mut() {
            block.phis.retain(|phi| {
                let inputs = phi.inputs.iter().map(|it| resolve(&forwarded, it.1));
                let others: Vec<_> = inputs.filter(|&it| it != phi.result).collect();
                let only = others.first().filter(|&first| others.iter().all(|it| it == first));
                forwarded.extend(only.map(|&it| (phi.result, it)));
                only.is_none()
            });
        }
    }
    let uses = function.blocks.values_mut().flat_map(|block| block.uses_mut());
    uses.for_each(|it| *it = resolve(&forwarded, *it));
}

/// Gives each value that may be poison a bit that says so, and traps where one is observed.
/// `sources` has the condition on which each instruction makes poison of its own.
pub(crate) fn track_poison(out: &mut Builder, sources: &HashMap<Value, Value>) {
    let cfg = Cfg::new(&out.function);
    let mut suspects: Vec<_> = may_be_poison(&out.function, sources).into_iter().collect();
    suspects.sort();
    let flags: HashMap<_, _> =
        suspects.into_iter().map(|it| (it, out.variable(Type::BOOL, None))).collect();
    let never = out.constant(Type::BOOL, 0);
    let flag = |value: &Value| flags.get(value).copied().unwrap_or(never);
    let any = |out: &mut Builder, bits: &mut dyn Iterator<Item = Value>| {
        bits.filter(|&it| it != never).reduce(|a, b| out.binary(Prim::Or, a, b)).unwrap_or(never)
    };
    for &block in cfg.order() {
        out.current = block;
        for Phi { result, inputs, line } in out.function.blocks[block].phis.clone() {
            if let Some(&own) = flags.get(&result) {
                out.line = line;
                out.phi(own, inputs.iter().map(|it| (it.0, flag(&it.1))).collect());
            }
        }
        for inst in take(&mut out.function.blocks[block].insts) {
            out.line = inst.line;
            let mut bits: Vec<_> = inst.args.iter().map(flag).collect();
            if let (Op::Prim(Prim::Select), &[_, a, b]) = (&inst.op, &bits[..])
                && [a, b] != [never; 2]
            {
                bits = vec![bits[0], out.prim(Prim::Select, Type::BOOL, &[inst.args[0], a, b])];
            }
            let mut inherited = any(out, &mut bits.into_iter());
            if let Some(guard) = inst.guard().filter(|_| inherited != never) {
                let enabled = out.binary(Prim::And, guard, inherited);
                inherited = any(out, &mut [enabled, flag(&guard)].into_iter());
            }
            if !inst.is_pure() {
                Trap::Poison.emit(out, inherited, None);
            } else if let Some(&own) = flags.get(&inst.results[0]) {
                let made = sources.get(&inst.results[0]).copied();
                let either = any(out, &mut made.into_iter().chain([inherited]));
                out.define(&[own], Op::Prim(Prim::Copy), &[either]);
            }
            out.function.blocks[block].insts.push(inst);
        }
        let data = &out.function.blocks[block];
        let observed: Vec<_> = data.terminator.args().iter().map(flag).collect();
        out.line = data.terminator_line;
        let observed = any(out, &mut observed.into_iter());
        Trap::Poison.emit(out, observed, None);
    }
}

fn may_be_poison(function: &Function, sources: &HashMap<Value, Value>) -> HashSet<Value> {
    let mut users = HashMap::<Value, Vec<Value>>::new();
    for block in function.blocks.values() {
        let merged =
            block.phis.iter().flat_map(|phi| phi.inputs.iter().map(|it| (it.1, phi.result)));
        let pure = block.insts.iter().filter(|it| it.is_pure());
        let computed =
            pure.flat_map(|inst: &Inst| inst.args.iter().map(|&it| (it, inst.results[0])));
        merged.chain(computed).for_each(|(used, user)| users.entry(used).or_default().push(user));
    }
    let (mut found, mut pending) = (HashSet::new(), sources.keys().copied().collect::<Vec<_>>());
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(users.get(&value).into_iter().flatten());
        }
    }
    found
}
