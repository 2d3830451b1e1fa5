//! Messages in the style of a compiler's, which quote the lines that they are about.

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use pipeproof_verdict::raw::printable;

use crate::{Error, Format, Source};

/// A longer line is named but not quoted.
const MAX_QUOTED_LINE: usize = 4000;

/// A message for people, with no final newline unless it needs a blank line after it.
///
/// It displays as plain text, and in the alternate form, `{:#}`, with a terminal's colours.
#[derive(Clone, PartialEq, Eq)]
pub struct Diagnostic(pub(crate) String);

impl Diagnostic {
    /// An error that is about no place.
    pub fn error(message: impl Display) -> Self {
        Draft::error(message).into()
    }

    /// A reason for `unknown` that is about no place.
    pub fn unknown(message: impl Display) -> Self {
        Draft::unknown(message).into()
    }

    /// An error in `source`, which quotes its line if it has one.
    pub fn located(source: &Source, error: &Error) -> Self {
        let span = error.span.clone().or(source.line_span(error.line));
        Draft::error(&error.reason).at(source, span, "").into()
    }

    pub(crate) fn about(path: &Path, cause: impl Display) -> Self {
        Self::error(format_args!("{}: {cause}", path.display()))
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match f.alternate() {
            true => f.write_str(&self.0),
            false => anstream::adapter::strip_str(&self.0).try_for_each(|it| f.write_str(it)),
        }
    }
}

/// The same as it displays, since that is what a failed `main` or `unwrap` shows.
impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl std::error::Error for Diagnostic {}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self::error(error)
    }
}

impl From<Draft<'_>> for Diagnostic {
    fn from(draft: Draft) -> Self {
        Self(draft.render())
    }
}

/// A headline, labels and notes, to be rendered.
pub(crate) struct Draft<'s> {
    level: Level<'static>,
    headline: String,
    labels: Vec<Label<'s>>,
    notes: Vec<String>,
}

struct Label<'s> {
    source: &'s Source,
    span: Option<Range<usize>>,
    text: String,
}

impl<'s> Draft<'s> {
    fn new(level: Level<'static>, headline: impl Display) -> Self {
        Self { level, headline: headline.to_string(), labels: Vec::new(), notes: Vec::new() }
    }

    pub(crate) fn error(headline: impl Display) -> Self {
        Self::new(Level::ERROR, headline)
    }

    pub(crate) fn refuted(headline: impl Display) -> Self {
        Self::new(Level::ERROR.with_name("refuted"), headline)
    }

    pub(crate) fn unknown(headline: impl Display) -> Self {
        Self::new(Level::WARNING.with_name("unknown"), headline)
    }

    /// Points at some bytes of `source`, or at the whole file. The first label is the main one.
    pub(crate) fn at(
        mut self,
        source: &'s Source,
        span: Option<Range<usize>>,
        label: impl Display,
    ) -> Self {
        self.labels.push(Label { source, span, text: label.to_string() });
        self
    }

    pub(crate) fn note(mut self, note: impl Display) -> Self {
        self.notes.push(note.to_string());
        self
    }

    /// The text, in colour.
    pub(crate) fn render(&self) -> String {
        let mut group = Group::with_title(self.level.clone().primary_title(&self.headline));
        let mut notes = Vec::new();
        for (position, label) in self.labels.iter().enumerate() {
            let (path, text) = (label.source.path.to_string_lossy(), &label.source.text);
            let Some((span, before)) =
                label.span.clone().and_then(|span| Some((span.clone(), text.get(..span.start)?)))
            else {
                group = group.element(Origin::path(path));
                continue;
            };
            let (line, start) =
                (before.matches('\n').count() + 1, before.rfind('\n').map_or(0, |at| at + 1));
            let quoted = text[start..].lines().next().unwrap_or_default();
            if quoted.len() > MAX_QUOTED_LINE {
                group = group.element(Origin::path(path).line(line));
                notes.extend(Some(&label.text).filter(|label| !label.is_empty()));
                continue;
            }
            // A caller may give a span that was found in another text.
            let within = |at: usize| {
                let at = (at.max(span.start) - start).min(quoted.len());
                (0..=at).rfind(|&at| quoted.is_char_boundary(at)).unwrap_or(0)
            };
            let kind =
                if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let mark = kind.span(within(span.start)..within(span.end)).label(&label.text);
            group =
                group.element(Snippet::source(quoted).path(path).line_start(line).annotation(mark));
        }
        let notes = notes
            .into_iter()
            .chain(&self.notes)
            .map(|note| Level::NOTE.no_name().message(printable(note)));
        Renderer::styled().render(&[group.elements(notes)])
    }
}

impl Source {
    /// The bytes of a line, less its indentation.
    pub(crate) fn line_span(&self, line: Option<u32>) -> Option<Range<usize>> {
        let skipped: usize = self
            .text
            .split_inclusive('\n')
            .take(line?.checked_sub(1)? as usize)
            .map(str::len)
            .sum();
        let text = self.text[skipped..].lines().next().unwrap_or_default().trim_end();
        Some(skipped + text.len() - text.trim_start().len()..skipped + text.len())
    }

    /// The bytes of `operand` on a line, or else of the line. Of several uses in a phi, it is the
    /// one nearest to the name of the block `edge`.
    pub(crate) fn operand_span(
        &self,
        line: Option<u32>,
        operand: Option<&str>,
        edge: Option<&str>,
    ) -> Option<Range<usize>> {
        let whole = self.line_span(line)?;
        let text = &self.text[whole.clone()];
        if self.format() == Format::Assembly {
            let found = operand.and_then(|it| register_span(text, it));
            return Some(
                found.map_or(whole.clone(), |it| whole.start + it.start..whole.start + it.end),
            );
        }
        let uses =
            words(text, operand).filter(|at| text.find(" = ").is_none_or(|equals| *at > equals));
        let block = words(text, edge).next().unwrap_or(0);
        // MIR writes a phi's value before its block, and `.loop` after.
        let block = if text.contains("PHI") {
            block.saturating_sub(operand.map_or(0, str::len) + 3)
        } else {
            block
        };
        let found = uses.min_by_key(|&at| at.checked_sub(block).unwrap_or(usize::MAX - at));
        let span = found
            .zip(operand)
            .map(|(at, operand)| whole.start + at..whole.start + at + operand.len());
        span.or(Some(whole))
    }
}

/// The last mention of `register` in a line of assembly, at any of its widths.
fn register_span(text: &str, register: &str) -> Option<Range<usize>> {
    let code = text.split("//").next().unwrap_or(text).to_ascii_lowercase();
    let register = register.to_ascii_lowercase();
    let (letter, number) = register.split_at_checked(1)?;
    let widths =
        ["xw", "vqdshb"].into_iter().find(|it| it.contains(letter) && number.parse::<u8>().is_ok());
    let others = widths.unwrap_or_default().chars().map(|it| format!("{it}{number}"));
    let mut spellings = [register.clone()].into_iter().chain(others);
    spellings.find_map(|it| words(&code, Some(&it)).last().map(|at| at..at + it.len()))
}

/// Where `word` stands in `text` other than as part of a longer name.
fn words<'t>(text: &'t str, word: Option<&'t str>) -> impl Iterator<Item = usize> + 't {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    let found = word.into_iter().flat_map(|word| text.match_indices(word));
    let is_whole = move |(at, word): &(usize, &str)| {
        !text[..*at].ends_with(joins) && !text[at + word.len()..].starts_with(joins)
    };
    found.filter(is_whole).map(|(at, _)| at)
}
