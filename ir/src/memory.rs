//! Objects, and what a load or a store says about the memory that it touches.

use std::sync::Arc;

use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};

use crate::{Block, Claim, Name, Value};

/// A piece of memory with a name, which overlaps no other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Object(u32);
entity_impl!(Object, "object");

/// A class of accesses, such as a TBAA type or an alias scope.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tag(u32);
entity_impl!(Tag, "tag");

/// Who can reach an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ObjectKind {
    /// The caller can, so any pointer from outside may point into it.
    Global,
    /// Nothing writes it. These are its bytes, if they are known.
    Constant(Option<Arc<[u8]>>),
    /// It lives in this call's frame: no parameter points into it, and it dies at the return.
    Private,
}

/// The description of an object. Two functions mean the same object when all of this is equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectData {
    /// Its name, unique in the function.
    pub name: Name,
    /// Who can reach it.
    pub kind: ObjectKind,
    /// Its size in bytes, if that is known.
    pub size: Option<u64>,
}

/// Something that a pointer can be based on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Base {
    /// A parameter, by the value that it defines.
    Param(Value),
    /// An object.
    Object(Object),
    /// A pointer from outside, which is based on no `noalias` parameter and no private object.
    /// One that was loaded or returned is based on this, or on any of those that has escaped.
    Outside,
}

/// What the address of an access may be based on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bases {
    /// Whatever its computation, followed through values of type `ptr`, leads back to.
    #[default]
    Traced,
    /// One of these. For a front end that knows more than the lowered arithmetic shows.
    Listed(Vec<Base>),
    /// Anything at all.
    Unknown,
}

/// The description of a load or a store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// Added to the address operand.
    pub offset: i64,
    /// It is a side effect, ordered with the others. Relaxed atomic accesses are marked so too.
    pub volatile: bool,
    /// Its address is opaque, and stands for bytes that lie in a range. The first two operands of
    /// that address are the start and the length of the range.
    pub bounded: bool,
    /// This many low bits of its address are zero, or else it may fault.
    pub alignment: u8,
    /// What its address may be based on.
    pub bases: Bases,
    /// The classes that it belongs to.
    pub tags: Vec<Tag>,
    /// What it tells the passes that come later.
    pub claim: Option<Arc<Claim>>,
}

/// A promise that a store with one of two tags overlaps no access with the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Apart {
    /// The two tags, in either order.
    pub tags: [Tag; 2],
    /// If given, the promise covers two accesses only when this block is not entered between
    /// them. An alias scope that is declared in a loop holds for one iteration in this way.
    pub within: Option<Block>,
}
