//! Where each value is defined.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{Block, Cfg, Function, Inst, Op, Prim, Value};

/// The place of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// Its block.
    pub block: Block,
    /// Its position among the block's instructions, which do not include the phis.
    pub index: u32,
}

impl Function {
    /// The instruction at `site`.
    pub fn inst(&self, site: Site) -> &Inst {
        &self.blocks[site.block].insts[site.index as usize]
    }

    /// The instructions of `block`, with their places.
    pub fn insts(&self, block: Block) -> impl Iterator<Item = (Site, &Inst)> {
        (0..).map(move |index| Site { block, index }).zip(&self.blocks[block].insts)
    }
}

/// What defines a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// The parameter at this position.
    Param(usize),
    /// The phi at this position in this block.
    Phi(Block, usize),
    /// An instruction.
    Inst(Site),
}

impl Definition {
    /// The block that holds it. A parameter has none.
    pub fn block(self) -> Option<Block> {
        match self {
            Self::Param(_) => None,
            Self::Phi(block, _) | Self::Inst(Site { block, .. }) => Some(block),
        }
    }
}

/// The definitions in the reachable blocks of a function.
#[derive(Clone, Debug)]
pub struct Definitions {
    of: SecondaryMap<Value, Option<Definition>>,
    /// Their blocks, which are asked for at each use of a value.
    homes: SecondaryMap<Value, PackedOption<Block>>,
    /// A second definition of some value, which makes the function ill-formed.
    pub(crate) repeated: Option<(Value, Definition)>,
}

impl Definitions {
    /// Finds them.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let (of, homes) = (function.table_of_values(), function.table_of_values());
        let mut this = Self { of, homes, repeated: None };
        for (position, param) in function.params.iter().enumerate() {
            this.add(param.value, Definition::Param(position));
        }
        for &block in cfg.order() {
            for (position, phi) in function.blocks[block].phis.iter().enumerate() {
                this.add(phi.result, Definition::Phi(block, position));
            }
            for (site, inst) in function.insts(block) {
                for &result in &inst.results {
                    this.add(result, Definition::Inst(site));
                }
            }
        }
        this
    }

    fn add(&mut self, value: Value, definition: Definition) {
        self.homes[value] = definition.block().into();
        if self.of[value].replace(definition).is_some() {
            self.repeated.get_or_insert((value, definition));
        }
    }

    /// The definition of `value`. A constant, an address and `undef` have none.
    pub fn of(&self, value: Value) -> Option<Definition> {
        self.of[value]
    }

    /// The block that defines `value`.
    #[inline]
    pub fn block(&self, value: Value) -> Option<Block> {
        self.homes[value].expand()
    }

    /// The instruction that defines `value`.
    pub fn inst<'f>(&self, function: &'f Function, value: Value) -> Option<&'f Inst> {
        match self.of(value)? {
            Definition::Inst(site) => Some(function.inst(site)),
            _ => None,
        }
    }

    /// The value that `value` is a copy of, through any number of copies.
    pub fn original(&self, function: &Function, mut value: Value) -> Value {
        while let Some(Inst { op: Op::Prim(Prim::Copy), args, .. }) = self.inst(function, value) {
            value = args[0];
        }
        value
    }
}
