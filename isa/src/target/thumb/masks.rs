//! Helium's masks, for runs. A mask has a bit for each byte of a vector.
//!
//! After its own inputs, an instruction with a mask has a code that says so, the mask, the counter
//! of its loop, and for some opcodes the lanes that are to be left.

use pipeproof_ir::{FloatRelation, Relation};

use super::memory::{address, vector_widths};
use crate::lanes::{Lanes, merge, zip};
use crate::target::Meaning::{Custom, Unknown};
use crate::target::Table;
use crate::{Expr, Operand, Step, join};

pub(super) const OPCODES: Table = &[
    ("MVE_VLDR{B,H,W}{S,U}{8,16,32}{,_pre,_post}", Custom(|x| load(x, consecutive(x, 0)))),
    ("MVE_VSTR{B,H,W}{U,}{8,16,32}{,_pre,_post}", Custom(|x| store(x, consecutive(x, 1)))),
    ("MVE_VLDR{B,H,W}{S,U}{8,16,32}_{rq,rq_u,qi}", Custom(|x| load(x, scattered(x, 0)))),
    ("MVE_VSTR{B,H,W}{}{8,16,32}_{rq,rq_u,qi}", Custom(|x| store(x, scattered(x, 1)))),
    ("MVE_VCTP#", Custom(|x| count_down(x))),
    (
        "MVE_VPNOT",
        Custom(|x| set_mask(x, 1, &bits(x, 0).into_iter().map(|it| !it).collect::<Lanes>())),
    ),
    ("MVE_VCMP{i,s,u,f}{8,16,32}{,r}", Custom(|x| compare(x))),
    ("MVE_VPSEL", Custom(|x| select(x))),
    ("MVE_{VLD,VST,MEM,DLS,WLS,LE,LC,VPST,VPT}*", Unknown),
    ("MVE_V*", Custom(arithmetic)),
];

const BYTES: usize = 16;

/// The code of an instruction that works on the lanes that are in its mask.
const THEN: i64 = 1;

fn bits<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    x.lanes(input, 1, BYTES)
}

/// The mask after the first `inputs` inputs. It is all ones if there is none.
fn mask<'e>(x: &Step<'e>, inputs: usize) -> Lanes<'e> {
    if x.inputs() == inputs {
        return vec![x.constant(1, 1); BYTES];
    }
    x.require(x.int(inputs) == THEN);
    x.operand(inputs + 2);
    bits(x, inputs + 1)
}

fn set_mask<'e>(x: &Step<'e>, inputs: usize, lanes: &[Expr<'e>]) {
    let spread: Lanes = (0..BYTES).map(|at| lanes[at * lanes.len() / BYTES]).collect();
    x.set_low(0, &zip(&spread, &mask(x, inputs), |a, b| a & b));
}

/// The address of each element of an access whose base is at `input`.
fn consecutive<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    let ((element, lane), start) = (vector_widths(x), address(x, x.parts::<4>()[3], input, 0));
    (0..128 / lane).map(|at| start + i64::from(at * element / 8)).collect()
}

fn scattered<'e>(x: &Step<'e>, input: usize) -> Lanes<'e> {
    let ((element, lane), [.., form]) = (vector_widths(x), x.parts::<4>());
    let (base, offsets) = if form == "qi" { (input + 1, input) } else { (input, input + 1) };
    let (base, scale) = (x.pointer(base), if form == "rq" { i64::from(element / 8) } else { 1 });
    x.sized(offsets, 128).lanes(lane).map(|it| base + it.zext(32) * scale).collect()
}

/// The bit of its lowest byte says whether an element is accessed.
fn active<'e>(x: &Step<'e>, inputs: usize) -> impl Iterator<Item = Expr<'e>> {
    mask(x, inputs).into_iter().step_by(vector_widths(x).1 as usize / 8)
}

fn load<'e>(x: &Step<'e>, addresses: Lanes<'e>) {
    let ((element, lane), is_signed) = (vector_widths(x), x.parts::<2>()[1] == "S");
    let loaded = |(address, is_on)| x.load_lane(address, element, is_on).extend(is_signed, lane);
    let lanes: Lanes = addresses.into_iter().zip(active(x, 2)).map(loaded).collect();
    x.set_wide(x.results().saturating_sub(1), &lanes);
}

fn store<'e>(x: &Step<'e>, addresses: Lanes<'e>) {
    let (element, lane) = vector_widths(x);
    let places = addresses.into_iter().zip(active(x, 3));
    for (value, (address, is_on)) in x.sized(0, 128).lanes(lane).zip(places) {
        x.store_lane(address, value.low(element), is_on);
    }
}

fn count_down(x: &Step) {
    let lanes = 128 / x.parts::<1>()[0].parse::<i64>().unwrap_or(8).clamp(8, 64);
    set_mask(x, 1, &(0..lanes).map(|at| x.sized(0, 32).ugt(at)).collect::<Lanes>());
}

fn compare<'e>(x: &Step<'e>) {
    let [kind, width, scalar] = x.parts();
    let (width, code) = (width.parse().unwrap_or(32), x.int(2));
    let first = x.lanes(0, width, 128 / width as usize);
    let second = match scalar {
        "" => x.lanes(1, width, first.len()),
        _ => vec![x.scalar(1, width); first.len()],
    };
    // Each odd condition is the opposite of the one before it, even for a NaN.
    let holds = |a: Expr<'e>, b: Expr<'e>| match (kind, code >> 1) {
        ("f", 0) => a.fcompare(FloatRelation::Eq, b),
        ("f", 5) => b.fcompare(FloatRelation::Le, a),
        ("f", 6) => b.fcompare(FloatRelation::Lt, a),
        ("i", 0) => a.equals(b),
        ("u", 1) => a.uge(b),
        ("u", 4) => a.ugt(b),
        ("s", 5) => a.compare(Relation::Sge, b),
        ("s", 6) => a.sgt(b),
        _ => x.fail(),
    };
    set_mask(x, 3, &zip(&first, &second, |a, b| holds(a, b) ^ (code & 1)));
}

fn select(x: &Step) {
    x.require(x.int(2) == 0);
    x.operand(4);
    x.set_wide(0, &merge(&bits(x, 3), &x.lanes(0, 8, BYTES), &x.lanes(1, 8, BYTES)));
}

/// Arithmetic is opaque, but the bytes outside its mask are those of the tied input.
fn arithmetic(x: &mut Step) {
    let is_code = |x: &Step, at: usize| {
        matches!(x.peek(at), Some(Operand::Int(THEN)))
            && x.peek(at + 1).is_some_and(|it| it.register().is_some())
    };
    let code =
        [3, 4].into_iter().filter_map(|it| x.inputs().checked_sub(it)).find(|&it| is_code(x, it));
    let Some(code) = code else { return x.require(false) };
    let has_own = x.inputs() == code + 4;
    if x.results() != 1 || x.bits(0) != 128 || !has_own && !x.opcode().starts_with("MVE_VFM") {
        return x.unpredictable_results();
    }
    let args: Vec<_> = (0..code).flat_map(|input| x.any(input)).collect();
    let computed = x.cut(&[x.unknown(x.opcode(), &args, 128)], 8, BYTES);
    let kept = x.lanes(if has_own { code + 3 } else { 0 }, 8, BYTES);
    x.set_wide(0, &join(&merge(&mask(x, code), &computed, &kept)));
}
