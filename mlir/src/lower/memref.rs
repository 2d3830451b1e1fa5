//! `memref`. A memref is the address of its first element, and what its type leaves open of its
//! sizes and strides.

use pipeproof_ir::{
    self as ir, Aliasing, Base, CaveatKind, Cfg, Object, ObjectData, ObjectKind, Op, Prim,
    Relation, Value, ValueKind,
};

use super::{Bundle, Lowerer, Outcome, Purpose, Refusal, WORD};
use crate::syntax::{Operation, integer};
use crate::types::{Extent, Type};
use crate::{Error, Trap};

/// The outer size of an argument, in a run of a function that never asks for it.
const AMPLE: i128 = 1 << 32;

const SAYS_MORE: &str = "to a type that says more than is known";

/// A memref with all its sizes and strides spelt out.
pub(super) struct View {
    start: Value,
    pub sizes: Vec<Value>,
    strides: Vec<Value>,
    pub element: Type,
    bytes: u32,
}

/// Whether it may observe a memref's sizes, as a return, a call or any other effect does.
fn reads_sizes(op: &Operation) -> bool {
    match op.name.split_once('.').unwrap_or_default() {
        ("vector", "transfer_read" | "transfer_write") => {
            op.list("in_bounds").is_none_or(|it| it.contains(&"false"))
        }
        ("scf" | "cf" | "arith", _)
        | ("vector", "load" | "store" | "maskedload" | "maskedstore")
        | ("memref", "load" | "store" | "cast" | "subview" | "get_global")
        | ("memref", "alloc" | "alloca" | "dealloc") => false,
        _ => op.written_types.contains("memref<"),
    }
}

/// Whether a cast's result has a fixed offset where its operand has none.
fn states_open_offset(cast: &Operation) -> bool {
    let is_open = |types: &String| types.contains("offset:?");
    is_open(&cast.written_types) && !cast.result_types.iter().any(is_open)
}

impl Lowerer<'_> {
    /// Adds the parts of an argument that come after its first.
    pub(super) fn complete_argument(&mut self, position: usize, name: &str, argument: &mut Bundle) {
        let input = |this: &mut Self, part: String, ty| {
            this.hidden_input(&format!("{position}.{part}"), &format!("{name}.{part}"), ty)
        };
        let Type::MemRef { sizes, strides, .. } = &argument.ty else {
            for (lane, ty) in self.part_types(&argument.ty).into_iter().enumerate().skip(1) {
                argument.parts.push(input(self, format!("lane{lane}"), ty));
            }
            return;
        };
        let text = &self.function.regions[0][0].arguments[position].1;
        let (is_strided, is_read) = (text.contains("strided<"), self.function.any(&reads_sizes));
        let mut all_sizes = Vec::new();
        for (axis, size) in sizes.iter().enumerate() {
            all_sizes.push(match *size {
                Some(size) => self.number(WORD, size.into()),
                None if axis == 0 && !is_read => match self.purpose {
                    Purpose::Sketch | Purpose::Run => self.number(WORD, AMPLE),
                    // No input, since the solver steers a run only if the two have the same ones.
                    Purpose::Proof => {
                        self.opaque(&format!("size of argument {position}"), WORD, &[])
                    }
                },
                None => {
                    // No size is negative.
                    let size = input(self, format!("size{axis}"), ir::Type::int(63));
                    self.resize(size, 64, Prim::ZExt)
                }
            });
        }
        argument
            .parts
            .extend(sizes.iter().zip(&all_sizes).filter(|it| it.0.is_none()).map(|it| *it.1));
        for axis in (0..strides.len()).filter(|&it| strides[it].is_none()) {
            let inner = all_sizes[axis + 1..].iter().copied();
            let product = inner.reduce(|a, b| self.binary(Prim::Mul, a, b)).filter(|_| !is_strided);
            argument
                .parts
                .push(product.unwrap_or_else(|| input(self, format!("stride{axis}"), WORD)));
        }
    }

    pub(super) fn view(&mut self, memref: &Bundle) -> Option<View> {
        let Type::MemRef { sizes, strides, element } = &memref.ty else { return None };
        let mut open = memref.parts[1..].iter().copied();
        let [sizes, strides] = [sizes, strides].map(|extents| {
            let value =
                |it: &Extent| it.map(|it| self.number(WORD, it.into())).or_else(|| open.next());
            extents.iter().map(value).collect::<Option<Vec<_>>>()
        });
        let (start, bytes) = (memref.parts[0], element.bytes()?);
        Some(View { start, sizes: sizes?, strides: strides?, element: (**element).clone(), bytes })
    }

    /// `view` as a memref of the result's type.
    fn viewed(&mut self, view: &View) -> Outcome<Option<Bundle>> {
        let ty = self.result_type()?;
        let Type::MemRef { sizes, strides, element } = &ty else { return Ok(None) };
        if sizes.len() != view.sizes.len() || **element != view.element {
            return Ok(None);
        }
        let mut parts = vec![view.start];
        for (extent, &value) in
            sizes.iter().chain(strides).zip(view.sizes.iter().chain(&view.strides))
        {
            match *extent {
                None => parts.push(value),
                Some(it) if self.number(WORD, it.into()) == value => {}
                Some(_) => return Err(self.unmodelled(SAYS_MORE)),
            }
        }
        Ok(Some(Bundle::new(ty, parts)))
    }

    pub(super) fn indices(&self, view: &View, operands: &[Bundle]) -> Outcome<Vec<Value>> {
        (0..view.sizes.len()).map(|axis| self.expect(operands.get(axis), &Type::INDEX)).collect()
    }

    fn address(&mut self, view: &View, indices: &[Value]) -> Value {
        let key = (self.out.current, [&[view.start], indices, &view.strides].concat());
        if let Some(&known) = self.addresses.get(&key) {
            return known;
        }
        let address =
            indices.iter().zip(&view.strides).fold(view.start, |address, (&index, &stride)| {
                let step = self.binary_with(Prim::Mul, stride, view.bytes.into());
                let offset = self.binary(Prim::Mul, index, step);
                self.binary(Prim::Add, address, offset)
            });
        *self.addresses.entry(key).or_insert(address)
    }

    /// The address of an access. A proof needs no bounds: AFTER may touch only what BEFORE does.
    fn checked_address(&mut self, view: &View, indices: &[Value], guard: Value) -> Value {
        if self.purpose != Purpose::Proof {
            for (&index, &size) in indices.iter().zip(&view.sizes) {
                let is_outside = self.compare(Relation::Uge, index, size);
                let condition = self.binary(Prim::And, guard, is_outside);
                self.trap(Trap::Bounds, condition);
            }
        }
        self.address(view, indices)
    }

    pub(super) fn load_element(&mut self, view: &View, indices: &[Value], guard: Value) -> Value {
        let address = self.checked_address(view, indices, guard);
        let ty = view.element.scalar().unwrap_or(WORD);
        self.out.compute(Op::Load(<_>::default()), ty, &self.guarded(&[address], guard))
    }

    pub(super) fn store_element(
        &mut self,
        view: &View,
        indices: &[Value],
        value: Value,
        guard: Value,
    ) {
        let address = self.checked_address(view, indices, guard);
        self.out.define(&[], Op::Store(<_>::default()), &self.guarded(&[address, value], guard));
    }

    pub(super) fn memref(
        &mut self,
        name: &str,
        operands: &[Bundle],
    ) -> Outcome<Option<Vec<Bundle>>> {
        match name {
            "alloc" | "alloca" if self.depth > 1 => return Ok(None),
            "alloc" | "alloca" | "get_global" => return self.object(name),
            _ => {}
        }
        let position = usize::from(name == "store");
        let Some(view) = operands.get(position).and_then(|it| self.view(it)) else {
            return Ok(None);
        };
        let (rest, always) = (&operands[position + 1..], self.truth(true));
        Ok(match name {
            "load" => {
                let value = self.load_element(&view, &self.indices(&view, rest)?, always);
                Some(vec![Bundle::new(view.element, vec![value])])
            }
            "store" => {
                let value = self.expect(operands.first(), &view.element)?;
                self.store_element(&view, &self.indices(&view, rest)?, value, always);
                Some(Vec::new())
            }
            "dim" => {
                let axis = self.out.function.constant(self.expect(rest.first(), &Type::INDEX)?);
                let size = axis.and_then(|it| view.sizes.get(it as usize));
                let size = size.ok_or_else(|| self.unmodelled("of an axis that is not known"))?;
                Some(vec![Bundle::new(Type::INDEX, vec![*size])])
            }
            // A view has no offset of its own, and an access goes by the one that the type states.
            "cast" if states_open_offset(self.op) => return Err(self.unmodelled(SAYS_MORE)),
            "cast" => self.viewed(&view)?.map(|it| vec![it]),
            "subview" => self.subview(&view, rest)?.map(|it| vec![it]),
            "dealloc" => match self.out.function.values[view.start].kind {
                ValueKind::Address(object) if self.depth == 1 && self.is_on_heap(object) => {
                    self.freed.push((object, self.next_site(), self.op.line));
                    Some(Vec::new())
                }
                _ => None,
            },
            _ => None,
        })
    }

    fn subview(&mut self, source: &View, operands: &[Bundle]) -> Outcome<Option<Bundle>> {
        let (op, mut open) = (self.op, operands.iter());
        let mut list = |name| -> Outcome<Vec<Value>> {
            let items = op.list(name).filter(|it| it.len() == source.sizes.len());
            let items = items.ok_or_else(|| self.malformed("has lists of the wrong length"))?;
            let value = |item| match integer(item).filter(|&it| it != i64::MIN.into()) {
                Some(number) => Ok(self.number(WORD, number)),
                None => self.expect(open.next(), &Type::INDEX),
            };
            items.into_iter().map(value).collect()
        };
        let (offsets, sizes, steps) =
            (list("static_offsets")?, list("static_sizes")?, list("static_strides")?);
        let Type::MemRef { sizes: kept, strides: stated, .. } = self.result_type()? else {
            return Ok(None);
        };
        let (start, element) = (self.address(source, &offsets), source.element.clone());
        let mut view = View { start, sizes: Vec::new(), strides: Vec::new(), element, ..*source };
        let one = self.number(WORD, 1);
        for ((size, step), &stride) in sizes.into_iter().zip(steps).zip(&source.strides) {
            // An axis of size 1 may be dropped, and if it is kept its stride is never used.
            let axis = view.sizes.len();
            if size != one || kept.get(axis) == Some(&Some(1)) {
                let unused = stated.get(axis).copied().flatten().filter(|_| size == one);
                let unused = unused.map(|it| self.number(WORD, it.into()));
                view.sizes.push(size);
                view.strides.push(unused.unwrap_or_else(|| self.binary(Prim::Mul, stride, step)));
            }
        }
        self.viewed(&view)
    }

    /// A global, or an array of a fixed size that is allocated once.
    fn object(&mut self, name: &str) -> Outcome<Option<Vec<Bundle>>> {
        let ty = self.result_type()?;
        let Type::MemRef { sizes, element, .. } = &ty else { return Ok(None) };
        let times = |all: u64, size: &Extent| all.checked_mul((*size)? as u64);
        let size = element.bytes().and_then(|bytes| sizes.iter().try_fold(bytes.into(), times));
        if size.is_none() || self.op.result_types[0].contains("strided<") {
            return Ok(None);
        }
        let objects = &self.out.function.objects;
        let data = match self.op.attribute("name").filter(|_| name == "get_global") {
            Some(name) => ObjectData {
                name: name.trim_start_matches('@').into(),
                kind: ObjectKind::Global,
                size,
            },
            None => {
                let stem = format!("{name}.{element}.{}.", size.unwrap_or(0));
                let count = objects.values().filter(|it| it.name.starts_with(&stem)).count();
                ObjectData {
                    name: format!("{stem}{count}").into(),
                    kind: ObjectKind::Private,
                    size,
                }
            }
        };
        let known = objects.iter().find(|it| *it.1 == data).map(|it| it.0);
        let object: Object = known.unwrap_or_else(|| self.out.object(data));
        Ok(Some(vec![Bundle::new(ty, vec![self.out.address(object)])]))
    }

    fn is_on_heap(&self, object: Object) -> bool {
        let data = &self.out.function.objects[object];
        data.kind == ObjectKind::Private && data.name.starts_with("alloc.")
    }

    /// Checks that nothing may touch an array once it is freed. Frees are in no loop or branch, so
    /// what comes after one is in the rest of its block or in the blocks that this leads to.
    pub(super) fn check_frees(&mut self) -> Outcome<()> {
        let (function, mut escaped) = (&self.out.function, Vec::new());
        for (position, &(object, free, line)) in self.freed.iter().enumerate() {
            let cfg = Cfg::new(function);
            let aliasing = Aliasing::new(function, &cfg);
            let blocks = cfg.order().iter().skip_while(|&&it| it != free.block);
            let mut later = blocks.flat_map(|&it| function.insts(it)).filter(|(site, inst)| {
                !inst.is_pure() && (site.block != free.block || site.index >= free.index)
            });
            let base = Base::Object(object);
            let touches = later.find(|(site, inst)| match inst.access() {
                Some(_) => aliasing.bases(*site).is_none_or(|it| it.contains(&base)),
                None => aliasing.escapes(object),
            });
            let again =
                self.freed[..position].iter().any(|it| it.0 == object).then_some(function.line);
            if let Some(line) = touches.map(|it| it.1.line).or(again) {
                let cause = "an array may be used after its `memref.dealloc`";
                return Err(Refusal::Unmodelled(Error::new(line, cause)));
            }
            escaped.extend(
                aliasing.escapes(object).then(|| (function.objects[object].name.clone(), line)),
            );
        }
        // Whoever was given the array may keep it, or free it too.
        for (name, line) in escaped {
            let cause = format!("`memref.dealloc` frees {name}, which other code was given");
            self.caveat(CaveatKind::Unchecked, line, cause);
        }
        Ok(())
    }
}
