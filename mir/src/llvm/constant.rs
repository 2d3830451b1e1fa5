//! The sizes of LLVM's types, and the bytes of its constants.

use std::sync::Arc;

use super::Module;
use crate::limits::{MAX_CONSTANT_BYTES, MAX_NESTING};
use crate::text;

/// A type, as it lies in memory.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) size: u64,
    /// `None` where the supported targets disagree.
    alignment: Option<u64>,
    kind: TypeKind,
}

#[derive(Debug)]
enum TypeKind {
    Integer(ByteOrder),
    Float(ByteOrder),
    Sequence(u64, Box<Layout>),
    Fields(Vec<(u64, Layout)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum ByteOrder {
    Little,
    Big,
}

/// Reads types, and gives up on one that expands to too many others.
struct Types<'m> {
    module: &'m Module<'m>,
    pointer_bytes: u64,
    /// Otherwise only bytes, and arrays of them, have a known layout.
    is_usual: bool,
    budget: u32,
}

impl Module<'_> {
    /// The type that `text` starts with, and the trimmed rest.
    pub(super) fn layout<'t>(&self, text: &'t str, pointer_bits: u32) -> Option<(Layout, &'t str)> {
        let (pointer_bytes, is_usual) =
            (u64::from(pointer_bits / 8), self.has_usual_layout(pointer_bits));
        Types { module: self, pointer_bytes, is_usual, budget: 100_000 }.read(text, 0)
    }

    /// The size of a typed constant, and its bytes unless some are an address.
    pub(crate) fn constant(
        &self,
        text: &str,
        pointer_bits: u32,
    ) -> (Option<u64>, Option<Arc<[u8]>>) {
        let Some((layout, value)) = self.layout(text, pointer_bits) else { return (None, None) };
        (Some(layout.size), layout.bytes(value))
    }
}

impl Types<'_> {
    fn read<'t>(&mut self, text: &'t str, depth: usize) -> Option<(Layout, &'t str)> {
        self.budget = self.budget.checked_sub(1).filter(|_| depth < MAX_NESTING)?;
        let (layout, rest) = match text::bracketed(text) {
            Some((inside, rest)) if text.starts_with("<{") => {
                (self.fields(text::bracketed(inside)?.0, true, depth)?, rest)
            }
            Some((inside, rest)) if text.starts_with('{') => {
                (self.fields(inside, false, depth)?, rest)
            }
            Some((inside, rest)) => (self.sequence(inside, text.starts_with('<'), depth)?, rest),
            None if text.starts_with('%') => {
                let (name, rest) = text::name(&text[1..]);
                (self.read(self.module.types.get(name)?, depth + 1)?.0, rest)
            }
            None => {
                let (name, rest) = text::name(text);
                (self.scalar(name)?, rest)
            }
        };
        let rest = rest.trim_ascii_start();
        // These make it a part of some other type.
        (!rest.starts_with(['*', '(']) && !rest.starts_with("addrspace")).then_some((layout, rest))
    }

    fn scalar(&self, name: &str) -> Option<Layout> {
        let order = if self.module.is_big_endian { ByteOrder::Big } else { ByteOrder::Little };
        let (size, kind) = match name {
            "i8" => (1, TypeKind::Integer(order)),
            _ if !self.is_usual => return None,
            "i16" => (2, TypeKind::Integer(order)),
            "i32" => (4, TypeKind::Integer(order)),
            "i64" => (8, TypeKind::Integer(order)),
            "i128" => (16, TypeKind::Integer(order)),
            "ptr" => (self.pointer_bytes, TypeKind::Integer(order)),
            "half" | "bfloat" => (2, TypeKind::Float(order)),
            "float" => (4, TypeKind::Float(order)),
            "double" => (8, TypeKind::Float(order)),
            _ => return None,
        };
        Some(Layout { size, alignment: (size <= 8).then_some(size), kind })
    }

    fn sequence(&mut self, inside: &str, is_vector: bool, depth: usize) -> Option<Layout> {
        let (count, element) = inside.split_once('x')?;
        let count: u64 = count.trim_ascii().parse().ok()?;
        let (element, _) = self.read(element.trim_ascii(), depth + 1)?;
        let size = count.checked_mul(element.size)?;
        // An empty array stands for one of unknown length, and an odd vector is padded.
        if count == 0 || is_vector && !size.is_power_of_two() {
            return None;
        }
        let alignment = element.alignment.filter(|_| !is_vector);
        Some(Layout { size, alignment, kind: TypeKind::Sequence(count, Box::new(element)) })
    }

    fn fields(&mut self, inside: &str, is_packed: bool, depth: usize) -> Option<Layout> {
        let (mut size, mut greatest, mut fields) =
            self.is_usual.then_some((0u64, 1, Vec::new()))?;
        for item in text::items(inside) {
            let (field, _) = self.read(item, depth + 1)?;
            let alignment = if is_packed { 1 } else { field.alignment? };
            let offset = size.checked_next_multiple_of(alignment)?;
            (size, greatest) = (offset.checked_add(field.size)?, greatest.max(alignment));
            fields.push((offset, field));
        }
        let size = size.checked_next_multiple_of(greatest)?;
        Some(Layout { size, alignment: Some(greatest), kind: TypeKind::Fields(fields) })
    }
}

impl Layout {
    /// The offset and the type of an element or a field.
    pub(super) fn member(&self, index: u64) -> Option<(u64, &Layout)> {
        match &self.kind {
            TypeKind::Sequence(count, element) if index < *count => {
                Some((index * element.size, element))
            }
            TypeKind::Fields(fields) => fields.get(index as usize).map(|(at, field)| (*at, field)),
            _ => None,
        }
    }

    /// The bytes of the constant that `value` spells.
    pub(super) fn bytes(&self, value: &str) -> Option<Arc<[u8]>> {
        let mut bytes = vec![0; (self.size <= MAX_CONSTANT_BYTES).then_some(self.size as usize)?];
        self.encode(value, &mut bytes)?;
        Some(bytes.into())
    }

    fn encode(&self, value: &str, bytes: &mut [u8]) -> Option<()> {
        let bits = match &self.kind {
            // llc writes zeros for the undefined parts of a constant.
            _ if matches!(value, "zeroinitializer" | "null" | "undef" | "poison") => {
                return Some(());
            }
            TypeKind::Integer(_) => value.parse::<i128>().ok()?.cast_unsigned(),
            TypeKind::Float(_) => float_bits(value, self.size)?.into(),
            TypeKind::Sequence(..) if value.starts_with("c\"") => {
                let string = text::unescaped_bytes(text::name(&value[1..]).0);
                return (string.len() == bytes.len()).then(|| bytes.copy_from_slice(&string));
            }
            TypeKind::Sequence(count, _) if value.starts_with("splat") => {
                let (item, _) = text::bracketed(text::word(value).1)?;
                return self.encode_members((0..*count).map(|_| item), bytes);
            }
            _ => {
                let (inside, _) = text::bracketed(
                    value.strip_prefix('<').filter(|it| it.starts_with('{')).unwrap_or(value),
                )?;
                return self.encode_members(text::items(inside), bytes);
            }
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
        if let TypeKind::Integer(ByteOrder::Big) | TypeKind::Float(ByteOrder::Big) = self.kind {
            bytes.reverse();
        }
        Some(())
    }

    fn encode_members<'t>(
        &self,
        items: impl Iterator<Item = &'t str>,
        bytes: &mut [u8],
    ) -> Option<()> {
        let mut count = 0;
        for item in items {
            let (offset, member) = self.member(count)?;
            let value = item[text::find_outside(item, |at| at[0] == b' ')?..].trim_ascii();
            member.encode(value, &mut bytes[offset as usize..][..member.size as usize])?;
            count += 1;
        }
        self.member(count).is_none().then_some(())
    }
}

/// LLVM 22 spells a `float` as the `double` of the same value, in decimal or by its bits. Later
/// releases give a number's own bits after `f0x`, or the shortest decimal that rounds to it.
fn float_bits(value: &str, size: u64) -> Option<u64> {
    if let Some(digits) = value.strip_prefix("f0x") {
        return u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() as u64 == 2 * size);
    }
    if size == 2 {
        return u64::from_str_radix(value.strip_prefix("0x")?.strip_prefix(['H', 'R'])?, 16).ok();
    }
    let double = match value.strip_prefix("0x") {
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None if size == 4 => {
            return value
                .parse::<f32>()
                .ok()
                .filter(|it| !it.is_nan())
                .map(|it| it.to_bits().into());
        }
        None => value.parse().ok().filter(|it: &f64| !it.is_nan())?,
    };
    match size {
        8 => Some(double.to_bits()),
        _ => (!double.is_nan()).then(|| (double as f32).to_bits().into()),
    }
}
