//! What each target's opcodes and registers mean, in terms of [`pipeproof_ir`].
//!
//! It knows no file format. A reader turns its text into an [`Instruction`], which is an opcode and
//! typed operands, and lowers it like this:
//!
//! 1. [`Spec::meaning`] finds the opcode's row in the target's tables.
//! 2. [`Step::lower`] runs the row. It asks the [`Reader`] for whatever depends on the rest of the
//!    function: what a register holds, where a symbol lies, which block has a number.
//! 3. [`Step::complete`] says whether the operands were as the row expected. If not, the reader
//!    lowers the instruction as an effect of unknown meaning.
//! 4. The reader carries out the [`Outcome`]: it writes the registers, and ends the block.
//!
//! `tests/reader.rs` does so for a few lines of assembly, and `docs/adding-a-target.md` says how to
//! write a row.
//!
//! Every proof rests on these meanings. One that is only approximate stands behind a
//! [`pipeproof_ir::Prim::Barrier`], which a run sees through and a proof does not.
//!
//! Some opcodes have a second meaning, which no proof sees: [`Spec::meaning_in_runs`]. It spells out
//! the lanes of a scalable or masked instruction at one length, or gets at the exception flags.
//!
//! Opcodes and registers have LLVM's names, and operands come in LLVM's order. Whether an operand
//! can be encoded is for the reader to check, with [`tables`].

mod expr;
mod idioms;
mod key;
mod lanes;
mod memo;
mod operand;
pub mod pattern;
mod reader;
mod register;
mod step;
pub mod tables;
mod target;

pub use expr::{Emitter, Expr, Second, Wide};
pub use idioms::{join, piece_widths, slice, splice, total_bits};
pub use key::Key;
pub use operand::{Operand, Physical, Register, RegisterName, Symbol, SymbolName, Virtual};
pub use reader::{Instruction, Reader};
pub use register::{Field, PhysicalRegister, Role, Unit};
pub use step::{Destination, Exits, Outcome, Step, UNMET_EXPECTATION};
pub use target::{Bank, Convention, FloatStatus, Meaning, Relocation, Scalable, Spec, Target};
