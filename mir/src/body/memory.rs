//! Memory operands: what an instruction says about the memory that it touches.

use super::Inst;
use crate::text;

/// What a memory operand's address is an offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pointee<'a> {
    /// A value of the IR function, by name.
    Value(&'a str),
    /// A global, or a constant expression of LLVM IR.
    Constant(&'a str),
    /// A slot of the global offset table.
    Got,
    /// The frame, a constant pool, or nothing that is said.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryOperand<'a> {
    pub(crate) loads: bool,
    pub(crate) stores: bool,
    /// It is volatile, or atomic and relaxed.
    pub(crate) is_ordered: bool,
    /// It orders other accesses too.
    pub(crate) synchronizes: bool,
    pub(crate) pointee: Pointee<'a>,
    pub(crate) tbaa: Option<&'a str>,
    pub(crate) scopes: Option<&'a str>,
    pub(crate) noalias: Option<&'a str>,
}

impl<'a> Inst<'a> {
    pub(crate) fn memory_operands(&self) -> impl Iterator<Item = MemoryOperand<'a>> + use<'a> {
        text::items(self.memory).filter_map(text::bracketed).map(|(inside, _)| parse(inside))
    }
}

fn parse(inside: &str) -> MemoryOperand<'_> {
    let mut operand = MemoryOperand {
        loads: false,
        stores: false,
        is_ordered: false,
        synchronizes: false,
        pointee: Pointee::Other,
        tbaa: None,
        scopes: None,
        noalias: None,
    };
    let mut items = text::items(inside);
    let mut rest = items.next().unwrap_or_default();
    while !rest.is_empty() {
        let word;
        (word, rest) = text::word(rest);
        match word {
            "load" => operand.loads = true,
            "store" => operand.stores = true,
            "volatile" | "unordered" | "monotonic" => operand.is_ordered = true,
            "acquire" | "release" | "acq_rel" | "seq_cst" => operand.synchronizes = true,
            "from" | "into" | "on" => {
                operand.pointee = pointee(rest);
                break;
            }
            _ => {}
        }
    }
    for item in items {
        match text::word(item) {
            ("!tbaa", node) => operand.tbaa = Some(node),
            ("!alias.scope", node) => operand.scopes = Some(node),
            ("!noalias", node) => operand.noalias = Some(node),
            _ => {}
        }
    }
    operand
}

fn pointee(text: &str) -> Pointee<'_> {
    if let Some(value) = text.strip_prefix("%ir.") {
        Pointee::Value(text::name(value).0)
    } else if let Some((constant, _)) = text.strip_prefix('`').and_then(|it| it.rsplit_once('`')) {
        Pointee::Constant(constant)
    } else if text.starts_with('@') {
        Pointee::Constant(text)
    } else if text == "got" {
        Pointee::Got
    } else {
        Pointee::Other
    }
}
