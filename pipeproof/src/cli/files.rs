//! Reading and writing files.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use pipeproof::Format;

use crate::status::Failure;

/// The text of a file, with the path that it was given by.
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

impl Source {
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
        let mut bytes = Vec::with_capacity(size as usize + 1);
        if file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > limit {
            return Err(too_large());
        }
        Ok(Self { path: path.into(), text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() })
    }

    /// The language, by the extension. Without a known one, MIR is told by its YAML markers.
    pub(crate) fn format(&self) -> Format {
        let is_yaml =
            || self.text.lines().any(|line| line.starts_with("---") || line.starts_with("name:"));
        match self.path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "loop" => Format::Loop,
            Some(extension) if extension == "mir" => Format::Mir,
            _ if is_yaml() => Format::Mir,
            _ => Format::Loop,
        }
    }
}

/// Writes the whole file or nothing.
pub(crate) fn write(path: &Path, contents: &str) -> Result<(), Failure> {
    let attempt = || -> std::io::Result<()> {
        // A device or a pipe is written to, not replaced.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return std::fs::write(path, contents);
        }
        let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
        file.write_all(contents.as_bytes())?;
        file.commit()
    };
    attempt()
        .map_err(|error| Failure::new(format_args!("{}: cannot write it: {error}", path.display())))
}
