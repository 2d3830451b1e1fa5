//! The description of a target. `docs/adding-a-target.md` walks through one.

use super::{Scalable, Target};
use crate::memo::Memo;
use crate::pattern::{self, Parts};
use crate::tables::{Class, Description, Extent, Range, Tables};
use crate::{Expr, Step};

/// What an opcode does. A formula takes the inputs in order, and gives the first result.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// A formula of one input.
    One(for<'e> fn(Expr<'e>) -> Expr<'e>),
    /// A formula of two.
    Two(for<'e> fn(Expr<'e>, Expr<'e>) -> Expr<'e>),
    /// A formula of three.
    Three(for<'e> fn(Expr<'e>, Expr<'e>, Expr<'e>) -> Expr<'e>),
    /// A formula that needs the opcode's parts, or an immediate as a number.
    Value(for<'e> fn(&Step<'e>) -> Expr<'e>),
    /// Anything else: it sets its own results, stores and branches.
    Custom(fn(&mut Step)),
    /// Its results are some function of its operands, and it does nothing else.
    Pure,
    /// It reads some bytes that its operands select. It does not move a base on.
    Loads,
    /// It writes its first input to some bytes that the others select.
    Stores,
    /// It always goes to the block that is its first input.
    Jump,
    /// It leaves the function.
    Return,
    /// A call, or another true side effect: a fence, an atomic access, a read of a timer.
    Call,
    /// A call, and then a return of what that gave.
    TailCall,
    /// It has no bearing on what the function computes.
    Nothing,
    /// A phi, which the reader lowers once it knows the edges.
    Phi,
    /// It belongs to a file format and to no target, so the reader lowers it.
    Pseudo,
    /// An exception to a later row.
    Unknown,
}

/// Patterns of opcodes, with their meanings. The first row that matches counts.
pub(crate) type Table = &'static [(&'static str, Meaning)];

/// Units of storage that are alike, and overlap no others.
#[derive(Debug, Eq)]
pub struct Bank {
    pub(crate) name: &'static str,
    pub(crate) units: u32,
    /// The width of each unit.
    pub bits: u32,
    /// A write to part of a unit keeps the rest, rather than clearing it.
    pub merges: bool,
    /// A part of a unit is a NaN unless it was written as that part.
    pub boxes: bool,
    /// The rest of each unit of a scalable register. A write to the unit alone clears it.
    pub upper: Option<&'static Bank>,
    /// A unit stands for as many bits as the length of a vector makes it.
    pub(crate) is_scalable: bool,
}

/// Each is a `static`.
impl PartialEq for Bank {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Bank {
    pub(crate) const fn new(name: &'static str, units: u32, bits: u32) -> Self {
        Self { name, units, bits, merges: false, boxes: false, upper: None, is_scalable: false }
    }

    /// The low `bits` bits from the unit `first` on.
    pub(super) fn at(&'static self, first: u32, bits: u32) -> RegisterLocation {
        RegisterLocation { bank: self, first, low: 0, bits }
    }
}

/// Where a physical register lies: in part of one unit, in a unit and its upper part, or in
/// several whole units.
pub(crate) struct RegisterLocation {
    pub(crate) bank: &'static Bank,
    pub(crate) first: u32,
    pub(crate) low: u32,
    pub(crate) bits: u32,
}

/// What a target flag makes of a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relocation {
    /// No change.
    Whole,
    /// Its address less the low part.
    High,
    /// The low bits of its address, as [`Spec::low_part`] says.
    Low,
    /// The address of its slot in the global offset table.
    Slot,
    /// The address of its slot, less the low part.
    HighOfSlot,
    /// How far its slot is from the start of that table.
    OffsetOfSlot,
}

impl Relocation {
    /// `High` or `Low`, unless it is all of an address.
    pub fn part(self) -> Option<Self> {
        match self {
            Self::High | Self::HighOfSlot => Some(Self::High),
            Self::Low => Some(Self::Low),
            Self::Whole | Self::Slot | Self::OffsetOfSlot => None,
        }
    }

    /// Whether it refers to the symbol's slot.
    pub fn is_slot(self) -> bool {
        matches!(self, Self::Slot | Self::HighOfSlot | Self::OffsetOfSlot)
    }
}

/// Where scalar arguments arrive.
pub struct Convention {
    /// For integers and pointers, in order.
    pub integers: &'static [&'static str],
    /// For arguments of two words, which start at an even one.
    pub pairs: &'static [&'static str],
    /// Each float takes the first of these that is free. With none, it goes as an integer does.
    pub singles: &'static [&'static str],
    /// The same, for doubles.
    pub doubles: &'static [&'static str],
    /// The register for an `sret` pointer, if it is not just the next one.
    pub structure_result: Option<&'static str>,
    /// The width to which `signext` and `zeroext` extend.
    pub extends_to: u32,
    /// The offset of the first argument that no register is left for.
    pub stack_offset: i64,
    /// A float in its own register uses up an integer one as well.
    pub floats_take_words: bool,
    /// A `float` arrives as a `double`.
    pub widens_singles: bool,
    /// Some ABIs of the target pass floats as integers.
    pub may_be_soft: bool,
}

/// Where the modes and the exception flags of floats lie in one word. A run starts with it clear.
pub struct FloatStatus {
    /// The positions of the flags: invalid, division by zero, overflow, underflow and inexact.
    pub(crate) flags: [u32; 5],
    /// While these bits are clear, arithmetic rounds to nearest, keeps small numbers, and never traps.
    pub(crate) modes: u64,
    /// Arithmetic may change these too.
    pub(crate) unfollowed: u64,
}

/// Strings here are lists of patterns, as `pattern` describes them.
pub struct Spec {
    /// The target that this describes.
    pub target: Target,
    /// The first part of a triple.
    pub architectures: &'static str,
    /// What LLVM says of it.
    pub tables: &'static Tables,
    /// The width of an address.
    pub pointer_bits: u32,
    /// The byte order of its memory.
    pub is_big_endian: bool,
    /// The width of each register class, where that is not LLVM's.
    pub(crate) classes: &'static [(&'static str, u32)],
    /// Its vectors whose length only the processor knows.
    pub scalable: Option<&'static Scalable>,
    /// Adjusts a width from that table to a function's attributes.
    pub(crate) scale: fn(u32, &str) -> u32,
    /// The position and the width of a sub-register that is less than a lane, from its name, the
    /// position of the lane and the width that LLVM gives it.
    pub(crate) narrow_part: fn(&str, u32, u32) -> (u32, u32),
    /// An instruction that writes such a sub-register clears the rest of its register.
    pub clears_upper_bits: bool,
    /// The classes in which a narrow float is a NaN unless all the bits above it are set.
    pub(crate) boxing_classes: &'static str,
    /// How many of an opcode's immediates make one unit of its encoding, given the attributes.
    pub immediate_scale: fn(&str, &str) -> i64,
    /// The opcodes whose meaning holds for every immediate that it accepts.
    pub any_immediate: &'static str,
    /// The opcodes that every processor has and that llc can always write out. AFTER may have
    /// another only if BEFORE does.
    pub baseline: &'static str,
    /// Opcodes that are sure to need an extension, and its name. AFTER may have one only if BEFORE
    /// has one too. Each of [`Self::baseline`] that needs one is here.
    pub extensions: &'static [(&'static str, &'static str)],
    /// The opcodes that take a stack object as a base, each with the position of that operand.
    pub frame_bases: &'static [(&'static str, usize)],
    /// Sets of classes that do not overlap, and between which there are moves.
    pub moves: &'static [&'static str],
    /// The alignment that an opcode needs for an access of some bytes, given the attributes.
    pub(crate) alignment: fn(&str, u32, &str) -> u32,
    /// The classes that have 64 bits here, and of which llc spills the low word.
    pub spilt_as_words: &'static str,
    /// Those that it spills as a `float`.
    pub spilt_as_singles: &'static str,
    /// A copy between registers of different widths.
    pub resize: for<'e> fn(&Step<'e>, Expr<'e>, u32) -> Expr<'e>,
    /// Finds a physical register by its letters, its number, and what follows that.
    pub(crate) register: fn(&str, Option<u32>, &str) -> Option<RegisterLocation>,
    /// The registers that read as zero.
    pub(crate) zero: &'static str,
    /// The stack pointer, the link register and the like, which calls and returns use unbidden.
    pub linkage: &'static str,
    /// The one name of the stack pointer.
    pub stack_pointer: &'static str,
    /// The other units that the function has to leave as it found them.
    pub preserved: &'static str,
    /// The registers with modes and sticky bits, and the opcodes that get at them. `OPCODE:7` is
    /// a [`Meaning::Call`] whose first immediate is 7.
    pub(crate) status: &'static str,
    /// See [`Self::status`].
    pub status_opcodes: &'static str,
    /// The opcodes that get at a register which holds data, and have no operand to say so. They
    /// are written as [`Self::status_opcodes`] are.
    pub unannounced: &'static str,
    /// The opcodes with a meaning that set a sticky bit, and have no operand to say so.
    pub saturating: &'static str,
    /// How a run follows floats, in a function that gets at their status.
    pub(crate) float_status: FloatStatus,
    /// Where arguments arrive.
    pub convention: &'static Convention,
    /// A symbol with a flag that is not listed is a number that only the linker knows.
    pub relocations: &'static [(&'static str, Relocation)],
    /// Whether the low part of an address is signed, and its width.
    pub low_part: (bool, u32),
    /// The part of an opcode's name that the tables list.
    pub(crate) stem: fn(&str) -> &str,
    pub(crate) opcodes: &'static [Table],
    /// The meanings that come before those in a function that is lowered only to be run.
    pub(crate) in_runs: &'static [Table],
    /// Applies a meaning, after and before whatever all the target's opcodes share.
    pub(crate) around: fn(&mut Step, Meaning),
}

/// LLVM names a class that it infers after one that holds it.
fn outer_class(class: &str) -> &str {
    let is_inferred = |rest: &[u8]| rest.starts_with(b"_with_") || rest.starts_with(b"_and_");
    let mut marks = class.bytes().zip(0..).filter_map(|(byte, at)| (byte == b'_').then_some(at));
    let inferred = marks.find(|&at| is_inferred(&class.as_bytes()[at..]));
    &class[..inferred.unwrap_or(class.len())]
}

impl Spec {
    /// What LLVM 22 says of a class, or else of the one that another release has inferred it from.
    pub fn class(&self, name: &str) -> Option<Class> {
        self.tables.class(name).or_else(|| self.tables.class(outer_class(name)))
    }

    /// The width of a class, in a function with these attributes.
    pub fn class_bits(&self, class: &str, attributes: &str) -> Option<u32> {
        let listed = pattern::look_up(self.classes, outer_class(class));
        (listed.map(|bits| (self.scale)(bits, attributes)))
            .or_else(|| self.scalable_bits(class, None))
            .or_else(|| Some(self.class(class)?.bits))
    }

    /// The width of a class if it is scalable: at a length of vectors, or else as a proof has it.
    pub fn scalable_bits(&self, class: &str, vector_bits: Option<u32>) -> Option<u32> {
        self.scalable?.class_bits(outer_class(class), vector_bits)
    }

    /// The position and the width of a sub-register, in a register of `class` that has `bits` bits.
    pub fn subregister(&self, class: Class, bits: u32, name: &str) -> Option<(u32, u32)> {
        let part = class.subregister(name).filter(|it| bits.is_multiple_of(it.lanes))?;
        if pattern::matches(self.boxing_classes, part.class) {
            return None;
        }
        let lane = bits / part.lanes;
        let (low, width) = match part.extent {
            Extent::Lanes(count) => (part.first_lane * lane, count * lane),
            Extent::Bits(width) => (self.narrow_part)(name, part.first_lane * lane, width),
        };
        (low + width <= bits).then_some((low, width))
    }

    /// Whether an operand with `range` can hold `number`, if that is known.
    pub fn encodes(
        &self,
        of: &Description,
        range: &Range,
        scale: i64,
        number: i64,
    ) -> Option<bool> {
        // LLVM writes the bits of a negative number either way, up to the width of its field.
        let number = match (u32::try_from(number), u16::try_from(number)) {
            (Ok(bits), _) if self.pointer_bits == 32 => bits.cast_signed().into(),
            (_, Ok(bits)) if !of.accesses_memory && range.holds(i16::MIN.into()) == Some(true) => {
                bits.cast_signed().into()
            }
            _ => number,
        };
        range.holds(number / scale).map(|holds| holds && number % scale == 0)
    }

    /// What `opcode` means, and what the choices and wildcards of its row matched.
    pub fn meaning<'n>(&self, opcode: &'n str) -> Option<(Meaning, Parts<'n>)> {
        let (meaning, parts) = self.row(self.opcodes, opcode)?;
        // A family's pattern takes in whatever LLVM adds to it, so each member needs LLVM's word too.
        let is_vouched_for = match meaning {
            Meaning::Pure => self.tables.opcode(opcode)?.is_pure(),
            Meaning::Loads | Meaning::Stores => self.tables.opcode(opcode)?.accesses_memory,
            Meaning::Unknown => false,
            _ => true,
        };
        is_vouched_for.then_some((meaning, parts))
    }

    /// What `opcode` means in a function that is lowered only to be run, if that is something else.
    /// Where its operands are not as this expects, [`Self::meaning`] holds.
    pub fn meaning_in_runs<'n>(&self, opcode: &'n str) -> Option<(Meaning, Parts<'n>)> {
        self.row(self.in_runs, opcode).filter(|(meaning, _)| !matches!(meaning, Meaning::Unknown))
    }

    fn row<'n>(&self, tables: &'static [Table], opcode: &'n str) -> Option<(Meaning, Parts<'n>)> {
        thread_local! {
            static ROWS: Memo<Option<(&'static str, Meaning)>> = Memo::new();
        }
        let stem = (self.stem)(opcode);
        let find = || {
            tables.iter().copied().flatten().find_map(|&(patterns, meaning)| {
                let mut patterns = patterns.split_ascii_whitespace();
                Some((patterns.find(|it| pattern::parts(it, stem).is_some())?, meaning))
            })
        };
        let (pattern, meaning) = ROWS.with(|memo| memo.get(tables, stem, find))?;
        Some((meaning, pattern::parts(pattern, stem)?))
    }
}
