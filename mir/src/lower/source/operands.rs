//! Holds each instruction against LLVM's description of its opcode.

use std::fmt;

use pipeproof_isa::{Meaning, Role};

use super::moves::PART_MOVES;
use crate::body::{Inst, Operand, Pointee, Register, RegisterName, Symbol, SymbolName};
use crate::lower::Lowering;
use crate::pattern;
use crate::tables::{Description, Slot, SlotKind};

/// The conditions of Thumb, of which the last always holds.
const CONDITIONS: std::ops::RangeInclusive<i64> = 0..=14;

/// The opcodes other than branches that name a block.
const LOOP_SETUPS: &str = "J2_loop*";

/// The opcodes with a meaning that llc cannot put in an object file.
const ONLY_ASSEMBLED: &str = "A2_{neg,not} C2_cmp{gei,geui,lt,ltu} M2_mpyui PseudoLI";

/// The calls that list all that they change, and so need no mask.
const UNMASKED_CALLS: &str = "tTPsoft HWASAN_CHECK_* PseudoLA_TLSDESC PseudoTLSDESCCall";

/// An operand as any function would have it: a virtual register shows only its class.
pub(super) struct Form<'a, 'e>(pub(super) &'a Lowering<'e>, pub(super) &'a Operand<'a>);

impl fmt::Display for Form<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.1 {
            Operand::Register(Register { name, subregister, is_def, .. }) => {
                f.write_str(if is_def { "a definition of " } else { "" })?;
                match name {
                    RegisterName::Physical(it) => write!(f, "${}", self.0.body.physicals[it])?,
                    RegisterName::Virtual(it) => write!(f, "a {}", self.0.classes[it].name)?,
                }
                subregister.map_or(Ok(()), |part| write!(f, ".{part}"))
            }
            Operand::NoRegister => f.write_str("$noreg"),
            Operand::Int(number) => write!(f, "{number}"),
            Operand::Block(_) => f.write_str("a block"),
            Operand::Symbol(symbol) => {
                match symbol.name {
                    SymbolName::Global(name) => write!(f, "@{name}")?,
                    SymbolName::Stack(_) | SymbolName::FixedStack(_) => {
                        f.write_str("a stack object")?
                    }
                    SymbolName::Constant(_) => f.write_str("a constant")?,
                    SymbolName::JumpTable(_) => f.write_str("a jump table")?,
                    SymbolName::Label(_) => f.write_str("a label")?,
                    SymbolName::BlockAddress(text) => f.write_str(text)?,
                }
                if symbol.offset != 0 {
                    write!(f, " {:+}", symbol.offset)?;
                }
                if symbol.flags.is_empty() { Ok(()) } else { write!(f, " ({})", symbol.flags) }
            }
            Operand::Subregister(text) | Operand::Mask(text) | Operand::Text(text) => {
                f.write_str(text)
            }
        }
    }
}

pub(super) fn is_in_frame(symbol: &Symbol) -> bool {
    matches!(symbol.name, SymbolName::Stack(_) | SymbolName::FixedStack(_))
}

impl<'e> Lowering<'e> {
    /// Notes what is unusual about `inst`, and says whether it can be encoded, for all that is known.
    pub(super) fn check_operands(&self, inst: &Inst<'e>) -> bool {
        let (opcode, rule) = (self.body.opcodes[inst.opcode], &self.rules[inst.opcode]);
        for annotation in &inst.annotations {
            self.setting(inst.line, format_args!("{opcode} has `{annotation}`"));
        }
        let is_known = |mask: &&str| {
            mask.starts_with("CustomRegMask(") || self.spec.tables.preserved(mask).is_some()
        };
        if let Some(mask) = inst.mask().filter(|mask| !is_known(mask)) {
            self.unread(inst.line, mask);
        }
        self.check_registers(inst);
        self.check_references(inst);
        let Some(description) = rule.description else {
            if rule.is_assumed {
                return true;
            }
            self.remark(inst.line, format_args!("there is {opcode}, which LLVM 22 does not have"));
            return self.check_explicit(inst, None);
        };
        self.check_implicit(inst, description);
        // The allocator sees to it that such operands are one register, or are not.
        let is_fixed = |it: &Register| match it.name {
            RegisterName::Physical(name) => {
                !it.is_implicit && self.physicals[name].facts.is_none_or(|it| !it.is_reserved)
            }
            RegisterName::Virtual(_) => false,
        };
        if description.has_constraints && inst.registers().any(is_fixed) {
            let forms = Vec::from_iter(inst.operands.iter().map(|it| Form(self, it).to_string()));
            let is_read =
                !inst.registers().any(|it| it.is_def && is_fixed(it) && !self.is_flags(it));
            let cause = format_args!("there is `{opcode} {}`", forms.join(", "));
            self.doubt_unless(is_read, inst.line, cause);
        }
        // llc makes these only after allocation, so no `early-clobber` keeps their base apart.
        if matches!(opcode, "t2STRD_PRE" | "t2STRD_POST") {
            self.doubt(inst.line, format_args!("{opcode} may store its own base"));
        }
        if description.is_call
            && matches!(rule.meaning, Meaning::Unknown)
            && !inst.has_mask()
            && !description.is_return
            && !pattern::matches(UNMASKED_CALLS, opcode)
        {
            self.doubt(inst.line, format_args!("{opcode} has no mask, and so clobbers nothing"));
        }
        if pattern::matches(ONLY_ASSEMBLED, opcode) {
            self.doubt(inst.line, format_args!("only the assembler takes {opcode}"));
        }
        if opcode == "LOAD_STACK_GUARD" {
            self.setting(inst.line, format_args!("the stack guard is `{}`", inst.memory));
        }
        match opcode {
            "COPY" | "PHI" => self.check_moves(inst),
            _ => return self.check_explicit(inst, Some(description)),
        }
        true
    }

    /// The pipeliner makes no value of the IR, and no metadata.
    fn check_references(&self, inst: &Inst) {
        for operand in inst.memory_operands() {
            let mut words = operand.text.split([' ', ',', '(', ')']);
            let is_reference = |word: &&str| word.starts_with(['%', '@', '&']);
            let place = match operand.pointee {
                Pointee::Constant(constant) => Some(constant),
                _ => words.find(is_reference),
            };
            let nodes = [operand.tbaa, operand.scopes, operand.noalias, operand.range]
                .into_iter()
                .flatten();
            for named in place.into_iter().chain(nodes.filter(|it| self.module.node(it).is_none()))
            {
                self.remark(inst.line, format_args!("a memory operand names {named}"));
            }
        }
    }

    /// What a register operand says beyond its name.
    fn check_registers(&self, inst: &Inst) {
        let opcode = self.body.opcodes[inst.opcode];
        for (position, operand) in inst.operands.iter().enumerate() {
            let Some(register) = operand.register() else { continue };
            let note = |is_routine, what: fmt::Arguments| {
                let cause = format_args!("operand {position} of {opcode} {what}");
                self.doubt_unless(is_routine, inst.line, cause);
            };
            if let Some(result) = register.tied_to {
                note(true, format_args!("is tied to operand {result}"));
            }
            if register.is_early_clobber && (!register.is_def || opcode == "PHI") {
                note(false, format_args!("is `early-clobber`"));
            }
            // A meaning may read such a register by name, and not see the flag.
            if register.is_undef && matches!(register.name, RegisterName::Physical(_)) {
                let is_passed = inst.has_mask()
                    || self.rules[inst.opcode].description.is_some_and(|it| it.is_return);
                let is_routine = is_passed || self.role(register) != Role::Ordinary;
                note(is_routine, format_args!("is `undef`, and {}", Form(self, operand)));
            }
            if register.is_def && (register.is_undef || register.subregister.is_some()) {
                note(false, format_args!("defines only a part of its register"));
            }
            // That makes the instruction an effect, whose name has the register.
            if self.is_strange(register) {
                note(true, format_args!("is {}", Form(self, operand)));
            }
        }
    }

    fn check_explicit(&self, inst: &Inst, description: Option<&Description>) -> bool {
        let opcode = self.body.opcodes[inst.opcode];
        let is_explicit = |it: &&Operand| !it.register().is_some_and(|it| it.is_implicit);
        let count = inst.operands.iter().filter(is_explicit).count();
        let is_in_order = inst.operands[..count].iter().all(|it| is_explicit(&it));
        let count = count - usize::from(inst.has_mask());
        let fits = |it: &&Description| {
            count == it.operands.len() || count > it.operands.len() && it.is_variadic
        };
        // Another release may have other operands, of which this one's table says nothing.
        let description =
            description.filter(fits).filter(|_| is_in_order || self.is_assembly(inst));
        if description.is_none() {
            self.remark(inst.line, format_args!("{opcode} has {count} operands"));
        }
        let mut is_encodable = true;
        for (position, operand) in inst.operands.iter().enumerate().filter(|it| is_explicit(&it.1))
        {
            let slot = description.and_then(|it| Some((it, it.operands.get(position)?)));
            let fits = match (slot, operand) {
                (
                    Some((of, Slot { kind: SlotKind::Immediate(range), .. })),
                    &Operand::Int(number),
                ) => {
                    let fits = self.check_immediate(inst, of, position, range, number);
                    is_encodable &= fits != Some(false);
                    fits.is_some()
                }
                (Some(_), Operand::Symbol(symbol)) if is_in_frame(symbol) => {
                    (symbol.flags, symbol.offset) == ("", 0)
                        && pattern::look_up(self.spec.frame_bases, opcode) == Some(position)
                }
                (Some((_, Slot { kind: SlotKind::Register(_), .. })), Operand::Symbol(_)) => {
                    // Where a label stands for a base, llc writes no offset after it.
                    let next = inst.operands.get(position + 1);
                    is_encodable &= !matches!(next, Some(&Operand::Int(offset)) if offset != 0)
                        || !description.is_some_and(|it| it.accesses_memory);
                    false
                }
                (Some((of, slot)), Operand::Block(_)) => {
                    matches!(slot.kind, SlotKind::Immediate(_) | SlotKind::Label)
                        && (of.is_terminator
                            || position == 0 && pattern::matches(LOOP_SETUPS, opcode))
                }
                (Some((_, Slot { kind: SlotKind::Condition, .. })), &Operand::Int(code))
                    if code != *CONDITIONS.end()
                        && matches!(inst.operands.get(position + 1), Some(Operand::NoRegister)) =>
                {
                    self.doubt(inst.line, format_args!("{opcode} has a condition, and no flags"));
                    true
                }
                (Some((_, slot)), _) => self.fits(slot, operand),
                (None, _) => false,
            };
            if !fits {
                // Which register the allocator picks for it depends on all the others.
                let is_outside = slot.is_some_and(|(_, slot)| self.is_outside(slot, operand));
                let only_computes = description.is_some_and(Description::is_pure);
                self.sealed.borrow_mut().extend(is_outside.then_some(inst.line));
                let remark = |form: &dyn fmt::Display| {
                    // The frame's layout finds room for any offset, which no other base does.
                    let base = if inst.symbols().any(is_in_frame) { ", in the frame" } else { "" };
                    let cause = format_args!("operand {position} of {opcode} is {form}{base}");
                    self.doubt_unless(!is_outside || only_computes, inst.line, cause);
                };
                match pattern::matches(PART_MOVES, opcode) {
                    true => remark(&self.moved(operand)),
                    false => remark(&Form(self, operand)),
                }
            }
        }
        is_encodable
    }

    /// Whether `register` is Thumb's flags, which are the only ones that are explicit operands.
    pub(super) fn is_flags(&self, register: &Register) -> bool {
        matches!(register.name, RegisterName::Physical(it) if self.body.physicals[it] == "cpsr")
    }

    fn fits(&self, slot: &Slot, operand: &Operand) -> bool {
        match (&slot.kind, operand) {
            (SlotKind::Register(class), Operand::Register(register)) => {
                let is_in_class = match register.name {
                    RegisterName::Virtual(_) => {
                        self.class_of(register).is_some_and(|it| it.is_within(class))
                    }
                    RegisterName::Physical(it) => {
                        self.physicals[it].facts.is_some_and(|it| it.is_in(class))
                    }
                };
                is_in_class && register.is_def == slot.is_def
            }
            (SlotKind::Condition, Operand::Int(code)) => CONDITIONS.contains(code),
            (SlotKind::Predicate | SlotKind::Flags, Operand::NoRegister) => true,
            (SlotKind::Predicate, Operand::Register(it)) => self.is_flags(it) && !it.is_def,
            (SlotKind::Flags, Operand::Register(it)) => self.is_flags(it) && it.is_def,
            // The opcodes that all targets have may define any register.
            (SlotKind::Immediate(_), Operand::Register(it)) => slot.is_def && it.is_def,
            _ => false,
        }
    }

    /// Whether `operand` is a virtual register that may be given one which `slot` does not take.
    fn is_outside(&self, slot: &Slot, operand: &Operand) -> bool {
        let class = operand.register().and_then(|it| self.class_of(it));
        matches!(slot.kind, SlotKind::Register(wanted) if class.is_some_and(|it| !it.is_within(wanted)))
    }

    fn check_implicit(&self, inst: &Inst, description: &Description) {
        let opcode = self.body.opcodes[inst.opcode];
        let named = |register: &Register| match register.name {
            RegisterName::Physical(it) => Some((self.body.physicals[it], register.is_def)),
            RegisterName::Virtual(_) => None,
        };
        for &(name, is_def) in &description.implicit {
            if !inst.registers().any(|it| it.is_implicit && named(it) == Some((name, is_def))) {
                let kind = if is_def { "implicit-def" } else { "implicit" };
                self.remark(inst.line, format_args!("{opcode} lacks `{kind} ${name}`"));
            }
        }
        // Where there is an operand for the flags, it alone decides whether they are set.
        let is_unset = |(slot, operand): (&Slot, &Operand)| {
            matches!((&slot.kind, operand), (SlotKind::Flags, Operand::NoRegister))
        };
        if inst.registers().any(|it| it.is_def && !it.is_last && self.is_flags(it))
            && description.operands.iter().zip(&inst.operands).any(is_unset)
        {
            self.doubt(inst.line, format_args!("{opcode} is said to set flags that it does not"));
        }
        for operand in &inst.operands {
            let Some(register) = operand.register().filter(|it| it.is_implicit) else { continue };
            if !named(register).is_some_and(|it| description.implicit.contains(&it)) {
                // Any other instruction becomes an effect by this.
                let is_dropped = matches!(self.rules[inst.opcode].meaning, Meaning::Nothing)
                    && self.is_surplus(inst, register)
                    && self.role(register) == Role::Ordinary;
                let cause = format_args!("{opcode} has {} implicitly", Form(self, operand));
                self.doubt_unless(!is_dropped, inst.line, cause);
            }
        }
        if let Meaning::Return = self.rules[inst.opcode].meaning {
            self.setting(
                inst.line,
                format_args!("the function returns by {}", self.return_form(inst)),
            );
        }
    }

    /// An opcode, with the symbols that it names.
    pub(super) fn with_symbols(&self, inst: &Inst<'e>) -> String {
        let symbols = inst.operands.iter().filter(|it| matches!(it, Operand::Symbol(_)));
        let opcode = self.body.opcodes[inst.opcode].to_owned();
        symbols.fold(opcode, |words, it| format!("{words} {}", Form(self, it)))
    }

    /// A return, with the registers that it names.
    pub(in crate::lower) fn return_form(&self, inst: &Inst) -> String {
        let mut forms: Vec<_> = inst.operands.iter().map(|it| Form(self, it).to_string()).collect();
        forms.sort();
        format!("`{} {}`", self.body.opcodes[inst.opcode], forms.join(", "))
    }
}
