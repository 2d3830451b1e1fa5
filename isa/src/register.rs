//! Physical registers.
//!
//! The register file is cut into units that do not overlap, and a register is a list of fields of
//! units.

use pipeproof_ir::Name;
use smallvec::{SmallVec, smallvec};

use crate::memo::Memo;
use crate::tables::PhysicalFacts;
use crate::target::{Bank, Spec};
use crate::{pattern, piece_widths};

/// Where a run keeps all that [`crate::FloatStatus`] describes.
static FLOAT_STATUS: Bank = Bank::new("status", 1, 64);

/// Storage that overlaps no other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unit {
    /// By its number in a bank.
    InBank(&'static Bank, u32),
    /// A register that the target's module does not describe, with its width.
    Other(Name, u32),
}

impl Unit {
    /// Its width.
    pub fn bits(&self) -> u32 {
        match self {
            Self::InBank(bank, _) => bank.bits,
            Self::Other(_, bits) => *bits,
        }
    }

    /// What the register of its own name is for.
    pub fn role(&self, spec: &Spec) -> Role {
        match self {
            Self::InBank(bank, _) if **bank == FLOAT_STATUS => Role::Status,
            _ => role(&self.name()[1..], spec),
        }
    }

    /// The units that it stands for, where scalable vectors have `vector_bits` bits.
    pub fn stretched(&self, spec: &Spec, vector_bits: u32) -> Vec<Self> {
        match (self, spec.scalable) {
            (Self::InBank(bank, _), Some(scalable)) if bank.is_scalable => {
                let widths = piece_widths(vector_bits + bank.bits - scalable.stand_in);
                let piece =
                    |(at, bits)| Self::Other(format!("{}.{at}", &self.name()[1..]).into(), bits);
                widths.enumerate().map(piece).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// Its name, which starts with `$`.
    pub fn name(&self) -> Name {
        match self {
            Self::InBank(bank, _) if bank.units == 1 => format!("${}", bank.name).into(),
            Self::InBank(bank, index) => format!("${}{index}", bank.name).into(),
            Self::Other(name, _) => format!("${name}").into(),
        }
    }
}

/// A run of bits in a unit.
#[derive(Clone, Debug)]
pub struct Field {
    /// Where it lies.
    pub unit: Unit,
    /// Its lowest bit.
    pub low: u32,
    /// Its width.
    pub bits: u32,
}

/// What a register is for, where that changes how an operand that names it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It holds data.
    Ordinary,
    /// It reads as zero, whatever is written.
    Zero,
    /// It belongs to the calling convention, as the stack pointer does.
    Linkage,
    /// It holds modes or sticky status bits.
    Status,
}

/// The storage that a register's name stands for.
#[derive(Clone, Debug)]
pub struct PhysicalRegister {
    /// The lowest first.
    pub fields: SmallVec<[Field; 1]>,
    /// What it is for.
    pub role: Role,
    /// The target's module places it. Otherwise its fields are all that LLVM says it overlaps.
    pub is_described: bool,
    /// What LLVM says of it, if it has it.
    pub facts: Option<PhysicalFacts>,
    /// It is the stack pointer, under one of its names.
    pub is_stack_pointer: bool,
    /// The calling convention has a use for some of it, or has a function preserve that.
    pub is_kept: bool,
}

impl PhysicalRegister {
    /// The register with LLVM's name `name`. One that nothing describes is a unit of its own.
    pub fn named(name: &str, spec: &'static Spec) -> Self {
        thread_local! {
            static NAMED: Memo<PhysicalRegister> = Memo::new();
        }
        NAMED.with(|memo| memo.get(spec, name, || Self::find(name, spec)))
    }

    /// The same, if the target's module places it.
    pub fn described(name: &str, spec: &'static Spec) -> Option<Self> {
        Some(Self::named(name, spec)).filter(|it| it.is_described)
    }

    fn new(name: &str, spec: &Spec, fields: SmallVec<[Field; 1]>, role: Role) -> Self {
        let is_kept =
            |name: &str| [spec.linkage, spec.preserved].iter().any(|it| pattern::matches(it, name));
        Self {
            is_stack_pointer: pattern::matches(spec.stack_pointer, name),
            is_kept: is_kept(name) || fields.iter().any(|field| is_kept(&field.unit.name()[1..])),
            fields,
            role,
            is_described: true,
            facts: None,
        }
    }

    fn find(name: &str, spec: &Spec) -> Self {
        let facts = spec.tables.physical(name);
        let Some(described) = Self::placed(name, spec) else {
            let roots = facts.into_iter().flat_map(PhysicalFacts::roots);
            let whole = |unit: Unit| Field { low: 0, bits: unit.bits(), unit };
            let units = |root: &str| match fields(root, spec) {
                Some(fields) => fields.into_iter().map(|field| whole(field.unit)).collect(),
                None => vec![whole(Unit::Other(root.into(), spec.pointer_bits))],
            };
            let mut fields: SmallVec<[Field; 1]> = roots.clone().flat_map(units).collect();
            if fields.is_empty() {
                fields.extend(units(name));
            }
            fields.dedup_by(|a, b| a.unit == b.unit);
            let roles =
                [name].into_iter().chain(roots.map(|it| it as &str)).map(|it| role(it, spec));
            // Any part that holds status makes the whole do so.
            let special = roles.filter(|&it| it != Role::Ordinary);
            let role = special.min_by_key(|&it| it != Role::Status).unwrap_or(Role::Ordinary);
            return Self { is_described: false, facts, ..Self::new(name, spec, fields, role) };
        };
        Self { facts, ..described }
    }

    /// Without what LLVM says of it.
    fn placed(name: &str, spec: &Spec) -> Option<Self> {
        let tuple = || name.split('_').map(|one| fields(one, spec)).collect::<Option<Vec<_>>>();
        let fields =
            fields(name, spec).or_else(|| Some(tuple()?.into_iter().flatten().collect()))?;
        Some(Self::new(name, spec, fields, role(name, spec)))
    }

    /// The modes and the exception flags, as a run follows them.
    pub fn float_status() -> Self {
        let field = Field { unit: Unit::InBank(&FLOAT_STATUS, 0), low: 0, bits: FLOAT_STATUS.bits };
        Self {
            fields: smallvec![field],
            role: Role::Status,
            is_described: true,
            facts: None,
            is_stack_pointer: false,
            is_kept: false,
        }
    }

    /// The same register with all its bits, where scalable vectors have `vector_bits` bits.
    pub fn stretched(mut self, spec: &Spec, vector_bits: u32) -> Self {
        let stretch = |field: Field| match field.unit {
            Unit::InBank(bank, _) if bank.is_scalable => {
                let whole = |unit: Unit| Field { low: 0, bits: unit.bits(), unit };
                field.unit.stretched(spec, vector_bits).into_iter().map(whole).collect()
            }
            _ => vec![field],
        };
        self.fields = self.fields.into_iter().flat_map(stretch).collect();
        self
    }

    /// Whether some of its bits stand for those of a scalable vector.
    pub fn is_scalable(&self) -> bool {
        self.fields.iter().any(|it| matches!(it.unit, Unit::InBank(bank, _) if bank.is_scalable))
    }

    /// Whether each bit of `other` is one of its own.
    pub fn covers(&self, other: &Self) -> bool {
        let holds = |a: &Field, b: &Field| {
            a.unit == b.unit && a.low <= b.low && b.low + b.bits <= a.low + a.bits
        };
        // Most often the two are one register.
        let is_held = |(at, inner)| {
            self.fields.get(at).is_some_and(|outer| holds(outer, inner))
                || self.fields.iter().any(|outer| holds(outer, inner))
        };
        other.fields.iter().enumerate().all(is_held)
    }

    /// Its width.
    pub fn bits(&self) -> u32 {
        self.fields.iter().map(|field| field.bits).sum()
    }
}

fn role(name: &str, spec: &Spec) -> Role {
    let roles =
        [(spec.zero, Role::Zero), (spec.linkage, Role::Linkage), (spec.status, Role::Status)];
    roles.iter().find(|it| pattern::matches(it.0, name)).map_or(Role::Ordinary, |it| it.1)
}

fn fields(name: &str, spec: &Spec) -> Option<SmallVec<[Field; 1]>> {
    let (prefix, rest) = span(name, |it| it.is_ascii_alphabetic() || it == '_');
    let (digits, suffix) = span(rest, |it| it.is_ascii_digit());
    let location = (spec.register)(prefix, digits.parse::<u8>().ok().map(u32::from), suffix)?;
    if let Some(upper) = location.bank.upper.filter(|_| location.bits > location.bank.bits) {
        let whole = |bank: &'static Bank| Field {
            unit: Unit::InBank(bank, location.first),
            low: 0,
            bits: bank.bits,
        };
        return (location.first < upper.units)
            .then(|| [location.bank, upper].map(whole).into_iter().collect());
    }
    let units = location.first..location.first + location.bits.div_ceil(location.bank.bits);
    let bits = location.bits.min(location.bank.bits);
    let field = |index| Field { unit: Unit::InBank(location.bank, index), low: location.low, bits };
    (units.end <= location.bank.units).then(|| units.map(field).collect())
}

/// Splits `text` before the first character that is not `wanted`.
fn span(text: &str, wanted: fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|it| !wanted(it)).unwrap_or(text.len()))
}
