//! Which registers a copy or a phi can get from one to the other.

use std::borrow::Cow;

use super::operands::Form;
use crate::body::{Inst, Operand, Register, RegisterName};
use crate::lower::Lowering;
use crate::pattern;
use crate::tables::Class;

/// The opcodes that become moves, and so ask for no class.
pub(super) const PART_MOVES: &str = "REG_SEQUENCE {INSERT,EXTRACT}_SUBREG SUBREG_TO_REG";

impl Lowering<'_> {
    /// Whether llc has the moves for one of these depends on all its operands together.
    pub(super) fn check_part_moves(&self) {
        for inst in self.body.insts_like(PART_MOVES) {
            let words = Vec::from_iter(inst.operands.iter().map(|it| self.moved(it))).join(", ");
            let opcode = self.body.opcodes[inst.opcode];
            self.remark(inst.line, format_args!("there is `{opcode} {words}`"));
        }
    }

    /// Not every register can be moved to every other.
    pub(super) fn check_moves(&self, inst: &Inst) {
        if self.body.opcodes[inst.opcode] == "COPY" && inst.operands.len() != 2 {
            self.remark(inst.line, format_args!("COPY has {} operands", inst.operands.len()));
        }
        let Some((result, sources)) = inst.operands.split_first() else { return };
        let is_def = |it: &Operand| it.register().is_some_and(|it| it.is_def && !it.is_implicit);
        if !is_def(result) || sources.iter().any(is_def) {
            self.doubt(
                inst.line,
                format_args!("a move defines something other than its first operand"),
            );
        }
        let class = |operand: &Operand| self.class_of(operand.register()?);
        for source in sources.iter().filter(|it| !matches!(it, Operand::Block(_))) {
            let (from, to) = (self.family(source), self.family(result));
            let has_move = |(from, to): (&str, &str)| {
                from == to
                    || self
                        .spec
                        .moves
                        .iter()
                        .any(|set| [from, to].iter().all(|it| pattern::matches(set, it)))
            };
            let are_related = |(a, b): (Class, Class)| a.is_related_to(b);
            if !from.zip(to).is_some_and(has_move)
                && !class(result).zip(class(source)).is_some_and(are_related)
            {
                let [from, to] = [source, result].map(|it| self.moved(it));
                self.remark(inst.line, format_args!("{from} is moved to {to}"));
            }
        }
    }

    /// All that a move of `operand` depends on, in words.
    pub(super) fn moved(&self, operand: &Operand) -> Cow<'static, str> {
        self.family(operand).map_or_else(|| Form(self, operand).to_string().into(), Cow::from)
    }

    /// The class of a virtual register, or of the part of it that is named.
    pub(super) fn class_of(&self, register: &Register) -> Option<Class> {
        let RegisterName::Virtual(name) = register.name else { return None };
        let whole = self.classes[name].facts?;
        register
            .subregister
            .map_or(Some(whole), |part| self.spec.class(whole.subregister(part)?.class))
    }

    /// The widest class that holds a register, which is all that a move depends on.
    pub(in crate::lower) fn family(&self, operand: &Operand) -> Option<&'static str> {
        match operand.register()? {
            &Register { name: RegisterName::Physical(it), .. } => {
                self.physicals[it].facts?.widest()
            }
            register => self.class_of(register)?.widest(),
        }
    }
}
