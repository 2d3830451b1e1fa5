//! Copy forwarding: values that turn out to be others are noted, and then replaced in one walk.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::{Function, Phi, Value};

/// Values to be replaced by others, which may be replaced in turn.
#[derive(Debug, Default)]
pub struct Forwarding(SecondaryMap<Value, Option<Value>>);

/// The different values that a phi chooses among, besides itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merged {
    /// None, so no run reaches it.
    Nothing,
    /// This one, of which the phi is a copy.
    One(Value),
    /// Two or more.
    Several,
}

impl Forwarding {
    /// Notes that `from` is `to`, which must not lead back to `from`.
    pub fn forward(&mut self, from: Value, to: Value) {
        if self.0.get(from).is_none() {
            self.0.resize(2 * from.index() + 1);
        }
        self.0[from] = Some(self.resolve(to));
    }

    /// What replaces `value` in the end, or else `value`.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value] {
            value = next;
        }
        value
    }

    /// Whether nothing has been forwarded.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What `phi` merges once its inputs are replaced.
    pub fn merged(&self, phi: &Phi) -> Merged {
        let inputs = phi.inputs.iter().map(|&(_, input)| self.resolve(input));
        let mut others = inputs.filter(|&input| input != phi.result);
        match others.next() {
            None => Merged::Nothing,
            Some(first) if others.all(|other| other == first) => Merged::One(first),
            Some(_) => Merged::Several,
        }
    }

    /// Replaces every use. An instruction that still defines a forwarded value comes to define
    /// its replacement.
    pub fn apply(&self, function: &mut Function) {
        let resolve = |value: &mut Value| *value = self.resolve(*value);
        for data in function.blocks.values_mut() {
            data.phis.iter_mut().flat_map(|phi| &mut phi.inputs).for_each(|it| resolve(&mut it.1));
            for inst in &mut data.insts {
                inst.args.iter_mut().for_each(resolve);
                inst.results.iter_mut().for_each(resolve);
            }
            data.terminator.args_mut().iter_mut().for_each(resolve);
        }
    }
}
