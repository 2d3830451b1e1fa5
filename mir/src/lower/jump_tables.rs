//! Jump tables, and the instructions between a table and the jump that goes by it.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use crate::body::{Inst, RegisterName, SymbolName, Virtual};

/// The most instructions that lie between a jump table's address and the jump.
const TABLE_SEARCH: usize = 32;

pub(super) fn table_named(inst: &Inst) -> Option<u32> {
    inst.symbols().find_map(|symbol| match symbol.name {
        SymbolName::JumpTable(id) => Some(id),
        _ => None,
    })
}

/// The virtual registers that `inst` writes, or else those that it reads.
fn virtuals(inst: &Inst, is_def: bool) -> impl Iterator<Item = Virtual> {
    inst.registers().filter_map(move |register| match register.name {
        RegisterName::Virtual(it) if register.is_def == is_def => Some(it),
        _ => None,
    })
}

impl<'e> Lowering<'e> {
    /// The numbers of the blocks in a jump table.
    pub(super) fn jump_table(&self, id: u32) -> &[u32] {
        self.header.jump_tables.get(&id).map_or(&[], |it| it)
    }

    pub(super) fn tables_are_relative(&self) -> bool {
        self.header.jump_table_kind.starts_with("label-difference")
    }

    fn may_read_table(&self, inst: &Inst) -> bool {
        self.rules[inst.opcode].description.is_some_and(|it| it.accesses_memory)
            || self.body.opcodes[inst.opcode].starts_with("JumpTableDest")
    }

    /// The instructions that define what `inst` reads. A physical register is sought in this block.
    fn producers(&self, inst: &Inst) -> impl Iterator<Item = &'e Inst<'e>> {
        let defines = |inst: &Inst, name| inst.registers().any(|it| it.is_def && it.name == name);
        let insts = &self.source_block().insts;
        inst.registers().filter(|it| !it.is_def).filter_map(move |register| match register.name {
            RegisterName::Virtual(it) => self.definitions[it],
            name => insts.iter().rfind(|it| it.line < inst.line && defines(it, name)),
        })
    }

    /// The jump table that the operands of `jump` are computed from.
    pub(super) fn jump_table_behind(&self, jump: &Inst) -> Option<u32> {
        let mut pending = VecDeque::from([jump]);
        // Plain arithmetic could give what the table is only taken to hold.
        let (mut table, mut is_read) = (None, false);
        for _ in 0..TABLE_SEARCH {
            let inst = pending.pop_front()?;
            is_read |= self.may_read_table(inst);
            table = table.or(table_named(inst));
            if is_read && table.is_some() {
                return table;
            }
            for producer in self.producers(inst) {
                pending.push_back(producer);
            }
        }
        None
    }

    /// Notes what is done to an entry before `jump` goes by it. Much that leaves a small index as it
    /// is, such as an extension, changes the address or the distance that the entry really holds.
    pub(super) fn check_way_to(&self, jump: &Inst, id: u32) {
        let (mut pending, mut seen, mut way) = (vec![jump], FxHashSet::default(), Vec::new());
        while let Some(inst) = pending.pop() {
            let opcode = self.body.opcodes[inst.opcode];
            let parts = Vec::from_iter(inst.registers().filter_map(|it| it.subregister));
            let width = inst.registers().next().map(|it| self.bits(it));
            let is_move = matches!(opcode, "COPY" | "PHI")
                && parts.is_empty()
                && inst.registers().all(|it| Some(self.bits(it)) == width);
            if !is_move {
                let numbers = inst.immediates().map(|it| it.to_string());
                let words = numbers.chain(parts.into_iter().map(String::from));
                way.push(words.fold(opcode.to_owned(), |text, word| format!("{text} {word}")));
            }
            if !self.may_read_table(inst) && table_named(inst).is_none() {
                for producer in self.producers(inst).filter(|it| seen.insert(it.line)) {
                    pending.push(producer);
                }
            }
        }
        self.remark(jump.line, format_args!("jump table {id} is followed by `{}`", way.join(", ")));
    }

    /// Notes all that is done with the entries of the tables, which are not the indices that they are
    /// taken to be. Only a move between virtual registers is free.
    pub(super) fn check_uses_of_entries(&self) {
        let (mut addresses, mut entries) = (FxHashSet::default(), FxHashSet::default());
        let reads = |inst: &Inst, set: &FxHashSet<Virtual>| {
            virtuals(inst, false).any(|it| set.contains(&it))
        };
        let mut has_grown = !self.header.jump_tables.is_empty();
        while std::mem::take(&mut has_grown) {
            for inst in self.body.insts() {
                let has_address = table_named(inst).is_some() || reads(inst, &addresses);
                let has_entry = has_address && self.may_read_table(inst) || reads(inst, &entries);
                for result in virtuals(inst, true) {
                    has_grown |= has_entry && entries.insert(result);
                    has_grown |= has_address && addresses.insert(result);
                }
            }
        }
        for inst in self.body.insts().filter(|it| !entries.is_empty() && reads(it, &entries)) {
            let opcode = self.body.opcodes[inst.opcode];
            if !matches!(opcode, "COPY" | "PHI") || virtuals(inst, true).next().is_none() {
                self.remark(inst.line, format_args!("{opcode} reads an entry of a jump table"));
            }
        }
    }

    /// Where among `targets` the entries of each table are. A jump that has not been traced to a
    /// table may yet go by any that leads to its targets.
    pub(super) fn tables_among(&self, targets: &[u32]) -> String {
        if targets.is_empty() {
            return String::new();
        }
        let places: FxHashMap<u32, usize> = targets.iter().copied().zip(0..).collect();
        let tables = self.header.jump_tables.iter();
        let describe = |(id, entries): (&u32, &Vec<u32>)| {
            let entries = Vec::from_iter(entries.iter().map(|it| places.get(it)));
            entries.iter().any(Option::is_some).then(|| format!(" by table {id}: {entries:?}"))
        };
        let mut all: Vec<_> = tables.filter_map(describe).collect();
        all.sort_unstable();
        all.concat()
    }
}
