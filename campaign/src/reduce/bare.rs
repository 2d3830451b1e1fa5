//! Edits that take a whole kind of annotation out of IR.

use crate::llc::text;

/// Each is tried by itself.
pub(super) const EDITS: [fn(&str) -> String; 4] = [
    without_named_metadata,
    without_attachments,
    |ir| with_attributes(ir, &["\"target-cpu\"", "\"target-features\"", "vscale_range"]),
    |ir| with_attributes(ir, &["\"target-cpu\""]),
];

fn without_named_metadata(ir: &str) -> String {
    ir.split_inclusive('\n').filter(|line| !line.starts_with("!llvm.")).collect()
}

/// Without `!tbaa !3` and its like after each instruction.
fn without_attachments(ir: &str) -> String {
    let edit = |mut line: &str| {
        while let Some((rest, attachment)) =
            line.rsplit_once(", !").filter(|_| line.starts_with("  "))
            && attachment.split_once(" !").is_some_and(|(_, node)| text::digits(node) == node)
        {
            line = rest;
        }
        format!("{line}\n")
    };
    ir.lines().map(edit).collect()
}

/// With only the attributes that begin as one of `kept` does, in each group that names a CPU.
fn with_attributes(ir: &str, kept: &[&str]) -> String {
    let edit = |line: &str| match line.strip_prefix("attributes ").and_then(|it| it.split_once('{'))
    {
        Some((name, group)) if group.contains("\"target-cpu\"") => {
            let words = group.split(' ').filter(|word| kept.iter().any(|it| word.starts_with(it)));
            format!("attributes {name}{{ {} }}\n", words.collect::<Vec<_>>().join(" "))
        }
        _ => format!("{line}\n"),
    };
    ir.lines().map(edit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn annotations_go_and_operands_stay() {
        let ir = "  store i8 0, ptr %p, align 1, !tbaa !3, !noalias !4\n!llvm.ident = !{!0}\n\
                  !3 = !{!1, !1}\nattributes #0 = { nounwind \"target-cpu\"=\"x\" \"a\"=\"b\" }\n";
        let bare = "  store i8 0, ptr %p, align 1\n!3 = !{!1, !1}\n\
                    attributes #0 = { \"target-cpu\"=\"x\" }\n";
        assert_eq!(EDITS.iter().fold(ir.to_owned(), |ir, edit| edit(&ir)), bare);
    }
}
