//! Functions, blocks and values.

use std::borrow::Cow;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use serde::{Deserialize, Serialize};

use crate::{Apart, Inst, Object, ObjectData, Rules, Source, Tag, Terminator, Type};

/// A name from the source, without its sigil.
pub type Name = Arc<str>;

/// Starts the name of a value that its source spells with no sigil, as assembly does.
pub const VERBATIM: char = '`';

/// A line of the source file, from 1. Code that no file holds has line 0.
pub type Line = u32;

/// An SSA value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// A basic block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// Where a value's bits come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ValueKind {
    /// A parameter, a phi or an instruction defines it.
    Variable,
    /// These bits, with none set above the value's width.
    Constant(u128),
    /// The address of an object's first byte.
    Address(Object),
    /// Any bits, chosen anew at each use.
    Undefined,
}

/// What is known of a value apart from its definition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValueData {
    /// Its type.
    pub ty: Type,
    /// Where its bits come from.
    pub kind: ValueKind,
    /// What the source calls it: `sum` for `%sum`, and `$nzcv` for a physical register. Names are
    /// for reports, and need not be unique. A step inside one source instruction has none.
    pub name: Option<Name>,
}

/// An input of a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    /// The value that it defines.
    pub value: Value,
    /// C's `restrict`: a byte that is written during the call, and accessed through a pointer
    /// based on this one, is accessed through no other.
    pub noalias: bool,
    /// The register that it arrives in. Two functions' parameters correspond by this where they
    /// have it, and otherwise by position.
    pub register: Option<Name>,
}

/// A value chosen by the edge on which its block was entered. A block's phis read their inputs
/// all at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phi {
    /// The value that it defines.
    pub result: Value,
    /// One input for each predecessor. An input from any other block is ignored.
    pub inputs: Vec<(Block, Value)>,
    /// Where the source has it.
    pub line: Line,
}

impl Phi {
    /// The input on the edge from `predecessor`.
    pub fn input(&self, predecessor: Block) -> Option<Value> {
        self.inputs.iter().find(|(block, _)| *block == predecessor).map(|&(_, value)| value)
    }
}

/// A request about unrolling, on a loop's header. It does not change what the loop means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnrollHint {
    /// Never unroll.
    Off,
    /// Unroll in full.
    On,
    /// Unroll this many times.
    Count(u32),
}

/// The contents of a block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockData {
    /// What the source calls it.
    pub name: Name,
    /// Its phis.
    pub phis: Vec<Phi>,
    /// Its instructions, in order.
    pub insts: Vec<Inst>,
    /// How control leaves it.
    pub terminator: Terminator,
    /// A request about the loop that it heads.
    pub unroll: Option<UnrollHint>,
    /// Where the source has its label.
    pub line: Line,
    /// Where the source has its terminator.
    pub terminator_line: Line,
}

impl BlockData {
    /// Each use of a value, by a phi, an instruction or the terminator.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let inputs = self.phis.iter_mut().flat_map(|phi| &mut phi.inputs).map(|(_, input)| input);
        let args = self.insts.iter_mut().flat_map(|inst| &mut inst.args);
        inputs.chain(args).chain(self.terminator.args_mut())
    }
}

/// A function in SSA form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// What the source calls it.
    pub name: Name,
    /// The width of an address: 32 or 64.
    pub pointer_bits: u32,
    /// Its inputs.
    pub params: Vec<Param>,
    /// Its blocks. The first is the entry, and has no predecessor.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// Its values. One that nothing reachable uses needs no definition.
    pub values: PrimaryMap<Value, ValueData>,
    /// The objects whose addresses it names.
    pub objects: PrimaryMap<Object, ObjectData>,
    /// The names of its access tags.
    pub tags: PrimaryMap<Tag, Name>,
    /// The pairs of tags whose accesses do not overlap.
    pub apart: Vec<Apart>,
    /// Machine code, in which `volatile` is an annotation that a pass may drop without changing
    /// an instruction. When such a function is the AFTER of a pair, its own marks are ignored: an
    /// access is volatile exactly when the one in BEFORE that it matches is.
    pub loose_volatile: bool,
    /// What its reader could not lower.
    pub source: Arc<Source>,
    /// What a witness must keep, if it was read from a language with rules of its own.
    pub rules: Option<Box<Rules>>,
    /// Where the source has its name.
    pub line: Line,
}

impl Function {
    /// The block in which a run starts.
    pub fn entry(&self) -> Block {
        Block(0)
    }

    /// A table with an entry for each value. An empty one would grow by an entry at a time.
    pub fn table_of_values<T: Clone + Default>(&self) -> SecondaryMap<Value, T> {
        let mut table = SecondaryMap::new();
        table.resize(self.values.len());
        table
    }

    /// The type of `value`.
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The width of `value`.
    pub fn bits(&self, value: Value) -> u32 {
        self.ty(value).bits()
    }

    /// The bits of `value`, if it is a constant.
    pub fn constant(&self, value: Value) -> Option<u128> {
        match self.values[value].kind {
            ValueKind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// `value` as a report should spell it: `%sum`, `$nzcv`, `@table` or `7`.
    pub fn spell(&self, value: Value) -> Cow<'_, str> {
        let data = &self.values[value];
        match (data.kind, &data.name) {
            (ValueKind::Constant(bits), _) if data.ty.bits() == 1 => bits.to_string().into(),
            (ValueKind::Constant(bits), _) => {
                crate::signed(bits, data.ty.bits()).to_string().into()
            }
            (ValueKind::Address(object), _) => format!("@{}", self.objects[object].name).into(),
            (ValueKind::Undefined, _) => "undef".into(),
            (ValueKind::Variable, Some(name)) if name.starts_with('$') => (&**name).into(),
            (ValueKind::Variable, Some(name)) if name.starts_with(VERBATIM) => name[1..].into(),
            (ValueKind::Variable, Some(name)) => format!("%{name}").into(),
            (ValueKind::Variable, None) => "an intermediate value".into(),
        }
    }

    /// The position of the parameter that corresponds to `other`'s parameter at `position`.
    pub fn corresponding_param(&self, other: &Function, position: usize) -> Option<usize> {
        match &other.params[position].register {
            register @ Some(_) => self.params.iter().position(|param| param.register == *register),
            None => self.params.get(position)?.register.is_none().then_some(position),
        }
    }
}
