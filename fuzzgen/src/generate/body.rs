//! One innermost loop: its blocks, its phis and its exit.

use pipeproof_ir::{Block, Prim, Relation, Terminator, Type, Value};

use super::Generator;
use super::counter::{Counter, negated};
use super::memory::Stream;
use crate::choose::Choose;
use crate::sizes;

/// What a phi gets on the back edge.
#[derive(Clone, Copy)]
pub(super) enum Next {
    Value(Value),
    /// Its own value, plus this.
    Step(i64),
    /// Its own value, combined with one of the loop's.
    Accumulate,
    /// Any of the loop's values.
    Any,
    /// What the phi before it gets.
    Same,
}

#[derive(Clone, Copy)]
pub(super) struct Carry {
    pub(super) value: Value,
    pub(super) start: Value,
    pub(super) next: Next,
}

pub(super) struct Body<'g, 'c, 'd> {
    pub(super) function: &'g mut Generator<'c, 'd>,
    header: Block,
    pub(super) counter: Counter,
    pub(super) phis: Vec<Carry>,
    pub(super) streams: Vec<Option<Stream>>,
    /// The values of the function's two types that the loop has so far.
    pub(super) values: Vec<Value>,
    /// Those of them that nothing reads yet.
    pub(super) unread: Vec<Value>,
    pub(super) has_effects: bool,
}

/// Adds a loop after the current block, and makes the block after that current.
pub(super) fn add_loop(function: &mut Generator, name: &str) {
    let counter = function.counter();
    let guard = function.builder.current;
    let is_tested_at_top = function.choices.percent(sizes::TESTED_AT_TOP);
    let has_detour = !is_tested_at_top && function.choices.percent(sizes::TWO_ENTRIES);
    let detour = has_detour.then(|| function.builder.block(format!("{name}.retry")));
    let Counter { start, bound, relation, .. } = counter;
    let runs = (!is_tested_at_top)
        .then(|| function.prim("runs", Prim::Compare(relation), Type::BOOL, &[start, bound]));
    let header = function.builder.block(name);
    function.builder.current = header;
    let mut body = Body {
        streams: vec![None; function.arrays.len()],
        has_effects: function.choices.percent(sizes::HAS_EFFECTS),
        function,
        header,
        counter,
        phis: Vec::new(),
        values: Vec::new(),
        unread: Vec::new(),
    };
    let top_test = is_tested_at_top.then(|| (body.test(counter.value), body.split(name)));
    body.fill(name, is_tested_at_top);
    let stepped = body.function.with_constant("i", Prim::Add, counter.value, counter.stride);
    body.phis.push(Carry { value: counter.value, start, next: Next::Value(stepped) });
    let back = body.back_edge_values();
    let ((condition, continues_on), onward) =
        top_test.unwrap_or_else(|| (body.test(stepped), header));

    let outs = body.live_outs(is_tested_at_top, &back);
    let Body { function, phis, .. } = body;
    let (latch, exit) = (function.builder.current, function.builder.block(format!("{name}.end")));
    let exiting = if is_tested_at_top { header } else { latch };
    let (then, otherwise) = if continues_on { (onward, exit) } else { (exit, onward) };
    let enter = |otherwise| {
        let guarded = |condition| Terminator::Branch { condition, then: header, otherwise };
        runs.map_or(Terminator::Jump(header), guarded)
    };
    let blocks = &mut function.builder.function.blocks;
    blocks[latch].terminator = Terminator::Jump(header);
    blocks[exiting].terminator = Terminator::Branch { condition, then, otherwise };
    blocks[guard].terminator = enter(detour.unwrap_or(exit));
    let detour = detour.map(|block| (block, add_detour(function, counter, block, [header, exit])));
    function.builder.current = header;
    for (phi, &next) in phis.iter().zip(&back) {
        let is_counter = phi.value == counter.value;
        let other = detour.map(|(block, last)| (block, if is_counter { last } else { phi.start }));
        function
            .builder
            .phi(phi.value, [(guard, phi.start), (latch, next)].into_iter().chain(other).collect());
    }
    let skipping = detour.map_or(guard, |(block, _)| block);
    function.builder.current = exit;
    let known = function.results.len();
    for out in outs {
        let ty = function.ty(out);
        let mut result = out;
        if !is_tested_at_top {
            let skipped = function.invariant(ty);
            result = function.variable("out", ty);
            function.builder.phi(result, vec![(skipping, skipped), (latch, out)]);
        }
        function.results.push(result);
    }
    function.inputs.extend(&function.results[known..]);
}

/// A second way into a loop that has no trips to make, to make one. Gives the counter's start.
fn add_detour(
    function: &mut Generator,
    counter: Counter,
    block: Block,
    [then, otherwise]: [Block; 2],
) -> Value {
    function.builder.current = block;
    let operands = [function.inputs[0], function.invariant(function.types[0])];
    let condition = function.prim("anyway", Prim::Compare(Relation::Ult), Type::BOOL, &operands);
    function.builder.terminate(Terminator::Branch { condition, then, otherwise });
    function.with_constant("last", Prim::Sub, counter.bound, counter.stride)
}

impl Body<'_, '_, '_> {
    /// How many operations it will have if it is ended now.
    fn length(&self) -> usize {
        let blocks = self.function.builder.function.blocks.iter();
        let written: usize = blocks
            .filter(|&(block, _)| block >= self.header)
            .map(|(_, data)| data.insts.len())
            .sum();
        let owed =
            self.phis.iter().filter(|phi| matches!(phi.next, Next::Step(_) | Next::Accumulate));
        written + owed.count() + 2
    }

    /// Goes on in a new block.
    fn split(&mut self, name: &str) -> Block {
        let block = self.function.builder.block(format!("{name}.rest"));
        self.function.builder.terminate(Terminator::Jump(block));
        self.function.builder.current = block;
        block
    }

    fn fill(&mut self, name: &str, is_split: bool) {
        let choices = &mut *self.function.choices;
        let long = *sizes::OPERATIONS.start()..=sizes::OPERATIONS.end() - sizes::ENDING;
        let range = if choices.percent(sizes::SHORT) { sizes::SHORT_OPERATIONS } else { long };
        let target = choices.between(range);
        let mut splits = !is_split && choices.percent(sizes::TWO_BLOCKS);
        let (recurs, groups) =
            (choices.percent(sizes::MEMORY_RECURRENCE), choices.between(sizes::CARRIED));
        (0..groups.min(target / 3)).for_each(|_| self.add_phis());
        let recurrence = recurs.then(|| self.open_recurrence());
        self.load();
        while self.length() < target {
            // Near the limit, only choices of one operation are safe.
            let has_room =
                self.length() + sizes::LONGEST_CHOICE + sizes::ENDING <= *sizes::OPERATIONS.end();
            match self.function.choices.between(0..=19) {
                _ if !has_room => self.combine_unread(),
                0..=4 if self.unread.len() < 4 => self.load(),
                5 | 6 => self.store(),
                7 if self.has_effects => self.call(),
                8 if std::mem::take(&mut splits) => drop(self.split(name)),
                _ => self.arithmetic(),
            }
        }
        if let Some(recurrence) = recurrence {
            self.close_recurrence(recurrence);
        }
    }

    /// Adds one of the patterns of phis.
    fn add_phis(&mut self) {
        let function = &mut *self.function;
        let ty = function.choices.pick(&function.types);
        let pattern = function.choices.between(0..=7);
        let length = match pattern {
            4 => function.choices.between(sizes::PHI_CHAIN),
            5 => function.choices.between(sizes::PHI_CYCLE),
            6 => 2,
            _ => 1,
        };
        let values: Vec<Value> = (0..length).map(|_| function.variable("r", ty)).collect();
        for (position, &value) in values.iter().enumerate() {
            let next = match (pattern, position) {
                (0..=2, _) => Next::Accumulate,
                (4, 1..) | (5, _) => Next::Value(values[(position + length - 1) % length]),
                (6, 1) => Next::Same,
                (7, _) => Next::Value(function.invariant(ty)),
                _ => Next::Any,
            };
            self.phis.push(Carry { value, start: function.invariant(ty), next });
            self.values.push(value);
            if !matches!(next, Next::Accumulate) {
                self.unread.push(value);
            }
        }
    }

    fn back_edge_values(&mut self) -> Vec<Value> {
        let mut back: Vec<Value> = Vec::new();
        for Carry { value, next, .. } in self.phis.clone() {
            let ty = self.function.ty(value);
            back.push(match next {
                Next::Value(next) => next,
                Next::Step(stride) => self.function.with_constant("p", Prim::Add, value, stride),
                Next::Accumulate => self.combine(value),
                Next::Any => self.operand(ty),
                Next::Same => back[back.len() - 1],
            });
        }
        back
    }

    /// The exit condition, and the value of it on which the loop goes on.
    fn test(&mut self, counter: Value) -> (Value, bool) {
        let Counter { bound, relation, .. } = self.counter;
        let function = &mut *self.function;
        let exits_on_data =
            !self.values.is_empty() && function.choices.percent(sizes::EXITS_ON_DATA);
        let continues_on = exits_on_data || !function.choices.percent(25);
        let relation = if continues_on { relation } else { negated(relation) };
        let counted = function.prim("more", Prim::Compare(relation), Type::BOOL, &[counter, bound]);
        if !exits_on_data {
            return (counted, continues_on);
        }
        let flag = self.condition();
        (self.function.prim("more", Prim::And, Type::BOOL, &[counted, flag]), true)
    }

    /// What is used after the loop: each value that would otherwise be dead, and some phis.
    fn live_outs(&mut self, is_tested_at_top: bool, back: &[Value]) -> Vec<Value> {
        let mut outs = if is_tested_at_top { Vec::new() } else { self.unread.clone() };
        for (phi, next) in self.phis.iter().zip(back) {
            let is_scalar = self.function.ty(phi.value) != self.function.builder.pointer();
            let is_wanted = is_tested_at_top && self.unread.contains(next)
                || self.function.choices.percent(sizes::PHI_USED_AFTER);
            if is_scalar && is_wanted && !outs.contains(&phi.value) {
                outs.push(phi.value);
            }
        }
        outs
    }
}
