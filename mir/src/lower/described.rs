//! Each load and store of a lowered function, with what the file says about it.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use pipeproof_ir::{Access, Function, Location, Op, Pointer, Region, Site};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::merged::Parts;
use super::split::{Pieces, Through};
use crate::body::{Inst, MemoryOperand, Pointee};
use crate::llvm::{self, Operand, Origin, Resolved, Start};
use crate::text;

/// Earlier passes split an access into pieces that lie no further from its pointer than this.
const MAX_PIECE_OFFSET: i64 = 1 << 16;

pub(super) struct Described<'e> {
    pub(super) site: Site,
    pub(super) source: &'e Inst<'e>,
    pub(super) stores: bool,
    /// Those of its own kind. Where two accesses have been merged, there is one for each.
    pub(super) operands: Rc<[MemoryOperand<'e>]>,
    /// The label of the IR block that its block was made from.
    pub(super) label: Option<&'e str>,
    /// It has one operand, which has the size that the instruction does.
    pub(super) has_stated_size: bool,
    /// Its bytes are not known, as when it has a mask.
    pub(super) is_opaque: bool,
    /// A pass may have made it reach beyond the object that its pointer is in.
    pub(super) may_leave_its_object: bool,
    is_at_home: bool,
}

impl<'e> Described<'e> {
    /// The operand that speaks for all its bytes.
    pub(super) fn operand(&self) -> Option<&MemoryOperand<'e>> {
        self.operands.first().filter(|_| self.operands.len() == 1)
    }

    /// Whether the two are pieces of one access.
    pub(super) fn has_operands_of(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.operands, &other.operands)
    }

    /// Whether its IR block makes this very access. One that has come from elsewhere may have another
    /// iteration's value of a pointer than its neighbours do.
    pub(super) fn is_one_of_its_block(&self) -> bool {
        self.has_stated_size && self.is_at_home
    }
}

/// What is known of one pointee.
#[derive(Default)]
pub(super) struct Traced<'e> {
    pub(super) origins: Option<BTreeSet<Origin<'e>>>,
    pub(super) pointer: Arc<Pointer>,
    pub(super) has_unread_step: bool,
    pub(super) may_change_object: bool,
    /// Stands for it, and for all that the IR says of it.
    pub(super) fingerprint: u64,
}

pub(super) struct Descriptions<'e> {
    pub(super) lowering: &'e Lowering<'e>,
    pub(super) ir: &'e llvm::Body<'e>,
    pub(super) accesses: Vec<Described<'e>>,
    pub(super) pieces: OnceCell<FxHashMap<Through<'e>, Pieces>>,
}

pub(super) fn operand_of(pointee: Pointee<'_>) -> Option<Operand<'_>> {
    match pointee {
        Pointee::Value(name) => Some(Operand::Value(name)),
        Pointee::Constant(text) => Some(Operand::Constant(text)),
        Pointee::Got | Pointee::Pseudo(_) | Pointee::Unknown => None,
    }
}

pub(super) fn pointee_of(operand: Operand<'_>) -> Pointee<'_> {
    match operand {
        Operand::Value(name) => Pointee::Value(name),
        Operand::Constant(text) => Pointee::Constant(text),
    }
}

pub(super) fn access_mut(function: &mut Function, site: Site) -> &mut Access {
    match &mut function.blocks[site.block].insts[site.index as usize].op {
        Op::Load(access) | Op::Store(access) => access,
        _ => unreachable!("only accesses are described"),
    }
}

impl<'e> Descriptions<'e> {
    pub(super) fn new(lowering: &'e Lowering<'e>, function: &Function) -> Self {
        let ir = &lowering.ir.body;
        let mut accesses = Vec::new();
        for (block, data) in &function.blocks {
            let mut start = 0;
            for steps in data.insts.chunk_by(|a, b| a.line == b.line) {
                let first = Site { block, index: start };
                start += steps.len() as u32;
                let line = steps.iter().find(|it| it.access().is_some()).map(|it| it.line);
                let Some((position, source)) = line.and_then(|it| lowering.body.inst_on(it)) else {
                    continue;
                };
                let made_from = lowering.body.blocks[position].ir_block;
                let label = if position == 0 { Some(ir.entry()) } else { made_from };
                let is_opaque = lowering.masked.borrow().contains(&source.line);
                for stores in [false, true] {
                    let group = Group { function, first, steps, source, label, stores, is_opaque };
                    group.describe(ir, &mut accesses);
                }
            }
        }
        let mut this = Self { lowering, ir, accesses, pieces: OnceCell::new() };
        for at in 0..this.accesses.len() {
            this.accesses[at].may_leave_its_object = this.may_leave_its_object(&this.accesses[at]);
        }
        this
    }

    pub(super) fn pointer_bits(&self) -> u32 {
        self.lowering.spec.pointer_bits
    }

    /// The origins that a pointer which was loaded, returned or made from an integer may have.
    pub(super) fn escaping(&self) -> &BTreeSet<Origin<'e>> {
        self.lowering.ir.escaping()
    }

    pub(super) fn trace(&self, pointee: Pointee<'e>) -> Rc<Traced<'e>> {
        let trace = || match (operand_of(pointee), pointee) {
            (Some(operand), _) if self.is_placeholder(operand) => Traced::default(),
            (Some(operand), _) => {
                let llvm::Traced { origins, mut pointer, has_unread_step, may_change_object } =
                    self.ir.trace(operand);
                pointer.regions =
                    origins.iter().flatten().flat_map(|&it| self.regions(it)).collect();
                let own = match operand {
                    Operand::Value(_) => None,
                    Operand::Constant(text) => Some(self.lowering.module.fingerprint(text)),
                };
                let fingerprint = text::digest((self.lowering.ir.fingerprint(), own));
                Traced {
                    origins,
                    pointer: pointer.into(),
                    has_unread_step,
                    may_change_object,
                    fingerprint,
                }
            }
            (None, Pointee::Pseudo(place)) => {
                // Only a numbered stack object can be reached through a pointer of the IR too.
                let regions = (!place.starts_with('%')).then(|| Region::Shared(place.into()));
                let (name, regions) =
                    (Some(format!("`{place}`").into()), regions.into_iter().collect());
                Traced {
                    pointer: Pointer { name, regions, ..<_>::default() }.into(),
                    ..<_>::default()
                }
            }
            _ => Traced::default(),
        };
        self.lowering
            .ir
            .traced
            .borrow_mut()
            .entry(pointee)
            .or_insert_with(|| trace().into())
            .clone()
    }

    /// Whether it is a reduced test's `undef`, or comes from its `null`. To name that would say that
    /// the access overlaps nothing, or is never made.
    pub(super) fn is_placeholder(&self, operand: Operand<'e>) -> bool {
        let starts = self.lowering.is_reduced_test.then(|| self.ir.starts(operand)).flatten();
        starts.is_some_and(|starts| {
            !starts.contains(&Start::Real)
                && (starts.contains(&Start::Null) || matches!(operand, Operand::Constant(_)))
        })
    }

    /// Where the pointers of all its operands may come from.
    pub(super) fn origins(&self, access: &Described<'e>) -> Option<BTreeSet<Origin<'e>>> {
        let each = access.operands.iter().map(|it| self.trace(it.pointee).origins.clone());
        each.reduce(|a, b| Some(&a? | &b?))?.filter(|_| !access.may_leave_its_object)
    }

    fn may_leave_its_object(&self, access: &Described<'e>) -> bool {
        let arguments = &self.lowering.signature.arguments;
        let is_on_stack = |origin: &Origin| match *origin {
            Origin::Argument(at) => arguments[at].has("byval"),
            // The copy of an argument may have been given the argument's own slot.
            Origin::Local(_) => !self.lowering.header.fixed_stack.is_empty(),
            _ => false,
        };
        // Selection may merge accesses to two objects if it knows how far apart those are.
        let may_join_objects =
            self.lowering.ir.has_integer_pointers() && self.may_exceed_source(access);
        may_join_objects
            || access.operands.iter().map(|it| self.trace(it.pointee)).any(|traced| {
                traced.may_change_object
                    || traced.origins.iter().flatten().any(is_on_stack)
                        && !matches!(self.parts(access), Parts::Whole)
            })
    }

    /// The bytes that `operand` names, with no classes.
    pub(super) fn location(&self, operand: &MemoryOperand<'e>) -> Location {
        let traced = self.trace(operand.pointee);
        Location {
            pointer: traced.pointer.clone(),
            may_leave_its_object: traced.may_change_object,
            offset: operand.offset,
            bytes: operand.size.map(|size| size.bytes(self.pointer_bits())),
            vscale: operand.size.filter(|size| size.is_scalable).map(|_| self.ir.vscale()),
            whole: self.whole_of(operand),
            ..Location::default()
        }
    }

    fn regions(&self, origin: Origin<'e>) -> Vec<Region> {
        let escaped = self.escaping_if(origin == Origin::Escaped);
        escaped.chain([origin]).map(|origin| self.region(origin)).collect()
    }

    fn escaping_if(&self, is_wanted: bool) -> impl Iterator<Item = Origin<'e>> {
        is_wanted.then(|| self.escaping()).into_iter().flatten().copied()
    }

    fn region(&self, origin: Origin) -> Region {
        match origin {
            Origin::Argument(position) => {
                let argument = &self.lowering.signature.arguments[position];
                let is_own = argument.has("noalias") || argument.has("byval");
                if is_own { Region::Own(argument.name.as_ref().into()) } else { Region::Outside }
            }
            Origin::Global(name) => match self.lowering.module.resolve(name, self.pointer_bits()) {
                Resolved::Into(global, _) => {
                    Region::Shared(format!("@{}", global.object.name).into())
                }
                Resolved::Anywhere => Region::Outside,
            },
            Origin::Local(name) | Origin::Allocation(name) => Region::Own(name.into()),
            Origin::Escaped => Region::Outside,
        }
    }
}

/// The loads, or the stores, among the steps of one instruction.
struct Group<'g, 'e> {
    function: &'g Function,
    first: Site,
    steps: &'g [pipeproof_ir::Inst],
    source: &'e Inst<'e>,
    label: Option<&'e str>,
    stores: bool,
    is_opaque: bool,
}

impl<'e> Group<'_, 'e> {
    fn describe(&self, ir: &llvm::Body, accesses: &mut Vec<Described<'e>>) {
        let &Self { function, first, steps, source, label, stores, is_opaque } = self;
        let is_piece = |inst: &pipeproof_ir::Inst| {
            inst.access().is_some() && matches!(inst.op, Op::Store(_)) == stores
        };
        let pieces = || (first.index..).zip(steps).filter(|(_, inst)| is_piece(inst));
        if pieces().next().is_none() {
            return;
        }
        let is_own =
            |it: &&MemoryOperand| it.unread.is_none() && if stores { it.stores } else { it.loads };
        let operands: Rc<[_]> = source.memory_operands().filter(is_own).cloned().collect();
        let values = pieces().filter_map(|(_, inst)| inst.accessed_value());
        let bytes: u64 = values.map(|value| u64::from(function.ty(value).bytes())).sum();
        let (has_stated_size, is_at_home) = match &*operands {
            [MemoryOperand { size: Some(size), offset: 0..MAX_PIECE_OFFSET, pointee, .. }] => (
                size.bytes(function.pointer_bits) == bytes && !size.is_scalable || is_opaque,
                match *pointee {
                    Pointee::Value(name) => {
                        let made = ir.accesses().get(&Operand::Value(name).name());
                        made.into_iter()
                            .flatten()
                            .any(|it| !it.is_call && it.stores == stores && Some(it.block) == label)
                    }
                    _ => true,
                },
            ),
            _ => (false, false),
        };
        accesses.extend(pieces().map(|(index, _)| {
            let (site, operands) = (Site { index, ..first }, operands.clone());
            Described {
                site,
                source,
                stores,
                operands,
                label,
                has_stated_size,
                is_opaque,
                may_leave_its_object: true,
                is_at_home,
            }
        }));
    }
}
