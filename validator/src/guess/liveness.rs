//! Which values matter at each block. A dead phi may hold rubbish.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{Analysis, Block, Definition, Value};
use rustc_hash::FxHashSet;

pub(super) struct Liveness {
    live: SecondaryMap<Block, Vec<Value>>,
}

impl Liveness {
    pub(super) fn new(side: &Analysis) -> Self {
        let mut live = SecondaryMap::<Block, Vec<Value>>::new();
        live.resize(side.function.blocks.len());
        let mut blocks = Vec::new();
        for (value, user) in far_uses(side) {
            let home = side.definitions.block(value);
            if home == Some(user) {
                live[user].push(value);
            }
            blocks.push(user);
            while let Some(block) = blocks.pop() {
                if Some(block) != home && live[block].last() != Some(&value) {
                    live[block].push(value);
                    blocks.extend(side.cfg.predecessors(block));
                }
            }
        }
        Self { live }
    }

    /// The phis and instruction results that may still be used once `block` has taken its phis.
    pub(super) fn at(&self, block: Block) -> &[Value] {
        &self.live[block]
    }
}

/// Of the values that an access, a call or a terminator depends on, in order: each with the other
/// blocks that use it, and each phi with its own.
fn far_uses(side: &Analysis) -> Vec<(Value, Block)> {
    let function = side.function;
    let mut search = Search {
        side,
        is_needed: function.table_of_values(),
        pending: Vec::new(),
        far: Vec::new(),
    };
    for &block in side.cfg.order() {
        let data = &function.blocks[block];
        for inst in data.insts.iter().filter(|inst| !inst.is_pure()) {
            search.add(&inst.args, block);
        }
        search.add(data.terminator.args(), block);
    }
    while let Some(value) = search.pending.pop() {
        match side.definitions.of(value) {
            Some(Definition::Phi(home, position)) => {
                search.far.push((value, home));
                for &from in side.cfg.predecessors(home) {
                    search.add(function.blocks[home].phis[position].input(from).as_slice(), from);
                }
            }
            Some(Definition::Inst(site)) if function.inst(site).is_pure() => {
                search.add(&function.inst(site).args, site.block);
            }
            _ => {}
        }
    }
    search.far.sort_unstable_by_key(|&(value, _)| value);
    search.far
}

struct Search<'a> {
    side: &'a Analysis<'a>,
    is_needed: SecondaryMap<Value, bool>,
    /// The needed values whose operands have not been added.
    pending: Vec<Value>,
    far: Vec<(Value, Block)>,
}

impl Search<'_> {
    fn add(&mut self, used: &[Value], user: Block) {
        for &value in used {
            let Some(home) = self.side.definitions.block(value) else { continue };
            if home != user {
                self.far.push((value, user));
            }
            if !std::mem::replace(&mut self.is_needed[value], true) {
                self.pending.push(value);
            }
        }
    }
}

/// The variables among `values`, and all that their pure definitions lead back to.
pub(super) fn with_operands(side: &Analysis, values: impl Iterator<Item = Value>) -> Vec<Value> {
    let (mut pending, mut seen) = (Vec::from_iter(values), FxHashSet::default());
    seen.reserve(2 * pending.len());
    while let Some(value) = pending.pop() {
        if side.definitions.of(value).is_some() && seen.insert(value) {
            pending.extend(side.pure_definition(value).into_iter().flat_map(|inst| &inst.args));
        }
    }
    seen.into_iter().collect()
}
