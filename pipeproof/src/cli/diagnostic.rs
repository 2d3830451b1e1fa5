//! Messages in the style of a compiler's, which quote the lines that they are about.

use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::files::Source;

/// A longer line is named but not quoted.
const MAX_QUOTED_LINE: usize = 4000;

/// A headline, places with labels, and notes.
pub(crate) struct Diagnostic<'s> {
    level: Level<'static>,
    headline: String,
    places: Vec<Place<'s>>,
    notes: Vec<String>,
}

struct Place<'s> {
    source: &'s Source,
    span: Option<Range<usize>>,
    label: String,
}

impl<'s> Diagnostic<'s> {
    fn new(level: Level<'static>, headline: impl Display) -> Self {
        Self { level, headline: headline.to_string(), places: Vec::new(), notes: Vec::new() }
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

    /// Points at some bytes of `source`, or at the whole file. The first place is the main one.
    pub(crate) fn at(
        mut self,
        source: &'s Source,
        span: Option<Range<usize>>,
        label: impl Display,
    ) -> Self {
        self.places.push(Place { source, span, label: label.to_string() });
        self
    }

    pub(crate) fn note(mut self, note: impl Display) -> Self {
        self.notes.push(note.to_string());
        self
    }

    /// The text, with colours that the output stream strips unless they are wanted.
    pub(crate) fn render(&self) -> String {
        let mut group = Group::with_title(self.level.clone().primary_title(&self.headline));
        let mut notes = Vec::new();
        for (position, place) in self.places.iter().enumerate() {
            let (path, text) = (place.source.path.to_string_lossy(), &place.source.text);
            let Some((span, before)) =
                place.span.clone().and_then(|span| Some((span.clone(), text.get(..span.start)?)))
            else {
                group = group.element(Origin::path(path));
                continue;
            };
            let (line, start) =
                (before.matches('\n').count() + 1, before.rfind('\n').map_or(0, |at| at + 1));
            let quoted = text[start..].lines().next().unwrap_or_default();
            if quoted.len() > MAX_QUOTED_LINE {
                group = group.element(Origin::path(path).line(line));
                notes.extend(Some(&place.label).filter(|label| !label.is_empty()));
                continue;
            }
            let within = |at: usize| (at - start).min(quoted.len());
            let kind =
                if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let mark = kind.span(within(span.start)..within(span.end)).label(&place.label);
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

/// `text` with its control characters spelt out, so that a name cannot drive the terminal.
pub(crate) fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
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

/// Where `word` stands in `text` other than as part of a longer name.
fn words<'t>(text: &'t str, word: Option<&'t str>) -> impl Iterator<Item = usize> + 't {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    let found = word.into_iter().flat_map(|word| text.match_indices(word));
    let is_whole = move |(at, word): &(usize, &str)| {
        !text[..*at].ends_with(joins) && !text[at + word.len()..].starts_with(joins)
    };
    found.filter(is_whole).map(|(at, _)| at)
}
