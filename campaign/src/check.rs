//! Takes each function of a module through llc, and then to a verdict.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pipeproof_verdict::raw::{self, Decision, Found, Grounds};
use pipeproof_verdict::{Format, Function, Module, Options, Side, UnknownKind, Verdict};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::llc::{Compiled, Expanded, Expander, Input, Llc, Pair, Pipelining, Recipe, text};
use crate::native::Judgement;
use crate::preset::Setup;
use crate::signature::{self, block_at, slug};
use crate::toolchain::{Compiler, GENEROUS_LIMIT};
use crate::undef::Fixed;

/// How long a function that has an `undef` to fix is tried as it stands. To search for a witness
/// among undefined values takes all the time that it is given.
const STRICT_LIMIT: Duration = Duration::from_secs(1);

/// The compilers, and how long things may take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bench {
    /// The compiler under test.
    pub llc: Compiler,
    /// How long the validator may take over one function, and llc over a small module.
    pub timeout: Duration,
    /// Whether the verified checker re-checks each proof.
    pub certify: bool,
}

/// What became of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It was pipelined, and rightly.
    Proved,
    /// LLVM says that it pipelined a loop, but the function is as it was.
    Unchanged,
    /// LLVM left its loops alone.
    NotPipelined,
    /// The file has no RUN line that can be used.
    Skipped,
    /// It was miscompiled.
    Refuted,
    /// It was proved, but an audit found that its finished code runs otherwise than that with no
    /// pipelining, or cannot be made.
    Differs,
    /// llc died or hung on it.
    Crashed,
    /// It could be neither proved nor refuted.
    Unknown,
    /// A compiler rejected the input, or llc's output could not be read.
    Error,
}

impl Outcome {
    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Unchanged => "unchanged",
            Self::NotPipelined => "not pipelined",
            Self::Skipped => "skipped",
            Self::Refuted => "refuted",
            Self::Differs => "differs",
            Self::Crashed => "crashed",
            Self::Unknown => "unknown",
            Self::Error => "error",
        }
    }
}

/// An [`Outcome`], with its particulars.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checked {
    /// What became of the function.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// Whether the verified checker accepts the proof, if it was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certified: Option<bool>,
    /// Why, unless it is proved or unchanged; or why the proof is not certified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What a refutation or a crash has in common with others of its cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// What the pipeliner did.
    #[serde(flatten)]
    pub pipelining: Pipelining,
    /// Whether the verdict takes each `undef` to be one arbitrary value, and not a new one at each use;
    /// that and `null` to point to memory of their own; and a final `unreachable` to be a return.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undef_is_one_value: bool,
    /// What an unknown or an error has in common with others of its cause.
    #[serde(skip)]
    pub(crate) obstacle: Option<String>,
}

impl Checked {
    pub(crate) fn new(outcome: Outcome, reason: impl ToString) -> Self {
        let reason = reason.to_string();
        Self::about(outcome, &reason, &reason)
    }

    /// `subject` is the part of `reason` that tells it from others.
    pub(crate) fn about(outcome: Outcome, reason: &str, subject: &str) -> Self {
        let is_ours = matches!(outcome, Outcome::Unknown | Outcome::Error) && !reason.is_empty();
        Self {
            outcome,
            reason: (!reason.is_empty()).then(|| reason.into()),
            certified: None,
            signature: None,
            pipelining: Pipelining::default(),
            undef_is_one_value: false,
            obstacle: is_ours
                .then(|| slug(&format!("{} {}", outcome.name(), subject.replace("'s", "")))),
        }
    }

    /// The name that it shares with others of its cause, if anything went wrong.
    pub(crate) fn group(&self) -> Option<String> {
        self.signature.clone().or_else(|| self.obstacle.clone())
    }
}

/// A checked function, with all that a closer look needs.
pub(crate) struct Trial {
    pub(crate) name: String,
    pub(crate) checked: Checked,
    pub(crate) compiled: Compiled,
    /// None if llc crashed or left the function alone, or if its output is no MIR.
    pub(crate) verdict: Option<Verdict>,
    pub(crate) counterexample: Option<Counterexample>,
    /// The loop that a refutation is put down to.
    pub(crate) at_fault: Option<Expanded>,
    pub(crate) audit: Option<Judgement>,
}

pub(crate) struct Counterexample {
    pub(crate) before: Function,
    pub(crate) after: Function,
    pub(crate) witness: Box<Found>,
}

/// Where clang reads its C, or the C++ of a file that is named so.
pub(crate) enum CSource<'a> {
    File(&'a Path),
    Text(&'a str),
}

impl CSource<'_> {
    pub(crate) fn compile(
        &self,
        clang: &Compiler,
        setup: &Setup,
        more: &[String],
    ) -> Result<Input> {
        let flags = setup.clang_flags();
        let flags = flags.iter().chain(more).map(Path::new).map(Path::to_owned);
        let (language, file, text) = match *self {
            // A file's name must not pass for a flag.
            Self::File(path) => ("-xnone", Path::new(".").join(path), ""),
            Self::Text(text) => ("-xc", "-".into(), text),
        };
        let arguments = flags.chain(["-o".into(), "-".into(), language.into(), file]);
        clang.tool.output(clang.tool.run(arguments, text, GENEROUS_LIMIT)?).map(Input::ir)
    }
}

impl Bench {
    /// Each function of `input`, in order.
    pub(crate) fn try_all(&self, recipe: &Recipe, input: &Input) -> Result<Vec<Trial>> {
        let compiled = self.llc(recipe).compile(input)?;
        let mut files: Vec<Arc<str>> = Vec::new();
        for file in compiled.iter().filter_map(|(_, it)| it.pair()).flat_map(Pair::files) {
            if !files.iter().any(|known| Arc::ptr_eq(known, file)) {
                files.push(Arc::clone(file));
            }
        }
        let modules: Vec<_> = files.iter().map(|it| (it, Module::parse(it, Format::Mir))).collect();
        let module = |file: &Arc<str>, side| {
            let found = modules.iter().find(|(known, _)| Arc::ptr_eq(known, file));
            let (_, module) = found.expect("every file was parsed");
            module.as_ref().map_err(|it| Box::new(unreadable(side, it.line, &it.reason)))
        };
        let try_one = |(name, compiled): (String, Compiled)| {
            let decide = |[before, after]: [&Module; 2], timeout| {
                let mut options = self.options();
                options.timeout = timeout;
                raw::decide(before, after, &name, &options).ok_or_else(|| {
                    Box::new(unreadable(Side::Before, None, format!("there is no function {name}")))
                })
            };
            let pair = compiled.pair().filter(|_| recipe.fixes_undef);
            let fixed = LazyCell::new(|| Fixed::new(pair?, &name));
            let start = Instant::now();
            let (mut checked, mut decision) = check(&compiled, |pair| {
                let modules =
                    [module(&pair.before, Side::Before)?, module(&pair.after, Side::After)?];
                decide(
                    modules,
                    if fixed.is_some() { STRICT_LIMIT.min(self.timeout / 2) } else { self.timeout },
                )
            });
            if checked.outcome == Outcome::Unknown
                && let Some(modules) = fixed.as_ref().and_then(Fixed::modules)
            {
                let left = self.timeout.saturating_sub(start.elapsed());
                (checked, decision) = check(&compiled, |_| decide(modules.each_ref(), left));
                checked.undef_is_one_value = true;
            }
            let at_fault = decision.as_ref().and_then(|it| at_fault(it, compiled.loops())).cloned();
            let (verdict, counterexample) = decision.map(Counterexample::split).unzip();
            let counterexample = counterexample.flatten();
            Trial { name, checked, compiled, verdict, counterexample, at_fault, audit: None }
        };
        Ok(compiled.into_par_iter().map(try_one).collect())
    }

    pub(crate) fn llc<'a>(&'a self, recipe: &'a Recipe) -> Llc<'a> {
        Llc { compiler: &self.llc, recipe, limit: self.timeout }
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        (options.timeout, options.certify) = (self.timeout, self.certify);
        options
    }
}

fn at_fault<'l>(decision: &Decision, loops: &'l [Expanded]) -> Option<&'l Expanded> {
    let Verdict::Refuted(refutation) = &decision.verdict else { return None };
    let block = || {
        let after = raw::ir(&decision.functions.as_ref()?[1]);
        let block = block_at(after, refutation.fault.as_ref()?.line?)?;
        text::block_number(&after.blocks[block].name)
    };
    let header = || {
        let Some(Grounds::Witness(witness)) = &decision.grounds else { return None };
        text::block_number(&witness.explanation.as_ref()?.trips.as_ref()?.header)
    };
    Expanded::at_fault(loops, block(), header())
}

fn check(
    compiled: &Compiled,
    decide: impl Fn(&Pair) -> Result<Decision, Box<Checked>>,
) -> (Checked, Option<Decision>) {
    let (pair, pipelining, is_touched, refusals) = match compiled {
        Compiled::Done { pair, pipelining, is_touched, refusals, .. } => {
            (pair, pipelining, *is_touched, refusals)
        }
        Compiled::Crashed(crash) => {
            let signature = Some(crash.signature.clone());
            return (Checked { signature, ..Checked::new(Outcome::Crashed, &crash.summary) }, None);
        }
    };
    let reason = if refusals.is_empty() { NO_REASON.into() } else { refusals.join("; ") };
    let left_alone = (Checked::new(Outcome::NotPipelined, reason), None);
    if pipelining.shapes.is_empty() && !is_touched {
        return left_alone;
    }
    let (mut checked, decision) = match decide(pair) {
        Ok(decision) => {
            let shape = at_fault(&decision, compiled.loops()).map(|it| it.shape);
            (Checked::of(&decision, shape.or(pipelining.shapes.first().copied())), Some(decision))
        }
        Err(unreadable) => (*unreadable, None),
    };
    // A pipeliner that gives up may leave copies behind.
    if pipelining.shapes.is_empty() && checked.outcome <= Outcome::Unchanged {
        return left_alone;
    }
    checked.pipelining = Pipelining { unroll: checked.pipelining.unroll, ..pipelining.clone() };
    (checked, decision)
}

impl Checked {
    /// The reasons name no lines, which are those of a whole module that is not kept.
    fn of(Decision { verdict, functions, grounds }: &Decision, shape: Option<Expander>) -> Self {
        let refuted = |reason, signature| Self {
            signature: Some(signature),
            ..Self::new(Outcome::Refuted, reason)
        };
        match (verdict, grounds, functions) {
            (Verdict::Proved(proof), ..) => {
                let mut checked = Self::new(Outcome::Proved, "");
                if let Some(it) = &proof.certification {
                    (checked.certified, checked.reason) = (Some(it.certified), it.reason.clone());
                }
                let unrolled = proof.loops.iter().filter(|it| it.fallback.is_some());
                checked.pipelining.unroll = unrolled.map(|it| it.unroll as u32).collect();
                checked
            }
            (Verdict::Unchanged, ..) => Self::new(Outcome::Unchanged, ""),
            (_, Some(Grounds::Witness(witness)), Some([before, after])) => {
                let signature = signature::of(witness, raw::ir(before), raw::ir(after), shape);
                refuted(headline(witness), signature)
            }
            (_, Some(Grounds::IllFormed(Side::After, fault)), _) => {
                let cause = fault.unlocated.as_ref().unwrap_or(&fault.cause);
                refuted(format!("is ill-formed: {cause}"), signature::ill_formed(shape))
            }
            (_, Some(Grounds::IllFormed(side, fault)), _) => {
                unreadable(*side, Some(fault.line), fault)
            }
            (Verdict::Unknown(unknown), Some(Grounds::Obstacle(why)), _)
                if unknown.category == UnknownKind::Obligation =>
            {
                let subject = why.subject();
                Self::about(Outcome::Unknown, &format!("could not show that {subject}"), &subject)
            }
            (Verdict::Unknown(unknown), ..) => Self::new(Outcome::Unknown, &unknown.reason),
            (Verdict::Error { side, error }, ..) => unreadable(*side, error.line, &error.reason),
            (Verdict::Refuted(missing), ..) => unreadable(Side::After, None, &missing.reason),
            (other, ..) => Self::new(Outcome::Unknown, other.name()),
        }
    }
}

impl Counterexample {
    fn split(decision: Decision) -> (Verdict, Option<Self>) {
        let found = match (decision.functions, decision.grounds) {
            (Some([before, after]), Some(Grounds::Witness(witness))) => {
                Some(Self { before, after, witness })
            }
            _ => None,
        };
        (decision.verdict, found)
    }
}

const NO_REASON: &str = "LLVM gives no reason";

fn unreadable(side: Side, line: Option<u32>, cause: impl std::fmt::Display) -> Checked {
    let side = if side == Side::Before { "BEFORE" } else { "AFTER" };
    Checked::new(Outcome::Error, format!("{side}, line {}: {cause}", line.unwrap_or(0)))
}

fn headline(witness: &Found) -> String {
    let plural = if witness.trip_count == 1 { "" } else { "s" };
    let difference = witness.divergence.difference.headline();
    format!("{difference} with {} iteration{plural}", witness.trip_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(before: &str, after: &str) -> Checked {
        let texts = [before, after].map(|it| format!("func @f(%a: i32) {{\n{it}\n}}"));
        let [before, after] = texts.each_ref().map(|it| Module::parse(it, Format::Loop).unwrap());
        let decision = raw::decide(&before, &after, "f", &Options::default()).unwrap();
        Checked::of(&decision, None)
    }

    #[test]
    fn a_reason_names_no_line_of_the_module() {
        let ill_formed = checked("ret %a", "%b = add %c, 1\n%c = add %a, 1\nret %b");
        let expected = "is ill-formed: %c is used in entry, which its definition does not dominate";
        assert_eq!(ill_formed.reason.as_deref(), Some(expected));
        assert_eq!(ill_formed.group().as_deref(), Some("unpipelined-ill-formed"));

        let unknown = checked("%b = opaque i32 @X(%a)\nret %b", "%b = opaque i32 @Y(%a)\nret %b");
        let (reason, group) = (unknown.reason.clone().unwrap(), unknown.group().unwrap());
        assert!(
            reason.starts_with("could not show that BEFORE returns the same results;"),
            "{reason}"
        );
        assert!(group.starts_with("unknown-before-returns-the-same-results"), "{group}");
    }
}
