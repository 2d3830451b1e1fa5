//! Finds the IR around each pipeliner in the log of a pass manager.

use std::collections::BTreeSet;

const RULE: &str = "// -----//";

/// One printing of a module or a function.
#[derive(Default)]
struct Printing<'t> {
    /// What follows "IR Dump" in its header, without the pass's options.
    title: &'t str,
    /// Each of its lines, with how many come before it in the log.
    lines: Vec<(usize, &'t str)>,
    functions: BTreeSet<&'t str>,
    is_complete: bool,
}

impl Printing<'_> {
    fn is_of_pipeliner(&self, when: &str) -> bool {
        let title = self.title.to_ascii_lowercase();
        // AMD's warp pipeliner is another transformation.
        title.starts_with(when) && title.contains("pipelin") && !title.contains("warp")
    }

    /// Its text, on the lines where the log has it.
    fn text(&self) -> String {
        let (mut text, mut count) = (String::new(), 0);
        for &(preceding, line) in &self.lines {
            text.extend(std::iter::repeat_n('\n', preceding - count).chain(line.chars()));
            count = preceding;
        }
        text + "\n"
    }
}

fn function_name(line: &str) -> Option<&str> {
    let rest = line.split_once(".func ").and_then(|it| it.1.split_once('@'));
    let rest = rest.or_else(|| line.split_once(".func\"")?.1.split_once("sym_name = \""))?.1;
    rest.split(['(', '"']).find(|it| !it.is_empty())
}

/// Other output may stand between printings, so only what looks like IR is kept.
fn printings(log: &str) -> Vec<Printing<'_>> {
    let (mut found, mut is_inside, mut is_wanted) = (Vec::<Printing>::new(), false, false);
    for (position, line) in log.lines().enumerate() {
        if let Some(header) = line.strip_prefix(RULE) {
            let title = header.trim_start().strip_prefix("IR Dump ");
            (is_inside, is_wanted) = (false, title.is_some());
            let title = title.and_then(|it| it.split(['{', '\'']).next());
            found.extend(title.map(|title| Printing { title, ..Printing::default() }));
            continue;
        }
        let first = line.split([' ', '(']).next().unwrap_or_default().trim_matches('"');
        let opens = (first.ends_with("module") || first.ends_with(".func")) && line.ends_with('{');
        let is_alias = line.starts_with(['#', '!']) && line.contains(" = ");
        if !is_wanted || !(is_inside || opens || is_alias) {
            continue;
        }
        // The compiler's own output may follow the last printing.
        if found.last().is_some_and(|it| it.is_complete) && (opens || !line.contains("= loc(")) {
            found.push(Printing::default());
        }
        let Some(current) = found.last_mut() else { continue };
        current.lines.push((position, line));
        current.functions.extend(function_name(line));
        current.is_complete |= line.starts_with('}');
        is_inside = (is_inside || opens) && !current.is_complete;
    }
    found
}

/// Whether `text` is a log of `--mlir-print-ir-before-all`, `MLIR_ENABLE_DUMP=1` or the like.
pub fn is_dump(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("// -----// IR Dump "))
}

/// BEFORE and AFTER for each run of a pipeliner, with the log's line numbers. A run of which the log
/// lacks one side is an error, on the line where the other starts.
pub fn pairs_in_dump(log: &str) -> Vec<Result<[String; 2], crate::Error>> {
    let (printings, mut pairs, mut taken) = (printings(log), Vec::new(), BTreeSet::new());
    for (at, own) in printings.iter().enumerate().filter(|it| !it.1.functions.is_empty()) {
        let covers = |&it: &usize| own.functions.is_subset(&printings[it].functions);
        let pair = if own.is_of_pipeliner("before") {
            (at + 1..printings.len()).find(covers).map(|after| [at, after])
        } else if own.is_of_pipeliner("after") && !taken.contains(&at) {
            (0..at).rfind(covers).map(|before| [before, at])
        } else {
            continue;
        };
        taken.extend(pair.map(|[_, after]| after));
        let cause = "the log has only one side of this pass: print the IR both before and after it";
        let lone = || crate::Error::new(own.lines[0].0 as u32 + 1, cause);
        pairs.push(pair.map(|it| it.map(|it| printings[it].text())).ok_or_else(lone));
    }
    pairs
}
