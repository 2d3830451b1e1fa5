//! The two functions, and BEFORE's alias facts.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use cranelift_entity::PrimaryMap;
use pipeproof_ir::{
    AliasFact, Aliasing, Analysis, Block, Object, Site, Value, ValueData, ValueKind,
    hidden_accesses,
};
use rustc_hash::FxHashMap;

use crate::invariant::Part;
use crate::logic::Logic;
use crate::term::{Term, Terms};

/// What all the paths of one check share.
pub struct Pair<'f> {
    /// BEFORE.
    pub before: &'f Analysis<'f>,
    /// AFTER.
    pub after: &'f Analysis<'f>,
    /// Where questions are asked.
    pub logic: Logic<'f>,
    /// BEFORE's accesses to the private arrays that AFTER keeps in values.
    pub hidden: FxHashMap<Site, Object>,
    /// Of each function, the terms of the values that are constants.
    pub(super) constants: [PrimaryMap<Value, Option<Term>>; 2],
    /// The memo of BEFORE's state with nothing pinned.
    pub(super) unpinned: Rc<RefCell<FxHashMap<Part, Term>>>,
    pub(super) aliasing: Aliasing<'f>,
    promised: RefCell<FxHashMap<(Site, Site), bool>>,
    facts_used: RefCell<BTreeSet<AliasFact>>,
}

impl<'f> Pair<'f> {
    /// The two must have pointers of one width.
    pub fn new(before: &'f Analysis<'f>, after: &'f Analysis<'f>, logic: Logic<'f>) -> Self {
        let aliasing = Aliasing::new(before.function, &before.cfg);
        let hidden = hidden_accesses(before, after, &aliasing);
        let term = |data: &ValueData| match data.kind {
            ValueKind::Constant(number) => Some(logic.terms.constant(data.ty.bits(), number)),
            _ => None,
        };
        let constants = [before, after].map(|it| it.function.values.values().map(term).collect());
        let (unpinned, promised, facts_used) = <_>::default();
        Self { before, after, logic, hidden, constants, unpinned, aliasing, promised, facts_used }
    }

    /// Where terms are made.
    pub fn terms(&self) -> &Terms {
        &self.logic.terms
    }

    /// Whether BEFORE's alias facts keep two of its accesses apart. `entered` says whether a
    /// block is entered between them.
    pub(super) fn promises_apart(&self, a: Site, b: Site, entered: impl Fn(Block) -> bool) -> bool {
        if let Some(&known) = self.promised.borrow().get(&(a, b)) {
            return known;
        }
        let depends_on_distance = Cell::new(false);
        let facts = self.aliasing.apart(a, b, |block| {
            depends_on_distance.set(true);
            entered(block)
        });
        if !depends_on_distance.get() {
            self.promised.borrow_mut().insert((a, b), facts.is_some());
        }
        facts.map(|facts| self.facts_used.borrow_mut().extend(facts)).is_some()
    }

    pub(crate) fn alias_facts_used(&self) -> BTreeSet<AliasFact> {
        let private = self.hidden.values().map(|&object| AliasFact::Private(object));
        self.facts_used.take().into_iter().chain(private).collect()
    }
}
