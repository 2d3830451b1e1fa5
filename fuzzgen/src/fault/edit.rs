//! Edits to the text of a function, in either language. Each gives `None` if it does not apply.

use std::ops::Range;

use pipeproof_ir::text::spell_literal;
use pipeproof_ir::{Block, Function, Line, Value};

use super::anatomy::{Read, Statement};
use crate::specimen::{Format, Side};

pub(super) struct Editor<'f> {
    format: Format,
    function: &'f Function,
    /// What each line has become, which may be several lines.
    lines: Vec<String>,
    fresh: u32,
}

/// The words of `line` after its results and before its memory operands.
fn words(line: &str) -> Vec<Range<usize>> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "%$@._-".contains(c);
    let start = line.find(" = ").map_or(0, |at| at + 3);
    let operands = line[start..].split(" :: ").next().unwrap_or_default();
    let offset = |word: &str| word.as_ptr() as usize - line.as_ptr() as usize;
    let words = operands.split(|c| !is_part(c)).filter(|word| !word.is_empty());
    words.map(|word| offset(word)..offset(word) + word.len()).collect()
}

/// The integers among them.
fn integers(line: &str) -> impl Iterator<Item = (Range<usize>, i128)> {
    words(line).into_iter().filter_map(|span| Some((span.clone(), line[span].parse().ok()?)))
}

fn replace_word(line: &mut String, old: &str, new: &str) -> Option<()> {
    let span = words(line).into_iter().find(|span| line[span.clone()] == *old)?;
    line.replace_range(span, new);
    Some(())
}

impl<'f> Editor<'f> {
    pub(super) fn new(format: Format, side: &'f Side) -> Self {
        let lines = side.text.lines().map(String::from).collect();
        // No file that is small enough to test on has so many registers.
        Self { format, function: &side.function, lines, fresh: 9_000_000 }
    }

    pub(super) fn finish(&self) -> String {
        self.lines.join("\n") + "\n"
    }

    fn line(&mut self, line: Line) -> Option<&mut String> {
        self.lines.get_mut((line as usize).checked_sub(1)?)
    }

    fn spell(&self, value: Value) -> String {
        match self.function.constant(value) {
            Some(bits) => spell_literal(bits, self.function.ty(value)),
            None => self.function.spell(value).into_owned(),
        }
    }

    fn label(&self, block: Block) -> String {
        let sigil = if self.format == Format::Mir { "%" } else { "" };
        format!("{sigil}{}", self.function.blocks[block].name)
    }

    fn fresh(&mut self) -> String {
        self.fresh += 1;
        format!("%{}", self.fresh)
    }

    pub(super) fn replace(&mut self, read: Read, value: Value) -> Option<()> {
        self.replace_with_text(read, &self.spell(value))
    }

    fn replace_with_text(&mut self, read: Read, new: &str) -> Option<()> {
        let (old, label, format) =
            (self.spell(read.value), read.edge.map(|it| self.label(it)), self.format);
        let line = self.line(read.line)?;
        let Some(label) = label else { return replace_word(line, &old, new) };
        let words = words(line);
        let at = words.iter().position(|span| line[span.clone()] == label)?;
        let input = if format == Format::Mir { at.checked_sub(1)? } else { at + 1 };
        line.replace_range(words.get(input)?.clone(), new);
        Some(())
    }

    /// Whether the source has an integer on `line`.
    pub(super) fn has_integer(&self, line: Line, value: i128) -> bool {
        let text = self.lines.get((line as usize).wrapping_sub(1));
        text.is_some_and(|text| integers(text).any(|(_, found)| found.abs() == value.abs()))
    }

    /// Adds `by` to the first integer on `line` that is `value` or its negation.
    pub(super) fn nudge(&mut self, line: Line, value: i128, by: i128) -> Option<()> {
        let line = self.line(line)?;
        let (span, found) = integers(line).find(|(_, found)| found.abs() == value.abs())?;
        line.replace_range(span, &(found + by).to_string());
        Some(())
    }

    /// Turns a strict comparison into a loose one, or the other way.
    pub(super) fn relax(&mut self, line: Line) -> Option<()> {
        let line = self.line(line)?;
        let mut pairs =
            [["ult", "ule"], ["ugt", "uge"], ["slt", "sle"], ["sgt", "sge"]].into_iter();
        pairs.find_map(|[a, b]| replace_word(line, a, b).or_else(|| replace_word(line, b, a)))
    }

    /// Removes a store. One that also advances its pointer becomes a copy of that pointer.
    pub(super) fn remove(&mut self, store: Statement) -> Option<()> {
        let pointer = self.spell(store.access()?.args[0]);
        let line = self.line(store.line)?;
        *line = line
            .split_once(" = ")
            .map_or(String::new(), |(result, _)| format!("{result} = COPY {pointer}"));
        Some(())
    }

    /// Moves a statement to just before the line `to`.
    pub(super) fn shift(&mut self, statement: Statement, to: Line) -> Option<()> {
        let moved = std::mem::take(self.line(statement.line)?);
        self.line(to)?.insert_str(0, &(moved + "\n"));
        Some(())
    }

    /// The text of `statement`, with fresh names for its results, and the last of those.
    fn clone_of(&mut self, statement: Statement) -> Option<(String, String)> {
        let line = self.line(statement.line)?.clone();
        let Some((results, operation)) = line.split_once(" = ") else {
            return Some((line, String::new()));
        };
        let (mut results, mut last) = (results.to_owned(), String::new());
        for span in words(&results).into_iter().rev() {
            if results[span.clone()].starts_with('%') {
                last = self.fresh();
                results.replace_range(span, &last);
            }
        }
        Some((format!("{results} = {operation}"), last))
    }

    /// Runs a statement twice, the second time on its own result in place of `carried`.
    pub(super) fn repeat(&mut self, statement: Statement, carried: Value) -> Option<()> {
        let ((first, result), carried) = (self.clone_of(statement)?, self.spell(carried));
        let line = self.line(statement.line)?;
        replace_word(line, &carried, &result)?;
        line.insert_str(0, &(first + "\n"));
        Some(())
    }

    /// Puts a copy of an access before the line `to`, about `ahead` bytes further on.
    pub(super) fn copy(&mut self, statement: Statement, to: Line, ahead: i64) -> Option<()> {
        let (mut copy, _) = self.clone_of(statement)?;
        let inst = statement.access()?;
        if ahead != 0 && self.format == Format::Loop {
            let (address, offset) = (self.spell(inst.args[0]), inst.access()?.offset + ahead);
            let sign = if offset < 0 { '-' } else { '+' };
            let inside = copy.find('[')? + 1..copy.find(']')?;
            copy.replace_range(inside, &format!("{address} {sign} {}", offset.abs()));
        } else if ahead != 0 {
            // A target may scale this, which only takes the access further.
            let (span, offset) = integers(&copy).next()?;
            copy.replace_range(span, &(offset + i128::from(ahead)).to_string());
        }
        self.line(to)?.insert_str(0, &(copy + "\n"));
        Some(())
    }

    /// Follows a statement with a copy of it that reads `new` in place of `old`.
    pub(super) fn copy_with(&mut self, statement: Statement, old: Value, new: Value) -> Option<()> {
        let (mut copy, _) = self.clone_of(statement)?;
        replace_word(&mut copy, &self.spell(old), &self.spell(new))?;
        self.line(statement.line + 1)?.insert_str(0, &(copy + "\n"));
        Some(())
    }

    /// Makes `block` go to `new` where it went to `old`.
    pub(super) fn retarget(&mut self, block: Block, old: Block, new: Block) -> Option<()> {
        let (data, old, new) = (&self.function.blocks[block], self.label(old), self.label(new));
        // MIR lists successors under the label, and may end in a branch and a jump.
        let lines = match self.format {
            Format::Loop => vec![data.terminator_line],
            Format::Mir => vec![
                data.line + 1,
                data.terminator_line - 1,
                data.terminator_line,
                data.terminator_line + 1,
            ],
        };
        let edits = lines.into_iter().filter_map(|line| replace_word(self.line(line)?, &old, &new));
        (edits.count() > 0).then_some(())
    }

    /// Flips a bit of what `read` reads, when `counter` is `far`.
    pub(super) fn trigger(&mut self, read: Read, counter: Value, far: u128) -> Option<()> {
        (self.format == Format::Loop).then_some(())?;
        let [hit, bits, wrong, chosen] = [(); 4].map(|()| self.fresh());
        let (value, ty) = (self.spell(read.value), self.function.ty(read.value));
        let code = [
            format!("{hit} = eq {}, {far}", self.spell(counter)),
            format!("{bits} = copy i{} {value}", ty.bits()),
            format!("{wrong} = xor {bits}, {}", 1_u128 << (ty.bits() * 2 / 3)),
            format!("{chosen} = select {ty} {hit}, {wrong}, {value}"),
        ];
        self.replace_with_text(read, &chosen)?;
        self.line(read.line)?.insert_str(0, &code.map(|line| format!("  {line}\n")).concat());
        Some(())
    }
}
