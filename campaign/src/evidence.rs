//! The files that show one function's fault, and from which `reduce` can start.

use std::fs;
use std::path::{Path, PathBuf};

use pipeproof_process::write_whole;

use crate::error::{At, Result};
use crate::gate::without_directives;
use crate::llc::{Compiled, Input, Pair, Recipe, Stop};

/// Files that hold no function but those concerned.
#[derive(Debug)]
pub struct Evidence {
    /// What went into the pipeliner and what came out, unless llc crashed.
    pub pair: Option<Pair>,
    /// What llc wrote if it did.
    log: Option<String>,
    /// What went into llc, with a RUN line that has the flags.
    test: Input,
}

impl Evidence {
    pub(crate) fn new(function: &str, compiled: &Compiled, input: &Input, recipe: &Recipe) -> Self {
        let log = match compiled {
            Compiled::Crashed(crash) => Some(crash.log.clone()),
            Compiled::Done { .. } => None,
        };
        Self {
            log,
            ..Self::of(
                &[function.into()],
                compiled.pair().map(|it| it.only(&[function.into()])),
                input,
                recipe,
            )
        }
    }

    pub(crate) fn of(
        functions: &[String],
        pair: Option<Pair>,
        input: &Input,
        recipe: &Recipe,
    ) -> Self {
        let mut test = input.only(functions);
        let flags = command_line(&recipe.stopping(input.is_mir, Stop::After));
        test.text =
            format!("{} RUN: llc {flags} < %s\n{}", test.comment(), without_directives(&test));
        Self { pair, log: None, test }
    }

    /// Writes `STEM.ll` or `STEM.mir`, and the pair or `STEM.crash.txt`.
    pub fn write(&self, stem: &Path) -> Result<()> {
        let folder = stem.parent().unwrap_or(stem);
        fs::create_dir_all(folder).at(folder)?;
        self.files(stem).try_for_each(|(path, text)| write(&path, text))
    }

    /// The path and the text of each of those.
    pub fn files(&self, stem: &Path) -> impl Iterator<Item = (PathBuf, &str)> {
        let pair =
            self.pair.iter().flat_map(|it| [("before.mir", &*it.before), ("after.mir", &it.after)]);
        let log = self.log.as_deref().map(|log| ("crash.txt", log));
        let files = pair.chain(log).chain([(self.test.extension(), self.test.text.as_str())]);
        files.map(|(suffix, text)| (with_suffix(stem, suffix), text))
    }
}

/// `stem`, a dot and `suffix`.
pub fn with_suffix(stem: &Path, suffix: &str) -> PathBuf {
    let mut path = stem.as_os_str().to_owned();
    path.extend([".", suffix].map(std::ffi::OsStr::new));
    path.into()
}

/// Names for files, each different.
#[derive(Debug, Default)]
pub struct Stems(std::collections::HashSet<String>);

impl Stems {
    /// `FILE.FUNCTION`, in characters that are safe anywhere, with a number if that is taken.
    pub fn next(&mut self, file: &Path, function: &str) -> String {
        let plain = |name: &str| -> String {
            let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '-';
            name.chars().take(80).map(|c| if is_safe(c) { c } else { '_' }).collect()
        };
        let file = file.file_stem().unwrap_or_default().to_string_lossy();
        // `f.before.ll` would pass for half of a pair.
        let mark = if ["before", "after"].contains(&function) { "_" } else { "" };
        let name = format!("{}.{}{mark}", plain(&file), plain(function));
        let mut names = [name.clone()].into_iter().chain((2..).map(|nth| format!("{name}.{nth}")));
        names.find(|it| self.0.insert(it.clone())).expect("the numbers do not run out")
    }
}

/// Writes the whole text, or nothing.
pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    write_whole(path, text.as_bytes()).at(path)
}

/// `words` as a shell would read them back.
pub fn command_line(words: &[impl AsRef<str>]) -> String {
    let quote = |word: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+,./:@".contains(c);
        if !word.is_empty() && word.chars().all(is_plain) {
            return word.to_owned();
        }
        shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
    };
    words.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}
