//! Accesses whose bytes are not one run of a fixed length: scalable, masked, strided or gathered.
//!
//! Such an access is lowered to one at an opaque address, a function of all its operands. Nothing
//! can be worked out about that address, so only an alias fact, which covers every byte of the real
//! access, shows it apart from another. And two are the same access only if all their operands are
//! the same. A proof therefore holds for any vector length. A run cannot follow it, so a fault
//! that lies in such an access is not refuted.

use pipeproof_ir::{Op, Type};

use super::{Expr, Step};

impl<'e> Step<'e> {
    /// A number of `bits` bits that is known only to be a function of `args`.
    pub(crate) fn unknown(&self, name: &str, args: &[Expr<'e>], bits: u32) -> Expr<'e> {
        self.lowering.emitter.emit(Op::Opaque(name.into()), args, &[Type::int(bits)])[0]
    }

    /// All the operands, and the address that stands for the bytes which they select.
    fn somewhere(&self) -> (Vec<Expr<'e>>, Expr<'e>) {
        let inputs: Vec<_> = (0..self.inputs()).flat_map(|input| self.any(input)).collect();
        let all = inputs.iter().copied().chain(self.implicit_inputs());
        // Undefined lanes are there to be overwritten, and choose no bytes.
        let defined: Vec<_> = all.filter(|it| !it.is_undefined()).collect();
        let name = format!("the bytes of {}", self.opcode());
        (inputs, self.unknown(&name, &defined, self.lowering.spec.pointer_bits))
    }

    /// Makes the results that have no value yet some function of the operands and of memory.
    pub(crate) fn load_somewhere(&self) {
        let (mut inputs, address) = self.somewhere();
        inputs.push(self.load(address, Type::MAX_BITS));
        self.opaque_of(inputs);
    }

    pub(crate) fn store_somewhere(&self) {
        let (inputs, address) = self.somewhere();
        self.store(address, self.unknown(self.opcode(), &inputs, Type::MAX_BITS));
    }
}
