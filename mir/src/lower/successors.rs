//! Where control can go from each block of the file. That is what `successors` lists, or where the
//! list is left out, what llc would take it to be.

use pipeproof_isa::Meaning;

use super::Lowering;
use crate::body::{Block, Inst, SymbolName};

/// Whether llc keeps `block` and its label, and lets a computed jump land there, though no branch
/// names it.
pub(super) fn is_pinned(block: &Block) -> bool {
    block.attributes.contains("machine-block-address-taken")
}

/// What has the address of `block`, in words. That is a part of whatever may go there by it.
pub(super) fn address_marks<'e>(block: &Block<'e>) -> [&'e str; 2] {
    [block.address_taken.unwrap_or_default(), if is_pinned(block) { " pinned" } else { "" }]
}

impl<'e> Lowering<'e> {
    /// The positions of the successors of the block at `position`.
    pub(super) fn find_successors(&self, position: usize) -> Vec<usize> {
        let block = &self.body.blocks[position];
        let position_of = |number| self.positions.get(&number).copied();
        if let Some(listed) = &block.successors {
            return listed.iter().copied().filter_map(position_of).collect();
        }
        let branches = block.insts.iter().filter(|it| self.may_branch(it));
        let named = branches.flat_map(|it| it.blocks().chain(self.table_entries(it)));
        let mut successors = Vec::new();
        for successor in named
            .filter_map(position_of)
            .chain(self.falls_through(position).then_some(position + 1))
        {
            if !successors.contains(&successor) {
                successors.push(successor);
            }
        }
        successors
    }

    fn may_branch(&self, inst: &Inst) -> bool {
        self.body.opcodes[inst.opcode] == "INLINEASM_BR"
            || self.rules[inst.opcode].description.is_none_or(|it| it.is_terminator)
    }

    fn table_entries(&self, inst: &Inst) -> impl Iterator<Item = u32> {
        let tables = inst.symbols().filter_map(|symbol| match symbol.name {
            SymbolName::JumpTable(id) => self.header.jump_tables.get(&id),
            _ => None,
        });
        tables.flatten().copied()
    }

    /// Whether control goes on from the end of the block at `position` to the next.
    pub(super) fn falls_through(&self, position: usize) -> bool {
        let (block, Some(next)) = (&self.body.blocks[position], self.body.blocks.get(position + 1))
        else {
            return false;
        };
        let rule = |inst: &Inst| &self.rules[inst.opcode];
        let last = block.insts.iter().map(rule).rfind(|it| !matches!(it.meaning, Meaning::Nothing));
        let may_end = last.is_some_and(|it| matches!(it.meaning, Meaning::Call | Meaning::Unknown));
        let is_barrier = last.and_then(|it| it.description).map(|it| it.is_barrier);
        let is_next_listed = |listed: &[u32]| listed.contains(&next.number) && !next.is_landing_pad;
        match &block.successors {
            // A barrier that has a predicate is none.
            Some(listed) if may_end || is_barrier == Some(true) => is_next_listed(listed),
            Some(listed) => {
                listed.iter().any(|&it| self.source(it).is_some_and(|it| !it.is_landing_pad))
            }
            None => match is_barrier {
                Some(is_barrier) => !is_barrier && !next.is_landing_pad,
                // A wrong guess that a block ends there would leave all that follows it unchecked.
                None => last.is_none() || !next.is_landing_pad && self.expects(next, block),
            },
        }
    }

    /// Whether each phi of `block` has an input from `predecessor`.
    pub(super) fn expects(&self, block: &Block, predecessor: &Block) -> bool {
        let mut phis = block.insts.iter().filter(|it| self.is_phi(it));
        phis.all(|phi| phi.blocks().any(|from| from == predecessor.number))
    }

    /// The blocks that an instruction of unknown meaning may go to without naming them: the entries
    /// of its table, in order, and then each successor that no operand accounts for. The next block
    /// is one, so that a run never takes it for granted that control goes on.
    pub(super) fn hidden_successors(&self, inst: &Inst) -> Vec<&'e Block<'e>> {
        let block = self.source_block();
        let is_last = block.insts.last().is_some_and(|last| last.line == inst.line);
        if !self.rules[inst.opcode]
            .description
            .map_or(is_last, |it| it.is_terminator && !it.is_call)
        {
            return Vec::new();
        }
        let mut hidden: Vec<_> =
            self.table_entries(inst).filter_map(|it| self.source(it)).collect();
        let terminators = block.insts.iter().rev().take_while(|it| self.may_branch(it));
        let named: Vec<u32> =
            terminators.flat_map(Inst::blocks).chain(self.table_entries(inst)).collect();
        let successors =
            self.successors[self.position.get()].iter().map(|&it| &self.body.blocks[it]);
        hidden.extend(successors.filter(|it| !it.is_landing_pad && !named.contains(&it.number)));
        hidden
    }
}
