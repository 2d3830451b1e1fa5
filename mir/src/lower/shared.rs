//! What is known of the IR function. Where BEFORE and AFTER have the same one, it is worked out once.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::described::Traced;
use crate::body::Pointee;
use crate::llvm::{self, Escape, Metadata, Origin, Signature};
use crate::text;

pub(super) struct IrFunction<'e> {
    pub(super) module: &'e llvm::Module<'e>,
    pub(super) signature: &'e Signature<'e>,
    pub(super) body: llvm::Body<'e>,
    pub(super) traced: RefCell<FxHashMap<Pointee<'e>, Rc<Traced<'e>>>>,
    escaping: OnceCell<BTreeSet<Origin<'e>>>,
    has_integer_pointers: OnceCell<bool>,
    has_register_variables: OnceCell<bool>,
    fingerprint: OnceCell<u64>,
}

impl<'e> IrFunction<'e> {
    /// `nodes` are the entries of `machineMetadataNodes`.
    pub(super) fn new(
        module: &'e llvm::Module<'e>,
        signature: &'e Signature<'e>,
        nodes: &'e [String],
        pointer_bits: u32,
    ) -> Self {
        let body = llvm::Body::new(module, signature, Metadata::new(module, nodes), pointer_bits);
        let (traced, escaping, fingerprint) = <_>::default();
        let (has_integer_pointers, has_register_variables) = <_>::default();
        Self {
            module,
            signature,
            body,
            traced,
            escaping,
            has_integer_pointers,
            has_register_variables,
            fingerprint,
        }
    }

    /// The origins that a pointer which was loaded, returned or made from an integer may have.
    pub(super) fn escaping(&self) -> &BTreeSet<Origin<'e>> {
        self.escaping.get_or_init(|| self.body.escaping(Escape::Perhaps))
    }

    pub(super) fn has_integer_pointers(&self) -> bool {
        *self.has_integer_pointers.get_or_init(|| self.body.has_integer_pointers())
    }

    pub(super) fn has_register_variables(&self) -> bool {
        *self.has_register_variables.get_or_init(|| self.signature.has_register_variables())
    }

    /// Says that it is to be compared with no function of another module, and so needs no more of a
    /// fingerprint than its place in this one.
    pub(super) fn identify_by(&self, name: &str) {
        self.fingerprint.get_or_init(|| text::digest((self.module.exact_digest(), name)));
    }

    /// Stands for all that a later pass can learn from it.
    pub(super) fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| self.module.fingerprint_of_function(self.signature))
    }
}
