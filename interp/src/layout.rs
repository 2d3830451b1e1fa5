//! Where objects are in memory.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use pipeproof_ir::{Function, Object, ObjectData};
use rustc_hash::FxHashMap;

const ALIGNMENT: u64 = 1 << 12;

/// The address of one of BEFORE's objects. AFTER's object of the same name is there too.
pub fn object_address(before: &Function, object: Object) -> u64 {
    Layout::new(before).places[object].start
}

/// The addresses of a function's objects. No page of memory holds two.
pub(crate) struct Layout {
    pub(crate) places: PrimaryMap<Object, Range<u64>>,
    by_address: Vec<Object>,
    /// False if the objects are too large for the address space, and so overlap.
    pub(crate) fits: bool,
}

impl Layout {
    pub(crate) fn new(function: &Function) -> Self {
        let room = match function.pointer_bits {
            32 => 0x6000_0000..0xe000_0000,
            _ => 0x6000_0000_0000..0x7000_0000_0000,
        };
        Self::within(room, function, |_| None)
    }

    /// The layout of AFTER, which shares BEFORE's objects and has its own above them.
    pub(crate) fn beside(&self, before: &Function, after: &Function) -> Self {
        let room = match after.pointer_bits {
            32 => 0xe000_0000..0xff00_0000,
            _ => 0x7000_0000_0000..0x7f00_0000_0000,
        };
        let shared: FxHashMap<_, _> =
            before.objects.values().map(|data| &data.name).zip(self.places.values()).collect();
        Self::within(room, after, |data| {
            let place = shared.get(&data.name)?;
            Some(place.start..data.size.map_or(place.end, |size| place.start.saturating_add(size)))
        })
    }

    fn within(
        room: Range<u64>,
        function: &Function,
        known: impl Fn(&ObjectData) -> Option<Range<u64>>,
    ) -> Self {
        // Wide gaps keep a pointer that runs off one object out of the next.
        let share = (room.end - room.start) / 4 / (function.objects.len() as u64).max(16);
        let gap = 1 << share.max(ALIGNMENT).ilog2();
        let (mut next, mut fits) = (room.start, true);
        let mut place = |data: &ObjectData| {
            let end = next.saturating_add(data.size.unwrap_or(gap));
            fits &= end <= room.end;
            let end = end.min(room.end);
            std::mem::replace(&mut next, end.next_multiple_of(gap) + gap)..end
        };
        let places: PrimaryMap<_, _> = (function.objects.values())
            .map(|data| known(data).unwrap_or_else(|| place(data)))
            .collect();
        let mut by_address: Vec<Object> = places.keys().collect();
        by_address.sort_by_key(|&object| places[object].start);
        Self { places, by_address, fits }
    }

    /// The object that `address` points into, or just past.
    pub(crate) fn object_at(&self, address: u64) -> Option<Object> {
        let above = self.by_address.partition_point(|&object| self.places[object].start <= address);
        let object = self.by_address[above.checked_sub(1)?];
        (address <= self.places[object].end).then_some(object)
    }
}
