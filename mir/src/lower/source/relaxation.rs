//! The two parts of an address, where the linker may rewrite them.
//!
//! On PowerPC and RISC-V it may delete the instruction with the high part, and give the one with the
//! low part a base of its own choice. So they are no terms of a sum that may be taken in any order:
//! AFTER must hand each high part straight to a low part of the same symbol, as BEFORE does.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::{Inst, Register, RegisterName, Symbol, SymbolName, Virtual};
use crate::lower::Lowering;
use crate::lower::origins::Origin;
use crate::{pattern, text};

/// The opcodes and the target flags that ask for one part.
struct Part {
    opcodes: &'static str,
    flags: &'static str,
}

const HIGH: Part = Part { opcodes: "ADDIStocHA* PseudoAddTPRel", flags: "riscv*-hi ppc*-ha" };
const LOW: Part = Part { opcodes: "*tocL*", flags: "riscv*-lo ppc*-lo" };

fn as_virtual(register: &Register) -> Option<Virtual> {
    if let RegisterName::Virtual(it) = register.name { Some(it) } else { None }
}

impl<'e> Lowering<'e> {
    pub(super) fn check_relaxation(&self) {
        self.check_high_parts();
        for inst in self.with_symbol.iter().filter(|it| self.has_part(it, &LOW)) {
            let base = inst.registers().filter(|it| !it.is_def && !it.is_implicit).last();
            for origin in base.into_iter().flat_map(|it| self.origins(it)) {
                let (source, is_paired) = match origin {
                    Origin::Opcode(_, source) => {
                        (self.with_symbols(source), self.pairs(source, inst))
                    }
                    _ => ("a move".into(), false),
                };
                let user = self.with_symbols(inst);
                self.doubt_unless(
                    is_paired,
                    inst.line,
                    format_args!("the linker may replace the base of {user}, which {source} gives"),
                );
            }
        }
    }

    /// Notes each instruction that reads a high part, past any moves between virtual registers.
    fn check_high_parts(&self) {
        let is_high = |it: &&Inst| self.has_part(it, &HIGH) && it.symbols().count() == 1;
        let highs = Vec::from_iter(self.with_symbol.iter().copied().filter(is_high));
        if highs.is_empty() {
            return;
        }
        let mut readers = FxHashMap::<Virtual, Vec<(&Inst, usize)>>::default();
        for inst in self.body.insts() {
            for (position, register) in inst.registers().enumerate().filter(|it| !it.1.is_def) {
                if let Some(name) = as_virtual(register) {
                    readers.entry(name).or_default().push((inst, position));
                }
            }
        }
        let result = |inst: &Inst| as_virtual(inst.registers().find(|it| it.is_def)?);
        let is_move = |inst: &Inst| matches!(self.body.opcodes[inst.opcode], "COPY" | "PHI");
        for high in highs {
            let source = self.with_symbols(high);
            let note = |is_paired, line, how: &str| {
                let cause = format_args!("the linker may delete {source}, which gives {how}");
                self.doubt_unless(is_paired, line, cause);
            };
            let (mut pending, mut seen) = (Vec::from_iter(result(high)), FxHashSet::default());
            if pending.is_empty() {
                note(false, high.line, "a physical register");
            }
            while let Some(name) = pending.pop() {
                for &(user, position) in readers.get(&name).into_iter().flatten() {
                    match result(user).filter(|_| is_move(user)) {
                        Some(copy) => pending.extend(seen.insert(copy).then_some(copy)),
                        None => {
                            let how = format!("register {position} of {}", self.with_symbols(user));
                            note(self.pairs(high, user), user.line, &how);
                        }
                    }
                }
            }
        }
    }

    /// Whether `user` goes on with the address that `high` has begun, as the linker expects.
    fn pairs(&self, high: &Inst, user: &Inst) -> bool {
        let is_same = |ours: &Symbol| match ours.name {
            SymbolName::Label(label) if high.label.is_some() => high.label == Some(label),
            name => high.symbols().any(|it| it.name == name),
        };
        self.has_part(high, &HIGH)
            && [&LOW, &HIGH].iter().any(|part| self.has_part(user, part))
            && user.symbols().all(is_same)
    }

    fn has_part(&self, inst: &Inst, part: &Part) -> bool {
        let is_of = |it: &Part| pattern::matches(it.opcodes, self.body.opcodes[inst.opcode]);
        // llc may give the symbol of a high part's opcode the flag of its low part.
        inst.symbols().any(|symbol| match is_of(&HIGH) {
            true => is_of(part),
            false => {
                is_of(part) || text::items(symbol.flags).any(|it| pattern::matches(part.flags, it))
            }
        })
    }
}
