//! Lowers each block, one action after another.

use std::collections::BTreeMap;

use pipeproof_ir::{Block, Builder, Op, Terminator};

use super::graph::{Graph, Node, Place};
use super::{Lowering, Refusal, frame};
use crate::Module;
use crate::action::Action;

/// Adds a block for each leader, named by its label or else its line.
pub(super) fn declare(module: &Module, graph: &Graph, out: &mut Builder) -> BTreeMap<Place, Block> {
    let block = |place: &Place| {
        out.line = graph.nodes[place].line;
        let label = module.image.sections[place.at.section].label(place.at.offset);
        (
            place.clone(),
            out.block(label.map_or_else(|| format!("line {}", out.line), |it| it.name.clone())),
        )
    };
    graph.leaders.iter().map(block).collect()
}

impl Lowering<'_> {
    pub(super) fn terminate(&self, terminator: Terminator) {
        self.emitter.builder.borrow_mut().terminate(terminator);
    }

    pub(super) fn jump(&self, to: &Place) {
        self.terminate(Terminator::Jump(self.blocks[to]));
    }

    pub(super) fn lower_blocks(&self) -> Result<(), Refusal> {
        self.jump(&self.graph.start);
        for (leader, &block) in &self.blocks {
            self.emitter.builder.borrow_mut().current = block;
            let mut place = leader.clone();
            loop {
                let node = &self.graph.nodes[&place];
                let refuse = |cause| {
                    Refusal::new(node.line, format_args!("`{}` is not read: {cause}", node.text))
                };
                if !self.lower_node(&place, node).map_err(refuse)? {
                    break;
                }
                place = place.to(node.next);
                if self.blocks.contains_key(&place) {
                    self.jump(&place);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Says whether the current block goes on.
    fn lower_node(&self, place: &Place, node: &Node) -> Result<bool, String> {
        self.emitter.builder.borrow_mut().line = node.line;
        for (position, action) in node.actions.iter().enumerate() {
            match action {
                Action::Compute(operation) => _ = self.compute(operation, None)?,
                &Action::Branch(ref operation, to) => {
                    let then = self.blocks[&place.to(to)];
                    let condition =
                        self.compute(operation, Some(then))?.ok_or("it does not branch")?;
                    let is_last = position + 1 == node.actions.len();
                    let mut out = self.emitter.builder.borrow_mut();
                    let otherwise = match is_last {
                        true => self.blocks[&place.to(node.next)],
                        false => out.block(format!("line {}", node.line)),
                    };
                    out.terminate(match then == otherwise {
                        true => Terminator::Jump(then),
                        false => Terminator::Branch { condition, then, otherwise },
                    });
                    if is_last {
                        return Ok(false);
                    }
                    out.current = otherwise;
                }
                &Action::Jump(to) => self.jump(&place.to(to)),
                Action::Effect(operation) => self.effect(operation)?,
                &Action::Literal { ref registers, from, bytes, is_signed } => {
                    for (register, skipped) in registers.iter().zip(0..) {
                        self.load_literal(register, from.plus(skipped * bytes), bytes, is_signed)?;
                    }
                }
                &Action::Enter(to) => self.enter(&place.entering(to, node.next)),
                &Action::Call { ref callee, is_tail } => self.call(place, callee, is_tail),
                Action::Leave(register) => self.leave(place, self.read_named(register)[0]),
                Action::Trap(name) => {
                    self.emitter.emit(Op::Effect(name.as_str().into()), &[], &[]);
                    self.terminate(Terminator::Unreachable);
                }
                Action::End => self.hand_over(self.emitter.constant(self.pointer_bits(), 1)),
            }
        }
        Ok(node.actions.last().is_none_or(Action::goes_on))
    }

    /// Tells [`frame`] where the stack pointer is, now that it has moved or memory has been accessed.
    pub(super) fn mark_stack(&self, has_moved: bool) {
        let name = if has_moved { frame::MOVED } else { frame::UNMOVED };
        self.emitter.emit(Op::Effect(name.into()), &self.read_named("sp"), &[]);
    }

    pub(super) fn pointer_bits(&self) -> u32 {
        self.module.machine.spec().pointer_bits
    }
}
