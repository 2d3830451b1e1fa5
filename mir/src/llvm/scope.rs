//! Where the alias scopes of an IR function begin.

use rustc_hash::FxHashMap;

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

impl<'a> Body<'a> {
    /// Where each scope that has a declaration begins, if all of them can be read.
    pub(crate) fn declarations(&self) -> Option<FxHashMap<&'a str, Declared<'a>>> {
        const INTRINSIC: &str = "llvm.experimental.noalias.scope.decl";
        let scopes = |list: &str| Some(self.metadata.scopes(list)?.into_iter());
        let (mut declared, mut in_cycle) = (FxHashMap::default(), FxHashMap::default());
        let mut used_in = FxHashMap::default();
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
                    if let ("!alias.scope" | "!noalias", list) = text::word(item) {
                        used_in.extend(scopes(list)?.map(|(scope, _)| (scope, block)));
                    }
                }
            }
        }
        self.obstacle.is_none().then_some(declared)
    }
}
