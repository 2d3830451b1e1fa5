//! Looks for two accesses that overlap in one run of a block, although they claim not to.

use pipeproof_ir::{Function, Inst, Site, Type};

/// No access is longer, so one that overlaps another starts in the same granule or the next.
const GRANULE: u64 = Type::MAX_BITS as u64 / 8;
const BUCKETS: usize = 256;

/// The bytes of one access.
#[derive(Clone, Copy)]
pub(crate) struct Touched {
    pub(crate) site: Site,
    pub(crate) address: u64,
    pub(crate) size: u32,
}

impl Touched {
    fn holds(self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size.into()
    }

    /// Whether the two overlap, although they claim not to.
    #[inline]
    pub(crate) fn belies(&self, other: &Self, function: &Function) -> bool {
        (self.holds(other.address) || other.holds(self.address))
            && function.inst(self.site).is_claimed_apart(function.inst(other.site))
    }
}

/// The accesses of the current visit, hashed by granule.
#[derive(Default)]
pub(crate) struct Claims {
    visit: u64,
    /// Each with the position of the previous one in its bucket.
    touched: Vec<(Touched, Option<usize>)>,
    /// The position of the latest access in each, and the visit that made it.
    buckets: Vec<(u64, usize)>,
}

impl Claims {
    /// Whether any two of `insts` could be claimed apart.
    pub(crate) fn matter_in(insts: &[Inst]) -> bool {
        let claiming = || insts.iter().filter(|inst| inst.claim().is_some());
        claiming().count() > 1 && claiming().any(|inst| inst.results.is_empty())
    }

    /// Notes an access, and gives an earlier one of this visit that it should not have overlapped.
    pub(crate) fn note(
        &mut self,
        function: &Function,
        visit: u64,
        ours: Touched,
    ) -> Option<Touched> {
        if self.visit != visit {
            self.visit = visit;
            self.touched.clear();
            self.buckets.resize(BUCKETS, (0, 0));
        }
        // The pointers of a sample are multiples of a large power of two apart.
        let bucket =
            |address: u64| ((address / GRANULE).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize;
        let latest =
            |bucket: usize| Some(self.buckets[bucket]).filter(|it| it.0 == visit).map(|it| it.1);
        let nearby =
            [ours.address.wrapping_sub(GRANULE), ours.address, ours.address.wrapping_add(GRANULE)];
        let chain =
            |address| std::iter::successors(latest(bucket(address)), |&at| self.touched[at].1);
        let mut others = nearby.into_iter().flat_map(chain).map(|at| self.touched[at].0);
        let found = others.find(|theirs| ours.belies(theirs, function));
        let own = bucket(ours.address);
        let previous = latest(own);
        self.buckets[own] = (visit, self.touched.len());
        self.touched.push((ours, previous));
        found
    }
}
