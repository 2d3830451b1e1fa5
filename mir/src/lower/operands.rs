//! Reads and writes the registers that operands name.

use cranelift_entity::EntityRef;
use pipeproof_ir::{Op, Prim, Type, Value, ValueKind};
use pipeproof_isa::{
    Bank, Destination, Outcome, PhysicalRegister, Role, Unit, join, piece_widths, slice, splice,
};
use smallvec::smallvec;

use super::{Expr, Lowering, Wide};
use crate::body::{Inst, Operand, Physical, Register, RegisterName};

impl<'e> Lowering<'e> {
    pub(super) fn role(&self, register: &Register) -> Role {
        match register.name {
            RegisterName::Physical(physical) => self.physicals[physical].role,
            RegisterName::Virtual(_) => Role::Ordinary,
        }
    }

    /// Whether the target's module does not describe `register`, which may then be a timer, say.
    pub(super) fn is_strange(&self, register: &Register) -> bool {
        let is_other = |it: Physical| !self.physicals[it].is_described;
        matches!(register.name, RegisterName::Physical(it) if !register.is_implicit && is_other(it))
            || register.subregister.is_some() && self.part(register).is_none()
    }

    pub(super) fn overlap(&self, a: Physical, b: Physical) -> bool {
        let units = |it: Physical| self.physicals[it].fields.iter().map(|field| &field.unit);
        units(a).any(|unit| units(b).any(|other| other == unit))
    }

    /// Whether an explicit operand writes some of `register`.
    pub(super) fn is_ever_set(&self, register: &Register) -> bool {
        let RegisterName::Physical(name) = register.name else { return true };
        let find = || {
            let written =
                self.body.insts().flat_map(Inst::registers).filter_map(|it| match it.name {
                    RegisterName::Physical(name) if it.is_def && !it.is_implicit => Some(name),
                    _ => None,
                });
            written.collect()
        };
        self.set_physicals.get_or_init(find).iter().any(|&it| self.overlap(it, name))
    }

    /// The position and the width of a sub-register of `whole`.
    pub(super) fn subregister(&self, whole: RegisterName, name: &str) -> Option<(u32, u32)> {
        let RegisterName::Virtual(whole) = whole else { return None };
        let class = &self.classes[whole];
        self.spec.subregister(class.facts?, class.bits, name)
    }

    /// The same for the one that an operand names.
    fn part(&self, register: &Register) -> Option<(u32, u32)> {
        self.subregister(register.name, register.subregister?)
    }

    pub(super) fn bits(&self, register: &Register) -> u32 {
        match (self.part(register), register.name) {
            (Some((_, bits)), _) => bits,
            (None, RegisterName::Physical(it)) => self.physicals[it].bits(),
            (None, RegisterName::Virtual(it)) => self.classes[it].bits,
        }
    }

    pub(super) fn undefined(&self, bits: u32) -> Wide<'_> {
        piece_widths(bits).map(|bits| self.emitter.undefined(bits)).collect()
    }

    pub(super) fn read(&self, register: &Register) -> Wide<'_> {
        if register.is_undef && !register.is_def {
            return self.undefined(self.bits(register));
        }
        let whole = self.read_whole(register.name);
        match self.part(register) {
            Some((low, bits)) => slice(&whole, low, bits),
            None if register.subregister.is_none() => whole,
            // The instruction is then an effect, whose name says which part is meant.
            None => {
                self.emitter.fail();
                whole
            }
        }
    }

    /// Whether a spill keeps only the low half of `register`.
    fn is_word(&self, register: &Register) -> bool {
        matches!(register.name, RegisterName::Virtual(it) if self.classes[it].is_spilt_as_word)
    }

    /// `register` as `reader` gets it. A word may be spilled between any two instructions, so its high
    /// half is not sure. A move to another word leaves that to the next reader.
    pub(super) fn read_by(&self, reader: &Inst, register: &Register) -> Wide<'_> {
        let mut pieces = self.read(register);
        let gives_words = || {
            let mut results = reader.registers().filter(|it| it.is_def).peekable();
            results.peek().is_some() && results.all(|it| self.is_word(it))
        };
        if self.is_word(register) && !(self.rules[reader.opcode].is_generic && gives_words()) {
            pieces.iter_mut().for_each(|piece| *piece = piece.after_spill());
        }
        pieces
    }

    fn read_whole(&self, name: RegisterName) -> Wide<'_> {
        match name {
            RegisterName::Physical(it)
                if self.frame.get().is_some() && self.is_stack_pointer(it) =>
            {
                self.read_fields(&self.physicals[it])
                    .into_iter()
                    .map(|it| self.in_frame(it))
                    .collect()
            }
            RegisterName::Physical(physical) => join(&self.read_fields(&self.physicals[physical])),
            RegisterName::Virtual(it) => match self.virtuals[it][..] {
                [only] => smallvec![self.emitter.expr(only)],
                ref pieces => pieces.iter().map(|&it| self.emitter.expr(it)).collect(),
            },
        }
    }

    pub(super) fn read_unit(&self, unit: &Unit) -> Expr<'_> {
        let builder = &mut *self.emitter.builder.borrow_mut();
        self.emitter.expr(self.registers.borrow_mut().read(builder, builder.current, unit))
    }

    pub(super) fn read_fields(&self, register: &PhysicalRegister) -> Wide<'_> {
        let fields = register.fields.iter();
        match register.role {
            Role::Zero => fields.map(|field| self.emitter.constant(field.bits, 0)).collect(),
            _ => fields
                .map(|field| {
                    let whole = self.read_unit(&field.unit);
                    let part = whole.extract(field.low, field.bits);
                    let boxes = matches!(field.unit, Unit::InBank(bank, _) if bank.boxes);
                    if boxes && !whole.ends_with_piece(field.bits) {
                        part.depending_on(whole)
                    } else {
                        part
                    }
                })
                .collect(),
        }
    }

    pub(super) fn write_fields(&self, register: &PhysicalRegister, pieces: &[Expr<'e>]) {
        let mut low = 0;
        let is_cut_alike =
            pieces.iter().map(|it| it.bits()).eq(register.fields.iter().map(|it| it.bits));
        for (at, field) in
            register.fields.iter().enumerate().filter(|_| register.role != Role::Zero)
        {
            let cut = || slice(pieces, low, field.bits).first().copied();
            let Some(part) = (if is_cut_alike { Some(pieces[at]) } else { cut() }) else { return };
            let whole = match &field.unit {
                Unit::InBank(bank, _) if bank.merges && field.bits < bank.bits => {
                    self.read_unit(&field.unit).insert(field.low, part)
                }
                _ if field.bits == field.unit.bits() => part,
                // Whether the rest is cleared, set or kept depends on the target and the allocator.
                _ => self
                    .emitter
                    .constant(field.unit.bits(), 0)
                    .depending_on(part)
                    .insert(field.low, part),
            };
            self.registers.borrow_mut().write(self.current(), &field.unit, whole.value);
            if let Unit::InBank(&Bank { upper: Some(upper), .. }, index) = field.unit {
                let upper = Unit::InBank(upper, index);
                let stretched = self.length.spelt_out.map(|bits| upper.stretched(self.spec, bits));
                for unit in stretched.unwrap_or_else(|| vec![upper]) {
                    let zero = self.emitter.constant(unit.bits(), 0).depending_on(part).value;
                    self.registers.borrow_mut().write(self.current(), &unit, zero);
                }
            }
            low += field.bits;
        }
    }

    /// Carries out the writes of `inst`, all of whose new values are numbered `first` or above.
    pub(super) fn commit(&'e self, inst: &Inst<'e>, outcome: &Outcome, first: usize) {
        match (outcome.token.map(|it| self.emitter.expr(it)), inst.mask()) {
            (Some(token), Some(mask)) => self.clobber(inst, mask, token),
            (Some(token), None) => self.disturb(token),
            (None, _) => {}
        }
        let is_own = |value: Value| {
            value.index() >= first
                && self.emitter.is_intermediate(value)
                && self.forwarding.borrow().resolve(value) == value
        };
        for (to, values) in &outcome.writes {
            let mut pieces = Wide::new();
            values.iter().for_each(|&value| pieces.push(self.emitter.expr(value)));
            let register = match to {
                Destination::Operand(position) => inst.operands[*position].register(),
                Destination::Named(name, register) => {
                    self.name_after(name, values.iter().copied().filter(|&it| is_own(it)));
                    self.write_fields(register, &pieces);
                    None
                }
            };
            let Some(register) = register else { continue };
            if let Some((low, _)) = self.part(register) {
                let whole = Register { subregister: None, is_def: false, ..*register };
                pieces = splice(&self.read(&whole), low, &pieces);
            }
            match register.name {
                RegisterName::Virtual(it) if self.arbitrary.contains(&it) => {}
                RegisterName::Virtual(it) => {
                    for (&result, piece) in self.virtuals[it].iter().zip(pieces) {
                        self.define(result, piece.value, is_own(piece.value));
                    }
                }
                RegisterName::Physical(it) if self.role(register) != Role::Zero => {
                    let name = self.body.physicals[it];
                    for piece in
                        pieces.iter_mut().filter(|it| !is_own(it.value) && it.number().is_none())
                    {
                        let ty = self.emitter.builder.borrow().function.ty(piece.value);
                        *piece = self.emitter.emit(Op::Prim(Prim::Copy), &[*piece], &[ty])[0];
                    }
                    self.name_after(
                        name,
                        pieces.iter().map(|it| it.value).filter(|&it| is_own(it)),
                    );
                    self.write_fields(&self.physicals[it], &pieces);
                    if !register.is_implicit && self.outlives(name, &self.physicals[it]) {
                        let effect = format!("set ${name}{}", self.open_frame());
                        self.emitter.emit(Op::Effect(effect.into()), &pieces, &[]);
                    }
                }
                RegisterName::Physical(_) => {}
            }
        }
    }

    /// Lowers `inst` if it copies all of one virtual register to another that is held in the same way.
    /// A quarter of what a pipeliner writes is such, and has no need of a step.
    pub(super) fn lower_plain_copy(&self, inst: &Inst) -> bool {
        let whole = |it: &Register, is_def| {
            let is_marked = it.subregister.is_some() || it.is_implicit || it.is_undef;
            it.as_virtual().filter(|_| it.is_def == is_def && !is_marked && !self.is_word(it))
        };
        let [Operand::Register(to), Operand::Register(from)] = &inst.operands[..] else {
            return false;
        };
        let Some((to, from)) = whole(to, true).zip(whole(from, false)) else { return false };
        let (&[result], &[value]) = (&self.virtuals[to][..], &self.virtuals[from][..]) else {
            return false;
        };
        let is_plain = self.body.opcodes[inst.opcode] == "COPY"
            && inst.memory.is_empty()
            && self.classes[to].bits == self.classes[from].bits
            && !self.is_for_runs
            && !self.sealed.borrow().contains(&inst.line);
        if is_plain {
            self.define(result, value, false);
        }
        is_plain
    }

    /// Whether calls, returns or the frame depend on a register without having it as an operand.
    pub(super) fn outlives(&self, name: &str, register: &PhysicalRegister) -> bool {
        let is_reserved = register.role == Role::Ordinary
            && name != "cpsr"
            && register.facts.is_some_and(|it| it.is_reserved);
        register.role == Role::Linkage
            || is_reserved
            || register.is_kept
            || self.may_be_variable(name, register)
    }

    /// Whether `register` may hold a global variable, which any function can read or set whatever its mask says.
    pub(super) fn may_be_variable(&self, name: &str, register: &PhysicalRegister) -> bool {
        let names_it = |reserved: &str| {
            reserved.ends_with(name)
                || register.fields.iter().any(|it| reserved.ends_with(&it.unit.name()[1..]))
        };
        let mut reserved =
            self.signature.attributes.features.iter().filter_map(|it| it.strip_prefix("+reserve"));
        self.ir.has_register_variables() || reserved.any(names_it)
    }

    fn name_after(&self, register: &'e str, values: impl Iterator<Item = Value>) {
        let mut names = self.register_names.borrow_mut();
        let name = names.entry(register).or_insert_with(|| format!("${register}").into());
        for value in values {
            let data = &mut self.emitter.builder.borrow_mut().function.values[value];
            data.name.get_or_insert_with(|| name.clone());
        }
    }

    /// Makes `result` what `value` is: in place of it if the instruction computed it, else by a copy.
    fn define(&self, result: Value, value: Value, is_own: bool) {
        let mut builder = self.emitter.builder.borrow_mut();
        let values = &mut builder.function.values;
        let ty: Type = values[value].ty;
        if ty.bits() == values[result].ty.bits() {
            values[result].ty = ty;
        }
        if is_own {
            self.forwarding.borrow_mut().forward(value, result);
        } else if values[result].kind != ValueKind::Undefined
            || values[value].kind != ValueKind::Undefined
        {
            builder.define(&[result], Op::Prim(Prim::Copy), &[value]);
        }
    }
}
