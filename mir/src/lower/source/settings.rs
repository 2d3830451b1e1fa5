//! What the IR module says of a function and of the globals that it names, and the digests of all
//! that lies outside its body.

use std::borrow::Cow;
use std::fmt::Arguments;

use pipeproof_ir::{CaveatKind, Digest, Line};
use rustc_hash::FxHashSet;

use crate::body::Global;
use crate::document::Document;
use crate::llvm::FROM_FLAGS;
use crate::lower::Lowering;
use crate::{pattern, text};

/// `text` without the name of any virtual register, or the number of any block, entry or node.
pub(super) fn without_numbers(text: &str) -> String {
    let (mut kept, mut is_in_name) = (String::with_capacity(text.len()), false);
    for it in text.chars() {
        is_in_name = it == '%' || is_in_name && (it.is_ascii_alphanumeric() || it == '_');
        kept.extend((!is_in_name && !it.is_ascii_digit()).then_some(it));
    }
    kept
}

/// The keys whose entries name registers, blocks or metadata, which a pass may number anew.
const RENUMBERED: &str =
    "liveins constants jumpTable callSites calledGlobals debugValueSubstitutions";

impl Lowering<'_> {
    /// The pipeliner touches nothing in a file but bodies, and llc writes all else in one way. This
    /// covers what is not understood in it, down to whether it can be read at all.
    pub(super) fn digests(&self, document: &Document) -> Vec<Digest> {
        let (is_printed, mut digests) = (self.module.is_printed(), Vec::new());
        if !self.pairing.shares_module {
            digests.push(self.module.digest());
            digests.extend(is_printed.then(|| self.module.digest_of_variables()));
        }
        digests.extend(
            (is_printed && !self.pairing.shares_header).then(|| self.digest_of_header(document)),
        );
        digests
    }

    fn digest_of_header(&self, document: &Document) -> Digest {
        let mut lines = Vec::new();
        // llc lists the metadata in no order, and `claims` reads what they say.
        let is_lowered = |key| matches!(key, "body" | "registers" | "machineMetadataNodes");
        for (key, entry) in document.entries().filter(|(key, _)| !is_lowered(*key)) {
            let all = text::lines(entry.text).map(|(_, line)| line.trim_ascii_end());
            let all =
                all.filter(|line| !line.is_empty() && !line.trim_ascii_start().starts_with('#'));
            match pattern::matches(RENUMBERED, key) {
                // A list of blocks is wrapped wherever its numbers make a line too long.
                true if key == "jumpTable" => lines.push(
                    without_numbers(&all.flat_map(str::split_ascii_whitespace).collect::<String>())
                        .into(),
                ),
                true => lines.extend(all.map(|line| without_numbers(line).into())),
                false => lines.extend(all.map(Cow::Borrowed)),
            }
        }
        let is_simplified =
            ["legalized", "selected"].iter().all(|key| document.entry(key).is_none());
        let style = text::digest((self.module.digest().style, is_simplified));
        Digest { part: "the function's header".into(), style, text: text::digest(lines) }
    }

    /// What the module and the heading of the IR function say.
    fn note_settings(&self, line: Line) {
        use CaveatKind::{Required, Setting};
        let signature = self.signature;
        let add = |kind, cause: Arguments| self.caveats.borrow_mut().add(kind, line, cause);
        // Only llc fills these in, from flags that it would be given for BEFORE as well.
        let filled_in = if self.module.is_printed() { Required } else { Setting };
        add(Setting, format_args!("the target is {}", self.spec.target));
        for (what, stated) in
            [("triple", self.module.triple), ("data layout", self.module.data_layout)]
        {
            if let Some(stated) = stated {
                // llc fills in the parts of a triple that are left out.
                let text = stated.text.replace("-unknown", "");
                add(filled_in, format_args!("the {what} is {text}"));
            }
        }
        if let Some(triple) = self.module.commanded_triple {
            self.remark(triple.line, format_args!("a command names the triple {}", triple.text));
        }
        if let Some(convention) = signature.convention {
            add(Setting, format_args!("the calling convention is {convention}"));
        }
        for word in signature.interface().chain(self.module.directives().iter().cloned()) {
            add(Setting, format_args!("the IR has `{word}`"));
        }
        if let Some(digest) = self.module.fingerprint_of_assembly() {
            let cause = format_args!("the IR module's lines of assembly come as they do there");
            self.caveats.borrow_mut().add_as(
                Setting,
                line,
                format_args!("assembly {digest}"),
                cause,
            );
        }
        for attribute in signature.attributes.iter() {
            if pattern::matches(FROM_FLAGS, attribute) {
                add(filled_in, format_args!("the function is {attribute}"));
            } else {
                add(Setting, format_args!("the function is `{attribute}`"));
            }
        }
    }

    /// The targets look for a name among the attributes, and llc lets its last mention decide.
    fn check_attributes(&self, line: Line) {
        if let Some(cause) = &self.signature.attributes.contradiction {
            self.refuse(line, format_args!("{cause}"));
        }
    }

    pub(super) fn check_module(&self, document: &Document) {
        let (line, signature) = (document.line, self.signature);
        self.check_attributes(line);
        if !self.pairing.shares_module {
            self.note_settings(line);
        }
        let is_unread =
            signature.is_unread || self.module.has_function(self.name) && signature.is_missing();
        if let Some(line) = self.module.unread.map(|it| it.line).or(is_unread.then_some(line)) {
            let cause = "the IR module has a line that is not one definition in a spelling that pipeproof knows";
            let key = format_args!("{}", self.module.fingerprint_of_text());
            self.caveats.borrow_mut().add_as(
                CaveatKind::Unread,
                line,
                key,
                format_args!("{cause}"),
            );
        }
    }

    /// An object is lowered with its name, its size and perhaps its bytes. The rest is here.
    pub(super) fn check_symbols(&self) {
        let mut seen = FxHashSet::default();
        for &Global { name, is_linkers, line } in &self.body.globals {
            if !seen.insert((name, is_linkers)) {
                continue;
            }
            let sigil = if is_linkers { '&' } else { '@' };
            self.note_definition(line, &format!("@\"{name}\""), format_args!("{sigil}{name}"));
            if is_linkers && self.module.is_private(name) {
                self.refuse(line, format_args!("&{name} is not the private @{name}"));
            }
        }
    }

    /// Remarks on all that `constant` leads to.
    pub(super) fn note_definition(&self, line: Line, constant: &str, name: Arguments) {
        let digest = self.module.fingerprint(constant);
        let (key, cause) =
            (format_args!("{name} {digest}"), format_args!("{name} is defined as it is there"));
        self.caveats.borrow_mut().add_as(CaveatKind::Unchecked, line, key, cause);
    }
}
