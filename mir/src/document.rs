//! Cuts a file into YAML documents, and a function's document into its top-level entries.
//!
//! Both are found by indentation alone. That keeps the IR module and each body a slice of the
//! file, with its own line numbers, and leaves unparsed what no lowering asks for.

use pipeproof_ir::Line;

use crate::limits::MAX_KEYS;
use crate::{ReadError, text};

/// A run of whole lines of the file.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Excerpt<'a> {
    pub(crate) text: &'a str,
    /// The number of the first.
    pub(crate) line: Line,
}

/// The mapping that describes one function.
#[derive(Debug)]
pub(crate) struct Document<'a> {
    /// Each key, with the lines from its own to the next key's.
    entries: Vec<(&'a str, Excerpt<'a>)>,
    pub(crate) line: Line,
}

impl<'a> Document<'a> {
    pub(crate) fn entry(&self, key: &str) -> Option<Excerpt<'a>> {
        self.entries.iter().find(|(found, _)| *found == key).map(|&(_, entry)| entry)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'a str, Excerpt<'a>)> {
        self.entries.iter().copied()
    }

    /// The text of each entry but the body and the table of its registers.
    pub(crate) fn header(&self) -> impl Iterator<Item = &'a str> {
        self.entries().filter(|it| !matches!(it.0, "body" | "registers")).map(|it| it.1.text)
    }

    /// What follows the colon of an entry.
    pub(crate) fn value(&self, key: &str) -> Option<&'a str> {
        Some(self.entry(key)?.text.split_once(':')?.1.trim_ascii())
    }

    /// The lines of the block scalar `body`.
    pub(crate) fn body(&self) -> Result<Excerpt<'a>, ReadError> {
        let missing = || ReadError::new(self.line, "the function has no body");
        let entry = self.entry("body").ok_or_else(missing)?;
        let (key, text) = entry.text.split_once('\n').ok_or_else(missing)?;
        if !key.split_once(':').is_some_and(|(_, rest)| starts_block_scalar(rest)) {
            return Err(ReadError::expected(entry.line, "`body: |`", key));
        }
        Ok(Excerpt { text, line: entry.line + 1 })
    }
}

/// Whether `text` is a `|`, with no more after it than YAML allows.
fn starts_block_scalar(text: &str) -> bool {
    let (header, rest) = text::word(text.trim_ascii());
    matches!(header, "|" | "|-" | "|+") && (rest.is_empty() || rest.starts_with('#'))
}

fn is_blank_or_comment(content: &str) -> bool {
    content.is_empty() || content.starts_with('#')
}

/// `run` is not empty, and its last line may have no ending.
fn count_lines(run: &str) -> Line {
    1 + memchr::memchr_iter(b'\n', &run.as_bytes()[..run.len() - 1]).count() as Line
}

/// The bytes of the blank lines and comments that `run` ends in.
fn idle_ending(run: &str) -> usize {
    let is_idle = |line: &&str| is_blank_or_comment(line.trim_ascii_start());
    run.split_inclusive('\n').rev().take_while(is_idle).map(str::len).sum()
}

/// The documents of a file.
#[derive(Debug, Default)]
pub(crate) struct Documents<'a> {
    /// The IR module, which is empty if the file has none.
    pub(crate) module: Excerpt<'a>,
    pub(crate) functions: Vec<Document<'a>>,
}

/// What the line being read is a part of.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    Module,
    Function { indent: usize },
}

impl<'a> Documents<'a> {
    pub(crate) fn split(file: &'a str) -> Result<Self, ReadError> {
        let mut this = Self::default();
        let (mut within, mut start, mut next, mut number) = (Within::Nothing, 0, 0, 0);
        while let Some((_, line)) = text::lines(&file[next..]).next() {
            let at = next;
            // Nearly all of a file is such runs, whose lines need not be looked at.
            if line.starts_with(' ')
                && matches!(within, Within::Module | Within::Function { indent: 0 })
            {
                let run = text::indented(&file[at..]);
                next += run.len();
                number += count_lines(run);
                let idle = idle_ending(run);
                match within {
                    Within::Module => this.module.text = &file[start..next],
                    _ if idle < run.len() => this.extend_entry(&file[start..next - idle]),
                    _ => {}
                }
                continue;
            }
            (next, number) = (at + line.len(), number + 1);
            let content = line.trim_ascii_start();
            let indent = line.len() - content.len();
            let marker = if indent == 0 { text::word(line) } else { ("", "") };
            match (marker, within) {
                (("---", rest), _) if rest.starts_with('|') => {
                    if !starts_block_scalar(rest) {
                        return Err(ReadError::expected(number, "`--- |`", line.trim_ascii()));
                    }
                    if this.module.line != 0 || !this.functions.is_empty() {
                        return Err(ReadError::new(number, "only the first document may be IR"));
                    }
                    (within, start, this.module.line) = (Within::Module, next, number + 1);
                }
                (("---" | "...", rest), _) if rest.is_empty() || rest.starts_with('#') => {
                    within = Within::Nothing;
                }
                (("---" | "...", rest), _) => {
                    return Err(ReadError::expected(number, "the end of the line", rest));
                }
                (_, Within::Module) => this.module.text = &file[start..next],
                _ if is_blank_or_comment(content) => {}
                (_, Within::Function { indent: keys })
                    if indent > keys || content.starts_with(['-', ';']) =>
                {
                    this.extend_entry(&file[start..next]);
                }
                _ => {
                    if within == Within::Nothing {
                        within = Within::Function { indent };
                        let entries = Vec::with_capacity(
                            this.functions.last().map_or(0, |it| it.entries.len()),
                        );
                        this.functions.push(Document { entries, line: number });
                    }
                    start = at;
                    this.add_entry(Excerpt { text: line, line: number })?;
                }
            }
        }
        // The writer of a test may leave the last marker out, but llc never does.
        let by_llc = this.module.text.trim_ascii_start().starts_with("; ModuleID")
            || this.functions.last().is_some_and(|last| last.entry("failedISel").is_some());
        if within != Within::Nothing && by_llc && !file.contains("# RUN:") {
            return Err(ReadError::new(number, "the file is cut off: it does not end in `...`"));
        }
        Ok(this)
    }

    fn extend_entry(&mut self, text: &'a str) {
        if let Some((_, entry)) = self.functions.last_mut().and_then(|it| it.entries.last_mut()) {
            entry.text = text;
        }
    }

    fn add_entry(&mut self, entry: Excerpt<'a>) -> Result<(), ReadError> {
        let content = entry.text.trim_ascii();
        let (key, rest) = text::span(content, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
        match self.functions.last_mut() {
            Some(document) if !key.is_empty() && rest.trim_ascii_start().starts_with(':') => {
                if document.entry(key).is_some() {
                    return Err(ReadError::new(entry.line, format!("`{key}` is given twice")));
                }
                if document.entries.len() == MAX_KEYS {
                    return Err(ReadError::new(
                        entry.line,
                        format!("there are over {MAX_KEYS} keys"),
                    ));
                }
                document.entries.push((key, entry));
                Ok(())
            }
            _ => Err(ReadError::expected(entry.line, "a key of a MIR function", content)),
        }
    }
}
