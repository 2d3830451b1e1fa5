//! What stops a whole command. What befalls one function is an [`Outcome`](crate::Outcome).

use std::io;
use std::path::{Path, PathBuf};

/// Why the work could not be done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A program is not installed.
    #[error("cannot find {program}: {remedy}")]
    Missing {
        /// What was looked for.
        program: String,
        /// What to install, or which flag to give.
        remedy: String,
    },
    /// A program refused its input or its flags.
    #[error("{program} failed: {message}")]
    Failed {
        /// Its name.
        program: String,
        /// What it said.
        message: String,
    },
    /// A file could not be read or written, or a program could not be started.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file or folder does not hold what it should.
    #[error("{}: {cause}", path.display())]
    Content {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong.
        cause: String,
    },
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn content(path: &Path, cause: impl ToString) -> Self {
        Self::Content { path: path.into(), cause: cause.to_string() }
    }
}

/// Adds the path to a failure of the system.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.as_ref().into(), cause: cause.into() })
    }
}
