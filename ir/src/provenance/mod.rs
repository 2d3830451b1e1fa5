//! Pointer provenance: what each value may be based on.
//!
//! Parameters and addresses start with bases of their own, and [`Heirs::spread`] hands those on
//! until nothing changes. Two sets of rules say which values inherit. `typed` follows only pointer
//! arithmetic, and defines [`crate::Bases::Traced`]. `untyped` is for machine code, where any
//! integer may be a pointer, and follows every operation.

pub(crate) mod typed;
pub(crate) mod untyped;

use std::ops::BitOr;

use cranelift_entity::SecondaryMap;

use crate::{Function, Value};

/// For each value, those that inherit its bases, as a linked list.
struct Heirs {
    latest: SecondaryMap<Value, Option<u32>>,
    /// A source, its heir, and the position of the source's previous link.
    links: Vec<(Value, Value, Option<u32>)>,
}

impl Heirs {
    fn new(function: &Function) -> Self {
        Self {
            latest: function.table_of_values(),
            links: Vec::with_capacity(function.values.len()),
        }
    }

    fn add(&mut self, source: Value, heir: Value) {
        let previous = self.latest[source].replace(self.links.len() as u32);
        self.links.push((source, heir, previous));
    }

    /// Grows the sets until that of each heir includes those of its sources.
    fn spread<Set: Clone + Default + PartialEq>(&self, bases: &mut SecondaryMap<Value, Set>)
    where
        for<'s> &'s Set: BitOr<Output = Set>,
    {
        let firsts = self.links.iter().rev().filter(|link| link.2.is_none());
        let mut changed: Vec<Value> =
            firsts.map(|link| link.0).filter(|&it| bases[it] != Set::default()).collect();
        while let Some(source) = changed.pop() {
            let mut next = self.latest[source];
            while let Some((_, heir, previous)) = next.map(|at| self.links[at as usize]) {
                let both = &bases[heir] | &bases[source];
                if both != bases[heir] {
                    bases[heir] = both;
                    changed.push(heir);
                }
                next = previous;
            }
        }
    }
}
