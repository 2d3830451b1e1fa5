//! The places in a function that something may refer to: labels, and blocks with an address or a role.

use pipeproof_ir::CaveatKind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::{self, Inst, SymbolName};
use crate::lower::Lowering;
use crate::{pattern, text};

/// The attributes of a block that the unwinder calls, as if it were a function.
const ROLES: &str = "ehfunclet-entry ehscope-entry";

impl<'e> Lowering<'e> {
    /// Counts the blocks that something outside the code refers to.
    pub(super) fn check_marks(&self) {
        let mut counts = FxHashMap::<String, u32>::default();
        for block in self.body.blocks.iter().filter(|it| !it.attributes.is_empty()) {
            let name = block.ir_block.unwrap_or_default();
            let address = block.address_taken.map(|of| format!("a block has the address of %{of}"));
            let pad =
                block.is_landing_pad.then(|| format!("the block for %{name} is a landing pad"));
            let roles = text::items(block.attributes).filter(|it| pattern::matches(ROLES, it));
            let roles = roles.map(|role| format!("the block for %{name} is `{role}`"));
            for mark in address.into_iter().chain(pad).chain(roles) {
                match *counts.entry(mark.clone()).and_modify(|it| *it += 1).or_insert(1) {
                    1 => self.setting(block.line, format_args!("{mark}")),
                    count => self.setting(block.line, format_args!("{mark} (number {count})")),
                }
            }
        }
    }

    /// The labels that `inst` defines.
    fn labels(&self, inst: &'e Inst<'e>) -> impl Iterator<Item = &'e str> {
        let after = inst.annotations.iter().filter_map(|it| match text::word(it) {
            ("post-instr-symbol", symbol) => body::label(symbol),
            _ => None,
        });
        let own = self.body.opcodes[inst.opcode].ends_with("_LABEL").then(|| labels_named(inst));
        inst.label.into_iter().chain(after).chain(own.into_iter().flatten())
    }

    pub(super) fn check_labels(&self) {
        let ill_formed = |line, name, fault| {
            let cause = format_args!("the label {name} {fault}");
            self.caveats.borrow_mut().add(CaveatKind::IllFormed, line, cause);
        };
        let has_label = |it: &&Inst| {
            it.label.is_some() || !it.annotations.is_empty() || labels_named(it).next().is_some()
        };
        // Each of these is of a shape by itself.
        let insts = Vec::from_iter(self.shapes.firsts.iter().copied().filter(has_label));
        let mut defined = FxHashMap::default();
        for &inst in &insts {
            for name in self.labels(inst) {
                if defined.insert(name, inst).is_some() {
                    ill_formed(inst.line, name, "is defined twice");
                }
            }
        }
        let mut used = FxHashSet::default();
        for &inst in &insts {
            for name in labels_named(inst) {
                used.extend(defined.get(name).and_then(|it| it.label));
                if !defined.contains_key(name) && name.starts_with(".L") {
                    ill_formed(inst.line, name, "is not defined");
                }
            }
        }
        // Something outside the function may name these, as the tables for unwinding do.
        for &inst in &insts {
            for name in self.labels(inst).filter(|name| !used.contains(name)) {
                self.setting(inst.line, format_args!("there is the label {name}"));
            }
        }
    }
}

fn labels_named<'e>(inst: &'e Inst<'e>) -> impl Iterator<Item = &'e str> {
    inst.symbols().filter_map(|symbol| match symbol.name {
        SymbolName::Label(name) => Some(name),
        _ => None,
    })
}
