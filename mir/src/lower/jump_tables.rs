//! Jump tables, and the instructions between a table and the jump that goes by it.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use super::successors::address_marks;
use crate::body::{Inst, Register, RegisterName, SymbolName};

/// The most instructions that lie between a jump table's address and the jump.
const TABLE_SEARCH: usize = 32;

/// How the names start of the opcodes that give where an entry leads.
const DESTINATION: &str = "JumpTableDest";

pub(super) fn table_named(inst: &Inst) -> Option<u32> {
    inst.symbols().find_map(|symbol| match symbol.name {
        SymbolName::JumpTable(id) => Some(id),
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
            || self.body.opcodes[inst.opcode].starts_with(DESTINATION)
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
                return table.filter(|&it| !self.has_rival(it));
            }
            let inputs = inst.registers().filter(|it| !it.is_def);
            pending.extend(inputs.filter_map(|it| self.writer(inst, it)));
        }
        None
    }

    /// Whether this block has a successor that the table `id` lacks, and that something else has the address of.
    fn has_rival(&self, id: u32) -> bool {
        let own = FxHashSet::from_iter(self.jump_table(id));
        let mut others =
            self.source_block().successors.iter().flatten().filter(|it| !own.contains(it));
        others.any(|&number| {
            self.header.jump_tables.values().any(|table| table.contains(&number))
                || self.source(number).is_some_and(|it| address_marks(it) != ["", ""])
        })
    }

    /// Whether `inst` reads what AArch64's opcode for an entry gives. That is lowered from the index
    /// itself, and not from the table's bytes.
    pub(super) fn reads_destination(&self, inst: &Inst) -> bool {
        inst.registers().any(|register| match register.name {
            RegisterName::Virtual(it) if !register.is_def => self.definitions[it]
                .is_some_and(|it| self.body.opcodes[it.opcode].starts_with(DESTINATION)),
            _ => false,
        })
    }

    /// Only a jump may see such a result, which is not the address that it is lowered as.
    pub(super) fn check_destinations(&self) {
        for inst in self.body.insts().filter(|_| !self.header.jump_tables.is_empty()) {
            let opcode = self.body.opcodes[inst.opcode];
            if self.reads_destination(inst) && opcode != "BR"
                || opcode.starts_with(DESTINATION) && inst.registers().any(Register::is_physical)
            {
                self.doubt(inst.line, format_args!("{opcode} has an entry of a jump table"));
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
