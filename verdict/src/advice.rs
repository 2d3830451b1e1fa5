//! Finds the lines of a contract that a refuted pair lacks.
//!
//! Nothing here is a guess: a hint is given only when the pair is proved with it.

use std::time::{Duration, Instant};

use pipeproof_contract::{Assumption, Clause, Contract, Test};
use pipeproof_interp::{Comparison, Limits, Pair, sample};
use pipeproof_ir::{Aliasing, Base, Cfg, Function, Kind, Loops, Relation, Sources, Value};

use crate::route::{Decision, decide_under, lower};
use crate::{Module, Options, Verdict};

/// The longest that is spent on a hint, and on one try.
const PATIENCE: Duration = Duration::from_secs(20);
const PATIENCE_FOR_ONE: Duration = Duration::from_secs(10);

/// A count that no prolog needs more than.
const AMPLE_COUNT: i64 = 32;

/// A count that is ample, and a multiple of every unroll.
const PLAIN_COUNT: u64 = 48;
const PLAIN_STEPS: u64 = 1 << 20;

/// The unrolls that a count may have to be a multiple of. The last is a multiple of the others.
const MULTIPLES: [u32; 8] = [2, 3, 4, 6, 8, 12, 16, 48];

struct Adviser<'a> {
    modules: [&'a Module<'a>; 2],
    name: &'a str,
    options: &'a Options,
    given: Contract,
    deadline: Instant,
}

/// The lines to add to BEFORE for the pair to be proved, if its format has contracts and some do.
pub fn advise(
    modules: [&Module; 2],
    name: &str,
    options: &Options,
    decision: &Decision,
) -> Option<String> {
    let Verdict::Refuted(refutation) = &decision.verdict else { return None };
    refutation.witness.as_ref().and(modules[0].reader.comments())?.ok()?;
    let [before, _] = decision.functions.as_ref()?;
    let given = modules[0].contract(modules[0].position(name)?, &options.contract.0).ok()?;
    let deadline = Instant::now() + options.timeout.min(PATIENCE);
    let lacking = Adviser { modules, name, options, given, deadline }.lacking(&before.0)?;
    let reasons: Vec<_> = lacking.iter().map(reason).collect();
    let lines: Vec<_> = lacking.iter().map(|it| format!("`// pipeproof: {it}`")).collect();
    Some(format!(
        "the pair is proved {}. If that is how it is called, add to BEFORE: {}",
        reasons.join(" and "),
        lines.join(" ")
    ))
}

fn reason(clause: &Clause) -> String {
    match clause {
        Clause::Noalias(_) => "for pointers that do not overlap".into(),
        Clause::Returns(_) => "if no register holds a result".into(),
        Clause::Assume(Assumption { name, test: Test::Compare(_, least) }) => {
            format!("from {name} = {least} on")
        }
        Clause::Assume(assumption) => format!("where {assumption}"),
    }
}

fn at_least(name: &str, count: i64) -> Clause {
    Clause::Assume(Assumption { name: name.into(), test: Test::Compare(Relation::Sge, count) })
}

fn multiple(name: &str, modulus: u32) -> Clause {
    Clause::Assume(Assumption {
        name: name.into(),
        test: Test::Congruent { modulus, remainder: 0 },
    })
}

impl Adviser<'_> {
    fn with(&self, clauses: &[Clause]) -> Contract {
        let mut contract = self.given.clone();
        clauses.iter().for_each(|it| contract.add(it.clone()));
        contract
    }

    fn proves(&self, clauses: &[Clause]) -> bool {
        let mut options =
            Options { cancellation: self.options.cancellation.clone(), ..<_>::default() };
        options.timeout =
            self.deadline.saturating_duration_since(Instant::now()).min(PATIENCE_FOR_ONE);
        let contract = self.with(clauses);
        !options.timeout.is_zero()
            && decide_under(self.modules, self.name, &contract, &options).verdict.passes()
    }

    /// Whether a run with distant pointers and a long loop differs, which no contract will mend.
    fn differs_plainly(&self, clauses: &[Clause]) -> bool {
        let Ok([before, after]) = lower(self.modules, self.name, &self.with(clauses), true) else {
            return true;
        };
        let inputs = sample(&before.0, PLAIN_COUNT, 0);
        let comparison =
            Pair::new(&before.0, &after.0).compare(&inputs, &Limits::steps(PLAIN_STEPS));
        matches!(comparison, Comparison::Differs(_))
    }

    /// Starts from all that could be promised, and takes back what the proof can do without.
    fn lacking(&self, before: &Function) -> Option<Vec<Clause>> {
        let (pointers, counts) = roles(before);
        let mut clauses = Vec::new();
        clauses.extend((!pointers.is_empty()).then_some(Clause::Noalias(pointers)));
        if self.modules[0].reader.names_registers() && self.given.returns().is_none() {
            clauses.push(Clause::Returns(Vec::new()));
        }
        if self.differs_plainly(&clauses) {
            return None;
        }
        if clauses.is_empty() || !self.proves(&clauses) {
            clauses.extend(counts.iter().map(|name| at_least(name, AMPLE_COUNT)));
            (!counts.is_empty()).then_some(())?;
            if !self.proves(&clauses) {
                clauses
                    .extend(counts.iter().map(|it| multiple(it, MULTIPLES[MULTIPLES.len() - 1])));
                self.proves(&clauses).then_some(())?;
            }
        }
        for position in (0..clauses.len()).rev() {
            let fewer = [&clauses[..position], &clauses[position + 1..]].concat();
            if !fewer.is_empty() && self.proves(&fewer) {
                clauses = fewer;
            } else {
                clauses[position] = self.weakest(clauses.clone(), position);
            }
        }
        Some(clauses)
    }

    /// The clause at `position`, with the least count or modulus that is enough.
    fn weakest(&self, mut clauses: Vec<Clause>, position: usize) -> Clause {
        let given = clauses[position].clone();
        let mut will_do = |clause: &Clause| {
            clauses[position] = clause.clone();
            self.proves(&clauses)
        };
        let Clause::Assume(Assumption { name, test }) = &given else { return given };
        if let Test::Congruent { .. } = test {
            return MULTIPLES
                .map(|it| multiple(name, it))
                .into_iter()
                .find(will_do)
                .unwrap_or(given);
        }
        let (mut too_few, mut enough) = (-1i64, AMPLE_COUNT);
        while too_few + 1 < enough {
            // Small counts are the likeliest.
            let count = too_few.midpoint(enough).clamp(too_few + 1, 2 * too_few.max(0) + 2);
            *(if will_do(&at_least(name, count)) { &mut enough } else { &mut too_few }) = count;
        }
        at_least(name, enough)
    }
}

/// The names of the pointers that accesses are based on and that may still overlap, and those of the
/// integers that a loop's exit depends on.
fn roles(function: &Function) -> (Vec<String>, Vec<String>) {
    let cfg = Cfg::new(function);
    let (aliasing, loops) = (Aliasing::new(function, &cfg), Loops::new(&cfg));
    let sites = cfg.order().iter().flat_map(|&block| function.insts(block));
    let bases: Vec<Base> = sites.filter_map(|it| aliasing.bases(it.0)).flatten().copied().collect();
    let in_loops = cfg.order().iter().filter(|&&block| loops.innermost(block).is_some());
    let conditions = in_loops.flat_map(|&block| function.blocks[block].terminator.args());
    let steering = Sources::new(function, &cfg).behind(conditions.copied());
    let name = |value: Value| function.spell(value).trim_start_matches('$').to_string();
    let params = || function.params.iter();
    let pointers = params().filter(|it| !it.noalias && bases.contains(&Base::Param(it.value)));
    let counts = params().map(|it| it.value);
    let counts = counts.filter(|&it| function.ty(it).kind() == Kind::Int && steering.contains(it));
    (pointers.map(|it| name(it.value)).collect(), counts.map(name).collect())
}
