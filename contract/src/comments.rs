//! Contracts in comments.

use std::ops::RangeInclusive;

use pipeproof_ir::Line;

use crate::{Clause, Contract, Error, Stated};

const MARK: &str = "pipeproof:";

/// The contracts of one file.
#[derive(Clone, Debug, Default)]
pub struct Comments {
    file: Contract,
    functions: Vec<Contract>,
}

impl Comments {
    /// Reads each comment of `text` that starts with `pipeproof:`. A comment starts with one of
    /// `openers`, and ends with its line or with `*/`. `functions` has the lines of each function.
    ///
    /// A comment above the first function covers the file. A later one covers the function that it
    /// stands in, or else the next.
    pub fn read(
        text: &str,
        openers: &[&str],
        functions: &[RangeInclusive<Line>],
    ) -> Result<Self, Error> {
        let mut this =
            Self { file: <_>::default(), functions: vec![<_>::default(); functions.len()] };
        let first = functions.iter().map(|lines| *lines.start()).min().unwrap_or(Line::MAX);
        for (text, line) in text.lines().zip(1..) {
            let Some(words) = addressed(text, openers) else { continue };
            let (keyword, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
            let clause = Clause::parse(keyword, rest).map_err(|cause| Error { line, cause })?;
            let unfinished = functions.iter().enumerate().filter(|(_, it)| line <= *it.end());
            let covered = match unfinished.min_by_key(|(_, it)| it.end()) {
                _ if line < first => &mut this.file,
                Some((position, _)) => &mut this.functions[position],
                None => {
                    let cause = "this contract covers nothing: no function follows it".into();
                    return Err(Error { line, cause });
                }
            };
            covered.clauses.push(Stated { clause, line });
        }
        Ok(this)
    }

    /// What covers every function.
    pub fn of_file(&self) -> &Contract {
        &self.file
    }

    /// What covers the function at `position` and no other.
    pub fn of_function(&self, position: usize) -> Contract {
        self.functions.get(position).cloned().unwrap_or_default()
    }
}

/// What the first comment of `line` says, if it is meant for us. So a contract can be commented out.
fn addressed<'t>(line: &'t str, openers: &[&str]) -> Option<&'t str> {
    if !line.contains(MARK) {
        return None;
    }
    let (start, opener) = openers.iter().filter_map(|it| Some((line.find(it)?, it))).min()?;
    let comment = line[start + opener.len()..].trim_start_matches(['/', '*']);
    let words = comment.trim_start().strip_prefix(MARK)?;
    let remark = ["*/"].iter().chain(openers).filter_map(|it| words.find(it)).min();
    Some(words[..remark.unwrap_or(words.len())].trim())
}
