//! The mistakes that unrollers and vectorisers make, put into a right result.

use pipeproof_ir::{
    Block, Builder, Cfg, Definitions, Extension, FloatOp, Function, Inst, Loops, Op, Prim, Site,
    Type, VectorFamily, VectorOp, mask,
};
use pipeproof_transform::{Decision, unroll};

use super::{Rewrite, Rewritten};

/// A mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RewriteFault {
    /// A loop is unrolled in full, but for its last iteration.
    DroppedLastCopy,
    /// The remainder loop's counter starts where the kernel's last trip did.
    WrongRemainderStart,
    /// Lanes are extended with zeros where they should be with their signs.
    ZeroForSign,
    /// A reduction leaves out its last lane.
    LostLane,
    /// A reduction adds at half the width of its sum.
    NarrowAccumulator,
    /// `(s + a) + b` becomes `s + (a + b)`, in floating point.
    ReassociatedFloatSum,
}

impl RewriteFault {
    /// The faults that can be put into the results of `rewrite`.
    pub fn of(rewrite: Rewrite) -> &'static [Self] {
        use RewriteFault::*;
        match rewrite {
            Rewrite::Unroll => &[DroppedLastCopy, WrongRemainderStart, ReassociatedFloatSum],
            Rewrite::Vectorize => &[WrongRemainderStart, ZeroForSign, LostLane, NarrowAccumulator],
        }
    }

    /// `case` with the fault at the last place that can have it, if one can. It may be harmless
    /// there, as when nothing reads the value that it spoils.
    pub fn inject(self, case: &Rewritten) -> Option<Rewritten> {
        let after = match self {
            Self::DroppedLastCopy => drop_last_copy(&case.before),
            Self::WrongRemainderStart => restart_early(&case.after),
            Self::ZeroForSign => replace_last(&case.after, extend_with_zeros),
            Self::LostLane => replace_last(&case.after, lose_lane),
            Self::NarrowAccumulator => replace_last(&case.after, narrow_accumulator),
            Self::ReassociatedFloatSum => {
                let definitions = Definitions::new(&case.after, &Cfg::new(&case.after));
                let definition = |value| definitions.inst(&case.after, value);
                replace_last(&case.after, |out, inst| reassociate(out, inst, definition))
            }
        };
        Some(Rewritten { after: after?, ..case.clone() })
    }
}

/// Unrolls a function in which one loop that counts up to a constant stops one short of it.
fn drop_last_copy(before: &Function) -> Option<Function> {
    let loops = Loops::new(&Cfg::new(before));
    let mut decisions = loops.all().iter().zip(unroll(before).loops).rev();
    let (site, trips) = decisions.find_map(|(ring, report)| {
        let is_full = matches!(report.decision, Decision::Full { .. });
        let trips = report.trips.constant().filter(|&trips| is_full && trips >= 2)?;
        let leaves = |&block: &Block| {
            let successors = before.blocks[block].terminator.successors();
            successors.iter().any(|to| !ring.blocks.contains(to))
        };
        let exiting = ring.blocks.iter().copied().find(leaves)?;
        let (site, test) = before.insts(exiting).last()?;
        (before.constant(*test.args.get(1)?) == Some(trips.into())).then_some((site, trips))
    })?;
    let mut out = Builder::resume(before.clone());
    let bound = out.constant(before.ty(before.inst(site).args[1]), (trips - 1).into());
    out.function.blocks[site.block].insts[site.index as usize].args[1] = bound;
    Some(unroll(&out.finish()).function)
}

fn restart_early(after: &Function) -> Option<Function> {
    let definitions = Definitions::new(after, &Cfg::new(after));
    let (block, data) = after.blocks.iter().rfind(|(_, data)| data.name.ends_with(".preheader"))?;
    let (at, input, earlier) = data.phis.iter().enumerate().find_map(|(at, phi)| {
        let update = definitions.inst(after, phi.inputs.last()?.1)?;
        let is_step = update.op == Op::Prim(Prim::Add) && after.constant(update.args[1]).is_some();
        is_step.then(|| (at, phi.inputs.len() - 1, update.args[0]))
    })?;
    let mut faulty = after.clone();
    faulty.blocks[block].phis[at].inputs[input].1 = earlier;
    Some(faulty)
}

/// Replaces the last instruction for which `write` appends something in its place.
fn replace_last(
    after: &Function,
    write: impl Fn(&mut Builder, &Inst) -> Option<()>,
) -> Option<Function> {
    let sites: Vec<(Site, &Inst)> = after.blocks.keys().flat_map(|it| after.insts(it)).collect();
    let mut out = Builder::resume(after.clone());
    let scratch = out.block("scratch");
    out.current = scratch;
    let (site, _) = sites.into_iter().rfind(|(_, inst)| write(&mut out, inst).is_some())?;
    let written = std::mem::take(&mut out.function.blocks[scratch].insts);
    let at = site.index as usize;
    out.function.blocks[site.block].insts.splice(at..=at, written);
    Some(out.finish())
}

fn vector_op(inst: &Inst) -> Option<VectorOp> {
    match inst.op {
        Op::Prim(Prim::Vector(op)) => Some(op),
        _ => None,
    }
}

fn extend_with_zeros(out: &mut Builder, inst: &Inst) -> Option<()> {
    let op = vector_op(inst)?;
    let families =
        [VectorFamily::Extend, VectorFamily::Sum, VectorFamily::MulSum, VectorFamily::Dot];
    let family = families.into_iter().find(|family| family(Extension::Signed) == op.family)?;
    let op = VectorOp { family: family(Extension::Unsigned), ..op };
    out.define(&inst.results, Op::Prim(Prim::Vector(op)), &inst.args);
    Some(())
}

/// A reduction to a scalar.
fn across_lanes(inst: &Inst) -> Option<VectorOp> {
    vector_op(inst).filter(|op| matches!(op.family, VectorFamily::Sum(_) | VectorFamily::MulSum(_)))
}

fn lose_lane(out: &mut Builder, inst: &Inst) -> Option<()> {
    let (op, mut args) = (across_lanes(inst)?, inst.args.clone());
    let ty = out.function.ty(args[0]);
    let kept = out.constant(ty, mask(ty.bits() - u32::from(op.lane)));
    args[0] = out.binary(Prim::And, args[0], kept);
    out.define(&inst.results, inst.op.clone(), &args);
    Some(())
}

fn narrow_accumulator(out: &mut Builder, inst: &Inst) -> Option<()> {
    let (op, mut args) = (across_lanes(inst)?, inst.args.clone());
    let half = Some(Type::int(out.function.bits(inst.results[0]) / 2))
        .filter(|half| half.bits() >= op.lane.into())?;
    let accumulator = args.last_mut()?;
    *accumulator = out.prim(Prim::Extract(0), half, &[*accumulator]);
    let sum = out.prim(Prim::Vector(op), half, &args);
    let is_signed = matches!(
        op.family,
        VectorFamily::Sum(Extension::Signed) | VectorFamily::MulSum(Extension::Signed)
    );
    out.define(&inst.results, Op::Prim(if is_signed { Prim::SExt } else { Prim::ZExt }), &[sum]);
    Some(())
}

fn reassociate<'f>(
    out: &mut Builder,
    inst: &Inst,
    definition: impl Fn(pipeproof_ir::Value) -> Option<&'f Inst>,
) -> Option<()> {
    const ADD: Prim = Prim::Float(FloatOp::Add);
    let is_add = |inst: &&Inst| inst.op == Op::Prim(ADD);
    let earlier = definition(Some(inst).filter(is_add)?.args[0]).filter(is_add)?;
    let terms = out.binary(ADD, earlier.args[1], inst.args[1]);
    out.define(&inst.results, Op::Prim(ADD), &[earlier.args[0], terms]);
    Some(())
}
