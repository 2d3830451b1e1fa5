//! A name for a fault that other hits on the same bug will share.
//!
//! An access out of order is the scheduler's fault, whatever the expander, and what tells such
//! bugs apart is which dependence was missed. Any other fault is the expander's, and what tells
//! those apart is the part of the code that it was writing. The target is in neither.

use pipeproof_interp::{Difference, Explanation, Fault, Instance, Path};
use pipeproof_ir::{Block, Cfg, Function, Line, Loops, Tag};
use pipeproof_verdict::FaultKind;
use pipeproof_verdict::raw::Found;

use crate::llc::Expander;

const MAX_WORDS: usize = 10;

pub(crate) fn of(
    witness: &Found,
    before: &Function,
    after: &Function,
    shape: Option<Expander>,
) -> String {
    let expander = expander(shape);
    if matches!(witness.divergence.difference, Difference::Misleading { .. }) {
        return format!("{expander}-{}", FaultKind::MisleadingMemoryOperand);
    }
    let Some(explanation) = &witness.explanation else { return format!("{expander}-unexplained") };
    let Fault::Reordered { first, second, .. } = &explanation.fault else {
        let kind = match explanation.kind() {
            FaultKind::StaleValue
            | FaultKind::EarlyValue
            | FaultKind::WrongOperand
            | FaultKind::ChangedConstant => "wrong-value".into(),
            kind => kind.to_string(),
        };
        return format!(
            "{expander}-{kind}-{}",
            region(after, explanation, &witness.divergence.path)
        );
    };
    let scheduler = if shape == Some(Expander::Window) { "window" } else { "swing" };
    if first.iteration == second.iteration {
        format!("{scheduler}-{}-in-one-iteration", explanation.kind())
    } else if are_apart_for_one_iteration(before, first, second) {
        format!("{scheduler}-alias-scope-across-iterations")
    } else {
        format!("{scheduler}-{}-across-iterations", explanation.kind())
    }
}

pub(crate) fn ill_formed(shape: Option<Expander>) -> String {
    format!("{}-{}", expander(shape), FaultKind::IllFormed)
}

fn expander(shape: Option<Expander>) -> String {
    shape.map_or("unpipelined".into(), |shape| shape.to_string())
}

fn are_apart_for_one_iteration(before: &Function, first: &Instance, second: &Instance) -> bool {
    let has = |instance: &Instance, tag: Tag| {
        let insts = before.blocks.values().flat_map(|block| &block.insts);
        let accesses = insts.filter(|it| it.line == instance.line).filter_map(|it| it.access());
        accesses.into_iter().any(|access| access.tags.contains(&tag))
    };
    let mut promises = before.apart.iter().filter(|it| it.within.is_some()).map(|it| it.tags);
    promises.any(|[x, y]| has(first, x) && has(second, y) || has(first, y) && has(second, x))
}

/// Where the fault is, as seen from the kernel.
fn region(after: &Function, explanation: &Explanation, path: &Path) -> &'static str {
    let cfg = Cfg::new(after);
    let loops = Loops::new(&cfg);
    let is_in_loop = |block: Block| loops.innermost(block).is_some();
    let block = block_at(after, explanation.line);
    let mut ahead = Vec::from_iter(block);
    let mut next = 0;
    while let Some(&block) = ahead.get(next) {
        let mut successors = after.blocks[block].terminator.successors();
        successors.retain(|successor| !ahead.contains(successor));
        ahead.extend(successors);
        next += 1;
    }
    if loops.all().is_empty() {
        "with-no-kernel"
    } else if block.is_some_and(is_in_loop) {
        "in-kernel"
    } else if ahead.into_iter().any(is_in_loop) {
        "before-kernel"
    } else if path.0.iter().any(|stretch| is_in_loop(stretch.block)) {
        "after-kernel"
    } else {
        "when-kernel-is-skipped"
    }
}

pub(crate) fn block_at(function: &Function, line: Line) -> Option<Block> {
    let holds = |&block: &Block| {
        let data = &function.blocks[block];
        data.terminator_line == line
            || data.phis.iter().any(|phi| phi.line == line)
            || data.insts.iter().any(|inst| inst.line == line)
    };
    function.blocks.keys().find(holds)
}

/// The first words of `text` that have no digit, in a form that can name a folder.
pub(crate) fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_numeric()));
    let mut slug = words.take(MAX_WORDS).collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(120);
    slug
}
