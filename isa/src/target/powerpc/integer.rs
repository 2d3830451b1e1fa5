//! Integer arithmetic, rotations, comparisons and condition bits.

use pipeproof_ir::{Prim, mask};

use crate::target::Meaning::{Custom, One, Pure, Three, Two, Value};
use crate::target::Table;
use crate::{Expr, Step};

pub(super) const OPCODES: Table = &[
    ("PLI", One(|a| a)),
    ("LI", One(signed_16)),
    ("LIS", One(|a| signed_16(a) << 16)),
    ("ADD{,4} PADDI", Two(|a, b| a + b)),
    ("ADDI", Value(add_immediate)),
    ("ADDIS", Two(|a, b| a + (signed_16(b) << 16))),
    ("SUBF", Two(|a, b| b - a)),
    ("NEG", One(|a| -a)),
    ("{ADD,SUBF}{C,IC,E,ZE,ME}", Custom(add_with_carry)),
    ("MULLD", Two(|a, b| a * b)),
    ("MULLI", Two(|a, b| a * signed_16(b))),
    ("MULLW", Two(|a, b| a.low(32).widening_mul(true, b.low(32)))),
    (
        "MULH{W,D}{U,}",
        Value(|x| on_width(x, |is_signed, a, b| a.widening_mul(is_signed, b).high_half())),
    ),
    (
        "DIV{W,D}{U,}",
        Value(|x| {
            on_width(x, |is_signed, a, b| {
                a.binary(if is_signed { Prim::SDiv } else { Prim::UDiv }, b)
            })
        }),
    ),
    ("MODS{W,D}", Value(|x| on_width(x, |_, a, b| a.binary(Prim::SRem, b)))),
    ("MODU{W,D}", Value(|x| on_width(x, |_, a, b| a.binary(Prim::URem, b)))),
    ("MADDLD", Three(|a, b, c| c + a * b)),
    ("MADDHD", Three(|a, b, c| (a.widening_mul(true, b) + c.sext(128)).high_half())),
    ("MADDHDU", Three(|a, b, c| (a.widening_mul(false, b) + c.zext(128)).high_half())),
    ("{CR,}AND", Two(|a, b| a & b)),
    ("{CR,}OR", Two(|a, b| a | b)),
    ("{CR,}XOR", Two(|a, b| a ^ b)),
    ("{CR,}ANDC", Two(|a, b| a & !b)),
    ("{CR,}ORC", Two(|a, b| a | !b)),
    ("{CR,}NAND", Two(|a, b| !(a & b))),
    ("{CR,}NOR", Two(|a, b| !(a | b))),
    ("{CR,}EQV", Two(|a, b| !(a ^ b))),
    ("CRNOT", One(|a| !a)),
    ("CRSET", Value(|x| x.constant(1, 1))),
    ("CRUNSET", Value(|x| x.constant(1, 0))),
    ("MCRF", One(|a| a)),
    ("ANDI{S,}", Value(|x| x.arg(0) & unsigned_16(x))),
    ("ORI{S,}", Value(|x| x.arg(0) | unsigned_16(x))),
    ("XORI{S,}", Value(|x| x.arg(0) ^ unsigned_16(x))),
    ("EXTSB", One(|a| a.extend_low(true, 8))),
    ("EXTSH", One(|a| a.extend_low(true, 16))),
    ("EXTSW", One(|a| a.extend_low(true, 32))),
    ("EXTSWSLI", Two(|a, b| a.extend_low(true, 32) << b)),
    ("CNTLZD", One(|a| a.unary(Prim::Clz))),
    ("CNTLZW", One(|a| a.low(32).unary(Prim::Clz).zext(64))),
    ("CNTTZD", One(|a| a.trailing_zeros())),
    ("CNTTZW", One(|a| a.low(32).trailing_zeros().zext(64))),
    ("POPCNTD", One(|a| a.unary(Prim::Popcount))),
    (
        "POPCNTW",
        One(|a| a.high_half().unary(Prim::Popcount).above(a.low(32).unary(Prim::Popcount))),
    ),
    ("BRD", One(|a| a.swap_bytes(64))),
    ("BRW", One(|a| a.swap_bytes(32))),
    ("BRH", One(|a| a.swap_bytes(16))),
    ("SLD", Two(|a, b| a << (b & 127))),
    ("SRD", Two(|a, b| a >> (b & 127))),
    ("SLW", Two(|a, b| (a.low(32) << (b & 63)).zext(64))),
    ("SRW", Two(|a, b| (a.low(32) >> (b & 63)).zext(64))),
    ("SRA{W,D}{I,}", Value(shift_arithmetically)),
    ("RLW{INM,NM}", Value(|x| rotate_word(x, 0).0)),
    ("RLWIMI", Value(|x| insert(x, rotate_word(x, 1)))),
    ("RLD{ICL,CL}", Value(|x| rotated(double_word(x), x.arg(1), ones(x.index(2), 63)))),
    ("RLD{ICR,CR}", Value(|x| rotated(double_word(x), x.arg(1), ones(0, x.index(2))))),
    ("RLDIC", Value(|x| rotate_and_clear(x, 0).0)),
    ("RLDIMI", Value(|x| insert(x, rotate_and_clear(x, 1)))),
    ("CMP{L,}{W,D}{I,}", Value(compare_inputs)),
    ("ISEL", Three(|a, b, bit| bit.select(a, b))),
    ("SETB", One(|field| field.bit(3).select(field.like(-1).sext(64), field.bit(2).zext(64)))),
    ("SETBC", One(|bit| bit.zext(64))),
    ("SETBCR", One(|bit| (!bit).zext(64))),
    ("SETNBC", One(|bit| bit.sext(64))),
    ("SETNBCR", One(|bit| (!bit).sext(64))),
    ("BPERMD CFUGED CMPB CMPEQB CMPRB CNT{L,T}ZDM PDEPD PEXTD POPCNTB DIV{W,D}E{U,} ADDG6S", Pure),
];

/// An immediate of 16 bits, which LLVM writes either signed or not.
fn signed_16(immediate: Expr) -> Expr {
    immediate.extend_low(true, 16)
}

/// The frame's layout takes an offset from a stack object as it is written, and finds room for it.
fn add_immediate<'e>(x: &Step<'e>) -> Expr<'e> {
    x.arg(0) + if x.is_symbol(0) || x.is_symbol(1) { x.arg(1) } else { signed_16(x.arg(1)) }
}

fn unsigned_16<'e>(x: &Step<'e>) -> Expr<'e> {
    x.arg(1).extend_low(false, 16) << if x.parts() == ["S"] { 16 } else { 0 }
}

/// The first input. These opcodes bring its high half down, though its class may be that of a word.
fn double_word<'e>(x: &Step<'e>) -> Expr<'e> {
    if x.opcode().ends_with("_32") { x.arg(0).after_spill() } else { x.arg(0) }
}

/// Applies `operation` to words or double-words, as the opcode's parts say.
fn on_width<'e>(x: &Step<'e>, operation: fn(bool, Expr<'e>, Expr<'e>) -> Expr<'e>) -> Expr<'e> {
    let [size, unsigned] = x.parts();
    let is_signed = unsigned.is_empty() && !x.opcode().starts_with("MODU");
    // The processor leaves the high half of a word's result undefined, and all of a quotient by zero.
    if size == "W" || !x.opcode().starts_with("MULH") {
        x.approximate();
    }
    let [a, b] = x.args().map(|it| it.low(if size == "W" { 32 } else { 64 }));
    operation(is_signed, a, b).extend(is_signed, 64)
}

fn add_with_carry(x: &mut Step) {
    let ([operation, form], a) = (x.parts(), x.arg(0));
    let subtracts = operation == "SUBF";
    let b = match form {
        "ZE" => a.like(0),
        "ME" => a.like(-1),
        "IC" => signed_16(x.arg(1)),
        _ => x.arg(1),
    };
    let (result, carry) = match form {
        "C" | "IC" if subtracts => (b - a, b.uge(a)),
        "C" | "IC" => (a + b, (a + b).ult(a)),
        _ => if subtracts { !a } else { a }.add_with_carry(b, x.read("carry")[0]),
    };
    x.set(0, result);
    x.write("carry", &[carry]);
}

/// The carry says that a negative number has lost ones.
fn shift_arithmetically<'e>(x: &Step<'e>) -> Expr<'e> {
    let bits = if x.parts() == ["W"] { 32 } else { 64 };
    let (value, amount) =
        (double_word(x).extend_low(true, bits), x.arg(1) & i64::from(2 * bits - 1));
    let result = value.ashr(amount);
    x.write("carry", &[value.slt(0) & (result << amount).differs(value)]);
    result
}

/// Ones from the bit `first` to the bit `last`, counted from the top and wrapping around.
fn ones(first: u32, last: u32) -> u64 {
    let (from, to) = (u64::MAX >> (first % 64), u64::MAX << (63 - last % 64));
    if first <= last { from & to } else { from | to }
}

/// `value` rotated left and masked: a plain shift, if the mask keeps only one side.
fn rotated<'e>(value: Expr<'e>, amount: Expr<'e>, kept: u64) -> Expr<'e> {
    let value = value.resize(value.bits().min(64));
    let all = mask(value.bits()) as u64;
    let (moved, possible) = match amount.number().map(|amount| amount as u32 % value.bits()) {
        Some(left) if kept & mask(left) as u64 == 0 => {
            // A field that is masked before it is shifted shows as an extension.
            let field = if kept == all << left & all { all } else { kept >> left };
            return (value & field.cast_signed()) << i64::from(left);
        }
        Some(left) if kept >> left == 0 => {
            (value >> i64::from(value.bits() - left), mask(left) as u64)
        }
        _ => (value.rotate_left(amount), all),
    };
    if kept == possible { moved } else { moved & kept.cast_signed() }
}

/// The rotation of the word at `input`, masked, and the mask.
fn rotate_word<'e>(x: &Step<'e>, input: usize) -> (Expr<'e>, u64) {
    let (word, amount) = (x.arg(input).low(32), x.arg(input + 1));
    let kept = ones(32 + x.index(input + 2) % 32, 32 + x.index(input + 3) % 32);
    match kept >> 32 {
        0 => (rotated(word, amount, kept).zext(64), kept),
        _ => (word.rotate_left(amount).splat(64) & kept.cast_signed(), kept),
    }
}

fn rotate_and_clear<'e>(x: &Step<'e>, input: usize) -> (Expr<'e>, u64) {
    let kept = ones(x.index(input + 2), 63 - x.index(input + 1) % 64);
    (rotated(x.arg(input), x.arg(input + 1), kept), kept)
}

fn insert<'e>(x: &Step<'e>, (field, kept): (Expr<'e>, u64)) -> Expr<'e> {
    (x.arg(0) & !kept.cast_signed()) | field
}

/// A condition field: less, greater, equal, and a summary of overflows that a run takes to be clear.
pub(super) fn compare<'e>(is_signed: bool, a: Expr<'e>, b: Expr<'e>) -> Expr<'e> {
    let (less, greater) = if is_signed { (a.slt(b), a.sgt(b)) } else { (a.ult(b), a.ugt(b)) };
    less.above(greater).above(a.equals(b).above(less.like(0).barrier("summary overflow")))
}

fn compare_inputs<'e>(x: &Step<'e>) -> Expr<'e> {
    let [logical, size, immediate] = x.parts();
    let (is_signed, bits) = (logical.is_empty(), if size == "W" { 32 } else { 64 });
    let b = if immediate.is_empty() { x.arg(1) } else { x.sized(1, 16).extend(is_signed, 64) };
    compare(is_signed, x.arg(0).low(bits), b.low(bits))
}
