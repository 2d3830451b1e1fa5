//! When a proof need not show that two accesses of a block are apart.
//!
//! A later pass may know any rule that the reader does not. So two accesses count as claimed apart
//! unless one of the cases here excuses them. Each case is of one of two sorts: no pass can find the
//! two apart, or whatever it finds follows from what BEFORE promises of them.

use super::{Choice, Location, Pointer, Root, RootKind};
use crate::Inst;

impl Inst {
    /// Whether a later pass may wrongly take two accesses to be apart, if they do overlap. They are
    /// copies of the `originals`, which are of one visit to a block or are not.
    pub fn may_be_claimed_apart(
        &self,
        other: &Self,
        originals: [&Self; 2],
        is_one_visit: bool,
    ) -> bool {
        let Some((ours, theirs)) = self.conflicting_claims(other) else { return false };
        let given = originals.map(|it| it.claim().map_or(&[][..], |claim| &claim.locations));
        let is_excused = |(i, a): (usize, &Location), (j, b): (usize, &Location)| {
            let kept = given[0].get(i).zip(given[1].get(j));
            a.is_never_apart_from(b)
                || kept.filter(|(x, y)| a.keeps(x) && b.keeps(y)).is_some_and(|(x, y)| {
                    is_one_visit && a.says_no_more(b, x, y) && b.says_no_more(a, y, x)
                        || a.is_in_other_object_than(b)
                        || !a.is_shortened(b, x, y)
                            && !b.is_shortened(a, y, x)
                            && a.is_harmless_with(b, x.home.is_some() && x.home == y.home)
                })
        };
        // Passes differ on which of several locations they go by.
        let locations = |claim| <[Location]>::iter(claim).enumerate();
        let is_doubted = |a| !locations(&theirs.locations).all(|b| is_excused(a, b));
        locations(&ours.locations).any(is_doubted)
            && !(is_one_visit && originals[0].is_claimed_apart(originals[1]))
    }
}

impl Location {
    /// Whether a later pass may take the two to be apart for a reason that is true of only some of
    /// the times that they run, given that each names what it should.
    pub fn may_be_apart_at_times(&self, other: &Self) -> bool {
        !self.is_never_apart_from(other)
            && !self.is_harmless_with(other, false)
            && !self.stays_in_other_regions_than(other)
    }

    /// One has no pointer, or they have the same and no offset parts them. LLVM then asks no
    /// further, but for scalable sizes, where it sees that a pointer into some object aliases itself.
    fn is_never_apart_from(&self, other: &Self) -> bool {
        let Some((ours, theirs)) = self.pointer.name.as_ref().zip(other.pointer.name.as_ref())
        else {
            return true;
        };
        ours == theirs
            && (self.has_pointer_of(other) || !self.pointer.roots.is_empty())
            && !self.is_apart_by_arithmetic(other)
    }

    /// Whether it names the pointer of `original`, and no metadata that that does not.
    fn keeps(&self, original: &Self) -> bool {
        self.pointer.name == original.pointer.name
            && self.fingerprints.iter().all(|it| original.fingerprints.contains(it))
    }

    /// Whether beside `other` it has no length, or the one that `original` has beside `partner`.
    fn says_no_more(&self, other: &Self, original: &Self, partner: &Self) -> bool {
        self.bytes.is_none()
            || (self.bytes, self.vscale) == (original.bytes, original.vscale)
                && self.slack(other) == original.slack(partner)
    }

    /// Whether beside `other` it seems to end before `original` does beside `partner`.
    fn is_shortened(&self, other: &Self, original: &Self, partner: &Self) -> bool {
        self.bytes.is_some() && self.slack(other) < original.slack(partner)
    }

    fn stays_in_other_regions_than(&self, other: &Self) -> bool {
        !self.may_leave_its_object
            && !other.may_leave_its_object
            && self.pointer.has_other_regions(&other.pointer)
    }

    /// Whether no object can hold both, whichever arms and iterations they are of. Then they are
    /// apart, for whatever reason a pass may think so.
    fn is_in_other_object_than(&self, other: &Self) -> bool {
        [self, other].iter().all(|it| !it.pointer.roots.is_empty())
            && self.stays_in_other_regions_than(other)
    }

    /// Whether all that can be concluded of the two is about the objects that their pointers are
    /// in. That is as true of two iterations as of one.
    fn is_harmless_with(&self, other: &Self, always_run_together: bool) -> bool {
        let (ours, theirs) = (&*self.pointer, &*other.pointer);
        let is_read = |it: &Self| {
            !it.has_unread_class && !it.may_leave_its_object && !it.pointer.roots.is_empty()
        };
        let is_sized = self.bytes.and(other.bytes).is_some();
        let share_a_root = ours.roots.iter().any(|root| theirs.roots.contains(root));
        // Where both run, the arms that they take at once are not nothing.
        let is_plain = |root: &Root| {
            root.kind == RootKind::Plain || root.kind == RootKind::Nothing && always_run_together
        };
        is_read(self)
            && is_read(other)
            && !self.is_apart_from(other)
            && self.may_be_in_object_of(other)
            && other.may_be_in_object_of(self)
            && (!ours.has_arms_like(theirs)
                || ours.roots.iter().chain(&theirs.roots).all(is_plain)
                || ours.choices(theirs).is_some_and(|(a, b)| a.meets(b)))
            && (!is_sized
                || !share_a_root
                || !ours.has_arms_like(theirs)
                    && self.extent(other).has_plain_distance_to(other.extent(self)))
    }

    /// Whether neither its length nor its indices can seem to put it outside the object of `other`.
    fn may_be_in_object_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&*self.pointer, &*other.pointer);
        let is_lengthened = self.bytes.is_some() && self.slack(other) != 0;
        // Of `p[i + 1]` and `object[i]`, the first is further into any object that holds both.
        let may_be_past = ours.has_inbounds_index && self.bytes.and(other.bytes).is_some();
        let allows = |root: &Root| match root.kind {
            RootKind::Plain | RootKind::Nothing | RootKind::Unique => true,
            RootKind::Object { is_measured } => {
                (!is_lengthened || is_measured && theirs.roots.len() == 1)
                    && (!may_be_past || ours.roots.contains(root))
            }
        };
        theirs.roots.iter().all(allows)
    }
}

impl Pointer {
    /// Two selects on one condition are compared arm by arm, and so are two phis of one block.
    fn has_arms_like(&self, other: &Self) -> bool {
        let bases = self.sum.as_ref().zip(other.sum.as_ref());
        self.roots.len() > 1
            && other.roots.len() > 1
            && bases.is_none_or(|(a, b)| a.base != b.base)
            && self.choices(other).is_none_or(|(a, b)| a.shares_a_decider(b))
    }

    fn choices<'p>(&'p self, other: &'p Self) -> Option<(&'p Choice, &'p Choice)> {
        self.choice.as_ref().zip(other.choice.as_ref())
    }
}
