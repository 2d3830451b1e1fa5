//! Decides whether a function gets at a rounding mode or a sticky status bit. If it does not, they
//! are the same for all its instructions and nothing sees them, so arithmetic has no order.
//!
//! An opaque opcode may also read state that no table lists, such as a thread's pointer. It has no
//! order only if no instruction of the function may change any.

use std::cell::LazyCell;

use pipeproof_isa::{Meaning, Role};

use super::Lowering;
use crate::body::{Inst, Register, RegisterName, Symbol, SymbolName};
use crate::{pattern, text};

/// What inline assembly that reads or sets a mode or a sticky bit is sure to mention, unless it has
/// a directive, a macro or a record form.
const STATUS_WORDS: &str = "fpcr fpscr psr s3_3_c4_c4 mrc mcr vmrs vmsr fmrx fmxr fmstat \
    usr c8 c9:8 mtfs mffs vscr csr frsr fssr frrm fsrm frflags fsflags";

/// The fences and traps of all targets, which have no result and yet change no register.
const STATELESS: &str = "MEMBARRIER {t2,}{DMB,DSB,ISB,CLREX,UDF} BRK HLT t{TRAP,BKPT,UDF} \
    Y2_{barrier,syncht,isync} J2_pause PS_crash {I,}SYNC CFENCE{,8} TRAP T{W,D}{,I} \
    ST{B,H,W,D,Q}CX FENCE{,_TSO,_I} EBREAK UNIMP LIFETIME_{START,END} SPACE";

/// The same in inline assembly, with a `?` for each blank.
const STATELESS_ASSEMBLY: &str =
    "nop yield pause isb {dmb,dsb}?{sy,ish,ishld,ishst} {lw,i,}sync fence";

/// The functions of `<fenv.h>`.
const ENVIRONMENT_FUNCTIONS: &str = "fe{get,set,clear,test,raise,hold,update,enable,disable}*";

impl Lowering<'_> {
    pub(super) fn gets_at_status(&self) -> bool {
        // In any other function, LLVM's IR does not let a callee change a mode or read a flag.
        let is_strict = LazyCell::new(|| {
            self.signature.attributes.text.split_ascii_whitespace().any(|it| it == "strictfp")
        });
        self.body.opcodes.values().any(|name| pattern::matches(self.spec.status_opcodes, name))
            || self
                .shapes
                .firsts
                .iter()
                .any(|inst| inst.has_mask() && *is_strict || self.reaches_status(inst))
    }

    pub(super) fn may_change_unlisted_state(&self) -> bool {
        self.shapes.firsts.iter().any(|inst| self.is_opaque_writer(inst))
    }

    /// Whether `inst` is ordered, and not plainly there to access memory, branch or give a result.
    fn is_opaque_writer(&self, inst: &Inst) -> bool {
        let (opcode, rule) = (self.body.opcodes[inst.opcode], &self.rules[inst.opcode]);
        let is_virtual = |it: &Register| matches!(it.name, RegisterName::Virtual(_));
        let gives = || inst.registers().any(|it| it.is_def && is_virtual(it));
        match rule.meaning {
            Meaning::Pseudo if self.is_assembly(inst) => {
                let is_stateless = |it: &Symbol| match it.name {
                    SymbolName::Global(text) => {
                        text.is_empty() || pattern::matches(STATELESS_ASSEMBLY, text)
                    }
                    _ => false,
                };
                !gives() && !inst.symbols().next().is_some_and(is_stateless)
            }
            // LLVM itself moves such opcodes past a call.
            Meaning::Call | Meaning::Unknown if !inst.has_mask() => {
                let swaps = matches!(rule.meaning, Meaning::Call)
                    && inst.memory.is_empty()
                    && !rule.description.is_some_and(|it| it.accesses_memory)
                    && inst.registers().any(|it| !it.is_def && is_virtual(it));
                (swaps || !gives())
                    && !rule.description.is_some_and(|it| it.is_terminator)
                    && !inst.memory_operands().any(|it| it.stores)
                    && !pattern::matches(STATELESS, opcode)
            }
            _ => false,
        }
    }

    /// Whether `inst` may be one of those that trap in streaming mode.
    pub(super) fn may_need_neon(&self, inst: &Inst) -> bool {
        let is_vector = |it| self.family(it).is_some_and(|it| pattern::matches("fpr* dd* qq*", it));
        !self.rules[inst.opcode].is_generic && inst.operands.iter().any(is_vector)
    }

    pub(super) fn is_status(&self, register: &Register) -> bool {
        self.role(register) == Role::Status
    }

    /// Whether `inst` is there to read or set a mode or a sticky bit.
    pub(super) fn is_about_status(&self, inst: &Inst) -> bool {
        pattern::matches(self.spec.status_opcodes, self.body.opcodes[inst.opcode])
            || self.reaches_status(inst)
    }

    /// Notes the instructions that see which instruction last wrote the flags or the vector length.
    /// No proof keeps to that, and neither do later passes.
    pub(super) fn check_unannounced(&self) {
        for inst in &self.shapes.firsts {
            if !matches!(self.rules[inst.opcode].meaning, Meaning::Call | Meaning::Unknown) {
                continue;
            }
            let opcode = self.body.opcodes[inst.opcode];
            let numbered = inst.immediates().next().map(|number| format!("{opcode}:{number}"));
            let mut names = [opcode].into_iter().chain(numbered.as_deref());
            if names.any(|name| pattern::matches(self.spec.unannounced, name)) {
                self.refuse_unannounced(inst);
            }
        }
    }

    pub(super) fn refuse_unannounced(&self, inst: &Inst) {
        let opcode = self.body.opcodes[inst.opcode];
        self.refuse(
            inst.line,
            format_args!("{opcode} gets at a register that is none of its operands"),
        );
    }

    fn reaches_status(&self, inst: &Inst) -> bool {
        let (opcode, meaning) = (self.body.opcodes[inst.opcode], self.rules[inst.opcode].meaning);
        let is_assembly = self.is_assembly(inst);
        let by_number =
            |number| pattern::matches(self.spec.status_opcodes, &format!("{opcode}:{number}"));
        let by_name = |name: &str| match is_assembly {
            true => {
                let text =
                    String::from_utf8_lossy(&text::unescaped_bytes(name)).to_ascii_lowercase();
                let is_unplain = |word: &str| {
                    word.starts_with('.') || word.starts_with('f') && word.ends_with('.')
                };
                STATUS_WORDS.split_ascii_whitespace().any(|word| text.contains(word))
                    || text
                        .split(|it: char| it.is_ascii_whitespace() || ";:{".contains(it))
                        .any(is_unplain)
                    || self.module.has_assembler_macros()
            }
            false => pattern::matches(ENVIRONMENT_FUNCTIONS, name),
        };
        let writes_at_will =
            is_assembly || inst.has_mask() || matches!(meaning, Meaning::Unknown | Meaning::Call);
        // Nothing says what else an instruction of unknown meaning may read. But LLVM's mark is only
        // a default on one that plainly computes, or makes an access of the IR's.
        let names_virtual = |is_def| {
            inst.registers()
                .any(|it| it.is_def == is_def && matches!(it.name, RegisterName::Virtual(_)))
        };
        let is_secretive = matches!(meaning, Meaning::Unknown)
            && !inst.has_mask()
            && inst.memory.is_empty()
            && !(names_virtual(true) && names_virtual(false))
            && (self.rules[inst.opcode].description)
                .is_some_and(|it| it.has_side_effects && !it.is_terminator)
            && !pattern::matches(STATELESS, opcode);
        is_secretive
            || matches!(meaning, Meaning::Call) && inst.immediates().next().is_some_and(by_number)
            || inst.symbols().any(|it| matches!(it.name, SymbolName::Global(name) if by_name(name)))
            || inst.registers().any(|it| {
                self.role(it) == Role::Status && (!it.is_implicit || it.is_def && writes_at_will)
            })
    }
}
