//! The YAML tables that come before a function's body.

use std::borrow::Cow;
use std::str::FromStr;

use pipeproof_ir::Line;
use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser};

use crate::document::{Document, Excerpt};
use crate::limits::MAX_NESTING;
use crate::{ReadError, text};

/// The scalars of one YAML mapping. A key whose value is a list is repeated.
#[derive(Debug, Default)]
pub(crate) struct Record<'a> {
    fields: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// Those with an empty list too.
    keys: Vec<Cow<'a, str>>,
    line: Line,
}

impl Record<'_> {
    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(move |(found, _)| found == key).map(|(_, value)| &**value)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, ReadError> {
        let bad = |value| ReadError::expected(self.line, &format!("a number for `{key}`"), value);
        let read = |value: &str| text::decimal(value).filter(|_| !text::has_leading_zero(value));
        self.get(key).map(|value| read(value).ok_or_else(|| bad(value))).transpose()
    }
}

/// Every mapping in the entry `key`, inner ones first.
pub(crate) fn records<'a>(
    document: &Document<'a>,
    key: &str,
) -> Result<Vec<Record<'a>>, ReadError> {
    struct Open<'a> {
        record: Record<'a>,
        key: Option<Cow<'a, str>>,
        lists: usize,
    }
    let is_empty = |text: &str| text.trim_ascii_end().ends_with("[]") && text.lines().count() == 1;
    let Some(entry) = document.entry(key).filter(|entry| !is_empty(entry.text)) else {
        return Ok(Vec::new());
    };
    let line = |within: usize| entry.line + (within as Line).saturating_sub(1);
    let (mut open, mut closed) = (Vec::<Open>::new(), Vec::new());
    for event in Parser::new_from_str(entry.text) {
        let (event, span) = event.map_err(|error| {
            ReadError::new(line(error.marker().line()), format!("bad YAML: {}", error.info()))
        })?;
        let line = line(span.start.line());
        match (event, open.last_mut()) {
            (Event::MappingStart(..), _) => {
                open.push(Open {
                    record: Record { line, ..Record::default() },
                    key: None,
                    lists: 0,
                });
                if open.len() > MAX_NESTING {
                    return Err(ReadError::new(line, format!("nested over {MAX_NESTING} deep")));
                }
                continue;
            }
            (Event::MappingEnd, _) => closed.extend(open.pop().map(|done| done.record)),
            (Event::SequenceStart(..), Some(inner)) if inner.lists > 0 => {
                return Err(ReadError::new(line, "a list is directly within another"));
            }
            (Event::SequenceStart(..), Some(inner)) => inner.lists += 1,
            (Event::SequenceEnd, Some(inner)) => inner.lists -= 1,
            (Event::Scalar(value, ..), Some(inner)) => match &inner.key {
                Some(key) => inner.record.fields.push((key.clone(), value)),
                None => {
                    inner.record.keys.push(value.clone());
                    inner.key = Some(value);
                    continue;
                }
            },
            (Event::Alias(_), _) => return Err(ReadError::new(line, "YAML aliases are not read")),
            _ => {}
        }
        if let Some(inner) = open.last_mut().filter(|inner| inner.lists == 0) {
            inner.key = None;
        }
    }
    Ok(closed)
}

/// The rows of the table `key`, by their `id`.
fn table<T>(
    document: &Document,
    key: &str,
    row: impl Fn(&Record) -> Result<T, ReadError>,
) -> Result<FxHashMap<u32, T>, ReadError> {
    let mut rows = FxHashMap::default();
    let records = records(document, key)?;
    // The outer ones are the entry itself, and the one around the entries of the jump tables.
    let outer = 1 + usize::from(key == "jumpTable");
    if let Some(nameless) = records.iter().rev().skip(outer).find(|it| it.get("id").is_none()) {
        return Err(ReadError::new(nameless.line, format!("an entry of `{key}` has no `id`")));
    }
    if let Some(scalar) =
        records.last().and_then(|entry| entry.get(key)).filter(|it| !matches!(*it, "" | "~"))
    {
        return Err(ReadError::expected(records[0].line, &format!("an entry of `{key}`"), scalar));
    }
    for record in records {
        if let Some(id) = record.number("id")?
            && rows.insert(id, row(&record)?).is_some()
        {
            return Err(ReadError::new(record.line, format!("`{key}` has two entries {id}")));
        }
    }
    Ok(rows)
}

/// A class for each of some numbers, in their order.
pub(crate) type RegisterClasses<'a> = Vec<(u32, Cow<'a, str>)>;

/// The table of registers, if it is just as llc writes it. It is half of a file, and needs no parser.
fn plain_register_classes(entry: &str) -> Option<RegisterClasses<'_>> {
    fn next_line(text: &str) -> Option<&str> {
        text.strip_prefix('\n').or_else(|| text.strip_prefix("\r\n"))
    }
    let mut classes = RegisterClasses::with_capacity(entry.len() / 60);
    let mut rest = next_line(entry.strip_prefix("registers:")?)?;
    while !rest.is_empty() {
        let (id, row) = text::numeral(rest.strip_prefix("  - { id: ")?)?;
        let (class, row) = text::span(row.strip_prefix(", class: ")?, text::is_in_name);
        let row = row.strip_prefix(", preferred-register: ''").unwrap_or(row);
        let row = row.strip_prefix(", flags: [  ]").unwrap_or(row);
        let is_next = classes.last().is_none_or(|last| last.0 < id);
        rest = next_line(row.strip_prefix(" }")?).filter(|_| is_next)?;
        classes.push((id, class.into()));
    }
    Some(classes)
}

/// The classes of the numbered virtual registers.
pub(crate) fn register_classes<'a>(
    document: &Document<'a>,
) -> Result<RegisterClasses<'a>, ReadError> {
    if let Some(classes) =
        document.entry("registers").and_then(|it| plain_register_classes(it.text))
    {
        return Ok(classes);
    }
    let rows = table(document, "registers", |record| {
        let is_known = |key: &str| ["id", "class", "preferred-register", "flags"].contains(&key);
        let is_register = |it: &str| {
            it.is_empty() || it.starts_with(['%', '$']) && text::name(&it[1..]).1.is_empty()
        };
        let is_stray = |key: &&str| {
            !is_known(key)
                || record.keys.iter().filter(|it| it == key).count() > 1
                || record.all(key).any(|value| {
                    *key == "flags" || *key == "preferred-register" && !is_register(value)
                })
        };
        match (record.keys.iter().map(|it| &**it).find(is_stray), record.get("class")) {
            (None, Some(class)) => Ok(class.to_owned().into()),
            (stray, _) => {
                let found = stray.unwrap_or_default();
                Err(ReadError::expected(record.line, "the class of a register", found))
            }
        }
    })?;
    let mut classes = Vec::from_iter(rows);
    classes.sort_unstable();
    Ok(classes)
}

/// The hints in the same table, if it has any.
pub(crate) fn preferred_registers(document: &Document) -> Vec<String> {
    let has_any = |it: Excerpt| memchr::memchr3(b'$', b'%', b'\\', it.text.as_bytes()).is_some();
    let rows =
        document.entry("registers").is_some_and(has_any).then(|| records(document, "registers"));
    let rows = rows.into_iter().flatten().flatten();
    rows.filter_map(|row| row.get("preferred-register").map(String::from)).collect()
}

#[derive(Debug)]
pub(crate) struct StackObject {
    pub(crate) size: Option<u64>,
    pub(crate) alignment: u64,
    /// From the stack pointer at the entry, for an object that the caller has placed.
    pub(crate) offset: i64,
    pub(crate) is_immutable: bool,
    /// Its place among the other such objects is settled, so it may be reached from one of them.
    pub(crate) is_in_block: bool,
}

#[derive(Debug)]
pub(crate) struct PoolEntry {
    /// A typed constant of LLVM IR, or some text of the target's own.
    pub(crate) value: String,
    pub(crate) alignment: u64,
    /// What else its row says.
    pub(crate) remarks: String,
}

/// What the operands of a function refer to by number.
#[derive(Debug)]
pub(crate) struct Header {
    pub(crate) stack: FxHashMap<u32, StackObject>,
    pub(crate) fixed_stack: FxHashMap<u32, StackObject>,
    pub(crate) constants: FxHashMap<u32, PoolEntry>,
    /// The numbers of the blocks in each table.
    pub(crate) jump_tables: FxHashMap<u32, Vec<u32>>,
    /// How the entries of the jump tables are encoded.
    pub(crate) jump_table_kind: String,
    /// The nodes that codegen has made, each as `!9 = !{!3}`.
    pub(crate) metadata: Vec<String>,
}

impl Header {
    pub(crate) fn read(document: &Document) -> Result<Self, ReadError> {
        let stack_object = |record: &Record| {
            let is_scalable = record.get("stack-id").is_some_and(|id| id != "default");
            Ok(StackObject {
                size: record.number("size")?.filter(|&size| size > 0 && !is_scalable),
                alignment: record.number("alignment")?.unwrap_or(1),
                offset: record.number("offset")?.unwrap_or(0),
                is_in_block: record.get("local-offset").is_some(),
                is_immutable: record.get("isImmutable") == Some("true"),
            })
        };
        let pool_entry = |record: &Record| {
            let value = record.get("value").unwrap_or_default().to_owned();
            let is_usual = |(key, value): &&(Cow<str>, Cow<str>)| {
                matches!(
                    (&**key, &**value),
                    ("id" | "value" | "alignment", _) | ("isTargetSpecific", "false")
                )
            };
            let others = record.fields.iter().filter(|it| !is_usual(it));
            let remarks = others.map(|(key, value)| format!(", with `{key}: {value}`")).collect();
            Ok(PoolEntry { value, alignment: record.number("alignment")?.unwrap_or(1), remarks })
        };
        let jump_table = |record: &Record| {
            let number = |block: &str| {
                let digits = text::span(block.strip_prefix("%bb.")?, |b| b.is_ascii_digit()).0;
                digits.parse().ok()
            };
            let bad = |block| ReadError::expected(record.line, "a block", block);
            record.all("blocks").map(|block| number(block).ok_or_else(|| bad(block))).collect()
        };
        let outer = records(document, "jumpTable")?;
        Ok(Self {
            stack: table(document, "stack", stack_object)?,
            fixed_stack: table(document, "fixedStack", stack_object)?,
            constants: table(document, "constants", pool_entry)?,
            jump_tables: table(document, "jumpTable", jump_table)?,
            jump_table_kind: outer.iter().find_map(|it| it.get("kind")).unwrap_or_default().into(),
            metadata: (records(document, "machineMetadataNodes")?.iter())
                .flat_map(|it| it.all("machineMetadataNodes").map(String::from))
                .collect(),
        })
    }
}
