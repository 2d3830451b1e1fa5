//! Reads one operand.

use super::parse::{Parser, leading_number};
use super::{Operand, Physical, Register, RegisterName, Symbol, SymbolName, VirtualData};
use crate::limits::MAX_NAME_BYTES;
use crate::{ReadError, text};

/// The number given to `%bb.-1`, which is how llc writes a block that has been deleted.
const DELETED_BLOCK: u32 = u32::MAX;

fn identifier(text: &str) -> (&str, &str) {
    text::span(text, |byte| byte.is_ascii_alphanumeric() || b"_-$".contains(&byte))
}

/// The name in `<mcsymbol name>`.
pub(super) fn label(text: &str) -> Option<&str> {
    Some(text::bracketed(text)?.0.strip_prefix("mcsymbol")?.trim_ascii())
}

impl<'a> Parser<'a> {
    pub(super) fn physical(&mut self, name: &'a str) -> Result<Physical, ReadError> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(self.expected("a register", name));
        }
        Ok(*self.physicals.entry(name).or_insert_with(|| self.body.physicals.push(name)))
    }

    /// Reads an operand before the `=`.
    pub(super) fn result(&mut self, item: &'a str) -> Result<Operand<'a>, ReadError> {
        match self.operand(item)? {
            Operand::Register(register) => {
                Ok(Operand::Register(Register { is_def: true, ..register }))
            }
            Operand::NoRegister => Ok(Operand::NoRegister),
            _ => Err(self.expected("a register", item)),
        }
    }

    pub(super) fn operand(&mut self, item: &'a str) -> Result<Operand<'a>, ReadError> {
        let (mut is_def, mut is_implicit, mut is_undef) = (false, false, false);
        let (mut rest, mut flags) = (item, "");
        while rest.starts_with(|c: char| c.is_ascii_lowercase()) {
            let (word, mut after) = identifier(rest);
            match word {
                "implicit" => is_implicit = true,
                "implicit-def" => (is_implicit, is_def) = (true, true),
                "def" => is_def = true,
                "undef" => is_undef = true,
                "killed" | "dead" | "early-clobber" | "renamable" | "internal" | "debug-use" => {}
                "target-flags" => {
                    let inside = text::bracketed(after);
                    (flags, after) = inside.ok_or_else(|| self.expected("target flags", item))?;
                }
                _ => break,
            }
            rest = after.trim_ascii_start();
        }
        let operand = if let Some((name, after)) = symbol_name(rest) {
            offset(after).map(|offset| Operand::Symbol(Symbol { name, offset, flags }))
        } else if let Some(block) = rest.strip_prefix("%bb.") {
            let number = leading_number(block).map(|(number, _)| number);
            number.or(block.starts_with('-').then_some(DELETED_BLOCK)).map(Operand::Block)
        } else if let Some(name) = rest.strip_prefix("%subreg.") {
            Some(Operand::Subregister(name))
        } else if rest == "_" || identifier(rest).0 == "$noreg" {
            Some(Operand::NoRegister)
        } else if rest.starts_with(['%', '$']) {
            let register = Some(self.register(rest)?);
            register.map(|it| Operand::Register(Register { is_def, is_implicit, is_undef, ..it }))
        } else if rest.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            integer(rest.split("/*").next().unwrap_or(rest).trim_ascii_end()).map(Operand::Int)
        } else if is_mask(rest) {
            Some(Operand::Mask)
        } else {
            rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '<')
                .then_some(Operand::Text(rest))
        };
        operand.ok_or_else(|| self.expected("an operand", item))
    }

    /// Reads `%name.subregister:class(tied-def 0)`, of which all but the name is optional.
    fn register(&mut self, item: &'a str) -> Result<Register<'a>, ReadError> {
        let (name, mut rest) = identifier(&item[1..]);
        let mut suffix = |mark: char| {
            let found;
            (found, rest) = identifier(rest.strip_prefix(mark)?.trim_ascii_start());
            Some(found)
        };
        let (subregister, class) = (suffix('.'), suffix(':'));
        let mut tied_to = None;
        while let Some((inside, after)) = text::bracketed(rest.trim_ascii_start()) {
            tied_to = inside.strip_prefix("tied-def ").and_then(|at| at.parse().ok()).or(tied_to);
            rest = after;
        }
        let is_too_long = |name: &str| name.len() > MAX_NAME_BYTES;
        if name.is_empty() || !rest.is_empty() || class.is_some_and(is_too_long) {
            return Err(self.expected("a register", item));
        }
        let name = if item.starts_with('$') {
            RegisterName::Physical(self.physical(name)?)
        } else {
            let add = || self.body.virtuals.push(VirtualData { name, class, line: self.line });
            let register = *self.virtuals.entry(name).or_insert_with(add);
            let known = &mut self.body.virtuals[register].class;
            *known = known.or(class);
            RegisterName::Virtual(register)
        };
        Ok(Register {
            name,
            subregister,
            is_def: false,
            is_implicit: false,
            is_undef: false,
            tied_to,
        })
    }
}

fn is_mask(text: &str) -> bool {
    text.starts_with("CustomRegMask(") || (text.contains("csr") && identifier(text).1.is_empty())
}

fn integer(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
        None => text.parse().or_else(|_| text.parse().map(u64::cast_signed)).ok(),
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
