//! Global variables, and aliases of them.

use std::sync::OnceLock;

use pipeproof_ir::{ObjectData, ObjectKind};

use super::Module;
use crate::limits::MAX_NESTING;
use crate::{pattern, text};

/// The linkages with which the linker may choose some other definition, of any size. A declaration
/// is `external`, and a definition never says so.
const REPLACEABLE: &[&str] =
    &["external", "weak", "linkonce", "common", "extern_weak", "externally_initialized"];

/// The other words that may come before `global`, `constant` or `alias`.
const QUALIFIERS: &str = "private internal weak_odr linkonce_odr available_externally dso_local \
    dso_preemptable default hidden protected dllimport dllexport unnamed_addr local_unnamed_addr";

#[derive(Debug)]
pub(super) struct Entry<'a> {
    /// What follows the `=`.
    pub(super) text: &'a str,
    /// Read once, since a large table may be used by every function.
    read: OnceLock<Global>,
    /// A number that stands for its text, and the globals and types that that names.
    pub(super) outline: OnceLock<(u64, Vec<String>)>,
}

impl<'a> From<&'a str> for Entry<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, read: OnceLock::new(), outline: OnceLock::new() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Global {
    pub(crate) object: ObjectData,
    pub(crate) alignment: u64,
}

/// Where a global's name points.
#[derive(Debug)]
pub(crate) enum Resolved {
    /// This far into an object.
    Into(Global, i64),
    /// It has a qualifier such as `thread_local`, or is an alias that cannot be followed.
    Anywhere,
}

/// A definition, cut at the word that says what it defines.
struct Definition<'a> {
    keyword: &'a str,
    is_replaceable: bool,
    /// Its name is sure to stand for this very definition.
    is_bound: bool,
    is_special: bool,
    rest: &'a str,
}

impl<'a> Definition<'a> {
    fn cut(mut rest: &'a str, may_interpose: bool) -> Self {
        let (mut is_replaceable, mut is_special) = (false, false);
        let (mut is_local, mut has_copies) = (false, false);
        loop {
            let keyword;
            (keyword, rest) = text::word(rest);
            is_replaceable |= REPLACEABLE.contains(&keyword);
            if matches!(keyword, "global" | "constant" | "alias" | "ifunc" | "") {
                is_replaceable |= may_interpose && !is_local;
                let is_bound = is_local && !is_replaceable && !has_copies;
                return Self { keyword, is_replaceable, is_bound, is_special, rest };
            }
            is_local |=
                matches!(keyword, "private" | "internal" | "dso_local" | "hidden" | "protected");
            has_copies |= matches!(keyword, "weak_odr" | "linkonce_odr" | "available_externally");
            is_special |= !REPLACEABLE.contains(&keyword) && !pattern::matches(QUALIFIERS, keyword);
        }
    }
}

impl Module<'_> {
    /// Whether another library's definition may stand for any that is not `dso_local`.
    fn may_interpose(&self) -> bool {
        let is_it =
            |flag: &String| flag.contains("SemanticInterposition") && !flag.ends_with(" 0}");
        *self.may_interpose.get_or_init(|| self.directives().iter().any(is_it))
    }

    /// Follows the name of a variable, a function or an external symbol to an object.
    pub(crate) fn resolve(&self, name: &str, pointer_bits: u32) -> Resolved {
        let (mut name, mut offset) = (text::unescaped(name), 0i64);
        let mut is_through_alias = false;
        for _ in 0..MAX_NESTING {
            let Some(entry) = self.globals.get(&name) else {
                // It is another spelling of a number.
                if name.starts_with('0') && !self.has_function(&name) {
                    break;
                }
                let object = ObjectData { name: name.into(), kind: ObjectKind::Global, size: None };
                return Resolved::Into(Global { object, alignment: 1 }, offset);
            };
            let definition = Definition::cut(entry.text, self.may_interpose());
            match definition.keyword {
                _ if definition.is_special => break,
                // The linker binds each name by itself.
                _ if is_through_alias && !definition.is_bound => break,
                "global" | "constant" => {
                    let read = || self.variable(&name, &definition, pointer_bits);
                    return Resolved::Into(entry.read.get_or_init(read).clone(), offset);
                }
                "alias" if definition.is_bound => {
                    is_through_alias = true;
                    let aliasee = text::items(text::uncommented(definition.rest)).nth(1);
                    let found = aliasee.and_then(|text| self.aliasee(text, pointer_bits));
                    let Some((aliasee, further)) = found else { break };
                    (name, offset) = (text::unescaped(aliasee), offset.wrapping_add(further));
                }
                _ => break,
            }
        }
        Resolved::Anywhere
    }

    /// Whether `name` is a variable, and no alias, of which each thread has its own.
    pub(crate) fn is_thread_local(&self, name: &str) -> bool {
        self.globals.get(&text::unescaped(name)).is_some_and(|entry| {
            let Definition { keyword, rest, .. } =
                Definition::cut(entry.text, self.may_interpose());
            let mut qualifiers =
                entry.text[..entry.text.len() - rest.len()].split_ascii_whitespace();
            matches!(keyword, "global" | "constant")
                && qualifiers.any(|it| it.starts_with("thread_local"))
        })
    }

    /// Whether `name` is a variable or a function that the linker knows by no such name.
    pub(crate) fn is_private(&self, name: &str) -> bool {
        let name = text::unescaped(name);
        let function = || self.functions.get(&name)?.strip_prefix("define");
        let text = self.globals.get(&name).map(|entry| entry.text).or_else(function);
        text.is_some_and(|it| text::word(it.trim_ascii_start()).0 == "private")
    }

    /// Whether the module alone says how large the object `name` is.
    pub(super) fn fixes_size_of(&self, name: &str) -> bool {
        self.globals.contains_key(name) && !self.may_have_any_contents(name)
    }

    /// Whether the linker chooses what the variable `name` holds.
    pub(crate) fn may_have_any_contents(&self, name: &str) -> bool {
        self.globals
            .get(name)
            .is_some_and(|entry| Definition::cut(entry.text, self.may_interpose()).is_replaceable)
    }

    fn variable(&self, name: &str, definition: &Definition, pointer_bits: u32) -> Global {
        let mut items = text::items(text::uncommented(definition.rest));
        let typed = items.next().and_then(|typed| self.layout(typed, pointer_bits));
        let typed = typed.filter(|_| !definition.is_replaceable);
        let kind = match definition.keyword {
            "constant" => {
                ObjectKind::Constant(typed.as_ref().and_then(|(ty, value)| ty.bytes(value)))
            }
            _ => ObjectKind::Global,
        };
        let size = typed.map(|(layout, _)| layout.size).filter(|&size| size > 0);
        let alignment = items.find_map(|item| item.strip_prefix("align ")?.parse().ok());
        Global {
            object: ObjectData { name: name.into(), kind, size },
            alignment: alignment.unwrap_or(1),
        }
    }

    /// Reads `ptr @name`, or a `getelementptr` of it with constant indices.
    fn aliasee<'t>(&self, text: &'t str, pointer_bits: u32) -> Option<(&'t str, i64)> {
        let plain = |text: &'t str| {
            let (name, rest) = text::name(text.strip_prefix("ptr @")?);
            rest.is_empty().then_some(name)
        };
        if let Some(name) = plain(text) {
            return Some((name, 0));
        }
        let expression = text.trim_start_matches("ptr ").strip_prefix("getelementptr")?;
        let mut items = text::items(text::bracketed(&expression[expression.find('(')?..])?.0);
        let (outer, _) = self.layout(items.next()?, pointer_bits)?;
        let name = plain(items.next()?)?;
        let mut indices = items.map(|item| text::word(item).1.parse::<i64>().ok());
        let (mut offset, mut layout) = (indices.next()??.checked_mul(outer.size as i64)?, &outer);
        for index in indices {
            let (further, member) = layout.member(index?.try_into().ok()?)?;
            (offset, layout) = (offset.checked_add_unsigned(further)?, member);
        }
        Some((name, offset))
    }
}
