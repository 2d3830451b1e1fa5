//! The classes of a function's virtual registers.

use std::ops::Index;

use cranelift_entity::PrimaryMap;
use pipeproof_ir::Line;
use pipeproof_isa::{Key, Spec};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Length;
use super::prepare::Source;
use crate::body::{Inst, Virtual};
use crate::tables::Class;
use crate::{ReadError, header, pattern};

pub(super) struct VirtualClass {
    pub(super) name: String,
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

pub(super) struct VirtualClasses {
    /// Each once.
    pub(super) distinct: Vec<VirtualClass>,
    positions: PrimaryMap<Virtual, usize>,
    /// The numbers of the registers that only the table has.
    pub(super) unnamed: FxHashSet<u32>,
}

impl Index<Virtual> for VirtualClasses {
    type Output = VirtualClass;

    fn index(&self, register: Virtual) -> &Self::Output {
        &self.distinct[self.positions[register]]
    }
}

impl VirtualClasses {
    /// Where [`Self::distinct`] has the class of `register`.
    pub(super) fn position(&self, register: Virtual) -> usize {
        self.positions[register]
    }

    pub(super) fn new(
        source: &Source,
        spec: &Spec,
        length: Length,
        definitions: &PrimaryMap<Virtual, Option<&Inst>>,
    ) -> Result<Self, ReadError> {
        let (body, attributes) = (source.body, source.ir.signature.attributes.text);
        let describe = |name: &str, line| {
            let scalable = spec.scalable_bits(name, length.spelt_out);
            let bits = scalable.or_else(|| spec.class_bits(name, attributes));
            VirtualClass {
                bits: bits.unwrap_or(spec.pointer_bits),
                facts: spec.class(name),
                is_known: bits.is_some(),
                is_scalable: scalable.is_some(),
                is_spilt_as_word: pattern::matches(spec.spilt_as_words, name),
                is_spilt_as_single: pattern::matches(spec.spilt_as_singles, name),
                name: name.into(),
                line,
            }
        };
        let listed = header::register_classes(source.document)?;
        let row = |id: u32| match listed.get(id as usize) {
            Some(row) if row.0 == id => Some(id as usize),
            _ => listed.binary_search_by_key(&id, |row| row.0).ok(),
        };
        let mut is_named = vec![false; listed.len()];
        let (mut known, mut distinct) = (FxHashMap::<Key<&str>, _>::default(), Vec::new());
        let mut positions = PrimaryMap::with_capacity(body.virtuals.len());
        for (register, data) in &body.virtuals {
            let fault =
                |cause: &str| Err(ReadError::new(data.line, format!("%{} {cause}", data.name)));
            let row = data.name.parse().ok().and_then(row);
            let row = row.filter(|&at| !std::mem::replace(&mut is_named[at], true));
            let name = match (data.class, row.map(|at| &*listed[at].1)) {
                (Some(own), Some(other)) if own != other => return fault("is given two classes"),
                (Some(name), _) | (None, Some(name)) => name,
                // Nothing defines it, which is for the check of the lowered function to report.
                (None, None) if definitions[register].is_none() => "",
                (None, None) => return fault("has no register class"),
            };
            if name == "_" {
                return Err(ReadError::new(data.line, "this is MIR from within GlobalISel"));
            }
            positions.push(*known.entry(Key::new(name)).or_insert_with(|| {
                distinct.push(describe(name, data.line));
                distinct.len() - 1
            }));
        }
        let others = || listed.iter().zip(&is_named).filter(|it| !it.1).map(|it| it.0);
        let unnamed = others().map(|row| row.0).collect();
        // llc refuses such a class even in a row that nothing names.
        for name in others().map(|row| &*row.1) {
            if spec.class(name).is_some_and(|it| !it.is_allocatable)
                && known.insert(Key::new(name), 0).is_none()
            {
                distinct.push(describe(name, source.document.line));
            }
        }
        let is_strange = |name: &&str| {
            !known.contains_key(&Key::new(name))
                && spec.class_bits(name, "").is_none()
                && *name != "_"
        };
        match others().map(|row| &*row.1).filter(is_strange).min() {
            Some(name) if distinct.iter().all(|it| it.is_known) => Err(ReadError::new(
                source.document.line,
                format!("`{name}` is not a register class of {}", spec.target),
            )),
            _ => Ok(Self { distinct, positions, unnamed }),
        }
    }
}
