//! What an object file puts in memory.

use std::collections::BTreeMap;
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use object::read::elf::SectionHeader;
use object::{
    Architecture, File, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionFlags, SectionIndex, SymbolFlags, SymbolKind, elf,
};
use pipeproof_ir::Line;
use rustc_hash::FxHashMap;

use crate::lines;

/// Sections that the processor never reads for a function, and that change with every line of it.
const UNWIND_TABLES: [&str; 3] = [".eh_frame", ".ARM.ex", ".sframe"];

/// Set in the kind of a relocation, so that it is none that an instruction expects.
const UNMODELLED: u32 = 1 << 31;

/// Ends the name of a symbol that the linker may leave undefined.
const WEAK: &str = " (weak)";

/// A place in a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address {
    pub(crate) section: usize,
    pub(crate) offset: i64,
}

impl Address {
    pub(crate) fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// What a relocation or an instruction refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Referent {
    Local(Address),
    /// A symbol that the linker supplies, and an offset from it.
    External(String, i64),
}

impl Referent {
    pub(crate) fn may_be_undefined(&self) -> bool {
        matches!(self, Self::External(name, _) if name.ends_with(WEAK))
    }

    pub(crate) fn plus(&self, bytes: i64) -> Self {
        match self {
            Self::Local(address) => Self::Local(address.plus(bytes)),
            Self::External(name, offset) => {
                Self::External(name.clone(), offset.wrapping_add(bytes))
            }
        }
    }
}

#[derive(Debug, Hash)]
pub(crate) struct Relocation {
    pub(crate) offset: i64,
    /// ELF's number for it.
    pub(crate) kind: u32,
    /// Thumb keeps a further addend in the bytes that are relocated.
    pub(crate) referent: Referent,
    /// If so, the linker sets the lowest bit of the address.
    is_thumb_function: bool,
}

impl Relocation {
    /// What the address has to be a multiple of, since the instruction has no room for lower bits.
    pub(crate) fn scale(&self) -> u64 {
        match self.kind {
            elf::R_AARCH64_LDST16_ABS_LO12_NC => 2,
            elf::R_AARCH64_LDST32_ABS_LO12_NC => 4,
            elf::R_AARCH64_LDST64_ABS_LO12_NC => 8,
            elf::R_AARCH64_LDST128_ABS_LO12_NC => 16,
            _ => 1,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Label {
    pub(crate) name: String,
    pub(crate) offset: i64,
    /// As `.size` gives it, or 0.
    pub(crate) size: i64,
    pub(crate) is_global: bool,
    pub(crate) is_function: bool,
}

/// What the assembler says that some bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Code,
    /// Instructions of the 32-bit Arm set, which Cortex-M lacks.
    ArmCode,
    Data,
}

#[derive(Debug)]
pub(crate) struct Section {
    pub(crate) name: String,
    /// Empty if they are all zero and not stored.
    pub(crate) bytes: Vec<u8>,
    pub(crate) size: i64,
    pub(crate) alignment: u64,
    pub(crate) is_executable: bool,
    pub(crate) is_writable: bool,
    /// ELF's `sh_flags` and `sh_entsize`.
    flags: u64,
    entry_size: u64,
    /// By offset.
    relocations: Vec<Relocation>,
    /// By offset.
    pub(crate) labels: Vec<Label>,
    /// Where each run of one content starts.
    contents: BTreeMap<i64, Content>,
    /// Where the instructions of each of the user's lines start.
    pub(crate) lines: BTreeMap<i64, Line>,
}

/// Some bytes that are one object: a section of data, or a run of data among code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Region {
    pub(crate) section: usize,
    pub(crate) bytes: Range<i64>,
}

#[derive(Debug)]
pub(crate) struct Image {
    pub(crate) sections: Vec<Section>,
}

impl Section {
    /// How it tells the linker to treat it, in words.
    pub(crate) fn attributes(&self) -> String {
        format!("the flags {:#x} and the entry size {}", self.flags, self.entry_size)
    }

    /// Whether the linker may drop entries that repeat.
    pub(crate) fn is_mergeable(&self) -> bool {
        self.flags & u64::from(elf::SHF_MERGE) != 0
    }

    pub(crate) fn relocations(&self, bytes: &Range<i64>) -> &[Relocation] {
        let before = |end: i64| self.relocations.partition_point(|it| it.offset < end);
        &self.relocations[before(bytes.start)..before(bytes.end.max(bytes.start))]
    }

    pub(crate) fn slice(&self, bytes: &Range<i64>) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(bytes.start).ok()?..usize::try_from(bytes.end).ok()?)
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = (Range<i64>, Content)> {
        let ends = self.contents.keys().skip(1).copied().chain([self.size]);
        self.contents.iter().zip(ends).map(|((&start, &content), end)| (start..end, content))
    }

    pub(crate) fn content(&self, offset: i64) -> Option<Content> {
        let run = self.contents.range(..=offset).next_back();
        run.filter(|_| offset < self.size).map(|(_, &content)| content)
    }

    /// The name that the user gave to this place, a global one first.
    pub(crate) fn label(&self, offset: i64) -> Option<&Label> {
        let from = self.labels.partition_point(|it| it.offset < offset);
        let here = self.labels[from..].iter().take_while(|it| it.offset == offset);
        here.min_by_key(|it| !it.is_global)
    }
}

impl Image {
    /// `origin` turns a line of the assembler's input into one of the user's.
    pub(crate) fn read(bytes: &[u8], origin: impl Fn(u64) -> Line) -> Result<Self, Box<dyn Error>> {
        let file = File::parse(bytes)?;
        if let Some(symbol) = file.symbols().find(is_indirect) {
            let name = symbol.name()?;
            return Err(format!("{name} is an indirect function, which is not modelled").into());
        }
        let (mut sections, mut positions) = (Vec::new(), FxHashMap::default());
        for section in file.sections() {
            let SectionFlags::Elf { sh_flags } = section.flags() else { continue };
            let (has, name) = (|flag: u32| sh_flags & u64::from(flag) != 0, section.name()?);
            if has(elf::SHF_ALLOC) && !UNWIND_TABLES.iter().any(|it| name.starts_with(it)) {
                positions.insert(section.index(), sections.len());
                sections.push(Section {
                    name: name.into(),
                    bytes: section.data()?.to_vec(),
                    size: section.size().try_into()?,
                    alignment: section.align().max(1),
                    is_executable: has(elf::SHF_EXECINSTR),
                    is_writable: has(elf::SHF_WRITE),
                    flags: sh_flags,
                    entry_size: entry_size(&file, section.index())?,
                    relocations: Vec::new(),
                    labels: Vec::new(),
                    contents: [(0, Content::Data)].into(),
                    lines: BTreeMap::new(),
                });
            }
        }
        let mut image = Self { sections };
        image.read_symbols(&file, &positions)?;
        for (&index, &position) in &positions {
            let relocations = file.section_by_index(index)?.relocations();
            let read =
                relocations.map(|(offset, it)| relocation(&file, &image, &positions, offset, &it));
            let mut relocations = read.collect::<Result<Vec<_>, _>>()?;
            relocations.sort_by_key(|it| it.offset);
            image.sections[position].relocations = relocations;
        }
        for (index, offset, line) in lines::read(&file) {
            if let Some(&position) = positions.get(&index) {
                image.sections[position].lines.insert(offset, origin(line));
            }
        }
        Ok(image)
    }

    fn read_symbols(
        &mut self,
        file: &File,
        positions: &FxHashMap<SectionIndex, usize>,
    ) -> object::Result<()> {
        for symbol in file.symbols().filter(|it| it.kind() != SymbolKind::Section) {
            let Some(&position) = symbol.section_index().and_then(|it| positions.get(&it)) else {
                continue;
            };
            let (section, name) = (&mut self.sections[position], symbol.name()?);
            let offset = offset_of(file, &symbol);
            let content = match name.split('.').next().unwrap_or(name) {
                "$x" | "$t" => Content::Code,
                "$a" => Content::ArmCode,
                "$d" => Content::Data,
                _ if name.is_empty()
                    || name.starts_with(".Ltmp")
                    || name.starts_with(".Lsec_end") =>
                {
                    continue;
                }
                _ => {
                    section.labels.push(Label {
                        name: name.into(),
                        offset,
                        size: symbol.size().cast_signed(),
                        is_global: symbol.is_global(),
                        is_function: symbol.kind() == SymbolKind::Text,
                    });
                    continue;
                }
            };
            section.contents.insert(offset, content);
        }
        self.sections.iter_mut().for_each(|it| it.labels.sort_by_key(|label| label.offset));
        Ok(())
    }

    pub(crate) fn line(&self, at: Address) -> Line {
        let lines = &self.sections[at.section].lines;
        let nearest = lines.range(..=at.offset).next_back().or(lines.first_key_value());
        nearest.map_or(0, |(_, &line)| line)
    }

    /// The object that `at` points into, unless it points at code.
    pub(crate) fn region(&self, at: Address) -> Option<Region> {
        let section = &self.sections[at.section];
        let is_around = |(bytes, content): &(Range<i64>, _)| {
            *content == Content::Data && bytes.contains(&at.offset)
        };
        let bytes =
            if section.is_executable { section.runs().find(is_around)?.0 } else { 0..section.size };
        Some(Region { section: at.section, bytes })
    }

    /// Stands for all that the object puts in memory.
    pub(crate) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for section in &self.sections {
            let Section { name, bytes, size, flags, entry_size, relocations, .. } = section;
            (name, bytes, size, flags, entry_size, relocations, section.alignment)
                .hash(&mut hasher);
            let globals = section.labels.iter().filter(|it| it.is_global);
            globals.for_each(|it| (&it.name, it.offset, it.is_function).hash(&mut hasher));
        }
        hasher.finish()
    }

    /// Stands for some bytes, and for all that their relocations lead to.
    pub(crate) fn digest_of(&self, first: &Region) -> u64 {
        let (mut hasher, mut regions, mut next) = (DefaultHasher::new(), vec![first.clone()], 0);
        while let Some(Region { section, bytes }) = regions.get(next).cloned() {
            let section = &self.sections[section];
            (
                section.slice(&bytes),
                bytes.end - bytes.start,
                section.flags,
                section.entry_size,
                section.alignment,
            )
                .hash(&mut hasher);
            let globals =
                section.labels.iter().filter(|it| it.is_global && bytes.contains(&it.offset));
            globals.for_each(|it| (&it.name, it.offset - bytes.start).hash(&mut hasher));
            for Relocation { offset, kind, referent, is_thumb_function } in
                section.relocations(&bytes)
            {
                (offset - bytes.start, kind, is_thumb_function).hash(&mut hasher);
                let &Referent::Local(address) = referent else {
                    referent.hash(&mut hasher);
                    continue;
                };
                // Among code, a hidden addend could lead anywhere in the section.
                let among_code = self.sections[address.section].is_executable;
                let Some(region) = self.region(address).filter(|_| !among_code) else {
                    return self.digest() ^ hasher.finish() ^ first.bytes.start.cast_unsigned();
                };
                regions.extend((!regions.contains(&region)).then(|| region.clone()));
                (regions.iter().position(|it| *it == region), address.offset).hash(&mut hasher);
            }
            next += 1;
        }
        hasher.finish()
    }
}

/// Whether the symbol's code is run by the loader, to choose the function that callers get.
fn is_indirect(symbol: &object::Symbol) -> bool {
    matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info & 0xf == elf::STT_GNU_IFUNC)
}

fn entry_size(file: &File, index: SectionIndex) -> Result<u64, Box<dyn Error>> {
    Ok(match file {
        File::Elf32(it) => it.elf_section_table().section(index)?.sh_entsize(it.endian()).into(),
        File::Elf64(it) => it.elf_section_table().section(index)?.sh_entsize(it.endian()),
        _ => return Err("it is not ELF".into()),
    })
}

/// The lowest bit of a Thumb function's symbol is no part of its place.
fn offset_of(file: &File, symbol: &object::Symbol) -> i64 {
    let is_marked = file.architecture() == Architecture::Arm && symbol.kind() == SymbolKind::Text;
    (symbol.address() & !u64::from(is_marked)).cast_signed()
}

fn relocation(
    file: &File,
    image: &Image,
    positions: &FxHashMap<SectionIndex, usize>,
    offset: u64,
    relocation: &object::Relocation,
) -> Result<Relocation, Box<dyn Error>> {
    let RelocationFlags::Elf { r_type: kind } = relocation.flags() else {
        return Err("it is not ELF".into());
    };
    let offset = offset.try_into()?;
    let RelocationTarget::Symbol(index) = relocation.target() else {
        let referent = Referent::External("address 0".into(), relocation.addend());
        return Ok(Relocation { offset, kind, referent, is_thumb_function: false });
    };
    let symbol = file.symbol_by_index(index)?;
    let (name, value) = (symbol.name()?, offset_of(file, &symbol));
    let is_thumb_function = value.cast_unsigned() != symbol.address();
    let (kind, start) = match symbol.section_index().map(|it| positions.get(&it)) {
        Some(Some(&section)) => {
            let is_marked_data =
                is_thumb_function && image.region(Address { section, offset: value }).is_some();
            // The linker may take another definition of a weak symbol.
            let kind = if symbol.is_weak() || is_marked_data { kind | UNMODELLED } else { kind };
            (kind, Referent::Local(Address { section, offset: value }))
        }
        Some(None) => {
            return Err(format!("it refers to {name}, in a section that is not loaded").into());
        }
        None if symbol.is_weak() => (kind, Referent::External(format!("{name}{WEAK}"), 0)),
        None if symbol.is_undefined() => (kind, Referent::External(name.into(), 0)),
        None => (kind, Referent::External(format!("{name} ({value}, {} bytes)", symbol.size()), 0)),
    };
    Ok(Relocation { offset, kind, referent: start.plus(relocation.addend()), is_thumb_function })
}
