//! Runs the program as a user would.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn json(&self) -> Vec<serde_json::Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(&self.stderr)).collect()
    }
}

/// The root of the checkout.
pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

/// Runs `pipeproof` in `folder`.
pub(crate) fn pipeproof(
    folder: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Ran {
    pipeproof_with(folder, arguments, &[])
}

/// The same, with these variables in its environment.
pub(crate) fn pipeproof_with(
    folder: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    variables: &[(&str, &Path)],
) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pipeproof"));
    command.envs(variables.iter().copied());
    let output = command.current_dir(folder).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// The corpus of real LLVM output, which lies beside the checkout.
pub(crate) fn corpus() -> PathBuf {
    let path = root().join("../shared/corpus");
    assert!(path.is_dir(), "{} is missing", path.display());
    path
}
