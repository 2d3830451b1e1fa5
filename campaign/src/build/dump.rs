//! What LLVM prints of each function that the pipeliner changes.

use std::collections::HashMap;

use crate::llc::{symbol, text};

/// The flags that make it print, for the driver and for `-cc1` alike.
pub(super) const FLAGS: [&str; 4] =
    ["-mllvm", "-print-changed=quiet", "-mllvm", "-filter-passes=pipeliner"];

/// The options with which a build could hide a dump, or keep the pipeliner's code from being in one.
pub(super) const CONFLICTS: [&str; 8] = [
    "print-changed",
    "filter-passes",
    "filter-print-funcs",
    "print-module-scope",
    "start-before",
    "start-after",
    "stop-before",
    "stop-after",
];

const HEADING: &[u8] = b"*** IR Dump After ";
const BEFORE_NAME: &[u8] = b" (pipeliner) on ";
const AFTER_NAME: &[u8] = b" ***\n";
const FOOTING: &[u8] = b"# End machine code for function ";

/// One function, as it left the pipeliner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Dump {
    pub(super) function: String,
    text: Vec<u8>,
}

impl Dump {
    /// Whether the two are the same but for what the IR's values and blocks are called. No such name
    /// reaches the machine code. Values that are one in either must be one in the other.
    pub(super) fn is_renaming_of(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| str::from_utf8(&it.text).ok().map(anonymous));
        self == other || self.function == other.function && ours.is_some() && ours == theirs
    }
}

/// `text` with the IR's values and blocks numbered in the order of their first mention.
fn anonymous(text: &str) -> String {
    let (mut out, mut numbers) = (String::with_capacity(text.len()), HashMap::new());
    for line in text.split_inclusive('\n') {
        let line = unlabelled(line).unwrap_or_else(|| line.into());
        let mut pieces = line.split("%ir");
        out.extend(pieces.next());
        for piece in pieces {
            let kind = [".", "-block."].into_iter().find(|it| piece.starts_with(it));
            let Some(kind) = kind else {
                out.extend(["%ir", piece]);
                continue;
            };
            let (name, rest) = piece.split_at(kind.len() + symbol(&piece[kind.len()..]).1);
            let count = numbers.len();
            out += &format!("%ir{kind}<{}>{rest}", numbers.entry(name.to_owned()).or_insert(count));
        }
    }
    out
}

/// A block's heading, less the block of the IR that it was made from.
fn unlabelled(line: &str) -> Option<String> {
    // A slot index may come first.
    let (slot, heading) = line.split_once('\t').unwrap_or(("", line));
    let heading = heading.strip_suffix(":\n")?;
    let number = text::block_number(heading)?;
    let list = heading.split_once(" (").map_or(Some(""), |it| it.1.strip_suffix(')'))?;
    let is_kept = |it: &&str| !it.is_empty() && !it.starts_with("%ir-block.");
    Some(format!("{slot} bb.{number} {:?}\n", Vec::from_iter(list.split(", ").filter(is_kept))))
}

/// Parts a compiler's standard error into its own messages and the dumps. A dump that is cut short
/// is one still, and equal to no whole one.
pub(super) fn split(stderr: &[u8]) -> (Vec<u8>, Vec<Dump>) {
    let (mut messages, mut dumps) = (Vec::new(), Vec::new());
    let mut lines = stderr.split_inclusive(|&byte| byte == b'\n').peekable();
    while let Some(line) = lines.next() {
        let Some((start, function)) = heading(line) else {
            messages.extend(line);
            continue;
        };
        // A coloured message ends with a code after its newline.
        messages.extend(&line[..start]);
        let mut text = Vec::new();
        for line in lines.by_ref() {
            text.extend(line);
            if line.starts_with(FOOTING) {
                break;
            }
        }
        lines.next_if(|line| *line == b"\n");
        dumps.push(Dump { function, text });
    }
    (messages, dumps)
}

/// Where the heading starts in `line`, and the function that it names.
fn heading(line: &[u8]) -> Option<(usize, String)> {
    let find = |part: &[u8]| line.windows(part.len()).position(|window| window == part);
    let (start, name) = (find(HEADING)?, find(BEFORE_NAME)? + BEFORE_NAME.len());
    Some((start, String::from_utf8_lossy(line[name..].strip_suffix(AFTER_NAME)?).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_around_a_dump_are_left_byte_for_byte() {
        let dump = b"*** IR Dump After Modulo Software Pipelining (pipeliner) on f ***\n\
                     bb.0:\n\n# End machine code for function f.\n\n";
        let (first, last): (&[u8], &[u8]) = (b"warning: \xff\n\x1b[0m", b"\n1 warning generated.");
        let (messages, dumps) = split(&[first, dump, last].concat());
        assert_eq!(messages, [first, last].concat());
        assert_eq!(dumps.iter().map(|it| &it.function).collect::<Vec<_>>(), ["f"]);
        let (_, cut) = split(&dump[..dump.len() - 20]);
        assert!(cut.len() == 1 && cut != dumps);
    }

    #[test]
    fn only_the_names_of_the_ir_may_differ() {
        let dump = |text: &str| Dump { function: "f".into(), text: text.into() };
        let real = dump(
            "0B\tbb.1 (%ir-block.7, align 16):\n16B\t%1 = L %0 :: (load from %ir.8 + 4)\n\
             32B\tS %1 :: (store into %ir.9)\n48B\tS %1 :: (store into %ir.8)\n",
        );
        let again = "0B\tbb.1..preheader (align 16):\n16B\t%1 = L %0 :: (load from %ir.lsr.iv + 4)\n\
                     32B\tS %1 :: (store into %ir.8)\n48B\tS %1 :: (store into %ir.lsr.iv)\n";
        assert!(real.is_renaming_of(&dump(again)));
        for (old, new) in [
            ("bb.1", "bb.2"),
            ("align 16", "align 32"),
            (" (align 16)", ""),
            ("L %0", "L %2"),
            ("+ 4", "+ 8"),
            ("%ir.8", "%ir.lsr.iv"),
            ("into %ir.lsr.iv", "into %ir.other"),
        ] {
            assert!(!real.is_renaming_of(&dump(&again.replace(old, new))), "{new}");
        }
    }
}
