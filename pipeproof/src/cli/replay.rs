//! `pipeproof run` on stored witnesses.

use std::io::Write;
use std::path::Path;

use pipeproof::run::StoredWitness;
use pipeproof::{Diagnostic, Source};

use crate::running::{Running, json_line};
use crate::status::{Failure, Status};

/// Replays each witness in `file`, on the pair that it names or else on `pair`.
pub(crate) fn run(
    file: &Source,
    pair: Option<[&Path; 2]>,
    options: &Running,
) -> Result<Status, Failure> {
    let fail = |cause: String| Failure::new(format_args!("{}: {cause}", file.path().display()));
    let mut witnesses = StoredWitness::parse_all(file.text()).map_err(|it| fail(it.reason))?;
    witnesses.retain(|it| options.function.as_ref().is_none_or(|name| *name == it.function));
    if witnesses.is_empty() {
        let wanted = options.function.as_ref().map_or(String::new(), |name| format!(" for {name}"));
        return Err(fail(format!("it holds no witness{wanted}")));
    }
    Status::of_each(&witnesses, |it| replay(pair.unwrap_or([&it.before, &it.after]), it, options))
}

fn replay(
    paths: [&Path; 2],
    witness: &StoredWitness,
    options: &Running,
) -> Result<Status, Failure> {
    let (sources, name) = ([Source::read(paths[0])?, Source::read(paths[1])?], &witness.function);
    let (before, after) = (options.parse(&sources[0])?, options.parse(&sources[1])?);
    let [before, after] = before.functions(&after, name, &options.contract.contract()?)?;
    let outcome = options.runner(None)?.replay_stored(&before, &after, witness);
    let outcome = outcome.map_err(|error| Diagnostic::located(&sources[0], &error))?;
    let text = match options.json {
        true => json_line(&sources, name, &outcome),
        false => format!("{:#}", outcome.diagnostic(&sources[0], &sources[1], name)),
    };
    writeln!(anstream::stdout(), "{text}")?;
    Ok(Status::from(&outcome))
}
