//! Writes the vector loop. Accesses keep their order; all else is written when it is first needed.

use pipeproof_ir::{Access, Extension, Lanewise, Op, Prim, Type, Value, VectorFamily, VectorOp};
use rustc_hash::FxHashMap;

use super::VECTOR_BITS;
use super::legality::{Analysis, Class, Sum};
use super::pattern::{Method, Recipe, Step, Term};
use crate::machine::Fusion;
use crate::unroll::strip::{Instance, Straight, Strip, Stripped};
use crate::{Node, Source};

/// The registers that hold a value of each iteration of a trip, the earliest iterations first.
type Registers = Vec<Value>;

struct Writer<'a> {
    analysis: &'a Analysis<'a>,
    strip: Strip<'a>,
    /// The loop's first iteration, computed before the kernel. It has the uniform values.
    hoisted: Instance,
    vectors: FxHashMap<Source, Registers>,
    extended: FxHashMap<(Source, Extension, u32), Registers>,
}

pub(super) fn write(straight: &Straight, analysis: &Analysis, recipe: &Recipe) -> Stripped {
    let (body, width, scalars) = (analysis.body, recipe.width, analysis.scalars());
    let mut strip = Strip::new(straight, width, "vector");
    let phis = strip.phis.clone();
    strip.out.current = strip.check;
    let hoisted = strip.run(&strip.initial.clone(), 1, &scalars, "c").remove(0);
    strip.out.current = strip.epilog;
    let mut in_epilog = strip.run(&phis, width, &scalars, "e").remove(width as usize - 1);
    strip.out.current = strip.kernel;
    let lanes = strip.run(&phis, width, &scalars, "k");
    let mut in_kernel = lanes[lanes.len() - 1].clone();

    let (vectors, extended) = Default::default();
    let mut writer = Writer { analysis, strip, hoisted, vectors, extended };
    for node in body.operations.keys() {
        if let Some(access) = analysis.inst(node).access() {
            writer.access(node, access, &lanes[0]);
        }
    }
    for (sum, method) in analysis.sums.iter().zip(&recipe.methods) {
        let (next, total) = writer.sum(sum, method);
        in_kernel.0.insert(body.carried[sum.carried].next, next);
        in_epilog.0.insert(body.carried[sum.carried].next, total);
    }
    for &(_, source) in &body.live_outs {
        if analysis.class(source) == Class::Data {
            in_epilog.0.insert(source, writer.last_lane(source));
        }
    }
    // The epilog has the counters' next values from the kernel already.
    for carry in body.carried.values().filter(|it| analysis.class(it.next) == Class::Index) {
        in_epilog.0.insert(carry.next, in_kernel.0[&carry.next]);
    }
    writer.strip.finish(&in_kernel, &in_epilog)
}

fn vector_op(family: VectorFamily, lane: u32) -> Prim {
    Prim::Vector(VectorOp { family, lane: lane as u8 })
}

/// Values.
impl Writer<'_> {
    /// The type of a register with lanes of this width, and how many a trip fills.
    fn shape(&self, lane: u32) -> (Type, u32) {
        let lanes = self.strip.factor.min(VECTOR_BITS / lane);
        (Type::vector(lanes, lane), self.strip.factor / lanes)
    }

    /// Appends an instruction whose result is named after `source`.
    fn define(&mut self, source: Source, ty: Type, op: Op, args: &[Value]) -> Value {
        let after = self.analysis.body.value(self.analysis.function, source);
        let result = self.strip.named(ty, after, "v");
        self.strip.out.define(&[result], op, args);
        result
    }

    fn access(&mut self, node: Node, access: &Access, first: &Instance) {
        let (inst, reads) = (self.analysis.inst(node), &self.analysis.body.operations[node].reads);
        let (address, loaded) = (self.strip.read(first, reads[0]), Source::Result(node, 0));
        let (ty, count) = self.shape(self.analysis.bits(reads.get(1).copied().unwrap_or(loaded)));
        let stored = reads.get(1).map(|&value| self.vector(value));
        self.strip.out.line = inst.line;
        for at in 0..count {
            let offset = access.offset.wrapping_add((at * ty.bytes()).into());
            let access = Access { offset, ..access.clone() };
            if let Some(stored) = &stored {
                self.strip.out.store(address, stored[at as usize], access);
            } else {
                let register = self.define(loaded, ty, Op::Load(Box::new(access)), &[address]);
                self.vectors.entry(loaded).or_default().push(register);
            }
        }
    }

    fn vector(&mut self, source: Source) -> Registers {
        if let Some(known) = self.vectors.get(&source) {
            return known.clone();
        }
        let registers = match source {
            Source::Result(node, _) if self.analysis.class(source) == Class::Data => {
                self.operation(node)
            }
            _ => self.splat(self.strip.read(&self.hoisted, source)),
        };
        self.vectors.insert(source, registers.clone());
        registers
    }

    fn splat(&mut self, scalar: Value) -> Registers {
        let lane = self.strip.out.function.bits(scalar);
        let (ty, count) = self.shape(lane);
        self.strip.out.current = self.strip.check;
        let register = self.strip.out.prim(vector_op(VectorFamily::Splat, lane), ty, &[scalar]);
        self.strip.out.current = self.strip.kernel;
        vec![register; count as usize]
    }

    fn operation(&mut self, node: Node) -> Registers {
        let (source, reads) = (Source::Result(node, 0), &self.analysis.body.operations[node].reads);
        let Op::Prim(prim) = self.analysis.inst(node).op else { unreachable!("it is a load") };
        let lane = self.analysis.bits(source);
        if let Some(extension) = Extension::of(prim) {
            return self.extend(reads[0], extension, lane);
        }
        let Some(op) = Lanewise::of(prim) else { return self.vector(reads[0]) };
        let (op, (ty, _)) = (vector_op(VectorFamily::Lanewise(op), lane), self.shape(lane));
        let pairs = self.vector(reads[0]).into_iter().zip(self.vector(reads[1]));
        pairs.map(|(a, b)| self.define(source, ty, Op::Prim(op), &[a, b])).collect()
    }

    /// `source` with lanes of the width `lane`, which may take more registers.
    fn extend(&mut self, source: Source, extension: Extension, lane: u32) -> Registers {
        let (narrow, from) = (self.vector(source), self.analysis.bits(source));
        if from == lane {
            return narrow;
        }
        if let Some(known) = self.extended.get(&(source, extension, lane)) {
            return known.clone();
        }
        let ((ty, _), (whole, _)) = (self.shape(lane), self.shape(from));
        let (part, out) = (Type::vector(ty.bits() / lane, from), &mut self.strip.out);
        let mut wide = Registers::new();
        for register in narrow {
            for low in (0..whole.bits()).step_by(part.bits() as usize) {
                let lanes = match part == whole {
                    true => register,
                    false => out.prim(Prim::Extract(low), part, &[register]),
                };
                wide.push(out.prim(vector_op(VectorFamily::Extend(extension), from), ty, &[lanes]));
            }
        }
        self.extended.insert((source, extension, lane), wide.clone());
        wide
    }

    /// What `source` is in the last iteration, for the epilog.
    fn last_lane(&mut self, source: Source) -> Value {
        let register = self.vector(source).pop().expect("a vector has a register");
        let ty =
            self.analysis.function.ty(self.analysis.body.value(self.analysis.function, source));
        let out = &mut self.strip.out;
        out.current = self.strip.epilog;
        let lane =
            out.prim(Prim::Extract(out.function.bits(register) - ty.bits()), ty, &[register]);
        out.current = self.strip.kernel;
        lane
    }
}

/// Sums.
impl Writer<'_> {
    /// Gives the next value of the kernel's phi, and the total that the epilog has.
    fn sum(&mut self, sum: &Sum, method: &Method) -> (Value, Value) {
        let carry = &self.analysis.body.carried[sum.carried];
        if !method.is_in_loop {
            let (ty, _) = self.shape(sum.bits);
            self.strip.phis[sum.carried] = self.strip.named(ty, carry.value, "lanes");
            let (initial, out) = (self.strip.initial[sum.carried], &mut self.strip.out);
            out.current = self.strip.check;
            self.strip.first[sum.carried] = match out.function.constant(initial) {
                Some(bits) => out.constant(ty, bits),
                None => out.prim(Prim::ZExt, ty, &[initial]),
            };
            out.current = self.strip.kernel;
        }
        let mut running = self.strip.phis[sum.carried];
        let ty = self.strip.out.function.ty(running);
        for (term, step) in sum.terms.iter().zip(&method.steps) {
            let (prim, factors) = match *step {
                Some(step) => self.fuse(term, step),
                None => {
                    let add = vector_op(VectorFamily::Lanewise(Lanewise::Add), sum.bits);
                    (add, vec![self.vector(term.whole)])
                }
            };
            for at in 0..factors[0].len() {
                let args: Vec<_> = factors.iter().map(|it| it[at]).chain([running]).collect();
                running = self.define(carry.next, ty, Op::Prim(prim), &args);
            }
        }
        if method.is_in_loop {
            return (running, running);
        }
        self.strip.out.current = self.strip.epilog;
        let (ty, across) = (Type::int(sum.bits), VectorFamily::Sum(Extension::Unsigned));
        let (total, zero) =
            (self.strip.named(ty, carry.value, "total"), self.strip.out.constant(ty, 0));
        self.strip.out.define(&[total], Op::Prim(vector_op(across, sum.bits)), &[running, zero]);
        self.strip.out.current = self.strip.kernel;
        (running, total)
    }

    /// The operation that adds `term`, and its operands apart from the accumulator.
    fn fuse(&mut self, term: &Term, Step { fused, lane }: Step) -> (Prim, Vec<Registers>) {
        // Lanes as wide as the sum are not extended, so either kind will do.
        let extension = term.pattern.extension.unwrap_or(Extension::Unsigned);
        let mut factors: Vec<Registers> =
            term.factors.iter().map(|&factor| self.extend(factor, extension, lane)).collect();
        let family = match fused.fusion {
            Fusion::Sum => VectorFamily::Sum(extension),
            Fusion::MulSum => VectorFamily::MulSum(extension),
            Fusion::Dot => VectorFamily::Dot(extension),
        };
        if fused.fusion == Fusion::Dot && !term.pattern.is_product {
            let one = self.strip.out.constant(Type::int(lane), 1);
            factors.push(self.splat(one));
        }
        (vector_op(family, lane), factors)
    }
}
