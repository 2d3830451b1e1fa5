//! Makes tags for a reduced test's accesses through `null` and `undef`.
//!
//! No program makes such an access, so LLVM takes it to be apart from every other, and strictly any
//! AFTER is right. Where the caller asks for it, `null` and each `undef` are instead taken to point to
//! memory of their own. Two accesses through the same one still have to keep their order.

use std::collections::BTreeSet;

use pipeproof_ir::{Cfg, Function, Sources, Value};

use super::described::{Described, Descriptions, operand_of};
use super::tags::classify;
use crate::llvm::Start;

/// Memory that an access may be to: that of one sort of pointer, and of one `undef` among several.
type Place = (Start, Option<Value>);

pub(super) fn attach<'e>(all: &Descriptions<'e>, function: &mut Function, cfg: &Cfg) {
    let sources = Sources::new(function, cfg);
    let arbitrary = all.lowering.arbitrary.iter().flat_map(|&it| &all.lowering.virtuals[it]);
    let arbitrary: BTreeSet<Value> = arbitrary.copied().collect();
    let places = |access: &Described<'e>| -> Option<Vec<Place>> {
        let mut places = Vec::new();
        for start in all.ir.starts(operand_of(access.operand()?.pointee)?)? {
            if start != Start::Undefined {
                places.push((start, None));
                continue;
            }
            let behind = sources.behind([function.inst(access.site).args[0]]);
            let undefs =
                Vec::from_iter(arbitrary.iter().copied().filter(|&it| behind.contains(it)));
            undefs.first()?;
            places.extend(undefs.into_iter().map(|it| (start, Some(it))));
        }
        Some(places)
    };
    let members: Vec<_> =
        all.accesses.iter().filter_map(|it| Some((it.site, places(it)?))).collect();
    let name = |places: &Vec<Place>| {
        let words = places.iter().map(|place| match place.0 {
            Start::Real => "a real pointer",
            Start::Null => "null",
            Start::Undefined => "undef",
        });
        let first = members.iter().position(|it| it.1 == *places).unwrap_or_default();
        format!("access {} (through {})", first + 1, Vec::from_iter(words).join(" or "))
    };
    let apart =
        |a: &Vec<Place>, b: &Vec<Place>| (!a.iter().any(|it| b.contains(it))).then_some(None);
    classify(function, members.iter().cloned(), name, apart);
}
