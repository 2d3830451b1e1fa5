//! Lowers one machine function, by the tables of its target.

mod arguments;
mod calls;
mod choices;
mod claims;
mod classes;
mod context;
mod control;
mod described;
mod effects;
mod facts;
mod finish;
mod generic;
mod jump_tables;
mod known_loads;
mod merged;
mod names;
mod offsets;
mod operands;
mod ordering;
mod origins;
mod overlaps;
mod pairing;
mod prepare;
mod reduced;
mod registers;
mod rules;
mod runs;
mod scopes;
mod settled;
mod shapes;
mod shared;
mod source;
mod split;
mod status;
mod successors;
mod symbols;
mod tags;
mod unspecified;
mod unwinding;

use std::cell::{Cell, OnceCell, RefCell};

use cranelift_entity::{EntityRef, PrimaryMap};
use pipeproof_ir::{
    Block, Cfg, Forwarding, Function, Line, Name, Op, Prim, Terminator, Type, Value,
};
use pipeproof_isa::{
    Emitter, Exits, Expr, Meaning, PhysicalRegister, Role, Spec, Step, UNMET_EXPECTATION, Wide,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::calls::Frame;
use self::classes::VirtualClasses;
use self::context::Context;
use self::generic::Rule;
use self::pairing::Pairing;
use self::registers::{Preserved, RegisterFile};
use self::runs::Length;
use self::shapes::Shapes;
use self::shared::IrFunction;
use self::source::Caveats;
use crate::body::{Body, Inst, Opcode, Physical, Symbol, Virtual};
use crate::document::Document;
use crate::header::Header;
use crate::llvm::{self, Signature};
use crate::{Lowered, Options, ReadError, Target, pattern, text};

struct Lowering<'e> {
    name: &'e str,
    spec: &'static Spec,
    module: &'e llvm::Module<'e>,
    signature: &'e Signature<'e>,
    ir: &'e IrFunction<'e>,
    header: &'e Header,
    body: &'e Body<'e>,

    rules: PrimaryMap<Opcode, Rule<'e>>,
    physicals: PrimaryMap<Physical, PhysicalRegister>,
    /// The values that hold each virtual register. They come before all others.
    virtuals: PrimaryMap<Virtual, SmallVec<[Value; 2]>>,
    classes: VirtualClasses,
    shapes: Shapes<'e>,
    definitions: PrimaryMap<Virtual, Option<&'e Inst<'e>>>,
    /// The instructions that have a symbol among their operands.
    with_symbol: Vec<&'e Inst<'e>>,
    /// The symbol of each instruction that has a label.
    labelled: FxHashMap<&'e str, &'e Symbol<'e>>,
    /// The physical registers whose values some instruction uses.
    read_physicals: Vec<Physical>,
    /// Those that an explicit operand writes.
    set_physicals: OnceCell<FxHashSet<Physical>>,
    written_roots: OnceCell<FxHashSet<&'static str>>,
    /// The `EH_LABEL`s, in order.
    unwind_labels: Vec<&'e Inst<'e>>,
    /// The lines of the instructions with an operand that cannot be encoded.
    unencodable: FxHashSet<Line>,
    /// The lines of those whose results depend on the allocator, and so match only each other's.
    sealed: RefCell<FxHashSet<Line>>,
    /// The function reads or sets a mode or a sticky status bit, so that arithmetic has an order.
    status_matters: bool,
    /// It does, and is lowered for runs. Arithmetic then sets the flags, and has no order.
    follows_status: bool,
    /// It may change something that an opaque opcode reads with no operand for it.
    changes_unlisted_state: bool,
    is_for_runs: bool,
    length: Length,
    has_asked_length: Cell<bool>,
    has_lost_ordering: OnceCell<bool>,
    /// Some undefined bits pass through an effect, which a run has no need of.
    has_settled: Cell<bool>,
    scalable_physicals: Vec<Physical>,
    /// The lines of the accesses whose opcodes do not say how many bytes they touch.
    masked: RefCell<FxHashSet<Line>>,
    /// The position in the layout of the block with each number, and where each block starts.
    positions: FxHashMap<u32, usize>,
    starts: Vec<Block>,
    /// For each position, those of its successors, and the call frame that is open there.
    successors: Vec<Vec<usize>>,
    frames: Vec<Frame<'e>>,

    emitter: Emitter,
    registers: RefCell<RegisterFile>,
    forwarding: RefCell<Forwarding>,
    objects: RefCell<symbols::Objects>,
    /// The arguments that arrive on the stack, by their offsets.
    stack_arguments: RefCell<Vec<(i64, Value)>>,
    stack_guard: OnceCell<Value>,
    /// The undefined registers that are parameters instead.
    arbitrary: Vec<Virtual>,
    is_reduced_test: bool,
    address_parts: RefCell<Vec<(Value, symbols::AddressPart)>>,
    /// What the values in each physical register are called.
    register_names: RefCell<FxHashMap<&'e str, Name>>,
    masks: RefCell<FxHashMap<&'e str, Preserved>>,
    /// Where a jump goes from past the end of its table.
    nowhere: OnceCell<Block>,
    usual_return: OnceCell<Option<String>>,
    pairing: Pairing,
    caveats: RefCell<Caveats>,
    frame: Cell<Frame<'e>>,
    /// The position of the block being lowered, and the landing pads that it is yet to branch to.
    position: Cell<usize>,
    unwinds: RefCell<Vec<(Value, Block)>>,
}

/// A machine function that has been read.
pub(crate) struct MachineFunction<'a> {
    pub(crate) name: &'a str,
    pub(crate) document: &'a Document<'a>,
    pub(crate) header: Header,
    pub(crate) body: Body<'a>,
    pub(crate) spec: &'static Spec,
}

/// Lowers versions of one function, which have the same `module` and the same metadata of their own.
pub(crate) fn versions<const N: usize>(
    versions: &[MachineFunction; N],
    module: &llvm::Module,
    options: &Options,
) -> [Result<Lowered, ReadError>; N] {
    let first = &versions[0];
    let signature = module.signature(first.name).unwrap_or_default();
    let ir = IrFunction::new(module, &signature, &first.header.metadata, first.spec.pointer_bits);
    let pairing = Pairing::of(versions);
    if pairing.is_changed {
        ir.identify_by(first.name);
    }
    let lowerings =
        versions.each_ref().map(|MachineFunction { name, document, header, body, spec }| {
            prepare::Source { name, document, ir: &ir, header, body, pairing }
                .prepare(spec, options)
        });
    std::array::from_fn(|at| {
        lower(
            lowerings[at].as_ref().map_err(Clone::clone)?,
            versions[at].document,
            pairing.is_changed && at > 0,
        )
    })
}

/// If it `is_only_after`, no proof rests on its alias facts, and no witness has to keep its rules.
fn lower<'e>(
    lowering: &'e Lowering<'e>,
    document: &Document,
    is_only_after: bool,
) -> Result<Lowered, ReadError> {
    let body = lowering.body;
    lowering.receive_arguments();
    lowering.clear_float_status();
    lowering.receive_arbitrary();
    let pieces: Vec<_> =
        (0..body.blocks.len()).map(|position| lowering.lower_block(position)).collect();
    for (block, &start) in body.blocks.iter().zip(&lowering.starts) {
        for phi in block.insts.iter().filter(|it| lowering.is_phi(it)) {
            lowering.lower_phi(phi, start, &pieces)?;
        }
    }
    Ok(lowering.describe(lowering.finish(document, is_only_after)))
}

impl<'e> Lowering<'e> {
    fn current(&self) -> Block {
        self.emitter.builder.borrow().current
    }

    fn is_powerpc(&self) -> bool {
        matches!(self.spec.target, Target::PowerPc64 | Target::PowerPc64BigEndian)
    }

    fn is_phi(&self, inst: &Inst) -> bool {
        matches!(self.rules[inst.opcode].meaning, Meaning::Phi)
    }

    fn enter(&self, block: Block, line: Line) {
        let mut builder = self.emitter.builder.borrow_mut();
        (builder.current, builder.line) = (block, line);
    }

    fn lower_inst(&'e self, inst: &'e Inst<'e>) -> Exits {
        if self.lower_plain_copy(inst) {
            return Exits::default();
        }
        let first_value = self.emitter.builder.borrow().function.values.len();
        let context = Context { lowering: self, inst };
        let in_runs = self.is_for_runs.then(|| context.step_in_runs()).flatten();
        let has_meaning_in_runs = in_runs.is_some();
        let mut step = in_runs.unwrap_or_else(|| context.step(&self.rules[inst.opcode].parts));
        if !has_meaning_in_runs {
            self.take(&mut step, &context, first_value);
        }
        if self.follows_status {
            let is_ordered = step.has_emitted(|op| matches!(op, Op::Call(_) | Op::Effect(_)));
            context.follow_status(&step, is_ordered);
        }
        let outcome = &mut *step.outcome();
        if self.sealed.borrow().contains(&inst.line) {
            for value in outcome.writes.iter_mut().flat_map(|(_, values)| values) {
                *value = self.emitter.expr(*value).barrier("what depends on the allocator").value;
            }
        }
        self.masked.borrow_mut().extend(outcome.is_masked.then_some(inst.line));
        self.commit(inst, outcome, first_value);
        std::mem::take(&mut outcome.exits)
    }

    /// Lowers an instruction by its row of the tables, or failing that as an effect of unknown
    /// meaning. Its new values are numbered `first_value` or above.
    fn take<'s>(&'s self, step: &mut Step<'s>, context: &'s Context<'e>, first_value: usize) {
        let inst = context.inst;
        let Rule { meaning, pseudo, parts, is_generic, .. } = &self.rules[inst.opcode];
        let synchronizes = inst.memory_operands().any(|operand| operand.synchronizes);
        let meaning = if synchronizes { Meaning::Call } else { *meaning };
        match (meaning, pseudo) {
            (Meaning::Pseudo, Some(lower)) => lower(context, step),
            _ if *is_generic => step.apply(meaning),
            _ => step.lower(meaning),
        }
        let is_understood = step.complete();
        let is_ordered = matches!(meaning, Meaning::Call | Meaning::TailCall | Meaning::Unknown);
        let is_strange = |it| {
            let is_unseen = self.role(it) == Role::Status && !self.status_matters;
            self.is_strange(it) || self.is_surplus(inst, it) && !is_unseen
        };
        if !is_ordered
            && (!is_understood
                || inst.registers().any(is_strange)
                || self.unencodable.contains(&inst.line)
                || self.may_be_torn(inst, step)
                || self.changes_unlisted_state && matches!(meaning, Meaning::Pure)
                || self.status_matters && self.depends_on_status(inst, step))
        {
            // An effect that no run reaches stands in no proof's way, but llc has to compile it.
            if !is_understood {
                let numbers = Vec::from_iter(inst.immediates());
                self.remark(
                    inst.line,
                    format_args!("{} with {numbers:?} has no known meaning", step.opcode()),
                );
            }
            step.discard();
            self.unwinds.borrow_mut().retain(|(condition, _)| condition.index() < first_value);
            *step = context.step(parts);
            step.apply(Meaning::Unknown);
        }
    }

    /// Whether what `step` computes may read or change a status register that the function uses.
    fn depends_on_status(&self, inst: &Inst, step: &Step) -> bool {
        let is_control = step.outcome().exits.end.is_some() || inst.blocks().next().is_some();
        !is_control
            && (step.has_emitted(|op| matches!(op, Op::Prim(Prim::Float(_)) | Op::Opaque(_)))
                || inst.registers().any(|register| self.role(register) == Role::Status)
                || self.length.changes && self.may_need_neon(inst)
                || pattern::matches(self.spec.saturating, step.opcode()))
    }

    fn finish(&'e self, document: &Document, is_only_after: bool) -> Function {
        let mut builder = self.emitter.builder.replace(pipeproof_ir::Builder::new("", 0));
        if self.starts[0] != builder.function.entry() {
            builder.current = builder.function.entry();
            builder.terminate(Terminator::Jump(self.starts[0]));
        }
        let cfg = Cfg::new(&builder.function);
        self.registers.borrow_mut().close(&mut builder, &cfg, &mut self.forwarding.borrow_mut());
        self.forwarding.borrow().apply(&mut builder.function);
        // No proof looks at one that no run reaches, but later passes do.
        let unmet = finish::drop_met_expectations(&mut builder.function, &cfg);
        for (count, line) in (1..).zip(unmet) {
            self.remark(line, format_args!("there is {UNMET_EXPECTATION} (number {count})"));
        }
        self.check_dominance(&cfg);
        self.replace_known_loads(&mut builder, &cfg);
        let virtuals: usize = self.virtuals.values().map(|values| values.len()).sum();
        let stays = |value: Value| value.index() < virtuals;
        finish::prune(&mut builder.function, stays, self.signature.arguments.len());
        let inst_on = |line| self.body.inst_on(line).map(|(_, inst)| inst);
        let is_move = |line| {
            let rule = inst_on(line).map(|it| &self.rules[it.opcode]);
            rule.is_none_or(|it| it.is_generic && !it.is_assumed)
        };
        let tag = |builder: &mut pipeproof_ir::Builder, line| {
            let inst = inst_on(line);
            let form =
                inst.map(|it| (self.body.opcodes[it.opcode], Vec::from_iter(it.immediates())));
            builder.constant(Type::int(64), text::digest(form).into())
        };
        // A run sees through barriers.
        if !self.is_for_runs {
            self.has_settled.set(settled::settle(&mut builder, &cfg, is_move));
            choices::fix(&mut builder, &cfg, tag);
            unspecified::hide(self, &mut builder, &cfg);
        }
        let mut function = builder.finish();
        function.source = self.finish_source(document).into();
        facts::attach(self, &mut function, &cfg, is_only_after);
        function
    }
}
