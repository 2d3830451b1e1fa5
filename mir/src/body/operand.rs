//! Reads one operand.

use pipeproof_isa::Key;

use super::parse::{Parser, leading_number};
use super::{
    Global, Operand, Physical, Register, RegisterName, Symbol, SymbolName, Virtual, VirtualData,
};
use crate::limits::MAX_NAME_BYTES;
use crate::{ReadError, pattern, text};

/// The number given to `%bb.-1`, which is how llc writes a block that has been deleted.
pub(crate) const DELETED_BLOCK: u32 = u32::MAX;

/// The words that start an operand which names no register.
const LITERALS: &str = "half bfloat float double fp128 ppc_fp128 i# \
    intrinsic intpred floatpred shufflemask target-index";

/// The words that start a name of something other than a register, if a dot follows.
const PREFIXES: &str = "bb const fixed-stack ir ir-block jump-table stack subreg";

#[inline]
fn identifier(text: &str) -> (&str, &str) {
    static IN_IDENTIFIER: [bool; 256] = text::byte_set(b"_-$", true);
    text::span(text, |byte| IN_IDENTIFIER[usize::from(byte)])
}

/// The name in `<mcsymbol name>`.
pub(crate) fn label(text: &str) -> Option<&str> {
    Some(text::bracketed(text)?.0.strip_prefix("mcsymbol")?.trim_ascii())
}

impl<'a> Parser<'a> {
    pub(super) fn physical(&mut self, name: &'a str) -> Result<Physical, ReadError> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(self.expected("a register", name));
        }
        Ok(*self.physicals.entry(Key::new(name)).or_insert_with(|| self.body.physicals.push(name)))
    }

    /// Reads `7`, `%bb.7`, `%7` or `%7:class`, as most operands are, if `text` starts with one and
    /// what follows `is_end`. It needs no search for the comma, and leaves any fault to [`Self::operand`].
    #[inline]
    pub(super) fn plain(
        &mut self,
        text: &'a str,
        is_end: fn(&str) -> bool,
    ) -> Option<(Operand<'a>, &'a str)> {
        let numeral = |text| text::numeral(text).filter(|it| is_end(it.1));
        let Some(named) = text.strip_prefix('%') else {
            return numeral(text).map(|(number, rest)| (Operand::Int(number.into()), rest));
        };
        if let Some(block) = named.strip_prefix("bb.") {
            return numeral(block).map(|(number, rest)| (Operand::Block(number), rest));
        }
        let (number, rest) = text::numeral(named)?;
        let name = &named[..named.len() - rest.len()];
        let (class, rest) = match rest.strip_prefix(':').map(identifier) {
            Some((class, _)) if class.is_empty() || class.len() > MAX_NAME_BYTES => return None,
            Some((class, rest)) => (Some(class), rest),
            None => (None, rest),
        };
        let register = is_end(rest).then(|| self.virtual_called(name, Some(number)))?;
        self.give_class(register, class)
            .then(|| (Operand::Register(RegisterName::Virtual(register).into()), rest))
    }

    /// `number` is what `name` spells, if it is a [`text::numeral`].
    #[inline]
    fn virtual_called(&mut self, name: &'a str, number: Option<u32>) -> Virtual {
        let add = || self.body.virtuals.push(VirtualData { name, class: None, line: self.line });
        match number.and_then(|it| self.body.numbered.get_mut(it as usize)) {
            Some(known) => *known.get_or_insert_with(add),
            None => *self.body.named.entry(name).or_insert_with(add),
        }
    }

    /// Says whether it had no other.
    #[inline]
    fn give_class(&mut self, register: Virtual, class: Option<&'a str>) -> bool {
        match (&mut self.body.virtuals[register].class, class) {
            (Some(known), Some(class)) => return *known == class,
            (known @ None, _) => *known = class,
            (Some(_), None) => {}
        }
        true
    }

    /// Reads an operand before the `=`.
    pub(super) fn result(&mut self, item: &'a str) -> Result<Operand<'a>, ReadError> {
        match self.operand(item, true)? {
            Operand::Text(text) => Ok(self.unread(text)),
            result @ (Operand::Register(_) | Operand::NoRegister) => Ok(result),
            _ => Err(self.expected("a register", item)),
        }
    }

    /// Reads an operand after the opcode. Inline assembly and directives have words of their own.
    pub(super) fn input(&mut self, item: &'a str, opcode: &str) -> Result<Operand<'a>, ReadError> {
        let is_known = |text: &str| {
            pattern::matches(LITERALS, identifier(text).0)
                || pattern::matches("INLINEASM* CFI_INSTRUCTION", opcode) && !text.contains('%')
        };
        Ok(match self.operand(item, false)? {
            Operand::Text(text) if !is_known(text) => self.unread(text),
            operand => operand,
        })
    }

    fn unread(&mut self, text: &'a str) -> Operand<'a> {
        self.body.unread.push((self.line, text::word(text).0));
        Operand::Text(text)
    }

    fn operand(&mut self, item: &'a str, mut is_def: bool) -> Result<Operand<'a>, ReadError> {
        if let [b'%', b'0'..=b'9', ..] = item.as_bytes() {
            return Ok(Operand::Register(Register { is_def, ..self.register(item)? }));
        } else if let Some(number) = text::decimal(item) {
            return Ok(Operand::Int(number));
        }
        let (mut is_implicit, mut is_undef, mut is_early_clobber) = (false, false, false);
        let (mut rest, mut flags, mut last) = (item, "", None);
        // Before the `=`, `def` goes without saying.
        let mut register_flags = u32::from(is_def);
        while rest.starts_with(|c: char| c.is_ascii_lowercase()) {
            let (word, mut after) = identifier(rest);
            match word {
                "implicit" => is_implicit = true,
                "implicit-def" => (is_implicit, is_def) = (true, true),
                "def" => is_def = true,
                "undef" => is_undef = true,
                "early-clobber" => is_early_clobber = true,
                "killed" | "dead" => last = Some(word),
                "renamable" | "internal" | "debug-use" => self.unchecked(word),
                "target-flags" if flags.is_empty() => {
                    let inside = text::bracketed(after);
                    (flags, after) = inside.ok_or_else(|| self.expected("target flags", item))?;
                }
                _ => break,
            }
            register_flags += u32::from(word != "target-flags");
            rest = after.trim_ascii_start();
        }
        if last.is_some_and(|word| (word == "dead") != is_def) {
            self.unchecked(item);
        }
        let operand = if let Some((name, after)) = symbol_name(rest) {
            if let SymbolName::Global(name) = name {
                self.body.globals.push(Global {
                    name,
                    is_linkers: rest.starts_with('&'),
                    line: self.line,
                });
            } else if rest.starts_with('%') && rest.split('.').nth(2).is_some() {
                self.unchecked(&rest[..rest.len() - after.len()]);
            }
            offset(after).map(|offset| Operand::Symbol(Symbol { name, offset, flags }))
        } else if rest.starts_with("%bb.") {
            self.block_reference(rest).map(Operand::Block)
        } else if let Some(name) = rest.strip_prefix("%subreg.") {
            Some(Operand::Subregister(name))
        } else if rest == "_" || rest == "$noreg" {
            Some(Operand::NoRegister)
        } else if rest.starts_with("$noreg(tied-def ") {
            self.unchecked(rest);
            Some(Operand::NoRegister)
        } else if rest.starts_with(['%', '$']) {
            let (plain, is_last) = (self.register(rest)?, last.is_some());
            let flagged =
                Register { is_def, is_implicit, is_undef, is_last, is_early_clobber, ..plain };
            Some(Operand::Register(flagged))
        } else if rest.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            let commented = rest.ends_with('/').then(|| rest.split_once("/*")).flatten();
            let (number, comment) = commented.unwrap_or((rest, "*/"));
            if number.starts_with("0x") {
                self.unchecked("an immediate in hexadecimal");
            }
            integer(number.trim_ascii_end())
                .filter(|_| comment.find("*/") == comment.len().checked_sub(2))
                .map(Operand::Int)
        } else if is_mask(rest) {
            Some(Operand::Mask(rest))
        } else {
            rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '<' || c == '!')
                .then_some(Operand::Text(rest))
        };
        let operand = operand.ok_or_else(|| self.expected("an operand", item))?;
        let allowed_flags = match operand {
            Operand::Register(it) => {
                let kinds =
                    [is_implicit, is_undef, is_early_clobber, it.is_last, is_def && !is_implicit];
                kinds.into_iter().map(u32::from).sum()
            }
            _ => 0,
        };
        if register_flags > allowed_flags
            || !flags.is_empty() && !matches!(operand, Operand::Symbol(_))
        {
            self.unchecked(&item[..item.len() - rest.len()]);
        }
        Ok(operand)
    }

    /// Reads `%bb.3`, which may go on with the name of its IR block.
    pub(super) fn block_reference(&mut self, item: &'a str) -> Option<u32> {
        let reference = item.strip_prefix("%bb.")?;
        if reference == "-1" {
            return Some(DELETED_BLOCK);
        }
        let (number, name) = leading_number(reference)?;
        if !name.is_empty() {
            self.unchecked(name.strip_prefix('.')?);
        }
        Some(number)
    }

    /// Reads `%name.subregister:class(tied-def 0)`, of which all but the name is optional.
    fn register(&mut self, item: &'a str) -> Result<Register<'a>, ReadError> {
        let (name, mut rest) = identifier(&item[1..]);
        let (mut subregister, mut class, mut tied_to) = (None, None, None);
        if !rest.is_empty() {
            let mut suffix = |mark: char| {
                let found;
                (found, rest) = identifier(rest.strip_prefix(mark)?.trim_ascii_start());
                Some(found)
            };
            (subregister, class) = (suffix('.'), suffix(':'));
            while let Some((inside, after)) = text::bracketed(rest.trim_ascii_start()) {
                match inside.strip_prefix("tied-def ").and_then(text::decimal) {
                    Some(position) => tied_to = Some(position),
                    None => self.unchecked(inside),
                }
                rest = after;
            }
        }
        let is_too_long = |name: &str| name.len() > MAX_NAME_BYTES;
        if name.is_empty() || !rest.is_empty() || class.is_some_and(is_too_long) {
            return Err(self.expected("a register", item));
        }
        let name = if item.starts_with('$') {
            if class.is_some() {
                self.unchecked(item);
            }
            RegisterName::Physical(self.physical(name)?)
        } else {
            // To llc, `%01` is `%1`, `%1a` is no name, and `%ir.x` is no register.
            let is_numbered = name.starts_with(|it: char| it.is_ascii_digit());
            if text::has_leading_zero(name)
                || is_numbered && name.parse::<i32>().is_err()
                || subregister.is_some() && pattern::matches(PREFIXES, name)
            {
                self.body.unread.push((self.line, &item[..=name.len()]));
            }
            let register = self.virtual_called(name, text::number(name));
            if !self.give_class(register, class) {
                return Err(ReadError::new(self.line, format!("%{name} is given two classes")));
            }
            RegisterName::Virtual(register)
        };
        Ok(Register { subregister, tied_to, ..name.into() })
    }
}

fn is_mask(text: &str) -> bool {
    text.starts_with("CustomRegMask(") || (text.contains("csr") && identifier(text).1.is_empty())
}

fn integer(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => text::hexadecimal(digits).map(u64::cast_signed),
        None => text::decimal(text).or_else(|| text::decimal(text).map(u64::cast_signed)),
    }
}

fn offset(text: &str) -> Option<i64> {
    match text.trim_ascii().split_at_checked(1) {
        None if text.trim_ascii().is_empty() => Some(0),
        Some(("+", number)) => integer(number.trim_ascii()),
        Some(("-", number)) => integer(number.trim_ascii()).map(i64::wrapping_neg),
        _ => None,
    }
}

fn symbol_name(text: &str) -> Option<(SymbolName<'_>, &str)> {
    if let Some(global) = text.strip_prefix(['@', '&']) {
        let (name, rest) = text::name(global);
        return Some((SymbolName::Global(name), rest));
    }
    if text.starts_with('<') {
        return Some((SymbolName::Label(label(text)?), text::bracketed(text)?.1));
    }
    if let Some(arguments) = text.strip_prefix("blockaddress") {
        let rest = text::bracketed(arguments)?.1;
        return Some((SymbolName::BlockAddress(&text[..text.len() - rest.len()]), rest));
    }
    let (table, rest) = identifier(text.strip_prefix('%')?);
    let (id, rest) = leading_number(rest.strip_prefix('.')?)?;
    let name = match table {
        "stack" => SymbolName::Stack(id),
        "fixed-stack" => SymbolName::FixedStack(id),
        "const" => SymbolName::Constant(id),
        "jump-table" => SymbolName::JumpTable(id),
        _ => return None,
    };
    Some((name, rest.strip_prefix('.').map_or(rest, |named| text::name(named).1)))
}
