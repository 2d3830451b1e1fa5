//! Where the alias scopes of an IR function begin.

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Body, Statement};
use crate::text;

/// Where an alias scope begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Declared<'a> {
    /// At most once in a call.
    Once,
    /// Anew on each visit to the block with this label, before any access in the scope.
    EachVisit(&'a str),
    /// Repeatedly, in some other way.
    Unclear,
}

/// For each scope and its domain, the blocks in which an access names it.
type Uses<'a> = FxHashMap<(&'a str, &'a str), FxHashSet<&'a str>>;

impl<'a> Body<'a> {
    /// Where each scope begins that is declared or is in doubt, if all of them can be read.
    pub(crate) fn declarations(&self) -> Option<FxHashMap<&'a str, Declared<'a>>> {
        const INTRINSIC: &str = "llvm.experimental.noalias.scope.decl";
        let scopes = |list: &str| Some(self.metadata.scopes(list)?.into_iter());
        let (mut declared, mut in_cycle) = (FxHashMap::default(), FxHashMap::default());
        let (mut used_in, mut uses, mut has_vectors) =
            (FxHashMap::default(), Uses::default(), FxHashSet::default());
        for statement @ &Statement { operands, block, .. } in &self.statements {
            if text::names(operands, '@').any(|name| text::unescaped(name) == INTRINSIC) {
                let (_, list) = text::word(statement.call()?.arguments.trim_ascii());
                let repeats = *in_cycle.entry(block).or_insert_with(|| self.is_in_cycle(block));
                for (scope, _) in scopes(list)? {
                    let is_first = !declared.contains_key(scope);
                    declared.insert(
                        scope,
                        match repeats {
                            false if is_first => Declared::Once,
                            true if is_first && used_in.get(scope) != Some(&block) => {
                                Declared::EachVisit(block)
                            }
                            _ => Declared::Unclear,
                        },
                    );
                }
            } else if operands.contains("!alias.scope") || operands.contains("!noalias") {
                for item in text::items(operands) {
                    let ("!alias.scope" | "!noalias", list) = text::word(item) else { continue };
                    for scope in scopes(list)? {
                        used_in.insert(scope.0, block);
                        uses.entry(scope).or_default().insert(block);
                        has_vectors.extend(operands.contains('<').then_some(scope.0));
                    }
                }
            }
        }
        self.doubt_vectorised(&mut declared, &uses, &has_vectors);
        self.obstacle.is_none().then_some(declared)
    }

    /// The vectoriser leaves scopes that say more than the source did.
    fn doubt_vectorised(
        &self,
        declared: &mut FxHashMap<&'a str, Declared<'a>>,
        uses: &Uses<'a>,
        has_vectors: &FxHashSet<&'a str>,
    ) {
        let is_marked = |it: &&Statement| {
            let node = it.attachment("!llvm.loop");
            node.is_some_and(|node| self.metadata.has_flag(node, "llvm.loop.isvectorized"))
        };
        let latches =
            FxHashSet::from_iter(self.statements.iter().filter(is_marked).map(|it| it.block));
        // One declaration then stands for those of several iterations, whose accesses may overlap.
        for (scope, start) in declared.iter_mut() {
            if matches!(*start, Declared::EachVisit(it) if latches.contains(it) || has_vectors.contains(scope))
            {
                *start = Declared::Unclear;
            }
        }
        // A check for overlap is true of the loop that it guards, and that may have been unrolled away.
        for (&(scope, domain), blocks) in uses {
            let is_checked =
                || self.module.node(domain).is_some_and(|it| it.contains("LVerDomain"));
            let has_own_loop = blocks.iter().any(|it| latches.contains(it));
            let is_in_other_loop = |block: &&str| match has_own_loop {
                true => !latches.contains(block) && self.successors(block).contains(block),
                false => self.is_in_cycle(block),
            };
            if is_checked() && blocks.iter().any(is_in_other_loop) {
                declared.insert(scope, Declared::Unclear);
            }
        }
    }
}
