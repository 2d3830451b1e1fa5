//! Makes a parameter of each argument, and puts it where the calling convention does.
//!
//! To put an argument in the wrong place would rule out inputs that can occur. So placing stops
//! at the first argument that is not plain, and the registers from there on hold any bits.

use pipeproof_ir::{Kind, Name, Param, Type};
use pipeproof_isa::{Convention, Meaning, PhysicalRegister, Role, Unit};

use super::registers::input;
use super::{Expr, Lowering};
use crate::body::{Inst, Register};
use crate::llvm::Argument;
use crate::{Target, pattern, text};

/// The attributes with which an argument goes to a place of its own.
const SPECIAL: &[&str] = &[
    "byval",
    "byref",
    "inalloca",
    "preallocated",
    "inreg",
    "nest",
    "swiftself",
    "swiftasync",
    "swifterror",
];

/// The attributes and features with which floats go in integer registers on any target.
const SOFT_FLOATS: &[&str] =
    &[r#""use-soft-float"="true""#, "+soft-float", "-hard-float", "-fpregs,", "-fpregs\""];

/// The ABIs that have all the registers of their target's convention.
const USUAL_ABIS: &str = "lp64{,f,d} elfv{1,2} aapcs{,-linux}";

/// The types that each target returns in registers.
const SMALL_RESULTS: &str = "void ptr half bfloat float double i{1,8,16,32,64}";

enum Location {
    Register(&'static str),
    Stack(i64),
}

struct Placer<'e> {
    lowering: &'e Lowering<'e>,
    convention: &'static Convention,
    /// How many words of integer registers, and then of the stack, have gone.
    words: usize,
    floats: Vec<Unit>,
}

impl Placer<'_> {
    /// Other ABIs agree on no more than the first few words.
    fn is_foreign(&self) -> bool {
        let Lowering { module, spec, .. } = self.lowering;
        module.is_darwin() || !module.has_usual_layout(spec.pointer_bits)
    }

    fn place(&mut self, argument: &Argument) -> Option<Location> {
        let Self { lowering, convention, .. } = *self;
        let word_bits = lowering.spec.pointer_bits;
        let ty =
            argument.scalar(word_bits).filter(|_| !SPECIAL.iter().any(|it| argument.has(it)))?;
        if let Some(register) = convention.structure_result.filter(|_| argument.has("sret")) {
            return (!lowering.module.triple_has("windows"))
                .then_some(Location::Register(register));
        }
        if ty.kind() == Kind::Float && !convention.singles.is_empty() {
            return self.place_float(ty);
        }
        let is_foreign = self.is_foreign();
        let words = ty.bits().div_ceil(word_bits) as usize;
        let first = self.words.next_multiple_of(words);
        self.words = first + words;
        let registers = if words == 1 { convention.integers } else { convention.pairs };
        match (registers.get(first / words), first.checked_sub(convention.integers.len())) {
            _ if is_foreign && words > 1 => None,
            (Some(register), _) => Some(Location::Register(register)),
            (None, Some(past))
                if !is_foreign
                    && !lowering.spec.is_big_endian
                    && lowering.signature.convention.is_none() =>
            {
                Some(Location::Stack(
                    convention.stack_offset + (past * word_bits as usize / 8) as i64,
                ))
            }
            _ => None,
        }
    }

    fn place_float(&mut self, ty: Type) -> Option<Location> {
        let Self { lowering, convention, .. } = *self;
        let names = if ty == Type::F32 { convention.singles } else { convention.doubles };
        // A flag of llc, of which the file has no record, may put floats in integer registers.
        let live_ins = &lowering.body.blocks[0].live_ins;
        let is_hard = !convention.may_be_soft
            || live_ins.iter().any(|&it| names.contains(&lowering.body.physicals[it]));
        let has = |word: &str| lowering.signature.attributes.text.contains(word);
        let is_soft =
            SOFT_FLOATS.iter().any(|it| has(it)) || !convention.may_be_soft && has("-fp-armv8");
        // On AIX, a float takes a word under any convention.
        let may_take_word = convention.floats_take_words
            && lowering.signature.convention.is_some()
            && self.is_foreign();
        if !is_hard || is_soft || may_take_word || lowering.signature.is_variadic {
            return None;
        }
        let units = |name| {
            PhysicalRegister::named(name, lowering.spec).fields.into_iter().map(|it| it.unit)
        };
        let name =
            names.iter().find(|name| units(name).all(|unit| !self.floats.contains(&unit)))?;
        self.floats.extend(units(name));
        self.words +=
            usize::from(convention.floats_take_words && lowering.signature.convention.is_none());
        Some(Location::Register(name))
    }
}

impl<'e> Lowering<'e> {
    pub(super) fn receive_arguments(&'e self) {
        let convention = self.spec.convention;
        let is_usual =
            matches!(self.signature.convention, None | Some("fastcc" | "arm_aapcs_vfpcc"))
                && self.module.abi().is_none_or(|it| pattern::matches(USUAL_ABIS, it))
                && !["+e", "cmse_nonsecure_entry"]
                    .iter()
                    .any(|it| self.signature.attributes.features.contains(it))
                && !self.may_return_in_memory();
        let mut placer =
            is_usual.then(|| Placer { lowering: self, convention, words: 0, floats: Vec::new() });
        let mut placed = Vec::new();
        for (position, argument) in self.signature.arguments.iter().enumerate() {
            let location = placer.as_mut().and_then(|placer| placer.place(argument));
            placer = placer.filter(|_| location.is_some());
            let place = match location {
                Some(Location::Register(name)) => format!("${name}"),
                Some(Location::Stack(offset)) => format!("sp+{offset}"),
                None => format!("argument.{position}"),
            };
            let mut builder = self.emitter.builder.borrow_mut();
            let ty = argument
                .scalar(self.spec.pointer_bits)
                .unwrap_or(Type::int(self.spec.pointer_bits));
            let value = builder.variable(ty, Some(argument.name.as_ref().into()));
            let noalias = argument.has("noalias") && !argument.has("byval");
            builder.function.params.push(Param { value, noalias, register: Some(place.into()) });
            placed.extend(
                location.map(|location| (location, self.emitter.expr(value), argument, ty)),
            );
        }
        for (location, given, argument, ty) in placed {
            let value = match ty.kind() {
                Kind::Float if ty == Type::F32 && convention.widens_singles => given.fconvert(64),
                _ if ty.bits() >= convention.extends_to => given,
                _ if argument.has("signext") => given.sext(convention.extends_to),
                _ if argument.has("zeroext") => given.zext(convention.extends_to),
                _ if ty.bits() == 1 && self.spec.target == Target::AArch64 => given.zext(8),
                _ => given,
            };
            match location {
                Location::Register(name) => self.receive(name, value),
                Location::Stack(offset) => {
                    // Some callers store no more than the argument's own bytes.
                    let rest = value.bits() - given.bits();
                    let unsure =
                        || value.extract(given.bits(), rest).depending_on(given).above(given);
                    let slot = if rest == 0 { value } else { unsure() };
                    self.stack_arguments.borrow_mut().push((offset, slot.value))
                }
            }
        }
    }

    /// Whether llc may pass a place for the result before the first argument. It does so with no
    /// `sret` in the IR, where the result does not fit in registers.
    fn may_return_in_memory(&self) -> bool {
        let ty = text::words(self.signature.returns).last().unwrap_or("void");
        let is_result = |it: &Register| !it.is_def && self.role(it) == Role::Ordinary;
        let gives_result = |inst: &&Inst| {
            matches!(self.rules[inst.opcode].meaning, Meaning::Return)
                && inst.registers().any(is_result)
        };
        self.spec.convention.structure_result.is_none()
            && !pattern::matches(SMALL_RESULTS, ty)
            && !self.shapes.firsts.iter().any(gives_result)
    }

    pub(super) fn receive_arbitrary(&self) {
        let params = &mut self.emitter.builder.borrow_mut().function.params;
        for &register in &self.arbitrary {
            for (piece, &value) in self.virtuals[register].iter().enumerate() {
                let place = format!("undef.{}.{piece}", self.body.virtuals[register].name);
                params.push(Param { value, noalias: false, register: Some(place.into()) });
            }
        }
    }

    /// The value that a stack protector checks for, which is one more input.
    pub(super) fn stack_guard(&self) -> Expr<'_> {
        let ty = Type::int(self.spec.pointer_bits);
        let add = || input(&mut self.emitter.builder.borrow_mut(), "$stack_guard".into(), ty);
        self.emitter.expr(*self.stack_guard.get_or_init(add))
    }

    /// Puts `value` in a register. The bits around it are further inputs.
    fn receive(&'e self, name: &str, value: Expr<'e>) {
        let register = PhysicalRegister::named(name, self.spec);
        let [field] = &register.fields[..] else { return self.write_fields(&register, &[value]) };
        let other = |side: &str, bits| {
            let place = Name::from(format!("${name}.{side}"));
            self.emitter.expr(input(&mut self.emitter.builder.borrow_mut(), place, Type::int(bits)))
        };
        let lower = if field.low == 0 { value } else { value.above(other("below", field.low)) };
        let rest = field.unit.bits().saturating_sub(lower.bits());
        let whole = if rest == 0 { lower } else { other("above", rest).above(lower) };
        self.registers.borrow_mut().write(self.current(), &field.unit, whole.value);
    }
}
