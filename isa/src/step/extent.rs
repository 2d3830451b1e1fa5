//! Accesses whose bytes are not one run of a fixed length: scalable, masked, strided or gathered.
//!
//! For a proof, such an access is one at an opaque address, a function of all its operands but its
//! data. So two are the same access only if those operands are the same. Two are apart only by an
//! alias fact, which covers every byte of the real access, or because each is known to stay in a
//! range. A proof therefore holds for any vector length and any mask.

use pipeproof_ir::{Access, Op, Type};

use crate::{Expr, Step, Wide};

/// The start and the length of a range that holds all the bytes, if one is known.
pub(crate) type Range<'e> = Option<[Expr<'e>; 2]>;

impl<'e> Step<'e> {
    /// A number of `bits` bits that is known only to be a function of `args`.
    pub fn unknown(&self, name: &str, args: &[Expr<'e>], bits: u32) -> Expr<'e> {
        self.emitter.emit(Op::Opaque(name.into()), args, &[Type::int(bits)])[0]
    }

    /// The description of such an access, or of one lane of it.
    pub(super) fn masked_access(&self, address: Expr<'e>, bits: u32) -> (Expr<'e>, Box<Access>) {
        self.outcome().is_masked = true;
        let (address, mut access) = self.access(address, bits);
        // The opcode is in an opaque address, and with it whatever alignment it needs.
        access.alignment = 0;
        (address, access)
    }

    /// The address that stands for the bytes which the inputs other than `data` select.
    fn somewhere(&self, range: Range<'e>, data: Option<usize>) -> (Expr<'e>, Box<Access>) {
        let inputs = (0..self.inputs()).filter(|&input| Some(input) != data);
        let operands = inputs.flat_map(|input| self.any(input)).chain(self.implicit_inputs());
        let args: Vec<_> = range.into_iter().flatten().chain(operands).collect();
        let name = format!("the bytes of {}", self.opcode());
        let address = self.unknown(&name, &args, self.spec.pointer_bits);
        let (address, mut access) = self.masked_access(address, Type::MAX_BITS);
        access.bounded = range.is_some();
        (address, access)
    }

    /// Makes the results that have no value yet some function of what is at that address, and of
    /// the input `kept`, which has the lanes that are not loaded.
    pub(crate) fn load_somewhere(&self, range: Range<'e>, kept: Option<usize>) {
        let (address, access) = self.somewhere(range, kept);
        let args: Wide = [address].into_iter().chain(self.guard).collect();
        let loaded = self.emitter.emit(Op::Load(access), &args, &[Type::int(Type::MAX_BITS)]);
        self.opaque_of(
            loaded.into_iter().chain(kept.into_iter().flat_map(|it| self.any(it))).collect(),
        );
    }

    /// Stores some function of the input `data` there.
    pub(crate) fn store_somewhere(&self, range: Range<'e>, data: usize) {
        let (address, access) = self.somewhere(range, Some(data));
        let value = self.unknown(self.opcode(), &self.any(data), Type::MAX_BITS);
        let args: Wide = [address, value].into_iter().chain(self.guard).collect();
        self.emitter.emit(Op::Store(access), &args, &[]);
    }
}
