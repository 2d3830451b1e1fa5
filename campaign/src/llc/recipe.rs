//! How llc is to be run.

use serde::{Deserialize, Serialize};

use crate::preset::{key, words};

/// llc's flags, less those that choose its input, its output and where it stops.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub(crate) flags: Vec<String>,
    /// Whether a function that is otherwise unknown is tried with each `undef` as one value.
    pub(crate) fixes_undef: bool,
}

/// On which side of the pipeliner llc prints its MIR.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Before,
    After,
}

impl Recipe {
    pub(crate) fn new(flags: Vec<String>) -> Self {
        Self { flags, fixes_undef: false }
    }

    /// The same, with `switches` in place of the flags of their names.
    pub(crate) fn with(&self, switches: &str) -> Self {
        let is_kept = |option: &&[String]| words(switches).all(|it| key(&it) != key(&option[0]));
        let kept = options(&self.flags).filter(is_kept).flatten().cloned();
        Self { flags: kept.chain(words(switches)).collect(), ..*self }
    }

    pub(crate) fn has(&self, option: &str) -> bool {
        self.flags.iter().any(|flag| key(flag) == option)
    }

    /// Whether a switch is given, and not turned off.
    pub(crate) fn is_on(&self, switch: &str) -> bool {
        let flag = self.flags.iter().rfind(|flag| key(flag) == switch);
        flag.is_some_and(|flag| !flag.ends_with("=false") && !flag.ends_with("=0"))
    }

    /// All the flags with which llc prints MIR at `stop`.
    pub(crate) fn stopping(&self, is_mir: bool, stop: Stop) -> Vec<String> {
        let runs_pipeline = !is_mir || self.has("start-before") || self.has("start-after");
        let stopping = match (runs_pipeline, stop) {
            (true, Stop::Before) => "-stop-before=pipeliner",
            (true, Stop::After) => "-stop-after=pipeliner",
            (false, Stop::Before) if self.has("run-pass") => "",
            (false, Stop::Before) => "-run-pass=none",
            (false, Stop::After) => "-run-pass=pipeliner",
        };
        let language = is_mir.then(|| "-x=mir".to_owned());
        self.flags.iter().cloned().chain(language).chain(words(stopping)).collect()
    }
}

/// Each flag, with its value if that is the next word.
pub(crate) fn options(flags: &[String]) -> impl Iterator<Item = &[String]> {
    flags.chunk_by(|_, next| !next.starts_with('-'))
}

/// `flags` without each option, in turn, that `still_fails` can do without.
pub(crate) fn fewest<E>(
    flags: &[String],
    mut still_fails: impl FnMut(&[String]) -> Result<bool, E>,
) -> Result<Vec<String>, E> {
    if flags.is_empty() || still_fails(&[])? {
        return Ok(Vec::new());
    }
    let mut kept: Vec<_> = options(flags).collect();
    for position in (0..kept.len()).rev() {
        let option = kept.remove(position);
        if !still_fails(&kept.concat())? {
            kept.insert(position, option);
        }
    }
    Ok(kept.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_goes_with_its_flag() {
        let recipe = Recipe::new(words("-mcpu a64fx -O2 --window-sched force -x=1").collect());
        let switched = recipe.with("-window-sched=off").flags.join(" ");
        assert_eq!(switched, "-mcpu a64fx -O2 -x=1 -window-sched=off");
        let needs_cpu = |flags: &[String]| Ok::<_, ()>(flags.contains(&"-mcpu".into()));
        assert_eq!(fewest(&recipe.flags, needs_cpu).unwrap(), ["-mcpu", "a64fx"]);
    }
}
