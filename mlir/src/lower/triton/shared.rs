//! Shared memory, and the asynchronous copies and dots that use it.
//!
//! An immutable buffer is the tile that it holds. A mutable one is an address: its own, or that of
//! one of its slots. What is done to those becomes [`Event`]s for a proof, and code for a run.

use pipeproof_ir::{self as ir, Prim, Relation, Value};

use super::ghost::Ghosts;
use crate::Trap;
use crate::lower::{Bundle, Lowerer, Outcome, Purpose};
use crate::rings::{Event, Protocol, Queue, SLOT_BYTES};
use crate::syntax::Operation;
use crate::types::Type;

const MAX_SLOTS: i64 = 16;

#[derive(Default)]
pub(in crate::lower) struct SharedMemory {
    pub protocol: Protocol,
    pub(super) ghosts: Ghosts,
    has_async_dots: bool,
}

fn is_async_dot(op: &Operation) -> bool {
    op.name == "ttng.warp_group_dot" && op.attribute("isAsync") == Some("true")
}

fn is_mutable(bundle: &Bundle) -> bool {
    matches!(bundle.ty, Type::Shared { is_mutable: true, .. })
}

impl SharedMemory {
    pub(in crate::lower) fn new(function: &Operation) -> Self {
        Self { has_async_dots: function.any(&is_async_dot), ..Self::default() }
    }
}

impl Lowerer<'_> {
    fn event(&mut self, event: Event) {
        match self.purpose {
            Purpose::Proof => self.shared.protocol.add(self.next_site(), self.op, event),
            Purpose::Run => self.perform(event),
        }
    }

    /// Notes the tiles that the current operation reads. One may be the result of a dot in flight.
    pub(in crate::lower) fn note_uses(&mut self, operands: &[Bundle]) {
        let passes_on =
            self.op.name.starts_with("scf.") || self.op.name.starts_with("ttng.warp_group_dot");
        if !passes_on {
            operands.iter().for_each(|it| self.note_use(it));
        }
    }

    fn note_use(&mut self, operand: &Bundle) {
        if self.shared.has_async_dots && operand.ty.is_tile() {
            self.event(Event::Use(operand.parts[0]));
        }
    }

    pub(super) fn shared_memory(&mut self, operands: &[Bundle]) -> Outcome<Option<Vec<Bundle>>> {
        let (op, token) = (self.op, || Some(vec![Bundle::new(Type::Token, Vec::new())]));
        let count =
            |name| op.number(name).and_then(|it| u8::try_from(it).ok()).filter(|&it| it < u8::MAX);
        let result = match (&*op.name, operands) {
            ("ttg.local_alloc", [] | [_]) => self.allocate(operands.first())?,
            ("ttg.memdesc_index", [ring, index]) if is_mutable(ring) => self.slot(ring, index)?,
            ("ttg.memdesc_trans", [source]) if is_mutable(source) => {
                let mut view = Bundle { ty: self.result_type()?, ..source.clone() };
                view.transpositions.push(format!(
                    "{} : {} -> {}",
                    self.transposition(),
                    source.ty.plain(),
                    view.ty.plain()
                ));
                view
            }
            ("ttg.memdesc_trans", [source]) if matches!(source.ty, Type::Shared { .. }) => {
                self.rearranged(&self.transposition(), source, self.result_type()?)
            }
            ("ttg.local_load", [source, ..]) => {
                Bundle::new(self.result_type()?, vec![self.read(source)?])
            }
            ("ttg.local_store", [value, slot]) => {
                self.write(slot, value, None)?;
                return Ok(Some(Vec::new()));
            }
            ("ttg.local_dealloc", [buffer]) if is_mutable(buffer) => {
                self.event(Event::Free(buffer.parts[0]));
                return Ok(Some(Vec::new()));
            }
            ("ttg.async_copy_global_to_local", [pointer, slot, rest @ ..]) if rest.len() <= 2 => {
                let Some(footprint) = self.footprint(pointer, rest.first()) else {
                    return Ok(None);
                };
                let (value, load) = self.load_global(&footprint, rest.get(1))?;
                self.write(slot, &value, Some(load))?;
                return Ok(token());
            }
            ("ttg.async_commit_group", _) => {
                self.event(Event::Commit);
                return Ok(token());
            }
            ("ttg.async_wait", _) => {
                let newest = count("num").ok_or_else(|| self.unmodelled("with this count"))?;
                self.event(Event::Wait(Queue::Copies, newest));
                return Ok(token());
            }
            ("ttng.warp_group_dot", [_, _, _] | [_, _, _, _]) => self.warp_group_dot(operands)?,
            ("ttng.warp_group_dot_wait", _) => {
                let newest = count("pendings").ok_or_else(|| self.unmodelled("with this count"))?;
                self.event(Event::Wait(Queue::Dots, newest));
                return Ok(Some(operands.to_vec()));
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    }

    /// The type of the one value that stands for a tile in shared memory.
    fn held(&self, ty: &Type) -> Outcome<ir::Type> {
        match (ty, &self.tile_parts(ty.element())[..]) {
            (Type::Shared { .. }, &[held]) if held != self.out.pointer() => Ok(held),
            _ => Err(self.unmodelled(&format!("of {ty}"))),
        }
    }

    fn allocate(&mut self, initial: Option<&Bundle>) -> Outcome<Bundle> {
        let ty = self.result_type()?;
        let held = self.held(&ty)?;
        let Type::Shared { sizes, is_mutable: true, .. } = &ty else {
            let initial = initial.filter(|it| it.ty.plain() == ty.plain());
            let initial = initial.ok_or_else(|| self.unmodelled("with these operands"))?;
            return Ok(Bundle::new(ty, initial.parts.clone()));
        };
        let outer = sizes.first().copied().flatten().filter(|&it| it <= MAX_SLOTS);
        let slots = outer.unwrap_or(0) as usize;
        let address = match self.purpose {
            Purpose::Proof => self.shared.protocol.declare(&mut self.out, slots, held),
            Purpose::Run => self.declare_ghosts(slots),
        };
        self.event(Event::Allocate(address));
        let buffer = Bundle::new(ty, vec![address]);
        initial.map(|value| self.write(&buffer, value, None)).transpose()?;
        Ok(buffer)
    }

    fn slot(&mut self, ring: &Bundle, index: &Bundle) -> Outcome<Bundle> {
        let (mut index, ty) = (self.expect(Some(index), &Type::Int(32))?, self.result_type()?);
        let Type::Shared { sizes, .. } = &ring.ty else { return Err(self.unmodelled("")) };
        let slots = sizes
            .first()
            .copied()
            .flatten()
            .filter(|&it| it <= MAX_SLOTS && ring.transpositions.is_empty());
        let slots = slots.ok_or_else(|| self.unmodelled("of this buffer"))?;
        if self.purpose == Purpose::Run {
            let is_outside = self.compare_with(Relation::Uge, index, slots.into());
            self.trap(Trap::Bounds, is_outside);
            // The run goes on, and must not write just anywhere.
            index = self.binary_with(Prim::UMin, index, (slots - 1).into());
        }
        self.event(Event::Index { ring: ring.parts[0], index });
        let index = self.resize(index, 64, Prim::ZExt);
        let position = self.binary_with(Prim::Add, index, 1);
        let offset = self.binary_with(Prim::Mul, position, SLOT_BYTES.into());
        Ok(Bundle::new(ty, vec![self.binary(Prim::Add, ring.parts[0], offset)]))
    }

    /// With `load`, it is an asynchronous copy of what that loads.
    fn write(&mut self, slot: &Bundle, value: &Bundle, load: Option<ir::Site>) -> Outcome<()> {
        self.held(&slot.ty)?;
        if !is_mutable(slot)
            || !slot.transpositions.is_empty()
            || slot.ty.plain() != value.ty.plain()
        {
            return Err(self.unmodelled("with these types"));
        }
        self.event(Event::Write { slot: slot.parts[0], value: value.parts[0], load });
        Ok(())
    }

    fn read(&mut self, source: &Bundle) -> Outcome<Value> {
        let held = self.held(&source.ty)?;
        if !is_mutable(source) {
            return Ok(source.parts[0]);
        }
        let slot = source.parts[0];
        if self.purpose == Purpose::Run {
            return Ok(self.read_ghost(slot, held));
        }
        self.event(Event::Read(slot));
        // The operand is replaced once it is known which write this sees.
        let placeholder = self.number(held, 0);
        let value = self.out.prim(Prim::Copy, held, &[placeholder]);
        Ok(source
            .transpositions
            .iter()
            .fold(value, |value, name| self.opaque(name, held, &[value])))
    }

    fn warp_group_dot(&mut self, operands: &[Bundle]) -> Outcome<Bundle> {
        let (ty, mut args) = (operands[2].ty.clone(), Vec::new());
        let mut name = self.description(&["isAsync"]);
        for (position, operand) in operands.iter().enumerate() {
            name += &format!(" {}", if position == 2 { ty.clone() } else { operand.ty.plain() });
            match operand.ty {
                Type::Shared { .. } => args.push(self.read(operand)?),
                Type::Other(_) => return Err(self.unmodelled("with these types")),
                // Dots may be chained on one accumulator with no wait between them.
                _ if position == 2 => args.extend(&operand.parts),
                _ => {
                    self.note_use(operand);
                    args.extend(&operand.parts);
                }
            }
        }
        let result = self.opaque_results(&name, &args, &[ty]).remove(0);
        let slots = operands.iter().filter(|it| is_mutable(it)).map(|it| it.parts[0]).collect();
        let last =
            result.parts.last().copied().ok_or_else(|| self.unmodelled("with these types"))?;
        self.event(Event::Dot { slots, result: last });
        if !is_async_dot(self.op) {
            self.event(Event::Wait(Queue::Dots, 0));
        }
        Ok(result)
    }
}
