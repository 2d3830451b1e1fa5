//! Which values matter at each block. A dead phi may hold rubbish.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{Analysis, Block, Definition, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub(super) struct Liveness {
    live: SecondaryMap<Block, Vec<Value>>,
}

impl Liveness {
    pub(super) fn new(side: &Analysis) -> Self {
        let mut live = SecondaryMap::<Block, Vec<Value>>::new();
        for (value, blocks) in users(side).iter_mut().filter(|(_, blocks)| !blocks.is_empty()) {
            let Some(home) = side.definitions.block(value) else { continue };
            if matches!(side.definitions.of(value), Some(Definition::Phi(..))) {
                live[home].push(value);
            }
            while let Some(block) = blocks.pop() {
                if block != home && live[block].last() != Some(&value) {
                    live[block].push(value);
                    blocks.extend_from_slice(side.cfg.predecessors(block));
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

/// The blocks in which each value has a use that an access, a call or a terminator depends on.
fn users(side: &Analysis) -> SecondaryMap<Value, SmallVec<[Block; 4]>> {
    let function = side.function;
    let mut users = function.table_of_values::<SmallVec<_>>();
    let mut uses: Vec<(Value, Block)> = Vec::new();
    for &block in side.cfg.order() {
        let data = &function.blocks[block];
        let operands = data.insts.iter().filter(|inst| !inst.is_pure()).flat_map(|inst| &inst.args);
        uses.extend(operands.chain(data.terminator.args()).map(|&value| (value, block)));
    }
    while let Some((value, block)) = uses.pop() {
        let Some(definition) = side.definitions.of(value) else { continue };
        users[value].push(block);
        match definition {
            _ if users[value].len() > 1 => {}
            Definition::Phi(home, position) => {
                let phi = &function.blocks[home].phis[position];
                let edges = side.cfg.predecessors(home).iter();
                uses.extend(edges.filter_map(|&from| Some((phi.input(from)?, from))));
            }
            Definition::Inst(site) if function.inst(site).is_pure() => {
                uses.extend(function.inst(site).args.iter().map(|&arg| (arg, site.block)));
            }
            _ => {}
        }
    }
    users
}

/// The variables among `values`, and all that their pure definitions lead back to.
pub(super) fn with_operands(side: &Analysis, values: impl Iterator<Item = Value>) -> Vec<Value> {
    let (mut pending, mut seen) = (Vec::from_iter(values), FxHashSet::default());
    while let Some(value) = pending.pop() {
        if side.definitions.of(value).is_some() && seen.insert(value) {
            pending.extend(side.pure_definition(value).into_iter().flat_map(|inst| &inst.args));
        }
    }
    seen.into_iter().collect()
}
