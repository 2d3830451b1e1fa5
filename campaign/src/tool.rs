//! Starts programs: with an argument list and a time limit, and never through a shell.

use std::env::temp_dir;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wait_timeout::ChildExt;

use crate::error::{At, Error, Result};

/// A program that has written this much to either stream is taken never to stop.
const MAX_OUTPUT_BYTES: u64 = 1 << 29;
/// How much of the start of a program's messages is read.
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
/// How often a running program is looked at.
pub(crate) const POLL: Duration = Duration::from_millis(100);

/// A program that is installed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tool {
    /// What the user calls it.
    pub(crate) name: String,
    /// Where it is, from the root.
    pub(crate) path: PathBuf,
}

/// How a program ended, and what it wrote.
#[derive(Debug)]
pub(crate) struct Finished {
    /// `None` if it was killed, at the time limit or for writing without end.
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
        self.finish(self.command().args(arguments).current_dir(folder), stdin, limit)
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        // To look up the source lines of a crash takes LLVM seconds.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command
    }

    /// Runs a [`Self::command`] to its end.
    pub(crate) fn finish(
        &self,
        command: &mut Command,
        stdin: &str,
        limit: Duration,
    ) -> Result<Finished> {
        // Unlike pipes, files never fill up, and no grandchild can keep a reader waiting.
        let file = |text| unnamed_file(text).at(temp_dir());
        let (input, output, errors) = (file(stdin)?, file("")?, file("")?);
        let run = || {
            command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
            let (mut child, start) = (command.spawn()?, Instant::now());
            let status = loop {
                let status = child.wait_timeout(POLL.min(limit))?;
                let written = output.metadata()?.len().max(errors.metadata()?.len());
                if status.is_some() || start.elapsed() >= limit || written > MAX_OUTPUT_BYTES {
                    break status;
                }
            };
            if status.is_none() {
                child.kill()?;
                child.wait()?;
            }
            let stdout = read(output, if status.is_some() { u64::MAX } else { MAX_MESSAGE_BYTES })?;
            io::Result::Ok(Finished { status, stdout, stderr: read(errors, MAX_MESSAGE_BYTES)? })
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
        let telling = ["error:", "Bad machine code", "LLVM ERROR"]
            .iter()
            .find_map(|mark| lines().find(|line| line.contains(mark)));
        let telling = telling.or(lines().next());
        telling.map_or_else(|| status.to_string(), String::from)
    }
}

fn unnamed_file(text: &str) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file)
}

fn read(mut file: File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
