//! The compiler's own code: registers that may be written many times, and no phis.

use std::fmt;

/// A register of 64 bits. Copy 0 is the register itself, and the expander makes the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reg {
    pub(crate) name: &'static str,
    pub(crate) copy: usize,
}

pub(crate) const fn reg(name: &'static str) -> Reg {
    Reg { name, copy: 0 }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Opcode {
    Move,
    AddImmediate(i64),
    Load,
    Store,
    /// Such as a saturating multiply, whose meaning the validator is never told.
    Dsp(&'static str),
}

#[derive(Clone)]
pub(crate) struct Insn {
    pub(crate) opcode: Opcode,
    pub(crate) output: Option<Reg>,
    pub(crate) inputs: Vec<Reg>,
}

pub(crate) fn insn(output: impl Into<Option<Reg>>, opcode: Opcode, inputs: &[Reg]) -> Insn {
    Insn { opcode, output: output.into(), inputs: inputs.into() }
}

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Goto(&'static str),
    /// To the first label if the register is above the number, as unsigned, or else to the second.
    IfAbove(Reg, u32, [&'static str; 2]),
    Return(Reg),
}

pub(crate) struct BasicBlock {
    pub(crate) label: &'static str,
    pub(crate) insns: Vec<Insn>,
    pub(crate) exit: Exit,
}

pub(crate) struct Routine {
    pub(crate) name: &'static str,
    /// The first parameters, which point to separate arrays.
    pub(crate) arrays: Vec<Reg>,
    pub(crate) numbers: Vec<Reg>,
    pub(crate) blocks: Vec<BasicBlock>,
}

impl Routine {
    /// A line for each label, instruction and exit.
    pub(crate) fn listing(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for block in &self.blocks {
            lines.push(format!("{}:", block.label));
            for Insn { opcode, output, inputs } in &block.insns {
                let output = output.map_or(String::new(), |output| format!("{output} = "));
                let inputs: Vec<_> = inputs.iter().map(Reg::to_string).collect();
                lines.push(format!("  {output}{opcode:?} {}", inputs.join(", ")));
            }
            lines.push(match block.exit {
                Exit::Goto(label) => format!("  goto {label}"),
                Exit::IfAbove(reg, bound, [then, otherwise]) => {
                    format!("  if {reg} > {bound} goto {then} else {otherwise}")
                }
                Exit::Return(reg) => format!("  return {reg}"),
            });
        }
        lines
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, "'".repeat(self.copy))
    }
}
