//! Random functions: one loop, two in a row, or a nest.

mod arithmetic;
mod body;
mod counter;
mod memory;

use arbitrary::Unstructured;
use pipeproof_ir::{
    Apart, Builder, Function, Kind, Op, Prim, Relation, Tag, Terminator, Type, Value,
};

use crate::choose::{Choose, entropy};
use crate::sizes;

const INTEGER_BITS: [u32; 6] = [32, 64, 32, 64, 16, 8];

/// The function that `seed` stands for, called `seed_N`.
pub fn seeded(seed: u64) -> Function {
    function(&mut Unstructured::new(&entropy(seed)), &format!("seed_{seed}"))
}

/// A well-formed function with at least one loop.
pub fn function(choices: &mut Unstructured, name: &str) -> Function {
    let pointer_bits = if choices.percent(sizes::NARROW_POINTERS) { 32 } else { 64 };
    let mut builder = Builder::new(name, pointer_bits);
    builder.block("entry");
    let trips = builder.param("n", Type::int(pointer_bits), false);
    let (int, float) =
        (Type::int(choices.pick(&INTEGER_BITS)), choices.pick(&[Type::F32, Type::F64]));
    let types = choices.pick(&[[int; 2], [float; 2], [int, float]]);
    let (arrays, inputs, results) = Default::default();
    let mut this = Generator { choices, builder, trips, types, arrays, inputs, results };
    this.declare();
    if this.choices.percent(sizes::NEST) {
        this.nest();
    } else {
        body::add_loop(&mut this, "body");
    }
    if this.choices.percent(sizes::SECOND_LOOP) {
        body::add_loop(&mut this, "second");
    }
    this.builder.terminate(Terminator::Return(this.results));
    this.builder.finish()
}

#[derive(Clone, Copy)]
struct Array {
    base: Value,
    element: Type,
    tag: Option<Tag>,
}

struct Generator<'c, 'd> {
    choices: &'c mut Unstructured<'d>,
    builder: Builder,

    trips: Value,
    /// The types that it computes in, which may be the same.
    types: [Type; 2],
    arrays: Vec<Array>,
    /// The scalars that a loop may read or start from.
    inputs: Vec<Value>,
    results: Vec<Value>,
}

impl Generator<'_, '_> {
    fn ty(&self, value: Value) -> Type {
        self.builder.function.ty(value)
    }

    fn index_type(&self) -> Type {
        self.ty(self.trips)
    }

    fn variable(&mut self, stem: &str, ty: Type) -> Value {
        let name = format!("{stem}{}", self.builder.function.values.len());
        self.builder.variable(ty, Some(name.into()))
    }

    fn compute(&mut self, stem: &str, op: Op, ty: Type, args: &[Value]) -> Value {
        let result = self.variable(stem, ty);
        self.builder.define(&[result], op, args);
        result
    }

    fn prim(&mut self, stem: &str, prim: Prim, ty: Type, args: &[Value]) -> Value {
        self.compute(stem, Op::Prim(prim), ty, args)
    }

    fn integer(&mut self, ty: Type, value: i64) -> Value {
        self.builder.constant(ty, i128::from(value) as u128)
    }

    /// `value` and a constant, combined.
    fn with_constant(&mut self, stem: &str, prim: Prim, value: Value, constant: i64) -> Value {
        let ty = self.ty(value);
        let constant = self.integer(ty, constant);
        self.prim(stem, prim, ty, &[value, constant])
    }

    fn resize(&mut self, value: Value, to: Type) -> Value {
        let prim = match self.ty(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Less => self.choices.pick(&[Prim::ZExt, Prim::SExt]),
            std::cmp::Ordering::Greater => Prim::Extract(0),
        };
        self.prim("x", prim, to, &[value])
    }

    /// An input or a small constant.
    fn invariant(&mut self, ty: Type) -> Value {
        let inputs: Vec<Value> =
            self.inputs.iter().copied().filter(|&v| self.ty(v) == ty).collect();
        if !inputs.is_empty() && self.choices.percent(50) {
            return self.choices.pick(&inputs);
        }
        let small = self.choices.between(1..=7_u8);
        let bits = match (ty.kind(), ty.bits()) {
            (Kind::Float, 32) => (f32::from(small) / 4.0).to_bits().into(),
            (Kind::Float, _) => (f64::from(small) / 4.0).to_bits().into(),
            _ => small.into(),
        };
        self.builder.constant(ty, bits)
    }

    fn declare(&mut self) {
        let tags = self.choices.percent(sizes::TAGGED).then(|| {
            let tags = ["even", "odd"].map(|name| self.builder.tag(name));
            self.builder.function.apart.push(Apart { tags, within: None });
            tags
        });
        for (position, name) in ('a'..).take(self.choices.between(sizes::ARRAYS)).enumerate() {
            let (pointer, may_alias) =
                (self.builder.pointer(), self.choices.percent(sizes::MAY_ALIAS));
            let base = self.builder.param(name.to_string(), pointer, !may_alias && tags.is_none());
            let tag = tags.map(|tags| tags[position % 2]);
            self.arrays.push(Array { base, element: self.types[position % 2], tag });
        }
        for (name, ty) in ["s", "t"].into_iter().zip(self.types) {
            self.inputs.push(self.builder.param(name, ty, false));
        }
    }

    /// A loop inside one of two or three trips, which carries a value from each visit to the next.
    fn nest(&mut self) {
        let (before, outer) = (self.builder.current, self.builder.block("outer"));
        self.builder.terminate(Terminator::Jump(outer));
        self.builder.current = outer;
        let (index, ty) = (self.index_type(), self.types[0]);
        let (row, total, first) =
            (self.variable("row", index), self.variable("total", ty), self.invariant(ty));
        self.inputs.push(total);
        if self.choices.percent(50) {
            let offset = self.with_constant("offset", Prim::Shl, row, 5);
            let Array { base, .. } = self.arrays[0];
            self.arrays[0].base = self.prim("line", Prim::Add, self.ty(base), &[base, offset]);
        }
        body::add_loop(self, "body");
        let next_total = self.results.iter().copied().find(|&v| self.ty(v) == ty).unwrap_or(total);
        let next = self.with_constant("row", Prim::Add, row, 1);
        let rows = self.choices.between(2..=3);
        let (zero, rows) = (self.integer(index, 0), self.integer(index, rows));
        let condition = self.prim("again", Prim::Compare(Relation::Ne), Type::BOOL, &[next, rows]);
        let (latch, after) = (self.builder.current, self.builder.block("after"));
        self.builder.terminate(Terminator::Branch { condition, then: outer, otherwise: after });
        self.builder.current = outer;
        self.builder.phi(row, vec![(before, zero), (latch, next)]);
        self.builder.phi(total, vec![(before, first), (latch, next_total)]);
        self.builder.current = after;
    }
}
