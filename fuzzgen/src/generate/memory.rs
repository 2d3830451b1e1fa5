//! Loads, stores and calls.

use pipeproof_ir::{Access, Kind, ObjectData, ObjectKind, Op, Prim, Type, Value};

use super::Array;
use super::body::{Body, Carry, Next};
use crate::choose::Choose;
use crate::sizes;

/// The walk of one loop through one array.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    address: Value,
    /// The bytes from one iteration's address to the next one's.
    stride: i64,
}

/// A load of what a later store of the loop wrote some iterations before.
pub(super) struct Recurrence {
    loaded: Value,
    address: Value,
    access: Access,
}

impl Body<'_, '_, '_> {
    fn stream(&mut self, position: usize) -> Stream {
        let Array { base, element, .. } = self.function.arrays[position];
        let (counter, size) = (self.counter, i64::from(element.bytes()));
        let (function, phis) = (&mut *self.function, &mut self.phis);
        *self.streams[position].get_or_insert_with(|| {
            let pointer = function.builder.pointer();
            if counter.is_pointer && position == 0 {
                Stream { address: counter.value, stride: counter.stride }
            } else if !counter.is_pointer && function.choices.percent(40) {
                let index = function.resize(counter.value, function.index_type());
                let offset = function.with_constant("offset", Prim::Mul, index, size);
                let address = function.prim("p", Prim::Add, pointer, &[base, offset]);
                Stream { address, stride: size * counter.stride }
            } else {
                let stride = size * function.choices.pick(&[1, 1, 1, 1, -1, 2, 3]);
                let address = function.variable("p", pointer);
                phis.push(Carry { value: address, start: base, next: Next::Step(stride) });
                Stream { address, stride }
            }
        })
    }

    /// An address near the current element of an array, or now and then a global.
    fn place(&mut self, position: usize) -> (Value, Access) {
        let Array { element, tag, .. } = self.function.arrays[position];
        let volatile = self.has_effects && self.function.choices.percent(25);
        let access = Access { volatile, tags: tag.into_iter().collect(), ..Access::default() };
        if self.function.choices.percent(3) {
            return (self.global(element), Access { tags: Vec::new(), ..access });
        }
        let Stream { address, .. } = self.stream(position);
        let choices = &mut *self.function.choices;
        let elements = if choices.percent(50) { choices.between(sizes::REACH) } else { 0 };
        let askew = i64::from(choices.percent(3));
        (address, Access { offset: elements * i64::from(element.bytes()) + askew, ..access })
    }

    fn global(&mut self, ty: Type) -> Value {
        let builder = &mut self.function.builder;
        let name = format!("cell.{ty}");
        let known = builder
            .function
            .objects
            .iter()
            .find(|(_, data)| *data.name == name)
            .map(|(object, _)| object);
        let data = ObjectData {
            name: name.into(),
            kind: ObjectKind::Global,
            size: Some(ty.bytes().into()),
        };
        let object = known.unwrap_or_else(|| builder.object(data));
        builder.address(object)
    }

    fn guard(&mut self) -> Option<Value> {
        (!self.values.is_empty() && self.function.choices.percent(sizes::GUARDED))
            .then(|| self.condition())
    }

    pub(super) fn load(&mut self) {
        let position = self.function.choices.between(0..=self.streams.len() - 1);
        let Array { base, element, tag } = self.function.arrays[position];
        let index_type = self.function.types[0];
        let gathers = index_type.kind() == Kind::Int && self.function.choices.percent(5);
        let (address, access) = if gathers {
            let index = self.operand(index_type);
            let offset = self.function.with_constant("offset", Prim::And, index, 56);
            let offset = self.function.resize(offset, self.function.index_type());
            let address =
                self.function.prim("p", Prim::Add, self.function.ty(base), &[base, offset]);
            (address, Access { tags: tag.into_iter().collect(), ..Access::default() })
        } else {
            self.place(position)
        };
        let args: Vec<Value> = [address].into_iter().chain(self.guard()).collect();
        let loaded = self.function.compute("v", Op::Load(Box::new(access)), element, &args);
        self.offer(loaded);
    }

    /// Stores go mostly to the last array, as a kernel's output does.
    pub(super) fn store(&mut self) {
        let last = self.streams.len() - 1;
        let choices = &mut *self.function.choices;
        let position = if choices.percent(30) { choices.between(0..=last) } else { last };
        let (address, access) = self.place(position);
        let value = self.operand(self.function.arrays[position].element);
        let args: Vec<Value> = [address, value].into_iter().chain(self.guard()).collect();
        self.function.builder.define(&[], Op::Store(Box::new(access)), &args);
    }

    pub(super) fn call(&mut self) {
        let types = self.function.types;
        let argument = self.operand(types[0]);
        let count = self.function.choices.between(0..=2);
        let results: Vec<Value> =
            types[..count].iter().map(|&ty| self.function.variable("v", ty)).collect();
        let name = format!("f{count}").into();
        let op = if self.function.choices.percent(30) { Op::Effect(name) } else { Op::Call(name) };
        self.function.builder.define(&results, op, &[argument]);
        self.values.extend(&results);
        self.unread.extend(results);
    }

    pub(super) fn open_recurrence(&mut self) -> Recurrence {
        let position = self.function.choices.between(0..=self.streams.len() - 1);
        let Array { element, tag, .. } = self.function.arrays[position];
        let Stream { address, stride } = self.stream(position);
        let access = Access { tags: tag.into_iter().collect(), ..Access::default() };
        let offset = -stride * self.function.choices.between(sizes::RECURRENCE_DISTANCE);
        let load = Op::Load(Box::new(Access { offset, ..access.clone() }));
        let loaded = self.function.compute("v", load, element, &[address]);
        self.values.push(loaded);
        Recurrence { loaded, address, access }
    }

    pub(super) fn close_recurrence(&mut self, Recurrence { loaded, address, access }: Recurrence) {
        let value = self.combine(loaded);
        self.unread.retain(|&other| other != value);
        self.function.builder.store(address, value, access);
    }
}
