//! Puts each `.include` in place, so that its aliases are seen and its lines have an origin.

use std::path::PathBuf;

use super::{Expanded, is_one_statement};
use crate::Error;

const MAX_DEPTH: usize = 20;
const MAX_BYTES: u64 = 64 << 20;

impl Expanded {
    /// A file that is not found is left to llvm-mc, which knows whether a conditional skips it. So
    /// are those nested too deeply, as by a file that includes itself behind a guard.
    pub(crate) fn with_includes(
        mut self,
        folders: &[PathBuf],
        comment: &str,
    ) -> Result<Self, Error> {
        let mut bytes = 0;
        for _ in 0..MAX_DEPTH {
            let (mut expanded, earlier) = (Self::default(), bytes);
            for (line, (code, origin)) in self.lines.iter().zip(self.code(comment)) {
                let name = code.trim().strip_prefix(".include").map(str::trim_start);
                let name = name.and_then(|it| it.strip_prefix('"')?.strip_suffix('"'));
                let paths = name
                    .filter(|_| is_one_statement(line))
                    .into_iter()
                    .flat_map(|name| folders.iter().map(move |it| it.join(name)));
                let Some(path) = paths.into_iter().find(|it| it.is_file()) else {
                    expanded.push(line, origin);
                    continue;
                };
                let unreadable = |error| {
                    Error::new(origin, format_args!("cannot read {}: {error}", path.display()))
                };
                bytes += path.metadata().map_err(unreadable)?.len() + 1;
                if bytes > MAX_BYTES {
                    let cause = format!("the included files come to over {} MiB", MAX_BYTES >> 20);
                    return Err(Error::new(origin, cause));
                }
                let text = String::from_utf8(std::fs::read(&path).map_err(unreadable)?);
                match &text {
                    Ok(text) => text
                        .trim_start_matches('\u{feff}')
                        .lines()
                        .for_each(|it| expanded.push(it, origin)),
                    Err(_) => expanded.push(line, origin),
                }
            }
            self = expanded;
            if bytes == earlier {
                break;
            }
        }
        Ok(self)
    }
}
