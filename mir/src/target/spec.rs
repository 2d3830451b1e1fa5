//! The description of a target. `docs/adding-a-target.md` walks through one.

use super::Target;
use crate::Options;
use crate::lower::{Expr, GENERIC_OPCODES, Step};
use crate::pattern::{self, Parts};

/// What an opcode does. A formula takes the inputs in order, and gives the first result.
#[derive(Clone, Copy)]
pub(crate) enum Meaning {
    One(for<'e> fn(Expr<'e>) -> Expr<'e>),
    Two(for<'e> fn(Expr<'e>, Expr<'e>) -> Expr<'e>),
    Three(for<'e> fn(Expr<'e>, Expr<'e>, Expr<'e>) -> Expr<'e>),
    /// A formula that needs the opcode's parts, or an immediate as a number.
    Value(for<'e> fn(&Step<'e>) -> Expr<'e>),
    Custom(fn(&mut Step)),
    /// Its results are some function of its operands, and it does nothing else.
    Pure,
    /// It reads, or writes, some bytes that its operands select. It does not move a base on.
    Loads,
    Stores,
    /// It always goes to the block that is its first input.
    Jump,
    Return,
    /// A call, or another true side effect: a fence, an atomic access, a read of a timer.
    Call,
    TailCall,
    /// It has no bearing on what the function computes.
    Nothing,
    Phi,
    /// An exception to a later row.
    Unknown,
}

/// Patterns of opcodes, with their meanings. The first row that matches counts.
pub(crate) type Table = &'static [(&'static str, Meaning)];

/// The row that an opcode has matched.
pub(crate) struct Rule<'n> {
    pub(crate) meaning: Meaning,
    pub(crate) parts: Parts<'n>,
    /// It is none of the target's own, so [`Spec::around`] does not apply.
    pub(crate) is_generic: bool,
}

/// Units of storage that are alike, and overlap no others.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Bank {
    pub(crate) name: &'static str,
    pub(crate) units: u32,
    pub(crate) bits: u32,
    /// A write to part of a unit keeps the rest, rather than clearing it.
    pub(crate) merges: bool,
    /// The rest of each unit of a scalable register. A write to the unit alone clears it.
    pub(crate) upper: Option<&'static Bank>,
}

impl Bank {
    pub(super) const fn new(name: &'static str, units: u32, bits: u32) -> Self {
        Self { name, units, bits, merges: false, upper: None }
    }

    /// The low `bits` bits from the unit `first` on.
    pub(super) fn at(&'static self, first: u32, bits: u32) -> Place {
        Place { bank: self, first, low: 0, bits }
    }
}

/// Where a physical register lies: in part of one unit, in a unit and its upper part, or in
/// several whole units.
pub(crate) struct Place {
    pub(crate) bank: &'static Bank,
    pub(crate) first: u32,
    pub(crate) low: u32,
    pub(crate) bits: u32,
}

/// What a target flag makes of a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relocation {
    /// No change.
    Whole,
    /// Its address less the low part.
    High,
    Low,
    /// The address of its slot in the global offset table.
    Slot,
    HighOfSlot,
}

impl Relocation {
    pub(crate) fn part(self) -> Option<Self> {
        match self {
            Self::High | Self::HighOfSlot => Some(Self::High),
            Self::Low => Some(Self::Low),
            Self::Whole | Self::Slot => None,
        }
    }

    pub(crate) fn is_slot(self) -> bool {
        matches!(self, Self::Slot | Self::HighOfSlot)
    }
}

/// Where scalar arguments arrive.
pub(crate) struct Convention {
    pub(crate) integers: &'static [&'static str],
    /// For arguments of two words, which start at an even one.
    pub(crate) pairs: &'static [&'static str],
    /// Each float takes the first of these that is free. With none, it goes as an integer does.
    pub(crate) singles: &'static [&'static str],
    pub(crate) doubles: &'static [&'static str],
    /// The register for an `sret` pointer, if it is not just the next one.
    pub(crate) structure_result: Option<&'static str>,
    /// The width to which `signext` and `zeroext` extend.
    pub(crate) extends_to: u32,
    /// The offset of the first argument that no register is left for.
    pub(crate) stack_offset: i64,
    /// A float in its own register uses up an integer one as well.
    pub(crate) floats_take_words: bool,
    /// A `float` arrives as a `double`.
    pub(crate) widens_singles: bool,
    /// Some ABIs of the target pass floats as integers.
    pub(crate) may_be_soft: bool,
}

/// Strings here are lists of patterns, as `pattern` describes them.
pub(crate) struct Spec {
    pub(crate) target: Target,
    /// The first part of a triple.
    pub(crate) architectures: &'static str,
    /// Text that only a file for this target has.
    pub(crate) telltales: &'static [&'static str],
    pub(crate) pointer_bits: u32,
    /// The width of each register class.
    pub(crate) classes: &'static [(&'static str, u32)],
    /// The position and the width of each sub-register.
    pub(crate) subregisters: &'static [(&'static str, (u32, u32))],
    /// Adjusts a number from those two tables to a function's attributes.
    pub(crate) scale: fn(u32, &str) -> u32,
    /// A copy between registers of different widths.
    pub(crate) resize: for<'e> fn(&Step<'e>, Expr<'e>, u32) -> Expr<'e>,
    /// Finds a physical register by its letters, its number, and what follows that.
    pub(crate) register: fn(&str, Option<u32>, &str) -> Option<Place>,
    /// The registers that read as zero.
    pub(crate) zero: &'static str,
    /// The stack pointer, the link register and the like, which say nothing as implicit operands.
    pub(crate) linkage: &'static str,
    /// The other units that a call leaves alone.
    pub(crate) preserved: &'static str,
    /// The registers with modes and sticky bits, and the opcodes that get at them. `OPCODE:7` is
    /// a [`Meaning::Call`] whose first immediate is 7.
    pub(crate) status: &'static str,
    pub(crate) status_opcodes: &'static str,
    pub(crate) convention: &'static Convention,
    /// A symbol with a flag that is not listed is a number that only the linker knows.
    pub(crate) relocations: &'static [(&'static str, Relocation)],
    /// Whether the low part of an address is signed, and its width.
    pub(crate) low_part: (bool, u32),
    /// The part of an opcode's name that the tables list.
    pub(crate) stem: fn(&str) -> &str,
    pub(crate) opcodes: &'static [Table],
    /// Applies a meaning, after and before whatever all the target's opcodes share.
    pub(crate) around: fn(&mut Step, Meaning),
}

impl Spec {
    pub(crate) fn class_bits(&self, class: &str, attributes: &str) -> Option<u32> {
        // LLVM names the classes that it infers after a class that holds them.
        let inferred = |word| class.find(word).map_or(class, |at| &class[..at]);
        let outer =
            [inferred("_with_"), inferred("_and_")].into_iter().min_by_key(|it| it.len())?;
        pattern::look_up(self.classes, outer).map(|bits| (self.scale)(bits, attributes))
    }

    pub(crate) fn rule<'n>(&self, opcode: &'n str, options: &Options) -> Rule<'n> {
        let plain = |meaning| Rule { meaning, parts: Parts::new(), is_generic: true };
        if opcode == "PHI" {
            return plain(Meaning::Phi);
        }
        let find = |table: Table, opcode, is_generic| {
            table.iter().find_map(|&(patterns, meaning)| {
                let parts =
                    patterns.split_ascii_whitespace().find_map(|it| pattern::parts(it, opcode))?;
                Some(Rule { meaning, parts, is_generic })
            })
        };
        let own = || self.opcodes.iter().find_map(|table| find(table, (self.stem)(opcode), false));
        let listed = find(GENERIC_OPCODES, opcode, true).or_else(own);
        listed.filter(|rule| !matches!(rule.meaning, Meaning::Unknown)).unwrap_or_else(|| {
            let is_assumed =
                options.assume_pure.iter().any(|it| pattern::parts(it, opcode).is_some());
            plain(if is_assumed { Meaning::Custom(|x| x.assume_pure()) } else { Meaning::Unknown })
        })
    }
}
