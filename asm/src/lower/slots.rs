//! Turns the slots of a frame into values.
//!
//! The frame is cut into cells wherever an access starts or ends, so each access is whole cells.

use std::collections::BTreeSet;
use std::ops::Range;

use pipeproof_ir::{Block, Builder, Cfg, Forwarding, Inst, Op, Prim, Type, Value, Variables};

use super::frame::{Offsets, is_mark};
use super::registers::{input, verbatim};

struct Cells {
    /// In order.
    bytes: Vec<Range<i64>>,
    variables: Variables<usize>,
}

/// A cell starts out as whatever is on the stack, which is the same for both functions.
fn read(
    variables: &mut Variables<usize>,
    out: &mut Builder,
    block: Block,
    (cell, bytes): (usize, &Range<i64>),
) -> Value {
    variables.assigned(block, cell).unwrap_or_else(|| {
        let (name, bits) =
            (format!("[sp{}..{}]", bytes.start, bytes.end), 8 * (bytes.end - bytes.start) as u32);
        let value = match block == out.function.entry() {
            true => input(out, format!("${name}").into(), bits),
            false => variables.phi(out, block, cell, Type::int(bits), Some(verbatim(&name))),
        };
        variables.assign(block, cell, value);
        value
    })
}

impl Cells {
    fn new(accesses: &[Range<i64>]) -> Self {
        let cuts: Vec<i64> = accesses
            .iter()
            .flat_map(|it| [it.start, it.end])
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let between = cuts.windows(2).map(|it| it[0]..it[1]);
        let bytes =
            between.filter(|cell| accesses.iter().any(|it| it.contains(&cell.start))).collect();
        Self { bytes, variables: Variables::default() }
    }

    /// Those that start in `bytes`.
    fn within(&self, bytes: &Range<i64>) -> Range<usize> {
        let below = |end: i64| self.bytes.partition_point(|it| it.start < end);
        below(bytes.start)..below(bytes.end)
    }

    fn read(&mut self, out: &mut Builder, cell: usize) -> Value {
        read(&mut self.variables, out, out.current, (cell, &self.bytes[cell]))
    }

    fn load(&mut self, out: &mut Builder, inst: &Inst, bytes: &Range<i64>) {
        let cells: Vec<_> = self.within(bytes).map(|cell| self.read(out, cell)).collect();
        let joined = cells.into_iter().reduce(|low, high| {
            let ty = Type::int(out.function.bits(low) + out.function.bits(high));
            out.prim(Prim::Concat, ty, &[high, low])
        });
        let (joined, result) = (joined.expect("an access has a cell"), inst.results[0]);
        match inst.guard() {
            Some(guard) => {
                let zero = out.constant(out.function.ty(result), 0);
                out.define(&[result], Op::Prim(Prim::Select), &[guard, joined, zero]);
            }
            None => out.define(&[result], Op::Prim(Prim::Copy), &[joined]),
        }
    }

    fn store(&mut self, out: &mut Builder, inst: &Inst, bytes: &Range<i64>) {
        for cell in self.within(bytes) {
            let (own, mut value) = (self.bytes[cell].clone(), inst.args[1]);
            let ty = Type::int(8 * (own.end - own.start) as u32);
            if own != *bytes {
                value = out.prim(Prim::Extract(8 * (own.start - bytes.start) as u32), ty, &[value]);
            }
            if let Some(guard) = inst.guard() {
                let old = self.read(out, cell);
                value = out.prim(Prim::Select, ty, &[guard, value, old]);
            }
            self.variables.assign(out.current, cell, value);
        }
    }

    /// A signal or an interrupt may write what is below the stack pointer. A run need not show it.
    fn expose(&mut self, out: &mut Builder, stack_pointer: i64) {
        for cell in self.within(&(i64::MIN..stack_pointer)) {
            let (old, line) = (self.read(out, cell), out.constant(Type::int(64), out.line.into()));
            let exposed = out.prim(Prim::Barrier, out.function.ty(old), &[old, line]);
            self.variables.assign(out.current, cell, exposed);
        }
    }
}

/// Replaces the accesses below the stack pointer of the entry, and drops the marks.
pub(super) fn promote(out: &mut Builder, cfg: &Cfg, offsets: &Offsets) {
    let slot =
        |out: &Builder, inst: &Inst| offsets.bytes(&out.function, inst).filter(|it| it.start < 0);
    let insts = out.function.blocks.values().flat_map(|block| &block.insts);
    let mut accesses: Vec<_> = insts.filter_map(|inst| slot(out, inst)).collect();
    accesses.sort_by_key(|it| (it.start, it.end));
    accesses.dedup();
    let mut cells = Cells::new(&accesses);
    for block in out.function.blocks.keys() {
        out.current = block;
        for inst in std::mem::take(&mut out.function.blocks[block].insts) {
            out.line = inst.line;
            match (slot(out, &inst), &inst.op) {
                (Some(bytes), Op::Load(_)) => cells.load(out, &inst, &bytes),
                (Some(bytes), _) => cells.store(out, &inst, &bytes),
                _ if is_mark(&inst) => {
                    cells.expose(out, offsets.of(inst.args[0]).expect("the frame is contained"))
                }
                _ => out.function.blocks[block].insts.push(inst),
            }
        }
    }
    let (Cells { bytes, mut variables }, mut forwarding) = (cells, Forwarding::default());
    variables.seal(out, cfg, &mut forwarding, |variables, out, block, cell| {
        read(variables, out, block, (cell, &bytes[cell]))
    });
    forwarding.apply(&mut out.function);
}
