//! Reading and writing files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Diagnostic, Format, Side};

/// The text of a file, with the path that diagnostics call it by.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

/// The two files of a pair.
pub(crate) struct Sources<'a> {
    pub(crate) before: &'a Source,
    pub(crate) after: &'a Source,
}

impl<'a> Sources<'a> {
    pub(crate) fn of(&self, side: Side) -> &'a Source {
        if side == Side::Before { self.before } else { self.after }
    }
}

impl Source {
    /// Text that need not be on disk.
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into() }
    }

    /// Reads a file, unless it is too large.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        let path = path.as_ref();
        Self::try_read(path).map_err(|cause| Diagnostic::about(path, cause))
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The error is a cause, to follow the path.
    pub(crate) fn try_read(path: &Path) -> Result<Self, String> {
        let limit = pipeproof_mir::MAX_FILE_BYTES as u64;
        let too_large = || format!("the file is over {} MiB", limit >> 20);
        let unreadable = |error| format!("cannot read it: {error}");
        let file = File::open(path).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        if size > limit {
            return Err(too_large());
        }
        // A pipe or a device has no size to go by.
        let (mut bytes, mut text) =
            (file.take(limit + 1), String::with_capacity(size as usize + 1));
        let mut decoding = DecodeReaderBytesBuilder::new();
        let decoding = decoding.encoding(Some(encoding_rs::UTF_8)).bom_override(true);
        let decoder = decoding.build_with_buffer(&mut bytes, vec![0; 1 << 16]);
        decoder.and_then(|mut it| it.read_to_string(&mut text)).map_err(unreadable)?;
        if bytes.limit() == 0 {
            return Err(too_large());
        }
        Ok(Self { path: path.into(), text })
    }

    /// The language, by the extension. Without a known one, MIR and MLIR are told by their lines.
    pub fn format(&self) -> Format {
        let is_yaml =
            || self.text.lines().any(|line| line.starts_with("---") || line.starts_with("name:"));
        let extension = self.path.extension().and_then(|it| it.to_str());
        let openers = ["module ", "func.func ", "tt.func ", "\"builtin.module\"", "\"func.func\""];
        let is_mlir =
            || self.text.lines().any(|line| openers.iter().any(|it| line.starts_with(it)));
        let fallback = || match is_yaml() {
            true => Format::Mir,
            false if is_mlir() => Format::Mlir,
            false => Format::Loop,
        };
        extension.and_then(Format::of_extension).unwrap_or_else(fallback)
    }

    /// Writes the whole text at its path, or nothing.
    pub fn write(&self) -> Result<(), Diagnostic> {
        let Self { path, text } = self;
        pipeproof_process::write_whole(path, text.as_bytes())
            .map_err(|error| Diagnostic::about(path, format_args!("cannot write it: {error}")))
    }
}
