//! What is noted of a header that both versions of a function have, word for word.

use pipeproof_ir::{Caveat, Digest};

use crate::document::Document;
use crate::lower::Lowering;
use crate::text;

/// What the first version's entries gave.
pub(in crate::lower) struct Noted {
    caveats: Vec<Caveat>,
    /// Whether it has each register that they name. Nothing else of its body bears on them.
    has_registers: Vec<bool>,
    pub(super) digests: Vec<Digest>,
}

impl Lowering<'_> {
    /// Notes what the entries say, by `check` or as the other version has.
    pub(super) fn note_once(&self, document: &Document, check: impl FnOnce()) {
        if !self.has_twin_header {
            return check();
        }
        let names =
            document.header().filter(|it| it.contains('%')).flat_map(|it| text::names(it, '%'));
        let has_registers = Vec::from_iter(names.map(|it| self.has_virtual(it)));
        if let Some(noted) = self.ir.header.get().filter(|it| it.has_registers == has_registers) {
            let moved = noted.caveats.iter().map(|it| Caveat { line: document.line, ..it.clone() });
            return self.caveats.borrow_mut().list.extend(moved);
        }
        let earlier = self.caveats.borrow().list.len();
        check();
        self.ir.header.get_or_init(|| {
            let caveats = self.caveats.borrow().list[earlier..].to_vec();
            Noted { caveats, has_registers, digests: self.digests(document) }
        });
    }
}
