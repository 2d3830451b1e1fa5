//! Type-based alias analysis and alias scopes. A node is named as in the source: `!7`.

use smallvec::SmallVec;

use super::Module;
use crate::text;

/// Longer chains of types than this are taken to be cycles.
const MAX_DEPTH: usize = 256;

type Operands<'a> = SmallVec<[&'a str; 4]>;

/// An access of a scalar type at some offset in a base type.
#[derive(Clone, Copy)]
struct AccessTag<'a> {
    base: &'a str,
    scalar: &'a str,
    offset: u64,
}

fn integer(operand: &str) -> Option<u64> {
    text::word(operand).1.parse().ok()
}

fn string(operand: &str) -> Option<&str> {
    operand.strip_prefix("!\"")?.strip_suffix('"')
}

impl<'a> Module<'a> {
    fn operands(&self, node: &str) -> Option<Operands<'a>> {
        let definition = self.metadata.get(node)?;
        let list =
            definition.trim_start_matches("distinct").trim_ascii_start().strip_prefix('!')?;
        Some(text::items(text::bracketed(list)?.0).collect())
    }

    /// The operands of a type in the usual format: a name, then fields with their offsets.
    fn type_node(&self, node: &str) -> Option<Operands<'a>> {
        self.operands(node)
            .filter(|operands| operands.first().is_some_and(|it| string(it).is_some()))
    }

    fn access_tag(&self, node: &'a str) -> Option<AccessTag<'a>> {
        match self.operands(node)?[..] {
            [name, _, ..] if string(name).is_some() => {
                Some(AccessTag { base: node, scalar: node, offset: 0 })
            }
            [base, scalar, offset, ..] => {
                Some(AccessTag { base, scalar, offset: integer(offset)? })
            }
            _ => None,
        }
    }

    /// A tag in words: `float`, or `float at 4 in point`.
    pub(crate) fn describe_type(&self, node: &'a str) -> Option<String> {
        let tag = self.access_tag(node)?;
        let name = |node| string(self.type_node(node)?[0]);
        Some(match tag.base == tag.scalar {
            true => name(tag.scalar)?.to_owned(),
            false => format!("{} at {} in {}", name(tag.scalar)?, tag.offset, name(tag.base)?),
        })
    }

    /// A scalar type and those above it, up to the root.
    fn ancestors(&self, scalar: &'a str) -> Option<Vec<&'a str>> {
        let mut chain = vec![scalar];
        while let Some(&parent) = self.type_node(chain.last()?)?.get(1) {
            chain.push(parent);
            if chain.len() > MAX_DEPTH {
                return None;
            }
        }
        Some(chain)
    }

    /// Whether the rules of types keep accesses with these two tags apart.
    pub(crate) fn types_apart(&self, a: &'a str, b: &'a str) -> bool {
        let decide = || {
            let (a, b) = (self.access_tag(a)?, self.access_tag(b)?);
            let (ours, theirs) = (self.ancestors(a.scalar)?, self.ancestors(b.scalar)?);
            // Types with different roots belong to different languages, and say nothing.
            let common = *ours.iter().find(|ancestor| theirs.contains(ancestor))?;
            let overlap = match self.overlaps_member(a, b, common)? {
                Some(overlap) => overlap,
                None => self.overlaps_member(b, a, common)?.unwrap_or(false),
            };
            Some(!overlap)
        };
        decide().unwrap_or(false)
    }

    /// If the path of `outer` goes through the base of `inner`, whether they name one member.
    /// The outer `None` is for metadata that cannot be read.
    fn overlaps_member(
        &self,
        outer: AccessTag<'a>,
        inner: AccessTag,
        common: &str,
    ) -> Option<Option<bool>> {
        if outer.base == outer.scalar && outer.scalar == common {
            return Some(Some(true));
        }
        let (mut node, mut offset) = (outer.base, outer.offset);
        for _ in 0..MAX_DEPTH {
            if node == inner.base {
                let is_whole = node == outer.scalar || inner.base == inner.scalar;
                return Some(Some(offset == inner.offset || is_whole));
            }
            let mut found = None;
            for field in self.type_node(node)?[1..].chunks(2) {
                let start = field.get(1).map_or(Some(0), |start| integer(start))?;
                if start <= offset {
                    found = Some((field[0], offset - start));
                }
            }
            let Some(field) = found else { return Some(None) };
            (node, offset) = field;
        }
        None
    }

    /// The scopes of a list, each with its domain.
    pub(crate) fn scopes(&self, list: &str) -> Option<Vec<(&'a str, &'a str)>> {
        let with_domain = |scope: &'a str| Some((scope, *self.operands(scope)?.get(1)?));
        self.operands(list)?.into_iter().map(with_domain).collect()
    }
}
