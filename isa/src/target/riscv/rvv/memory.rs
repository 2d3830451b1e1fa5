//! Loads and stores, an element at a time. One that is not active touches nothing.

use super::super::vector::{LOADS, STORES};
use super::Operation;
use crate::lanes::Lanes;
use crate::target::Meaning::Custom;
use crate::target::Table;
use crate::{Expr, Step, slice, total_bits};

pub(in super::super) const OPCODES: Table = &[
    ("VL#RE#_V", Custom(|x| x.load_whole(x.pointer(0)))),
    ("VS#R_V", Custom(|x| x.store_whole(x.pointer(1)))),
    (LOADS, Custom(|x| Elements::consecutive(x).load())),
    (STORES, Custom(|x| Elements::consecutive(x).store())),
    ("PseudoVLS{}E#_V_* PseudoVLSSEG#E#_V_*", Custom(|x| Elements::strided(x).load())),
    ("PseudoVSS{}E#_V_* PseudoVSSSEG#E#_V_*", Custom(|x| Elements::strided(x).store())),
    (
        "PseudoVLUX{}EI#_V_* PseudoVLOX{}EI#_V_* PseudoVLUXSEG#EI#_V_* PseudoVLOXSEG#EI#_V_*",
        Custom(|x| Elements::indexed(x).load()),
    ),
    // To store in order is one of the ways to store in any order.
    (
        "PseudoVSUX{}EI#_V_* PseudoVSOX{}EI#_V_* PseudoVSUXSEG#EI#_V_* PseudoVSOXSEG#EI#_V_*",
        Custom(|x| Elements::indexed(x).store()),
    ),
    ("PseudoVLM_V_B#", Custom(|x| Elements::of_mask(x).load())),
    ("PseudoVSM_V_B#", Custom(|x| Elements::of_mask(x).store())),
];

/// Each element is a structure, whose fields go to groups of registers of their own.
struct Elements<'x, 'e> {
    operation: Operation<'x, 'e>,
    addresses: Lanes<'e>,
    fields: u32,
    /// The width of a field.
    bits: u32,
}

/// The number of fields and the width that the opcode names.
fn shape(x: &Step) -> [u32; 2] {
    let [fields, bits] = x.parts().map(|it| it.parse().unwrap_or(1));
    x.require((1..=8).contains(&fields) && [8, 16, 32, 64].contains(&bits));
    [fields.clamp(1, 8), bits.clamp(8, 64)]
}

impl<'x, 'e> Elements<'x, 'e> {
    fn apart(operation: Operation<'x, 'e>, stride: Expr<'e>, [fields, bits]: [u32; 2]) -> Self {
        let base = operation.x.pointer(1);
        let addresses = (0..operation.room() as i64).map(|at| base + stride * at).collect();
        Self { operation, addresses, fields, bits }
    }

    fn consecutive(x: &'x Step<'e>) -> Self {
        let [fields, bits] = shape(x);
        Self::apart(
            Operation::new(x, 1),
            x.constant(64, (fields * bits / 8).into()),
            [fields, bits],
        )
    }

    fn strided(x: &'x Step<'e>) -> Self {
        Self::apart(Operation::new(x, 2), x.pointer(2), shape(x))
    }

    fn indexed(x: &'x Step<'e>) -> Self {
        let (operation, [fields, index_bits], base) =
            (Operation::new(x, 2), shape(x), x.pointer(1));
        let addresses =
            operation.source(1, index_bits).iter().map(|it| base + it.zext(64)).collect();
        Self { bits: operation.bits, operation, addresses, fields }
    }

    /// The bytes that hold a mask of the length.
    fn of_mask(x: &'x Step<'e>) -> Self {
        let mut operation = Operation::new(x, 1);
        operation.body = operation.body.into_iter().step_by(8).collect();
        operation.policy |= super::TAIL_AGNOSTIC;
        Self::apart(operation, x.constant(64, 1), [1, 8])
    }

    fn address(&self, at: usize, field: u32) -> Expr<'e> {
        self.addresses[at] + i64::from(field * self.bits / 8)
    }

    fn load(&self) {
        let (x, active) = (self.operation.x, self.operation.active());
        let group = x.bits(0) / self.fields;
        let field = |field| {
            let lane = |at| x.load_lane(self.address(at, field), self.bits, active[at]);
            let lanes: Lanes = (0..active.len()).map(lane).collect();
            self.operation.written(&lanes, field * group, group)
        };
        x.set_wide(0, &(0..self.fields).flat_map(field).collect::<Lanes>());
    }

    fn store(&self) {
        let (x, active) = (self.operation.x, self.operation.active());
        let data = x.wide(0);
        let group = total_bits(&data) / self.fields;
        let field = |field| x.cut(&slice(&data, field * group, group), self.bits, active.len());
        let fields: Vec<Lanes> = (0..self.fields).map(field).collect();
        for (at, &is_active) in active.iter().enumerate() {
            for (lanes, field) in fields.iter().zip(0..) {
                x.store_lane(self.address(at, field), lanes[at], is_active);
            }
        }
    }
}
