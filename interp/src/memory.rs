//! Sparse memory, which knows which of its bytes were read and written.
//!
//! A page that has only been read holds no data: its bytes are computed from the seed.

use std::ops::Range;

use cranelift_entity::EntitySet;
use pipeproof_ir::{Function, Object, ObjectKind, mask};
use rustc_hash::FxHashMap;

use crate::facts::Touch;
use crate::inputs::Cell;
use crate::layout::Layout;
use crate::seed::Seed;
use crate::word::{Taint, Word};

pub(crate) const PAGE: usize = 512;
/// A set of bytes has one word for each row of a page.
pub(crate) const ROW: usize = 64;
/// Lets the widest value be read at any offset of a page.
const SLACK: usize = 16;

/// No page starts at an odd address.
const NO_PAGES: [(u64, usize); 32] = [(1, 0); 32];
/// Roughly the bytes that a page takes, with no data.
const PAGE_BYTES: usize = 2 * size_of::<Page>() + size_of::<Touch>();

/// A set of the bytes of one page.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ByteSet(pub(crate) [u64; PAGE / ROW]);

impl ByteSet {
    /// The first `count` bytes.
    pub(crate) fn first(count: u64) -> Self {
        let row = |row| mask(count.saturating_sub((row * ROW) as u64).min(64) as u32) as u64;
        Self(std::array::from_fn(row))
    }

    #[inline]
    pub(crate) fn overlaps(&self, piece: Piece) -> bool {
        self.0[piece.row()] & piece.bits() != 0
    }

    #[inline]
    pub(crate) fn insert(&mut self, piece: Piece) {
        self.0[piece.row()] |= piece.bits();
    }

    pub(crate) fn contains(&self, offset: usize) -> bool {
        self.0[offset / ROW] >> (offset % ROW) & 1 == 1
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|row| self.0[row] | other.0[row]))
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|row| self.0[row] & !other.0[row]))
    }

    pub(crate) fn offsets(self) -> impl Iterator<Item = usize> {
        let rows = (0..PAGE / ROW).filter(move |&row| self.0[row] != 0);
        rows.flat_map(|row| row * ROW..(row + 1) * ROW).filter(move |&offset| self.contains(offset))
    }
}

/// Up to 16 bytes in one row.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub(crate) address: u64,
    pub(crate) size: u32,
}

impl Piece {
    #[inline]
    fn offset(self) -> usize {
        self.address as usize % PAGE
    }

    fn offsets(self) -> Range<usize> {
        self.offset()..self.offset() + self.size as usize
    }

    #[inline]
    fn row(self) -> usize {
        self.offset() / ROW
    }

    #[inline]
    fn bits(self) -> u64 {
        ((1 << self.size) - 1) << (self.offset() % ROW)
    }
}

/// The undefined bits and the flags of each byte of a page, and one suspect for them all.
struct Shadow {
    undefined: [u8; PAGE],
    flags: [u8; PAGE],
    step: u32,
}

pub(crate) struct Page {
    pub(crate) start: u64,
    pub(crate) object: Option<Object>,
    pub(crate) read: ByteSet,
    pub(crate) written: ByteSet,
    pub(crate) touches: Vec<Touch>,
    /// The run's steps at the latest load or store in it.
    pub(crate) used: u64,
    is_private: bool,
    is_dirty: bool,
    data: Option<Box<[u8; PAGE + SLACK]>>,
    shadow: Option<Box<Shadow>>,
}

impl Page {
    /// Whether it is in no object, and holds only exact bits.
    pub(crate) fn is_plain(&self) -> bool {
        self.object.is_none() && self.shadow.is_none()
    }

    /// Whether a look at the data alone shows that the two hold the same.
    pub(crate) fn has_data_of(&self, other: &Self) -> bool {
        self.data.is_some() && self.data == other.data
    }
}

pub(crate) struct Memory<'a> {
    function: &'a Function,
    layout: &'a Layout,
    seed: Seed,
    /// The pieces of the given cells, by the start of their page.
    given: FxHashMap<u64, Vec<(usize, &'a [u8])>>,
    pub(crate) pages: Vec<Page>,
    index: FxHashMap<u64, usize>,
    recent: [(u64, usize); 32],
    dirty: Vec<u64>,
    /// The private objects whose address has been stored or passed.
    pub(crate) escaped: EntitySet<Object>,
    /// How many stores have changed a byte.
    pub(crate) changes: u64,
    /// Roughly the bytes allocated.
    pub(crate) allocated: usize,
    /// A bit for each page that has been forgotten, in words of 64 pages.
    forgotten: FxHashMap<u64, u64>,
    /// One of those has been wanted again, so that the run means nothing.
    pub(crate) has_recalled: bool,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(
        function: &'a Function,
        layout: &'a Layout,
        seed: Seed,
        cells: &'a [Cell],
    ) -> Self {
        let mut given = FxHashMap::<u64, Vec<_>>::default();
        for cell in cells {
            let (mut address, mut rest) = (cell.address, &cell.bytes[..]);
            while !rest.is_empty() {
                address &= mask(function.pointer_bits) as u64;
                let offset = address as usize % PAGE;
                let (here, later) = rest.split_at(rest.len().min(PAGE - offset));
                given.entry(address - offset as u64).or_default().push((offset, here));
                (address, rest) = (address.wrapping_add(here.len() as u64), later);
            }
        }
        Self {
            function,
            layout,
            seed,
            given,
            pages: Vec::new(),
            index: FxHashMap::default(),
            recent: NO_PAGES,
            dirty: Vec::new(),
            escaped: EntitySet::new(),
            changes: 0,
            allocated: 0,
            forgotten: FxHashMap::default(),
            has_recalled: false,
        }
    }

    /// The position in `pages` of the page that holds `address`, which is added if it is new.
    #[inline]
    pub(crate) fn page_at(&mut self, address: u64) -> usize {
        let start = address & !(PAGE as u64 - 1);
        let way = (start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 59) as usize;
        if self.recent[way].0 != start {
            self.recent[way] = (start, self.find_or_add(start));
        }
        self.recent[way].1
    }

    pub(crate) fn existing(&self, start: u64) -> Option<&Page> {
        self.index.get(&start).map(|&position| &self.pages[position])
    }

    #[inline(never)]
    fn find_or_add(&mut self, start: u64) -> usize {
        let position = *self.index.entry(start).or_insert(self.pages.len());
        if position < self.pages.len() {
            return position;
        }
        let (word, bit) = bit_of(start);
        self.has_recalled |= self.forgotten.get(&word).is_some_and(|bits| bits & bit != 0);
        let object = self.layout.object_at(start);
        let kind = object.map(|object| &self.function.objects[object].kind);
        self.allocated += PAGE_BYTES;
        self.pages.push(Page {
            start,
            object,
            read: ByteSet::default(),
            written: ByteSet::default(),
            touches: Vec::new(),
            is_private: kind == Some(&ObjectKind::Private),
            is_dirty: false,
            used: 0,
            data: None,
            shadow: None,
        });
        let mut known = self.given.get(&start).cloned().unwrap_or_default();
        if let (Some(object), Some(ObjectKind::Constant(Some(bytes)))) = (object, kind) {
            let rest = bytes.get((start - self.layout.places[object].start) as usize..);
            known.extend(rest.map(|rest| (0, &rest[..rest.len().min(PAGE)])));
        }
        for (offset, bytes) in known {
            self.data(position)[offset..][..bytes.len()].copy_from_slice(bytes);
        }
        position
    }

    #[inline(always)]
    fn data(&mut self, page: usize) -> &mut [u8; PAGE + SLACK] {
        let page = &mut self.pages[page];
        page.data.get_or_insert_with(|| {
            self.allocated += PAGE + SLACK;
            seeded_page(self.seed, page.start)
        })
    }

    #[inline]
    fn seeded(&self, piece: Piece) -> u128 {
        let word = |index| u128::from(self.seed.word(piece.address / 8 + index));
        match piece.address as u32 % 8 {
            skipped if skipped + piece.size <= 8 => word(0) >> (8 * skipped),
            0 => word(0) | word(1) << 64,
            skipped => (word(0) | word(1) << 64) >> (8 * skipped) | word(2) << (128 - 8 * skipped),
        }
    }

    /// The value of `piece`, which is in `page`. This does not count as a read.
    #[inline]
    pub(crate) fn get(&self, page: usize, piece: Piece) -> Word {
        let page = &self.pages[page];
        let wide = match &page.data {
            Some(data) => {
                u128::from_le_bytes(*data[piece.offset()..].first_chunk().expect("slack"))
            }
            None => self.seeded(piece),
        };
        let bits = wide & mask(8 * piece.size);
        if page.shadow.is_none() && !page.is_private {
            return Word::exact(bits);
        }
        self.shade(page, piece, bits)
    }

    fn shade(&self, page: &Page, piece: Piece, bits: u128) -> Word {
        // Once its address is out, a callee may have filled a private object.
        let is_blank = page.is_private && !page.object.is_some_and(|o| self.escaped.contains(o));
        let (mut undefined, mut taint) = (0, Taint::NONE);
        for offset in piece.offsets().rev() {
            undefined <<= 8;
            if is_blank && !page.written.contains(offset) {
                undefined |= 0xff;
            } else if let Some(shadow) = &page.shadow {
                undefined |= u128::from(shadow.undefined[offset]);
                taint.0 |= u32::from(shadow.flags[offset]);
            }
        }
        if let Some(shadow) = page.shadow.as_ref().filter(|_| taint.has(Taint::OPAQUE)) {
            taint = taint.with(Taint::opaque(shadow.step));
        }
        Word::new(bits, undefined, taint)
    }

    #[inline]
    pub(crate) fn set(&mut self, position: usize, piece: Piece, word: Word) {
        let wide = self.data(position)[piece.offset()..].first_chunk_mut().expect("slack");
        let old = u128::from_le_bytes(*wide);
        let changed = (old ^ word.bits) & mask(8 * piece.size);
        *wide = (old ^ changed).to_le_bytes();
        self.changes += u64::from(changed != 0);
        let page = &mut self.pages[position];
        page.written.insert(piece);
        if !std::mem::replace(&mut page.is_dirty, true) {
            self.dirty.push(page.start);
        }
        if word.taint != Taint::NONE || page.shadow.is_some() {
            let shadow = page.shadow.get_or_insert_with(|| {
                self.allocated += size_of::<Shadow>();
                Box::new(Shadow { undefined: [0; PAGE], flags: [0; PAGE], step: 0 })
            });
            let undefined = word.undefined.to_le_bytes();
            shadow.undefined[piece.offsets()].copy_from_slice(&undefined[..piece.size as usize]);
            shadow.flags[piece.offsets()].fill(word.taint.flags());
            shadow.step = shadow.step.max(word.taint.step());
        }
    }

    /// The bytes of a [plain](Page::is_plain) page from `address` to the next multiple of 8.
    #[inline(always)]
    pub(crate) fn get_aligned(&self, page: usize, address: u64) -> u64 {
        let word = match &self.pages[page].data {
            Some(data) => u64::from_le_bytes(data.as_chunks().0[address as usize % PAGE / 8]),
            None => self.seed.word(address / 8),
        };
        word >> (address % 8 * 8)
    }

    /// Changes those bits of [`Self::get_aligned`] that are in `mask`. It marks nothing as written.
    #[inline(always)]
    pub(crate) fn set_aligned(&mut self, page: usize, address: u64, bits: u64, mask: u64) {
        let word = &mut self.data(page).as_chunks_mut().0[address as usize % PAGE / 8];
        let (old, shift) = (u64::from_le_bytes(*word), address % 8 * 8);
        let changed = (old ^ bits << shift) & mask << shift;
        *word = (old ^ changed).to_le_bytes();
        self.changes += u64::from(changed != 0);
    }

    /// Marks some bytes of a page as written, or as read.
    pub(crate) fn mark(&mut self, page: usize, bytes: ByteSet, is_store: bool) {
        let page = &mut self.pages[page];
        let marked = if is_store { &mut page.written } else { &mut page.read };
        *marked = marked.union(bytes);
        if is_store && !std::mem::replace(&mut page.is_dirty, true) {
            self.dirty.push(page.start);
        }
    }

    /// The value of up to 16 bytes anywhere. This does not count as a read.
    pub(crate) fn peek(&mut self, address: u64, size: u32) -> Word {
        (0..size).rev().fold(Word::default(), |high, offset| {
            let address = address.wrapping_add(offset.into());
            let address = address & mask(self.function.pointer_bits) as u64;
            let page = self.page_at(address);
            let low = self.get(page, Piece { address, size: 1 });
            let undefined = high.undefined << 8 | low.undefined;
            Word::new(high.bits << 8 | low.bits, undefined, high.taint.with(low.taint))
        })
    }

    /// What some bytes of one row hold, if that is for the seed to say and nothing has seen them.
    pub(crate) fn still_seeded(&mut self, address: u64, size: u32) -> Option<u128> {
        let piece =
            Some(Piece { address, size }).filter(|it| it.offset() % ROW + size as usize <= ROW)?;
        let position = self.page_at(address);
        let (page, seeded) = (&self.pages[position], self.seeded(piece) & mask(8 * size));
        let is_open =
            page.object.is_none_or(|it| self.function.objects[it].kind == ObjectKind::Global);
        let is_seen = page.read.union(page.written).overlaps(piece);
        (is_open && !is_seen && self.get(position, piece).bits == seeded).then_some(seeded)
    }

    /// Changes the initial contents of bytes that are [still seeded](Self::still_seeded).
    pub(crate) fn preset(&mut self, cell: &Cell) {
        let (page, offset) = (self.page_at(cell.address), cell.address as usize % PAGE);
        self.data(page)[offset..][..cell.bytes.len()].copy_from_slice(&cell.bytes);
    }

    /// Notes that `bits` have been stored or passed, in case they point into a private object.
    pub(crate) fn leak(&mut self, bits: u128) {
        let Some(object) = u64::try_from(bits).ok().and_then(|at| self.layout.object_at(at)) else {
            return;
        };
        if self.function.objects[object].kind == ObjectKind::Private && self.escaped.insert(object)
        {
            let inside = self.pages.iter().filter(|page| page.object == Some(object));
            self.dirty.extend(inside.map(|page| page.start));
        }
    }

    /// Forgets, here and in `other`, the pages outside any object that the two have used alike, and
    /// that neither has used after its step in `since`.
    pub(crate) fn forget_with(&mut self, other: &mut Self, since: [u64; 2]) {
        let is_settled = |ours: &&Page| {
            other.existing(ours.start).is_some_and(|theirs| {
                (ours.used < since[0] && theirs.used < since[1])
                    && ours.object.or(theirs.object).is_none()
                    && (ours.read, ours.written) == (theirs.read, theirs.written)
                    && ours.data == theirs.data
            })
        };
        let starts: Vec<u64> = self.pages.iter().filter(is_settled).map(|it| it.start).collect();
        self.forget(&starts);
        other.forget(&starts);
    }

    fn forget(&mut self, starts: &[u64]) {
        for start in starts {
            let (page, (word, bit)) = (&self.pages[self.index[start]], bit_of(*start));
            self.allocated -= PAGE_BYTES + page.data.as_ref().map_or(0, |data| data.len());
            self.allocated -= page.shadow.as_deref().map_or(0, size_of_val);
            *self.forgotten.entry(word).or_default() |= bit;
            self.index.remove(start);
        }
        self.pages.retain(|page| self.index.contains_key(&page.start));
        self.dirty.retain(|start| self.index.contains_key(start));
        self.index.extend(self.pages.iter().map(|page| page.start).zip(0..));
        self.recent = NO_PAGES;
    }

    /// The starts of the pages that were written, or came into view, since this was last asked.
    pub(crate) fn take_dirty(&mut self) -> Vec<u64> {
        for start in &self.dirty {
            self.pages[self.index[start]].is_dirty = false;
        }
        std::mem::take(&mut self.dirty)
    }
}

#[inline(never)]
fn seeded_page(seed: Seed, start: u64) -> Box<[u8; PAGE + SLACK]> {
    let mut data = Box::new([0; PAGE + SLACK]);
    for (index, word) in (start / 8..).zip(data[..PAGE].chunks_exact_mut(8)) {
        word.copy_from_slice(&seed.word(index).to_le_bytes());
    }
    data
}

/// The place of the page at `start` in a sparse set of pages.
fn bit_of(start: u64) -> (u64, u64) {
    let number = start / PAGE as u64;
    (number / 64, 1 << (number % 64))
}
