//! A function together with its graph, definitions and loops.

use std::ops::Deref;

use cranelift_entity::SecondaryMap;

use crate::verify::verified;
use crate::{
    Block, Cfg, Definitions, Function, IllFormed, Inst, Loop, Loops, Value, undefined_bits,
};

/// A well-formed function, with the analyses that nearly every question about it needs.
pub struct Analysis<'f> {
    /// The function.
    pub function: &'f Function,
    /// Its reachable blocks and their dominators.
    pub cfg: Cfg,
    /// Where its values are defined.
    pub definitions: Definitions,
    /// Its natural loops.
    pub loops: Loops,
    /// Each value's position among those that its block defines.
    pub slots: SecondaryMap<Value, u32>,
    /// The bits of each value that may be undefined.
    pub undefined: SecondaryMap<Value, u128>,
}

/// The analysis of a function that has passed `verify`. There is no other way to make one, and none
/// to change it.
pub struct Verified<'f>(Analysis<'f>);

impl<'f> Verified<'f> {
    /// Does what `verify` does, and then analyses `function`, unless its loops are nested past
    /// [`Loops::MAX_DEPTH`].
    pub fn new(function: &'f Function) -> Result<Option<Self>, IllFormed> {
        let (definitions, cfg) = verified(function)?;
        let analyse = || Self(Analysis::complete(function, definitions, cfg));
        Ok((!Loops::are_too_deep(function)).then(analyse))
    }
}

impl<'f> Deref for Verified<'f> {
    type Target = Analysis<'f>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'f> Analysis<'f> {
    /// `function` must have passed `verify`.
    pub fn new(function: &'f Function) -> Self {
        let cfg = Cfg::new(function);
        Self::complete(function, Definitions::new(function, &cfg), cfg)
    }

    fn complete(function: &'f Function, definitions: Definitions, cfg: Cfg) -> Self {
        let loops = Loops::new(&cfg);
        let (slots, undefined) = (function.table_of_values(), undefined_bits(function, &cfg));
        let mut this = Self { function, cfg, definitions, loops, slots, undefined };
        for &block in this.cfg.order() {
            let number = |(slot, value)| this.slots[value] = slot as u32;
            function.defined_in(block).enumerate().for_each(number);
        }
        this
    }

    /// The straight loop that `header` heads.
    pub fn ring(&self, header: Block) -> Option<&Loop> {
        self.loops.headed_by(header).filter(|found| found.is_straight)
    }

    /// Whether `value` has been defined, in some other block, whenever `block` is entered.
    pub fn is_defined_above(&self, value: Value, block: Block) -> bool {
        let home = self.definitions.block(value);
        home.is_none_or(|home| home != block && self.cfg.dominates(home, block))
    }

    /// The instruction that defines `value`, if it is pure.
    pub fn pure_definition(&self, value: Value) -> Option<&'f Inst> {
        self.definitions.inst(self.function, value).filter(|inst| inst.is_pure())
    }
}

impl Function {
    /// The values that `block` defines, in order.
    pub fn defined_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let data = &self.blocks[block];
        let results = data.insts.iter().flat_map(|inst| inst.results.iter().copied());
        data.phis.iter().map(|phi| phi.result).chain(results)
    }
}
