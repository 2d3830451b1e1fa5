//! What a reader of some file format hands over, and what it is asked.

use pipeproof_ir::{Block, Name, Op};
use smallvec::SmallVec;

use crate::{
    Emitter, Expr, Operand, Physical, PhysicalRegister, Register, Relocation, Spec, Step, Symbol,
    Wide,
};

/// An instruction to lower. It has no origin: the emitter's builder gives one to all that it emits.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// LLVM's name for it.
    pub opcode: &'a str,
    /// In LLVM's order, which begins with the results. The implicit ones are among them.
    pub operands: &'a [Operand<'a>],
    /// A label stands for its address.
    pub is_labelled: bool,
}

impl<'a> Instruction<'a> {
    pub(crate) fn registers(self) -> impl Iterator<Item = &'a Register<'a>> {
        self.operands.iter().filter_map(Operand::register)
    }

    pub(crate) fn has_mask(self) -> bool {
        self.operands.iter().any(|it| matches!(it, Operand::Mask(_)))
    }
}

/// The function around one instruction.
///
/// The provided methods assume the worst, or fail the step, which makes the instruction an effect.
pub trait Reader {
    /// The target.
    fn spec(&self) -> &'static Spec;

    /// Where the lowering goes: to the end of its builder's current block.
    fn emitter(&self) -> &Emitter;

    /// The function's attributes as LLVM spells them, which name the processor's features.
    fn attributes(&self) -> &str;

    /// The name and the description of a physical register.
    fn physical(&self, register: Physical) -> (&str, &PhysicalRegister);

    /// The width of an operand.
    fn bits(&self, register: &Register) -> u32;

    /// The value of an operand, cut as [`crate::piece_widths`] says.
    fn read(&self, register: &Register) -> Wide<'_>;

    /// The value of each field of a physical register.
    fn read_fields(&self, register: &PhysicalRegister) -> Wide<'_>;

    /// Where the block with this number starts.
    fn block(&self, number: u32) -> Block;

    /// Emits the instruction as a call or an effect, and adds its writes and exits to the outcome.
    fn ordered(&self, step: &Step, op: fn(Name) -> Op);

    /// Ends the block with a return of the function's results.
    fn leave(&self, step: &Step);

    /// Whether the instruction's accesses to memory have to keep their order.
    fn is_volatile(&self) -> bool {
        true
    }

    /// The length of a scalable vector, if there is only one to allow for.
    fn vector_bits(&self) -> Option<u32> {
        None
    }

    /// Whether the width of an operand depends on that length.
    fn is_scalable(&self, _register: &Register) -> bool {
        false
    }

    /// Whether the function reads or sets a mode or a sticky status bit.
    fn status_matters(&self) -> bool {
        true
    }

    /// Whether the register allocator may put the zero register in the place of this one.
    fn may_become_zero_register(&self, _register: &Register) -> bool {
        true
    }

    /// Whether the function may write some of this register, other than by a call.
    fn is_ever_set(&self, _register: &Register) -> bool {
        true
    }

    /// Whether the named register may be read as it is when this branch is not taken.
    fn is_read_after_exit(&self, _name: &str) -> bool {
        true
    }

    /// Notes that the result depends on a register that no operand reads, and so no later pass keeps.
    fn reads_unannounced(&self) {}

    /// What each flag of a symbol asks for, if that is known.
    fn relocations(&self, _symbol: &Symbol) -> SmallVec<[Option<Relocation>; 2]> {
        [None].into_iter().collect()
    }

    /// A part of a symbol's address, or else the part that its flags ask for.
    fn symbol(&self, _symbol: &Symbol, _part: Option<Relocation>) -> Expr<'_> {
        self.emitter().fail()
    }

    /// The start of the global offset table.
    fn offset_table(&self) -> Expr<'_> {
        self.emitter().fail()
    }

    /// The numbers of the blocks in a jump table.
    fn jump_table(&self, _id: u32) -> &[u32] {
        self.emitter().fail();
        &[]
    }

    /// Whether an entry of a jump table is a distance from the table.
    fn tables_are_relative(&self) -> bool {
        self.emitter().fail();
        false
    }

    /// Ends the block with a jump to the one of `blocks` at `index`.
    fn switch(&self, step: &Step, _index: Expr, _blocks: &[u32]) {
        step.fail();
    }

    /// Ends the block with a jump to a computed address.
    fn jump_to(&self, step: &Step, _address: Expr) {
        step.fail();
    }
}
