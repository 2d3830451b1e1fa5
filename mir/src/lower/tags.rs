//! Makes tags of types, alias scopes, invariance and fresh allocations, and says which are apart.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use pipeproof_ir::{Apart, Block, Cfg, Class, Function, Line, Loops, Site, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use super::described::{Described, Descriptions, access_mut, operand_of};
use super::scopes::{Lists, Promise, ScopeClass, Scopes, lists};
use crate::body::MemoryOperand;
use crate::limits::MAX_TAGS;
use crate::llvm::{Origin, Resolved};
use crate::text;

/// The types and scopes as a later pass sees them, which knows nothing of where a scope begins.
pub(super) struct Classes<'e> {
    types: FxHashMap<&'e str, Arc<Class>>,
    scopes: FxHashMap<Lists<'e>, Arc<Class>>,
}

impl<'e> Classes<'e> {
    pub(super) fn new(all: &Descriptions<'e>) -> Self {
        let metadata = &all.ir.metadata;
        let operands: Vec<_> =
            all.lowering.body.insts().flat_map(|it| it.memory_operands()).collect();
        let types = first_few(operands.iter().filter_map(|it| it.tbaa));
        let types = types.into_iter().filter(|&it| metadata.types_apart(it, it).is_some());
        let types: Vec<_> = types.map(|node| (node, node.to_owned(), node)).collect();
        let scopes = Scopes::everlasting(metadata);
        let read = |lists: Lists<'e>| {
            let class = scopes.class(lists, |_| true)?;
            Some((lists, class.name(), class))
        };
        let scoped: Vec<_> = first_few(operands.iter().copied().filter_map(lists))
            .into_iter()
            .filter_map(read)
            .collect();
        Self {
            types: tabulate(&types, |a, b| metadata.types_apart(a, b)),
            scopes: tabulate(&scoped, |a, b| Some(scopes.apart(a, b).is_some())),
        }
    }

    /// The classes of `operand`, with `None` for one that cannot be read or is past the limit.
    pub(super) fn of(
        &self,
        operand: &MemoryOperand<'e>,
    ) -> impl Iterator<Item = Option<Arc<Class>>> + use<> {
        let ty = operand.tbaa.map(|node| self.types.get(node).cloned());
        ty.into_iter().chain(lists(operand).map(|lists| self.scopes.get(&lists).cloned()))
    }
}

fn first_few<K: Copy + Eq + Hash>(keys: impl Iterator<Item = K>) -> Vec<K> {
    let mut seen = FxHashSet::default();
    keys.filter(|&key| seen.insert(key)).take(MAX_TAGS).collect()
}

/// A class for each key and name, unless it cannot be told what that is apart from.
fn tabulate<K: Copy + Eq + Hash, C>(
    rows: &[(K, String, C)],
    apart: impl Fn(&C, &C) -> Option<bool>,
) -> FxHashMap<K, Arc<Class>> {
    let names: Vec<pipeproof_ir::Name> = rows.iter().map(|row| row.1.as_str().into()).collect();
    let mut excluded = vec![Some(Vec::new()); rows.len()];
    for second in 0..rows.len() {
        for first in 0..=second {
            let answer = apart(&rows[first].2, &rows[second].2);
            for (ours, theirs) in [(first, second), (second, first)] {
                match (answer, &mut excluded[ours]) {
                    (Some(true), Some(list)) => list.push(names[theirs].clone()),
                    (None, list) => *list = None,
                    _ => {}
                }
            }
        }
    }
    let class = |((row, name), excludes): ((&(K, _, _), _), Option<Vec<_>>)| {
        let mut excludes = excludes?;
        excludes.sort_unstable();
        Some((row.0, Arc::new(Class { name, excludes })))
    };
    rows.iter().zip(names).zip(excluded).filter_map(class).collect()
}

/// Gives a promise that has got no tag, if there is one, and a line that it bears on.
pub(super) fn attach<'e>(
    all: &Descriptions<'e>,
    classes: &Classes<'e>,
    function: &mut Function,
    cfg: &Cfg,
    loops: &Loops,
) -> Option<(String, Line)> {
    let operands = || all.accesses.iter().filter_map(|it| Some((it, it.operand()?)));
    let unread = operands().find(|(_, operand)| classes.of(operand).any(|class| class.is_none()));
    let mut untagged = unread.map(|(it, _)| ("the metadata of an access".into(), it.source.line));
    let (mut typed, mut unlike) = (Vec::new(), FxHashSet::default());
    for (access, operand) in operands() {
        let has_more = lists(operand).is_some() || operand.is_invariant;
        let is_in_loop = loops.innermost(access.site.block).is_some();
        if operand.tbaa.is_none() && !has_more && !is_in_loop {
            continue;
        }
        let parts = all.parts(access);
        let types = parts.types(operand);
        // Selection calls a load invariant if its pointer is into a constant.
        let is_misread = operand.is_invariant && access.may_leave_its_object;
        if is_misread || has_more && !all.has_true_scopes(&parts, operand) {
            unlike.insert(access.site);
        }
        if unlike.contains(&access.site)
            || types.is_none() && operand.tbaa.is_some()
            || is_in_loop && parts.has_lost_type(operand)
        {
            untagged.get_or_insert(("the metadata of merged accesses".into(), access.source.line));
        }
        let is_read = operand.tbaa.is_some_and(|node| classes.types.contains_key(node));
        typed.extend(types.filter(|_| is_read).map(|types| (access.site, types)));
    }
    attach_types(all, classes, function, typed);

    let operands = || operands().filter(|(it, _)| !unlike.contains(&it.site));
    let scopes = (!classes.scopes.is_empty()).then(|| Scopes::new(all, cfg, loops));
    if let Some(None) = scopes {
        untagged.get_or_insert(("where an alias scope begins".into(), function.line));
    }
    if let Some(Some(scopes)) = scopes {
        let mut members = Vec::new();
        for (access, lists) in operands().filter_map(|(it, operand)| Some((it, lists(operand)?))) {
            // A pass may have made a loop that lacks the start, by copying that into it.
            let is_within_one_visit = |start: Block| {
                let (lowering, inner) = (all.lowering, loops.innermost(access.site.block));
                let position = lowering.starts.iter().position(|&it| it == start);
                let declaring = position.and_then(|it| lowering.body.blocks[it].ir_block);
                inner.is_none_or(|it| it.blocks.contains(&start))
                    || access
                        .label
                        .zip(declaring)
                        .is_some_and(|(own, start)| all.ir.loops_without(own, start))
            };
            let is_begun = |start: Option<Block>| {
                start.is_some_and(|it| {
                    cfg.dominates(it, access.site.block) && is_within_one_visit(it)
                })
            };
            let class = scopes.class(lists, is_begun);
            if class != scopes.class(lists, |_| true) {
                untagged.get_or_insert(("where an alias scope begins".into(), access.source.line));
            }
            members.extend(class.map(|class| (access.site, class)));
        }
        classify(function, members.into_iter(), ScopeClass::name, |a, b| scopes.apart(a, b));
    }
    attach_invariance(all, function, &unlike);
    attach_allocations(all, function);
    untagged
}

/// An access with several types is apart from what each of them is.
fn attach_types<'e>(
    all: &Descriptions<'e>,
    classes: &Classes<'e>,
    function: &mut Function,
    typed: Vec<(Site, Vec<&'e str>)>,
) {
    let metadata = &all.ir.metadata;
    let name = |nodes: &Vec<&'e str>| {
        let name = |node: &&'e str| {
            format!("{} ({node})", metadata.describe_type(node).unwrap_or_default())
        };
        Vec::from_iter(nodes.iter().map(name)).join(" with ")
    };
    let excludes = |a: &'e str, b: &'e str| match classes.types.get(a).zip(classes.types.get(b)) {
        Some((a, b)) => a.excludes.binary_search(&b.name).is_ok(),
        None => metadata.types_apart(a, b) == Some(true),
    };
    classify(function, typed.into_iter(), name, |ours, theirs| {
        ours.iter().all(|a| theirs.iter().all(|b| excludes(a, b))).then_some(None)
    });
}

/// No store changes what an invariant load reads. That is news only where it has no other fact.
fn attach_invariance<'e>(
    all: &Descriptions<'e>,
    function: &mut Function,
    unlike: &FxHashSet<Site>,
) {
    let is_news = |operand: &MemoryOperand<'e>| {
        let is_settled = |origin: &Origin| match *origin {
            Origin::Argument(position) => all.lowering.signature.arguments[position].has("noalias"),
            _ => false,
        };
        operand.is_invariant
            && operand_of(operand.pointee).is_some()
            && !all
                .trace(operand.pointee)
                .origins
                .as_ref()
                .is_some_and(|it| it.iter().all(is_settled))
    };
    let is_invariant =
        |it: &Described<'e>| it.operand().is_some_and(is_news) && !unlike.contains(&it.site);
    let members = all.accesses.iter().filter(|it| it.stores || is_invariant(it));
    let name = |&stores: &bool| if stores { "a store" } else { "an invariant load" }.to_owned();
    classify(function, members.map(|it| (it.site, it.stores)), name, |a, b| {
        (a != b).then_some(None)
    });
}

fn attach_allocations<'e>(all: &Descriptions<'e>, function: &mut Function) {
    let lowering = all.lowering;
    // Stack objects that are reached from each other are told apart only by their allocas.
    let shares_frame = lowering.header.stack.values().filter(|it| it.is_in_block).count() > 1;
    let is_fresh = |origin: &Origin| match *origin {
        Origin::Argument(position) => lowering.signature.arguments[position].has("byval"),
        Origin::Local(_) => shares_frame,
        _ => matches!(origin, Origin::Allocation(_)),
    };
    // Such a variable is no object of the lowered function, since a call may give its address.
    let module = lowering.module;
    let is_of_thread =
        |it: &Origin| matches!(it, Origin::Global(name) if module.is_thread_local(name));
    let is_object = |name| matches!(module.resolve(name, all.pointer_bits()), Resolved::Into(..));
    let origins = || all.accesses.iter().filter_map(|it| Some((it.site, all.origins(it)?)));
    if origins().any(|(_, origins)| origins.iter().any(|it| is_fresh(it) || is_of_thread(it))) {
        let shuns = |x: &Origin<'e>, y: &Origin<'e>| match (*x, *y) {
            (Origin::Global(ours), Origin::Global(theirs)) => {
                is_of_thread(x)
                    && (is_of_thread(y) || is_object(theirs))
                    && text::unescaped(ours) != text::unescaped(theirs)
            }
            _ => is_fresh(x) && x != y && !(*y == Origin::Escaped && all.escaping().contains(x)),
        };
        let apart = |a: &BTreeSet<Origin<'e>>, b: &BTreeSet<Origin<'e>>| {
            a.iter().all(|x| b.iter().all(|y| shuns(x, y) || shuns(y, x))).then_some(None)
        };
        let name = |origins: &BTreeSet<Origin>| {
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
pub(super) fn classify<C: Clone + Eq + Hash>(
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
            access_mut(function, site).tags.extend(tag);
        }
    }
}
