//! What LLVM prints of each function that the pipeliner changes.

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
}
