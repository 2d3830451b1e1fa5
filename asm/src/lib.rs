//! Assembly for AArch64 and Cortex-M, lowered to [`pipeproof_ir`].
//!
//! The reader interprets no directive. It has llvm-mc assemble the file, and then disassemble the
//! object, so what it lowers is the bytes that the processor will run: after macros, conditionals,
//! literal pools, alignment and `.inst`. The text is read only for names and line numbers.
//!
//! | Module | From | To |
//! |---|---|---|
//! | `source` | the user's text | one text with its includes, and the user's line for each of its own |
//! | `assembler` | that | an `image` of sections and relocations, and its `disassembly` |
//! | `machine` | an instruction | `action`s, in the opcodes that [`pipeproof_isa`] knows |
//! | `lower` | all that an entry can reach | SSA form, with the frame's slots as values |
//!
//! # Limits
//!
//! It refuses by default. An instruction, a relocation or a jump that nothing here accounts for makes
//! its function unread, and such a pair is `unknown` unless its bytes are the same.

mod action;
mod assembler;
mod disassembly;
mod entries;
mod error;
mod image;
mod lines;
mod lower;
mod machine;
mod module;
mod settings;
mod source;
mod tool;

pub use error::Error;
pub use module::Module;
pub use settings::Settings;
