//! All that the compiler needs in order to be validated: its code, said to a [`Builder`].
//!
//! There is no SSA construction. Every block gets a phi for every register.

use std::collections::{BTreeMap, BTreeSet};

use pipeproof::builder::{Access, Binary, Builder, Type, Unary, Value};
use pipeproof::{Error, Function};

use crate::code::{Exit, Insn, Opcode, Reg, Routine};

type Registers = BTreeMap<Reg, Value>;

pub(crate) fn lower(routine: &Routine) -> Result<Function, Error> {
    let mut b = Builder::new(routine.name);
    let type_of = |reg: &Reg| if routine.arrays.contains(reg) { Type::Ptr } else { Type::I64 };
    let insns = routine.blocks.iter().flat_map(|block| &block.insns);
    let written: BTreeSet<Reg> = insns.filter_map(|insn| insn.output).collect();
    let mut initial: Registers =
        written.iter().map(|reg| (*reg, b.undefined(type_of(reg)))).collect();
    initial.extend(routine.arrays.iter().map(|&reg| (reg, b.noalias_param(reg.name))));
    initial.extend(routine.numbers.iter().map(|&reg| (reg, b.param(reg.name, Type::I64))));

    let mut blocks = BTreeMap::from([(routine.blocks[0].label, b.entry())]);
    blocks.extend(routine.blocks[1..].iter().map(|it| (it.label, b.block(it.label))));
    let (mut phis, mut edges, mut line) = (BTreeMap::new(), Vec::new(), 0);
    for block in &routine.blocks {
        // These are the lines of `Routine::listing`, which verdicts will refer to.
        let mut next_line = |b: &mut Builder| {
            line += 1;
            b.set_line(line);
        };
        let (here, mut registers) = (blocks[block.label], initial.clone());
        b.switch_to(here);
        next_line(&mut b);
        if here != b.entry() {
            for reg in &written {
                let phi = b.phi(type_of(reg));
                b.set_name(phi.value(), &reg.to_string());
                registers.insert(*reg, phi.value());
                phis.insert((block.label, *reg), phi);
            }
        }
        for insn in &block.insns {
            next_line(&mut b);
            if let Some((value, reg)) = lower_insn(&mut b, insn, &registers).zip(insn.output) {
                b.set_name(value, &reg.to_string());
                registers.insert(reg, value);
            }
        }
        next_line(&mut b);
        match block.exit {
            Exit::Goto(label) => {
                b.jump(blocks[label]);
                edges.push((here, label, registers));
            }
            Exit::IfAbove(reg, bound, labels) => {
                let bound = b.constant(Type::I64, bound.into());
                let is_above = b.binary(Binary::Ugt, registers[&reg], bound);
                b.branch(is_above, blocks[labels[0]], blocks[labels[1]]);
                edges.extend(labels.map(|label| (here, label, registers.clone())));
            }
            Exit::Return(reg) => b.ret(&[registers[&reg]]),
        }
    }
    for (from, label, registers) in edges {
        written.iter().for_each(|reg| b.add_input(phis[&(label, *reg)], from, registers[reg]));
    }
    b.finish()
}

fn lower_insn(b: &mut Builder, insn: &Insn, registers: &Registers) -> Option<Value> {
    let inputs: Vec<Value> = insn.inputs.iter().map(|reg| registers[reg]).collect();
    Some(match insn.opcode {
        Opcode::Move => b.unary(Unary::Copy, inputs[0]),
        Opcode::AddImmediate(amount) => {
            let amount = b.constant(Type::I64, amount.into());
            b.binary(Binary::Add, inputs[0], amount)
        }
        Opcode::Load => b.load(Type::I64, Access::at(inputs[0])),
        Opcode::Store => {
            b.store(Access::at(inputs[0]), inputs[1]);
            return None;
        }
        Opcode::Dsp(name) => b.opaque(name, Type::I64, &inputs),
    })
}
