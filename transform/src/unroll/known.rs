//! Values that are constants, or constant offsets into an object.

use pipeproof_ir::{
    Block, Cfg, Function, Inst, Object, Op, Prim, Relation, Terminator, Value, ValueKind,
};
use rustc_hash::FxHashMap;

/// A number, added to the address of `base` if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Known {
    pub(super) base: Option<Object>,
    pub(super) bits: u128,
}

/// What is known of the variables that have been seen so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Knowns(FxHashMap<Value, Known>);

impl Knowns {
    /// Those that depend on no phi.
    pub(super) fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut this = Self::default();
        for &block in cfg.order() {
            function.blocks[block].insts.iter().for_each(|inst| this.learn(function, inst));
        }
        this
    }

    pub(super) fn of(&self, function: &Function, value: Value) -> Option<Known> {
        match function.values[value].kind {
            ValueKind::Constant(bits) => Some(Known { base: None, bits }),
            ValueKind::Address(object) => Some(Known { base: Some(object), bits: 0 }),
            ValueKind::Undefined => None,
            ValueKind::Variable => self.0.get(&value).copied(),
        }
    }

    pub(super) fn number(&self, function: &Function, value: Value) -> Option<u128> {
        self.of(function, value).filter(|known| known.base.is_none()).map(|known| known.bits)
    }

    fn set(&mut self, value: Value, known: Option<Known>) {
        match known {
            Some(known) => self.0.insert(value, known),
            None => self.0.remove(&value),
        };
    }

    /// Takes the phis of `block`, which is entered from one of `predecessors`.
    pub(super) fn enter(&mut self, function: &Function, block: Block, predecessors: &[Block]) {
        let merge = |phi: &pipeproof_ir::Phi| {
            let inputs = predecessors.iter().map(|&from| self.of(function, phi.input(from)?));
            (phi.result, inputs.reduce(|a, b| a.filter(|_| a == b)).flatten())
        };
        let merged: Vec<_> = function.blocks[block].phis.iter().map(merge).collect();
        merged.into_iter().for_each(|(value, known)| self.set(value, known));
    }

    /// Runs `inst`.
    pub(super) fn learn(&mut self, function: &Function, inst: &Inst) {
        if let Op::Prim(prim) = inst.op {
            self.set(inst.results[0], self.evaluate(function, prim, inst));
        }
    }

    fn evaluate(&self, function: &Function, prim: Prim, inst: &Inst) -> Option<Known> {
        if prim == Prim::Select {
            let arm = if self.number(function, inst.args[0])? == 1 { 1 } else { 2 };
            return self.of(function, inst.args[arm]);
        }
        let mut args = [Known { base: None, bits: 0 }; 3];
        for (known, &arg) in args.iter_mut().zip(&inst.args) {
            *known = self.of(function, arg)?;
        }
        let base = match (prim, args.map(|known| known.base)) {
            // Processors differ in the NaNs that they make, so floats are left to run time.
            (Prim::Float(_), _) => return None,
            (_, [None, None, None]) => None,
            (Prim::Copy | Prim::Add | Prim::Sub, [base, None, _]) => base,
            (Prim::Add, [None, base, _]) => base,
            (Prim::Sub | Prim::Compare(Relation::Eq | Relation::Ne), [a, b, _]) if a == b => None,
            _ => return None,
        };
        let [first_bits, bits] = [inst.args[0], inst.results[0]].map(|value| function.bits(value));
        Some(Known { base, bits: prim.evaluate(args.map(|known| known.bits), first_bits, bits) })
    }

    /// Where a branch or a switch goes, if that is known.
    pub(super) fn target(&self, function: &Function, terminator: &Terminator) -> Option<Block> {
        match terminator {
            Terminator::Branch { condition, then, otherwise } => {
                Some(if self.number(function, *condition)? == 1 { *then } else { *otherwise })
            }
            Terminator::Switch { value, cases, default } => {
                let number = self.number(function, *value)?;
                Some(cases.iter().find(|(case, _)| *case == number).map_or(*default, |case| case.1))
            }
            _ => None,
        }
    }
}
