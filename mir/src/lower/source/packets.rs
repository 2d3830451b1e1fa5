//! The accesses of Hexagon that llc may put in a packet at another address than they have.

use crate::body::Operand;
use crate::lower::Lowering;
use crate::tables::Description;

/// The bytes of the widest scalar.
const WIDEST: i64 = 8;

impl Lowering<'_> {
    /// Beside the post-increment that gives its base, an access gets the old base, and the step is
    /// added to its offset. llc does not ask whether that is still a multiple of the access's size.
    pub(super) fn check_packets(&self) {
        for inst in self.body.insts_of(|opcode| opcode.ends_with("_io")) {
            let range = self.rules[inst.opcode].description.and_then(Description::first_range);
            let base = inst.operands.windows(2).find_map(|pair| match pair {
                [Operand::Register(base), Operand::Int(_)] => Some(base),
                _ => None,
            });
            let Some((giver, given)) = base.and_then(|it| self.giver(inst, it)) else { continue };
            let is_moved_base = self.body.opcodes[giver.opcode].ends_with("_pi")
                && giver
                    .registers()
                    .filter(|it| it.is_def)
                    .last()
                    .is_some_and(|it| it.name == given);
            let misaligns = |step: i64| range?.holds(step.rem_euclid(WIDEST)).map(|it| !it);
            if is_moved_base && giver.immediates().any(|step| misaligns(step) == Some(true)) {
                let opcode = self.body.opcodes[inst.opcode];
                let cause = format_args!("llc may give {opcode} an offset that it cannot encode");
                self.doubt(inst.line, cause);
            }
        }
    }
}
