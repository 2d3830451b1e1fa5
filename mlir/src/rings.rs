//! Takes shared memory out of a function, so that a proof need know nothing of it.
//!
//! The slots that a pipeline uses, and the copies and dots that it has in flight, go through few
//! states however long it runs. [`search`] visits them all, taking each branch both ways. If nothing
//! races, a copy may as well happen when it is issued. If a read always sees the write that is `n`
//! writes old, its buffer may as well be a shift register of values, of which it reads the `n`th.

mod search;
mod state;

use std::collections::{BTreeMap, HashMap};

use pipeproof_ir::{Block, Builder, Cfg, Line, Phi, Site, Type, Value};

use crate::lower::Refusal;
use crate::syntax::Operation;
use crate::{Error, Trap};

/// The distance between the addresses of slots. A buffer as a whole has the address before its first.
pub(crate) const SLOT_BYTES: u32 = 64;
/// A buffer's number stands above this many bits of an address.
const BUFFER_SHIFT: u32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    Copies,
    Dots,
}

/// Something that is done to shared memory. Buffers and slots are given by their addresses.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    Allocate(Value),
    Free(Value),
    Index {
        ring: Value,
        index: Value,
    },
    /// With a `load`, an asynchronous copy.
    Write {
        slot: Value,
        value: Value,
        load: Option<Site>,
    },
    /// The next instruction copies what is read.
    Read(Value),
    /// Closes a group of copies.
    Commit,
    /// A group of its own, which goes on reading `slots` and writing `result`.
    Dot {
        slots: Vec<Value>,
        result: Value,
    },
    /// Completes all groups but this many of the newest.
    Wait(Queue, u8),
    /// A tile in registers is read.
    Use(Value),
}

/// An event, which comes just before the instruction at `index` of its block.
#[derive(Debug)]
struct Placed {
    index: usize,
    name: String,
    line: Line,
    event: Event,
}

/// A function's buffers and events.
#[derive(Debug, Default)]
pub(crate) struct Protocol {
    /// How many slots each has, and the type of what they hold.
    buffers: Vec<(usize, Type)>,
    events: Vec<Placed>,
    /// The positions in `events` of each block's.
    blocks: HashMap<Block, Vec<usize>>,
}

/// For each read and write by its position, its buffer. A read has the age of the write that it sees.
type Flows = BTreeMap<usize, (usize, Option<usize>)>;

/// What may race in a function.
#[derive(Debug, Default)]
pub struct Races {
    /// What rules out a proof.
    pub suspect: Option<Error>,
    /// Pairs of parameters by position, each with the race that there may be unless one is `noalias`.
    pub unless_apart: BTreeMap<[usize; 2], Error>,
}

enum Obstacle {
    /// A run may show it to be a fault.
    Suspect(Error),
    Unmodelled(Error),
}

impl Protocol {
    /// The address of a new buffer.
    pub(crate) fn declare(&mut self, out: &mut Builder, slots: usize, held: Type) -> Value {
        self.buffers.push((slots, held));
        out.constant(out.pointer(), (self.buffers.len() as u128) << BUFFER_SHIFT)
    }

    pub(crate) fn add(&mut self, site: Site, op: &Operation, event: Event) {
        self.blocks.entry(site.block).or_default().push(self.events.len());
        self.events.push(Placed {
            index: site.index as usize,
            name: op.name.clone(),
            line: op.line,
            event,
        });
    }

    fn of(&self, block: Block) -> &[usize] {
        self.blocks.get(&block).map_or(&[], Vec::as_slice)
    }
}

/// Gives each read its value. If a race may stand in the way, the function traps instead.
pub(crate) fn eliminate(out: &mut Builder, protocol: &Protocol) -> Result<Races, Refusal> {
    if protocol.events.is_empty() {
        return Ok(Races::default());
    }
    match search::flows(&out.function, protocol) {
        Ok((flows, races)) => {
            shift_registers(out, protocol, &flows);
            Ok(races)
        }
        Err(Obstacle::Unmodelled(error)) => Err(Refusal::Unmodelled(error)),
        Err(Obstacle::Suspect(error)) => {
            (out.current, out.line) = (out.function.entry(), error.line);
            let always = out.constant(Type::BOOL, 1);
            Trap::EarlyRead.emit(out, always, None);
            Ok(Races { suspect: Some(error), ..Races::default() })
        }
    }
}

/// Each register gets a phi in each block. The needless ones go later.
fn shift_registers(out: &mut Builder, protocol: &Protocol, flows: &Flows) {
    let cfg = Cfg::new(&out.function);
    for (buffer, &(_, ty)) in protocol.buffers.iter().enumerate() {
        let Some(oldest) = flows.values().filter(|it| it.0 == buffer).filter_map(|it| it.1).max()
        else {
            continue;
        };
        let (mut starts, mut ends) = (Vec::new(), HashMap::new());
        for &block in cfg.order() {
            let is_entry = block == out.function.entry();
            let fresh = |_| if is_entry { out.constant(ty, 0) } else { out.variable(ty, None) };
            let mut registers: Vec<_> = (0..=oldest).map(fresh).collect();
            starts.extend((!is_entry).then(|| (block, registers.clone())));
            for position in protocol.of(block) {
                let Placed { index, event, .. } = &protocol.events[*position];
                match (event, flows.get(position).filter(|it| it.0 == buffer)) {
                    (Event::Write { value, .. }, Some(_)) => {
                        registers.pop();
                        registers.insert(0, *value);
                    }
                    (_, Some(&(_, Some(age)))) => {
                        out.function.blocks[block].insts[*index].args[0] = registers[age]
                    }
                    _ => {}
                }
            }
            ends.insert(block, registers);
        }
        for (block, registers) in starts {
            let data = &mut out.function.blocks[block];
            for (age, result) in registers.into_iter().enumerate() {
                let inputs =
                    cfg.predecessors(block).iter().map(|from| (*from, ends[from][age])).collect();
                data.phis.push(Phi { result, inputs, line: data.line });
            }
        }
    }
}
