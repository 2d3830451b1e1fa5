//! What a run remembers of its own course.

use pipeproof_ir::{Block, Site};

use crate::program::Label;
use crate::word::Word;

/// A load or a store that ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accessed {
    /// The instruction.
    pub site: Site,
    /// The address of its first byte.
    pub address: u64,
    /// The number of bytes.
    pub size: u32,
    /// Whether it wrote.
    pub is_store: bool,
    /// Whether it is marked volatile.
    pub volatile: bool,
    /// What it read or wrote.
    pub value: Word,
    /// How many blocks the run had entered.
    pub(crate) visit: u64,
}

/// An access by its address, size and direction.
pub(crate) type Target = (u64, u32, bool);

impl Accessed {
    pub(crate) fn target(&self) -> Target {
        (self.address, self.size, self.is_store)
    }

    pub(crate) fn covers(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size.into()
    }
}

/// A call or an effect that ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Called {
    /// The instruction.
    pub site: Site,
    /// Its operands.
    pub args: Vec<Word>,
}

/// Which accesses to remember.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    Volatile,
    All,
    /// The first so many.
    First(usize),
    /// The last load and the last store of this byte.
    Covering(u64),
}

impl Keep {
    pub(crate) fn add(self, access: Accessed, kept: &mut Vec<Accessed>) {
        match self {
            Self::Volatile if !access.volatile => return,
            Self::First(limit) if kept.len() >= limit => return,
            Self::Covering(address) if !access.covers(address) => return,
            Self::Covering(_) => kept.retain(|earlier| earlier.is_store != access.is_store),
            _ => {}
        }
        kept.push(access);
    }
}

/// The step and address of each of the latest accesses.
pub(crate) struct Latest {
    ring: [(Label, u64); 256],
    count: usize,
}

impl Latest {
    pub(crate) fn new() -> Self {
        Self { ring: [(0, 0); 256], count: 0 }
    }

    #[inline]
    pub(crate) fn push(&mut self, step: Label, address: u64) {
        self.ring[self.count % self.ring.len()] = (step, address);
        self.count += 1;
    }

    /// The latest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Label, u64)> {
        (0..self.count).rev().take(self.ring.len()).map(|nth| self.ring[nth % self.ring.len()])
    }
}

/// The blocks that a run entered, each with the number of times in a row.
pub(crate) struct Trail {
    pub(crate) stretches: Vec<(Block, u64)>,
    /// How many stretches are kept from the start, and at least as many from the end.
    pub(crate) kept: usize,
    /// How many have been dropped between those.
    pub(crate) dropped: u64,
}

impl Trail {
    pub(crate) fn new(kept: usize) -> Self {
        Self { stretches: Vec::new(), kept, dropped: 0 }
    }

    #[inline]
    pub(crate) fn push(&mut self, block: Block) {
        match self.stretches.last_mut() {
            Some((last, times)) if *last == block => *times += 1,
            _ => {
                if self.stretches.len() == 3 * self.kept {
                    self.stretches.drain(self.kept..2 * self.kept);
                    self.dropped += self.kept as u64;
                }
                self.stretches.push((block, 1));
            }
        }
    }

    /// Enters the latest block so many times more.
    pub(crate) fn repeat(&mut self, more: u64) {
        if let Some((_, times)) = self.stretches.last_mut() {
            *times += more;
        }
    }
}
