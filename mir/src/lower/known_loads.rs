//! Replaces the loads whose results are known: of a slot of the global offset table, an entry of the
//! constant pool, and an argument on the stack. Only the address tells, never a memory operand.

use cranelift_entity::SecondaryMap;
use pipeproof_ir::{
    Builder, Cfg, Definition, Definitions, Function, Inst, ObjectData, ObjectKind, Op, Prim, Type,
    Value, ValueKind, signed,
};

use super::Lowering;
use super::symbols::{AddressPart, Referent};

/// The most values that one address is followed through.
const MAX_STEPS: u32 = 64;

/// An address, as some parts and a constant that add up to it.
#[derive(Clone, Default, PartialEq)]
struct Sum {
    parts: Vec<AddressPart>,
    constant: i64,
}

enum Loaded {
    /// The bits of a value, from this position up.
    Part(Value, u32),
    Constant(u128),
}

struct Addresses<'a> {
    function: &'a Function,
    definitions: Definitions,
    parts: SecondaryMap<Value, Option<AddressPart>>,
}

impl Addresses<'_> {
    fn sum(&self, value: Value, steps: &mut u32) -> Option<Sum> {
        *steps = steps.checked_sub(1)?;
        let only = |part| Some(Sum { parts: vec![part], constant: 0 });
        match (self.parts[value], self.function.values[value].kind) {
            (Some(part), _) => return only(part),
            (_, ValueKind::Address(_)) => {
                return only(AddressPart::Whole(Referent::Within(value, 0)));
            }
            (_, ValueKind::Constant(bits)) => {
                let constant = signed(bits, self.function.bits(value)) as i64;
                return Some(Sum { constant, ..Sum::default() });
            }
            _ => {}
        }
        match self.definitions.of(value)? {
            Definition::Phi(block, position) => {
                let inputs = self.function.blocks[block].phis[position].inputs.iter();
                let mut sums = inputs.filter(|it| it.1 != value).map(|it| self.sum(it.1, steps));
                let first = sums.next()??;
                sums.all(|other| other.as_ref() == Some(&first)).then_some(first)
            }
            Definition::Inst(site) => match self.function.inst(site) {
                Inst { op: Op::Prim(Prim::Copy | Prim::Add), args, .. } => {
                    let mut whole = Sum::default();
                    for &arg in args {
                        let Sum { parts, constant } = self.sum(arg, steps)?;
                        whole.parts.extend(parts);
                        whole.constant = whole.constant.wrapping_add(constant);
                    }
                    whole.parts.sort_unstable();
                    Some(whole)
                }
                _ => None,
            },
            Definition::Param(_) => None,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn replace_known_loads(&self, builder: &mut Builder, cfg: &Cfg) {
        let function = &builder.function;
        if function.objects.is_empty() {
            return;
        }
        let definitions = Definitions::new(function, cfg);
        let mut addresses = Addresses { function, definitions, parts: SecondaryMap::new() };
        for &(value, part) in self.address_parts.borrow().iter() {
            addresses.parts[self.forwarding.borrow().resolve(value)] = Some(part);
        }
        let insts = cfg.order().iter().flat_map(|&block| function.insts(block));
        let found: Vec<_> =
            insts.filter_map(|(site, inst)| Some((site, self.loaded(&addresses, inst)?))).collect();
        for (site, loaded) in found {
            let bits = builder.function.bits(builder.function.inst(site).results[0]);
            let (prim, value) = match loaded {
                Loaded::Part(value, low) if builder.function.bits(value) > bits => {
                    (Prim::Extract(low), value)
                }
                Loaded::Part(value, _) => (Prim::Copy, value),
                Loaded::Constant(number) => (Prim::Copy, builder.constant(Type::int(bits), number)),
            };
            let load = &mut builder.function.blocks[site.block].insts[site.index as usize];
            (load.op, load.args[0]) = (Op::Prim(prim), value);
        }
    }

    fn loaded(&self, addresses: &Addresses, load: &Inst) -> Option<Loaded> {
        let (Op::Load(access), &[address]) = (&load.op, &load.args[..]) else { return None };
        let (function, sum) = (addresses.function, addresses.sum(address, &mut { MAX_STEPS })?);
        let (offset, bits) =
            (sum.constant.wrapping_add(access.offset), function.bits(load.results[0]));
        let (start, offset) = match AddressPart::join(&sum.parts)? {
            Referent::SlotOf(global, 0) if offset == 0 && bits == function.pointer_bits => {
                return Some(Loaded::Part(global, 0));
            }
            Referent::Within(start, further) if !access.volatile => {
                (start, offset.checked_add(further)?)
            }
            _ => return None,
        };
        let ValueKind::Address(object) = function.values[start].kind else { return None };
        // A load that may trap has to stay.
        let is_aligned = |it: u64| it.trailing_zeros() >= access.alignment.into();
        if !is_aligned(offset.cast_unsigned()) {
            return None;
        }
        match &function.objects[object] {
            ObjectData { kind: ObjectKind::Constant(Some(bytes)), name, .. }
                if name.starts_with("const(") =>
            {
                self.header.constants.values().all(|it| is_aligned(it.alignment)).then_some(())?;
                let bytes = bytes.get(usize::try_from(offset).ok()?..)?.get(..bits as usize / 8)?;
                Some(Loaded::Constant(
                    bytes.iter().rev().fold(0, |high, &byte| high << 8 | u128::from(byte)),
                ))
            }
            _ => self
                .stack_argument(function, object, offset, bits)
                .map(|(value, low)| Loaded::Part(value, low)),
        }
    }
}
