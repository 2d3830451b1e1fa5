//! How much a block or a value of AFTER looks like one of BEFORE. It only breaks ties.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::discriminant;

use pipeproof_ir::{Block, Definition, Inst, Op, Prim, Site, Value, ValueKind};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet, FxHasher};

use crate::pair::{Pair, Side};

/// How many levels of a value's computation are compared.
const DEPTH: u32 = 3;

/// How many phis are followed on the way to an instruction.
const MAX_PHIS: usize = 32;

pub(super) struct Likeness<'p> {
    before: Shapes<'p>,
    after: Shapes<'p>,
}

impl<'p> Likeness<'p> {
    pub(super) fn new(pair: &Pair<'p>) -> Self {
        let shapes = |side| Shapes { side, values: RefCell::default() };
        Self { before: shapes(pair.before), after: shapes(pair.after) }
    }

    /// Whether the two blocks differ in their accesses, calls and ways out; in their other
    /// operations; and in their ways in.
    pub(super) fn block_distance(&self, before: Block, after: Block) -> [bool; 3] {
        let (theirs, ours) = (self.before.block(before), self.after.block(after));
        [0, 1, 2].map(|aspect| theirs[aspect] != ours[aspect])
    }

    /// Whether the two blocks have names of their own that start alike.
    pub(super) fn are_namesakes(&self, before: Block, after: Block) -> bool {
        let (theirs, ours) = (
            &self.before.side.function.blocks[before].name,
            &self.after.side.function.blocks[after].name,
        );
        ours.strip_prefix(&**theirs).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            && stem(theirs) != "bb"
    }

    /// Whether the loops with these headers make different sorts of access and call.
    pub(super) fn loops_differ(&self, pair: &Pair, before: Block, after: Block) -> bool {
        let sorts = |side: &Side, header, is_shown: &dyn Fn(Site) -> bool| -> FxHashSet<u64> {
            let blocks = side.loops.headed_by(header).into_iter().flat_map(|found| &found.blocks);
            let insts = blocks.flat_map(|&block| side.function.insts(block));
            insts
                .filter(|(site, inst)| !inst.is_pure() && is_shown(*site))
                .map(|(_, inst)| sort(side, inst))
                .collect()
        };
        sorts(pair.before, before, &|site| !pair.hidden.contains_key(&site))
            != sorts(pair.after, after, &|_| true)
    }

    /// Lower is more alike.
    pub(super) fn distance(&self, before: Value, after: Value) -> [bool; 4] {
        let place = |side: &Side, value| {
            (side.definitions.of(value).as_ref().map(discriminant), side.slots[value])
        };
        let (theirs, ours) = (self.before.side, self.after.side);
        let names = [&theirs.function.values[before].name, &ours.function.values[after].name];
        [
            self.before.value(before, DEPTH) != self.after.value(after, DEPTH),
            !matches!(names, [Some(a), Some(b)] if stem(a) == stem(b)),
            place(theirs, before) != place(ours, after),
            // At the anchor a phi is a bare symbol, which the window relates to nothing else.
            matches!(theirs.definitions.of(before), Some(Definition::Phi(..))),
        ]
    }
}

/// `sum` for `sum.2`: an expander often names a copy after its original. A number is no clue,
/// since printing renumbers.
fn stem(name: &str) -> &str {
    let stem = name.split_once('.').map_or(name, |(stem, _)| stem);
    if stem.bytes().all(|byte| byte.is_ascii_digit()) { "" } else { stem }
}

struct Shapes<'p> {
    side: &'p Side<'p>,
    values: RefCell<FxHashMap<(Value, u32), u64>>,
}

impl Shapes<'_> {
    fn block(&self, block: Block) -> [u64; 3] {
        let (data, mut events) = (&self.side.function.blocks[block], FxHasher::default());
        let mut operations = 0_u64;
        data.terminator.successors().len().hash(&mut events);
        for inst in data.insts.iter().filter(|inst| inst.op != Op::Prim(Prim::Copy)) {
            match inst.is_pure() {
                true => operations = operations.wrapping_add(sort(self.side, inst)),
                false => sort(self.side, inst).hash(&mut events),
            }
        }
        [events.finish(), operations, self.side.cfg.predecessors(block).len() as u64]
    }

    fn value(&self, value: Value, depth: u32) -> u64 {
        if let Some(&shape) = self.values.borrow().get(&(value, depth)) {
            return shape;
        }
        let (function, source) = (self.side.function, self.source(value));
        let shape = match (self.side.definitions.of(source), function.values[source].kind) {
            (Some(Definition::Inst(site)), _) => {
                let (inst, mut hasher) = (function.inst(site), FxHasher::default());
                hash_op(&inst.op, &mut hasher);
                inst.access().map(|access| access.offset).hash(&mut hasher);
                inst.results.iter().position(|&result| result == source).hash(&mut hasher);
                for &arg in inst.args.iter().filter(|_| depth > 0) {
                    self.value(arg, depth - 1).hash(&mut hasher);
                }
                hasher.finish()
            }
            (Some(Definition::Param(position)), _) => position as u64,
            (_, ValueKind::Constant(constant)) => FxBuildHasher.hash_one(constant),
            _ => u64::MAX,
        };
        self.values.borrow_mut().insert((value, depth), shape);
        shape
    }

    /// Where `value` comes from, through copies and through the latest edge into each phi, which
    /// in a loop is the back edge.
    fn source(&self, mut value: Value) -> Value {
        let Side { function, cfg, definitions, .. } = self.side;
        for _ in 0..MAX_PHIS {
            value = definitions.original(function, value);
            let Some(Definition::Phi(block, position)) = definitions.of(value) else { break };
            let latest = cfg.predecessors(block).last();
            let input = latest.and_then(|&from| function.blocks[block].phis[position].input(from));
            value = input.unwrap_or(value);
        }
        value
    }
}

/// A hash of the operation, and of an access's width.
pub(super) fn sort(side: &Side, inst: &Inst) -> u64 {
    let mut hasher = FxHasher::default();
    hash_op(&inst.op, &mut hasher);
    inst.accessed_value().map(|value| side.function.bits(value)).hash(&mut hasher);
    hasher.finish()
}

fn hash_op(op: &Op, hasher: &mut FxHasher) {
    discriminant(op).hash(hasher);
    match op {
        Op::Prim(prim) => prim.hash(hasher),
        Op::Opaque(name) | Op::Call(name) | Op::Effect(name) => name.hash(hasher),
        Op::Load(_) | Op::Store(_) => {}
    }
}
