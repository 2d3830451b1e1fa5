//! Triton's tiles, and its accesses to global memory.
//!
//! In a run, a tile is its first lane. In a proof it is one opaque value, with two refinements that
//! let it follow the constants that the pipeliner folds and the masks that it adds:
//!
//! - Tiles of pointers and of wide integers add and multiply as any one of their lanes does.
//! - A mask is a scalar condition, and an opaque rest that it is conjoined with.
//!
//! A tile's access is one access at an opaque function of its pointers and that rest, guarded by
//! that condition. So two are the same only if those are, and apart only if their bases are.

mod ghost;
mod shared;

use pipeproof_ir::{self as ir, Access, Op, Prim, Value};
pub(super) use shared::SharedMemory;

use super::opaque::parts;
use super::{Bundle, Lowerer, Outcome, Purpose, WORD};
use crate::types::Type;

/// The rest of a mask that is only a scalar condition.
const ALL_LANES: i128 = -1;

/// An access to global memory.
struct Footprint {
    address: Value,
    guard: Value,
    /// The opaque part of the mask, if it has one.
    lanes: Option<Value>,
    /// Of the value that is loaded or stored.
    ty: Type,
}

fn is_linear(element: &Type) -> bool {
    matches!(element, Type::Int(32 | 64) | Type::Pointer(_))
}

impl Lowerer<'_> {
    /// Whether a tile is its first lane. Other dialects' tensors are opaque in a run too.
    fn has_first_lanes(&self) -> bool {
        self.purpose == Purpose::Run && self.is_triton()
    }

    pub(super) fn tile_parts(&self, element: &Type) -> Vec<ir::Type> {
        match element.scalar() {
            Some(lane) if self.has_first_lanes() || self.is_triton() && is_linear(element) => {
                vec![lane]
            }
            Some(ir::Type::BOOL) if self.is_triton() => vec![ir::Type::BOOL, WORD],
            _ => vec![WORD],
        }
    }

    /// Whether it is a mask in two parts.
    pub(super) fn is_factored(&self, ty: &Type) -> bool {
        ty.is_tile() && self.tile_parts(ty.element()).len() == 2
    }

    fn is_all_lanes(&mut self, rest: Value) -> bool {
        rest == self.number(WORD, ALL_LANES)
    }

    pub(super) fn splat(&mut self, scalar: Value, ty: Type) -> Bundle {
        let parts = match self.is_factored(&ty) {
            true => vec![scalar, self.number(WORD, ALL_LANES)],
            false if self.has_first_lanes() || self.is_triton() && is_linear(ty.element()) => {
                vec![scalar]
            }
            false => vec![self.opaque(&format!("splat : {}", ty.plain()), WORD, &[scalar])],
        };
        Bundle { is_uniform: true, ..Bundle::new(ty, parts) }
    }

    /// The operations of `arith` that a proof sees through.
    pub(super) fn on_tiles(
        &mut self,
        name: &str,
        operands: &[Bundle],
        ty: &Type,
    ) -> Option<Bundle> {
        if !self.is_triton() || !self.op.attributes.is_empty() || !ty.is_tile() {
            return None;
        }
        let are_linear =
            operands.iter().map(|it| &it.ty).chain([ty]).all(|it| is_linear(it.element()));
        let values = match (name, &parts(operands)[..]) {
            ("andi", &[a, a_rest, b, b_rest]) if self.is_factored(ty) => {
                let rest = match [a_rest, b_rest].map(|it| self.is_all_lanes(it)) {
                    [true, _] => b_rest,
                    [_, true] => a_rest,
                    _ => self.opaque(
                        &format!("arith.andi : {}", ty.plain()),
                        WORD,
                        &[a_rest, b_rest],
                    ),
                };
                vec![self.binary(Prim::And, a, b), rest]
            }
            ("addi" | "subi" | "muli" | "extsi", args) if are_linear => {
                self.on_integers(name, args, ty.element().scalar()?.bits())?
            }
            _ => return None,
        };
        let is_uniform = operands.iter().all(|it| it.is_uniform);
        Some(Bundle { is_uniform, ..Bundle::new(ty.clone(), values) })
    }

    /// An opaque function of `args`, whose first is of its type. A pointer keeps its base.
    fn derived(&mut self, name: &str, args: &[Value]) -> Value {
        let ty = self.ty(args[0]);
        if ty != self.out.pointer() {
            return self.opaque(name, ty, args);
        }
        let offset = self.opaque(name, WORD, args);
        self.binary(Prim::Add, args[0], offset)
    }

    /// A tile of type `ty` with the elements of `source`, and the same first lane.
    fn rearranged(&mut self, name: &str, source: &Bundle, ty: Type) -> Bundle {
        let (mut values, last) = (source.parts.clone(), source.parts.len() - 1);
        let is_scalar = match self.is_factored(&ty) {
            true => self.is_all_lanes(values[last]),
            false => source.is_uniform && is_linear(ty.element()),
        };
        if !is_scalar && !self.has_first_lanes() {
            let name = format!("{name} : {} -> {}", source.ty.plain(), ty.plain());
            values[last] = self.derived(&name, &[values[last]]);
        }
        Bundle { is_uniform: source.is_uniform, ..Bundle::new(ty, values) }
    }

    fn transposition(&self) -> String {
        format!("tt.trans {}", self.op.list("order").unwrap_or_default().join(","))
    }

    pub(super) fn triton(&mut self, operands: &[Bundle]) -> Outcome<Option<Vec<Bundle>>> {
        let op = self.op;
        let result = match (&*op.name, operands) {
            _ if !self.is_triton() => return Ok(None),
            ("tt.get_program_id" | "tt.get_num_programs", []) => {
                let name =
                    format!("{}{}", &op.name["tt.get_".len()..], op.number("axis").unwrap_or(0));
                let input = self.hidden_input(&name, &name, ir::Type::int(31));
                let least = i128::from(op.name == "tt.get_num_programs");
                let number = self.resize(input, 32, Prim::ZExt);
                let number =
                    if least == 0 { number } else { self.binary_with(Prim::UMax, number, least) };
                Bundle::new(Type::Int(32), vec![number])
            }
            ("tt.make_range", []) => {
                let (ty, lane) = (self.result_type()?, ir::Type::int(32));
                let start = op.number("start").ok_or_else(|| self.malformed("has no start"))?;
                let position = match self.purpose {
                    Purpose::Run => self.number(lane, 0),
                    Purpose::Proof => {
                        self.opaque(&format!("tt.make_range : {}", ty.plain()), lane, &[])
                    }
                };
                Bundle::new(ty, vec![self.binary_with(Prim::Add, position, start)])
            }
            ("tt.splat", [only]) if only.ty.scalar().is_some() => {
                self.splat(only.parts[0], self.result_type()?)
            }
            ("ttg.convert_layout", [only]) => Bundle { ty: self.result_type()?, ..only.clone() },
            ("tt.broadcast" | "tt.expand_dims", [only]) if only.ty.is_tile() => {
                self.rearranged(&self.description(&[]), only, self.result_type()?)
            }
            ("tt.trans", [only]) if only.ty.is_tile() => {
                self.rearranged(&self.transposition(), only, self.result_type()?)
            }
            ("tt.addptr", [pointer, offset]) => {
                let (Type::Pointer(element), Type::Int(_)) =
                    (pointer.ty.element(), offset.ty.element())
                else {
                    return Err(self.unmodelled("with these types"));
                };
                let bytes = element.scalar().map_or(1, ir::Type::bytes);
                let count = match offset.ty.is_tile()
                    && !is_linear(offset.ty.element())
                    && !self.has_first_lanes()
                {
                    true => self.opaque(
                        &format!("offsets : {}", offset.ty.plain()),
                        WORD,
                        &offset.parts,
                    ),
                    false => self.resize(offset.parts[0], 64, Prim::SExt),
                };
                let distance = self.binary_with(Prim::Mul, count, bytes.into());
                let moved = self.binary(Prim::Add, pointer.parts[0], distance);
                let is_uniform = pointer.is_uniform && offset.is_uniform;
                Bundle { is_uniform, ..Bundle::new(pointer.ty.clone(), vec![moved]) }
            }
            ("tt.load", [pointer, rest @ ..]) if rest.len() <= 2 => {
                let Some(footprint) = self.footprint(pointer, rest.first()) else {
                    return Ok(None);
                };
                self.load_global(&footprint, rest.get(1))?.0
            }
            ("tt.store", [pointer, value, mask @ ..]) if mask.len() <= 1 => {
                let footprint =
                    self.footprint(pointer, mask.first()).filter(|it| it.ty == value.ty);
                let Some(Footprint { address, guard, .. }) = footprint else { return Ok(None) };
                self.check_sources(address, guard);
                let mut stored = value.parts[0];
                // Lanes may share an address, so a load need not give back the tile that was stored.
                if value.ty.is_tile() && self.purpose == Purpose::Proof {
                    let name = format!("stored : {}", value.ty.plain());
                    stored = self.derived(&name, &[stored, address]);
                }
                let args = self.guarded(&[address, stored], guard);
                self.out.define(&[], Op::Store(<_>::default()), &args);
                return Ok(Some(Vec::new()));
            }
            _ => return self.shared_memory(operands),
        };
        Ok(Some(vec![result]))
    }

    fn footprint(&mut self, pointer: &Bundle, mask: Option<&Bundle>) -> Option<Footprint> {
        let Type::Pointer(element) = pointer.ty.element() else { return None };
        element.bytes()?;
        if mask.is_some_and(|it| it.ty != pointer.ty.of(Type::BOOL)) {
            return None;
        }
        let (always, all) = (self.truth(true), self.number(WORD, ALL_LANES));
        let guard = mask.map_or(always, |it| it.parts[0]);
        let lanes = mask.and_then(|it| it.parts.get(1).copied()).filter(|&it| it != all);
        let mut address = pointer.parts[0];
        if pointer.ty.is_tile() && self.purpose == Purpose::Proof {
            let name = format!("addresses : {}", pointer.ty.plain());
            address = self.derived(&name, &[address, lanes.unwrap_or(all)]);
        }
        Some(Footprint { address, guard, lanes, ty: pointer.ty.of((**element).clone()) })
    }

    /// The value, and where the load is. Lanes that are masked off have `other`.
    fn load_global(
        &mut self,
        footprint: &Footprint,
        other: Option<&Bundle>,
    ) -> Outcome<(Bundle, ir::Site)> {
        let &Footprint { address, guard, lanes, ref ty } = footprint;
        let other = other.map(|it| self.expect(Some(it), ty)).transpose()?;
        let volatile =
            self.op.attribute("isVolatile") == Some("true") || self.op.spelling.contains("olatile");
        let (site, held) = (self.next_site(), self.part_types(ty)[0]);
        let load = Op::Load(Access { volatile, ..Access::default() }.into());
        let mut value = self.out.compute(load, held, &self.guarded(&[address], guard));
        if let (Some(lanes), Some(other)) = (lanes, other) {
            value = self.opaque(&format!("blend : {}", ty.plain()), held, &[lanes, value, other]);
        }
        // A disabled load gives zero, which must not pass for a number.
        let is_number =
            self.purpose == Purpose::Proof && (!ty.is_tile() || is_linear(ty.element()));
        let junk = (is_number && other.is_none()).then(|| self.opaque("masked off", held, &[]));
        let value = other.or(junk).map_or(value, |it| self.select(guard, value, it));
        Ok((Bundle::new(ty.clone(), vec![value]), site))
    }
}
