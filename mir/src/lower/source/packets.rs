//! The accesses of Hexagon that llc may give another base, and then gets wrong.
//!
//! In a packet with the post-increment that gives its base, an access gets the old base, and the step
//! is added to its offset. Another pass does the same for an `A2_addi`.

use crate::body::{Inst, Operand, Register};
use crate::lower::Lowering;
use crate::lower::origins::Given;

impl<'e> Lowering<'e> {
    pub(super) fn check_packets(&self) {
        let has_offset = |opcode: &str| ["_io", "_ai", "_ur"].iter().any(|it| opcode.ends_with(it));
        for inst in self.body.insts_of(has_offset) {
            let address = inst.operands.windows(2).find_map(|pair| match *pair {
                [Operand::Register(base), Operand::Int(offset)] => Some((base, offset)),
                _ => None,
            });
            if let Some(fault) =
                address.and_then(|(base, offset)| self.rebasing(inst, &base, offset))
            {
                let opcode = self.body.opcodes[inst.opcode];
                self.doubt(inst.line, format_args!("llc may give {opcode} {fault}"));
            }
        }
    }

    /// What goes wrong if `access` gets another base.
    fn rebasing(&self, access: &Inst, base: &Register, offset: i64) -> Option<&'static str> {
        let given @ (giver, name) = self.giver(access, base)?;
        let (opcode, is_moved) = (self.body.opcodes[giver.opcode], self.is_moved_base(given));
        let is_base = |it: &&Register| self.giver(access, it).is_some_and(|it| it.1 == name);
        if (is_moved || opcode == "A2_addi") && access.inputs().filter(is_base).count() > 1 {
            return Some("another value to store");
        } else if is_moved && self.is_predicated(giver) || self.is_moved_in_an_arm(giver) {
            return Some("a step that is not taken");
        } else if !is_moved {
            return None;
        } else if self.body.opcodes[access.opcode].ends_with("_ur") {
            return Some("another shift");
        }
        let (offset, size) =
            (offset.saturating_add(giver.immediates().next()?), self.size(access)?);
        let stores = giver.registers().filter(|it| it.is_def && !it.is_implicit).count() == 1;
        if offset % size != 0 {
            Some("an offset that it cannot encode")
        } else {
            let overlaps = stores && (1 - size..self.size(giver)?).contains(&offset);
            overlaps.then_some("the packet of a store that it overlaps")
        }
    }

    fn is_moved_base(&self, (inst, name): Given) -> bool {
        let last_result = || inst.registers().filter(|it| it.is_def && !it.is_implicit).last();
        self.body.opcodes[inst.opcode].ends_with("_pi")
            && last_result().is_some_and(|it| it.name == name)
    }

    fn is_predicated(&self, inst: &Inst) -> bool {
        inst.inputs().filter_map(Register::as_virtual).any(|it| self.classes[it].name == "predregs")
    }

    /// Whether `inst` is a phi of a base that is moved in a block which llc may predicate.
    fn is_moved_in_an_arm(&self, inst: &Inst) -> bool {
        // It lies between a branch and the phi, of which neither is in a loop of one block.
        let is_arm = |block: usize| {
            let entries = || self.successors.iter().enumerate().filter(|it| it.1.contains(&block));
            let join = self.body.home(inst);
            self.successors[block] == [join]
                && !self.successors[join].contains(&join)
                && entries().count() == 1
                && entries().all(|(from, ways)| ways.len() > 1 && !ways.contains(&from))
        };
        let mut givers = inst.inputs().filter_map(|it| self.giver(inst, it));
        self.is_phi(inst) && givers.any(|it| self.is_moved_base(it) && is_arm(self.body.home(it.0)))
    }

    /// The bytes of an access, which are the unit of its offset or its step.
    fn size(&self, access: &Inst) -> Option<i64> {
        let range = self.rules[access.opcode].description?.first_range()?;
        let unit = [1, 2, 4, 8].into_iter().find(|&it| range.holds(it) == Some(true))?;
        let opcode = self.body.opcodes[access.opcode];
        Some(unit * (self.spec.immediate_scale)(opcode, self.signature.attributes.text))
    }
}
