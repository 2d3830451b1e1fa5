//! From the instructions that an entry reaches to a function in SSA form.
//!
//! `blocks` and the modules that it uses give a first form, in which the stack is memory. The passes
//! then take out of it what two right functions may differ in.

mod bits;
mod blocks;
mod calls;
mod caveats;
mod data;
mod frame;
pub(crate) mod graph;
mod operation;
mod provenance;
mod registers;
mod results;
mod slots;

use std::cell::RefCell;
use std::collections::BTreeMap;

use pipeproof_contract::Contract;
use pipeproof_ir::{Block, Builder, Caveat, Function, Line, Object, Value};
use pipeproof_isa::Emitter;
use rustc_hash::FxHashMap;

use crate::Module;
use crate::entries::Entry;
use graph::{Graph, Place};
use registers::RegisterFile;

/// Something that is not modelled, and that makes a function unread.
pub(crate) struct Refusal {
    line: Line,
    cause: String,
}

impl Refusal {
    fn new(line: Line, cause: impl ToString) -> Self {
        Self { line, cause: cause.to_string() }
    }
}

/// A function in the course of being lowered.
struct Lowering<'m> {
    module: &'m Module,
    graph: &'m Graph<'m>,
    emitter: Emitter,
    blocks: BTreeMap<Place, Block>,
    registers: RefCell<RegisterFile>,
    /// The registers that a return hands over.
    results: Vec<String>,
    objects: RefCell<FxHashMap<String, Object>>,
    /// Stands for the address that each call within the file returns to.
    return_addresses: RefCell<BTreeMap<Place, Value>>,
    caveats: RefCell<Vec<Caveat>>,
    /// For each object by its name, the caveat to add if the bits of its address are looked at.
    placements: RefCell<FxHashMap<String, Caveat>>,
}

pub(crate) fn lower(module: &Module, entry: &Entry, contract: &Contract) -> Function {
    let lowered =
        Graph::new(module, entry.start).and_then(|it| attempt(module, entry, &it, contract));
    lowered.unwrap_or_else(|refusal| caveats::unread(module, entry, contract, refusal))
}

fn start(module: &Module, entry: &Entry) -> Builder {
    let mut out = Builder::new(entry.names[0].as_str(), module.machine.spec().pointer_bits);
    (out.line, out.function.line) = (*entry.lines.start(), *entry.lines.start());
    out.block("entry");
    out
}

fn attempt(
    module: &Module,
    entry: &Entry,
    graph: &Graph,
    contract: &Contract,
) -> Result<Function, Refusal> {
    let mut out = start(module, entry);
    let lowering = Lowering {
        module,
        graph,
        blocks: blocks::declare(module, graph, &mut out),
        emitter: Emitter::new(out),
        registers: RefCell::default(),
        results: results::registers(module.machine, graph, contract),
        objects: RefCell::default(),
        return_addresses: RefCell::default(),
        placements: RefCell::default(),
        caveats: RefCell::new(caveats::of_entry(module, entry, graph)),
    };
    lowering.declare_return_addresses();
    lowering.lower_blocks()?;
    let stack_pointer = lowering.at_entry("sp")[0].value;
    lowering.close_registers();
    let Lowering { emitter, return_addresses, caveats, placements, .. } = lowering;
    let (mut function, mut caveats) = (emitter.builder.into_inner().finish(), caveats.into_inner());

    bits::prune(&mut function);
    let reloads = frame::place(&mut function, stack_pointer, module.machine, &mut caveats);
    let stray = results::check_returns(&mut function, &reloads)?;
    bits::narrow_phis(&mut function);
    bits::fold(&mut function);
    let used = bits::prune(&mut function);
    if return_addresses.into_inner().values().any(|&it| used.contains(it)) {
        return Err(Refusal::new(
            function.line,
            "it makes other use of an address that `bl` has left",
        ));
    }
    function.params.retain(|it| used.contains(it.value));
    registers::finish_params(&mut function, module, entry, contract);
    let inspected = provenance::attach(&mut function, module.machine);
    let placement =
        |object: Object| placements.borrow_mut().remove(&*function.objects[object].name);
    caveats.extend(inspected.into_iter().filter_map(placement));
    let unpopped = results::unpopped(&function);
    caveats::attach(&mut function, module, graph, caveats, stray, unpopped);
    Ok(function)
}
