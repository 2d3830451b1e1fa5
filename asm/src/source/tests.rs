use super::{Aliases, Expanded, without_comments};
use crate::machine::Machine;

#[test]
fn comments_go_and_strings_stay() {
    let text = "a /* b\nc */ d @ e\n.ascii \"\\\" // f\" // g";
    let code: Vec<_> = without_comments(text.lines(), "@").collect();
    assert_eq!(code, ["a  ", "  d ", ".ascii \"\\\" // f\" "]);
}

#[test]
fn a_header_is_on_the_line_that_includes_it() {
    let marked = "# 1 \"<stdin>\"\na\n# 1 \"h\" 1\nb\nc\n# 3 \"<stdin>\" 2\nd\n# 9 \"<stdin>\"\ne";
    assert_eq!(Expanded::from_marked(marked).origins, [1, 2, 2, 3, 9]);
}

#[test]
fn an_alias_means_what_it_does_in_its_function() {
    let text = "p .req x0\nq .req p\np .req x7\n.unreq p\np .req x1\n.if 0\nn .req x2\n.endif";
    let aliases = Aliases::new(text, &Expanded::verbatim(text), Machine::named("aarch64").unwrap());
    let meanings = [("p", 3..=3), ("P", 4..=9), ("q", 9..=9), ("n", 1..=9), ("V3", 1..=1)]
        .map(|(word, lines)| aliases.in_function(word, &lines).unwrap_or_default());
    assert_eq!(meanings, ["x0", "x1", "x0", "", "q3"]);
}
