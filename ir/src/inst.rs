//! Instructions and terminators.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::{Access, Block, Line, Name, Prim, Value};

/// What an instruction does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Op {
    /// A function of the operands whose meaning is known. One result.
    Prim(Prim),
    /// A function of the operands of which nothing else is known. One result. Two opaque
    /// operations are the same function when their names and all their widths are the same.
    Opaque(Name),
    /// Operands: an address, and optionally a guard. One result, of whole bytes. With a false
    /// guard it reads nothing and gives zero.
    Load(Box<Access>),
    /// Operands: an address, a value of whole bytes, and optionally a guard. No result. With a
    /// false guard it does nothing.
    Store(Box<Access>),
    /// A call, fence, or other true side effect. It may read and write all memory, may not
    /// return, and has any number of results. A call that can unwind has a result that says so,
    /// which its block branches on.
    Call(Name),
    /// An instruction of unknown meaning. A proof treats it as a call. Since it may be harmless,
    /// moving one is never grounds for a refutation.
    Effect(Name),
}

/// An operation, with its operands and results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// What it reads.
    pub args: SmallVec<[Value; 4]>,
    /// What it defines.
    pub results: SmallVec<[Value; 4]>,
    /// Where the source has it.
    pub line: Line,
}

impl Inst {
    /// Whether its result depends on its operands alone, and it does nothing else.
    pub fn is_pure(&self) -> bool {
        matches!(self.op, Op::Prim(_) | Op::Opaque(_))
    }

    /// The description of a load or a store.
    pub fn access(&self) -> Option<&Access> {
        match &self.op {
            Op::Load(access) | Op::Store(access) => Some(access),
            _ => None,
        }
    }

    /// The value that a load reads or a store writes.
    pub fn accessed_value(&self) -> Option<Value> {
        match self.op {
            Op::Load(_) => self.results.first().copied(),
            Op::Store(_) => self.args.get(1).copied(),
            _ => None,
        }
    }

    /// The condition of a predicated load or store.
    pub fn guard(&self) -> Option<Value> {
        match self.op {
            Op::Load(_) => self.args.get(1).copied(),
            Op::Store(_) => self.args.get(2).copied(),
            _ => None,
        }
    }
}

/// How control leaves a block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminator {
    /// Always to this block.
    Jump(Block),
    /// To one of two blocks.
    Branch {
        /// One bit.
        condition: Value,
        /// Taken on 1.
        then: Block,
        /// Taken on 0.
        otherwise: Block,
    },
    /// To the block listed with a value.
    Switch {
        /// What is looked up.
        value: Value,
        /// Distinct values, each with its block.
        cases: Vec<(u128, Block)>,
        /// Taken on any other value.
        default: Block,
    },
    /// Out of the function, with these results.
    Return(Vec<Value>),
    /// Nowhere: to get here is undefined behaviour.
    Unreachable,
}

impl Terminator {
    /// The blocks that it can lead to, in order, with repeats.
    pub fn successors(&self) -> SmallVec<[Block; 4]> {
        match self {
            Self::Jump(target) => smallvec![*target],
            Self::Branch { then, otherwise, .. } => smallvec![*then, *otherwise],
            Self::Switch { cases, default, .. } => {
                cases.iter().map(|&(_, block)| block).chain([*default]).collect()
            }
            Self::Return(_) | Self::Unreachable => SmallVec::new(),
        }
    }

    /// The same blocks, to be changed.
    pub fn successors_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Self::Jump(target) => vec![target],
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Switch { cases, default, .. } => {
                cases.iter_mut().map(|(_, block)| block).chain([default]).collect()
            }
            Self::Return(_) | Self::Unreachable => Vec::new(),
        }
    }

    /// The values that it reads.
    pub fn args(&self) -> &[Value] {
        match self {
            Self::Branch { condition: value, .. } | Self::Switch { value, .. } => {
                std::slice::from_ref(value)
            }
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    /// The same values, to be changed.
    pub fn args_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Branch { condition: value, .. } | Self::Switch { value, .. } => {
                std::slice::from_mut(value)
            }
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &mut [],
        }
    }
}
