//! The keys of a function's document, other than its body.

use rustc_hash::{FxHashMap, FxHashSet};

use super::settings::without_numbers;
use crate::document::{Document, Excerpt};
use crate::header::{self, PoolEntry};
use crate::lower::Lowering;
use crate::{Target, pattern, text};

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

/// Each section's values, with the fields that have them when they are left out, as `-simplify-mir`
/// and people do. The keys of the document itself are in no section.
fn fields_by_default(section: &str, value: &str) -> &'static str {
    match (section, value) {
        ("", "false") => {
            "callsEHReturn callsUnwindInit exposesReturnsTwice failedISel failsVerification \
            hasEH{Catchret,ContTarget,Funclets,Scopes} hasFakeUses hasWinCFI isOutlined legalized \
            regBankSelected selected tracksRegLiveness"
        }
        ("", "true") => "isSSA",
        ("", "0" | "1") => "alignment",
        ("", "") => "entry_values fixedStack frameInfo liveins machineFunctionInfo stack",
        ("", "[]") => "entry_values fixedStack liveins stack",
        ("frameInfo", "false") => {
            "adjustsStack has{Calls,MustTailInVarArgFunc,OpaqueSPAdjustment,PatchPoint,StackMap} \
            has{TailCall,VAStart} is{CalleeSavedInfoValid,FrameAddressTaken,ReturnAddressTaken}"
        }
        ("frameInfo", "0") => {
            "cvBytesOfCalleeSavedRegisters localFrameSize offsetAdjustment stackSize"
        }
        ("frameInfo", "4294967295") => "maxCallFrameSize",
        ("frameInfo", "''") => "functionContext stackProtector restorePoint savePoint",
        ("frameInfo", "[]") => "restorePoint savePoint",
        ("stack" | "fixedStack", "''") => {
            "name callee-saved-register debug-info-{variable,expression,location}"
        }
        ("stack" | "fixedStack", "0") => "id offset size alignment",
        ("stack" | "fixedStack", "1") => "alignment",
        ("stack" | "fixedStack", "default") => "type stack-id",
        ("stack" | "fixedStack", "true") => "callee-saved-restored",
        ("fixedStack", "false") => "isAliased isImmutable",
        ("liveins", "''") => "virtual-reg",
        _ => "",
    }
}

impl Lowering<'_> {
    fn check_entries(&self, document: &Document) {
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
    }

    pub(super) fn check_header(&self, document: &Document) {
        if !self.pairing.shares_header {
            self.check_entries(document);
        }
        self.check_tables(document);
        // Only jump tables are followed to their blocks. llc sets a `savePoint` far later.
        for (key, entry) in document.entries().filter(|it| !ACCOUNTED_FOR.contains(&it.0)) {
            if entry.text.contains('%') && entry.text.contains("%bb.") {
                self.refuse(entry.line, format_args!("`{key}` names a block"));
            }
        }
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

    /// llc reads each hint, constant and node, whether or not the body names it.
    fn check_tables(&self, document: &Document) {
        for register in header::preferred_registers(document) {
            let exists = match register.split_at_checked(1) {
                Some(("%", name)) => self.has_virtual(name),
                Some((_, name)) => self.spec.tables.has_physical(name),
                None => true,
            };
            if !exists {
                self.remark(document.line, format_args!("a register prefers {register}"));
            }
        }
        for PoolEntry { value, alignment, remarks } in self.header.constants.values() {
            let cause = format_args!("{value} is aligned to {alignment}{remarks}");
            self.remark(document.line, cause);
            if value.contains('@') {
                self.note_definition(document.line, value, format_args!("{value}"));
            }
        }
        if self.ir.body.metadata.machine_nodes() != self.header.metadata.len() {
            self.doubt(document.line, format_args!("a node of metadata is defined twice"));
        }
        for node in self.header.metadata.iter().filter(|it| !self.ir.body.metadata.can_read(it)) {
            self.remark(document.line, format_args!("there is the metadata `{node}`"));
        }
    }

    /// Whether a field of the entry `key`, or that entry itself, might as well be left out.
    fn is_default(&self, key: &str, name: &str, value: &str) -> bool {
        let value = if value == "[ ]" || value == "[  ]" { "[]" } else { value };
        match (key, self.spec.target, value) {
            _ if name.is_empty() => matches!(value, "" | "[" | "]"),
            _ if name == key => {
                let value = if value == "[" { "[]" } else { value };
                pattern::matches(fields_by_default("", value), name)
            }
            ("machineFunctionInfo", Target::Hexagon, "''") => name == "stackAlignBaseReg",
            ("machineFunctionInfo", Target::RiscV64, "0") => {
                pattern::matches("varArgs{FrameIndex,SaveSize}", name)
            }
            ("machineFunctionInfo", Target::Thumb2, "false") => name == "isLRSpilled",
            _ => pattern::matches(fields_by_default(key, value), name),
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
                text::decimal(value).is_some_and(|it: u64| it <= least && it.count_ones() <= 1)
            }
            _ => false,
        }
    }

    /// Notes each row of a list, or each field of a mapping, without what is there by default.
    fn check_entry(&self, key: &str, entry: Excerpt) {
        let mut rows: Vec<Vec<(&str, &str)>> = Vec::new();
        let (mut is_list, mut names) = (false, FxHashSet::default());
        let lines = text::lines(entry.text).map(|(_, line)| line.trim_ascii());
        for line in lines.filter(|line| !line.starts_with('#')) {
            // Most lines are one field that has its usual value.
            let (name, rest) = text::span(line, |byte| byte.is_ascii_alphanumeric());
            if line.starts_with("- ") {
                names.clear();
            } else if rest.starts_with(':') && !names.insert(name) {
                self.remark(entry.line, format_args!("`{key}` has `{name}` twice"));
            }
            if rest.strip_prefix(':').is_some_and(|it| self.is_default(key, name, it.trim_ascii()))
            {
                continue;
            }
            let item = line.strip_prefix("- ");
            is_list |= item.is_some();
            if item.is_some() || !is_list {
                rows.push(Vec::new());
            }
            let fields = item.unwrap_or(line).split([',', '{', '}']).map(|field| {
                let (name, value) = field.split_once(':').unwrap_or(("", field));
                (name.trim_ascii(), value.trim_ascii())
            });
            let said = fields.filter(|&(name, value)| {
                !self.is_default(key, name, value) && !self.is_idle(name, value)
            });
            if let Some(row) = rows.last_mut() {
                row.extend(said);
            }
        }
        for mut row in rows.into_iter().filter(|row| !row.is_empty()) {
            row.sort_unstable();
            let fields = row.iter().flat_map(|&(name, value)| [", ", name, ": ", value]).skip(1);
            self.setting(entry.line, format_args!("`{key}` has `{}`", String::from_iter(fields)));
        }
    }
}
