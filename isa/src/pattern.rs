//! Patterns on the names of opcodes, registers and classes.
//!
//! `{a,b}` matches one of its alternatives, `#` a number, `*` any text and `?` any one character.
//! What each of the first three matched is a *part*, which is how one table row serves a family.

use crate::memo::Memo;

thread_local! {
    static MATCHES: Memo<bool> = Memo::new();
    static ROWS: Memo<Option<usize>> = Memo::new();
}

/// What each choice and wildcard matched, in order.
pub type Parts<'n> = Vec<&'n str>;

/// The parts of `name`, if it matches `pattern`.
pub fn parts<'n>(pattern: &str, name: &'n str) -> Option<Parts<'n>> {
    let mut parts = Parts::new();
    walk(pattern.as_bytes(), name, &mut parts).then_some(parts)
}

/// Whether `name` matches one of `patterns`, which blanks separate.
pub fn matches(patterns: &'static str, name: &str) -> bool {
    !patterns.is_empty()
        && MATCHES.with(|memo| memo.get(patterns, name, || matches_any(patterns, name)))
}

/// The same, for patterns that are not the program's own. No answer is remembered.
pub fn matches_any(patterns: &str, name: &str) -> bool {
    let (first, mut parts) = (name.as_bytes().first(), Parts::new());
    let may_start = |it: &u8| Some(it) == first || matches!(it, b'*' | b'#' | b'{' | b'?');
    let mut patterns = patterns.as_bytes().split(|&byte| byte <= b' ');
    patterns
        .any(|pattern| pattern.first().is_some_and(may_start) && walk(pattern, name, &mut parts))
}

/// What `table` has in the first row that matches `name`.
pub fn look_up<T: Copy>(table: &'static [(&'static str, T)], name: &str) -> Option<T> {
    let find = || table.iter().position(|(patterns, _)| matches_any(patterns, name));
    Some(table[ROWS.with(|memo| memo.get(table, name, find))?].1)
}

fn walk<'n>(mut pattern: &[u8], mut name: &'n str, parts: &mut Parts<'n>) -> bool {
    while let [first, rest @ ..] = pattern {
        let mut take = |length: usize, rest: &[u8]| {
            let Some((part, tail)) = name.split_at_checked(length) else { return false };
            parts.push(part);
            walk(rest, tail, parts) || parts.pop().is_none()
        };
        match first {
            b'*' => return (0..=name.len()).any(|length| take(length, rest)),
            b'#' => {
                let digits = name.bytes().take_while(u8::is_ascii_digit).count();
                return digits > 0 && take(digits, rest);
            }
            b'{' => {
                let Some(end) = rest.iter().position(|&byte| byte == b'}') else { return false };
                let fits = |choice: &&[u8]| name.as_bytes().starts_with(choice);
                let mut choices = rest[..end].split(|&byte| byte == b',').filter(fits);
                return choices.any(|choice| take(choice.len(), &rest[end + 1..]));
            }
            _ if *first == b'?' || name.as_bytes().first() == Some(first) => {
                let Some(tail) = name.get(1..) else { return false };
                (pattern, name) = (rest, tail);
            }
            _ => return false,
        }
    }
    name.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_undone_when_the_rest_does_not_match() {
        let found = parts("LDR{S,SB}{W,X}*", "LDRSBWui").unwrap();
        assert_eq!(found[..], ["SB", "W", "ui"]);
    }

    #[test]
    fn the_whole_name_must_match() {
        assert!(matches("SUB ADDv#i#", "ADDv4i32"));
        assert!(!matches("ADD ADDv#", "ADDv4i32"));
        assert!(!matches("ADD?", "ADD"));
        assert!(!matches("{ADD", "ADD"));
    }
}
