//! The text of a report to LLVM's tracker.

use super::Reduced;
use super::anonymous::without_paths;
use crate::evidence::command_line;
use crate::native::Reproduced;

/// The report, in Markdown. `diagnostic` is what `check` says of the pair.
pub(super) fn write(reduced: &Reduced, diagnostic: &str) -> String {
    let Reduced { title, llc_version, stopping, input, .. } = reduced;
    let name = format!("loop.{}", input.extension());
    let mut parts = vec![
        format!("# [MachinePipeliner] {title}"),
        format!("With llc {llc_version}:"),
        fenced("sh", &format!("llc {} {name} -o loop.after.mir", command_line(stopping))),
        format!("where `{name}` is:"),
        fenced(if input.is_mir { "yaml" } else { "llvm" }, &input.text),
    ];
    if reduced.source != input.text {
        parts.extend(["That is what clang makes of:".into(), fenced("c", &reduced.source)]);
    }
    parts.extend(["## What goes wrong".into(), fenced("text", diagnostic)]);
    if reduced.pair.is_some() {
        parts.push("That is from pipeproof, a translation validator. `loop.before.mir` is what llc prints just before the pipeliner.".into());
    }
    if let Some(blame) = &reduced.blame {
        parts.extend(["## Where".into(), fenced("text", &blame.to_string())]);
    }
    let how = match reduced.reproduced {
        Some(Reproduced::Yes) => Some(""),
        Some(Reproduced::WithoutLaterPasses) => Some(
            " A later pass hides the fault on this input, so both were compiled with the later schedulers and the coalescer off.",
        ),
        _ => None,
    };
    if let Some((how, output)) = how.zip(reduced.output.as_ref()) {
        let run = "A driver calls the function as compiled with `-enable-pipeliner=false` and as compiled without that.";
        parts.extend(["## Under QEMU".into(), format!("{run}{how}"), fenced("text", output)]);
    }
    without_paths(&(parts.join("\n\n") + "\n"))
}

/// A block of code that nothing in `text` can end.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_matches('\n'))
}
