//! Makes a function, or adds to one.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    Access, Block, BlockData, Function, Inst, Line, Name, Object, ObjectData, Op, Param, Phi, Prim,
    Relation, Tag, Terminator, Type, Value, ValueData, ValueKind, mask,
};

/// Appends instructions to one block after another. It checks nothing: see [`crate::verify`].
#[derive(Clone, Debug)]
pub struct Builder {
    /// The function so far.
    pub function: Function,
    /// The block that instructions are appended to.
    pub current: Block,
    /// The line that new instructions get.
    pub line: Line,
    literals: FxHashMap<(Type, ValueKind), Value>,
}

impl Builder {
    /// Starts a function with no blocks. The first one added is the entry, and is current.
    pub fn new(name: impl Into<Name>, pointer_bits: u32) -> Self {
        Self::resume(Function {
            name: name.into(),
            pointer_bits,
            params: Vec::new(),
            blocks: PrimaryMap::new(),
            values: PrimaryMap::new(),
            objects: PrimaryMap::new(),
            tags: PrimaryMap::new(),
            apart: Vec::new(),
            loose_volatile: false,
            source: <_>::default(),
            rules: None,
            line: 0,
        })
    }

    /// Goes on with an existing function.
    pub fn resume(function: Function) -> Self {
        let literals = (function.values.iter())
            .filter(|(_, data)| data.kind != ValueKind::Variable)
            .map(|(value, data)| ((data.ty, data.kind), value))
            .collect();
        Self { current: function.entry(), function, line: 0, literals }
    }

    /// The function.
    pub fn finish(self) -> Function {
        self.function
    }

    /// The type of an address in this function.
    pub fn pointer(&self) -> Type {
        Type::pointer(self.function.pointer_bits)
    }

    /// Adds an empty block that ends in `unreachable`.
    pub fn block(&mut self, name: impl Into<Name>) -> Block {
        self.function.blocks.push(BlockData {
            name: name.into(),
            phis: Vec::new(),
            insts: Vec::new(),
            terminator: Terminator::Unreachable,
            unroll: None,
            line: self.line,
            terminator_line: self.line,
        })
    }

    /// A value that has no definition yet.
    pub fn variable(&mut self, ty: Type, name: Option<Name>) -> Value {
        self.function.values.push(ValueData { ty, kind: ValueKind::Variable, name })
    }

    /// Adds a parameter.
    pub fn param(&mut self, name: impl Into<Name>, ty: Type, noalias: bool) -> Value {
        let value = self.variable(ty, Some(name.into()));
        self.function.params.push(Param { value, noalias, register: None });
        value
    }

    /// The constant with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.literal(ty, ValueKind::Constant(bits & mask(ty.bits())))
    }

    /// The undefined value of a type.
    pub fn undefined(&mut self, ty: Type) -> Value {
        self.literal(ty, ValueKind::Undefined)
    }

    /// The address of an object.
    pub fn address(&mut self, object: Object) -> Value {
        self.literal(self.pointer(), ValueKind::Address(object))
    }

    fn literal(&mut self, ty: Type, kind: ValueKind) -> Value {
        let add = || self.function.values.push(ValueData { ty, kind, name: None });
        *self.literals.entry((ty, kind)).or_insert_with(add)
    }

    /// Declares an object.
    pub fn object(&mut self, data: ObjectData) -> Object {
        self.function.objects.push(data)
    }

    /// Declares a tag.
    pub fn tag(&mut self, name: impl Into<Name>) -> Tag {
        self.function.tags.push(name.into())
    }

    /// Defines `result` by a phi in the current block.
    pub fn phi(&mut self, result: Value, inputs: Vec<(Block, Value)>) {
        self.function.blocks[self.current].phis.push(Phi { result, inputs, line: self.line });
    }

    /// Appends an instruction that defines `results`.
    pub fn define(&mut self, results: &[Value], op: Op, args: &[Value]) {
        let inst = Inst { op, args: list(args), results: list(results), line: self.line };
        self.function.blocks[self.current].insts.push(inst);
    }

    /// Appends an instruction with one new result, which has no name.
    pub fn compute(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let result = self.variable(ty, None);
        self.define(&[result], op, args);
        result
    }

    /// Appends a primitive operation.
    pub fn prim(&mut self, prim: Prim, ty: Type, args: &[Value]) -> Value {
        self.compute(Op::Prim(prim), ty, args)
    }

    /// Appends an operation whose result has the type of `a`.
    pub fn binary(&mut self, prim: Prim, a: Value, b: Value) -> Value {
        self.prim(prim, self.function.ty(a), &[a, b])
    }

    /// Appends a comparison.
    pub fn compare(&mut self, relation: Relation, a: Value, b: Value) -> Value {
        self.prim(Prim::Compare(relation), Type::BOOL, &[a, b])
    }

    /// Appends a load.
    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.compute(Op::Load(Box::new(access)), ty, &[address])
    }

    /// Appends a store.
    pub fn store(&mut self, address: Value, value: Value, access: Access) {
        self.define(&[], Op::Store(Box::new(access)), &[address, value]);
    }

    /// Sets the current block's terminator.
    pub fn terminate(&mut self, terminator: Terminator) {
        let block = &mut self.function.blocks[self.current];
        block.terminator = terminator;
        block.terminator_line = self.line;
    }
}

/// A short list is made with no loop and no call to copy it.
fn list(values: &[Value]) -> SmallVec<[Value; 4]> {
    match *values {
        [a @ b] | [a, b] => SmallVec::from_buf_and_len([a, b, b, b], values.len()),
        _ => SmallVec::from_slice(values),
    }
}
