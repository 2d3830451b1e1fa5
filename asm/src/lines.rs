//! The line that each instruction came from, as llvm-mc records it in DWARF.

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

/// A section, an offset in it and a line, for each row. Lines serve only diagnostics and the scope of
/// contracts, so a table that cannot be read gives fewer rows.
pub(crate) fn read(file: &File) -> Vec<(SectionIndex, i64, u64)> {
    let mut found = Vec::new();
    collect(file, &mut found);
    found
}

fn collect(file: &File, found: &mut Vec<(SectionIndex, i64, u64)>) -> Option<()> {
    let section = file.section_by_name(".debug_line")?;
    // Each sequence of rows starts with one relocated address.
    let mut starts = section.relocations().filter_map(|(_, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = file.symbol_by_index(index).ok()?;
        Some((symbol.section_index()?, symbol.address().cast_signed() + relocation.addend()))
    });
    let table = DebugLine::new(section.data().ok()?, LittleEndian);
    let address_bytes = if file.is_64() { 8 } else { 4 };
    let mut rows = table.program(DebugLineOffset(0), address_bytes, None, None).ok()?.rows();
    let mut start = starts.next()?;
    while let Some((_, row)) = rows.next_row().ok()? {
        match row.line() {
            _ if row.end_sequence() => start = starts.next()?,
            Some(line) => found.push((start.0, start.1 + row.address().cast_signed(), line.get())),
            None => {}
        }
    }
    Some(())
}
