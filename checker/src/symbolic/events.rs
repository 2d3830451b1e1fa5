//! BEFORE's loads, stores and calls, and which of them can change places.

use pipeproof_ir::{Access, Function, Inst, Object, Op, Prim, Relation, Site, mask};
use smallvec::{SmallVec, smallvec};

use super::pair::Pair;
use super::visits::{Operands, Results, Visits};
use crate::index::{Position, Visit};
use crate::logic::{Facts, Logic};
use crate::rule::Rule;
use crate::term::{Id, Term, Terms};

/// The bytes that a load or a store touches.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLocation {
    /// The first.
    pub address: Term,
    /// How many.
    pub bytes: u32,
    pub(super) base: Id,
    offset: u128,
}

impl MemoryLocation {
    pub(crate) fn new(terms: &Terms, address: Term, bytes: u32) -> Self {
        let (base, offset) = terms.graph().base_and_offset(address.normal);
        Self { address, bytes, base, offset }
    }

    /// How far it is above `start`, if that is a constant.
    pub(super) fn offset_from(self, start: Term) -> Option<u64> {
        (self.base == start.normal).then_some(self.offset as u64)
    }

    /// Whether a constant distance keeps the two apart.
    pub(crate) fn is_plainly_clear_of(self, other: Self, logic: &Logic, facts: &Facts) -> bool {
        let pointer_bits = logic.terms.bits(self.address);
        let ends_before = |first: Self, second: Self| {
            second.offset.wrapping_sub(first.offset) & mask(pointer_bits) >= first.bytes.into()
        };
        let is_clear =
            self.has_base_of(other) && ends_before(self, other) && ends_before(other, self);
        logic.record_if(is_clear, Rule::Apart, facts, || self.clear_of(other, &logic.terms))
    }

    /// Whether the two addresses differ by a constant.
    pub fn has_base_of(self, other: Self) -> bool {
        self.base == other.base
    }

    /// The condition that the two share no byte.
    pub fn clear_of(self, other: Self, terms: &Terms) -> Term {
        ranges_are_apart(terms, self.range(terms), other.range(terms))
    }

    /// Its start and its length.
    fn range(self, terms: &Terms) -> [Term; 2] {
        [self.address, terms.constant(terms.bits(self.address), self.bytes.into())]
    }
}

/// The condition that two ranges, each a start and a length, share no byte.
fn ranges_are_apart(terms: &Terms, a: [Term; 2], b: [Term; 2]) -> Term {
    let ends_before = |[start, length]: [Term; 2], [next, _]: [Term; 2]| {
        terms.compare(Relation::Uge, terms.binary(Prim::Sub, next, start), length)
    };
    terms.binary(Prim::And, ends_before(a, b), ends_before(b, a))
}

/// A range that holds the real bytes of the access at `site`, unless its address is only opaque.
fn real_range(pair: &Pair, site: Site, location: MemoryLocation) -> Option<[Term; 2]> {
    let (terms, function) = (pair.terms(), pair.before.function);
    let is_address = |term| terms.bits(term) == function.pointer_bits;
    match terms.opaque_operands(location.address).as_deref() {
        None => Some(location.range(terms)),
        Some(&[start, length, ..]) if is_address(start) && is_address(length) => {
            pair.logic.record_normal_forms(Rule::Apart, &[location.address]);
            function.inst(site).access()?.bounded.then_some([start, length])
        }
        Some(_) => None,
    }
}

/// What one execution of a load, store or call does, in either function.
#[derive(Clone, Debug, Default)]
pub struct Action {
    /// A call has none: it may touch anything.
    pub location: Option<MemoryLocation>,
    /// It is a store or a call.
    pub writes: bool,
    /// It is a volatile access.
    pub volatile: bool,
    /// How many low bits of its address have to be zero.
    pub(super) alignment: u8,
    /// Its address or guard has undefined bits, so it is not the same access twice.
    pub(super) is_indefinite: bool,
    /// The operands other than the address. An access's last one is its guard.
    pub(crate) operands: SmallVec<[Term; 2]>,
}

impl Action {
    pub(super) fn new(terms: &Terms, function: &Function, inst: &Inst, term: Operands) -> Self {
        let (Some(access), Some(value)) = (inst.access(), inst.accessed_value()) else {
            let operands = inst.args.iter().map(|&arg| term(arg)).collect();
            return Self { location: None, writes: true, operands, ..Self::default() };
        };
        let address = terms.plus(term(inst.args[0]), access.offset as u128);
        let location = Some(MemoryLocation::new(terms, address, function.ty(value).bytes()));
        let writes = matches!(inst.op, Op::Store(_));
        let guard = inst.guard().map_or(terms.boolean(true), term);
        let operands = if writes { smallvec![term(value), guard] } else { smallvec![guard] };
        let is_indefinite = terms.is_indefinite(guard) || terms.is_indefinite(address);
        let Access { volatile, alignment, .. } = *access;
        Self { location, writes, volatile, alignment, is_indefinite, operands }
    }

    /// A plain access as `count` narrower ones of one size, from the lowest address up.
    pub fn pieces(&self, terms: &Terms, count: usize) -> Option<Vec<Self>> {
        let MemoryLocation { address, bytes: whole, .. } = self.location?;
        // The pieces of an undefined value could be chosen apart, which one access does not do.
        let is_definite =
            !self.operands.iter().chain([&address]).any(|&it| terms.is_indefinite(it));
        if count < 2 || !(whole as usize).is_multiple_of(count) || self.volatile || !is_definite {
            return None;
        }
        let bytes = whole / count as u32;
        let piece = |offset: u32| {
            let location =
                Some(MemoryLocation::new(terms, terms.plus(address, offset.into()), bytes));
            // The first piece has the wide access's address, and so vouches for its alignment.
            let alignment = if offset == 0 { self.alignment } else { 0 };
            let mut piece = Self { location, alignment, ..self.clone() };
            if self.writes {
                piece.operands[0] =
                    terms.prim(Prim::Extract(8 * offset), 8 * bytes, &self.operands[..1]);
            }
            piece
        };
        Some((0..whole).step_by(bytes as usize).map(piece).collect())
    }

    /// Whether its order among the others like it can be observed.
    pub(super) fn is_effect(&self) -> bool {
        self.volatile || self.location.is_none()
    }

    /// Whether AFTER has to do it exactly once. A plain load may be repeated or left out.
    pub fn is_required(&self) -> bool {
        self.writes || self.volatile || self.is_indefinite
    }

    /// The condition on which an access happens.
    pub fn guard(&self) -> Option<Term> {
        self.location.and(self.operands.last().copied())
    }
}

/// An action of BEFORE that is known to happen.
#[derive(Clone, Debug)]
pub struct Event {
    /// When it happens.
    pub visit: Visit,
    /// Its instruction.
    pub site: Site,
    /// What it does.
    pub action: Action,
    /// What it gives.
    pub results: Results,
    /// The earlier access whose value it has been shown to read again.
    pub source: Option<Position>,
    /// The hidden array that it accesses, in which case AFTER has no part in it.
    pub hidden: Option<Object>,
}

/// Whether two events, of which at least one writes, can be shown not to overlap. `visits` need
/// not yet hold the visit of `later`.
pub(super) fn are_apart(
    pair: &Pair,
    facts: &Facts,
    visits: &Visits,
    earlier: &Event,
    later: &Event,
) -> bool {
    let (Some(a), Some(b)) = (earlier.action.location, later.action.location) else { return false };
    if a.has_base_of(b) {
        return a.is_plainly_clear_of(b, &pair.logic, facts);
    }
    let entered = |block| {
        earlier.visit != later.visit
            && (later.site.block == block
                || (earlier.visit + 1).until(later.visit).any(|visit| visits.block(visit) == block))
    };
    let ranges = || real_range(pair, earlier.site, a).zip(real_range(pair, later.site, b));
    pair.promises_apart(earlier.site, later.site, entered)
        || ranges().is_some_and(|(a, b)| {
            pair.logic.shows(Rule::Apart, facts, ranges_are_apart(pair.terms(), a, b))
        })
}
