//! Replaces a private array whose indices are all constants with a value for each cell.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use pipeproof_ir::{
    Aliasing, Base, Bases, Block, Builder, Cfg, Forwarding, Function, Inst, Object, ObjectKind, Op,
    Prim, Type, Value, ValueKind, Variables, signed,
};
use rustc_hash::FxHashMap;

use super::ArrayDecision;
use super::fold::fold;
use super::known::Knowns;

/// Why a private array stays in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Kept {
    #[error("its address escapes")]
    Escapes,
    #[error("one of its indices is not a constant")]
    VariableIndex,
    #[error("one of its accesses is volatile")]
    Volatile,
    #[error("one of its accesses is out of bounds")]
    OutOfBounds,
    #[error("two of its accesses overlap in part")]
    Overlap,
}

/// An object, and an offset in it.
type Cell = (Object, i128);
/// The type of the cell at each offset.
type Cells = BTreeMap<i128, Type>;

/// Promotes what it can. One array's contents may be another's indices, so it takes rounds.
pub(super) fn promote_all(out: &mut Builder) -> Vec<ArrayDecision> {
    let mut outcomes = BTreeMap::new();
    loop {
        let cfg = Cfg::new(&out.function);
        let knowns = Knowns::new(&out.function, &cfg);
        let mut found = survey(&out.function, &cfg, &knowns);
        found.retain(|object, _| !outcomes.get(object).is_some_and(Result::is_ok));
        let count = |cells: &Result<Cells, Kept>| cells.as_ref().map(Cells::len).map_err(|&it| it);
        outcomes.extend(found.iter().map(|(&object, cells)| (object, count(cells))));
        if found.values().all(Result::is_err) {
            break;
        }
        let mut cells = FxHashMap::default();
        for (&object, types) in &found {
            for (&offset, &ty) in types.iter().flatten() {
                let name = format!("{}.{offset}", out.function.objects[object].name);
                cells.insert((object, offset), out.variable(ty, Some(name.into())));
            }
        }
        let (variables, forwarding, unresolved) = Default::default();
        Promotion { out, knowns, cells, variables, forwarding, unresolved }.run(&cfg);
        fold(out);
    }
    let report = |(&object, &outcome): (&Object, _)| ArrayDecision {
        name: out.function.objects[object].name.clone(),
        outcome,
    };
    let reports = outcomes.iter().map(report).collect();
    undeclare(&mut out.function, |object| outcomes.get(&object).is_some_and(Result::is_ok));
    reports
}

/// The cell that a load or a store goes to, if its address is known.
fn cell(function: &Function, knowns: &Knowns, inst: &Inst) -> Option<Cell> {
    let (access, address) = (inst.access()?, knowns.of(function, *inst.args.first()?)?);
    let offset = address.bits.wrapping_add(i128::from(access.offset) as u128);
    Some((address.base?, signed(offset, function.pointer_bits)))
}

/// The cells of each private array that is used, or the chief reason to keep it.
fn survey(
    function: &Function,
    cfg: &Cfg,
    knowns: &Knowns,
) -> BTreeMap<Object, Result<Cells, Kept>> {
    let aliasing = Aliasing::new(function, cfg);
    let (mut arrays, mut faults) = (BTreeMap::<Object, Cells>::new(), Vec::new());
    let indexes = |value: &Value| {
        let object = knowns.of(function, *value)?.base?;
        let escapes = aliasing.escapes(object);
        Some((object, if escapes { Kept::Escapes } else { Kept::VariableIndex }))
    };
    for &block in cfg.order() {
        let data = &function.blocks[block];
        let inputs = data.phis.iter().flat_map(|phi| &phi.inputs).map(|(_, input)| input);
        faults.extend(inputs.chain(data.terminator.args()).filter_map(indexes));
        for inst in &data.insts {
            if inst.is_pure() && knowns.of(function, inst.results[0]).is_some() {
                continue;
            }
            let operands = &inst.args[usize::from(inst.access().is_some())..];
            faults.extend(operands.iter().filter_map(indexes));
            let (Some((object, offset)), Some(value)) =
                (cell(function, knowns, inst), inst.accessed_value())
            else {
                continue;
            };
            let (ty, size) = (function.ty(value), function.objects[object].size);
            let end = offset + i128::from(ty.bytes());
            let cell = arrays.entry(object).or_default().entry(offset).or_insert(ty);
            let found = [
                (inst.access().is_some_and(|access| access.volatile), Kept::Volatile),
                (offset < 0 || size.is_some_and(|size| end > size.into()), Kept::OutOfBounds),
                (cell.bits() != ty.bits(), Kept::Overlap),
            ];
            faults.extend(found.into_iter().filter(|it| it.0).map(|(_, fault)| (object, fault)));
        }
    }
    for (&object, cells) in &arrays {
        let ends = cells.iter().map(|(offset, ty)| offset + i128::from(ty.bytes()));
        if ends.zip(cells.keys().skip(1)).any(|(end, &next)| end > next) {
            faults.push((object, Kept::Overlap));
        }
    }
    let mut found: BTreeMap<_, _> = arrays.into_iter().map(|(it, cells)| (it, Ok(cells))).collect();
    faults.sort_unstable();
    found.extend(faults.into_iter().rev().map(|(object, fault)| (object, Err(fault))));
    found.retain(|&object, _| function.objects[object].kind == ObjectKind::Private);
    found
}

struct Promotion<'a> {
    out: &'a mut Builder,
    knowns: Knowns,
    /// For each cell, a value with the type and the name that its phis get.
    cells: FxHashMap<Cell, Value>,
    variables: Variables<Cell>,
    forwarding: Forwarding,
    /// Values that stand in for what a cell holds at the start of a block.
    unresolved: Vec<(Value, Block, Cell)>,
}

impl Promotion<'_> {
    fn run(mut self, cfg: &Cfg) {
        // A cell that was never written may be anything. A proof takes it to be zero.
        let mut cells = Vec::from_iter(self.cells.iter().map(|(&cell, &like)| (like, cell)));
        cells.sort_unstable();
        for (like, cell) in cells {
            let zero = self.out.constant(self.out.function.ty(like), 0);
            self.variables.assign(self.out.function.entry(), cell, zero);
        }
        for &block in cfg.order() {
            self.out.current = block;
            for inst in std::mem::take(&mut self.out.function.blocks[block].insts) {
                let cell = cell(&self.out.function, &self.knowns, &inst);
                match cell.filter(|cell| self.cells.contains_key(cell)) {
                    Some(cell) => self.access(&inst, cell),
                    None => self.out.function.blocks[block].insts.push(inst),
                }
            }
        }
        for (value, block, cell) in self.unresolved {
            let held = self.variables.at_start(self.out, cfg, block, cell, self.cells[&cell]);
            self.forwarding.forward(value, held);
        }
        self.variables.finish(self.out, cfg);
        self.forwarding.apply(&mut self.out.function);
    }

    fn access(&mut self, inst: &Inst, cell: Cell) {
        self.out.line = inst.line;
        let ty = self.out.function.ty(self.cells[&cell]);
        if let [result] = inst.results[..] {
            let (held, loaded) = (self.held(cell, ty), self.out.function.ty(result));
            if let Some(guard) = inst.guard() {
                let zero = self.out.constant(loaded, 0);
                self.out.define(&[result], Op::Prim(Prim::Select), &[guard, held, zero]);
            } else if loaded == ty {
                self.forwarding.forward(result, held);
            } else {
                self.out.define(&[result], Op::Prim(Prim::Copy), &[held]);
            }
            return;
        }
        let stored = match (inst.args[1], inst.guard()) {
            (value, Some(guard)) => {
                let held = self.held(cell, ty);
                self.out.prim(Prim::Select, ty, &[guard, value, held])
            }
            (value, None) if self.out.function.ty(value) == ty => value,
            (value, None) => self.out.prim(Prim::Copy, ty, &[value]),
        };
        self.variables.assign(self.out.current, cell, stored);
    }

    /// What `cell` holds at this point.
    fn held(&mut self, cell: Cell, ty: Type) -> Value {
        self.variables.assigned(self.out.current, cell).unwrap_or_else(|| {
            let value = self.out.variable(ty, None);
            self.unresolved.push((value, self.out.current, cell));
            value
        })
    }
}

/// Removes objects whose addresses only unneeded instructions still use.
fn undeclare(function: &mut Function, is_gone: impl Fn(Object) -> bool) {
    let (mut objects, mut moved) = (PrimaryMap::new(), SecondaryMap::<_, Option<Object>>::new());
    for (object, data) in function.objects.iter().filter(|&(object, _)| !is_gone(object)) {
        moved[object] = Some(objects.push(data.clone()));
    }
    function.objects = objects;
    for data in function.values.values_mut() {
        if let ValueKind::Address(object) = data.kind {
            data.kind = moved[object].map_or(ValueKind::Undefined, ValueKind::Address);
        }
    }
    for inst in function.blocks.values_mut().flat_map(|data| &mut data.insts) {
        if let Op::Load(access) | Op::Store(access) = &mut inst.op
            && let Bases::Listed(bases) = &mut access.bases
        {
            bases.retain_mut(|base| match base {
                Base::Object(object) => moved[*object].map(|new| *object = new).is_some(),
                Base::Param(_) | Base::Outside => true,
            });
        }
    }
}
