//! Takes out of a report what tells of the machine and the project that it came from.

use crate::llc::{Input, symbol, text};

/// `input` without the lines that name its file, and with no folder in its debug information.
pub(super) fn without_origin(input: &Input) -> Input {
    let edit = |line: &str| match line.trim_start() {
        start if start.starts_with("; ModuleID") || start.starts_with("source_filename") => None,
        start if start.starts_with('!') => Some(without_paths(line)),
        _ => Some(line.to_owned()),
    };
    Input { text: input.text.split_inclusive('\n').filter_map(edit).collect(), ..*input }
}

/// `text` with each path from the root cut down to its last part.
pub(super) fn without_paths(text: &str) -> String {
    let ends_word = |c: char| c.is_whitespace() || "\"'`=(),".contains(c);
    let shorten = |word: &'_ str| -> String {
        let is_path = word.starts_with('/') && !word.starts_with("//") && !word.starts_with("/*");
        let is_kept = !is_path || word.starts_with("/dev/null") || word.len() <= 2;
        if is_kept { word.into() } else { word.rsplit('/').next().unwrap_or(word).into() }
    };
    text.split_inclusive(ends_word).map(shorten).collect()
}

/// `ir` with the function `name` called `f`, and open to a caller in another file. Whatever else was
/// called `f` makes way.
pub(super) fn renamed(ir: &str, name: &str) -> String {
    let (mut out, mut rest) = (String::new(), ir);
    while let Some(at) = rest.find('@') {
        let (found, length) = symbol(&rest[at + 1..]);
        let end = at + 1 + length;
        out += &rest[..=at];
        out += match found {
            _ if found == name => "f",
            _ if found == "f" => "f.other",
            _ => &rest[at + 1..end],
        };
        rest = &rest[end..];
    }
    let open = |line: &str| {
        if !line.starts_with("define ") || !line.contains(" @f(") {
            return line.to_owned();
        }
        let is_kept = |word: &&str| {
            !["internal", "private", "linkonce_odr", "linkonce", "weak_odr", "weak", "comdat"]
                .contains(word)
                && !word.starts_with("comdat(")
        };
        line.split(' ').filter(is_kept).collect::<Vec<_>>().join(" ")
    };
    (out + rest).split_inclusive('\n').map(open).collect()
}

/// The module of IR that a file of MIR begins with.
pub(super) fn embedded_ir(mir: &Input) -> Option<Input> {
    let module = text::documents(&mir.text).find_map(|it| it.strip_prefix("--- |"))?;
    let lines = module.lines().skip(1).filter(|line| line.is_empty() || line.starts_with(' '));
    Some(Input::ir(
        lines.map(|line| line.strip_prefix("  ").unwrap_or(line).to_owned() + "\n").collect(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_loses_its_folders_and_a_division_or_an_address_nothing() {
        let text =
            "in /home/a/b.c:3 -x=/opt/y \"/srv/z\" a / b // https://llvm.org/docs > /dev/null";
        assert_eq!(
            without_paths(text),
            "in b.c:3 -x=y \"z\" a / b // https://llvm.org/docs > /dev/null"
        );
    }

    #[test]
    fn the_function_becomes_f_and_nothing_else_does() {
        let ir = "define internal void @\"\\01g\"() comdat {\n  call void @f(ptr @g2)\n";
        assert_eq!(renamed(ir, "\u{1}g"), "define void @f() {\n  call void @f.other(ptr @g2)\n");
    }
}
