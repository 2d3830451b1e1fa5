//! Calls that may leave a block in the middle, and the landing pads that they go to.
//!
//! llc's verifier takes every edge to start at the end of its block. So does the lowering, as far
//! as plain arithmetic goes, and whatever could show the difference is a caveat.

use pipeproof_ir::{Cfg, Line, Op, Type};
use pipeproof_isa::piece_widths;
use rustc_hash::FxHashMap;

use super::{Lowering, Wide};
use crate::body::{Block, Inst};
use crate::text;

/// The first call of a block after which the rest may not run.
struct EarlyExit {
    line: Line,
    /// The positions of the blocks that it may go to.
    targets: Vec<usize>,
    /// Those of the successors that control gets to only by way of the block's end.
    sequels: Vec<usize>,
}

/// The early exits of a function, by the positions of their blocks.
pub(super) struct EarlyExits(FxHashMap<usize, EarlyExit>);

impl<'e> Lowering<'e> {
    fn is_unwind_label(&self, inst: &Inst) -> bool {
        self.body.opcodes[inst.opcode] == "EH_LABEL"
    }

    fn pads_of(&self, block: &Block) -> impl Iterator<Item = u32> {
        let is_pad = |number: &u32| self.source(*number).is_some_and(|it| it.is_landing_pad);
        block.successors.iter().flatten().copied().filter(is_pad)
    }

    /// The call that may unwind to the landing pads of `block`: the last within its labels.
    fn unwinding_call<'b>(&self, block: &'b Block<'e>) -> Option<&'b Inst<'e>> {
        self.pads_of(block).next()?;
        let end = block.insts.iter().rposition(|it| self.is_unwind_label(it));
        let insts = &block.insts[..end.filter(|&end| end > 0).unwrap_or(block.insts.len())];
        insts.iter().rfind(|it| it.has_mask() || self.body.opcodes[it.opcode] == "INLINEASM")
    }

    /// Only one call is taken to unwind, and llc puts the copies for a pad's phis before the last.
    pub(super) fn check_unwinding(&self) {
        for block in self.body.blocks.iter().filter(|it| self.pads_of(it).next().is_some()) {
            let labels = block.insts.iter().rev().filter(|it| self.is_unwind_label(it));
            let start = labels.map(|it| it.line).nth(1).unwrap_or(block.line);
            let mut calls = block.insts.iter().filter(|it| it.line > start && it.has_mask());
            if let Some(second) = calls.nth(1) {
                self.doubt(second.line, format_args!("a call follows another that may unwind"));
            }
        }
    }

    /// The landing pads that `inst` may unwind to.
    pub(super) fn landing_pads(&self, inst: &Inst) -> Vec<pipeproof_ir::Block> {
        let block = self.source_block();
        let unwinds = self.unwinding_call(block).is_some_and(|it| it.line == inst.line);
        self.pads_of(block).filter(|_| unwinds).map(|number| self.block(number)).collect()
    }

    /// Starts a landing pad. The unwinder goes to its label, with values of its own in some registers.
    pub(super) fn land(&'e self, pad: &Block) {
        let label = pad.insts.iter().find(|it| self.is_unwind_label(it));
        let skipped = pad.insts.iter().take_while(|it| label.is_some_and(|to| it.line < to.line));
        for inst in skipped.filter(|it| !self.is_phi(it)) {
            let opcode = self.body.opcodes[inst.opcode];
            self.doubt(inst.line, format_args!("{opcode} comes before the label of a landing pad"));
        }
        let names = Vec::from_iter(label.into_iter().flat_map(Inst::symbols).map(|it| it.name));
        let place = self.emitter.constant(1, 0).barrier(&format!("{names:?}"));
        let token = self.emitter.emit(Op::Call("landing pad".into()), &[place], &[Type::int(64)]);
        for &live_in in &pad.live_ins {
            let (register, name) = (&self.physicals[live_in], self.body.physicals[live_in]);
            // Each has a value of its own, whichever others are listed and in whatever order.
            let value = token[0] + text::digest(name).cast_signed();
            let piece = |bits| if bits < 64 { value.extract(0, bits) } else { value.zext(bits) };
            let pieces: Wide =
                piece_widths(register.bits()).map(|bits| piece(bits).barrier(name)).collect();
            self.write_fields(register, &pieces);
        }
    }

    pub(super) fn early_exits(&self, cfg: &Cfg) -> EarlyExits {
        let mut exits = FxHashMap::default();
        for (position, block) in self.body.blocks.iter().enumerate() {
            let jumps = || block.insts.iter().filter(|it| it.has_mask() && it.blocks().count() > 0);
            let first = jumps().chain(self.unwinding_call(block)).map(|it| it.line).min();
            let Some(line) = first else { continue };
            let numbers = jumps().flat_map(Inst::blocks).chain(self.pads_of(block));
            let targets = Vec::from_iter(numbers.filter_map(|it| self.positions.get(&it).copied()));
            let others = self.successors[position].iter().filter(|it| !targets.contains(it));
            let sequels = others.copied().collect();
            exits.insert(position, EarlyExit { line, targets, sequels });
        }
        if exits.is_empty() {
            return EarlyExits(exits);
        }
        let mut entrances = vec![Vec::new(); self.starts.len()];
        for (from, successors) in self.successors.iter().enumerate() {
            let is_entrance = |&&to: &&usize| {
                cfg.position(self.starts[from]).is_some()
                    && !cfg.dominates(self.starts[to], self.starts[from])
            };
            successors.iter().filter(is_entrance).for_each(|&to| entrances[to].push(from));
        }
        for (position, exit) in &mut exits {
            exit.sequels.retain(|&it| entrances[it].iter().all(|from| from == position));
        }
        EarlyExits(exits)
    }
}

impl EarlyExits {
    /// Whether control may get to the block `user` without running `line` of the block `home`,
    /// which dominates it. For a phi, `user` is where the input comes from and `phi` its own block.
    pub(super) fn may_skip(
        &self,
        (home, line): (usize, Line),
        (user, phi): (usize, Option<usize>),
        dominates: impl Fn(usize, usize) -> bool,
    ) -> bool {
        self.0.get(&home).filter(|exit| exit.line < line).is_some_and(|exit| match user == home {
            true => phi.is_some_and(|it| exit.targets.contains(&it)),
            false => !exit.sequels.iter().any(|&it| dominates(it, user)),
        })
    }
}
