//! The opcodes that every target has, and the lowering of those whose meaning is not known.

use std::fmt::Write;

use pipeproof_ir::{Name, Op, Terminator, Type};

use super::idioms::{piece_widths, slice, splice, total_bits};
use super::registers::{PhysicalRegister, Role};
use super::step::Destination;
use super::{Expr, Step, Wide};
use crate::body::{Operand, Register, RegisterName, Symbol, SymbolName};
use crate::target::Meaning::{Custom, Nothing};
use crate::target::Table;

pub(crate) const OPCODES: Table = &[
    ("COPY COPY_TO_REGCLASS ARITH_FENCE", Custom(copy)),
    ("IMPLICIT_DEF INIT_UNDEF", Custom(|x| x.set_wide(0, &x.lowering.undefined(x.bits(0))))),
    ("INSERT_SUBREG", Custom(|x| x.set_wide(0, &inserted(x, &x.wide(0), 1)))),
    ("SUBREG_TO_REG", Custom(zero_extend)),
    ("EXTRACT_SUBREG", Custom(extract)),
    ("REG_SEQUENCE", Custom(sequence)),
    ("INLINEASM INLINEASM_BR", Custom(assembly)),
    ("LOAD_STACK_GUARD", Custom(|x| x.set(0, x.lowering.stack_guard()))),
    ("ADJCALLSTACKDOWN ADJCALLSTACKUP LIFETIME_START LIFETIME_END FAKE_USE PSEUDO_PROBE", Nothing),
    ("CFI_INSTRUCTION EH_LABEL GC_LABEL ANNOTATION_LABEL JUMP_TABLE_DEBUG_INFO", Nothing),
    // It orders accesses for the compiler, though it is no instruction.
    ("MEMBARRIER", crate::target::Meaning::Call),
];

/// `pieces`, moved to a register of `bits` bits.
fn moved<'e>(x: &Step<'e>, pieces: Wide<'e>, bits: u32) -> Wide<'e> {
    if total_bits(&pieces) == bits {
        return pieces;
    }
    [(x.lowering.spec.resize)(x, x.single(&pieces), bits)].into_iter().collect()
}

fn copy(x: &mut Step) {
    x.set_wide(0, &moved(x, x.wide(0), x.bits(0)));
}

fn subregister(x: &Step, input: usize) -> (u32, u32) {
    let found = match x.operand(input) {
        Operand::Subregister(name) => x.lowering.subregister(name),
        _ => None,
    };
    found.unwrap_or_else(|| (0, x.fail().bits()))
}

/// `whole` with the register at `input` in the place that the next input names.
fn inserted<'e>(x: &Step<'e>, whole: &[Expr<'e>], input: usize) -> Wide<'e> {
    let (low, bits) = subregister(x, input + 1);
    splice(whole, low, &moved(x, x.wide(input), bits))
}

fn zero_extend(x: &mut Step) {
    // Older releases begin with a number that nothing reads.
    if x.inputs() == 3 {
        x.take(0);
    }
    match subregister(x, 1) {
        (0, bits) if x.bits(0) <= Type::MAX_BITS => {
            x.set(0, x.single(&moved(x, x.wide(0), bits)).zext(x.bits(0)))
        }
        _ => {
            let zeros: Wide = piece_widths(x.bits(0)).map(|bits| x.constant(bits, 0)).collect();
            x.set_wide(0, &inserted(x, &zeros, 0));
        }
    }
}

fn extract(x: &mut Step) {
    let (low, bits) = subregister(x, 1);
    x.set_wide(0, &slice(&x.wide(0), low, bits));
}

fn sequence(x: &mut Step) {
    let inputs = (0..x.inputs()).step_by(2);
    let undefined = x.lowering.undefined(x.bits(0));
    x.set_wide(0, &inputs.fold(undefined, |whole, input| inserted(x, &whole, input)));
}

fn assembly(x: &mut Step) {
    const HAS_SIDE_EFFECTS: i64 = 1;
    if x.int(1) & HAS_SIDE_EFFECTS == 0 { x.ordered(Op::Effect) } else { x.ordered(Op::Call) }
}

impl<'e> Step<'e> {
    /// Lowers the instruction as some function of its operands.
    pub(crate) fn opaque(&self) {
        let inputs: Vec<Expr> = (0..self.inputs()).flat_map(|input| self.any(input)).collect();
        self.opaque_of(inputs);
    }

    /// Makes whatever else the instruction writes, such as flags, some function of its operands.
    pub(super) fn write_the_rest(&self) {
        if self.outcome.borrow().exits.end.is_none() && !self.unwritten().is_empty() {
            let is_data = |&input: &usize| !matches!(self.peek(input), Some(Operand::Block(_)));
            self.opaque_of(
                (0..self.inputs()).filter(is_data).flat_map(|it| self.any(it)).collect(),
            );
        }
    }

    /// Lowers it as opaque on the user's word, which cannot make a call or an access to memory pure.
    pub(crate) fn assume_pure(&self) {
        self.require(!self.inst.has_mask() && self.inst.memory_operands().next().is_none());
        self.require(!self.unwritten().is_empty());
        self.opaque();
    }

    /// An input of any kind, as operands for an opaque operation.
    pub(crate) fn any(&self, input: usize) -> Wide<'e> {
        match self.operand(input) {
            // It keeps its place, so that no other operand can be taken for it.
            Operand::NoRegister => [self.constant(1, 0)].into_iter().collect(),
            Operand::Int(_) => [self.sized(input, 64)].into_iter().collect(),
            _ => self.wide(input),
        }
    }

    pub(super) fn implicit_inputs(&self) -> impl Iterator<Item = Expr<'e>> {
        let is_read = |it: &&Register| {
            // Under a guard, a tied operand is only what the result is when the guard fails.
            let is_fallback = it.tied_to.is_some() && self.guard.is_some();
            it.is_implicit && !it.is_def && !is_fallback && !self.is_incidental(it)
        };
        self.inst.registers().filter(is_read).flat_map(|it| self.lowering.read(it))
    }

    /// Makes each result that has no value yet some function of `args` and the implicit operands.
    pub(crate) fn opaque_of(&self, mut args: Vec<Expr<'e>>) {
        args.extend(self.implicit_inputs());
        for (position, bits) in self.unwritten() {
            let piece = |(index, bits)| {
                let name = match (position, index) {
                    (0, 0) => self.opcode().to_owned(),
                    _ => format!("{}.{position}.{index}", self.opcode()),
                };
                self.unknown(&name, &args, bits)
            };
            let pieces: Wide = piece_widths(bits).enumerate().map(piece).collect();
            self.assign(Destination::Operand(position), &pieces);
        }
    }

    /// The position and the width of each operand that is to be written, and has not been.
    pub(super) fn unwritten(&self) -> Vec<(usize, u32)> {
        let outcome = self.outcome.borrow();
        let is_written = |position: usize, operand: &Operand| {
            outcome.writes.iter().any(|(to, _)| match to {
                Destination::Operand(at) => *at == position,
                Destination::Named(_, written) => match operand.register().map(|it| it.name) {
                    Some(RegisterName::Physical(it)) => {
                        written.covers(&self.lowering.physicals[it])
                    }
                    _ => false,
                },
            })
        };
        let unwritten = |(position, operand): (usize, &Operand)| {
            let register = operand.register().filter(|it| it.is_def && !self.is_incidental(it))?;
            (!is_written(position, operand)).then(|| (position, self.lowering.bits(register)))
        };
        self.inst.operands.iter().enumerate().filter_map(unwritten).collect()
    }

    /// Lowers the instruction as a call or an effect, which reads and writes all its operands.
    /// Its name holds all else that it says, but nothing that a pass may number anew.
    pub(crate) fn ordered(&self, op: fn(Name) -> Op) {
        let (mut name, mut args, mut types) = (self.opcode().to_owned(), Vec::new(), Vec::new());
        let (mut written, mut targets) = (Vec::new(), Vec::new());
        let is_call = self.inst.has_mask();
        (0..self.inputs()).for_each(|input| _ = self.operand(input));
        for (position, operand) in self.inst.operands.iter().enumerate() {
            // Writing to a string cannot fail.
            _ = match operand {
                // An effect may move the stack pointer, but a call puts it back.
                Operand::Register(it) if self.is_incidental(it) && (is_call || !it.is_def) => {
                    Ok(())
                }
                Operand::Register(register) => {
                    if register.is_def {
                        let first = types.len();
                        types.extend(piece_widths(self.lowering.bits(register)).map(Type::int));
                        written.push((position, first..types.len()));
                    } else {
                        args.extend(self.lowering.read(register));
                    }
                    self.spell(register, &mut name)
                }
                Operand::Symbol(Symbol { name: SymbolName::Global(callee), offset: 0, .. })
                    if is_call =>
                {
                    write!(name, " @{callee}")
                }
                Operand::Symbol(Symbol { name: SymbolName::Global(text), .. })
                    if position == 0 && self.opcode().starts_with("INLINEASM") =>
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
                Operand::NoRegister | Operand::Mask => Ok(()),
            };
        }
        let unwinds_to = self.lowering.landing_pads(self.inst);
        let first_exit = types.len();
        types.extend(targets.iter().chain(&unwinds_to).map(|_| Type::BOOL));
        let results = self.lowering.emitter.emit(op(name.into()), &args, &types);
        for (position, range) in written {
            let values = results[range].iter().map(|result| result.value).collect();
            self.outcome.borrow_mut().writes.push((Destination::Operand(position), values));
        }
        let mut exits = results[first_exit..].iter().map(|result| result.value);
        self.outcome
            .borrow_mut()
            .exits
            .branches
            .extend(targets.into_iter().zip(&mut exits).map(|(to, it)| (it, to)));
        self.lowering.unwinds.borrow_mut().extend(exits.zip(unwinds_to));
    }

    fn spell(&self, register: &Register, name: &mut String) -> std::fmt::Result {
        if let RegisterName::Physical(physical) = register.name {
            let mark = if register.is_def { "=" } else { "" };
            write!(name, " {mark}${}", self.lowering.body.physicals[physical])?;
        }
        register.subregister.map_or(Ok(()), |part| write!(name, " .{part}"))
    }

    /// Returns the registers that the instruction reads implicitly.
    pub(super) fn leave(&self) {
        let is_result = |it: &&Register| {
            it.is_implicit && !it.is_def && self.lowering.role(it) == Role::Ordinary
        };
        let mut registers: Vec<_> = self.inst.registers().filter(is_result).collect();
        // The order of implicit operands means nothing.
        registers.sort_by_key(|it| match it.name {
            RegisterName::Physical(it) => {
                let name = self.lowering.body.physicals[it];
                (name.trim_matches(char::is_alphabetic).parse::<u32>().ok(), name)
            }
            RegisterName::Virtual(_) => (None, ""),
        });
        let results = registers.into_iter().flat_map(|it| self.lowering.read(it));
        self.end(Terminator::Return(results.map(|result| result.value).collect()));
    }
}

impl super::Lowering<'_> {
    /// Gives the registers that the unwinder sets their values, at the start of a landing pad.
    pub(super) fn land(&self, live_ins: &[&PhysicalRegister]) {
        let widths = live_ins.iter().flat_map(|register| piece_widths(register.bits()));
        let types: Vec<Type> = widths.map(Type::int).collect();
        let mut results =
            self.emitter.emit(Op::Call("landing pad".into()), &[], &types).into_iter();
        for register in live_ins {
            let pieces: Wide =
                results.by_ref().take(piece_widths(register.bits()).count()).collect();
            self.write_fields(register, &pieces);
        }
    }
}
