//! The right pairs that the fuzzer starts from.

use std::time::{Duration, Instant};

use super::{Answer, Fuzzer};
use crate::campaign::varied;
use crate::check::CSource;
use crate::error::Result;
use crate::kernel::{Element, Generation, Interface, Kernel, Parameter};
use crate::llc::{Compiled, Llc, Pair};
use crate::native::Reproducer;
use crate::preset::{Preset, Setup};
use crate::random::Random;

/// What each function is called. No other word of MIR is like it.
pub(super) const NAME: &str = "fuzzed";

/// A larger AFTER makes each verdict dear, and has no other kind of line.
const MAX_LINES: usize = 700;

/// A pair that passes, and that llc reads back.
pub(super) struct Base {
    pub(super) setup: Setup,
    pub(super) interface: Interface,
    /// What it is, unless it is one of `functions.c`.
    pub(super) kernel: Option<Kernel>,
    pub(super) pair: Pair,
    /// How long its verdict took.
    pub(super) time: Duration,
}

impl Fuzzer {
    /// Draws a function and a way to compile it. Most draws will not do.
    pub(super) fn base(
        &self,
        preset: Preset,
        is_written: bool,
        random: &mut Random,
    ) -> Result<Option<Base>> {
        let seed = random.below(1 << 30) as u64;
        let setup = varied(Generation::LATEST, preset, &[], seed);
        let kernel = (!is_written).then(|| Kernel::generate(Generation::LATEST, seed));
        let (source, interface) = match &kernel {
            Some(kernel) => (kernel.source(NAME), kernel.interface()),
            None => written(random),
        };
        let input = CSource::Text(&source).compile(&self.clang, &setup, &[])?;
        let recipe = setup.recipe(&input);
        let llc = Llc { compiler: &self.bench.llc, recipe: &recipe, limit: self.bench.timeout };
        let Some((_, Compiled::Done { pair, pipelining, .. })) = llc.compile(&input)?.pop() else {
            return Ok(None);
        };
        if pair.after.lines().count() > MAX_LINES || pipelining.shapes.is_empty() && !is_written {
            return Ok(None);
        }
        let start = Instant::now();
        let answer = Answer::of(&pair.before, &pair.after, self.bench.timeout);
        let time = start.elapsed();
        let reproducer = Reproducer { llc: &self.bench.llc, clang: &self.clang, setup: &setup };
        let will_do = answer.passes() && reproducer.reads_back(&pair.after)?;
        Ok(will_do.then_some(Base { setup, interface, kernel, pair, time }))
    }
}

fn written(random: &mut Random) -> (String, Interface) {
    let parts: Vec<_> = include_str!("functions.c").split("\n\n").collect();
    let source = format!("{}\n{}", parts[0], random.pick(&parts[1..]));
    let arrays = [0, 1].map(Parameter::Array);
    let interface = Interface {
        element: Element::U32,
        pointer: "unsigned (*function)(unsigned *, unsigned *, long, long, unsigned)".into(),
        parameters: [&arrays[..], &[Parameter::Count, Parameter::Mode, Parameter::Scalar]].concat(),
        has_result: true,
        may_overlap: [false; 3],
        step: 1,
        bound: None,
        strides: [0, 1],
        offset: 8,
    };
    (source, interface)
}
