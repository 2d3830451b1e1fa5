//! Reads LLVM MIR.
