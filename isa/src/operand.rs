//! The operands of an instruction, however they were spelt.

use cranelift_entity::entity_impl;

/// A virtual register, as the reader numbers them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Virtual(u32);
entity_impl!(Virtual, "virtual");

/// The name of a physical register, as the reader numbers them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Physical(u32);
entity_impl!(Physical, "physical");

/// An operand, explicit or implicit.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// A register that is read or written.
    Register(Register<'a>),
    /// An optional register that is left out.
    NoRegister,
    /// An immediate.
    Int(i64),
    /// A block, by its number.
    Block(u32),
    /// An address, or a part of one.
    Symbol(Symbol<'a>),
    /// A sub-register index, by LLVM's name.
    Subregister(&'a str),
    /// The registers that a call preserves.
    Mask(&'a str),
    /// A constant of LLVM IR, a predicate, or the like, which stands for itself.
    Text(&'a str),
}

impl<'a> Operand<'a> {
    /// The register, if it is one.
    #[inline]
    pub fn register(&self) -> Option<&Register<'a>> {
        match self {
            Self::Register(register) => Some(register),
            _ => None,
        }
    }
}

/// Which register an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterName {
    /// One that is yet to be allocated.
    Virtual(Virtual),
    /// One of the processor's.
    Physical(Physical),
}

/// A register as an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register<'a> {
    /// Which it is.
    pub name: RegisterName,
    /// The part that is meant, by LLVM's name.
    pub subregister: Option<&'a str>,
    /// It is written.
    pub is_def: bool,
    /// It has no place in the assembly syntax.
    pub is_implicit: bool,
    /// What it held before does not matter.
    pub is_undef: bool,
    /// It is a result that is said to be `dead`, or a use that is said to be the last.
    pub is_last: bool,
    /// It is written before the other operands are read.
    pub is_early_clobber: bool,
    /// The position of the result that shares its register.
    pub tied_to: Option<u8>,
}

impl Register<'_> {
    /// Which it is, if it is yet to be allocated.
    #[inline]
    pub fn as_virtual(&self) -> Option<Virtual> {
        match self.name {
            RegisterName::Virtual(it) => Some(it),
            RegisterName::Physical(_) => None,
        }
    }

    /// Whether it is one of the processor's.
    #[inline]
    pub fn is_physical(&self) -> bool {
        matches!(self.name, RegisterName::Physical(_))
    }
}

/// A plain use of all of it.
impl From<RegisterName> for Register<'_> {
    #[inline]
    fn from(name: RegisterName) -> Self {
        Self {
            name,
            subregister: None,
            is_def: false,
            is_implicit: false,
            is_undef: false,
            is_last: false,
            is_early_clobber: false,
            tied_to: None,
        }
    }
}

/// An address that the linker or the frame layout fixes.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    /// What it is the address of.
    pub name: SymbolName<'a>,
    /// In bytes from there.
    pub offset: i64,
    /// What asks for a part of the address, for [`crate::Reader::relocations`] to read.
    pub flags: &'a str,
}

/// What a symbol is the address of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolName<'a> {
    /// A function or a variable.
    Global(&'a str),
    /// An object in the function's frame.
    Stack(u32),
    /// An object at a fixed offset from the incoming stack pointer.
    FixedStack(u32),
    /// An entry of the constant pool.
    Constant(u32),
    /// A jump table.
    JumpTable(u32),
    /// The label of an instruction.
    Label(&'a str),
    /// The address of a block, by a text that identifies it.
    BlockAddress(&'a str),
}
