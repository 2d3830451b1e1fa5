//! What the file says of a function outside its body: the keys of its document, its line in the IR
//! module, and the globals and constants that it names.

use std::borrow::Cow;

use pipeproof_ir::{Caveat, CaveatKind, Digest};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Caveats;
use crate::body::SymbolName;
use crate::document::{Document, Excerpt};
use crate::header::PoolEntry;
use crate::llvm::FROM_FLAGS;
use crate::lower::Lowering;
use crate::{pattern, text};

/// The keys that are lowered, or are checked against the body.
const ACCOUNTED_FOR: [&str; 8] = [
    "name",
    "body",
    "registers",
    "constants",
    "jumpTable",
    "machineMetadataNodes",
    "noPhis",
    "noVRegs",
];

/// The tables that only a debugger or a linker reads, and whose rows name places in the body.
const NOTES: [&str; 3] = ["callSites", "calledGlobals", "debugValueSubstitutions"];

/// The keys that say how debug information is kept.
const DEBUG_SWITCHES: [&str; 2] = ["debugInstrRef", "tracksDebugUserValues"];

/// The values that a key has when it is left out, as `-simplify-mir` and people do.
fn is_default(key: &str, value: &str) -> bool {
    match key {
        "isSSA" | "callee-saved-restored" => value == "true",
        "maxCallFrameSize" => value == "4294967295",
        "alignment" => value == "1" || value == "0",
        _ => {
            matches!(value, "" | "false" | "0" | "''" | "default")
                || value.trim_matches(['[', ' ', ']']).is_empty()
        }
    }
}

/// Whether `line` is one field that has its usual value, as most are.
fn says_nothing(line: &str) -> bool {
    let (key, rest) = text::span(line, |byte| byte.is_ascii_alphanumeric());
    let value = rest.strip_prefix(':').map(str::trim_ascii);
    value.is_some_and(|it| matches!(it, "false" | "0" | "''" | "[]") && is_default(key, it))
}

/// `text` without the name of any virtual register, or the number of any block, entry or node.
fn without_numbers(text: &str) -> String {
    let mut parts = text.split('%');
    let first = parts.next().into_iter();
    let rest =
        parts.map(|it| text::span(it, |byte| byte.is_ascii_alphanumeric() || byte == b'_').1);
    first.chain(rest).flat_map(|part| part.split(|c: char| c.is_ascii_digit())).collect()
}

/// The keys whose entries name registers, blocks or metadata, which a pass may number anew.
const RENUMBERED: &str =
    "liveins constants jumpTable callSites calledGlobals debugValueSubstitutions";

impl Lowering<'_> {
    /// The pipeliner touches nothing in a file but bodies, and llc writes all else in one way. This
    /// covers what is not understood in it, down to whether it can be read at all.
    pub(super) fn digests(&self, document: &Document) -> Vec<Digest> {
        let Some(module) = self.module.digest_as_printed() else { return Vec::new() };
        let mut lines = Vec::new();
        // llc lists the metadata in no order, and `claims` reads what they say.
        let is_lowered = |key| matches!(key, "body" | "registers" | "machineMetadataNodes");
        for (key, entry) in document.entries().filter(|(key, _)| !is_lowered(*key)) {
            let all = text::lines(entry.text).map(|(_, line)| line.trim_ascii_end());
            let all =
                all.filter(|line| !line.is_empty() && !line.trim_ascii_start().starts_with('#'));
            match pattern::matches(RENUMBERED, key) {
                // A list of blocks is wrapped wherever its numbers make a line too long.
                true if key == "jumpTable" => lines.push(
                    without_numbers(&all.flat_map(str::split_ascii_whitespace).collect::<String>())
                        .into(),
                ),
                true => lines.extend(all.map(|line| without_numbers(line).into())),
                false => lines.extend(all.map(Cow::Borrowed)),
            }
        }
        let is_simplified =
            ["legalized", "selected"].iter().all(|key| document.entry(key).is_none());
        let (style, text) = (text::digest((module.style, is_simplified)), text::digest(lines));
        vec![module, Digest { part: "the function's header".into(), style, text }]
    }

    pub(super) fn check_settings(&self, document: &Document) {
        for (key, entry) in document.entries() {
            if NOTES.contains(&key) {
                self.check_notes(key, entry);
            } else if DEBUG_SWITCHES.contains(&key) {
                if !matches!(document.value(key), Some("true" | "false")) {
                    self.remark(entry.line, format_args!("`{key}` is neither true nor false"));
                }
            } else if !ACCOUNTED_FOR.contains(&key) {
                self.check_entry(key, entry);
            }
        }
        self.check_tables(document);
        // An empty list of these is not the same as none.
        if let Some(entry) = document.entry("calleeSavedRegisters") {
            self.setting(entry.line, format_args!("`calleeSavedRegisters` is given"));
        }
        let has_phis = self.body.opcodes.values().any(|&opcode| opcode == "PHI");
        for (key, is_untrue) in [("noPhis", has_phis), ("noVRegs", !self.body.virtuals.is_empty())]
        {
            if let Some(value) =
                document.value(key).filter(|&it| it != "false" && (is_untrue || it != "true"))
            {
                self.remark(document.line, format_args!("`{key}` is {value}"));
            }
        }
        let mut tables = self.header.jump_tables.values().flatten();
        if tables.any(|block| !self.positions.contains_key(block)) {
            self.remark(
                document.line,
                format_args!("a jump table names a block that is not defined"),
            );
        }
        if !self.header.jump_tables.is_empty() {
            self.setting(
                document.line,
                format_args!("jump tables are `{}`", self.header.jump_table_kind),
            );
        }
        self.check_module(document);
        self.check_symbols();
    }

    /// A pipeliner adds no row to these.
    fn check_notes(&self, key: &str, entry: Excerpt) {
        let lines = text::lines(entry.text).map(|(_, line)| line.trim_ascii());
        let text: String = lines.filter(|line| !line.starts_with('#')).collect();
        let mut rows = FxHashMap::<_, u32>::default();
        for row in text.split("- {").filter(|it| it.contains(['{', '}', '-'])) {
            let row = without_numbers(&String::from_iter(row.split_ascii_whitespace()));
            let count = rows.entry(row.clone()).or_default();
            *count += 1;
            self.remark(entry.line, format_args!("`{key}` has `{row}` (number {count})"));
        }
    }

    /// llc reads each constant and each node, whether or not the body names it.
    fn check_tables(&self, document: &Document) {
        for PoolEntry { value, alignment, remarks } in self.header.constants.values() {
            self.remark(document.line, format_args!("{value} is aligned to {alignment}{remarks}"));
        }
        for node in self.header.metadata.iter().filter(|it| !self.ir.body.metadata.can_read(it)) {
            self.remark(document.line, format_args!("there is the metadata `{node}`"));
        }
    }

    /// Whether a field that has no bearing on the code is one that llc can read.
    fn is_idle(&self, name: &str, value: &str) -> bool {
        let value = value.trim_matches('\'');
        match name {
            "virtual-reg" => value.strip_prefix('%').is_some_and(|it| self.has_virtual(it)),
            "debug-info-variable" => self.is_node(value, "!DILocalVariable("),
            "debug-info-expression" => self.is_node(value, "!DIExpression("),
            "debug-info-location" => self.is_node(value, "!DILocation("),
            // llc raises it to that of each object.
            "maxAlignment" => {
                let objects = self.header.stack.values().map(|it| it.alignment);
                let least = objects.max().unwrap_or(1);
                value.parse().is_ok_and(|it: u64| it <= least && it.count_ones() <= 1)
            }
            _ => false,
        }
    }

    /// Notes each row of a list, or each field of a mapping, without what is there by default.
    fn check_entry(&self, key: &str, entry: Excerpt) {
        let mut rows: Vec<Vec<(&str, &str)>> = Vec::new();
        let mut is_list = false;
        let lines = text::lines(entry.text).map(|(_, line)| line.trim_ascii());
        for line in lines.filter(|line| !line.starts_with('#') && !says_nothing(line)) {
            let item = line.strip_prefix("- ");
            is_list |= item.is_some();
            if item.is_some() || !is_list {
                rows.push(Vec::new());
            }
            let fields = item.unwrap_or(line).split([',', '{', '}']).map(|field| {
                let (name, value) = field.split_once(':').unwrap_or(("", field));
                (name.trim_ascii(), value.trim_ascii())
            });
            let said = fields
                .filter(|&(name, value)| !is_default(name, value) && !self.is_idle(name, value));
            if let Some(row) = rows.last_mut() {
                row.extend(said);
            }
        }
        for mut row in rows.into_iter().filter(|row| !row.is_empty()) {
            row.sort_unstable();
            let fields: Vec<_> =
                row.iter().map(|(name, value)| format!("{name}: {value}")).collect();
            self.setting(entry.line, format_args!("`{key}` has `{}`", fields.join(", ")));
        }
    }

    /// What the module and the heading of the IR function say.
    fn settings_of_ir(&self) -> Caveats {
        use CaveatKind::{Required, Setting, Unread};
        let (signature, mut caveats) = (self.signature, Caveats::default());
        let mut add = |kind, cause: std::fmt::Arguments| caveats.add(kind, 0, cause);
        // The targets look for a feature's name, and llc lets the last mention decide.
        let features = || signature.attributes.split([',', '"']);
        for dropped in features().filter_map(|it| it.strip_prefix('-')) {
            if features().any(|it| it.strip_prefix('+') == Some(dropped)) {
                add(Unread, format_args!("the feature {dropped} is both on and off"));
            }
        }
        add(Setting, format_args!("the target is {}", self.spec.target));
        for (what, stated) in
            [("triple", self.module.triple), ("data layout", self.module.data_layout)]
        {
            if let Some(stated) = stated {
                // llc fills in the parts of a triple that are left out.
                let text = stated.text.replace("-unknown", "");
                add(Required, format_args!("the {what} is {text}"));
            }
        }
        if let Some(convention) = signature.convention {
            add(Setting, format_args!("the calling convention is {convention}"));
        }
        for word in signature.interface().chain(self.module.directives().map(String::from)) {
            add(Setting, format_args!("the IR has `{word}`"));
        }
        for attribute in signature.function_attributes() {
            if pattern::matches(FROM_FLAGS, attribute) {
                add(Required, format_args!("the function is {attribute}"));
            } else {
                add(Setting, format_args!("the function is `{attribute}`"));
            }
        }
        caveats
    }

    fn check_module(&self, document: &Document) {
        let (line, signature) = (document.line, self.signature);
        let settings = self.ir.settings.get_or_init(|| self.settings_of_ir()).list.iter();
        self.caveats.borrow_mut().list.extend(settings.map(|it| Caveat { line, ..it.clone() }));
        let is_unread =
            signature.is_unread || self.module.has_function(self.name) && signature.is_missing();
        if let Some(line) = self.module.unread.map(|it| it.line).or(is_unread.then_some(line)) {
            let cause = "the IR module has a line that is not one definition in a spelling that pipeproof knows";
            let key = format_args!("{}", self.module.fingerprint_of_text());
            self.caveats.borrow_mut().add_as(
                CaveatKind::Unread,
                line,
                key,
                format_args!("{cause}"),
            );
        }
    }

    /// An object is lowered with its name, its size and perhaps its bytes. The rest is here.
    fn check_symbols(&self) {
        let mut seen = FxHashSet::default();
        for inst in &self.with_symbol {
            for symbol in inst.symbols() {
                if let SymbolName::Global(name) = symbol.name
                    && seen.insert(name)
                {
                    let digest = self.module.fingerprint(&format!("@\"{name}\""));
                    let (key, cause) = (
                        format_args!("@{name} {digest}"),
                        format_args!("@{name} is defined as it is there"),
                    );
                    self.caveats.borrow_mut().add_as(CaveatKind::Unchecked, inst.line, key, cause);
                }
            }
        }
    }
}
