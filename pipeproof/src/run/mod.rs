//! Runs functions in the interpreter, as `pipeproof run` and `pipeproof compare` do. This tests;
//! it proves nothing.

mod compare;
mod inputs;
mod replay;
mod report;

use pipeproof_interp::{Limits, Lowering, Program};
use pipeproof_ir::{self as ir, Block, Cfg, Loops};
use pipeproof_verdict::raw;

pub use compare::{Comparison, Cycles, Row, Table};
pub use replay::{Outcome, StoredWitness};
pub use report::{Ending, Region, Run};

use crate::{Error, Function, Machine, machine};

/// How to run. Each method refuses a function that is ill-formed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Runner {
    /// The most instructions that one run may take. The default is two thousand million.
    pub steps: u64,
    /// The model to count cycles on.
    pub machine: Option<Machine>,
    /// The length of scalable vectors. With none it is a witness's own, or else the least there is.
    pub vector_bits: Option<u32>,
}

impl Default for Runner {
    fn default() -> Self {
        Self { steps: 2_000_000_000, machine: None, vector_bits: None }
    }
}

/// The input of a run. What it does not give gets a plausible value.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// Values for parameters, each as `NAME=VALUE`.
    pub arguments: Vec<String>,
    /// Values to put where a parameter, an object or an address points, each as in `x=f32:1,2.5`.
    pub memory: Vec<String>,
    /// How often the first innermost loop is to run. With none it runs 8 times, if it can.
    pub trips: Option<u64>,
    /// Decides the memory, call results and parameters that are not given.
    pub seed: u64,
    /// List the loads and stores.
    pub trace: bool,
}

impl Runner {
    /// Runs one function.
    pub fn run(&self, function: &Function, call: &Call) -> Result<Run, Error> {
        let lowering = raw::for_runs(&[function], self.vector_bits);
        let function = runnable(function, lowering)?;
        let program = Program::new(function);
        let inputs = inputs::choose(&program, call, self.steps).map_err(|it| raw::error(0, it))?;
        let record = program.run(&inputs, &Limits::steps(self.steps));
        let mut run = Run::new(function, &inputs, &record, call.trace);
        run.cycles =
            self.machine.as_ref().map(|it| machine::cycles(it, &program, &inputs, self.steps));
        Ok(run)
    }
}

fn runnable(function: &Function, lowering: Lowering) -> Result<&ir::Function, Error> {
    let name = function.name();
    match ir::verify(raw::ir(function)) {
        Ok(()) => raw::lowered(function, lowering),
        Err(fault) => Err(raw::error(fault.line, format_args!("{name} is ill-formed: {fault}"))),
    }
}

/// The headers of the loops that hold no other, in the source's order.
fn innermost_loops(function: &ir::Function) -> Vec<Block> {
    let loops = Loops::new(&Cfg::new(function));
    let mut headers: Vec<Block> = loops.all().iter().map(|it| it.header).collect();
    headers.retain(|&header| loops.all().iter().all(|it| it.parent != Some(header)));
    headers.sort_unstable();
    headers
}
