//! What an IR function promises of the integers that its addresses are computed from.
//!
//! Alias analysis takes a divisor for not zero, a shift for one by less than the width, and so on.
//! The machine code does not show where such a promise is broken, so no witness can be held to it.
//! Nor can one be held to what is known of the pointer that an intrinsic gives.

use rustc_hash::FxHashSet;

use super::body::{Body, Call, Statement, local};
use crate::{pattern, text};

/// The most steps that a pointer is followed through. LLVM follows fewer.
const MAX_STEPS: usize = 32;

/// The intrinsics whose last argument may leave out one input.
const PARTIAL: &str = "llvm.{ctlz,cttz,abs,experimental.cttz.elts}.*";

impl<'a> Body<'a> {
    /// An operation that some address depends on, and whose promise no run is checked against.
    pub(super) fn unchecked_in_address(&self) -> Option<String> {
        let has_rule =
            |it: &Statement<'a>| may_be_poison(it) || gives_pointer(it) || self.hides_step(it);
        let is_suspect = |it: &&Statement<'a>| has_rule(it) || divisor(it).is_some();
        let suspects = Vec::from_iter(self.statements.iter().filter(is_suspect));
        let behind = (!suspects.is_empty()).then(|| self.behind_addresses())?;
        let bears = |it: &&&Statement<'a>| {
            (it.result.filter(|_| has_rule(it)))
                .into_iter()
                .chain(divisor(it).map(|it| self.uncast(it)))
                .any(|it| behind.contains(it))
        };
        suspects.iter().find(bears).map(|it| {
            format!(
                "the `{}` that an address depends on",
                intrinsic(it).map_or(it.opcode, |it| it.callee)
            )
        })
    }

    /// Whether it may give a pointer whose index is held to flags. LLVM looks through a select and a
    /// callee that returns its argument, where a witness is held only to the steps that follow them.
    fn hides_step(&self, statement: &Statement<'a>) -> bool {
        let is_step = |it: &&Statement| it.opcode == "getelementptr";
        let earlier =
            |it: &&Statement<'a>| self.definition(local(it.items().nth(1)?)?).filter(is_step);
        let is_flagged = |it: &Statement| {
            ["inbounds", "nusw", "nuw"].iter().any(|flag| it.has_flag(flag))
                && it.items().skip(2).any(|index| index.contains('%'))
        };
        let may_forward = statement.opcode == "select"
            || statement.result.is_some()
                && statement.call().is_some_and(|it| self.may_return_an_argument(it));
        may_forward
            && text::names(statement.operands, '%').any(|name| {
                let last = self.definition(name).filter(is_step);
                std::iter::successors(last, earlier).take(MAX_STEPS).any(is_flagged)
            })
    }

    /// The values that addresses are computed from, as far back as loads, real calls and arguments.
    fn behind_addresses(&self) -> FxHashSet<&'a str> {
        let intrinsics = self.statements.iter().filter_map(intrinsic);
        let passed =
            intrinsics.flat_map(|it| text::items(it.arguments)).filter(|it| it.starts_with("ptr "));
        let addresses = self.statements.iter().filter_map(Statement::address).chain(passed);
        let (mut pending, mut found) =
            (Vec::from_iter(addresses.filter_map(local)), FxHashSet::default());
        let is_seen_through =
            |it: &&Statement| it.opcode != "load" && (!it.is_call() || intrinsic(it).is_some());
        while let Some(name) = pending.pop() {
            let definition = self.definition(name).filter(is_seen_through);
            if found.insert(name) {
                pending.extend(definition.into_iter().flat_map(|it| text::names(it.operands, '%')));
            }
        }
        found
    }

    /// What `name` is an extension of, or else itself.
    fn uncast(&self, name: &'a str) -> &'a str {
        let cast = self.definition(name).filter(|it| matches!(it.opcode, "zext" | "sext"));
        cast.and_then(|it| text::names(it.operands, '%').next()).unwrap_or(name)
    }
}

fn intrinsic<'a>(statement: &Statement<'a>) -> Option<Call<'a>> {
    statement.call().filter(|it| it.callee.starts_with("llvm."))
}

fn second_variable<'a>(statement: &Statement<'a>) -> Option<&'a str> {
    local(statement.items().nth(1)?)
}

fn divisor<'a>(statement: &Statement<'a>) -> Option<&'a str> {
    matches!(statement.opcode, "udiv" | "sdiv" | "urem" | "srem")
        .then(|| second_variable(statement))?
}

fn may_be_poison(statement: &Statement) -> bool {
    match statement.opcode {
        "shl" | "lshr" | "ashr" | "udiv" | "sdiv" | "urem" | "srem" => {
            statement.has_flag("exact") || second_variable(statement).is_some()
        }
        "trunc" => statement.has_flag("nuw") || statement.has_flag("nsw"),
        _ => intrinsic(statement).is_some_and(|it| {
            pattern::matches(PARTIAL, it.callee) && it.arguments.ends_with("i1 true")
        }),
    }
}

/// Whether it is an intrinsic whose pointer is not traced, though LLVM may know where that leads.
fn gives_pointer(statement: &Statement) -> bool {
    intrinsic(statement).is_some_and(|call| call.returns.contains("ptr"))
        && statement.sources().is_none_or(|_| statement.operands.contains("threadlocal"))
}
