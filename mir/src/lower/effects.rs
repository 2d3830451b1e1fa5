//! Calls, returns, and the instructions of unknown meaning, which are all ordered with each other.

use std::fmt::Write;

use pipeproof_ir::{Name, Op, Terminator, Type};
use pipeproof_isa::{Destination, Meaning, PhysicalRegister, Role, piece_widths};

use super::successors::address_marks;
use super::{Context, Lowering, Step};
use crate::body::{Inst, Operand, Register, RegisterName, Symbol, SymbolName};
use crate::tables::Description;

impl Context<'_> {
    /// Lowers the instruction as a call or an effect, which reads and writes all its operands.
    /// Its name holds all else that it says, but nothing that a pass may number anew.
    pub(super) fn lower_ordered(&self, step: &Step, op: fn(Name) -> Op) {
        let (mut name, mut args, mut types) = (step.opcode().to_owned(), Vec::new(), Vec::new());
        let (mut written, mut targets) = (Vec::new(), Vec::new());
        let is_call = self.inst.has_mask();
        for (position, operand) in self.operands_in_order() {
            // Writing to a string cannot fail.
            _ = match operand {
                // An effect may move the stack pointer, but a call puts it back.
                Operand::Register(it) if step.is_incidental(it) && (is_call || !it.is_def) => {
                    Ok(())
                }
                Operand::Register(register) => {
                    if !register.is_def || !is_call && self.may_keep(register) {
                        args.extend(self.lowering.read_by(
                            self.inst,
                            &Register {
                                is_undef: register.is_undef && !register.is_def,
                                ..*register
                            },
                        ));
                    }
                    if register.is_def {
                        let first = types.len();
                        types.extend(piece_widths(self.lowering.bits(register)).map(Type::int));
                        written.push((position, first..types.len()));
                    }
                    self.spell(register, &mut name)
                }
                Operand::Symbol(Symbol { name: SymbolName::Global(callee), offset: 0, .. })
                    if is_call =>
                {
                    write!(name, " @{callee}")
                }
                Operand::Symbol(Symbol { name: SymbolName::Global(text), .. })
                    if position == 0 && step.opcode().starts_with("INLINEASM") =>
                {
                    write!(name, " `{text}`")
                }
                Operand::Symbol(symbol) => {
                    args.push(self.lowering.symbol(symbol));
                    Ok(())
                }
                &Operand::Block(number) => {
                    targets.push(self.lowering.block(number));
                    Ok(())
                }
                Operand::Int(number) => write!(name, " {number}"),
                Operand::Text(text) | Operand::Subregister(text) => write!(name, " {text}"),
                Operand::NoRegister | Operand::Mask(_) => Ok(()),
            };
        }
        let hidden = self.lowering.hidden_successors(self.inst);
        let mut surroundings = self.lowering.surroundings(self.inst);
        let named = self.inst.blocks().filter_map(|it| self.lowering.source(it));
        for [label, pin] in named.chain(hidden.iter().copied()).map(address_marks) {
            surroundings.extend([label, pin, ";"]);
        }
        surroundings +=
            &self.lowering.tables_among(&Vec::from_iter(hidden.iter().map(|it| it.number)));
        let is_absent =
            |(position, operand)| matches!(operand, &Operand::NoRegister).then_some(position);
        surroundings.extend(
            self.inst.operands.iter().enumerate().filter_map(is_absent).map(|it| format!("_{it}")),
        );
        // Only its class keeps an operand of assembly out of a register that the text cannot use.
        for register in self.inst.registers().filter(|_| self.lowering.is_assembly(self.inst)) {
            if let RegisterName::Virtual(it) = register.name {
                surroundings.extend([" ", &self.lowering.classes[it].name]);
            }
        }
        if !surroundings.is_empty() {
            args.push(step.constant(1, 0).barrier(&surroundings));
        }
        targets.extend(hidden.iter().map(|it| self.lowering.block(it.number)));
        let unwinds_to = self.lowering.landing_pads(self.inst);
        let first_exit = types.len();
        types.extend(targets.iter().chain(&unwinds_to).map(|_| Type::BOOL));
        let has_token = is_call || self.lowering.is_assembly(self.inst);
        types.extend(has_token.then_some(Type::int(64)));
        let results = self.lowering.emitter.emit(op(name.into()), &args, &types);
        step.outcome().token = results.last().filter(|_| has_token).map(|it| it.value);
        for (position, range) in written {
            let values = results[range].iter().map(|result| result.value).collect();
            step.outcome().writes.push((Destination::Operand(position), values));
        }
        let mut exits = results[first_exit..].iter().map(|result| result.value);
        let branches = targets.into_iter().zip(&mut exits).map(|(to, it)| (it, to));
        // A call to a block, as `setjmp` makes, leaves the way that a call that unwinds does.
        match is_call {
            true => self.lowering.unwinds.borrow_mut().extend(branches),
            false => step.outcome().exits.branches.extend(branches),
        }
        self.lowering.unwinds.borrow_mut().extend(exits.zip(unwinds_to));
    }

    /// The operands with their positions. The order of implicit ones means nothing, nor does a repeat.
    fn operands_in_order(&self) -> Vec<(usize, &Operand<'_>)> {
        let place = |operand: &Operand| {
            let register = operand.register().filter(|it| it.is_implicit && it.is_physical())?;
            Some((register.is_def, self.lowering.rank(register), register.is_undef))
        };
        let mut operands = Vec::from_iter(self.inst.operands.iter().enumerate());
        if !self.lowering.is_assembly(self.inst) {
            operands.sort_by_key(|it| place(it.1));
            operands.dedup_by(|a, b| place(a.1).is_some() && a.1.register() == b.1.register());
        }
        operands
    }

    /// Whether the processor may leave some of `result` as it was: some flags, or all under a
    /// condition. It leaves alone a register that only the text says it writes.
    fn may_keep(&self, result: &Register) -> bool {
        let is_live =
            result.is_physical() && !result.is_last && self.lowering.role(result) == Role::Ordinary;
        is_live && !self.lowering.is_assembly(self.inst)
            || self.lowering.is_surplus(self.inst, result)
    }

    fn spell(&self, register: &Register, name: &mut String) -> std::fmt::Result {
        if let RegisterName::Physical(physical) = register.name {
            let mark = if register.is_def { "=" } else { "" };
            write!(name, " {mark}${}", self.lowering.body.physicals[physical])?;
        }
        register.subregister.map_or(Ok(()), |part| write!(name, " .{part}"))
    }

    /// Returns the registers that the instruction reads implicitly.
    pub(super) fn lower_return(&self, step: &Step) {
        let is_result = |it: &&Register| {
            it.is_implicit && !it.is_def && self.lowering.role(it) == Role::Ordinary
        };
        let mut registers: Vec<_> = self.inst.registers().filter(is_result).collect();
        // An explicit operand is where it returns to, or how.
        let is_link = |it: &Register| self.lowering.role(it) == Role::Linkage;
        step.require(
            (0..step.inputs()).all(|input| step.operand(input).register().is_none_or(is_link)),
        );
        if let Some(form) = self.lowering.unusual_return(self.inst) {
            self.lowering.emitter.emit(Op::Effect(form.into()), &[], &[]);
        }
        // The order of implicit operands means nothing.
        registers.sort_by_key(|it| self.lowering.rank(it));
        registers.dedup();
        let all = registers.clone();
        registers.retain(|part| !all.iter().any(|whole| self.lowering.is_within(part, whole)));
        let results = registers.into_iter().flat_map(|it| self.lowering.read_by(self.inst, it));
        step.end(Terminator::Return(results.map(|result| result.value).collect()));
    }
}

impl<'e> Lowering<'e> {
    pub(super) fn is_assembly(&self, inst: &Inst) -> bool {
        self.body.opcodes[inst.opcode].starts_with("INLINEASM")
    }

    /// Sorts physical registers by their numbers.
    fn rank(&self, register: &Register) -> (Option<u32>, &'e str) {
        let RegisterName::Physical(physical) = register.name else { return (None, "") };
        let name = self.body.physicals[physical];
        (name.trim_matches(char::is_alphabetic).parse().ok(), name)
    }

    /// Whether `part` is a physical register, and `whole` a wider one that gives all its bits.
    fn is_within(&self, part: &Register, whole: &Register) -> bool {
        let (RegisterName::Physical(a), RegisterName::Physical(b)) = (part.name, whole.name) else {
            return false;
        };
        let (a, b) = (&self.physicals[a], &self.physicals[b]);
        !whole.is_undef && b.bits() > a.bits() && b.covers(a)
    }

    /// Whether `register` is written implicitly, and not by LLVM's account of the opcode.
    pub(super) fn is_surplus(&self, inst: &Inst, register: &Register) -> bool {
        let RegisterName::Physical(name) = register.name else { return false };
        let holds_it = |&(whole, is_def): &(&str, bool)| {
            let covers = |whole: PhysicalRegister| whole.covers(&self.physicals[name]);
            is_def
                && (whole == self.body.physicals[name]
                    || PhysicalRegister::described(whole, self.spec).is_some_and(covers))
        };
        let listed = |it: &Description| it.is_variadic || it.implicit.iter().any(holds_it);
        register.is_def
            && register.is_implicit
            && self.rules[inst.opcode].description.is_some_and(|it| !listed(it))
    }

    /// How `inst` returns, unless that is as the function's first kind of return does.
    fn unusual_return(&self, inst: &Inst) -> Option<String> {
        let returns =
            self.body.insts().filter(|it| matches!(self.rules[it.opcode].meaning, Meaning::Return));
        let usual = self.usual_return.get_or_init(|| returns.map(|it| self.return_form(it)).min());
        Some(self.return_form(inst)).filter(|form| Some(form) != usual.as_ref())
    }
}
