//! What llc is given, and how to give it only some of the functions.

use super::text;

/// A module of IR or MIR, as text.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(crate) text: String,
    pub(crate) is_mir: bool,
}

impl Input {
    pub(crate) fn ir(text: String) -> Self {
        Self { text, is_mir: false }
    }

    pub(crate) fn mir(text: String) -> Self {
        Self { text, is_mir: true }
    }

    pub(crate) fn triple(&self) -> Option<&str> {
        let mut lines = self.text.lines().map(str::trim);
        lines.find(|line| line.starts_with("target triple"))?.split('"').nth(1)
    }

    pub(crate) fn extension(&self) -> &'static str {
        if self.is_mir { "mir" } else { "ll" }
    }

    /// What begins a comment.
    pub(crate) fn comment(&self) -> char {
        if self.is_mir { '#' } else { ';' }
    }

    /// The functions that llc would compile.
    pub(crate) fn functions(&self) -> Vec<String> {
        if self.is_mir {
            return text::functions(&self.text).map(|(name, _)| name).collect();
        }
        let compiled = self.text.lines().filter(|line| !line.contains(" available_externally "));
        compiled.filter_map(defined_name).collect()
    }

    /// The module with every other function cut down to a stub, for which llc makes no code.
    pub(crate) fn only(&self, kept: &[String]) -> Self {
        let (mut out, mut is_in_stub) = (String::new(), false);
        for document in text::documents(&self.text) {
            if self.is_mir && text::name(document).is_some_and(|name| !kept.contains(&name)) {
                continue;
            }
            for line in document.split_inclusive('\n') {
                if is_in_stub {
                    is_in_stub = line.trim() != "}";
                } else if defined_name(line).is_some_and(|name| !kept.contains(&name)) {
                    out += &stub(line);
                    is_in_stub = !line.trim_end().ends_with('}');
                } else {
                    out += line;
                }
            }
        }
        Self { text: out, is_mir: self.is_mir }
    }
}

/// The name in a line that begins a definition.
fn defined_name(line: &str) -> Option<String> {
    let (_, rest) = line.trim_start().strip_prefix("define ")?.split_once('@')?;
    Some(symbol(rest).0)
}

/// The name that `text` begins with, just after an `@`, and how many bytes spell it.
pub(crate) fn symbol(text: &str) -> (String, usize) {
    let Some(quoted) = text.strip_prefix('"').and_then(|rest| rest.split('"').next()) else {
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"-$._".contains(c));
        let name = &text[..end.unwrap_or(text.len())];
        return (name.into(), name.len());
    };
    let (mut name, mut rest) = (Vec::new(), quoted);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let byte = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        name.extend(plain.bytes().chain([byte.unwrap_or(b'\\')]));
        rest = &escaped[if byte.is_some() { 2 } else { usize::from(escaped.starts_with('\\')) }..];
    }
    name.extend(rest.bytes());
    (String::from_utf8_lossy(&name).into(), (quoted.len() + 2).min(text.len()))
}

fn stub(line: &str) -> String {
    const LINKAGES: [&str; 8] = [
        "private",
        "internal",
        "available_externally",
        "linkonce",
        "linkonce_odr",
        "weak",
        "weak_odr",
        "external",
    ];
    let indent = &line[..line.len() - line.trim_start().len()];
    let head = line.rsplit_once('{').map_or(line, |(head, _)| head);
    let is_kept =
        |word: &&str| !LINKAGES.contains(word) && *word != "comdat" && !word.starts_with("comdat(");
    let words: Vec<_> = head.split_whitespace().skip(1).filter(is_kept).collect();
    format!("{indent}define available_externally {} {{ unreachable }}\n", words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_functions_become_stubs() {
        let first = "define linkonce_odr { i32, i32 } @\"a b\"(i32 %0) comdat {\n  ret undef\n}\n";
        let second = "define internal void @g() #0 {\n  ret void\n}\ndeclare void @h()\n";
        let input = Input::ir(format!("{first}{second}"));
        assert_eq!(input.functions(), ["a b", "g"]);
        let only = input.only(&["g".into()]);
        let stub = "define available_externally { i32, i32 } @\"a b\"(i32 %0) { unreachable }\n";
        assert_eq!(only.text, format!("{stub}{second}"));
        assert_eq!(only.functions(), ["g"]);
    }

    #[test]
    fn a_name_is_read_as_mir_spells_it() {
        let input = Input::ir("define i32 @\"\\01_a\\\\b\"() {\ndefine void @f.1 () {\n".into());
        assert_eq!(input.functions(), ["\u{1}_a\\b", "f.1"]);
    }

    #[test]
    fn other_machine_functions_go() {
        let document = |name| format!("---\nname: {name}\nbody: |\n  bb.0:\n...\n");
        let input = Input::mir(document("f") + &document("'g'"));
        assert_eq!(input.only(&["g".into()]).text, document("'g'"));
    }
}
