//! What each target's registers are, and what its opcodes mean.

mod aarch64;
mod arm_flags;
mod assembled;
mod hexagon;
mod powerpc;
mod riscv;
mod scalable;
mod spec;
mod thumb;

use std::fmt;

pub use scalable::Scalable;
pub use spec::{Bank, Convention, FloatStatus, Meaning, Relocation, Spec};
use spec::{RegisterLocation, Table};

/// An instruction set whose code can be read.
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
    /// Big-endian 64-bit PowerPC.
    PowerPc64BigEndian,
}

/// In the order of [`Target`].
const SPECS: &[&Spec] = &[
    &aarch64::SPEC,
    &hexagon::SPEC,
    &powerpc::SPEC,
    &riscv::SPEC,
    &thumb::SPEC,
    &powerpc::BIG_ENDIAN,
];

impl Spec {
    /// The description of `target`.
    pub fn of(target: Target) -> &'static Self {
        SPECS[target as usize]
    }

    /// Those of all the targets.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        SPECS.iter().copied()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AArch64 => "AArch64",
            Self::Hexagon => "Hexagon",
            Self::PowerPc64 => "PowerPC64LE",
            Self::PowerPc64BigEndian => "PowerPC64",
            Self::RiscV64 => "RISC-V 64",
            Self::Thumb2 => "Thumb-2",
        })
    }
}
