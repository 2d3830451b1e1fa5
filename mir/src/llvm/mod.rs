//! The IR module at the top of a file: an index of its lines, and readers for the few that matter.

mod accesses;
mod address;
mod attributes;
mod body;
mod choice;
mod constant;
mod data_layout;
mod digest;
mod function;
mod global;
mod hints;
mod integer;
mod metadata;
mod pointer;
mod poison;
mod requirement;
mod roots;
mod scope;
mod sharing;
mod spelling;
mod sunk;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub(crate) use accesses::Access;
pub(crate) use address::{Operand, Traced};
pub(crate) use body::Body;
pub(crate) use digest::FROM_FLAGS;
pub(crate) use function::{Argument, Signature};
pub(crate) use global::{Global, Resolved};
pub(crate) use integer::value_behind;
pub(crate) use metadata::Metadata;
pub(crate) use pointer::{Escape, Origin, Start};
pub(crate) use requirement::Requirement;
pub(crate) use scope::Declared;

use self::attributes::Attributes;
use crate::document::Excerpt;
use crate::text;

#[derive(Debug, Default)]
pub(crate) struct Module<'a> {
    pub(crate) triple: Option<Excerpt<'a>>,
    pub(crate) data_layout: Option<Excerpt<'a>>,
    /// The triple of a `RUN:` line, if the module has none.
    pub(crate) commanded_triple: Option<Excerpt<'a>>,
    /// The triple, or what else in the file stands for it.
    pub(crate) system: &'a str,
    pub(crate) is_big_endian: bool,
    /// The text of each function, from `define` or `declare` on.
    functions: FxHashMap<Cow<'a, str>, &'a str>,
    globals: FxHashMap<Cow<'a, str>, global::Entry<'a>>,
    /// What follows the `=` of each `%name`, `!number` and `#number`, with the last two's sigils.
    types: FxHashMap<&'a str, &'a str>,
    metadata: FxHashMap<&'a str, &'a str>,
    attributes: FxHashMap<&'a str, Arc<Attributes<'a>>>,
    /// The lines of `module asm`.
    assembly: Vec<&'a str>,
    /// The first line that is not one whole definition of a new name, in a spelling that is known.
    pub(crate) unread: Option<Excerpt<'a>>,
    text: &'a str,
    has_usual_layout: OnceLock<bool>,
    has_macros: OnceLock<bool>,
    has_masked_accesses: OnceLock<bool>,
    may_interpose: OnceLock<bool>,
    directives: OnceLock<Vec<String>>,
    abi: OnceLock<Option<String>>,
    given_out: OnceLock<rustc_hash::FxHashSet<String>>,
    exact_digest: OnceLock<u64>,
    shared_digest: OnceLock<u64>,
    variables_digest: OnceLock<u64>,
    digest: OnceLock<pipeproof_ir::Digest>,
}

impl<'a> Module<'a> {
    pub(crate) fn index(source: Excerpt<'a>) -> Self {
        let mut this = Self { text: source.text, ..Self::default() };
        let (mut unfinished, mut margin) = (None, None);
        for (number, (at, whole)) in (source.line..).zip(text::lines(source.text)) {
            let line = Excerpt { text: whole.trim_ascii(), line: number };
            let mut is_read = spelling::is_one_line(line.text);
            if !line.text.is_empty() {
                // To YAML, a line that is indented less than the first ends the module.
                let indent = whole.bytes().take_while(|&byte| byte == b' ').count();
                is_read &= indent >= *margin.get_or_insert(indent) && indent > 0
                    || line.text.starts_with('#');
            }
            let mut body = whole.trim_ascii_end();
            if line.text.starts_with("define ") {
                is_read &= unfinished.replace(at).is_none();
                body = function::cut_at_body(body).1;
            }
            match unfinished {
                None => is_read &= this.add(line),
                Some(start) => {
                    if let Some(rest) = from_closing_brace(body) {
                        let end = at + whole.trim_ascii_end().len() - rest.len();
                        is_read &= this.add_function(&source.text[start..end]);
                        is_read &= text::uncommented(rest) == "}";
                        unfinished = None;
                    }
                }
            }
            this.unread = this.unread.or((!is_read).then_some(line));
        }
        if let Some(start) = unfinished {
            let function = &source.text[start..];
            let line = source.line + source.text[..start].lines().count() as u32;
            this.add_function(function);
            this.unread = this.unread.or(Some(Excerpt { text: function, line }));
        }
        this
    }

    /// Takes a line that is outside any function, and says whether all of it is accounted for.
    fn add(&mut self, Excerpt { text: line, line: number }: Excerpt<'a>) -> bool {
        let (first, rest) = text::word(line);
        let is_new = match first {
            "" => true,
            "target" | "source_filename" if self.has_begun() => false,
            _ if line.starts_with(';') => return true,
            "declare" => self.add_function(line),
            "target" => {
                let quoted = rest.split('"').nth(1).filter(|text| !text.is_empty());
                let is_triple = rest.starts_with("triple");
                let field = if is_triple { &mut self.triple } else { &mut self.data_layout };
                std::mem::replace(field, quoted.map(|text| Excerpt { text, line: number }))
                    .is_none()
            }
            "module" => {
                self.assembly.push(line);
                true
            }
            "attributes" => {
                let (name, rest) = text::word(rest);
                rest.starts_with("= {")
                    && self.attributes.insert(name, Attributes::new(rest).into()).is_none()
            }
            "source_filename" | "uselistorder" | "uselistorder_bb" => true,
            _ if line.starts_with(['$', '^']) => true,
            _ => self.add_definition(line) == Some(true),
        };
        is_new && spelling::is_one_definition(line)
    }

    /// Whether it is past its first lines, which alone may say what it is for and where it is from.
    fn has_begun(&self) -> bool {
        let counts = [
            self.functions.len(),
            self.globals.len(),
            self.types.len(),
            self.metadata.len(),
            self.attributes.len(),
            self.assembly.len(),
        ];
        counts != [0; 6]
    }

    fn add_definition(&mut self, line: &'a str) -> Option<bool> {
        let (name, rest) = text::name(line.strip_prefix(['@', '%', '!'])?);
        let rest = rest.trim_ascii_start().strip_prefix('=')?.trim_ascii();
        Some(match line.as_bytes()[0] {
            b'@' => self.globals.insert(text::unescaped(name), rest.into()).is_none(),
            b'%' => self.types.insert(name, text::word(rest).1).is_none(),
            _ => self.metadata.insert(&line[..=name.len()], rest).is_none(),
        })
    }

    /// Says whether it has a name of its own, spelt in the one way.
    fn add_function(&mut self, function: &'a str) -> bool {
        let function = function.trim_ascii_start();
        text::tokens(function).find(|it| it.starts_with('@')).is_some_and(|token| {
            let name = text::unescaped(text::name(&token[1..]).0);
            self.functions.insert(name, function).is_none() && spelling::is_canonical(token)
        })
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    /// Whether llc would have made a machine function of anything here.
    pub(crate) fn has_definitions(&self) -> bool {
        let is_emitted = |text: &str| !text.starts_with("define available_externally");
        self.functions.values().any(|text| text.starts_with("define") && is_emitted(text))
    }

    /// Whether any of its assembly may define a macro.
    pub(crate) fn has_assembler_macros(&self) -> bool {
        *self.has_macros.get_or_init(|| may_define_macro(self.text))
    }

    /// Whether it declares one. That stays when a pass has made plain accesses of it.
    fn has_masked_accesses(&self) -> bool {
        let is_masked = |name: &Cow<str>| accesses::is_masked(name);
        *self.has_masked_accesses.get_or_init(|| self.functions.keys().any(is_masked))
    }

    /// Whether it is named after a source file, and not after what llc reads.
    fn is_written_by_clang(&self) -> bool {
        let first =
            self.text.trim_ascii_start().lines().next().unwrap_or_default().trim_ascii_end();
        self.is_printed()
            && ![".ll'", ".bc'", ".mir'", "<stdin>'"].iter().any(|it| first.ends_with(it))
    }

    pub(crate) fn triple_has(&self, part: &str) -> bool {
        self.system.contains(part)
    }
}

pub(crate) fn may_define_macro(assembly: &str) -> bool {
    let text = text::unescaped_bytes(assembly).to_ascii_lowercase();
    [".macro", ".include"].iter().any(|it| memchr::memmem::find(&text, it.as_bytes()).is_some())
}

/// What is left of a line of a function's body from the brace that closes it, if the line has that.
fn from_closing_brace(line: &str) -> Option<&str> {
    let end =
        line.contains('}').then(|| text::find_outside(line, |at| b"};".contains(&at[0])))??;
    Some(&line[end..]).filter(|rest| rest.starts_with('}'))
}
