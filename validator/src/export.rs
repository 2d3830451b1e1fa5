//! Obligations for another solver.

use pipeproof_checker::logic::Obligation;
use pipeproof_checker::term::{Symbol, Terms};
use pipeproof_ir::Function;
use pipeproof_solver::{Script, Undefined};

use crate::goal::Goal;

/// One obligation in SMT-LIB, from unsimplified terms. The answer is `unsat` if it holds.
#[derive(Clone, Debug)]
pub struct SmtScript {
    /// The kind of obligation, as one lower-case word.
    pub rule: String,
    /// The script.
    pub text: String,
}

impl SmtScript {
    /// Writes `obligation`, with the functions' own names.
    pub(crate) fn new(
        before: &Function,
        after: &Function,
        terms: &Terms,
        obligation: &Obligation,
    ) -> Self {
        let describe = |symbol| match symbol {
            Symbol::Before(value) => before.spell(value).into_owned(),
            Symbol::After(value) => format!("{} of AFTER", after.spell(value)),
            Symbol::Address(object) => format!("@{}", before.objects[object].name),
            Symbol::Count(header) => format!("iteration of {}", before.blocks[header].name),
            Symbol::Start(value) => format!("first {}", before.spell(value)),
            Symbol::Result(_, event, value) => {
                format!("{} from event {}", before.spell(value), event.0)
            }
            Symbol::Cell(object, offset) => format!("@{}+{offset}", before.objects[object].name),
            Symbol::Fresh(_) => "anything".into(),
        };
        let graph = terms.graph();
        let mut script = Script::new(&*graph, Undefined::Shared, &describe);
        script
            .line(format_args!("; To show: {}.\n(set-logic QF_UFBV)", Goal::Rule(obligation.rule)));
        let assumptions: Vec<_> =
            obligation.assumptions.iter().map(|&it| script.formula(it)).collect();
        let goal = script.formula(obligation.goal);
        script.line("; What is known on this path:");
        assumptions.iter().for_each(|formula| script.line(format_args!("(assert {formula})")));
        script.line(format_args!("; The goal, denied:\n(assert (not {goal}))\n(check-sat)"));
        Self { rule: format!("{:?}", obligation.rule).to_lowercase(), text: script.finish() }
    }
}
