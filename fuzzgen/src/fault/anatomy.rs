//! The parts of a pipelined function, found from its shape alone.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use arbitrary::Unstructured;
use pipeproof_ir::{
    Block, Cfg, Definition, Definitions, Function, Inst, Line, Loop, Loops, Op, Prim, Value,
};

use super::one_of;

/// Bounds a walk through phis, which may go round.
const MOST_PHIS: usize = 64;

/// The instructions that one line of the source lowers to.
#[derive(Clone, Copy)]
pub(super) struct Statement<'f> {
    pub(super) block: Block,
    pub(super) line: Line,
    pub(super) insts: &'f [Inst],
}

impl<'f> Statement<'f> {
    pub(super) fn access(self) -> Option<&'f Inst> {
        self.insts.iter().find(|inst| inst.access().is_some())
    }

    pub(super) fn is_store(self) -> bool {
        self.insts.iter().any(|inst| matches!(inst.op, Op::Store(_)))
    }

    pub(super) fn is_copy(self) -> bool {
        self.insts.iter().all(|inst| inst.op == Op::Prim(Prim::Copy))
    }

    pub(super) fn results(self) -> impl Iterator<Item = Value> + 'f {
        self.insts.iter().flat_map(|inst| inst.results.iter().copied())
    }

    /// What it reads of other statements, and its literals.
    pub(super) fn operands(self) -> impl Iterator<Item = Value> + 'f {
        let args = self.insts.iter().flat_map(|inst| inst.args.iter().copied());
        args.filter(move |&arg| self.results().all(|result| result != arg))
    }
}

/// A place where the source names a value that it reads.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub(super) value: Value,
    pub(super) line: Line,
    pub(super) block: Block,
    /// For a phi's input, the block that it comes from.
    pub(super) edge: Option<Block>,
}

/// One pipelined loop of a function.
pub(super) struct Anatomy<'f> {
    pub(super) function: &'f Function,
    pub(super) cfg: Cfg,
    pub(super) definitions: Definitions,
    pub(super) kernel: Loop,
    /// The original loop, where it is kept.
    pub(super) remainder: Option<Loop>,
    /// The blocks outside innermost loops that lead to the kernel, and those that it leads to.
    pub(super) earlier: Vec<Block>,
    pub(super) later: Vec<Block>,
}

impl<'f> Anatomy<'f> {
    /// Draws one of the kernels of `function`.
    pub(super) fn new(function: &'f Function, choices: &mut Unstructured) -> Option<Self> {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg);
        let is_inner = |it: &&Loop| loops.all().iter().all(|other| other.parent != Some(it.header));
        let inner: Vec<&Loop> = loops.all().iter().filter(is_inner).collect();
        let is_plain = |block: &Block| inner.iter().all(|it| !it.blocks.contains(block));
        // The blocks that follow or precede a loop with no other innermost loop between.
        let beyond = |from: &Loop, is_forward: bool| {
            let (mut found, mut pending) = (BTreeSet::new(), from.blocks.clone());
            while let Some(block) = pending.pop() {
                let next = match is_forward {
                    true => function.blocks[block].terminator.successors().to_vec(),
                    false => cfg.predecessors(block).to_vec(),
                };
                let is_onward =
                    |to: &Block| (cfg.position(*to) > cfg.position(block)) == is_forward;
                let new = next.into_iter().filter(is_onward).filter(|&to| found.insert(to));
                pending.extend(new.filter(is_plain));
            }
            found
        };
        let work = |ring: &Loop| -> BTreeSet<u64> {
            let insts = ring.blocks.iter().flat_map(|&block| &function.blocks[block].insts);
            let work =
                insts.filter(|inst| !matches!(inst.op, Op::Prim(Prim::Copy | Prim::Compare(_))));
            work.map(|inst| operation(function, inst)).collect()
        };
        let remainder_of = |kernel: &Loop| {
            let later = beyond(kernel, true);
            inner.iter().copied().find(|other| {
                other.header != kernel.header
                    && later.contains(&other.header)
                    && !cfg.dominates(kernel.header, other.header)
                    && 4 * work(other).difference(&work(kernel)).count() <= work(other).len()
            })
        };
        let remainders: Vec<Block> =
            inner.iter().filter_map(|it| Some(remainder_of(it)?.header)).collect();
        let kernel = *one_of(choices, inner.iter().filter(|it| !remainders.contains(&it.header)))?;
        Some(Self {
            function,
            definitions: Definitions::new(function, &cfg),
            kernel: kernel.clone(),
            remainder: remainder_of(kernel).cloned(),
            earlier: beyond(kernel, false).into_iter().filter(is_plain).collect(),
            later: beyond(kernel, true).into_iter().filter(is_plain).collect(),
            cfg,
        })
    }

    /// The kernel and the blocks around it.
    pub(super) fn pipeline(&self) -> Vec<Block> {
        [&self.earlier[..], &self.kernel.blocks, &self.later].concat()
    }

    pub(super) fn statements(&self, blocks: &[Block]) -> Vec<Statement<'f>> {
        let of_block = |&block: &Block| {
            let lines = self.function.blocks[block].insts.chunk_by(|a, b| a.line == b.line);
            lines.map(move |insts| Statement { block, line: insts[0].line, insts })
        };
        blocks.iter().flat_map(of_block).collect()
    }

    /// The statements after the kernel that do what one of the kernel's does.
    pub(super) fn epilog(&self) -> Vec<Statement<'f>> {
        let kernel: Vec<u64> =
            self.statements(&self.kernel.blocks).into_iter().map(|it| self.shape(it)).collect();
        let mut later = self.statements(&self.later);
        later.retain(|&it| !it.is_copy() && kernel.contains(&self.shape(it)));
        later
    }

    pub(super) fn reads(&self, blocks: &[Block]) -> Vec<Read> {
        let mut reads = Vec::new();
        for &block in blocks {
            let data = &self.function.blocks[block];
            for phi in &data.phis {
                let inputs =
                    phi.inputs.iter().filter(|&&(from, _)| self.cfg.position(from).is_some());
                reads.extend(inputs.map(|&(from, value)| Read {
                    value,
                    line: phi.line,
                    block,
                    edge: Some(from),
                }));
            }
            let operands = self
                .statements(&[block])
                .into_iter()
                .flat_map(|it| it.operands().map(move |value| (value, it.line)));
            let last = data.terminator.args().iter().map(|&value| (value, data.terminator_line));
            reads.extend(operands.chain(last).map(|(value, line)| Read {
                value,
                line,
                block,
                edge: None,
            }));
        }
        reads
    }

    /// Whether the source calls `value` `%name`.
    pub(super) fn is_register(&self, value: Value) -> bool {
        let is_inner = matches!(self.definitions.of(value), Some(Definition::Param(at)) if self.function.params[at].register.is_some());
        self.function.spell(value).starts_with('%') && !is_inner
    }

    /// `roots`, and all that they are computed from.
    pub(super) fn behind(&self, roots: &[Value]) -> BTreeSet<Value> {
        let (mut found, mut pending) = (BTreeSet::new(), roots.to_vec());
        while let Some(value) = pending.pop() {
            match self.definitions.of(value).filter(|_| found.insert(value)) {
                Some(Definition::Inst(site)) => pending.extend(&self.function.inst(site).args),
                Some(Definition::Phi(block, at)) => {
                    pending
                        .extend(self.function.blocks[block].phis[at].inputs.iter().map(|it| it.1));
                }
                _ => {}
            }
        }
        found
    }

    /// The registers that `read` could name instead: those that are defined where it is.
    pub(super) fn alternatives(&self, read: Read) -> Vec<Value> {
        let (block, line) = read.edge.map_or((read.block, read.line), |from| (from, Line::MAX));
        let is_defined = |value| match self.definitions.of(value) {
            Some(Definition::Inst(site)) if site.block == block => {
                self.function.inst(site).line < line
            }
            Some(other) => other.block().is_some_and(|home| self.cfg.dominates(home, block)),
            None => false,
        };
        let original = |value| self.definitions.original(self.function, value);
        let fits = |&value: &Value| {
            self.function.bits(value) == self.function.bits(read.value)
                && is_defined(value)
                && self.is_register(value)
                && original(value) != original(read.value)
        };
        self.function.values.keys().filter(fits).collect()
    }

    /// Those of the alternatives that look like the same value of another iteration.
    pub(super) fn siblings(&self, read: Read) -> Vec<Value> {
        let family = self.family(read.value);
        let mut siblings = self.alternatives(read);
        siblings.retain(|&other| family.is_some() && self.family(other) == family);
        siblings
    }

    /// A hash of the statement that computes `value`, and of those that compute its operands.
    fn family(&self, value: Value) -> Option<u64> {
        let (statement, result) = self.producer(value)?;
        let operands = statement.operands().map(|it| Some(self.shape(self.producer(it)?.0)));
        let position = statement.results().position(|it| it == result);
        Some(hash((self.shape(statement), position, operands.collect::<Vec<_>>())))
    }

    /// Whether two values are computed by statements that do the same.
    pub(super) fn are_alike(&self, a: Value, b: Value) -> bool {
        let shape = |value| Some(self.shape(self.producer(value)?.0));
        shape(a).is_some() && shape(a) == shape(b)
    }

    /// The statement behind `value`, through copies and each phi's latest input, and its result.
    fn producer(&self, mut value: Value) -> Option<(Statement<'f>, Value)> {
        for _ in 0..MOST_PHIS {
            match self.definitions.of(value)? {
                Definition::Param(_) => return None,
                Definition::Phi(block, at) => {
                    let inputs = self.function.blocks[block].phis[at].inputs.iter();
                    value = inputs.max_by_key(|&&(from, _)| self.cfg.position(from))?.1;
                }
                Definition::Inst(site) => {
                    let (insts, at) =
                        (&self.function.blocks[site.block].insts, site.index as usize);
                    let line = insts[at].line;
                    let start =
                        insts[..at].iter().rposition(|it| it.line != line).map_or(0, |it| it + 1);
                    let insts = insts[start..].chunk_by(|a, b| a.line == b.line).next()?;
                    let statement = Statement { block: site.block, line, insts };
                    if !statement.is_copy() {
                        return Some((statement, value));
                    }
                    value = self.function.inst(site).args[0];
                }
            }
        }
        None
    }

    fn shape(&self, statement: Statement) -> u64 {
        let work = statement.insts.iter().filter(|inst| inst.op != Op::Prim(Prim::Copy));
        hash(work.map(|inst| operation(self.function, inst)).collect::<Vec<_>>())
    }
}

fn operation(function: &Function, inst: &Inst) -> u64 {
    let name = match &inst.op {
        Op::Prim(prim) => hash(prim),
        Op::Opaque(name) | Op::Call(name) | Op::Effect(name) => hash(name),
        Op::Load(_) | Op::Store(_) => hash(std::mem::discriminant(&inst.op)),
    };
    let value = inst.accessed_value().or(inst.results.first().copied());
    hash((name, value.map(|value| function.bits(value))))
}

fn hash(what: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish()
}
