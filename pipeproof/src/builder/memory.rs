//! Accesses, objects and alias facts.

use pipeproof_ir::{self as ir, ObjectKind, Op};

use super::{Block, Builder, Tag, Type, Value};

/// Where and how a load or a store touches memory, which is one little-endian array of bytes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Access {
    address: Value,
    offset: i64,
    guard: Option<Value>,
    volatile: bool,
    tags: Vec<Tag>,
}

impl Access {
    /// A plain access at `address`.
    pub fn at(address: Value) -> Self {
        Self { address, offset: 0, guard: None, volatile: false, tags: Vec::new() }
    }

    /// Adds `bytes` to the address.
    pub fn offset(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// Predicates it: unless `condition` is set, a store does nothing and a load gives zero.
    pub fn only_if(self, condition: Value) -> Self {
        Self { guard: Some(condition), ..self }
    }

    /// Makes it a side effect, which keeps its order with calls and other volatile accesses.
    pub fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    /// Puts it in a class, as well as any that it is in already. See [`Builder::apart`].
    pub fn tagged(mut self, tag: Tag) -> Self {
        self.tags.push(tag);
        self
    }
}

/// # Memory and alias facts
///
/// Only BEFORE's alias facts count. A proof lists those that it used. BEFORE and AFTER mean the
/// same object when they declare it alike.
impl Builder {
    /// Appends a load of whole bytes.
    pub fn load(&mut self, ty: Type, access: Access) -> Value {
        let ty = self.lower(ty);
        let args: Vec<_> = [access.address].into_iter().chain(access.guard).collect();
        let op = Op::Load(self.describe(&access, ty));
        self.append(op, &args, &[ty])[0]
    }

    /// Appends a store of whole bytes.
    pub fn store(&mut self, access: Access, value: Value) {
        let ty = self.type_of(value);
        let args: Vec<_> = [access.address, value].into_iter().chain(access.guard).collect();
        let op = Op::Store(self.describe(&access, ty));
        self.append(op, &args, &[]);
    }

    /// Adds a pointer parameter with C's `restrict`: a byte that is written during the call, and
    /// accessed through a pointer based on this one, is accessed through no other.
    pub fn noalias_param(&mut self, name: &str) -> Value {
        let value = self.inner.param(name, self.inner.pointer(), true);
        Value(self.brand(value))
    }

    /// The address of an object that the caller can reach, with its size in bytes if that is known.
    pub fn global(&mut self, name: &str, size: Option<u64>) -> Value {
        self.object(name, ObjectKind::Global, size)
    }

    /// The address of an object in this call's frame.
    pub fn private(&mut self, name: &str, size: u64) -> Value {
        self.object(name, ObjectKind::Private, Some(size))
    }

    /// The address of an object that holds `bytes`, and that nothing writes.
    pub fn read_only(&mut self, name: &str, bytes: &[u8]) -> Value {
        self.object(name, ObjectKind::Constant(Some(bytes.into())), Some(bytes.len() as u64))
    }

    /// The tag with this name.
    pub fn tag(&mut self, name: &str) -> Tag {
        let known = self.inner.function.tags.iter().find(|(_, known)| ***known == *name);
        let tag = known.map(|(tag, _)| tag).unwrap_or_else(|| self.inner.tag(name));
        Tag(self.brand(tag))
    }

    /// Promises that a store with one of these tags overlaps no access with the other.
    pub fn apart(&mut self, a: Tag, b: Tag) {
        self.promise([a, b], None);
    }

    /// Promises the same of two accesses between which `block` is not entered. With a loop's
    /// header, that is two accesses of one iteration.
    pub fn apart_within(&mut self, a: Tag, b: Tag, block: Block) {
        let block = self.target(block);
        self.promise([a, b], Some(block));
    }

    fn promise(&mut self, tags: [Tag; 2], within: Option<ir::Block>) {
        if let [Some(a), Some(b)] = tags.map(|tag| self.own(tag.0)) {
            self.inner.function.apart.push(ir::Apart { tags: [a, b], within });
        }
    }

    fn object(&mut self, name: &str, kind: ObjectKind, size: Option<u64>) -> Value {
        let data = ir::ObjectData { name: name.into(), kind, size };
        let known = self.inner.function.objects.iter().find(|(_, known)| known.name == data.name);
        let object = known.map(|(object, _)| object);
        let object = object.unwrap_or_else(|| self.inner.object(data.clone()));
        if self.inner.function.objects[object] != data {
            self.refuse(format_args!("two different objects are called {name}"));
        }
        let value = self.inner.address(object);
        Value(self.brand(value))
    }

    fn describe(&mut self, access: &Access, ty: ir::Type) -> Box<ir::Access> {
        self.expect_width("an address", access.address, self.inner.pointer());
        if let Some(guard) = access.guard {
            self.expect_width("a condition", guard, ir::Type::BOOL);
        }
        if !ty.bits().is_multiple_of(8) {
            self.refuse(format_args!("an access must be of whole bytes, not {ty}"));
        }
        let tags = access.tags.iter().filter_map(|tag| self.own(tag.0)).collect();
        let (offset, volatile) = (access.offset, access.volatile);
        Box::new(ir::Access { offset, volatile, tags, ..ir::Access::default() })
    }
}
