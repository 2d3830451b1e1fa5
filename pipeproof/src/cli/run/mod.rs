//! `pipeproof run`.

mod report;

use std::io::Write;
use std::path::{Path, PathBuf};

use pipeproof_interp::{Cell, Inputs, Limits, Outcome, Program, Sampler, object_address};
use pipeproof_ir::text::read_literal;
use pipeproof_ir::{Function, Type};

use self::report::Report;
use crate::compare::innermost_loops;
use crate::load::{self, Loaded, Running};
use crate::status::{Failure, Status};
use crate::{machine, replay};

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

const DEFAULT_TRIPS: u64 = 8;

pub(crate) fn run(arguments: &Arguments) -> Result<Status, Failure> {
    let (source, running) = (load::read(&arguments.file)?, &arguments.running);
    if source.text.trim_start().starts_with('{') {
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
    let loaded = Loaded::new(&source, running)?;
    let function = match (&running.function, loaded.names()) {
        (Some(name), _) | (None, [name]) => loaded.function(name)?,
        (None, names) => {
            let (path, count) = (source.path.display(), names.len());
            let cause = format!("{path}: it has {count} functions, so choose one with --function");
            return Err(Failure::new(cause));
        }
    };
    let machine = arguments.machine.as_deref().map(machine::load).transpose()?;
    let program = Program::new(&function);
    let inputs = inputs(&program, arguments).map_err(Failure::new)?;
    let run = program.run(&inputs, &Limits::steps(running.steps));
    let mut report = Report::new(&function, &inputs, &run, arguments.trace);
    report.cycles = machine.map(|it| machine::cycles(&it, &program, &inputs, running.steps));
    let text = match running.json {
        true => serde_json::to_string(&report).expect("every key is a string"),
        false => report.render(),
    };
    writeln!(anstream::stdout(), "{text}")?;
    Ok(match run.outcome {
        Outcome::Returned(_) => Status::Fine,
        Outcome::Undefined(_) => Status::BadInput,
        _ => Status::Unknown,
    })
}

fn inputs(program: &Program, arguments: &Arguments) -> Result<Inputs, String> {
    let (function, seed) = (program.function(), arguments.seed);
    let (sampler, trips) = (Sampler::new(function), arguments.trips.unwrap_or(DEFAULT_TRIPS));
    let header = innermost_loops(function).first().copied();
    let aimed =
        header.and_then(|it| sampler.aim(program, (it, trips), seed, arguments.running.steps));
    if aimed.is_none() && arguments.trips.is_some() {
        return Err(format!("found no input on which {} makes {trips} iterations", function.name));
    }
    let mut inputs = aimed.unwrap_or_else(|| sampler.sample(trips, seed));
    for assignment in arguments.rest.iter().map(|it| Path::to_string_lossy(it)) {
        let (name, value) = assignment
            .split_once('=')
            .ok_or_else(|| format!("{assignment}: expected NAME=VALUE"))?;
        let position = parameter(function, name)?;
        inputs.params[position] =
            literal(function, value, function.ty(function.params[position].value))?;
    }
    for given in &arguments.memory {
        let cell =
            cell(function, &inputs, given).map_err(|cause| format!("--memory {given}: {cause}"));
        inputs.memory.push(cell?);
    }
    Ok(inputs)
}

/// The position of the parameter with this name or register, with or without its sigil.
fn parameter(function: &Function, name: &str) -> Result<usize, String> {
    let bare = |name: &str| name.trim_start_matches(['%', '$']).to_owned();
    let names = |param: &pipeproof_ir::Param| {
        [function.values[param.value].name.clone(), param.register.clone()].into_iter().flatten()
    };
    function
        .params
        .iter()
        .position(|param| names(param).any(|it| bare(&it) == bare(name)))
        .ok_or_else(|| {
            let all: Vec<_> =
                function.params.iter().map(|it| report::param_name(function, it)).collect();
            format!("{} has no parameter {name}: it has ({})", function.name, all.join(", "))
        })
}

fn literal(function: &Function, text: &str, ty: Type) -> Result<u128, String> {
    let Some(name) = text.strip_prefix('@') else {
        return read_literal(text, ty)
            .ok_or_else(|| format!("{text:?} is not a value of type {ty}"));
    };
    let found = function.objects.iter().find(|(_, data)| &*data.name == name);
    let (object, _) = found.ok_or_else(|| format!("{} has no object {text}", function.name))?;
    Ok(object_address(function, object).into())
}

fn cell(function: &Function, inputs: &Inputs, given: &str) -> Result<Cell, String> {
    let parts =
        given.split_once('=').and_then(|(place, rest)| Some((place, rest.split_once(':')?)));
    let (place, (ty, values)) = parts.ok_or("expected PLACE=TYPE:VALUES, as in x=i32:1,2,3")?;
    let pointer = Type::pointer(function.pointer_bits);
    let types =
        [8, 16, 32, 64, 128].map(Type::int).into_iter().chain([Type::F32, Type::F64, pointer]);
    let ty = { types }
        .find(|it| it.to_string() == ty)
        .ok_or("the types are i8 to i128, f32, f64 and ptr")?;
    let address = match place.starts_with('@') || place.starts_with("0x") {
        true => literal(function, place, pointer)?,
        false => inputs.params[parameter(function, place)?],
    };
    let mut bytes = Vec::new();
    for value in values.split(',') {
        bytes.extend(&literal(function, value.trim(), ty)?.to_le_bytes()[..ty.bytes() as usize]);
    }
    Ok(Cell { address: address as u64, bytes })
}
