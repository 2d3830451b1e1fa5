//! The processors whose assembly is read: how to assemble for each, and its calling convention.

mod aarch64;
mod narrow;
mod thumb;

use pipeproof_ir::Line;
use pipeproof_isa::tables::Description;
use pipeproof_isa::{PhysicalRegister, Spec, Target, pattern};

use crate::Error;
use crate::action::{Action, Callee, Operation};
use crate::disassembly::Instruction;
use crate::image::{Address, Referent, Relocation};
use crate::source::{without_comments, words};

/// An instruction to decode.
pub(crate) struct Site<'a> {
    pub(crate) at: Address,
    pub(crate) instruction: &'a Instruction,
    pub(crate) description: &'static Description,
    pub(crate) relocation: Option<&'a Relocation>,
    /// That of its section.
    pub(crate) alignment: u64,
}

/// Its actions, or what about it is not modelled.
pub(crate) type Decoded = Result<Vec<Action>, &'static str>;

const UNKNOWN_RELOCATION: &str = "its relocation is not modelled";
const UNEXPECTED_OPERANDS: &str = "its operands are not as expected";

/// Registers with LLVM's names: a letter with a run of numbers, or one name with none.
pub(crate) type Registers = &'static [(&'static str, std::ops::Range<u32>)];

#[derive(Debug)]
pub(crate) struct Machine {
    pub(crate) name: &'static str,
    target: Target,
    /// Patterns for the first part of a triple that names it.
    architectures: &'static str,
    pub(crate) triple: &'static str,
    pub(crate) features: &'static str,
    /// Those that its compilers define.
    pub(crate) macros: &'static str,
    /// What starts a comment, beside the two ways of C.
    pub(crate) comment: &'static str,
    /// LLVM's name for each register that it spells otherwise. A `#` keeps the number.
    spellings: &'static [(&'static str, &'static str)],
    /// Patterns for the registers that are modelled, and for those that may hold a pointer.
    modelled: &'static str,
    pub(crate) general: &'static str,
    /// The shortest instruction.
    pub(crate) no_operation: &'static [u8],
    /// The length of the instruction that starts these bytes.
    pub(crate) length: fn(&[u8]) -> usize,
    /// How many of the next instructions this one makes conditional.
    pub(crate) block_length: fn(&Instruction) -> Option<usize>,
    pub(crate) decode: fn(&Site, Operation) -> Decoded,
    /// ELF's number for the relocation of a whole address in data.
    pub(crate) pointer_relocation: u32,
    /// The opcodes that each such processor has, beside those of [`Spec::baseline`].
    pub(crate) baseline: &'static str,
    pub(crate) stack_alignment: i64,
    /// What the convention may pass arguments in, and results, and what a function has to preserve.
    pub(crate) arguments: Registers,
    pub(crate) results: Registers,
    pub(crate) preserved: Registers,
    /// All but the stack pointer.
    pub(crate) all: Registers,
}

static MACHINES: [&Machine; 3] = [&aarch64::AARCH64, &thumb::HELIUM, &thumb::CORTEX_M7];

pub(crate) fn names(registers: Registers) -> impl Iterator<Item = String> {
    registers.iter().flat_map(|(letters, numbers)| {
        let numbered = numbers.clone().map(move |number| format!("{letters}{number}"));
        numbered.chain(numbers.is_empty().then(|| letters.to_string()))
    })
}

impl Machine {
    pub(crate) fn spec(&self) -> &'static Spec {
        Spec::of(self.target)
    }

    pub(crate) fn is_thumb(&self) -> bool {
        self.target == Target::Thumb2
    }

    pub(crate) fn named(triple: &str) -> Result<&'static Self, Error> {
        let architecture = triple.split('-').next().unwrap_or(triple).to_lowercase();
        let is_elf = !["apple", "darwin", "windows", "ilp32"].iter().any(|it| triple.contains(it));
        let found =
            MACHINES.iter().find(|it| is_elf && pattern::matches(it.architectures, &architecture));
        found.copied().ok_or_else(|| {
            let known = "aarch64, thumbv7em and thumbv8.1m.main, for ELF";
            Error::new(
                0,
                format_args!("cannot read assembly for {triple}: the targets are {known}"),
            )
        })
    }

    /// Those that `text` may be for, by its directives and its registers.
    pub(crate) fn guess(text: &str) -> Vec<&'static Self> {
        let code =
            without_comments(text.lines(), "@").collect::<Vec<_>>().join("\n").to_lowercase();
        let count = |patterns| words(&code).filter(|it| pattern::matches(patterns, it)).count();
        let is_older = count("armv7e armv7 m3 m4 m7") > 0 && code.contains(".cpu cortex-m")
            || code.contains(".arch armv7");
        let thumb = if is_older { &thumb::CORTEX_M7 } else { &thumb::HELIUM };
        match count("{x,w,v}#").cmp(&count("r# thumb thumb_func unified")) {
            std::cmp::Ordering::Greater => vec![&aarch64::AARCH64],
            std::cmp::Ordering::Less => vec![thumb],
            std::cmp::Ordering::Equal => vec![&aarch64::AARCH64, thumb],
        }
    }

    /// Refuses Thumb code for a processor other than a Cortex-M, since NEON shares Helium's encodings.
    pub(crate) fn check_directives(&self, code: &[(String, Line)]) -> Result<(), Error> {
        for (statements, line) in code.iter().filter(|_| self.is_thumb()) {
            for statement in statements.to_lowercase().split(';') {
                let is_foreign = match statement.split_whitespace().collect::<Vec<_>>()[..] {
                    [".cpu", name] => !pattern::matches("cortex-m* star-mc*", name),
                    [".arch", name] => !pattern::matches("armv*m armv*m.*", name),
                    [".fpu" | ".arch_extension", name] => {
                        pattern::matches("*neon* simd crypto", name)
                    }
                    _ => false,
                };
                if is_foreign {
                    return Err(Error::new(
                        *line,
                        "of 32-bit Arm, only Cortex-M's assembly is read",
                    ));
                }
            }
        }
        Ok(())
    }

    /// LLVM's name for the register that the user calls `word`, if it is one's own name.
    pub(crate) fn register(&self, word: &str) -> Option<String> {
        let word = word.to_lowercase();
        let respelt = self.spellings.iter().find_map(|&(spelling, name)| {
            Some(name.replace('#', pattern::parts(spelling, &word)?.first().unwrap_or(&"")))
        });
        Some(respelt.unwrap_or(word)).filter(|it| !it.contains('_') && self.describe(it).is_some())
    }

    /// The storage of a register that is modelled.
    pub(crate) fn describe(&self, name: &str) -> Option<PhysicalRegister> {
        let register = || PhysicalRegister::named(name, self.spec());
        let is_placed =
            |it: &PhysicalRegister| it.is_described || name.ends_with(char::is_alphabetic);
        pattern::matches(self.modelled, name).then(register).filter(is_placed)
    }
}

impl Site<'_> {
    /// What its relocation refers to, if it has one, which must be of one of these kinds.
    fn referent(&self, kinds: &[u32]) -> Result<Option<&Referent>, &'static str> {
        match self.relocation {
            Some(it) if !kinds.contains(&it.kind) => Err(UNKNOWN_RELOCATION),
            relocation => Ok(relocation.map(|it| &it.referent)),
        }
    }
}

fn local(referent: Referent) -> Result<Address, &'static str> {
    match referent {
        Referent::Local(address) => Ok(address),
        Referent::External(..) => {
            Err("it refers to another file's symbol in a way that is not modelled")
        }
    }
}

/// A call of `to`, or a jump there.
fn transfer(to: Referent, is_call: bool) -> Decoded {
    // The linker makes a no-op of a branch to nothing, and what follows it would run.
    if !is_call && to.may_be_undefined() {
        return Err("a jump to a weak symbol may fall through");
    }
    Ok(vec![match to {
        Referent::External(name, 0) => {
            Action::Call { callee: Callee::Named(name), is_tail: !is_call }
        }
        to if is_call => Action::Enter(local(to)?),
        to => Action::Jump(local(to)?),
    }])
}
