//! Memory operands: what an instruction says about the memory that it touches.

use crate::text;

/// The flags of a target that only advise it.
const HINTS: &[&str] = &[
    "non-temporal",
    "\"aarch64-suppress-pair\"",
    "\"aarch64-strided-access\"",
    "\"riscv-nontemporal-domain-bit-0\"",
    "\"riscv-nontemporal-domain-bit-1\"",
];

/// LLVM adds offsets and sizes in 64 bits, so it may conclude anything from a greater one.
const MAX_OFFSET: i128 = 1 << 60;

/// What a memory operand's address is an offset from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Pointee<'a> {
    /// A value of the IR function, by name.
    Value(&'a str),
    /// A global, or a constant expression of LLVM IR.
    Constant(&'a str),
    /// A slot of the global offset table.
    Got,
    /// A part of the frame or a table that the IR has no name for, as it is spelt.
    Pseudo(&'a str),
    /// Nothing that is said.
    #[default]
    Unknown,
}

/// How an access is ordered with those of other threads, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Atomicity {
    #[default]
    None,
    Unordered,
    Monotonic,
    /// It orders other accesses too.
    Synchronizing,
}

/// The type of an access, as a number of elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    count: u64,
    /// `None` for a pointer.
    bits: Option<u32>,
    /// The count is multiplied by the vector length.
    pub(crate) is_scalable: bool,
}

impl Size {
    pub(crate) fn bytes(self, pointer_bits: u32) -> u64 {
        self.count.saturating_mul(self.bits.unwrap_or(pointer_bits).into()).div_ceil(8)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryOperand<'a> {
    pub(crate) text: &'a str,
    pub(crate) loads: bool,
    pub(crate) stores: bool,
    pub(crate) is_volatile: bool,
    pub(crate) is_invariant: bool,
    pub(crate) is_dereferenceable: bool,
    pub(crate) atomicity: Atomicity,
    /// It is volatile, or atomic and relaxed.
    pub(crate) is_ordered: bool,
    /// It orders other accesses too.
    pub(crate) synchronizes: bool,
    pub(crate) size: Option<Size>,
    pub(crate) pointee: Pointee<'a>,
    pub(crate) offset: i64,
    /// That of the pointee, if it is stated.
    base_alignment: Option<u64>,
    pub(crate) tbaa: Option<&'a str>,
    pub(crate) scopes: Option<&'a str>,
    pub(crate) noalias: Option<&'a str>,
    pub(crate) range: Option<&'a str>,
    /// Whatever else it says, as it is spelt: its hints, its ordering and its address spaces.
    pub(crate) remarks: Vec<&'a str>,
    /// The first word that is new to us. The other fields then mean nothing.
    pub(crate) unread: Option<&'a str>,
}

/// Reads what follows an instruction's `::`.
pub(super) fn operands(list: &str) -> Vec<MemoryOperand<'_>> {
    let read = |text| {
        let mut operand = MemoryOperand { text, ..MemoryOperand::default() };
        operand.unread = operand.read().err().map(|rest| match text::word(rest).0 {
            "" => text,
            word => word,
        });
        operand.is_ordered = operand.is_volatile || operand.atomicity == Atomicity::Monotonic;
        operand.synchronizes = operand.atomicity == Atomicity::Synchronizing;
        operand
    };
    text::items(list).map(read).collect()
}

/// An error is the text from where it cannot be read.
type Parsed<'a, T> = Result<T, &'a str>;

impl<'a> MemoryOperand<'a> {
    /// Whether it is volatile or atomic, and so has to stay one access.
    pub(crate) fn is_indivisible(&self) -> bool {
        self.is_volatile || self.atomicity >= Atomicity::Unordered
    }

    /// How many low bits of the address are said to be zero.
    pub(crate) fn alignment(&self, pointer_bits: u32) -> u8 {
        self.base_alignment(pointer_bits).min(self.offset.trailing_zeros() as u8)
    }

    /// The same of its pointer.
    pub(crate) fn base_alignment(&self, pointer_bits: u32) -> u8 {
        let natural = || self.size?.bytes(pointer_bits).checked_next_power_of_two();
        self.base_alignment.or_else(natural).unwrap_or(1).trailing_zeros() as u8
    }

    fn read(&mut self) -> Parsed<'a, ()> {
        let whole = text::bracketed(self.text).filter(|_| self.text.starts_with('('));
        let Some((inside, "")) = whole else { return Err(self.text) };
        let mut items = text::items(inside);
        let rest = self.read_kind(items.next().unwrap_or_default())?;
        let rest = self.read_size(rest)?;
        let preposition = ["from", "into", "on"]
            [usize::from(self.stores) + usize::from(self.stores && self.loads)];
        match text::word(rest) {
            ("", _) => {}
            (word, place) if word == preposition => self.read_place(place)?,
            _ => return Err(rest),
        }
        items.try_for_each(|item| self.read_attribute(item))
    }

    fn read_kind(&mut self, mut rest: &'a str) -> Parsed<'a, &'a str> {
        let mut orderings = 0;
        loop {
            let (word, after) = text::word(rest);
            let has_kind = self.loads || self.stores;
            let is_atomic =
                orderings > 0 || self.remarks.last().is_some_and(|it| it.starts_with("sync"));
            // Only an exchange that may fail has two.
            let may_order = orderings < 1 + u8::from(self.loads && self.stores);
            let mut at_least = |atomicity| {
                orderings += 1;
                self.atomicity = self.atomicity.max(atomicity)
            };
            match word {
                "volatile" if !has_kind && !self.is_volatile => self.is_volatile = true,
                "invariant" if !has_kind && !self.is_invariant => self.is_invariant = true,
                "dereferenceable" if !has_kind && !self.is_dereferenceable => {
                    self.is_dereferenceable = true
                }
                _ if !has_kind && HINTS.contains(&word) && !self.remarks.contains(&word) => {
                    self.remarks.push(word)
                }
                "load" if !has_kind => self.loads = true,
                "store" if !self.stores && !is_atomic => self.stores = true,
                _ if !has_kind => return Err(rest),
                "unordered" if may_order => at_least(Atomicity::Unordered),
                "monotonic" if may_order => at_least(Atomicity::Monotonic),
                "acquire" | "release" | "acq_rel" | "seq_cst" if may_order => {
                    at_least(Atomicity::Synchronizing);
                    self.remarks.push(word);
                }
                _ if word.starts_with("syncscope(") && !is_atomic => self.remarks.push(word),
                _ => return Ok(rest),
            }
            rest = after;
        }
    }

    fn read_size(&mut self, text: &'a str) -> Parsed<'a, &'a str> {
        let (word, after) = text::word(text);
        if word == "unknown-size" {
            return Ok(after);
        }
        if let Some(count) = text::decimal(word) {
            self.size = Some(Size { count, bits: Some(8), is_scalable: false });
            return Ok(after);
        }
        let (ty, after) = text::bracketed(text).filter(|_| text.starts_with('(')).ok_or(text)?;
        self.size = Some(size(ty).ok_or(text)?);
        // Only later releases tell integers from floats.
        let element = ty.rsplit(' ').next().unwrap_or(ty);
        self.remarks.extend((!element.starts_with(['s', 'p'])).then_some(ty));
        Ok(after.trim_ascii_start())
    }

    fn read_place(&mut self, text: &'a str) -> Parsed<'a, ()> {
        let rest;
        (self.pointee, rest) = pointee(text).ok_or(text)?;
        let number = |digits: &str| text::decimal::<u64>(digits).map(i128::from);
        let offset = match text::word(rest.trim_ascii_start()) {
            ("", _) => Some(0),
            ("+", digits) => number(digits),
            ("-", digits) => number(digits).map(|it| -it),
            _ => None,
        };
        let offset = offset.filter(|it| it.abs() < MAX_OFFSET);
        self.offset = offset.and_then(|it| it.try_into().ok()).ok_or(rest.trim_ascii_start())?;
        Ok(())
    }

    fn read_attribute(&mut self, item: &'a str) -> Parsed<'a, ()> {
        let (word, value) = text::word(item);
        let is_node = value.strip_prefix('!').and_then(text::decimal::<u32>).is_some();
        let field = match word {
            "align" | "basealign" => {
                let fits =
                    |it: u64| word != "align" || self.offset.cast_unsigned().is_multiple_of(it);
                let alignment =
                    text::decimal(value).filter(|&it: &u64| it.is_power_of_two() && fits(it));
                self.base_alignment = Some(alignment.ok_or(item)?);
                return Ok(());
            }
            "addrspace" | "!noalias.addrspace"
                if is_node || text::decimal::<u32>(value).is_some() =>
            {
                self.remarks.push(item);
                return Ok(());
            }
            "!tbaa" => &mut self.tbaa,
            "!alias.scope" => &mut self.scopes,
            "!noalias" => &mut self.noalias,
            "!range" => &mut self.range,
            _ => return Err(item),
        };
        if is_node && field.replace(value).is_none() { Ok(()) } else { Err(value) }
    }
}

/// Reads `s32`, `p0`, `<4 x s32>` or `<vscale x 1 x s128>`.
fn size(ty: &str) -> Option<Size> {
    let (mut count, mut element, mut is_scalable) = (1, ty, false);
    if let Some(vector) = ty.strip_prefix('<') {
        let vector = vector.strip_suffix('>')?;
        let fixed = vector.strip_prefix("vscale x ");
        let (digits, rest) = fixed.unwrap_or(vector).split_once(" x ")?;
        (count, element, is_scalable) = (text::decimal(digits)?, rest, fixed.is_some());
    }
    let (kind, digits) = text::span(element, |byte| byte.is_ascii_lowercase());
    let number = text::decimal(digits)?;
    let bits = match kind {
        "s" | "i" | "f" | "bf" => Some(number),
        "p" if number == 0 => None,
        _ => return None,
    };
    Some(Size { count, bits, is_scalable })
}

/// The pointee that `text` starts with, and the rest.
fn pointee(text: &str) -> Option<(Pointee<'_>, &str)> {
    let named = |name| Some(text::name(name)).filter(|(_, rest)| rest.len() < name.len());
    let up_to = |rest: &str| &text[..text.len() - rest.len()];
    if let Some(value) = text.strip_prefix("%ir.") {
        return named(value).map(|(name, rest)| (Pointee::Value(name), rest));
    }
    if let Some(quoted) = text.strip_prefix('`') {
        return quoted.rsplit_once('`').map(|(constant, rest)| (Pointee::Constant(constant), rest));
    }
    if let Some(global) = text.strip_prefix('@') {
        return named(global).map(|(_, rest)| (Pointee::Constant(up_to(rest)), rest));
    }
    let (word, rest) = text::word(text);
    let rest = match word {
        "got" => return Some((Pointee::Got, rest)),
        "unknown-address" => return Some((Pointee::Unknown, rest)),
        "constant-pool" | "jump-table" | "stack" => rest,
        "call-entry" => named(rest.strip_prefix(['@', '&'])?)?.1,
        _ => named(word.strip_prefix("%stack.").or(word.strip_prefix("%fixed-stack."))?)
            .map(|_| rest)?,
    };
    Some((Pointee::Pseudo(up_to(rest).trim_ascii_end()), rest))
}
