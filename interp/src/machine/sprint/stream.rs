//! The loads or stores that one step makes during a sprint.
//!
//! A stream leases a page on which no access of its own can break a rule or an alias fact. The bytes
//! that it touches there are recorded when it leaves.

use pipeproof_ir::mask;

use super::circuit::Op;
use crate::claims::Touched;
use crate::machine::Machine;
use crate::memory::{ByteSet, PAGE, Piece};
use crate::program::{AccessStep, Label, Slot};

/// The start of no page, whichever bits of an address are looked at.
const NOWHERE: u64 = PAGE as u64 - 1;

pub(super) struct Stream<'a> {
    pub(super) label: Label,
    pub(super) step: &'a AccessStep,
    pub(super) latest: Touched,
    /// The earlier streams that a claim may keep it apart from.
    rivals: Vec<usize>,
    /// The bits of a pointer.
    wrap: u64,
    /// The bits of an address that give its page, and those that would misalign it.
    telling: u64,
    /// The start of the leased page, its position, and that of the stream's touch in it.
    start: u64,
    page: usize,
    touch: Option<usize>,
    touched: ByteSet,
}

impl<'a> Stream<'a> {
    /// A stream, unless each access of `step` needs a look of its own.
    pub(super) fn new(
        machine: &Machine,
        label: Label,
        step: &'a AccessStep,
        earlier: &[Self],
    ) -> Option<Self> {
        let (function, &AccessStep { site, size, is_store, .. }) = (machine.program.function, step);
        let alignment = match &machine.referee {
            Some(referee) => referee.alignment_alone(site)?,
            None => 0,
        };
        let alignment = size.next_power_of_two().ilog2().max(alignment.into());
        let may_leak = is_store && machine.has_private && 8 * size >= function.pointer_bits;
        let is_plain = step.guard == Slot::ONE && !step.volatile && !may_leak;
        let is_rival = |&at: &usize| {
            let other = earlier[at].step;
            step.has_claim && other.has_claim && (is_store || other.is_store)
        };
        (is_plain && size <= 8 && alignment < PAGE.ilog2()).then(|| Self {
            label,
            step,
            latest: Touched { site, address: 0, size },
            rivals: (0..earlier.len()).filter(is_rival).collect(),
            wrap: mask(function.pointer_bits) as u64,
            telling: !NOWHERE | mask(alignment) as u64,
            start: NOWHERE,
            page: 0,
            touch: None,
            touched: ByteSet::default(),
        })
    }
}

impl Machine<'_> {
    /// Notes the access `op` at `base`, and gives its page and address, if it is sure to be in order.
    #[inline(always)]
    pub(super) fn approach(
        &mut self,
        op: &Op,
        base: u64,
        streams: &mut [Stream],
    ) -> Option<(usize, u64)> {
        let (earlier, rest) = streams.split_at_mut(op.stream.into());
        let stream = &mut rest[0];
        let address = base.wrapping_add(stream.step.offset) & stream.wrap;
        stream.latest.address = address;
        for &rival in &stream.rivals {
            if stream.latest.belies(&earlier[rival].latest, self.program.function) {
                return None;
            }
        }
        if address & stream.telling != stream.start {
            self.lease(stream)?;
        }
        stream.touched.insert(Piece { address, size: stream.latest.size });
        self.latest.push(op.label, address);
        Some((stream.page, address))
    }

    /// Moves `stream` to the page of its latest address.
    #[inline(never)]
    fn lease(&mut self, stream: &mut Stream) -> Option<()> {
        self.release(stream);
        let start = Some(stream.latest.address & stream.telling).filter(|it| it & NOWHERE == 0)?;
        stream.page = self.memory.page_at(start);
        let page = Some(&mut self.memory.pages[stream.page]).filter(|page| page.is_plain())?;
        let first = Touched { address: start, ..stream.latest };
        let reach = PAGE as u64 - u64::from(first.size);
        if self.referee.as_ref().is_some_and(|referee| !referee.allows_all(first, reach)) {
            return None;
        }
        if let Some(monitor) = &mut self.monitor {
            stream.touch = Some(monitor.admit(stream.step, page)?);
        }
        stream.start = start;
        Some(())
    }

    /// Records what `stream` has done in its page.
    pub(super) fn release(&mut self, stream: &mut Stream) {
        if std::mem::replace(&mut stream.start, NOWHERE) == NOWHERE {
            return;
        }
        let (touched, is_store) = (std::mem::take(&mut stream.touched), stream.step.is_store);
        self.memory.mark(stream.page, touched, is_store);
        let page = &mut self.memory.pages[stream.page];
        page.used = self.steps;
        if let Some(touch) = stream.touch {
            page.touches[touch].add(touched, is_store);
        }
    }
}
