//! HVX's masks, and what is commonly on the way to one, for runs. A mask has a bit for each byte.

use pipeproof_ir::Relation;

use super::integer::combine;
use super::memory::{PREDICATED_LOADS, PREDICATED_STORES, is_enabled, predicated_address};
use crate::lanes::{Lanes, merge, slide_down, zip};
use crate::target::Meaning::Custom;
use crate::target::Table;
use crate::{Expr, Step};

pub(super) const OPCODES: Table = &[
    (PREDICATED_LOADS, Custom(|x| load(x))),
    (PREDICATED_STORES, Custom(|x| store(x))),
    ("V6_v{eq,gt,gtu}{b,h,w}{,_and,_or,_xor}", Custom(|x| compare(x))),
    ("V6_pred_{and,or,xor}{,_n}", Custom(|x| logic(x))),
    ("V6_pred_not", Custom(|x| x.set(0, !x.arg(0)))),
    ("PS_q{true,false}", Custom(|x| x.set(0, x.constant(128, -i64::from(x.parts() == ["true"]))))),
    ("V6_pred_scalar2{,v2}", Custom(|x| first_bytes(x))),
    (
        "V6_vandvrt",
        Custom(|x| x.set_low(0, &zip(&bytes(x, 0), &repeated(x, 1), |a, b| (a & b).differs(0)))),
    ),
    ("V6_vandqrt", Custom(|x| keep(x, &repeated(x, 1)))),
    ("V6_vandv{,n}qv", Custom(|x| keep(x, &bytes(x, 1)))),
    ("V6_vmux", Custom(|x| x.set_wide(0, &merge(&mask(x, 0), &bytes(x, 1), &bytes(x, 2))))),
    ("V6_vd0", Custom(|x| x.set_low(0, &[]))),
    (
        "V6_lvsplat{b,h,w}",
        Custom(|x| x.set_wide(0, &vec![x.scalar(0, width(x, 0)); count(x, width(x, 0))])),
    ),
    ("V6_vadd{b,h,w}", Custom(|x| lanewise(x, width(x, 0), |a, b| a + b))),
    ("V6_vsub{b,h,w}", Custom(|x| lanewise(x, width(x, 0), |a, b| a - b))),
    ("V6_vand", Custom(|x| lanewise(x, 128, |a, b| a & b))),
    ("V6_vor", Custom(|x| lanewise(x, 128, |a, b| a | b))),
    ("V6_vxor", Custom(|x| lanewise(x, 128, |a, b| a ^ b))),
    ("V6_v{l,}alignb{,i}", Custom(|x| align(x))),
];

/// How many lanes of `bits` bits a vector has.
fn count(x: &Step, bits: u32) -> usize {
    (super::vector_bits(x) / bits) as usize
}

/// The width that the opcode's part at `position` names.
fn width(x: &Step, position: usize) -> u32 {
    super::memory::width(x.parts::<2>()[position])
}

fn bytes<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    x.lanes(input, 8, count(x, 8))
}

fn mask<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    x.lanes(input, 1, count(x, 8))
}

/// The bytes of a word, over and over.
fn repeated<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    x.lanes(input, 8, 4).repeat(count(x, 32))
}

fn load(x: &Step) {
    let (address, is_on) = (predicated_address(x, 1), is_enabled(x));
    let piece =
        |at: i64| is_on.select(x.load_lane(address + 16 * at, 128, is_on), x.undefined(128));
    x.set_wide(0, &(0..count(x, 128) as i64).map(piece).collect::<Lanes>());
}

fn store(x: &Step) {
    let ([_, _, negated, by_byte], address) = (x.parts(), predicated_address(x, 0));
    let (bits, active) = match by_byte {
        "q" => (8, mask(x, 0).into_iter().map(|it| it ^ i64::from(negated == "n")).collect()),
        _ => (128, vec![is_enabled(x); count(x, 128)]),
    };
    for ((lane, is_on), at) in x.lanes(3, bits, active.len()).into_iter().zip(active).zip(0..) {
        x.store_lane(address + at * i64::from(bits / 8), lane, is_on);
    }
}

fn compare(x: &Step) {
    let ([relation, _, operation], bits) = (x.parts(), width(x, 1));
    let relation = match relation {
        "eq" => Relation::Eq,
        "gt" => Relation::Sgt,
        _ => Relation::Ugt,
    };
    let first = usize::from(!operation.is_empty());
    let [a, b] = [first, first + 1].map(|input| x.lanes(input, bits, count(x, bits)));
    let mut groups = zip(&a, &b, |a, b| a.compare(relation, b).sext(bits / 8));
    if first == 1 {
        groups =
            zip(&x.lanes(0, bits / 8, a.len()), &groups, |old, new| combine(operation, old, new));
    }
    x.set_low(0, &groups);
}

fn logic(x: &Step) {
    let ([operation, negated], [a, b]) = (x.parts(), x.args());
    x.set(0, combine(operation, a, if negated.is_empty() { b } else { !b }));
}

/// The count is modulo the length. For `v2`, zero stands for all.
fn first_bytes(x: &Step) {
    let (is_v2, all) = (i64::from(x.parts() == ["v2"]), count(x, 8) as i64);
    let set = ((x.sized(0, 32) - is_v2) & (all - 1)) + is_v2;
    x.set_low(0, &(0..all).map(|at| set.ugt(at)).collect::<Lanes>());
}

/// Clears the bytes that are outside the mask, or for `nq` within it.
fn keep<'e>(x: &Step<'e>, bytes: &[Expr<'e>]) {
    let is_negated = i64::from(x.parts() == ["n"]);
    x.set_wide(0, &zip(&mask(x, 0), bytes, |is_on, byte| (is_on ^ is_negated).select(byte, 0)));
}

fn lanewise<'e>(x: &Step<'e>, bits: u32, operation: impl Fn(Expr<'e>, Expr<'e>) -> Expr<'e>) {
    let [a, b] = [0, 1].map(|input| x.lanes(input, bits, count(x, bits)));
    x.set_wide(0, &zip(&a, &b, operation));
}

/// One vector's worth of the second input with the first above it.
fn align(x: &Step) {
    let all = count(x, 8);
    let amount = x.sized(2, 32) & (all as i64 - 1);
    let skipped = if x.parts() == ["l"] { amount.like(all as i64) - amount } else { amount };
    x.set_wide(0, &slide_down(&[bytes(x, 1), bytes(x, 0)].concat(), skipped)[..all]);
}
