//! Says of each access what its address may be based on.
//!
//! The facts come from the memory operands and the IR function, and none from LLVM's own alias
//! analysis. A wrong one would make a false proof, so a doubt leaves an access with none.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use pipeproof_ir::{Base, Bases, Cfg, Flow, Function, Loops, ObjectKind, Rules, Value};

use super::described::{Described, Descriptions, access_mut};
use super::symbols::global_name;
use super::tags::Classes;
use super::{Lowering, claims, offsets, reduced, rules, tags};
use crate::body::Pointee;
use crate::llvm::{Origin, Resolved};

/// Adds all that the memory operands and the IR say: facts, claims and rules.
pub(super) fn attach<'e>(
    lowering: &'e Lowering<'e>,
    function: &mut Function,
    cfg: &Cfg,
    is_only_after: bool,
) {
    let all = Descriptions::new(lowering, function);
    let classes = Classes::new(&all);
    claims::attach(&all, &classes, function);
    // The checker does ask which of AFTER's accesses are to a stack object.
    let has_stack = function.objects.values().any(|it| it.kind == ObjectKind::Private);
    let (block, flow, escaped) = (frame_block(lowering), OnceCell::new(), OnceCell::new());
    let tracer = Tracer { lowering, function, cfg, all: &all, block, flow, escaped };
    let trace = |access| (!is_only_after || has_stack).then(|| tracer.bases(access))?;
    for (access, bases) in all.accesses.iter().zip(Vec::from_iter(all.accesses.iter().map(trace))) {
        let listed = bases.map(|bases| Bases::Listed(bases.into_iter().collect()));
        access_mut(function, access.site).bases = listed.unwrap_or(Bases::Unknown);
    }
    if is_only_after {
        let unevaluated = Some(("any rule of AFTER".into(), 0));
        function.rules = Some(Rules { unevaluated, ..Rules::default() }.into());
        return;
    }
    let loops = Loops::new(cfg);
    let untagged = tags::attach(&all, &classes, function, cfg, &loops);
    offsets::attach(&all, function, cfg, &loops);
    if lowering.is_reduced_test {
        reduced::attach(&all, function, cfg);
    }
    let mut rules = rules::find(&all, function);
    rules.unevaluated = rules.unevaluated.or(untagged);
    function.rules = Some(rules.into());
}

/// The stack objects that LLVM may address as offsets from each other.
fn frame_block(lowering: &Lowering) -> Vec<Base> {
    let ids = lowering.header.stack.iter().filter(|(_, it)| it.is_in_block).map(|(id, _)| id);
    match ids.clone().count() {
        0 | 1 => Vec::new(),
        _ => ids
            .filter_map(|id| lowering.known_object(&format!("stack.{id}")))
            .map(Base::Object)
            .collect(),
    }
}

struct Tracer<'t, 'e> {
    lowering: &'e Lowering<'e>,
    function: &'t Function,
    cfg: &'t Cfg,
    all: &'t Descriptions<'e>,
    block: Vec<Base>,
    flow: OnceCell<Flow>,
    escaped: OnceCell<Vec<Base>>,
}

impl<'e> Tracer<'_, 'e> {
    fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| {
            Flow::new(self.function, self.cfg, self.lowering.signature.arguments.len())
        })
    }

    fn private_objects(&self) -> impl Iterator<Item = Base> {
        let objects = self.function.objects.iter();
        objects.filter(|(_, data)| data.kind == ObjectKind::Private).map(|(it, _)| Base::Object(it))
    }

    /// The address of `access`. That of one in a range is based on what its start is, and not on
    /// what its mask and its length are.
    fn address(&self, access: &Described<'e>) -> Value {
        let inst = self.function.inst(access.site);
        let earlier = &self.function.blocks[access.site.block].insts[..access.site.index as usize];
        let mut steps = earlier.iter().rev().take_while(|it| it.line == inst.line);
        let range = steps.find(|it| it.results[..] == inst.args[..1]);
        range.filter(|_| inst.access().is_some_and(|it| it.bounded)).unwrap_or(inst).args[0]
    }

    /// Whatever the IR says, an address is also based on each object that it is computed from.
    fn bases(&self, access: &Described<'e>) -> Option<BTreeSet<Base>> {
        (!access.may_leave_its_object).then_some(())?;
        let address = self.address(access);
        let mut bases = self.stated_bases(access, address)?;
        let objects = self.function.objects.keys().map(Base::Object);
        bases.extend(objects.filter(|&object| self.flow().depends_on(address, object)));
        if self.block.iter().any(|it| bases.contains(it)) {
            bases.extend(&self.block);
        }
        Some(bases)
    }

    fn stated_bases(&self, access: &Described<'e>, address: Value) -> Option<BTreeSet<Base>> {
        let Some(origins) = self.all.origins(access) else {
            let is_of_frame =
                access.operands.iter().any(|it| matches!(it.pointee, Pointee::Pseudo(_)));
            let is_sure = is_of_frame || !self.lowering.ir.has_integer_pointers();
            return self.flow().bases(address).filter(|_| is_sure);
        };
        let mut bases = BTreeSet::new();
        for origin in origins {
            match origin {
                Origin::Argument(position) => bases.extend([self.argument(position)]),
                Origin::Global(name) => bases.extend([self.global(name)]),
                Origin::Local(_) => bases.extend(self.local(address)?),
                Origin::Allocation(_) => bases.extend([Base::Outside]),
                Origin::Escaped => bases.extend(self.escaped().iter().copied()),
            }
        }
        Some(bases)
    }

    fn argument(&self, position: usize) -> Base {
        let param = &self.function.params[position];
        let is_placed = param.register.as_ref().is_some_and(|place| !place.starts_with("argument"));
        if is_placed || param.noalias { Base::Param(param.value) } else { Base::Outside }
    }

    fn global(&self, name: &str) -> Base {
        let Resolved::Into(global, _) =
            self.lowering.module.resolve(name, self.function.pointer_bits)
        else {
            return Base::Outside;
        };
        self.lowering
            .known_object(&global_name(global.object.name))
            .map_or(Base::Outside, Base::Object)
    }

    /// An `alloca` has no name in common with its stack object, and may share that with others.
    fn local(&self, address: Value) -> Option<Vec<Base>> {
        let bases: Vec<_> =
            self.private_objects().filter(|&it| self.flow().depends_on(address, it)).collect();

        (!bases.is_empty()).then_some(bases)
    }

    /// The one stack object that `access` is to, if that holds an `alloca` which does not escape.
    /// When LLVM gives two of them one object, it makes them one in the IR too.
    fn kept_object(&self, access: &Described<'e>, escaping: &BTreeSet<Origin>) -> Option<Base> {
        let origins =
            self.all.origins(access).filter(|it| it.len() == 1 && it.is_disjoint(escaping))?;
        let Origin::Local(_) = origins.first()? else { return None };
        match self.local(self.address(access))?[..] {
            [object] if !self.block.contains(&object) => Some(object),
            _ => None,
        }
    }

    /// What a pointer that was loaded, returned or made from an integer may be based on.
    fn escaped(&self) -> &[Base] {
        self.escaped.get_or_init(|| {
            let escaping = self.all.escaping();
            let mut bases = vec![Base::Outside];
            for (position, param) in self.function.params.iter().enumerate() {
                if param.noalias && escaping.contains(&Origin::Argument(position)) {
                    bases.push(Base::Param(param.value));
                }
            }
            let forges =
                escaping.iter().any(|it| matches!(it, Origin::Local(_))) && self.all.ir.forges();
            let kept: BTreeSet<_> =
                self.all.accesses.iter().filter_map(|it| self.kept_object(it, escaping)).collect();
            let escapes = |&it: &Base| !kept.contains(&it) && (forges || self.flow().leaks(it));
            bases.extend(self.private_objects().filter(escapes));
            bases
        })
    }
}
