//! Lengths, masks, and what fills elements and moves them.

use super::Operation;
use crate::lanes::{self, Lanes, MAX_SHUFFLED, any_below, merge, pick, slide_down, slide_up, zip};
use crate::target::Meaning::{Custom, Value};
use crate::target::Table;
use crate::{Expr, Step};

pub(in super::super) const OPCODES: Table = &[
    ("PseudoVSET{,I}VLI{,X0}", Value(granted_length)),
    ("WriteVXRMImm", Custom(|x| x.set_implicit(x.int(0)))),
    ("VMV#R_V", Custom(|x| x.set_wide(0, &x.wide(0)))),
    ("PseudoVMV_V_{V,X,I}_* PseudoVFMV_V_FPR#_*", Custom(|x| fill(x, usize::MAX))),
    ("PseudoVMV_S_X PseudoVFMV_S_FPR#", Custom(|x| fill(x, 1))),
    ("PseudoVMV_X_S PseudoVFMV_FPR#_S", Value(first_element)),
    ("PseudoV{F,}MERGE_V*", Custom(|x| select(x))),
    ("PseudoVID_V_*", Custom(|x| number(x))),
    ("PseudoVSLIDE{UP,DOWN}_V*", Custom(|x| slide(x))),
    ("PseudoV{F,}SLIDE1{UP,DOWN}_V*", Custom(|x| slide_by_one(x))),
    ("PseudoVRGATHER_V{X,I}_*", Custom(|x| broadcast(x))),
    ("PseudoVRGATHER_VV_*", Custom(|x| gather(x))),
    ("PseudoVM{AND,NAND,ANDN,OR,NOR,ORN,XOR,XNOR}_MM_B#", Custom(|x| logic(x))),
    ("PseudoVM{SET,CLR}_M_B#", Custom(|x| constant_mask(x))),
    ("PseudoVCPOP_M_*", Value(|x| lanes::count(&set_bits(&Operation::with(x, 0, 1))))),
    ("PseudoVFIRST_M_*", Value(|x| lanes::first(&set_bits(&Operation::with(x, 0, 1))))),
    ("PseudoVMS{B,I,O}F_M_*", Custom(|x| up_to_first(x))),
    ("PseudoVIOTA_M_*", Custom(|x| count_below(x))),
];

fn granted_length<'e>(x: &Step<'e>) -> Expr<'e> {
    let (asked, ty) = (x.sized(0, 64), x.int(1));
    let (log_group, log_width) = (((ty & 7) ^ 4) - 4, 3 + (ty >> 3 & 7));
    x.require(ty >> 8 == 0 && log_width <= 6 && log_width - log_group <= 6);
    let room = x.constant(64, i64::from(x.vector_bits()) >> (log_width - log_group).max(0));
    let asks_for_all = x.peek(0).is_some_and(|it| x.is_named(it, "x0"));
    // With `$x0` for a result too, it keeps the length that there was.
    x.require(asks_for_all == (x.parts() == ["", "X0"]) && !x.writes("x0"));
    if asks_for_all { room } else { asked.least(false, room) }
}

/// Copies the source to at most `count` elements.
fn fill(x: &Step, count: usize) {
    let it = Operation::new(x, 1);
    it.set(&it.source(0, it.bits)[..count.min(it.room())]);
}

fn first_element<'e>(x: &Step<'e>) -> Expr<'e> {
    x.require((3..=6).contains(&x.int(1)));
    x.scalar(0, 1 << x.int(1).clamp(3, 6)).sext(x.bits(0))
}

fn select(x: &Step) {
    let it = Operation::new(x, 3);
    it.set(&merge(&it.source(2, 1), &it.source(1, it.bits), &it.source(0, it.bits)));
}

fn number(x: &Step) {
    let it = Operation::new(x, 0);
    it.set(&(0..it.room() as i64).map(|at| x.constant(it.bits, at)).collect::<Lanes>());
}

fn slide(x: &Step) {
    let mut it = Operation::new(x, 2);
    let (lanes, amount) = (it.source(0, it.bits), x.sized(2, 64));
    if x.parts() == ["DOWN"] {
        return it.set(&slide_down(&lanes, amount));
    }
    // The elements below the amount are left alone, whatever the mask and its policy say.
    for (bit, at) in it.mask.iter_mut().flatten().zip(0i64..) {
        *bit = *bit | amount.ugt(at);
    }
    it.set(&slide_up(&x.cut(&it.old(false), it.bits, it.room()), &lanes, amount));
}

fn slide_by_one(x: &Step) {
    let it = Operation::new(x, 2);
    let (mut lanes, new) = (it.source(0, it.bits), it.source(1, it.bits));
    if x.parts::<2>()[1] == "UP" {
        lanes.rotate_right(1);
        lanes[0] = new[0];
        return it.set(&lanes);
    }
    lanes.rotate_left(1);
    let is_last: Lanes = (1..=it.room() as i64).map(|count| it.length.equals(count)).collect();
    it.set(&merge(&is_last, &new, &lanes));
}

fn broadcast(x: &Step) {
    let it = Operation::new(x, 2);
    it.set(&vec![pick(&it.source(0, it.bits), x.sized(2, 64)); it.room()]);
}

fn gather(x: &Step) {
    let it = Operation::new(x, 2);
    if it.room() > MAX_SHUFFLED {
        return x.require(false);
    }
    let table = it.source(0, it.bits);
    it.set(&it.source(1, it.bits).into_iter().map(|at| pick(&table, at)).collect::<Lanes>());
}

fn logic<'e>(x: &Step<'e>) {
    let it = Operation::fresh(x, 2);
    let bit = |a: Expr<'e>, b: Expr<'e>| match x.parts() {
        ["AND"] => a & b,
        ["NAND"] => !(a & b),
        ["ANDN"] => a & !b,
        ["OR"] => a | b,
        ["NOR"] => !(a | b),
        ["ORN"] => a | !b,
        ["XOR"] => a ^ b,
        _ => !(a ^ b),
    };
    it.set(&zip(&it.source(0, 1), &it.source(1, 1), bit));
}

fn constant_mask(x: &Step) {
    let it = Operation::fresh(x, 0);
    it.set(&vec![x.constant(1, (x.parts() == ["SET"]).into()); it.room()]);
}

/// The active bits of the first source that are set.
fn set_bits<'e>(it: &Operation<'_, 'e>) -> Lanes<'e> {
    zip(&it.active(), &it.source(0, 1), |a, b| a & b)
}

/// Sets the bits before the first that is set, or that one, or both.
fn up_to_first<'e>(x: &Step<'e>) {
    let it = Operation::fresh(x, 1);
    let bits = set_bits(&it);
    let bit = |below: Expr<'e>, own: Expr<'e>| match x.parts() {
        ["B"] => !below & !own,
        ["I"] => !below,
        _ => !below & own,
    };
    it.set(&zip(&any_below(&bits), &bits, bit));
}

fn count_below<'e>(x: &Step<'e>) {
    let it = Operation::new(x, 1);
    let next =
        |sum: &mut Expr<'e>, bit: Expr<'e>| Some(std::mem::replace(sum, *sum + bit.zext(it.bits)));
    it.set(&set_bits(&it).into_iter().scan(x.constant(it.bits, 0), next).collect::<Lanes>());
}
