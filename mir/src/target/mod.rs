//! What each target's registers are, and what its opcodes mean.

mod aarch64;
mod arm_flags;
mod hexagon;
mod powerpc;
mod riscv;
mod spec;
mod thumb;

use std::fmt;

pub(crate) use spec::{Bank, Convention, Meaning, Place, Relocation, Rule, Spec, Table};

use crate::{ReadError, pattern, text};

/// An instruction set whose MIR can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// 64-bit Arm.
    AArch64,
    /// Hexagon.
    Hexagon,
    /// Little-endian 64-bit PowerPC.
    PowerPc64,
    /// 64-bit RISC-V.
    RiscV64,
    /// 32-bit Arm in Thumb-2 state.
    Thumb2,
}

/// In the order of [`Target`].
const SPECS: &[&Spec] =
    &[&aarch64::SPEC, &hexagon::SPEC, &powerpc::SPEC, &riscv::SPEC, &thumb::SPEC];

impl Target {
    pub(crate) fn spec(self) -> &'static Spec {
        SPECS[self as usize]
    }

    /// The target that a triple on `line` names.
    pub(crate) fn of_triple(triple: &str, line: u32) -> Result<Self, ReadError> {
        let architecture = triple.split('-').next().unwrap_or_default();
        let is_big_endian =
            pattern::matches("*_be *eb thumbeb* armeb* p{ower,}pc{,64}", architecture);
        let spec = SPECS.iter().find(|spec| pattern::matches(spec.architectures, architecture));
        match spec {
            _ if is_big_endian => {
                Err(ReadError::new(line, format!("{triple} is big-endian, which is not supported")))
            }
            Some(spec) if !triple.contains("ilp32") => Ok(spec.target),
            _ => {
                let all: Vec<_> = SPECS.iter().map(|spec| spec.target.to_string()).collect();
                Err(ReadError::new(
                    line,
                    format!("{triple} is not among the supported targets: {}", all.join(", ")),
                ))
            }
        }
    }

    /// The target of a file with no triple: what its lit command names, or else the only one whose
    /// opcodes or classes it has.
    pub(crate) fn guess(file: &str) -> Result<Option<Self>, ReadError> {
        for (number, line) in (1..).zip(file.lines()).filter(|(_, line)| line.contains("RUN:")) {
            if let Some((_, rest)) =
                line.split_once("-mtriple").or_else(|| line.split_once("-march"))
            {
                let triple = text::word(rest.trim_start_matches(['=', ' ', '"', '\''])).0;
                return Self::of_triple(triple.trim_end_matches(['"', '\'']), number).map(Some);
            }
        }
        let mut found =
            SPECS.iter().filter(|spec| spec.telltales.iter().any(|it| file.contains(it)));
        Ok(found.next().filter(|_| found.next().is_none()).map(|spec| spec.target))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AArch64 => "AArch64",
            Self::Hexagon => "Hexagon",
            Self::PowerPc64 => "PowerPC64LE",
            Self::RiscV64 => "RISC-V 64",
            Self::Thumb2 => "Thumb-2",
        })
    }
}
