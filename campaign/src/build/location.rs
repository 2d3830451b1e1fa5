//! From a line of MIR to a line of the source, by the debug information.

use std::fmt;

use serde::Serialize;

use crate::llc::{symbol, text};

/// How many scopes are looked through for one that names a file.
const MAX_SCOPES: usize = 100;

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    /// The file, as the compiler was told of it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 if that is not known.
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column == 0 { Ok(()) } else { write!(f, ":{}", self.column) }
    }
}

impl Location {
    /// That of a line of `function`, or of its first loop. A phi or a copy has none, and takes that
    /// of the next instruction that has.
    pub(super) fn find(mir: &str, function: &str, line: Option<u32>) -> Option<Self> {
        let (start, body) = text::body(mir, function)?;
        let first_loop =
            || Some(text::blocks(body).iter().find(|it| it.is_loop())?.instructions.first()?.0);
        let above = line.map(|it| it.saturating_sub(start)).or_else(first_loop).unwrap_or(0);
        let lines: Vec<_> = body.lines().collect();
        let (earlier, later) = lines.split_at((above as usize).min(lines.len()));
        let nearest = later.iter().chain(earlier.iter().rev());
        nearest.filter(|it| !it.trim_start().starts_with("DBG_")).find_map(|it| Self::of(mir, it))
    }

    fn of(mir: &str, instruction: &str) -> Option<Self> {
        let mut node = resolve(mir, instruction.split_once("debug-location ")?.1)?;
        let number = |name| text::digits(field(node, name)?).parse().ok();
        let (line, column) = (number("line").filter(|&it| it != 0)?, number("column").unwrap_or(0));
        for _ in 0..MAX_SCOPES {
            if let Some(name) = field(node, "filename") {
                return Some(Self { file: symbol(name).0, line, column });
            }
            node = resolve(mir, field(node, "file").or(field(node, "scope"))?)?;
        }
        None
    }
}

/// The node that `reference` begins with: one that is written out, or the one of that number.
fn resolve<'m>(mir: &'m str, reference: &'m str) -> Option<&'m str> {
    match text::digits(reference.strip_prefix('!')?) {
        "" => Some(reference),
        number => mir.split_once(&format!("!{number} = "))?.1.lines().next(),
    }
}

/// What follows the name of one of a node's fields.
fn field<'n>(node: &'n str, name: &str) -> Option<&'n str> {
    ["(", " "].iter().find_map(|opening| Some(node.split_once(&format!("{opening}{name}: "))?.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phi_takes_the_place_of_the_next_instruction_that_has_one() {
        let mir = "--- |\n  !1 = !DIFile(filename: \"a b\\C3\\A9.c\", directory: \"/\")\n  \
                   !2 = distinct !DILexicalBlock(scope: !9, file: !1, line: 3)\n  \
                   !3 = !DILocation(line: 7, column: 5, scope: !2)\n...\n---\nname: f\nbody: |\n\
                   bb.0:\n%1 = PHI\nA debug-location !DILocation(line: 0, scope: !2)\n\
                   B debug-location !3 :: (load)\nC debug-location !DILocation(line: 8, scope: !2)\n";
        let at = |line| Location::find(mir, "f", Some(line)).unwrap().to_string();
        assert_eq!([at(10), at(13), at(99)], ["a bé.c:7:5", "a bé.c:8", "a bé.c:8"]);
    }
}
