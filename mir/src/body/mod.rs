//! The blocks and instructions of a machine function, as they are written.

mod instruction;
mod memory;
mod operand;
mod parse;

use cranelift_entity::{PrimaryMap, entity_impl};
use pipeproof_ir::Line;
use rustc_hash::FxHashMap;

use crate::{pattern, text};

pub(crate) use memory::{Atomicity, MemoryOperand, Pointee};
pub(crate) use operand::{DELETED_BLOCK, label};
pub(crate) use pipeproof_isa::{
    Operand, Physical, Register, RegisterName, Symbol, SymbolName, Virtual,
};

/// The name of an opcode.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Opcode(u32);
entity_impl!(Opcode, "opcode");

#[derive(Debug, Default)]
pub(crate) struct Body<'a> {
    /// In the order of their layout, which is the order in which control falls through.
    pub(crate) blocks: Vec<Block<'a>>,
    pub(crate) virtuals: PrimaryMap<Virtual, VirtualData<'a>>,
    /// The same: those with small numbers by their numbers, and the rest by their names.
    numbered: Vec<Option<Virtual>>,
    named: FxHashMap<&'a str, Virtual>,
    pub(crate) physicals: PrimaryMap<Physical, &'a str>,
    pub(crate) opcodes: PrimaryMap<Opcode, &'a str>,
    /// Each operand that names a global, or holds inline assembly.
    pub(crate) globals: Vec<Global<'a>>,
    /// The words and operands that are new to the reader.
    pub(crate) unread: Vec<(Line, &'a str)>,
    /// The text that is well-known but has no bearing on a lowering, and that llc may refuse.
    pub(crate) unchecked: Vec<(Line, &'a str)>,
    /// The instructions, and the parts of others, that only a debugger sees.
    pub(crate) debug: Vec<(Line, &'a str)>,
}

impl<'a> Body<'a> {
    pub(crate) fn insts(&self) -> impl Iterator<Item = &Inst<'a>> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// The register `%name`, if some instruction names it.
    pub(crate) fn virtual_called(&self, name: &str) -> Option<Virtual> {
        match text::number(name).and_then(|it| self.numbered.get(it as usize)) {
            Some(&known) => known,
            None => self.named.get(name).copied(),
        }
    }

    /// The last instruction before `line` in the block that has that.
    pub(crate) fn inst_above(&self, line: Line) -> Option<&Inst<'a>> {
        let insts = &self.blocks[self.block_above(line)?].insts;
        insts[..insts.partition_point(|it| it.line < line)].last()
    }

    /// The position of the block that has `inst`.
    pub(crate) fn home(&self, inst: &Inst) -> usize {
        self.block_above(inst.line).expect("a label comes first")
    }

    fn block_above(&self, line: Line) -> Option<usize> {
        self.blocks.partition_point(|block| block.line < line).checked_sub(1)
    }

    /// The instruction on `line`, after the position of its block.
    pub(crate) fn inst_on(&self, line: Line) -> Option<(usize, &Inst<'a>)> {
        let position = self.block_above(line)?;
        let insts = &self.blocks[position].insts;
        Some((position, &insts[insts.binary_search_by_key(&line, |it| it.line).ok()?]))
    }

    /// The instructions whose opcodes match one of `patterns`.
    pub(crate) fn insts_like(&self, patterns: &'static str) -> impl Iterator<Item = &Inst<'a>> {
        self.insts_of(move |name| pattern::matches(patterns, name))
    }

    /// The statements of inline assembly.
    pub(crate) fn assembly(&self) -> impl Iterator<Item = &Inst<'a>> {
        self.insts_of(|name| name.starts_with("INLINEASM"))
    }

    /// The instructions whose opcodes are `wanted`.
    pub(crate) fn insts_of(
        &self,
        wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = &Inst<'a>> {
        let like = self.opcodes.iter().filter(|(_, name)| wanted(name));
        let like = Vec::from_iter(like.map(|(opcode, _)| opcode));
        let blocks = if like.is_empty() { &[] } else { &self.blocks[..] };
        blocks.iter().flat_map(|block| &block.insts).filter(move |it| like.contains(&it.opcode))
    }
}

#[derive(Debug)]
pub(crate) struct Global<'a> {
    pub(crate) name: &'a str,
    /// It is spelt with `&`. The linker's name for a global need not be the IR's.
    pub(crate) is_linkers: bool,
    pub(crate) line: Line,
}

#[derive(Debug)]
pub(crate) struct VirtualData<'a> {
    pub(crate) name: &'a str,
    pub(crate) class: Option<&'a str>,
    /// Where it is first named.
    pub(crate) line: Line,
}

#[derive(Debug, Default)]
pub(crate) struct Block<'a> {
    pub(crate) number: u32,
    /// The label of the IR block that it was made from.
    pub(crate) ir_block: Option<&'a str>,
    pub(crate) is_landing_pad: bool,
    /// The label of the IR block whose address is this block's.
    pub(crate) address_taken: Option<&'a str>,
    /// All that is between the brackets of its label.
    pub(crate) attributes: &'a str,
    /// The list may be left out when the instructions imply it.
    pub(crate) successors: Option<Vec<u32>>,
    pub(crate) live_ins: Vec<Physical>,
    pub(crate) insts: Vec<Inst<'a>>,
    pub(crate) line: Line,
}

#[derive(Debug)]
pub(crate) struct Inst<'a> {
    pub(crate) opcode: Opcode,
    /// In LLVM's order, which begins with those before the `=`.
    pub(crate) operands: Vec<Operand<'a>>,
    /// The words before the opcode, such as `nsw`.
    pub(crate) flags: &'a str,
    /// The text after `::`.
    pub(crate) memory: &'a str,
    accesses: Vec<MemoryOperand<'a>>,
    has_mask: bool,
    /// Its `pre-instr-symbol`.
    pub(crate) label: Option<&'a str>,
    /// What else follows the operands, debug information aside.
    pub(crate) annotations: Vec<&'a str>,
    pub(crate) line: Line,
}

impl<'a> Inst<'a> {
    pub(crate) fn registers(&self) -> impl Iterator<Item = &Register<'a>> {
        self.operands.iter().filter_map(Operand::register)
    }

    /// The registers that it reads explicitly.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Register<'a>> {
        self.registers().filter(|it| !it.is_def && !it.is_implicit)
    }

    pub(crate) fn memory_operands(&self) -> std::slice::Iter<'_, MemoryOperand<'a>> {
        self.accesses.iter()
    }

    /// The calling convention that it follows, as only a call does.
    pub(crate) fn mask(&self) -> Option<&'a str> {
        self.has_mask.then_some(&self.operands)?.iter().find_map(|operand| match operand {
            &Operand::Mask(mask) => Some(mask),
            _ => None,
        })
    }

    pub(crate) fn has_mask(&self) -> bool {
        self.has_mask
    }

    /// The numbers of the blocks among its operands.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = u32> {
        self.operands.iter().filter_map(|operand| match operand {
            &Operand::Block(number) => Some(number),
            _ => None,
        })
    }

    pub(crate) fn symbols(&self) -> impl Iterator<Item = &Symbol<'a>> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Symbol(symbol) => Some(symbol),
            _ => None,
        })
    }

    pub(crate) fn immediates(&self) -> impl Iterator<Item = i64> {
        self.operands.iter().filter_map(|operand| match operand {
            &Operand::Int(number) => Some(number),
            _ => None,
        })
    }
}
