//! Reads a body, line by line.

use memchr::memmem;
use pipeproof_ir::Line;
use pipeproof_isa::Key;
use rustc_hash::FxHashMap;

use super::{Block, Body, Opcode, Operand, Physical};
use crate::document::Excerpt;
use crate::limits::{MAX_BLOCKS, MAX_INSTRUCTIONS};
use crate::{ReadError, pattern, text};

/// The instructions that only a debugger sees.
const DEBUG_OPCODES: &str = "DBG_{VALUE,VALUE_LIST,INSTR_REF,PHI,LABEL}";

/// The words that say something of a block, other than its address or whether it is a landing pad.
const BLOCK_ATTRIBUTES: &str = "align bb_id bbsections call-frame-size ehfunclet-entry ehscope-entry \
    inlineasm-br-indirect-target";

/// Room for those of a usual function, so that no table has to grow.
const USUAL_OPCODES: usize = 28;
const USUAL_INSTRUCTIONS: usize = 16;

#[derive(Default)]
pub(super) struct Parser<'a> {
    pub(super) body: Body<'a>,
    pub(super) physicals: FxHashMap<Key<&'a str>, Physical>,
    pub(super) opcodes: FxHashMap<Key<&'a str>, Opcode>,
    /// The inputs so far that are physical registers, and about which there was nothing to note.
    pub(super) fixed_inputs: FxHashMap<Key<&'a str>, Operand<'a>>,
    /// The body has no comment, and no byte but line feeds and those that print as themselves.
    is_plain: bool,
    instructions: usize,
    /// The block so far has an instruction that only a debugger sees.
    follows_debug: bool,
    pub(super) line: Line,
}

impl<'a> Body<'a> {
    pub(crate) fn parse(excerpt: Excerpt<'a>) -> Result<Self, ReadError> {
        let mut parser = Parser::default();
        // A line of llc's has some 60 bytes, and defines about one register.
        let registers = (excerpt.text.len() / 60).min(MAX_INSTRUCTIONS);
        parser.body.virtuals.reserve(registers);
        parser.body.numbered.resize(2 * registers, None);
        parser.opcodes.reserve(USUAL_OPCODES);
        // With no early exit, this is vectorised.
        let is_plain = |byte| (byte == b'\n') | (b' '..=b'~').contains(&byte) & (byte != b';');
        parser.is_plain = excerpt.text.bytes().fold(true, |all, byte| all & is_plain(byte));
        let (mut margin, has_comments) =
            (None, memmem::find(excerpt.text.as_bytes(), b"/*").is_some());
        for (number, (_, line)) in (excerpt.line..).zip(text::lines(excerpt.text)) {
            parser.line = number;
            let statement =
                if parser.is_plain { line.trim_ascii() } else { text::uncommented(line) };
            // To llc this is no comment, or else it ends the body.
            if statement.starts_with('#') {
                parser.unchecked("#");
            }
            // The first line sets the margin, and to YAML one to the left of it ends the body.
            if !line.trim_ascii_end().is_empty() {
                let margin = margin.get_or_insert_with(|| text::span(line, |byte| byte == b' ').0);
                if !line.starts_with(*margin) && !statement.starts_with('#') {
                    parser.unchecked("a line that is indented too little");
                }
            }
            // To llc, the lines that follow are a part of an open one, and `/*/` is a whole one.
            if has_comments && (text::leaves_comment_open(statement) || statement.contains("/*/")) {
                parser.body.unread.push((number, "/*"));
            }
            parser.statement(statement)?;
        }
        if parser.body.blocks.is_empty() {
            return Err(ReadError::new(excerpt.line - 1, "the function has no blocks"));
        }
        Ok(parser.body)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn expected(&self, what: &str, found: &str) -> ReadError {
        ReadError::expected(self.line, what, found)
    }

    pub(super) fn unchecked(&mut self, text: &'a str) {
        self.body.unchecked.push((self.line, text.trim_ascii()));
    }

    fn too_many(&self, what: &str, limit: usize) -> ReadError {
        ReadError::new(self.line, format!("the function has over {limit} {what}"))
    }

    fn statement(&mut self, line: &'a str) -> Result<(), ReadError> {
        let is_debug =
            line.starts_with("DBG_") && pattern::matches(DEBUG_OPCODES, text::word(line).0);
        self.follows_debug |= is_debug;
        let is_list = line.starts_with("successors:") || line.starts_with("liveins:");
        if self.follows_debug && (is_list || self.body.blocks.is_empty()) {
            self.unchecked("debug information above a block's heading");
        }
        if is_debug {
            self.body.debug.push((self.line, line));
        }
        if line.is_empty() || line.starts_with('#') || is_debug {
            return Ok(());
        }
        // Text pasted from a page or a terminal may have these, and they would pass for parts of names.
        let is_stray =
            |it: &char| (it.is_control() || it.is_whitespace()) && !it.is_ascii_whitespace();
        if let Some(stray) = (!self.is_plain).then(|| line.chars().find(is_stray)).flatten() {
            return Err(ReadError::new(
                self.line,
                format!("stray character {}", stray.escape_unicode()),
            ));
        }
        if let Some(label) = line.strip_prefix("bb.") {
            let mut block =
                self.label(label).ok_or_else(|| self.expected("a block's label", line))?;
            block.insts.reserve(USUAL_INSTRUCTIONS);
            self.body.blocks.push(block);
            self.follows_debug = false;
            if self.body.blocks.len() > MAX_BLOCKS {
                return Err(self.too_many("blocks", MAX_BLOCKS));
            }
            return Ok(());
        }
        let Some(last) = self.body.blocks.len().checked_sub(1) else {
            return Err(self.expected("a block's label", line));
        };
        if is_list && !self.body.blocks[last].insts.is_empty() {
            return Err(self.expected("an instruction", line));
        }
        if let Some(list) = line.strip_prefix("successors:") {
            self.body.blocks[last].successors.get_or_insert_default();
            for item in text::items(list) {
                let number = self.successor(item).ok_or_else(|| self.expected("a block", item))?;
                self.body.blocks[last].successors.get_or_insert_default().push(number);
            }
        } else if let Some(list) = line.strip_prefix("liveins:") {
            for item in text::items(list) {
                let name =
                    item.strip_prefix('$').ok_or_else(|| self.expected("a register", item))?;
                let (is_quoted, (name, lanes)) = (name.starts_with('"'), text::name(name));
                if is_quoted || !lanes.is_empty() {
                    self.unchecked(item);
                }
                let register = self.physical(name)?;
                self.body.blocks[last].live_ins.push(register);
            }
        } else {
            let inst = self.instruction(line)?;
            if self.follows_debug && self.body.opcodes[inst.opcode] == "PHI" {
                self.unchecked("a PHI after debug information");
            }
            self.body.blocks[last].insts.push(inst);
            self.instructions += 1;
            if self.instructions > MAX_INSTRUCTIONS {
                return Err(self.too_many("instructions", MAX_INSTRUCTIONS));
            }
        }
        Ok(())
    }

    /// Reads `%bb.3(0x40000000)`. The probability only guides the layout.
    fn successor(&mut self, item: &'a str) -> Option<u32> {
        let Some((block, weight)) = item.strip_suffix(')').and_then(|it| it.rsplit_once('('))
        else {
            return self.block_reference(item);
        };
        let parsed = match weight.strip_prefix("0x") {
            Some(digits) => text::hexadecimal(digits),
            None => text::decimal(weight),
        };
        u32::try_from(parsed?).ok().and_then(|_| self.block_reference(block.trim_ascii_end()))
    }

    /// Reads what follows `bb.` in `bb.3.name (attributes):`.
    fn label(&mut self, label: &'a str) -> Option<Block<'a>> {
        let (number, rest) = leading_number(label.strip_suffix(':')?)?;
        if i32::try_from(number).is_err() {
            self.body.unread.push((self.line, label));
        }
        let mut block = Block { number, line: self.line, ..Block::default() };
        // llc does not quote a block's name here, whatever is in it.
        let (name, attributes) = rest.split_at(rest.find('(').unwrap_or(rest.len()));
        if !name.trim_ascii().is_empty() {
            let name = name.trim_ascii_end().strip_prefix('.')?;
            block.ir_block = Some(if name.starts_with('"') { text::name(name).0 } else { name });
        }
        if !attributes.is_empty() {
            let (inside, rest) = text::bracketed(attributes)?;
            block.attributes = Some(inside).filter(|_| rest.trim_ascii().is_empty())?;
        }
        let ir_block = |text: &'a str| Some(text::name(text.strip_prefix("%ir-block.")?).0);
        for attribute in text::items(block.attributes) {
            match text::word(attribute) {
                ("landing-pad", "") => block.is_landing_pad = true,
                ("ir-block-address-taken", of) => block.address_taken = Some(ir_block(of)?),
                (word, "") if word.starts_with('%') => block.ir_block = Some(ir_block(word)?),
                ("machine-block-address-taken", "") => {}
                (word, _) if pattern::matches(BLOCK_ATTRIBUTES, word) => self.unchecked(attribute),
                (word, _) => self.body.unread.push((self.line, word)),
            }
        }
        Some(block)
    }
}

pub(super) fn leading_number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text::span(text, |byte| byte.is_ascii_digit());
    Some((digits.parse().ok()?, rest))
}
