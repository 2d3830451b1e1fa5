//! Type-based alias analysis, alias scopes and ranges. A node is named as in the source: `!7`.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Module, spelling};
use crate::text;

/// Longer chains of types than this are taken to be cycles.
const MAX_DEPTH: usize = 256;

type Operands<'a> = Rc<[&'a str]>;

/// The nodes that a machine function can name: the module's, and those that codegen has made for it.
#[derive(Debug)]
pub(crate) struct Metadata<'a> {
    module: &'a Module<'a>,
    machine: FxHashMap<&'a str, &'a str>,
    /// Each node that has been looked at, with `None` if it cannot be read.
    nodes: RefCell<FxHashMap<&'a str, Option<Node<'a>>>>,
    /// The first node that was seen with each list of operands.
    uniqued: RefCell<FxHashMap<Operands<'a>, &'a str>>,
    /// What [`Self::types_apart`] has said of each tag and itself.
    alone: RefCell<FxHashMap<&'a str, Option<bool>>>,
}

/// LLVM makes one node of all that have the same operands, unless they are `distinct`.
#[derive(Clone, Debug)]
struct Node<'a> {
    /// The name that stands for all of them.
    name: &'a str,
    /// The nodes among these have such names too.
    operands: Operands<'a>,
    /// The same for equal nodes of two files, whatever numbers those that are not distinct have.
    fingerprint: u64,
}

/// An access of some type at some offset in a base type.
#[derive(Clone, Copy)]
struct AccessTag<'a> {
    base: &'a str,
    access: &'a str,
    offset: u64,
}

/// A type, in either format.
struct TypeNode<'a> {
    name: &'a str,
    parent: Option<&'a str>,
    /// Each with its offset. In the usual format, a scalar's one field is its parent.
    fields: Vec<(&'a str, u64)>,
    /// It is in the format that has sizes, where an access may be of a whole structure.
    is_sized: bool,
}

fn integer<T: std::str::FromStr>(operand: &str) -> Option<T> {
    text::word(operand).1.parse().ok()
}

fn string(operand: &str) -> Option<&str> {
    operand.strip_prefix("!\"")?.strip_suffix('"')
}

impl<'a> Metadata<'a> {
    /// `machine` has the entries of `machineMetadataNodes`.
    pub(crate) fn new(module: &'a Module<'a>, machine: &'a [String]) -> Self {
        let entries = machine.iter().filter_map(|entry| entry.split_once('='));
        let machine = entries.map(|(name, node)| (name.trim_ascii(), node.trim_ascii())).collect();
        let (nodes, uniqued, alone) = <_>::default();
        Self { module, machine, nodes, uniqued, alone }
    }

    fn node(&self, name: &str, depth: usize) -> Option<Node<'a>> {
        let (&name, definition) = self
            .module
            .metadata
            .get_key_value(name)
            .or_else(|| self.machine.get_key_value(name))?;
        if let Some(known) = self.nodes.borrow().get(name) {
            return known.clone();
        }
        // A cycle comes upon this.
        self.nodes.borrow_mut().insert(name, None);
        let node = (depth < MAX_DEPTH).then(|| self.read(name, definition, depth)).flatten();
        self.nodes.borrow_mut().insert(name, node.clone());
        node
    }

    /// Only an operand with one spelling is read, so that equal nodes are seen to be equal.
    fn read(&self, name: &'a str, definition: &'a str, depth: usize) -> Option<Node<'a>> {
        let list = definition.trim_start_matches("distinct").trim_ascii_start();
        let mut is_distinct = list.len() < definition.len();
        let (mut operands, mut parts) = (Vec::new(), Vec::new());
        for item in text::items(text::bracketed(list.strip_prefix('!')?)?.0) {
            let is_number = integer::<i128>(item)
                .is_some_and(|number| item == format!("{} {number}", text::word(item).0));
            let (operand, part) = match string(item).is_some_and(spelling::has_plain_escapes) {
                is_string if is_string || is_number || item == name => (item, text::digest(item)),
                _ => self.node(item, depth + 1).map(|it| (it.name, it.fingerprint))?,
            };
            is_distinct |= item == name;
            operands.push(operand);
            parts.push(part);
        }
        let fingerprint = text::digest((parts, is_distinct.then_some(name)));
        let operands = Operands::from(operands);
        let first = || *self.uniqued.borrow_mut().entry(operands.clone()).or_insert(name);
        let name = if is_distinct { name } else { first() };
        Some(Node { name, operands, fingerprint })
    }

    fn operands(&self, node: &str) -> Option<Operands<'a>> {
        Some(self.node(node, 0)?.operands)
    }

    /// Whether an entry of `machineMetadataNodes` can be read.
    pub(crate) fn can_read(&self, entry: &str) -> bool {
        let name = entry.split_once('=').map(|it| it.0.trim_ascii());
        let node = name.filter(|it| self.module.node(it).is_none()).and_then(|it| self.node(it, 0));
        // Unlike the module's, it may have only strings and nodes.
        node.is_some_and(|it| it.operands.iter().all(|operand| operand.starts_with('!')))
    }

    /// How many names `machineMetadataNodes` defines.
    pub(crate) fn machine_nodes(&self) -> usize {
        self.machine.len()
    }

    /// A number that stands for what `node` says.
    pub(crate) fn fingerprint(&self, node: &str) -> u64 {
        let whole = || {
            let machine = self.machine.iter().map(text::digest).fold(0, u64::wrapping_add);
            text::digest((node, self.module.shared_digest(), machine))
        };
        self.node(node, 0).map_or_else(whole, |it| it.fingerprint)
    }

    fn type_node(&self, node: &str) -> Option<TypeNode<'a>> {
        let field = |field: &[&'a str]| {
            Some((field[0], field.get(1).map_or(Some(0), |start| integer(start))?))
        };
        let (name, parent, fields, is_sized) = match &self.operands(node)?[..] {
            [name, fields @ ..] if string(name).is_some() => {
                (*name, fields.first().copied(), fields.chunks(2).map(field).collect(), false)
            }
            [parent, _, name, fields @ ..] => {
                (*name, Some(*parent), fields.chunks(3).map(field).collect::<Option<_>>(), true)
            }
            _ => return None,
        };
        Some(TypeNode { name: string(name).unwrap_or(name), parent, fields: fields?, is_sized })
    }

    fn access_tag(&self, node: &'a str) -> Option<AccessTag<'a>> {
        let Node { name: node, operands, .. } = self.node(node, 0)?;
        match operands[..] {
            [name, _, ..] if string(name).is_some() => {
                Some(AccessTag { base: node, access: node, offset: 0 })
            }
            [base, access, offset, ..] => {
                Some(AccessTag { base, access, offset: integer(offset)? })
            }
            _ => None,
        }
    }

    /// A tag in words: `float`, or `float at 4 in point`.
    pub(crate) fn describe_type(&self, node: &'a str) -> Option<String> {
        let tag = self.access_tag(node)?;
        let name = |node| Some(self.type_node(node)?.name);
        Some(match tag.base == tag.access {
            true => name(tag.access)?.to_owned(),
            false => format!("{} at {} in {}", name(tag.access)?, tag.offset, name(tag.base)?),
        })
    }

    /// A type and those above it, up to the root.
    fn ancestors(&self, ty: &'a str) -> Option<Vec<&'a str>> {
        let mut chain = vec![ty];
        while let Some(parent) = self.type_node(chain.last()?)?.parent {
            chain.push(parent);
            if chain.len() > MAX_DEPTH {
                return None;
            }
        }
        Some(chain)
    }

    /// Whether the rules of types keep accesses with these two tags apart, if they can be read.
    pub(crate) fn types_apart(&self, a: &'a str, b: &'a str) -> Option<bool> {
        match a == b {
            true => *self.alone.borrow_mut().entry(a).or_insert_with(|| self.compare_types(a, b)),
            false => self.compare_types(a, b),
        }
    }

    fn compare_types(&self, a: &'a str, b: &'a str) -> Option<bool> {
        let (a, b) = (self.access_tag(a)?, self.access_tag(b)?);
        let (ours, theirs) = (self.ancestors(a.access)?, self.ancestors(b.access)?);
        // Types under two roots belong to different languages, and say nothing.
        let Some(common) = ours.iter().find(|ancestor| theirs.contains(ancestor)) else {
            return Some(false);
        };
        let overlap = match self.overlaps_member(a, b, common)? {
            Some(overlap) => overlap,
            None => self.overlaps_member(b, a, common)?.unwrap_or(false),
        };
        Some(!overlap)
    }

    /// If `inner` may be an access to a part of what `outer` is in, whether they name one member.
    /// The outer `None` is for metadata that cannot be read.
    fn overlaps_member(
        &self,
        outer: AccessTag<'a>,
        inner: AccessTag,
        common: &str,
    ) -> Option<Option<bool>> {
        if outer.base == outer.access && outer.access == common {
            return Some(Some(true));
        }
        let (mut node, mut offset) = (outer.base, outer.offset);
        for _ in 0..MAX_DEPTH {
            if node == inner.base {
                let is_whole = node == outer.access || inner.base == inner.access;
                return Some(Some(offset == inner.offset || is_whole));
            }
            let ty = self.type_node(node)?;
            if ty.is_sized && node == outer.access {
                return Some(self.contains(node, inner.base)?.then_some(true));
            }
            match ty.fields.iter().rfind(|&&(_, start)| start <= offset) {
                Some(&(field, start)) => (node, offset) = (field, offset - start),
                None if ty.is_sized => return None,
                None => return Some(None),
            }
        }
        None
    }

    /// Whether the sized type `outer` has a member of the type `inner`, at any depth.
    fn contains(&self, outer: &'a str, inner: &str) -> Option<bool> {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![outer]);
        while let Some(node) = pending.pop() {
            let fields = self.type_node(node)?.fields.into_iter().map(|(field, _)| field);
            pending.extend(fields.filter(|&field| seen.insert(field)));
        }
        Some(seen.contains(inner))
    }

    /// The scopes of a list, each with its domain.
    pub(crate) fn scopes(&self, list: &str) -> Option<Vec<(&'a str, &'a str)>> {
        let with_domain = |scope: &'a str| Some((scope, *self.operands(scope)?.get(1)?));
        self.operands(list)?.iter().copied().map(with_domain).collect()
    }

    /// The numbers of a node that has nothing else, such as the ends of a range.
    pub(crate) fn integers(&self, node: &str) -> Option<Vec<i128>> {
        self.operands(node)?.iter().copied().map(integer).collect()
    }

    /// Whether one of the node's operands is a node that holds this string. The others may be of any
    /// kind, as those of a loop are.
    pub(crate) fn has_flag(&self, node: &str, flag: &str) -> bool {
        let tokens = |node| text::tokens(self.module.metadata.get(node).unwrap_or(&""));
        tokens(node).flat_map(tokens).any(|token| string(token) == Some(flag))
    }
}
