//! Starts programs: with an argument list and a time limit, and never through a shell.

use std::env::temp_dir;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::error::{At, Error, Result};

/// A program that is installed.
#[derive(Clone, Debug)]
pub(crate) struct Tool {
    /// What the user calls it.
    pub(crate) name: String,
    /// Where it is, from the root.
    pub(crate) path: PathBuf,
}

/// How a program ended, and what it wrote.
#[derive(Debug)]
pub(crate) struct Finished {
    /// `None` if it was killed at the time limit.
    pub(crate) status: Option<ExitStatus>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Tool {
    /// Looks on the `PATH`, unless `name` has a folder in it.
    pub(crate) fn find(name: impl AsRef<OsStr>) -> Option<Self> {
        let path = std::path::absolute(which::which(&name).ok()?).ok()?;
        Some(Self { name: name.as_ref().to_string_lossy().into(), path })
    }

    pub(crate) fn run<A: AsRef<OsStr>>(
        &self,
        arguments: impl IntoIterator<Item = A>,
        stdin: &str,
        limit: Duration,
    ) -> Result<Finished> {
        self.run_in(Path::new("."), arguments, stdin, limit)
    }

    pub(crate) fn run_in<A: AsRef<OsStr>>(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = A>,
        stdin: &str,
        limit: Duration,
    ) -> Result<Finished> {
        // Unlike pipes, files never fill up, and no grandchild can keep a reader waiting.
        let file = |text| unnamed_file(text).at(temp_dir());
        let (input, output, errors) = (file(stdin)?, file("")?, file("")?);
        let run = || {
            let mut child = Command::new(&self.path)
                .args(arguments)
                .current_dir(folder)
                // To look up the source lines of a crash takes LLVM seconds.
                .env("LLVM_DISABLE_SYMBOLIZATION", "1")
                .stdin(input)
                .stdout(output.try_clone()?)
                .stderr(errors.try_clone()?)
                .spawn()?;
            let status = child.wait_timeout(limit)?;
            if status.is_none() {
                child.kill()?;
                child.wait()?;
            }
            io::Result::Ok(Finished { status, stdout: read(output)?, stderr: read(errors)? })
        };
        run().at(&self.path)
    }

    /// What a run wrote to standard output, if it succeeded.
    pub(crate) fn output(&self, finished: Finished) -> Result<String> {
        if finished.succeeded() {
            return Ok(finished.stdout);
        }
        Err(Error::Failed { program: self.name.clone(), message: finished.complaint() })
    }
}

impl Finished {
    pub(crate) fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// The most telling line of a failed run.
    pub(crate) fn complaint(&self) -> String {
        let Some(status) = self.status else { return "the time limit was reached".into() };
        let lines = || self.stderr.lines().map(str::trim).filter(|line| !line.is_empty());
        let telling = lines().find(|line| line.contains("error:")).or(lines().next());
        telling.map_or_else(|| status.to_string(), String::from)
    }
}

fn unnamed_file(text: &str) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file)
}

fn read(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
