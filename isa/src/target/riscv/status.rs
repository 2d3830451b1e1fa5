//! The status of floats, for runs: `fcsr`.

use crate::Step;
use crate::target::Meaning::Custom;
use crate::target::{FloatStatus, Table};

pub(super) const LAYOUT: FloatStatus =
    FloatStatus { flags: [4, 3, 2, 1, 0], modes: 0xe0, unfollowed: 0 };

pub(super) const OPCODES: Table = &[
    ("{Read,Write,Swap,Set,Clear}{FFLAGS,FRM,FCSR}{,Imm}", Custom(|x| update(x, x.parts(), 0))),
    ("CSRR{W,S,C}{,I}", Custom(by_number)),
];

fn by_number(x: &mut Step) {
    let operation = match x.parts() {
        ["W"] => "Swap",
        ["S"] => "Set",
        _ => "Clear",
    };
    match x.int(0) {
        number @ 1..=3 => update(x, [operation, ["FFLAGS", "FRM", "FCSR"][number as usize - 1]], 1),
        _ => x.require(false),
    }
}

/// Gives the old bits of a field to the result if there is one, and changes them by `input`.
fn update(x: &Step, [operation, field]: [&str; 2], input: usize) {
    let (low, bits) = match field {
        "FFLAGS" => (0, 5),
        "FRM" => (5, 3),
        _ => (0, 8),
    };
    let old = x.float_status().extract(low, bits);
    let new = match operation {
        "Read" => old,
        "Set" => old | x.scalar(input, bits),
        "Clear" => old & !x.scalar(input, bits),
        _ => x.scalar(input, bits),
    };
    if x.results() > 0 {
        x.set(0, old.zext(64));
    }
    x.set_float_status(x.float_status().insert(low, new));
}
