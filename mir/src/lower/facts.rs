//! Says of each access what its address may be based on.
//!
//! The facts come from the memory operands and the IR function, and none from LLVM's own alias
//! analysis. A wrong one would make a false proof, so a doubt leaves an access with none.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use pipeproof_ir::{Base, Bases, Cfg, Function, Line, ObjectKind, Op, Site, Value};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::flow::Flow;
use super::symbols::global_name;
use super::tags::{self, Described};
use crate::body::{Inst, Pointee};
use crate::llvm::{Origin, Pointers, Resolved};

pub(super) fn attach<'e>(lowering: &'e Lowering<'e>, function: &mut Function, cfg: &Cfg) {
    let pointers = Pointers::new(lowering.module, lowering.signature);
    let by_line: FxHashMap<Line, &Inst> =
        lowering.body.insts().map(|inst| (inst.line, inst)).collect();
    let mut traced = FxHashMap::default();
    let mut accesses = Vec::new();
    for (site, inst) in function.blocks.keys().flat_map(|block| function.insts(block)) {
        let Some(source) = inst.access().and(by_line.get(&inst.line)) else { continue };
        let stores = matches!(inst.op, Op::Store(_));
        let mut operands =
            source.memory_operands().filter(|it| if stores { it.stores } else { it.loads });
        // Where two accesses have been merged, no one operand speaks for all the bytes.
        let operand = operands.next().filter(|_| operands.next().is_none());
        let origins = operand.and_then(|operand| match operand.pointee {
            Pointee::Value(name) => {
                traced.entry(name).or_insert_with(|| pointers.origins(name)).clone()
            }
            Pointee::Constant(constant) => Some(Pointers::constant_origins(constant)),
            Pointee::Got | Pointee::Other => None,
        });
        accesses.push(Described { site, operand, origins });
    }
    let tracer = Tracer {
        lowering,
        function,
        cfg,
        pointers: &pointers,
        accesses: &accesses,
        block: frame_block(lowering),
        flow: OnceCell::new(),
        escaped: OnceCell::new(),
    };
    let bases: Vec<_> = accesses.iter().map(|access| tracer.bases(access)).collect();
    for (access, bases) in accesses.iter().zip(bases) {
        let listed = bases.map(|bases| Bases::Listed(bases.into_iter().collect()));
        access_mut(function, access.site)
            .into_iter()
            .for_each(|it| it.bases = listed.clone().unwrap_or(Bases::Unknown));
    }
    tags::attach(lowering, &pointers, &accesses, function, cfg);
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

pub(super) fn access_mut(function: &mut Function, site: Site) -> Option<&mut pipeproof_ir::Access> {
    match &mut function.blocks[site.block].insts[site.index as usize].op {
        Op::Load(access) | Op::Store(access) => Some(access),
        _ => None,
    }
}

struct Tracer<'t, 'e> {
    lowering: &'e Lowering<'e>,
    function: &'t Function,
    cfg: &'t Cfg,
    pointers: &'t Pointers<'e>,
    accesses: &'t [Described<'e>],
    block: Vec<Base>,
    flow: OnceCell<Flow>,
    escaped: OnceCell<Vec<Base>>,
}

impl Tracer<'_, '_> {
    fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| {
            Flow::new(self.function, self.cfg, self.lowering.signature.arguments.len())
        })
    }

    fn private_objects(&self) -> impl Iterator<Item = Base> {
        let objects = self.function.objects.iter();
        objects.filter(|(_, data)| data.kind == ObjectKind::Private).map(|(it, _)| Base::Object(it))
    }

    /// Whatever the IR says, an address is also based on each object that it is computed from.
    fn bases(&self, access: &Described) -> Option<BTreeSet<Base>> {
        let address = self.function.inst(access.site).args[0];
        let mut bases = self.stated_bases(access, address)?;
        let objects = self.function.objects.keys().map(Base::Object);
        bases.extend(objects.filter(|&object| self.flow().depends_on(address, object)));
        if self.block.iter().any(|it| bases.contains(it)) {
            bases.extend(&self.block);
        }
        Some(bases)
    }

    fn stated_bases(&self, access: &Described, address: Value) -> Option<BTreeSet<Base>> {
        let Some(origins) = &access.origins else { return self.flow().bases(address) };
        let mut bases = BTreeSet::new();
        for &origin in origins {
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
    fn kept_object(&self, access: &Described, escaping: &BTreeSet<Origin>) -> Option<Base> {
        let origins =
            access.origins.as_ref().filter(|it| it.len() == 1 && it.is_disjoint(escaping))?;
        let Origin::Local(_) = origins.first()? else { return None };
        match self.local(self.function.inst(access.site).args[0])?[..] {
            [object] if !self.block.contains(&object) => Some(object),
            _ => None,
        }
    }

    /// What a pointer that was loaded, returned or made from an integer may be based on.
    fn escaped(&self) -> &[Base] {
        self.escaped.get_or_init(|| {
            let escaping = self.pointers.escaping();
            let mut bases = vec![Base::Outside];
            for (position, param) in self.function.params.iter().enumerate() {
                if param.noalias && escaping.contains(&Origin::Argument(position)) {
                    bases.push(Base::Param(param.value));
                }
            }
            let forges =
                escaping.iter().any(|it| matches!(it, Origin::Local(_))) && self.pointers.forges();
            let kept: BTreeSet<_> =
                self.accesses.iter().filter_map(|it| self.kept_object(it, &escaping)).collect();
            let escapes = |&it: &Base| !kept.contains(&it) && (forges || self.flow().leaks(it));
            bases.extend(self.private_objects().filter(escapes));
            bases
        })
    }
}
