//! Types, and what a builder hands out.

use pipeproof_ir as ir;

/// The type of a value. Values of one width are interchangeable, as they are in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// An integer of 1 to 128 bits, neither signed nor unsigned.
    Int(u32),
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    F64,
    /// An address. Alias facts follow only values of this type.
    Ptr,
}

impl Type {
    /// A condition.
    pub const BOOL: Self = Self::Int(1);
    /// An integer of 8 bits.
    pub const I8: Self = Self::Int(8);
    /// An integer of 16 bits.
    pub const I16: Self = Self::Int(16);
    /// An integer of 32 bits.
    pub const I32: Self = Self::Int(32);
    /// An integer of 64 bits.
    pub const I64: Self = Self::Int(64);
}

/// An index, with the builder in which it means something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Owned<T> {
    pub(super) builder: u64,
    pub(super) index: T,
}

/// An SSA value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(super) Owned<ir::Value>);

/// A basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) Owned<ir::Block>);

/// A class of accesses, such as those of one C type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub(super) Owned<ir::Tag>);

/// A value chosen by the edge on which its block was entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Phi {
    pub(super) value: Value,
    pub(super) block: Block,
    pub(super) position: usize,
}

impl Phi {
    /// The value that it defines.
    pub fn value(self) -> Value {
        self.value
    }
}
