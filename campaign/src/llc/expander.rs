//! Which expander really ran. LLVM falls back from one to another without a word.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::{self, Block};

/// What wrote a pipelined loop, as told from the form that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expander {
    /// An unrolled kernel, beside the original loop.
    Mve,
    /// Prolog blocks with exits to epilog blocks, around a new kernel.
    Classic,
    /// The same, but the kernel is the original block.
    Peel,
    /// A rotation by the window scheduler.
    Window,
}

impl fmt::Display for Expander {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Mve => "mve",
            Self::Classic => "classic",
            Self::Peel => "peel",
            Self::Window => "window",
        })
    }
}

/// What the pipeliner made of one function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pipelining {
    /// The shape of each loop that was pipelined, in no order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shapes: Vec<Expander>,
    /// Each loop's II, as LLVM reports it. The window scheduler reports none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ii: Vec<u32>,
    /// Each loop's number of stages, likewise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<u32>,
    /// How often each MVE kernel is unrolled, as the proof found. Without a proof there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unroll: Vec<u32>,
}

impl Pipelining {
    pub(crate) fn new(loops: &[Expanded], schedules: &[(u32, u32)]) -> Self {
        let mut shapes: Vec<_> = loops.iter().map(|it| it.shape).collect();
        shapes.sort();
        let (ii, stages) = schedules.iter().copied().unzip();
        Self { shapes, ii, stages, unroll: Vec::new() }
    }
}

/// One loop that was pipelined. Blocks keep their numbers through the pipeliner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Expanded {
    /// Its block in BEFORE.
    pub(crate) header: u32,
    pub(crate) shape: Expander,
    /// The blocks of AFTER that stand for it.
    pub(crate) blocks: Vec<u32>,
    /// Its preheader and its exit, which an expander edits too.
    pub(crate) neighbours: Vec<u32>,
}

impl Expanded {
    /// The loops of a function that were pipelined, in the order in which that was done.
    ///
    /// The classic expander deletes the loop's block, and MVE adds a second loop. The window
    /// scheduler uses the classic expander and reports nothing, so where the count of Swing's
    /// schedules leaves a doubt, `is_by_swing` is asked.
    pub(crate) fn find(
        [before, after]: [&str; 2],
        by_swing: usize,
        is_by_swing: impl Fn(u32) -> bool,
    ) -> Vec<Self> {
        let (before, after) = (text::blocks(before), text::blocks(after));
        let loops = before.iter().filter(|block| block.is_loop());
        let mut found: Vec<_> = loops.filter_map(|it| Self::new(it, &before, &after)).collect();
        found.sort_by_key(|it| it.blocks.iter().copied().max());
        let deleted = found.iter().filter(|it| it.shape == Expander::Classic).count();
        let classic = by_swing.saturating_sub(found.len() - deleted);
        for it in found.iter_mut().filter(|it| it.shape == Expander::Classic) {
            if classic == 0 || classic < deleted && !is_by_swing(it.header) {
                it.shape = Expander::Window;
            }
        }
        found
    }

    fn new(original: &Block, before: &[Block], after: &[Block]) -> Option<Self> {
        let header = original.number;
        let preheader =
            before.iter().find(|it| it.number != header && it.successors.contains(&header))?;
        let block = |number| after.iter().find(|it| it.number == number);
        let is_own = |number| number == header || before.iter().all(|it| it.number != number);
        let entry = block(preheader.number)?;
        if entry.successors.contains(&header) {
            return None;
        }
        let (mut reached, mut next) = (vec![entry], 0);
        while let Some(&from) = reached.get(next) {
            for to in from.successors.iter().filter(|&&it| is_own(it)).filter_map(|&it| block(it)) {
                if reached.iter().all(|it| it.number != to.number) {
                    reached.push(to);
                }
            }
            next += 1;
        }
        let has_new_loop = reached[1..].iter().any(|it| it.is_loop() && it.number != header);
        let shape = match block(header) {
            None => Expander::Classic,
            Some(_) if has_new_loop => Expander::Mve,
            Some(_) => Expander::Peel,
        };
        let exits = original.successors.iter().copied().filter(|&it| it != header);
        let neighbours = exits.chain([preheader.number]).collect();
        Some(Self {
            header,
            shape,
            blocks: reached[1..].iter().map(|it| it.number).collect(),
            neighbours,
        })
    }

    /// Which of `loops` a fault is put down to, given its block in AFTER and the loop of BEFORE that
    /// the witness goes wrong in, as far as those are known.
    pub(crate) fn at_fault(
        loops: &[Self],
        block: Option<u32>,
        header: Option<u32>,
    ) -> Option<&Self> {
        let is_among = |blocks: &[u32]| block.is_some_and(|block| blocks.contains(&block));
        (loops.iter().find(|it| is_among(&it.blocks)))
            .or_else(|| loops.iter().find(|it| Some(it.header) == header))
            .or_else(|| loops.iter().find(|it| is_among(&it.neighbours)))
            .or(loops.first().filter(|_| loops.len() == 1))
    }
}

impl fmt::Display for Pipelining {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.shapes.is_empty() {
            return f.write_str("not pipelined");
        }
        f.write_str(&joined(&self.shapes))?;
        let figures = [("II", &self.ii), ("stages", &self.stages), ("unroll", &self.unroll)];
        let mut known = figures.into_iter().filter(|(_, figures)| !figures.is_empty());
        known.try_for_each(|(name, figures)| write!(f, ", {name} {}", joined(figures)))
    }
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A body with the edges `from>to,to`.
    fn body(edges: &str) -> String {
        let block = |(from, to): (&str, &str)| {
            format!("  bb.{from}.body:\n    successors: %bb.{}\n", to.replace(',', "(0x4), %bb."))
        };
        edges.split(' ').filter_map(|it| it.split_once('>')).map(block).collect()
    }

    #[test]
    fn the_blocks_tell_each_loops_shape() {
        use Expander::{Classic, Mve, Peel, Window};
        let before = body("0>1 1>1,2 2>3 3>3,4 4>");
        let find =
            |after, by_swing| Expanded::find([&before, &body(after)], by_swing, |it| it == 3);
        let shapes = |after, by_swing| -> Vec<_> {
            find(after, by_swing).iter().map(|it| (it.header, it.shape)).collect()
        };
        assert_eq!(shapes("0>1 1>1,2 2>3 3>3,4 4>", 0), []);
        assert_eq!(shapes("0>5 5>1 1>1,6 6>2 2>3 3>3,4 4>", 1), [(1, Peel)]);
        assert_eq!(shapes("0>5 5>2 2>3 3>3,4 4>", 1), [(1, Classic)]);
        let both_deleted = "0>5 5>6 6>6,2 2>7 7>8 8>8,4 4>";
        assert_eq!(shapes(both_deleted, 0), [(1, Window), (3, Window)]);
        assert_eq!(shapes(both_deleted, 1), [(1, Window), (3, Classic)]);

        let mixed = find("0>8 8>9,1 9>9,1 1>1,2 2>5 5>6,7 6>6,7 7>4 4>", 2);
        let blamed = |block| Expanded::at_fault(&mixed, Some(block), None).map(|it| it.shape);
        assert_eq!([7, 9, 4, 99].map(blamed), [Some(Classic), Some(Mve), Some(Classic), None]);
    }
}
