//! The C preprocessor.

use std::path::PathBuf;
use std::process::Command;

use pipeproof_ir::Line;

use super::Expanded;
use crate::machine::Machine;
use crate::{Error, tool};

const INPUT: &str = "<stdin>";

/// The macros that both compilers have for every little-endian ELF target.
const COMMON_MACROS: &str = "__ELF__ __GNUC__=4 __CHAR_BIT__=8 __ORDER_LITTLE_ENDIAN__=1234 \
    __ORDER_BIG_ENDIAN__=4321 __BYTE_ORDER__=1234 __USER_LABEL_PREFIX__=";

/// What a text has of lines that are directives to the preprocessor, and comments to the assembler.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Directives {
    None,
    /// They may be prose, or conditionals that the build does not obey.
    Doubtful,
    /// It includes a file or defines a macro, which nobody writes for a comment.
    Certain,
}

impl Directives {
    pub(crate) fn of(text: &str) -> Self {
        let kind = |rest: &str| match super::words(rest).next() {
            _ if ["include \"", "include <", "define "].iter().any(|it| rest.starts_with(it)) => {
                Self::Certain
            }
            Some("include" | "define" | "if" | "ifdef" | "ifndef" | "error") => Self::Doubtful,
            _ => Self::None,
        };
        let directives = text.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
        directives.map(kind).max().unwrap_or(Self::None)
    }
}

impl Expanded {
    /// Runs the host's preprocessor as if it were the target's. The first of `folders` is the file's.
    pub(crate) fn preprocessed(
        text: &str,
        machine: &Machine,
        folders: &[PathBuf],
        defines: &[String],
    ) -> Result<Self, Error> {
        let mut command = Command::new("cc");
        command.current_dir(&folders[0]);
        command.args(["-E", "-x", "assembler-with-cpp", "-undef", "-nostdinc", "-w"]);
        let built_in = [COMMON_MACROS, machine.macros].into_iter().flat_map(str::split_whitespace);
        command.args(built_in.chain(defines.iter().map(String::as_str)).flat_map(|it| ["-D", it]));
        for folder in &folders[1..] {
            command.arg("-I").arg(folder);
        }
        let output = tool::run(command.arg("-"), text).map_err(|cause| {
            Error::new(0, format_args!("it needs the C preprocessor, but {cause}"))
        })?;
        match output.succeeded {
            true => Ok(Self::from_marked(&String::from_utf8_lossy(&output.stdout))),
            false => Err(complaint(&output.stderr)),
        }
    }

    /// Follows the marks, such as `# 12 "<stdin>"`, that say where the next line is from.
    pub(super) fn from_marked(text: &str) -> Self {
        let (mut expanded, mut origin, mut is_own) = (Self::default(), 1, true);
        for line in text.lines() {
            let mark = line.strip_prefix("# ").and_then(|it| it.split_once(" \""));
            match mark.and_then(|(number, file)| Some((number.parse::<Line>().ok()?, file))) {
                Some((number, file)) => {
                    is_own = file.starts_with(INPUT);
                    origin = if is_own { number } else { origin };
                }
                None => {
                    expanded.push(line, origin);
                    origin = origin.saturating_add(is_own.into());
                }
            }
        }
        expanded
    }
}

/// The first error, on the user's line that it is on or that includes it.
fn complaint(stderr: &str) -> Error {
    let own_line = |line: &str| super::words(line.split_once(INPUT)?.1).next()?.parse().ok();
    let line = stderr.lines().find_map(own_line).unwrap_or(0);
    let Some((place, cause)) = stderr.lines().find_map(|it| it.split_once("error: ")) else {
        return Error::new(0, format_args!("the C preprocessor failed: {}", stderr.trim()));
    };
    let place = if place.starts_with(INPUT) { "" } else { place.trim_end_matches("fatal ") };
    let is_missing =
        ["No such file", "file not found", "no include path"].iter().any(|it| cause.contains(it));
    let advice = if is_missing { "; name its folder with -I" } else { "" };
    Error::new(line, format_args!("{place}{cause}{advice}"))
}
