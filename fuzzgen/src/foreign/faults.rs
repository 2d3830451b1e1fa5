//! Breaks a guard, a counter, a slot or an operand of a pipeline in one of these shapes.

use arbitrary::Unstructured;
use pipeproof_ir::Line;

use crate::choose::Choose;
use crate::{Broken, FaultKind, Specimen};

/// Operations, each with one that is easily written for it.
const CONFUSIONS: [(&str, &str); 8] = [
    (" slt ", " sle "),
    (" slt ", " ult "),
    (" slt ", " ne "),
    (" sge ", " sgt "),
    (" sge ", " uge "),
    (" smax ", " umax "),
    (" sdiv ", " udiv "),
    (" sext ", " zext "),
];

impl Specimen {
    /// This pair, which [`crate::Shape::pair`] made, with one line of AFTER changed.
    pub fn misexpand(&self, choices: &mut Unstructured) -> Option<Broken> {
        let mut lines: Vec<String> = self.after.text.lines().map(String::from).collect();
        let at = choices.between(1..=lines.len() - 2);
        let (line, kind) =
            (&lines[at], choices.pick(&[FaultKind::Guard, FaultKind::WrongIteration]));
        lines[at] = match kind {
            _ if line.starts_with("%moved") || line.starts_with("%sane") => return None,
            FaultKind::Guard => slip(line, choices)?,
            _ => confuse_operand(line, &lines[..at], choices)?,
        };
        let specimen = self.with_after(lines.join("\n"))?;
        Some(Broken { specimen, kind, line: at as Line + 1, reach: None })
    }
}

/// `line` with a lost guard, another operation, or a number that is off by one.
fn slip(line: &str, choices: &mut Unstructured) -> Option<String> {
    let (old, new) = choices.pick(&CONFUSIONS);
    if let Some((unguarded, _)) = line.split_once(" if ") {
        Some(unguarded.into())
    } else if line.contains(old) {
        Some(line.replace(old, new))
    } else {
        let (start, number) = line.rsplit_once(", ")?;
        Some(format!("{start}, {}", number.parse::<i64>().ok()? + choices.pick(&[-1, 1])))
    }
}

/// `line` with an operand replaced by a value of the same sort from the lines just `above` it.
fn confuse_operand(line: &str, above: &[String], choices: &mut Unstructured) -> Option<String> {
    let starts: Vec<usize> = line.match_indices('%').map(|it| it.0).filter(|&it| it > 0).collect();
    let start = *starts.get(choices.between(0..=starts.len().saturating_sub(1)))?;
    let end = line[start..].find([' ', ',', ']']).map_or(line.len(), |length| start + length);
    let (old, sort) = (&line[start..end], line[start..end].trim_end_matches(char::is_numeric));
    let defined = above.iter().rev().filter_map(|it| it.split_once(" = ")).map(|it| it.0);
    let new =
        defined.filter(|it| it.starts_with(sort) && *it != old).nth(choices.between(0..=2))?;
    Some(format!("{}{new}{}", &line[..start], &line[end..]))
}
