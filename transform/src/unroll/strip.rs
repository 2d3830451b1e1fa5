//! Puts a kernel that runs several iterations a trip in front of a straight loop, which stays
//! and runs the remainder. It is the shape of modulo variable expansion with a single stage:
//!
//! ```text
//! check:     will `factor` iterations run?      kernel : preheader
//! kernel:    runs them; will `factor` more run? kernel : epilog
//! epilog:    will one more run?                 preheader : exit
//! ```

use std::borrow::Cow;

use cranelift_entity::PrimaryMap;
use pipeproof_ir::{
    Block, Builder, Cfg, Function, Loop, Loops, Op, Prim, Terminator, Type, Value, ValueData,
};
use rustc_hash::FxHashMap;

use crate::body::exiting_position;
use crate::layout::{Outside, enter_at, forget_scopes};
use crate::rotate::rotate;
use crate::{Body, Carried, Node, Refusal, Source};

/// A straight loop, rotated if need be so that it is tested at its end.
pub(crate) struct Straight<'f> {
    pub(crate) function: Cow<'f, Function>,
    pub(crate) body: Body,
    /// The blocks that rotation put before and after it.
    frame: Option<[Block; 2]>,
}

impl<'f> Straight<'f> {
    pub(crate) fn new(function: &'f Function, cfg: &Cfg, ring: &Loop) -> Result<Self, Refusal> {
        let exiting = exiting_position(function, ring)?;
        if exiting + 1 == ring.blocks.len() {
            let body = Body::new(function, cfg, ring)?;
            return Ok(Self { function: Cow::Borrowed(function), body, frame: None });
        }
        let (rotated, frame) = rotate(function, cfg, ring, exiting);
        let cfg = Cfg::new(&rotated);
        let loops = Loops::new(&cfg);
        let body = Body::new(&rotated, &cfg, loops.headed_by(ring.header).expect("it is a loop"))?;
        Ok(Self { function: Cow::Owned(rotated), body, frame: Some(frame) })
    }
}

/// A value for each of the loop's phis.
pub(crate) type State = PrimaryMap<Carried, Value>;

/// What one iteration's phis and results have become.
#[derive(Clone, Default)]
pub(crate) struct Instance(pub(crate) FxHashMap<Source, Value>);

/// A function with a kernel in it. Its blocks keep their numbers.
pub(crate) struct Stripped {
    pub(crate) function: Function,
    pub(crate) kernel: Block,
    /// The blocks that take the loop's place, in order.
    pub(crate) blocks: Vec<Block>,
}

/// The blocks around a kernel that the caller fills in.
pub(crate) struct Strip<'a> {
    pub(crate) original: &'a Function,
    pub(crate) body: &'a Body,
    pub(crate) out: Builder,
    pub(crate) factor: u32,
    pub(crate) check: Block,
    pub(crate) kernel: Block,
    pub(crate) epilog: Block,
    /// What the loop's phis start from.
    pub(crate) initial: State,
    /// The kernel's phis, and what they start from. The caller may change both.
    pub(crate) phis: State,
    pub(crate) first: State,
    frame: Option<[Block; 2]>,
    outside: Outside,
}

impl<'a> Strip<'a> {
    /// Leaves the kernel as the current block. Its label ends in `word`.
    pub(crate) fn new(straight: &'a Straight, factor: u32, word: &str) -> Self {
        let (original, body) = (&*straight.function, &straight.body);
        let (header, outside) =
            (&original.blocks[body.header()], Outside::new(original, &body.blocks));
        let mut out = Builder::resume(original.clone());
        out.line = header.line;
        let [check, kernel, epilog] =
            ["check", word, "epilog"].map(|role| out.block(format!("{}.{role}", header.name)));
        let initial: State =
            enter_at(&mut out, &outside, body.header(), check).into_iter().collect();
        out.current = kernel;
        let (first, phis, frame) = (initial.clone(), State::new(), straight.frame);
        let mut this = Self {
            original,
            body,
            out,
            factor,
            check,
            kernel,
            epilog,
            initial,
            phis,
            first,
            frame,
            outside,
        };
        this.phis = body.carried.values().map(|carry| this.like(carry.value, "k")).collect();
        this
    }

    /// A new value with the type of `value`, and its name followed by `suffix`.
    fn like(&mut self, value: Value, suffix: &str) -> Value {
        self.named(self.original.ty(value), value, suffix)
    }

    /// A new value of type `ty`, named after one of the loop's.
    pub(crate) fn named(&mut self, ty: Type, after: Value, suffix: &str) -> Value {
        let ValueData { name, .. } = &self.original.values[after];
        self.out.variable(ty, name.as_ref().map(|name| format!("{name}.{suffix}").into()))
    }

    /// What `source` is in `instance`.
    pub(crate) fn read(&self, instance: &Instance, source: Source) -> Value {
        let found = instance.0.get(&source).copied();
        found.unwrap_or_else(|| self.body.value(self.original, source))
    }

    /// The state that follows `instance`.
    pub(crate) fn next(&self, instance: &Instance) -> State {
        self.body.carried.values().map(|carry| self.read(instance, carry.next)).collect()
    }

    /// Appends `nodes` for each of `count` iterations from `start`. Each update of a counter
    /// starts from there too, so that the ones in between can be dropped.
    pub(crate) fn run(
        &mut self,
        start: &State,
        count: u32,
        nodes: &[Node],
        prefix: &str,
    ) -> Vec<Instance> {
        let mut instances = Vec::new();
        for number in 0..count {
            let state = instances.last().map_or_else(|| start.clone(), |last| self.next(last));
            let phis = state.into_iter().map(|(carried, value)| (Source::Carried(carried), value));
            let (mut instance, suffix) = (Instance(phis.collect()), format!("{prefix}{number}"));
            for &node in nodes {
                let operation = &self.body.operations[node];
                let inst = self.original.inst(operation.site);
                let results: Vec<_> =
                    inst.results.iter().map(|&of| self.like(of, &suffix)).collect();
                self.out.line = inst.line;
                if let Some((counter, step)) = operation.counts {
                    let ty = self.original.ty(inst.results[0]);
                    let steps = self.out.constant(ty, step.wrapping_mul((number + 1).into()));
                    self.out.define(&results, Op::Prim(Prim::Add), &[start[counter], steps]);
                } else {
                    let args = operation.reads.iter().map(|&read| self.read(&instance, read));
                    let args: Vec<Value> = args.collect();
                    self.out.define(&results, inst.op.clone(), &args);
                }
                instance.0.extend((0..).map(|at| Source::Result(node, at)).zip(results));
            }
            instances.push(instance);
        }
        instances
    }

    /// Wires the blocks together. `in_kernel` and `in_epilog` are the kernel's last iteration as
    /// those blocks see it: the first gives the kernel's next phis, and the second the rest.
    pub(crate) fn finish(mut self, in_kernel: &Instance, in_epilog: &Instance) -> Stripped {
        let (body, check, kernel, epilog) = (self.body, self.check, self.kernel, self.epilog);
        let header = &self.original.blocks[body.header()];
        self.out.line = header.line;
        let [preheader, exit] =
            ["preheader", "exit"].map(|role| self.out.block(format!("{}.{role}", header.name)));
        let (next, resumed) = (self.next(in_kernel), self.next(in_epilog));

        self.out.current = check;
        self.guard(&self.initial.clone(), None, [kernel, preheader]);
        self.out.current = kernel;
        self.guard(&next, Some(self.read(in_kernel, body.condition)), [kernel, epilog]);
        self.out.current = epilog;
        self.branch_as_loop(self.read(in_epilog, body.condition), [preheader, exit]);

        for (at, (carried, carry)) in body.carried.iter().enumerate() {
            self.out.current = kernel;
            let inputs = vec![(check, self.first[carried]), (kernel, next[carried])];
            self.out.phi(self.phis[carried], inputs);
            self.out.current = preheader;
            let start = self.like(carry.value, "start");
            self.out.phi(start, vec![(check, self.initial[carried]), (epilog, resumed[carried])]);
            let phi = &mut self.out.function.blocks[body.header()].phis[at];
            phi.inputs.retain(|&(from, _)| from == body.latch());
            phi.inputs.insert(0, (preheader, start));
        }
        self.out.current = preheader;
        self.out.terminate(Terminator::Jump(body.header()));
        self.out.current = body.latch();
        self.branch_as_loop(body.value(self.original, body.condition), [body.header(), exit]);

        self.out.current = exit;
        let mut merged = FxHashMap::default();
        for &(value, source) in &body.live_outs {
            merged.insert(value, self.like(value, "out"));
            let inputs = vec![(epilog, self.read(in_epilog, source)), (body.latch(), value)];
            self.out.phi(merged[&value], inputs);
        }
        self.out.terminate(Terminator::Jump(body.exit));

        let mut function = self.out.finish();
        self.outside.redirect(&mut function, &merged, body.latch(), exit);
        forget_scopes(&mut function, &body.blocks);
        let (before, after) = self.frame.map(|[before, after]| (before, after)).unzip();
        let inner = [check, kernel, epilog, preheader].into_iter().chain(body.blocks.clone());
        let blocks = before.into_iter().chain(inner).chain([exit]).chain(after).collect();
        Stripped { function, kernel, blocks }
    }

    /// Ends the current block with a branch on a `condition` that has the loop's polarity.
    pub(super) fn branch_as_loop(&mut self, condition: Value, [onward, out]: [Block; 2]) {
        let (then, otherwise) = if self.body.continues_on { (onward, out) } else { (out, onward) };
        self.out.terminate(Terminator::Branch { condition, then, otherwise });
    }
}

/// Partial unrolling.
pub(super) fn unroll_with_remainder(straight: &Straight, factor: u32) -> Stripped {
    let mut strip = Strip::new(straight, factor, "unrolled");
    let nodes: Vec<Node> = straight.body.operations.keys().collect();
    let last = strip.run(&strip.phis.clone(), factor, &nodes, "u").pop().expect("it has copies");
    strip.finish(&last, &last)
}
