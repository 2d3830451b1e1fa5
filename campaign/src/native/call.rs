//! Writes the witness of any function of IR as a C program.
//!
//! The interpreter's addresses are anywhere. Those that are near each other keep their distance, and
//! each such stretch moves into one array. So do the globals, which the program defines, and the
//! pointers that the witness reads from memory.

use std::collections::HashSet;
use std::ops::Range;

use pipeproof_interp::{Accessed, Limits, Pair, object_address};
use pipeproof_ir::{Function, ObjectKind, signed};
use pipeproof_verdict::raw;

use super::Prototype;
use crate::check::Counterexample;
use crate::llc::symbol;

/// Addresses that are further apart than this are not taken to be in one object.
const REACH: u64 = 1 << 20;
/// A number that is read from memory and is this near to a stretch is taken to point there.
const NEAR: u64 = 1 << 12;
/// That of the widest vector.
const ALIGNMENT: u64 = 256;
const MAX_BYTES: u64 = 1 << 26;
const MAX_ACCESSES: usize = 1 << 21;
/// How many cells of the witness are written down, besides pointers.
const MAX_CELLS: usize = 256;

/// The stretches of the interpreter's addresses that the array holds, one after another.
struct Layout(Vec<Range<u64>>);

impl Layout {
    fn new(mut wanted: Vec<Range<u64>>) -> Self {
        wanted.sort_by_key(|it| it.start);
        let mut stretches = Vec::<Range<u64>>::new();
        for Range { start, end } in wanted {
            let (start, end) =
                (start - start % ALIGNMENT, (end | (ALIGNMENT - 1)).saturating_add(1));
            match stretches.last_mut() {
                Some(last) if start.saturating_sub(last.end) < REACH => {
                    last.end = last.end.max(end)
                }
                _ => stretches.push(start..end),
            }
        }
        Self(stretches)
    }

    /// The bytes that the first `count` stretches take.
    fn size(&self, count: usize) -> u64 {
        self.0[..count].iter().fold(0, |sum, it| sum.saturating_add(it.end - it.start))
    }

    fn offset(&self, address: u64, slack: u64) -> Option<i128> {
        let position = self.0.partition_point(|it| it.end.saturating_add(slack) <= address);
        let start =
            self.0.get(position).filter(|it| it.start <= address.saturating_add(slack))?.start;
        Some(i128::from(self.size(position)) + i128::from(address) - i128::from(start))
    }
}

/// The program for `@f` of `ir`, or why there is none.
pub(super) fn write(ir: &str, found: &Counterexample) -> Result<String, &'static str> {
    let Prototype { result, parameters } = Prototype::of(ir).ok_or("C cannot call the function")?;
    let before = raw::ir(&found.before);
    let accesses = accesses(found).ok_or("the witness runs for too long")?;
    let values = found.witness.inputs.params.iter().copied().chain(std::iter::repeat(0));
    let arguments: Vec<_> = parameters.iter().copied().zip(values).collect();
    let (functions, globals) = (declared(ir, "declare "), declared(ir, "@"));
    let globals: Vec<_> = (before.objects.iter())
        .filter(|(_, data)| globals.iter().any(|name| **name == *data.name))
        .map(|(object, data)| (&data.name, object_address(before, object)))
        .collect();
    let pointers = arguments.iter().filter(|(ty, _)| *ty == "void *").map(|&(_, it)| it as u64);
    let points = pointers.chain(globals.iter().map(|&(_, address)| address)).map(|it| it..it);
    let touched =
        accesses.iter().flatten().map(|it| it.address..it.address.saturating_add(it.size.into()));
    let layout = Layout::new(touched.chain(points).collect());
    let size = layout.size(layout.0.len()).max(ALIGNMENT);
    if size > MAX_BYTES {
        return Err("the witness's memory is too scattered");
    }
    let offset = |address| layout.offset(address, 0).unwrap_or(0);

    let mut lines = vec![
        "// The witness: the arguments, and the memory that they and the globals are in.".into(),
        format!("{result} before({0}), after({0});", Some(parameters.join(", ")).filter(|it| !it.is_empty()).unwrap_or("void".into())),
        format!("_Alignas({ALIGNMENT}) volatile unsigned memory[{}];", size / 4),
        "#define AT(offset) ((char *)memory + (offset))".into(),
        "#define SET(type, offset, value) \\\n  (((volatile struct __attribute__((packed)) { type cell; } *)AT(offset))->cell = (value))".into(),
    ];
    for &(name, address) in &globals {
        let name = definable(name)?;
        lines.push(format!(
            "__asm__(\".globl {name}\\n.set {name}, memory + {}\");",
            offset(address)
        ));
    }
    let is_needed = |name: &&String| {
        !name.starts_with("llvm.") && !["memset", "memcpy"].contains(&name.as_str())
    };
    for (nth, name) in functions.iter().filter(is_needed).enumerate() {
        let name = definable(name)?;
        lines.push(format!(
            "long stub{nth}(void) __asm__(\"{name}\");\nlong stub{nth}(void) {{ return 0; }}"
        ));
    }
    lines
        .push(format!("\nstatic void witness(void) {{\n{}}}\n", cells(before, &accesses, &layout)));
    let argument = |(position, &(ty, value)): (usize, &(&str, u128))| match ty {
        "void *" => format!("AT({:#x})", offset(value as u64)),
        "float" => format!("(union {{ unsigned raw; float value; }}){{{value:#x}}}.value"),
        "double" => format!("(union {{ long long raw; double value; }}){{{value:#x}}}.value"),
        _ => signed(value, before.bits(before.params[position].value)).to_string(),
    };
    let arguments: Vec<_> = arguments.iter().enumerate().map(argument).collect();
    let assignment = if result == "void" { "" } else { "result.value = " };
    lines.push(format!(
        "static unsigned long long call(__typeof__(before) *function) {{\n  \
         volatile union {{ unsigned long long raw; {} value; }} result = {{0}};\n  \
         {assignment}function({});\n  return result.raw;\n}}\n",
        if result == "void" { "int" } else { result },
        arguments.join(", "),
    ));
    lines.extend([include_str!("system.c"), include_str!("call.c")].map(String::from));
    Ok(lines.join("\n"))
}

/// Each side's accesses, but for those of its own frame and its own constants.
fn accesses(
    Counterexample { before, after, witness }: &Counterexample,
) -> Option<[Vec<Accessed>; 2]> {
    let before = raw::ir(before);
    let own: Vec<_> = (before.objects.iter())
        .filter(|(_, it)| matches!(it.kind, ObjectKind::Private | ObjectKind::Constant(Some(_))))
        .map(|(object, data)| (object_address(before, object), data.size.unwrap_or(REACH)))
        .collect();
    let pair = Pair::new(before, raw::ir(after));
    let limits = Limits::steps(16 * MAX_ACCESSES as u64);
    let mut runs = [pair.before(), pair.after()]
        .map(|it| it.record(&witness.inputs, &limits, MAX_ACCESSES).accesses);
    if runs.iter().any(|run| run.len() == MAX_ACCESSES) {
        return None;
    }
    let is_own =
        |it: &Accessed| own.iter().any(|&(start, size)| it.address.wrapping_sub(start) < size);
    runs.iter_mut().for_each(|run| run.retain(|it| !is_own(it)));
    Some(runs)
}

/// Statements that set the cells which a run reads before it writes them.
fn cells(before: &Function, accesses: &[Vec<Accessed>; 2], layout: &Layout) -> String {
    let (mut statements, mut known) = (Vec::new(), HashSet::new());
    for run in accesses {
        let mut written = HashSet::new();
        for Accessed { address, size, is_store, value, .. } in run {
            if *is_store {
                written.extend((0..u64::from(*size)).map(|byte| address.wrapping_add(byte)));
                continue;
            }
            let is_pointer = size * 8 == before.pointer_bits && value.bits > NEAR.into();
            let pointee = layout.offset(value.bits as u64, NEAR).filter(|_| is_pointer);
            let Some(at) = layout.offset(*address, 0) else { continue };
            let is_wanted = pointee.is_some() || statements.len() < MAX_CELLS;
            if !is_wanted || written.contains(address) || !known.insert((*address, *size)) {
                continue;
            }
            if let Some(pointee) = pointee {
                statements.push(format!("  SET(char *, {at:#x}, AT({pointee}));\n"));
                continue;
            }
            let width = 1usize << size.trailing_zeros().min(3);
            let bytes = value.bits.to_le_bytes();
            for (nth, part) in bytes[..bytes.len().min(*size as usize)].chunks(width).enumerate() {
                let number = part.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
                let (bits, at) = (8 * width, at + (nth * width) as i128);
                statements.push(format!("  SET(__UINT{bits}_TYPE__, {at:#x}, {number:#x});\n"));
            }
        }
    }
    statements.concat()
}

/// The names in the lines of `ir` that begin with `opening` and define nothing.
fn declared(ir: &str, opening: &str) -> Vec<String> {
    let is_declaration = |line: &&str| {
        line.starts_with(opening)
            && (opening != "@" || line.contains(" = external ") || line.contains(" = extern_weak "))
    };
    ir.lines()
        .filter(is_declaration)
        .filter_map(|it| Some(symbol(it.split_once('@')?.1).0))
        .collect()
}

/// `name`, if it can stand in a C string and in assembly as it is, and is not the program's own.
fn definable(name: &str) -> Result<&str, &'static str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c))
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && !["memory", "main", "before", "after"].contains(&name);
    if is_plain { Ok(name) } else { Err("a symbol has a name that the driver cannot define") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_addresses_keep_their_distance_and_their_alignment() {
        let layout = Layout::new(vec![0x9000_0010..0x9000_0014, 0x1104..0x1108, 0x1000..0x1000]);
        assert_eq!(
            [0x1104, 0x9000_0010].map(|it| layout.offset(it, 0)),
            [Some(0x104), Some(0x210)]
        );
        assert_eq!([0, 8].map(|slack| layout.offset(0x8fff_fffc, slack)), [None, Some(0x1fc)]);
    }
}
