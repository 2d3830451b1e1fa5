//! Tests the meanings of opcodes against something that was not written here: llc finishes
//! compiling a MIR function, QEMU runs it, and the interpreter must agree on its lowered form.

mod batch;
mod kernels;
mod lanes;
mod machine;
mod opcodes;
mod status;

use pipeproof_ir::{Function, Op};
use pipeproof_isa::pattern;

/// A stream of numbers that is the same on every run.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 ^ self.0 >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.next() as usize % choices.len()]
    }

    /// From -1 to 1.
    fn real(&mut self) -> f32 {
        self.next() as i32 as f32 / i32::MAX as f32
    }
}

fn operations(function: &Function) -> impl Iterator<Item = &Op> {
    function.blocks.values().flat_map(|block| &block.insts).map(|inst| &inst.op)
}
