//! Runs the assembler or the preprocessor, within limits.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// A `.rept` or a `.space` can ask for any amount of either.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

pub(crate) struct Output {
    pub(crate) succeeded: bool,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

/// Runs `command` on `input`. The error is a cause.
pub(crate) fn run(command: &mut Command, input: &str) -> Result<Output, String> {
    let program = command.get_program().to_string_lossy().into_owned();
    attempt(command, input).map_err(|error| format!("cannot run {program}: {error}"))
}

/// Files stand in for pipes, so that no thread has to drain them.
fn attempt(command: &mut Command, input: &str) -> io::Result<Output> {
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    command.env("LC_ALL", "C").stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.spawn()?;
    let status = wait(&mut child, [&stdout, &stderr]).inspect_err(|_| {
        _ = child.kill();
        _ = child.wait();
    })?;
    let stderr = String::from_utf8_lossy(&contents(stderr)?).into_owned();
    Ok(Output { succeeded: status.success(), stdout: contents(stdout)?, stderr })
}

/// It polls, since a library may not take over `SIGCHLD`.
fn wait(child: &mut Child, outputs: [&File; 2]) -> io::Result<ExitStatus> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        if outputs[0].metadata()?.len() + outputs[1].metadata()?.len() > MAX_OUTPUT_BYTES {
            return Err(io::Error::other(format!("it wrote over {} MiB", MAX_OUTPUT_BYTES >> 20)));
        }
        if let Some(status) = status {
            return Ok(status);
        }
        if start.elapsed() > TIME_LIMIT {
            return Err(io::Error::other(format!("it took over {} seconds", TIME_LIMIT.as_secs())));
        }
        std::thread::sleep(
            (start.elapsed() / 16).clamp(Duration::from_millis(1), TIME_LIMIT / 1000),
        );
    }
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
