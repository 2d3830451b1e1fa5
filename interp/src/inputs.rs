//! What a run starts from, and what bounds it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::hex::{self, Hex};

/// Everything that a run depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Inputs {
    /// BEFORE's parameters. AFTER's take the value of the one that they correspond to. Any that
    /// is left without a value gets one from the seed.
    pub params: Vec<u128>,
    /// Decides all memory, call results and undefined bits that are not given here.
    pub seed: u64,
    /// Initial memory. Where cells overlap, the later one counts.
    pub memory: Vec<Cell>,
    /// Results, by the position of a call or effect in the run and the position of the result.
    pub call_results: BTreeMap<(usize, usize), u128>,
    /// How the function has to have been lowered. A run does not read this.
    pub lowering: Lowering,
}

/// One of the ways in which a reader may lower a function. The default is as for a proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lowering {
    /// Lanes, masks and exception flags are spelt out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_runs: bool,
    /// The length of its scalable vectors, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vector_bits: Option<u32>,
}

/// Some bytes of initial memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    /// The address of the first.
    #[serde(with = "hex")]
    pub address: u64,
    /// The bytes, by rising address.
    pub bytes: Vec<u8>,
}

/// When to give up on a run.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// The most instructions that each function may run.
    pub steps: u64,
    /// Polled now and then, for a deadline or a cancellation.
    pub stop: &'a dyn Fn() -> bool,
}

impl Limits<'static> {
    /// A limit on steps alone.
    pub fn steps(steps: u64) -> Self {
        Self { steps, stop: &|| false }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    params: Vec<Hex>,
    #[serde(with = "hex")]
    seed: u64,
    #[serde(default)]
    memory: Vec<Cell>,
    #[serde(default)]
    call_results: Vec<StoredResult>,
    #[serde(flatten)]
    lowering: Lowering,
}

#[derive(Serialize, Deserialize)]
struct StoredResult {
    call: usize,
    result: usize,
    value: Hex,
}

impl From<Inputs> for Stored {
    fn from(Inputs { params, seed, memory, call_results, lowering }: Inputs) -> Self {
        let call_results = (call_results.into_iter())
            .map(|((call, result), value)| StoredResult { call, result, value: Hex(value) })
            .collect();
        Self { params: params.into_iter().map(Hex).collect(), seed, memory, call_results, lowering }
    }
}

impl From<Stored> for Inputs {
    fn from(Stored { params, seed, memory, call_results, lowering }: Stored) -> Self {
        let call_results = (call_results.into_iter())
            .map(|StoredResult { call, result, value }| ((call, result), value.0))
            .collect();
        Self {
            params: params.into_iter().map(|hex| hex.0).collect(),
            seed,
            memory,
            call_results,
            lowering,
        }
    }
}
