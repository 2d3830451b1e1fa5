//! The status of floats, for runs: `fpsr` with `fpcr` above it.

use crate::Step;
use crate::target::Meaning::{Custom, Value};
use crate::target::{FloatStatus, Table};

pub(super) const LAYOUT: FloatStatus =
    FloatStatus { flags: [0, 1, 2, 3, 4], modes: 0xffff_ffff << 32, unfollowed: SATURATED };

pub(super) const OPCODES: Table = &[
    ("MRS{,_FPSR,_FPCR}", Value(|x| x.float_status().extract(position(x), 32).zext(64))),
    ("MSR{,_FPSR,_FPCR}", Custom(write)),
];

const SATURATED: u64 = 1 << 27;
const FPSR_BITS: u64 = SATURATED | 0x9f;

/// The numbers of the two as system registers.
const FPCR: i64 = 55840;
const FPSR: i64 = 55841;

/// Where the register lies that the opcode or its first input names.
fn position(x: &Step) -> u32 {
    let number = match x.parts() {
        ["_FPSR"] => FPSR,
        ["_FPCR"] => FPCR,
        _ => x.int(0),
    };
    x.require(number == FPSR || number == FPCR);
    if number == FPSR { 0 } else { 32 }
}

fn write(x: &mut Step) {
    let value = x.scalar(x.inputs().saturating_sub(1), 32);
    // The other bits of `fpsr` are reserved, or only for AArch32.
    let kept = if position(x) == 0 { value & x.blurred(value, !FPSR_BITS) } else { value };
    x.set_float_status(x.float_status().insert(position(x), kept));
}
