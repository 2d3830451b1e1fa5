//! The classes of a function's virtual registers.

use std::borrow::Cow;
use std::ops::Index;

use cranelift_entity::PrimaryMap;
use pipeproof_ir::Line;
use pipeproof_isa::Spec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Length;
use super::prepare::Source;
use crate::body::{Inst, Virtual};
use crate::tables::Class;
use crate::{ReadError, header, pattern};

pub(super) struct VirtualClass<'e> {
    pub(super) name: Cow<'e, str>,
    pub(super) bits: u32,
    pub(super) facts: Option<Class>,
    /// Otherwise its width is a guess.
    pub(super) is_known: bool,
    pub(super) is_scalable: bool,
    pub(super) is_spilt_as_word: bool,
    pub(super) is_spilt_as_single: bool,
    /// Where a register that has it is first named.
    pub(super) line: Line,
}

pub(super) struct VirtualClasses<'e> {
    /// Each once.
    pub(super) distinct: Vec<VirtualClass<'e>>,
    positions: PrimaryMap<Virtual, usize>,
    /// The numbers of the registers that only the table has.
    pub(super) unnamed: FxHashSet<u32>,
}

impl<'e> Index<Virtual> for VirtualClasses<'e> {
    type Output = VirtualClass<'e>;

    fn index(&self, register: Virtual) -> &Self::Output {
        &self.distinct[self.positions[register]]
    }
}

impl<'e> VirtualClasses<'e> {
    pub(super) fn new(
        source: &Source<'e>,
        spec: &Spec,
        length: Length,
        definitions: &PrimaryMap<Virtual, Option<&Inst>>,
    ) -> Result<Self, ReadError> {
        let (body, attributes) = (source.body, source.ir.signature.attributes);
        let describe = |name: Cow<'e, str>, line| {
            let scalable = spec.scalable_bits(&name, length.spelt_out);
            let bits = scalable.or_else(|| spec.class_bits(&name, attributes));
            VirtualClass {
                bits: bits.unwrap_or(spec.pointer_bits),
                facts: spec.class(&name),
                is_known: bits.is_some(),
                is_scalable: scalable.is_some(),
                is_spilt_as_word: pattern::matches(spec.spilt_as_words, &name),
                is_spilt_as_single: pattern::matches(spec.spilt_as_singles, &name),
                name,
                line,
            }
        };
        let mut listed = header::register_classes(source.document)?;
        let (mut known, mut distinct) = (FxHashMap::default(), Vec::new());
        let mut positions = PrimaryMap::with_capacity(body.virtuals.len());
        for (register, data) in &body.virtuals {
            let fault =
                |cause: &str| Err(ReadError::new(data.line, format!("%{} {cause}", data.name)));
            let in_table = data.name.parse().ok().and_then(|id| listed.remove(&id));
            let name = match (data.class, in_table.filter(|it| it != "_")) {
                (Some(own), Some(other)) if own != other => return fault("is given two classes"),
                (Some(own), _) => own.into(),
                (None, Some(listed)) => listed,
                // Nothing defines it, which is for the check of the lowered function to report.
                (None, None) if definitions[register].is_none() => "".into(),
                (None, None) => return fault("has no register class"),
            };
            if name == "_" {
                return Err(ReadError::new(data.line, "this is MIR from within GlobalISel"));
            }
            positions.push(*known.entry(name).or_insert_with_key(|name| {
                distinct.push(describe(name.clone(), data.line));
                distinct.len() - 1
            }));
        }
        let unnamed = listed.keys().copied().collect();
        let unused = listed
            .into_values()
            .filter(|name| !known.contains_key(name) && spec.class_bits(name, "").is_none());
        match unused.filter(|name| name != "_").min() {
            Some(name) if distinct.iter().all(|it| it.is_known) => Err(ReadError::new(
                source.document.line,
                format!("`{name}` is not a register class of {}", spec.target),
            )),
            _ => Ok(Self { distinct, positions, unnamed }),
        }
    }
}
