//! Holds a run to the [`Rules`] of its function's source language.
//!
//! Each check gives the cause of what it finds. To ask too much of an input costs only a witness.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{
    Base, Bound, Constraint, Function, Location, Object, Prim, Rules, Site, Value, mask, signed,
};

use crate::claims::Touched;
use crate::program::Program;

pub(crate) struct Referee<'a> {
    program: &'a Program<'a>,
    pub(crate) rules: &'a Rules,
    params: Vec<u128>,
    /// The value of each parameter that is a pointer in the source.
    pointers: SecondaryMap<Value, Option<u64>>,
    constraints: SecondaryMap<Value, Vec<&'a Constraint>>,
    /// The first constant with unknown bytes that has been read.
    pub(crate) unread: Option<Object>,
}

impl<'a> Referee<'a> {
    pub(crate) fn new(program: &'a Program<'a>, params: Vec<u128>) -> Option<Self> {
        let rules = program.function.rules.as_deref()?;
        let mut constraints = SecondaryMap::<_, Vec<_>>::new();
        rules.constraints.iter().for_each(|it| constraints[it.value].push(it));
        let mut pointers = SecondaryMap::new();
        for (param, &bits) in program.function.params.iter().zip(&params) {
            let is_pointer = rules.pointers.iter().any(|it| it.0 == param.value);
            pointers[param.value] = is_pointer.then_some(bits as u64);
        }
        Some(Self { program, rules, params, pointers, constraints, unread: None })
    }

    fn function(&self) -> &'a Function {
        self.program.function
    }

    pub(crate) fn constraints(&self, value: Value) -> &[&'a Constraint] {
        &self.constraints[value]
    }

    pub(crate) fn check_value(&self, value: Value, bits: u128) -> Result<(), String> {
        match self.constraints[value].iter().find(|it| !it.allows(bits)) {
            Some(broken) => Err(format!("{} is not {}", self.function().spell(value), broken.text)),
            None => Ok(()),
        }
    }

    pub(crate) fn check_params(&self) -> Result<(), String> {
        for (param, &bits) in self.function().params.iter().zip(&self.params) {
            self.check_value(param.value, bits)?;
        }
        for &(value, _) in &self.rules.pointers {
            let object = self.pointer(value).and_then(|it| self.program.layout.object_at(it));
            if let Some(object) = object.filter(|it| self.rules.unshared.contains(it)) {
                let (pointer, name) =
                    (self.function().spell(value), &self.function().objects[object].name);
                return Err(format!(
                    "{pointer} points into @{name}, whose address is not given out"
                ));
            }
        }
        let lacks_room = |&&(value, bytes): &&(Value, u64)| {
            let start = self.pointer(value).filter(|&start| start != 0 && bytes > 0);
            start.is_some_and(|start| !self.is_in_one_object(start, start, bytes))
        };
        match self.rules.pointers.iter().find(lacks_room) {
            Some(&(value, bytes)) => {
                Err(format!("{} is not dereferenceable({bytes})", self.function().spell(value)))
            }
            None => Ok(()),
        }
    }

    fn pointer(&self, value: Value) -> Option<u64> {
        self.pointers[value]
    }

    /// Whether `pointer` and some bytes may be in one object: a known one, or one between those.
    fn is_in_one_object(&self, pointer: u64, start: u64, bytes: u64) -> bool {
        let (layout, top) = (&self.program.layout, mask(self.function().pointer_bits) as u64);
        let Some(end) = start.checked_add(bytes).filter(|&end| end <= top) else { return false };
        let own = layout.stretch(pointer);
        pointer.min(start) != 0
            && pointer.abs_diff(start) <= top / 2
            && layout.stretch(start) == own
            && layout.stretch(end) == own
    }

    pub(crate) fn check_access(&mut self, access: Touched) -> Result<(), String> {
        let object = self.program.layout.object_at(access.address);
        self.unread = self.unread.or(object.filter(|it| self.rules.unread.contains(it)));
        if let Some(object) = object.filter(|it| self.rules.unshared.contains(it))
            && self
                .program
                .facts
                .bases(access.site)
                .is_some_and(|it| !it.contains(&Base::Object(object)))
        {
            let name = &self.function().objects[object].name;
            return Err(format!("this access is to @{name}, whose address is not given out"));
        }
        self.check_place(access, 0)
    }

    /// The alignment of the access at `site`, unless there is a rule about what it reads.
    pub(crate) fn alignment_alone(&self, site: Site) -> Option<u8> {
        let inst = self.function().inst(site);
        let is_free = inst.results.iter().all(|&result| self.constraints[result].is_empty());
        inst.access().filter(|_| is_free).map(|access| access.alignment)
    }

    /// Whether `first` is allowed, and so is each aligned access up to `reach` bytes further on.
    /// They must all be outside any object.
    pub(crate) fn allows_all(&self, first: Touched, reach: u64) -> bool {
        let last = Touched { address: first.address + reach, ..first };
        let has_one_base = self.program.facts.bases(first.site).is_none_or(|it| it.len() == 1);
        has_one_base && self.check_place(first, reach).is_ok() && self.is_in_its_object(last, 0)
    }

    fn check_place(&self, access: Touched, reach: u64) -> Result<(), String> {
        let inst = self.function().inst(access.site);
        // Without a pointer of the source's, it may be a step of the target's own making.
        let locations = inst.claim().map_or(&[][..], |claim| &claim.locations);
        let Some(location) = locations.first().filter(|it| it.pointer.bits != 0) else {
            return Ok(());
        };
        let alignment = inst.access().map_or(0, |access| access.alignment);
        if access.address.trailing_zeros() < alignment.into() {
            return Err(format!("this access is not aligned to {} bytes", 1u128 << alignment));
        }
        if !self.is_in_its_object(access, reach) {
            return Err("this access is not within the object that its pointer is in".into());
        }
        if locations.len() == 1 && !self.is_as_described(access, reach, location) {
            return Err("this access breaks what is promised of its pointer".into());
        }
        Ok(())
    }

    fn is_in_its_object(&self, Touched { site, address, size }: Touched, reach: u64) -> bool {
        let may_be_base = |&base: &Base| {
            let pointer = match base {
                Base::Param(value) => self.pointer(value).unwrap_or(address),
                Base::Object(object) => self.program.layout.places[object].start,
                Base::Outside => address,
            };
            self.is_in_one_object(pointer, address, u64::from(size) + reach)
        };
        self.program.facts.bases(site).unwrap_or(&[Base::Outside]).iter().any(may_be_base)
    }

    /// Whether the object is large enough, and the access as far from each parameter as is said.
    fn is_as_described(&self, access: Touched, reach: u64, location: &Location) -> bool {
        let (pointer, layout) = (&location.pointer, &self.program.layout);
        let has_room = |object: Object| {
            let place = &layout.places[object];
            place.end - place.start >= pointer.least_size
                && access.address - place.start >= pointer.least_offset
        };
        let is_kept = |bound: &Bound| {
            let param = bound.param.and_then(|at| self.pointer(self.function().params[at].value));
            let Some((param, bytes)) = param.zip(location.bytes) else { return true };
            let least = bound.distance.least + i128::from(location.offset);
            let past = (i128::from(access.address) - i128::from(param) - least).cast_unsigned();
            let span = bound.distance.greatest.abs_diff(bound.distance.least);
            let vscale = location.vscale.map_or(1, |it| it.greatest.cast_unsigned());
            (past & mask(pointer.bits)) + u128::from(reach) < span + u128::from(bytes) * vscale
        };
        !location.is_exact
            || layout.object_at(access.address).is_none_or(has_room)
                && pointer.bounds.iter().all(is_kept)
    }
}

/// Whether `prim` of two numbers of `bits` bits does not fit in as many.
#[inline]
pub(crate) fn overflows(prim: Prim, operands: [u128; 2], bits: u32, is_signed: bool) -> bool {
    let number = |it: u128| if is_signed { signed(it, bits) } else { it.cast_signed() };
    let [a, b] = operands.map(number);
    let exact = match prim {
        Prim::Add => a.checked_add(b),
        Prim::Sub => a.checked_sub(b),
        Prim::Mul => a.checked_mul(b),
        _ => a.checked_mul(1 << operands[1].min(bits.into())),
    };
    exact.is_none_or(|exact| number(exact.cast_unsigned() & mask(bits)) != exact)
}
