//! What is lowered in one way for a proof and in another for a run: scalable vectors, masks, and
//! the status of floats.

use pipeproof_ir::Function;
use pipeproof_isa::{Meaning, PhysicalRegister, Spec, Step};

use super::{Context, Lowering};
use crate::body::{Body, Inst, Register, RegisterName, SymbolName};
use crate::llvm::Signature;
use crate::{Lowered, Options, pattern};

/// The length of a function's scalable vectors.
#[derive(Clone, Copy)]
pub(super) struct Length {
    /// The only one that the lowering allows for.
    pub(super) bits: Option<u32>,
    /// The same, if registers have all those bits, and no stand-in for them.
    pub(super) spelt_out: Option<u32>,
    /// The function changes it, by entering or leaving streaming mode.
    pub(super) changes: bool,
}

impl Length {
    pub(super) fn new(spec: &Spec, signature: &Signature, body: &Body, options: &Options) -> Self {
        let changes = spec.scalable.is_some_and(|scalable| {
            let mentions = |text: &str| {
                scalable.length_words.iter().any(|it| text.to_ascii_lowercase().contains(it))
            };
            body.opcodes.values().any(|it| pattern::matches(scalable.length_changes, it))
                || (body.assembly().flat_map(Inst::symbols))
                    .any(|it| matches!(it.name, SymbolName::Global(text) if mentions(text)))
        });
        let stated = || spec.scalable?.only_length(&signature.vscale()?);
        let bits = options.vector_bits.or_else(stated).filter(|_| !changes);
        Self { bits, spelt_out: bits.filter(|_| options.is_for_runs), changes }
    }
}

impl<'e> Lowering<'e> {
    pub(super) fn is_scalable(&self, register: &Register) -> bool {
        match register.name {
            RegisterName::Virtual(it) => {
                let is_whole = |(_, bits)| self.length.spelt_out.is_some_and(|it| bits >= it);
                self.classes[it].is_scalable
                    && (register.subregister).is_none_or(|part| {
                        self.subregister(register.name, part).is_some_and(is_whole)
                    })
            }
            RegisterName::Physical(it) => self.scalable_physicals.contains(&it),
        }
    }

    pub(super) fn has_scalable_registers(&self) -> bool {
        self.classes.distinct.iter().any(|it| it.is_scalable) || !self.scalable_physicals.is_empty()
    }

    pub(super) fn describe(&self, function: Function) -> Lowered {
        let is_scalable = self.has_asked_length.get() || self.has_scalable_registers();
        let scalable = self.spec.scalable.filter(|_| is_scalable && !self.length.changes);
        let lengths =
            scalable.map(|it| it.lengths(self.signature.vscale(), self.signature.attributes.text));
        let vector_lengths = lengths.unwrap_or_default();
        let differs_in_runs = match is_scalable {
            true => !vector_lengths.is_empty(),
            false => {
                self.status_matters
                    || self.changes_unlisted_state
                    || self.has_settled.get()
                    || !self.masked.borrow().is_empty()
            }
        };
        Lowered { function, vector_lengths, differs_in_runs }
    }

    /// A run starts with no flag raised, and with the usual modes.
    pub(super) fn clear_float_status(&'e self) {
        if self.follows_status {
            self.write_fields(&PhysicalRegister::float_status(), &[self.emitter.constant(64, 0)]);
        }
    }
}

impl Context<'_> {
    /// The instruction by its meaning in runs, if it has one that fits its operands.
    pub(super) fn step_in_runs(&self) -> Option<Step<'_>> {
        let (lowering, inst) = (self.lowering, self.inst);
        let rule = &lowering.rules[inst.opcode];
        let is_ordinary = !lowering.unencodable.contains(&inst.line)
            && inst.memory_operands().all(|it| !it.synchronizes)
            && inst.registers().all(|it| !lowering.is_strange(it) || lowering.is_status(it));
        if let Some((meaning, parts)) = rule.in_runs.as_ref().filter(|_| is_ordinary) {
            let mut step = self.step(parts);
            step.lower(*meaning);
            if step.complete() && (lowering.follows_status || !lowering.is_about_status(inst)) {
                return Some(step);
            }
            step.discard();
        }
        let is_scalable = || inst.registers().any(|it| lowering.is_scalable(it));
        (lowering.length.spelt_out.is_some()
            && matches!(rule.meaning, Meaning::Pure)
            && is_scalable())
        .then(|| self.step(&[]))
        .inspect(Step::unpredictable_results)
    }

    /// Adds what the instruction does to the exception flags. It is `ordered` if it has been
    /// lowered as a call or an effect.
    pub(super) fn follow_status(&self, step: &Step, is_ordered: bool) {
        let (lowering, inst) = (self.lowering, self.inst);
        match (is_ordered, lowering.is_about_status(inst)) {
            (true, _) if callee(inst).is_some_and(|it| step.call_float_environment(it)) => {}
            (true, is_about_status) => step.disturb_float_status(!is_about_status),
            (false, true) => {}
            (false, false) => step.raise_exceptions(
                !inst.flags.contains("nofpexcept")
                    && !inst.registers().any(|it| lowering.is_scalable(it)),
            ),
        }
    }
}

pub(super) fn callee<'e>(inst: &Inst<'e>) -> Option<&'e str> {
    match inst.symbols().next().filter(|_| inst.has_mask())?.name {
        SymbolName::Global(name) => Some(name),
        _ => None,
    }
}
