//! A program and its descendants, as one process group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// The group's leader waits on a pipe that only this process can write to. So it wakes when this
/// process dies, even of `SIGKILL`, and takes the group with it.
const WARDEN: &str = "trap '' HUP INT QUIT TERM; read -r _; kill -s KILL 0";

/// How long a program that is asked to end has for removing its temporary files.
const GRACE: Duration = Duration::from_millis(250);

/// To drop it kills every process in it.
pub(crate) struct Group {
    pub(crate) program: Child,
    /// Until it is waited for, no other group can have its number.
    warden: Child,
}

impl Group {
    pub(crate) fn start(command: &mut Command) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WARDEN]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut warden = shell
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start /bin/sh: {error}")))?;
        match command.process_group(Pid::from_child(&warden).as_raw_nonzero().get()).spawn() {
            Ok(program) => Ok(Self { program, warden }),
            Err(error) => warden.kill().and_then(|()| warden.wait()).and(Err(error)),
        }
    }

    /// Sends `SIGTERM`, and gives the program a moment to act on it.
    pub(crate) fn ask_to_end(&mut self) -> io::Result<()> {
        kill_process_group(Pid::from_child(&self.warden), Signal::TERM)?;
        let asked = Instant::now();
        while self.program.try_wait()?.is_none() && asked.elapsed() < GRACE {
            std::thread::sleep(GRACE / 50);
        }
        Ok(())
    }

    /// Kills every process in it, and waits for the program.
    pub(crate) fn kill(&mut self) {
        // These fail only where there is nothing left to end.
        _ = kill_process_group(Pid::from_child(&self.warden), Signal::KILL);
        // The program may have left the group.
        _ = self.program.kill();
        _ = self.program.wait();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        _ = self.warden.wait();
    }
}
