//! The roots of a pointer, for those whose every property is known to the reader.
//!
//! A pointer with any other root is given none, and is then taken to be claimed apart from all else.

use pipeproof_ir::RootKind;

use super::body::{Body, Call, Statement, local};
use super::function::attribute;
use super::pointer::{Ancestry, Root, global_behind};
use super::{Origin, Resolved};
use crate::{pattern, text};

/// The operand bundles that say nothing of how two pointers are related.
const BUNDLES: &str =
    r#""align" "nonnull" "dereferenceable" "noundef" "cold" "funclet" "deopt" "kcfi" "ptrauth""#;

impl<'a> Body<'a> {
    pub(super) fn known_roots(
        &self,
        ancestry: &Ancestry<'_, 'a>,
    ) -> Option<Vec<pipeproof_ir::Root>> {
        if *self.has_strange_bundle.get_or_init(|| self.statements.iter().any(has_strange_bundle)) {
            return None;
        }
        let null = || Some(pipeproof_ir::Root { name: "null".into(), kind: RootKind::Nothing });
        let all = ancestry.roots.iter().map(|&root| self.known_root(root));
        all.chain((!ancestry.nothings.is_empty()).then(null)).collect()
    }

    pub(super) fn known_root(&self, root: Root<'_, 'a>) -> Option<pipeproof_ir::Root> {
        let is_measured = || self.object_size(root).is_some() || self.has_variable_size(root);
        let object = || RootKind::Object { is_measured: is_measured() };
        let (name, kind) = match root {
            Root::Argument(position) => {
                let argument = &self.signature.arguments[position];
                let kind = match () {
                    _ if argument.has("byval") => object(),
                    _ if argument.has("noalias") => RootKind::Unique,
                    _ => RootKind::Plain,
                };
                (format!("%{}", argument.name), kind)
            }
            Root::Result(name, statement) => {
                let is_opaque = |call| !self.may_return_an_argument(call);
                let kind = match statement.opcode {
                    "load" | "extractvalue" | "extractelement" => RootKind::Plain,
                    "alloca" => object(),
                    _ if !statement.call().is_some_and(is_opaque) => return None,
                    _ if self.origin(name, statement) == Origin::Escaped => RootKind::Plain,
                    _ => object(),
                };
                (format!("%{name}"), kind)
            }
            Root::Constant(text) => {
                let Resolved::Into(global, _) =
                    self.module.resolve(global_behind(text)?, self.pointer_bits)
                else {
                    return None;
                };
                let object = global.object;
                let is_measured = object.size.is_some() || !self.module.fixes_size_of(&object.name);
                (format!("@{}", object.name), RootKind::Object { is_measured })
            }
        };
        Some(pipeproof_ir::Root { name: name.into(), kind })
    }

    /// Whether `root` is an allocation whose size LLVM cannot know either, since it asks for constants.
    /// A choice among constants does not count as a variable.
    fn has_variable_size(&self, root: Root<'_, 'a>) -> bool {
        let Root::Result(_, statement) = root else { return false };
        let is_variable = |name| self.definition(name).is_none_or(|it| !it.is_fork());
        statement.call().is_some_and(|call| {
            let arguments = Vec::from_iter(text::items(call.arguments));
            let (sizes, positions) = match (call.callee, &arguments[..]) {
                ("malloc", sizes @ [_]) => (sizes, "0"),
                ("calloc", sizes @ [_, _]) => (sizes, "0,1"),
                ("realloc", [_, sizes @ ..]) if sizes.len() == 1 => (sizes, "1"),
                _ => return false,
            };
            // An attribute may say that the size is in other arguments than the library's is.
            let declared = self.module.signature(call.callee).map(|it| it.attributes.text);
            let groups = text::words(call.rest)
                .filter_map(|it| self.module.attributes.get(it.trim_end_matches(',')));
            let mut lists = groups.map(|it| it.text).chain(declared).chain([call.rest]);
            lists.all(|list| attribute(list, "allocsize").is_none_or(|it| it == positions))
                && sizes.iter().filter_map(|it| local(it)).any(is_variable)
        })
    }

    /// Whether LLVM may know that `call` gives back a pointer that it is passed.
    pub(super) fn may_return_an_argument(&self, call: Call) -> bool {
        let takes_pointer = call.arguments.contains("ptr") || call.arguments.contains('*');
        let callee = || self.module.signature(&text::unescaped(call.callee));
        let is_said_to = || {
            call.arguments.contains("returned")
                || callee().is_none_or(|it| it.arguments.iter().any(|it| it.has("returned")))
        };
        call.callee.starts_with("llvm.") || takes_pointer && is_said_to()
    }
}

fn has_strange_bundle(statement: &Statement) -> bool {
    let pairs = || text::tokens(statement.operands).zip(text::tokens(statement.operands).skip(1));
    let is_strange = |(tag, next): (&str, &str)| {
        tag.starts_with('"') && next == "(" && !pattern::matches(BUNDLES, tag)
    };
    statement.is_call() && statement.operands.contains('[') && pairs().any(is_strange)
}
