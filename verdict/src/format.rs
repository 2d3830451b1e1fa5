//! The languages that functions are read from.

use std::fmt;

/// A language that functions are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// pipeproof's own `.loop` text.
    Loop,
    /// LLVM's machine IR, in SSA form.
    Mir,
    /// MLIR's text, Triton's GPU IR among it.
    Mlir,
    /// Assembly for AArch64 or Cortex-M. Reading it runs llvm-mc.
    Assembly,
}

/// Each extension that is read, in lower case.
pub const EXTENSIONS: &[(&str, Format)] = &[
    ("mir", Format::Mir),
    ("loop", Format::Loop),
    ("mlir", Format::Mlir),
    ("ttgir", Format::Mlir),
    ("s", Format::Assembly),
];

impl Format {
    /// The language of the files with this extension, in either case.
    pub fn of_extension(extension: &str) -> Option<Self> {
        EXTENSIONS.iter().find(|it| it.0.eq_ignore_ascii_case(extension)).map(|it| it.1)
    }
}

/// Its name, as it stands in a sentence.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loop => ".loop text",
            Self::Assembly => "assembly",
            Self::Mir => "MIR",
            Self::Mlir => "MLIR",
        })
    }
}
