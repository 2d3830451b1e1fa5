//! Sorts a function's instructions by *shape*: all that an instruction says, but for which virtual
//! registers of their classes it names, and which blocks. A pipeliner makes many of each shape, and a
//! check that looks at no more than that needs only one.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::VirtualClasses;
use crate::body::{Body, Inst, Opcode, Operand, Register, RegisterName};

/// An instruction is compared with this many shapes of its opcode, and then counts as a new one.
const MAX_TRIED: usize = 16;

pub(super) struct Shapes<'e> {
    /// The first instruction of each.
    pub(super) firsts: Vec<&'e Inst<'e>>,
    /// For each instruction in turn, the position of its shape among those.
    pub(super) positions: Vec<usize>,
}

impl<'e> Shapes<'e> {
    pub(super) fn new(body: &'e Body<'e>, classes: &VirtualClasses) -> Self {
        let count = body.blocks.iter().map(|block| block.insts.len()).sum();
        let (mut firsts, mut positions) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut by_opcode = SecondaryMap::<Opcode, SmallVec<[(u32, usize); 4]>>::new();
        by_opcode.resize(body.opcodes.len());
        for inst in body.insts() {
            let (known, sketch) = (&mut by_opcode[inst.opcode], sketch(inst, classes));
            let is_it =
                |it: &&(u32, usize)| it.0 == sketch && are_alike([firsts[it.1], inst], classes);
            let found = known.iter().rev().take(MAX_TRIED).find(is_it).map(|it| it.1);
            positions.push(found.unwrap_or_else(|| {
                known.push((sketch, firsts.len()));
                firsts.push(inst);
                firsts.len() - 1
            }));
        }
        Self { firsts, positions }
    }
}

/// A hash that tells most shapes of one opcode apart.
fn sketch(inst: &Inst, classes: &VirtualClasses) -> u32 {
    let class = |it: &Register| match it.name {
        RegisterName::Virtual(it) => classes.position(it) as u32 + 1,
        RegisterName::Physical(_) => 0,
    };
    inst.registers().fold(0, |hash, it| hash.rotate_left(5) ^ class(it))
}

/// The two have one opcode. An instruction that has anything less usual is like no other.
fn are_alike([a, b]: [&Inst; 2], classes: &VirtualClasses) -> bool {
    let is_usual =
        |it: &Inst| it.memory.is_empty() && it.label.is_none() && it.annotations.is_empty();
    let is_alike = |pair: (&Operand, &Operand)| match pair {
        (Operand::NoRegister, Operand::NoRegister) | (Operand::Block(_), Operand::Block(_)) => true,
        (Operand::Int(a), Operand::Int(b)) => a == b,
        (Operand::Register(a), Operand::Register(b)) => match (a.name, b.name) {
            (RegisterName::Virtual(ours), RegisterName::Virtual(theirs)) => {
                classes.position(ours) == classes.position(theirs)
                    && Register { name: b.name, ..*a } == *b
            }
            _ => a == b,
        },
        _ => false,
    };
    is_usual(a)
        && is_usual(b)
        && a.flags.bytes().eq(b.flags.bytes())
        && a.operands.len() == b.operands.len()
        && a.operands.iter().zip(&b.operands).all(is_alike)
}
