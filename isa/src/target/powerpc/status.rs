//! The status of floats, for runs: the low word of `fpscr`.

use crate::target::Meaning::{Custom, Value};
use crate::target::{FloatStatus, Table};
use crate::{Expr, Step};

pub(super) const LAYOUT: FloatStatus = FloatStatus {
    flags: [INVALID, 26, 28, 27, 25],
    modes: 0xff,
    unfollowed: CHANGED | CAUSES | LAST_RESULT,
};

pub(super) const OPCODES: Table = &[
    ("MFFS", Value(|x| x.blurred(x.float_status(), UNREAD))),
    ("MFFSL", Value(|x| x.blurred(x.float_status() & 0x7_f0ff, UNREAD))),
    ("MTFSF{,b}", Custom(write_fields)),
    ("MTFSB{0,1}", Custom(write_bit)),
];

/// This flag only sums up the [`CAUSES`].
const INVALID: u32 = 29;
const CAUSES: u64 = 0x01f8_0700;
/// Some flag has been raised.
const CHANGED: u64 = 1 << 31;
/// How the last result was rounded, and its class.
const LAST_RESULT: u64 = 0x7_f000;
/// The high word, a reserved bit, and the summary of the exceptions that trap.
const UNREAD: u64 = 0xffff_ffff_4000_0800;

fn write<'e>(x: &Step<'e>, status: Expr<'e>) {
    x.set_float_status(status.insert(INVALID, (status & CAUSES.cast_signed()).differs(0)));
}

/// Each bit of the first input selects four bits.
fn write_fields(x: &mut Step) {
    x.require(x.parts() == ["b"] || x.int(2) == 0 && x.int(3) == 0);
    let mask = (0..8).map(|field| (x.int(0) >> field & 1) * (15 << (4 * field))).sum::<i64>();
    write(x, (x.float_status() & !mask) | (x.sized(1, 64) & mask));
}

/// Bits are numbered from the top.
fn write_bit(x: &mut Step) {
    let (status, is_set) = (x.float_status(), x.constant(1, (x.parts() == ["1"]).into()));
    write(x, x.blurred(status.insert(31 - x.index(0) % 32, is_set), CHANGED));
}
