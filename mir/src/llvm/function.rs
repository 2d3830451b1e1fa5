//! The first line of a function: its arguments and its attributes.

use std::borrow::Cow;
use std::sync::Arc;

use pipeproof_ir::Type;

use super::Module;
use super::attributes::{self, Attributes, is_placement};
use crate::{pattern, text};

#[derive(Debug, Default)]
pub(crate) struct Signature<'a> {
    pub(crate) arguments: Vec<Argument<'a>>,
    pub(crate) is_variadic: bool,
    /// The calling convention, unless it is the default one.
    pub(crate) convention: Option<&'a str>,
    pub(crate) attributes: Arc<Attributes<'a>>,
    /// All that comes before its name, which ends with the type of its result.
    pub(crate) returns: &'a str,
    /// What is between the arguments and the body.
    trailer: &'a str,
    /// Its attributes are not in one place, or its body does not start on the line of its arguments.
    pub(crate) is_unread: bool,
    /// What is between the braces.
    pub(super) body: &'a str,
}

#[derive(Debug)]
pub(crate) struct Argument<'a> {
    pub(crate) name: Cow<'a, str>,
    /// The type, the attributes and the name.
    pub(super) text: &'a str,
    /// Each word of that, less what follows it in brackets.
    words: Vec<&'a str>,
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

/// The number in `align 8`, if `list` has that.
pub(super) fn alignment(list: &str) -> Option<u64> {
    text::words(list).skip_while(|&word| word != "align").nth(1)?.parse().ok()
}

/// The attributes of an argument or a result that only say what it may be or what is done with it.
/// Any other may bear on where it is passed, or with which upper bits.
const PROMISES: &str = "noundef noalias nocapture captures readonly writeonly readnone nofree \
    nonnull align dereferenceable dereferenceable_or_null range nofpclass initializes writable \
    dead_on_unwind dead_on_return returned allocptr allocalign immarg";

/// The words of a type and its attributes, less the names and the promises.
fn passing(text: &str) -> impl Iterator<Item = &str> {
    let is_idle = |word: &str| {
        pattern::matches(PROMISES, text::name(word).0)
            || word.parse::<u64>().is_ok()
            || pattern::matches("define declare external ccc void", word)
            || word.starts_with('!')
    };
    let words = text::words(text).map(|word| if word.ends_with('*') { "ptr" } else { word });
    let named = words.enumerate().filter(|&(at, word)| at == 0 || !word.starts_with('%'));
    named.map(|(_, word)| word).filter(move |word| !is_idle(word))
}

/// Cuts the line that ends a function's heading at the brace that opens its body, if it has that.
pub(super) fn cut_at_body(line: &str) -> (&str, &str) {
    let start = text::find_outside(line, |at| at[0] == b'@').unwrap_or(0);
    let first = text::find_outside(&line[start..], |at| at[0] == b'{').map(|at| start + at);
    // The data of a `prefix` may have braces of its own.
    match line.trim_ascii_end().strip_suffix('{').map(str::len).or(first) {
        Some(at) => (&line[..at], &line[at + 1..]),
        None => (line, ""),
    }
}

impl<'a> Signature<'a> {
    /// Whether it is the default, which stands in for one that cannot be read.
    pub(crate) fn is_missing(&self) -> bool {
        self.returns.is_empty()
    }

    /// What its `vscale_range` allows.
    pub(crate) fn vscale(&self) -> Option<std::ops::RangeInclusive<u32>> {
        let range = attribute(self.attributes.text, "vscale_range")?;
        let (least, greatest) = range.split_once(',').unwrap_or((range, range));
        let [least, greatest] = [least, greatest].map(|it| it.trim_ascii().parse::<u32>().ok());
        // Zero stands for no bound.
        let range = least?..=if greatest? == 0 { u32::MAX } else { greatest? };
        (*range.start() > 0 && !range.is_empty()).then_some(range)
    }

    /// All that its heading says of how it is linked, laid out and called, but for its attributes.
    pub(crate) fn interface(&self) -> impl Iterator<Item = String> {
        let argument = |(position, it): (usize, &Argument)| {
            format!("{} as argument {position}", Vec::from_iter(passing(it.text)).join(" "))
        };
        // An alignment moves the code and no more, and the rest is for a debugger or a profile.
        let mut words = text::words(self.trailer).skip_while(|it| !is_placement(it));
        let mut placement = Vec::new();
        while let Some(word) = words.next() {
            match word {
                "align" | "!dbg" | "!prof" => drop(words.next()),
                _ => placement.push(word),
            }
        }
        let placement = (!placement.is_empty()).then(|| placement.join(" "));
        let others = passing(self.returns).chain(self.is_variadic.then_some("..."));
        let arguments = self.arguments.iter().enumerate().map(argument);
        others.map(String::from).chain(arguments).chain(placement)
    }

    /// What it promises of each argument and of its result, which the interface leaves out.
    pub(super) fn promises(&self) -> impl Iterator<Item = &str> {
        let is_promise =
            |it: &&str| pattern::matches(PROMISES, text::name(it).0) || it.parse::<u64>().is_ok();
        let parts = self.arguments.iter().map(|it| it.text).chain([self.returns]);
        parts.flat_map(move |part| text::words(part).filter(is_promise).chain([","]))
    }

    /// Whether it reads or sets a variable that lives in a register of the source's choice.
    pub(crate) fn has_register_variables(&self) -> bool {
        let is_it = |name| pattern::matches_any("llvm.{read,read_volatile,write}_register.*", name);
        self.body.contains("_register.") && text::names(self.body, '@').any(is_it)
    }

    /// Whether its attributes say that it writes no memory that its caller can see.
    pub(crate) fn never_writes(&self) -> bool {
        attribute(self.attributes.text, "memory").is_some_and(|effects| !effects.contains("write"))
    }
}

impl Argument<'_> {
    /// Whether it has an attribute, given with or without what follows in brackets.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.words.contains(&name)
    }

    /// Its type, if that is a scalar of at most 64 bits.
    pub(crate) fn scalar(&self, pointer_bits: u32) -> Option<Type> {
        let (first, rest) = text::word(self.text);
        match first {
            // These make it a part of some other type.
            _ if self.has("addrspace") || rest.starts_with(['*', '(']) => None,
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
        let (before, after) = function.split_at(text::find_outside(function, |at| at[0] == b'@')?);
        let (list, rest) = text::bracketed(text::name(&after[1..]).1.trim_ascii_start())?;
        let line = rest.lines().next().unwrap_or_default();
        let (trailer, after) = cut_at_body(line);
        let body = &rest[line.len() - after.len()..];
        let is_cut = function.starts_with("declare") || trailer.len() < line.len();
        let trailer = text::uncommented(trailer);
        let mut unnamed = 0u32;
        let argument = |item: &'a str| {
            // The name of a type is no name for the argument.
            let sigil = text::find_outside(item, |at| at.starts_with(b" %"));
            let name = sigil.map(|at| text::name(&item[at + 2..]).0);
            let name = name.map_or_else(|| unnamed.to_string().into(), Cow::Borrowed);
            unnamed = name.parse::<u32>().map_or(unnamed, |number| number.saturating_add(1));
            let words = text::words(item).map(|word| text::span(word, |byte| byte != b'(').0);
            Argument { name, text: item, words: words.collect() }
        };
        let is_convention =
            |word: &&str| *word != "ccc" && (word.ends_with("cc") || word.starts_with("cc"));
        let group = attributes::words(trailer).find_map(|word| self.attributes.get(word));
        Some(Signature {
            arguments: text::items(list).filter(|&item| item != "...").map(argument).collect(),
            is_variadic: list.trim_ascii_end().ends_with("..."),
            convention: before.split_ascii_whitespace().find(is_convention),
            attributes: group.cloned().unwrap_or_else(|| Attributes::new(trailer).into()),
            returns: before,
            trailer,
            is_unread: !is_cut || group.is_some() && attributes::words(trailer).count() > 1,
            body,
        })
    }
}
