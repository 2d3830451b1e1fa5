//! Reads one instruction.

use std::collections::hash_map::Entry;

use pipeproof_isa::Key;

use super::parse::Parser;
use super::{Inst, Opcode, Operand, Register};
use crate::limits::MAX_NAME_BYTES;
use crate::{ReadError, text};

/// The words that may come before an opcode. Arithmetic wraps and no proof uses an identity of
/// floats, so none of them changes a meaning.
const FLAGS: &[&str] = &[
    "nsw",
    "nuw",
    "nofpexcept",
    "exact",
    "disjoint",
    "samesign",
    "nneg",
    "inbounds",
    "nusw",
    "nnan",
    "ninf",
    "nsz",
    "arcp",
    "contract",
    "afn",
    "reassoc",
    "frame-setup",
    "frame-destroy",
    "nomerge",
    "unpredictable",
    "noconvergent",
];

/// The words that bring in something after the operands, in the one order in which llc reads them.
const TRAILERS: &[&str] = &[
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
    "debug-instr-number",
    "debug-location",
];

const MISPLACED: &str = "something out of order after the operands";

impl<'a> Parser<'a> {
    pub(super) fn instruction(&mut self, line: &'a str) -> Result<Inst<'a>, ReadError> {
        if line.ends_with('{') {
            let cause = "bundles are not read: stop llc before register allocation";
            return Err(ReadError::new(self.line, cause));
        }
        let mut operands = Vec::with_capacity(5);
        let rest = self.results(line, &mut operands)?;
        let may_divide = rest.len() == line.len()
            || memchr::memchr_iter(b':', rest.as_bytes()).any(|at| rest[at + 1..].starts_with(':'));
        let divider = may_divide.then(|| text::divider(rest)).flatten();
        let (head, memory) = rest.split_at(divider.unwrap_or(rest.len()));
        let memory = match memory.strip_prefix("::").map(str::trim_ascii) {
            Some(operands) if !operands.is_empty() => operands,
            _ if memory.is_empty() => memory,
            _ => return Err(self.expected("memory operands", memory)),
        };
        let (mut name, mut list) = text::word(head);
        let mut flags = "";
        // Every opcode has a capital in it, and no flag has.
        while !list.is_empty() && !name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            if !FLAGS.contains(&name) {
                self.body.unread.push((self.line, name));
            }
            flags = &head[..head.len() - list.len()];
            (name, list) = text::word(list);
        }
        let opcode = self.opcode(name).ok_or_else(|| self.expected("an opcode", rest))?;
        let (mut label, mut annotations, mut has_mask) = (None, Vec::new(), false);
        // The position in `TRAILERS` of the latest, and how many operands came before the first.
        let mut trailer = None;
        let mut list = Some(list.trim_ascii_end()).filter(|it| !it.is_empty());
        while let Some(rest) = list.map(str::trim_ascii_start) {
            if let Some((operand, after)) =
                self.plain(rest, |it| it.is_empty() || it.starts_with(','))
            {
                operands.push(operand);
                list = after.strip_prefix(',');
                continue;
            }
            let item;
            (item, list) = text::item(rest);
            let key = Key::new(item);
            if let Some(&known) = self.fixed_inputs.get(&key) {
                operands.push(known);
                continue;
            }
            let is_word = item.starts_with(|it: char| it.is_ascii_lowercase() || it == '!');
            let (word, rest) = if is_word { text::word(item) } else { ("", item) };
            let rank = TRAILERS.iter().position(|it| *it == word);
            if let Some(rank) = rank {
                if trailer.is_some_and(|(latest, _)| latest >= rank) {
                    self.unchecked(MISPLACED);
                }
                trailer = Some((rank, trailer.map_or(operands.len(), |it| it.1)));
            }
            match (word, rest) {
                ("pre-instr-symbol", symbol) if label.is_none() => {
                    let read = super::operand::label(symbol);
                    label = Some(read.ok_or_else(|| self.expected("a symbol", symbol))?);
                }
                ("debug-location" | "debug-instr-number", _) => {
                    self.body.debug.push((self.line, item))
                }
                // This is where assembly stands in the source.
                (word, "") if word.starts_with('!') && name.starts_with("INLINEASM") => {}
                _ if rank.is_some_and(|it| it > 0) => annotations.push(item),
                _ => {
                    let notes = self.body.unchecked.len();
                    let operand = self.input(item, name)?;
                    if operand.register().is_some_and(Register::is_physical)
                        && self.body.unchecked.len() == notes
                    {
                        self.fixed_inputs.insert(key, operand);
                    }
                    has_mask |= matches!(operand, Operand::Mask(_));
                    operands.push(operand);
                }
            }
        }
        if trailer.is_some_and(|(_, earlier)| earlier < operands.len()) {
            self.unchecked(MISPLACED);
        }
        let accesses = if memory.is_empty() { Vec::new() } else { super::memory::operands(memory) };
        let line = self.line;
        Ok(Inst { opcode, operands, flags, memory, accesses, has_mask, label, annotations, line })
    }

    /// Reads what is before the `=`, if `line` has one, and gives the rest.
    fn results(
        &mut self,
        line: &'a str,
        results: &mut Vec<Operand<'a>>,
    ) -> Result<&'a str, ReadError> {
        if let Some((Operand::Register(result), rest)) = self.plain(line, |it| it.starts_with(" ="))
        {
            results.push(Operand::Register(Register { is_def: true, ..result }));
            return Ok(rest[2..].trim_ascii_start());
        }
        let Some(at) = text::divider(line).filter(|&at| line[at..].starts_with('=')) else {
            return Ok(line);
        };
        for result in text::items(&line[..at]) {
            results.push(self.result(result)?);
        }
        Ok(line[at + 1..].trim_ascii_start())
    }

    fn opcode(&mut self, name: &'a str) -> Option<Opcode> {
        let is_name = || {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && name.len() <= MAX_NAME_BYTES
        };
        match self.opcodes.entry(Key::new(name)) {
            Entry::Occupied(known) => Some(*known.get()),
            Entry::Vacant(new) => is_name().then(|| *new.insert(self.body.opcodes.push(name))),
        }
    }
}
