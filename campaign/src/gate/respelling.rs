//! Whether two llcs did the same to a function, though they lay out some opcode's operands otherwise.
//!
//! No table says how: an opcode that is an operand is numbered anew in each build. The two BEFOREs
//! show it, and the two AFTERs must then differ in just that way, and in nothing else.

use std::collections::HashMap;

use crate::llc::text;

/// Each of the two is the body of BEFORE and that of AFTER.
pub(super) fn is_respelled(old: &[String; 2], new: &[String; 2]) -> bool {
    let [Some(before), Some(after)] = [0, 1].map(|side| side_by_side(&old[side], &new[side]))
    else {
        return false;
    };
    let respelled: Vec<_> = before.iter().filter(|[old, new]| old != new).collect();
    let opcodes: Vec<_> = respelled.iter().map(|[old, _]| head(old)).collect();
    let is_kept = |[old, new]: &[&str; 2]| old == new && !opcodes.contains(&head(old));
    let is_copy = |lines: &[&str; 2]| respelled.iter().any(|it| is_renaming(*it, lines));
    // One old spelling must not have two new ones, or else the copies could be mixed up.
    let is_consistent = |a: &[&str; 2]| {
        respelled.iter().all(|b| !is_renaming(&a[..1], &b[..1]) || is_renaming(a, *b))
    };
    respelled.iter().all(|it| has_other_layout(it) && is_consistent(it))
        && before.iter().chain(&after).all(|it| is_kept(it) || is_copy(it))
}

fn side_by_side<'t>(old: &'t str, new: &'t str) -> Option<Vec<[&'t str; 2]>> {
    (old.lines().count() == new.lines().count())
        .then(|| old.lines().zip(new.lines()).map(Into::into).collect())
}

/// The opcode of an instruction that has a result.
fn head(line: &str) -> Option<&str> {
    line.split_once(" = ")?.1.split(' ').find(|it| it.starts_with(char::is_uppercase))
}

/// Whether the two have one opcode and the same registers, but both the order of those and the
/// integers among them differ. To change either alone is to change the code. An access is left out,
/// since its integers say where it is.
fn has_other_layout(lines: &[&str; 2]) -> bool {
    let [(mut old, old_integers), (mut new, new_integers)] = lines.map(|line| {
        let words = line.split([' ', ',']).filter(|it| !it.is_empty());
        words.partition::<Vec<_>, _>(|it| it.parse::<i64>().is_err())
    });
    let is_moved = old != new && old_integers != new_integers;
    let [results, others] = lines.map(|it| it.split_once(" = ").map(|it| it.0));
    old.sort_unstable();
    new.sort_unstable();
    is_moved
        && old == new
        && head(lines[0]).is_some()
        && results == others
        && !lines[0].contains("::")
}

/// Whether one renaming of virtual registers makes `copies` of `originals`.
fn is_renaming(originals: &[&str], copies: &[&str]) -> bool {
    let mut names = HashMap::new();
    originals.iter().zip(copies).all(|(original, copy)| {
        let mut pieces = original.split('%').zip(copy.split('%'));
        original.matches('%').count() == copy.matches('%').count()
            && pieces.next().is_some_and(|(a, b)| a == b)
            && pieces.all(|(a, b)| {
                let (from, to) = (text::digits(a), text::digits(b));
                a[from.len()..] == b[to.len()..] && *names.entry(from).or_insert(to) == to
            })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: [&str; 2] = [
        "%3:gpr = CMOV %1, %2, 0, %4, %5\n%6:gpr = CMOV %1, %2, 1, %3, %5\n%7:gpr = ADDI %6, 4",
        "%13:gpr = CMOV %1, %12, 0, %4, %5\n%16:gpr = CMOV %1, %12, 1, %13, %5\n%17:gpr = ADDI %16, 4",
    ];
    const NEW: [&str; 2] = [
        "%3:gpr = CMOV %4, %5, 900, %1, %2\n%6:gpr = CMOV %3, %5, 901, %1, %2\n%7:gpr = ADDI %6, 4",
        "%13:gpr = CMOV %4, %5, 900, %1, %12\n%16:gpr = CMOV %13, %5, 901, %1, %12\n%17:gpr = ADDI %16, 4",
    ];

    fn passes(edits: [(&str, &str); 2]) -> bool {
        let new = [0, 1].map(|side| NEW[side].replace(edits[side].0, edits[side].1));
        is_respelled(&OLD.map(String::from), &new)
    }

    #[test]
    fn only_the_respelling_that_before_shows_is_let_through() {
        let none = ("", "");
        assert!(passes([none, none]));
        for edit in [
            ("900", "901"),
            ("%4, %5, 900", "%5, %4, 900"),
            ("%1, %12\n%16", "%1, %2\n%16"),
            ("%4, %5, 900, %1, %12", "%1, %12, 0, %4, %5"),
            ("ADDI %16, 4", "ADDI %16, 8"),
            ("\n%17:gpr = ADDI %16, 4", ""),
        ] {
            assert!(!passes([none, edit]), "{edit:?}");
        }
        for edit in [(", 4", ", 8"), ("ADDI", "XORI")] {
            assert!(!passes([edit, edit]), "{edit:?}");
        }
        let twice = |line: &str| [line, line].map(String::from);
        assert!(!is_respelled(&twice("%3 = SUB %1, %2"), &twice("%3 = SUB %2, %1")));
        let load = |operands| twice(&format!("%3 = LOAD {operands} :: (load (s8))"));
        assert!(!is_respelled(&load("%1, %2, 0"), &load("%2, %1, 4")));
    }
}
