//! LLVM 22's own facts about a target, from the files in `tables/`, whose README has the format.

use std::cmp::Ordering;
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// One target's file, which is sorted by the first field of each line.
#[derive(Debug)]
pub struct Tables {
    text: &'static str,
    /// The rows that have been asked for, which every function asks for again.
    opcodes: Rows<&'static Description>,
    classes: Rows<Class>,
    physicals: Rows<PhysicalFacts>,
    masks: Rows<&'static str>,
}

type Rows<T> = RwLock<FxHashMap<&'static str, T>>;

/// A field that is a list.
type Words = &'static [&'static str];

/// What follows the name in a row.
type Fields = [&'static str; 3];

/// What LLVM says of an opcode.
#[derive(Debug)]
pub struct Description {
    /// It may load or store.
    pub accesses_memory: bool,
    /// It may do something that its operands do not show.
    pub has_side_effects: bool,
    /// It calls a function.
    pub is_call: bool,
    /// It leaves the function.
    pub is_return: bool,
    /// It stands only at the end of a block.
    pub is_terminator: bool,
    /// Control does not go on to the next instruction.
    pub is_barrier: bool,
    /// It may have more operands than are listed.
    pub is_variadic: bool,
    /// It may stand only once, as when it defines a label.
    pub is_unique: bool,
    /// It has tied operands, or several results.
    pub has_constraints: bool,
    /// The explicit ones.
    pub operands: Vec<Slot>,
    /// Physical registers, each with whether it is written.
    pub implicit: Vec<(&'static str, bool)>,
}

/// The place of one explicit operand.
#[derive(Debug)]
pub struct Slot {
    /// It is written.
    pub is_def: bool,
    /// What may stand there.
    pub kind: SlotKind,
}

/// What an operand may be.
#[derive(Debug)]
pub enum SlotKind {
    /// A register of this class.
    Register(&'static str),
    /// A number, or for a pseudo-instruction anything at all.
    Immediate(Range),
    /// A block or a function.
    Label,
    /// Thumb's condition, the flags that it reads, and those that the instruction may set.
    Condition,
    /// The flags that the condition reads.
    Predicate,
    /// The flags that may be set.
    Flags,
}

/// The numbers that an operand can hold.
#[derive(Debug)]
pub struct Range {
    /// The first, the last and the step of each.
    runs: Vec<[i64; 3]>,
    /// Whether a number beyond the runs fits, if that is known.
    beyond: Option<bool>,
}

/// What LLVM says of a register class.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    pub(crate) bits: u32,
    /// A virtual register may have it.
    pub is_allocatable: bool,
    /// It has so few registers that one instruction may need more.
    pub is_scarce: bool,
    within: Words,
    subregisters: &'static str,
}

/// Where a sub-register lies in a register that is cut into equal lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub(crate) first_lane: u32,
    pub(crate) lanes: u32,
    /// How much it takes up.
    pub extent: Extent,
    /// Its own class.
    pub class: &'static str,
}

impl Part {
    /// Whether it is a part of one register, and not of a tuple of them.
    pub fn is_of_one_register(self) -> bool {
        self.lanes == 1
    }
}

/// The size of a sub-register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Whole lanes.
    Lanes(u32),
    /// Less than a lane.
    Bits(u32),
}

/// What LLVM says of a physical register.
#[derive(Clone, Copy, Debug)]
pub struct PhysicalFacts {
    /// No pass follows its liveness.
    pub is_reserved: bool,
    roots: Words,
    within: Words,
}

fn words(field: &'static str) -> Words {
    Vec::from_iter(field.split_ascii_whitespace()).leak()
}

/// The classes of a list, but for those that span files of registers with no plain move between them.
fn classes(field: &'static str) -> Words {
    let is_one_file = |class: &&str| !matches!(*class, "spilltovsrrc" | "fpwithvpr");
    Vec::from_iter(field.split_ascii_whitespace().filter(is_one_file)).leak()
}

impl Tables {
    pub(crate) const fn new(text: &'static str) -> Self {
        const fn none<T>() -> Rows<T> {
            RwLock::new(FxHashMap::with_hasher(FxBuildHasher))
        }
        Self { text, opcodes: none(), classes: none(), physicals: none(), masks: none() }
    }

    /// The name and the fields of the line that starts with `sigil` and `name`.
    fn row(&self, sigil: &str, name: &str) -> Option<(&'static str, Fields)> {
        let mut rest = self.text;
        while !rest.is_empty() {
            let start = rest[..rest.len() / 2].rfind('\n').map_or(0, |at| at + 1);
            let (line, later) = rest[start..].split_once('\n')?;
            let (key, fields) = line.split_once('\t')?;
            match key.bytes().cmp(sigil.bytes().chain(name.bytes())) {
                Ordering::Less => rest = later,
                Ordering::Greater => rest = &rest[..start],
                Ordering::Equal => {
                    let mut fields = fields.split('\t');
                    return Some((key, [(); 3].map(|()| fields.next().unwrap_or_default())));
                }
            }
        }
        None
    }

    /// What `parse` makes of a row. It is called once for each, and so may leak what it makes.
    fn parsed<T: Copy>(
        &self,
        rows: &Rows<T>,
        (sigil, name): (&str, &str),
        parse: impl FnOnce(Fields) -> Option<T>,
    ) -> Option<T> {
        if let Some(&known) = rows.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return Some(known);
        }
        let (key, fields) = self.row(sigil, name)?;
        let parsed = parse(fields)?;
        let mut rows = rows.write().unwrap_or_else(PoisonError::into_inner);
        Some(*rows.entry(&key[sigil.len()..]).or_insert(parsed))
    }

    /// The row of an opcode.
    pub fn opcode(&self, name: &str) -> Option<&'static Description> {
        self.parsed(&self.opcodes, ("", name), |mut fields| {
            if let Some(other) = fields[0].strip_prefix('~') {
                fields = self.row("", other)?.1;
            }
            Some(Box::leak(Description::parse(fields).into()))
        })
    }

    pub(crate) fn class(&self, name: &str) -> Option<Class> {
        self.parsed(&self.classes, (":", name), |[size, within, subregisters]| {
            let (bits, rest) = size.split_once(' ').unwrap_or((size, ""));
            let (is_allocatable, is_scarce) = (!rest.is_empty(), rest == "scarce");
            let (bits, within) = (bits.parse().ok()?, classes(within));
            Some(Class { bits, is_allocatable, is_scarce, within, subregisters })
        })
    }

    pub(crate) fn physical(&self, name: &str) -> Option<PhysicalFacts> {
        self.parsed(&self.physicals, ("$", name), |[reserved, roots, within]| {
            let (roots, within) = (words(roots), classes(within));
            Some(PhysicalFacts { is_reserved: reserved == "reserved", roots, within })
        })
    }

    /// Whether LLVM has a physical register of this name.
    pub fn has_physical(&self, name: &str) -> bool {
        self.physical(name).is_some()
    }

    /// The registers that a call with this mask leaves alone, with blanks between them.
    pub fn preserved(&self, mask: &str) -> Option<&'static str> {
        self.parsed(&self.masks, ("&", mask), |[registers, ..]| Some(registers))
    }
}

impl Description {
    fn parse([properties, operands, implicit]: [&'static str; 3]) -> Self {
        let has = |word| properties.split(' ').any(|it| it == word);
        let written =
            |word: &'static str| word.strip_prefix('=').map_or((word, false), |it| (it, true));
        let slot = |word| {
            let (word, is_def) = written(word);
            let kind = match word.split('^').next().unwrap_or(word) {
                "label" => SlotKind::Label,
                "condition" => SlotKind::Condition,
                "predicate" => SlotKind::Predicate,
                "flags" => SlotKind::Flags,
                word => word
                    .strip_prefix('#')
                    .map_or(SlotKind::Register(word), |it| SlotKind::Immediate(Range::parse(it))),
            };
            Slot { is_def, kind }
        };
        Self {
            accesses_memory: has("load") || has("store"),
            has_side_effects: has("effect"),
            is_call: has("call"),
            is_return: has("return"),
            is_terminator: has("terminator"),
            is_barrier: has("barrier"),
            is_variadic: has("variadic"),
            is_unique: has("unique"),
            has_constraints: operands.contains('^') || operands.matches('=').count() > 1,
            operands: operands.split_ascii_whitespace().map(slot).collect(),
            implicit: implicit.split_ascii_whitespace().map(written).collect(),
        }
    }

    /// What its first immediate can hold.
    pub fn first_range(&self) -> Option<&Range> {
        self.operands.iter().find_map(|slot| match &slot.kind {
            SlotKind::Immediate(range) => Some(range),
            _ => None,
        })
    }

    /// Whether it does nothing but compute its results. One that has none must do something else.
    pub fn is_pure(&self) -> bool {
        !(self.accesses_memory || self.has_side_effects || self.is_call || self.is_terminator)
            && (self.operands.iter().any(|it| it.is_def) || self.implicit.iter().any(|it| it.1))
    }
}

impl Range {
    fn parse(text: &str) -> Self {
        let beyond = match text.bytes().last() {
            None | Some(b'?') => None,
            Some(last) => Some(last == b'+'),
        };
        let run = |run: &str| {
            let (span, step) = run.split_once('/').unwrap_or((run, "1"));
            let (first, last) = span.split_once("..").unwrap_or((span, span));
            Some([first.parse().ok()?, last.parse().ok()?, step.parse().ok()?])
        };
        Self {
            runs: text.trim_end_matches(['?', '+']).split(',').filter_map(run).collect(),
            beyond,
        }
    }

    /// Whether the operand can hold `number`, if that is known.
    pub fn holds(&self, number: i64) -> Option<bool> {
        let (&[least, ..], &[_, greatest, _]) = self.runs.first().zip(self.runs.last())?;
        let is_in = |&[first, last, step]: &[i64; 3]| {
            (first..=last).contains(&number) && (number - first) % step == 0
        };
        match self.beyond {
            _ if (least..=greatest).contains(&number) => Some(self.runs.iter().any(is_in)),
            Some(true) => Some(i32::try_from(number).is_ok()),
            beyond => beyond,
        }
    }

    /// The same range, in units of `scale`.
    pub fn describe(&self, scale: i64) -> String {
        match self.runs[..] {
            [[first, last, step]] if step * scale == 1 => format!("{first} to {last}"),
            [[first, last, step]] => {
                format!("{} to {} in steps of {}", first * scale, last * scale, step * scale)
            }
            _ => "only some numbers".into(),
        }
    }
}

impl Class {
    /// Whether each of its registers is one of `other`'s.
    pub fn is_within(self, other: &str) -> bool {
        self.within.contains(&other)
    }

    /// Whether some class holds both, so that a plain move gets from one to the other.
    pub fn is_related_to(self, other: Self) -> bool {
        self.within.iter().any(|it| other.is_within(it))
    }

    /// The largest class that holds it.
    pub fn widest(self) -> Option<&'static str> {
        self.within.first().copied()
    }

    /// Where the sub-register `name` lies, if the class has it.
    pub fn subregister(self, name: &str) -> Option<Part> {
        let mut places = self.subregisters.split(' ');
        let place = places.find_map(|it| it.strip_prefix(name)?.strip_prefix('='))?;
        let (place, class) = place.split_once('@')?;
        let (place, lanes) = place.split_once('/')?;
        let (first, size) = place.split_once(['+', ':'])?;
        let extent = if place.contains('+') { Extent::Lanes } else { Extent::Bits };
        let [first_lane, size, lanes] = [first, size, lanes].map(|it| it.parse().ok());
        Some(Part { first_lane: first_lane?, lanes: lanes?, extent: extent(size?), class })
    }
}

impl PhysicalFacts {
    /// The smallest registers that it overlaps. Two registers overlap if they have one in common.
    pub fn roots(self) -> impl Iterator<Item = &'static str> + Clone {
        self.roots.iter().copied()
    }

    /// The largest class that holds it.
    pub fn widest(self) -> Option<&'static str> {
        self.within.first().copied()
    }

    /// The classes that hold it.
    pub fn classes(self) -> impl Iterator<Item = &'static str> {
        self.within.iter().copied()
    }

    /// Whether `class` holds it.
    pub fn is_in(self, class: &str) -> bool {
        self.within.contains(&class)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Spec;

    #[test]
    fn every_row_can_be_found() {
        for spec in Spec::all() {
            for (key, _) in spec.tables.text.lines().filter_map(|line| line.split_once('\t')) {
                assert!(spec.tables.row("", key).is_some(), "{}: {key}", spec.target);
            }
            assert!(spec.tables.opcode("NO_SUCH_OPCODE").is_none());
        }
    }

    #[test]
    fn a_range_says_what_it_knows() {
        let answers = |range| [-8, -6, 4, 8, 1 << 40].map(|it| Range::parse(range).holds(it));
        let (yes, no) = (Some(true), Some(false));
        assert_eq!(answers("-8..4/4"), [yes, no, yes, no, no]);
        assert_eq!(answers("-8..4/4+"), [yes, no, yes, yes, no]);
        assert_eq!(answers("-8,4?"), [yes, no, yes, None, None]);
        assert_eq!(answers(""), [None; 5]);
    }
}
