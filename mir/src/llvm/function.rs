//! The first line of a function: its arguments and its attributes.

use std::borrow::Cow;

use pipeproof_ir::Type;

use super::Module;
use crate::{pattern, text};

#[derive(Debug, Default)]
pub(crate) struct Signature<'a> {
    pub(crate) arguments: Vec<Argument<'a>>,
    pub(crate) is_variadic: bool,
    /// The calling convention, unless it is the default one.
    pub(crate) convention: Option<&'a str>,
    /// The function's attributes, the target's features among them.
    pub(crate) attributes: &'a str,
    /// All that comes before its name, which ends with the type of its result.
    pub(super) returns: &'a str,
    /// What follows the arguments on the first line.
    trailer: &'a str,
    /// The lines after the first.
    pub(super) body: &'a str,
}

#[derive(Debug)]
pub(crate) struct Argument<'a> {
    pub(crate) name: Cow<'a, str>,
    /// The type, the attributes and the name.
    pub(super) text: &'a str,
}

/// What is in brackets after the attribute `name`, if `list` has that. It may be nothing.
pub(super) fn attribute<'t>(list: &'t str, name: &str) -> Option<&'t str> {
    let mut rest = list.contains(name).then(|| list.strip_prefix("= {").unwrap_or(list))?;
    loop {
        let end = text::find_outside(rest, |at| at[0].is_ascii_whitespace());
        match rest[..end.unwrap_or(rest.len())].strip_prefix(name) {
            Some("") => return Some(""),
            Some(after) if after.starts_with('(') => return Some(text::bracketed(after)?.0),
            _ => rest = &rest[end? + 1..],
        }
    }
}

/// The words before a function's name that reach the object file, or a caller.
const LINKAGE: &str =
    "private internal weak* linkonce* hidden protected dll* signext zeroext inreg";

/// The words after its arguments that do, each with all that follows it.
const PLACEMENT: [&str; 7] =
    [" section ", " partition ", " comdat", " gc ", " prefix ", " prologue ", " personality "];

impl Signature<'_> {
    /// What its `vscale_range` allows.
    pub(crate) fn vscale(&self) -> Option<std::ops::RangeInclusive<u32>> {
        let range = attribute(self.attributes, "vscale_range")?;
        let (least, greatest) = range.split_once(',').unwrap_or((range, range));
        let [least, greatest] = [least, greatest].map(|it| it.trim_ascii().parse::<u32>().ok());
        // Zero stands for no bound.
        let range = least?..=if greatest? == 0 { u32::MAX } else { greatest? };
        (*range.start() > 0 && !range.is_empty()).then_some(range)
    }

    /// What its first line says of how it is laid out and linked.
    pub(crate) fn linkage(&self) -> impl Iterator<Item = &str> {
        let words =
            self.returns.split_ascii_whitespace().filter(|it| pattern::matches(LINKAGE, it));
        let start = PLACEMENT.iter().filter_map(|word| self.trailer.find(word)).min();
        let placement = start.map(|at| &self.trailer[at..]);
        words.chain(placement.and_then(|it| it.split(['!', '{']).next()).map(str::trim_ascii))
    }

    /// Whether its attributes say that it writes no memory that its caller can see.
    pub(crate) fn never_writes(&self) -> bool {
        attribute(self.attributes, "memory").is_some_and(|effects| !effects.contains("write"))
    }
}

impl Argument<'_> {
    /// Whether it has an attribute, given with or without what follows in brackets.
    pub(crate) fn has(&self, name: &str) -> bool {
        attribute(self.text, name).is_some()
    }

    /// Its type, if that is a scalar of at most 64 bits.
    pub(crate) fn scalar(&self, pointer_bits: u32) -> Option<Type> {
        match text::word(self.text).0 {
            _ if self.has("addrspace") => None,
            "float" => Some(Type::F32),
            "double" => Some(Type::F64),
            name if name == "ptr" || name.ends_with('*') => Some(Type::pointer(pointer_bits)),
            name => name
                .strip_prefix('i')?
                .parse()
                .ok()
                .filter(|bits| (1..=64).contains(bits))
                .map(Type::int),
        }
    }
}

impl<'a> Module<'a> {
    pub(crate) fn signature(&self, name: &str) -> Option<Signature<'a>> {
        let function = self.functions.get(name)?;
        let (before, after) = function.split_once('@')?;
        let (list, rest) = text::bracketed(text::name(after).1.trim_ascii_start())?;
        let (rest, body) = rest.split_once('\n').unwrap_or((rest, ""));
        let mut unnamed = 0u32;
        let argument = |item: &'a str| {
            // The name of a type is no name for the argument.
            let sigil = text::find_outside(item, |at| at.starts_with(b" %"));
            let name = sigil.map(|at| text::name(&item[at + 2..]).0);
            let name = name.map_or_else(|| unnamed.to_string().into(), Cow::Borrowed);
            unnamed = name.parse::<u32>().map_or(unnamed, |number| number.saturating_add(1));
            Argument { name, text: item }
        };
        let is_convention =
            |word: &&str| *word != "ccc" && (word.ends_with("cc") || word.starts_with("cc"));
        let group = rest.split_ascii_whitespace().find_map(|word| self.attributes.get(word));
        Some(Signature {
            arguments: text::items(list).filter(|&item| item != "...").map(argument).collect(),
            is_variadic: list.trim_ascii_end().ends_with("..."),
            convention: before.split_ascii_whitespace().find(is_convention),
            attributes: group.copied().unwrap_or(rest),
            returns: before,
            trailer: rest,
            body,
        })
    }
}
