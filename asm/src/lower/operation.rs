//! Lowers one operation by its meaning in `isa`.

use cranelift_entity::EntityRef;
use pipeproof_ir::{Block, Name, Op, Value};
use pipeproof_isa::{
    self as isa, Destination, Emitter, Expr, Instruction, Meaning, Physical, PhysicalRegister,
    Reader, Register, RegisterName, Relocation, Role, Spec, Step, Symbol, SymbolName, Wide, join,
    pattern,
};

use super::Lowering;
use crate::action::{Operand, Operation};

/// What `isa` may ask about one operation. A register or a symbol is numbered by its position.
struct Context<'c> {
    lowering: &'c Lowering<'c>,
    registers: Vec<Option<(&'c str, PhysicalRegister)>>,
    symbols: Vec<Option<Expr<'c>>>,
    target: Option<Block>,
}

impl Lowering<'_> {
    /// The storage of an operand. One that is implicit may be a mode, which nothing here changes.
    pub(super) fn storage(&self, operand: &Operand) -> Result<Option<PhysicalRegister>, String> {
        let (machine, Some(name)) = (self.module.machine, operand.register()) else {
            return Ok(None);
        };
        let is_mode = |it: &PhysicalRegister| {
            matches!(operand, Operand::Implicit(..)) && it.role == Role::Status
        };
        let mode = || Some(PhysicalRegister::named(name, machine.spec())).filter(is_mode);
        let found = machine.describe(name).or_else(mode);
        found.map(Some).ok_or_else(|| format!("the register {name} is not modelled"))
    }

    /// Gives the condition on which it goes to `target`, if it is a branch.
    pub(super) fn compute(
        &self,
        operation: &Operation,
        target: Option<Block>,
    ) -> Result<Option<Value>, String> {
        let spec = self.module.machine.spec();
        let Operation { opcode, operands } = &operation.clone().with_implicit(spec);
        let is_assumed = self.module.assume_pure.iter().any(|it| pattern::matches_any(it, opcode));
        let (meaning, parts) = match spec.assembled_meaning(opcode) {
            Some((Meaning::Call | Meaning::Nothing | Meaning::Pseudo, _)) | None if !is_assumed => {
                return Err(format!("{opcode} has no known meaning"));
            }
            found => found.unwrap_or((Meaning::Pure, Vec::new())),
        };
        let first = self.emitter.builder.borrow().function.values.len();
        let mut context =
            Context { lowering: self, registers: Vec::new(), symbols: Vec::new(), target };
        for operand in operands {
            context.registers.push(operand.register().zip(self.storage(operand)?));
            context.symbols.push(match operand {
                Operand::Symbol(referent, part) => Some(self.symbol(referent, *part)?),
                _ => None,
            });
        }
        let typed: Vec<_> = operands.iter().enumerate().map(typed).collect();
        let inst = Instruction { opcode, operands: &typed, is_labelled: false };
        let mut step = Step::new(&context, inst, &parts);
        step.lower(meaning);
        if !step.complete() {
            return Err(format!("this form of {opcode} has no known meaning"));
        }
        let accesses = step.has_emitted(|op| matches!(op, Op::Load(_) | Op::Store(_)));
        let outcome = step.into_outcome();
        let mut moves_stack = false;
        for (to, values) in &outcome.writes {
            let (name, register) = match to {
                Destination::Operand(at) => context.physical(Physical::new(*at)),
                Destination::Named(name, register) => (*name, &**register),
            };
            let pieces: Wide = values.iter().map(|&it| self.emitter.expr(it)).collect();
            self.write_result(name, register, &pieces, first);
            moves_stack |= pattern::matches(spec.stack_pointer, name);
        }
        if accesses || moves_stack {
            self.mark_stack(moves_stack);
        }
        match (&outcome.exits.branches[..], &outcome.exits.end) {
            ([], None) => Ok(None),
            (&[(condition, to)], None) if Some(to) == target => Ok(Some(condition)),
            _ => Err("where it goes is not modelled".into()),
        }
    }
}

fn typed((position, operand): (usize, &Operand)) -> isa::Operand<'static> {
    match *operand {
        Operand::Absent => isa::Operand::NoRegister,
        Operand::Int(number) => isa::Operand::Int(number),
        Operand::Label => isa::Operand::Block(0),
        Operand::Symbol(..) => isa::Operand::Symbol(Symbol {
            name: SymbolName::Constant(position as u32),
            offset: 0,
            flags: "",
        }),
        Operand::Read(_) | Operand::Write(_) | Operand::Implicit(..) => {
            isa::Operand::Register(Register {
                name: RegisterName::Physical(Physical::new(position)),
                subregister: None,
                is_def: operand.is_written(),
                is_implicit: matches!(operand, Operand::Implicit(..)),
                is_undef: false,
                is_last: false,
                is_early_clobber: false,
                tied_to: None,
            })
        }
    }
}

impl Context<'_> {
    fn storage(&self, register: &Register) -> &PhysicalRegister {
        let RegisterName::Physical(it) = register.name else {
            unreachable!("assembly has no others")
        };
        self.physical(it).1
    }
}

impl Reader for Context<'_> {
    fn spec(&self) -> &'static Spec {
        self.lowering.module.machine.spec()
    }

    fn emitter(&self) -> &Emitter {
        &self.lowering.emitter
    }

    fn attributes(&self) -> &str {
        ""
    }

    fn physical(&self, register: Physical) -> (&str, &PhysicalRegister) {
        let found = self.registers[register.index()].as_ref();
        found.map(|(name, storage)| (*name, storage)).expect("only a register gets a number")
    }

    fn bits(&self, register: &Register) -> u32 {
        self.storage(register).bits()
    }

    fn read(&self, register: &Register) -> Wide<'_> {
        join(&self.read_fields(self.storage(register)))
    }

    fn read_fields(&self, register: &PhysicalRegister) -> Wide<'_> {
        self.lowering.read_fields(register)
    }

    fn block(&self, _: u32) -> Block {
        self.target.expect("only a branch has a label")
    }

    fn ordered(&self, step: &Step, _: fn(Name) -> Op) {
        step.fail();
    }

    fn leave(&self, step: &Step) {
        step.fail();
    }

    fn is_volatile(&self) -> bool {
        false
    }

    /// A function that gets at a mode or a sticky bit is refused.
    fn status_matters(&self) -> bool {
        false
    }

    fn may_become_zero_register(&self, _: &Register) -> bool {
        false
    }

    fn symbol(&self, symbol: &Symbol, part: Option<Relocation>) -> Expr<'_> {
        let found = match (symbol.name, part) {
            (SymbolName::Constant(position), None) => self.symbols[position as usize],
            _ => None,
        };
        found.unwrap_or_else(|| self.emitter().fail())
    }
}
