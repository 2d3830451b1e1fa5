//! The fused reductions that a machine lists.

use pipeproof_ir::VectorOp;
use serde::Deserialize;
use toml::Spanned;

use super::Machine;
use crate::file::{FileError, fault};

/// A kind of fused reduction, under the name of its operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Fusion {
    #[serde(rename = "vsum")]
    Sum,
    #[serde(rename = "vmulsum")]
    MulSum,
    #[serde(rename = "vdot")]
    Dot,
}

/// An instruction that adds a full register of lanes, signed or unsigned, to an accumulator.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fused {
    pub(crate) name: String,
    #[serde(rename = "operation")]
    pub(crate) fusion: Fusion,
    /// The widths that its lanes may have.
    lanes: Vec<Spanned<u32>>,
    /// The width of the accumulator, or of each of its lanes.
    accumulator: Spanned<u32>,
}

impl Fused {
    pub(super) fn check(&self) -> Result<(), FileError> {
        let mut widths = self.lanes.iter().chain([&self.accumulator]);
        if let Some(width) = widths.find(|width| !VectorOp::LANE_BITS.contains(width.get_ref())) {
            return fault(width, "a width must be 8, 16, 32 or 64");
        }
        let accumulator = *self.accumulator.get_ref();
        for lane in &self.lanes {
            if self.fusion == Fusion::Dot && lane.get_ref() * VectorOp::DOT_GROUP != accumulator {
                return fault(
                    lane,
                    "a dot product's lanes are a quarter as wide as its accumulator",
                );
            } else if *lane.get_ref() > accumulator {
                return fault(lane, "a lane cannot be wider than its accumulator");
            }
        }
        Ok(())
    }
}

impl Machine {
    /// Whether it says what a vector addition costs.
    pub(crate) fn has_vectors(&self) -> bool {
        self.operations.contains_key("vadd")
    }

    /// The first instruction for lanes of this width whose accumulator has `bits` bits or more.
    pub(crate) fn fused(&self, fusion: Fusion, lane: u32, bits: u32) -> Option<&Fused> {
        self.reductions.iter().find(|it| {
            (it.fusion == fusion && *it.accumulator.get_ref() >= bits)
                && it.lanes.iter().any(|listed| *listed.get_ref() == lane)
        })
    }
}
