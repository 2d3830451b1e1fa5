//! Debug information changes no result, but llc has to read it.

use rustc_hash::FxHashMap;

use crate::header::StackObject;
use crate::lower::Lowering;
use crate::{pattern, text};

/// The words of an operand that is neither a register, a number nor a node.
const CONSTANTS: &str = "half bfloat float double fp128 ppc_fp128 i# dbg-instr-ref";

/// How the definition of a node starts, for each position at which an opcode has one.
fn node_kind(opcode: &str, position: usize) -> Option<&'static str> {
    match (opcode, position) {
        ("DBG_VALUE", 2) | ("DBG_VALUE_LIST" | "DBG_INSTR_REF", 0) => Some("!DILocalVariable("),
        ("DBG_VALUE", 3) | ("DBG_VALUE_LIST" | "DBG_INSTR_REF", 1) => Some("!DIExpression("),
        ("DBG_LABEL", 0) => Some("!DILabel("),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn check_debug_information(&self) {
        for &(line, text) in &self.body.debug {
            let (opcode, list) =
                if text.starts_with("DBG_") { text::word(text) } else { ("", text) };
            let mut operands = 0;
            for item in text::items(list) {
                let is_read = match text::word(item) {
                    ("debug-location", node) => self.is_node(node, "!DILocation("),
                    ("debug-instr-number", number) => number.parse::<u32>().is_ok(),
                    _ => {
                        operands += 1;
                        match node_kind(opcode, operands - 1) {
                            Some(kind) => self.is_node(item, kind),
                            None => self.is_debug_operand(item),
                        }
                    }
                };
                if !is_read {
                    self.remark(line, format_args!("debug information has `{item}`"));
                }
            }
            let is_complete = match opcode {
                "DBG_VALUE" => operands == 4,
                "DBG_LABEL" => operands == 1,
                _ => opcode.is_empty() || operands >= 2,
            };
            if !is_complete {
                self.remark(line, format_args!("{opcode} has {operands} operands"));
            }
        }
    }

    /// Whether `item` is a node of this kind, or the name of one.
    pub(super) fn is_node(&self, item: &str, kind: &str) -> bool {
        let node = self.module.node(item).unwrap_or(item);
        node.trim_start_matches("distinct ").starts_with(kind)
    }

    /// Whether the body or the table of registers gives `%name` a class.
    pub(super) fn has_virtual(&self, name: &str) -> bool {
        self.body.has_virtual(name)
            || name.parse().is_ok_and(|id| self.classes.unnamed.contains(&id))
    }

    fn is_debug_operand(&self, item: &str) -> bool {
        let item = item.trim_start_matches("debug-use ").trim_start_matches("undef ");
        let (name, rest) = text::span(item.get(1..).unwrap_or_default(), |it| {
            it.is_ascii_alphanumeric() || it == b'_'
        });
        match item.as_bytes().first() {
            Some(b'$') => name == "noreg" || self.spec.tables.has_physical(name),
            Some(b'%') if name == "stack" => has_object(&self.header.stack, rest),
            Some(b'%') if name == "fixed" => rest
                .strip_prefix("-stack")
                .is_some_and(|it| has_object(&self.header.fixed_stack, it)),
            Some(b'%') => match rest.split_once(':') {
                Some((_, class)) => self.spec.class(class).is_some(),
                None => self.has_virtual(name),
            },
            _ => {
                item == "_"
                    || item.parse::<i128>().is_ok()
                    || pattern::matches(CONSTANTS, text::name(item).0)
            }
        }
    }
}

/// Whether `table` has the object whose number follows the first dot of `reference`.
fn has_object(table: &FxHashMap<u32, StackObject>, reference: &str) -> bool {
    let id = reference.split('.').nth(1).and_then(|it| it.parse().ok());
    id.is_some_and(|it| table.contains_key(&it))
}
