//! Accounts for all that the lowering of a function leaves out.
//!
//! These checks need not know every release's rules, since what they find is a caveat. By default
//! that is a *doubt*, which nothing excuses but BEFORE's being the same function. A *remark* is
//! excused by a like one anywhere in BEFORE. So it is only for what llc itself writes, and its words
//! must settle all that llc makes of it.

mod assembly;
mod coalescing;
mod debug;
mod folding;
mod forms;
mod hardware_loops;
mod header;
mod immediates;
mod labels;
mod listing;
mod liveness;
mod low_overhead;
mod moves;
mod operands;
mod packets;
mod relaxation;
mod reserved;
mod settings;
mod singles;
mod structure;
mod writes;

use std::fmt::{Arguments, Write};

use pipeproof_ir::{Caveat, CaveatKind, Line, Name, Source};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Lowering;
use crate::body::{Inst, RegisterName};
use crate::document::Document;
use crate::text;

/// The caveats of a function so far, each once.
#[derive(Default)]
pub(super) struct Caveats {
    list: Vec<Caveat>,
    keys: FxHashSet<Name>,
    /// Most keys have been seen before, and need no string of their own.
    scratch: String,
    /// Each place that has a doubt.
    doubts: Vec<(Line, String)>,
}

impl Caveats {
    /// With room for those of a usual function, so that no table has to grow.
    pub(super) fn new() -> Self {
        const USUAL: usize = 28;
        let keys = FxHashSet::with_capacity_and_hasher(USUAL, FxBuildHasher);
        Self { list: Vec::with_capacity(2 * USUAL), keys, ..Self::default() }
    }

    /// Adds a caveat whose words name no virtual register, so that they can be its key.
    pub(super) fn add(&mut self, kind: CaveatKind, line: Line, cause: Arguments) {
        if let Some(key) = self.new_key(cause) {
            self.list.push(Caveat::new(kind, key, line));
        }
    }

    fn add_as(&mut self, kind: CaveatKind, line: Line, key: Arguments, cause: Arguments) {
        if let Some(key) = self.new_key(key) {
            self.list.push(Caveat { kind, key, cause: cause.to_string().into(), line });
        }
    }

    fn new_key(&mut self, words: Arguments) -> Option<Name> {
        self.scratch.clear();
        // Writing to a string cannot fail.
        _ = self.scratch.write_fmt(words);
        let key = (!self.keys.contains(&*self.scratch)).then(|| Name::from(&*self.scratch))?;
        self.keys.insert(key.clone());
        Some(key)
    }
}

impl Lowering<'_> {
    /// Notes something that AFTER may have only if it is unchanged. `cause` names no virtual register.
    pub(super) fn doubt(&self, line: Line, cause: Arguments) {
        self.remark(line, cause);
        self.caveats.borrow_mut().doubts.push((line, cause.to_string()));
    }

    /// Notes something that AFTER may have if BEFORE has it anywhere.
    pub(super) fn remark(&self, line: Line, cause: Arguments) {
        self.caveats.borrow_mut().add(CaveatKind::Unchecked, line, cause);
    }

    /// A remark if it `is_routine`, and otherwise a doubt.
    pub(super) fn doubt_unless(&self, is_routine: bool, line: Line, cause: Arguments) {
        if is_routine { self.remark(line, cause) } else { self.doubt(line, cause) }
    }

    /// Notes a word that is new to the reader.
    pub(super) fn unread(&self, line: Line, word: &str) {
        let cause = format_args!("`{word}` is a spelling that pipeproof does not know");
        self.refuse(line, cause);
    }

    /// Notes something with which neither side has a proof.
    pub(super) fn refuse(&self, line: Line, cause: Arguments) {
        self.caveats.borrow_mut().add(CaveatKind::Unread, line, cause);
    }

    fn setting(&self, line: Line, cause: Arguments) {
        self.caveats.borrow_mut().add(CaveatKind::Setting, line, cause);
    }

    /// Goes over the text, and gives the lines whose instructions cannot be encoded.
    pub(super) fn check_source(&self, document: &Document) -> FxHashSet<Line> {
        self.body.unread.iter().for_each(|&(line, word)| self.unread(line, word));
        for (line, text) in &self.body.unchecked {
            self.remark(*line, format_args!("there is `{text}`"));
        }
        for class in self.classes.distinct.iter().filter(|it| !it.is_known && !it.name.is_empty()) {
            self.unread(class.line, &class.name);
        }
        self.check_header(document);
        self.check_module(document);
        self.check_symbols();
        self.check_debug_information();
        self.check_structure();
        self.check_marks();
        self.check_labels();
        self.check_assembly();
        self.check_unwinding();
        self.check_hardware_loops();
        self.check_unannounced();
        self.check_relaxation();
        self.check_destinations();
        self.check_liveness(document);
        let unencodable = self.check_all_operands();
        self.check_forms();
        self.check_folding();
        self.check_packets();
        self.check_stack_pointer_copies();
        self.check_classes();
        self.check_scarce_operands();
        self.check_part_moves();
        self.check_physical_writes();
        self.check_singles();
        unencodable
    }

    /// Gives the lines that cannot be encoded. A remark is made once, but all else is of one place.
    fn check_all_operands(&self) -> FxHashSet<Line> {
        let mut unencodable = FxHashSet::default();
        let mut is_settled = vec![false; self.shapes.firsts.len()];
        let doubts = || self.caveats.borrow().doubts.len();
        for (inst, &shape) in self.body.insts().zip(&self.shapes.positions) {
            if !is_settled[shape] {
                let (earlier, is_encodable) = (doubts(), self.check_operands(inst));
                unencodable.extend((!is_encodable).then_some(inst.line));
                is_settled[shape] = is_encodable
                    && doubts() == earlier
                    && !self.sealed.borrow().contains(&inst.line);
            }
        }
        unencodable
    }

    pub(super) fn finish_source(&self, document: &Document) -> Source {
        let Caveats { list: mut caveats, doubts, .. } = self.caveats.take();
        let has_unread = caveats.iter().any(|it| it.kind == CaveatKind::Unread);
        let listing = listing::write(self, document, has_unread);
        if !doubts.is_empty() {
            let function = text::digest(&listing);
            caveats.extend(doubts.into_iter().map(|(line, cause)| Caveat {
                kind: CaveatKind::Unchecked,
                key: format!("{cause} at {:?} of {function}", self.place_of(line)).into(),
                cause: format!("{cause} at this place").into(),
                line,
            }));
        }
        Source { listing, caveats, digests: self.digests(document) }
    }

    /// The positions of the block and of the instruction on `line`, each counted from 1. A listing
    /// leaves out copies, so those are not counted, and one is known by the names in it.
    fn place_of(&self, line: Line) -> (usize, usize, Vec<&str>) {
        let blocks = &self.body.blocks[..self.body.blocks.partition_point(|it| it.line <= line)];
        let insts = blocks.last().map_or(&[][..], |it| &it.insts);
        let insts = &insts[..insts.partition_point(|it| it.line <= line)];
        let is_copy = |inst: &&Inst| self.body.opcodes[inst.opcode] == "COPY";
        let registers = insts.last().filter(is_copy).into_iter().flat_map(Inst::registers);
        let names = registers.map(|register| match register.name {
            RegisterName::Virtual(it) => self.body.virtuals[it].name,
            RegisterName::Physical(it) => self.body.physicals[it],
        });
        (blocks.len(), insts.iter().filter(|it| !is_copy(it)).count(), names.collect())
    }
}
