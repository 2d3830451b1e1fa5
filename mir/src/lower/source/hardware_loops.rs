//! The shapes of hardware loop that later passes do not compile as they are lowered.

use crate::lower::Lowering;
use crate::lower::successors::is_pinned;

/// The most blocks that a branch is followed through. Past that, the worst is assumed.
const MAX_STEPS: usize = 32;

/// The branches that change a counter.
const COUNTING: &str = "BD{N,}Z{8,} ENDLOOP#";

impl Lowering<'_> {
    pub(super) fn check_hardware_loops(&self) {
        for inst in self.body.insts_like(COUNTING).filter(|it| it.blocks().next().is_some()) {
            let (opcode, position) = (self.body.opcodes[inst.opcode], self.body.home(inst));
            // llc deletes such a branch, and what it does to the counter.
            if self.ways_meet(position) || self.is_count_read_on_each_way(inst, position) {
                self.doubt(inst.line, format_args!("both ways from {opcode} meet"));
            }
        }
        for inst in self.body.insts_of(|it| it.starts_with("J2_loop")) {
            if !inst.blocks().all(|it| self.keeps_label(it)) {
                let opcode = self.body.opcodes[inst.opcode];
                self.doubt(inst.line, format_args!("{opcode} names a block that may be removed"));
            }
        }
        self.check_low_overhead_loops();
    }

    /// Whether the successors of a block may lead to one place, with no choice on the way.
    fn ways_meet(&self, position: usize) -> bool {
        let next = |&it: &usize| match self.successors[it][..] {
            [only] if only != it => Some(only),
            _ => None,
        };
        let way = |start| std::iter::successors(Some(start), next).take(MAX_STEPS);
        match self.successors[position][..] {
            [one, other] => {
                [one, other].into_iter().any(|it| way(it).count() == MAX_STEPS)
                    || way(one).any(|block| way(other).any(|it| it == block))
            }
            ref others => others.len() < 2,
        }
    }

    /// Whether the block numbered `number` is sure to have a label in the assembly.
    fn keeps_label(&self, number: u32) -> bool {
        self.positions.get(&number).is_some_and(|position| {
            is_pinned(&self.body.blocks[*position]) || self.successors[*position].contains(position)
        })
    }
}
