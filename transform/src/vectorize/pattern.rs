//! The forms that a term of a sum can have, and the instruction that adds each.

use std::fmt;

use pipeproof_ir::{Extension, Op, Prim, VectorOp};

use super::legality::{Analysis, Sum, is_lane};
use super::{TermReport, VECTOR_BITS};
use crate::machine::{Fused, Fusion};
use crate::{Machine, Source};

/// The form of a term: `x`, `ext(x)`, `a * b` or `ext(a) * ext(b)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// Whether it has two factors.
    pub is_product: bool,
    /// How every factor is extended, if all are extended alike.
    pub extension: Option<Extension>,
    /// The width of a factor before that.
    pub from: u32,
    /// The width of the sum.
    pub to: u32,
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factor = match self.extension {
            None => format!("i{}", self.from),
            Some(Extension::Signed) => format!("sext(i{})", self.from),
            Some(Extension::Unsigned) => format!("zext(i{})", self.from),
        };
        let second = if self.is_product { format!(" * {factor}") } else { String::new() };
        write!(f, "i{} += {factor}{second}", self.to)
    }
}

/// Where a sum is kept while the vector loop runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// In a scalar, to which a fused instruction adds a whole vector.
    InLoop,
    /// In lanes that each take four products at a time, and are summed after the loop.
    Partial,
    /// In lanes that take ordinary vector additions, and are summed after the loop.
    Lanewise,
}

impl Strategy {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::InLoop => "in-loop",
            Self::Partial => "partial",
            Self::Lanewise => "lane-wise",
        }
    }
}

/// What one iteration adds to a sum.
pub(super) struct Term {
    pub(super) whole: Source,
    /// One or two, without their extensions.
    pub(super) factors: Vec<Source>,
    pub(super) pattern: Pattern,
}

impl Term {
    pub(super) fn new(analysis: &Analysis, whole: Source) -> Self {
        let operation = |source| {
            let Source::Result(node, _) = source else { return None };
            let Op::Prim(prim) = analysis.inst(node).op else { return None };
            Some((prim, &analysis.body.operations[node].reads[..]))
        };
        let extended = |&source: &Source| {
            let (prim, reads) = operation(source)?;
            let from = Some(analysis.bits(reads[0])).filter(|&bits| is_lane(bits))?;
            Some(((Extension::of(prim)?, from), reads[0]))
        };
        let mut factors = match operation(whole) {
            Some((Prim::Mul, reads)) => reads.to_vec(),
            _ => vec![whole],
        };
        let to = analysis.bits(whole);
        let mut pattern = Pattern { is_product: factors.len() == 2, extension: None, from: to, to };
        if let Some(narrow) = factors.iter().map(extended).collect::<Option<Vec<_>>>()
            && narrow.iter().all(|&(how, _)| how == narrow[0].0)
        {
            let (extension, from) = narrow[0].0;
            pattern = Pattern { extension: Some(extension), from, ..pattern };
            factors = narrow.into_iter().map(|(_, source)| source).collect();
        }
        Self { whole, factors, pattern }
    }
}

/// A fused instruction, and the width that its factors are first extended to.
#[derive(Clone, Copy)]
pub(super) struct Step<'m> {
    pub(super) fused: &'m Fused,
    pub(super) lane: u32,
}

/// How one sum is computed.
pub(super) struct Method<'m> {
    pub(super) is_in_loop: bool,
    /// For each term. One that has no step is added lane by lane.
    pub(super) steps: Vec<Option<Step<'m>>>,
}

/// One vector form of a loop.
pub(super) struct Recipe<'m> {
    pub(super) width: u32,
    /// For each sum.
    pub(super) methods: Vec<Method<'m>>,
}

impl<'m> Recipe<'m> {
    /// A sum that `strategy` does not suit is added lane by lane. It has to suit one.
    pub(super) fn new(
        analysis: &Analysis,
        machine: &'m Machine,
        width: u32,
        strategy: Strategy,
    ) -> Option<Self> {
        let method = |sum: &Sum| {
            let mut steps: Vec<_> =
                sum.terms.iter().map(|term| step(term.pattern, machine, width, strategy)).collect();
            let is_in_loop = strategy == Strategy::InLoop && steps.iter().all(Option::is_some);
            if strategy == Strategy::InLoop && !is_in_loop {
                steps.fill(None);
            }
            Method { is_in_loop, steps }
        };
        let methods: Vec<Method> = analysis.sums.iter().map(method).collect();
        let is_used = methods.iter().flat_map(|method| &method.steps).any(Option::is_some);
        (is_used || strategy == Strategy::Lanewise).then_some(Self { width, methods })
    }
}

/// The fused instruction with the narrowest lanes that `width` factors fill.
fn step(pattern: Pattern, machine: &Machine, width: u32, strategy: Strategy) -> Option<Step<'_>> {
    let fusion = match strategy {
        Strategy::InLoop if pattern.is_product => Fusion::MulSum,
        Strategy::InLoop => Fusion::Sum,
        Strategy::Partial => Fusion::Dot,
        Strategy::Lanewise => return None,
    };
    let fits = |&lane: &u32| {
        (pattern.from..=pattern.to).contains(&lane)
            && width * lane >= VECTOR_BITS
            && (fusion != Fusion::Dot || lane * VectorOp::DOT_GROUP == pattern.to)
    };
    let mut lanes = VectorOp::LANE_BITS.into_iter().filter(fits);
    lanes.find_map(|lane| Some(Step { fused: machine.fused(fusion, lane, pattern.to)?, lane }))
}

impl Analysis<'_> {
    /// Each term, with the instruction that `recipe` gives it.
    pub(super) fn report(&self, recipe: Option<&Recipe>) -> Vec<TermReport> {
        let mut reports = Vec::new();
        for (at, sum) in self.sums.iter().enumerate() {
            for (position, term) in sum.terms.iter().enumerate() {
                let step = recipe.and_then(|recipe| recipe.methods[at].steps[position]);
                reports.push(TermReport {
                    sum: self.spell(sum.carried),
                    pattern: term.pattern,
                    instruction: step.map(|step| step.fused.name.clone()),
                });
            }
        }
        reports
    }
}
