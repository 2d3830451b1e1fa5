//! What a function hands over when it returns, and where it returns to.
//!
//! Beside the result registers, a return gives the change in each register that has to be preserved,
//! in the stack pointer, and in the return address. In a right function these come to zero.

use pipeproof_contract::Contract;
use pipeproof_ir::{
    Cfg, Definition, Definitions, Function, Line, Op, Prim, Terminator, Type, Value, signed,
};
use pipeproof_isa::{Expr, pattern};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Place};
use super::registers::verbatim;
use super::{Lowering, Refusal};
use crate::action::Action;
use crate::machine::{Machine, names};

/// Effects that hold where a return goes and where it should, until that has been checked.
const TO_CALLER: &str = "returns to the caller";
const WITHIN_FILE: &str = "returns within the file";

/// Without a contract, it is all that the convention allows. After a fragment, any may be read.
pub(super) fn registers(machine: &Machine, graph: &Graph, contract: &Contract) -> Vec<String> {
    let is_fragment = graph.actions().any(|(action, _)| matches!(action, Action::End));
    match contract.returns() {
        Some(stated) => stated.into_iter().map(|(name, _)| name.into()).collect(),
        None => names(if is_fragment { machine.all } else { machine.results }).collect(),
    }
}

impl<'e> Lowering<'_> {
    /// Returns to `address`.
    pub(super) fn leave(&'e self, place: &Place, address: Expr<'e>) {
        let expect = |name: &str, expected| {
            self.emitter.emit(Op::Effect(name.into()), &[address, expected], &[])
        };
        if let Some(back) = place.returning() {
            expect(WITHIN_FILE, self.emitter.expr(self.return_addresses.borrow()[&back]));
            return self.jump(&back);
        }
        let link = self.at_entry("lr")[0];
        expect(TO_CALLER, link);
        self.hand_over(address - link);
    }

    /// Ends the function, this far from the address that it was to return to.
    pub(super) fn hand_over(&'e self, astray: Expr<'e>) {
        let result = |name: &str, value: Expr<'e>| {
            let copy =
                self.emitter.emit(Op::Prim(Prim::Copy), &[value], &[Type::int(value.bits())])[0];
            self.emitter.builder.borrow_mut().function.values[copy.value].name =
                Some(verbatim(name));
            copy.value
        };
        let spelt = |name: &str| {
            if pattern::matches("q#", name) && !self.module.machine.is_thumb() {
                name.replace('q', "v")
            } else {
                name.into()
            }
        };
        let mut results = Vec::new();
        for name in &self.results {
            results.extend(self.read_named(name).into_iter().map(|it| result(&spelt(name), it)));
        }
        for name in names(self.module.machine.preserved) {
            let change = self.read_named(&name)[0] - self.at_entry(&name)[0];
            results.push(result(&format!("the change in {name}"), change));
        }
        // `unpopped` finds this by its position.
        results.push(result("the change in sp", self.stack_depth()));
        results.push(result("the change in the return address", astray));
        self.terminate(Terminator::Return(results));
    }
}

/// The line of an exit at which the stack pointer may be below that of the entry. What runs next can
/// then read the frame, which is not compared.
pub(super) fn unpopped(function: &Function) -> Option<Line> {
    let definitions = Definitions::new(function, &Cfg::new(function));
    let definition = |value: Value| match definitions.of(value) {
        Some(Definition::Inst(site)) => Some(function.inst(site)),
        _ => None,
    };
    function.blocks.values().find_map(|block| {
        let Terminator::Return(results) = &block.terminator else { return None };
        let mut change = results[results.len() - 2];
        let line = definition(change).map_or(function.line, |it| it.line);
        while let Some(copy) = definition(change).filter(|it| matches!(it.op, Op::Prim(Prim::Copy)))
        {
            change = copy.args[0];
        }
        let known = function.constant(change).map(|it| signed(it, function.bits(change)));
        known.is_none_or(|it| it < 0).then_some(line)
    })
}

/// Drops the effects that `leave` made. Gives the line of a return out of the function that may go
/// elsewhere than to its caller. `reloads` has what was saved in a frame that is memory.
pub(super) fn check_returns(
    function: &mut Function,
    reloads: &FxHashMap<Value, Value>,
) -> Result<Option<Line>, Refusal> {
    let definitions = Definitions::new(function, &Cfg::new(function));
    let is_only = |address: Value, expected: Value| {
        let (mut pending, mut seen) = (vec![address], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if value == expected || !seen.insert(value) {
                continue;
            }
            match (reloads.get(&value), definitions.of(value)) {
                (Some(&saved), _) => pending.push(saved),
                (_, Some(Definition::Phi(block, position))) => {
                    pending
                        .extend(function.blocks[block].phis[position].inputs.iter().map(|it| it.1));
                }
                (_, Some(Definition::Inst(site))) => match &function.inst(site).op {
                    Op::Prim(Prim::Copy) => pending.push(function.inst(site).args[0]),
                    Op::Effect(name) if pattern::matches("{PAC,AUT}I?SP", name) => {
                        pending.push(function.inst(site).args[0])
                    }
                    _ => return false,
                },
                _ => return false,
            }
        }
        true
    };
    let is = |op: &Op, name: &str| matches!(op, Op::Effect(it) if &**it == name);
    let insts = || function.blocks.values().flat_map(|block| &block.insts);
    let astray = |name| {
        insts().find(|it| is(&it.op, name) && !is_only(it.args[0], it.args[1])).map(|it| it.line)
    };
    if let Some(line) = astray(WITHIN_FILE) {
        return Err(Refusal::new(
            line,
            "this return may not go back to the `bl` that it came from",
        ));
    }
    let stray = astray(TO_CALLER);
    for block in function.blocks.values_mut() {
        block.insts.retain(|it| !is(&it.op, TO_CALLER) && !is(&it.op, WITHIN_FILE));
    }
    Ok(stray)
}
