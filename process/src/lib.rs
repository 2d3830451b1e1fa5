//! The one way in which pipeproof runs another program: with a limit on its time and its output,
//! and so that nothing that it starts outlives the call.
//!
//! The program runs in a process group of its own, which is killed when the call ends. The group is
//! also killed if this process dies first, by whatever signal, and no handler is installed for that.
//!
//! # Limits
//!
//! A descendant that leaves the group, as a daemon does, is left running. It cannot hold up the call.

#[cfg(feature = "files")]
mod file;
mod group;
mod stream;
#[cfg(test)]
mod tests;

use std::io::{self, Seek, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

#[cfg(feature = "files")]
pub use file::write_whole;
use group::Group;
use stream::Stream;

/// A program that has written more than this to either stream is taken never to stop.
pub const MAX_OUTPUT_BYTES: usize = 256 << 20;

/// How often the clock and the cancellation are looked at.
const POLL: Duration = Duration::from_millis(20);

/// What a run is allowed.
#[derive(Clone, Copy)]
pub struct Limits<'c> {
    /// How long it may take.
    pub time: Duration,
    /// How much of the start of its standard error is kept.
    pub kept_message_bytes: usize,
    /// Once this holds, the program is asked to end, and a moment later it is killed.
    pub is_cancelled: &'c dyn Fn() -> bool,
}

impl Limits<'_> {
    /// This long, with a mebibyte of messages and no cancellation.
    pub fn time(time: Duration) -> Self {
        Self { time, kept_message_bytes: 1 << 20, is_cancelled: &|| false }
    }
}

/// Why a program was not left to finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// It reached [`Limits::time`].
    #[error("it took over {} seconds", .0.as_secs_f64())]
    Time(Duration),
    /// It passed [`MAX_OUTPUT_BYTES`].
    #[error("it wrote over {} MiB", MAX_OUTPUT_BYTES >> 20)]
    Output,
    /// [`Limits::is_cancelled`] held.
    #[error("it was interrupted")]
    Cancelled,
}

/// How a program ended, and what it wrote.
#[derive(Debug)]
pub struct Finished {
    /// Its status, if it ended by itself.
    pub ending: Result<ExitStatus, Stop>,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// The start of its standard error.
    pub stderr: Vec<u8>,
}

/// A standard input that holds `bytes`. It is a file, so a program that reads none of it blocks nobody.
pub fn input(bytes: &[u8]) -> io::Result<Stdio> {
    if bytes.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

/// Runs `command` until it ends or reaches a limit.
pub fn run(command: &mut Command, stdin: Stdio, limits: Limits) -> io::Result<Finished> {
    let started = Instant::now();
    let mut group =
        Group::start(command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let mut streams = [
        Stream::new(group.program.stdout.take(), MAX_OUTPUT_BYTES),
        Stream::new(group.program.stderr.take(), limits.kept_message_bytes),
    ];
    let (mut pause, mut ended) = (Duration::from_micros(50), None);
    let ending = loop {
        if streams.iter().any(Stream::has_flooded) {
            break Err(Stop::Output);
        } else if let Some(ending) = ended {
            // What it wrote last may still be in the pipes.
            if !stream::read_ready(&mut streams, Duration::ZERO)? {
                break ending;
            }
        } else if let Some(ending) = ending_of(&mut group, started, limits)? {
            group.kill();
            ended = Some(ending);
        } else if streams.iter().any(Stream::is_open) {
            stream::read_ready(&mut streams, POLL)?;
        } else {
            // A program closes its streams a moment before it can be waited for.
            std::thread::sleep(pause);
            pause = POLL.min(2 * pause);
        }
    };
    let [stdout, stderr] = streams.map(Stream::into_bytes);
    Ok(Finished { ending, stdout, stderr })
}

/// How the program has ended, or why it must, unless it may go on.
fn ending_of(
    group: &mut Group,
    started: Instant,
    limits: Limits,
) -> io::Result<Option<Result<ExitStatus, Stop>>> {
    Ok(if let Some(status) = group.program.try_wait()? {
        Some(Ok(status))
    } else if (limits.is_cancelled)() {
        group.ask_to_end()?;
        Some(Err(Stop::Cancelled))
    } else {
        (started.elapsed() >= limits.time).then_some(Err(Stop::Time(limits.time)))
    })
}
