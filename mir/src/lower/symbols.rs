//! Symbols, and the objects that they name.
//!
//! An address that is built in two instructions is the sum of a high and a low part. The low part
//! is the address's own low bits, so that parts of different addresses do not add up to either.

use pipeproof_ir::{Function, Object, ObjectData, ObjectKind, Op, Type, Value};
use pipeproof_isa::Relocation;
use rustc_hash::FxHashMap;

use super::generic::Rule;
use super::{Expr, Lowering};
use crate::body::{Symbol, SymbolName};
use crate::header::StackObject;
use crate::llvm::{Global, Resolved};
use crate::{pattern, text};

/// A run takes a global's slot in the global offset table to lie this far from the global itself.
const SLOT_DISTANCE: i64 = 1 << 30;

/// PowerPC's parts are of a distance from its table of contents, which is aligned to no more.
const TOC_ALIGNMENT: u64 = 8;

/// A value that is a part of an address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AddressPart {
    Whole(Referent),
    /// The number stands for the label of the instruction that has the high part.
    High(Referent, u64),
    Low(Referent, u64),
    /// The start of the global offset table, and the distance from there.
    Table,
    Offset(Referent),
}

/// What an address is of. A value here is an object's address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Referent {
    Within(Value, i64),
    SlotOf(Value, i64),
}

impl AddressPart {
    /// What the sum of the sorted `parts` is the address of.
    pub(super) fn join(parts: &[Self]) -> Option<Referent> {
        match *parts {
            [Self::Whole(of)] | [Self::Table, Self::Offset(of)] => Some(of),
            [Self::High(of, label), low] if low == Self::Low(of, label) => Some(of),
            _ => None,
        }
    }
}

/// The objects of a function so far.
#[derive(Default)]
pub(super) struct Objects {
    by_name: FxHashMap<pipeproof_ir::Name, Object>,
    /// Where each argument that the caller has left on the stack lies, if nothing writes it.
    incoming: FxHashMap<Object, i64>,
}

/// A global's name, kept apart from those that are made up for other objects.
pub(super) fn global_name(name: pipeproof_ir::Name) -> pipeproof_ir::Name {
    let is_taken = ["stack.", "fixed-stack", "const(", "jump-table.", "global "]
        .iter()
        .any(|it| name.starts_with(it));
    if is_taken { format!("global {name}").into() } else { name }
}

impl Lowering<'_> {
    pub(super) fn object(&self, data: ObjectData) -> Object {
        let add = || self.emitter.builder.borrow_mut().object(data.clone());
        *self.objects.borrow_mut().by_name.entry(data.name.clone()).or_insert_with(add)
    }

    pub(super) fn known_object(&self, name: &str) -> Option<Object> {
        self.objects.borrow().by_name.get(name).copied()
    }

    /// What `name` points into, and how far. `None` if it could be anywhere.
    fn locate(&self, name: SymbolName) -> Option<(Global, i64)> {
        let pointer_bits = self.spec.pointer_bits;
        let (name, kind, size, alignment) = match name {
            SymbolName::Global(name) => match self.module.resolve(name, pointer_bits) {
                Resolved::Into(mut global, offset) => {
                    global.object.name = global_name(global.object.name);
                    return Some((global, offset));
                }
                Resolved::Anywhere => return None,
            },
            SymbolName::Stack(id) => {
                (format!("stack.{id}"), ObjectKind::Private, self.header.stack.get(&id)?.size, 1)
            }
            // Variable arguments, and the fields of a structure, are reached from a neighbour.
            SymbolName::FixedStack(id) => {
                let offset = self.header.fixed_stack.get(&id)?.offset;
                let object =
                    ObjectData { name: "fixed-stack".into(), kind: ObjectKind::Global, size: None };
                let lowest = self.header.fixed_stack.values().map(|it| it.offset).min()?.min(0);
                let global = Global { object, alignment: 1 };
                let object = self.object(global.object.clone());
                self.objects.borrow_mut().incoming.insert(object, lowest);
                return Some((global, offset.wrapping_sub(lowest)));
            }
            SymbolName::Constant(id) => {
                let entry = self.header.constants.get(&id)?;
                let (size, bytes) = self.module.constant(&entry.value, pointer_bits);
                (
                    format!("const({})", entry.value),
                    ObjectKind::Constant(bytes),
                    size,
                    entry.alignment,
                )
            }
            SymbolName::JumpTable(id) => {
                let width = match self.header.jump_table_kind.as_str() {
                    "block-address" => pointer_bits as usize / 8,
                    kind if kind.contains("64") => 8,
                    _ => 4,
                };
                let entries = 0..self.header.jump_tables.get(&id)?.len() as u64;
                let encode = |index: u64| match self.spec.is_big_endian {
                    true => index.to_be_bytes()[8 - width..].to_vec(),
                    false => index.to_le_bytes()[..width].to_vec(),
                };
                let bytes: Vec<u8> = entries.flat_map(encode).collect();
                let size = Some(bytes.len() as u64);
                (format!("jump-table.{id}"), ObjectKind::Constant(Some(bytes.into())), size, 1)
            }
            SymbolName::Label(_) | SymbolName::BlockAddress(_) => return None,
        };
        Some((Global { object: ObjectData { name: name.into(), kind, size }, alignment }, 0))
    }

    pub(super) fn relocations<'s>(
        &self,
        symbol: &Symbol<'s>,
    ) -> impl Iterator<Item = Option<Relocation>> + use<'s> {
        let table = self.spec.relocations;
        text::items(symbol.flags).map(move |flag| pattern::look_up(table, flag))
    }

    /// The value of a symbol as an operand: the part of its address that its flags ask for.
    pub(super) fn symbol(&self, symbol: &Symbol) -> Expr<'_> {
        let part = self.relocations(symbol).flatten().find_map(Relocation::part);
        self.symbol_part(symbol, part.unwrap_or(Relocation::Whole))
    }

    pub(super) fn symbol_part(&self, symbol: &Symbol, part: Relocation) -> Expr<'_> {
        // The low part of a pc-relative address names the instruction that has the high part.
        let labelled = match symbol.name {
            SymbolName::Label(label) if part == Relocation::Low && symbol.offset == 0 => {
                self.labelled.get_key_value(label)
            }
            _ if part == Relocation::High => {
                self.labelled.iter().find(|it| std::ptr::eq(*it.1, symbol))
            }
            _ => None,
        };
        let (label, symbol) =
            labelled.map_or((None, symbol), |(&label, &symbol)| (Some(label), symbol));
        let bits = self.spec.pointer_bits;
        let is_understood = self.relocations(symbol).all(|relocation| relocation.is_some());
        let Some((global, offset)) = self.locate(symbol.name).filter(|_| is_understood) else {
            let name = match symbol.name {
                SymbolName::Global(name)
                | SymbolName::Label(name)
                | SymbolName::BlockAddress(name) => name.to_owned(),
                SymbolName::Constant(id) => {
                    self.header.constants.get(&id).map(|it| it.value.clone()).unwrap_or_default()
                }
                other => format!("{other:?}"),
            };
            let name = format!("address of {name}{:+} ({part:?} {})", symbol.offset, symbol.flags);
            return self.emitter.emit(Op::Opaque(name.into()), &[], &[Type::pointer(bits)])[0];
        };
        let object = self.object(global.object);
        let start = self.emitter.expr(self.emitter.builder.borrow_mut().address(object));
        let offset = offset.wrapping_add(symbol.offset);
        let slot = self.relocations(symbol).flatten().find(|it| it.is_slot());
        // An offset within the alignment leaves the high part alone, and LLVM counts on that.
        let (is_signed, low_bits) = self.spec.low_part;
        let greatest = if self.is_powerpc() { TOC_ALIGNMENT } else { 1 << (low_bits - 1) };
        let within = offset.rem_euclid(global.alignment.clamp(1, greatest) as i64);
        let within = if slot.is_some() { 0 } else { within };
        let (address, of) = match slot {
            None if part == Relocation::Whole => return start + offset,
            None => (
                start + offset.wrapping_sub(within),
                Referent::Within(start.value, offset.wrapping_sub(within)),
            ),
            Some(kind) => {
                let name = if kind == Relocation::OffsetOfSlot { "offset" } else { "slot" };
                (
                    (start + offset.wrapping_add(SLOT_DISTANCE)).barrier(name),
                    Referent::SlotOf(start.value, offset),
                )
            }
        };
        // The parts of a pc-relative address depend on where the label is.
        let low = || {
            let low = address.extend_low(is_signed, low_bits);
            label.map_or(low, |label| low.barrier(label))
        };
        let (value, address_part) = match part {
            Relocation::High => (address - low(), AddressPart::High(of, text::digest(label))),
            Relocation::Low => (low(), AddressPart::Low(of, text::digest(label))),
            _ if slot == Some(Relocation::OffsetOfSlot) => (address, AddressPart::Offset(of)),
            _ => (address, AddressPart::Whole(of)),
        };
        self.address_parts.borrow_mut().push((value.value, address_part));
        if part == Relocation::Low { value + within } else { value }
    }

    /// The start of the global offset table. A run has the place of a slot in full, not from here.
    pub(super) fn offset_table(&self) -> Expr<'_> {
        let start = self.emitter.constant(self.spec.pointer_bits, 0).barrier("table");
        self.address_parts.borrow_mut().push((start.value, AddressPart::Table));
        start
    }

    /// The argument that `bits` bits in an object are a part of, and the position of that part, if
    /// the caller has left one there and nothing writes it.
    pub(super) fn stack_argument(
        &self,
        function: &Function,
        object: Object,
        offset: i64,
        bits: u32,
    ) -> Option<(Value, u32)> {
        let offset = offset.checked_add(*self.objects.borrow().incoming.get(&object)?)?;
        let end = offset.checked_add(i64::from(bits / 8))?;
        let overlaps = |it: &&StackObject| {
            it.offset < end
                && it.size.is_none_or(|size| offset < it.offset.saturating_add_unsigned(size))
        };
        // A tail call puts its own arguments there, whatever the objects say.
        let is_tail_call = |it: &Rule| it.description.is_some_and(|it| it.is_call && it.is_return);
        if !self.header.fixed_stack.values().filter(overlaps).all(|it| it.is_immutable)
            || self.rules.values().any(is_tail_call)
        {
            return None;
        }
        self.stack_arguments.borrow().iter().find_map(|&(start, value)| {
            let low = u32::try_from(offset.checked_sub(start)?).ok()?.checked_mul(8)?;
            (low.saturating_add(bits) <= function.bits(value)).then_some((value, low))
        })
    }
}
