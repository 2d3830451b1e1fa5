//! Blocks, phis and terminators.

use pipeproof_ir::{self as ir, Terminator};

use super::{Block, Builder, Phi, Type, Value};

/// # Control flow
impl Builder {
    /// The block in which a run starts. Nothing may branch to it.
    pub fn entry(&self) -> Block {
        Block(self.brand(self.inner.function.entry()))
    }

    /// Adds an empty block.
    pub fn block(&mut self, name: &str) -> Block {
        let block = self.inner.block(name);
        Block(self.brand(block))
    }

    /// Makes `block` the one that phis, instructions and terminators are appended to.
    pub fn switch_to(&mut self, block: Block) {
        self.inner.current = self.target(block);
    }

    /// Adds a phi, with no inputs yet, at the top of the current block.
    pub fn phi(&mut self, ty: Type) -> Phi {
        let (ty, block) = (self.lower(ty), self.inner.current);
        let value = self.inner.variable(ty, None);
        let position = self.inner.function.blocks[block].phis.len();
        self.inner.phi(value, Vec::new());
        Phi { value: Value(self.brand(value)), block: Block(self.brand(block)), position }
    }

    /// Says that `phi` is `value` when its block is entered from `predecessor`.
    pub fn add_input(&mut self, phi: Phi, predecessor: Block, value: Value) {
        let Some(block) = self.own(phi.block.0) else { return };
        let ty = self.type_of(phi.value);
        self.expect_width("the phi's input", value, ty);
        let input = (self.target(predecessor), self.operand(value));
        self.inner.function.blocks[block].phis[phi.position].inputs.push(input);
    }

    /// Ends the block by going to `target`.
    pub fn jump(&mut self, target: Block) {
        let target = self.target(target);
        self.terminate(Terminator::Jump(target));
    }

    /// Ends the block by going to `then` if the one bit of `condition` is set.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.expect_width("a condition", condition, ir::Type::BOOL);
        let (then, otherwise) = (self.target(then), self.target(otherwise));
        let condition = self.operand(condition);
        self.terminate(Terminator::Branch { condition, then, otherwise });
    }

    /// Ends the block by going to the one that is listed with the unsigned `value`.
    pub fn switch(&mut self, value: Value, cases: &[(u128, Block)], default: Block) {
        let ty = self.type_of(value);
        if let Some((case, _)) = cases.iter().find(|(case, _)| *case > ir::mask(ty.bits())) {
            self.refuse(format_args!("case {case} does not fit {ty}"));
        }
        let cases = cases.iter().map(|&(case, block)| (case, self.target(block))).collect();
        let (value, default) = (self.operand(value), self.target(default));
        self.terminate(Terminator::Switch { value, cases, default });
    }

    /// Ends the block by returning. The results are whatever is live after the code that is lowered.
    pub fn ret(&mut self, results: &[Value]) {
        let results = self.operands(results);
        self.terminate(Terminator::Return(results));
    }

    /// Ends the block with undefined behaviour. In BEFORE, a branch to such a block states a
    /// precondition, such as a least trip count.
    pub fn unreachable(&mut self) {
        self.terminate(Terminator::Unreachable);
    }

    pub(super) fn target(&mut self, block: Block) -> ir::Block {
        self.own(block.0).unwrap_or(self.inner.current)
    }

    fn terminate(&mut self, terminator: Terminator) {
        self.expect_open_block();
        self.terminated.insert(self.inner.current);
        self.inner.terminate(terminator);
    }
}
