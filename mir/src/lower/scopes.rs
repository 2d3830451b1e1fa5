//! What alias scopes promise, and for how long.

use pipeproof_ir::{Block, Cfg, Loops};
use rustc_hash::FxHashMap;

use super::described::Descriptions;
use crate::body::MemoryOperand;
use crate::llvm::{Declared, Metadata};

/// A promise that two classes are apart, with the block that ends it if one does.
pub(super) type Promise = Option<Option<Block>>;

/// The `!alias.scope` and the `!noalias` of an operand.
pub(super) type Lists<'e> = [Option<&'e str>; 2];

pub(super) fn lists<'e>(operand: &MemoryOperand<'e>) -> Option<Lists<'e>> {
    operand.scopes.or(operand.noalias).map(|_| [operand.scopes, operand.noalias])
}

/// The scopes that an access is in, each with its domain, and those that it keeps out of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ScopeClass<'e> {
    inside: Vec<(&'e str, &'e str)>,
    outside: Vec<&'e str>,
}

impl ScopeClass<'_> {
    pub(super) fn name(&self) -> String {
        let inside: Vec<_> = self.inside.iter().map(|&(scope, _)| scope).collect();
        format!("alias.scope({}) noalias({})", inside.join(" "), self.outside.join(" "))
    }
}

pub(super) struct Scopes<'s, 'e> {
    metadata: &'s Metadata<'e>,
    /// For each scope that begins more than once, the block where it does, if that is clear.
    renewed: FxHashMap<&'e str, Option<Block>>,
}

impl<'s, 'e> Scopes<'s, 'e> {
    /// As a later pass sees them, which knows nothing of where one begins.
    pub(super) fn everlasting(metadata: &'s Metadata<'e>) -> Self {
        Self { metadata, renewed: FxHashMap::default() }
    }

    pub(super) fn new(all: &'s Descriptions<'e>, cfg: &Cfg, loops: &Loops) -> Option<Self> {
        let lowering = all.lowering;
        let around = |block| loops.innermost(block).map(|found| found.header);
        // One block of the IR may have become several, of which the first is entered on each visit.
        let first_block = |label| {
            let blocks = lowering.body.blocks.iter().zip(&lowering.starts);
            let all: Vec<Block> =
                blocks.filter(|(it, _)| it.ir_block == Some(label)).map(|(_, &it)| it).collect();
            let leads = |&first: &Block| {
                all.iter().all(|&it| cfg.dominates(first, it) && around(it) == around(first))
            };
            all.iter().copied().find(leads).filter(|&first| around(first).is_some())
        };
        let renewed =
            all.ir.declarations()?.into_iter().filter_map(|(scope, declared)| match declared {
                Declared::Once => None,
                Declared::EachVisit(label) => Some((scope, first_block(label))),
                Declared::Unclear => Some((scope, None)),
            });
        Some(Self { metadata: &all.ir.metadata, renewed: renewed.collect() })
    }

    /// `has_begun` says whether a scope that is renewed at a block, or in no clear place, is in force.
    pub(super) fn class(
        &self,
        lists: Lists<'e>,
        has_begun: impl Fn(Option<Block>) -> bool,
    ) -> Option<ScopeClass<'e>> {
        let [inside, outside] =
            lists.map(|node| node.map_or(Some(Vec::new()), |it| self.metadata.scopes(it)));
        let is_begun = |scope: &str| self.renewed.get(scope).is_none_or(|&start| has_begun(start));
        let mut inside = inside?;
        // To leave out one scope of a domain would claim more, so the whole domain goes.
        let unclear: Vec<_> = inside
            .iter()
            .filter(|(scope, _)| !is_begun(scope))
            .map(|&(_, domain)| domain)
            .collect();
        inside.retain(|(_, domain)| !unclear.contains(domain));
        let outside =
            outside?.into_iter().map(|(scope, _)| scope).filter(|it| is_begun(it)).collect();
        Some(ScopeClass { inside, outside })
    }

    pub(super) fn apart(&self, a: &ScopeClass, b: &ScopeClass) -> Promise {
        match (self.excludes(a, b), self.excludes(b, a)) {
            (_, always @ Some(None)) => always,
            (one_way, other_way) => one_way.or(other_way),
        }
    }

    /// The best promise from a domain in which `other` keeps out of all the scopes of `access`.
    fn excludes(&self, access: &ScopeClass, other: &ScopeClass) -> Promise {
        let by_domain = |&(_, domain): &(&str, &str)| {
            let mut within = None;
            for (scope, _) in access.inside.iter().filter(|(_, its)| *its == domain) {
                let start = self.renewed.get(scope).copied().flatten();
                if !other.outside.contains(scope) || within.zip(start).is_some_and(|(a, b)| a != b)
                {
                    return None;
                }
                within = within.or(start);
            }
            Some(within)
        };
        access.inside.iter().filter_map(by_domain).min()
    }
}
