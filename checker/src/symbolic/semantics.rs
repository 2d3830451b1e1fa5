//! The terms for a function's pure instructions and branches.

use std::collections::BTreeSet;

use pipeproof_ir::{Analysis, Block, Inst, Op, Prim, Relation, Terminator, Value};
use smallvec::{SmallVec, smallvec};

use crate::term::{Symbol, Term, Terms};

impl Terms {
    /// A term that says nothing of `value` but which of its bits may be undefined.
    pub(super) fn unknown(&self, side: &Analysis, value: Value, symbol: Symbol) -> Term {
        let (bits, defined) = (side.function.bits(value), side.undefined[value].trailing_zeros());
        match defined {
            0 => self.maybe_undefined(bits, symbol),
            _ if defined >= bits => self.symbol(bits, symbol),
            _ => {
                let halves =
                    [self.maybe_undefined(bits - defined, symbol), self.symbol(defined, symbol)];
                self.prim(Prim::Concat, bits, &halves)
            }
        }
    }

    /// The result of the pure `inst`.
    pub(super) fn compute(
        &self,
        side: &Analysis,
        inst: &Inst,
        value: impl Fn(Value) -> Term,
    ) -> Term {
        let bits = side.function.bits(inst.results[0]);
        let all = || inst.args.iter().map(|&arg| value(arg)).collect::<SmallVec<[Term; 4]>>();
        match (&inst.op, &inst.args[..]) {
            (&Op::Prim(Prim::Copy), &[a]) => value(a),
            (&Op::Prim(prim), &[a, b]) => self.prim(prim, bits, &[value(a), value(b)]),
            (&Op::Prim(prim), &[a, b, c]) => self.prim(prim, bits, &[value(a), value(b), value(c)]),
            (&Op::Prim(prim), _) => self.prim(prim, bits, &all()),
            (Op::Opaque(name), _) => self.opaque(name, bits, &all()),
            _ => self.fresh(bits),
        }
    }

    /// Each successor of `block`, once, with the condition on which it is taken.
    pub(super) fn edges(
        &self,
        side: &Analysis,
        block: Block,
        value: impl Fn(Value) -> Term,
    ) -> SmallVec<[(Block, Term); 2]> {
        match &side.function.blocks[block].terminator {
            Terminator::Branch { condition, then, otherwise } if then != otherwise => {
                let condition = value(*condition);
                smallvec![(*then, condition), (*otherwise, self.not(condition))]
            }
            Terminator::Jump(target) | Terminator::Branch { then: target, .. } => {
                smallvec![(*target, self.boolean(true))]
            }
            Terminator::Switch { value: subject, cases, default } => {
                let subject = value(*subject);
                let mut edges: SmallVec<[_; 2]> = smallvec![(*default, self.boolean(true))];
                for &(case, target) in cases.iter().filter(|(_, target)| target != default) {
                    let case = self.constant(self.bits(subject), case);
                    let hit = self.compare(Relation::Eq, subject, case);
                    edges[0].1 = self.binary(Prim::And, edges[0].1, self.not(hit));
                    match edges.iter_mut().find(|(block, _)| *block == target) {
                        Some((_, any)) => *any = self.binary(Prim::Or, *any, hit),
                        None => edges.push((target, hit)),
                    }
                }
                // These conditions use the subject many times, and the switch only once. So they
                // allow too much, and may pass only for those of the very same switch.
                if self.is_indefinite(subject) && edges.len() > 1 {
                    let cases: BTreeSet<u128> = cases.iter().map(|&(case, _)| case).collect();
                    let cases = cases.into_iter().map(|it| self.constant(self.bits(subject), it));
                    let operands: Vec<Term> = cases.chain([subject]).collect();
                    let mark = self.opaque(&"a switch".into(), 1, &operands);
                    edges.iter_mut().for_each(|edge| edge.1 = self.binary(Prim::And, edge.1, mark));
                }
                edges
            }
            Terminator::Return(_) | Terminator::Unreachable => SmallVec::new(),
        }
    }
}
