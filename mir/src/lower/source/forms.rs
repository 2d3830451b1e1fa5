//! Holds AFTER to the instructions that BEFORE has.
//!
//! A pipeliner copies instructions, moves the offsets of accesses, and adds moves, branches and plain
//! arithmetic. Any other instruction of AFTER must have the form of one of BEFORE's. So no proof rests
//! on what a rare opcode means with an immediate, a symbol or a physical register of AFTER's choice.

use cranelift_entity::PrimaryMap;
use pipeproof_isa::{Meaning, Role};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::operands::{Form, is_in_frame};
use crate::body::{Inst, Opcode, Operand, Register, RegisterName, SymbolName};
use crate::lower::Lowering;
use crate::lower::classes::VirtualClass;
use crate::lower::origins::MOVES;
use crate::pattern;
use crate::tables::{Class, Description};

/// The widest classes of the registers that every processor has.
const COMMON_FILES: &str = "gpr{,all,32all,64all,withapsr,withzr} intregs doubleregs predregs gprc{,_nor0} g8rc{,_nox0} cr{,bit}rc";

/// Those that a processor has only if it has AArch64's plain vectors.
const MADE_OF_FPR128: &str = "qq* dd* zpr*";

/// The classes of PowerPC that have the registers of floats, and those that VSX adds.
const NEED_VSX: &str = "v{f,s,sf,sl,ss}rc*";

/// The zero registers that llc can move from.
const MOVABLE_ZEROS: [&str; 3] = ["wzr", "xzr", "x0"];

/// No pass after the pipeliner rewrites arithmetic.
const ARITHMETIC_FLAGS: &str = "nsw nuw nusw exact nneg disjoint samesign inbounds \
    nnan ninf nsz arcp contract afn reassoc nofpexcept";

/// What an operand adds to a form.
#[derive(PartialEq, Eq, Hash)]
enum Part<'e> {
    Free,
    Absent,
    Number(i64),
    Physical(&'e str, bool),
    Symbol(&'e str, i64, &'e str),
    Text(&'e str),
}

impl<'e> Lowering<'e> {
    /// A move is all that it takes to use registers that the processor lacks, or has too few of.
    pub(super) fn check_classes(&self) {
        for class in &self.classes.distinct {
            let (name, line) = (&class.name, class.line);
            let file = class.facts.and_then(Class::widest);
            let part = file.filter(|it| pattern::matches(MADE_OF_FPR128, it)).map(|_| "fpr128");
            for file in
                file.into_iter().chain(part).filter(|it| !pattern::matches(COMMON_FILES, it))
            {
                self.remark(line, format_args!("there is a {file}, which not every processor has"));
            }
            if pattern::matches(NEED_VSX, name) {
                self.remark(line, format_args!("there is VSX, which not every processor has"));
            }
            if class.facts.is_some_and(|it| !it.is_allocatable) {
                self.remark(line, format_args!("there is a {name}, which cannot be allocated"));
            }
            if class.facts.is_some_and(|it| it.is_scarce) {
                self.remark(line, format_args!("there is a {name}, of which there are few"));
            }
        }
    }

    /// The allocator can spill between instructions, but not within one.
    pub(super) fn check_scarce_operands(&self) {
        let is_scarce = |class: &VirtualClass| class.facts.is_some_and(|it| it.is_scarce);
        if !self.classes.distinct.iter().any(is_scarce) {
            return;
        }
        for inst in self.body.insts().filter(|it| !self.is_phi(it)) {
            let inputs = inst.registers().filter(|it| !it.is_def || it.is_early_clobber);
            let scarce =
                inputs.filter_map(Register::as_virtual).filter(|&it| is_scarce(&self.classes[it]));
            let scarce = FxHashSet::from_iter(scarce);
            if scarce.len() > 1 {
                let mut classes = Vec::from_iter(scarce.iter().map(|&it| &*self.classes[it].name));
                classes.sort_unstable();
                let (opcode, classes) = (self.body.opcodes[inst.opcode], classes.join(", "));
                self.remark(inst.line, format_args!("{opcode} needs {classes} at once"));
            }
        }
    }

    pub(super) fn check_forms(&self) {
        // A family's pattern may take in an opcode that no test has run, and that llc cannot write.
        let is_common = |(opcode, &name): (Opcode, &&str)| {
            pattern::matches(MOVES, name)
                || pattern::matches(self.spec.baseline, name)
                    && !matches!(self.rules[opcode].meaning, Meaning::Pure | Meaning::Unknown)
        };
        let common: PrimaryMap<Opcode, bool> = self.body.opcodes.iter().map(is_common).collect();
        let (mut seen_flags, mut seen_forms) = (FxHashSet::default(), FxHashSet::default());
        seen_flags.reserve(2 * self.body.opcodes.len());
        seen_forms.reserve(self.body.opcodes.len());
        for &inst in &self.shapes.firsts {
            let (opcode, rule) = (self.body.opcodes[inst.opcode], &self.rules[inst.opcode]);
            if seen_flags.insert((inst.opcode, inst.flags)) {
                if !common[inst.opcode] && !rule.is_assumed {
                    let cause = format_args!("there is {opcode}, which not every processor has");
                    self.remark(inst.line, cause);
                }
                let needs = |it: &&(_, _)| pattern::matches(it.0, opcode);
                for (_, extension) in self.spec.extensions.iter().filter(needs) {
                    let cause = format_args!("there is {extension}, which not every processor has");
                    self.remark(inst.line, cause);
                }
                let flags = inst.flags.split_ascii_whitespace();
                for flag in flags.filter(|it| !pattern::matches(ARITHMETIC_FLAGS, it)) {
                    self.remark(inst.line, format_args!("{opcode} is `{flag}`"));
                }
            }
            let is_plain =
                common[inst.opcode] && inst.operands.iter().all(|it| self.is_plain(inst, it));
            // A prefetch has an offset too.
            let has_offset = rule.description.is_some_and(|it| it.accesses_memory)
                || matches!(rule.meaning, Meaning::Nothing);
            let has_free_numbers = has_offset && inst.symbols().all(is_in_frame);
            if !is_plain && !rule.is_assumed {
                let parts = inst.operands.iter().map(|it| self.fixed_part(it, has_free_numbers));
                let parts: SmallVec<[_; 8]> = parts.collect();
                if seen_forms.insert((inst.opcode, parts)) {
                    self.remark_on_form(inst, has_free_numbers);
                }
            }
        }
    }

    /// Whether AFTER may give a common opcode this operand.
    fn is_plain(&self, inst: &Inst, operand: &Operand) -> bool {
        match *operand {
            // Other checks hold the implicit operands and the flags against LLVM's.
            Operand::Register(ref it @ Register { name: RegisterName::Physical(_), .. }) => {
                it.is_implicit || self.is_flags(it) || self.is_plain_zero(inst, it)
            }
            Operand::Symbol(ref symbol) => is_in_frame(symbol),
            Operand::Mask(_) | Operand::Text(_) => false,
            _ => true,
        }
    }

    /// Whether `register` is a zero register where llc takes one as it takes any other.
    fn is_plain_zero(&self, inst: &Inst, register: &Register) -> bool {
        let opcode = self.body.opcodes[inst.opcode];
        let is_special =
            |it: &Description| it.has_constraints || register.is_def && it.accesses_memory;
        match register.name {
            _ if self.role(register) != Role::Zero => false,
            RegisterName::Physical(it) if opcode == "COPY" => {
                !register.is_def && MOVABLE_ZEROS.contains(&self.body.physicals[it])
            }
            _ => {
                !self.rules[inst.opcode].description.is_some_and(is_special)
                    && !pattern::matches(MOVES, opcode)
            }
        }
    }

    fn fixed_part(&self, operand: &Operand<'e>, has_free_numbers: bool) -> Part<'e> {
        match *operand {
            Operand::Register(Register { name: RegisterName::Physical(it), is_def, .. }) => {
                Part::Physical(self.body.physicals[it], is_def)
            }
            Operand::Register(_) | Operand::Block(_) => Part::Free,
            Operand::Int(_) if has_free_numbers => Part::Free,
            Operand::Int(number) => Part::Number(number),
            Operand::NoRegister => Part::Absent,
            Operand::Symbol(symbol) => {
                let name = match symbol.name {
                    SymbolName::Global(name) | SymbolName::BlockAddress(name) => name,
                    SymbolName::Stack(_) | SymbolName::FixedStack(_) => "%stack",
                    SymbolName::Constant(_) => "%const",
                    SymbolName::JumpTable(_) => "%jump-table",
                    SymbolName::Label(_) => "%label",
                };
                Part::Symbol(name, symbol.offset, symbol.flags)
            }
            Operand::Subregister(text) | Operand::Mask(text) | Operand::Text(text) => {
                Part::Text(text)
            }
        }
    }

    fn remark_on_form(&self, inst: &Inst<'e>, has_free_numbers: bool) {
        let word = |operand: &Operand<'e>| match self.fixed_part(operand, has_free_numbers) {
            Part::Free => "_".into(),
            _ => Form(self, operand).to_string(),
        };
        let is_implicit = |it: &&Operand| it.register().is_some_and(|it| it.is_implicit);
        let mut words =
            Vec::from_iter(inst.operands.iter().filter(|it| !is_implicit(it)).map(word));
        // The order of the implicit operands means nothing.
        let explicit = words.len();
        words.extend(inst.operands.iter().filter(is_implicit).map(word));
        words[explicit..].sort_unstable();
        let opcode = self.body.opcodes[inst.opcode];
        self.remark(inst.line, format_args!("there is `{opcode} {}`", words.join(", ")));
    }
}
