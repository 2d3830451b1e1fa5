//! `pipeproof check` as a function from JSON to JSON, for the Python package and the C library.
//!
//! Neither of those knows an option or a field of a verdict, so each is added here alone.

mod options;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use pipeproof::check::{Checked, Pair, Report};
use pipeproof::{Format, Source};
use serde::Serialize;

use options::Options;
pub use pipeproof::Cancellation;

/// One side of a pair.
#[derive(Clone, Debug)]
pub enum Input {
    /// The file at this path.
    File(PathBuf),
    /// What a file would hold.
    Text(String),
}

/// Why there are no results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The options are wrong, or name no function, or a file that they ask for cannot be written.
    Usage(String),
    /// A fault of pipeproof's or of its installation.
    Internal(String),
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    checked: &'a Checked,
    diagnostic: String,
}

/// An array with the JSON of `pipeproof check` for each function, and its `diagnostic` as text.
/// `options` is an object, whose keys are the program's flags. It does not panic.
pub fn check(
    pair: [Input; 2],
    options: &str,
    cancellation: &Cancellation,
) -> Result<String, Failure> {
    let attempt = || {
        pipeproof::solver_version().map_err(|it| Failure::Internal(it.reason))?;
        let options: Options = serde_json::from_str(options).map_err(usage)?;
        // A pool of its own survives no fork, and is not starved by another call.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(options.jobs.map_or(0, usize::from));
        let pool = pool.build().map_err(|it| Failure::Internal(it.to_string()))?;
        let results = pool.install(|| results(pair, &options, cancellation))?;
        let shown = |checked| Shown {
            checked,
            diagnostic: checked.diagnostic.to_string().trim_end().into(),
        };
        let shown: Vec<_> = results.iter().map(shown).collect();
        serde_json::to_string(&shown).map_err(|it| Failure::Internal(it.to_string()))
    };
    let bug = "pipeproof failed internally, which is a bug: please report this pair";
    catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| Err(Failure::Internal(bug.into())))
}

fn usage(cause: impl ToString) -> Failure {
    Failure::Usage(cause.to_string().trim_start_matches("error: ").into())
}

fn results(
    pair: [Input; 2],
    options: &Options,
    cancellation: &Cancellation,
) -> Result<Vec<Checked>, Failure> {
    let mut checker = options.checker()?;
    checker.options.cancellation = Some(cancellation.clone());
    let results = match &pair {
        [Input::File(before), Input::File(after)] => checker.check_files(&Pair::new(before, after)),
        [before, after] => {
            let extension = options.format.clone().unwrap_or_else(|| extension(&pair));
            if Format::of_extension(&extension).is_none() {
                return Err(usage(format_args!(
                    "format: {extension} is no extension that is read"
                )));
            }
            let source = |input: &Input, side: &str| match input {
                Input::File(path) => Source::read(path).map_err(usage),
                Input::Text(text) => Ok(Source::new(
                    format!("{side}.{extension}"),
                    text.trim_start_matches('\u{feff}'),
                )),
            };
            checker.check_sources(&source(before, "before")?, &source(after, "after")?)
        }
    };
    let results = results.map_err(usage)?;
    // To find nothing must not look as if all had passed.
    let is_read = results.iter().all(|it| it.function.is_some());
    let is_absent = |name: &&String| !results.iter().any(|it| it.function.as_ref() == Some(name));
    if let Some(name) = checker.functions.iter().find(is_absent).filter(|_| is_read) {
        return Err(usage(format_args!("BEFORE has no function {name}")));
    }
    if results.is_empty() {
        return Err(usage("BEFORE has no function to check"));
    }
    if let Some(path) = &options.report {
        let mut report = Report::default();
        results.iter().for_each(|it| report.add(it));
        Source::new(path, report.into_html()).write().map_err(usage)?;
    }
    Ok(results)
}

/// The extension that text would have: that of the other side's file, or else by how its lines start.
fn extension(pair: &[Input; 2]) -> String {
    const OPENINGS: [(&str, &str); 4] =
        [("---", "mir"), ("func.func ", "mlir"), ("tt.func ", "ttgir"), ("func @", "loop")];
    let of_file = pair.iter().find_map(|it| match it {
        Input::File(path) => {
            path.extension()?.to_str().filter(|it| Format::of_extension(it).is_some())
        }
        Input::Text(_) => None,
    });
    let texts =
        pair.iter().filter_map(|it| if let Input::Text(text) = it { Some(text) } else { None });
    let opening =
        |line: &str| OPENINGS.iter().find(|it| line.trim_start().starts_with(it.0)).map(|it| it.1);
    of_file.or_else(|| texts.flat_map(|it| it.lines()).find_map(opening)).unwrap_or("s").into()
}
