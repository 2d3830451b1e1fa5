//! Loads and stores, an element at a time. A lane that is not active touches nothing.

use super::super::scalable::{
    BROADCASTS, Contiguous, LOADS, STORES, element_bytes, one_element, whole_register,
};
use super::active_of;
use crate::lanes::{Lanes, any};
use crate::target::Meaning::Custom;
use crate::target::Table;
use crate::{Expr, Step};

pub(in super::super) const OPCODES: Table = &[
    ("LDR_{Z,P}XI", Custom(|x| x.load_whole(whole_register(x, 0)[0]))),
    ("STR_{Z,P}XI", Custom(|x| x.store_whole(whole_register(x, 1)[0]))),
    (LOADS, Custom(|x| Elements::contiguous(x, 0).load(x, x.parts::<3>()[2] == "S"))),
    (STORES, Custom(|x| Elements::contiguous(x, 1).store(x))),
    (BROADCASTS, Custom(|x| broadcast(x))),
    (
        "GLD1{S,}{B,H,W,D}{,_S,_D}{,_IMM,_SXTW,_UXTW}{,_SCALED}",
        Custom(|x| Elements::scattered(x, 0).load(x, x.parts() == ["S"])),
    ),
    (
        "SST1{}{B,H,W,D}{,_S,_D}{,_IMM,_SXTW,_UXTW}{,_SCALED}",
        Custom(|x| Elements::scattered(x, 1).store(x)),
    ),
];

struct Elements<'e> {
    /// For each lane of each register.
    addresses: Lanes<'e>,
    active: Lanes<'e>,
    element_bits: u32,
    lane_bits: u32,
}

impl<'e> Elements<'e> {
    /// The address follows the input `predicate`.
    fn contiguous(x: &Step<'e>, predicate: usize) -> Self {
        let Contiguous { range: [start, _], vectors, element_bytes, lane_bytes } =
            Contiguous::new(x, predicate + 1);
        let active = active_of(x, predicate, 8 * lane_bytes as u32);
        let lanes = active.len() as i64;
        let address = |at: i64| start + (at % lanes * vectors + at / lanes) * element_bytes;
        let addresses = (0..vectors * lanes).map(address).collect();
        Self {
            addresses,
            active,
            element_bits: 8 * element_bytes as u32,
            lane_bits: 8 * lane_bytes as u32,
        }
    }

    fn scattered(x: &Step<'e>, predicate: usize) -> Self {
        let [_, size, lane, form, scaled] = x.parts();
        let bytes = element_bytes(size).unwrap_or(1);
        let lane_bits = if size == "D" || lane == "_D" { 64 } else { 32 };
        let active = active_of(x, predicate, lane_bits);
        let (base, offsets) = match form {
            "_IMM" => (x.sized(predicate + 2, 64) * bytes, predicate + 1),
            _ => (x.pointer(predicate + 1), predicate + 2),
        };
        let address = |lane: Expr<'e>| {
            let offset = match form {
                "_SXTW" | "_UXTW" => lane.low(32).extend(form == "_SXTW", 64),
                _ => lane.zext(64),
            };
            base + offset * if scaled.is_empty() { 1 } else { bytes }
        };
        let addresses =
            x.lanes(offsets, lane_bits, active.len()).into_iter().map(address).collect();
        Self { addresses, active, element_bits: 8 * bytes as u32, lane_bits }
    }

    fn each(&self) -> impl Iterator<Item = (Expr<'e>, Expr<'e>)> {
        self.addresses.iter().copied().zip(self.active.iter().copied().cycle())
    }

    fn load(&self, x: &Step<'e>, is_signed: bool) {
        let lane = |(address, is_active)| {
            x.load_lane(address, self.element_bits, is_active).extend(is_signed, self.lane_bits)
        };
        x.set_wide(0, &self.each().map(lane).collect::<Lanes>());
    }

    fn store(&self, x: &Step<'e>) {
        let lanes = x.lanes(0, self.lane_bits, self.addresses.len());
        for ((address, is_active), lane) in self.each().zip(lanes) {
            x.store_lane(address, lane.low(self.element_bits), is_active);
        }
    }
}

fn broadcast(x: &Step) {
    let [sign, size, lane] = x.parts();
    // A word can be extended only to one size, which the opcode leaves out.
    let lane = if lane.is_empty() { if sign == "S" { "D" } else { size } } else { lane };
    let [bits, lane_bits] = [size, lane].map(|it| 8 * element_bytes(it).unwrap_or(1) as u32);
    let active = active_of(x, 0, lane_bits);
    let element = x.load_lane(one_element(x)[0], bits, any(&active)).extend(sign == "S", lane_bits);
    x.set_wide(0, &active.iter().map(|it| it.select(element, 0)).collect::<Lanes>());
}
