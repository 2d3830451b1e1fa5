//! Inline assembly that speaks to the assembler, and so counts whether or not it runs.

use rustc_hash::FxHashMap;

use crate::body::{Inst, SymbolName};
use crate::lower::Lowering;
use crate::{llvm, text};

/// The directives that only stand for an instruction.
const ENCODINGS: [&str; 5] = [".inst", ".insn", ".word", ".long", ".4byte"];

fn template<'e>(inst: &Inst<'e>) -> Option<&'e str> {
    match inst.symbols().next()?.name {
        SymbolName::Global(text) => Some(text),
        _ => None,
    }
}

impl Lowering<'_> {
    /// Both sides must have such statements equally often, and in one order.
    pub(super) fn check_assembly(&self) {
        let all = Vec::from_iter(self.body.assembly());
        // Any word may then be a macro, which may do anything.
        let has_macros = !all.is_empty()
            && (self.module.has_assembler_macros()
                || all.iter().filter_map(|it| template(it)).any(llvm::may_define_macro));
        let (mut copies, mut previous) = (FxHashMap::<_, u32>::default(), "");
        for inst in all {
            let Some(text) = template(inst).filter(|it| has_macros || !is_only_code(it)) else {
                continue;
            };
            let count = copies.entry(text).or_default();
            *count += 1;
            let cause = format_args!("there is copy {count} of `{text}`, which is unique");
            self.setting(inst.line, cause);
            if !previous.is_empty() {
                self.setting(
                    inst.line,
                    format_args!("copy {count} of `{text}` follows `{previous}`"),
                );
            }
            previous = text;
        }
    }
}

/// Whether `template` has no label, assignment or directive.
fn is_only_code(template: &str) -> bool {
    // A colon within an operand, as in `${0:w}`, ends no label.
    let template = String::from_utf8_lossy(&text::unescaped_bytes(template)).into_owned();
    let mut parts = template.split("${");
    let first = parts.next().into_iter().map(String::from);
    let rest = parts.map(|it| format!("${}", it.split_once('}').map_or(it, |(_, after)| after)));
    let plain: String = first.chain(rest).collect();
    plain.split(['\n', '\r', ';', '{', '}']).map(str::trim_ascii).all(|statement| {
        let (word, rest) =
            text::span(statement, |it| it.is_ascii_alphanumeric() || b"._$".contains(&it));
        let rest = rest.trim_ascii_start();
        let is_directive = word.starts_with('.') && !ENCODINGS.contains(&word);
        let is_assignment = rest.starts_with('=') && !word.starts_with('$');
        !is_directive
            && !is_assignment
            && !statement.contains(':')
            && !statement.starts_with(['"', '/'])
    })
}
