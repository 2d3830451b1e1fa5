//! A test for LLVM's own suite, which needs only llc and FileCheck.
//!
//! What the right code would be depends on the fix, so the test spells out the wrong code, and fails
//! for as long as llc writes that, in whichever registers.

use std::collections::HashSet;

use pipeproof_verdict::{FaultKind, Verdict};

use crate::check::{Outcome, Trial};
use crate::evidence::command_line;
use crate::gate::without_directives;
use crate::llc::{Input, Recipe, Stop, text};

/// The test of a miscompile or a crash. `title` says what is wrong.
pub(super) fn write(title: &str, input: &Input, recipe: &Recipe, trial: &Trial) -> Option<String> {
    let flags = command_line(&recipe.stopping(input.is_mir, Stop::After)).replace('%', "%%");
    let mut lines = vec![format!("RUN: llc {flags} %s -o %t")];
    match (trial.checked.outcome, &trial.verdict) {
        (Outcome::Crashed, _) => lines.extend([String::new(), format!("{title}.")]),
        (Outcome::Refuted, Some(Verdict::Refuted(refutation))) => {
            let fault = refutation.fault.as_ref()?;
            let (start, body) = text::body(&trial.compiled.pair()?.after, &trial.name)?;
            lines.push("RUN: not FileCheck %s --check-prefix=WRONG < %t".into());
            let advice = "The WRONG lines are the miscompiled code. Replace them with checks of the right code.";
            lines.extend([String::new(), format!("{title}."), advice.into(), String::new()]);
            let keeps_memory = fault.category == FaultKind::MisleadingMemoryOperand;
            let mut seen = HashSet::new();
            for block in text::blocks(body) {
                lines.push(format!("WRONG: {{{{^ *}}}}bb.{}{{{{[.: ]}}}}", block.number));
                let mut directive = "WRONG";
                for (above, instruction) in block.instructions {
                    if fault.line == Some(start + above) {
                        lines.push("COM: The fault is in the next line.".into());
                    }
                    lines.push(format!(
                        "{directive}: {}",
                        pattern(instruction, keeps_memory, &mut seen)
                    ));
                    directive = "WRONG-NEXT";
                }
            }
        }
        _ => return None,
    }
    let comment =
        |line: &String| format!("{} {line}", input.comment()).trim_end().to_owned() + "\n";
    Some(format!(
        "{}\n{}",
        lines.iter().map(comment).collect::<String>(),
        without_directives(input)
    ))
}

/// `instruction` for FileCheck, with a variable for each virtual register.
fn pattern<'i>(instruction: &'i str, keeps_memory: bool, seen: &mut HashSet<&'i str>) -> String {
    let kept = if keeps_memory { instruction } else { text::without_memory_operands(instruction) };
    let literal = |text: &str| text.replace("{{", "{{[{][{]}}").replace("[[", "{{[[][[]}}");
    let mut parts = kept.split('%');
    let mut out = literal(parts.next().unwrap_or_default());
    for part in parts {
        let number = text::digits(part);
        out += &match number {
            "" => "%".into(),
            _ if seen.insert(number) => format!("%[[R{number}:[0-9]+]]"),
            _ => format!("%[[R{number}]]"),
        };
        out += &literal(&part[number.len()..]);
    }
    out + if kept.len() < instruction.len() { " ::" } else { "{{$}}" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_register_is_bound_where_it_is_first_named() {
        let seen = &mut HashSet::new();
        assert_eq!(
            pattern("%1:r = PHI %2, %bb.0", false, seen),
            "%[[R1:[0-9]+]]:r = PHI %[[R2:[0-9]+]], %bb.0{{$}}"
        );
        assert_eq!(
            pattern("%2:r = LD %1, 4 :: (load)", false, seen),
            "%[[R2]]:r = LD %[[R1]], 4 ::"
        );
    }
}
