//! Makes tags of types, alias scopes and fresh allocations, and says which are apart.

use std::collections::BTreeSet;
use std::hash::Hash;

use pipeproof_ir::{Apart, Block, Cfg, Function, Loops, Site, Tag};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::facts::access_mut;
use crate::body::MemoryOperand;
use crate::limits::MAX_TAGS;
use crate::llvm::{Declared, Origin, Pointers};

/// A load or a store, with what the file says about it.
pub(super) struct Described<'e> {
    pub(super) site: Site,
    pub(super) operand: Option<MemoryOperand<'e>>,
    pub(super) origins: Option<BTreeSet<Origin<'e>>>,
}

/// A promise that two classes are apart, with the block that ends it if one does.
type Promise = Option<Option<Block>>;

pub(super) fn attach<'e>(
    lowering: &'e Lowering<'e>,
    pointers: &Pointers<'e>,
    accesses: &[Described<'e>],
    function: &mut Function,
    cfg: &Cfg,
) {
    let module = lowering.module;
    let types = accesses.iter().filter_map(|it| Some((it.site, it.operand?.tbaa?)));
    let name =
        |node: &&'e str| format!("{} ({node})", module.describe_type(node).unwrap_or_default());
    classify(function, types, name, |a, b| module.types_apart(a, b).then_some(None));

    let scoped = accesses.iter().filter_map(|it| Some((it.site, it.operand?)));
    let scoped: Vec<_> = scoped.filter(|(_, it)| it.scopes.or(it.noalias).is_some()).collect();
    if !scoped.is_empty() {
        let scopes = Scopes::new(lowering, pointers, cfg);
        let classes = scoped.iter().map(|(site, it)| (*site, scopes.class(it, site.block, cfg)));
        let apart =
            |a: &ScopeClass, b: &ScopeClass| match (scopes.excludes(a, b), scopes.excludes(b, a)) {
                (_, always @ Some(None)) => always,
                (one_way, other_way) => one_way.or(other_way),
            };
        classify(function, classes, ScopeClass::name, apart);
    }

    // Stack objects that are reached from each other are told apart only by their allocas.
    let shares_frame = lowering.header.stack.values().filter(|it| it.is_in_block).count() > 1;
    let is_fresh = |origin: &Origin| match *origin {
        Origin::Argument(position) => lowering.signature.arguments[position].has("byval"),
        Origin::Local(_) => shares_frame,
        _ => matches!(origin, Origin::Allocation(_)),
    };
    let origins = || accesses.iter().filter_map(|it| Some((it.site, it.origins.as_ref()?)));
    if origins().any(|(_, origins)| origins.iter().any(is_fresh)) {
        let escaping = pointers.escaping();
        let shuns = |x: &Origin, y: &Origin| {
            is_fresh(x) && x != y && !(*y == Origin::Escaped && escaping.contains(x))
        };
        let apart = |a: &&BTreeSet<Origin>, b: &&BTreeSet<Origin>| {
            a.iter().all(|x| b.iter().all(|y| shuns(x, y) || shuns(y, x))).then_some(None)
        };
        let name = |origins: &&BTreeSet<Origin>| {
            origins.iter().map(|it| describe(lowering, it)).collect::<Vec<_>>().join(" or ")
        };
        classify(function, origins(), name, apart);
    }
}

fn describe(lowering: &Lowering, origin: &Origin) -> String {
    match *origin {
        Origin::Argument(position) => {
            format!("memory at %{}", lowering.signature.arguments[position].name)
        }
        Origin::Global(name) => format!("memory at @{name}"),
        Origin::Local(name) | Origin::Allocation(name) => format!("the allocation %{name}"),
        Origin::Escaped => "memory at a pointer from outside".to_owned(),
    }
}

/// Gives a tag to each class of accesses that is apart from some class.
fn classify<C: Clone + Eq + Hash>(
    function: &mut Function,
    members: impl Iterator<Item = (Site, C)>,
    name: impl Fn(&C) -> String,
    apart: impl Fn(&C, &C) -> Promise,
) {
    let (mut positions, mut classes) = (FxHashMap::default(), Vec::<(C, Vec<Site>)>::new());
    for (site, class) in members {
        let position = *positions.entry(class.clone()).or_insert(classes.len());
        match classes.get_mut(position) {
            Some((_, sites)) => sites.push(site),
            None => classes.push((class, vec![site])),
        }
    }
    classes.truncate(MAX_TAGS);
    let mut tags: Vec<Option<Tag>> = vec![None; classes.len()];
    for second in 0..classes.len() {
        for first in 0..=second {
            let Some(within) = apart(&classes[first].0, &classes[second].0) else { continue };
            let tag = |at: usize| {
                *tags[at].get_or_insert_with(|| function.tags.push(name(&classes[at].0).into()))
            };
            let tags = [first, second].map(tag);
            function.apart.push(Apart { tags, within });
        }
    }
    for ((_, sites), tag) in classes.iter().zip(tags) {
        for &site in sites {
            access_mut(function, site).into_iter().for_each(|access| access.tags.extend(tag));
        }
    }
}

/// The scopes that an access is in, each with its domain, and those that it keeps out of.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ScopeClass<'e> {
    inside: Vec<(&'e str, &'e str)>,
    outside: Vec<&'e str>,
}

impl ScopeClass<'_> {
    fn name(&self) -> String {
        let inside: Vec<_> = self.inside.iter().map(|&(scope, _)| scope).collect();
        format!("alias.scope({}) noalias({})", inside.join(" "), self.outside.join(" "))
    }
}

struct Scopes<'e> {
    lowering: &'e Lowering<'e>,
    /// For each scope that begins more than once, the block where it does, if that is clear.
    renewed: FxHashMap<&'e str, Option<Block>>,
}

impl<'e> Scopes<'e> {
    fn new(lowering: &'e Lowering<'e>, pointers: &Pointers<'e>, cfg: &Cfg) -> Self {
        let loops = Loops::new(cfg);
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
            pointers.declarations().into_iter().filter_map(|(scope, declared)| match declared {
                Declared::Once => None,
                Declared::EachVisit(label) => Some((scope, first_block(label))),
                Declared::Unclear => Some((scope, None)),
            });
        Self { lowering, renewed: renewed.collect() }
    }

    fn class(&self, operand: &MemoryOperand<'e>, block: Block, cfg: &Cfg) -> ScopeClass<'e> {
        let list = |node: Option<&str>| {
            node.and_then(|it| self.lowering.module.scopes(it)).unwrap_or_default()
        };
        let is_begun = |scope: &str| {
            self.renewed
                .get(scope)
                .is_none_or(|start| start.is_some_and(|it| cfg.dominates(it, block)))
        };
        let mut inside = list(operand.scopes);
        // To leave out one scope of a domain would claim more, so the whole domain goes.
        let unclear: Vec<_> = inside
            .iter()
            .filter(|(scope, _)| !is_begun(scope))
            .map(|&(_, domain)| domain)
            .collect();
        inside.retain(|(_, domain)| !unclear.contains(domain));
        let outside = list(operand.noalias)
            .into_iter()
            .map(|(scope, _)| scope)
            .filter(|it| is_begun(it))
            .collect();
        ScopeClass { inside, outside }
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
