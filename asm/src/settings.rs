//! How to assemble.

use std::path::PathBuf;

/// What a build would tell the assembler and the C preprocessor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Where `#include`, `.include` and `.incbin` look, after the file's own folder.
    pub include_dirs: Vec<PathBuf>,
    /// Macros for the C preprocessor, each as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// A triple, such as `aarch64`, `thumbv7em` or `thumbv8.1m.main`. By default the file tells.
    pub target: Option<String>,
    /// The assembler. By default it is `llvm-mc-22` on the path, or else `llvm-mc`.
    pub llvm_mc: Option<PathBuf>,
}
