//! BEFORE's alias table, which is the hypothesis of `accept_sound`.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use pipeproof_ir::{Aliasing, Site};

use crate::program::Program;
use crate::syntax::{List, Pc};

/// That an access does not overlap a later one by the instruction at `later`, unless the run comes
/// to `scope` in between.
struct Promise {
    later: Pc,
    scope: Option<Pc>,
}

impl Display for Promise {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.later, List(self.scope.as_slice()))
    }
}

/// The promises of each instruction, as text. The table holds only pairs from one of `groups`,
/// since the whole is quadratic. To leave a promise out is to assume less.
pub(crate) fn table(before: &Program, groups: &BTreeSet<BTreeSet<Site>>) -> String {
    let aliasing = Aliasing::new(before.side.function, &before.side.cfg);
    let mut partners = BTreeMap::<Site, BTreeSet<Site>>::new();
    for group in groups {
        group.iter().for_each(|&site| partners.entry(site).or_default().extend(group));
    }
    let mut table = vec![List::<Promise>(&[]).to_string(); before.code.len()];
    for (first, others) in partners {
        let promises = others.into_iter().flat_map(|second| {
            let later = before.actions[&second];
            scopes(before, &aliasing, first, second)
                .into_iter()
                .map(move |scope| Promise { later, scope })
        });
        table[before.actions[&first]] = List(&Vec::from_iter(promises)).to_string();
    }
    List(&table).to_string()
}

/// The scope of each promise about two accesses.
fn scopes(before: &Program, aliasing: &Aliasing, first: Site, second: Site) -> Vec<Option<Pc>> {
    let asked = Cell::new(Vec::new());
    let whatever_is_entered = aliasing.apart(first, second, |block| {
        asked.set([asked.take(), vec![block]].concat());
        true
    });
    if whatever_is_entered.is_some() {
        return vec![None];
    }
    let holds_within = |&scope: &_| aliasing.apart(first, second, |block| block != scope).is_some();
    // A run never enters a block that it cannot reach.
    let start = |block| before.side.cfg.position(block).map(|_| before.spans[block].start);
    asked.take().into_iter().filter(holds_within).map(start).collect()
}
