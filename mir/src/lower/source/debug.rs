//! Debug information changes no result, but llc has to read it.

use rustc_hash::FxHashMap;

use crate::header::StackObject;
use crate::lower::Lowering;
use crate::{pattern, text};

const FLOATS: &str = "half bfloat float double fp128 ppc_fp128";

/// How llc spells a float in decimal, and a reference to an instruction.
const DECIMALS: &str = "{,-}#.#e{+,-}#";
const REFERENCE: &str = "dbg-instr-ref(#,?#)";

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
            let (mut operands, mut is_located) = (0, false);
            for item in text::items(list) {
                let is_in_order = !is_located;
                is_located |= item.starts_with("debug-location");
                let is_read = match text::word(item) {
                    ("debug-location", node) => self.is_node(node, "!DILocation("),
                    ("debug-instr-number", number) => text::decimal::<u32>(number).is_some(),
                    _ => {
                        operands += 1;
                        match node_kind(opcode, operands - 1) {
                            Some(kind) => self.is_node(item, kind),
                            None => self.is_debug_operand(item),
                        }
                    }
                };
                if !is_read || !is_in_order {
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
            if !is_located && !matches!(opcode, "" | "DBG_PHI") {
                self.remark(line, format_args!("{opcode} has no `debug-location`"));
            }
            let earlier = self.body.inst_above(line).filter(|_| !opcode.is_empty());
            if earlier
                .and_then(|it| self.rules[it.opcode].description)
                .is_some_and(|it| it.is_terminator)
            {
                self.remark(line, format_args!("{opcode} comes after a terminator"));
            }
        }
    }

    /// Whether `item` is the name of a node of this kind, or is one that llc is sure to read.
    pub(super) fn is_node(&self, item: &str, kind: &str) -> bool {
        let is_named = |name: &str, kind: &str| {
            self.module
                .node(name)
                .is_some_and(|it| it.trim_start_matches("distinct ").starts_with(kind))
        };
        let is_field = |field: &str| match field.split_once(": ") {
            Some(("line" | "column", number)) => {
                text::number(number).is_some_and(|it| it <= 0xffff)
            }
            Some(("scope", node)) => {
                ["!DISubprogram(", "!DILexicalBlock"].iter().any(|it| is_named(node, it))
            }
            Some(("inlinedAt", node)) => is_named(node, "!DILocation("),
            _ => false,
        };
        match item.strip_prefix(kind).and_then(|it| it.strip_suffix(')')) {
            Some(fields) if kind == "!DILocation(" => {
                fields.starts_with("line")
                    && fields.contains("scope")
                    && text::items(fields).all(is_field)
            }
            Some(_) => item == "!DIExpression()",
            None => is_named(item, kind),
        }
    }

    /// Whether the body or the table of registers gives `%name` a class.
    pub(super) fn has_virtual(&self, name: &str) -> bool {
        self.body.virtual_called(name).is_some()
            || name.parse().is_ok_and(|id| self.classes.unnamed.contains(&id))
    }

    fn is_debug_operand(&self, item: &str) -> bool {
        let flagged = item.strip_prefix("debug-use ").unwrap_or(item);
        let bare = flagged.strip_prefix("undef ").unwrap_or(flagged);
        let item = if bare.starts_with(['%', '$']) { bare } else { item };
        let (name, rest) = text::span(item.get(1..).unwrap_or_default(), |it| {
            it.is_ascii_alphanumeric() || it == b'_'
        });
        match item.as_bytes().first() {
            Some(b'$') => {
                rest.is_empty() && (name == "noreg" || self.spec.tables.has_physical(name))
            }
            Some(b'%') if name == "stack" => has_object(&self.header.stack, rest),
            Some(b'%') if name == "fixed" => rest
                .strip_prefix("-stack")
                .is_some_and(|it| has_object(&self.header.fixed_stack, it)),
            Some(b'%') => {
                let (part, stated) =
                    rest.split_once(':').map_or((rest, None), |it| (it.0, Some(it.1)));
                let own = self.body.virtual_called(name).map(|it| &*self.classes[it].name);
                let class = own.or(stated).and_then(|it| self.spec.class(it));
                let has_part = |part| class.is_some_and(|it| it.subregister(part).is_some());
                (part.is_empty() || part.strip_prefix('.').is_some_and(has_part))
                    && match stated {
                        Some(_) => {
                            class.is_some_and(|it| it.is_allocatable)
                                && own.is_none_or(|_| own == stated)
                        }
                        None => self.has_virtual(name),
                    }
            }
            _ => item == "_" || is_constant(item),
        }
    }
}

/// Whether `table` has the object whose number follows the first dot of `reference`.
fn has_object(table: &FxHashMap<u32, StackObject>, reference: &str) -> bool {
    let id = reference.split('.').nth(1).and_then(|it| it.parse().ok());
    id.is_some_and(|it| table.contains_key(&it))
}

fn is_constant(item: &str) -> bool {
    let is_hexadecimal = |text: &str| {
        let digits = text.strip_prefix("0x").map(|it| it.trim_start_matches(['H', 'R', 'L', 'M']));
        digits.is_some_and(|it| !it.is_empty() && it.bytes().all(|it| it.is_ascii_hexdigit()))
    };
    match text::word(item) {
        (number, "") => {
            text::decimal::<i64>(number).is_some() || text::decimal::<u64>(number).is_some()
        }
        (ty, value) if pattern::matches(FLOATS, ty) => {
            pattern::matches_any(DECIMALS, value) || is_hexadecimal(value)
        }
        (ty, value) if pattern::matches("i#", ty) => {
            pattern::matches_any("{,-}# true false", value)
        }
        _ => pattern::matches_any(REFERENCE, item),
    }
}
