//! The primitives of `ir`, in the fewer operations of the verified checker.

use std::cell::RefCell;

use pipeproof_ir::{Prim, Relation, VectorOp};

use crate::syntax::{Expr, Op};

/// An expression and its width.
pub(crate) type Operand = (Expr, u32);

/// The result of `prim`, unless a proof knows nothing of it.
pub(crate) fn primitive(prim: Prim, width: u32, operands: &[Operand]) -> Option<Expr> {
    let (operand, first_width) = (|position: usize| operands[position].0.clone(), operands[0].1);
    let all = || operands.iter().map(|(operand, _)| operand.clone()).collect();
    let plain = |name| Expr::App(Op::Plain(name, width), all());
    let compare = |relation| comparison(relation, first_width, operand(0), operand(1));
    let choose =
        |relation| Op::Plain("select", width).of([compare(relation), operand(0), operand(1)]);
    Some(match prim {
        Prim::Copy | Prim::ZExt => operand(0),
        Prim::Add => plain("add"),
        Prim::Sub => plain("sub"),
        Prim::Mul => plain("mul"),
        Prim::UDiv => plain("udiv"),
        Prim::SDiv => plain("sdiv"),
        Prim::URem => plain("urem"),
        Prim::SRem => plain("srem"),
        Prim::And => plain("and"),
        Prim::Or => plain("or"),
        Prim::Xor => plain("xor"),
        Prim::Shl => plain("shl"),
        Prim::LShr => plain("lshr"),
        Prim::AShr => plain("ashr"),
        Prim::Clz => plain("clz"),
        Prim::Popcount => plain("popcount"),
        Prim::BitReverse => plain("reverse"),
        Prim::Select => plain("select"),
        Prim::UMin => choose(Relation::Ult),
        Prim::UMax => choose(Relation::Ugt),
        Prim::SMin => choose(Relation::Slt),
        Prim::SMax => choose(Relation::Sgt),
        Prim::Compare(relation) => compare(relation),
        Prim::SExt => Op::SignExtend { from: first_width, width }.of([operand(0)]),
        Prim::Extract(low) => Op::Extract { low, width }.of([operand(0)]),
        Prim::Concat => Expr::App(Op::Concat { high: first_width, low: operands[1].1 }, all()),
        Prim::Vector(op) => lane_by_lane(op, width, operands),
        Prim::Float(_) | Prim::Barrier => return None,
    })
}

fn comparison(relation: Relation, width: u32, a: Expr, b: Expr) -> Expr {
    let test = |name, operands| Op::Plain(name, width).of::<_, 2>(operands);
    match relation {
        Relation::Eq => test("eq", [a, b]),
        Relation::Ne => test("eq", [a, b]).not(),
        Relation::Ult => test("ult", [a, b]),
        Relation::Ugt => test("ult", [b, a]),
        Relation::Uge => test("ult", [a, b]).not(),
        Relation::Ule => test("ult", [b, a]).not(),
        Relation::Slt => test("slt", [a, b]),
        Relation::Sgt => test("slt", [b, a]),
        Relation::Sge => test("slt", [a, b]).not(),
        Relation::Sle => test("slt", [b, a]).not(),
    }
}

fn lane_by_lane(op: VectorOp, width: u32, operands: &[Operand]) -> Expr {
    let made = RefCell::new(operands.to_vec());
    let scalar = |prim, width, positions: &[usize]| {
        let mut made = made.borrow_mut();
        let operands: Vec<_> = positions.iter().map(|&position| made[position].clone()).collect();
        made.push((primitive(prim, width, &operands).expect("lanes are integers"), width));
        made.len() - 1
    };
    let result = op.expand(&Vec::from_iter(0..operands.len()), operands[0].1, width, &scalar);
    made.into_inner().swap_remove(result).0
}

/// The function with this name, on any number of operands. The third and later are joined.
pub(crate) fn uninterpreted(name: usize, width: u32, mut operands: Vec<Operand>) -> Expr {
    let rest = operands.split_off(operands.len().min(2)).into_iter().reduce(join);
    let operands = operands.into_iter().chain(rest).map(|(operand, _)| operand);
    Expr::App(Op::Uninterpreted { name, width }, operands.collect())
}

/// The first above the second.
pub(crate) fn join((a, high): Operand, (b, low): Operand) -> Operand {
    (Op::Concat { high, low }.of([a, b]), high + low)
}
