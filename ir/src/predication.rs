//! If-conversion: branches whose arms rejoin become guards and selects.
//!
//! The result has exactly the runs of the original, so a proof about it is one about the original.
//! Blocks and values keep their numbers.

use std::collections::BTreeSet;
use std::mem::{replace, take};

use rustc_hash::FxHashMap;

use crate::{
    Analysis, Block, Builder, Function, Inst, Op, Phi, Prim, Relation, Terminator, Type, Value,
};

/// The edges into each block so far: where from, and on what condition.
type Edges = FxHashMap<Block, Vec<(Block, Value)>>;

/// The function with each branch converted that can be, if there is one.
pub(crate) fn if_convert(side: &Analysis) -> Option<Function> {
    let (mut out, mut absorbed) = (Builder::resume(side.function.clone()), BTreeSet::new());
    let mut changed = false;
    for &head in side.cfg.order() {
        if let Some((arms, join)) =
            (!absorbed.contains(&head)).then(|| region(side, head)).flatten()
        {
            flatten(&mut out, head, &arms, join);
            absorbed.extend(arms);
            changed = true;
        }
    }
    changed.then(|| out.finish())
}

/// The blocks that only `head` leads into, in order, and the one at which all their paths meet.
fn region(side: &Analysis, head: Block) -> Option<(Vec<Block>, Block)> {
    let Analysis { function, cfg, .. } = side;
    let (mut inside, mut open) = (vec![head], BTreeSet::new());
    loop {
        let last = inside[inside.len() - 1];
        let terminator = &function.blocks[last].terminator;
        let next = terminator.successors();
        // A branch chooses undefined bits once, and guards would each choose anew.
        if terminator.args().iter().any(|&subject| side.undefined[subject] != 0)
            || next.iter().any(|&to| cfg.position(to) <= cfg.position(last))
            || next.is_empty()
        {
            return None;
        }
        open.extend(next.into_iter().map(|to| (cfg.position(to), to)));
        let (_, block) = open.pop_first()?;
        if open.is_empty() {
            // A choice of undefined bits is best left to the paths, unless a loop has to be straight.
            let mut phis = function.blocks[block].phis.iter();
            let is_wanted = side.loops.innermost(head).is_some()
                || phis.all(|it| side.undefined[it.result] == 0);
            return (inside.len() > 1 && is_wanted).then(|| (inside.split_off(1), block));
        }
        // Claims and scopes are about the runs of one block.
        let can_be_guarded = |inst: &Inst| {
            inst.is_pure() || inst.access().is_some_and(|access| access.claim.is_none())
        };
        if !cfg.predecessors(block).iter().all(|from| inside.contains(from))
            || !function.blocks[block].insts.iter().all(can_be_guarded)
            || function.apart.iter().any(|promise| promise.within == Some(block))
        {
            return None;
        }
        inside.push(block);
    }
}

/// Moves `arms` to the end of `head`, which then jumps to `join`.
fn flatten(out: &mut Builder, head: Block, arms: &[Block], join: Block) {
    out.current = head;
    let (mut edges, always) = (Edges::default(), out.constant(Type::BOOL, 1));
    take_edges(out, head, always, &mut edges);
    for &arm in arms {
        let (ways, never) = (&edges[&arm], out.constant(Type::BOOL, 0));
        let runs = ways.iter().fold(never, |any, &(_, way)| out.binary(Prim::Or, any, way));
        for phi in take(&mut out.function.blocks[arm].phis) {
            let chosen = choose(out, &phi, ways);
            out.define(&[phi.result], Op::Prim(Prim::Copy), &[chosen]);
        }
        for mut inst in take(&mut out.function.blocks[arm].insts) {
            out.line = inst.line;
            if !inst.is_pure() {
                let own = inst.guard().and_then(|_| inst.args.pop());
                inst.args.push(own.map_or(runs, |own| out.binary(Prim::And, runs, own)));
            }
            out.function.blocks[head].insts.push(inst);
        }
        take_edges(out, arm, runs, &mut edges);
    }
    for mut phi in take(&mut out.function.blocks[join].phis) {
        let chosen = choose(out, &phi, &edges[&join]);
        phi.inputs.retain(|(from, _)| *from != head && !arms.contains(from));
        phi.inputs.push((head, chosen));
        out.function.blocks[join].phis.push(phi);
    }
    out.function.blocks[head].terminator = Terminator::Jump(join);
}

/// Removes the terminator of `block`, which runs if `runs`, and notes when each edge is taken.
fn take_edges(out: &mut Builder, block: Block, runs: Value, edges: &mut Edges) {
    out.line = out.function.blocks[block].terminator_line;
    let (tests, otherwise) =
        match replace(&mut out.function.blocks[block].terminator, Terminator::Unreachable) {
            Terminator::Jump(target) => (Vec::new(), target),
            Terminator::Branch { condition, then, otherwise } => {
                (vec![(condition, then)], otherwise)
            }
            Terminator::Switch { value, cases, default } => {
                let test = |(case, target)| {
                    let case = out.constant(out.function.ty(value), case);
                    (out.compare(Relation::Eq, value, case), target)
                };
                (cases.into_iter().map(test).collect(), default)
            }
            Terminator::Return(_) | Terminator::Unreachable => return,
        };
    let (mut untaken, always) = (runs, out.constant(Type::BOOL, 1));
    for (test, target) in tests {
        edges.entry(target).or_default().push((block, out.binary(Prim::And, runs, test)));
        let fails = out.binary(Prim::Xor, test, always);
        untaken = out.binary(Prim::And, untaken, fails);
    }
    edges.entry(otherwise).or_default().push((block, untaken));
}

/// The input of `phi` on whichever of `ways` is taken.
fn choose(out: &mut Builder, phi: &Phi, ways: &[(Block, Value)]) -> Value {
    let (ty, input) = (out.function.ty(phi.result), |from| phi.input(from).expect("verified"));
    out.line = phi.line;
    let choose = |rest, &(from, taken): &_| out.prim(Prim::Select, ty, &[taken, input(from), rest]);
    ways[1..].iter().fold(input(ways[0].0), choose)
}
