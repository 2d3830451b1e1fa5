//! The input of one run, from what the caller says of it.

use pipeproof_interp::{Cell, Inputs, Program, Sampler, object_address};
use pipeproof_ir::text::read_literal;
use pipeproof_ir::{Function, Type};

use super::report::param_name;
use super::{Call, innermost_loops};

const DEFAULT_TRIPS: u64 = 8;

pub(super) fn choose(program: &Program, call: &Call, steps: u64) -> Result<Inputs, String> {
    let (function, seed) = (program.function(), call.seed);
    let (sampler, trips) = (Sampler::new(function), call.trips.unwrap_or(DEFAULT_TRIPS));
    let header = innermost_loops(function).first().copied();
    let aimed = header.and_then(|it| sampler.aim(program, (it, trips), seed, steps));
    if aimed.is_none() && call.trips.is_some() {
        return Err(format!("found no input on which {} makes {trips} iterations", function.name));
    }
    let mut inputs = aimed.unwrap_or_else(|| sampler.sample(trips, seed));
    for assignment in &call.arguments {
        let (name, value) = assignment
            .split_once('=')
            .ok_or_else(|| format!("{assignment}: expected NAME=VALUE"))?;
        let position = parameter(function, name)?;
        inputs.params[position] =
            literal(function, value, function.ty(function.params[position].value))?;
    }
    for given in &call.memory {
        let cell =
            cell(function, &inputs, given).map_err(|cause| format!("--memory {given}: {cause}"));
        inputs.memory.push(cell?);
    }
    Ok(inputs)
}

/// The position of the parameter with this name or register, with or without its sigil.
fn parameter(function: &Function, name: &str) -> Result<usize, String> {
    let bare = |name: &str| name.trim_start_matches(['%', '$', pipeproof_ir::VERBATIM]).to_owned();
    let names = |param: &pipeproof_ir::Param| {
        [function.values[param.value].name.clone(), param.register.clone()].into_iter().flatten()
    };
    function
        .params
        .iter()
        .position(|param| names(param).any(|it| bare(&it) == bare(name)))
        .ok_or_else(|| {
            let all: Vec<_> = function.params.iter().map(|it| param_name(function, it)).collect();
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
