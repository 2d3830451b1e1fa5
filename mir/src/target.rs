//! Finds the target that a file is for.

use pipeproof_isa::{Spec, Target};

use crate::body::Body;
use crate::document::Excerpt;
use crate::{ReadError, pattern, text};

/// The target that a triple on `line` names.
pub(crate) fn of_triple(triple: &str, line: u32) -> Result<Target, ReadError> {
    let architecture = triple.split('-').next().unwrap_or_default();
    let is_big_endian = pattern::matches("*_be *eb thumbeb* armeb* p{ower,}pc", architecture);
    let spec = Spec::all().find(|spec| pattern::matches(spec.architectures, architecture));
    match spec {
        _ if is_big_endian => {
            Err(ReadError::new(line, format!("{triple} is big-endian, which is not supported")))
        }
        Some(spec) if !triple.contains("ilp32") => Ok(spec.target),
        _ => {
            let all: Vec<_> = Spec::all().map(|spec| spec.target.to_string()).collect();
            Err(ReadError::new(
                line,
                format!("{triple} is not among the supported targets: {}", all.join(", ")),
            ))
        }
    }
}

/// The triple in the lit command of a file.
pub(crate) fn triple_of_command(file: &str) -> Option<Excerpt<'_>> {
    (1..).zip(file.lines()).filter(|(_, line)| line.contains("RUN:")).find_map(|(number, line)| {
        let (_, rest) = line.split_once("-mtriple").or_else(|| line.split_once("-march"))?;
        let triple = text::word(rest.trim_start_matches(['=', ' ', '"', '\''])).0;
        Some(Excerpt { text: triple.trim_end_matches(['"', '\'']), line: number })
    })
}

/// The targets of one byte order that have the most of the opcodes and classes of `bodies`.
pub(crate) fn likeliest(bodies: &[Body], is_big_endian: bool) -> Vec<Target> {
    let known = |spec: &Spec, body: &Body| {
        let classes = body.virtuals.values().filter_map(|it| spec.class(it.class?)).count();
        classes + body.opcodes.values().filter_map(|it| spec.tables.opcode(it)).count()
    };
    let score = |spec| bodies.iter().map(|body| known(spec, body)).sum::<usize>();
    let specs = Spec::all().filter(|spec| spec.is_big_endian == is_big_endian);
    let scores: Vec<_> = specs.map(|spec| (score(spec), spec.target)).collect();
    let best = scores.iter().map(|&(score, _)| score).max();
    scores.into_iter().filter(|&(score, _)| Some(score) == best).map(|(_, it)| it).collect()
}
