//! What a program writes, read without blocking and kept within a limit.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::MAX_OUTPUT_BYTES;

/// Past this, room is made at once for all that may come.
const MAX_GROWN_BYTES: usize = 16 << 20;

pub(crate) struct Stream {
    /// `None` once it has ended.
    pipe: Option<File>,
    kept: Vec<u8>,
    room: usize,
    written: usize,
}

impl Stream {
    /// Keeps the first `room` bytes.
    pub(crate) fn new(pipe: Option<impl Into<OwnedFd>>, room: usize) -> Self {
        Self { pipe: pipe.map(|it| it.into().into()), kept: Vec::new(), room, written: 0 }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    pub(crate) fn has_flooded(&self) -> bool {
        self.written > MAX_OUTPUT_BYTES
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.kept
    }

    fn read_once(&mut self) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        let count = self.pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut buffer))?;
        if count == 0 {
            self.pipe = None;
        }
        self.written += count;
        let wanted = &buffer[..count.min(self.room - self.kept.len())];
        // Pages that are not written cost nothing, and each copy of a buffer that grew would.
        if self.kept.len() + wanted.len() > MAX_GROWN_BYTES {
            self.kept.reserve_exact(self.room - self.kept.len());
        }
        self.kept.extend(wanted);
        Ok(())
    }
}

/// Reads once from each stream that has something within `patience`, and says whether any had.
pub(crate) fn read_ready(streams: &mut [Stream], patience: Duration) -> io::Result<bool> {
    let pipes = streams.iter().filter_map(|it| it.pipe.as_ref());
    let mut watched: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
    match poll(&mut watched, Some(&patience)) {
        Err(Errno::INTR) => return Ok(true),
        other => other?,
    };
    let ready: Vec<bool> = watched.iter().map(|it| !it.revents().is_empty()).collect();
    let open = streams.iter_mut().filter(|it| it.is_open());
    open.zip(&ready).filter(|it| *it.1).try_for_each(|(stream, _)| stream.read_once())?;
    Ok(ready.contains(&true))
}
