//! Turns a loop that is tested at its top, or in its middle, into one that is tested at its end.
//!
//! `loop { A; test; B }` becomes `A; if test { loop { B; A; test } }`.

use pipeproof_ir::{Block, Builder, Cfg, Function, Loop, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::used_outside;
use crate::layout::{Outside, enter_at, forget_scopes};

/// What stands for each of the loop's values in one copy of its blocks.
#[derive(Default)]
struct Renaming(FxHashMap<Value, Value>);

impl Renaming {
    fn of(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }
}

struct Rotation<'a> {
    original: &'a Function,
    ring: &'a [Block],
    exiting: usize,
    builder: Builder,
}

/// The function with `ring`, which is left from its block at `exiting`, rotated into its
/// header; and the new blocks before and after that.
pub(crate) fn rotate(
    original: &Function,
    cfg: &Cfg,
    ring: &Loop,
    exiting: usize,
) -> (Function, [Block; 2]) {
    let (header, ring) = (ring.header, &ring.blocks[..]);
    let mut this = Rotation { original, ring, exiting, builder: Builder::resume(original.clone()) };
    let (outside, data) = (Outside::new(original, ring), &original.blocks[header]);
    this.builder.line = data.line;
    let [guard, exit] =
        ["first", "done"].map(|role| this.builder.block(format!("{}.{role}", data.name)));

    let initial = enter_at(&mut this.builder, &outside, header, guard);
    let first = this.up_to_test(initial, ".first", exit);

    let latch = ring[ring.len() - 1];
    let back: Vec<Value> = data.phis.iter().filter_map(|phi| phi.input(latch)).collect();
    let read = this.read_after_test().chain(back.iter().copied());
    let carried = distinct(read.filter(|value| first.0.contains_key(value)));
    let mut during = Renaming::default();
    for &value in &carried {
        let is_phi = data.phis.iter().any(|phi| phi.result == value);
        during.0.insert(value, this.fresh(value, if is_phi { "" } else { ".now" }));
    }
    let body = &mut this.builder.function.blocks[header];
    (body.phis, body.insts) = (Vec::new(), Vec::new());
    this.builder.current = header;
    this.copy(exiting + 1..ring.len(), &mut during, "");
    let last = this.up_to_test(back.iter().map(|&value| during.of(value)).collect(), "", exit);

    let inputs = |value| vec![(guard, first.of(value)), (header, last.of(value))];
    this.builder.line = data.line;
    carried.iter().for_each(|&value| this.builder.phi(during.of(value), inputs(value)));
    this.builder.current = exit;
    let mut merged = FxHashMap::default();
    for value in
        distinct(used_outside(original, cfg, ring).filter(|value| first.0.contains_key(value)))
    {
        merged.insert(value, this.fresh(value, ".done"));
        this.builder.phi(merged[&value], inputs(value));
    }
    let mut successors = original.blocks[ring[exiting]].terminator.successors().into_iter();
    let target = successors.find(|block| !ring.contains(block)).expect("the block exits");
    this.builder.terminate(Terminator::Jump(target));

    let mut function = this.builder.finish();
    outside.redirect(&mut function, &merged, ring[exiting], exit);
    forget_scopes(&mut function, ring);
    for &block in &ring[1..] {
        function.blocks[block].terminator = Terminator::Unreachable;
    }
    (function, [guard, exit])
}

fn distinct(values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut seen = FxHashSet::default();
    values.filter(|&value| seen.insert(value)).collect()
}

impl<'a> Rotation<'a> {
    fn fresh(&mut self, like: Value, suffix: &str) -> Value {
        let data = &self.original.values[like];
        self.builder
            .variable(data.ty, data.name.as_ref().map(|name| format!("{name}{suffix}").into()))
    }

    fn read_after_test(&self) -> impl Iterator<Item = Value> + use<'a> {
        let original = self.original;
        self.ring[self.exiting + 1..].iter().flat_map(move |&block| {
            let data = &original.blocks[block];
            let inputs = data.phis.iter().flat_map(|phi| &phi.inputs).map(|(_, input)| input);
            inputs.chain(data.insts.iter().flat_map(|inst| &inst.args)).copied()
        })
    }

    /// Appends a copy of the blocks at `positions` of the ring to the current block.
    fn copy(&mut self, positions: std::ops::Range<usize>, renaming: &mut Renaming, suffix: &str) {
        for position in positions {
            let data = &self.original.blocks[self.ring[position]];
            for phi in data.phis.iter().filter(|_| position > 0) {
                let input = phi.input(self.ring[position - 1]).expect("the phi is well-formed");
                renaming.0.insert(phi.result, renaming.of(input));
            }
            for inst in &data.insts {
                let args: Vec<Value> = inst.args.iter().map(|&arg| renaming.of(arg)).collect();
                let results: Vec<Value> =
                    inst.results.iter().map(|&of| self.fresh(of, suffix)).collect();
                renaming.0.extend(inst.results.iter().copied().zip(results.iter().copied()));
                self.builder.line = inst.line;
                self.builder.define(&results, inst.op.clone(), &args);
            }
        }
    }

    /// Ends the current block with the start of an iteration whose phis are `phis`, and its test.
    fn up_to_test(&mut self, phis: Vec<Value>, suffix: &str, exit: Block) -> Renaming {
        let results = self.original.blocks[self.ring[0]].phis.iter().map(|phi| phi.result);
        let mut renaming = Renaming(results.zip(phis).collect());
        self.copy(0..self.exiting + 1, &mut renaming, suffix);
        let data = &self.original.blocks[self.ring[self.exiting]];
        let mut test = data.terminator.clone();
        test.args_mut().iter_mut().for_each(|condition| *condition = renaming.of(*condition));
        for target in test.successors_mut() {
            *target = if self.ring.contains(target) { self.ring[0] } else { exit };
        }
        self.builder.line = data.terminator_line;
        self.builder.terminate(test);
        renaming
    }
}
