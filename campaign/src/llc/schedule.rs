//! The Swing scheduler's stages and cycles, which llc can print in place of expanding them.

use super::text::{self, Block};

/// What makes llc do so.
pub(crate) const ANNOTATE: &str = "-pipeliner-annotate-for-testing -window-sched=off";

/// When an instruction is issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Issue {
    pub(crate) stage: u32,
    /// From the first cycle of the kernel.
    pub(crate) cycle: u32,
}

/// The issue of each instruction of the block `header`, unless Swing did not schedule it. A branch
/// has none, nor has an access whose offset the scheduler changed.
pub(crate) fn read(annotated: &str, header: u32) -> Option<Vec<Option<Issue>>> {
    let Block { instructions, .. } =
        text::blocks(annotated).into_iter().find(|block| block.number == header)?;
    let label = |instruction: &str| -> Option<(u32, i32)> {
        let (label, _) = instruction.split_once("<mcsymbol Stage-")?.1.split_once('>')?;
        let (stage, cycle) = label.split_once("_Cycle-")?;
        stage.parse().ok().zip(cycle.parse().ok())
    };
    let labels: Vec<_> = instructions.iter().map(|(_, it)| label(it)).collect();
    let first = labels.iter().flatten().map(|&(_, cycle)| cycle).min()?;
    let issue = |(stage, cycle): (u32, i32)| Issue { stage, cycle: cycle.abs_diff(first) };
    Some(labels.into_iter().map(|label| label.map(issue)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cycles_count_from_the_first_which_may_be_negative() {
        let body = "bb.1:\n A post-instr-symbol <mcsymbol Stage-0_Cycle--2>\n\
                    B post-instr-symbol <mcsymbol Stage-3_Cycle-1> :: (load)\n C\nbb.2:\n D\n";
        let issue = |stage, cycle| Some(Issue { stage, cycle });
        assert_eq!(read(body, 1), Some(vec![issue(0, 0), issue(3, 3), None]));
        assert_eq!(read(body, 2), None);
    }
}
