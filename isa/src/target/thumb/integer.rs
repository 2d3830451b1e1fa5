//! Integer arithmetic, logic, comparisons and selects.

use pipeproof_ir::Prim;

use super::CPSR;
use crate::target::Meaning::{Custom, One, Pure, Three, Two, Value};
use crate::target::Table;
use crate::target::arm_flags::Flags;
use crate::{Expr, Step};

pub(super) const OPCODES: Table = &[
    (
        "t2{ADD,SUB,RSB,ADC,SBC,CMP,CMN}{,S,z}r{i,i12,r,s} t2{ADD,SUB}{sp}{Imm,Imm12}",
        Custom(arithmetic),
    ),
    ("t2{AND,BIC,ORR,ORN,EOR,TST,TEQ}r{i,r,s}", Custom(logic)),
    ("t2{MOV,MVN}{i,r,s} t2{MOV,MVN}CC{i,r} t{MOV}{r}", Custom(move_operand)),
    ("t2MOV{,CC}i{16,32imm}", One(|a| a)),
    ("t2MOVTi16", Two(|a, b| a.insert(16, b.low(16)))),
    ("t2{LSL,LSR,ASR,ROR}rr", Custom(|x| shift(x, x.arg(1).low(8)))),
    ("t2{LSL,LSR,ASR,ROR}ri t2MOVCC{lsl,lsr,asr,ror}", Custom(|x| shift(x, encoded(x, x.int(1))))),
    ("t2{LSR,ASR}s1 t2MOVs{rl,ra}_{glue,flag}", Custom(|x| shift(x, x.constant(8, 1)))),
    ("t2RRX", Custom(|x| finish_logic(x, rotate_through_carry(x, x.arg(0))))),
    ("t2CSEL", Value(|x| select(x, x.arg(1)))),
    ("t2CSINC", Value(|x| select(x, x.arg(1) + 1))),
    ("t2CSINV", Value(|x| select(x, !x.arg(1)))),
    ("t2CSNEG", Value(|x| select(x, -x.arg(1)))),
    ("t2{S,U}XT{B,H}", Value(|x| extended(x, 0))),
    ("t2{S,U}XTA{B,H}", Value(|x| x.arg(0) + extended(x, 1))),
    (
        "t2{S,U}BFX",
        Value(|x| x.arg(0).extract(x.index(1), x.index(2) + 1).extend(x.parts() == ["S"], 32)),
    ),
    ("t2BFC", Two(|a, kept| a & kept)),
    ("t2BFI", Three(|a, b, kept| (a & kept) | ((b << (!kept).trailing_zeros()) & !kept))),
    ("t2PKHBT", Three(|a, b, amount| (b << amount).high_half().above(a.low(16)))),
    ("t2PKHTB", Value(|x| x.arg(0).high_half().above(x.arg(1).ashr(encoded(x, x.int(2))).low(16)))),
    ("t2{S,U}SAT", Value(saturate)),
    ("t2CLZ", One(|a| a.unary(Prim::Clz))),
    ("t2RBIT", One(|a| a.unary(Prim::BitReverse))),
    ("t2REV", One(|a| a.swap_bytes(32))),
    ("t2REV16", One(|a| a.swap_bytes(16))),
    ("t2REVSH", One(|a| a.low(16).swap_bytes(16).sext(32))),
    ("t2MUL", Two(|a, b| a * b)),
    ("t2MLA", Three(|a, b, c| c + a * b)),
    ("t2MLS", Three(|a, b, c| c - a * b)),
    ("t2SDIV", Two(|a, b| a.divide_or_zero(true, b))),
    ("t2UDIV", Two(|a, b| a.divide_or_zero(false, b))),
    ("t2SMMUL", Two(|a, b| a.widening_mul(true, b).high_half())),
    ("t2SMMLA", Three(|a, b, c| c + a.widening_mul(true, b).high_half())),
    ("t2SMUL{B,T}{B,T}", Value(short_product)),
    ("t2SMLA{B,T}{B,T}", Value(|x| x.arg(2) + short_product(x))),
    ("t2{S,U}MULL", Custom(|x| set_pair(x, long_product(x)))),
    ("t2{S,U}MLAL", Custom(|x| set_pair(x, pair(x, 2) + long_product(x)))),
    ("t2{U}MAAL", Custom(|x| set_pair(x, long_product(x) + x.arg(2).zext(64) + x.arg(3).zext(64)))),
    ("t2SMLAL{B,T}{B,T}", Custom(|x| set_pair(x, pair(x, 2) + short_product(x).sext(64)))),
    ("MVE_LSLLi", Custom(|x| set_pair(x, pair(x, 0) << x.int(2)))),
    ("MVE_LSRL", Custom(|x| set_pair(x, pair(x, 0) >> x.int(2)))),
    ("MVE_ASRLi", Custom(|x| set_pair(x, pair(x, 0).ashr(x.int(2))))),
    ("MVE_{LSL,ASR}Lr", Custom(shift_pair)),
    // The parallel additions that are missing here set the flags that `SEL` reads.
    (
        "t2Q{,D}{ADD,SUB} t2{Q,UQ,SH,UH}{ADD8,ADD16,SUB8,SUB16,ASX,SAX} t2USAD{,A}8 t2{S,U}SAT16",
        Pure,
    ),
    (
        "t2SM{LA,LS,UA,US}{,L}D{,X} t2SM{UL,LA}W{B,T} t2SMM{UL,LA,LS}{,R} t2{S,U}XT{,A}B16 t2CRC32*",
        Pure,
    ),
];

/// A value, and the carry that making it leaves if it changes that.
type Shifted<'e> = (Expr<'e>, Option<Expr<'e>>);

/// `amount` has eight bits.
fn shifted<'e>(x: &Step<'e>, kind: &str, value: Expr<'e>, amount: Expr<'e>) -> Shifted<'e> {
    let (result, last_out) = match kind {
        "LSL" | "lsl" => (value << amount, (value << (amount - 1)).sign()),
        "LSR" | "lsr" | "rl" => (value >> amount, (value >> (amount - 1)).bit(0)),
        "ASR" | "asr" | "ra" => (value.ashr(amount), value.ashr(amount - 1).bit(0)),
        _ => (value.rotate_right(amount), value.rotate_right(amount).sign()),
    };
    let carry = || match amount.number() {
        Some(1..) => last_out,
        _ => amount.equals(0).select(Flags::read(x, CPSR).c, last_out),
    };
    (result, x.writes(CPSR).then(carry))
}

/// An amount that is in the instruction, where zero stands for 32 or for another kind of shift.
fn encoded<'e>(x: &Step<'e>, amount: i64) -> Expr<'e> {
    x.require((1..32).contains(&amount));
    x.constant(8, amount)
}

fn rotate_through_carry<'e>(x: &Step<'e>, value: Expr<'e>) -> Shifted<'e> {
    x.depends_on(CPSR);
    (Flags::read(x, CPSR).c.above(value.extract(1, 31)), Some(value.bit(0)))
}

/// The flexible operand that starts at `input`.
fn flexible<'e>(x: &Step<'e>, form: &str, input: usize) -> Shifted<'e> {
    let value = x.sized(input, 32);
    match (form, value.number().map(|number| number as u32)) {
        ("s", _) => match (x.int(input + 1) & 7, x.int(input + 1) >> 3) {
            (1, amount) => shifted(x, "ASR", value, encoded(x, amount)),
            (2, amount) => shifted(x, "LSL", value, encoded(x, amount)),
            (3, amount) => shifted(x, "LSR", value, encoded(x, amount)),
            (4, amount) => shifted(x, "ROR", value, encoded(x, amount)),
            (5, _) => rotate_through_carry(x, value),
            _ => (x.fail(), None),
        },
        // An immediate that is a rotated byte, not a repeated one, sets the carry.
        ("i", Some(number)) if number > 0xff && number >> 16 != number & 0xffff => {
            (value, Some(value.sign()))
        }
        _ => (value, None),
    }
}

fn arithmetic(x: &mut Step) {
    let [operation, _, form] = x.parts();
    // The frame's layout adds to the offset from a stack object, and may then subtract it instead.
    x.require(!x.is_symbol(0) || !x.writes(CPSR));
    let (a, (b, _)) = (x.arg(0), flexible(x, form, 1));
    let (result, flags) = match operation {
        "ADD" if !x.writes(CPSR) => return x.set(0, a + b),
        "SUB" if !x.writes(CPSR) => return x.set(0, a - b),
        "ADD" | "CMN" => Flags::add(a, b),
        "SUB" | "CMP" => Flags::subtract(a, b),
        "RSB" => Flags::subtract(b, a),
        "ADC" => Flags::add_with_carry(a, b, Flags::read(x, CPSR).c),
        _ => Flags::add_with_carry(a, !b, Flags::read(x, CPSR).c),
    };
    if x.results() > 0 {
        x.set(0, result);
    }
    if x.writes(CPSR) {
        flags.write(x, CPSR);
    }
}

fn finish_logic<'e>(x: &Step<'e>, (result, carry): Shifted<'e>) {
    if x.results() > 0 {
        x.set(0, result);
    }
    if x.writes(CPSR) {
        let old = Flags::read(x, CPSR);
        Flags { n: result.slt(0), z: result.equals(0), c: carry.unwrap_or(old.c), v: old.v }
            .write(x, CPSR);
    }
}

fn logic(x: &mut Step) {
    let [operation, form] = x.parts();
    let (a, (b, carry)) = (x.arg(0), flexible(x, form, 1));
    let result = match operation {
        "AND" | "TST" => a & b,
        "BIC" => a & !b,
        "ORR" => a | b,
        "ORN" => a | !b,
        _ => a ^ b,
    };
    finish_logic(x, (result, carry));
}

fn move_operand(x: &mut Step) {
    let [operation, form] = x.parts();
    let (value, carry) = flexible(x, form, 0);
    finish_logic(x, (if operation == "MVN" { !value } else { value }, carry));
}

fn shift<'e>(x: &Step<'e>, amount: Expr<'e>) {
    finish_logic(x, shifted(x, x.parts::<1>()[0], x.arg(0), amount));
}

fn select<'e>(x: &Step<'e>, otherwise: Expr<'e>) -> Expr<'e> {
    Flags::read(x, CPSR).holds(x.int(2)).select(x.arg(0), otherwise)
}

fn extended<'e>(x: &Step<'e>, input: usize) -> Expr<'e> {
    let [sign, size] = x.parts();
    let rotated = x.arg(input).rotate_right(8 * i64::from(x.index(input + 1)));
    rotated.extend_low(sign == "S", if size == "B" { 8 } else { 16 })
}

fn saturate<'e>(x: &Step<'e>) -> Expr<'e> {
    let (is_signed, value, amount) = (x.parts() == ["S"], x.arg(1), x.int(2) & 31);
    let value = if x.int(2) & 32 == 0 { value << amount } else { value.ashr(encoded(x, amount)) };
    value.saturate(is_signed, x.index(0) + u32::from(is_signed))
}

fn short_product<'e>(x: &Step<'e>) -> Expr<'e> {
    let half = |input: usize| x.arg(input).lane(16, (x.parts::<2>()[input] == "T").into());
    half(0).widening_mul(true, half(1))
}

fn long_product<'e>(x: &Step<'e>) -> Expr<'e> {
    x.arg(0).widening_mul(x.parts() == ["S"], x.arg(1))
}

fn pair<'e>(x: &Step<'e>, low: usize) -> Expr<'e> {
    x.arg(low + 1).above(x.arg(low))
}

fn set_pair<'e>(x: &Step<'e>, value: Expr<'e>) {
    x.set(0, value.low(32));
    x.set(1, value.high_half());
}

/// The amount is a signed byte, and a negative one shifts back.
fn shift_pair(x: &mut Step) {
    let (value, amount) = (pair(x, 0), x.arg(2).low(8));
    let (forward, back) = match x.parts() {
        ["LSL"] => (value << amount, value >> -amount),
        _ => (value.ashr(amount), value << -amount),
    };
    set_pair(x, amount.slt(0).select(back, forward));
}
