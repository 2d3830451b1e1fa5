//! Which of AFTER's accesses stand for several of BEFORE's.

use pipeproof_checker::{Certificate, Step};
use pipeproof_ir::{Function, Site};
use rustc_hash::FxHashMap;

use crate::outcome::Feature;

/// Into how many equal parts some accesses are split.
pub(crate) type Pieces = FxHashMap<Site, u32>;

pub(crate) fn pieces(after: &Function, certificate: &Certificate) -> Result<Pieces, Feature> {
    let mut counts = Pieces::default();
    let cuts = certificate.cuts.iter().map(|(&block, (_, paths))| (block, paths));
    for (block, paths) in cuts.chain([(after.entry(), &certificate.entry)]) {
        let mut open = vec![Site { block, index: 0 }];
        for step in &paths.steps {
            let at = open.pop().expect("the checker has seen each step follow a path");
            let count = match step {
                Step::Match(_) | Step::Disabled => 1,
                Step::Pieces(positions) => positions.len() as u32,
                Step::Extend(..) | Step::Split => {
                    open.extend(std::iter::repeat_n(at, if *step == Step::Split { 2 } else { 1 }));
                    continue;
                }
                Step::Branch(taken) => {
                    open.extend(taken.iter().rev().map(|&block| Site { block, index: 0 }));
                    continue;
                }
                Step::Arrive(_) | Step::Exit | Step::Infeasible => continue,
                Step::Cases(_)
                | Step::Rewrite(..)
                | Step::Recompute(_)
                | Step::Divide(..)
                | Step::Pass => {
                    return Err(Feature::SettledValues);
                }
            };
            let mut rest = after.insts(at.block).skip(at.index as usize);
            let (site, _) = rest.find(|(_, inst)| !inst.is_pure()).expect("it was matched");
            if *counts.entry(site).or_insert(count) != count {
                return Err(Feature::Pieces);
            }
            open.push(Site { index: site.index + 1, ..site });
        }
    }
    counts.retain(|_, count| *count > 1);
    Ok(counts)
}
