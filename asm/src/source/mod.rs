//! The text that llvm-mc gets, and where in the user's file each line of it comes from.

mod aliases;
mod include;
mod preprocess;
mod spellings;
#[cfg(test)]
mod tests;

use pipeproof_ir::Line;

use crate::machine::Machine;

pub(crate) use aliases::Aliases;
pub(crate) use preprocess::Directives;

/// One file, with all that it includes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expanded {
    lines: Vec<String>,
    /// For each of those, the user's own line that is it or includes it.
    origins: Vec<Line>,
}

impl Expanded {
    pub(crate) fn verbatim(text: &str) -> Self {
        Self {
            lines: text.lines().map(String::from).collect(),
            origins: (1..).take(text.lines().count()).collect(),
        }
    }

    fn push(&mut self, line: &str, origin: Line) {
        self.lines.push(line.into());
        self.origins.push(origin);
    }

    /// The user's line for this one, from 1.
    pub(crate) fn origin(&self, line: u64) -> Line {
        let last = self.origins.len().saturating_sub(1);
        let position = usize::try_from(line).ok().and_then(|it| it.checked_sub(1));
        position.and_then(|it| self.origins.get(it.min(last))).copied().unwrap_or(0)
    }

    /// Each line without its comments, with the user's line.
    pub(crate) fn code(&self, comment: &str) -> Vec<(String, Line)> {
        let lines = without_comments(self.lines.iter().map(String::as_str), comment);
        lines.zip(self.origins.iter().copied()).collect()
    }

    /// The text, less the file's own line information, which would keep llvm-mc from writing its own.
    pub(crate) fn for_assembler(&self, machine: &Machine) -> String {
        let mut text = String::new();
        for (line, (code, _)) in self.lines.iter().zip(self.code(machine.comment)) {
            let words: Vec<_> = code.split_whitespace().collect();
            let is_number = |word: &str| word.parse::<u32>().is_ok();
            let is_alone = is_one_statement(line);
            match words[..] {
                [".loc", .., "view", view] if is_alone && view.starts_with(".L") => {
                    text += &format!(".set {view}, 0");
                }
                [".loc" | ".file" | "#", number, ..] if is_alone && is_number(number) => {}
                _ if is_alone && machine.is_thumb() => {
                    text += spellings::respelt(&code).as_ref().unwrap_or(line);
                }
                _ => text += line,
            }
            text.push('\n');
        }
        text
    }
}

/// Whether `line` can be replaced with nothing else lost. To llvm-mc, a carriage return ends a line.
fn is_one_statement(line: &str) -> bool {
    !["/*", "*/", ";", "\r"].iter().any(|it| line.contains(it))
}

/// The lines with their comments left out. `comment` is the target's own opener, beside those of C.
pub(crate) fn without_comments<'t>(
    lines: impl Iterator<Item = &'t str>,
    comment: &str,
) -> impl Iterator<Item = String> {
    let mut is_in_block = false;
    lines.map(move |mut rest| {
        let (mut code, mut is_in_string) = (String::new(), false);
        while let Some(next) = rest.chars().next() {
            let mut length = next.len_utf8();
            if is_in_block || !is_in_string && rest.starts_with("/*") {
                let mark = if is_in_block { "*/" } else { "/*" };
                if rest.starts_with(mark) {
                    (is_in_block, length) = (!is_in_block, mark.len());
                    code.push(' ');
                }
            } else if !is_in_string && (rest.starts_with("//") || rest.starts_with(comment)) {
                break;
            } else {
                if next == '\\' {
                    length += rest[1..].chars().next().map_or(0, char::len_utf8);
                }
                is_in_string ^= next == '"';
                code += &rest[..length];
            }
            rest = &rest[length..];
        }
        code
    })
}

/// The names and numbers of a line. A dot ends one, so that `v0.8h` has `v0`.
pub(crate) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}
