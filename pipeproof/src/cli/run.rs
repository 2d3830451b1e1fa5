//! `pipeproof run`.

use std::io::Write;
use std::path::PathBuf;

use pipeproof::run::{Call, Ending};
use pipeproof::{Diagnostic, Source};

use crate::replay;
use crate::running::Running;
use crate::status::{Failure, Status};

/// Interpret one function, or replay a witness
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A .loop or .mir file; or the output of `check --json`, whose witnesses are replayed
    file: PathBuf,
    /// Values for parameters; the others get plausible ones. After a witness: the BEFORE and AFTER
    /// to replay it on, in place of those that it names
    #[arg(value_name = "NAME=VALUE")]
    rest: Vec<PathBuf>,
    /// Choose the parameters so that the first innermost loop runs this many times [default: 8,
    /// if it can]
    #[arg(long, value_name = "N")]
    trips: Option<u64>,
    /// Decides the memory, call results and parameters that are not given
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Put values where a parameter, object or address points, as in x=f32:1,2.5; may be repeated
    #[arg(long, value_name = "PLACE=TYPE:VALUES")]
    memory: Vec<String>,
    /// List the loads and stores
    #[arg(long)]
    trace: bool,
    /// Count cycles on this model: neoverse-v1, vliw, helium, gpu, or a machine file
    #[arg(long, value_name = "NAME|FILE")]
    machine: Option<PathBuf>,
    #[command(flatten)]
    running: Running,
}

const EXAMPLES: &str = "\
Examples:
  pipeproof run saxpy.loop n=3 a=2 --memory x=f32:1,2,3 --memory y=f32:0,0,0
  pipeproof run f.after.mir --trips 12

  pipeproof check --json f.before.mir f.after.mir > witness.json
  pipeproof run witness.json";

pub(crate) fn run(arguments: &Arguments) -> Result<Status, Failure> {
    let (source, running) = (Source::read(&arguments.file)?, &arguments.running);
    if source.text().trim_start().starts_with('{') {
        let Arguments { trips, seed, memory, trace, machine, .. } = arguments;
        if trips.is_some() || *seed != 0 || !memory.is_empty() || *trace || machine.is_some() {
            let flags = "--trips, --seed, --memory, --trace and --machine";
            return Err(Failure::new(format_args!("{flags} do not apply to a witness")));
        }
        return match &arguments.rest[..] {
            [] => replay::run(&source, None, running),
            [before, after] => replay::run(&source, Some([before, after]), running),
            _ => Err(Failure::new("after a witness, give both BEFORE and AFTER, or neither")),
        };
    }
    let parsed = running.parse(&source)?;
    let function = match (&running.function, parsed.function_names()) {
        (Some(name), _) | (None, [name]) => {
            let [function, _] = parsed.functions(&parsed, name, &running.contract.contract()?)?;
            function
        }
        (None, names) => {
            let (path, count) = (source.path().display(), names.len());
            let cause = format!("{path}: it has {count} functions, so choose one with --function");
            return Err(Failure::new(cause));
        }
    };
    let mut call = Call::default();
    call.arguments = arguments.rest.iter().map(|it| it.to_string_lossy().into()).collect();
    call.memory = arguments.memory.clone();
    (call.trips, call.seed, call.trace) = (arguments.trips, arguments.seed, arguments.trace);
    let run = running.runner(arguments.machine.as_deref())?.run(&function, &call);
    let run = run.map_err(|error| match error.line {
        Some(_) => Diagnostic::located(&source, &error).into(),
        None => Failure::from(error),
    })?;
    let text = match running.json {
        true => serde_json::to_string(&run).expect("every key is a string"),
        false => run.to_string(),
    };
    writeln!(anstream::stdout(), "{text}")?;
    Ok(match run.ending {
        Ending::Returned => Status::Fine,
        Ending::Undefined => Status::BadInput,
        _ => Status::Unknown,
    })
}
