//! Running the verified checker, which is `proofs/Driver/Main.lean`.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use wait_timeout::ChildExt;

use crate::Settings;
use crate::outcome::Obstacle;
use crate::syntax::Pc;

const PROGRAM: &str = "pipeproof-certifier";

/// How long the SAT solver has for one question, and so how long it can outlive the checker.
const QUESTION_SECONDS: &str = "10";

/// How often a cancellation is looked for.
const POLL: Duration = Duration::from_millis(50);

#[derive(PartialEq, Eq)]
pub(crate) enum Answer {
    Accepted,
    /// A goal has no proof.
    Refused {
        rule: String,
        pc: Pc,
        is_false: bool,
    },
}

pub(crate) struct Checker<'s> {
    /// It holds the program, CaDiCaL, and the libraries that they need.
    folder: PathBuf,
    settings: &'s Settings<'s>,
    started: Instant,
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl<'s> Checker<'s> {
    pub(crate) fn find(settings: &'s Settings<'s>, started: Instant) -> Result<Self, Obstacle> {
        let named = settings.folder.map(PathBuf::from);
        let folder = match named.or_else(|| env::var_os("PIPEPROOF_CERTIFIER").map(PathBuf::from)) {
            Some(folder) => std::path::absolute(folder)?,
            None => env::current_exe()?.with_file_name(PROGRAM),
        };
        if folder.join(PROGRAM).is_file() {
            Ok(Self { folder, settings, started })
        } else {
            Err(Obstacle::NotInstalled(folder))
        }
    }

    pub(crate) fn ask(&self, pair: &str) -> Result<Answer, Obstacle> {
        let scratch = tempfile::tempdir()?;
        let [input, output, errors] =
            ["pair", "answer", "errors"].map(|it| scratch.path().join(it));
        fs::write(input, pair)?;
        let mut child = Command::new(self.folder.join(PROGRAM))
            .args([scratch.path(), &self.folder.join("cadical"), Path::new(QUESTION_SECONDS)])
            .env("LD_LIBRARY_PATH", &self.folder)
            .stdin(Stdio::null())
            .stdout(fs::File::create(&output)?)
            .stderr(fs::File::create(&errors)?)
            .spawn()?;
        let status = self.wait(&mut child).or_else(|obstacle| {
            child.kill().and_then(|()| child.wait())?;
            Err(obstacle)
        })?;
        let answer = read_answer(&fs::read_to_string(output)?).filter(|_| status.success());
        let complaint = String::from_utf8_lossy(&fs::read(errors)?).trim().to_owned();
        let complaint = complaint.lines().next().unwrap_or("it gave no answer");
        answer.ok_or_else(|| Obstacle::Failed(format!("{complaint} ({status})")))
    }

    fn wait(&self, child: &mut Child) -> Result<ExitStatus, Obstacle> {
        loop {
            if let Some(status) = child.wait_timeout(POLL)? {
                return Ok(status);
            } else if self.settings.cancelled.is_some_and(|it| it.load(Ordering::Relaxed)) {
                return Err(Obstacle::Cancelled);
            } else if self.started.elapsed() >= self.settings.timeout {
                return Err(Obstacle::Timeout);
            }
        }
    }
}

fn read_answer(text: &str) -> Option<Answer> {
    match Vec::from_iter(text.split_whitespace())[..] {
        ["accepted"] => Some(Answer::Accepted),
        [how @ ("false" | "open"), rule, pc] => Some(Answer::Refused {
            rule: rule.into(),
            pc: pc.parse().ok()?,
            is_false: how == "false",
        }),
        _ => None,
    }
}
